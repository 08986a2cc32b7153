"""A job's networks measured, and the one number by which a search chooses between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from uat.core.backends import host_jax
from uat.jobs.losses import EquationLoss, Residuals, ValueLoss
from uat.jobs.recipe import Recipe
from uat.jobs.sampling import Sampling
from uat.models.datasheet import Errors
from uat.models.network import Predictor
from uat.problems.problem import Problem, Samples, stacked
from uat.verify.errors import AtSamples, measure, residuals_at, root_mean_square
from uat.verify.worst import Peaks


@dataclass(frozen=True, eq=False)
class Scorer:
    problem: Problem
    recipe: Recipe
    loss: ValueLoss
    sampling: Sampling

    @property
    def is_of_values(self) -> bool:
        return not isinstance(self.loss, EquationLoss)

    @property
    def seeks_worst(self) -> bool:
        """Whether points where a network is found wanting may join its fit. Noise-free ones
        would spoil an experiment on noisy samples."""
        is_exact = bool(self.problem.function) and not self.problem.is_noisy
        return self.recipe.objective.is_minimax and is_exact and self.is_of_values

    @cached_property
    def samples(self) -> Samples:
        """Those that choose. A table's max error is that of all its rows."""
        problem = self.problem
        if problem.is_table and self.recipe.objective.is_minimax:
            return stacked(problem.val, problem.train)
        return problem.val

    def errors(
        self, network: Any, known: AtSamples | None = None, suspects: Samples | None = None
    ) -> Errors:
        """A verdict rests on the max error where that is the objective, so it is sought harder."""
        thorough, dtype = self.recipe.objective.is_minimax, self.recipe.measured_dtype
        own = None
        if self.sampling.is_by_size:
            parameters = self.recipe.model.count_trained(network.sizes)
            count = self.sampling.count(parameters, network.activation)
            own = self.sampling.rows(count, self.sampling.crowding(network.activation))[0]
            suspects = stacked(own.samples, *filter(None, [suspects]))
        errors = measure(network, self.problem, thorough, suspects, dtype, known)[0]
        if np.isnan(errors.max_error):
            return errors
        if own:
            train = residuals_at(network, self.problem, own.samples, dtype)
            train = train if own.weights is None else train * own.weights
            errors = errors._replace(train_rmse=root_mean_square(train), points=len(train))
        if isinstance(self.loss, EquationLoss):
            residual, gradient = self.rms_residual(network), self.loss.gradient_rmse(network)
            errors = errors._replace(val_residual=residual, gradient_rmse=gradient)
        return errors.with_weights_of(network)

    def peaks(self, network: Predictor) -> tuple[Errors, Peaks]:
        """As much as a search needs."""
        return measure(network, self.problem, dtype=self.recipe.measured_dtype, each_output=False)

    def allows(self, network: Any) -> bool:
        return not (limit := self.recipe.weight_limit) or network.largest_weight <= limit

    def score(self, network: Predictor, errors: Errors | None = None) -> float:
        """From its `errors` if they are known. Infinite if the network overflows, and large if
        its weights are too large to survive rounding."""
        if not self.allows(network):
            return np.inf
        if self.seeks_worst:
            score = (errors or self.peaks(network)[0]).max_error
        elif errors and self.recipe.objective.is_least_squares:
            score = errors.val_rms_residual
        else:
            score = self.error_of(self.loss.residuals(network, self.samples))
        return np.inf if np.isnan(score) else score

    def error_of(self, residuals: Residuals) -> float:
        """The objective's. Infinite unless all residuals are finite."""
        if not np.isfinite(residuals).all():
            return np.inf
        if self.recipe.objective.is_least_squares:
            return root_mean_square(residuals)

        with host_jax(), np.errstate(all="ignore"):
            error = float(self.recipe.objective.error_of(residuals / self.loss.unit))
        return np.inf if np.isnan(error) else error

    def rms_residual(self, network: Predictor) -> float:
        """On the validation samples."""
        residuals = self.loss.residuals(network, self.problem.val)
        return root_mean_square(residuals) if np.isfinite(residuals).all() else np.inf
