"""What all fits offer, and a trained MLP: NumPy weights, evaluated in the user's units.

That evaluation is a fast path for the Flax module, and is tested against it.
"""

import sys
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from uat.core.checks import UatError
from uat.models import activations
from uat.models.datasheet import Datasheet
from uat.models.params import Layers, Params, Sizes, is_plain, params_of
from uat.models.scaling import Scaling, folded

_BLOCK_VALUES = 1 << 15  # hidden values per block of points: they stay in the CPU's cache
_FAR = 4  # scales from 0: nearer than this, folding a shift in costs less than a digit


def forward(layers: Any, activation: str, x: np.ndarray) -> Float[np.ndarray, "points width"]:
    """The values of the last of these hidden layers."""
    for kernel, bias, *own in layers:
        # In memory the points come last, as NumPy is slow along a short axis.
        sums = kernel.T * x.T if len(kernel) == 1 else np.dot(kernel.T, x.T)
        sums += bias[:, None]
        x = activations.evaluate(activation, sums.T, *own)
    return x


def _is_traced(x: Any) -> bool:
    if isinstance(x, np.ndarray) or not (jax := sys.modules.get("jax")):
        return False
    leaves = jax.tree.leaves([*x.values()] if isinstance(x, dict) else x)
    return any(isinstance(it, jax.core.Tracer) for it in leaves)


class Predictor:
    """A network of any model, or a classical fit."""

    datasheet = Datasheet()

    @property
    def inputs(self) -> int:
        raise NotImplementedError

    def predict(self, x: ArrayLike, dtype: Any = float) -> Float[np.ndarray, "points outputs"]:
        """The outputs, shaped (points, outputs).

        Args:
            x: The inputs, in any form that `as_points` takes.
            dtype: That of the inputs, the weights and all arithmetic.
        """
        raise NotImplementedError

    def __call__(self, x: ArrayLike) -> np.ndarray:
        """(n,), (n, inputs) or a table in; (n,) out for one output, else (n, outputs)."""
        y = self.predict(x)
        return y[:, 0] if y.shape[1] == 1 else y

    def contributions(self, x: ArrayLike, output: int = 0) -> np.ndarray | None:
        """What each last neuron adds to an output, less its mean, if the output is their sum."""
        return None

    def nudged(self, x: ArrayLike, share: float) -> Float[np.ndarray, "points outputs"]:
        """The prediction if each last neuron, where those are known, errs by this share."""
        return self.predict(x)

    def as_points(self, x: ArrayLike) -> Float[np.ndarray, "points inputs"]:
        """The numbers that `x` stands for: columns go by name, and dates and words are read.

        Args:
            x: An array shaped (points, inputs), or (points,) for one input, or a table.
        """
        if _is_traced(x):
            raise UatError(
                "A network computes in NumPy, which JAX cannot trace for grad, jit or vmap. Use "
                "`module, variables = network.to_flax()` and `module.apply(variables, x)`, under "
                "`with jax.enable_x64():`."
            )
        if not is_plain(x):
            from uat.problems.tables.points import points_of

            sheet = self.datasheet
            return points_of(
                x, sheet.input_names, sheet.time_inputs, self.inputs, sheet.dates, sheet.units
            )
        points = np.asarray(x, float)
        if points.ndim < 2 and self.inputs == 1:
            return points.reshape(-1, 1)
        if points.ndim != 2 or points.shape[1] != self.inputs:
            raise UatError(
                f"x has shape {points.shape}, but this network takes (n, {self.inputs})."
            )
        return points


class NeuralNetwork(Predictor):
    """What follows from the `sizes` and `params` that a network of any model has."""

    @property
    def neurons(self: Any) -> int:
        return sum(self.sizes[1:-1])

    @property
    def parameters(self: Any) -> int:
        return sum(array.size for array in self.params.values())

    @property
    def largest_weight(self: Any) -> float:
        """Of the weights and biases in `params`, in size."""
        return max(float(np.abs(array).max()) for array in self.params.values())


