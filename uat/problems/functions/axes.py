"""Coordinates in which a domain is sampled and searched evenly: some inputs are logarithms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uat.problems.functions.callables import ArrayFunction
from uat.problems.functions.domain import Domain


def on_columns(function: np.ufunc, values: np.ndarray, columns: tuple[int, ...]) -> np.ndarray:
    if columns:
        values = 1.0 * values  # a copy, and no longer of integers
        values[..., columns] = function(values[..., columns])
    return values


@dataclass(frozen=True)
class Axes:
    """A point is in the user's units, and its place is on these axes."""

    domain: Domain
    logs: tuple[int, ...] = ()

    @cached_property
    def box(self) -> Domain:
        """The domain's place."""
        return tuple(zip(*self.places(np.array(self.domain).T).tolist(), strict=True))

    def places(self, points: np.ndarray) -> np.ndarray:
        return on_columns(np.log, points, self.logs)

    def points(self, places: np.ndarray) -> np.ndarray:
        """The ends are met exactly, which exp(log(end)) need not do."""
        if not self.logs:
            return places
        (low, high), (first, last) = np.array(self.domain).T, np.array(self.box).T
        inside = on_columns(np.exp, places, self.logs).clip(low, high)
        return np.where(places <= first, low, np.where(places >= last, high, inside))

    def of_places(self, function: ArrayFunction) -> ArrayFunction:
        return (lambda places: function(self.points(places))) if self.logs else function
