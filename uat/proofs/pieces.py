"""The broken line of fewest pieces through a row of gates, in linear time (after Imai and Iri).

A piece goes on while some line passes all its gates. Say that the steepest such line, L, last
touches the top of gate p and then passes under gate j. Any broken line through the gates must cross
L between those two, and on a later piece. So the next piece need only keep under the tops from p
to j, and then pass whole gates again. No broken line has fewer pieces, and the lines L make one.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

Point = tuple[float, float]
Gate = tuple[float, float, float]  # x, and the lowest and highest value there

_CLOSER_LOOKS = 2  # at the gap in which a piece ends, since a loss there passes to all later ones


class Line(NamedTuple):
    x: float
    y: float
    slope: float

    def at(self, x: float) -> float:
        return self.y + self.slope * (x - self.x)


def fewest_pieces(
    gates: list[Gate], between: Callable[[float, float], list[Gate]] = lambda *_: []
) -> Iterator[Line]:
    """The gates have rising x. `between` gives more of them, strictly between two places."""
    ahead = [(gate, _CLOSER_LOOKS) for gate in reversed(gates)]
    passed: list[Gate] = []
    rising, falling = _SteepestLine(), _SteepestLine()  # the second sees the gates upside down
    while ahead:
        gate, looks = ahead.pop()
        x, low, high = gate
        is_under = rising.passes_under(x, low)
        if is_under or falling.passes_under(x, -high):
            if looks:
                ahead += [(it, looks - 1) for it in reversed([*between(passed[-1][0], x), gate])]
                continue
            ended, sign = (rising, 1) if is_under else (falling, -1)
            yield ended.line(sign)
            rising, falling = _SteepestLine(), _SteepestLine()
            for place, bottom, top in passed:
                if place >= ended.last_touch:
                    (falling if is_under else rising).add_bottom(
                        place, -top if is_under else bottom
                    )
            passed = []
        rising.add_gate(x, low, high)
        falling.add_gate(x, -high, -low)
        passed.append(gate)
    yield _middle([it.line(sign) for it, sign in ((rising, 1), (falling, -1)) if it.is_held])


def _middle(lines: list[Line]) -> Line:
    if not lines:
        return Line(0.0, math.nan, 0.0)
    first, last = lines[0], lines[-1]
    return Line(first.x, (first.y + last.at(first.x)) / 2, (first.slope + last.slope) / 2)


class _SteepestLine:
    """Of the lines through all gates so far, the one that is highest to their right.

    It rests on the convex hull of the gates' bottoms, at `hull[0]`. That point only ever moves
    right, so a gate costs constant time on average.
    """

    def __init__(self) -> None:
        self.hull: deque[Point] = deque()
        self.slope = self.last_touch = math.inf

    @property
    def is_held(self) -> bool:
        return self.slope < math.inf

    def line(self, sign: int) -> Line:
        x, y = self.hull[0]
        return Line(x, sign * y, sign * self.slope)

    def passes_under(self, x: float, y: float) -> bool:
        return bool(self.hull) and self.slope < _slope(self.hull[0], (x, y))

    def add_gate(self, x: float, low: float, high: float) -> None:
        hull, top = self.hull, (x, high)
        if hull and _slope(hull[0], top) < self.slope:
            while len(hull) > 1 and _slope(hull[1], top) <= _slope(hull[0], top):
                hull.popleft()
            self.slope, self.last_touch = _slope(hull[0], top), x
        self.add_bottom(x, low)

    def add_bottom(self, x: float, low: float) -> None:
        hull, bottom = self.hull, (x, low)
        if low > -math.inf:
            while len(hull) > 1 and _slope(hull[-2], hull[-1]) <= _slope(hull[-1], bottom):
                hull.pop()
            hull.append(bottom)


def _slope(left: Point, right: Point) -> float:
    return (right[1] - left[1]) / (right[0] - left[0])
