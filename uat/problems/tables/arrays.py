"""Arrays and DataFrames from Python, as a table's columns."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from uat.core.checks import UatError
from uat.problems.settings import MAX_COLUMNS, Tabular, check_size
from uat.problems.tables.cells import Cells, to_columns
from uat.problems.tables.columns import Columns
from uat.problems.tables.header import locate


def frame_columns(frame: pd.DataFrame, table: Tabular) -> Columns:
    used = frame.iloc[:, locate(list(frame.columns), table, "The DataFrame")]
    return _columns(used.iloc[:, : len(table.x)], used.iloc[:, len(table.x) :], table)


def array_columns(x: Any, y: Any, table: Tabular) -> Columns:
    inputs, outputs = _as_frame(x, "x"), _as_frame(y, "y")
    if len(inputs) != len(outputs):
        raise UatError(
            f"x has {len(inputs):,} rows and y has {len(outputs):,}: give each one row per sample, "
            "shaped (samples,) or (samples, columns)."
        )
    if all(isinstance(v, pd.Series | pd.DataFrame) for v in (x, y)) and not x.index.equals(y.index):
        raise UatError(
            "x and y have different indexes, so their rows could be paired in two ways. "
            "Align them, or pass y.to_numpy() to pair them by position."
        )
    return _columns(inputs, outputs, table)


def _as_frame(given: Any, letter: str) -> pd.DataFrame:
    """Columns keep their names if they have any."""
    if not isinstance(given, pd.DataFrame | pd.Series):
        try:
            given = np.asanyarray(given)  # keeps a mask, which pandas turns into NaN
        except ValueError:
            raise UatError(f"{letter} has rows of different lengths: make them equal.") from None
    if given.ndim not in (1, 2) or (given.ndim == 2 and not 1 <= given.shape[1] <= MAX_COLUMNS):
        raise UatError(
            f"{letter} has shape {given.shape}: give an array shaped (samples,) or "
            f"(samples, columns), with {MAX_COLUMNS} columns at most."
        )
    frame = pd.DataFrame(np.asarray(given) if isinstance(given, np.matrix) else given)
    if all(isinstance(name, str) for name in frame.columns):
        return frame
    suffixes = [""] if frame.shape[1] == 1 else range(1, frame.shape[1] + 1)
    return frame.set_axis([f"{letter}{suffix}" for suffix in suffixes], axis=1)


def _columns(inputs: pd.DataFrame, outputs: pd.DataFrame, table: Tabular) -> Columns:
    series = [column for frame in (inputs, outputs) for _, column in frame.items()]
    check_size(len(inputs), len(series))
    names = tuple(str(column.name) for column in series)
    cells = [_cells(column) for column in series]
    return to_columns(Cells(names, inputs.shape[1], cells, inputs.index, "The data"), table)


def _cells(column: pd.Series) -> np.ndarray | list[Any]:
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    return [
        "" if is_missing else cell if isinstance(cell, Real) else str(cell)
        for cell, is_missing in zip(column, column.isna(), strict=True)
    ]
