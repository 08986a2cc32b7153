"""How far a fit is from its problem, in float64 and the user's units, over all outputs."""

from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from uat.models.activations import KINKED_AT_ZERO
from uat.models.network import Network
from uat.problems.functions.sampling import Points, rim_points
from uat.problems.functions.worst import Peaks
from uat.problems.problem import Problem, Samples, stacked

_SAME_ERROR = 1.05  # the max error is itself known to about this factor
_STEEP = 40  # the change in a neuron's input across the domain
_MOST_STEEP, _BEND_POINTS, _BEND_STEPS = 32, 128, 6
_BEND_INPUTS = np.linspace(-3, 3, 7)  # within which activations bend


class Predictor(Protocol):
    """A network or a baseline."""

    def predict(self, x: ArrayLike) -> Float[np.ndarray, "points outputs"]: ...


class Errors(NamedTuple):
    """Columns of results.csv. A stored network that lacks one has its default."""

    train_rmse: float = np.nan
    val_rmse: float = np.nan
    test_rmse: float = np.nan
    val_max_error: float = np.nan
    max_error: float = np.nan
    max_error_float32: float = np.nan
    max_error_at: str = ""  # empty unless the domain was searched

    @classmethod
    def of(cls, fit: Predictor, problem: Problem, thorough: bool = False) -> "Errors":
        """All NaN for a fit that overflows."""
        return measure(fit, problem, thorough)[0]

    @property
    def survives_float32(self) -> bool:
        return bool(self.max_error_float32 <= _SAME_ERROR * self.max_error)


@np.errstate(all="ignore")
def measure(fit: Predictor, problem: Problem, thorough: bool = False) -> tuple[Errors, Peaks]:
    """The errors, and the points where they are largest. `thorough` searches several times over."""
    parts = (problem.train, problem.val, problem.test, problem.landmark_samples)
    misses = [np.abs(fit.predict(x) - y) for x, y in parts if len(x)]
    if not all(np.isfinite(part).all() for part in misses):
        return Errors(), Peaks(problem.test.x[:0], np.zeros(0))
    errors = np.vstack(misses).max(axis=1)[-len(problem.probes.x) :]
    if problem.search is None:
        worst, at = errors.argmax(keepdims=True), ""
        peaks = Peaks(problem.probes.x[worst], errors[worst])
    else:
        peaks = problem.search.peaks(fit.predict, errors, _bends(fit, problem), thorough)
        at = f"[{','.join(map(repr, peaks.x[0].tolist()))}]"
    train, val, test = map(_rms, misses[:3])
    new_peak = peaks.x[: int(peaks.errors[0] > errors.max())]
    single = _max_error_float32(fit, problem, new_peak) if isinstance(fit, Network) else np.nan
    return Errors(train, val, test, misses[1].max(), peaks.errors[0], single, at), peaks


def _bends(fit: Predictor, problem: Problem) -> Points:
    """Where a network's first layer bends so sharply that samples may straddle it."""
    if not isinstance(fit, Network) or not problem.domain:
        return problem.test.x[:0]
    (kernel, bias), (low, high) = fit.layers[0], np.array(problem.domain).T
    slopes = kernel.T * (high - low)  # on a unit cube
    steepness, is_kinked = np.linalg.norm(slopes, axis=1), fit.activation in KINKED_AT_ZERO
    sharp = np.argsort(-steepness)[: (steepness > (0 if is_kinked else _STEEP)).sum()]
    aims = np.zeros(1) if is_kinked else _BEND_INPUTS
    if problem.inputs == 1 or not len(sharp):
        x = ((aims[:, None] - bias[sharp]) / kernel[0, sharp]).reshape(-1, len(low))
        return x[((low <= x) & (x <= high)).all(axis=1)]
    neurons = sharp[:_MOST_STEEP].repeat(_BEND_POINTS)
    x, aims = rim_points(problem.domain, len(neurons)), np.resize(aims, len(neurons))
    for _ in range(_BEND_STEPS):  # onto the neuron's plane, and back into the domain
        miss = (x * kernel.T[neurons]).sum(axis=1) + bias[neurons] - aims
        moves = (miss / steepness[neurons] ** 2)[:, None] * slopes[neurons] * (high - low)
        x = np.clip(x - moves, low, high)
    return x[np.isfinite(x).all(axis=1)]


def _max_error_float32(network: Network, problem: Problem, peak: Points) -> float:
    """Rounding errors have no peaks to climb, so this takes the points that are at hand."""
    x, y = problem.probes
    if len(peak) and problem.function:
        x, y = stacked(problem.probes, Samples(peak, problem.function(peak)))
    largest = float(np.abs(network.predict(x, np.float32) - y).max())
    return np.inf if np.isnan(largest) else largest


@np.errstate(all="ignore")
def rms_and_max_error(fit: Predictor, samples: Samples) -> tuple[float, float]:
    """At these samples alone. NaN for a fit that overflows."""
    misses = np.abs(fit.predict(samples.x) - samples.y)
    return (_rms(misses), float(misses.max())) if np.isfinite(misses).all() else (np.nan, np.nan)


def _rms(misses: np.ndarray) -> float:
    largest = float(misses.max())  # the squares themselves could overflow
    return largest and largest * float(np.sqrt(np.mean((misses / largest) ** 2)))
