"""A Flax module as a function of its parameters, with the derivatives that solvers ask for."""

from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, PyTree


class Linearised(Protocol):
    """A prediction and its derivatives at one set of parameters."""

    prediction: Float[Array, "points outputs"]

    def pull_back(self, cotangent: Float[Array, "points outputs"]) -> PyTree: ...

    def jacobian(self) -> list[Float[Array, "_ residuals"]]:
        """Jᵀ, in blocks of consecutive parameters in the order of `ravel_pytree`."""

    def curvature(self, direction: PyTree) -> Float[Array, "points outputs"]:
        """The prediction's second derivative along `direction`."""


class Function:
    def __init__(self, module: Any, widths: Any, output: str = "output") -> None:
        """`output` names the submodule, if there is one, that the prediction is linear in."""
        self.module, self.widths, self.output = module, widths, output

    def split(self, x: Array) -> tuple[Array, Any]:
        """The module's inputs, and the weights of its prediction."""
        return x, jnp.ones((1, 1), x.dtype)

    def predict(
        self, params: PyTree, x: Float[Array, "points inputs"]
    ) -> Float[Array, "points outputs"]:
        mask = {} if self.widths is None else {"widths": self.widths}
        return self.module.apply({"params": params}, x, **mask).astype(x.dtype)

    def linearise(self, params: PyTree, x: Float[Array, "points inputs"]) -> Any:
        return Autodiff(self, params, x)


class Autodiff:
    """`Linearised`, for any module."""

    def __init__(
        self, function: Function, params: PyTree, x: Float[Array, "points inputs"]
    ) -> None:
        self._function, self._params, self._x = function, params, x
        self.prediction, self._pull_back = jax.vjp(lambda p: function.predict(p, x), params)

    def pull_back(self, cotangent: Float[Array, "points outputs"]) -> PyTree:
        return self._pull_back(cotangent)[0]

    def jacobian(self) -> list[Float[Array, "_ residuals"]]:
        def at(point: Array) -> PyTree:
            return jax.jacrev(lambda p: self._function.predict(p, point[None])[0])(self._params)

        leaves = jax.tree.leaves(jax.vmap(at)(self._x))
        return [jnp.vstack([leaf.reshape(self.prediction.size, -1).T for leaf in leaves])]

    def curvature(self, direction: PyTree) -> Float[Array, "points outputs"]:
        def velocity(params: PyTree) -> Array:
            return jax.jvp(lambda p: self._function.predict(p, self._x), (params,), (direction,))[1]

        return jax.jvp(velocity, (self._params,), (direction,))[1]
