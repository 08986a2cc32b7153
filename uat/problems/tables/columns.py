"""From columns of numbers to a Problem: drop the incomplete rows, check the rest and split them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from uat.core.checks import UatError
from uat.problems.problem import Problem, Samples
from uat.problems.settings import MAX_MAGNITUDE, Tabular
from uat.problems.tables.placeholders import find_placeholder
from uat.problems.tables.splits import originals_of, repeat_by_chance, split

_NUMBER = r"-?\d+\.?\d*(e[+-]?\d+)?"


class Columns(NamedTuple):
    """The inputs, then the outputs. NaN marks a missing value."""

    names: tuple[str, ...]
    inputs: int
    values: Float[np.ndarray, "rows columns"]
    row_labels: Sequence[Any]  # with `source`, for messages
    source: str
    notes: tuple[str, ...] = ()


def table_problem(columns: Columns, table: Tabular) -> Problem:
    names, inputs, values, _, _, notes = columns
    marks = [float(mark) for mark in table.missing if re.fullmatch(_NUMBER, mark)]
    complete = ~(np.isnan(values) | np.isin(values, marks)).any(axis=1)
    _check_sizes(columns)
    if not complete.any():
        raise UatError(
            f"No row has a number in each of {', '.join(names)}: check that these are the "
            "columns you mean, and that the table has data."
        )
    if dropped := int((~complete).sum()):
        notes += (f"Dropped {dropped:,} of {len(values):,} rows for an empty or NA cell.",)
    values = values[complete] + 0.0  # -0.0 becomes 0.0, for one hash
    originals = originals_of(values)
    counts = np.unique(originals, return_counts=True)[1]
    if "na" not in map(str.lower, table.missing):
        _check_placeholders(columns, np.flatnonzero(complete), np.median(counts))
    if copies := len(values) - len(counts):
        fate = "stay with it on one side of the split"
        if repeat_by_chance(values, inputs, originals):
            originals, fate = np.arange(len(values)), "count as chance, since the values are coarse"
        notes += (f"{copies:,} of {len(values):,} rows repeat an earlier row, and {fate}.",)
    train, val, test = (
        Samples(values[rows, :inputs], values[rows, inputs:]) for rows in split(originals, table)
    )
    if not table.val_fraction:
        notes += ("No validation rows: networks are chosen on the training rows.",)
    if not table.test_fraction:
        notes += ("No test rows: the test errors are those of the training rows.",)
    x, y = ", ".join(names[:inputs]), ", ".join(names[inputs:])
    optional = {"path": table.path, "sheet": table.sheet, "missing": ", ".join(table.missing)}
    settings = {
        "target": f"{x} → {y}",
        "dataset": table.name,
        **{f"dataset.{key}": str(value) for key, value in optional.items() if value},
        "dataset.x": x,
        "dataset.y": y,
        "dataset.val_fraction": table.val_fraction,
        "dataset.test_fraction": table.test_fraction,
        "dataset.seed": table.seed,
    }
    return Problem(train, val, test, names[:inputs], names[inputs:], settings, None, notes)


def _check_sizes(columns: Columns) -> None:
    for name, column in zip(columns.names, columns.values.T, strict=True):
        for row in np.flatnonzero(np.abs(column) > MAX_MAGNITUDE)[:1]:
            raise UatError(
                f"{columns.source}, row {columns.row_labels[row]}: {name} is {column[row]:g}, "
                "which no network can fit. Correct the value or remove the row."
            )


def _check_placeholders(columns: Columns, rows: np.ndarray, copies: float) -> None:
    for index, name in enumerate(columns.names):
        column = columns.values[rows, index]
        if (value := find_placeholder(column, copies, is_input=index < columns.inputs)) is not None:
            row = rows[column == value].min()
            raise UatError(
                f"{columns.source}, row {columns.row_labels[row]}: {name} is {value:.12g}, far "
                f"from the other values. If that means no value, add it to dataset.missing, as in "
                f"dataset.missing={value:.12g}; if it is real, add NA, as in dataset.missing=NA."
            )
