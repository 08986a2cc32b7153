"""The starts that `best` tries for one elementwise hidden layer under a linear output."""

from functools import cached_property

import numpy as np
from numpy.random import Generator

from uat.models.activations import traits
from uat.models.initialisers import spread
from uat.models.params import Params, layers_of, params_of
from uat.problems.problem import Samples, even_picks
from uat.search import knots
from uat.search.growth import Hidden, SolvedLayer, respaced
from uat.search.mlp_starts import MlpStarts
from uat.search.starts import Named

_FEWEST_ROWS, _ROWS_PER_PARAMETER = 256, 10  # on which neurons are tried out
# Of the breadth, one in so many starts grows, and one in so many is spread evenly, or at random.
_GROWING, _SPREAD = 4, 6
_CORE_DECADES = (0.2, 2.5)  # by which the error may rise as a layer is cut to its core
_MOST_MOVED = 3  # neurons in one relocation
# Under a solved output layer, neurons do best when they overlap widely and overhang the data.
_STEEPNESS, _MOST_OVERHANG, _JITTER = (0.25, 0.6), 0.5, 0.7


class ShallowStarts(MlpStarts):
    """Only the hidden layer matters: the fit solves for the output layer."""

    def first(self, width: int, previous: Params | None, breadth: int, rng: Generator) -> Named:
        inputs = self.samples.x.shape[1]
        for _ in range(max(1, breadth // _SPREAD)):
            yield "projection", self._params(self._spread(width, rng, jitter=0))
        solved = self._solved(_hidden(previous) if previous else np.zeros((inputs + 1, 0)), width)
        for _ in range(max(1, breadth // _GROWING)):
            yield "growth", self._params(solved.grown(width, self.job.region, rng))
        if inputs == 1 and traits(self.activation).is_broken_line:
            yield from (("knots", self._params(hidden)) for hidden in self._knots(width))
        # Greedy growth leaves neurons that do little, so some starts do without them.
        core = self._solved(solved.core(factor=10 ** rng.uniform(*_CORE_DECADES)), width)
        yield "growth", self._params(core.grown(width, self.job.region, rng, alike=True))
        if inputs == 1 and np.count_nonzero(core.hidden[0]) > 1:
            yield "respacing", self._params(respaced(core.hidden, width, rng))
        for _ in range(breadth // _SPREAD):
            yield "restart", self._params(self._spread(width, rng, jitter=_JITTER))

    def next(self, winner: Params, width: int, count: int, rng: Generator) -> Named:
        solved = self._solved(_hidden(winner), width)
        order = solved.by_usefulness()
        for index in range(count):
            # The least useful neuron first, then a few from an ever wider choice.
            dropped = rng.permutation(order[: 1 + 2 * index])[: 1 + index % _MOST_MOVED]
            rest = self._solved(np.delete(solved.hidden, dropped, axis=1), width)
            moved = rest.grown(width, self.job.region, rng, alike=index % 2 == 1)
            yield "relocation", self._params(moved)

    def _spread(self, width: int, rng: Generator, jitter: float) -> Hidden:
        steepness, overhang = (
            np.exp(rng.uniform(np.log(_STEEPNESS[0]), np.log(_STEEPNESS[1] + jitter))),
            rng.uniform(0, _MOST_OVERHANG),
        )
        layout = {"steepness": steepness, "overhang": overhang, "jitter": jitter}
        return np.vstack(spread(width, self.activation, self.job.region, rng, **layout))

    @cached_property
    def _segmentation(self) -> knots.Segmentation:
        return knots.Segmentation(self.samples)

    def _knots(self, width: int) -> list[Hidden]:
        pieces = self._segmentation
        return [
            knots.oriented(
                pieces.knots(width), self.samples, -float(traits(self.activation)(-1.0))
            ),
            knots.with_trend(pieces.knots(width - 1), pieces.low, pieces.high),
        ]

    def _solved(self, hidden: Hidden, width: int) -> SolvedLayer:
        """On no more rows than a network of `width` needs, as trying out neurons is dear."""
        x, y = self.samples
        rows = max(_FEWEST_ROWS, _ROWS_PER_PARAMETER * width * (len(hidden) + 1))
        picks = even_picks(len(x), rows)
        return SolvedLayer(hidden, self.activation, Samples(x[picks], y[picks]))

    def _params(self, hidden: Hidden) -> Params:
        outputs = self.samples.y.shape[1]
        outer = np.zeros((hidden.shape[1], outputs)), np.zeros(outputs)
        return params_of([(hidden[:-1], hidden[-1]), outer])


def _hidden(params: Params) -> Hidden:
    """Without its silent neurons."""
    layers = layers_of(params)
    return np.vstack(layers[0])[:, layers[1][0].any(axis=1)]
