"""`best` searches a fixed ladder of sizes side by side. Nothing here sees a target's name, or the
test data.

A size builds on pruning descents and on a size some way below it, so its neighbours need not wait
for each other. What builds on what is fixed, and so a result does not depend on timing.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.jobs.trained import Parent, Trained
from uat.models.network import Predictor
from uat.search.base import Candidate, Fork, Ledger, Search, Shared, finished, together
from uat.search.broken_lines import has_broken_lines
from uat.search.deeper import deepened
from uat.search.descent import descend, overshoot
from uat.search.finish import winner
from uat.search.race import Race
from uat.search.shapes import blocks_through, lagging, rungs, shallower
from uat.search.sides import SkipStarts
from uat.search.stairs import has_stairs
from uat.search.starts import starts_for
from uat.search.tuning import TUNING
from uat.solvers.base import Fit


def climbs(job: Job, first: Key, budgets: Sequence[int], ledger: Ledger) -> Iterator[Search[None]]:
    """One for each curve and seed. Only in a masked model is a network a part of a wider one, so
    any other model's widths are searched each by itself."""
    if job.recipe.model.is_masked:
        yield Climb(job, first, ledger, budgets[-1]).through(budgets)
    else:
        yield from (Climb(job, first, ledger, 0).through([budget]) for budget in budgets)


class _Fitted(NamedTuple):
    """By least squares. Until a fit has the target's shape, a constant has about as low a maximum
    error, and nothing grows from that. So under any objective these are the parents."""

    field: list[Candidate]  # of this size, best first
    best: Candidate | None  # of those, and of all smaller sizes


