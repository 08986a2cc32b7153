"""A formula in Arb's ball arithmetic, for where float64 loses its value.

Intervals show at which points that may have happened, and Arb evaluates those again, with as many
digits as it takes. A float64 value that is right is kept, so ordinary samples never change.

A ball that is not finite means that the formula is undefined or may jump within the inputs' balls,
or that the digits were too few.
"""

import math
import operator
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from flint import arb, ctx
from jaxtyping import Float

from uat.problems.formulas.ranges import ranges
from uat.problems.formulas.trees import (
    Node,
    Points,
    Tree,
    Values,
    completed,
    evaluate,
    in_float64,
    parts,
    uncertainty,
)

BITS = (128, 512, 2048, 8192)  # tried in turn
_FLOAT = 2.0**-56  # a ball of this relative radius gives a float64 in full
_ARB = threading.RLock()  # its precision is global
_UNKNOWN = arb("nan")

ACCURACY = 2.0**-36  # of an output's size: a long formula's ordinary rounding stays well within it
# A value is also right if it is that of a point so near, as floor(3*x) is 1 at the float below 1/3.
_NEAR = 2.0**-44
_UNDERFLOW = 1e-300


@contextmanager
def precision(bits: int) -> Iterator[None]:
    with _ARB, ctx.workprec(bits):
        yield


def exactly(tree: Tree, point: Sequence[Any]) -> Any:
    """At the present precision. The coordinates are floats or balls."""
    return evaluate(tree, _EXACT, list(map(arb, point)))


def ball_at(tree: Tree, point: Sequence[Any], radius: float, tried: Sequence[int] = BITS) -> Any:
    """No wider than `radius` or a float64's rounding, if any of the precisions is enough."""
    for bits in tried:
        with precision(bits):
            if is_sharp(ball := exactly(tree, point), radius):
                break
    return ball


def is_sharp(ball: Any, radius: float) -> bool:
    return ball.is_finite() and (ball.rad() <= radius or ball.rad() <= abs(ball.mid()) * _FLOAT)


def overflows(tree: Tree, point: Sequence[float]) -> bool:
    """Whether some part of it is finite, and too large for float64."""
    balls = []

    def value(part: Tree) -> Any:
        if not isinstance(part, Node):
            return arb(point[part] if isinstance(part, int) else part)
        balls.append(ball := _EXACT[part.name](*map(value, part.operands)))
        return ball

    with precision(BITS[0]):
        value(tree)
        return any(ball.is_finite() and abs(ball) > sys.float_info.max for ball in balls)


def range_on(tree: Tree, low: Sequence[float], high: Sequence[float]) -> tuple[float, float]:
    """On a tiny cell, with room for the rounding of the formula's numbers."""
    with precision(BITS[1]):
        cell = [arb(a).union(arb(b)) for a, b in zip(low, high, strict=True)]
        ball, corner = exactly(tree, cell), list(map(arb, low))
        numbers = {it for it in parts(tree) if isinstance(it, float) and uncertainty(it)}
        value = exactly(tree, corner) if numbers else None
        for number in sorted(numbers):
            nudged = _EXACT | {"number": partial(_nudged, number)}
            ball += (evaluate(tree, nudged, corner) - value) * arb(0, 1)
        return -above(-ball), above(ball)


def _nudged(number: float, value: float) -> Any:
    return arb(value) + uncertainty(value) * (value == number)


def above(ball: Any) -> float:
    if not ball.is_finite():
        return math.inf
    nearest = float(top := ball.upper())
    return nearest if nearest >= top else math.nextafter(nearest, math.inf)


def _strict(function: Callable[..., Any]) -> Callable[..., Any]:
    """Arb would bound the sine of anything, even of 1/0."""
    return lambda *balls: function(*balls) if all(map(arb.is_finite, balls)) else _UNKNOWN


def _decided(is_true: bool, is_false: bool) -> Any:
    return arb(1) if is_true else arb(0) if is_false else _UNKNOWN


