"""`best` climbs a fixed ladder of widths, each from the winner below. A chain is one such climb."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from uat.core.grid import Key
from uat.engine.batches import Batches
from uat.engine.fitters import WorkerFitter, is_shallow
from uat.engine.job import Trained
from uat.engine.plan import Hardware
from uat.engine.recipe import Best
from uat.models.errors import Errors
from uat.models.network import Layers
from uat.problems.problem import Samples
from uat.results.ledger import Ledger
from uat.search.race import Entrant, Search
from uat.search.shallow_starts import ShallowStarts
from uat.search.starts import GeneralStarts, widened

_EVERY_WIDTH_UP_TO = 100
_RATIO = 1.25
_START_ROWS = 2048  # that the starts are made from


def ladder(top: int) -> Iterator[int]:
    width = 1
    while width <= top:
        yield width
        width = width + 1 if width < _EVERY_WIDTH_UP_TO else math.ceil(width * _RATIO)


class Chain:
    def __init__(
        self, batches: Batches, first: Key, hardware: Hardware, pool: ThreadPoolExecutor
    ) -> None:
        self._batches, self._first, self._hardware, self._pool = batches, first, hardware, pool
        recipe = batches.job.recipe
        kind = ShallowStarts if is_shallow(batches, first.activation) else GeneralStarts
        sample = batches.sample(_START_ROWS)
        samples = Samples(np.asarray(sample.x, float), np.asarray(sample.y, float))
        self._starts = kind(first.activation, samples, recipe)
        self._floor = batches.job.problem.rounding_floor(recipe.dtype)

    def climb(self, widths: tuple[int, ...], ledger: Ledger) -> None:
        """Train what is missing. Widths between two rungs build on the lower, and feed nothing."""
        rungs = set(ladder(widths[-1]))
        below: Trained | Key | None = None
        for width in sorted(rungs | set(widths)):
            key = self._first._replace(width=width)
            latest: Trained | Key = key
            if not ledger.has(key):
                if not ledger.wants(key):
                    return
                below = ledger.load(below) if isinstance(below, Key) else below
                latest = self._winner(key, below)
                ledger.add([latest])
            if width in rungs:
                below = latest

    def _winner(self, key: Key, below: Trained | None) -> Trained:
        job, sizes = self._batches.job, self._batches.job.sizes(key.width)
        objective, carried = job.recipe.objective, None
        if below and below.status != "diverged":
            # The very same function, so it keeps the errors that were measured.
            layers = widened(below.layers, sizes, key.activation)
            parent = below.parent and widened(below.parent, sizes, key.activation)
            carried = below._replace(key=key, layers=layers, method="carried", parent=parent)
            if below.errors.val_rmse <= self._floor:
                return carried._replace(status="converged")

        def rmse(layers: Layers) -> float:
            return job.validation_rmse(job.network(layers, key.activation))

        def score(entrant: Entrant) -> float:
            network = job.network(entrant.outcome.layers, key.activation)
            return job.score(Errors.of(network, job.problem))

        previous = carried and (carried.parent or carried.layers)
        rng = np.random.default_rng([key.seed, key.width])
        entrants = self._search(key).finalists(sizes, previous, rng)
        fittest = min(entrants, key=lambda entrant: rmse(entrant.outcome.layers))
        best = fittest if objective == "mse" else min(entrants, key=score)
        winner = self._batches.finish(key, best.outcome, best.method)
        if carried and not job.score(winner.errors) < job.score(carried.errors):
            winner = carried
        if objective == "mse":
            return winner
        # Until a fit has the target's shape, a constant has about as low a maximum error, and
        # nothing grows from that. So the line of descent stays with least squares.
        parents = filter(None, [fittest.outcome.layers, previous])
        return winner._replace(parent=min(parents, key=rmse))

    def _search(self, key: Key) -> Search:
        settings = self._batches.job.recipe.optimizer
        assert isinstance(settings, Best)
        fitter = WorkerFitter(self._batches, key, self._hardware, self._pool)
        breadth = math.ceil(settings.effort * fitter.affordable_starts)
        return Search(self._starts, fitter, breadth, settings.steps, self._floor)
