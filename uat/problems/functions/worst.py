"""The search for the point at which a fit is furthest from its function.

The error is first taken at every sample and landmark. The search climbs from its highest peaks.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from uat.problems.functions.axes import Axes
from uat.problems.functions.landmarks import Landmarks, Lines
from uat.problems.functions.sampling import Points, rim_points

Misses = Float[np.ndarray, " points"]
Measure = Callable[[np.ndarray], np.ndarray]  # a fit's error at points, with any leading axes


class _Effort(NamedTuple):
    starts: int
    rim_points: int
    patience: int  # rounds of a climb that may gain nothing
    settled: float  # with one input, a share of the error that is not worth a climb

    @classmethod
    def of(cls, inputs: int, thorough: bool) -> "_Effort":
        """The peaks grow in number with the inputs, and are slower to climb."""
        size, times = min(inputs, 6), 4 if thorough else 1
        return cls(6 * size * times, 256 * size**2 * times, size + times, 0 if thorough else 0.01)


_SAMPLES_PER_START = 32  # the highest, among which starts are looked for
_CREASE_SHARE = 6  # one start in so many is also climbed along a crease
_SETTLED = 1e-3  # a smaller share of the error is no gain

_LINE_TRIALS = np.linspace(-1, 1, 16)  # an even count, as the middle is known
_AROUND, _GAP_ROUNDS = np.arange(-2, 5), 4  # three samples on each side of a top
_CREASE_ROUNDS = 14  # each narrows a line 7.5-fold, to 1e-13 in all: a cusp is that sharp

_MOST_ROUNDS, _TRIALS, _TRAIL, _SHALLOW = 60, 36, 8, 4
_LONGEST_MOVE, _SHORTEST_MOVE = 0.7, 1e-5  # of the domain's sides


class Peaks(NamedTuple):
    x: Points
    errors: Misses

    def highest(self, most: int) -> "Peaks":
        rows = _highest(self.errors, most)
        return Peaks(self.x[rows], self.errors[rows])

    @classmethod
    def of_all(cls, *parts: "Peaks") -> "Peaks":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class WorstPointSearch:
    """For any number of fits to one function. `x` is its samples, and then its landmarks.

    It takes and gives points, and works on their places on `axes`, as `lines` does.
    """

    def __init__(
        self,
        lines: Lines,
        axes: Axes,
        x: Points,
        landmarks: Landmarks,
        misses: Callable[..., np.ndarray],
    ) -> None:
        self._lines, self._axes, self._misses = lines, axes, misses
        self._x, self._landmarks = axes.places(x), landmarks.moved(axes.places)

    def peaks(
        self, predict: Callable[[Points], np.ndarray], errors: Misses, hints: Points, thorough: bool
    ) -> Peaks:
        """The highest first. `errors` are the fit's at `x`, and `hints` are where it is rough."""
        axes = self._axes
        found = self._peaks(axes.of_places(predict), errors, axes.places(hints), thorough)
        return found._replace(x=axes.points(found.x))

    def _peaks(
        self, predict: Callable[[Points], np.ndarray], errors: Misses, hints: Points, thorough: bool
    ) -> Peaks:
        def measure(points: np.ndarray) -> np.ndarray:
            x = points.reshape(-1, self._x.shape[1])
            misses = np.abs(self._misses(predict(x), self._lines.values(x))).max(axis=1)
            for low, high in self._landmarks.swamped:
                misses[(low < x[:, 0]) & (x[:, 0] < high)] = np.nan
            return np.fmax(misses, -1).reshape(points.shape[:-1])  # -1 at a hole

        hinted = Peaks(hints, measure(hints) if len(hints) else errors[:0])
        effort = _Effort.of(inputs := self._x.shape[1], thorough)
        if inputs == 1:
            peaks = self._in_gaps(measure, errors, hinted, effort)
        else:
            x, y = (part[: effort.rim_points] for part in self._rim)
            rim = Peaks(x, np.fmax(np.abs(self._misses(predict(x), y)).max(axis=1), -1))
            peaks = self._in_box(measure, errors, Peaks.of_all(hinted, rim), effort)
            if thorough:  # climbs are random, and this must find no less than a usual search
                peaks = Peaks.of_all(peaks, self._peaks(predict, errors, hints, False))
        return peaks.highest(len(peaks.x))

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        """The order of the points of one input, and the wider of the gaps beside each."""
        order = np.argsort(self._x[:, 0], kind="stable")
        gaps = np.pad(np.diff(self._x[order, 0]), 1) / self._lines.span
        return order, np.maximum(gaps[1:], gaps[:-1])

    @cached_property
    def _rim(self) -> tuple[Points, np.ndarray]:
        x = rim_points(self._lines.domain, _Effort.of(self._x.shape[1], True).rim_points)
        return x, self._lines.values(x)

    def _in_gaps(self, measure: Measure, errors: Misses, hinted: Peaks, effort: _Effort) -> Peaks:
        """With one input, a peak lies in a gap beside a sample that tops its neighbours."""
        order, gaps = self._sorted
        line = np.concatenate([[-1], errors[order], [-1]])
        tops = np.flatnonzero((line[1:-1] >= line[:-2]) & (line[1:-1] > line[2:]))
        tops = tops[_highest(line[tops + 1], effort.starts)]
        found = Peaks(self._x[order[tops]], line[tops + 1])
        # A peak rises above its top about as far as it falls to the samples around.
        around = np.clip(tops[:, None] + _AROUND, 1, len(order))
        rises = np.concatenate([found.errors - line[around].min(axis=1), hinted.errors])
        x, errors = Peaks.of_all(found, hinted)
        rows = np.flatnonzero(errors + rises > (1 + effort.settled) * errors.max())
        if len(rows):
            radii = np.concatenate([gaps[tops], np.full(len(hinted.x), 1 / len(order))])[rows]
            starts = Peaks(x[rows], errors[rows])
            x[rows], errors[rows] = self._on_lines(measure, starts, 0 * rows, radii, _GAP_ROUNDS)
        return Peaks(x, errors)

    def _on_lines(
        self, measure: Measure, starts: Peaks, axes: np.ndarray, radii: np.ndarray, rounds: int
    ) -> Peaks:
        """Move each point to the highest error within its radius along its axis."""
        x, errors = starts
        rows = np.arange(len(x))
        for _ in range(rounds):
            trials = self._lines.points(x[rows], axes[rows], radii[rows, None] * _LINE_TRIALS)
            found = measure(trials)
            best = np.arange(len(rows)), found.argmax(axis=1)
            higher = found[best] > errors[rows]
            x[rows[higher]], errors[rows[higher]] = trials[best][higher], found[best][higher]
            radii = radii * (_LINE_TRIALS[1] - _LINE_TRIALS[0])
            if not len(rows := rows[found.min(axis=1) < (1 - _SETTLED) * errors[rows]]):
                break
        return Peaks(x, errors)

    def _in_box(self, measure: Measure, errors: Misses, more: Peaks, effort: _Effort) -> Peaks:
        """With several inputs, climb from high points that lie apart."""
        span, most = self._lines.span, _SAMPLES_PER_START * effort.starts
        high = Peaks.of_all(Peaks(self._x, errors).highest(most), more).highest(most)
        rows = self._lines.apart(high.x, effort.starts)
        starts = Peaks(high.x[rows], high.errors[rows])
        free = self._climb(lambda trials, *_: (trials, measure(trials)), starts, effort)

        # A random move falls off a sharp crease, so there each one climbs back onto it.
        across = self._landmarks.across
        places = len(self._x) - len(self._landmarks.x) + np.arange(len(across))
        rivals = _highest(errors[places], most)
        rivals = rivals[errors[places[rivals]] > free.errors.max() / 2]
        rivals = rivals[self._lines.apart(self._x[places[rivals]], effort.starts // _CREASE_SHARE)]

        def on_crease(trials: np.ndarray, origins: np.ndarray, rows: np.ndarray) -> Peaks:
            shape = trials.shape
            radii = 2 * np.abs((trials - origins) / span).sum(axis=2).ravel()
            flat = Peaks(trials.reshape(len(radii), -1), np.zeros(len(radii)))
            axes = across[rivals[rows]].repeat(shape[1])
            x, found = self._on_lines(measure, flat, axes, radii, _CREASE_ROUNDS)
            return Peaks(x.reshape(shape), found.reshape(shape[:2]))

        starts = Peaks(self._x[places[rivals]], errors[places[rivals]])
        return Peaks.of_all(free, self._climb(on_crease, starts, effort), high)

    def _climb(self, visit: Callable[..., tuple], starts: Peaks, effort: _Effort) -> Peaks:
        """Each climber keeps a trail of its highest points, and tries moves from the very highest.

        Some are random, of every length, and in some inputs only, so as to keep to a face. The
        others are differences along the trail, which learn the direction of a ridge.
        """
        lines, rng = self._lines, np.random.default_rng(effort.starts)
        trails = starts.x[:, None].repeat(_TRAIL, axis=1)
        heights = np.pad(starts.errors[:, None], ((0, 0), (0, _TRAIL - 1)), constant_values=-1)
        rows, idle = np.arange(len(trails)), np.zeros(len(trails), int)
        for _ in range(_MOST_ROUNDS if len(rows) else 0):
            moves = _random_moves(rng, (len(rows), _TRIALS, len(lines.span))) * lines.span
            here, before = trails[rows, :1], heights[rows, 0]
            # The last few are to the scale of the distance from a face, however small.
            depths = lines.depths(here) * lines.span
            moves[:, -_SHALLOW:] = depths * rng.uniform(-1, 1, moves[:, -_SHALLOW:].shape) ** 3
            pairs = trails[rows, : _TRAIL // 2, None] - trails[rows, None, _TRAIL // 2 :]
            pairs = pairs.reshape(len(rows), -1, len(lines.span))
            pairs *= rng.normal(0.5, 1.5, (*pairs.shape[:2], 1))
            some = moves[:, : pairs.shape[1]]
            some[:] = np.where(pairs.any(axis=2, keepdims=True), pairs, some)
            trials, found = visit(np.clip(here + moves, lines.low, lines.high), here, rows)

            points, found = np.hstack([trails[rows], trials]), np.hstack([heights[rows], found])
            kept = np.arange(len(rows))[:, None], np.argsort(-found, kind="stable")[:, :_TRAIL]
            trails[rows], heights[rows] = points[kept], found[kept]
            # A climber goes on while its pace could still take it to the top.
            gain, top = heights[rows, 0] - before, heights[:, 0].max()
            gains = gain > np.maximum(_SETTLED * top, (top - heights[rows, 0]) / _MOST_ROUNDS * 3)
            idle[rows] = np.where(gains, 0, idle[rows] + 1)
            if not len(rows := rows[idle[rows] < effort.patience]):
                break
        return Peaks(trails[:, 0], heights[:, 0])


def _random_moves(rng: np.random.Generator, shape: tuple[int, int, int]) -> np.ndarray:
    chances = rng.random(shape)
    moved = chances <= np.maximum(chances.min(axis=2), rng.random(shape[:2]))[..., None]
    shortness = rng.random((*shape[:2], 1)) ** 2
    lengths = _LONGEST_MOVE * (_SHORTEST_MOVE / _LONGEST_MOVE) ** shortness
    return moved * lengths * rng.uniform(-1, 1, shape)


def _highest(values: np.ndarray, most: int) -> np.ndarray:
    some = np.argpartition(-values, most)[:most] if len(values) > most else np.arange(len(values))
    return some[np.argsort(-values[some], kind="stable")]
