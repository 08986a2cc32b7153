"""How far a fit is from its problem, in float64 and the user's units, over all outputs."""

from typing import NamedTuple

import numpy as np

from uat.models.network import Predictor
from uat.problems.functions.sampling import Points
from uat.problems.functions.worst import Peaks
from uat.problems.problem import Problem, Samples, stacked

_SUSPECTS = 16  # as many as can join a fit at once
_SAME_ERROR = 1.05  # the max error is itself known to about this factor


class Errors(NamedTuple):
    """Columns of results.csv. A stored network that lacks one has its default."""

    train_rmse: float = np.nan
    val_rmse: float = np.nan
    test_rmse: float = np.nan
    val_max_error: float = np.nan
    max_error: float = np.nan
    max_error_float32: float = np.nan
    max_error_at: str = ""  # empty unless the domain was searched
    max_error_bound: float = np.nan  # proved, with the rounding of the job's dtype

    @classmethod
    def of(cls, fit: Predictor, problem: Problem, thorough: bool = False) -> "Errors":
        """All NaN for a fit that overflows."""
        return measure(fit, problem, thorough)[0]

    @property
    def survives_float32(self) -> bool:
        return bool(self.max_error_float32 <= _SAME_ERROR * self.max_error)


@np.errstate(all="ignore")
def measure(
    fit: Predictor, problem: Problem, thorough: bool = False, suspects: Samples | None = None
) -> tuple[Errors, Peaks]:
    """The errors, and the points where they are largest. `thorough` searches several times over,
    and the search also starts from the worst of any `suspects`."""
    parts = (problem.train, problem.val, problem.test, problem.landmark_samples)
    misses = [np.abs(fit.predict(x) - y) for x, y in parts if len(x)]
    if not all(np.isfinite(part).all() for part in misses):
        return Errors(), Peaks(problem.test.x[:0], np.zeros(0))
    errors = np.vstack(misses).max(axis=1)[-len(problem.probes.x) :]
    if problem.search is None:
        worst, at = errors.argmax(keepdims=True), ""
        peaks = Peaks(problem.probes.x[worst], errors[worst])
    else:
        hints = fit.bends(problem.domain or ())
        if suspects and len(suspects.x):
            order = np.argsort(-np.abs(fit.predict(suspects.x) - suspects.y).max(axis=1))
            hints = np.vstack([hints, suspects.x[order[:_SUSPECTS]]])
        peaks = problem.search.peaks(fit.predict, errors, hints, thorough)
        at = f"[{','.join(map(repr, peaks.x[0].tolist()))}]"
    train, val, test = map(_rms, misses[:3])
    new_peak = peaks.x[: int(peaks.errors[0] > errors.max())]
    single = _max_error_float32(fit, problem, new_peak)
    return Errors(train, val, test, misses[1].max(), peaks.errors[0], single, at), peaks


def _max_error_float32(network: Predictor, problem: Problem, peak: Points) -> float:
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
