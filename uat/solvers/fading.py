"""Levenberg-Marquardt on log(mse) + λ‖w‖², so that the ridge fades with the error.

Such a ridge leads a roomy network to the plainest structure that fits, and costs it no precision.
Its minima lie along narrow, curved valleys, and three things cross those in few steps:

- Each factorisation is used several times, to bend a step back towards the valley's floor. That
  is the chord method, and its first round is geodesic acceleration.
- A step may go uphill, the further the more precise the fit is.
- Where the damping is too small to survive in JᵀJ, the factor comes from a QR of J.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Float, PyTree

from uat.solvers.base import Task
from uat.solvers.levenberg import lower_gram
from uat.solvers.linalg import cho_solve, cholesky, packed_qr
from uat.solvers.loop import choose, repeat
from uat.solvers.settings import SingleFit

# A chord is the cheaper beside a factorisation, the more weights there are: one for each so many.
_ORDER_PER_CHORD, _LEAST_CHORDS = 14, 8
_RISING_CHORDS = 3  # so many, or the first quarter, may rise before they fall
_EASING = 2  # the damping falls so after a step down, and rises so after one up
_STIFFENING = 3  # after a step that went too high
_LEAST_DAMPING = 1e-3  # of the ridge, after a loss: less would only repeat the step
_GRAM_ROUNDING = 1000  # epsilons of JᵀJ's largest entry, which the damping must exceed
# These are shares of the gain: how far log(mse) is below that of a constant.
_UPHILL = 0.4  # what a step may give back
_FADE = 0.125  # the ridge fades faster than the error, by this power of it
_PROGRESS, _PATIENCE = 0.003, 50  # a fit ends unless its cost falls so far in so many steps


class Tuning(NamedTuple):
    """The task's `extras`."""

    ridge: Any  # λ‖w‖² as a share of the gain, while that is small
    extra_ridge: Any  # its square times the mse is added to λ
    least_ridge: Any  # its square over the mse is added too, as rounding grows with the weights
    damping: Any  # the first, as a share of the squared error


class _State(NamedTuple):
    damping: Array
    gain: Array  # the largest so far
    mark: Array  # log(mse) and ‖w‖² at the last progress
    age: Array  # steps since then


class _Trial(NamedTuple):
    move: Array
    cost: Array


@dataclass(frozen=True)
class Fading(SingleFit):
    """`order` is at least the number of weights that are no padding. Only those are solved for."""

    name = "fading"
    order: int = 0

    def solver(self) -> "Fading":
        return self

    def init(self, task: Task, params: PyTree) -> PyTree:
        squares = (task.residual(params) ** 2).sum()
        zero = jnp.zeros_like(squares)
        return _State(task.extras.damping * squares, zero, jnp.array([jnp.inf, zero]), jnp.int32(0))

    def step(self, task: Task, params: PyTree, state: PyTree) -> tuple[PyTree, PyTree, Any]:
        weights, unravel = ravel_pytree(params)
        tuning, (x, y, *_), info = task.extras, task.data, jnp.finfo(weights.dtype)
        linear = task.function.linearise(params, x)
        residual, jacobian = (linear.prediction - y).ravel(), jnp.concatenate(linear.jacobian())
        order = min(self.order, len(weights))
        live = jnp.argsort(~jacobian.any(axis=1))[:order]
        jacobian, start = jacobian[live], weights[live]

        def log_mse(residual: Array) -> Array:
            return jnp.log(jnp.mean(residual**2) + info.tiny)

        here = jnp.array([log_mse(residual), start @ start])
        gain = jnp.maximum(state.gain, jnp.log(y.var(axis=0).mean() + info.tiny) - here[0])
        strength = tuning.ridge * gain * jnp.exp(-_FADE * gain) / (here[1] + 1)
        strength += tuning.extra_ridge**2 * jnp.exp(here[0])
        strength += tuning.least_ridge**2 * jnp.exp(-here[0])
        ridge, damping = strength * residual @ residual, state.damping
        factor = _factor(jacobian, ridge + damping + info.tiny, task.lockstep)

        def corrected(move: Array, residual: Array) -> Array:
            slope = jacobian @ residual + ridge * (start + move) + damping * move
            return move - cho_solve(factor, slope)

        most = max(_LEAST_CHORDS, order // _ORDER_PER_CHORD)
        fewest = max(_RISING_CHORDS, most // 4)

        def chord(carry: tuple[_Trial, Array, Array]) -> tuple[_Trial, Array, Array]:
            best, move, left = carry
            residual = task.residual(unravel(weights.at[live].add(move))).ravel()
            cost = log_mse(residual) + strength * ((start + move) ** 2).sum()
            better = cost < best.cost
            best = choose(better, _Trial(move, cost), best)
            goes_on = better | (left > most - fewest)
            return best, corrected(move, residual), jnp.where(goes_on, left - 1, 0)

        none = _Trial(jnp.zeros_like(start), jnp.asarray(jnp.inf, weights.dtype))
        first = none, corrected(none.move, residual), jnp.int32(most)
        move, cost = repeat(task, lambda carry: carry[2] > 0, chord, first, most)[0]

        now, marked = (it[0] + strength * it[1] for it in (here, state.mark))
        is_progress = now < marked - _PROGRESS * (gain + 1)
        is_taken = cost < jnp.maximum(now, jnp.where(is_progress, now, marked) + _UPHILL * gain)
        eased = jnp.where(cost < now, damping / _EASING, damping * _EASING)
        state = _State(
            jnp.where(is_taken, eased, jnp.maximum(damping * _STIFFENING, _LEAST_DAMPING * ridge)),
            gain,
            jnp.where(is_progress, here, state.mark),
            jnp.where(is_progress, 0, state.age + 1),
        )
        weights = weights.at[live].add(jnp.where(is_taken, move, 0))
        return unravel(weights), state, state.age > _PATIENCE


def _factor(
    jacobian: Float[Array, "order residuals"], damping: Array, lockstep: bool
) -> Float[Array, "order order"]:
    """The lower Cholesky factor of JᵀJ + damping."""
    identity = jnp.eye(len(jacobian), dtype=jacobian.dtype)
    rounding = _GRAM_ROUNDING * jnp.finfo(jacobian.dtype).eps * (jacobian**2).sum(axis=1).max()

    def by_gram() -> Array:
        return cholesky(lower_gram([jacobian]) + damping * identity)

    def by_qr() -> Array:
        stacked = jnp.hstack([jacobian, jnp.sqrt(damping) * identity])
        return packed_qr(stacked.T)[:, : len(jacobian)]

    # Lanes would run both branches, and the QR serves any damping.
    return by_qr() if lockstep else lax.cond(damping > rounding, by_gram, by_qr)
