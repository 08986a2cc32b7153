"""A trained network: unpadded NumPy weights, evaluated in float64 and in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from uat.core.checks import UatError
from uat.models import activations
from uat.models.scaling import Scaling

if TYPE_CHECKING:
    from uat.models.mlp import MLP

# [(kernel (in, out), bias (out,)), ...], the output layer last.
Layers = list[tuple[Any, Any]]

_BLOCK_VALUES = 1 << 15  # hidden values per block of points: they stay in the CPU's cache


def count_parameters(sizes: tuple[int, ...]) -> int:
    """`sizes` is (inputs, *hidden widths, outputs)."""
    return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(sizes))


def named_arrays(layers: Layers, group: str) -> dict[str, np.ndarray]:
    """Under their paths in the Flax module, as in params/Dense_0/kernel."""
    return {
        f"{group}/Dense_{index}/{name}": array
        for index, layer in enumerate(layers)
        for name, array in zip(("kernel", "bias"), layer, strict=True)
    }


def layers_from(arrays: dict[str, np.ndarray], group: str) -> Layers:
    depth = sum(name.startswith(f"{group}/") for name in arrays) // 2
    return [
        (arrays[f"{group}/Dense_{index}/kernel"], arrays[f"{group}/Dense_{index}/bias"])
        for index in range(depth)
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """`Network(layers, "tanh")` is a network by hand; a trained one also has its scalings."""

    scaled_layers: Layers
    activation: str
    output_activation: str = "linear"
    x_scaling: Scaling | None = None
    y_scaling: Scaling | None = None
    survives_float32: bool = False  # its max error was measured to be the same there

    @cached_property
    def layers(self) -> Layers:
        """The weights with the input scaling folded in, and that of a linear output too."""
        layers = [(np.asarray(k, float), np.asarray(b, float)) for k, b in self.scaled_layers]
        if self.x_scaling is not None:
            kernel = layers[0][0] / self.x_scaling.scale[:, None]
            layers[0] = kernel, layers[0][1] - self.x_scaling.shift @ kernel
        if self.y_scaling is not None and self.output_activation == "linear":
            layers[-1] = layers[-1][0] * self.y_scaling.scale, self.y_scaling.undo(layers[-1][1])
        return layers

    @property
    def unfolded_scaling(self) -> Scaling | None:
        """What is left to undo after a nonlinear output, where it cannot be folded in."""
        return None if self.output_activation == "linear" else self.y_scaling

    @property
    def sizes(self) -> tuple[int, ...]:
        return (len(self.layers[0][0]), *(len(bias) for _, bias in self.layers))

    @property
    def neurons(self) -> int:
        return sum(self.sizes[1:-1])

    @property
    def parameters(self) -> int:
        return count_parameters(self.sizes)

    def __repr__(self) -> str:
        shape = "-".join(map(str, self.sizes))
        return f"Network({shape}, {activations.display_name(self.activation)})"

    def __call__(self, x: ArrayLike) -> np.ndarray:
        """(n,) or (n, inputs) in; (n,) out for one output, else (n, outputs)."""
        y = self.predict(x)
        return y[:, 0] if y.shape[1] == 1 else y

    def predict(self, x: ArrayLike, dtype: Any = float) -> Float[np.ndarray, "points outputs"]:
        """With the inputs, the weights and all arithmetic in `dtype`."""
        points = self._as_points(x).astype(dtype, copy=False)
        *inner, (kernel, bias) = [[np.asarray(a, dtype) for a in layer] for layer in self.layers]
        y = np.empty((len(points), len(bias)), dtype)
        block = max(256, _BLOCK_VALUES // max(self.sizes))
        for start in range(0, len(points), block):
            y[start : start + block] = (
                self._through(inner, points[start : start + block]) @ kernel + bias
            )
        y = activations.evaluate(self.output_activation, y)
        scaling = self.unfolded_scaling
        return y if scaling is None else Scaling(*(a.astype(dtype) for a in scaling)).undo(y)

    def hidden(self, x: ArrayLike) -> Float[np.ndarray, "points width"]:
        """The values of the last hidden layer's neurons."""
        return self._through(self.layers[:-1], self._as_points(x))

    def _through(self, layers: Sequence[Any], values: np.ndarray) -> np.ndarray:
        for kernel, bias in layers:
            values = activations.evaluate(self.activation, np.dot(values, kernel) + bias)
        return values

    def to_flax(self, allow_float32: bool = False) -> tuple["MLP", dict[str, Any]]:
        """A module and its variables: `module.apply(variables, x)` is `self.predict(x)`.

        Unless float32 is allowed or known to do no harm, the module computes in float64 whatever
        JAX's settings, and refuses variables that were rounded.
        """
        from uat.models.mlp import MLP, to_variables

        scaling = self.unfolded_scaling
        if scaling is not None and (scaling.shift.any() or (scaling.scale != 1).any()):
            raise UatError(
                "A scaled, nonlinear output cannot be folded into Flax parameters. "
                "Train with scale_y=none."
            )
        exact = not (allow_float32 or self.survives_float32)
        module = MLP(self.sizes[1:], (self.activation,), self.output_activation, exact)
        return module, to_variables(self.layers)

    def export(self, path: str | Path) -> Path:
        """Write a Python file that computes this network with NumPy alone."""
        from uat.models.export import numpy_source

        if Path(path).suffix != ".py":
            raise UatError(f"{path} does not end in .py, and Python is the only format to export.")
        Path(path).write_text(numpy_source(self), encoding="utf-8")
        return Path(path)

    def _as_points(self, x: ArrayLike) -> Float[np.ndarray, "points inputs"]:
        points, inputs = np.asarray(x, float), self.sizes[0]
        if points.ndim < 2 and inputs == 1:
            return points.reshape(-1, 1)
        if points.ndim != 2 or points.shape[1] != inputs:
            raise UatError(f"x has shape {points.shape}, but this network takes (n, {inputs}).")
        return points
