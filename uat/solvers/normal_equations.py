"""The linear system of a Levenberg-Marquardt step, in the form that suits its shape."""

import math
from collections.abc import Callable
from itertools import chain
from typing import Any, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Float, PyTree

from uat.solvers import JACOBIAN_POINTS
from uat.solvers.base import Task
from uat.solvers.linalg import cho_solve, cholesky, packed_qr
from uat.solvers.residuals import Linearised, Points, Values

Corrector = Callable[[Array, Values], Array]  # from a move and the residual there, to a better move

_GRAM_BLOCKS = 3  # at least, so a third of the products is saved
_LEAST_RESIDUAL = 1e-6  # of the largest; the weight of a smaller one could be infinite
# Epsilons of JᵀJ's largest entry: that keep it positive definite, and that a damping must exceed
# to survive in it.
_DEFINITE, _SURVIVING = 10, 1000


@runtime_checkable
class NormalEquations(Protocol):
    largest: Array  # of the entries of JᵀJ
    digits: int  # a damping survives down to that times this power of epsilon

    def corrector(self, weights: Array, ridge: Any, damping: Any) -> Corrector:
        """Factorises. A move minimises ‖r‖² + ridge (weights + move)² + damping move²."""


def normal_equations(
    task: Task, params: PyTree, linear: Linearised, scales: Values, order: int, has_ridge: bool
) -> NormalEquations:
    if order:
        return _WholeJacobian(linear, scales, order, task.lockstep)
    if not has_ridge and len(ravel_pytree(params)[0]) > 2 * linear.value.size:
        return _Dual(linear, scales)
    return _Gram(task, params, linear, scales)


def row_scales(task: Task, residual: Values) -> Values:
    """With its rows so scaled, least squares has the objective's gradient."""
    if task.objective.is_least_squares:
        return jnp.ones_like(residual)
    tiny = jnp.finfo(residual.dtype).tiny
    least = _LEAST_RESIDUAL * jnp.abs(residual).max() + tiny
    residual = jnp.where(jnp.abs(residual) < least, least, residual)
    weights = jnp.maximum(jax.grad(task.objective.loss)(residual) / residual, 0)
    return jnp.sqrt(weights / (weights.max() + tiny))


class _Gram:
    """By Cholesky's factor of JᵀJ. On many points, J is built a block at a time."""

    digits = 1

    def __init__(self, task: Task, params: PyTree, linear: Linearised, scales: Values) -> None:
        self._linear, self._scales = linear, scales
        self._gram = gram = _gram_of(task, params, linear, scales)
        self.largest, info = jnp.diagonal(gram).max(), jnp.finfo(gram.dtype)
        self.rounding = _DEFINITE * info.eps * self.largest + info.tiny

    def factor(self, diagonal: Any) -> Array:
        diagonal = jnp.broadcast_to(diagonal + self.rounding, len(self._gram))
        return cholesky(self._gram + jnp.diag(diagonal))

    def corrector(self, weights: Array, ridge: Any, damping: Any) -> Corrector:
        def corrected(move: Array, residual: Values) -> Array:
            slope = ravel_pytree(self._linear.pull_back(residual * self._scales**2))[0]
            return move - cho_solve(factor, slope + ridge * (weights + move) + damping * move)

        factor = self.factor(ridge + damping)
        return corrected


class _Dual:
    """With many more weights than residuals, Jᵀ(JJᵀ + λI)⁻¹r is the same step for less."""

    digits = 1

    def __init__(self, linear: Linearised, scales: Values) -> None:
        self._jacobian = jnp.concatenate(linear.jacobian()) * scales.reshape(1, -1)
        self._scales, self.largest = scales, (self._jacobian**2).sum(axis=0).max()

    def corrector(self, weights: Array, ridge: Any, damping: Any) -> Corrector:
        def corrected(move: Array, residual: Values) -> Array:
            return -freed @ cho_solve(factor, (residual * self._scales).ravel() - move @ jacobian)

        jacobian, least = self._jacobian, jnp.min(damping)
        freed = jacobian * jnp.reshape(least / damping, (-1, 1))
        least += _DEFINITE * jnp.finfo(weights.dtype).eps * self.largest
        factor = cholesky(freed.T @ jacobian + least * jnp.eye(freed.shape[1], dtype=freed.dtype))
        return corrected


