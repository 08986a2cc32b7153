"""The affine map between the user's units and the units that a network trains in."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float


class Scaling(NamedTuple):
    shift: Float[np.ndarray, " columns"]
    scale: Float[np.ndarray, " columns"]

    @classmethod
    def identity(cls, columns: int) -> "Scaling":
        return cls(np.zeros(columns), np.ones(columns))

    @classmethod
    def fit(cls, values: Float[np.ndarray, "points columns"], method: str) -> "Scaling":
        """standard: mean 0 and deviation 1. minmax: onto [0, 1]. none: unchanged."""
        if method == "none":
            return cls.identity(values.shape[1])
        low, span = values.min(axis=0), np.ptp(values, axis=0)
        constant = span == 0
        span = np.where(constant, 1.0, span)
        if method == "minmax":
            return cls(low, span)
        unit = (values - low) / span  # squares of the raw values could overflow
        return cls(low + span * unit.mean(axis=0), np.where(constant, 1.0, span * unit.std(axis=0)))

    def inverse(self) -> "Scaling":
        return Scaling(-self.shift / self.scale, 1 / self.scale)

    def astype(self, dtype: Any) -> "Scaling":
        return Scaling(self.shift.astype(dtype), self.scale.astype(dtype))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values - self.shift) / self.scale

    def undo(self, values: np.ndarray) -> np.ndarray:
        return values * self.scale + self.shift
