"""One output of a function along a straight line, and the broken lines that stay near it.

All is in a network's own units, since it is there that a ReLU network's pieces are straight.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from jaxtyping import Float

from uat.models.scaling import Scaling
from uat.problems.problem import Problem, stacked
from uat.proofs.pieces import Gate, Line, fewest_pieces
from uat.proofs.suspects import suspects_of

Places = Float[np.ndarray, " places"]

_EPS = float(np.finfo(float).eps)
_ROUNDINGS = 16  # of the values, by which a gate is widened: rounding must never end a piece
# Between gates the function is straight to this share of their height, which takes some 40 gates a
# piece, and misses about as small a share of the pieces.
_STRAIGHT = 5e-4
MANY_GATES = 1 << 16  # they take about half a second to pass
_BETWEEN = np.linspace(0, 1, 13)[1:-1]  # of a gap that gets a closer look
_FINEST = 2.0**-40  # of a place's size or the section's length: rounding must not disorder gates
_LONGEST_STEP = 16  # down from a tolerance that is met: a far smaller one takes many more gates
_SETTLED = 1.001  # the least error is sought to this factor


@dataclass(frozen=True)
class Section:
    values: Callable[[Places], Places]  # in the user's units, and NaN where they are not known
    places: Places  # where to look first, rising
    scaled: Callable[[Places], Places]  # takes values to the network's units
    is_relative: bool = False

    @classmethod
    def of_one_input(
        cls, problem: Problem, scalings: tuple[Scaling, Scaling], output: int, is_relative: bool
    ) -> "Section":
        """Without the function itself, only its noise-free samples are known."""
        x, y = stacked(problem.probes, suspects_of(problem))
        places, rows = np.unique(scalings[0].apply(x)[:, 0], return_index=True)
        function, swamped = problem.function, problem.landmarks.swamped

        def values(at: Places) -> Places:
            x = np.clip(scalings[0].undo(at[:, None]), *np.ravel(problem.domain or ()))
            if function:
                found = function(x)[:, output]
            else:
                found = np.where(
                    np.isin(at, places), np.interp(at, places, y[rows, output]), np.nan
                )
            return np.where(((swamped[:, 0] < x) & (x < swamped[:, 1])).any(axis=1), np.nan, found)

        return cls(values, places, column_scaling(scalings[1], output), is_relative)

    def pieces(self, tolerance: float) -> Iterator[Line]:
        gates = self.gates(tolerance)

        def between(left: float, right: float) -> list[Gate]:
            if right - left < self._finest * len(_BETWEEN) or len(gates) > MANY_GATES:
                return []
            return _listed(self._gates_at(left + (right - left) * _BETWEEN, tolerance))

        return fewest_pieces(gates, between)

    def gates(self, tolerance: float) -> list[Gate]:
        """They are closest together where the function bends most."""
        return _listed(_thinned(self._refined(tolerance)))

    def closest(self, most: int) -> list[Line]:
        """The broken line of at most so many pieces that has the least maximum error."""
        high = 1.0 if self.is_relative else self._size
        low, best = high * _EPS, list(self.pieces(high))
        while high > _SETTLED * low:
            middle = max(low * (high / low) ** 0.5, high / _LONGEST_STEP)
            if len(lines := list(islice(self.pieces(middle), most + 1))) <= most:
                high, best = middle, lines
            else:
                low = middle
        return best

    @cached_property
    def _size(self) -> float:
        return float(np.fmax.reduce(np.abs(self.values(self.places)), initial=0)) or 1.0

    @property
    def _finest(self) -> float:
        return _FINEST * max(-self.places[0], self.places[-1], self.places[-1] - self.places[0])

    @np.errstate(all="ignore")
    def _gates_at(self, places: Places, tolerance: float) -> Float[np.ndarray, "3 gates"]:
        values = self.values(places)
        sizes = np.abs(values) if self.is_relative else np.fmax(np.abs(values), self._size)
        room = tolerance * (sizes if self.is_relative else 1)
        room = room + _ROUNDINGS * _EPS * (sizes + room)
        low, high = np.fmax(self.scaled(values - room), -np.inf), self.scaled(values + room)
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
