"""The policy of `best` at one width: race many starts, vary the leader, and keep the networks
with the least validation error. Nothing here sees a target's name, or the test data."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import tee
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from uat.models.network import Layers
from uat.search.starts import FRESH, GeneralStarts
from uat.solvers.outcome import Outcome

_HEAT = 15  # steps that every start gets
_LEG = 30  # steps between later cuts


class Fitter(Protocol):
    """Runs fits side by side. Each stops on validation error, and returns its best step."""

    def explore(self, starts: Iterable[Layers], steps: int) -> list[tuple[Outcome, float]]:
        """Least squares, on a sample of the rows if they are many. Also gives the error."""

    def finish(self, starts: Sequence[Layers], steps: int) -> list[Outcome]:
        """The objective itself, on all rows. Empty if exploring has done just that."""


class Entrant(NamedTuple):
    method: str
    outcome: Outcome
    error: float = math.inf

    def continued(self, leg: Outcome, error: float = math.inf) -> "Entrant":
        return Entrant(self.method, self.outcome.then(leg), error)


@dataclass(frozen=True)
class Search:
    starts: GeneralStarts
    fitter: Fitter
    breadth: int  # about the number of starts; patience grows with it too
    steps: int  # the most for one fit
    floor: float  # an error at which rounding leaves nothing to gain

    def finalists(
        self, sizes: tuple[int, ...], previous: Layers | None, rng: Generator
    ) -> list[Entrant]:
        """The few networks among which the winner of this width is."""
        field = self._race(self.starts.first(sizes, previous, self.breadth, rng))
        misses = 0
        for _ in range(self.breadth // 4):
            leader = field[0]
            if not self.floor < leader.error < math.inf:
                break
            variations = self.starts.next(leader.outcome.layers, max(2, self.breadth // 3), rng)
            rivals = self._race(variations, to_beat=leader.error)
            # One that merely finds the leader's minimum again takes no credit for it.
            field = [rival for rival in rivals if rival.error < 0.999 * leader.error] + field
            misses += field[0].error > self._worthwhile * leader.error
            if misses > self.breadth // 10:
                break
        field = field[: 1 + (self.breadth > 4)]
        finished = self.fitter.finish([entrant.outcome.layers for entrant in field], self.steps)
        return field + [field[i].continued(outcome) for i, outcome in enumerate(finished)]

    @property
    def _worthwhile(self) -> float:
        """More work is spent on a fit only if it should cut the error by this factor."""
        return 1 - 0.8 / (self.breadth + 0.5)

    def _race(
        self, starts: Iterable[tuple[str, Layers]], to_beat: float = math.inf
    ) -> list[Entrant]:
        """After each leg only the leaders go on, and only if they can still catch up."""
        # Lazily, so that the first starts are being fitted while the later ones are made.
        entrants: Iterable[Entrant] = (Entrant(name, Outcome.at_start(it)) for name, it in starts)
        done: list[Entrant] = []
        left = self.steps
        while entrants and left:
            steps = min(_HEAT if left == self.steps else _LEG, left)
            entrants, feed = tee(entrants)
            legs = self.fitter.explore((entrant.outcome.layers for entrant in feed), steps)
            left -= steps
            runs = [
                (entrant.continued(outcome, error), _pace(outcome, steps))
                for entrant, (outcome, error) in zip(entrants, legs, strict=True)
            ]
            runs.sort(key=lambda run: run[0].error)
            to_beat, horizon = min(to_beat, runs[0][0].error), min(left, self.breadth**2 * 5)
            running: list[Entrant] = []
            for entrant, pace in runs:
                hopeful = pace**_LEG < self._worthwhile and entrant.error * pace**horizon <= to_beat
                # Heirs of the last winner start far ahead, so one place is kept for a newcomer.
                is_first_fresh = entrant.method in FRESH and not any(
                    other.method in FRESH for other in running
                )
                placed = len(running) < max(2, len(runs) // 3) or is_first_fresh
                goes_on = hopeful and placed and to_beat > self.floor
                (running if goes_on else done).append(entrant)
            entrants = running
        return sorted([*done, *entrants], key=lambda entrant: entrant.error)


def _pace(leg: Outcome, steps: int) -> float:
    """The factor by which one step cut the validation error, in the second half of a leg."""
    step, _, error = np.nan_to_num(leg.history, nan=np.inf).T
    halfway = error[step <= steps / 2].min()
    if leg.status != "step_limit" or not 0 < halfway < np.inf:
        return 1.0
    return float(error.min() / halfway) ** (2 / steps)
