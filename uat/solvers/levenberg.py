"""Levenberg-Marquardt on all the weights, with geodesic acceleration (Transtrum and Sethna, 2012).

Each step solves (JᵀJ + λI) v = -Jᵀr, then bends v by the second-order term a, from
(JᵀJ + λI) a = -Jᵀr_vv. A network's loss has long curved valleys, and v + a/2 follows them.
A step that fails, non-finite ones included, is rejected, and the next reuses its JᵀJ.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve

from uat.engine.recipe import JACOBIAN_POINTS
from uat.solvers.loop import Stepper
from uat.solvers.losses import POWER, loss
from uat.solvers.model import Data, Model, Net, Weights

_MAX_BEND = 1.0  # beyond this |a|/|v|, the second-order term is not to be trusted
_FIRST_DAMPING = 1e-6  # more would blur the first step's solve, and flatten the neurons after it
_MAX_DAMPING = 1e8


class _State(NamedTuple):
    damping: Array  # relative to the trace of the Gram matrix
    gram: Array
    moved: Array  # since the Gram matrix was made


def levenberg_marquardt(model: Model, net: Net, data: Data, objective: str) -> Stepper:
    dtype, power, parameters = net.weights.dtype, POWER[objective], len(net.weights)
    eps = jnp.finfo(dtype).eps
    sizes = model.architecture.sizes
    is_output = jnp.arange(parameters) >= parameters - (sizes[-2] + 1) * sizes[-1]
    # With many more weights than residuals, Jᵀ(JJᵀ + λI)⁻¹r is the same step for less.
    is_dual = parameters > 2 * data.y.size
    order = data.y.size if is_dual else parameters

    def advance(weights: Weights, state: _State, step: Array) -> tuple[Weights, _State, Array]:
        linear = model.linearise(weights, data.x)
        residual = linear.prediction - data.y
        # A start that already fits well needs even less damping.
        first = _FIRST_DAMPING * jnp.clip(loss(residual, "mse"), 1e-6, 1) + eps
        damping = jnp.where(step == 0, first, state.damping)
        # Newton's step for a p-norm is a weighted least-squares step, shortened by p - 1.
        stress = _relative(residual) ** (power // 2 - 1)
        # The first step moves the output layer alone, so that no neuron is lost to a wild start.
        free = is_output | (step > 0)

        def new_gram() -> Array:
            if is_dual:
                jacobian = jnp.concatenate(linear.jacobian()) * stress.reshape(1, -1)
                jacobian = jnp.where(free[:, None], jacobian, 0)
                return jacobian.T @ jacobian
            gram = _gram(model, weights, linear, data.x, stress)
            return jnp.where(free[:, None] & free[None], gram, 0)

        gram = lax.cond(state.moved | (step <= 1), new_gram, lambda: state.gram)
        damped = gram + damping * jnp.diagonal(gram).sum() * jnp.eye(order, dtype=dtype)
        factor = lax.linalg.cholesky(damped, symmetrize_input=False), True

        def pull_back(rows: Array) -> Weights:
            return jnp.where(free, linear.pull_back(rows * stress), 0)

        def solve(r: Array) -> Weights:
            """-(JᵀJ + λI)⁻¹Jᵀr over the free weights, with the rows scaled by `stress`."""
            if is_dual:
                return -pull_back(cho_solve(factor, (r * stress).ravel()).reshape(r.shape))
            return -cho_solve(factor, pull_back(r * stress))

        velocity = solve(residual) / (power - 1)
        acceleration = solve(linear.curvature(velocity))
        trusted = acceleration @ acceleration <= _MAX_BEND**2 * (velocity @ velocity)
        trial = weights + velocity + jnp.where(trusted, acceleration / 2, 0)

        before = loss(residual, objective)
        after = loss(model.predict(trial, data.x) - data.y, objective)
        accepted = after < before
        damping = jnp.where(accepted, damping / 3, damping * 4)
        stalled = accepted & (step > 0) & (before - after <= 100 * eps * before)
        done = stalled | (damping > _MAX_DAMPING) | (before <= eps**2)
        state = _State(jnp.maximum(damping, eps), gram, accepted)
        return jnp.where(accepted, trial, weights), state, done

    blank = _State(jnp.zeros((), dtype), jnp.zeros((order, order), dtype), jnp.bool_(True))
    return Stepper(blank, advance)


def _relative(residual: Array) -> Array:
    size = jnp.abs(residual)
    return size / (size.max() + jnp.finfo(size.dtype).tiny)


def _gram(model: Model, weights: Weights, linear: Any, x: Array, stress: Array) -> Array:
    """JᵀJ, with the rows of J scaled by `stress`. Cholesky reads only its lower triangle, so
    the blocks above the diagonal are left zero."""

    def of_block(linear: Any, stress: Array) -> Array:
        parts = [part * stress.reshape(1, -1) for part in linear.jacobian()]
        rows = (jnp.hstack([a @ b.T for b in parts[: i + 1]]) for i, a in enumerate(parts))
        return jnp.vstack(
            [jnp.pad(row, ((0, 0), (0, len(weights) - row.shape[1]))) for row in rows]
        )

    if len(x) <= JACOBIAN_POINTS:
        return of_block(linear, stress)
    blocks = math.ceil(len(x) / JACOBIAN_POINTS)
    padding = ((0, -len(x) % blocks), (0, 0))
    x = jnp.pad(x, padding, mode="edge").reshape(blocks, -1, x.shape[1])
    stress = jnp.pad(stress, padding).reshape(blocks, -1, stress.shape[1])

    def add(i: Array, total: Array) -> Array:
        return total + of_block(model.linearise(weights, x[i]), stress[i])

    return lax.fori_loop(0, blocks, add, jnp.zeros((len(weights), len(weights)), x.dtype))
