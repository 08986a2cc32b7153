"""What a solver is given, what it must do, and what a fit comes to."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, PyTree

from uat.core.objectives import Objective, rms
from uat.models.traced import Function
from uat.solvers.residuals import Linearised, Points, Residual

STATUSES = ("running", "converged", "step_limit", "early_stopped", "diverged")
RUNNING, CONVERGED, STEP_LIMIT, EARLY_STOPPED, DIVERGED = range(len(STATUSES))


class Data(NamedTuple):
    """Scaled samples. Synthetic rows, and points that join a minimax fit, follow the real ones."""

    train: Points
    val: Points
    real: Any = (np.inf, np.inf)  # how many training and validation rows are real

    @property
    def x(self) -> Float[Array, "points inputs"]:
        return self.train.x

    @property
    def y(self) -> Float[Array, "points values"]:
        return self.train.y

    def record(self, step: Array, residual: Array, val_residual: Array) -> Float[Array, "4"]:
        """A row of a fit's history on a device, from residuals shaped (points, outputs)."""

        def real_rms(residual: Array, count: Any) -> Array:
            is_real = jnp.arange(len(residual))[:, None] < count
            return jnp.sqrt(jnp.mean(residual**2, where=is_real))

        errors = *map(real_rms, (residual, val_residual), self.real), rms(val_residual)
        return jnp.stack([step.astype(residual.dtype), *errors])


class Task(NamedTuple):
    """One network's fit, inside jit and vmap. All but the objective may differ between lanes.

    Args:
        residual_of: The residual, from the parameters and some points. `residual`, `linearise` and
            `loss` call it at the training points.
        data: The scaled points. With minibatches, `data.train` is the present one.
        objective: What makes one number of the residual.
        lr: The learning rate, if the optimizer has one.
        seed: The network's seed, for a solver that draws random numbers.
        steps: The most that the fit may take.
        goal: A scaled training RMSE at which the fit ends.
        extras: Traced settings of the solver's own.
        lockstep: Whether lanes share every branch, so that loops need fixed lengths. It is static.
    """

    residual_of: Residual
    data: Data
    objective: Objective
    lr: Any
    seed: Any
    steps: Any
    goal: Any
    extras: Any = ()
    lockstep: bool = False

    @property
    def function(self) -> Function:
        """The network."""
        return self.residual_of.function

    @property
    def of_constants(self) -> tuple[Any, Any]:
        return self.residual_of.of_constants(self.data.train)

    def residual(self, params: PyTree) -> Float[Array, "points values"]:
        """What a fit makes small, at the training points."""
        return self.residual_of(params, self.data.train)

    def linearise(self, params: PyTree, points: Points | None = None) -> Linearised:
        return self.residual_of.linearise(params, points or self.data.train)

    def loss(self, params: PyTree) -> Float[Array, ""]:
        return self.objective.loss(self.residual(params))


@runtime_checkable
class Solver(Protocol):
    """Parameters and state are pytrees, and keep their structure from step to step."""

    def init(self, task: Task, params: PyTree) -> PyTree:
        """The first state."""

    def step(self, task: Task, params: PyTree, state: PyTree) -> tuple[PyTree, PyTree, Any]:
        """The new parameters and state, and whether it has converged."""


class Fit(NamedTuple):
    """Where a fit ended. On the host, errors are in the user's units and `params` are flat."""

    params: Any
    status: Any = STEP_LIMIT
    steps: Any = 0
    # Rows of step, and RMSE on the real training and validation rows. On a device, `pace` is a
    # fourth column, and unused rows have step -1.
    history: Any = np.zeros((0, 3))
    error: Any = np.inf  # of `params`, on validation data
    pace: Any = None  # the RMSE on all validation rows, at each record of the last round

    def then(self, later: "Fit") -> "Fit":
        """This fit and one that went on from its parameters, as one."""
        if self.status == DIVERGED:
            return self
        earlier = self.history[self.history[:, 0] < self.steps]
        history = np.r_[earlier, later.history + np.array([self.steps, 0, 0])]
        return later._replace(steps=self.steps + later.steps, history=history)


class Fitting(NamedTuple):
    """A fit as a loop over a carry, which can be run to its end or paused at any iteration."""

    start: PyTree
    goes_on: Callable[[PyTree], Any]
    iterate: Callable[[PyTree], PyTree]
    result: Callable[[PyTree], Fit]
    steps: int = 1  # of the solver, in one iteration
