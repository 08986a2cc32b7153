"""An exporter, and the steps that each one translates: those of `MlpNetwork.predict`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from uat.models.network import MlpNetwork
from uat.models.params import hidden_text


class Exporter(NamedTuple):
    activations: Collection[str]  # those that the format can hold
    render: Callable[[MlpNetwork, str], bytes]  # also given the file's name, less its suffix


class Dense(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray


class Activate(NamedTuple):
    name: str
    parameter: np.ndarray | None = None  # of each neuron, if it is trainable


class Shift(NamedTuple):
    addends: np.ndarray


class Scale(NamedTuple):
    factors: np.ndarray


class OnColumns(NamedTuple):
    function: str  # log or exp
    columns: Sequence[int]
    of: int  # columns in all


Step = Dense | Activate | Shift | Scale | OnColumns


def steps(network: MlpNetwork) -> Iterator[Step]:
    """With every number in the network's dtype, and no step that does nothing."""
    dtype, last = network.datasheet.dtype, len(network.centred_layers) - 1
    if before := network.centring:
        if before.logs:
            yield OnColumns("log", before.logs, network.inputs)
        if before.shift.any():
            yield Shift(-before.shift.astype(dtype))
    for index, (kernel, bias, *own) in enumerate(network.centred_layers):
        yield Dense(kernel.astype(dtype), bias.astype(dtype))
        name = network.output_activation if index == last else network.activation
        if name != "linear":
            yield Activate(name, *(it.astype(dtype) for it in own))
    if after := network.unfolded_scaling:
        if (after.scale != 1).any():
            yield Scale(after.scale.astype(dtype))
        if after.shift.any():
            yield Shift(after.shift.astype(dtype))
        if after.logs:
            yield OnColumns("exp", after.logs, network.sizes[-1])


def description(network: MlpNetwork) -> list[str]:
    """Lines of printable text, each ending in a full stop."""
    sheet, shape = network.datasheet, hidden_text(network.sizes)
    title = f"A {shape} {network.activation} network in {sheet.dtype}, exported by uat."
    return [title, *sheet.column_lines(), *sheet.error_lines()]
