"""Arrays of closed intervals, rounded outwards. An end may be infinite, and is never NaN.

Sums and zeros stay exact, so that a piece which begins at the domain's end is not taken for two.
"""

from typing import Any, NamedTuple

import numpy as np


class Interval(NamedTuple):
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def around(cls, middle: Any, radius: Any) -> "Interval":
        return cls(-_sum_up(-middle, radius), _sum_up(middle, radius))

    @property
    def size(self) -> np.ndarray:
        """The largest absolute value."""
        return np.maximum(-self.low, self.high)

    @property
    def least_size(self) -> np.ndarray:
        return np.maximum(np.maximum(self.low, -self.high), 0)

    def negated(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def plus(self, other: "Interval") -> "Interval":
        return Interval(-_sum_up(-self.low, -other.low), _sum_up(self.high, other.high))

    def times(self, other: "Interval") -> "Interval":
        a, b = np.array([(mine, its) for mine in self for its in other]).swapaxes(0, 1)
        return Interval(-_product_up(-a, b).max(axis=0), _product_up(a, b).max(axis=0))

    def within(self, other: "Interval") -> "Interval":
        return Interval(np.maximum(self.low, other.low), np.minimum(self.high, other.high))


EVERYTHING = Interval(np.array(-np.inf), np.array(np.inf))


def _sum_up(a: Any, b: Any) -> np.ndarray:
    """Knuth's two-sum gives the rounding error exactly."""
    total = a + b
    part = total - a
    error = (a - (total - part)) + (b - part)
    return np.where(error <= 0, total, np.fmin(np.nextafter(total, np.inf), np.inf))


def _product_up(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    above = np.nextafter(a * b, np.inf)
    return np.where((a == 0) | (b == 0), 0.0, above)
