"""A function whose prediction is weighted at each point, so that no solver need know of it.

The weights are the last columns of its inputs, one for each output, and stay with their rows.
"""

from typing import Any, NamedTuple

from jax import Array
from jaxtyping import Float, PyTree

from uat.models.function import Function


class Weighted(Function):
    def __init__(self, plain: Function, inputs: int) -> None:
        super().__init__(plain.module, plain.widths, plain.output)
        self._plain, self._inputs = plain, inputs

    def split(self, x: Array) -> tuple[Array, Any]:
        return x[:, : self._inputs], x[:, self._inputs :]

    def predict(self, params: PyTree, x: Array) -> Float[Array, "points outputs"]:
        x, weights = self.split(x)
        return self._plain.predict(params, x) * weights

    def linearise(self, params: PyTree, x: Array) -> Any:
        x, weights = self.split(x)
        return _Linearised(self._plain.linearise(params, x), weights)


class _Linearised(NamedTuple):
    plain: Any
    weights: Float[Array, "points outputs"]

    @property
    def prediction(self) -> Float[Array, "points outputs"]:
        return self.plain.prediction * self.weights

    def pull_back(self, cotangent: Float[Array, "points outputs"]) -> PyTree:
        return self.plain.pull_back(cotangent * self.weights)

    def jacobian(self) -> list[Float[Array, "_ residuals"]]:
        return [part * self.weights.reshape(1, -1) for part in self.plain.jacobian()]

    def curvature(self, direction: PyTree) -> Float[Array, "points outputs"]:
        return self.plain.curvature(direction) * self.weights
