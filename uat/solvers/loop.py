"""The training loop of one network, on the device: stopping, best weights and history."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Int, PyTree

from uat.core.objectives import rms
from uat.solvers.base import (
    CONVERGED,
    DIVERGED,
    EARLY_STOPPED,
    RUNNING,
    STEP_LIMIT,
    Fit,
    Fitting,
    Solver,
    Task,
)

_BLOW_UP = 1e3  # a training error this many times the first one, or the targets, has diverged
_CHECKS = 64  # about as many as a chart of the history needs, where nothing has to stop early
_RECORDS = 1000  # at most, where every epoch is checked


def _round_up(value: float) -> int:
    return next(n * 10**e for e in range(10) for n in (1, 2, 5) if n * 10**e >= value)


class _Kept(NamedTuple):
    """The parameters with the least validation error so far, and the checks since."""

    params: PyTree
    error: Array
    age: Array


class _Moving(NamedTuple):
    params: PyTree
    state: PyTree
    step: Array
    converged: Array


_Carry = tuple[Fit, PyTree, _Kept, Array]  # with the solver's state, and the period's last step


def choose(condition: Array, yes: PyTree, no: PyTree) -> PyTree:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), yes, no)


def repeat(
    task: Task, goes_on: Callable[..., Any], body: Callable[..., Any], carry: PyTree, most: int
) -> PyTree:
    """A loop of at most `most` rounds. In lockstep it runs them all and keeps those that count,
    as a GPU waits for the host at each round of a loop whose length is not known."""
    if not task.lockstep:
        return lax.while_loop(goes_on, body, carry)
    return lax.fori_loop(0, most, lambda _, now: choose(goes_on(now), body(now), now), carry)


def train(
    solver: Solver,
    task: Task,
    params: PyTree,
    steps: int,
    batch_size: int | None,
    patience: int | None,
    stops_early: bool,
) -> Fitting:
    """The errors are checked after each period of some epochs, or of one if they can end a fit."""
    data, dtype = task.data, task.data.x.dtype
    per_epoch = math.ceil(len(data.x) / (batch_size or len(data.x)))
    epochs = _round_up(math.ceil(steps / per_epoch) / (_RECORDS if stops_early else _CHECKS))
    between_records = np.int32(per_epoch * epochs)
    per_period = per_epoch * (1 if stops_early else epochs)

    def epoch(now: _Moving) -> _Moving:
        if batch_size and per_epoch > 1:
            return _minibatches(solver, task, now, batch_size)
        return _step(solver, task, now)

    def period(carry: _Carry) -> _Carry:
        fit, state, kept, end = carry
        params, state, step, converged = repeat(
            task,
            lambda now: (now.step < end) & ~now.converged,
            epoch,
            _Moving(fit.params, state, fit.steps, jnp.bool_(False)),
            per_period // per_epoch,
        )
        residual = task.residual(params)
        val_residual = task.residual_of(params, data.val)
        rmse, error = rms(residual), task.objective.error_of(val_residual).astype(dtype)
        record = data.record(step, residual, val_residual)
        slot = lax.div(step + between_records - 1, between_records)
        history = lax.dynamic_update_index_in_dim(fit.history, record, slot, 0)
        status = jnp.where(step >= task.steps, jnp.int32(STEP_LIMIT), RUNNING)
        if patience:
            better = (error < kept.error) | (rmse <= task.goal)
            kept = choose(better, _Kept(params, error, zero), kept._replace(age=kept.age + 1))
            status = jnp.where(kept.age >= patience, EARLY_STOPPED, status)
        status = jnp.where(converged | (rmse <= task.goal), CONVERGED, status)
        ceiling = _BLOW_UP * jnp.maximum(history[0, 1], largest_target)
        status = jnp.where(jnp.isfinite(rmse) & (rmse <= ceiling), status, DIVERGED)
        end = jnp.minimum(step + per_period, task.steps)
        return Fit(params, status, step, history, error), state, kept, end

    def result(carry: _Carry) -> Fit:
        fit, _, kept, _ = carry
        return fit._replace(params=kept.params, error=kept.error) if patience else fit

    zero, never, largest_target = jnp.int32(0), jnp.asarray(jnp.inf, dtype), task.of_constants[1]
    records = math.ceil(steps / between_records) + 1
    fit = Fit(params, zero, zero, jnp.full((records, 4), -1, dtype), never)
    # The first period ends at step 0, so the start is checked by the same compiled code.
    start = fit, solver.init(task, params), _Kept(params, never, zero), zero
    return Fitting(start, lambda it: it[0].status == RUNNING, period, result, per_period)


def _step(solver: Solver, task: Task, now: _Moving) -> _Moving:
    params, state, converged = solver.step(task, now.params, now.state)
    # A loop's types are fixed, and Optax's schedules and counts may widen them.
    moved = _Moving(params, state, now.step + 1, converged)
    return jax.tree.map(lambda new, old: jnp.asarray(new).astype(old.dtype), moved, now)


def _minibatches(solver: Solver, task: Task, now: _Moving, size: int) -> _Moving:
    """An epoch: every row once, in a new order. The last batch may be short."""
    points, x = task.data.train, task.data.x
    whole, rest = divmod(len(x), size)
    key = jax.random.fold_in(jax.random.key(task.seed), now.step // (whole + bool(rest)))
    order = jax.random.permutation(key, len(x))

    def step_on(rows: Int[Array, " batch"], now: _Moving) -> _Moving:
        return _step(solver, task._replace(data=task.data._replace(train=points.take(rows))), now)

    batches = order[: whole * size].reshape(whole, size)
    count = jnp.minimum(whole, task.steps - now.step)
    _, now = repeat(
        task,
        lambda it: it[0] < count,
        lambda it: (it[0] + 1, step_on(batches[it[0]], it[1])),
        (jnp.int32(0), now),
        whole,
    )
    return choose(now.step < task.steps, step_on(order[-rest:], now), now) if rest else now
