"""The map between the user's units and the units that a network trains in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from uat.core.checks import keep
from uat.problems.functions.axes import on_columns


@dataclass(frozen=True, eq=False)
class Scaling:
    """Takes the natural logarithm of the columns `logs`, then shifts and scales every column."""

    shift: Float[np.ndarray, " columns"]
    scale: Float[np.ndarray, " columns"]
    logs: Any = ()  # positions, kept as a tuple

    def __post_init__(self) -> None:
        keep(self, logs=tuple(sorted(set(map(int, self.logs)))))

    def __iter__(self) -> Iterator[np.ndarray]:
        """The arrays that a folder stores, and that make it again."""
        return iter([self.shift, self.scale, *([np.array(self.logs)] if self.logs else [])])

    @classmethod
    def identity(cls, columns: int, logs: Sequence[int] = ()) -> "Scaling":
        return cls(np.zeros(columns), np.ones(columns), logs)

    @classmethod
    def fit(
        cls, values: Float[np.ndarray, "points columns"], method: str, logs: Sequence[int] = ()
    ) -> "Scaling":
        """standard: mean 0 and deviation 1. minmax: onto [0, 1]. none: the logarithms alone."""
        unscaled = cls.identity(values.shape[1], logs)
        if method == "none":
            return unscaled
        values = unscaled.apply(values)
        low, span = values.min(axis=0), np.ptp(values, axis=0)
        constant = span == 0
        span = np.where(constant, 1.0, span)
        if method == "minmax":
            return cls(low, span, logs)
        unit = (values - low) / span  # squares of the raw values could overflow
        deviation = np.where(constant, 1.0, span * unit.std(axis=0))
        return cls(low + span * unit.mean(axis=0), deviation, logs)

    def inverse(self) -> "Scaling":
        """Of the shift and the scale alone."""
        return Scaling(-self.shift / self.scale, 1 / self.scale)

    def astype(self, dtype: Any) -> "Scaling":
        return Scaling(self.shift.astype(dtype), self.scale.astype(dtype), self.logs)

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (on_columns(np.log, values, self.logs) - self.shift) / self.scale

    def undo(self, values: np.ndarray) -> np.ndarray:
        return on_columns(np.exp, values * self.scale + self.shift, self.logs)
