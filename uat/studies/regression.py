"""What the two regression studies share: their tutorial's Keras recipe, and its leak."""

from dataclasses import replace
from typing import Any

import numpy as np

from uat.core.checks import UatError
from uat.models.activations import KERAS
from uat.problems.build import problem_from_python
from uat.problems.problem import Problem, Samples
from uat.studies.config import Config
from uat.studies.lab import TEXTBOOK

# Keras's defaults, on min-max scaled inputs and unscaled outputs.
KERAS_RECIPE: dict[str, Any] = TEXTBOOK | {
    "scale_x": "minmax",
    "optimizer": "adam",
    "lr": 1e-3,
    "eps": 1e-7,
    "batch_size": 32,
}


def activations(config: Config) -> Any:
    return config["activation"] or KERAS


def split(bundled: str, dataset: Config, **changes: Any) -> Problem:
    """The bundled table, or the one at `dataset.path`."""
    options = dataset | changes
    problem = problem_from_python(dataset=bundled, data_seed=options.pop("seed"), **options)
    if (problem.inputs, problem.outputs) != (1, 1):
        raise UatError(
            "This study fits one column to one: name one each in dataset.x and dataset.y."
        )
    return problem


def joined(*parts: Samples) -> Samples:
    return Samples(*map(np.concatenate, zip(*parts, strict=True)))


def choosing_on_test(bundled: str, dataset: Config) -> Problem:
    """The tutorial's mistake, to show what it does: the test rows stop and choose networks."""
    problem = split(bundled, dataset, val_fraction=0)
    name = f"{problem.settings['dataset']} (stopped on the test rows)"
    note = "Curves that were stopped on the test rows, as in the tutorial, flatter their networks."
    notes = (*problem.notes[:-1], note)  # in place of the note on having no validation rows
    return replace(
        problem, val=problem.test, settings=problem.settings | {"dataset": name}, notes=notes
    )
