"""The starts that `best` tries at one width of any model, each under the name of its method."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.models.params import Params, Sizes, pasted
from uat.problems.problem import Samples

Named = Iterator[tuple[str, Params]]
FRESH = ("restart", "projection", "respacing")  # these begin far from any minimum

_SHAKE = 0.1  # of each parameter: enough to leave a minimum, and to keep the fit's shape
_SAME = 1e-9  # of the target's scale: two networks that differ by less are one function


class Starts:
    """`breadth` is about the number of starts, which the methods share out."""

    def __init__(self, job: Job, first: Key, samples: Samples) -> None:
        self.job, self.activation, self.samples = job, first.activation, samples

    def sizes(self, width: int) -> Sizes:
        return self.job.sizes(self.job.recipe.equal_layers(width))

    def restart(self, width: int, rng: Generator) -> Params:
        job = self.job
        return job.recipe.model.start(self.sizes(width), self.activation, job.region, rng)

    def first(self, width: int, previous: Params | None, breadth: int, rng: Generator) -> Named:
        """`previous` is the winner below, widened."""
        for _ in range(max(1, breadth // 3) if previous else 0):
            yield "growth", self.grown(previous or {}, width, rng)
        for _ in range(max(1, breadth // 2)):
            yield "restart", self.restart(width, rng)

    def grown(self, previous: Params, width: int, rng: Generator) -> Params:
        """Its silent neurons start afresh. The output layer does not hear them yet."""
        fresh = self.restart(width, rng)
        return {
            path: np.where((array == 0) & (not path.startswith("output/")), fresh[path], array)
            for path, array in previous.items()
        }

    def next(self, winner: Params, width: int, count: int, rng: Generator) -> Named:
        """Variations on a fitted network."""
        for _ in range(count):
            yield "shake", {p: a * rng.normal(1, _SHAKE, a.shape) for p, a in winner.items()}

    def widened(self, params: Params, width: int, wider: int) -> Params | None:
        """The same function with more neurons, if neurons of all zeros are silent."""
        job, x = self.job, self.job.x_scaling.undo(self.samples.x)
        shapes = job.recipe.model.shapes(self.sizes(wider))
        padded = pasted(params, {path: np.zeros(shape) for path, shape in shapes.items()})
        before = job.network(self.activation, job.recipe.equal_layers(width), params).predict(x)
        after = job.network(self.activation, job.recipe.equal_layers(wider), padded).predict(x)
        return padded if np.abs(after - before).max() <= _SAME * job.unit else None
