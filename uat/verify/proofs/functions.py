"""The interval form of each function that a formula or a network may use.

Arb gives a smooth function's Taylor series, with a rigorous remainder. A range is first widened to
a coarse grid, so that many neurons and cells share one series.
"""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from flint import arb, arb_series, ctx

from uat.problems.formulas.balls import above, precision
from uat.problems.formulas.formula import Formula
from uat.problems.formulas.trees import Node, Tree, completed, evaluate, nodes
from uat.verify.proofs.enclosures import ROUNDOFF, Enclosure, Interval, TaylorModel, where

# Only the last term of a series is taken over the whole range, which Arb overestimates. So the
# series is longer than any model, and that term is negligible.
_TERMS = 14
_BITS = 128  # so that a formula that cancels, as exp(z) - 1 does, still fills a float64
_GRID_BITS = 3  # a range spans 4 to 8 steps of its grid
_NARROWEST = 2.0**-45  # of a range's ends: float64 holds no much finer grid
_LEAST_STEP = 2.0**-900  # whose reciprocal is still finite
_LINE, _POSITIVE, _UNIT, _SHARE = (-math.inf, math.inf), (0.0, math.inf), (-1.0, 1.0), (0.0, 1.0)
_RIGHT_ANGLE = (-1.5707963267948968, 1.5707963267948968)  # rounded outwards
_LARGEST_PRODUCT = 1 << 20  # a whole power up to this is multiplied out


@dataclass(frozen=True, eq=False)
class Analytic:
    """`formula` takes an `arb_series` and, if the function is monotone, an `arb` too."""

    formula: Callable[[Any], Any]
    direction: int = 0  # 1 if it rises throughout its domain, and -1 if it falls
    values: tuple[float, float] = _LINE
    domain: tuple[float, float] = _LINE

    def __call__(self, z: Enclosure) -> Enclosure:
        low, high = (np.clip(end, *self.domain) for end in _on_grid(z.range))
        ranges = np.stack([low, high], axis=-1).view(complex).ravel()
        distinct, rows = np.unique(ranges, return_inverse=True)
        with _precisely():
            table = np.array([_expansion(self, it.real, it.imag) for it in distinct.tolist()])
        kept = z.model.basis.degree + 1
        rest = np.abs(table[:, 4 + kept :]).sum(axis=1) + ROUNDOFF * np.abs(table[:, 4:]).sum(
            axis=1
        )
        rows = rows.reshape(low.shape)
        least, most, middle, half, *terms = table.T[: 4 + kept, rows]

        unit = z.model.shifted(-middle).scaled(1 / half)
        unit = unit.widened(ROUNDOFF)  # as 1 / half is rounded
        model = TaylorModel.constant(unit.basis, terms.pop())
        for term in reversed(terms):
            model = unit.times(model).shifted(term)
        strays = (z.range.low < self.domain[0]) | (z.range.high > self.domain[1])
        return Enclosure.of(model.widened(rest[rows]), Interval(least, most), z.has_gaps | strays)


def _on_grid(interval: Interval) -> Interval:
    low, high = interval
    width = np.maximum(high - low, _NARROWEST * interval.size)
    step = np.maximum(np.ldexp(1.0, np.frexp(width)[1] - _GRID_BITS), _LEAST_STEP)
    below, above = np.floor(low / step) * step, np.ceil(high / step) * step
    # Many functions are singular at 0, so no end moves there.
    return Interval(np.where(below != 0, below, low), np.where(above != 0, above, high))


@contextmanager
def _precisely() -> Iterator[None]:
    with precision(_BITS):
        before, ctx.cap = ctx.cap, _TERMS + 1
        try:
            yield
        finally:
            ctx.cap = before


