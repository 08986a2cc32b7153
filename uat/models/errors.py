"""How far a fit is from its problem, in the user's units or relative to them, over all outputs."""

from typing import Any, NamedTuple

import numpy as np

from uat.models.network import Predictor
from uat.problems.functions.sampling import Points
from uat.problems.functions.worst import Peaks
from uat.problems.problem import Problem, Samples

_SUSPECTS = 16  # as many as can join a fit at once
# Times the largest rounding error that is seen in float32: room for other points, another order of
# summation and another library's activations.
_ROOM = 2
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
    fit: Predictor,
    problem: Problem,
    thorough: bool = False,
    suspects: Samples | None = None,
    dtype: str = "float64",
) -> tuple[Errors, Peaks]:
    """The errors in `dtype`, and the points where they are largest in float64. `thorough` searches
    several times over, and the search also starts from the worst of any `suspects`."""
    parts = (problem.train, problem.val, problem.test, problem.landmark_samples)
    misses = [misses_at(fit, problem, part) for part in parts if len(part.x)]
    if not all(np.isfinite(part).all() for part in misses):
        return Errors(), Peaks(problem.test.x[:0], np.zeros(0))
    at_probes = np.vstack(misses)[-len(problem.probes.x) :]
    errors = np.abs(at_probes).max(axis=1)
    rounding = _rounding(fit, problem, problem.probes, at_probes)
    if problem.search is None:
        worst, at = errors.argmax(keepdims=True), ""
        peaks = Peaks(problem.probes.x[worst], errors[worst])
    else:
        hints = fit.bends(problem.domain or ())
        if suspects and len(suspects.x):
            order = np.argsort(-np.abs(misses_at(fit, problem, suspects)).max(axis=1))
            hints = np.vstack([hints, suspects.x[order[:_SUSPECTS]]])
        peaks = problem.search.peaks(fit.predict, errors, hints, thorough)
        at = f"[{','.join(map(repr, peaks.x[0].tolist()))}]"
        rounding = max(rounding, _rounding_at(fit, problem, np.vstack([hints, peaks.x[:1]])))
    largest, val_largest = peaks.errors[0], np.abs(misses[1]).max()
    single = largest + rounding
    if dtype == "float32":
        largest, val_largest = single, val_largest + _rounding(fit, problem, problem.val, misses[1])
        misses = [misses_at(fit, problem, part, dtype) for part in parts[:3]]
        if not np.isfinite([largest, *map(_rms, misses)]).all():
            return Errors(), peaks
    train, val, test = map(_rms, misses[:3])
    return Errors(train, val, test, val_largest, largest, single, at), peaks


@np.errstate(all="ignore")
def misses_at(fit: Predictor, problem: Problem, samples: Samples, dtype: Any = float) -> np.ndarray:
    return problem.misses(fit.predict(samples.x, dtype), samples.y)


def _rounding(fit: Predictor, problem: Problem, samples: Samples, misses: np.ndarray) -> float:
    """What float32 may add to an error. That has no peaks to climb, and any of it may fall on the
    worst point."""
    largest = float(np.abs(misses_at(fit, problem, samples, np.float32) - misses).max(initial=0))
    return np.inf if np.isnan(largest) else _ROOM * largest


def _rounding_at(fit: Predictor, problem: Problem, x: Points) -> float:
    """Rounding is largest where a network is steepest, which samples may straddle."""
    own = Samples(x, fit.predict(x))
    return _rounding(fit, problem, own, np.zeros(1))


def rms_and_max_error(
    fit: Predictor, problem: Problem, samples: Samples, dtype: Any = float
) -> tuple[float, float]:
    """At these samples alone. NaN for a fit that overflows."""
    misses = np.abs(misses_at(fit, problem, samples, dtype))
    return (_rms(misses), float(misses.max())) if np.isfinite(misses).all() else (np.nan, np.nan)


def _rms(misses: np.ndarray) -> float:
    largest = float(np.abs(misses).max())  # the squares themselves could overflow
    return largest and largest * float(np.sqrt(np.mean((misses / largest) ** 2)))
