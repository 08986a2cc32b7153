"""The starts that `best` tries on any model, each under the name of its method."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, zip_longest

import numpy as np
from numpy.random import Generator

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.models.activations import traits
from uat.models.initialisers import spread
from uat.models.network import MlpNetwork, forward
from uat.models.params import (
    Hidden,
    Layer,
    Layers,
    Params,
    Sizes,
    joined,
    layers_of,
    neurons_of,
    params_of,
    pasted,
)
from uat.problems.problem import Samples, even_picks
from uat.search import broken_lines
from uat.search.base import Candidate
from uat.search.neurons import (
    SolvedLayer,
    flanks,
    layer_values,
    on_flanks,
    respaced,
    turned,
    without_weakest,
)
from uat.search.shapes import filled
from uat.search.tuning import TUNING

COLD = ("restart", "respacing", "flanks")  # these begin far from any minimum


class Starts:
    can_drop = False

    def __init__(self, job: Job, first: Key) -> None:
        self.job, self.activation = job, first.activation
        self.samples = job.data.rows[0].some(TUNING.start_rows)

    def underfits(self, candidate: Candidate) -> bool:
        return candidate.error > TUNING.underfitted * self.job.loss.spread

    def cold_starts(
        self, budget: int, guide: Candidate | None, count: int, rng: Generator
    ) -> Iterator[Candidate]:
        """Starts that fill the budget, and take at most a hint from a smaller network."""
        for _ in range(count):
            yield self.fresh(filled(self.job, self.job.recipe.equal_layers(1), budget, rng), rng)

    def warm_start(self, parent: Candidate, budget: int, rng: Generator) -> Candidate:
        return self.grown(parent, filled(self.job, parent.hidden, budget, rng), rng)

    def fresh(self, hidden: Hidden, rng: Generator) -> Candidate:
        job, sizes = self.job, self.job.shapes.sizes(hidden)
        params = job.recipe.model.start(sizes, self.activation, job.data.extent, rng)
        return Candidate.start("restart", hidden, params)

    def grown(self, parent: Candidate, hidden: Hidden, rng: Generator) -> Candidate:
        """The new neurons start afresh, and the output layer does not hear them yet."""
        fresh = self.fresh(hidden, rng).params
        new = {path: array * (not path.startswith("output/")) for path, array in fresh.items()}
        return Candidate.start("growth", hidden, pasted(parent.params, new))

    def varied(self, leader: Candidate, boldness: int, rng: Generator) -> Candidate:
        """Another network of its size, near enough to keep the fit's shape."""
        shaken = {
            path: a * rng.normal(1, TUNING.shake, a.shape) for path, a in leader.params.items()
        }
        return Candidate.start("shake", leader.hidden, shaken)

    def dropped(self, parent: Candidate, rank: int) -> Candidate:
        """Without the neuron that is least missed, or without a later one in that order."""
        raise NotImplementedError

    def widened(self, params: Params, hidden: Hidden, wider: Hidden) -> Params | None:
        """The same function with more neurons, if neurons of all zeros are silent."""
        job, x = self.job, self.job.loss.x_scaling.undo(self.samples.x)
        shapes = job.recipe.model.shapes(job.shapes.sizes(wider))
        padded = pasted(params, {path: np.zeros(shape) for path, shape in shapes.items()})
        before = job.network(self.activation, hidden, params).predict(x)
        after = job.network(self.activation, wider, padded).predict(x)
        gap = np.abs(job.problem.measure(after, before)).max()
        return padded if gap <= 1e-9 * job.loss.unit else None


def widened(layers: Layers, sizes: Sizes, activation: str) -> Layers:
    """The same function with more neurons: the new ones are silent."""
    wider = []
    for layer, (fan_in, fan_out) in zip(layers, pairwise(sizes), strict=True):
        old = len(layer[1])
        kernel, bias, *own = neurons_of(layer, np.arange(fan_out).clip(0, old - 1))
        if not traits(activation).is_elementwise:  # there a neuron is heard through the others, too
            bias[old:] -= 1000  # its exponential is then exactly 0
        wider.append((np.pad(kernel, ((0, fan_in - len(kernel)), (0, 0))), bias, *own))
    return wider


def candidate(method: str, layers: Layers) -> Candidate:
    return Candidate.start(method, tuple(len(it[1]) for it in layers[:-1]), params_of(layers))


