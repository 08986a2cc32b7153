"""The starts that `best` tries for one elementwise hidden layer under a linear output."""

from functools import cached_property

import numpy as np
from numpy.random import Generator

from uat.models.initialisers import spread
from uat.models.network import Layers
from uat.problems.problem import Samples, even_picks
from uat.search import knots
from uat.search.growth import Fitted, Hidden, respaced
from uat.search.starts import GeneralStarts, Named

_FEWEST_ROWS, _ROWS_PER_PARAMETER = 256, 10


class ShallowStarts(GeneralStarts):
    """Only the hidden layer matters: the fit solves for the output layer."""

    def first(
        self, sizes: tuple[int, ...], previous: Layers | None, breadth: int, rng: Generator
    ) -> Named:
        inputs, width, _ = sizes
        for _ in range(max(1, breadth // 6)):
            yield "projection", self._layers(self._spread(width, rng, jitter=0))
        fitted = self._fitted(_hidden(previous) if previous else np.zeros((inputs + 1, 0)), width)
        for _ in range(max(1, breadth // 4)):
            yield "growth", self._layers(fitted.grown(width, self.region, rng))
        if inputs == 1 and self.activation in knots.LEAKS:
            yield from (("knots", self._layers(hidden)) for hidden in self._knots(width))
        # Greedy growth leaves neurons that do little, so some starts do without them.
        core = self._fitted(fitted.core(factor=10 ** rng.uniform(0.2, 2.5)), width)
        yield "growth", self._layers(core.grown(width, self.region, rng, alike=True))
        if inputs == 1 and np.count_nonzero(core.hidden[0]) > 1:
            yield "respacing", self._layers(respaced(core.hidden, width, rng))
        for _ in range(breadth // 6):
            yield "restart", self._layers(self._spread(width, rng, jitter=0.7))

    def next(self, winner: Layers, count: int, rng: Generator) -> Named:
        width = len(winner[0][1])
        fitted = self._fitted(_hidden(winner), width)
        order = fitted.by_usefulness()
        for index in range(count):
            # The least useful neuron first, then up to three from an ever wider choice.
            dropped = rng.permutation(order[: 1 + 2 * index])[: 1 + index % 3]
            rest = self._fitted(np.delete(fitted.hidden, dropped, axis=1), width)
            moved = rest.grown(width, self.region, rng, alike=index % 2 == 1)
            yield "relocation", self._layers(moved)

    def _spread(self, width: int, rng: Generator, jitter: float) -> Hidden:
        steepness, overhang = (
            np.exp(rng.uniform(np.log(0.25), np.log(0.6 + jitter))),
            rng.uniform(0, 0.5),
        )
        layout = {"steepness": steepness, "overhang": overhang, "jitter": jitter}
        return np.vstack(spread(width, self.activation, self.region, rng, **layout))

    @cached_property
    def _segmentation(self) -> knots.Segmentation:
        return knots.Segmentation(self.samples)

    def _knots(self, width: int) -> list[Hidden]:
        pieces = self._segmentation
        return [
            knots.oriented(pieces.knots(width), self.samples, knots.LEAKS[self.activation]),
            knots.with_trend(pieces.knots(width - 1), pieces.low, pieces.high),
        ]

    def _fitted(self, hidden: Hidden, width: int) -> Fitted:
        """On no more rows than a network of `width` needs, as trying out neurons is dear."""
        x, y = self.samples
        rows = max(_FEWEST_ROWS, _ROWS_PER_PARAMETER * width * (len(hidden) + 1))
        picks = even_picks(len(x), rows)
        return Fitted(hidden, self.activation, Samples(x[picks], y[picks]))

    def _layers(self, hidden: Hidden) -> Layers:
        outputs = self.samples.y.shape[1]
        return [
            (hidden[:-1], hidden[-1]),
            (np.zeros((hidden.shape[1], outputs)), np.zeros(outputs)),
        ]


def _hidden(layers: Layers) -> Hidden:
    return np.vstack(layers[0])[:, layers[1][0].any(axis=1)]