@lru_cache(maxsize=1 << 17)
def _expansion(function: Analytic, low: float, high: float) -> np.ndarray:
    """The least and greatest value, a middle and a half width, the series in (z - middle) / half,
    and its remainder."""
    least, most = function.values
    if function.direction:  # Arb has no finite value at a pole
        ends = [function.formula(arb(end)) for end in (low, high)[:: function.direction]]
        least, most = max(least, -above(-ends[0])), min(most, above(ends[1]))
    middle = low / 2 + high / 2
    half = max(above((arb(high) - middle).max(middle - arb(low))), _LEAST_STEP)
    return np.array([least, most, middle, half, *_series(function, middle, half)])


def _series(function: Analytic, middle: float, half: float) -> list[float]:
    if math.isfinite(middle + half):  # Arb can crash on an infinite ball
        with suppress(ValueError, ZeroDivisionError):  # there may be a pole in the range
            wide = function.formula(arb_series([arb(middle, half), half]))
            terms = function.formula(arb_series([middle, half], prec=_TERMS))
            if wide.prec > _TERMS and terms.prec >= _TERMS:
                balls = [terms[k] for k in range(_TERMS)]
                return [*map(float, balls), above(sum(map(arb.rad, balls), abs(wide[_TERMS])))]
    return [*[0.0] * _TERMS, math.inf]


def _is_right(z: Any) -> bool:
    """Which of two equal formulas keeps its exponentials small."""
    return bool((z[0] if isinstance(z, arb_series) else z).mid() > 0)


def _sigmoid(z: Any) -> Any:
    return 1 / (1 + (-z).exp()) if _is_right(z) else z.exp() / (1 + z.exp())


def _softplus(z: Any) -> Any:
    return z + (1 + (-z).exp()).log() if _is_right(z) else (1 + z.exp()).log()


def _asinh(z: Any) -> Any:
    sign = 1 if _is_right(z) else -1
    return sign * (sign * z + (z * z + 1).sqrt()).log()


def _cbrt(z: Any) -> Any:
    sign = 1 if _is_right(z) else -1
    return sign * _root(sign * z, 1 / arb(3))


def _root(z: Any, exponent: Any) -> Any:
    return z if isinstance(z, arb) and z.is_zero() else (z.log() * exponent).exp()


def _wave(at_point: Callable[[Any], Any]) -> Analytic:
    """A mean of cosines of frequencies up to 1, so that no derivative exceeds 1."""

    def series(z: Any) -> Any:
        if z[0].is_exact():
            return at_point(z)
        return arb_series([arb(0, 1) * z[1] ** k / math.factorial(k) for k in range(z.prec)])

    return Analytic(series, values=_UNIT)


