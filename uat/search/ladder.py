"""`best` climbs a fixed ladder of widths, each from the winner below."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from uat.core.grid import Key
from uat.core.objectives import MSE
from uat.jobs.job import Job, Trained
from uat.models.params import Params
from uat.search.base import Ledger, Search, finished
from uat.search.fitter import Fitter
from uat.search.mlp_starts import MlpStarts
from uat.search.race import Race
from uat.search.shallow_starts import ShallowStarts
from uat.search.starts import Starts

_EVERY_WIDTH_UP_TO = 100
_RATIO = 1.25  # of the rungs above that
_START_ROWS = 2048  # that the starts are made from

# The smallest networks have few minima, so they get a few more starts than they have parameters.
_SPARE_STARTS, _MOST_STARTS = 4, 24
# The largest are dear: starts times parameters is held to this on so many rows, and falls with the
# root of the rows. Below the fewest, a step costs about the same.
_BUDGET, _BUDGET_ROWS, _FEWEST_ROWS = 540, 1024, 512


def ladder(top: int) -> Iterator[int]:
    width = 1
    while width <= top:
        yield width
        width = width + 1 if width < _EVERY_WIDTH_UP_TO else math.ceil(width * _RATIO)


def climbs(job: Job, first: Key, budgets: Sequence[int], ledger: Ledger) -> Iterator[Search[None]]:
    """One for each curve and seed. Only in a masked model is a network a part of a wider one, so
    any other model's widths are searched each by itself."""
    if job.recipe.model.is_masked:
        widths = ladder(job.recipe.width_of(job.hidden(budgets[-1])))
        rungs = {job.budget_of(job.recipe.equal_layers(width)) for width in widths}
        yield Climb(job, first).through(budgets, rungs, ledger)
    else:
        yield from (Climb(job, first).through([budget], set(), ledger) for budget in budgets)


class Climb:
    def __init__(self, job: Job, first: Key) -> None:
        self._job, self._first, model = job, first, job.recipe.model
        kind: Any = MlpStarts if model.is_mlp else Starts
        if model.is_shallow(job.recipe.depth, (first.activation,)):
            kind = ShallowStarts
        self._starts: Starts = kind(job, first, job.rows[0].some(_START_ROWS))
        self._floor = job.problem.rounding_floor(job.recipe.dtype)

    def through(self, budgets: Sequence[int], rungs: set[int], ledger: Ledger) -> Search[None]:
        """Train what is missing. Widths between two rungs build on the lower, and feed nothing."""
        below: Trained | Key | None = None
        for budget in sorted(rungs | set(budgets)):
            key = self._first._replace(budget=budget)
            latest: Trained | Key = key
            if not ledger.has(key):
                if not ledger.wants(key):
                    return
                below = ledger.load(below) if isinstance(below, Key) else below
                latest = yield from self._winner(key, below)
                ledger.add([latest])
            if budget in rungs:
                below = latest

    def _carried(self, key: Key, below: Trained | None) -> Trained | None:
        """The very same function with more neurons, so it keeps the errors that were measured."""
        if below is None or below.status == "diverged":
            return None
        hidden = self._job.hidden(key.budget)
        widths = [self._job.recipe.width_of(layers) for layers in (below.hidden, hidden)]
        params = self._starts.widened(below.params, *widths)
        if params is None:
            return None
        parent = below.parent and self._starts.widened(below.parent, *widths)
        return below._replace(
            key=key, params=params, hidden=hidden, method="carried", parent=parent
        )

    def _winner(self, key: Key, below: Trained | None) -> Search[Trained]:
        job, hidden = self._job, self._job.hidden(key.budget)
        if below and below.hidden == hidden:
            return below._replace(key=key)
        width, carried = job.recipe.width_of(hidden), self._carried(key, below)
        if carried and carried.errors.val_rmse <= self._floor:
            return carried._replace(status="converged")

        def score(network: Trained) -> float:
            return job.score(job.network(key.activation, hidden, network.params), network.errors)

        def rmse(params: Params) -> float:
            return job.validation_rmse(job.network(key.activation, hidden, params))

        previous = carried and (carried.parent or carried.params)
        rng = np.random.default_rng([key.seed, width])
        entrants = yield from self._race(key, hidden).finalists(width, previous, rng)
        best = min(
            entrants, key=lambda it: job.score(job.network(key.activation, hidden, it.fit.params))
        )
        winner = finished(job, key, hidden, best.fit, best.method)
        if carried and not score(winner) < score(carried):
            winner = carried
        if job.recipe.objective == MSE:
            return winner
        # Until a fit has the target's shape, a constant has about as low a maximum error, and
        # nothing grows from that. So the line of descent stays with least squares.
        parents = filter(None, [*(entrant.fit.params for entrant in entrants), previous])
        return winner._replace(parent=min(parents, key=rmse))

    def _race(self, key: Key, hidden: tuple[int, ...]) -> Race:
        settings: Any = self._job.recipe.optimizer
        fitter, size = Fitter(self._job, key, hidden), self._job.parameters(hidden)
        rows = max(fitter.explored_rows, _FEWEST_ROWS) / _BUDGET_ROWS
        starts = min(size + _SPARE_STARTS, _MOST_STARTS, _BUDGET / size / math.sqrt(rows))
        breadth = math.ceil(settings.effort * starts)
        return Race(self._starts, fitter, breadth, settings.steps, self._floor)
