"""The Flax model that every optimizer trains."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from uat.core.checks import UatError
from uat.models.network import Layers
from uat.models.traced import activate


class MLP(nn.Module):
    """`sizes` is (*hidden widths, outputs), padding included.

    The true `widths` and the index into `activations` are arguments, so that one compiled
    program serves them all and one vmap can mix them.
    """

    sizes: tuple[int, ...]
    activations: tuple[str, ...] = ("tanh",)
    output_activation: str = "linear"
    needs_float64: bool = False

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "points inputs"],
        widths: Sequence[int] | Array | None = None,
        activation: Array | int = 0,
    ) -> Float[Array, "points outputs"]:
        if not self.needs_float64:
            return self._forward(jnp.asarray(x), widths, activation)
        if any(leaf.dtype != jnp.float64 for leaf in jax.tree.leaves(self.variables)):
            raise UatError(
                "This network's weights were rounded to float32, as jit and grad do by default, "
                "and that can make it another function. Work under `with jax.enable_x64():`, or "
                "accept the change with to_flax(allow_float32=True)."
            )
        with jax.enable_x64():
            return self._forward(jnp.asarray(x, jnp.float64), widths, activation)

    @nn.nowrap
    def _forward(self, x: Array, widths: Any, activation: Array | int) -> Array:
        def dense(size: int, values: Array) -> Array:
            # GPUs would otherwise round float32 products to TF32's ten bits.
            return nn.Dense(size, param_dtype=values.dtype, precision=lax.Precision.HIGHEST)(values)

        for layer, size in enumerate(self.sizes[:-1]):
            live = jnp.arange(size)[None] < (size if widths is None else widths[layer])
            x = activate(self.activations, activation, dense(size, x), live)
        y = dense(self.sizes[-1], x)
        return activate((self.output_activation,), 0, y, jnp.ones(y.shape, bool))


def to_variables(layers: Layers) -> dict[str, Any]:
    return {"params": {f"Dense_{i}": {"kernel": k, "bias": b} for i, (k, b) in enumerate(layers)}}
