"""What all fits offer, and a trained MLP: NumPy weights, evaluated in the user's units.

That evaluation is a fast path for the Flax module, and is tested against it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from uat.core.checks import UatError
from uat.models import activations
from uat.models.bends import sharp_bends
from uat.models.params import Layers, Params, Sizes, params_of
from uat.models.scaling import Scaling
from uat.problems.functions.domain import Domain

_BLOCK_VALUES = 1 << 15  # hidden values per block of points: they stay in the CPU's cache


class Predictor:
    """A network of any model, or a classical fit."""

    @property
    def inputs(self) -> int:
        raise NotImplementedError

    def predict(self, x: ArrayLike, dtype: Any = float) -> Float[np.ndarray, "points outputs"]:
        """With the inputs, the weights and all arithmetic in `dtype`."""
        raise NotImplementedError

    def __call__(self, x: ArrayLike) -> np.ndarray:
        """(n,) or (n, inputs) in; (n,) out for one output, else (n, outputs)."""
        y = self.predict(x)
        return y[:, 0] if y.shape[1] == 1 else y

    def bends(self, domain: Domain) -> Float[np.ndarray, "points inputs"]:
        """Where it is known to turn so sharply that samples may straddle the turn."""
        return np.zeros((0, self.inputs))

    def contributions(self, x: ArrayLike, output: int = 0) -> np.ndarray | None:
        """What each last neuron adds to an output, less its mean, if the output is their sum."""
        return None

    def as_points(self, x: ArrayLike) -> Float[np.ndarray, "points inputs"]:
        points = np.asarray(x, float)
        if points.ndim < 2 and self.inputs == 1:
            return points.reshape(-1, 1)
        if points.ndim != 2 or points.shape[1] != self.inputs:
            raise UatError(
                f"x has shape {points.shape}, but this network takes (n, {self.inputs})."
            )
        return points


@dataclass(frozen=True, eq=False, repr=False)
class Network(Predictor):
    """`Network(layers, "tanh")` is an MLP by hand; a trained one also has its scalings."""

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
    def sizes(self) -> Sizes:
        return (len(self.layers[0][0]), *(len(bias) for _, bias in self.layers))

    @property
    def params(self) -> Params:
        """`layers`, under their paths in the Flax module."""
        return params_of(self.layers)

    @property
    def inputs(self) -> int:
        return len(self.layers[0][0])

    @property
    def neurons(self) -> int:
        return sum(self.sizes[1:-1])

    @property
    def parameters(self) -> int:
        return sum(array.size for array in self.params.values())

    def __repr__(self) -> str:
        shape = "-".join(map(str, self.sizes))
        return f"Network({shape}, {activations.display_name(self.activation)})"

    def predict(self, x: ArrayLike, dtype: Any = float) -> Float[np.ndarray, "points outputs"]:
        points = self.as_points(x).astype(dtype, copy=False)
        *inner, (kernel, bias) = [[np.asarray(a, dtype) for a in layer] for layer in self.layers]
        y = np.empty((len(points), len(bias)), dtype)
        block = max(256, _BLOCK_VALUES // max(self.sizes))
        for start in range(0, len(points), block):
            y[start : start + block] = (
                self._through(inner, points[start : start + block]) @ kernel + bias
            )
        y = activations.evaluate(self.output_activation, y)
        scaling = self.unfolded_scaling
        return y if scaling is None else scaling.astype(dtype).undo(y)

    def hidden(self, x: ArrayLike) -> Float[np.ndarray, "points width"]:
        """The values of the last hidden layer's neurons."""
        return self._through(self.layers[:-1], self.as_points(x))

    @np.errstate(all="ignore")
    def contributions(self, x: ArrayLike, output: int = 0) -> Float[np.ndarray, "points width"]:
        parts = self.hidden(x) * self.layers[-1][0][None, :, output]
        return parts - parts.mean(axis=0, keepdims=True)

    def bends(self, domain: Domain) -> Float[np.ndarray, "points inputs"]:
        return sharp_bends(*self.layers[0], activations.traits(self.activation).is_kinked, domain)

    def _through(self, layers: Sequence[Any], values: np.ndarray) -> np.ndarray:
        for kernel, bias in layers:
            # In memory the points come last, as NumPy is slow along a short axis.
            sums = kernel.T * values.T if len(kernel) == 1 else np.dot(kernel.T, values.T)
            sums += bias[:, None]
            values = activations.evaluate(self.activation, sums.T)
        return values

    def to_flax(self, allow_float32: bool = False) -> tuple[Any, dict[str, Any]]:
        """A module and its variables: `module.apply(variables, x)` is `self.predict(x)`.

        Unless float32 is allowed or known to do no harm, the module computes in float64 whatever
        JAX's settings, and refuses variables that were rounded.
        """
        from uat.models.exports.flax import exported
        from uat.models.mlp import MLP
        from uat.models.traced import Switch

        module = MLP(
            self.sizes[1:-1], self.sizes[-1], Switch((self.activation,)), self.output_activation
        )
        is_exact = not (allow_float32 or self.survives_float32)
        return exported(module, self.params, is_exact, None, self.unfolded_scaling)

    def export(self, path: str | Path) -> Path:
        """Write a Python file that computes this network with NumPy alone."""
        from uat.models.exports.python import numpy_source

        if Path(path).suffix != ".py":
            raise UatError(f"{path} does not end in .py, and Python is the only format to export.")
        Path(path).write_text(numpy_source(self), encoding="utf-8")
        return Path(path)
