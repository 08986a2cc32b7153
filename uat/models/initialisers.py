"""Starting weights. They are drawn on the host at the true width, so they depend on neither the
padding nor the dtype nor the device."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

from uat.models.activations import traits
from uat.models.params import Layers
from uat.problems.problem import even_picks

_EXTENT_POINTS = 1024  # enough to place any layer's centres by
_INNER_BIAS = 0.2  # a little above 0, so that no ReLU starts dead
_OUTPUT_SCALE = 0.1  # a first prediction near 0 is near the mean of scaled targets
_STEEPNESS = 0.9  # neighbours overlap, and still differ
_STEEPEST_RAMP = 2.0  # large activations would make gradient descent diverge
_STEEPEST_GROWTH = 10.0  # of an exponential under a solved output layer
_OUTSIDE = 1.1  # a centre just beyond the data, on the box [-1, 1]


class Extent:
    """Where the training inputs lie: their box, and some of them, sorted by the first input."""

    def __init__(self, x: Float[np.ndarray, "points inputs"]) -> None:
        low, high = x.min(axis=0), x.max(axis=0)
        self.middle = (low + high) / 2
        self.radius = np.where(high > low, (high - low) / 2, 1.0)
        picks = even_picks(len(x), _EXTENT_POINTS)
        self.points = (x[np.argsort(x[:, 0], kind="stable")[picks]] - self.middle) / self.radius

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return np.interp(levels, np.linspace(0, 1, len(self.points)), self.points[:, 0])

    def layer(self, slopes: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The kernel and bias of neurons that were laid out on the box [-1, 1]."""
        kernel = slopes / self.radius[:, None]
        return kernel, offsets - self.middle @ kernel


def initial_layers(
    init: str,
    limit: float,
    sizes: tuple[int, ...],
    activation: str,
    extent: Extent,
    rng: Generator,
    solves_output: bool = False,
) -> Layers:
    """An optimizer that `solves_output` first can bear the large values of steep ramps."""
    if init == "uniform":
        return [
            (rng.uniform(-limit, limit, shape), rng.uniform(-limit, limit, shape[1]))
            for shape in pairwise(sizes)
        ]
    if init == "glorot":
        return [(_glorot(shape, rng), np.zeros(shape[1])) for shape in pairwise(sizes)]
    _, *inner, last = pairwise(sizes)
    placed = traits(activation).placed
    return [
        spread(sizes[1], activation, extent, rng, steepness=_STEEPNESS if solves_output else None),
        *(placed(_glorot(shape, rng), rng.uniform(0, _INNER_BIAS, shape[1])) for shape in inner),
        (_OUTPUT_SCALE * _glorot(last, rng), np.zeros(last[1])),
    ]


def _glorot(shape: tuple[int, int], rng: Generator) -> np.ndarray:
    return np.sqrt(6 / sum(shape)) * rng.uniform(-1, 1, shape)


def spread(
    width: int,
    activation: str,
    extent: Extent,
    rng: Generator,
    steepness: float | None = None,
    overhang: float = 0.0,
    jitter: float = 0.5,
) -> tuple[np.ndarray, np.ndarray]:
    """A first layer whose neurons bend at points spread over the data, after Nguyen and Widrow.

    `steepness` is a neuron's slope times the distance to its neighbour. The centres are shifted
    by up to `jitter` times that distance, and reach past the data by the share `overhang`.
    """
    inputs = extent.points.shape[1]
    if inputs == 1:
        levels = (np.arange(width) + 0.5 + jitter * rng.uniform(-1, 1, width)) / width
        centres = extent.quantiles(levels)[None]
    else:
        centres = extent.points[rng.integers(len(extent.points), size=width)].T
    centres = centres * (1 + overhang)
    directions = rng.normal(size=(inputs, width))
    directions /= np.linalg.norm(directions, axis=0)
    slope = (steepness or _STEEPNESS) * max(width ** (1 / inputs), 2) / (2 + 2 * overhang)

    neuron = traits(activation)
    if neuron.layout == "bells":
        # Softmax ignores the term in x², so these logits are Gaussians around the centres.
        return extent.layer(2 * slope**2 * centres, -(slope**2) * (centres**2).sum(axis=0))
    if neuron.layout == "growths":
        rates = min(slope, _STEEPEST_RAMP if steepness is None else _STEEPEST_GROWTH) * centres
        return extent.layer(neuron.gain * rates, -neuron.gain * np.abs(rates).sum(axis=0))
    if neuron.layout == "waves":
        frequencies = 2 * slope * directions * (np.arange(width) // 2 + rng.random(width))
        phases = rng.uniform(-np.pi, np.pi, width)
        return extent.layer(neuron.gain * frequencies / (width / 2), neuron.gain * phases)
    if neuron.layout == "hinges":  # these keep their shape when scaled, so a slope means nothing
        slope = 1.0
        # One neuron is live on all the data: it carries the trend, and a lone one cannot be dead.
        centres[:, 0] = -_OUTSIDE * np.sign(directions[:, 0])
    elif neuron.layout == "ramps" and steepness is None:
        slope = min(slope, _STEEPEST_RAMP)
    slopes = slope * neuron.gain * directions
    return extent.layer(slopes, neuron.centre - (slopes * centres).sum(axis=0))
