"""A Kolmogorov-Arnold network (Liu et al., 2024): each edge is a SiLU plus a cubic B-spline."""

import math

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from uat.models.traced import live

_SPLINE_START = 0.1  # small, so that edges start smooth


class Edges(nn.Module):
    """Splines have even knots on [-reach, reach], and fade to nothing beyond."""

    size: int
    intervals: int
    reach: float
    smoothness: float

    @nn.compact
    def __call__(
        self, x: Float[Array, "points inputs"], heard: Bool[Array, "1 inputs"]
    ) -> Float[Array, "points size"]:
        inputs, knots = x.shape[1], jnp.arange(-1, self.intervals + 2, dtype=x.dtype)
        place = (x + self.reach) * (self.intervals / (2 * self.reach))
        distance = jnp.abs(place[..., None] - knots[None, None])
        bells = (nn.relu(2 - distance) ** 3 - 4 * nn.relu(1 - distance) ** 3) / 6
        start = nn.initializers.normal(_SPLINE_START / math.sqrt(inputs))
        splines = self.param("splines", start, (inputs, self.size, len(knots)))
        base = self.param("base", nn.initializers.lecun_normal(), (inputs, self.size))
        bells = jnp.where(heard[..., None], bells, 0)
        splines = splines @ _smoothing(len(knots), self.smoothness).astype(splines.dtype)
        return nn.silu(x) @ base + jnp.einsum("pik,iok->po", bells, splines)


def _smoothing(count: int, smoothness: float) -> Float[np.ndarray, "count count"]:
    """From parameters to a spline's coefficients. It shrinks their quick waves, so a fit finds
    the coarse shape first, as it would if the grid were refined. At 1 it is the identity."""
    orders = np.arange(count)[:, None]
    waves = np.cos(np.pi * orders * (orders.T + 0.5) / count)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    return waves.T @ (waves * np.maximum(1, orders / 2) ** (1 - smoothness))


class Kan(nn.Module):
    hidden: tuple[int, ...]
    outputs: int
    intervals: int
    reach: float
    smoothness: float = 1  # that of a stored network which does not say

    @nn.compact
    def __call__(
        self, x: Float[Array, "points inputs"], widths: Array | None = None
    ) -> Float[Array, "points outputs"]:
        heard, splines = live(x.shape[1], None, 0), (self.intervals, self.reach, self.smoothness)
        for layer, size in enumerate(self.hidden):
            x = Edges(size, *splines)(x, heard)
            heard = live(size, widths, layer)
            x = jnp.where(heard, x, 0)
        return Edges(self.outputs, *splines, name="output")(x, heard)
