"""From columns of numbers to a Problem: drop the incomplete rows, check the rest and split them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from uat.core.checks import UatError
from uat.problems.problem import Problem, Samples
from uat.problems.settings import FOLDS_KEY, MAX_COLUMNS, MAX_MAGNITUDE, Tabular
from uat.problems.tables.categories import one_hot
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
    notes: tuple[str, ...]
    times: tuple[int, ...]  # the columns that hold dates, in days since 1970
    categories: Mapping[int, tuple[str, ...]]  # and those that hold indices, of these labels


def table_problem(columns: Columns, table: Tabular) -> Problem:
    names, inputs, values, _, _, notes, times, categories = columns
    measured = [i for i in range(len(names)) if i not in (*times, *categories)]
    is_marked = np.isin(values[:, measured], _numbers(table.missing)).any(axis=1)
    complete = ~(np.isnan(values).any(axis=1) | is_marked)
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
    for index in measured:
        rows = np.flatnonzero(complete & ~np.isin(columns.values[:, index], _numbers(table.keep)))
        _check_placeholders(columns, index, rows, np.median(counts))
    if copies := len(values) - len(counts):
        fate = "stay with it on one side of the split"
        if repeat_by_chance(values, inputs, originals):
            originals, fate = np.arange(len(values)), "count as chance, since the values are coarse"
        notes += (f"{copies:,} of {len(values):,} rows repeat an earlier row, and {fate}.",)
    input_names, points = zip(*_inputs(columns, values), strict=True)
    parts = split(originals, table)
    train, val, test = (
        Samples(np.column_stack(points)[rows], values[rows, inputs:]) for rows in parts
    )
    for index, labels in categories.items():
        notes += (f"{names[index]} is an input of 0 or 1 for each of: {', '.join(labels):.200}.",)
    for index in times:
        notes += (f"{names[index]} is a time: the network takes it in days since 1970-01-01.",)
        if table.split == "last" and values[parts[2], index].max() < values[:, index].max():
            notes += (
                f"The last rows are held out, but they are not the latest by {names[index]}.",
            )
    if not table.val_fraction and table.folds in (0, "auto"):
        notes += ("No validation rows: networks are chosen on the training rows.",)
    if not table.test_fraction:
        notes += ("No test rows: the test errors are those of the training rows.",)
    x, y = ", ".join(names[:inputs]), ", ".join(names[inputs:])
    optional = {"path": table.path, "sheet": table.sheet}
    optional |= {"missing": ", ".join(table.missing), "keep": ", ".join(table.keep)}
    settings = {
        "target": f"{x} → {y}",
        "dataset": table.name,
        **{f"dataset.{key}": str(value) for key, value in optional.items() if value},
        "dataset.x": x,
        "dataset.y": y,
        "dataset.val_fraction": table.val_fraction,
        "dataset.test_fraction": table.test_fraction,
        "dataset.seed": table.seed,
        "dataset.split": table.split,
        "dataset.dates": table.dates,
        FOLDS_KEY: table.folds,
    }
    problem = Problem(train, val, test, input_names, names[inputs:], settings, None, notes)
    return replace(problem, time_inputs=tuple(names[index] for index in times))


def _numbers(marks: tuple[str, ...]) -> list[float]:
    return [float(mark) for mark in marks if re.fullmatch(_NUMBER, mark)]


def _inputs(columns: Columns, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    room = MAX_COLUMNS - columns.inputs
    for index, name in enumerate(columns.names[: columns.inputs]):
        inputs = {name: values[:, index]}
        if index in columns.categories:
            inputs = one_hot(name, values[:, index], columns.categories[index], room + 1)
        room -= len(inputs) - 1
        yield from inputs.items()


def _check_sizes(columns: Columns) -> None:
    for name, column in zip(columns.names, columns.values.T, strict=True):
        for row in np.flatnonzero(np.abs(column) > MAX_MAGNITUDE)[:1]:
            raise UatError(
                f"{columns.source}, row {columns.row_labels[row]}: {name} is {column[row]:g}, "
                "which no network can fit. Correct the value or remove the row."
            )


def _check_placeholders(columns: Columns, index: int, rows: np.ndarray, copies: float) -> None:
    column, is_input = columns.values[rows, index], index < columns.inputs
    inputs = None if is_input else columns.values[rows, : columns.inputs]
    if (value := find_placeholder(column, copies, inputs)) is not None:
        row = columns.row_labels[rows[column == value].min()]
        raise UatError(
            f"{columns.source}, row {row}: {columns.names[index]} is {value:.12g}, far from the "
            f"other values. If that means no value, add it as in dataset.missing={value:.12g}; if "
            f"it is real, as in dataset.keep={value:.12g}."
        )
