"""The ids of jobs and curves, which stay the same from release to release."""

import hashlib
import json
from dataclasses import MISSING, dataclass, fields
from functools import cached_property
from typing import Any

from uat.core.objectives import OBJECTIVES
from uat.core.plugins import accepted, digest
from uat.jobs.data import TrainingData
from uat.jobs.losses import EquationLoss, ValueLoss
from uat.jobs.recipe import Recipe
from uat.models.base import probes
from uat.models.params import Sizes
from uat.problems.measure import SCALE_KEY, UNSCALED
from uat.problems.settings import (
    FOLDS_KEY,
    GRID_KEY,
    ROWS_KEY,
    ErrorSettings,
    Sampled,
    Tabular,
    Target,
)
from uat.solvers.own import Own, Rows
from uat.solvers.settings import OPTIMIZERS, FirstOrder

# The settings that every job's id has held from the start. Never add to these.
_FIRST_SETTINGS = {
    "": "optimizer objective dtype depth layers output_activation init init_limit scale_x scale_y",
    "optimizer.": "steps effort goal patience lr epochs batch_size schedule momentum eps",
    "target.": "name expr domain",
    "dataset.": "name spacing points noise seed path x y val_fraction test_fraction decimal "
    "missing sheet",
}


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def job_id(settings: dict[str, Any]) -> str:
    unset = later_defaults(settings).items()
    return fingerprint(dict(item for item in settings.items() if item not in unset))


def curve_id(job_id: str, activation: str, lr: float) -> str:
    return fingerprint([job_id, activation, lr])


def later_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """The defaults of this job's settings that came later than the first.

    A new setting's default must do what was done before it. Such a value is left out of a job's
    id, and is filled in where a stored job lacks it. So stored sweeps resume after an upgrade.
    """
    optimizer = OPTIMIZERS.get(settings["optimizer"], FirstOrder)
    kinds: list[tuple[str, Any]] = [("", Recipe), ("", ErrorSettings), ("optimizer.", optimizer)]
    is_table = "dataset.test_fraction" in settings
    kinds += [("dataset.", Tabular)] if is_table else [("dataset.", Sampled), ("target.", Target)]
    defaults = {
        prefix + field.name: field.default
        for prefix, kind in kinds
        for field in fields(kind)
        if field.name not in _FIRST_SETTINGS[prefix].split() and field.default is not MISSING
    }
    # A job holds what these came to.
    derived = {FOLDS_KEY: 0, ROWS_KEY: "test"} if is_table else {GRID_KEY: "even"}
    return defaults | derived | {SCALE_KEY: UNSCALED}


@dataclass(frozen=True, eq=False)
class OwnCode:
    """The user's code, identified by what it computes on a job's rows, inputs and outputs."""

    recipe: Recipe
    loss: ValueLoss
    data: TrainingData

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        recipe, (x, y), found = self.recipe, self.data.training, {}
        if recipe.residual and isinstance(self.loss, EquationLoss):
            found["residual"] = self.loss.fingerprint
        if recipe.objective.name not in OBJECTIVES:
            _, batch, val = self._rows
            found["objective"] = recipe.objective.fingerprint(batch, val, self.loss.values)
        pattern = (x.shape[1], *recipe.pattern, y.shape[1])
        each = accepted(self.traces, probes(pattern)).values()
        for key in next(iter(each)):
            found[key] = digest(*(traces[key].encode() for traces in each))
        if not recipe.model.is_bundled:
            found["model"] = "-".join([*recipe.model.functions(pattern), found["model"]])
        return {f"{key}.fingerprint": value for key, value in found.items()}

    def traces(self, sizes: Sizes) -> dict[str, str]:
        """Digests of what the user's own model and optimizer compute for a network of one size."""
        recipe, found = self.recipe, {}
        if not recipe.model.is_bundled:
            found["model"] = recipe.model.trace(sizes, is_training=True)
        if isinstance(recipe.optimizer, Own):
            point = self.loss.points(self.data.rows[0].some(1))
            task = self.loss.residual, recipe.objective, point, self._rows, recipe.dtype
            found["optimizer"] = recipe.optimizer.trace(recipe.model, sizes, *task)
        return found

    @property
    def _rows(self) -> Rows:
        train = len(self.data.training.x)
        val = train if self.data.folds else len(self.data.scorer.problem.val.x)
        return Rows(
            train, min(getattr(self.recipe.optimizer, "batch_size", None) or train, train), val
        )
