"""Gaussian radial basis functions, each with its own centre and sharpness."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from uat.models.traced import live

_REACH = math.sqrt(3)  # of an even spread of standardised inputs


def _spread(key: Array, shape: tuple[int, int], low: float, high: float) -> Array:
    """A Latin hypercube: along each input, the centres are evenly spaced."""
    levels = jnp.broadcast_to((jnp.arange(shape[1]) + 0.5) / shape[1], shape)
    return low + (high - low) * jax.random.permutation(key, levels, axis=1, independent=True)


class Rbf(nn.Module):
    hidden: tuple[int, ...]
    outputs: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "points inputs"], widths: Array | None = None
    ) -> Float[Array, "points outputs"]:
        low, high, heard = -_REACH, _REACH, live(x.shape[1], None, 0)
        for layer, size in enumerate(self.hidden):
            inputs = x.shape[1]
            centres = self.param(f"centres_{layer}", _spread, (inputs, size), low, high)
            # About one over the distance between neighbours, so that they overlap.
            typical = size ** (1 / inputs) / (high - low) / math.sqrt(inputs)
            sharpness = self.param(
                f"sharpness_{layer}",
                lambda key, size, typical=typical: (
                    typical * jax.random.uniform(key, size, float, 0.5)
                ),
                (1, size),
            )
            offsets = jnp.where(heard[..., None], x[:, :, None] - centres[None], 0)
            heard, low, high = live(size, widths, layer), 0.0, 1.0
            x = jnp.where(heard, jnp.exp(-(sharpness**2) * (offsets**2).sum(axis=1)), 0)
        return nn.Dense(self.outputs, name="output")(x)
