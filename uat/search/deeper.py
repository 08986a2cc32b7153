"""An MLP with one more layer, which only passes the output on."""

from functools import cache
from itertools import product

import numpy as np

from uat.models.activations import evaluate
from uat.models.params import Layers

_MOST_EACH = 4  # neurons for each output: more cancel no more digits
_PROBES, _MARGIN = 256, 2  # the outputs may be so much larger between the samples
_CENTRES = (0, 1, -1, 0.5**0.5, 4)  # where activations are straight, or turn from convex to concave
_SLOPES = 0.5 ** np.arange(1, 32)


def deepened(layers: Layers, size: int, activation: str, largest: float, dtype: str) -> Layers:
    """The new layer has at most `size` neurons. `largest` bounds the output on the samples."""
    *inner, (kernel, bias) = layers
    (slopes, centres), (outer, offset) = _identity(
        activation, min(size, _MOST_EACH * len(bias)), len(bias), dtype
    )
    reach = _MARGIN * (largest or 1)
    passing = kernel @ slopes / reach, bias @ slopes / reach + centres
    return [*inner, passing, (outer * reach, offset * reach)]


@cache
@np.errstate(all="ignore")
def _identity(activation: str, size: int, outputs: int, dtype: str) -> Layers:
    """One layer that maps [-1, 1] to itself. Any activation is straight over a short enough
    stretch, and rounding decides how short that may be."""
    y = np.random.default_rng(0).uniform(-1, 1, (_PROBES, outputs))
    neurons = np.arange(size)
    listening = (neurons % outputs == np.arange(outputs)[:, None]) * (1 + neurons // outputs)

    def tried(centre: float, slope: float, used: int) -> tuple[float, Layers]:
        kernel, bias = slope * listening[:, :used], np.full(used, centre, float)
        values = np.nan_to_num(evaluate(activation, (y @ kernel + bias).astype(dtype)), posinf=0)
        mean = values.mean(axis=0, dtype=float)
        outer = np.linalg.lstsq(values - mean, y - y.mean(axis=0))[0]
        offset = y.mean(axis=0) - mean @ outer
        error = np.abs(values @ outer.astype(dtype) + offset.astype(dtype) - y).max()
        return np.nan_to_num(error, nan=np.inf), [(kernel, bias), (outer, offset)]

    counts = {min(size, each * outputs) for each in range(1, _MOST_EACH + 1)}
    options = (tried(*option) for option in product(_CENTRES, _SLOPES, sorted(counts)))
    return min(options, key=lambda option: option[0])[1]
