"""The formats, by suffix."""

from importlib import import_module
from pathlib import Path

import numpy as np

from uat.core.checks import UatError
from uat.models.activations import display_name
from uat.models.exports.base import Exporter, steps
from uat.models.network import Network

FORMATS = {".c": "c", ".onnx": "onnx", ".py": "python"}  # modules here, each with an EXPORTER


def export(network: Network, path: str | Path) -> Path:
    path = Path(path).expanduser()
    if path.suffix not in FORMATS:
        raise UatError(f"{path} names no format. End it in one of: {', '.join(FORMATS)}.")
    exporter: Exporter = import_module(f"{__package__}.{FORMATS[path.suffix]}").EXPORTER
    for activation in (network.activation, network.output_activation):
        if activation not in exporter.activations:
            raise UatError(
                f"{path} cannot hold {display_name(activation)}, which is your own activation. "
                "Use network.layers or network.to_flax()."
            )
    with np.errstate(over="ignore"):
        arrays = [part for step in steps(network) for part in step if isinstance(part, np.ndarray)]
    if not all(np.isfinite(array).all() for array in arrays):
        raise UatError(
            f"{network} has weights that are not finite in {network.datasheet.dtype}. "
            "Export another network."
        )
    path.write_bytes(exporter.render(network, path.stem))
    return path
