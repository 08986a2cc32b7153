"""The interval form of each function that a formula or a network may use."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from flint import arb, arb_series

from uat.proofs.analytic import Analytic
from uat.proofs.enclosures import Enclosure, where

_POSITIVE, _UNIT, _SHARE = (0.0, math.inf), (-1.0, 1.0), (0.0, 1.0)
_RIGHT_ANGLE = (-1.5707963267948968, 1.5707963267948968)  # rounded outwards
_LARGEST_PRODUCT = 1 << 20  # a whole power up to this is multiplied out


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


def floor_divide(a: Enclosure, b: Enclosure) -> Enclosure:
    return _stairs(np.floor)(divide(a, b))


def mod(a: Enclosure, b: Enclosure) -> Enclosure:
    rest = a - b * floor_divide(a, b)
    return rest.within(np.minimum(b.range.low, 0), np.maximum(b.range.high, 0))


def _atan2(y: Enclosure, x: Enclosure) -> Enclosure:
    """From the nearest axis that the cell keeps to one side of."""
    is_right, is_upper, is_lower = x.range.low > 0, y.range.low >= 0, y.range.high < 0
    turn = x.between(math.pi / 2, _RIGHT_ANGLE[1]) * np.where(is_upper, 1.0, -1.0)
    along = atan(divide(y, x)) + turn * np.where(is_right, 0.0, 2.0)
    anywhere = x.between(2 * _RIGHT_ANGLE[0], 2 * _RIGHT_ANGLE[1], x.has_gaps | y.has_gaps)
    across = where(x.like(y.range.least_size > 0), turn - atan(divide(x, y)), anywhere)
    return where(x.like(is_right | (x.range.high < 0) & (is_upper | is_lower)), along, across)


def _heaviside(z: Enclosure, at_zero: Enclosure) -> Enclosure:
    return where(z.is_nonzero(), z.is_positive(), at_zero)


def _piecewise(*arguments: Enclosure) -> Enclosure:
    result = arguments[-1]
    for index in reversed(range(0, len(arguments) - 1, 2)):
        result = where(arguments[index], arguments[index + 1], result)
    return result


def _logarithm(base: int) -> Analytic:
    return Analytic(lambda z: z.log() / arb(base).log(), 1, domain=_POSITIVE)


def _cosh(z: Enclosure) -> Enclosure:
    return (exp(z) + exp(-z)) * 0.5


_INVERSES: dict[str, Callable[..., Enclosure]] = {
    "sin": Analytic(lambda z: z.asin(), 1, _RIGHT_ANGLE, _UNIT),
    "cos": Analytic(lambda z: z.acos(), -1, _POSITIVE, _UNIT),
    "tan": atan,
    "tan2": _atan2,
    "sinh": Analytic(_asinh, 1),
    "cosh": Analytic(lambda z: (z + (z * z - 1).sqrt()).log(), 1, _POSITIVE, (1.0, math.inf)),
    "tanh": Analytic(lambda z: ((1 + z) / (1 - z)).log() / 2, 1, domain=_UNIT),
}

FUNCTIONS: dict[str, Callable[..., Enclosure]] = {
    **{prefix + name: form for name, form in _INVERSES.items() for prefix in ("a", "arc")},
    "sin": sin,
    "cos": cos,
    "tan": Analytic(lambda z: z.tan()),
    "cot": lambda z: divide(cos(z), sin(z)),
    "sec": lambda z: reciprocal(cos(z)),
    "csc": lambda z: reciprocal(sin(z)),
    "sinh": Analytic(lambda z: (z.exp() - (-z).exp()) / 2, 1),
    "cosh": _cosh,
    "tanh": tanh,
    "sech": lambda z: reciprocal(_cosh(z)),
    "exp": exp,
    "expm1": expm1,
    "log": log,
    "ln": log,
    "log2": _logarithm(2),
    "log10": _logarithm(10),
    "log1p": Analytic(lambda z: (1 + z).log(), 1, domain=(-1.0, math.inf)),
    "sqrt": sqrt,
    "cbrt": Analytic(_cbrt, 1),
    "square": Enclosure.square,
    "pow": power,
    "power": power,
    "hypot": lambda a, b: sqrt(a.square() + b.square()),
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
    "max": lambda *values: reduce(maximum, values),
    "min": lambda *values: reduce(minimum, values),
    "maximum": maximum,
    "minimum": minimum,
    "clip": clip,
    "sign": _stairs(np.sign),
    "floor": _stairs(np.floor),
    "ceil": _stairs(np.ceil),
    "round": _stairs(np.round),
    "step": _stairs(lambda z: z >= 0),
    "heaviside": _heaviside,
    "mod": mod,
    "where": where,
    "piecewise": _piecewise,
}