@dataclass(frozen=True, eq=False, repr=False)
class MlpNetwork(NeuralNetwork):
    """`MlpNetwork(layers, "tanh")` is an MLP by hand; a trained one also has its scalings."""

    scaled_layers: Layers
    activation: str
    output_activation: str = "linear"
    x_scaling: Scaling | None = None
    y_scaling: Scaling | None = None
    datasheet: Datasheet = field(default_factory=Datasheet)

    @cached_property
    def layers(self) -> Layers:
        """The weights with the input scaling folded in, and that of a linear output too.

        Logarithms cannot be folded in: where there are any, these layers take or give them.
        After its kernel and bias, a hidden layer has any parameters of a trainable activation.
        """
        return self._layers_about(np.zeros(self.inputs))

    @cached_property
    def centred_layers(self) -> Layers:
        """The layers between `centring` and `unfolded_scaling`. These three are the arithmetic
        of `predict` and of every export."""
        return self._layers_about(self.centring.shift) if self.centring else self.layers

    @cached_property
    def centring(self) -> Scaling | None:
        """What is left to apply to the inputs: logarithms, and the shifts of those far from 0.

        Folded in, such a shift makes each neuron's input a difference of large numbers, with a
        rounding error of its own that the next layer's weights magnify.
        """
        if self.x_scaling is None:
            return None
        shift, scale, logs = self.x_scaling.shift, self.x_scaling.scale, self.x_scaling.logs
        mantissas, exponents = np.frexp(np.where(abs(shift) > _FAR * abs(scale), shift, 0.0))
        origin = np.ldexp(mantissas.astype(np.float32).astype(float), exponents)  # exact in both
        return Scaling(origin, np.ones(self.inputs), logs) if logs or origin.any() else None

    @cached_property
    def unfolded_scaling(self) -> Scaling | None:
        """What is left to undo: logarithms, and all of the scaling of a nonlinear output."""
        scaling = self.y_scaling
        if scaling is None or self.output_activation != "linear":
            return scaling
        return Scaling.identity(len(scaling.shift), scaling.logs) if scaling.logs else None

    def _layers_about(self, origin: np.ndarray) -> Layers:
        layers = [tuple(np.asarray(a, float) for a in layer) for layer in self.scaled_layers]
        x = self.x_scaling and Scaling(self.x_scaling.shift - origin, self.x_scaling.scale)
        return folded(layers, x, self.y_scaling if self.output_activation == "linear" else None)

    @property
    def sizes(self) -> Sizes:
        return (self.inputs, *(len(bias) for _, bias, *_ in self.scaled_layers))

    @property
    def params(self) -> Params:
        """`layers`, under their paths in the Flax module."""
        return params_of(self.layers)

    @property
    def inputs(self) -> int:
        return len(self.scaled_layers[0][0])

    @property
    @np.errstate(over="ignore")
    def path_norm(self) -> float:
        """The sum of |the product of weights| over all paths from an input or a bias."""
        sums = np.ones(self.inputs)
        for kernel, bias, *_ in self.layers:
            sums = sums @ np.abs(kernel) + np.abs(bias)
        return float(sums.sum())

    def __repr__(self) -> str:
        shape = "-".join(map(str, self.sizes))
        return f"Network({shape}, {activations.display_name(self.activation)})"

    def predict(self, x: ArrayLike, dtype: Any = float) -> Float[np.ndarray, "points outputs"]:
        points = self._centred(x, dtype)
        *inner, (kernel, bias) = [[np.asarray(a, dtype) for a in it] for it in self.centred_layers]
        y = np.empty((len(points), len(bias)), dtype)
        block = max(256, _BLOCK_VALUES // max(self.sizes))
        for start in range(0, len(points), block):
            rows = slice(start, start + block)
            y[rows] = forward(inner, self.activation, points[rows]) @ kernel + bias
        return self._output(y)

    def nudged(self, x: ArrayLike, share: float) -> Float[np.ndarray, "points outputs"]:
        values, (kernel, bias) = self.hidden(x), self.centred_layers[-1]
        share *= not activations.traits(self.activation).is_broken_line  # which is exact
        return self._output(values @ kernel + bias + share * np.sqrt(values**2 @ kernel**2))

    def _output(self, sums: np.ndarray) -> np.ndarray:
        y, scaling = activations.evaluate(self.output_activation, sums), self.unfolded_scaling
        return y if scaling is None else scaling.astype(sums.dtype).undo(y)

    def hidden(self, x: ArrayLike) -> Float[np.ndarray, "points width"]:
        """The values of the last hidden layer's neurons."""
        return forward(self.centred_layers[:-1], self.activation, self._centred(x, float))

    @np.errstate(all="ignore")
    def contributions(self, x: ArrayLike, output: int = 0) -> Float[np.ndarray, "points width"]:
        parts = self.hidden(x) * self.layers[-1][0][None, :, output]
        return parts - parts.mean(axis=0, keepdims=True)

    def _centred(self, x: ArrayLike, dtype: Any) -> np.ndarray:
        points = self.as_points(x).astype(dtype, copy=False)
        return self.centring.astype(dtype).apply(points) if self.centring else points

    @property
    def arithmetic(self) -> tuple[Params, Scaling | None, Scaling | None]:
        """The Flax module's parameters, the scaling to apply before it, and that to undo after."""
        return params_of(self.centred_layers), self.centring, self.unfolded_scaling

    def to_flax(self, allow_float32: bool = False) -> tuple[Any, dict[str, Any]]:
        """A module and its variables: `module.apply(variables, x)` is `self.predict(x)`.

        Args:
            allow_float32: Unless this is true, or float32 is known to do no harm, the module
                computes in float64 whatever JAX's settings, and refuses rounded variables.
        """
        from uat.models.flax_export import exported
        from uat.models.mlp import MLP
        from uat.models.traced import Switch

        module = MLP(
            self.sizes[1:-1], self.sizes[-1], Switch((self.activation,)), self.output_activation
        )
        is_exact = not (allow_float32 or self.datasheet.survives_float32)
        params, *scalings = self.arithmetic
        return exported(module, params, is_exact, *scalings)
