"""Branch and bound: the cells with the highest bounds on an error are halved, until those bounds
are as low as the bound at some single point."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from uat.problems.domain import Domain
from uat.verify.proofs.enclosures import Interval

CLOSE = 1.01  # a bound is final within this factor of the bound at one point
_SHARE_TO_TIGHTEN = 0.1  # of the work, once it is known whether the tolerance is met
_FEWEST_CELLS = 64  # fewer cost as much to enclose, so with one input they are halved again
_PROBES = 2  # single points in each round, for each of two reasons to suspect a cell
_FINEST = 2.0**-200  # of a side. Only next to 0 are there floats as close, and a root needs them
_LEAST_GAIN = 1 / 16  # an axis that seemed not to matter is halved when the rest is this much less
_WAITED = 1.07  # for each time that a side is passed over, so that equals take turns
_DECADE = 10  # a side whose ends differ by more is halved in its logarithm
_HUGE = 1e300  # stands for an infinite remainder


class Bounds(NamedTuple):
    """On the size of the error, for each cell."""

    most: Float[np.ndarray, " cells"]
    least: Float[np.ndarray, " cells"]  # at `peak`: a guess, unless the cell is a single point
    remainder: Float[np.ndarray, " cells"]  # the part of `most` that is not a polynomial's
    peak: Float[np.ndarray, "cells inputs"]


class Proof(NamedTuple):
    """The error is at most `bound` on the whole domain, and at least `least` at the point `at`."""

    bound: float
    least: float
    at: Float[np.ndarray, " inputs"]
    is_final: bool  # False if more work would have lowered the bound
    cells: int


class _Cells(NamedTuple):
    low: Float[np.ndarray, "cells inputs"]
    high: Float[np.ndarray, "cells inputs"]
    most: Float[np.ndarray, " cells"]
    remainder: Float[np.ndarray, " cells"]
    gains: Float[np.ndarray, "cells inputs"]  # the remainder lost when each side was last halved

    def take(self, rows: np.ndarray) -> "_Cells":
        return _Cells(*(part[rows] for part in self))

    def joined(self, other: "_Cells") -> "_Cells":
        return _Cells(*map(np.concatenate, zip(self, other, strict=True)))


def bisect(
    enclose: Callable[[Interval], Bounds],
    domain: Domain,
    most_cells: int,
    batch: int,
    tolerance: float | None = None,
) -> Proof:
    """With a `tolerance`, most of the work is kept for bringing the bound within it."""
    low, high = domain.ends[:, None]
    sides, unknown = (high - low)[0], np.full(low.shape, _HUGE)
    waiting = _Cells(low, high, np.full(1, np.inf), unknown[:, 0], unknown)
    probes, [at] = domain.moved_inside((low + high) / 2), domain.moved_inside(low)
    settled = attained = least = 0.0  # `attained` is a bound that no halving can lower
    count, is_in_doubt = 0, True
    while len(waiting.low) and count < most_cells * (1 if is_in_doubt else _SHARE_TO_TIGHTEN):
        order = np.argsort(-waiting.most, kind="stable")
        cells, axes = _halves(waiting.take(order[: batch // 2]), domain)
        while len(domain) == 1 and len(axes) < _FEWEST_CELLS and _can_halve(cells, sides).all():
            cells, axes = _halves(cells, domain)
        size, count = len(axes), count + len(axes)
        found = enclose(Interval(np.r_[cells.low, probes], np.r_[cells.high, probes]))
        is_outside = np.flatnonzero(~domain.meets(cells.low, cells.high))
        found.most[is_outside] = found.least[is_outside] = 0

        if found.least[size:].max() > least:
            least, at = found.least[size:].max(), probes[found.least[size:].argmax()]
        suspects = [np.argsort(-part[:size], kind="stable")[:_PROBES] for part in found[:2]]
        probes = domain.moved_inside(found.peak[np.unique(suspects)])
        cells = _updated(cells, axes, found.most[:size], found.remainder[:size])
        is_stuck = ~_can_halve(cells, sides).any(axis=1)
        attained = max(attained, *found.most[size:], cells.most[is_stuck].max(initial=0))

        goal = CLOSE * attained
        goal = min(goal, tolerance) if tolerance and attained <= tolerance else goal
        waiting = cells.joined(waiting.take(order[batch // 2 :]))
        is_settled = waiting.most <= goal
        settled = max(settled, waiting.most[is_settled].max(initial=0))
        waiting = waiting.take(~is_settled)
        is_in_doubt = not tolerance or attained <= tolerance < waiting.most.max(initial=0)
    bound = max(settled, waiting.most.max(initial=0))
    return Proof(float(bound), float(least), at, not len(waiting.low), count)


def _can_halve(cells: _Cells, sides: np.ndarray) -> np.ndarray:
    widths = cells.high - cells.low
    return (widths > _FINEST * sides) | (widths > 0) & (cells.low * np.sign(cells.high) == 0)


def _cuts(cells: _Cells, sides: np.ndarray) -> Interval:
    """Where the lower half ends and the upper one begins. In the end a lone point is split off,
    as it is only there that x*log(x) is undefined."""
    low, high, middle = cells.low, cells.high, cells.low / 2 + cells.high / 2
    is_steep = (low > 0) & (high > _DECADE * low) | (high < 0) & (low < _DECADE * high)
    middle = np.where(is_steep, np.sign(low) * np.sqrt(abs(low)) * np.sqrt(abs(high)), middle)
    is_last = (middle <= low) | (middle >= high) | (high - low <= _FINEST * sides)
    end = np.where(high == 0, np.nextafter(high, low), low)
    return Interval(
        np.where(is_last, end, middle), np.where(is_last, np.nextafter(end, high), middle)
    )


def _halves(cells: _Cells, domain: Domain) -> tuple[_Cells, np.ndarray]:
    """Each along the side that gained most when it was last halved, and those axes. A cell on a
    region's edge is kept square instead, as its bound comes from the part that sticks out."""
    sides, widths = (
        np.ptp(domain.ends, axis=0),
        domain.shares(cells.high) - domain.shares(cells.low),
    )
    gains = np.where(domain.covers(cells.low, cells.high)[:, None], cells.gains, widths)
    axes = np.where(_can_halve(cells, sides), gains, -1).argmax(axis=1)
    is_cut, cuts = np.eye(len(sides), dtype=bool)[axes], _cuts(cells, sides)
    lower = cells._replace(high=np.where(is_cut, cuts.low, cells.high))
    upper = cells._replace(low=np.where(is_cut, cuts.high, cells.low))
    return lower.joined(upper), np.tile(axes, 2)


def _updated(halves: _Cells, axes: np.ndarray, most: np.ndarray, remainder: np.ndarray) -> _Cells:
    """`halves` still have the bounds of their wholes."""
    gains, before, remainder = (
        halves.gains * _WAITED,
        halves.remainder,
        np.fmin(remainder + 1 / _HUGE, _HUGE),
    )
    after = np.tile(remainder.reshape(2, -1).mean(axis=0), 2)
    gains[np.arange(len(axes)), axes] = np.maximum(before - after, _LEAST_GAIN * before)
    return halves._replace(most=np.minimum(most, halves.most), remainder=remainder, gains=gains)
