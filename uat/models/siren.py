"""Sine layers, started as by Sitzmann et al. (2020)."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from uat.models.traced import live


def _uniform(limit: float) -> nn.initializers.Initializer:
    return lambda key, shape, dtype=float: jax.random.uniform(key, shape, dtype, -limit, limit)


class Siren(nn.Module):
    hidden: tuple[int, ...]
    outputs: int
    omega: float

    @nn.compact
    def __call__(
        self, x: Float[Array, "points inputs"], widths: Array | None = None
    ) -> Float[Array, "points outputs"]:
        def dense(size: int, limit: float, name: str | None = None) -> nn.Dense:
            phases = _uniform(math.pi / self.omega)
            return nn.Dense(size, kernel_init=_uniform(limit), bias_init=phases, name=name)

        limit = 1 / x.shape[1]
        for layer, size in enumerate(self.hidden):
            x = jnp.where(live(size, widths, layer), jnp.sin(self.omega * dense(size, limit)(x)), 0)
            limit = (
                math.sqrt(6 / size) / self.omega
            )  # keeps the next layer's inputs at unit variance
        return dense(self.outputs, limit, "output")(x)