class _WholeJacobian:
    """For the `order` weights that are no padding. Where the damping is too small to survive in
    JᵀJ, the factor comes from a QR of J."""

    digits = 2

    def __init__(self, linear: Linearised, scales: Values, order: int, lockstep: bool) -> None:
        jacobian = jnp.concatenate(linear.jacobian())
        self._live = jnp.argsort(~jacobian.any(axis=1))[:order]
        self._jacobian = jacobian[self._live] * scales.reshape(1, -1)
        self._scales, self._lockstep = scales, lockstep
        self.largest = (self._jacobian**2).sum(axis=1).max()

    def corrector(self, weights: Array, ridge: Any, damping: Any) -> Corrector:
        jacobian, live, diagonal = self._jacobian, self._live, ridge + damping
        identity = jnp.eye(len(jacobian), dtype=jacobian.dtype)

        def by_gram() -> Array:
            return cholesky(lower_gram([jacobian]) + diagonal * identity)

        def by_qr() -> Array:
            stacked = jnp.hstack([jacobian, jnp.sqrt(diagonal) * identity])
            return packed_qr(stacked.T)[:, : len(jacobian)]

        def corrected(move: Array, residual: Values) -> Array:
            slope = jacobian @ (residual * self._scales).ravel()
            slope += (ridge * (weights + move) + damping * move)[live]
            return move.at[live].add(-cho_solve(factor, slope))

        survives = diagonal > _SURVIVING * jnp.finfo(jacobian.dtype).eps * self.largest
        # Lanes would run both branches, and the QR serves any damping.
        factor = by_qr() if self._lockstep else lax.cond(survives, by_gram, by_qr)
        return corrected


def lower_gram(parts: list[Float[Array, "_ residuals"]]) -> Float[Array, "weights weights"]:
    """JᵀJ from blocks of Jᵀ. Cholesky reads only its lower triangle, so the blocks above the
    diagonal are left zero."""
    size = sum(map(len, parts))
    pieces = (max(1, round(min(_GRAM_BLOCKS, size) * len(part) / size)) for part in parts)
    parts = list(chain(*map(jnp.array_split, parts, pieces)))
    rows = (jnp.hstack([a @ b.T for b in parts[: i + 1]]) for i, a in enumerate(parts))
    return jnp.vstack([jnp.pad(row, ((0, 0), (0, size - row.shape[1]))) for row in rows])


def _gram_of(task: Task, params: PyTree, linear: Linearised, scales: Values) -> Array:
    """JᵀJ, with the rows of J scaled by `scales`."""

    def of_block(linear: Linearised, scales: Array) -> Array:
        return lower_gram([part * scales.reshape(1, -1) for part in linear.jacobian()])

    if (count := len(scales)) <= JACOBIAN_POINTS:
        return of_block(linear, scales)
    blocks = math.ceil(count / JACOBIAN_POINTS)

    def in_blocks(array: Array, mode: str) -> Array:
        padded = jnp.pad(array, ((0, -count % blocks), (0, 0)), mode)
        return padded.reshape(blocks, len(padded) // blocks, array.shape[1])

    def add(total: Array, block: tuple[Points, Array]) -> tuple[Array, None]:
        return total + of_block(task.linearise(params, block[0]), block[1]), None

    points = jax.tree.map(lambda array: in_blocks(array, "edge"), task.data.train)
    zeros = jnp.zeros((len(ravel_pytree(params)[0]),) * 2, scales.dtype)
    return lax.scan(add, zeros, (points, in_blocks(scales, "constant")))[0]
