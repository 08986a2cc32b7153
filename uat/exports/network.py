"""The network that users get: an MLP that can write itself to a file."""

from dataclasses import fields
from importlib import import_module
from pathlib import Path

import numpy as np

from uat.core.checks import UatError
from uat.exports.steps import Exporter, steps
from uat.models.activations import display_name
from uat.models.network import MlpNetwork

FORMATS = {".c": "c", ".onnx": "onnx", ".py": "python"}  # modules here, each with an EXPORTER


class Network(MlpNetwork):
    """A trained MLP, or one made by hand. Call it on inputs in your own units.

    Args:
        scaled_layers: `[(kernel, bias), ...]`, with each kernel shaped (inputs, outputs).
        activation: The name of the hidden layers' activation.
        output_activation: That of the last layer's.
        x_scaling: What is applied to the inputs before the first layer, if anything.
        y_scaling: What is undone on the outputs after the last, if anything.
        datasheet: Its dtype, the names of its columns, its domain and its measured errors.
    """

    @classmethod
    def of(cls, network: MlpNetwork) -> "Network":
        return cls(*(getattr(network, it.name) for it in fields(network)))

    def export(self, path: str | Path) -> Path:
        """Write a file that computes this network without uat.

        Args:
            path: Its suffix names the format: .c, .onnx or .py.
        """
        path = Path(path).expanduser()
        if path.suffix not in FORMATS:
            raise UatError(f"{path} names no format. End it in one of: {', '.join(FORMATS)}.")
        exporter: Exporter = import_module(f"{__package__}.{FORMATS[path.suffix]}").EXPORTER
        for activation in (self.activation, self.output_activation):
            if activation not in exporter.activations:
                raise UatError(
                    f"{path} cannot hold {display_name(activation)}, which is your own activation. "
                    "Use network.layers or network.to_flax()."
                )
        with np.errstate(over="ignore"):
            arrays = [part for step in steps(self) for part in step if isinstance(part, np.ndarray)]
        if not all(np.isfinite(array).all() for array in arrays):
            raise UatError(
                f"{self} has weights that are not finite in {self.datasheet.dtype}. "
                "Export another network."
            )
        path.write_bytes(exporter.render(self, path.stem))
        return path
