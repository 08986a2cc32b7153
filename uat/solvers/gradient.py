"""Solvers from Optax: any gradient transformation, and L-BFGS."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PyTree

from uat.solvers.base import Task

_FINAL_RATE = 1e-3  # where the exponential schedule ends, as a share of the first rate
_LBFGS_MEMORY = 20  # twice Optax's default, which these ill-conditioned fits repay


class Descent(NamedTuple):
    """`settings.transformation(rate)` is the Optax transformation."""

    settings: Any

    def _transformation(self, task: Task) -> optax.GradientTransformationExtraArgs:
        settings, rate = self.settings, task.lr
        if settings.schedule != "constant":
            decay = {
                "cosine": optax.cosine_decay_schedule(1.0, settings.steps),
                "exponential": optax.exponential_decay(1.0, settings.steps, _FINAL_RATE),
            }[settings.schedule]
            rate = lambda count: task.lr * decay(count)  # noqa: E731
        return optax.with_extra_args_support(settings.transformation(rate))

    def init(self, task: Task, params: PyTree) -> PyTree:
        return self._transformation(task).init(params)

    def step(self, task: Task, params: PyTree, state: PyTree) -> tuple[PyTree, PyTree, Any]:
        linear = task.linearise(params)
        loss, slope = jax.value_and_grad(task.objective.loss)(linear.value)
        gradient = linear.pull_back(slope)
        # Line searches and the like ask for these. Unused, they cost nothing.
        extras = {"value": loss, "grad": gradient, "value_fn": task.loss}
        updates, state = self._transformation(task).update(gradient, state, params, **extras)
        return optax.apply_updates(params, updates), state, False


class QuasiNewton:
    _lbfgs = optax.lbfgs(memory_size=_LBFGS_MEMORY)

    def init(self, task: Task, params: PyTree) -> PyTree:
        return self._lbfgs.init(params)

    def step(self, task: Task, params: PyTree, state: PyTree) -> tuple[PyTree, PyTree, Any]:
        loss, gradient = optax.value_and_grad_from_state(task.loss)(params, state=state)
        updates, state = self._lbfgs.update(
            gradient, state, params, value=loss, grad=gradient, value_fn=task.loss
        )
        # At a minimum the line search fails, and may then propose anything.
        lower = optax.tree.get(state, "value") < loss
        return jax.tree.map(lambda p, u: jnp.where(lower, p + u, p), params, updates), state, ~lower
