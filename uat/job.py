"""A job: one problem and one recipe. Its grid of networks trains together."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from uat.grid import Key
from uat.networks.network import Layers, Network
from uat.networks.scaling import Scaling
from uat.problems.problem import Problem, Samples
from uat.settings import Best, Lm, Recipe


class Predictor(Protocol):
    """A network or a baseline."""

    def predict(self, x: ArrayLike) -> Float[np.ndarray, "points outputs"]: ...


class Errors(NamedTuple):
    train_rmse: float
    val_rmse: float
    test_rmse: float
    val_max_error: float
    max_error: float

    @classmethod
    def of(cls, fit: Predictor, problem: Problem) -> "Errors":
        train_rmse, _ = rms_and_max_error(fit, problem.train)
        val_rmse, val_max = rms_and_max_error(fit, problem.val)
        test_rmse, test_max = rms_and_max_error(fit, problem.test)
        return cls(train_rmse, val_rmse, test_rmse, val_max, test_max)

    def validation(self, objective: str) -> float:
        return self.val_max_error if objective == "max" else self.val_rmse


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


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def curve_id(job_id: str, activation: str, lr: float) -> str:
    return fingerprint([job_id, activation, lr])


@dataclass(frozen=True, eq=False)
class Job:
    problem: Problem
    recipe: Recipe

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {**self.problem.settings, **self.recipe.flat(), "data_hash": self.problem.hash}

    @cached_property
    def id(self) -> str:
        return fingerprint(self.settings)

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

    def validation_errors(self, network: Network) -> dict[str, float]:
        """What every choice is made by, for each objective. Infinite if the network overflows,
        and large if its weights are too large to survive rounding."""
        errors = np.nan_to_num(rms_and_max_error(network, self.problem.val), nan=np.inf)
        return {"mse": errors[0], "max": errors[1]}


def rms_and_max_error(fit: Predictor, samples: Samples) -> tuple[float, float]:
    """In float64 and the user's units, over all outputs. NaN for a fit that overflows."""
    with np.errstate(all="ignore"):
        errors = np.abs(fit.predict(samples.x) - samples.y)
        largest = float(errors.max())
        if not np.isfinite(largest):
            return np.nan, np.nan
        return largest and largest * float(np.sqrt(np.mean((errors / largest) ** 2))), largest
