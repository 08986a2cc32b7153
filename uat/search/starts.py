"""The starts that `best` tries at one width, each under the name of its method."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from uat.engine.recipe import Recipe
from uat.models.activations import evaluate
from uat.models.initialisers import Region, initial_layers
from uat.models.network import Layers, Network
from uat.problems.problem import Samples

Named = Iterator[tuple[str, Layers]]
FRESH = ("restart", "projection", "respacing")  # these begin far from any minimum


def widened(layers: Layers, sizes: tuple[int, ...], activation: str) -> Layers:
    """The same function with more neurons: the new ones are silent."""
    wider = []
    for (kernel, bias), (fan_in, fan_out) in zip(layers, pairwise(sizes), strict=True):
        extra = (0, fan_out - len(bias))
        kernel = np.pad(kernel, ((0, fan_in - len(kernel)), (0, 0)))
        bias = np.pad(bias, extra, mode="edge")
        if activation == "softmax":  # where a neuron is heard through the others, too
            bias[fan_out - extra[1] :] -= 1000
        wider.append((np.pad(kernel, ((0, 0), extra), mode="edge"), bias))
    return wider


class GeneralStarts:
    """For any architecture."""

    def __init__(self, activation: str, samples: Samples, recipe: Recipe) -> None:
        self.activation, self.samples, self.region = activation, samples, Region(samples.x)
        self._recipe = recipe

    def first(
        self, sizes: tuple[int, ...], previous: Layers | None, breadth: int, rng: Generator
    ) -> Named:
        if previous:
            layers = widened(previous, sizes, self.activation)
            silent = [np.flatnonzero(~kernel.any(axis=1)) for kernel, _ in layers[1:]]
            for _ in range(max(1, breadth // 3)):
                yield "growth", self._reseeded(layers, silent, rng)
        init = self._recipe.init, self._recipe.init_limit
        for _ in range(max(1, breadth // 2)):
            yield "restart", initial_layers(*init, sizes, self.activation, self.region, rng)

    def next(self, winner: Layers, count: int, rng: Generator) -> Named:
        """Variations on a fitted network of the same size: one weak neuron starts afresh."""
        values, strengths = self.samples.x, []
        for (kernel, bias), (outgoing, _) in pairwise(winner):
            with np.errstate(all="ignore"):
                values = evaluate(self.activation, values @ kernel + bias)
                strengths.append(values.std(axis=0) * np.linalg.norm(outgoing, axis=1))
        for index in range(count):
            layer = index % len(strengths)
            weak = rng.choice(np.argsort(strengths[layer])[: 1 + index // len(strengths)], 1)
            chosen = [weak[: int(other == layer)] for other in range(len(strengths))]
            yield "relocation", self._reseeded(winner, chosen, rng)

    @np.errstate(all="ignore")
    def _reseeded(self, layers: Layers, chosen: list[np.ndarray], rng: Generator) -> Layers:
        """The `chosen` neurons of each layer get new weights that bend where the error is large.
        The next layer does not hear them yet, and takes over what they gave on average."""
        x, y = self.samples
        network = Network(layers, self.activation, self._recipe.output_activation)
        error = np.nan_to_num(((network.predict(x) - y) ** 2).sum(axis=1), posinf=0) + 1e-300
        layers, values = [(kernel.copy(), bias.copy()) for kernel, bias in layers], x
        for ((kernel, bias), (outgoing, next_bias)), new in zip(
            pairwise(layers), chosen, strict=True
        ):
            before = evaluate(self.activation, values @ kernel + bias)
            next_bias += before[:, new].mean(axis=0) @ outgoing[new]
            outgoing[new] = 0
            fresh = rng.normal(size=(len(kernel), len(new))) / (values.std(axis=0)[:, None] + 0.1)
            fresh *= rng.lognormal(0.5, 0.7, len(new)) / ((values @ fresh).std(axis=0) + 1e-3)
            centres = values[rng.choice(len(x), len(new), p=error / error.sum())]
            kernel[:, new], bias[new] = fresh, -(centres.T * fresh).sum(axis=0)
            values = evaluate(self.activation, values @ kernel + bias)
        return layers
