"""How far a fit is from its problem, in the problem's error measure."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from uat.models.datasheet import Errors, OutputErrors
from uat.models.network import Predictor
from uat.problems.formulas.trees import Points
from uat.problems.measure import SCALE_KEY
from uat.problems.problem import Problem, Samples, even_picks, stacked
from uat.problems.settings import GRID_KEY, ROWS_KEY
from uat.verify.proofs.suspects import suspects_of
from uat.verify.quadrature import around_peaks, quadrature_of
from uat.verify.worst import Peaks, search_of, sharp_bends

_SUSPECTS = 16  # as many as can join a fit at once
# Times the largest rounding error that is seen in float32: room for other points, and for another
# order of summation. Of 73 networks in C and onnxruntime, none used over two thirds of its room.
_ROOM = 2
# Where few neurons dominate, a library's activation matters more: onnxruntime's tanh errs so much.
_LIBRARY_ERROR = 2.5 * float(np.finfo(np.float32).eps)
_NUDGED_POINTS = 512  # that part varies smoothly


class AtSamples(NamedTuple):
    """The sizes of a fit's errors. Most of the work of measuring is here, so a device may do it."""

    errors: Float[Any, "points outputs"]  # at `all_samples`, in float64
    largest_float32: Any = None  # for each output, at the probes, if it is known

    @classmethod
    def of(cls, fit: Predictor, problem: Problem, dtype: Any = float) -> "AtSamples":
        parts = (it for it in all_samples(problem) if len(it.x))
        return cls(np.abs(np.vstack([residuals_at(fit, problem, it, dtype) for it in parts])))

    def by_split(self, problem: Problem) -> list[np.ndarray]:
        """At the training, validation and test samples."""
        ends = np.cumsum([len(it.x) for it in (problem.train, problem.val, problem.test)])
        return np.split(self.errors, ends)[:3]


def all_samples(problem: Problem) -> tuple[Samples, ...]:
    return problem.train, problem.val, problem.test, problem.extremes


def measure_settings(problem: Problem) -> dict[str, str]:
    """How errors are taken. Networks that were measured otherwise are another curve."""
    if problem.is_table:
        return {SCALE_KEY: problem.error_scale, ROWS_KEY: "all"}
    return {
        SCALE_KEY: problem.error_scale,
        GRID_KEY: "graded" if quadrature_of(problem) else "even",
    }


def errors_of(fit: Predictor, problem: Problem, thorough: bool = False) -> Errors:
    """All NaN for a fit that overflows."""
    return measure(fit, problem, thorough)[0]


@np.errstate(all="ignore")
def measure(
    fit: Predictor,
    problem: Problem,
    thorough: bool = False,
    suspects: Samples | None = None,
    dtype: str = "float64",
    known: AtSamples | None = None,
    each_output: bool = True,
) -> tuple[Errors, Peaks]:
    """The errors in `dtype`, and the points where they are largest in float64. `thorough` searches
    several times over, and also starts from the worst of any further `suspects`. Each output
    takes a search of its own, unless `each_output` is false."""
    known = known or AtSamples.of(fit, problem)
    if not np.isfinite(known.errors).all():
        return Errors(), Peaks(problem.test.x[:0], np.zeros(0))
    x, hints = problem.probes.x, _hints(fit, problem, suspects)
    at_probes, each_output = known.errors[-len(x) :], each_output and problem.outputs > 1
    peaks, worst, largest = _worst_points(fit, problem, at_probes, hints, thorough, each_output)
    train, val, test = known.by_split(problem)
    val_largest, test_largest = val.max(axis=0), test.max(axis=0)
    if dtype == "float32":
        # Rounding is largest where a network is steepest, which samples may straddle.
        largest = single = largest + _rounding(fit, problem, np.vstack([x, hints, worst]))
        val_largest += _rounding(fit, problem, problem.val.x)
        train, val, test = (rounded := AtSamples.of(fit, problem, dtype)).by_split(problem)
        test_largest = test.max(axis=0)
        if not np.isfinite([*largest, rounded.errors.max()]).all():
            return Errors(), peaks
    else:
        beyond = worst[largest > at_probes.max(axis=0)]
        single = _max_error_float32(fit, problem, beyond, known.largest_float32)
    even = np.array(list(map(root_mean_square, test.T)))
    if rule := quadrature_of(problem) or around_peaks(fit, problem, np.r_[worst, peaks.x], even):
        test = residuals_at(fit, problem, Samples(rule.x, rule.y), dtype)
        test *= np.sqrt(len(test) * rule.weights)[:, None]
    places = [f"[{','.join(map(repr, it))}]" * bool(problem.function) for it in worst.tolist()]
    errors = Errors(
        train_rmse=root_mean_square(train),
        val_rmse=root_mean_square(val),
        test_rmse=root_mean_square(test),
        val_max_error=float(val_largest.max()),
        test_max_error=float(test_largest.max()),
        max_error=float(largest.max()),
        max_error_float32=float(single.max()),
        max_error_at=places[largest.argmax()],
    )
    if each_output:
        own = np.array(list(map(root_mean_square, test.T))), largest, single
        unscaled = ((it * problem.measure.scales).tolist() for it in own)
        errors = errors._replace(outputs=tuple(map(OutputErrors, *unscaled, places)))
    return errors, peaks


