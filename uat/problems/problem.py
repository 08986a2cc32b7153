"""What every dataset comes down to: three sets of samples, as plain arrays in the user's units."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

_ROUNDING = 64  # units in the last place


class Samples(NamedTuple):
    x: Float[np.ndarray, "points inputs"]
    y: Float[np.ndarray, "points outputs"]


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

    @property
    def inputs(self) -> int:
        return self.train.x.shape[1]

    @property
    def outputs(self) -> int:
        return self.train.y.shape[1]

    @property
    def is_table(self) -> bool:
        return self.domain is None

    def rounding_floor(self, dtype: str = "float64") -> float:
        """An error below which rounding decides. Networks train on centred targets in `dtype`,
        and are evaluated in float64."""
        y = self.train.y
        centred = np.finfo(dtype).eps * np.ptp(y, axis=0).max() / 2
        return _ROUNDING * float(max(centred, np.finfo(float).eps * (np.abs(y).max() or 1)))

    @cached_property
    def hash(self) -> str:
        digest = hashlib.sha256()
        for array in (*self.train, *self.val, *self.test):
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]
