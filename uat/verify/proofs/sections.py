"""One output of a function along a straight line, and the broken lines that stay near it.

All is in a network's own units, since it is there that a ReLU network's pieces are straight.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from uat.models.scaling import Scaling
from uat.problems.problem import Problem, stacked
from uat.verify.proofs.suspects import suspects_of

Corner = tuple[float, float, float]  # x, y and the slope that leads there
Gate = tuple[float, float, float]  # x, and the lowest and highest value there

_CLOSER_LOOKS = 2  # at the gap in which a piece ends, since a loss there passes to all later ones

Places = Float[np.ndarray, " places"]
# The least and the greatest that each value can be, in the user's units: NaN if it is unknown.
# The second argument is an error so small that they need be no closer together.
Ranges = Callable[[Places, float], Float[np.ndarray, "2 places"]]

_EPS = float(np.finfo(float).eps)
_ROUNDINGS = 16  # of the values, by which a gate is widened: rounding must never end a piece
# Between gates the function is straight to this share of their height, which takes some 40 gates a
# piece, and overlooks about as small a share of the pieces.
_STRAIGHT = 5e-4
MANY_GATES = 1 << 16  # they take about half a second to pass
_BETWEEN = np.linspace(0, 1, 13)[1:-1]  # of a gap that gets a closer look
_FINEST = 2.0**-40  # of a place's size or the section's length: rounding must not disorder gates
_LONGEST_STEP = 16  # down from a tolerance that is met: a far smaller one takes many more gates
_SETTLED = 1.001  # the least error is sought to this factor


class Piece(NamedTuple):
    x: float
    y: float
    slope: float

    def at(self, x: float) -> float:
        return self.y + self.slope * (x - self.x)


def fewest_pieces(
    gates: list[Gate], between: Callable[[float, float], list[Gate]] = lambda *_: []
) -> Iterator[Piece]:
    """The broken line of fewest pieces through gates of rising x, in linear time (Imai and Iri).
    `between` gives more gates, strictly between two places.

    A piece goes on while some line passes all its gates. Say that the steepest such line, L, last
    touches the top of gate p and then passes under gate j. Any broken line through the gates must
    cross L between those two, and on a later piece. So the next piece need only keep under the tops
    from p to j, and then pass whole gates again. No broken line has fewer pieces, and the lines L
    make one.
    """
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


def _middle(lines: list[Piece]) -> Piece:
    if not lines:
        return Piece(0.0, math.nan, 0.0)
    first, last = lines[0], lines[-1]
    return Piece(first.x, (first.y + last.at(first.x)) / 2, (first.slope + last.slope) / 2)


class _SteepestLine:
    """Of the lines through all gates so far, the one that is highest to their right.

    It rests on the convex hull of the gates' bottoms, at `hull[0]`. That point only ever moves
    right, so a gate costs constant time on average.
    """

    def __init__(self) -> None:
        self.hull: deque[Corner] = deque()
        self.slope = self.last_touch = math.inf

    @property
    def is_held(self) -> bool:
        return self.slope < math.inf

    def line(self, sign: int) -> Piece:
        x, y, _ = self.hull[0]
        return Piece(x, sign * y, sign * self.slope)

    def passes_under(self, x: float, y: float) -> bool:
        return bool(hull := self.hull) and self.slope < (y - hull[0][1]) / (x - hull[0][0])

    def add_gate(self, x: float, low: float, high: float) -> None:
        hull = self.hull
        if hull and (slope := (high - hull[0][1]) / (x - hull[0][0])) < self.slope:
            while len(hull) > 1 and (less := (high - hull[1][1]) / (x - hull[1][0])) <= slope:
                hull.popleft()
                slope = less
            self.slope, self.last_touch = slope, x
        self.add_bottom(x, low)

    def add_bottom(self, x: float, low: float) -> None:
        if low > -math.inf:
            hull, slope = self.hull, math.inf
            while hull:
                last_x, last_y, last_slope = hull[-1]
                if last_slope > (slope := (low - last_y) / (x - last_x)) or len(hull) == 1:
                    break
                hull.pop()
            hull.append((x, low, slope))


@dataclass(frozen=True)
class Section:
    values: Ranges
    places: Places  # where to look first, rising
    scaled: Callable[[Places], Places]  # takes values to the network's units
    is_relative: bool = False

    @classmethod
    def of_one_input(
        cls, problem: Problem, scalings: tuple[Scaling, Scaling], output: int, is_relative: bool
    ) -> "Section":
        """With values as they are computed: to build on, and not to prove with."""
        x, y = stacked(problem.probes, suspects_of(problem))
        places, rows = np.unique(scalings[0].apply(x)[:, 0], return_index=True)
        function, swamped = problem.function, problem.landmarks.swamped

        def values(at: Places, _: float) -> np.ndarray:
            x = np.clip(scalings[0].undo(at[:, None]), *np.ravel(problem.domain or ()))
            if function:
                found = function(x)[:, output]
            else:  # a folder holds only the samples of a Python function
                found = np.where(
                    np.isin(at, places), np.interp(at, places, y[rows, output]), np.nan
                )
            is_swamped = ((swamped[:, 0] < x) & (x < swamped[:, 1])).any(axis=1)
            return np.tile(np.where(is_swamped, np.nan, found), (2, 1))

        return cls(values, places, column_scaling(scalings[1], output), is_relative)

    def pieces(self, tolerance: float) -> Iterator[Piece]:
        gates = self.gates(tolerance)

        def between(left: float, right: float) -> list[Gate]:
            if right - left < self._finest * len(_BETWEEN) or len(gates) > MANY_GATES:
                return []
            return _listed(self._gates_at(left + (right - left) * _BETWEEN, tolerance))

        return fewest_pieces(gates, between)

    def gates(self, tolerance: float) -> list[Gate]:
        """They are closest together where the function bends most."""
        return _listed(_thinned(self._refined(tolerance)))

    def closest(self, most: int) -> list[Piece]:
        """The broken line of at most so many pieces that has the least maximum error."""
        high = 1.0 if self.is_relative else self._size
        low, best = high * _EPS, self._listed_pieces(high)
        while high > _SETTLED * low:
            middle = max(low * (high / low) ** 0.5, high / _LONGEST_STEP)
            if len(lines := self._listed_pieces(middle)) <= most:
                high, best = middle, lines
            else:
                low = middle
        return best

    @cached_property
    def _listed_pieces(self) -> Callable[[float], list[Piece]]:
        """The bisections for neighbouring counts of pieces share most of their tolerances."""
        return cache(lambda tolerance: list(self.pieces(tolerance)))

    @cached_property
    def _size(self) -> float:
        low, high = self.values(self.places, np.inf)
        return float(np.fmax.reduce(np.maximum(low, -high), initial=0)) or 1.0

    @property
    def _finest(self) -> float:
        return _FINEST * max(-self.places[0], self.places[-1], self.places[-1] - self.places[0])

    @np.errstate(all="ignore")
    def _gates_at(self, places: Places, tolerance: float) -> Float[np.ndarray, "3 gates"]:
        least, most = self.values(places, _STRAIGHT * tolerance)
        sizes = np.fmax(np.maximum(-least, most), 0 if self.is_relative else self._size)
        room = tolerance * (sizes if self.is_relative else 1)
        room = room + _ROUNDINGS * _EPS * (sizes + room)
        low, high = np.fmax(self.scaled(least - room), -np.inf), self.scaled(most + room)
        slack = _ROUNDINGS * _EPS * np.abs(high)
        return np.stack([places, low - slack, high + slack])[:, np.isfinite(high)]

    def _refined(self, tolerance: float) -> Float[np.ndarray, "3 gates"]:
        """Gaps are halved for as long as the function is not straight in them."""
        gates = self._gates_at(self.places, tolerance)
        is_new = np.ones(gates.shape[1], bool)
        while is_new.any() and gates.shape[1] <= 2 * MANY_GATES:
            places = gates[0]
            is_open = (is_new[:-1] | is_new[1:]) & (np.diff(places) > self._finest)
            if not is_open.any():
                break
            more = self._gates_at((places[:-1] + np.diff(places) / 2)[is_open], tolerance)
            more = more[:, _strays(more, gates)]
            order = np.argsort(np.r_[places, more[0]], kind="stable")
            gates, is_new = np.hstack([gates, more])[:, order], order >= len(places)
        return gates


def column_scaling(scaling: Scaling, column: int) -> Callable[[Places], Places]:
    return lambda values: scaling.apply(values[:, None] + 0 * scaling.shift)[:, column]


def _strays(gates: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which gates are not in line with the others beside them."""
    places, low, high = gates
    rounding = _ROUNDINGS * _EPS * np.abs(others[2]).max(initial=0)
    bend = np.abs(high - np.interp(places, others[0], others[2]))
    return bend > _STRAIGHT * (high - low) + rounding


def _thinned(gates: np.ndarray) -> np.ndarray:
    """Without those that are in line with the rest."""
    kept = np.unique([0, gates.shape[1] - 1]) if gates.size else np.zeros(0, int)
    while gates.size and (strays := _strays(gates, gates[:, kept])).any():
        gaps = np.unique(np.searchsorted(kept, np.flatnonzero(strays)))
        kept = np.union1d(kept, (kept[gaps - 1] + kept[gaps]) // 2)
    return gates[:, kept]


def _listed(gates: np.ndarray) -> list[Gate]:
    return list(zip(*gates.tolist(), strict=True))
