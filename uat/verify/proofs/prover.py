"""A bound on the error of an MLP against a formula, that holds on the whole domain.

It encloses all that the MLP may compute in floating point. docs/proofs.md has the terms.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from uat.models.activations import display_name
from uat.models.network import MlpNetwork
from uat.problems.domain import Domain
from uat.problems.formulas.formula import Formula
from uat.problems.measure import ErrorMeasure
from uat.verify.proofs import functions, polytopes
from uat.verify.proofs.bisection import Bounds, Proof, bisect
from uat.verify.proofs.enclosures import (
    Enclosure,
    Interval,
    Monomials,
    monomials,
    rounded_up,
    where,
)
from uat.verify.proofs.functions import count_operations, divide, enclose_formula

# An activation is taken to err by at most so many roundoffs. NumPy's stay within four, and the
# worst of onnxruntime's is its float64 tanh, with nine.
ACTIVATION_ROUNDOFFS = 12

# Of the Taylor models, by inputs. A higher one takes fewer cells, and each costs more.
_DEGREES = {1: 10, 2: 6, 3: 5, 4: 4}
# Work is counted in coefficients of Taylor models, not in seconds, so that a proof ends the same
# way on any machine.
WORK = 10**8
_OPERATION = 8  # neurons that a step of a formula costs as much as, having its series to itself
_BATCH_WORK = 1 << 18  # so many stay in the CPU's cache
_BATCHES = (64, 4096)  # cells
_VERTEX = 25  # coefficients that a neuron, or a step of a formula, costs at a polytope's vertex
_EXACT_CELLS, _EXACT_BATCH = 4096, 16  # many are needed only along a region's edge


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
    "relu": _Form(lambda z: z.relu(), None),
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

    def network(self, network: MlpNetwork, x: Enclosure) -> Enclosure:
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
        if not columns:
            return values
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


def why_unprovable(network: Any, formula: Any) -> str:
    """Empty if a proof can be tried."""
    if not isinstance(network, MlpNetwork):
        return "the network is not an MLP"
    for name in (network.activation, network.output_activation):
        if name not in ACTIVATIONS:
            return f"proofs do not support the activation {display_name(name)}"
    return "" if _is_piecewise_linear(network, formula) else why_unbounded(formula, network.inputs)


def _is_piecewise_linear(network: MlpNetwork, formula: Any) -> bool:
    """Both of them, in few enough inputs."""
    return (
        isinstance(formula, Formula)
        and network.inputs <= polytopes.MOST_INPUTS
        and {network.activation, network.output_activation} <= {*polytopes.ACTIVATIONS}
        and not any(it and it.logs for it in (network.x_scaling, network.y_scaling))
        and max(map(polytopes.degree, formula.trees)) <= 1
    )


def why_unbounded(formula: Any, inputs: int) -> str:
    """The same for a target alone."""
    if not isinstance(formula, Formula):
        return "the target is not a formula"
    if inputs not in _DEGREES:
        return f"there are more than {max(_DEGREES)} inputs"
    return ""


@np.errstate(all="ignore")
def prove(
    network: MlpNetwork,
    formula: Formula,
    domain: Domain,
    dtype: Any,
    measure: ErrorMeasure,
    tolerance: float | None = None,
    work: float = WORK,
) -> Proof:
    arithmetic, steps, proofs = Arithmetic(dtype), count_operations(formula), []
    if _is_piecewise_linear(network, formula):
        vertices = int(work // (_VERTEX * (sum(network.sizes) + steps)))
        forward = partial(arithmetic.network, network)
        exactly = polytopes.ExactBounds(forward, formula, measure, vertices)
        exact = bisect(exactly, domain, _EXACT_CELLS, _EXACT_BATCH, tolerance)
        proofs.append(exact := exact._replace(is_final=exact.is_final and exactly.vertices > 0))
        is_settled = exact.is_final and exact.bound < np.inf
        if is_settled or exact.bound <= (tolerance or 0) or len(domain) not in _DEGREES:
            return exact
    basis = basis_for(domain)
    cost = len(basis.powers) * (sum(network.sizes) + _OPERATION * steps)
    enclose = partial(_bounds, network, formula, basis, arithmetic, measure)
    batch = int(np.clip(_BATCH_WORK // cost, *_BATCHES))
    proofs.append(bisect(enclose, domain, max(1, int(work // cost)), batch, tolerance))
    return min(proofs[::-1], key=lambda it: it.bound)


def basis_for(domain: Domain) -> Monomials:
    return monomials(len(domain), _DEGREES[len(domain)])


def _bounds(
    network: MlpNetwork,
    formula: Formula,
    basis: Monomials,
    arithmetic: Arithmetic,
    measure: ErrorMeasure,
    cells: Interval,
) -> Bounds:
    x = Enclosure.inputs(basis, cells)
    target, prediction = enclose_formula(formula, x), arithmetic.network(network, x)
    error = divide(prediction - target, target) if measure.is_relative else prediction - target
    if (measure.scales != 1).any():
        error = divide(error, error.like(measure.scales))

    close, places = error.model.close_range()
    close = close.within(error.range)
    most = np.where(prediction.has_gaps, np.inf, close.size)
    is_point = (cells.low == cells.high).all(axis=1, keepdims=True)
    least = np.where(is_point, close.least_size, close.size - 2 * error.model.radius)
    least = np.where(error.has_gaps, 0, least)
    shares = (1 + places[np.arange(len(most)), most.argmax(axis=1)]) / 2
    peak = np.clip(cells.low + shares * (cells.high - cells.low), *cells)
    return Bounds(most.max(axis=1), least.max(axis=1), error.model.radius.max(axis=1), peak)