class MlpStarts(Starts):
    can_drop = True

    def widened(self, params: Params, hidden: Hidden, wider: Hidden) -> Params:
        return params_of(widened(layers_of(params), self.job.shapes.sizes(wider), self.activation))

    def fresh(self, hidden: Hidden, rng: Generator) -> Candidate:
        jitter, (flattest, steepest) = rng.choice([0, TUNING.jitter]), TUNING.steepness
        steepness = np.exp(rng.uniform(np.log(flattest), np.log(steepest + jitter)))
        layout = steepness, rng.uniform(0, TUNING.most_overhang), jitter
        first = spread(hidden[0], self.activation, self.job.data.extent, rng, *layout)
        (_, _, *own), *later = layers_of(super().fresh(hidden, rng).params)
        return candidate("restart", [(*first, *own), *later])

    @np.errstate(all="ignore")
    def grown(self, parent: Candidate, hidden: Hidden, rng: Generator) -> Candidate:
        """The new neurons bend where the error is large. The next layer does not hear them yet."""
        samples, neuron = self.rows_for(hidden), traits(self.activation)
        residuals = np.nan_to_num(
            self._residuals(layers_of(parent.params), samples), posinf=0, neginf=0
        )
        error = (residuals**2).sum(axis=1) + 1e-300
        layers, values = layers_of(self.widened(parent.params, parent.hidden, hidden)), samples.x
        # A precise fit's error would choose steep neurons, which gain little in the end.
        is_rough = neuron.is_kinked or self.underfits(parent)
        for index, old in enumerate(parent.hidden):
            kernel, bias, *own = layers[index]
            new = len(bias) - old
            count = new * (TUNING.deep_dictionary if is_rough else 1)
            fresh = rng.normal(size=(len(kernel), count))
            fresh /= values.std(axis=0)[:, None] + 0.1  # a dead neuron has no spread
            spreads = (values @ fresh).std(axis=0) + 1e-3
            fresh *= rng.lognormal(0, TUNING.slope_spread, count) / spreads
            centres = values[rng.choice(len(values), count, p=error / error.sum())]
            more: Layer = neuron.placed(fresh, -(centres.T * fresh).sum(axis=0))
            more = *more, *neuron.drawn(count, rng, own)
            if count > new:
                tried = forward([more], self.activation, values)
                gains = self._gains(layers, index, values, tried, samples)
                picks = gains.reshape(new, -1).argmax(axis=1) + np.arange(0, count, count // new)
                more = neurons_of(more, picks)
            layers[index] = joined(neurons_of(layers[index], np.arange(old)), more)
            values = np.ascontiguousarray(forward([layers[index]], self.activation, values))
        return candidate("growth", layers)

    def _gains(
        self, layers: Layers, index: int, inputs: np.ndarray, tried: np.ndarray, samples: Samples
    ) -> np.ndarray:
        """To first order, what each `tried` neuron could take off the squared error."""
        values = np.c_[forward([layers[index]], self.activation, inputs), np.ones(len(inputs))]
        if not (np.isfinite(values).all() and np.isfinite(tried).all()):
            return np.zeros(tried.shape[1])
        tried = tried - values @ np.linalg.lstsq(values, tried, rcond=1e-8)[0]
        (kernel, bias, *own), now = layers[index + 1], self._residuals(layers, samples)
        gains = np.zeros(tried.shape[1])
        for nudge in 1e-6 * np.eye(len(bias)):
            nudged = [*layers[: index + 1], (kernel, bias + nudge, *own), *layers[index + 2 :]]
            slopes = self._residuals(nudged, samples) - now
            gains += ((slopes * now).sum(axis=1) @ tried) ** 2 / (
                (slopes**2).sum(axis=1) @ tried**2 + 1e-24
            )
        return np.nan_to_num(gains)

    @np.errstate(all="ignore")
    def dropped(self, parent: Candidate, rank: int) -> Candidate:
        layers, samples = layers_of(parent.params), self.rows_for(parent.hidden)

        def error(option: Layers) -> float:
            return np.sqrt(
                np.nan_to_num(np.mean(self._residuals(option, samples) ** 2), nan=np.inf)
            )

        ridge = TUNING.imitation_ridge * min(error(layers), 1)
        each = [
            list(without_weakest(layers, layer, values, ridge, TUNING.drop_trials + rank))
            for layer, values in enumerate(layer_values(layers[:-1], self.activation, samples.x))
            if layer in self.job.recipe.swept_layers and parent.hidden[layer] > 1
        ]
        if len(parent.hidden) > 1:  # else they are in this order already
            scored = [
                sorted(zip(map(error, its), range(len(its)), its, strict=True)) for its in each
            ]
            each = [[it for *_, it in its] for its in sorted(scored, key=lambda its: its[0][0])]
        # Layers take turns: a loss in an early one looks worse than it is after a fit.
        options = [it for turn in zip_longest(*each) for it in turn if it]
        return candidate("descent", options[rank % len(options)] if options else layers)

    def varied(self, leader: Candidate, boldness: int, rng: Generator) -> Candidate:
        """Its weakest neuron starts afresh, or a few from an ever wider choice. Or one that
        has sides is turned round, which no small step can do."""
        has_sides = traits(self.activation).layout in ("hinges", "ramps") and not self.job.has_skip
        if has_sides and rng.random() < TUNING.turning:
            return self._turned(leader, rng)
        rest = leader
        for _ in range(1 + boldness % TUNING.most_moved):
            rest = self.dropped(rest, int(rng.integers(1 + 2 * boldness)))
        budget = self.job.shapes.budget_of(leader.hidden)
        rest = rest._replace(fit=rest.fit._replace(error=leader.error))
        return self.warm_start(rest, budget, rng)._replace(method="relocation")

    @np.errstate(all="ignore")
    def _turned(self, leader: Candidate, rng: Generator) -> Candidate:
        """The next layer makes up for it as well as it can."""
        layers, x = layers_of(leader.params), self.rows_for(leader.hidden).x
        layer = rng.choice(len(leader.hidden), p=np.divide(leader.hidden, sum(leader.hidden)))
        (_, bias, *_), (outer, offset, *own) = layers[layer : layer + 2]
        sums = forward(layers[: layer + 1], self.activation, x) @ outer + offset
        signs = np.ones(len(bias))
        signs[rng.integers(len(bias), size=rng.geometric(0.5))] = -1
        layers[layer] = turned(layers[layer], signs)
        values = np.c_[forward(layers[: layer + 1], self.activation, x), np.ones(len(x))]
        if np.isfinite(values).all() and np.isfinite(sums).all():
            imitation = np.linalg.lstsq(values, sums, rcond=1e-6)[0]
            layers[layer + 1] = imitation[:-1], imitation[-1], *own
        return candidate("turning", layers)

    def rows_for(self, hidden: Hidden) -> Samples:
        """No more than such a network needs, as trying out neurons is expensive."""
        weights = hidden[0] * (self.samples.x.shape[1] + 1)
        count = max(TUNING.fewest_trial_rows, TUNING.trial_rows_per_weight * weights)
        return Samples(*(it[even_picks(len(it), count)] for it in self.samples))

    def _residuals(self, layers: Layers, samples: Samples) -> np.ndarray:
        network = MlpNetwork(layers, self.activation, self.job.recipe.output_activation)
        return self.job.loss.scaled_residuals(network, samples)


class ShallowStarts(MlpStarts):
    """Only the hidden layer matters: the fit solves for the output layer."""

    def cold_starts(
        self, budget: int, guide: Candidate | None, count: int, rng: Generator
    ) -> Iterator[Candidate]:
        yield from super().cold_starts(budget, guide, count, rng)
        [width], has_one_input = self.job.shapes.hidden(budget), self.samples.x.shape[1] == 1
        if has_one_input and traits(self.activation).is_broken_line:
            yield from (self.of_layer("knots", layer) for layer in self._knots(width))
        elif has_one_input:
            for centres in (it for it in self._flanks if 2 < len(it) <= width < 2 * len(it)):
                solved = self.solved(on_flanks(centres, self.activation, rng), (width,))
                yield self.of_layer("flanks", solved.grown(width, self.job.data.extent, rng))
            if guide and np.count_nonzero(layer_of(guide)[0]) > 1:
                layer = respaced(layer_of(guide), self.activation, width, rng)
                yield self.of_layer("respacing", layer, guide)

    @cached_property
    def _flanks(self) -> list[np.ndarray]:
        return flanks(self.samples) if traits(self.activation).layout == "ridges" else []

    def grown(self, parent: Candidate, hidden: Hidden, rng: Generator) -> Candidate:
        solved = self.solved(layer_of(parent), hidden)
        alike = rng.random() < TUNING.alike and not self.underfits(parent)
        return self.of_layer(
            "growth", solved.grown(hidden[0], self.job.data.extent, rng, alike), parent
        )

    def solved(self, layer: Layer, hidden: Hidden) -> SolvedLayer:
        return SolvedLayer(layer, self.activation, self.rows_for(hidden), self.job.has_skip)

    @cached_property
    def _segmentation(self) -> broken_lines.Segmentation:
        return broken_lines.Segmentation(self.samples)

    def _knots(self, width: int) -> list[Layer]:
        pieces, neuron = self._segmentation, traits(self.activation)
        found = [
            broken_lines.oriented(pieces.knots(width), self.samples, neuron.leak),
            broken_lines.with_trend(pieces.knots(width - 1), pieces.low, pieces.high),
        ]
        return [(neuron.gain * a[None], neuron.gain * b, *neuron.filled(width)) for a, b in found]

    def of_layer(self, method: str, layer: Layer, like: Candidate | None = None) -> Candidate:
        """Of its output weights a fit takes only the norm, which sets the first ridge."""
        outer = np.ones((len(layer[1]), self.samples.y.shape[1]))
        outer *= np.linalg.norm(layers_of(like.params)[1][0]) / outer.size**0.5 if like else 0
        return candidate(method, [layer, (outer, np.zeros(outer.shape[1]))])


def layer_of(network: Candidate) -> Layer:
    return layers_of(network.params)[0]


def starts_for(job: Job, key: Key, is_projected: bool = True) -> Starts:
    """For a fit that solves for the output layer where it can, unless `is_projected` is false."""
    if is_projected and job.loss.is_projected(key.activation):
        return ShallowStarts(job, key)
    return MlpStarts(job, key) if job.recipe.model.is_mlp else Starts(job, key)
