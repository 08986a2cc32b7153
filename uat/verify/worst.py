"""The search for the point at which a fit is furthest from its function.

The error is first taken at every sample and landmark. The search climbs from its highest peaks.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from uat.models.activations import traits
from uat.models.network import MlpNetwork, Predictor
from uat.problems.domain import Domain
from uat.problems.formulas.trees import Points
from uat.problems.problem import Problem

ErrorSizes = Float[np.ndarray, " points"]
Measure = Callable[[np.ndarray], np.ndarray]  # a fit's error at points, with any leading axes

_SAMPLES_PER_START = 32  # the highest, among which starts are looked for
_CREASE_SHARE = 6  # one start in so many is also climbed along a crease
_SETTLED = 1e-3  # a smaller share of the error is no gain

_LINE_TRIALS = np.linspace(-1, 1, 16)  # an even count, as the middle is known
_AROUND, _GAP_ROUNDS = np.arange(-2, 5), 4  # three samples on each side of a top
_CREASE_ROUNDS = 14  # each narrows a line 7.5-fold, to 1e-13 in all: a cusp is that sharp

_MOST_ROUNDS, _TRIALS, _TRAIL, _SHALLOW = 60, 36, 8, 4
_LONGEST_MOVE, _SHORTEST_MOVE = 0.7, 1e-5  # of the domain's sides

_STEEP = 40  # the change in a neuron's input across the domain
_MOST_STEEP, _BEND_POINTS, _BEND_STEPS = 32, 128, 6
_BEND_INPUTS = np.linspace(-3, 3, 7)  # within which activations bend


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


class Peaks(NamedTuple):
    x: Points
    errors: ErrorSizes

    def highest(self, most: int) -> "Peaks":
        rows = _highest(self.errors, most)
        return Peaks(self.x[rows], self.errors[rows])

    @classmethod
    def of_all(cls, *parts: "Peaks") -> "Peaks":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class WorstPointSearch:
    """For any number of fits to one function. It takes and gives points, and works on their places
    in the problem's domain."""

    def __init__(self, problem: Problem) -> None:
        self._slices, self._measure = problem.slices, problem.measure
        self._domain = self._slices.domain
        self._x = self._domain.places(problem.probes.x)
        self._landmarks = problem.landmarks.moved(self._domain.places)

    def peaks(
        self,
        fit: Predictor,
        errors: ErrorSizes,
        hints: Points,
        thorough: bool,
        outputs: Any = slice(None),
    ) -> Peaks:
        """The highest first, in any of these `outputs`. `errors` are the fit's at the problem's
        probes, and `hints` are where it is rough."""

        def errors_at(places: Points, y: np.ndarray) -> ErrorSizes:
            prediction = fit.predict(self._domain.points(places))
            return np.abs(self._measure(prediction, y))[:, outputs].max(axis=1)

        found = self._peaks(errors_at, errors, self._domain.places(hints), thorough)
        return found._replace(x=self._domain.points(self._domain.clip(found.x)))

    def _peaks(
        self,
        errors_at: Callable[..., ErrorSizes],
        errors: ErrorSizes,
        hints: Points,
        thorough: bool,
    ) -> Peaks:
        def measure(points: np.ndarray) -> np.ndarray:
            x = points.reshape(-1, self._x.shape[1])
            found = errors_at(x, self._slices.values(x))
            for low, high in self._landmarks.swamped:
                found[(low < x[:, 0]) & (x[:, 0] < high)] = np.nan
            return np.fmax(found, -1).reshape(points.shape[:-1])  # -1 at a hole

        hinted = Peaks(hints, measure(hints) if len(hints) else errors[:0])
        effort = _Effort.of(inputs := self._x.shape[1], thorough)
        if inputs == 1:
            peaks = self._in_gaps(measure, errors, hinted, effort)
        else:
            x, y = (part[: effort.rim_points] for part in self._rim)
            rim = Peaks(x, np.fmax(errors_at(x, y), -1))
            peaks = self._in_box(measure, errors, Peaks.of_all(hinted, rim), effort)
            if thorough:  # climbs are random, and this must find no less than a usual search
                peaks = Peaks.of_all(peaks, self._peaks(errors_at, errors, hints, False))
        return peaks.highest(len(peaks.x))

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        """The order of the points of one input, and the wider of the gaps beside each."""
        order = np.argsort(self._x[:, 0], kind="stable")
        gaps = np.pad(self._domain.lengths(self._x[order]), 1) / self._slices.span
        return order, np.maximum(gaps[1:], gaps[:-1])

    @cached_property
    def _rim(self) -> tuple[Points, np.ndarray]:
        x = self._domain.rim(_Effort.of(self._x.shape[1], True).rim_points)
        return x, self._slices.values(x)

    def _in_gaps(
        self, measure: Measure, errors: ErrorSizes, hinted: Peaks, effort: _Effort
    ) -> Peaks:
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
            trials = self._slices.points(x[rows], axes[rows], radii[rows, None] * _LINE_TRIALS)
            found = measure(trials)
            best = np.arange(len(rows)), found.argmax(axis=1)
            higher = found[best] > errors[rows]
            x[rows[higher]], errors[rows[higher]] = trials[best][higher], found[best][higher]
            radii = radii * (_LINE_TRIALS[1] - _LINE_TRIALS[0])
            if not len(rows := rows[found.min(axis=1) < (1 - _SETTLED) * errors[rows]]):
                break
        return Peaks(x, errors)

    def _in_box(self, measure: Measure, errors: ErrorSizes, more: Peaks, effort: _Effort) -> Peaks:
        """With several inputs, climb from high points that lie apart."""
        span, most = self._slices.span, _SAMPLES_PER_START * effort.starts
        high = Peaks.of_all(Peaks(self._x, errors).highest(most), more).highest(most)
        rows = self._slices.apart(high.x, effort.starts)
        starts = Peaks(high.x[rows], high.errors[rows])
        free = self._climb(lambda trials, *_: (trials, measure(trials)), starts, effort)

        # A random move falls off a sharp crease, so there each one climbs back onto it.
        across = self._landmarks.across
        places = len(self._x) - len(self._landmarks.x) + np.arange(len(across))
        rivals = _highest(errors[places], most)
        rivals = rivals[errors[places[rivals]] > free.errors.max() / 2]
        rivals = rivals[self._slices.apart(self._x[places[rivals]], effort.starts // _CREASE_SHARE)]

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
        others are differences along the trail, which learn the direction of a ridge. A move that
        leaves the domain ends on its boundary, so climbers follow a region's edge too.
        """
        slices, rng = self._slices, np.random.default_rng(effort.starts)
        trails = starts.x[:, None].repeat(_TRAIL, axis=1)
        heights = np.pad(starts.errors[:, None], ((0, 0), (0, _TRAIL - 1)), constant_values=-1)
        rows, idle = np.arange(len(trails)), np.zeros(len(trails), int)
        for _ in range(_MOST_ROUNDS if len(rows) else 0):
            moves = _random_moves(rng, (len(rows), _TRIALS, len(slices.span))) * slices.span
            here, before = trails[rows, :1], heights[rows, 0]
            # The last few are to the scale of the distance from a face, however small.
            depths = slices.depths(here) * slices.span
            moves[:, -_SHALLOW:] = depths * rng.uniform(-1, 1, moves[:, -_SHALLOW:].shape) ** 3
            pairs = trails[rows, : _TRAIL // 2, None] - trails[rows, None, _TRAIL // 2 :]
            pairs = pairs.reshape(len(rows), -1, len(slices.span))
            pairs *= rng.normal(0.5, 1.5, (*pairs.shape[:2], 1))
            some = moves[:, : pairs.shape[1]]
            some[:] = np.where(pairs.any(axis=2, keepdims=True), pairs, some)
            trials, found = visit(self._domain.clip(here + moves), here, rows)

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


search_of = lru_cache(maxsize=16)(WorstPointSearch)


def _random_moves(rng: np.random.Generator, shape: tuple[int, int, int]) -> np.ndarray:
    chances = rng.random(shape)
    moved = chances <= np.maximum(chances.min(axis=2), rng.random(shape[:2]))[..., None]
    shortness = rng.random((*shape[:2], 1)) ** 2
    lengths = _LONGEST_MOVE * (_SHORTEST_MOVE / _LONGEST_MOVE) ** shortness
    return moved * lengths * rng.uniform(-1, 1, shape)


def _highest(values: np.ndarray, most: int) -> np.ndarray:
    some = np.argpartition(-values, most)[:most] if len(values) > most else np.arange(len(values))
    return some[np.argsort(-values[some], kind="stable")]


def sharp_bends(fit: Predictor, domain: Domain) -> Points:
    """Where an MLP's first neurons bend so sharply that samples may straddle the bend."""
    if not isinstance(fit, MlpNetwork):
        return np.zeros((0, len(domain)))
    neuron, (kernel, bias, *_) = traits(fit.activation), fit.layers[0]
    bias = bias if neuron.is_kinked else bias - neuron.centre  # a kink is at 0
    box = Domain(domain, fit.x_scaling.logs if fit.x_scaling else ())
    planes = kernel / neuron.scale, bias / neuron.scale
    x = box.points(_on_planes(*planes, neuron.is_kinked, box))
    if neuron.is_step:  # each side has an error of its own
        x = np.vstack([x + floats * np.spacing(x) for floats in (-2, -1, 0, 1, 2)])
    return domain.moved_inside(x)


def _on_planes(kernel: np.ndarray, bias: np.ndarray, is_kinked: bool, domain: Domain) -> Points:
    low, high = domain.box
    slopes = kernel.T * (high - low)  # on a unit cube
    steepness = np.linalg.norm(slopes, axis=1)
    sharp = np.argsort(-steepness)[: (steepness > (0 if is_kinked else _STEEP)).sum()]
    aims = np.zeros(1) if is_kinked else _BEND_INPUTS
    if len(domain) == 1 or not len(sharp):
        x = ((aims[:, None] - bias[sharp]) / kernel[0, sharp]).reshape(-1, len(low))
        return x[((low <= x) & (x <= high)).all(axis=1)]
    neurons = sharp[:_MOST_STEEP].repeat(_BEND_POINTS)
    x, aims = domain.rim(len(neurons)), np.resize(aims, len(neurons))
    for _ in range(_BEND_STEPS):  # onto the neuron's plane, and back into the domain
        offset = (x * kernel.T[neurons]).sum(axis=1) + bias[neurons] - aims
        moves = (offset / steepness[neurons] ** 2)[:, None] * slopes[neurons] * (high - low)
        x = np.clip(x - moves, low, high)
    return x[np.isfinite(x).all(axis=1)]
