"""One layer of steps on one input. Its n neurons make any staircase of n + 1 levels, so the best
one is built outright: no gradient could move them."""

from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from uat.core.grid import Key
from uat.core.objectives import MAX, MSE
from uat.jobs.job import Job
from uat.models.activations import traits
from uat.models.network import MlpNetwork
from uat.models.params import params_of
from uat.problems.problem import Problem, Samples, even_picks, stacked
from uat.search.base import Candidate
from uat.search.broken_lines import Partition
from uat.solvers.base import CONVERGED, Fit

_POINTS = 1 << 15  # from one to the next, x and y each change by at most this part of their travel
_SITES, _JUMPS = 768, 256  # gaps at which cuts are first tried: even ones, and the steepest
_MOVES = np.arange(-4, 5)  # in strides, that a cut may then make at once
_LEAST_LENGTH = 1e-9  # of the domain, that a point stands for: rounding must not hide a jump's side
_SETTLED = 1 + 1e-6  # the least max error is sought to this factor

Stairs = tuple[np.ndarray, np.ndarray]  # the rows at which later levels begin, and all the levels


def has_stairs(job: Job, activation: str) -> bool:
    recipe = job.recipe
    is_layer = job.problem.inputs == 1 and recipe.model.is_shallow(recipe.depth, (activation,))
    is_plain = recipe.objective in (MSE, MAX) and not (recipe.residual or recipe.weight_limit)
    return is_layer and is_plain and traits(activation).is_step


def staircase(job: Job, key: Key) -> Candidate:
    [width], rows = job.shapes.hidden(key.budget), _rows(job)
    count = min(width, len(rows.gaps) - 2)
    cuts, levels = rows.minimax(count) if job.recipe.objective == MAX else rows.least_squares(count)
    kernel, bias, used = np.ones(width), np.zeros(width), len(cuts)  # any others stay silent
    for neuron, cut in enumerate(cuts):
        kernel[neuron], bias[neuron] = _between(job, key.activation, rows.x[cut - 1 : cut + 1])
    before, after = traits(key.activation)(np.sign(kernel) * [[-1], [1]])
    levels = job.loss.y_scaling.apply(levels)
    outer = np.pad(np.diff(levels, axis=0), ((0, width - used), (0, 0))) / (after - before)[:, None]
    params = params_of([(kernel[None], bias), (outer, levels[0] - before @ outer)])
    return Candidate("stairs", (width,), Fit(params, CONVERGED))


def _between(job: Job, activation: str, x: np.ndarray) -> tuple[float, float]:
    """The weight and bias of a neuron that switches between two points.

    At a jump those are neighbouring floats, and the saved network has its scaling folded in. So
    there many neurons are tried, each with a bias of so few digits that folding leaves it exact.
    """
    scaling, places = job.loss.x_scaling, job.loss.x_scaling.apply(x)[:, 0]
    if np.diff(places) > 1e-12 * (np.abs(places).max() + np.abs(scaling.shift / scaling.scale)):
        return 1.0, -places.mean()

    def folded(kernel: np.ndarray, bias: np.ndarray) -> MlpNetwork:
        layers = [(kernel[None], bias), (np.zeros((len(bias), 1)), np.zeros(1))]
        return MlpNetwork(layers, activation, x_scaling=scaling)

    sizes = np.arange(256, 512) / 256 * np.resize([1, 1, -1, -1], 256)
    centring = folded(sizes, sizes).centring
    at = np.resize(centring.apply(x) if centring else x, len(sizes))
    sums = np.ldexp(sizes * np.sign(at), np.frexp(at)[1])
    kernel = np.divide(sums, at, out=sizes.copy(), where=at != 0) * scaling.scale
    bias = -sums - folded(kernel, 0 * kernel).centred_layers[0][1]
    wanted = traits(activation)(np.sign(kernel) * [[-1], [1]])
    best = (folded(kernel, bias).hidden(x) == wanted).sum(axis=0).argmax()
    return kernel[best], bias[best]


