"""A job: one problem and one recipe. Its grid of networks trains together."""

import hashlib
import json
from dataclasses import dataclass, fields
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from uat.core.grid import Key
from uat.engine.recipe import OPTIMIZERS, Best, Lm, Recipe
from uat.models.errors import Errors, measure, rms_and_max_error
from uat.models.network import Layers, Network
from uat.models.scaling import Scaling
from uat.problems.functions.worst import Peaks
from uat.problems.problem import Problem, Samples
from uat.problems.settings import Sampled, Tabular, Target

RELEASE = version("uat-sweep")

# The settings that every job's id has held from the start. Never add to these.
_FIRST_SETTINGS = {
    "": "optimizer objective dtype depth layers output_activation init init_limit scale_x scale_y",
    "optimizer.": "steps effort goal patience lr epochs batch_size schedule momentum eps",
    "target.": "name expr domain",
    "dataset.": "name spacing points noise seed path x y val_fraction test_fraction decimal "
    "missing sheet",
}


class Trained(NamedTuple):
    """A finished network, as it is stored."""

    key: Key
    layers: Layers  # unpadded, in the scaled units
    status: str
    steps: int
    method: str
    errors: Errors
    history: Float[np.ndarray, "records 3"]  # step, training RMSE, validation RMSE
    # With objective=max, `best` grows the next width from this least-squares fit instead.
    parent: Layers | None = None
    release: str = RELEASE  # of uat, that trained it


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def curve_id(job_id: str, activation: str, lr: float) -> str:
    return fingerprint([job_id, activation, lr])


def later_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """The defaults of this job's settings that came later than the first.

    A new setting's default must do what was done before it. Such a value is left out of a job's
    id, and is filled in where a stored job lacks it. So stored sweeps resume after an upgrade.
    """
    kinds: dict[str, Any] = {"": Recipe, "optimizer.": OPTIMIZERS[settings["optimizer"]]}
    is_table = "dataset.test_fraction" in settings
    kinds |= {"dataset.": Tabular} if is_table else {"dataset.": Sampled, "target.": Target}
    return {
        prefix + field.name: field.default
        for prefix, kind in kinds.items()
        for field in fields(kind)
        if field.name not in _FIRST_SETTINGS[prefix].split()
    }


@dataclass(frozen=True, eq=False)
class Job:
    problem: Problem
    recipe: Recipe

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {**self.problem.settings, **self.recipe.flat(), "data_hash": self.problem.hash}

    @cached_property
    def id(self) -> str:
        unset = later_defaults(self.settings).items()
        return fingerprint(dict(item for item in self.settings.items() if item not in unset))

    @cached_property
    def x_scaling(self) -> Scaling:
        return Scaling.fit(self.problem.train.x, self.recipe.scale_x)

    @cached_property
    def y_scaling(self) -> Scaling:
        shift, scale = Scaling.fit(self.problem.train.y, self.recipe.scale_y)
        # With one scale for all outputs, training minimises the error that is reported. Gradient
        # descent would never fit a small output that way, so there each has its own.
        if self.recipe.objective == "max" or isinstance(self.recipe.optimizer, Best | Lm):
            varying = np.ptp(self.problem.train.y, axis=0) > 0
            scale = np.full_like(scale, scale[varying].max() if varying.any() else 1)
        return Scaling(shift, scale)

    def scaled(self, samples: Samples) -> Samples:
        return Samples(self.x_scaling.apply(samples.x), self.y_scaling.apply(samples.y))

    def sizes(self, width: int) -> tuple[int, ...]:
        return (self.problem.inputs, *self.recipe.hidden(width), self.problem.outputs)

    def network(self, layers: Layers, activation: str) -> Network:
        output = self.recipe.output_activation
        return Network(layers, activation, output, self.x_scaling, self.y_scaling)

    @property
    def seeks_worst(self) -> bool:
        """Whether points where a network is found wanting may join its fit. Noise-free ones
        would spoil an experiment on noisy samples."""
        problem = self.problem
        return self.recipe.objective == "max" and bool(problem.function) and not problem.is_noisy

    def measure(self, network: Network) -> tuple[Errors, Peaks]:
        """A verdict rests on the max error where that is the objective, so it is sought harder."""
        return measure(network, self.problem, thorough=self.recipe.objective == "max")

    def score(self, errors: Errors) -> float:
        """What a search chooses by. Infinite if the network overflows, and large if its weights
        are too large to survive rounding."""
        if self.recipe.objective == "mse":
            return np.nan_to_num(errors.val_rmse, nan=np.inf)
        return np.nan_to_num(
            errors.max_error if self.seeks_worst else errors.val_max_error, nan=np.inf
        )

    def validation_rmse(self, network: Network) -> float:
        return np.nan_to_num(rms_and_max_error(network, self.problem.val)[0], nan=np.inf)
