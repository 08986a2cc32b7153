"""One ReLU layer on one input: where it should bend, and which way each neuron should face."""

import threading
from functools import lru_cache
from itertools import pairwise

import numpy as np
from jaxtyping import Float

from uat.jobs.job import Job
from uat.models.activations import traits
from uat.models.params import Layer, Layers, params_of
from uat.models.traits import Activation
from uat.problems.problem import Samples, even_picks
from uat.search.base import Candidate
from uat.search.neurons import subsets_summing_to
from uat.search.tuning import TUNING
from uat.solvers.base import CONVERGED, Fit
from uat.verify.proofs.sections import Piece, Section

_SECTIONS = threading.Lock()


class Partition:
    """The cheapest way from the first site to the last in any number of pieces, by dynamic
    programming (Bellman, 1961). `cost[i, j]` is that of the piece from site i to site j."""

    def __init__(self, cost: Float[np.ndarray, "sites sites"]) -> None:
        self._cost, self._least = cost, cost[0]  # up to each site, with the cuts so far
        self._previous: list[np.ndarray] = []
        self._lock = threading.Lock()  # searches ask side by side

    def cuts(self, count: int) -> list[int]:
        with self._lock:
            while len(self._previous) < count:
                totals = self._least[:, None] + self._cost
                self._previous.append(totals.argmin(axis=0))
                self._least = totals.min(axis=0)
        ends = [len(self._cost) - 1]
        for previous in reversed(self._previous[:count]):
            ends.append(previous[ends[-1]])
        return ends[:0:-1]


class Segmentation(Partition):
    """Of the data into straight pieces. They need not meet, but where the curve bends one way they
    nearly do."""

    def __init__(self, samples: Samples) -> None:
        order = np.argsort(samples.x[:, 0], kind="stable")
        x, y = samples.x[order, 0], samples.y[order]
        gaps = np.r_[0, np.flatnonzero(np.diff(x)) + 1, len(x)]
        cuts = gaps[even_picks(len(gaps), TUNING.knot_sites + 1)]
        self.low, self.high = x[0], x[-1]
        self._sites = (x[np.maximum(cuts - 1, 0)] + x[np.minimum(cuts, len(x) - 1)]) / 2
        super().__init__(_line_errors(x, y, cuts))

    def knots(self, count: int) -> Float[np.ndarray, " count"]:
        if count > len(self._sites) - 2:
            return np.linspace(self.low, self.high, count + 2)[1:-1]
        return self._sites[self.cuts(count)]