class _Rows:
    """In the user's units and by rising input, each with the length that it stands for."""

    def __init__(self, problem: Problem, samples: Samples, lengths: np.ndarray) -> None:
        self.x, self._y = x, y = samples
        self.gaps = np.r_[0, np.flatnonzero(np.diff(x[:, 0])) + 1, len(x)]
        self._units = problem.measure.scales * (abs(y) if problem.is_relative else np.ones_like(y))
        self._weights = w = lengths[:, None] * (self._units.min() / self._units) ** 2
        y = (y - np.average(y, 0, w)) / (np.ptp(y) or 1)
        terms = np.pad([w, w * y, w * y**2], ((0, 0), (1, 0), (0, 0)))
        self._sums = terms.cumsum(axis=1, dtype=np.longdouble)

    def least_squares(self, count: int) -> Stairs:
        """The best cuts among some sites then move together, by ever shorter strides."""
        sites, partition = self._coarse
        last = len(self.gaps) - 1
        cuts = even_picks(last + 1, count + 2)[1:-1]
        cuts = sites[partition.cuts(count)] if count < len(sites) - 1 else cuts
        stride = last // _SITES
        while stride and count:
            moved = self._moved(cuts, stride)
            is_lower = self._total(moved) < self._total(cuts)
            cuts, stride = (moved, stride) if is_lower else (cuts, stride // 2)
        firsts, w = self.gaps[np.r_[0, cuts]], self._weights
        return firsts[1:], np.add.reduceat(w * self._y, firsts) / np.add.reduceat(w, firsts)

    @cached_property
    def _coarse(self) -> tuple[np.ndarray, Partition]:
        rises = (np.abs(np.diff(self._y, axis=0)) / self._units[1:]).max(axis=1)
        steepest = 1 + np.argsort(-rises[self.gaps[1:-1] - 1])[:_JUMPS]
        sites = np.union1d(even_picks(len(self.gaps), _SITES), steepest)
        return sites, Partition(self._cost(sites[:, None], sites))

    def _moved(self, cuts: np.ndarray, stride: int) -> np.ndarray:
        last = len(self.gaps) - 1
        options = [
            np.array([0]),
            *(cuts[:, None] + stride * _MOVES).clip(0, last),
            np.array([last]),
        ]
        least = np.zeros(1)
        previous: list[np.ndarray] = []
        for begins, ends in pairwise(options):
            totals = least[:, None] + self._cost(begins[:, None], ends)
            least, previous = totals.min(axis=0), [totals.argmin(axis=0), *previous]
        pick = 0
        picks = [pick := chosen[pick] for chosen in previous[:-1]]
        return cuts + stride * _MOVES[picks[::-1]]

    def _total(self, cuts: np.ndarray) -> float:
        return self._cost(np.r_[0, cuts], np.r_[cuts, len(self.gaps) - 1]).sum()

    @np.errstate(all="ignore")
    def _cost(self, begins: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The squared error of the best constant between these gaps."""
        begins, ends = np.broadcast_arrays(self.gaps[begins], self.gaps[ends])
        weight, total, squares = (self._sums[:, ends] - self._sums[:, begins]).astype(float)
        return np.where(begins < ends, np.fmax(squares - total**2 / weight, 0).sum(axis=-1), np.inf)

    def minimax(self, count: int) -> Stairs:
        """For a given error, the fewest levels come of making each as long as it can be."""
        high = 2 * (np.abs(self._y) / self._units).max()
        low, best = high * np.finfo(float).eps, self._within(high, 0)
        while high > _SETTLED * low:
            middle = low * (high / low) ** 0.5
            found = self._within(middle, count)
            low, high, best = (low, middle, found) if found else (middle, high, best)
        assert best
        return best

    def _within(self, error: float, most: int) -> Stairs | None:
        """None if that takes more cuts. Rows that share an input are never parted."""
        room, firsts = error * self._units, self.gaps[:-1]
        lows, highs = self._y - room, self._y + room
        if len(firsts) < len(room):
            lows, highs = np.maximum.reduceat(lows, firsts), np.minimum.reduceat(highs, firsts)
        cuts, reach = [0], 1
        levels: list[np.ndarray] = []
        while (first := cuts[-1]) < len(firsts):
            low = np.maximum.accumulate(lows[first : first + reach])
            high = np.minimum.accumulate(highs[first : first + reach])
            if (length := (low <= high).all(axis=1).sum()) == reach:
                reach *= 2
                continue
            if not length or len(levels) > most:
                return None
            cuts.append(first + length)
            levels.append((low[length - 1] + high[length - 1]) / 2)
        return firsts[cuts[1:-1]], np.array(levels)


@lru_cache(maxsize=16)  # every width and seed asks, for each fold
def _rows(job: Job) -> _Rows:
    problem: Any = job.problem
    if not (job.sampling.is_by_size or job.scorer.seeks_worst):
        x, y = job.data.training
        order = np.argsort(x[:, 0], kind="stable")
        return _Rows(problem, Samples(x[order], y[order]), np.ones(len(x)))
    samples = _dense(problem)
    gaps = np.pad(problem.domain.lengths(problem.domain.places(samples.x)), 1)
    return _Rows(problem, samples, np.maximum((gaps[1:] + gaps[:-1]) / gaps.sum(), _LEAST_LENGTH))


def _dense(problem: Any) -> Samples:
    """Gaps are halved while the function changes much in them: at a jump, down to one float."""

    def with_more(samples: Samples, x: np.ndarray) -> Samples:
        y, (low, high) = problem.function(x), problem.landmarks.swamped.T
        is_sound = np.isfinite(y).all(axis=1) & ~((low < x) & (x < high)).any(axis=1)
        x, y = stacked(samples, Samples(x[is_sound], y[is_sound]))
        rows = np.unique(x, return_index=True)[1]
        return Samples(x[rows], y[rows])

    samples, known = with_more(problem.probes, problem.domain.along(np.linspace(0, 1, _POINTS))), 0
    while known < (known := len(samples.x)) < 4 * _POINTS:
        x, y = samples
        rises = np.abs(problem.measure(y[1:], y[:-1])).max(axis=1)
        ends = np.hstack([x[:-1], x[1:]])[rises > rises.sum() / _POINTS]
        # Halfway in the order of floats, which are far denser near 0.
        middles = (np.abs(ends).view(np.uint64).sum(axis=1) // 2).view(float)
        if len(ends):
            samples = with_more(samples, (middles * np.sign(np.sign(ends).sum(axis=1)))[:, None])
    return samples
