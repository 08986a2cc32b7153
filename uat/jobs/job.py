"""A job: one problem and one recipe. Its grid of networks trains together."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from uat.core.objectives import MSE
from uat.jobs.data import TrainingData
from uat.jobs.ids import OwnCode, job_id
from uat.jobs.losses import ValueLoss, loss_for
from uat.jobs.recipe import Recipe
from uat.jobs.sampling import Sampling
from uat.jobs.scorer import Scorer
from uat.jobs.shapes import Shapes
from uat.models.network import Predictor
from uat.models.params import Hidden, Params
from uat.problems.problem import Problem
from uat.problems.settings import FOLDS_KEY, SAMPLING_KEY
from uat.problems.tables.splits import folds_of
from uat.verify.errors import measure_settings


@dataclass(frozen=True, eq=False)
class Job:
    problem: Problem
    recipe: Recipe
    fold: int | None = None  # that it holds out, as one of another job's `parts`
    has_skip: bool = False  # its fits add a linear term to one hidden layer: see search/sides.py

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.recipe, self.problem.inputs, self.problem.outputs)

    @cached_property
    def loss(self) -> ValueLoss:
        return loss_for(self.problem, self.recipe)

    @cached_property
    def sampling(self) -> Sampling:
        return Sampling(self.problem, self.recipe)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.problem, self.recipe, self.loss, self.sampling)

    @cached_property
    def data(self) -> TrainingData:
        """Unasked, only `best` has folds, and only for the RMSE, which has a standard error."""
        is_welcome = self.recipe.optimizer.is_search and self.recipe.objective == MSE
        return TrainingData(self.scorer, folds_of(self.problem, is_welcome), self.fold)

    @cached_property
    def own_code(self) -> OwnCode:
        return OwnCode(self.recipe, self.loss, self.data)

    @cached_property
    def settings(self) -> dict[str, Any]:
        problem, folds = self.problem, self.data.folds
        own: dict[str, Any] = self.own_code.fingerprints | measure_settings(problem)
        if FOLDS_KEY in problem.settings:
            own[FOLDS_KEY] = folds.count if folds else 0
        settings = {**problem.settings, **self.recipe.settings(), **own, "data_hash": problem.hash}
        if not self.sampling.is_by_size:
            settings.pop(SAMPLING_KEY, None)
        return settings

    @cached_property
    def id(self) -> str:
        return job_id(self.settings)

    @cached_property
    def parts(self) -> list["Job"]:
        """What one network is fitted for: each of the folds, if there are any, and then all."""
        folds = range(self.data.folds.count if self.data.folds else 0)
        return [*(replace(self, fold=fold) for fold in folds), self]

    def points(self, activation: str, hidden: Hidden) -> int:
        """That such a network trains on."""
        if self.sampling.is_by_size:
            return self.sampling.count(self.shapes.parameters(hidden), activation)
        return len(self.data.rows[0].x)

    def network(self, activation: str, hidden: Hidden, params: Params) -> Predictor:
        scalings = self.loss.x_scaling, self.loss.y_scaling
        return self.recipe.model.network(params, self.shapes.sizes(hidden), activation, scalings)
