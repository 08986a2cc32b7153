"""A race of starts, which the least validation error wins."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, cycle, islice, tee

import numpy as np
from numpy.random import Generator

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.models.activations import traits
from uat.search.base import Candidate, Search, together
from uat.search.fitter import Fitter
from uat.search.starts import COLD, Starts
from uat.search.tuning import TUNING
from uat.solvers.base import STEP_LIMIT, Fit


@dataclass(frozen=True)
class Race:
    fitter: Fitter
    room: float  # about the number of starts; patience grows with it too
    steps: int  # the most for one fit
    floor: float  # an error at which rounding leaves nothing to gain
    is_rugged: bool  # kinks make many minima, so variations go on for longer

    @classmethod
    def at(cls, job: Job, key: Key, budget: int) -> "Race":
        hidden = job.shapes.hidden(budget)
        fitter, size = Fitter(job, key), job.shapes.parameters(hidden)
        residuals = max(fitter.explored_rows(hidden) * job.loss.terms, TUNING.fewest_residuals)
        affordable = TUNING.work / size / math.sqrt(residuals / TUNING.work_residuals)
        starts = min(size + TUNING.spare_starts, TUNING.most_starts, affordable)
        is_line = len(hidden) == job.problem.inputs == 1  # its knots are placed outright
        is_rugged = traits(key.activation).is_kinked and not (is_line or job.problem.is_table)
        room, steps = job.recipe.effort * starts, job.recipe.optimizer.steps
        return cls(fitter, room, steps, job.loss.floor, is_rugged)

    @property
    def _creeps(self) -> bool:
        """Without projection a precise fit gains too slowly for a race to wait for it."""
        return not (self.fitter.is_projected or self.is_rugged or self.fitter.job.problem.is_table)

    @property
    def leaders(self) -> int:
        return 1 + (self.breadth >= TUNING.breadth_per_variation)

    @property
    def breadth(self) -> int:
        return math.ceil(self.room)

    def finalists(
        self,
        starts: Starts,
        budget: int,
        parent: Candidate | None,
        pruned: Candidate | None,
        rng: Generator,
    ) -> Search[list[Candidate]]:
        """Fits within a budget, best first: of a smaller network, a descent's and cold starts."""
        parents = sorted(filter(None, [parent, pruned]), key=lambda it: it.error)
        leader = next(iter(parents), None)
        if leader and not starts.underfits(leader):  # an underfit's lead says little
            parents = [it for it in parents if it.error <= TUNING.near * leader.error]
        if leader and self._creeps and self.room < TUNING.fewest_starts:
            few = [starts.warm_start(leader, budget, rng)]
            few += starts.cold_starts(budget, None, int(starts.underfits(leader)), rng)
            fields = yield from together([self.settled([it]) for it in few])
            return sorted(chain(*fields), key=lambda it: it.error)
        each, budget_of = self.breadth // TUNING.breadth_per_start, starts.job.shapes.budget_of
        count = max(each, 0 if leader else TUNING.fewest_starts)
        cold_starts = list(starts.cold_starts(budget, leader, count, rng))
        full = [it for it in parents if budget_of(it.hidden) == budget]
        smaller = islice(cycle(it for it in parents if budget_of(it.hidden) < budget), max(1, each))
        warm_starts = (starts.warm_start(it, budget, rng) for it in [*full, *smaller])
        to_beat = leader.error if leader else math.inf
        field = yield from self.run(_ridged(chain(cold_starts, warm_starts), rng), to_beat)
        return (yield from self.settled((yield from self._varied(starts, field, rng))))

    def _varied(
        self, starts: Starts, field: list[Candidate], rng: Generator
    ) -> Search[list[Candidate]]:
        """With those variations of the leader that beat it."""
        failures, patience = 0, self.breadth * (TUNING.rugged if self.is_rugged else 1)
        for _ in range(patience // TUNING.breadth_per_variation):
            leader, count = field[0], max(2, self.breadth // TUNING.cut)
            if not self.floor < leader.error < math.inf:
                break
            variations = (starts.varied(leader, boldness, rng) for boldness in range(count))
            rivals = yield from self.run(_ridged(variations, rng), leader.error)
            field = [it for it in rivals if it.error < TUNING.new_minimum * leader.error] + field
            failures += field[0].error > self.worthwhile * leader.error
            if failures > patience // TUNING.breadth_per_failure:
                break
        return field

    def grown(
        self, starts: Starts, budget: int, parent: Candidate, rng: Generator
    ) -> Search[list[Candidate]]:
        count = max(1, self.breadth // TUNING.breadth_per_start)
        hinted = starts.cold_starts(budget, parent, 0, rng)
        warm_starts = (starts.warm_start(parent, budget, rng) for _ in range(count))
        field = yield from self.run(_ridged(chain(hinted, warm_starts), rng), parent.error)
        return (yield from self.settled(field))

    def settled(self, field: list[Candidate]) -> Search[list[Candidate]]:
        """With the leaders fitted on all rows, and if they creep, for as long as they gain."""
        fitter, leaders, job = self.fitter, field[: self.leaders], self.fitter.job
        if job.has_skip or (job.scorer.seeks_worst and fitter.is_projected):
            return field  # another fit follows
        each, least, most = TUNING.creeping_steps if self._creeps else TUNING.last_steps
        left = min(max(round(each * self.room), least), most)
        is_due = self._creeps or not fitter.has_seen_all_rows(leaders[0])
        while is_due:
            fits = yield [fitter.request(it, left, fitter.all_rows(it.hidden)) for it in leaders]
            before, left = leaders[0].error, left - self.steps
            leaders = sorted(map(Candidate.continued, leaders, fits), key=lambda it: it.error)
            is_due = left > 0 and self.floor < leaders[0].error < TUNING.creeping * before
        return leaders + field[self.leaders :]

    @property
    def worthwhile(self) -> float:
        """More work is spent on a fit only if it should cut the error by this factor."""
        return 1 - TUNING.gain / (self.breadth + 0.5)

    def run(
        self, candidates: Iterable[Candidate], to_beat: float = math.inf
    ) -> Search[list[Candidate]]:
        """Best first. After each round only the leaders go on, and only if they can catch up."""
        done: list[Candidate] = []
        left = self.steps
        while candidates and left:
            steps = min(TUNING.first_round if left == self.steps else TUNING.later_round, left)
            candidates, feed = tee(candidates)
            fits = yield from self.fitter.explore(feed, steps)
            left -= steps
            pairs = zip(candidates, fits, strict=True)
            runs = [(it.continued(fit), _pace(fit, steps)) for it, fit in pairs]
            runs.sort(key=lambda run: run[0].error)
            to_beat = min([to_beat, *(candidate.error for candidate, _ in runs)])
            horizon = min(left, TUNING.horizon * self.breadth**2)
            running: list[Candidate] = []
            for candidate, pace in runs:
                hopeful = pace**TUNING.later_round < self.worthwhile
                hopeful &= candidate.error * pace**horizon <= to_beat
                # Warm starts begin far ahead, so one place is kept for a cold one.
                has_cold = any(it.method in COLD for it in running)
                placed = len(running) < max(2, len(runs) // TUNING.cut)
                placed |= candidate.method in COLD and not has_cold
                goes_on = hopeful and placed and to_beat > self.floor
                (running if goes_on else done).append(candidate)
            candidates = running
        return sorted([*done, *candidates], key=lambda candidate: candidate.error)


def _ridged(starts: Iterable[Candidate], rng: Generator) -> Iterator[Candidate]:
    return (it._replace(ridge=rng.normal()) for it in starts)


def _pace(fit: Fit, steps: int) -> float:
    """The factor by which one step cut the validation error, in the second half of a round."""
    step, error = fit.history[:, 0], np.nan_to_num(fit.pace, nan=np.inf)
    halfway = error[step <= steps / 2].min()
    if fit.status != STEP_LIMIT or not 0 < halfway < np.inf:
        return 1.0
    return float(error.min() / halfway) ** (2 / steps)
