"""Levenberg-Marquardt on all the weights, with geodesic acceleration (Transtrum and Sethna, 2012).

Each step solves (JᵀJ + λI) v = -Jᵀr, then bends v by the second-order term a, from
(JᵀJ + λI) a = -Jᵀr_vv. A network's loss has long curved valleys, and v + a/2 follows them.
A step that fails, non-finite ones included, is rejected, and the next reuses its JᵀJ.
"""

import math
from itertools import chain
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Float, PyTree

from uat.core.objectives import MSE
from uat.solvers.base import Task
from uat.solvers.linalg import cho_solve, cholesky
from uat.solvers.settings import JACOBIAN_POINTS

_MAX_BEND = 1.0  # beyond this |a|/|v|, the second-order term is not to be trusted
_FIRST_DAMPING = 1e-6  # more would blur the first step's solve, and flatten the neurons after it
_MAX_DAMPING = 1e8  # by then no step is long enough to change a weight
_EASING, _STIFFENING = 3, 4  # of the damping, after a step that is taken and one that is not
_STALL = 100  # epsilons of the loss: a smaller gain is rounding
_GRAM_BLOCKS = 3  # at least, so a third of the products is saved
_LEAST_RESIDUAL = 1e-6  # of the largest; the weight of a smaller one could be infinite


class _State(NamedTuple):
    damping: Array  # relative to the trace of the Gram matrix
    gram: Array
    moved: Array  # since the Gram matrix was made
    step: Array


class LevenbergMarquardt:
    def init(self, task: Task, params: PyTree) -> PyTree:
        weights, residuals = ravel_pytree(params)[0], task.data.y.size
        # With many more weights than residuals, Jᵀ(JJᵀ + λI)⁻¹r is the same step for less.
        order = residuals if len(weights) > 2 * residuals else len(weights)
        gram = jnp.zeros((order, order), weights.dtype)
        return _State(jnp.zeros((), weights.dtype), gram, jnp.bool_(True), jnp.int32(0))

    def step(self, task: Task, params: PyTree, state: PyTree) -> tuple[PyTree, PyTree, Any]:
        function, (x, y, *_), loss = task.function, task.data, task.objective.loss
        weights, unravel = ravel_pytree(params)
        eps, is_dual = jnp.finfo(weights.dtype).eps, len(state.gram) < len(weights)
        linear = function.linearise(params, x)
        residual = linear.prediction - y
        # A start that already fits well needs even less damping.
        first = _FIRST_DAMPING * jnp.clip(MSE.loss(residual), _FIRST_DAMPING, 1) + eps
        damping = jnp.where(state.step == 0, first, state.damping)
        scales = _row_scales(task, residual)
        # The first step moves the output layer alone, so that no neuron is lost to a wild start.
        free = _is_output(params, function.output) | (state.step > 0)

        def new_gram() -> Array:
            if is_dual:
                jacobian = jnp.concatenate(linear.jacobian()) * scales.reshape(1, -1)
                jacobian = jnp.where(free[:, None], jacobian, 0)
                return jacobian.T @ jacobian
            return jnp.where(free[:, None] & free[None], gram_of(task, params, linear, scales), 0)

        gram = lax.cond(state.moved | (state.step <= 1), new_gram, lambda: state.gram)
        damped = gram + damping * jnp.diagonal(gram).sum() * jnp.eye(len(gram), dtype=gram.dtype)
        factor = cholesky(damped)

        def pull_back(rows: Array) -> Array:
            return jnp.where(free, ravel_pytree(linear.pull_back(rows * scales))[0], 0)

        def solve(r: Array) -> Array:
            """-(JᵀJ + λI)⁻¹Jᵀr over the free weights, with the rows scaled."""
            if is_dual:
                return -pull_back(cho_solve(factor, (r * scales).ravel()).reshape(r.shape))
            return -cho_solve(factor, pull_back(r * scales))

        velocity = solve(residual) / task.objective.stiffness
        acceleration = solve(linear.curvature(unravel(velocity)))
        trusted = acceleration @ acceleration <= _MAX_BEND**2 * (velocity @ velocity)
        trial = weights + velocity + jnp.where(trusted, acceleration / 2, 0)

        before, after = loss(residual), task.loss(unravel(trial))
        accepted = after < before
        damping = jnp.where(accepted, damping / _EASING, damping * _STIFFENING)
        stalled = accepted & (state.step > 0) & (before - after <= _STALL * eps * before)
        done = stalled | (damping > _MAX_DAMPING) | (before <= eps**2)
        state = _State(jnp.maximum(damping, eps), gram, accepted, state.step + 1)
        return unravel(jnp.where(accepted, trial, weights)), state, done


def _is_output(params: PyTree, output: str) -> Array:
    """For each weight. Without an output layer to tell apart, all count."""
    marks = {
        name: jax.tree.map(lambda leaf, name=name: jnp.full(leaf.shape, name == output), branch)
        for name, branch in params.items()
    }
    return ravel_pytree(marks)[0] | (output not in params)


def _row_scales(
    task: Task, residual: Float[Array, "points outputs"]
) -> Float[Array, "points outputs"]:
    """With its rows so scaled, least squares has the objective's gradient."""
    if task.objective == MSE:
        return jnp.ones_like(residual)
    tiny = jnp.finfo(residual.dtype).tiny
    least = _LEAST_RESIDUAL * jnp.abs(residual).max() + tiny
    residual = jnp.where(jnp.abs(residual) < least, least, residual)
    weights = jnp.maximum(jax.grad(task.objective.loss)(residual) / residual, 0)
    return jnp.sqrt(weights / (weights.max() + tiny))


def lower_gram(parts: list[Float[Array, "_ residuals"]]) -> Float[Array, "weights weights"]:
    """JᵀJ from blocks of Jᵀ. Cholesky reads only its lower triangle, so the blocks above the
    diagonal are left zero."""
    size = sum(map(len, parts))
    pieces = (max(1, round(min(_GRAM_BLOCKS, size) * len(part) / size)) for part in parts)
    parts = list(chain(*map(jnp.array_split, parts, pieces)))
    rows = (jnp.hstack([a @ b.T for b in parts[: i + 1]]) for i, a in enumerate(parts))
    return jnp.vstack([jnp.pad(row, ((0, 0), (0, size - row.shape[1]))) for row in rows])


def gram_of(task: Task, params: PyTree, linear: Any, scales: Array) -> Array:
    """JᵀJ, with the rows of J scaled by `scales`."""
    x, size = task.data.x, sum(leaf.size for leaf in jax.tree.leaves(params))

    def of_block(linear: Any, scales: Array) -> Array:
        return lower_gram([part * scales.reshape(1, -1) for part in linear.jacobian()])

    if len(x) <= JACOBIAN_POINTS:
        return of_block(linear, scales)
    blocks = math.ceil(len(x) / JACOBIAN_POINTS)
    padding = ((0, -len(x) % blocks), (0, 0))
    x = jnp.pad(x, padding, mode="edge").reshape(blocks, -1, x.shape[1])
    scales = jnp.pad(scales, padding).reshape(blocks, -1, scales.shape[1])

    def add(i: Array, total: Array) -> Array:
        return total + of_block(task.function.linearise(params, x[i]), scales[i])

    return lax.fori_loop(0, blocks, add, jnp.zeros((size, size), x.dtype))
