"""Test rows that the user gives, read as the table's other rows were."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from uat.core.checks import Node, UatError
from uat.problems.problem import Problem, Samples, stacked
from uat.problems.settings import MAX_MAGNITUDE, Tabular
from uat.problems.tables.files import file_columns
from uat.problems.tables.points import points_of


def with_own_test(problem: Problem, test: Any, node: Node) -> Problem:
    """`node` has the table's settings."""
    if isinstance(test, str | os.PathLike):
        test = _frame(replace(Tabular(**node), path=str(test)))
    pair = (test, test) if isinstance(test, pd.DataFrame) else test
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise UatError("test= takes inputs and outputs, as in test=(x, y), a DataFrame or a file.")
    dates, marks = problem.settings["dataset.dates"], Tabular(missing=node.get("missing")).missing
    try:
        x = points_of(pair[0], problem.input_names, problem.time_inputs, problem.inputs, dates)
        y = points_of(pair[1], problem.output_names, (), problem.outputs)
    except UatError as error:
        raise UatError(f"The inputs or outputs of test= do not match the table: {error}") from error
    if len(x) != len(y):
        raise UatError(f"test= has {len(x):,} rows of inputs and {len(y):,} of outputs.")
    rows = np.hstack([x, y]) + 0.0
    rows = rows[~(np.isnan(rows) | np.isin(rows, pd.to_numeric(marks, "coerce"))).any(axis=1)]
    if not len(rows) or np.abs(rows).max() > MAX_MAGNITUDE:
        raise UatError("test= has no complete row, or one with an infinite value. Correct it.")
    notes = [it for it in problem.notes if not it.startswith("No test rows")]
    if len(rows) < len(x):
        notes.append(f"Dropped {len(x) - len(rows):,} of {len(x):,} test rows for an empty cell.")
    others = set(map(bytes, np.hstack(stacked(problem.train, problem.val), dtype=float).copy("C")))
    if seen := sum(bytes(row) in others for row in rows):
        notes.append(f"{seen:,} of {len(rows):,} test rows are also training or validation rows.")
    own = Samples(*np.hsplit(rows, [problem.inputs]))
    settings = problem.settings | {"dataset.test": "own"}
    return replace(problem, test=own, settings=settings, notes=tuple(notes))


def _frame(table: Tabular) -> pd.DataFrame:
    columns = file_columns(table)
    frame = pd.DataFrame(columns.values, columns=[*columns.names])
    for index, labels in columns.categories.items():
        frame.isetitem(index, frame.iloc[:, index].map(dict(enumerate(labels))))
    return frame
