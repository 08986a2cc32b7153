"""An enclosure of all that an MLP may compute in floating point. docs/proofs.md has the terms."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from uat.models.network import Network
from uat.proofs import functions
from uat.proofs.enclosures import Enclosure, where
from uat.proofs.polynomials import rounded_up

# An activation is taken to err by at most so many roundoffs. NumPy's stay within four, and the
# worst of onnxruntime's is its float64 tanh, with nine.
ACTIVATION_ROUNDOFFS = 12


def _elu(z: Enclosure, alpha: float = 1.0) -> Enclosure:
    return where(z.is_positive(), z, functions.expm1(z) * alpha)


def _softsign(z: Enclosure) -> Enclosure:
    right, left = functions.divide(z, z + 1), functions.divide(z, -z + 1)
    return where(z.is_positive(), right, left).within(-1.0, 1.0)


class _Form(NamedTuple):
    """An activation's roundoffs are those of `scale`, from the sizes of its input and value."""

    function: Callable[[Enclosure], Enclosure]
    scale: Callable[[Any, Any], Any] | None  # None if it is exact


def _of_value(z: Any, value: Any) -> Any:
    return value


def _at_least_one(z: Any, value: Any) -> Any:
    """For those that some libraries compute as a difference from 1."""
    return np.maximum(value, 1)


def _of_input(z: Any, value: Any) -> Any:
    """For z times such a function."""
    return z


_LOG = _Form(functions.log, _at_least_one)
ACTIVATIONS = {
    "elu": _Form(_elu, _at_least_one),
    "exponential": _Form(functions.exp, _of_value),
    "gaussian": _Form(lambda z: functions.exp(-z.square()), _at_least_one),
    "gelu": _Form(lambda z: z * (functions.erf(z * 0.5**0.5) + 1) * 0.5, _of_input),
    "hard_sigmoid": _Form(lambda z: functions.clip(z * 0.2 + 0.5, 0, 1), _at_least_one),
    "leaky_relu": _Form(lambda z: functions.maximum(z, z * 0.01), _of_value),
    "linear": _Form(lambda z: z, None),
    "relu": _Form(Enclosure.relu, None),
    "relu2": _Form(lambda z: where(z.is_positive(), z.square(), 0), _of_value),
    "selu": _Form(lambda z: _elu(z, 1.6732632423543772) * 1.0507009873554805, _at_least_one),
    "sigmoid": _Form(functions.sigmoid, _at_least_one),
    "sin": _Form(functions.sin, _at_least_one),
    "softplus": _Form(functions.softplus, _at_least_one),
    "softsign": _Form(_softsign, _of_value),
    "swish": _Form(lambda z: z * functions.sigmoid(z), _of_input),
    "tanh": _Form(functions.tanh, _of_value),
}


class Arithmetic:
    """The steps of a forward pass in one dtype, each with all that rounding can do to it."""

    def __init__(self, dtype: Any) -> None:
        self._dtype, limits = np.dtype(dtype), np.finfo(dtype)
        self._roundoff, self._tiny = float(limits.eps) / 2, float(limits.tiny)
        self._largest = float(limits.max)

    def network(self, network: Network, x: Enclosure) -> Enclosure:
        values = x if self._dtype == np.float64 else self._operate(x)
        if before := network.centring:  # whose scales are all 1
            values = self._on_columns(before.logs, _LOG, values)
            values = self._operate(values - self._stored(before.shift))
        *inner, last = network.centred_layers
        for layer in inner:
            values = self._apply(ACTIVATIONS[network.activation], self._dense(values, *layer))
        values = self._apply(ACTIVATIONS[network.output_activation], self._dense(values, *last))
        if after := network.unfolded_scaling:
            values = self._operate(values * self._stored(after.scale))
            values = self._operate(values + self._stored(after.shift))
            values = self._on_columns(after.logs, ACTIVATIONS["exponential"], values)
        return values

    def _stored(self, array: np.ndarray) -> np.ndarray:
        return array.astype(self._dtype).astype(float)

    def _operate(self, exact: Enclosure) -> Enclosure:
        return self._rounded(exact, exact.range.size)

    def _on_columns(self, columns: tuple[int, ...], form: _Form, values: Enclosure) -> Enclosure:
        is_chosen = np.isin(range(values.has_gaps.shape[-1]), columns)
        return where(values.like(is_chosen), self._apply(form, values), values)

    def _apply(self, form: _Form, z: Enclosure) -> Enclosure:
        function, scale = form
        value = function(z)
        if scale is None:
            return value
        return self._rounded(value, scale(z.range.size, value.range.size), ACTIVATION_ROUNDOFFS)

    def _dense(self, values: Enclosure, kernel: np.ndarray, bias: np.ndarray) -> Enclosure:
        """In whatever order the terms are added, no partial sum exceeds the sum of those of one
        sign. That is half of the sizes of all the terms and of their total."""
        kernel, bias = self._stored(kernel), self._stored(bias)
        sums, sizes = values.affine(kernel, bias), values.range.size
        products = sizes @ np.abs(kernel)
        partial = (products + np.abs(bias) + sums.range.size) / 2
        additions = np.count_nonzero(kernel, axis=0)
        # Each rounding also acts on the errors of those before it.
        compounded = 1 / np.maximum(1 - (additions + 1) * self._roundoff, 0)
        flushed = sizes.sum(axis=-1, keepdims=True) + np.abs(kernel).sum(axis=0) + 2 * additions
        error = (products + additions * partial) * self._roundoff + flushed * self._tiny
        return self._widened(sums, error * compounded, partial)

    def _rounded(self, value: Enclosure, size: np.ndarray, roundoffs: int = 1) -> Enclosure:
        return self._widened(value, roundoffs * (size * self._roundoff + self._tiny), size)

    def _widened(self, value: Enclosure, error: np.ndarray, size: np.ndarray) -> Enclosure:
        """A step that may overflow could give anything, NaN included."""
        is_safe = size + error < self._largest
        wider = value.widened(np.where(is_safe, rounded_up(error), np.inf))
        return wider if is_safe.all() else where(value.like(is_safe), wider, value.unknown())
