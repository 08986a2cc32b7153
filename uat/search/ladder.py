"""`best` walks a fixed ladder of sizes, block by block: down from a roomy network, then up from
the winner below. Nothing here sees a target's name, or the test data."""

import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.jobs.trained import Parent, Trained
from uat.models.network import Predictor
from uat.search.base import Candidate, Ledger, Search, finished, together
from uat.search.deeper import deepened
from uat.search.descent import descend
from uat.search.race import Race
from uat.search.shapes import blocks_through, rungs, shallower
from uat.search.starts import starts_for
from uat.search.tuning import TUNING
from uat.solvers.base import Fit


def climbs(job: Job, first: Key, budgets: Sequence[int], ledger: Ledger) -> Iterator[Search[None]]:
    """One for each curve and seed. Only in a masked model is a network a part of a wider one, so
    any other model's widths are searched each by itself."""
    if job.recipe.model.is_masked:
        yield Climb(job, first, ledger, rungs(job)).through(budgets)
    else:
        yield from (Climb(job, first, ledger, iter(())).through([budget]) for budget in budgets)


class Climb:
    def __init__(self, job: Job, first: Key, ledger: Ledger, rungs: Iterator[int]) -> None:
        self._job, self._first, self._ledger = job, first, ledger
        self._starts = starts_for(job, first)
        self._rungs, self._next = rungs, next(rungs, sys.maxsize)
        self._passed: list[int] = []
        self._made: dict[int, Trained] = {}
        self._descents: dict[range, list[Candidate]] = {}

    def through(self, budgets: Sequence[int]) -> Search[None]:
        """Train what is missing. Budgets between two rungs build on the lower, and feed nothing."""
        job, ledger = self._job, self._ledger
        for key in filter(ledger.wants, (self._first._replace(budget=it) for it in budgets)):
            below = yield from self._up_to(key.budget)
            if key.budget in self._made or not ledger.wants(key):
                continue
            if below and job.shapes.hidden(below.key.budget) == job.shapes.hidden(key.budget):
                ledger.add([(yield from self._held(key.budget)) or below._replace(key=key)])
            else:
                yield from self._train(key)

    def _up_to(self, budget: int) -> Search[Trained | None]:
        while self._next <= budget:
            if not self._ledger.has(key := self._first._replace(budget=self._next)):
                if not self._ledger.wants(key):
                    return None
                yield from self._train(key)
            self._passed.append(key.budget)
            self._next = next(self._rungs)
        return self._within(budget)

    def _held(self, budget: int) -> Search[Trained | None]:
        """The best network that a budget holds without a search of its own. Between two rungs
        that may be a deepened one, whose layers are far from equal."""
        key, below = self._first._replace(budget=budget), (yield from self._up_to(budget))
        if below is None or below.key == key:
            return below
        deeper = yield from self._deepened(key, self._score(below))
        return min([below._replace(key=key), *deeper], key=self._score)

    def _within(self, budget: int) -> Trained | None:
        """The winner of the highest rung that has been passed and that the budget holds."""
        rung = max((rung for rung in self._passed if rung <= budget), default=None)
        if rung is None:
            return None
        network = self._made.get(rung) or self._ledger.load(self._first._replace(budget=rung))
        return None if network.status == "diverged" else network

    def _train(self, key: Key) -> Search[None]:
        job, below = self._job, self._within(key.budget)
        rivals = [it for it in [below and self._filling(key, below, "carried")] if it]
        pool = [self._parent(below)] if below else []
        floor = job.loss.floor * (TUNING.stalled if below and below.method == "carried" else 1)

        def is_exact(network: Trained) -> bool:
            peak = network.errors.max_error / TUNING.peak if job.scorer.seeks_worst else 0
            return max(network.errors.val_rms_residual, peak) <= floor

        if not any(map(is_exact, rivals)):
            searches: list[Any] = [self._deepened(key), self._searched(key, pool)]
            deeper, (found, pool) = yield from together(searches)
            rivals += [*deeper, found]
        winner = min(rivals, key=self._score)
        status = "converged" if is_exact(winner) else winner.status
        # Until a fit has the target's shape, a constant has about as low a maximum error, and
        # nothing grows from that. So the parents stay those of least squares.
        best = min(pool, key=lambda it: job.scorer.rms_residual(self._network(it)), default=winner)
        parent = None if best.params is winner.params else Parent(best.hidden, best.params)
        self._made[key.budget] = winner._replace(status=status, parent=parent)
        self._ledger.add([self._made[key.budget]])

    def _searched(self, key: Key, pool: list[Candidate]) -> Search[tuple[Trained, list[Candidate]]]:
        """The winner of the race, and all from which the next rung might go on."""
        job, starts = self._job, self._starts
        bar = min((it.error / TUNING.pruned_lead for it in pool), default=np.inf)
        descended = yield from self._descended(key)
        pool = pool + [it for it in descended if it.error < bar or not starts.underfits(it)]
        pool.sort(key=lambda it: it.error)
        parents = [it for it in pool if it.error <= TUNING.near * pool[0].error]
        race, rng = Race.at(job, key, key.budget), np.random.default_rng([key.seed, key.budget])
        found = yield from race.finalists(starts, key.budget, parents, rng)
        best = min(found, key=lambda it: job.scorer.score(self._network(it)))
        trained = finished(job, key, best)
        return self._filling(key, trained, best.method) or trained, pool + found

    def _network(self, it: Candidate | Parent | Trained) -> Predictor:
        return self._job.network(self._first.activation, it.hidden, it.params)

    def _score(self, it: Trained) -> float:
        return self._job.scorer.score(self._network(it), it.errors)

    def _parent(self, below: Trained) -> Candidate:
        parent = below.parent or below
        error = self._job.scorer.rms_residual(self._network(parent))
        return Candidate("carried", parent.hidden, Fit(parent.params, error=error))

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

    def _descended(self, key: Key) -> Search[list[Candidate]]:
        """The best network within the budget that a descent has passed."""
        job, recipe, descents = self._job, self._job.recipe, self._descents
        passed: list[Candidate] = []
        for block in blocks_through(recipe.width_of(job.shapes.hidden(key.budget))):
            if block not in descents:
                below = self._within(job.shapes.budget_of(recipe.equal_layers(block[0])) - 1)
                guide = self._parent(below) if below else None
                descents[block] = yield from descend(job, key, self._starts, block, guide)
            passed += descents[block]
        within = (it for it in passed if job.shapes.budget_of(it.hidden) <= key.budget)
        return sorted(within, key=lambda it: it.error)[:1]

    @cached_property
    def _shallower(self) -> "tuple[Climb, int] | None":
        if (found := shallower(self._job)) is None:
            return None
        job, price = found
        return Climb(job, self._first, self._ledger.of(job), rungs(job)), price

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
                network = network._replace(params=params, hidden=hidden, errors=errors)
                return [self._filling(key, network, "deepened") or network]
            # A layer that has several values to pass on costs more, and leaves less for the rest.
            budget = climb._job.shapes.budget_of(network.hidden) - 1
        return []
