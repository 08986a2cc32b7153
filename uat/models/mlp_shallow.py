"""Closed-form derivatives of one hidden layer with one linear output, f = v·σ(Wᵀx + b) + c.

A fast path for the Flax module, and tested against its autodiff. Points lie on the last axis,
along which XLA vectorises.

Padding has zero weights, so its output weight is all that needs a mask to keep it so.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, PyTree

from uat.models.params import flat, layers_of, nested, params_of
from uat.models.traced import Function, Switch

MAX_INPUTS = 3  # beyond this, a pass over the points for each input loses to autodiff


def preactivation(kernel: Array, bias: Array, x: Array) -> Float[Array, "width points"]:
    if len(kernel) > MAX_INPUTS:
        return kernel.T @ x.T + bias[:, None]
    return sum((row[:, None] * x[None, :, i] for i, row in enumerate(kernel)), bias[:, None])


def _row_sums(terms: list[Array]) -> list[Array]:
    """As one reduction, these take one pass over memory, and no term is ever stored."""
    zeros = [np.zeros((), term.dtype) for term in terms]
    return lax.reduce(terms, zeros, lambda a, b: list(map(lax.add, a, b)), [1])


class Shallow(Function):
    def predict(self, params: PyTree, x: Float[Array, "points inputs"]) -> Float[Array, "points 1"]:
        return self.closed_form(params, x).value

    def closed_form(self, params: PyTree, x: Float[Array, "points inputs"]) -> Any:
        return ClosedForm(params, self.widths[0], self.module.activation, x)


class ClosedForm:
    """The prediction, as a `residuals.Linearised`."""

    def __init__(self, params: PyTree, width: Array, activation: Switch, x: Array) -> None:
        (kernel, bias), (outer, offset) = layers_of(flat(params))
        self._x, self._live = x, jnp.arange(len(bias)) < width
        self._v = jnp.where(self._live, outer[:, 0], 0)
        self._value, self._slope = activation.value_and_slope(preactivation(kernel, bias, x))
        self.value = (self._v @ self._value + offset)[:, None]

    def pull_back(self, cotangent: Float[Array, "points 1"]) -> PyTree:
        r = cotangent.T
        by_bias = self._slope * r
        by_kernel = [by_bias * column[None] for column in self._x.T]
        *kernel, bias, outer = _row_sums([*by_kernel, by_bias, self._value * r])
        hidden = jnp.stack([self._v * row for row in kernel]), self._v * bias
        output = jnp.where(self._live, outer, 0)[:, None], r.sum(axis=1)
        return nested(params_of([hidden, output]))

    def jacobian(self) -> list[Float[Array, "_ points"]]:
        by_bias = self._v[:, None] * self._slope
        by_kernel = [by_bias * column[None] for column in self._x.T]
        by_outer = jnp.where(self._live[:, None], self._value, 0)
        return [by_bias, *by_kernel, jnp.concatenate([jnp.ones_like(by_bias[:1]), by_outer])]