def _hints(fit: Predictor, problem: Problem, suspects: Samples | None) -> Points:
    """Points between the samples at which this fit's error may peak."""
    if not (problem.function and problem.domain):
        return problem.test.x[:0]
    hints = sharp_bends(fit, problem.domain)
    if len((suspects := stacked(suspects_of(problem), *filter(None, [suspects]))).x):
        highest = np.argsort(-np.abs(residuals_at(fit, problem, suspects)), axis=0)[:_SUSPECTS]
        hints = np.vstack([hints, suspects.x[np.unique(highest)]])
    return hints


def _worst_points(
    fit: Predictor,
    problem: Problem,
    at_probes: Float[np.ndarray, "points outputs"],
    hints: Points,
    thorough: bool,
    each_output: bool,
) -> tuple[Peaks, Points, Float[np.ndarray, " outputs"]]:
    """The peaks of the error, and for each output its worst point and its error there."""
    pooled, x, errors = at_probes.max(axis=1), problem.probes.x, at_probes
    peaks = Peaks(x, pooled).highest(1)
    if problem.function:
        peaks = (search := search_of(problem)).peaks(fit, pooled, hints, thorough)
        if problem.outputs == 1:
            return peaks, peaks.x[:1], peaks.errors[:1]
        own = (
            search.peaks(fit, at_probes[:, k], hints, False, [k]).x[:1]
            for k in range(problem.outputs * each_output)
        )
        tops = np.vstack([peaks.x[:1], *own])
        at_tops = np.abs(residuals_at(fit, problem, Samples(tops, problem.function(tops))))
        x, errors = np.vstack([tops, x]), np.vstack([np.fmax(at_tops, 0), errors])
    return peaks, x[errors.argmax(axis=0)], errors.max(axis=0)


@np.errstate(all="ignore")
def residuals_at(
    fit: Predictor, problem: Problem, samples: Samples, dtype: Any = float
) -> np.ndarray:
    return problem.measure(fit.predict(samples.x, dtype), samples.y)


def _max_error_float32(
    network: Predictor, problem: Problem, peaks: Points, at_probes: np.ndarray | None
) -> Float[np.ndarray, " outputs"]:
    """At the points that are at hand: enough to tell whether a float64 network survives."""
    samples = problem.probes if at_probes is None else Samples(*(a[:0] for a in problem.probes))
    if len(peaks) and problem.function:
        samples = stacked(samples, Samples(peaks, problem.function(peaks)))
    largest = np.abs(residuals_at(network, problem, samples, np.float32)).max(axis=0, initial=0)
    largest = largest if at_probes is None else np.maximum(largest, at_probes)
    return np.where(np.isnan(largest), np.inf, largest)


def _rounding(fit: Predictor, problem: Problem, x: Points) -> Float[np.ndarray, " outputs"]:
    """What float32 may add to an error. That has no peaks to climb, and any of it may fall on the
    worst point."""
    exact, some = fit.predict(x), even_picks(len(x), _NUDGED_POINTS)
    seen = np.abs(problem.measure(fit.predict(x, np.float32), exact)).max(axis=0)
    unseen = np.abs(problem.measure(fit.nudged(x[some], _LIBRARY_ERROR), exact[some])).max(axis=0)
    return np.maximum(_ROOM * seen, seen + unseen)


def rms_and_max_error(
    fit: Predictor, problem: Problem, samples: Samples, dtype: Any = float
) -> tuple[float, float]:
    """At these samples alone. NaN for a fit that overflows."""
    errors = np.abs(residuals_at(fit, problem, samples, dtype))
    return (
        (root_mean_square(errors), float(errors.max()))
        if np.isfinite(errors).all()
        else (np.nan, np.nan)
    )


def root_mean_square(errors: np.ndarray) -> float:
    largest = float(np.abs(errors).max())  # the squares themselves could overflow
    return largest and largest * float(np.sqrt(np.mean((errors / largest) ** 2)))


def standard_error(
    errors: np.ndarray, others: np.ndarray | None = None, groups: np.ndarray | None = None
) -> float:
    """Of the RMSE of these rows' errors, or of its difference from that of `others` at the same
    rows. A difference of mean squares, over the sum of their roots, is that of the roots.
    Rows of one of the `groups` are not independent, so their deviations are summed first."""
    second = errors if others is None else others
    if not (size := root_mean_square(errors) + root_mean_square(second)):
        return 0.0
    squares = (errors / size) ** 2 - (0 if others is None else (others / size) ** 2)
    if groups is not None:
        sums = np.bincount(np.unique(groups, return_inverse=True)[1], squares - squares.mean())
        squares = sums * len(sums) / len(squares)
    return size * float(squares.std(ddof=1) / np.sqrt(len(squares)))
