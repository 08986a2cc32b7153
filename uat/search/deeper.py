"""An MLP with one more layer, which only passes values on. It goes where those are fewest: they
may be the inputs, a layer's neurons or the outputs."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.jobs.trained import Trained
from uat.models.activations import evaluate, traits
from uat.models.network import MlpNetwork
from uat.models.params import Hidden, Layers, Params, layers_of, params_of
from uat.search.neurons import layer_values
from uat.search.tuning import TUNING


class _Cut(NamedTuple):
    """A layer as two affine maps in a row, with values in [-1, 1] between them."""

    layer: int
    first: tuple[Float[np.ndarray, "inputs values"], Float[np.ndarray, " values"]]
    second: tuple[Float[np.ndarray, "values outputs"], Float[np.ndarray, " outputs"]]

    @property
    def values(self) -> int:
        return len(self.first[1])


@np.errstate(all="ignore")
def deepened(job: Job, key: Key, network: Trained) -> tuple[Hidden, Params] | None:
    """The same function but for rounding, or None if the key's budget cannot hold that."""
    layers, dtype = layers_of(network.params), job.recipe.dtype
    extent, shape = job.data.extent, (TUNING.passing_probes, job.problem.inputs)
    anywhere = extent.middle + extent.radius * np.random.default_rng(0).uniform(-1, 1, shape)
    x = np.vstack([job.data.rows[0].some(TUNING.passing_rows).x, anywhere])
    y, cuts = MlpNetwork(layers, key.activation).predict(x), list(_cuts(layers, key.activation, x))
    fewest = min((cut.values for cut in cuts), default=0)
    found = []
    for layer, (into, bias), (out, offset) in (cut for cut in cuts if cut.values == fewest):
        before, after = network.hidden[:layer], network.hidden[layer:]
        sizes = range(fewest, TUNING.passing_neurons * fewest + 1)
        if within := [n for n in sizes if job.shapes.budget_of((*before, n, *after)) <= key.budget]:
            (slopes, centres), (outer, shift) = _identity(key.activation, within[-1], fewest, dtype)
            own = traits(key.activation).filled(len(centres))
            passing = into @ slopes, bias @ slopes + centres, *own
            later = outer @ out, shift @ out + offset, *layers[layer][2:]
            deeper = [*layers[:layer], passing, later, *layers[layer + 1 :]]
            gaps = np.abs(MlpNetwork(deeper, key.activation).predict(x) - y).max(axis=0)
            gap = (gaps / np.maximum(np.abs(y).max(axis=0), np.finfo(float).tiny)).max()
            if gap <= TUNING.passing_slack * np.sqrt(np.finfo(dtype).eps):
                found.append((gap, (*before, len(centres), *after), params_of(deeper)))
    return min(found, key=lambda it: it[0])[1:] if found else None


def _cuts(layers: Layers, activation: str, x: np.ndarray) -> Iterator[_Cut]:
    """Through the principal components of each layer's sums, which are no more than its inputs or
    its outputs, and do not magnify an error. A step can only pass on the values of other steps."""
    inputs = [x, *layer_values(layers[:-1], activation, x)]
    for layer, ((kernel, bias, *_), values) in enumerate(zip(layers, inputs, strict=True)):
        if not np.isfinite(sums := values @ kernel).all():
            return
        if traits(activation).has_slope:
            units = np.where(np.ptp(sums, axis=0) > 0, np.abs(sums).max(axis=0), 1)
            _, sizes, axes = np.linalg.svd((sums - sums.mean(axis=0)) / units, full_matrices=False)
            rank = (sizes > 1e-13 * sizes[0]).sum()  # a lesser direction is the sums' rounding
            axes = axes[: np.clip(rank, 1, len(kernel))]
            into, out = kernel / units @ axes.T, axes * units
        elif layer:
            into, out = np.eye(len(kernel)), kernel
        else:
            continue
        passed = values @ into
        middle = (passed.max(0) + passed.min(0)) / 2
        reach = TUNING.passing_margin * np.ptp(passed, axis=0) / 2
        divisor = np.where(reach > 0, reach, np.inf)
        offset = bias + (sums - (passed - middle) @ out).mean(axis=0)
        yield _Cut(layer, (into / divisor, -middle / divisor), (reach[:, None] * out, offset))


@cache
@np.errstate(all="ignore")
def _identity(activation: str, size: int, values: int, dtype: str) -> Layers:
    """One layer that maps [-1, 1] to itself. Any activation with a slope is straight over a short
    enough stretch, and rounding decides how short that may be."""
    neuron, neurons = traits(activation), np.arange(size)
    y = np.random.default_rng(0).uniform(-1, 1, (max(TUNING.passing_probes, 2 * size), values))
    y = y if neuron.has_slope else np.sign(y) / TUNING.passing_margin
    listening = (neurons % values == np.arange(values)[:, None]) * (1 + neurons // values)

    def tried(centre: float, slope: float, used: int) -> tuple[float, Layers]:
        kernel, bias = neuron.placed(slope * listening[:, :used], np.full(used, centre, float))
        outputs = np.nan_to_num(evaluate(activation, (y @ kernel + bias).astype(dtype)), posinf=0)
        mean = outputs.mean(axis=0, dtype=float)
        outer = np.linalg.lstsq(outputs - mean, y - y.mean(axis=0))[0]
        offset = y.mean(axis=0) - mean @ outer
        error = np.abs(outputs @ outer.astype(dtype) + offset.astype(dtype) - y).max()
        return np.nan_to_num(error, nan=np.inf), [(kernel, bias), (outer, offset)]

    counts = {min(size, each * values) for each in range(1, TUNING.passing_neurons + 1)}
    options = product(TUNING.passing_centres, 0.5 ** np.arange(1, 32), sorted(counts))
    return min((tried(*it) for it in options), key=lambda it: it[0])[1]
