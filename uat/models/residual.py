"""An MLP whose later layers add to their inputs, and whose output also sees x."""

from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from uat.models.traced import live

# With Flax's zero biases, every first neuron would bend at the middle of the domain.
_SPREAD = nn.initializers.normal(1.0)


class Residual(nn.Module):
    hidden: tuple[int, ...]
    outputs: int
    activation: Callable[..., Array]

    @nn.compact
    def __call__(
        self, x: Float[Array, "points inputs"], widths: Array | None = None
    ) -> Float[Array, "points outputs"]:
        first, *later = self.hidden
        values = self.activation(nn.Dense(first, bias_init=_SPREAD)(x), live(first, widths, 0))
        for layer, size in enumerate(later, 1):
            # Between layers of unequal size, the skip joins the neurons that both have.
            skip = jnp.pad(values, ((0, 0), (0, size)))[:, :size]
            alive = live(size, widths, layer)
            values = jnp.where(alive, skip, 0) + self.activation(nn.Dense(size)(values), alive)
        return nn.Dense(self.outputs, name="output")(jnp.hstack([x, values]))
