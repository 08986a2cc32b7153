"""Finds where a function is rough: its kinks, cusps, jumps, spikes and steep ends.

A network's error peaks at such places, and samples straddle them. A fourth difference shows them:
each time its step is halved it falls 16-fold where the function is smooth, twofold at a kink, and
not at all at a jump. So follow it from the samples where it is largest, with ever smaller steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from uat.problems.domain import Domain
from uat.problems.formulas.balls import ACCURACY
from uat.problems.formulas.formula import Formula
from uat.problems.formulas.ranges import is_bounded, ranges
from uat.problems.formulas.trees import ArrayFunction, Points, Values

_EPS = np.finfo(float).eps
_ROUNDING = 256 * _EPS  # what rounding alone puts into a fourth difference, relative to the values
# Steps are shares of the domain's sides. They are irregular, so as to fall in with no period.
_CREASE_STEP, _TIP_STEP = 0.0077, 0.061
_STARTS = 1024  # with several inputs a crease is a surface, and takes many points to cover
_TIP_STARTS, _TIP_SAMPLES = 32, 4096
_TIP_SWEEPS = 8  # through all inputs, at one step: a tilted cone is approached in zigzags
_SHARPENED, _SHARPENED_INPUTS = 4, 10  # tips, and the most inputs for the simplex method
_APART = 0.1  # of the domain's sides: starts that are nearer would find the same peak
_REACH = 6  # steps on each side of a centre: the differences can then move it by four
_SMOOTH_FALL = 80  # over two halvings: between a squared ReLU's 16 and a smooth function's 256
_CREASE_FALL = 12  # the same for a kink, whose 4 varies with where the steps fall
_LASTING = 4  # halvings that a place must stay rough for
_RUNG_RATIO = 2**0.5
_MOST_RUNGS = 4096
_FLANK = 1e-3  # of a flank's rise: rungs nearer than that add nothing
# Distances in multiples of float64's least step. Between the first two, a jump keeps its size to
# within the share. Inside the second, any other function has all but settled.
_NEAR, _NEARER, _FAR, _JUMP_SHARE = 1e5, 1e3, 1e8, 0.005
_GROWTH = 3  # by which the variation of a flank must rise inwards, to be taken for rounding


class Landmarks(NamedTuple):
    """Noise-free samples of the rough places, the roughest first, and then of their flanks."""

    x: Points
    y: Values
    across: Int[np.ndarray, " places"]  # for each place, an input along which it is rough
    jumps: Float[np.ndarray, " places"]  # 0 where the function is continuous
    # With one input, stretches where rounding swamps the function: a Python function's own, as in
    # (1 - cos x)/x² near 0, or that of a formula's numbers, as in cos(x)/(x - pi/2).
    swamped: Float[np.ndarray, "stretches 2"]

    @classmethod
    def none(cls, inputs: int, outputs: int) -> "Landmarks":
        x, y = np.zeros((0, inputs)), np.zeros((0, outputs))
        return cls(x, y, np.zeros(0, int), np.zeros(0), np.zeros((0, 2)))

    def moved(self, move: Callable[[Points], Points]) -> "Landmarks":
        """In other coordinates."""
        ends = move(self.swamped.reshape(-1, self.x.shape[1]))
        return self._replace(x=move(self.x), swamped=ends.reshape(-1, 2))


class AxisSlices:
    """A function along lines that run parallel to the axes. It takes places on them."""

    def __init__(self, function: ArrayFunction, domain: Domain) -> None:
        self.formula = function if isinstance(function, Formula) else None
        self.function, self.domain = domain.of_places(function), domain
        (self.low, self.high), self.span = domain.box, domain.sides
        # The least step that float64 can take everywhere.
        self.resolution = _EPS / 2 * np.min(np.maximum(-self.low, self.high) / self.span)

    def points(self, centres: Points, axes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """(centres, offsets, inputs), kept inside the box."""
        points = np.repeat(centres[:, None], offsets.shape[-1], axis=1)
        points[np.arange(len(centres)), :, axes] += self.span[axes, None] * offsets
        return np.clip(points, self.low, self.high)

    def values(self, points: np.ndarray) -> np.ndarray:
        """NaN where the function has no finite value."""
        values = self.function(points.reshape(-1, len(self.span)))
        return np.where(np.isfinite(values), values, np.nan).reshape(*points.shape[:-1], -1)

    def depths(self, x: np.ndarray) -> np.ndarray:
        """How far inside the domain each coordinate is, as a share of its side."""
        return np.minimum(x - self.low, self.high - x) / self.span

    def apart(self, x: Points, most: int) -> np.ndarray:
        """The first of these points that are not near an earlier one of them. Beside a face, what
        happens at one depth says little of a depth ten times less."""
        places = np.hstack([x / self.span / _APART, np.log10(self.depths(x) + self.resolution)])
        free = np.ones(len(x), bool)
        chosen: list[int] = []
        while free.any() and len(chosen) < most:
            chosen.append(int(free.argmax()))
            free &= (np.abs(places - places[chosen[-1]]) > 1).any(axis=1)
        return np.array(chosen, int)

    def roughest(
        self, centres: Points, axes: np.ndarray, step: float, reach: int
    ) -> tuple[Points, np.ndarray]:
        """The largest fourth difference near each centre: where it is, and its size."""
        rows = np.arange(len(centres))
        unit = (centres[rows, axes] - self.low[axes]) / self.span[axes]
        inward = np.clip(unit, reach * step, 1 - reach * step) - unit
        points = self.points(centres, axes, inward[:, None] + step * np.arange(-reach, reach + 1))
        values = self.values(points)
        sizes = np.abs(np.diff(values, 4, axis=1)) - _ROUNDING * np.abs(values[:, 2:-2])
        sizes = np.nan_to_num(sizes.max(axis=2), nan=np.inf)  # a hole may hide a jump
        if self.domain.region:  # but its edge is no roughness
            is_outside = ~self.domain.contains(self.domain.points(points))
            sizes[sliding_window_view(is_outside, 5, axis=1).any(axis=2)] = 0
        best = sizes.argmax(axis=1)
        return points[rows, best + 2], sizes[rows, best]


@np.errstate(all="ignore")
def find_landmarks(slices: AxisSlices, x: Points, y: Values) -> Landmarks:
    """`x` and `y` are dense samples of the function."""
    inputs, floor = x.shape[1], _ROUNDING * np.ptp(y, axis=0).max()
    if slices.formula:  # where float64 is stretched, its values may be this far off
        noise, points = ACCURACY * np.abs(y).max(), slices.domain.points(x)
        if (np.ptp(ranges(slices.formula.trees, points, points), axis=0) > noise).mean() > 1e-3:
            floor = max(floor, 16 * noise)
    step = 0.97 / len(x) if inputs == 1 else _CREASE_STEP
    # A line across a crease finds it. A cone's tip takes every input in turn, and longer steps.
    axes = np.arange(len(x))[:, None] % inputs
    places, across = _follow(slices, x, axes, step, floor)
    if inputs > 1:
        some = x[:: -(-len(x) // _TIP_SAMPLES)]
        tips, axes = _tips(slices, some, floor)
        if len(places):  # a crease would take all the starts, and hide a tip elsewhere
            more = _tips(slices, some[~_is_near_crease(slices, some)], floor)
            tips, axes = np.r_[more[0], tips], np.r_[more[1], axes]
        rows = slices.apart(tips, _SHARPENED if inputs <= _SHARPENED_INPUTS else 0)
        sharpened = [_sharpened(slices, tips[row], axes[row]) for row in rows]
        places, across = np.vstack([*sharpened, tips, places]), np.r_[axes[rows], axes, across]
    # Many starts end at one place.
    _, firsts = np.unique(np.round(places / slices.span / step * 16), axis=0, return_index=True)
    if not len(firsts := np.sort(firsts)):
        return Landmarks.none(inputs, y.shape[1])
    return _with_flanks(slices, places[firsts], across[firsts], 4 * step, floor)


def _tips(slices: AxisSlices, x: Points, floor: float) -> tuple[Points, np.ndarray]:
    if not len(x):
        return x, np.zeros(0, int)
    return _follow(slices, x, np.tile(np.arange(x.shape[1]), (len(x), 1)), _TIP_STEP, floor)


def _is_near_crease(slices: AxisSlices, x: Points) -> np.ndarray:
    """A line past a tip turns smooth as the steps shrink, and one across a crease does not."""
    sizes = [slices.roughest(x, np.full(len(x), a), _TIP_STEP, 2)[1] for a in range(x.shape[1])]
    fine = slices.roughest(x, np.argmax(sizes, axis=0), _TIP_STEP / 4, 2 * 4 + 2)[1]
    return fine > np.max(sizes, axis=0) / _CREASE_FALL


def _follow(
    slices: AxisSlices, x: Points, axes: np.ndarray, step: float, floor: float
) -> tuple[Points, np.ndarray]:
    """The rough places that the roughest samples lead to, each moving along its row of `axes`."""
    blocks = np.array_split(np.arange(len(x)), -(-x.size // 100_000))
    sizes = np.hstack(
        [sum(slices.roughest(x[b], a, step, 2)[1] for a in axes[b].T) for b in blocks]
    )
    order = np.argsort(-sizes, kind="stable")[: min(_STARTS, (sizes > floor).sum())]
    if is_tip := axes.shape[1] > 1:
        order = order[slices.apart(x[order], _TIP_STARTS)]
    centres, axes, rows = x[order], axes[order], np.arange(len(order))
    across, lasted = axes[:, 0].copy(), np.zeros(len(order), int)
    earlier, sizes = np.zeros((2, len(order))), np.zeros(len(order))
    while len(rows) and step > slices.resolution:
        step, moving = step / 2, rows
        for _ in range(_TIP_SWEEPS if is_tip else 1):
            before, sizes[moving] = centres[moving], 0
            for axis in axes[moving].T:
                moved, found = slices.roughest(centres[moving], axis, step, _REACH)
                # Along a crease there is nothing to follow, and a move could leave it.
                leads = found > np.maximum(earlier[1, moving] / _SMOOTH_FALL, floor)
                centres[moving[leads]] = moved[leads]
                across[moving[found > sizes[moving]]] = axis[found > sizes[moving]]
                sizes[moving] = np.maximum(sizes[moving], found)
            far = np.abs(centres[moving] - before) / slices.span > step / 2
            if not len(moving := moving[far.any(axis=1)]):
                break
        # One that has lasted may only seem smooth for a while, as it zigzags towards a tip.
        least = np.where(lasted[rows] < _LASTING, earlier[0, rows] / _SMOOTH_FALL, 0)
        rough = sizes[rows] > np.maximum(least, floor)
        earlier[:, rows] = earlier[1, rows], np.where(sizes[rows] < np.inf, sizes[rows], 0)
        rows = rows[rough]
        lasted[rows] += 1
    # No halving ever reaches 0, around which floats are far denser.
    centres = np.where(np.abs(centres) < 4 * slices.resolution * slices.span, 0.0, centres)
    return np.clip(centres, slices.low, slices.high)[lasted >= _LASTING], across[lasted >= _LASTING]


def _sharpened(slices: AxisSlices, tip: np.ndarray, axis: int) -> np.ndarray:
    """Moves along the axes stall short of a slender cone's tip, or a pyramid's. That is an extreme
    of the function, which the simplex method can reach."""
    from scipy.optimize import minimize  # slow to import

    offsets = _CREASE_STEP * np.array([-1, 0, 1])
    [profile] = slices.values(slices.points(tip[None], np.array([axis]), offsets))
    bends = np.nan_to_num(np.diff(profile, 2, axis=0)[0])
    output = np.abs(bends).argmax()

    def height(x: np.ndarray) -> float:
        return np.nan_to_num(np.sign(bends[output]) * slices.values(x[None])[0, output], nan=np.inf)

    for size in (_CREASE_STEP, _CREASE_STEP**2):  # a simplex can collapse, so it starts twice
        simplex = tip + size * slices.span * np.eye(len(tip) + 1, len(tip))
        options = {"initial_simplex": simplex, "xatol": 0, "fatol": 0, "adaptive": True}
        tip = minimize(
            height, tip, method="Nelder-Mead", bounds=slices.domain.box.T, options=options
        ).x
    return tip


def _with_flanks(
    slices: AxisSlices, places: Points, across: np.ndarray, reach: float, floor: float
) -> Landmarks:
    """Close in on each place from both sides, on a ladder of distances."""
    count = int(np.log(reach / (4 * slices.resolution)) / np.log(_RUNG_RATIO))
    distances = np.geomspace(reach, 4 * slices.resolution, max(count, 2))
    points = np.stack([slices.points(places, across, side * distances) for side in (-1, 1)], axis=1)
    values = slices.values(points)  # (places, sides, rungs, outputs)
    far, near, nearer = (
        min((distances > size * slices.resolution).sum(), len(distances) - 1)
        for size in (_FAR, _NEAR, _NEARER)
    )

    def jump(*also: np.ndarray) -> np.ndarray:
        wide, narrow = (
            np.ptp([*also, *values[:, :, rung].swapaxes(0, 1)], axis=0).max(axis=1)
            for rung in (near, nearer)
        )
        return np.where(np.abs(wide - narrow) < _JUMP_SHARE * narrow - floor, narrow, 0)

    def variation(rungs: slice) -> np.ndarray:
        return np.nan_to_num(np.abs(np.diff(values[:, :, rungs], axis=2))).max(
            axis=(1, 2, 3), initial=0
        )

    inner = variation(slice(nearer, None))
    is_unsettled = inner > np.maximum(_GROWTH * variation(slice(far, near)), floor) + 2 * jump()
    swamped = is_unsettled | _zigzags(values, floor)
    if slices.formula:  # its values are right, unless its rounded numbers make a pole of a hole
        swamped &= inner > 16 * ACCURACY * np.fmax.reduce(np.abs(values), axis=None)
        ends = slices.domain.points(points[:, :, nearer].swapaxes(0, 1))
        swamped &= ~is_bounded(slices.formula.trees, *ends)
    stretches = points[swamped, :, 0, 0] if places.shape[1] == 1 else np.zeros((0, 2))
    at = slices.values(places)
    # A hole's flank stands in for it.
    places = np.where(np.isnan(at).any(axis=1, keepdims=True), points[:, 1, -1], places)
    at = np.where(np.isnan(at).any(axis=1, keepdims=True), values[:, 1, -1], at)
    sound = ~swamped & ~np.isnan(at).any(axis=1)
    places, across, at, points, values = (a[sound] for a in (places, across, at, points, values))
    jumps = jump(at)

    rise = np.nan_to_num(np.abs(values - values[:, :, -1:]).max(axis=3))
    kept = rise > _FLANK * rise.max(axis=2, keepdims=True)
    kept &= np.random.default_rng(0).random(kept.shape) * kept.sum() < _MOST_RUNGS
    beside = jumps > 0
    x = np.vstack([places, *points[beside, :, -1].swapaxes(0, 1), points[kept]])
    y = np.vstack([at, *values[beside, :, -1].swapaxes(0, 1), values[kept]])
    return Landmarks(x, y, across, jumps, stretches)


def _zigzags(values: Float[np.ndarray, "places sides rungs outputs"], floor: float) -> np.ndarray:
    """Towards a kink, a cusp or a jump a function settles. Rounding makes it zigzag ever more."""
    moves = np.nan_to_num(np.diff(values, axis=2))
    before, after = moves[:, :, :-1], moves[:, :, 1:]
    zigzags = np.where(before * after < 0, np.minimum(np.abs(before), np.abs(after)), 0)
    first = np.take_along_axis(zigzags, (zigzags > floor).argmax(axis=2, keepdims=True), axis=2)
    growing = (zigzags > 10 * np.maximum(first, floor)).sum(axis=2) >= 3
    # Any cusp may jitter in its last digits. That hides nothing.
    return (growing & (zigzags.max(axis=2) > np.abs(moves).max(axis=2) / 10)).any(axis=(1, 2))
