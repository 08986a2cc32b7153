"""A padded network as a function of its flat weights, and what a fit is given."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from uat.models.padding import unflatten
from uat.models.traced import is_elementwise
from uat.solvers import shallow

Weights = Float[Array, " parameters"]


class Architecture(NamedTuple):
    """What is fixed when a program is compiled."""

    sizes: tuple[int, ...]  # inputs, padded hidden widths, outputs
    activations: tuple[str, ...]
    output_activation: str = "linear"

    @property
    def is_shallow(self) -> bool:
        """One elementwise hidden layer under a linear output."""
        elementwise = all(map(is_elementwise, self.activations))
        return len(self.sizes) == 3 and elementwise and self.output_activation == "linear"


class Net(NamedTuple):
    """What differs between the networks of one vmap."""

    weights: Weights
    widths: Int[Array, " depth"]
    activation: Int[Array, ""]
    lr: Float[Array, ""]
    seed: Int[Array, ""]


class Data(NamedTuple):
    """Scaled samples. `unit` turns an error in each output back into the user's proportions."""

    x: Float[Array, "points inputs"]
    y: Float[Array, "points outputs"]
    val_x: Float[Array, "val_points inputs"]
    val_y: Float[Array, "val_points outputs"]
    unit: Float[Array, " outputs"]


class Model(NamedTuple):
    architecture: Architecture
    widths: Int[Array, " depth"]
    activation: Int[Array, ""]

    @property
    def _has_closed_form(self) -> bool:
        inputs, *_, outputs = self.architecture.sizes
        return self.architecture.is_shallow and inputs <= shallow.MAX_INPUTS and outputs == 1

    def predict(self, weights: Weights, x: Array) -> Float[Array, "points outputs"]:
        if self._has_closed_form:
            return self._shallow(weights, x).prediction
        return self.flax(weights, x)

    def linearise(self, weights: Weights, x: Array) -> "shallow.Linearised | Autodiff":
        return self._shallow(weights, x) if self._has_closed_form else Autodiff(self, weights, x)

    def flax(self, weights: Weights, x: Array) -> Float[Array, "points outputs"]:
        from uat.models.mlp import MLP, to_variables  # the closed forms skip this import

        sizes, activations, output_activation = self.architecture
        variables = to_variables(unflatten(weights, sizes))
        module = MLP(sizes[1:], activations, output_activation)
        return jnp.asarray(module.apply(variables, x, self.widths, self.activation))

    def _shallow(self, weights: Weights, x: Array) -> shallow.Linearised:
        sizes, activations, _ = self.architecture
        layers = unflatten(weights, sizes)
        return shallow.Linearised(layers, self.widths[0], activations, self.activation, x)


class Autodiff:
    """The Flax module's prediction and derivatives at one set of weights."""

    def __init__(self, model: Model, weights: Weights, x: Array) -> None:
        self._model, self._weights, self._x = model, weights, x
        self.prediction, self._pull_back = jax.vjp(lambda w: model.flax(w, x), weights)

    def pull_back(self, cotangent: Float[Array, "points outputs"]) -> Weights:
        return self._pull_back(cotangent)[0]

    def jacobian(self) -> list[Float[Array, "parameters points*outputs"]]:
        """Jᵀ, in blocks of consecutive weights."""

        def at(point: Array) -> Array:
            return jax.jacrev(lambda w: self._model.flax(w, point[None])[0])(self._weights)

        return [jax.vmap(at)(self._x).reshape(-1, len(self._weights)).T]

    def curvature(self, direction: Weights) -> Float[Array, "points outputs"]:
        """The prediction's second derivative along `direction`."""

        def velocity(weights: Weights) -> Array:
            return jax.jvp(lambda w: self._model.flax(w, self._x), (weights,), (direction,))[1]

        return jax.jvp(velocity, (self._weights,), (direction,))[1]