def _bessel(order: int, z: Any) -> Any:
    """By J' = (J₋ - J₊) / 2."""
    row, terms = [z[0].bessel_j(n) for n in range(order - z.prec, order + z.prec + 1)], []
    for k in range(z.prec):
        terms.append(row[len(row) // 2] * z[1] ** k / math.factorial(k))
        row = [(below - above) / 2 for below, above in zip(row, row[2:], strict=False)]
    return arb_series(terms)


def _sin_over(z: Any) -> Any:
    longer = arb_series(z.coeffs(), prec=z.prec + 1)  # at 0 the division uses up a term
    return longer.sin() / longer


def _erfinv(z: Any) -> Any:
    if isinstance(z, arb):
        return z.erfinv()
    value = z[0].erfinv()
    rise = arb_series([0, *arb_series([value, 1]).erf().coeffs()[1:]], prec=z.prec)
    return rise.reversion()(arb_series([0, z[1]], prec=z.prec)) + value


exp = Analytic(lambda z: z.exp(), 1, _POSITIVE)
expm1 = Analytic(lambda z: z.exp() - 1, 1, (-1.0, math.inf))
log = Analytic(lambda z: z.log(), 1, domain=_POSITIVE)
sqrt = Analytic(lambda z: z.sqrt(), 1, _POSITIVE, _POSITIVE)
sin = Analytic(lambda z: z.sin(), values=_UNIT)
cos = Analytic(lambda z: z.cos(), values=_UNIT)
atan = Analytic(lambda z: z.atan(), 1, _RIGHT_ANGLE)
tanh = Analytic(lambda z: 2 * _sigmoid(2 * z) - 1, 1, _UNIT)
erf = Analytic(lambda z: z.erf(), 1, _UNIT)
sigmoid = Analytic(_sigmoid, 1, _SHARE)
softplus = Analytic(_softplus, 1, _POSITIVE)
_sinc = _wave(_sin_over)
_gamma = Analytic(lambda z: z.gamma())
_lgamma = Analytic(lambda z: z.lgamma())
_over_positive = Analytic(lambda z: 1 / z, -1, _POSITIVE, _POSITIVE)


def reciprocal(z: Enclosure) -> Enclosure:
    is_above, is_below = z.range.low >= 0, z.range.high <= 0
    sign = np.where(is_above, 1.0, -1.0)
    return where(z.like(is_above != is_below), _over_positive(z * sign) * sign, z.unknown())


def divide(a: Enclosure, b: Enclosure) -> Enclosure:
    return a * reciprocal(b)


def sin_over(z: Enclosure) -> Enclosure:
    """sin(z)/z, which a quotient of two enclosures cannot follow through 0."""
    return replace(_sinc(z), has_gaps=z.has_gaps | (z.range.least_size == 0))


def absolute(z: Enclosure) -> Enclosure:
    return maximum(z, -z).within(z.range.least_size, z.range.size)


def maximum(a: Enclosure, b: Enclosure) -> Enclosure:
    low, high = map(np.maximum, a.range, b.range)
    return (b + (a - b).relu()).within(low, high)


def minimum(a: Enclosure, b: Enclosure) -> Enclosure:
    return -maximum(-a, -b)


def clip(z: Enclosure, low: Any, high: Any) -> Enclosure:
    return minimum(maximum(z, z.like(low)), z.like(high))


def power(base: Enclosure, exponent: Enclosure) -> Enclosure:
    low, high = exponent.range
    if low.min() == high.max() and not exponent.has_gaps.any():
        return _constant_power(base, float(low.min()))
    # A negative base has a value wherever the exponent is whole.
    is_real = (base.range.low >= 0) | (np.ceil(low) > high)
    return where(base.like(is_real), exp(log(base) * exponent), base.unknown())


def _constant_power(z: Enclosure, exponent: float) -> Enclosure:
    if exponent < 0:
        return reciprocal(_constant_power(z, -exponent))
    if not exponent.is_integer():
        return _fractional_power(exponent)(z)
    if exponent > _LARGEST_PRODUCT:
        return z.unknown()
    if exponent < 2:
        return z if exponent else z.like(1.0)
    even = _constant_power(z, exponent // 2).square()
    return even * z if exponent % 2 else even


@cache
def _fractional_power(exponent: float) -> Analytic:
    return Analytic(lambda z: _root(z, exponent), 1, _POSITIVE, _POSITIVE)


def _stairs(rounding: Callable[[np.ndarray], np.ndarray]) -> Callable[[Enclosure], Enclosure]:
    """For a rising function that float64 computes exactly."""
    return lambda z: z.between(rounding(z.range.low), rounding(z.range.high), z.has_gaps)


def mod(a: Enclosure, b: Enclosure) -> Enclosure:
    rest = a - b * _stairs(np.floor)(divide(a, b))
    return rest.within(np.minimum(b.range.low, 0), np.maximum(b.range.high, 0))


def _atan2(y: Enclosure, x: Enclosure) -> Enclosure:
    """From the nearest axis that the cell keeps to one side of."""
    is_right, is_upper, is_lower = x.range.low > 0, y.range.low >= 0, y.range.high < 0
    turn = x.between(math.pi / 2, _RIGHT_ANGLE[1]) * np.where(is_upper, 1.0, -1.0)
    along = atan(divide(y, x)) + turn * np.where(is_right, 0.0, 2.0)
    anywhere = x.between(2 * _RIGHT_ANGLE[0], 2 * _RIGHT_ANGLE[1], x.has_gaps | y.has_gaps)
    across = where(x.like(y.range.least_size > 0), turn - atan(divide(x, y)), anywhere)
    return where(x.like(is_right | (x.range.high < 0) & (is_upper | is_lower)), along, across)


def _logarithm(base: int) -> Analytic:
    return Analytic(lambda z: z.log() / arb(base).log(), 1, domain=_POSITIVE)


# Of a formula. `completed` adds those that follow from these.
FUNCTIONS: dict[str, Callable[..., Enclosure]] = {
    "add": operator.add,
    "sub": operator.sub,
    "usub": operator.neg,
    "mult": lambda a, b: a.square() if a is b else a * b,
    "div": divide,
    "lt": lambda a, b: (b - a).is_positive(),
    "eq": lambda a, b: -(a - b).is_nonzero() + 1,
    "asin": Analytic(lambda z: z.asin(), 1, _RIGHT_ANGLE, _UNIT),
    "acos": Analytic(lambda z: z.acos(), -1, _POSITIVE, _UNIT),
    "atan": atan,
    "atan2": _atan2,
    "asinh": Analytic(_asinh, 1),
    "acosh": Analytic(lambda z: (z + (z * z - 1).sqrt()).log(), 1, _POSITIVE, (1.0, math.inf)),
    "atanh": Analytic(lambda z: ((1 + z) / (1 - z)).log() / 2, 1, domain=_UNIT),
    "sin_over": sin_over,
    "sin": sin,
    "cos": cos,
    "tan": Analytic(lambda z: z.tan()),
    "sinh": Analytic(lambda z: (z.exp() - (-z).exp()) / 2, 1),
    "cosh": lambda z: (exp(z) + exp(-z)) * 0.5,
    "tanh": tanh,
    "exp": exp,
    "expm1": expm1,
    "log": log,
    "log2": _logarithm(2),
    "log10": _logarithm(10),
    "log1p": Analytic(lambda z: (1 + z).log(), 1, domain=(-1.0, math.inf)),
    "sqrt": sqrt,
    "cbrt": Analytic(_cbrt, 1),
    "square": Enclosure.square,
    "pow": power,
    "erf": erf,
    "erfc": Analytic(lambda z: z.erfc(), -1, (0.0, 2.0)),
    "gamma": _gamma,
    "lgamma": lambda z: where(z.is_positive(), _lgamma(z), log(absolute(_gamma(z)))),
    "erfinv": Analytic(_erfinv, 1, domain=_UNIT),
    "sinc": lambda z: _sinc(z * math.pi),
    "j0": _wave(partial(_bessel, 0)),
    "j1": _wave(partial(_bessel, 1)),
    "sigmoid": sigmoid,
    "softplus": softplus,
    "relu": Enclosure.relu,
    "abs": absolute,
    "larger": maximum,
    "smaller": minimum,
    "sign": _stairs(np.sign),
    "floor": _stairs(np.floor),
    "ceil": _stairs(np.ceil),
    "round": _stairs(np.round),
    "step": _stairs(lambda z: z >= 0),
    "mod": mod,
    "where": where,
}


def count_operations(formula: Formula) -> int:
    return len(nodes(*formula.trees))


def enclose_formula(formula: Formula, x: Enclosure) -> Enclosure:
    """Inputs and outputs lie along the last axis. Numbers stand for their float64 values."""
    inputs = list(map(x.column, range(x.model.basis.inputs)))

    def number(value: float) -> Enclosure:
        return inputs[0].like(value) if math.isfinite(value) else inputs[0].unknown()

    known = completed(FUNCTIONS | {"number": number})
    return Enclosure.stacked([evaluate(_with_sin_over(it), known, inputs) for it in formula.trees])


def _with_sin_over(tree: Tree) -> Tree:
    if not isinstance(tree, Node):
        return tree
    name, operands = tree.name, tuple(map(_with_sin_over, tree.operands))
    # As text, since the input 1 equals the number 1.0.
    is_sin_over = name == "div" and repr(operands[0]) == repr(Node("sin", operands[1:]))
    return Node("sin_over", operands[1:]) if is_sin_over else Node(name, operands)
