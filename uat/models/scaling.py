"""The map between the user's units and the units that a network trains in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from uat.core.checks import keep
from uat.models.params import Layers
from uat.problems.domain import on_columns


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

    def apply(self, values: Any) -> Any:
        return (on_columns("log", values, self.logs) - self.shift) / self.scale

    def undo(self, values: Any) -> Any:
        return on_columns("exp", values * self.scale + self.shift, self.logs)


def folded(layers: Layers, x: Scaling | None, y: Scaling | None) -> Layers:
    """An MLP's layers with the shifts and scales of its inputs and outputs multiplied in."""
    layers = list(layers)
    if x is not None:
        kernel = layers[0][0] / x.scale[:, None]
        layers[0] = kernel, layers[0][1] - x.shift @ kernel, *layers[0][2:]
    if y is not None:
        layers[-1] = layers[-1][0] * y.scale[None], layers[-1][1] * y.scale + y.shift
    return layers
