"""Smooth functions of an enclosure. Arb gives their Taylor series, with rigorous remainders.

A range is first widened to a coarse grid, so that many neurons and cells share one series.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from flint import arb, arb_series, ctx

from uat.proofs.enclosures import Enclosure
from uat.proofs.intervals import Interval
from uat.proofs.polynomials import ROUNDOFF, TaylorModel

# Only the last term of a series is taken over the whole range, which Arb overestimates. So the
# series is longer than any model, and that term is negligible.
_TERMS = 14
_BITS = 128  # so that a formula that cancels, as exp(z) - 1 does, still fills a float64
_GRID_BITS = 3  # a range spans 4 to 8 steps of its grid
_NARROWEST = 2.0**-45  # of a range's ends: float64 holds no much finer grid
_LEAST_STEP = 2.0**-900  # whose reciprocal is still finite
_ARB = threading.Lock()  # its precision is global
_LINE = (-math.inf, math.inf)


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
    with _ARB:
        before = ctx.prec, ctx.cap
        ctx.prec, ctx.cap = _BITS, _TERMS + 1
        try:
            yield
        finally:
            ctx.prec, ctx.cap = before


@lru_cache(maxsize=1 << 17)
def _expansion(function: Analytic, low: float, high: float) -> np.ndarray:
    """The least and greatest value, a middle and a half width, the series in (z - middle) / half,
    and its remainder."""
    least, most = function.values
    if function.direction:  # Arb has no finite value at a pole
        ends = [function.formula(arb(end)) for end in (low, high)[:: function.direction]]
        least, most = max(least, -_above(-ends[0])), min(most, _above(ends[1]))
    middle = low / 2 + high / 2
    half = max(_above((arb(high) - middle).max(middle - arb(low))), _LEAST_STEP)
    return np.array([least, most, middle, half, *_series(function, middle, half)])


def _series(function: Analytic, middle: float, half: float) -> list[float]:
    if math.isfinite(middle + half):  # Arb can crash on an infinite ball
        with suppress(ValueError, ZeroDivisionError):  # there may be a pole in the range
            wide = function.formula(arb_series([arb(middle, half), half]))
            terms = function.formula(arb_series([middle, half], prec=_TERMS))
            if wide.prec > _TERMS and terms.prec >= _TERMS:
                balls = [terms[k] for k in range(_TERMS)]
                return [*map(float, balls), _above(sum(map(arb.rad, balls), abs(wide[_TERMS])))]
    return [*[0.0] * _TERMS, math.inf]


def _above(ball: Any) -> float:
    if not ball.is_finite():
        return math.inf
    nearest = float(top := ball.upper())
    return nearest if nearest >= top else math.nextafter(nearest, math.inf)