class Climb:
    """Through the rungs up to `top`."""

    def __init__(self, job: Job, first: Key, ledger: Ledger, top: int) -> None:
        self._job, self._first, self._ledger, self._top = job, first, ledger, top
        self._starts = starts_for(job, first)
        self._skip_starts = SkipStarts.of(job, first)
        self._rungs = list(takewhile(lambda rung: rung <= top, rungs(job)))
        self._passed = 0  # of them
        self._made: dict[int, Trained] = {}
        self._shared: dict[Any, Shared[Any]] = {}
        self._last = np.inf  # no larger budget needs a search

    def through(self, budgets: Sequence[int]) -> Search[None]:
        """Train what is missing. Budgets between two rungs build on the lower, and feed nothing."""
        ledger = self._ledger
        keys = list(filter(ledger.wants, map(self._key, budgets)))
        yield Fork([], self._ahead([key.budget for key in keys]))
        for key in filter(ledger.wants, keys):
            below = yield from self._up_to(key.budget)
            if key.budget in self._made or not ledger.wants(key):
                continue
            if below and not self._is_new(key.budget):
                ledger.add([(yield from self._held(key.budget)) or below._replace(key=key)])
            else:
                yield from self._train(key)
        self._end()

    def _key(self, budget: int) -> Key:
        return self._first._replace(budget=budget)

    def _rung_within(self, budget: int) -> int:
        """0 if there is none."""
        return [0, *self._rungs][bisect_right(self._rungs, budget)]

    def _is_new(self, budget: int) -> bool:
        """Whether it holds larger layers than the rung below it."""
        rung, hidden = self._rung_within(budget), self._job.shapes.hidden
        return rung in (0, budget) or hidden(rung) != hidden(budget)

    def _ahead(self, budgets: Sequence[int]) -> list[Shared[Any]]:
        """The searches that these budgets may need. Idle cores begin them, though a tolerance or
        rounding may end the curve first."""
        top = max(budgets, default=0)
        sizes = {*(rung for rung in self._rungs if rung <= top), *filter(self._is_new, budgets)}
        missing = [it for it in sorted(sizes) if not self._ledger.has(self._key(it))]
        ahead = [self._once(self._finished, it) for it in missing]
        if missing and self._shallower:
            climb, price = self._shallower
            ahead += climb._ahead([*filter(None, [climb._rung_within(top - price)])])
        return ahead

    def _end(self) -> None:
        self._last = 0
        if self._shallower:
            self._shallower[0]._end()

    def _once(self, stage: Callable[..., Search[Any]], budget: int, *more: Any) -> Shared[Any]:
        order = [self._descended, self._raced, self._fitted, self._finished].index(stage)
        # A descent is one long chain, so it begins ahead of the sizes just below its foot.
        turn = lagging(self._job, budget) if stage == self._descended else budget
        rank = turn, self._job.recipe.depth, order, budget
        new = Shared(stage(budget, *more), rank, lambda: budget <= self._last)
        return self._shared.setdefault(rank, new)

    # The winners are chosen and stored in order.

    def _up_to(self, budget: int) -> Search[Trained | None]:
        for rung in self._rungs[self._passed : bisect_right(self._rungs, budget)]:
            if not self._ledger.has(key := self._key(rung)):
                if not self._ledger.wants(key):
                    return None
                yield from self._train(key)
            self._passed += 1
        return self._winner_within(budget)

    def _winner_within(self, budget: int) -> Trained | None:
        if not (rung := self._rung_within(budget)):
            return None
        network = self._made.get(rung) or self._ledger.load(self._key(rung))
        return None if network.status == "diverged" else network

    def _held(self, budget: int) -> Search[Trained | None]:
        """The best network that a budget holds without a search of its own. Between two rungs
        that may be a deepened one, whose layers are far from equal."""
        key, below = self._key(budget), (yield from self._up_to(budget))
        if below is None or below.key == key:
            return below
        deeper = (
            [] if self._is_exact(below) else (yield from self._deepened(key, self._score(below)))
        )
        return min([below._replace(key=key), *deeper], key=self._score)

    def _is_exact(self, network: Trained) -> bool:
        """Whether rounding leaves nothing to gain."""
        job = self._job
        floor = job.loss.floor * (TUNING.stalled if network.method == "carried" else 1)
        peak = network.errors.max_error / TUNING.peak if job.scorer.seeks_worst else 0
        return max(network.errors.val_rms_residual, peak) <= floor

    def _train(self, key: Key) -> Search[None]:
        below = self._winner_within(key.budget - 1)
        rivals = [it for it in [below and self._filling(key, below, "carried")] if it]
        best: Any = None
        if below and self._is_exact(below):
            self._end()
            rivals = rivals or [below._replace(key=key, method="carried")]
        else:
            stages: list[Any] = [self._once(self._finished, key.budget), self._deepened(key)]
            (found, best), deeper = yield from together(stages)
            rivals += [*deeper, found]
        first = min(rivals, key=self._score)
        status = "converged" if self._is_exact(first) else first.status
        parent = best and best.params is not first.params and Parent(best.hidden, best.params)
        self._made[key.budget] = first._replace(status=status, parent=parent or None)
        self._ledger.add([self._made[key.budget]])

    def _network(self, it: Candidate | Parent | Trained) -> Predictor:
        return self._job.network(self._first.activation, it.hidden, it.params)

    def _score(self, it: Trained) -> float:
        return self._job.scorer.score(self._network(it), it.errors)

    def _filling(self, key: Key, network: Trained, method: str) -> Trained | None:
        """The very same function, so it keeps the errors that were measured. A width is filled
        with silent neurons, and any other budget need not be spent."""
        network = network._replace(key=key, method=method)
        hidden = self._job.shapes.hidden(key.budget)
        if self._job.recipe.axis != "width" or network.hidden == hidden:
            return network
        params = self._starts.widened(network.params, network.hidden, hidden)
        if params is None:
            return None
        wider = self._network(network := network._replace(params=params, hidden=hidden))
        errors = network.errors.with_weights_of(wider)
        return network._replace(errors=errors) if self._job.scorer.allows(wider) else None

    @cached_property
    def _shallower(self) -> "tuple[Climb, int] | None":
        if (found := shallower(self._job)) is None:
            return None
        job, price = found
        return Climb(job, self._first, self._ledger.of(job), self._top - price), price

    def _deepened(self, key: Key, to_beat: float = np.inf) -> Search[list[Trained]]:
        """The winner with a layer less, so that a layer more is never worse."""
        if self._shallower is None:
            return []
        job, (climb, price) = self._job, self._shallower
        budget = key.budget - price
        while (network := (yield from climb._held(budget))) and climb._score(network) < to_beat:
            if deeper := deepened(job, key, network):
                hidden, params = deeper
                errors = job.scorer.errors(job.network(key.activation, hidden, params))
                if (old := network.errors).points > 0:  # it trained on the smaller size's points
                    errors = errors._replace(train_rmse=old.train_rmse, points=old.points)
                network = network._replace(params=params, hidden=hidden, errors=errors)
                return [self._filling(key, network, "deepened") or network]
            # A layer that has several values to pass on costs more, and leaves less for the rest.
            budget = climb._job.shapes.budget_of(network.hidden) - 1
        return []

    # The stages of a size's search, from the last to the first. Each runs once.

    def _finished(self, budget: int) -> Search[tuple[Trained, Candidate | None]]:
        """Measured, and with the parent of larger sizes. Lines and stairs are built: no parent."""
        job, key, fitted = self._job, self._key(budget), _Fitted([], None)
        if not (has_broken_lines(job, key.activation) or has_stairs(job, key.activation)):
            [fitted] = yield from together([self._once(self._fitted, budget)])
        trained = finished(job, key, (yield from winner(job, key, fitted.field)))
        return self._filling(key, trained, trained.method) or trained, fitted.best

    def _fitted(self, budget: int) -> Search[_Fitted]:
        """Where the size just below has done better than this one's race, that is grown too."""
        job, key = self._job, self._key(budget)
        if self._ledger.has(key):
            stored = self._ledger.load(key)
            return _Fitted([], self._parent([stored.parent or stored]))
        stages: list[Any] = [self._best_within(budget - 1), self._once(self._raced, budget)]
        below, (parent, field) = yield from together(stages)
        own = self._parent(field)
        race, rng = Race.at(job, key, budget), np.random.default_rng([key.seed, budget, 1])
        to_beat = min(it.error if it else np.inf for it in (parent, own))
        if below and below.error < to_beat and race.room >= TUNING.fewest_starts:
            grown = yield from race.grown(self._starts, budget, below, rng)
            field = grown + field if grown[0].error < field[0].error else field
            own = self._parent(field)
        return _Fitted(
            field, min(filter(None, [below, own]), key=lambda it: it.error, default=None)
        )

    def _best_within(self, budget: int) -> Search[Candidate | None]:
        if not (rung := self._rung_within(budget)):
            return None
        [(_, best)] = yield from together([self._once(self._fitted, rung)])
        return best

    def _parent(self, field: Sequence[Candidate | Parent | Trained]) -> Candidate | None:
        """The first, as a resumed sweep would read it back."""
        error = self._job.scorer.rms_residual(self._network(first := field[0]))
        parent = Candidate("carried", first.hidden, Fit(first.params, error=error))
        return parent if error < np.inf else None

    def _raced(self, budget: int) -> Search[tuple[Candidate | None, list[Candidate]]]:
        """The smaller network that it builds on, and the finalists."""
        job, key, starts, shapes = self._job, self._key(budget), self._starts, self._job.shapes
        blocks = blocks_through(job.recipe.width_of(shapes.hidden(budget)))
        feet = {shapes.budget_of(job.recipe.equal_layers(it[0])): it for it in blocks}
        stages: list[Any] = [self._best_within(lagging(job, budget))]
        stages += [self._once(self._descended, *it) for it in feet.items()]
        ended: list[Any] = yield from together(stages)
        parent, *descents = ended
        within = [it for found in descents for it in found if shapes.budget_of(it.hidden) <= budget]
        pruned = min(within, key=lambda it: it.error, default=None)
        race, rng = Race.at(job, key, budget), np.random.default_rng([key.seed, budget])
        if skip := self._skip_starts:
            relaxed = Race.at(skip.job, key, budget)
            leader, *_ = yield from relaxed.finalists(skip, budget, parent, pruned, rng)
            pruned, *_ = yield from race.run(skip.turned(leader, TUNING.turned_starts))
            race = replace(race, room=race.room * TUNING.skip_share, is_rugged=False)
        field = yield from race.finalists(starts, budget, parent, pruned, rng)
        is_steep = parent and race.floor < field[0].error < parent.error / TUNING.steep
        if is_steep and race.fitter.is_projected and race.leaders > 1:
            [rival] = yield from race.settled([(yield from overshoot(race, starts, field[0], rng))])
            field.insert(int(rival.error >= field[0].error), rival)
        return parent, field

    def _descended(self, foot: int, block: range) -> Search[list[Candidate]]:
        guide = self._best_within(lagging(self._job, foot))
        return descend(self._first, self._skip_starts or self._starts, block, guide)
