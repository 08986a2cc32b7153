"""Test rows that the user gives, read as the table's other rows were."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from uat.core.checks import Node, UatError
from uat.problems.problem import Problem, Samples, stacked
from uat.problems.settings import MAX_MAGNITUDE, Tabular
from uat.problems.tables.columns import find_placeholder
from uat.problems.tables.files import file_columns
from uat.problems.tables.points import points_of

_NOTES_ON_THE_SPLIT = ("No test rows", "The test rows lie", "The file's last rows", "The rows form")


def with_own_test(problem: Problem, test: Any, node: Node) -> Problem:
    """`node` has the table's settings."""
    table, names = Tabular(**node), (*problem.input_names, *problem.output_names)
    dates, units = problem.settings["dataset.dates"], problem.settings.get("dataset.units", "")
    if isinstance(test, str | os.PathLike):
        test = _frame(replace(table, path=str(test)), units)
    pair = (test, test) if isinstance(test, pd.DataFrame) else test
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise UatError("test= takes inputs and outputs, as in test=(x, y), a DataFrame or a file.")
    try:
        x = points_of(
            pair[0], problem.input_names, problem.time_inputs, problem.inputs, dates, units
        )
        y = points_of(pair[1], problem.output_names, (), problem.outputs, dates, units)
    except UatError as error:
        raise UatError(f"The inputs or outputs of test= do not match the table: {error}") from error
    if len(x) != len(y):
        raise UatError(f"test= has {len(x):,} rows of inputs and {len(y):,} of outputs.")
    rows = np.hstack([x, y]) + 0.0
    known = np.hstack(stacked(problem.train, problem.val), dtype=float)
    is_category = np.isin(known, (0, 1)).all(axis=0) & np.array(["=" in name for name in names])
    is_marked = np.isin(rows, pd.to_numeric(table.missing, "coerce")) & ~is_category
    rows = rows[~(np.isnan(rows) | is_marked).any(axis=1)]
    if not len(rows) or np.abs(rows).max() > MAX_MAGNITUDE:
        raise UatError("test= has no complete row, or one with an infinite value. Correct it.")
    for name, old, new in zip(names, known.T, rows.T, strict=True):
        value = find_placeholder(np.r_[old, new], 1, None)
        if value is not None and value not in np.r_[old, pd.to_numeric(table.keep, "coerce")]:
            raise UatError(
                f"test= has {name} = {value:.12g}, far from the other values. Set "
                f"missing={value:.12g} or, if it is real, keep={value:.12g}."
            )
    notes = [it for it in problem.notes if not it.startswith(_NOTES_ON_THE_SPLIT)]
    if len(rows) < len(x):
        notes.append(f"Dropped {len(x) - len(rows):,} of {len(x):,} test rows for an empty cell.")
    others = set(map(bytes, known.copy("C")))
    if seen := sum(bytes(row) in others for row in rows):
        notes.append(f"{seen:,} of {len(rows):,} test rows are also training or validation rows.")
    own = Samples(*np.hsplit(rows, [problem.inputs]))
    settings = problem.settings | {"dataset.test": "own"}
    return replace(problem, test=own, settings=settings, notes=tuple(notes))


def _frame(table: Tabular, units: str) -> pd.DataFrame:
    columns = file_columns(table)
    for index in sorted(columns.units.keys() - columns.clocks):
        own = f"{columns.names[index]} in {columns.units[index]}"
        if units and own not in units.split("; "):
            raise UatError(f"test= has {own}, and the table has {units}. Give both the same units.")
    frame = pd.DataFrame(columns.values, columns=[*columns.names])
    for index, labels in columns.categories.items():
        frame.isetitem(index, frame.iloc[:, index].map(dict(enumerate(labels))))
    return frame
