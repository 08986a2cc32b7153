"""The objectives: as losses to descend, and as errors to choose by."""

import jax.numpy as jnp
from jax import Array, lax

# The maximum has no useful gradient, so a single fit minimises this p-norm in its place.
POWER = {"mse": 2, "max": 16}


def loss(residual: Array, objective: str, share: Array | None = None) -> Array:
    """The squared p-norm. `share` weighs the points and sums to one; the default is equally."""

    def mean(values: Array) -> Array:
        return jnp.mean(values) if share is None else share @ values.mean(axis=1)

    if objective == "mse":
        return mean(residual**2)
    # Dividing by the largest error first keeps the powers in range.
    largest = lax.stop_gradient(jnp.abs(residual).max()) + jnp.finfo(residual.dtype).eps ** 2
    power = POWER[objective]
    return largest**2 * (mean((residual / largest) ** power) + 1e-30) ** (2 / power)


def error(residual: Array, objective: str) -> Array:
    return jnp.sqrt(jnp.mean(residual**2)) if objective == "mse" else jnp.abs(residual).max()