def _line_errors(x: np.ndarray, y: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """[i, j] is the squared error of the best line through the points from cut i to cut j."""

    def total(values: np.ndarray) -> np.ndarray:
        sums = np.r_[0, np.cumsum(values)][cuts]
        return sums[None] - sums[:, None]

    count = total(np.ones_like(x))
    n, sum_x = np.maximum(count, 1), total(x)
    spread = np.maximum(total(x * x) - sum_x**2 / n, 1e-12)
    errors = np.zeros_like(n)
    for output in y.T:
        sum_y = total(output)
        errors += total(output**2) - sum_y**2 / n
        errors -= (total(x * output) - sum_x * sum_y / n) ** 2 / spread
    return np.where(count > 0, np.maximum(errors, 0), np.inf)


def with_trend(knots: np.ndarray, low: float, high: float) -> Layer:
    """A neuron for each knot, and one more, live on all the data, for the first piece's slope."""
    return np.ones(len(knots) + 1), -np.r_[low - (high - low) / 10, knots]


def oriented(knots: np.ndarray, samples: Samples, leak: float) -> Layer:
    """A neuron for each knot, and none for the trend.

    relu(t - x) = relu(x - t) - (x - t), so turning a neuron round keeps its bend and adds a line.
    Turn those whose lines sum most nearly to the trend, and n neurons make n + 1 free pieces.
    """
    x = samples.x
    basis = np.c_[np.maximum(x - knots, 0), x, np.ones(len(x))]
    *bends, trend, _ = np.linalg.lstsq(basis, samples.y[:, 0])[0]
    signs = facing(np.array(bends), trend, leak)
    return signs, -signs * knots


def facing(bends: np.ndarray, trend: float, leak: float) -> np.ndarray:
    """1 for each neuron that faces right, and -1 for each that is turned round."""
    weights = bends / (1 - leak)
    target, terms = np.array([leak * weights.sum() - trend]), (1 + leak) * weights[:, None]
    return np.where(subsets_summing_to(target, terms)[0], -1, 1)


def has_broken_lines(job: Job, activation: str) -> bool:
    recipe, problem = job.recipe, job.problem
    is_shallow = recipe.model.is_shallow(recipe.depth, (activation,))
    is_curve = job.scorer.seeks_worst and problem.inputs == problem.outputs == 1
    return is_shallow and is_curve and traits(activation).is_broken_line


def broken_lines(job: Job, activation: str, width: int) -> tuple[list[Candidate], bool]:
    """The closest broken line of n pieces takes a neuron for each knot, and one for the first slope
    unless the others can be turned to make that up. So these are the line of `width` pieces
    exactly, and that of one more with its slope as near as can be. Also, whether that is so near
    that no network is better."""
    neuron = traits(activation)
    ends = job.loss.x_scaling.apply(np.array(job.problem.domain).T)[:, 0]
    found = [_layers(_closest(job, pieces), width, neuron, *ends) for pieces in (width, width + 1)]
    lines = [Candidate("pieces", (width,), Fit(params_of(it), CONVERGED)) for it, _ in found]
    nearly = job.network(activation, (width,), lines[1].params)
    error = np.abs(job.loss.residuals(nearly, job.problem.val)).max() / job.loss.unit
    return lines, bool(
        found[1][1] <= (TUNING.joining_error - 1) * error + job.loss.floor / job.loss.unit
    )


@lru_cache(maxsize=8)  # every width and seed asks
def _section(job: Job) -> Section:
    scalings = job.loss.x_scaling, job.loss.y_scaling
    return Section.of_one_input(job.problem, scalings, 0, job.problem.is_relative)


def _closest(job: Job, pieces: int) -> list[Piece]:
    with _SECTIONS:  # in turn, so that neighbours find each other's work done
        return _section(job).closest(pieces)


def _layers(
    lines: list[Piece], width: int, neuron: Activation, low: float, high: float
) -> tuple[Layers, float]:
    """With the error that is added where no neuron is left for the first slope."""
    leak = neuron.leak
    first, bends = lines[0], np.diff([line.slope for line in lines])
    knots = np.array([b.x + (a.at(b.x) - b.y) / (b.slope - a.slope) for a, b in pairwise(lines)])
    signs, outer = facing(bends, first.slope, leak), bends / (1 - leak)
    # Left of its knot, a neuron that faces right has slope `leak`, and one that faces left, -1.
    slopes = np.where(signs > 0, leak, -1.0) * outer
    trend, offset = first.slope - slopes.sum(), first.at(low) - slopes @ (low - knots)
    kernel, bias, weights = np.zeros((3, width))
    kernel[: len(knots)], bias[: len(knots)], weights[: len(knots)] = signs, -signs * knots, outer
    added = trend * (high - low) / 2
    if len(knots) < width:
        kernel[-1], bias[-1], weights[-1], added = 1, -low, trend, 0
    offset += added
    # So far for a leaky ReLU, of which any broken line is a scaled and shifted copy.
    at_kink, beyond = neuron(np.array([0, neuron.gain]))
    weights /= beyond - at_kink
    hidden = neuron.gain * kernel[None], neuron.gain * bias, *neuron.filled(width)
    return [hidden, (weights[:, None], np.array([offset - at_kink * weights.sum()]))], abs(added)
