"""A job: one problem and one recipe. Its grid of networks trains together."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from jaxtyping import Float

from uat.core.grid import MAX_WIDTH, Grid
from uat.core.objectives import MSE
from uat.jobs.ids import fingerprint, later_defaults
from uat.jobs.recipe import Recipe
from uat.models.errors import (
    AtSamples,
    Errors,
    measure,
    misses_at,
    rms_and_max_error,
    root_mean_square,
)
from uat.models.initialisers import Region
from uat.models.network import Predictor
from uat.models.params import Params, Sizes
from uat.models.scaling import Scaling
from uat.problems.functions.worst import Peaks
from uat.problems.problem import Problem, Samples, stacked
from uat.problems.settings import FOLDS_KEY
from uat.problems.tables.folds import Folds, folds_of
from uat.proofs.suspects import suspects_of


@dataclass(frozen=True, eq=False)
class Job:
    problem: Problem
    recipe: Recipe
    fold: int | None = None  # that it holds out, as one of another job's `parts`

    @cached_property
    def settings(self) -> dict[str, Any]:
        problem, recipe = self.problem, self.recipe
        own: dict[str, Any] = {}
        if not recipe.model.is_bundled:
            fingerprints = recipe.model.fingerprints(problem.inputs, recipe.depth, problem.outputs)
            own = {"model.fingerprint": "-".join(fingerprints)}
        if FOLDS_KEY in problem.settings:
            own[FOLDS_KEY] = self.folds.count if self.folds else 0
        return {**problem.settings, **recipe.settings(), **own, "data_hash": problem.hash}

    @cached_property
    def id(self) -> str:
        unset = later_defaults(self.settings).items()
        return fingerprint(dict(item for item in self.settings.items() if item not in unset))

    @cached_property
    def x_scaling(self) -> Scaling:
        return Scaling.fit(self.problem.train.x, self.recipe.scale_x, self.problem.log_inputs)

    @cached_property
    def y_scaling(self) -> Scaling:
        own = Scaling.fit(self.problem.train.y, self.recipe.scale_y, self.problem.log_outputs)
        return own if self.problem.is_weighted else replace(own, scale=self._shared(own.scale))

    def _shared(self, units: np.ndarray) -> np.ndarray:
        """With one unit for all outputs, training minimises the error that is reported. Gradient
        descent would never fit a small output that way, so there each has its own."""
        if not (self.recipe.objective.is_minimax or self.is_second_order):
            return units
        varying = np.ptp(self.problem.train.y, axis=0) > 0
        return np.full_like(units, units[varying].max() if varying.any() else 1)

    @cached_property
    def units(self) -> Float[np.ndarray, " outputs"]:
        """The error that a weighted residual of 1 stands for."""
        if not self.problem.is_weighted:
            return self.y_scaling.scale
        sizes = self.problem.sensitivity(self.problem.train.y)
        typical = np.hypot.reduce(sizes, axis=0) / np.sqrt(len(sizes))
        return self._shared(self.y_scaling.scale * typical)

    def weights(self, scaled_y: Float[np.ndarray, "points outputs"]) -> np.ndarray:
        """They make residuals proportional to errors: for a logarithm, to first order."""
        y, nearest = self.y_scaling.undo(scaled_y), np.abs(self.problem.train.y).min(axis=0)
        # Scaling may have rounded a small value to 0.
        sizes = self.problem.sensitivity(np.where(y == 0, nearest, y))
        return sizes * (self.y_scaling.scale / self.units)

    def scaled(self, samples: Samples) -> Samples:
        return Samples(self.x_scaling.apply(samples.x), self.y_scaling.apply(samples.y))

    @cached_property
    def unit(self) -> float:
        """Errors on a device are in this unit, which keeps them in float32's range."""
        return float(self.units.max())

    @property
    def working_dtype(self) -> np.dtype:
        """Of its fits. A search needs float64's digits even where its networks will not."""
        return np.dtype("float64" if self.recipe.optimizer.is_search else self.recipe.dtype)

    @property
    def measured_dtype(self) -> str:
        """Of its errors. A gradient optimizer works in float32 unasked, which says nothing of its
        networks' use, so that counts only for the max error that answers rest on."""
        recipe = self.recipe
        is_unasked = recipe.optimizer.stages()[-1].default_dtype == "float32"
        return "float64" if is_unasked and not recipe.objective.is_minimax else recipe.dtype

    @cached_property
    def floor(self) -> float:
        """An error at which rounding leaves a search nothing to gain."""
        size = 1 if self.problem.is_relative else np.abs(self.problem.train.y).max()
        rounded = float(np.finfo(self.recipe.dtype).eps) * size / 4  # the nearest floats' RMSE
        return max(self.problem.rounding_floor(), rounded)

    @cached_property
    def spread(self) -> float:
        """About the RMSE of the best constant, on the output that varies most."""
        y = self.problem.train.y
        misses = (self.problem.misses(constant, y) for constant in (y.mean(axis=0), np.zeros(1)))
        return min(max(map(root_mean_square, it.T)) for it in misses)

    @property
    def effort(self) -> float:
        return getattr(self.recipe.optimizer, "effort", 1.0)

    def is_projected(self, activation: str) -> bool:
        """Whether one linear solve gives the whole output layer."""
        recipe, problem = self.recipe, self.problem
        shares_weights = problem.outputs == 1 or not problem.is_weighted
        return shares_weights and recipe.model.is_shallow(recipe.depth, (activation,))

    @cached_property
    def region(self) -> Region:
        return Region(self.x_scaling.apply(self.problem.train.x))

    @cached_property
    def folds(self) -> Folds | None:
        """Unasked, only `best` has them, and only for the RMSE, which has a standard error."""
        recipe = self.recipe
        return folds_of(self.problem, recipe.optimizer.is_search and recipe.objective == MSE)

    @cached_property
    def parts(self) -> list["Job"]:
        """What one network is fitted for: each of the folds, if there are any, and then all."""
        folds = range(self.folds.count if self.folds else 0)
        return [*(replace(self, fold=fold) for fold in folds), self]

    @property
    def row_numbers(self) -> np.ndarray | None:
        """Those of a fold's training rows, among the whole job's."""
        return self.folds.training[self.fold] if self.folds and self.fold is not None else None

    @cached_property
    def training(self) -> Samples:
        rows, numbers = self.folds.rows if self.folds else self.problem.train, self.row_numbers
        return rows if numbers is None else Samples(rows.x[numbers], rows.y[numbers])

    @cached_property
    def rows(self) -> tuple[Samples, Samples]:
        """The scaled training and validation rows. With folds, a fit sees only the former."""
        if self.folds:
            return (self.scaled(self.training),) * 2
        rough = [self.problem.some_landmarks] if self.seeks_worst else []
        train, val = self.problem.train, self.problem.val
        return self.scaled(stacked(train, *rough)), self.scaled(stacked(val, *rough))

    def sizes(self, hidden: tuple[int, ...]) -> Sizes:
        return (self.problem.inputs, *hidden, self.problem.outputs)

    def parameters(self, hidden: tuple[int, ...]) -> int:
        return self.recipe.model.count_parameters(self.sizes(hidden))

    def budget_of(self, hidden: tuple[int, ...]) -> int:
        """The least budget that holds these layers."""
        if self.recipe.axis == "width":
            return self.recipe.width_of(hidden)
        return sum(hidden) if self.recipe.axis == "neurons" else self.parameters(hidden)

    @cached_property
    def _budget_at(self) -> Callable[[int], int]:
        return cache(lambda width: self.budget_of(self.recipe.equal_layers(width)))

    @property
    def least_budget(self) -> int:
        return self._budget_at(1)

    def hidden(self, budget: int) -> tuple[int, ...]:
        """The largest equal layers within a budget, which must be at least `least_budget`."""
        top = 1  # doubled, as a user's module may be slow to build at a far larger width
        while top < MAX_WIDTH and self._budget_at(top) < budget:
            top = min(2 * top, MAX_WIDTH)
        width = bisect_right(range(1, top + 1), budget, key=self._budget_at)
        return self.recipe.equal_layers(width)

    def trimmed(self, grid: Grid) -> Grid:
        """Without the budgets that hold no network."""
        least = self.least_budget
        return replace(grid, budgets=tuple(budget for budget in grid.budgets if budget >= least))

    @property
    def is_second_order(self) -> bool:
        return any(stage.is_second_order for stage in self.recipe.optimizer.stages())

    @property
    def seeks_worst(self) -> bool:
        """Whether points where a network is found wanting may join its fit. Noise-free ones
        would spoil an experiment on noisy samples."""
        problem = self.problem
        return self.recipe.objective.is_minimax and bool(problem.function) and not problem.is_noisy

    def network(self, activation: str, hidden: tuple[int, ...], params: Params) -> Predictor:
        scalings = self.x_scaling, self.y_scaling
        return self.recipe.model.network(params, self.sizes(hidden), activation, scalings)

    def errors(self, network: Predictor, known: AtSamples | None = None) -> Errors:
        """A verdict rests on the max error where that is the objective, so it is sought harder."""
        return self.measure(network, self.recipe.objective.is_minimax, known)[0]

    def measure(
        self, network: Predictor, thorough: bool = False, known: AtSamples | None = None
    ) -> tuple[Errors, Peaks]:
        suspects = suspects_of(self.problem) if self.recipe.objective.is_minimax else None
        return measure(network, self.problem, thorough, suspects, self.measured_dtype, known)

    def score(self, network: Predictor, errors: Errors | None = None) -> float:
        """What a search chooses by, from its `errors` if they are known. Infinite if the network
        overflows, and large if its weights are too large to survive rounding."""
        if self.seeks_worst:
            score = (errors or self.measure(network)[0]).max_error
        elif errors and self.recipe.objective == MSE:
            score = errors.val_rmse
        else:
            misses = misses_at(network, self.problem, self.problem.val, self.measured_dtype)
            score = self.error_of(misses)
        return np.inf if np.isnan(score) else score

    def error_of(self, misses: Float[np.ndarray, "points outputs"]) -> float:
        """The objective's, to choose by. Infinite unless all misses are finite."""
        if not np.isfinite(misses).all():
            return np.inf
        if self.recipe.objective == MSE:
            return root_mean_square(misses)
        import jax

        with jax.enable_x64(), np.errstate(all="ignore"):
            error = float(self.recipe.objective.error_of(misses / self.unit))
        return np.inf if np.isnan(error) else error

    def validation_rmse(self, network: Predictor) -> float:
        errors = rms_and_max_error(network, self.problem, self.problem.val, self.measured_dtype)
        return np.nan_to_num(errors[0], nan=np.inf)
