"""Levenberg-Marquardt on all the weights, with geodesic acceleration (Transtrum and Sethna, 2012).

Each step solves (JᵀJ + λI) v = -Jᵀr, then bends v by the second-order term a, from
(JᵀJ + λI) a = -Jᵀr_vv. A network's loss has long curved valleys, and v + a/2 follows them.
A step that fails, non-finite ones included, is simply rejected.
"""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve

from uat.training.loop import Stepper
from uat.training.losses import POWER, loss
from uat.training.model import Data, Model, Net, Weights

BLOCK_POINTS = 2048  # the Jacobian is built for this many points at a time
_MAX_BEND = 1.0  # beyond this |a|/|v|, the second-order term is not to be trusted
_FIRST_DAMPING = 1e-6  # more would blur the first step's solve, and flatten the neurons after it
_MAX_DAMPING = 1e8


def levenberg_marquardt(model: Model, net: Net, data: Data, objective: str) -> Stepper:
    """Its state is the damping, relative to the trace of JᵀJ."""
    dtype, power = net.weights.dtype, POWER[objective]
    eps = jnp.finfo(dtype).eps
    sizes = model.architecture.sizes
    is_output = jnp.arange(len(net.weights)) >= len(net.weights) - (sizes[-2] + 1) * sizes[-1]

    def advance(weights: Weights, damping: Array, step: Array) -> tuple[Weights, Array, Array]:
        linear = model.linearise(weights, data.x)
        residual = linear.prediction - data.y
        # A start that already fits well needs even less damping.
        first = _FIRST_DAMPING * jnp.clip(loss(residual, "mse"), 1e-6, 1) + eps
        damping = jnp.where(step == 0, first, damping)
        # Newton's step for a p-norm is a weighted least-squares step, shortened by p - 1.
        emphasis = None if power == 2 else _relative(residual) ** (power // 2 - 1)
        # The first step moves the output layer alone, so that no neuron is lost to a wild start.
        free = is_output | (step > 0)
        solve = _solver(model, weights, linear, data, emphasis, free, damping)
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
        return jnp.where(accepted, trial, weights), jnp.maximum(damping, eps), done

    return Stepper(jnp.zeros((), dtype), advance)


def _solver(
    model: Model,
    weights: Weights,
    linear: Any,
    data: Data,
    emphasis: Array | None,
    free: Array,
    damping: Array,
) -> Callable[[Array], Weights]:
    """r -> -(JᵀJ + λI)⁻¹Jᵀr over the `free` weights, with the rows scaled by `emphasis`."""
    stress = 1 if emphasis is None else emphasis

    def factorised(gram: Array) -> tuple[Array, bool]:
        damped = gram + damping * jnp.trace(gram) * jnp.eye(len(gram), dtype=gram.dtype)
        return lax.linalg.cholesky(damped, symmetrize_input=False), True

    def pull_back(rows: Array) -> Weights:
        return jnp.where(free, linear.pull_back(rows * stress), 0)

    if len(weights) > 2 * data.y.size:
        # With many more weights than residuals, Jᵀ(JJᵀ + λI)⁻¹r is the same step for less.
        jacobian = jnp.concatenate(linear.jacobian()) * jnp.reshape(stress, (1, -1))
        jacobian = jnp.where(free[:, None], jacobian, 0)
        dual = factorised(jacobian.T @ jacobian)
        return lambda r: -pull_back(cho_solve(dual, (r * stress).ravel()).reshape(r.shape))
    gram = _gram(model, weights, data.x, emphasis)
    primal = factorised(jnp.where(free[:, None] & free[None], gram, 0))
    return lambda r: -cho_solve(primal, pull_back(r * stress))


def _relative(residual: Array) -> Array:
    size = jnp.abs(residual)
    return size / (size.max() + jnp.finfo(size.dtype).tiny)


def _gram(model: Model, weights: Weights, x: Array, emphasis: Array | None) -> Array:
    """JᵀJ, with the rows of J scaled by `emphasis`. Cholesky reads only its lower triangle, so
    the blocks above the diagonal are left zero."""

    def of_block(x: Array, emphasis: Array | None) -> Array:
        parts = model.linearise(weights, x).jacobian()
        if emphasis is not None:
            parts = [part * emphasis.reshape(1, -1) for part in parts]
        rows = (jnp.hstack([a @ b.T for b in parts[: i + 1]]) for i, a in enumerate(parts))
        return jnp.vstack(
            [jnp.pad(row, ((0, 0), (0, len(weights) - row.shape[1]))) for row in rows]
        )

    if len(x) <= BLOCK_POINTS:
        return of_block(x, emphasis)
    if emphasis is None:
        emphasis = jnp.ones((len(x), model.architecture.sizes[-1]), x.dtype)
    blocks = math.ceil(len(x) / BLOCK_POINTS)
    padding = ((0, -len(x) % blocks), (0, 0))
    x = jnp.pad(x, padding, mode="edge").reshape(blocks, -1, x.shape[1])
    emphasis = jnp.pad(emphasis, padding).reshape(blocks, -1, emphasis.shape[1])
    zero = jnp.zeros((len(weights), len(weights)), x.dtype)
    return lax.fori_loop(0, blocks, lambda i, total: total + of_block(x[i], emphasis[i]), zero)
