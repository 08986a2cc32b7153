"""A network as a Flax module that works in the user's units."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from uat.core.checks import UatError
from uat.models.params import Params, is_plain, nested
from uat.models.scaling import Scaling
from uat.problems.domain import on_columns

Fixed = tuple[tuple[Any, ...], ...] | None  # shifts, scales and logs, hashable as jit needs them


class Exported(nn.Module):
    """Its variables are those of `body`."""

    body: nn.Module
    needs_float64: bool
    x_scaling: Fixed
    y_scaling: Fixed

    def setup(self) -> None:
        nn.share_scope(self, self.body)

    def __call__(self, x: Any) -> Array:
        leaves = jax.tree.leaves(x, lambda it: isinstance(it, dict))
        if not all(isinstance(it, Array) or is_plain(it) for it in leaves):
            raise UatError(
                "The Flax module takes an array of numbers. For named columns, dates or "
                "categories, pass network.as_points(x)."
            )
        if not self.needs_float64:
            return self._forward(1.0 * jnp.asarray(x))
        arrays = (x if hasattr(x, "dtype") else np.asarray(x), *jax.tree.leaves(self.variables))
        if any(array.dtype.kind == "f" and array.dtype != np.float64 for array in arrays):
            raise UatError(
                "This network's weights or inputs were rounded to float32, as JAX does by default, "
                "and that can make it another function. Work under `with jax.enable_x64():`, or "
                "accept the change with to_flax(allow_float32=True)."
            )
        with jax.enable_x64():
            return self._forward(jnp.asarray(x, jnp.float64))

    def _forward(self, x: Array) -> Array:
        if self.x_scaling:
            shift, scale = jnp.array(self.x_scaling[:2])[:, None]
            x = (on_columns("log", x, self.x_scaling[2]) - shift) / scale
        with jax.default_matmul_precision("highest"):  # GPUs would round float32 products to TF32
            y = self.body(x)
        if self.y_scaling:
            shift, scale = jnp.array(self.y_scaling[:2])[:, None]
            y = on_columns("exp", y * scale + shift, self.y_scaling[2])
        return y


def exported(
    body: nn.Module, params: Params, needs_float64: bool, *scalings: Scaling | None
) -> tuple[Exported, dict[str, Any]]:
    x, y = map(_fixed, scalings)
    return Exported(body, needs_float64, x, y), {"params": nested(params)}


def _fixed(scaling: Scaling | None) -> Fixed:
    if scaling is None:
        return None
    return tuple(scaling.shift.tolist()), tuple(scaling.scale.tolist()), tuple(scaling.logs)
