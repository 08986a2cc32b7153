"""What a job's fits minimise: the errors of the values, or the residual of an equation.

A loss scales the problem, builds the residual that solvers see, and evaluates it on the host.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from uat.core.backends import host_jax
from uat.core.checks import UatError
from uat.core.objectives import H1
from uat.core.plugins import failure, traced_digest
from uat.jobs.recipe import Recipe
from uat.models.network import MlpNetwork
from uat.models.params import Params, Sizes, nested, pasted
from uat.models.scaling import Scaling
from uat.problems.formulas.gradients import gradient_of
from uat.problems.measure import ROUNDING, varies
from uat.problems.problem import Problem, Samples
from uat.verify.errors import residuals_at, root_mean_square

if TYPE_CHECKING:
    from uat.models.traced import Function
    from uat.solvers.residuals import Points, Residual, WeightLimit

Residuals = Float[np.ndarray, "points values"]

_BLOCK = 1024  # points in one call on the host, as each new number of them would be compiled again
_LEAST_PADDED = 16  # and so would each width


def loss_for(problem: Problem, recipe: Recipe) -> "ValueLoss":
    is_equation = recipe.residual is not None or recipe.objective == H1
    return (EquationLoss if is_equation else ValueLoss)(problem, recipe)


class ValueLoss:
    """The network's values less the target's, in the problem's error measure."""

    def __init__(self, problem: Problem, recipe: Recipe) -> None:
        self._problem, self._recipe, (x, y) = problem, recipe, problem.train
        self.x_scaling = Scaling.fit(x, recipe.scale_x, problem.log_inputs)
        self.y_scaling = Scaling.fit(y, recipe.scale_y, problem.log_outputs)
        units, scales, varying = self.y_scaling.scale, problem.measure.scales, varies(y)
        if problem.is_weighted:
            units = units * np.hypot.reduce(problem.sensitivity(y), axis=0) / np.sqrt(len(y))
        # The error that a residual of 1 stands for, which keeps residuals in float32's range.
        self.unit = float((units / scales)[varying if varying.any() else ...].max())
        if recipe.scale_y == "standard" and not problem.is_weighted:  # then no weights are needed
            self.y_scaling = replace(self.y_scaling, scale=self.unit * scales)
        self._output_weights = self.y_scaling.scale / (self.unit * scales)
        self._is_weighted = problem.is_weighted or bool((self._output_weights != 1).any())
        self.values = problem.outputs  # in each point's row of the residual

    @property
    def terms(self) -> int:
        """The values in a row of the residual, for each output."""
        return max(1, self.values // self._problem.outputs)

    def scaled(self, samples: Samples) -> Samples:
        return Samples(self.x_scaling.apply(samples.x), self.y_scaling.apply(samples.y))

    def points(self, scaled: Samples) -> "Points":
        """With weights that make residuals proportional to errors: for a logarithm, nearly."""
        from uat.solvers.residuals import Points

        if not self._is_weighted:
            return Points(*scaled)
        y, nearest = self.y_scaling.undo(scaled.y), np.abs(self._problem.train.y).min(axis=0)
        sizes = self._problem.sensitivity(np.where(y == 0, nearest, y))  # scaling may round to 0
        return Points(*scaled, sizes * self._output_weights)

    @cached_property
    def residual(self) -> Callable[["Function"], "Residual"]:
        """Of a network inside JAX. Jobs with equal ones can share compiled programs."""
        from uat.solvers.residuals import LimitedResidual

        unlimited, limit = self._unlimited(), self._limit
        return (lambda it: LimitedResidual(unlimited(it), limit)) if limit else unlimited

    def _unlimited(self) -> Callable[["Function"], "Residual"]:
        from uat.solvers.residuals import Residual

        return Residual

    @cached_property
    def _limit(self) -> "WeightLimit | None":
        from uat.solvers.residuals import WeightLimit

        recipe = self._recipe
        scalings = self.x_scaling, self.y_scaling if recipe.output_activation == "linear" else None
        if recipe.weight_limit is None:
            return None
        return WeightLimit(recipe.weight_limit, scalings if recipe.model.is_mlp else None)

    def freed(self, params: Params) -> Params:
        """The parameters that a solver moves."""
        return self._limit.freed(params) if self._limit else params

    def limited(self, free: Params) -> Params:
        return self._limit.limited(free) if self._limit else free

    def is_projected(self, activation: str) -> bool:
        """Whether one linear solve gives the whole output layer."""
        recipe, shares_weights = self._recipe, self.values == 1 or not self._is_weighted
        is_shallow = recipe.model.is_shallow(recipe.depth, (activation,))
        return is_shallow and shares_weights and recipe.weight_limit is None

    def residuals(self, network: Any, samples: Samples) -> Residuals:
        """On the host, in the user's units."""
        return residuals_at(network, self._problem, samples, self._recipe.measured_dtype)

    def scaled_residuals(self, network: MlpNetwork, scaled: Samples) -> Residuals:
        """Of an MLP that has no scalings of its own."""
        return network.predict(scaled.x) - scaled.y

    @cached_property
    def spread(self) -> float:
        """About the RMS residual of the best constant, on the output that varies most."""
        y = self._problem.train.y
        errors = (self._problem.measure(constant, y) for constant in (y.mean(axis=0), np.zeros(1)))
        return min(max(map(root_mean_square, it.T)) for it in errors)

    @cached_property
    def floor(self) -> float:
        """An RMS residual at which rounding leaves a search nothing to gain."""
        size = self._problem.measure.sizes(self._problem.train.y).max()
        rounded = float(np.finfo(self._recipe.dtype).eps) * size / 4  # the nearest floats' RMSE
        return max(self._problem.rounding_floor(), rounded)


class EquationLoss(ValueLoss):
    """The user's own equation or, under objective=h1, the errors of the values and the gradient."""

    def __init__(self, problem: Problem, recipe: Recipe) -> None:
        super().__init__(problem, recipe)
        self._subject = f"residual={recipe.residual_name}" if recipe.residual else "objective=h1"
        if problem.is_table or not (problem.function or recipe.residual):
            raise UatError(f"{self._subject} needs a function and its domain, not samples.")
        self._gradient = None if recipe.residual else gradient_of(problem.function)
        self._compiled = cache(self._compile)
        self.unit, self.values = self._of_constant()

    def _equation(self, u: Callable[[Any], Any], point: Any, known: Any) -> Any:
        import jax

        if self._recipe.residual:
            return self._recipe.residual(u, point)
        outputs, measure = self._problem.outputs, self._problem.measure
        y, gradient = known[:outputs], known[outputs:].reshape(outputs, -1)
        sizes = measure.scales * (abs(y) if measure.is_relative else 1)
        return (u(point) - y) / sizes, (jax.jacfwd(u)(point) - gradient) / sizes[:, None]

    def _known(self, samples: Samples) -> "Points":
        from uat.solvers.residuals import Points

        if self._gradient is None:  # the target plays no part
            return Points(samples.x, samples.y[:, :0])
        return Points(samples.x, np.hstack([samples.y, self._gradient(samples.x)]))

    def _of_constant(self) -> tuple[float, int]:
        """The RMS residual of a network that gives 0 before its scaling, and its values a point."""
        import jax
        import jax.numpy as jnp

        from uat.solvers.residuals import equation_at

        constant = self.y_scaling.undo(0 * self.y_scaling.shift)
        of_constant = partial(equation_at, self._equation, lambda p: jnp.asarray(constant))
        points = self._known(self._problem.train)
        try:
            with host_jax():
                found = jax.jit(of_constant)(points)
        except Exception as error:
            raise failure(self._subject, error) from error
        if not found.size:
            raise UatError(f"{self._subject} gives no numbers: return an array of them.")
        size = root_mean_square(np.nan_to_num(found, posinf=0, neginf=0))  # 0 may be a pole of it
        return size or 1.0, found.shape[1]

    @property
    def fingerprint(self) -> str:
        import jax.numpy as jnp

        def at(kernel: Any, point: Any) -> Any:
            return self._recipe.residual(lambda p: jnp.tanh(jnp.array(p).ravel() @ kernel), point)

        kernel = np.ones((self._problem.inputs, self._problem.outputs))
        return traced_digest(self._subject, at, kernel, kernel[:, 0])

    def points(self, scaled: Samples) -> "Points":
        return self._known(self._unscaled(scaled))

    def _unscaled(self, scaled: Samples) -> Samples:
        return Samples(self.x_scaling.undo(scaled.x), self.y_scaling.undo(scaled.y))

    def _unlimited(self) -> Callable[["Function"], "Residual"]:
        from uat.solvers.residuals import EquationResidual

        scalings = self.x_scaling, self.y_scaling
        return lambda function: EquationResidual(function, self._equation, *scalings, self.unit)

    def is_projected(self, activation: str) -> bool:
        return False

    def residuals(self, network: Any, samples: Samples) -> Residuals:

        model, (inputs, *hidden, outputs) = self._recipe.model, network.sizes
        padded = [max(_LEAST_PADDED, 1 << (max(hidden) - 1).bit_length())] * len(hidden)
        sizes = (inputs, *(padded if model.is_masked else hidden), outputs)
        params, before, after = network.arithmetic
        params = pasted(params, {path: np.zeros(it) for path, it in model.shapes(sizes).items()})
        scalings = before or Scaling.identity(inputs), after or Scaling.identity(outputs)
        arguments = params, np.array(hidden), [(it.shift, it.scale) for it in scalings]
        points, count = self._known(samples), len(samples.x)
        blocks = np.resize(np.arange(count), (-(-count // _BLOCK), _BLOCK))
        with host_jax():
            at = self._compiled(sizes, network.activation)
            return np.vstack([at(*arguments, points.take(rows)) for rows in blocks])[:count]

    def _compile(self, sizes: Sizes, activation: str) -> Any:
        import jax

        from uat.solvers.residuals import EquationResidual

        def at(params: Params, widths: Any, scalings: Any, points: "Points") -> Any:
            function = self._recipe.model.function(sizes, (activation,), 0, widths)
            logs = self.x_scaling.logs, self.y_scaling.logs
            x, y = (Scaling(a[0], a[1], it) for a, it in zip(scalings, logs, strict=True))
            return EquationResidual(function, self._equation, x, y, 1)(nested(params), points)

        return jax.jit(at)

    def scaled_residuals(self, network: MlpNetwork, scaled: Samples) -> Residuals:
        network = replace(network, x_scaling=self.x_scaling, y_scaling=self.y_scaling)
        return self.residuals(network, self._unscaled(scaled)) / self.unit

    def gradient_rmse(self, network: Any) -> float:
        """The root of the mean squared length of the gradient's error, at the test points."""
        if self._gradient is None:
            return np.nan
        slopes = self.residuals(network, self._problem.test)[:, self._problem.outputs :]
        return root_mean_square(slopes) * self._problem.inputs**0.5

    @property
    def spread(self) -> float:
        return self.unit

    @property
    def floor(self) -> float:
        return self.unit * max(ROUNDING * np.finfo(float).eps, np.finfo(self._recipe.dtype).eps / 4)
