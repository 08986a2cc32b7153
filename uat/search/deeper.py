"""An MLP with one more layer, which only passes the output on."""

from functools import cache
from itertools import product

import numpy as np

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.jobs.trained import Trained
from uat.models.activations import evaluate
from uat.models.network import Network
from uat.models.params import Hidden, Layers, Params, layers_of, params_of

_MOST_EACH = 4  # neurons for each output: more cancel no more digits
_PROBES, _MARGIN = 256, 2  # the outputs may be so much larger between the samples
_CENTRES = (0, 1, -1, 0.5**0.5, 4)  # where activations are straight, or turn from convex to concave
_SLOPES = 0.5 ** np.arange(1, 32)


def deepened(job: Job, key: Key, network: Trained) -> tuple[Hidden, Params]:
    """Within the key's budget, which must have room for one more neuron."""
    layers, outputs = layers_of(network.params), job.problem.outputs
    sizes = range(1, _MOST_EACH * outputs + 1)
    size = max(n for n in sizes if job.budget_of((*network.hidden, n)) <= key.budget)
    (slopes, centres), (outer, offset) = _identity(key.activation, size, outputs, job.recipe.dtype)
    reach = _MARGIN * (np.abs(Network(layers, key.activation).predict(job.rows[0].x)).max() or 1)
    *inner, (kernel, bias) = layers
    passing = kernel @ slopes / reach, bias @ slopes / reach + centres
    layers = [*inner, passing, (outer * reach, offset * reach)]
    return (*network.hidden, len(centres)), params_of(layers)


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
