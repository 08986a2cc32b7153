"""The ids of jobs and curves, which stay the same from release to release."""

import hashlib
import json
from dataclasses import MISSING, fields
from typing import Any

from uat.jobs.recipe import Recipe
from uat.problems.settings import FOLDS_KEY, Gauge, Sampled, Tabular, Target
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


def curve_id(job_id: str, activation: str, lr: float) -> str:
    return fingerprint([job_id, activation, lr])


def later_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """The defaults of this job's settings that came later than the first.

    A new setting's default must do what was done before it. Such a value is left out of a job's
    id, and is filled in where a stored job lacks it. So stored sweeps resume after an upgrade.
    """
    optimizer = OPTIMIZERS.get(settings["optimizer"], FirstOrder)
    kinds: list[tuple[str, Any]] = [("", Recipe), ("", Gauge), ("optimizer.", optimizer)]
    is_table = "dataset.test_fraction" in settings
    kinds += [("dataset.", Tabular)] if is_table else [("dataset.", Sampled), ("target.", Target)]
    defaults = {
        prefix + field.name: field.default
        for prefix, kind in kinds
        for field in fields(kind)
        if field.name not in _FIRST_SETTINGS[prefix].split() and field.default is not MISSING
    }
    return defaults | ({FOLDS_KEY: 0} if is_table else {})  # a job holds what `auto` came to
