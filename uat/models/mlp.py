"""The multilayer perceptron."""

from collections.abc import Callable

import flax.linen as nn
from jax import Array
from jaxtyping import Float

from uat.models.traced import Switch, live


class MLP(nn.Module):
    """`hidden` includes any padding, and `widths` are then the true sizes."""

    hidden: tuple[int, ...]
    outputs: int = 1
    activation: Callable[..., Array] = Switch(("tanh",))
    output_activation: str = "linear"

    @nn.compact
    def __call__(
        self, x: Float[Array, "points inputs"], widths: Array | None = None
    ) -> Float[Array, "points outputs"]:
        for layer, size in enumerate(self.hidden):
            x = self.activation(nn.Dense(size)(x), live(size, widths, layer))
        return Switch((self.output_activation,))(nn.Dense(self.outputs)(x))