def _stairs(rounding: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda z: whole if (whole := rounding(z)).is_exact() else _UNKNOWN


def _round(z: Any) -> Any:
    nearest = (z + 0.5).floor()
    return 2 * (nearest / 2).floor() if nearest == z + 0.5 else nearest  # a tie goes to the even


def _atan2(y: Any, x: Any) -> Any:
    return arb.atan2(y, x) if x > 0 or y != 0 or (y == 0 and x < 0) else _UNKNOWN


_METHODS = (
    *("sin", "cos", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh"),
    *("exp", "expm1", "log", "log1p", "sqrt", "erf", "erfc", "erfinv", "gamma"),
)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(arb, name) for name in _METHODS},
    "div": operator.truediv,
    "pow": operator.pow,
    "square": lambda z: z * z,
    "abs": abs,
    "larger": arb.max,
    "smaller": arb.min,
    "lt": lambda a, b: _decided(a < b, a >= b),
    "eq": lambda a, b: _decided(a == b, a != b),
    "floor": _stairs(arb.floor),
    "ceil": _stairs(arb.ceil),
    "round": _stairs(_round),
    "log2": lambda z: z.log_base(2),
    "log10": lambda z: z.log_base(10),
    "cbrt": lambda z: z if z == 0 else z.sgn() * abs(z).root(3),
    "softplus": lambda z: z.exp().log1p(),
    "lgamma": lambda z: z.lgamma() if z > 0 else abs(z.gamma()).log(),
    "sinc": lambda z: (z * math.pi).sinc(),
    "j0": lambda z: z.bessel_j(0),
    "j1": lambda z: z.bessel_j(1),
    "atan2": _atan2,
}
_EXACT = completed(
    {
        "number": arb,
        "add": operator.add,
        "sub": operator.sub,
        "usub": operator.neg,
        "mult": operator.mul,
        "where": lambda condition, a, b: a if condition != 0 else b if condition == 0 else _UNKNOWN,
        **{name: _strict(function) for name, function in _FUNCTIONS.items()},
    }
)


def negligible_errors(trees: Sequence[Tree], x: Points) -> Float[np.ndarray, " outputs"]:
    """For the outputs' sizes at these points."""

    def share_of(values: Values) -> np.ndarray:
        return ACCURACY * np.where(np.isfinite(values), values, 0).max(axis=0, initial=0)

    low, high = ranges(trees, x, x)
    return share_of(np.abs(corrected(trees, x, share_of(np.fmax(low, -high)))))


@np.errstate(all="ignore")
def corrected(trees: Sequence[Tree], x: Points, negligible: np.ndarray) -> Values:
    """NaN where not even Arb can tell."""
    y, (low, high) = in_float64(trees, x), ranges(trees, x, x)
    allowed = np.maximum(ACCURACY * np.maximum(low, -high), negligible) + _UNDERFLOW
    is_doubtful = ~((high - low <= allowed) & np.isfinite(y) | np.isnan(low))
    for output in np.flatnonzero(is_doubtful.any(axis=0)).tolist():
        tree, rows = trees[output], np.flatnonzero(is_doubtful[:, output])
        # In an odd direction, so as to cross a jump along x = y.
        step = _NEAR * np.sqrt(1 + np.arange(x.shape[1])) * (-1) ** np.arange(x.shape[1])
        beside = np.array(
            [ranges([tree], it, it) for it in (x[rows] * (1 - step), x[rows] * (1 + step))]
        )
        beside = beside[..., 0].swapaxes(0, 1)  # (ends, sides, rows)
        own = low[rows, output], high[rows, output]
        is_open = ~(own[1] - own[0] <= _change(beside, *own)) | ~np.isfinite(y[rows, output])
        rows, beside = rows[is_open], beside[..., is_open]

        old, floor = y[rows, output], float(negligible[output])
        new = np.array(
            [_exact(tree, *pair, floor) for pair in zip(x[rows].tolist(), old, strict=True)]
        )
        room = np.maximum(ACCURACY * np.abs(new), floor) + _UNDERFLOW + _change(beside, new, new)
        y[rows, output] = np.where(np.isfinite(new) & (np.abs(new - old) <= room), old, new)
    return y


def _change(beside: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """How much the formula is certain to change on one side or the other."""
    return np.fmax.reduce(np.fmax(beside[0] - high, low - beside[1]), initial=0)


def _exact(tree: Tree, point: list[float], rounded: float, floor: float) -> float:
    radius = max(floor * 2.0**-20, _UNDERFLOW)  # the rounding of a value of the usual size
    if not is_sharp(ball := ball_at(tree, point, radius, BITS[:-1]), radius):
        if not (ball.is_finite() or overflows(tree, point)):
            return rounded  # on a jump or at 1/0 no number of bits decides
        ball = ball_at(tree, point, radius, BITS[-1:])
    return float(ball) if is_sharp(ball, radius) else math.nan


@np.errstate(all="ignore")
def enclosed(
    tree: Tree, low: Points, high: Points, width: float = 0.0, is_relative: bool = False
) -> Float[np.ndarray, "2 cells"]:
    """The range on each of some tiny cells. Where it is over `width`, Arb narrows it if it can."""
    found = ranges([tree], low, high)[..., 0]
    unit = np.maximum(np.maximum(found[0], -found[1]), 0) if is_relative else 1
    for row in np.flatnonzero(found[1] - found[0] > width * unit):
        least, most = range_on(tree, low[row].tolist(), high[row].tolist())
        found[:, row] = max(found[0, row], least), min(found[1, row], most)
    return found
