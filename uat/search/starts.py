"""The starts that `best` tries on any model, each under the name of its method."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.models.params import Hidden, Params, pasted
from uat.search.base import Entrant
from uat.search.shapes import filled
from uat.solvers.fading import E

FRESH = ("restart", "respacing")  # these begin far from any minimum

_ROWS = 2048  # that starts are made from
_GROWING, _RESTARTING = int(E("NG", 4)), int(E("NR", 4))  # one in so many of the breadth
_SHAKE = 0.1  # of each parameter: enough to leave a minimum, and to keep the fit's shape
_SAME = 1e-9  # of the target's scale: two networks that differ by less are one function


class Starts:
    can_drop = False

    def __init__(self, job: Job, first: Key) -> None:
        self.job, self.activation, self.samples = job, first.activation, job.rows[0].some(_ROWS)

    def at(
        self, budget: int, parents: list[Entrant], breadth: int, rng: Generator
    ) -> Iterator[Entrant]:
        """About `breadth` starts that fill the budget: heirs of the parents, and fresh ones."""
        job, smallest = self.job, self.job.recipe.equal_layers(1)
        for parent in parents:
            for _ in range(max(int(E("MG", 1)), breadth // _GROWING // len(parents))):
                yield self.grown(parent, filled(job, parent.hidden, budget, rng), rng)
        for _ in range(max(2 - len(parents) * int(E("MR", 2)), breadth // _RESTARTING)):
            yield self.fresh(filled(job, smallest, budget, rng), rng)

    def fresh(self, hidden: Hidden, rng: Generator) -> Entrant:
        job = self.job
        params = job.recipe.model.start(job.sizes(hidden), self.activation, job.region, rng)
        return Entrant.start("restart", hidden, params)

    def grown(self, parent: Entrant, hidden: Hidden, rng: Generator) -> Entrant:
        """The new neurons start afresh, and the output layer does not hear them yet."""
        fresh = self.fresh(hidden, rng).params
        new = {path: array * (not path.startswith("output/")) for path, array in fresh.items()}
        return Entrant.start("growth", hidden, pasted(parent.params, new))

    def varied(self, leader: Entrant, boldness: int, rng: Generator) -> Entrant:
        """Another network of its size, near enough to keep the fit's shape."""
        shaken = {path: a * rng.normal(1, _SHAKE, a.shape) for path, a in leader.params.items()}
        return Entrant.start("shake", leader.hidden, shaken)

    def dropped(self, parent: Entrant, rank: int) -> Entrant:
        """Without the neuron that is least missed, or without a later one in that order."""
        raise NotImplementedError

    def widened(self, params: Params, hidden: Hidden, wider: Hidden) -> Params | None:
        """The same function with more neurons, if neurons of all zeros are silent."""
        job, x = self.job, self.job.x_scaling.undo(self.samples.x)
        shapes = job.recipe.model.shapes(job.sizes(wider))
        padded = pasted(params, {path: np.zeros(shape) for path, shape in shapes.items()})
        before = job.network(self.activation, hidden, params).predict(x)
        after = job.network(self.activation, wider, padded).predict(x)
        return padded if np.abs(after - before).max() <= _SAME * job.unit else None
