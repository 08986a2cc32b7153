"""Closed-form derivatives of one hidden layer with one linear output, f = v·σ(Wᵀx + b) + c.

A fast path for the Flax module, and tested against its autodiff. Points lie on the last axis,
along which XLA vectorises.

Padding has zero weights, so its output weight is all that needs a mask to keep it so.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from uat.models.network import Layers
from uat.models.padding import unflatten
from uat.models.traced import value_and_slope

MAX_INPUTS = 3  # beyond this, a pass over the points for each input loses to autodiff


def preactivation(kernel: Array, bias: Array, x: Array) -> Float[Array, "width points"]:
    if len(kernel) > MAX_INPUTS:
        return kernel.T @ x.T + bias[:, None]
    return sum((row[:, None] * x[None, :, i] for i, row in enumerate(kernel)), bias[:, None])


def _row_sums(terms: list[Array]) -> list[Array]:
    """As one reduction, these take one pass over memory, and no term is ever stored."""
    zeros = [np.zeros((), term.dtype) for term in terms]
    return lax.reduce(terms, zeros, lambda a, b: list(map(lax.add, a, b)), [1])


class Linearised:
    """Has the interface of `model.Autodiff`."""

    def __init__(
        self, layers: Layers, width: Array, activations: tuple[str, ...], index: Array, x: Array
    ) -> None:
        (kernel, bias), (outer, offset) = layers
        self._activate = partial(value_and_slope, activations, index)
        self._x, self._v, self._live = x, outer[:, 0], jnp.arange(len(bias)) < width
        self._z = preactivation(kernel, bias, x)
        self._value, self._slope = self._activate(self._z)
        self.prediction = (self._v @ self._value + offset)[:, None]

    def pull_back(self, cotangent: Array) -> Array:
        r = cotangent.T
        by_bias = self._slope * r
        by_kernel = [by_bias * column[None] for column in self._x.T]
        *hidden, outer = _row_sums([*by_kernel, by_bias, self._value * r])
        parts = [self._v * part for part in hidden]
        return jnp.concatenate([*parts, jnp.where(self._live, outer, 0), r.sum(axis=1)])

    def jacobian(self) -> list[Array]:
        by_bias = self._v[:, None] * self._slope
        by_kernel = [by_bias * column[None] for column in self._x.T]
        by_outer = jnp.where(self._live[:, None], self._value, 0)
        return [*by_kernel, by_bias, jnp.concatenate([by_outer, jnp.ones_like(by_bias[:1])])]

    def curvature(self, direction: Array) -> Array:
        """f'' = v·(σ'' ż²) + 2 v̇·(σ' ż), where a dot is the change along `direction`."""
        (kernel, bias), (outer, _) = unflatten(direction, (self._x.shape[1], len(self._v), 1))
        dz = preactivation(kernel, bias, self._x)
        _, (dvalue, dslope) = jax.jvp(self._activate, (self._z,), (dz,))
        return (self._v @ (dslope * dz) + 2 * outer[:, 0] @ dvalue)[:, None]
