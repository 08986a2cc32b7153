"""The policy of `best` at one width: race many starts, vary the leader, and keep the networks
with the least validation error. Nothing here sees a target's name, or the test data."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import tee
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from uat.models.params import Params
from uat.search.base import Search
from uat.search.fitter import Fitter
from uat.search.starts import FRESH, Starts
from uat.solvers.base import STEP_LIMIT, Fit

_FIRST_LEG = 15  # steps that every start gets
_LEG = 30  # steps between later cuts
_CUT = 3  # one in so many goes on after a leg, and one in so many of the breadth is a variation
# For each so much breadth there is a round of variations, and a round may gain nothing.
_BREADTH_PER_ROUND, _BREADTH_PER_MISS = 4, 10
_NEW_MINIMUM = 0.999  # of the leader's error: above this, a rival has only found the same again
_GAIN = 0.8  # over the breadth, the share of its error that more work should take off a fit
_HORIZON = 5  # times the breadth squared, the steps in which a fit must be set to catch up


class Entrant(NamedTuple):
    method: str
    fit: Fit

    @property
    def error(self) -> float:
        return self.fit.error

    def continued(self, leg: Fit) -> "Entrant":
        return Entrant(self.method, self.fit.then(leg))


@dataclass(frozen=True)
class Race:
    starts: Starts
    fitter: Fitter
    breadth: int  # about the number of starts; patience grows with it too
    steps: int  # the most for one fit
    floor: float  # an error at which rounding leaves nothing to gain

    def finalists(
        self, width: int, previous: Params | None, rng: Generator
    ) -> Search[list[Entrant]]:
        """The few networks among which the winner of this width is."""
        field = yield from self._run(self.starts.first(width, previous, self.breadth, rng))
        misses = 0
        for _ in range(self.breadth // _BREADTH_PER_ROUND):
            leader, count = field[0], max(2, self.breadth // _CUT)
            if not self.floor < leader.error < math.inf:
                break
            variations = self.starts.next(leader.fit.params, width, count, rng)
            rivals = yield from self._run(variations, to_beat=leader.error)
            field = [it for it in rivals if it.error < _NEW_MINIMUM * leader.error] + field
            misses += field[0].error > self._worthwhile * leader.error
            if misses > self.breadth // _BREADTH_PER_MISS:
                break
        field = field[: 1 + (self.breadth > _BREADTH_PER_ROUND)]
        legs = yield from self.fitter.finish([it.fit.params for it in field], self.steps)
        return field + list(map(Entrant.continued, field, legs))

    @property
    def _worthwhile(self) -> float:
        """More work is spent on a fit only if it should cut the error by this factor."""
        return 1 - _GAIN / (self.breadth + 0.5)

    def _run(
        self, starts: Iterable[tuple[str, Params]], to_beat: float = math.inf
    ) -> Search[list[Entrant]]:
        """After each leg only the leaders go on, and only if they can still catch up."""
        entrants: Iterable[Entrant] = (Entrant(name, Fit(params)) for name, params in starts)
        done: list[Entrant] = []
        left = self.steps
        while entrants and left:
            steps = min(_FIRST_LEG if left == self.steps else _LEG, left)
            entrants, feed = tee(entrants)
            legs = yield from self.fitter.explore((entrant.fit.params for entrant in feed), steps)
            left -= steps
            runs = [
                (it.continued(leg), _pace(leg, steps))
                for it, leg in zip(entrants, legs, strict=True)
            ]
            runs.sort(key=lambda run: run[0].error)
            to_beat, horizon = min(to_beat, runs[0][0].error), min(left, _HORIZON * self.breadth**2)
            running: list[Entrant] = []
            for entrant, pace in runs:
                hopeful = pace**_LEG < self._worthwhile and entrant.error * pace**horizon <= to_beat
                # Heirs of the last winner start far ahead, so one place is kept for a newcomer.
                is_first_fresh = entrant.method in FRESH and not any(
                    other.method in FRESH for other in running
                )
                placed = len(running) < max(2, len(runs) // _CUT) or is_first_fresh
                goes_on = hopeful and placed and to_beat > self.floor
                (running if goes_on else done).append(entrant)
            entrants = running
        return sorted([*done, *entrants], key=lambda entrant: entrant.error)


def _pace(leg: Fit, steps: int) -> float:
    """The factor by which one step cut the validation error, in the second half of a leg."""
    step, _, error = np.nan_to_num(leg.history, nan=np.inf).T
    halfway = error[step <= steps / 2].min()
    if leg.status != STEP_LIMIT or not 0 < halfway < np.inf:
        return 1.0
    return float(error.min() / halfway) ** (2 / steps)
