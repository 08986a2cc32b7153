"""What every dataset comes down to: three sets of samples, as plain arrays in the user's units."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from uat.problems.functions.axes import Axes
from uat.problems.functions.callables import ArrayFunction
from uat.problems.functions.landmarks import Landmarks, Lines, find_landmarks
from uat.problems.functions.worst import WorstPointSearch

_ROUNDING = 64  # units in the last place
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
    # One (low, high) per input for a function; None for a table.
    domain: tuple[tuple[float, float], ...] | None = None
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

    def misses(self, prediction: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The errors, with their signs."""
        return (prediction - y) / np.abs(y) if self.is_relative else prediction - y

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

    @cached_property
    def axes(self) -> Axes:
        return Axes(self.domain or (), self.log_inputs)

    @property
    def _lines(self) -> Lines:
        assert self.function
        return Lines(self.axes.of_places(self.function), self.axes.box)

    @cached_property
    def landmarks(self) -> Landmarks:
        if self.stored_landmarks is None and self.function and self.domain:
            x, y = self._exact_samples
            found = find_landmarks(self._lines, self.axes.places(x), y)
            return found.moved(self.axes.points)
        return self.stored_landmarks or Landmarks.none(self.inputs, self.outputs)

    @property
    def landmark_samples(self) -> Samples:
        return Samples(self.landmarks.x, self.landmarks.y)

    @property
    def some_landmarks(self) -> Samples:
        """Those that join a minimax fit."""
        x, y = self.landmark_samples
        places, most = len(self.landmarks.across), _FITTED_LANDMARKS * self.inputs
        picks = np.r_[even_picks(places, most), places + even_picks(len(x) - places, most)]
        return Samples(x[picks], y[picks])

    @property
    def _exact_samples(self) -> Samples:
        if self.is_noisy or not self.function:
            return self.test
        return stacked(self.train, self.val, self.test)

    @cached_property
    def probes(self) -> Samples:
        """Where the max error is taken first. They end the stack of all samples and landmarks."""
        return stacked(self._exact_samples, self.landmark_samples)

    @cached_property
    def search(self) -> WorstPointSearch | None:
        if not (self.function and self.domain):
            return None
        return WorstPointSearch(self._lines, self.axes, self.probes.x, self.landmarks, self.misses)

    def rounding_floor(self, dtype: str = "float64") -> float:
        """An error below which rounding decides. Networks train on centred targets in `dtype`,
        and are evaluated in float64."""
        y = self.train.y
        reach, size = np.ptp(y, axis=0).max() / 2, np.abs(y).max() or 1
        if self.is_relative:
            reach = size = 1
        return _ROUNDING * float(max(np.finfo(dtype).eps * reach, np.finfo(float).eps * size))

    @cached_property
    def hash(self) -> str:
        digest = hashlib.sha256()
        for array in (*self.train, *self.val, *self.test):
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]
