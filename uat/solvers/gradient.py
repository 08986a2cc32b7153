"""The Optax optimizers: SGD and Adam, on full batches or minibatches, and L-BFGS."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from uat.engine.recipe import Adam, FirstOrder, Sgd
from uat.solvers.loop import Schedule, Stepper
from uat.solvers.losses import loss
from uat.solvers.model import Data, Model, Net, Weights

_FINAL_RATE = 1e-3  # where the exponential schedule ends, as a share of the first rate


def first_order(
    model: Model, net: Net, data: Data, settings: FirstOrder, schedule: Schedule, objective: str
) -> Stepper:
    direction, decay = _direction(settings), _decay(settings.schedule, schedule.steps)
    points, epoch = len(data.x), schedule.epoch

    def descend(carry: Any, step: Array, x: Array, y: Array, share: Array | None) -> Any:
        weights, state = carry
        linear = model.linearise(weights, x)
        gradient = linear.pull_back(jax.grad(loss)(linear.prediction - y, objective, share))
        update, state = direction.update(gradient, state)
        return weights - (net.lr * decay(step)).astype(weights.dtype) * update, state

    def advance(weights: Weights, state: Any, first: Array) -> tuple[Weights, Any, Array]:
        if epoch == 1:
            return *descend((weights, state), first, data.x, data.y, None), jnp.bool_(False)
        rows, shares = _minibatches(net.seed, first // epoch, points, settings.batch_size or points)

        def minibatch(i: Array, carry: Any) -> Any:
            share = shares[i].astype(data.x.dtype)
            return descend(carry, first + i, data.x[rows[i]], data.y[rows[i]], share)

        count = jnp.minimum(epoch, schedule.steps - first)
        return *lax.fori_loop(0, count, minibatch, (weights, state)), jnp.bool_(False)

    return Stepper(direction.init(net.weights), advance)


def _direction(settings: FirstOrder) -> optax.GradientTransformation:
    """The update before the learning rate, which is traced and so applied apart."""
    if isinstance(settings, Adam):
        return optax.scale_by_adam(eps=settings.eps)
    assert isinstance(settings, Sgd)
    return optax.trace(settings.momentum)


def _decay(name: str, steps: int) -> optax.Schedule:
    return {
        "constant": optax.constant_schedule(1.0),
        "cosine": optax.cosine_decay_schedule(1.0, steps),
        "exponential": optax.exponential_decay(1.0, steps, _FINAL_RATE),
    }[name]


def _minibatches(seed: Array, epoch: Array, points: int, size: int) -> tuple[Array, Array]:
    """One epoch's rows, and each row's share of its batch. The last batch may be short."""
    batches = math.ceil(points / size)
    order = jax.random.permutation(jax.random.fold_in(jax.random.key(seed), epoch), points)
    rows = jnp.pad(order, (0, batches * size - points), mode="edge").reshape(batches, size)
    real = (jnp.arange(batches * size) < points).reshape(batches, size)
    return rows, real / real.sum(axis=1, keepdims=True)


def lbfgs(model: Model, net: Net, data: Data, objective: str) -> Stepper:
    solver = optax.lbfgs(memory_size=20)

    def value(weights: Weights) -> Array:
        return loss(model.flax(weights, data.x) - data.y, objective)

    def advance(weights: Weights, state: Any, step: Array) -> tuple[Weights, Any, Array]:
        current, gradient = optax.value_and_grad_from_state(value)(weights, state=state)
        update, new_state = solver.update(
            gradient, state, weights, value=current, grad=gradient, value_fn=value
        )
        # At a minimum the line search fails, and may then propose anything.
        lower = optax.tree.get(new_state, "value") < current
        return jnp.where(lower, weights + update, weights), new_state, ~lower

    return Stepper(solver.init(net.weights), advance)
