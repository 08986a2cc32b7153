"""How many neurons one ReLU layer needs for a function of one input.

Each ReLU bends the output at one point at most, so n neurons make at most n + 1 straight pieces.
A network that is within a tolerance of some samples therefore splits them into at most n + 1 runs,
each within the tolerance of a line. Taking the longest possible run each time gives the fewest.
The pieces are not asked to meet, and nothing is asked between the samples: both can only lower the
count, so it is a true bound.
"""

from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from uat.core.checks import UatError, positive

Point = tuple[float, float]


def fewest_relu_neurons(x: ArrayLike, y: ArrayLike, tolerance: float) -> int:
    """No network with one ReLU layer of fewer neurons is within `tolerance` of every sample."""
    return _count_runs(*_gates(x, y, positive("tolerance", tolerance))) - 1


def _gates(x: ArrayLike, y: ArrayLike, tolerance: float) -> tuple[list[float], ...]:
    """For each distinct x, in rising order, the lowest and highest value that a fit may have."""
    x, y = np.ravel(x).astype(float), np.ravel(y).astype(float)
    if len(x) != len(y) or not len(x) or not np.isfinite([x, y]).all():
        raise UatError(
            f"The lower bound was given {len(x)} values of x and {len(y)} of y. "
            "It takes one finite input and one finite output for each sample."
        )
    order = np.argsort(x)
    distinct, starts = np.unique(x[order], return_index=True)
    # Rounding must never break a run that exists.
    slack = tolerance + 16 * np.finfo(float).eps * (np.abs(y).max() + tolerance)
    low = np.maximum.reduceat(y[order], starts) - slack
    high = np.minimum.reduceat(y[order], starts) + slack
    if (low > high).any():
        raise UatError(
            f"No function is within {tolerance:g} of all the samples at "
            f"x={distinct[np.argmax(low - high)]:g}. Give a larger tolerance."
        )
    return distinct.tolist(), low.tolist(), high.tolist()


def _count_runs(xs: list[float], lows: list[float], highs: list[float]) -> int:
    """One pass: a run goes on while some line passes all its gates."""
    runs = 1
    rising, falling = _SteepestLine(), _SteepestLine()  # the second sees the gates upside down
    for x, low, high in zip(xs, lows, highs, strict=True):
        if rising.passes_under(x, low) or falling.passes_under(x, -high):
            runs += 1
            rising, falling = _SteepestLine(), _SteepestLine()
        rising.add_gate(x, low, high)
        falling.add_gate(x, -high, -low)
    return runs


class _SteepestLine:
    """Of the lines through all gates so far, the one that is highest to their right.

    It rests on the convex hull of the gates' lower ends, at `hull[0]`. That point only ever moves
    right, so a gate costs constant time on average.
    """

    def __init__(self) -> None:
        self.hull: deque[Point] = deque()
        self.slope = np.inf

    def passes_under(self, x: float, y: float) -> bool:
        return bool(self.hull) and self.slope < _slope(self.hull[0], (x, y))

    def add_gate(self, x: float, low: float, high: float) -> None:
        hull, bottom, top = self.hull, (x, low), (x, high)
        if hull and _slope(hull[0], top) < self.slope:
            while len(hull) > 1 and _slope(hull[1], top) <= _slope(hull[0], top):
                hull.popleft()
            self.slope = _slope(hull[0], top)
        while len(hull) > 1 and _slope(hull[-2], hull[-1]) <= _slope(hull[-1], bottom):
            hull.pop()
        hull.append(bottom)


def _slope(left: Point, right: Point) -> float:
    return (right[1] - left[1]) / (right[0] - left[0])
