"""A network inside JAX, with its width and its choice of activation as traced values."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, PyTree

from uat.models.activations import CUSTOM, traits

# tanh z ≈ z·P(z²)/Q(z²): the fit of least relative error on [0, 9], where float32 reaches 1.
_P = (1.3419827e-08, 2.0661266e-05, 0.0034989964, 0.1338398, 1.0)
_Q = (7.8047316e-07, 0.00032910387, 0.025890207, 0.467173, 1.0)


def _polynomial(terms: tuple[float, ...], z: Array) -> Array:
    return reduce(lambda total, term: total * z + term, terms[1:], jnp.full_like(z, terms[0]))


@jax.custom_jvp
def tanh(z: Array) -> Array:
    """In float32, within 3 epsilons like XLA's own, which takes over twice as long on a CPU."""
    if z.dtype != jnp.float32:
        return jnp.tanh(z)
    z = jnp.clip(z, -9, 9)
    return z * _polynomial(_P, z * z) / _polynomial(_Q, z * z)


tanh.defjvps(lambda dz, value, z: dz * (1 - value) * (1 + value))

_BUILT_IN: dict[str, Any] = {
    "elu": jax.nn.elu,
    "exponential": jnp.exp,
    "gaussian": lambda z: jnp.exp(-z * z),
    "gelu": partial(jax.nn.gelu, approximate=False),
    "hard_sigmoid": lambda z: jnp.clip(0.2 * z + 0.5, 0, 1),  # as in Keras 2; JAX's slope is 1/6
    "leaky_relu": jax.nn.leaky_relu,
    "linear": lambda z: z,
    "prelu": lambda z, slope: jnp.where(z < 0, slope * z, z),
    "relu": jax.nn.relu,
    "relu2": lambda z: jax.nn.relu(z) ** 2,
    "selu": jax.nn.selu,
    "sigmoid": jax.nn.sigmoid,
    "sin": jnp.sin,
    "snake": lambda z, frequency: z + jnp.sin(frequency * z) ** 2 / frequency,
    "softmax": jax.nn.softmax,
    "softplus": jax.nn.softplus,
    "softsign": jax.nn.soft_sign,
    "step": lambda z: jnp.heaviside(z, 1).astype(z.dtype),
    "swish": jax.nn.swish,
    "tanh": tanh,
}


def live(size: int, widths: Array | None, layer: int) -> Array:
    """Which neurons of a layer are no padding, as a row."""
    return jnp.arange(size)[None] < (size if widths is None else widths[layer])


class Trainable(nn.Module):
    """The parameters of one layer's activation, each shaped to go with the layer's inputs."""

    key: str

    @nn.compact
    def __call__(self, z: Array, alive: Array | None) -> list[Array]:
        def drawn(rng: Array, start: Any) -> Array:
            return jax.random.choice(rng, start, z.shape[-1:]) if start.ndim else jnp.asarray(start)

        starts = enumerate(traits(self.key).starts)
        own = (self.param(str(number), partial(drawn, start=start)) for number, start in starts)
        rows = (it.astype(z.dtype).reshape(1, -1) for it in own)
        # Padding borrows the first neuron's, as the activation may have no value at zeros.
        rows = (it if alive is None else jnp.where(alive, it, it[:, :1]) for it in rows)
        return [jnp.broadcast_to(it, z.shape) for it in rows]


@dataclass(frozen=True)
class Switch:
    """The activation `keys[which]`. The choice may be traced, so that one vmap can mix them.

    A trainable one stands alone, and adds its parameters to the module that calls it.
    """

    keys: tuple[str, ...]
    which: Any = 0

    def __call__(self, z: Array, alive: Array | None = None) -> Array:
        """Padding, where `alive` is False, gives exactly zero."""
        own = Trainable(self.keys[0])(z, alive) if traits(self.keys[0]).starts else []

        def branch(key: str, z: Array) -> Array:
            if not traits(key).is_elementwise:
                return _function(key)(z, where=alive)
            values = _function(key)(z, *own)
            return values if alive is None else jnp.where(alive, values, 0)

        # Under vmap every branch runs, but unlike jnp.where a switch leaks no NaN into a gradient.
        return lax.switch(self.which, [partial(branch, key) for key in self.keys], z)

    def value_and_slope(self, z: Array, *own: Array, by: int = 0) -> tuple[Array, Array]:
        """Of elementwise activations. The slope is by the argument that has this number."""

        def branch(key: str, *given: Array) -> tuple[Array, Array]:
            def along(moved: Array) -> Array:
                return _function(key)(*given[:by], moved, *given[by + 1 :])

            return jax.jvp(along, (given[by],), (jnp.ones_like(given[by]),))

        return lax.switch(self.which, [partial(branch, key) for key in self.keys], z, *own)


def _function(key: str) -> Any:
    return _BUILT_IN.get(key) or CUSTOM[key]


class Function:
    """A Flax module as a function of its parameters. `widths` are its true sizes, if it is padded.
    `output` names the submodule, if there is one, that the prediction is linear in."""

    def __init__(self, module: Any, widths: Any, output: str = "output") -> None:
        self.module, self.widths, self.output = module, widths, output

    def predict(
        self, params: PyTree, x: Float[Array, "points inputs"]
    ) -> Float[Array, "points outputs"]:
        mask = {} if self.widths is None else {"widths": self.widths}
        return self.module.apply({"params": params}, x, **mask).astype(x.dtype)

    def closed_form(self, params: PyTree, x: Float[Array, "points inputs"]) -> Any:
        """The prediction with its derivatives, where those are quicker than autodiff's."""
