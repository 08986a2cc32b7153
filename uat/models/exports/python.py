"""A network as the source of a stand-alone NumPy module."""

import inspect
from pprint import pformat

from uat.core.checks import UatError
from uat.models.activations import BUILT_IN, display_name
from uat.models.network import Network

_TEMPLATE = '''"""A {shape} {activation} network, exported by uat. Call network(x)."""

import math

import numpy as np

erf = np.vectorize(math.erf, otypes=[float])

INPUTS = {inputs}
# (kernel (in, out), bias (out,)) for each layer
LAYERS = {layers}


{functions}

def network(x):
    """(n,) or (n, inputs) in; (n,) out for one output, else (n, outputs)."""
    values = np.asarray(x, float)
    if values.ndim < 2 and INPUTS == 1:
        values = values.reshape(-1, 1)
    if values.ndim != 2 or values.shape[1] != INPUTS:
        raise ValueError(f"x has shape {{values.shape}}, but this network takes (n, {{INPUTS}}).")
    for kernel, bias in LAYERS[:-1]:
        values = {activation}(values @ np.array(kernel) + bias)
    kernel, bias = LAYERS[-1]
    y = {output_activation}(values @ np.array(kernel) + bias){rescale}
    return y[:, 0] if y.shape[1] == 1 else y
'''


def numpy_source(network: Network) -> str:
    if network.activation not in BUILT_IN:
        raise UatError(
            f"{display_name(network.activation)} is your own activation, so it has no NumPy form "
            "to export. Use network.layers or network.to_flax()."
        )
    names = dict.fromkeys([network.activation, network.output_activation])
    scaling = network.unfolded_scaling
    return _TEMPLATE.format(
        shape="-".join(map(str, network.sizes)),
        inputs=network.sizes[0],
        activation=network.activation,
        output_activation=network.output_activation,
        layers=pformat([(k.tolist(), b.tolist()) for k, b in network.layers], compact=True),
        functions="\n\n".join(inspect.getsource(BUILT_IN[name].function) for name in names),
        rescale=f" * {scaling.scale.tolist()} + {scaling.shift.tolist()}" if scaling else "",
    )
