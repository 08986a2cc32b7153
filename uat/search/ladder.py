"""`best` walks a fixed ladder of sizes, block by block: down from a roomy network, then up from
the winner below. Nothing here sees a target's name, or the test data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uat.core.grid import Key
from uat.jobs.job import Job, Parent, Trained
from uat.models.network import Network
from uat.models.params import layers_of
from uat.search.base import Entrant, Ledger, Search, finished
from uat.search.deeper import deepened
from uat.search.descent import descend
from uat.search.mlp_starts import MlpStarts, entrant
from uat.search.race import Race
from uat.search.shallow_starts import ShallowStarts
from uat.search.shapes import block_of, rungs, with_more
from uat.search.starts import Starts
from uat.solvers.base import CONVERGED, Fit


def climbs(job: Job, first: Key, budgets: Sequence[int], ledger: Ledger) -> Iterator[Search[None]]:
    """One for each curve and seed. Only in a masked model is a network a part of a wider one, so
    any other model's widths are searched each by itself."""
    if job.recipe.model.is_masked:
        yield Climb(job, first, ledger, rungs(job)).through(budgets)
    else:
        yield from (Climb(job, first, ledger, iter(())).through([budget]) for budget in budgets)


class Climb:
    def __init__(self, job: Job, first: Key, ledger: Ledger, rungs: Iterator[int]) -> None:
        self._job, self._first, self._ledger, recipe = job, first, ledger, job.recipe
        kind: Any = MlpStarts if recipe.model.is_mlp else Starts
        if recipe.model.is_shallow(recipe.depth, (first.activation,)):
            kind = ShallowStarts
        self._starts: Starts = kind(job, first)
        self._floor = job.problem.rounding_floor(recipe.dtype)
        self._rungs, self._next = rungs, next(rungs, np.inf)
        self._passed: list[int] = []
        self._made: dict[int, Trained] = {}
        self._descent: tuple[range, list[Entrant]] = range(0), []
        self._shallower: Climb | None = None

    def through(self, budgets: Sequence[int]) -> Search[None]:
        """Train what is missing. Budgets between two rungs build on the lower, and feed nothing."""
        for budget in budgets:
            if self._ledger.wants(key := self._first._replace(budget=budget)):
                yield from self._up_to(budget)
                if budget not in self._made and self._ledger.wants(key):
                    yield from self._train(key)

    def _up_to(self, budget: int) -> Search[None]:
        while self._next <= budget:
            if not self._ledger.has(key := self._first._replace(budget=self._next)):
                if not self._ledger.wants(key):
                    return
                yield from self._train(key)
            self._passed.append(key.budget)
            self._next = next(self._rungs)

    def _within(self, budget: int) -> Trained | None:
        """The winner of the highest rung that has been passed and that the budget holds."""
        rung = max((rung for rung in self._passed if rung <= budget), default=None)
        if rung is None:
            return None
        network = self._made.get(rung) or self._ledger.load(self._first._replace(budget=rung))
        return None if network.status == "diverged" else network

    def _train(self, key: Key) -> Search[None]:
        job, below = self._job, self._within(key.budget)
        parent = self._parent(below)
        known = [it for it in (self._carried(key, below),) if it]
        if not (known and known[0].errors.val_rmse <= self._floor):
            known += yield from self._deepened(key)
        entrants: list[Entrant] = []
        has_room = not below or self._has_room(below, key.budget)
        if has_room and not any(it.errors.val_rmse <= self._floor for it in known):
            entrants = yield from self._finalists(key, parent)
            best = min(entrants, key=lambda it: job.score(self._network(it)))
            known.append(self._finished(key, best))
        winner = min(known, key=lambda it: job.score(self._network(it), it.errors))
        if winner.errors.val_rmse <= self._floor:
            winner = winner._replace(status="converged")
        # Until a fit has the target's shape, a constant has about as low a maximum error, and
        # nothing grows from that. So the line of descent stays with least squares.
        heirs = [*filter(None, [parent]), *entrants]
        heir = min(heirs, key=lambda it: job.validation_rmse(self._network(it)), default=None)
        is_own = heir is None or heir.params is winner.params
        self._made[key.budget] = winner._replace(
            parent=None if is_own or not heir else Parent(heir.hidden, heir.params)
        )
        self._ledger.add([self._made[key.budget]])

    def _has_room(self, below: Trained, budget: int) -> bool:
        job = self._job
        return job.hidden(budget) != job.hidden(below.key.budget) or job.recipe.depth > 1

    def _network(self, it: Entrant | Trained) -> Any:
        return self._job.network(self._first.activation, it.hidden, it.params)

    def _parent(self, below: Trained | None) -> Entrant | None:
        if below is None:
            return None
        hidden, params = below.parent or (below.hidden, below.params)
        error = self._job.validation_rmse(self._job.network(below.key.activation, hidden, params))
        return Entrant("carried", hidden, Fit(params, error=error))

    def _carried(self, key: Key, below: Trained | None) -> Trained | None:
        """The very same function, so it keeps the errors that were measured."""
        if below is None:
            return None
        hidden = self._stored_shape(below.hidden, key)
        params = self._starts.widened(below.params, below.hidden, hidden)
        return params and below._replace(key=key, params=params, hidden=hidden, method="carried")

    def _stored_shape(self, hidden: tuple[int, ...], key: Key) -> tuple[int, ...]:
        """A width is filled with silent neurons. A budget need not be spent."""
        return self._job.hidden(key.budget) if self._job.recipe.axis == "width" else hidden

    def _finished(self, key: Key, best: Entrant) -> Trained:
        hidden, fit = self._stored_shape(best.hidden, key), best.fit
        if hidden != best.hidden:
            fit = fit._replace(params=self._starts.widened(best.params, best.hidden, hidden))
        return finished(self._job, key, hidden, fit, best.method)

    def _deepened(self, key: Key) -> Search[list[Trained]]:
        """The winner with a layer less, so that a layer more is never worse."""
        job, recipe = self._job, self._job.recipe
        if not recipe.model.is_mlp or recipe.layers or recipe.depth == 1:
            return []
        if self._shallower is None:
            other = Job(job.problem, replace(recipe, depth=recipe.depth - 1))
            self._shallower = Climb(other, self._first, self._ledger.of(other), rungs(other))
        least = (job.problem.outputs,) * recipe.depth
        budget = key.budget - job.budget_of(least) + self._shallower._job.budget_of(least[1:])
        yield from self._shallower._up_to(budget)
        if (shallower := self._shallower._within(budget)) is None:
            return []
        hidden = (*shallower.hidden, 1)
        while job.budget_of(larger := with_more(hidden, recipe.depth - 1)) <= key.budget:
            hidden = larger
        layers = layers_of(shallower.params)
        largest = np.abs(Network(layers, key.activation).predict(job.rows[0].x)).max()
        deeper = entrant("deepened", deepened(layers, hidden[-1], key.activation, largest, recipe.dtype))
        return [self._finished(key, deeper._replace(fit=deeper.fit._replace(status=CONVERGED)))]

    def _finalists(self, key: Key, parent: Entrant | None) -> Search[list[Entrant]]:
        job, hidden = self._job, self._job.hidden(key.budget)
        block = block_of(job.recipe.width_of(job.hidden(key.budget - 1)) + 1 if key.budget > job.least_budget else 1)
        if self._descent[0] != block:
            low = job.budget_of(job.recipe.equal_layers(block[0] - 1)) if block[0] > 1 else 0
            rng = np.random.default_rng([key.seed, block[-1], 0, 1])
            found = yield from descend(
                job, key, self._starts, block, self._parent(self._within(low)), rng
            )
            self._descent = block, found
        within = [it for it in self._descent[1] if job.budget_of(it.hidden) <= key.budget]
        descended = sorted(within, key=lambda it: it.error)[:1]
        rng = np.random.default_rng([key.seed, key.budget])
        race = Race.at(job, key, hidden)
        return (yield from race.finalists(self._starts, key.budget, parent, descended, rng))
