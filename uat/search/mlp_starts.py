"""Starts for an MLP of any depth, whose neurons are placed where the error is."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from uat.models.activations import evaluate, traits
from uat.models.network import Network
from uat.models.params import Layers, Params, Sizes, layers_of, params_of
from uat.search.starts import Named, Starts

_HUSH = 1000  # off a logit: its exponential is then exactly 0
_SLOPES = (0.5, 0.7)  # the mean and deviation of the log of a new neuron's input's spread
# Added to spreads that are divided by, as a dead neuron has none.
_LEAST_INPUT_SPREAD, _LEAST_SPREAD = 0.1, 1e-3


def widened(layers: Layers, sizes: Sizes, activation: str) -> Layers:
    """The same function with more neurons: the new ones are silent."""
    wider = []
    for (kernel, bias), (fan_in, fan_out) in zip(layers, pairwise(sizes), strict=True):
        extra = (0, fan_out - len(bias))
        kernel = np.pad(kernel, ((0, fan_in - len(kernel)), (0, 0)))
        bias = np.pad(bias, extra, mode="edge")
        if not traits(activation).is_elementwise:  # there a neuron is heard through the others, too
            bias[fan_out - extra[1] :] -= _HUSH
        wider.append((np.pad(kernel, ((0, 0), extra), mode="edge"), bias))
    return wider


class MlpStarts(Starts):
    def widened(self, params: Params, width: int, wider: int) -> Params:
        return params_of(widened(layers_of(params), self.sizes(wider), self.activation))

    def grown(self, previous: Params, width: int, rng: Generator) -> Params:
        layers = layers_of(previous)
        silent = [np.flatnonzero(~kernel.any(axis=1)) for kernel, _ in layers[1:]]
        return self._reseeded(layers, silent, rng)

    def next(self, winner: Params, width: int, count: int, rng: Generator) -> Named:
        """One weak neuron starts afresh."""
        layers = layers_of(winner)
        values, strengths = self.samples.x, []
        for (kernel, bias), (outgoing, _) in pairwise(layers):
            with np.errstate(all="ignore"):
                values = evaluate(self.activation, values @ kernel + bias)
                strengths.append(values.std(axis=0) * np.linalg.norm(outgoing, axis=1))
        for index in range(count):
            layer = index % len(strengths)
            weak = rng.choice(np.argsort(strengths[layer])[: 1 + index // len(strengths)], 1)
            chosen = [weak[: int(other == layer)] for other in range(len(strengths))]
            yield "relocation", self._reseeded(layers, chosen, rng)

    @np.errstate(all="ignore")
    def _reseeded(self, layers: Layers, chosen: list[np.ndarray], rng: Generator) -> Params:
        """The `chosen` neurons of each layer get new weights that bend where the error is large.
        The next layer does not hear them yet, and takes over what they gave on average."""
        x, y = self.samples
        network = Network(layers, self.activation, self.job.recipe.output_activation)
        error = np.nan_to_num(((network.predict(x) - y) ** 2).sum(axis=1), posinf=0) + 1e-300
        layers, values = [(kernel.copy(), bias.copy()) for kernel, bias in layers], x
        for ((kernel, bias), (outgoing, next_bias)), new in zip(
            pairwise(layers), chosen, strict=True
        ):
            before = evaluate(self.activation, values @ kernel + bias)
            next_bias += before[:, new].mean(axis=0) @ outgoing[new]
            outgoing[new] = 0
            fresh = rng.normal(size=(len(kernel), len(new))) / (
                values.std(axis=0)[:, None] + _LEAST_INPUT_SPREAD
            )
            fresh *= rng.lognormal(*_SLOPES, len(new)) / (
                (values @ fresh).std(axis=0) + _LEAST_SPREAD
            )
            centres = values[rng.choice(len(x), len(new), p=error / error.sum())]
            kernel[:, new], bias[new] = fresh, -(centres.T * fresh).sum(axis=0)
            values = evaluate(self.activation, values @ kernel + bias)
        return params_of(layers)
