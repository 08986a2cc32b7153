"""Arrays and DataFrames, from Python or from a file, as a table's columns."""

from decimal import Decimal
from io import BytesIO
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from uat.core.checks import UatError
from uat.problems.settings import MAX_BYTES, MAX_COLUMNS, Tabular, check_size
from uat.problems.tables.cells import Cells, Columns, to_columns
from uat.problems.tables.header import label, locate


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index counts as the last column."""
    for name in (name for name in frame.index.names if name and name not in frame):
        frame = frame.assign(**{str(name): frame.index.get_level_values(name)})
    return frame


def frame_columns(frame: pd.DataFrame, table: Tabular) -> Columns:
    frame = with_index(frame)
    header = list(frame.columns)
    positions = locate(header, table, table.path or "The DataFrame")
    used = frame.iloc[:, positions].set_axis([label(header, i) for i in positions], axis=1)
    return _columns(used.iloc[:, : len(table.x)], used.iloc[:, len(table.x) :], table)


def parquet_columns(file: BytesIO, table: Tabular) -> Columns:
    from pyarrow.parquet import read_metadata

    check_size(read_metadata(file).num_rows, len(table.x + table.y))
    return frame_columns(pd.read_parquet(file), table)


def numpy_columns(file: BytesIO, table: Tabular) -> Columns:
    """A lone array is a table. Of several, each name stands for all of an array's columns."""
    arrays = np.load(file, allow_pickle=False)
    if isinstance(arrays, np.ndarray):
        arrays = {"": arrays}
    elif sum(member.file_size for member in arrays.zip.infolist()) > MAX_BYTES:
        raise UatError(f"{table.path} unpacks to over {MAX_BYTES // 10**6} MB, the limit.")
    names = list(arrays)
    if len(names) == 1:
        frame = pd.DataFrame(arrays[names[0]])
        has_fields = arrays[names[0]].dtype.names
        return frame_columns(frame if has_fields else frame.rename(columns=lambda _: ""), table)
    frames = [_as_frame(arrays[names[i]], names[i]) for i in locate(names, table, table.path)]
    if len(lengths := {len(frame) for frame in frames}) > 1:
        raise UatError(f"{table.path}: these arrays have {sorted(lengths)} rows. Make them equal.")
    x, y = (pd.concat(part, axis=1) for part in (frames[: len(table.x)], frames[len(table.x) :]))
    return _columns(x, y, table)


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
    """Columns keep their names if they have any, and else go by `letter`."""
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
    cells = [cells_of(column) for column in series]
    return to_columns(
        Cells(names, inputs.shape[1], cells, inputs.index, table.path or "The data"), table
    )


def cells_of(column: pd.Series) -> np.ndarray | list[Any]:
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    return [
        "" if is_missing else float(cell) if isinstance(cell, Real | Decimal) else str(cell)
        for cell, is_missing in zip(column, column.isna(), strict=True)
    ]
