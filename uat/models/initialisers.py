"""Starting weights. They are drawn on the host at the true width, so they depend on neither the
padding nor the dtype nor the device."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

from uat.models.network import Layers
from uat.problems.problem import even_picks

# How much steeper than tanh an activation must be driven to bend as quickly.
_GAIN = {"sigmoid": 2.0, "hard_sigmoid": 2.5, "softplus": 2.0, "swish": 2.0, "gaussian": 0.7}
# These keep their shape when scaled, so a steeper slope means nothing.
_HOMOGENEOUS = ("relu", "leaky_relu", "relu2", "linear")
_UNBOUNDED = ("elu", "selu", "gelu", "softplus", "swish")


class Region:
    """Where the training inputs lie: their box, and some of them, sorted by the first input."""

    def __init__(self, x: Float[np.ndarray, "points inputs"]) -> None:
        low, high = x.min(axis=0), x.max(axis=0)
        self.middle = (low + high) / 2
        self.radius = np.where(high > low, (high - low) / 2, 1.0)
        picks = even_picks(len(x), 1024)
        self.points = (x[np.argsort(x[:, 0], kind="stable")[picks]] - self.middle) / self.radius

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return np.interp(levels, np.linspace(0, 1, len(self.points)), self.points[:, 0])

    def layer(self, slopes: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The kernel and bias of neurons that were laid out on the box [-1, 1]."""
        kernel = slopes / self.radius[:, None]
        return kernel, offsets - self.middle @ kernel


def initial_layers(
    init: str, limit: float, sizes: tuple[int, ...], activation: str, region: Region, rng: Generator
) -> Layers:
    if init == "uniform":
        return [
            (rng.uniform(-limit, limit, shape), rng.uniform(-limit, limit, shape[1]))
            for shape in pairwise(sizes)
        ]
    if init == "glorot":
        return [(_glorot(shape, rng), np.zeros(shape[1])) for shape in pairwise(sizes)]
    _, *inner, last = pairwise(sizes)
    return [
        spread(sizes[1], activation, region, rng),
        *((_glorot(shape, rng), rng.uniform(0, 0.2, shape[1])) for shape in inner),
        (0.1 * _glorot(last, rng), np.zeros(last[1])),
    ]


def _glorot(shape: tuple[int, int], rng: Generator) -> np.ndarray:
    return np.sqrt(6 / sum(shape)) * rng.uniform(-1, 1, shape)


def spread(
    width: int,
    activation: str,
    region: Region,
    rng: Generator,
    *,
    steepness: float | None = None,
    overhang: float = 0.0,
    jitter: float = 0.5,
) -> tuple[np.ndarray, np.ndarray]:
    """A first layer whose neurons bend at points spread over the data, after Nguyen and Widrow.

    `steepness` is a neuron's slope times the distance to its neighbour. The centres are shifted
    by up to `jitter` times that distance, and reach past the data by the share `overhang`.
    """
    inputs = region.points.shape[1]
    if inputs == 1:
        levels = (np.arange(width) + 0.5 + jitter * rng.uniform(-1, 1, width)) / width
        centres = region.quantiles(levels)[None]
    else:
        centres = region.points[rng.integers(len(region.points), size=width)].T
    centres = centres * (1 + overhang)
    directions = rng.normal(size=(inputs, width))
    directions /= np.linalg.norm(directions, axis=0)
    slope = (steepness or 0.9) * max(width ** (1 / inputs), 2) / (2 + 2 * overhang)

    if activation == "softmax":
        # Softmax ignores the term in x², so these logits are Gaussians around the centres.
        return region.layer(2 * slope**2 * centres, -(slope**2) * (centres**2).sum(axis=0))
    if activation == "exponential":
        rates = min(slope, 2 if steepness is None else 10) * centres
        return region.layer(rates, -np.abs(rates).sum(axis=0))
    if activation == "sin":
        frequencies = 2 * slope * directions * (np.arange(width) // 2 + rng.random(width))
        return region.layer(frequencies / (width / 2), rng.uniform(-np.pi, np.pi, width))
    if activation in _HOMOGENEOUS:
        slope = 1.0
        # One neuron is live on all the data: it carries the trend, and a lone one cannot be dead.
        centres[:, 0] = -1.1 * np.sign(directions[:, 0])
    elif activation in _UNBOUNDED and steepness is None:
        slope = min(slope, 2.0)  # large activations would make gradient descent diverge
    slopes = slope * _GAIN.get(activation, 1.0) * directions
    return region.layer(slopes, -(slopes * centres).sum(axis=0))
