"""Which way each neuron of one layer faces, for activations like ReLU on several inputs.

relu(-z) = relu(z) - z, so turning a neuron round only adds a linear term. No small step can do
that, and a fit is stuck with the sides of its start. So the search first gives the network a skip
connection, a free linear term, under which sides do not matter. It then turns those neurons whose
linear terms sum to the skip's.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.models.activations import traits
from uat.search.base import Candidate
from uat.search.fitter import has_sides
from uat.search.neurons import SolvedLayer, subsets_summing_to, turned, without
from uat.search.starts import ShallowStarts, layer_of


class SkipStarts(ShallowStarts):
    """Their fits have the skip connection, which is left out of their parameters."""

    @classmethod
    def of(cls, job: Job, key: Key) -> "SkipStarts | None":
        return cls(replace(job, has_skip=True), key) if has_sides(job, key.activation) else None

    def dropped(self, parent: Candidate, rank: int) -> Candidate:
        if len((layer := layer_of(parent))[1]) > 1:
            order = self.solved(layer, parent.hidden).weakest()
            layer = without(layer, order[rank % len(order)])
        return self.of_layer("descent", layer, parent)

    def turned(self, fitted: Candidate, count: int) -> Iterator[Candidate]:
        """The likeliest starts for a network without the skip."""
        layer, samples = layer_of(fitted), self.rows_for(fitted.hidden)
        outer, skip = self.solved(layer, fitted.hidden).weights()
        ends = traits(self.activation)(np.array([[-1.0], [1]]) + 0 * layer[1], *layer[2:])
        terms = (np.diff(ends, axis=0) * layer[0]).T[:, :, None] * outer[:, None]
        subsets = subsets_summing_to(-skip.ravel(), terms.reshape(len(terms), -1))
        layers = [turned(layer, np.where(it, -1, 1)) for it in subsets]
        layers.sort(
            key=lambda it: np.square(SolvedLayer(it, self.activation, samples).residual).sum()
        )
        return (self.of_layer("turning", it, fitted) for it in layers[:count])
