"""What the two regression studies share: their tutorial's Keras recipe, and its leak."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from uat.core.checks import UatError, whole
from uat.core.grid import MAX_WIDTH
from uat.problems.build import problem_from_python
from uat.problems.problem import Problem
from uat.solvers.settings import MAX_STEPS
from uat.studies.lab import TEXTBOOK

# Keras's defaults, on min-max scaled inputs and unscaled outputs.
KERAS_RECIPE: dict[str, Any] = TEXTBOOK | {"scale_x": "minmax", "optimizer": "adam"}
KERAS_RECIPE |= {"lr": 1e-3, "eps": 1e-7, "batch_size": 32}
ASSUMED_SPLIT = ("dataset.val_fraction", "dataset.seed")
AS_RMSE = "Each panel has one network's test RMSE, where the text has medians of the MSE."


@dataclass
class Dataset:
    path: str | None  # None: the bundled table
    x: Any
    y: Any
    test_fraction: float = 0.2
    val_fraction: float = 0.16  # a fifth of the training rows
    seed: int = 0  # of the first split


@dataclass
class Stopped:
    """The tutorial's network with early stopping."""

    width: int = 100
    epochs: int = 500
    patience: int = 10

    def __post_init__(self) -> None:
        whole("stopped.width", self.width, 1, MAX_WIDTH)
        whole("stopped.epochs", self.epochs, 1, MAX_STEPS)
        whole("stopped.patience", self.patience, 1, MAX_STEPS)


def split(bundled: str, dataset: Dataset, leaks: bool = False, **changes: Any) -> Problem:
    """The bundled table, or the one at `dataset.path`. If it `leaks`, the test rows stop and
    choose networks: the tutorial's mistake, to show what it does."""
    options = asdict(dataset) | {"folds": 0} | changes  # the tutorials have one split
    options |= {"val_fraction": 0} if leaks else {}
    problem = problem_from_python(dataset=bundled, data_seed=options.pop("seed"), **options)
    if (problem.inputs, problem.outputs) != (1, 1):
        raise UatError(
            "This study fits one column to one: name one each in dataset.x and dataset.y."
        )
    if not leaks:
        return problem
    name = f"{problem.settings['dataset']} (stopped on the test rows)"
    note = "Curves that were stopped on the test rows, as in the tutorial, flatter their networks."
    notes = (*problem.notes[:-1], note)  # in place of the note on having no validation rows
    return replace(
        problem, val=problem.test, settings=problem.settings | {"dataset": name}, notes=notes
    )
