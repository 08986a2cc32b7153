"""One hidden layer's neurons: add those that help most, drop the weakest, or respace them all."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float
from numpy.random import Generator
from scipy.linalg import qr, solve_triangular

from uat.models.activations import traits
from uat.models.initialisers import Extent
from uat.models.network import forward
from uat.models.params import Layer, Layers, joined, neurons_of
from uat.problems.problem import Samples
from uat.search.tuning import TUNING


class SolvedLayer:
    """A hidden layer under its least-squares output layer, and with `has_skip` a linear term."""

    def __init__(
        self, hidden: Layer, activation: str, samples: Samples, has_skip: bool = False
    ) -> None:
        self.hidden, self._activation, self._samples = hidden, activation, samples
        self._traits, self._width = traits(activation), len(hidden[1])
        skip = samples.x if has_skip else samples.x[:, :0]
        columns = np.c_[self._values(hidden), skip, np.ones(len(samples.x))]
        q, self._r = qr(_with_ridge(columns), mode="economic", check_finite=False)
        self._q = q[: len(columns)]
        self.residual = samples.y - self._q @ (self._q.T @ samples.y)

    def weights(self) -> list[np.ndarray]:
        """Those of the neurons, and those of the linear term."""
        weights = solve_triangular(self._r, self._q.T @ self._samples.y, check_finite=False)
        return np.split(weights[:-1], [self._width])

    def weakest(self) -> np.ndarray:
        """The neurons, from the one that is least missed."""
        outer, _ = self.weights()
        inverse = solve_triangular(self._r, np.eye(len(self._r)), check_finite=False)
        return np.argsort((outer**2).sum(axis=1) / (inverse[: len(outer)] ** 2).sum(axis=1))

    @np.errstate(all="ignore")
    def _values(self, hidden: Layer) -> Float[np.ndarray, "points width"]:
        """0 for a neuron whose square could be infinite."""
        values = forward([hidden], self._activation, self._samples.x)
        return np.where(np.abs(values).max(axis=0) < 1e100, values, 0.0)

    def grown(self, width: int, extent: Extent, rng: Generator, alike: bool = False) -> Layer:
        """Add neurons up to `width`, each the one that most lowers the squared error.

        With `alike` they resemble the present ones: that gains less at once, but often more in
        the end than a steep neuron that patches one spot.
        """
        missing = width - self._width
        size = TUNING.dictionary + TUNING.dictionary_per_neuron * missing
        if alike and self._width:
            dictionary = self._alike(size // 2, rng)
        else:
            dictionary = self._dictionary(size, width, extent, rng)
        values = self._values(dictionary)
        slack = 1e-20 * np.einsum("pn,pn->n", values, values) + 1e-30
        values = values - self._q @ (self._q.T @ values)
        residual = self.residual
        chosen: list[int] = []
        for _ in range(missing):
            if chosen:
                last = values[:, chosen[-1]]
                last = last / np.sqrt(last @ last + slack[chosen[-1]])
                values = values - np.outer(last, last @ values)
                residual = residual - np.outer(last, last @ residual)
            lengths = np.einsum("pn,pn->n", values, values) + slack
            gains = ((residual.T @ values) ** 2).sum(axis=0) / lengths
            gains[chosen] = -1
            chosen.append(int(gains.argmax()))
        return joined(self.hidden, neurons_of(dictionary, np.array(chosen, int)))

    def _alike(self, size: int, rng: Generator) -> Layer:
        kernel, bias, *own = neurons_of(self.hidden, rng.integers(self._width, size=size))
        scalings = rng.lognormal(0, TUNING.alike_scaling, size)
        shifts = rng.normal(0, TUNING.alike_shift * self._traits.scale, size)
        return kernel * scalings, bias * scalings + shifts, *own

    def _dictionary(self, size: int, width: int, extent: Extent, rng: Generator) -> Layer:
        """Neurons of all slopes, centred where the error is, and some like the present ones."""
        x, present = self._samples.x, self._width
        error = (self.residual**2).sum(axis=1)
        chance = error + TUNING.even_chance * error.mean() + 1e-300
        centres = x[rng.choice(len(x), size, p=chance / chance.sum())].T
        outer = centres[:, : size // TUNING.outside]
        outer += (outer - extent.middle[:, None]) / 2
        directions = rng.normal(size=centres.shape)
        directions /= np.linalg.norm(directions, axis=0)
        steepest = TUNING.steepest * width ** (1 / x.shape[1])
        slopes = np.exp(rng.uniform(np.log(TUNING.flattest), np.log(steepest), size))
        kernel = self._traits.scale * directions * slopes / extent.radius[:, None]
        if present:
            like = rng.integers(present, size=size // TUNING.borrowed)
            scalings = rng.lognormal(0, TUNING.borrowed_scaling, len(like))
            kernel[:, -len(like) :] = self.hidden[0][:, like] * scalings
        bias = self._traits.centre - (kernel * centres).sum(axis=0)
        return kernel, bias, *self._traits.drawn(size, rng, self.hidden[2:])


def _with_ridge(columns: np.ndarray, ridge: float = 0) -> np.ndarray:
    """With at least as much as keeps a repeated neuron solvable."""
    return np.r_[columns, np.diag(ridge + 1e-13 * (np.linalg.norm(columns, axis=0) + 1))]


def respaced(hidden: Layer, activation: str, width: int, rng: Generator) -> Layer:
    """For one input: `width` neurons whose centres and slopes follow those of `hidden`.

    A good fit has found how densely each stretch of the domain needs neurons. Growth cannot pass
    that on, as a new neuron would have to push all the others aside.
    """
    hidden, bend = neurons_of(hidden, np.flatnonzero(hidden[0])), traits(activation).centre
    slopes, centres = hidden[0][0], (bend - hidden[1]) / hidden[0][0]
    order = np.argsort(centres)
    ranks, old = np.linspace(0, len(order) - 1, width), np.arange(len(order))
    steepness = np.exp(np.interp(ranks, old, np.log(np.abs(slopes[order]))))
    scaling, power = rng.uniform(*TUNING.respaced_scaling), rng.uniform(0, TUNING.respaced_power)
    steepness *= scaling * (width / len(order)) ** power
    nearest, _, *own = neurons_of(hidden, order[ranks.round().astype(int)])
    new = steepness * np.sign(nearest)
    return new, bend - new[0] * np.interp(ranks, old, centres[order]), *own


def flanks(samples: Samples) -> list[Float[np.ndarray, " _"]]:
    """For one input: the middles of the stretches on which the first output rises, and falls."""
    x, rows = np.unique(samples.x[:, 0], return_index=True)
    rises = np.diff(samples.y[rows, 0])
    x, rises = x[1:][rises != 0], rises[rises != 0]
    firsts = np.flatnonzero(np.diff(np.sign(rises), prepend=0))
    heights = np.add.reduceat(rises, firsts)
    middles = np.add.reduceat(x * rises, firsts) / heights
    return [middles[heights > 0], middles[heights < 0]]


def on_flanks(middles: np.ndarray, activation: str, rng: Generator) -> Layer:
    """A wave takes only one step-like neuron for each period: together they make a wavy ramp, and
    a few broad ones take the ramp away. Growth seldom finds that, as it pays only when complete."""
    neuron = traits(activation)
    slopes = neuron.gain * rng.uniform(*TUNING.flank_steepness) / np.gradient(middles)
    return slopes[None], neuron.centre - slopes * middles, *neuron.filled(len(middles))


def subsets_summing_to(
    target: Float[np.ndarray, " size"], terms: Float[np.ndarray, "terms size"]
) -> Bool[np.ndarray, "subsets terms"]:
    """The nearest few, by meeting in the middle (Horowitz and Sahni, 1974). Where the terms are
    too many for that, it improves on a greedy choice, in random groups."""
    from scipy.spatial import KDTree  # slow to import, and only kinks need it

    subsets, rng = np.zeros((1, len(terms)), bool), np.random.default_rng(0)
    for index in np.argsort(-np.linalg.norm(terms, axis=1)):
        subsets[0, index] = (target - subsets[0] @ terms - terms[index] / 2) @ terms[index] > 0
    for _ in range(1 if len(terms) <= TUNING.most_turned else TUNING.turning_rounds):
        group, best = rng.permutation(len(terms))[: TUNING.most_turned], subsets[0].copy()
        best[group] = False
        halves = np.array_split(group, 2)
        choices = [np.arange(1 << len(it))[:, None] >> np.arange(len(it)) & 1 for it in halves]
        left, right = (chosen @ terms[half] for chosen, half in zip(choices, halves, strict=True))
        distances, partners = KDTree(right).query(target - best @ terms - left)
        nearest = np.argsort(distances)[: TUNING.turnings]
        subsets = np.tile(best, (len(nearest), 1))
        subsets[:, group] = np.hstack([choices[0][nearest], choices[1][partners[nearest]]])
    return subsets


def without(layer: Layer, neuron: int) -> Layer:
    return neurons_of(layer, np.delete(np.arange(len(layer[1])), neuron))


def turned(layer: Layer, signs: np.ndarray) -> Layer:
    """With the neurons whose sign is -1 facing the other way."""
    return layer[0] * signs, layer[1] * signs, *layer[2:]


def without_weakest(
    layers: Layers, layer: int, values: np.ndarray, ridge: float, count: int
) -> Iterator[Layers]:
    """For each of the `count` neurons without which the next layer's input changes least.
    `values` are the layer's, and `ridge` is the error that a unit of weight is worth."""
    columns = np.c_[values, np.ones(len(values))] / np.sqrt(len(values))
    r = np.linalg.qr(_with_ridge(columns, ridge), mode="r")
    inverse = solve_triangular(r, np.eye(len(r)), check_finite=False)
    outgoing, own = np.vstack(layers[layer + 1][:2]), layers[layer + 1][2:]
    lengths = (inverse**2).sum(axis=1)
    for neuron in np.argsort(((outgoing**2).sum(axis=1) / lengths)[:-1])[:count]:
        imitation = np.outer(inverse @ inverse[neuron] / lengths[neuron], outgoing[neuron])
        rest = np.delete(outgoing - imitation, neuron, axis=0)
        smaller = without(layers[layer], neuron)
        yield [*layers[:layer], smaller, (rest[:-1], rest[-1], *own), *layers[layer + 2 :]]


def layer_values(layers: Layers, activation: str, x: np.ndarray) -> Iterator[np.ndarray]:
    return (x := forward([layer], activation, x) for layer in layers)
