"""What every dataset comes down to: three sets of samples, as plain arrays in the user's units."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from uat.core.checks import keep
from uat.problems.domain import Domain
from uat.problems.formulas.trees import ArrayFunction
from uat.problems.landmarks import AxisSlices, Landmarks, find_landmarks
from uat.problems.measure import (
    ROUNDING,
    SCALE_KEY,
    SPREAD,
    UNSCALED,
    ErrorMeasure,
    scale_text,
    tolerances_for,
)

# Of an output's largest value. Were the logarithm of a smaller one given less weight still, it
# could stray so far that its exponential would matter.
_LEAST_SENSITIVITY = 1e-3
_FITTED_LANDMARKS = 96  # for each input: of the rough places, and as many again of their flanks


class Samples(NamedTuple):
    x: Float[np.ndarray, "points inputs"]
    y: Float[np.ndarray, "points outputs"]

    def some(self, most: int | None) -> "Samples":
        """At most so many, at random but always the same ones."""
        if most is None or len(self.x) <= most:
            return self
        picks = np.sort(np.random.default_rng(0).choice(len(self.x), most, replace=False))
        return Samples(self.x[picks], self.y[picks])


def stacked(*parts: Samples) -> Samples:
    return Samples(*map(np.vstack, zip(*parts, strict=True)))


def place_text(names: Sequence[str], point: Any) -> str:
    return ", ".join(f"{name} = {value + 0:.7g}" for name, value in zip(names, point, strict=True))


def even_picks(count: int, most: int) -> np.ndarray:
    """At most so many of the indices below `count`, evenly spread from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


@dataclass(frozen=True, eq=False)
class Problem:
    """Training fits, validation chooses, test reports. All three are float64 and never empty."""

    train: Samples
    val: Samples
    test: Samples
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    # Flat config keys ("target", "dataset", "dataset.points", ...) with scalar values. They
    # become columns of results.csv.
    settings: dict[str, Any]
    domain: Domain | None = None  # None for a table
    # Remarks for the closing summary, such as a count of dropped rows.
    notes: tuple[str, ...] = field(default=())
    # None for a table, and for a Python callable whose problem was read from a folder.
    function: ArrayFunction | None = None
    stored_landmarks: Landmarks | None = None
    # The names of the inputs that are dates, in days since 1970-01-01 (UTC).
    time_inputs: tuple[str, ...] = ()
    # The positions of the columns that a fit takes, and gives, as logarithms.
    log_inputs: tuple[int, ...] = ()
    log_outputs: tuple[int, ...] = ()
    # Noise-free samples of a function's boundary, for the max error alone.
    boundary: Samples | None = None
    # With dataset.groups, the group of each training row and then of each validation row.
    groups: np.ndarray | None = None
    # For a table of a costly function's values, the domain that its rows were taken from.
    called_on: Domain | None = None

    def __post_init__(self) -> None:
        keep(self, domain=self.domain and Domain.of(self.domain, self.log_inputs))

    @property
    def inputs(self) -> int:
        return self.train.x.shape[1]

    @property
    def outputs(self) -> int:
        return self.train.y.shape[1]

    @property
    def is_table(self) -> bool:
        return self.domain is None

    @property
    def is_noisy(self) -> bool:
        """Whether noise was added to a function's training and validation samples."""
        return bool(self.settings.get("dataset.noise"))

    @property
    def is_relative(self) -> bool:
        return self.settings.get("error") == "relative"

    @property
    def error_scale(self) -> str:
        """Unless a tolerance says otherwise, several outputs each count by their own spread."""
        return self.settings.get(SCALE_KEY, self._usual_scale)

    @property
    def _usual_scale(self) -> str:
        return SPREAD if self.outputs > 1 and not self.is_relative else UNSCALED

    @cached_property
    def measure(self) -> ErrorMeasure:
        return ErrorMeasure.of(self.is_relative, self.error_scale, self.train.y)

    def with_scale(self, error_scale: str) -> "Problem":
        if error_scale == self.error_scale:
            return self
        return replace(self, settings=self.settings | {SCALE_KEY: error_scale})

    def with_tolerance(self, given: Any) -> tuple["Problem", float | None]:
        """The problem as this tolerance measures it, and the max error to meet in that measure.
        Unequal tolerances become the outputs' scales, so all are met at a scaled error of 1."""
        if given is None:
            return self.with_scale(self._usual_scale), None
        each = tolerances_for(given, self.output_names)
        if len(set(each)) == 1:
            return self.with_scale(UNSCALED), each[0]
        return self.with_scale(scale_text(each)), 1.0

    @property
    def is_weighted(self) -> bool:
        """Whether `sensitivity` is anything but 1."""
        return len(self.log_outputs) != self.is_relative * self.outputs

    def sensitivity(self, y: Float[np.ndarray, "points outputs"]) -> np.ndarray:
        """The error for each unit by which a fit's output, logarithm or not, is off near `y`."""
        is_logged = np.isin(range(self.outputs), self.log_outputs)
        if self.is_relative:
            return 1 / np.where(is_logged, 1, np.abs(y))
        return np.where(is_logged, np.maximum(y, _LEAST_SENSITIVITY * self.train.y.max(axis=0)), 1)

    @property
    def slices(self) -> AxisSlices:
        assert self.function and self.domain
        return AxisSlices(self.function, self.domain)

    @cached_property
    def landmarks(self) -> Landmarks:
        if self.stored_landmarks is None and self.function and self.domain:
            x, y = self._exact_samples
            found = find_landmarks(self.slices, self.domain.places(x), y)
            return found.moved(self.domain.points)
        return self.stored_landmarks or Landmarks.none(self.inputs, self.outputs)

    @property
    def landmark_samples(self) -> Samples:
        return Samples(self.landmarks.x, self.landmarks.y)

    @property
    def some_extremes(self) -> Samples:
        """Those that join a minimax fit."""
        x, y = self.landmark_samples
        places, most = len(self.landmarks.across), _FITTED_LANDMARKS * self.inputs
        picks = np.r_[even_picks(places, most), places + even_picks(len(x) - places, most)]
        return stacked(*filter(None, [self.boundary]), Samples(x[picks], y[picks]))

    @property
    def extremes(self) -> Samples:
        """Where a function's error may peak, though no RMSE notices."""
        return stacked(*filter(None, [self.boundary]), self.landmark_samples)

    @property
    def _exact_samples(self) -> Samples:
        """Every row of a table. Of a function, the samples that have no noise."""
        is_exact = self.is_table or (self.function and not self.is_noisy)
        fitted = [self.train, self.val] if is_exact else []
        return stacked(*fitted, self.test, *filter(None, [self.boundary]))

    @cached_property
    def probes(self) -> Samples:
        """Where the max error is taken first. They end the stack of all samples and landmarks."""
        return stacked(self._exact_samples, self.landmark_samples)

    def rounding_floor(self, dtype: str = "float64") -> float:
        """An error below which rounding decides. Networks train on centred targets in `dtype`,
        and are evaluated in float64."""
        size = self.measure.sizes(self.train.y).max() or 1
        reach = size if self.is_relative else self.measure.of_best_constant(self.train.y).max()
        return ROUNDING * float(max(np.finfo(dtype).eps * reach, np.finfo(float).eps * size))

    @cached_property
    def hash(self) -> str:
        digest = hashlib.sha256()
        others = (*(self.boundary or ()), *([] if self.groups is None else [self.groups]))
        for array in filter(len, (*self.train, *self.val, *self.test, *others)):
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]
