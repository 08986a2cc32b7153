"""The network that users get: an MLP that can write itself to a file."""

from dataclasses import dataclass, fields
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import numpy as np

from uat.core.checks import UatError, keep
from uat.exports.steps import Exporter, steps
from uat.models.activations import BUILT_IN, display_name, register, traits
from uat.models.network import MlpNetwork
from uat.models.params import Layers

FORMATS = {".c": "c", ".onnx": "onnx", ".py": "python"}  # modules here, each with an EXPORTER


@dataclass(frozen=True, eq=False, repr=False)
class Network(MlpNetwork):
    """A trained MLP, or one made from arrays. Call it on inputs in your own units.

    Args:
        scaled_layers: `[(kernel, bias), ...]`, with each kernel shaped (inputs, outputs). After
            those, a hidden layer may have the parameters of a trainable activation.
        activation: The name of the hidden layers' activation.
        output_activation: That of the last layer's.
        x_scaling: What is applied to the inputs before the first layer, if anything.
        y_scaling: What is undone on the outputs after the last, if anything.
        datasheet: Its dtype, the names of its columns, its domain and its measured errors.
    """

    def __post_init__(self) -> None:
        keep(self, scaled_layers=_checked(self.scaled_layers))
        for key in ("activation", "output_activation"):
            if "#" not in str(given := getattr(self, key)):  # a folder's own may not be at hand
                keep(self, **{key: register(given)})
        (*inner, last), name = self.scaled_layers, self.activation
        for index, (kernel, bias, *own) in enumerate(inner):
            usual = traits(name).filled(len(bias))
            if name in BUILT_IN and own and [*map(np.shape, own)] != [*map(np.shape, usual)]:
                raise UatError(f"{name} takes {len(usual)} array(s) like the bias, after the bias.")
            inner[index] = kernel, bias, *(own or usual)
        keep(self, scaled_layers=[*inner, last])

    @classmethod
    def from_onnx(cls, path: str | Path) -> "Network":
        """Read a plain MLP, as PyTorch, Keras, scikit-learn's converter and `export` write it.

        Args:
            path: An .onnx file. Any other kind of network is refused, by its node's name.
        """
        from uat.exports.from_onnx import read

        return cls.of(read(Path(path).expanduser()))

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


def _checked(given: Layers) -> Layers:
    try:
        layers = [tuple(np.asarray(it, float) for it in (k, b, *own)) for k, b, *own in given]
    except (TypeError, ValueError, RuntimeError) as error:
        raise UatError(
            f"A Network's layers must be [(kernel, bias), ...], as arrays of numbers: {error}"
        ) from error
    if not _fit_together(dense := [it[:2] for it in layers]):
        shapes = ", ".join(f"{kernel.shape} and {bias.shape}" for kernel, bias in dense)
        is_transposed = _fit_together([(kernel.T, bias) for kernel, bias in dense])
        raise UatError(
            f"These kernels and biases do not make a network: {shapes or 'none'}. Each kernel is "
            "shaped (inputs, outputs) and its bias (outputs,), and each layer feeds the next."
            + " They are in PyTorch's layout: pass weight.T for each."
            * is_transposed
        )
    return layers


def _fit_together(layers: Layers) -> bool:
    sizes = [*(kernel.shape[:1] for kernel, _ in layers[:1]), *(bias.shape for _, bias in layers)]
    is_flat = {len(size) for size in sizes} == {1}
    return is_flat and [it.shape for it, _ in layers] == [a + b for a, b in pairwise(sizes)]
