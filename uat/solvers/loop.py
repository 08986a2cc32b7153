"""The training loop of one network, on the device: stopping, best weights and history."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from uat.engine.recipe import SingleFit
from uat.solvers.losses import error
from uat.solvers.model import Data, Model, Weights

STATUSES = ("running", "converged", "step_limit", "early_stopped", "diverged")
RUNNING, CONVERGED, STEP_LIMIT, EARLY_STOPPED, DIVERGED = range(len(STATUSES))

_BLOW_UP = 1e3  # a training error this many times the first one, or the targets, has diverged


class Schedule(NamedTuple):
    """The errors are checked every `period` steps and recorded every `stride` checks."""

    steps: int
    epoch: int
    period: int
    stride: int

    @classmethod
    def plan(cls, settings: SingleFit, steps: int, epoch: int) -> "Schedule":
        epochs = math.ceil(steps / epoch)
        if settings.goal is None and settings.patience is None:
            return cls(steps, epoch, epoch * _round_up(epochs / 64), 1)
        return cls(steps, epoch, epoch, _round_up(epochs / 1000))

    @property
    def records(self) -> int:
        return math.ceil(self.steps / (self.period * self.stride)) + 1


def _round_up(value: float) -> int:
    return next(n * 10**e for e in range(10) for n in (1, 2, 5) if n * 10**e >= value)


class Limits(NamedTuple):
    """These are traced, so that `best` can run legs of any length in one program."""

    goal: Array  # a training RMSE, in the units of `Data.unit`
    steps: Array  # at most the schedule's


class Stepper(NamedTuple):
    """An optimizer. `advance(weights, state, step)` takes the steps of one epoch, which on a full
    batch is one step. It returns the weights, the state, and whether it has converged."""

    state: Any
    advance: Callable[[Weights, Any, Array], tuple[Weights, Any, Array]]


class Fit(NamedTuple):
    weights: Weights
    status: Array
    steps: Array
    history: Float[Array, "records 3"]  # step, training and validation RMSE; step -1 if unused


class _Best(NamedTuple):
    weights: Weights
    error: Array
    age: Array


class _Moving(NamedTuple):
    weights: Weights
    state: Any
    step: Array
    converged: Array


def train(
    model: Model,
    weights: Weights,
    data: Data,
    stepper: Stepper,
    schedule: Schedule,
    settings: SingleFit,
    objective: str,
    limits: Limits,
) -> Fit:
    between_records = np.int32(schedule.period * schedule.stride)

    def epoch(now: _Moving) -> _Moving:
        weights, state, converged = stepper.advance(now.weights, now.state, now.step)
        step = jnp.minimum(now.step + schedule.epoch, limits.steps)
        return _Moving(weights, state, step, converged)

    def period(carry: tuple[Fit, Any, _Best, Array]) -> tuple[Fit, Any, _Best, Array]:
        fit, state, best, end = carry
        weights, state, step, converged = lax.while_loop(
            lambda now: (now.step < end) & ~now.converged,
            epoch,
            _Moving(fit.weights, state, fit.steps, jnp.bool_(False)),
        )
        residual = (model.predict(weights, data.x) - data.y) * data.unit[None]
        val_residual = (model.predict(weights, data.val_x) - data.val_y) * data.unit[None]
        rmse, val_error = error(residual, "mse"), error(val_residual, objective)
        record = jnp.stack([step.astype(weights.dtype), rmse, error(val_residual, "mse")])
        slot = lax.div(step + between_records - 1, between_records)
        history = lax.dynamic_update_index_in_dim(fit.history, record, slot, 0)
        ceiling = _BLOW_UP * jnp.maximum(history[0, 1], largest_target)
        better = (val_error < best.error) | (rmse <= limits.goal)
        best = _Best(
            jnp.where(better, weights, best.weights),
            jnp.where(better, val_error, best.error),
            jnp.where(better, 0, best.age + 1),
        )
        status = jnp.where(step >= limits.steps, jnp.int32(STEP_LIMIT), RUNNING)
        if settings.patience:
            status = jnp.where(best.age >= settings.patience, EARLY_STOPPED, status)
        status = jnp.where(converged | (rmse <= limits.goal), CONVERGED, status)
        status = jnp.where(jnp.isfinite(rmse) & (rmse <= ceiling), status, DIVERGED)
        end = jnp.minimum(step + schedule.period, limits.steps)
        return Fit(weights, status, step, history), state, best, end

    zero, largest_target = jnp.int32(0), jnp.abs(data.y).max()
    fit = Fit(weights, zero, zero, jnp.full((schedule.records, 3), -1, weights.dtype))
    # The first period ends at step 0, so the start is checked by the same compiled code.
    start = fit, stepper.state, _Best(weights, jnp.asarray(jnp.inf, weights.dtype), zero), zero
    fit, _, best, _ = lax.while_loop(lambda carry: carry[0].status == RUNNING, period, start)
    return fit._replace(weights=best.weights) if settings.patience else fit
