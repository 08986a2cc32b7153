"""The residual, which is all that a solver sees: `residual(params, points)`, a row for each point.

Weights, output scales, gradients, users' equations and limits on the weights are built into it
here. So each of them works with every solver and every model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Float, PyTree

from uat.models.params import Params, flat, layers_of, nested, params_of
from uat.models.scaling import Scaling, folded
from uat.models.traced import Function

Values = Float[Array, "points values"]
# From the network as a function of one point, that point and what is known there, to a vector.
Equation = Callable[[Callable[[Array], Array], Array, Array], Any]

_INSIDE = 1 - 1e-9  # of a limit: room for the rounding of scalings that are folded in
_START = 0.9  # of a limit, for a start beyond it. At the limit itself it could not move


class Points(NamedTuple):
    x: Any  # (points, inputs)
    y: Any  # (points, values): what is known there
    weights: Any = None  # on the residual's rows, or None for 1

    def take(self, rows: Any) -> "Points":
        return jax.tree.map(lambda array: array[rows], self)

    def weighted(self, values: Values) -> Values:
        return values if self.weights is None else values * self.weights

    def reweighted(self, weights: Any) -> "Points":
        return self if weights is None else self._replace(weights=self.weighted(weights))


@runtime_checkable
class Linearised(Protocol):
    """A residual and its derivatives at one set of parameters."""

    @property
    def value(self) -> Values: ...

    def pull_back(self, cotangent: Values) -> PyTree:
        """Jᵀ times it."""

    def jacobian(self) -> list[Float[Array, "_ residuals"]]:
        """Jᵀ, in blocks of consecutive parameters in the order of `ravel_pytree`."""


class Residual:
    """The network's values less the known ones, both scaled."""

    block: int | None = None  # points that a CPU differentiates at a time, if not all

    def __init__(self, function: Function) -> None:
        self.function = function

    def __call__(self, params: PyTree, points: Points) -> Values:
        return points.weighted(self.function.predict(params, points.x) - points.y)

    def linearise(self, params: PyTree, points: Points) -> Linearised:
        if closed_form := self.function.closed_form(params, points.x):
            return _Shifted(closed_form, points)
        return Autodiff(self, params, points)

    def of_constants(self, points: Points) -> tuple[Any, Any]:
        """The mean square that the best constant leaves, and the largest value that 0 leaves."""
        y = points.weighted(points.y)
        return y.var(axis=0).mean(), jnp.abs(y).max()


class _Shifted(NamedTuple):
    """`Linearised`, from the closed form of a prediction."""

    prediction: Linearised
    points: Points

    @property
    def value(self) -> Values:
        return self.points.weighted(self.prediction.value - self.points.y)

    def pull_back(self, cotangent: Values) -> PyTree:
        return self.prediction.pull_back(self.points.weighted(cotangent))

    def jacobian(self) -> list[Float[Array, "_ residuals"]]:
        return [self.points.weighted(part.T).T for part in self.prediction.jacobian()]


class Autodiff:
    """`Linearised`, for any residual."""

    def __init__(self, residual: Residual, params: PyTree, points: Points) -> None:
        self._residual, self._params, self._points = residual, params, points
        self.value, self._pull_back = jax.vjp(lambda it: residual(it, points), params)

    def pull_back(self, cotangent: Values) -> PyTree:
        return self._pull_back(cotangent)[0]

    def jacobian(self) -> list[Float[Array, "_ residuals"]]:
        def at(point: Points) -> PyTree:
            return jax.jacrev(lambda it: self._residual(it, point.take(None))[0])(self._params)

        each = jax.vmap(at)
        if block := self._residual.block:
            in_blocks = partial(lax.map, at, batch_size=block)
            each = partial(lax.platform_dependent, cpu=in_blocks, default=each)
        leaves = jax.tree.leaves(each(self._points))
        return [jnp.vstack([leaf.reshape(self.value.size, -1).T for leaf in leaves])]


class EquationResidual(Residual):
    """Any pointwise equation in the user's units, divided by the `unit` that a constant leaves."""

    block = 64  # derivatives of derivatives then stay in the cache, and take a third of the time

    def __init__(
        self, function: Function, equation: Equation, x: Scaling, y: Scaling, unit: float
    ) -> None:
        # The module itself, as closed forms are slow under autodiff.
        self.function = Function(function.module, function.widths, function.output)
        self._equation, self._scalings, self._unit = equation, (x, y), unit

    def __call__(self, params: PyTree, points: Points) -> Values:
        x_scaling, y_scaling = (it.astype(points.x.dtype) for it in self._scalings)

        def u(point: Array) -> Array:
            scaled = x_scaling.apply(jnp.asarray(point, points.x.dtype).reshape(-1))
            return y_scaling.undo(self.function.predict(params, scaled[None])[0])

        return equation_at(self._equation, u, points) / self._unit

    def linearise(self, params: PyTree, points: Points) -> Linearised:
        return Autodiff(self, params, points)

    def of_constants(self, points: Points) -> tuple[Any, Any]:
        return 1.0, 1.0


def equation_at(equation: Equation, u: Callable[[Array], Array], points: Points) -> Values:
    def at(x: Array, known: Array) -> Array:
        return ravel_pytree(equation(u, x, known))[0].astype(x.dtype)

    return points.weighted(jax.vmap(at)(points.x, points.y))


@dataclass(frozen=True, eq=False)
class WeightLimit:
    """A solver moves free parameters, and each weight is the limit times the sine of one, as in
    MINUIT. Small weights are their own free parameters, so a loose limit changes nothing.

    With `scalings` it is an MLP's weights in the user's units that are limited.
    """

    limit: float
    scalings: tuple[Scaling, Scaling | None] | None

    def limited(self, free: Params) -> Params:
        return self._through(lambda it: it.__array_namespace__().sin(it), free)

    def freed(self, params: Params) -> Params:
        def arcsin(shares: np.ndarray) -> np.ndarray:
            is_beyond = abs(shares) * _INSIDE > 1
            return np.arcsin(np.where(is_beyond, np.sign(shares) * _START, shares.clip(-1, 1)))

        return self._through(arcsin, params)

    def _through(self, function: Callable[[Any], Any], params: Params) -> Params:
        limit, dtype = self.limit * _INSIDE, next(iter(params.values())).dtype
        if self.scalings is None:
            return {path: limit * function(array / limit) for path, array in params.items()}
        layers = folded(layers_of(params), *(it and it.astype(dtype) for it in self.scalings))
        layers = [tuple(limit * function(array / limit) for array in layer) for layer in layers]
        inverses = (it and it.inverse().astype(dtype) for it in self.scalings)
        return params_of(folded(layers, *inverses))


class LimitedResidual(Residual):
    """Another residual, as a function of a limit's free parameters."""

    def __init__(self, residual: Residual, limit: WeightLimit) -> None:
        self.function, self._residual, self._limit = residual.function, residual, limit
        self.block = residual.block

    def __call__(self, params: PyTree, points: Points) -> Values:
        return self._residual(nested(self._limit.limited(flat(params))), points)

    def linearise(self, params: PyTree, points: Points) -> Linearised:
        return Autodiff(self, params, points)

    def of_constants(self, points: Points) -> tuple[Any, Any]:
        return self._residual.of_constants(points)
