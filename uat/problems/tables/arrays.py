"""Arrays and DataFrames, from Python or from a file, as a table's columns."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from io import BytesIO
from itertools import pairwise
from numbers import Real
from operator import length_hint
from typing import Any

import numpy as np
import pandas as pd

from uat.core.checks import UatError
from uat.problems.settings import MAX_BYTES, MAX_COLUMNS, Tabular, check_size
from uat.problems.tables.cells import Cells, Columns, to_columns
from uat.problems.tables.header import label, locate, locate_groups
from uat.problems.tables.matrices import matrix_columns
from uat.problems.tables.rows import Row


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index counts as the last column."""
    for name in (name for name in frame.index.names if name and name not in frame):
        frame = frame.assign(**{str(name): frame.index.get_level_values(name)})
    return frame


def frame_columns(frame: pd.DataFrame, table: Tabular) -> Columns:
    source = table.path or "The DataFrame"
    if table.is_matrix:
        return matrix_columns(table, _matrix_rows(frame), source, "", ())
    _check_indexes(frame, table.groups)
    frame = with_index(frame)
    header = list(frame.columns)
    positions = locate(header, table, source)
    used = frame.iloc[:, positions].set_axis([label(header, i) for i in positions], axis=1)
    groups = [frame.iloc[:, i] for i in locate_groups(header, table, source)]
    return _columns(used.iloc[:, : len(table.x)], used.iloc[:, len(table.x) :], table, *groups)


def _matrix_rows(frame: pd.DataFrame) -> list[Row]:
    """The first input is the index or, where that only counts the rows, the first column."""
    check_size(frame.size, 3)
    header, columns = list(frame.columns), [column for _, column in frame.items()]
    if frame.index.name or not frame.index.equals(pd.RangeIndex(len(frame))):
        corner = "\\".join(str(name) for name in (frame.index.name, frame.columns.name) if name)
        header, columns = [corner, *header], [frame.index.to_series(), *columns]
    elif header and not isinstance(header[0], str):
        raise UatError(
            "The matrix's first input could be the DataFrame's index or its first column. "
            "Make it the index, and name that, as frame.rename_axis('load') does."
        )
    rows = [cells_of(pd.Series(header)), *zip(*map(cells_of, columns), strict=True)]
    return [Row(number, list(cells)) for number, cells in enumerate(rows, 1)]


def _parquet(file: BytesIO) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    check_size(read_metadata(file).num_rows, 2)
    return pd.read_parquet(file)


def _numpy(file: BytesIO) -> Mapping[str, Any]:
    arrays = np.load(file, allow_pickle=False)
    if isinstance(arrays, np.ndarray):
        return {"": arrays}
    if sum(member.file_size for member in arrays.zip.infolist()) > MAX_BYTES:
        raise ValueError(f"it unpacks to over {MAX_BYTES // 10**6} MB, the limit")
    return arrays


def _matlab(file: BytesIO) -> Mapping[str, Any]:
    from scipy.io import loadmat  # slow to import

    return {k: v for k, v in loadmat(file, simplify_cells=True).items() if not k.startswith("__")}


# By a file's ending. Each gives a DataFrame, or arrays by name.
LOADERS: dict[str, Callable[[BytesIO], Any]] = {
    ".parquet": _parquet,
    ".feather": pd.read_feather,
    ".json": lambda file: pd.DataFrame(json.load(file)),
    ".npy": _numpy,
    ".npz": _numpy,
    ".mat": _matlab,
}


def loaded_columns(loaded: Any, table: Tabular) -> Columns:
    """A lone array is a table. Of several, each name stands for all of an array's columns."""
    if isinstance(loaded, Mapping) and len(loaded) == 1:
        loaded = pd.DataFrame(*loaded.values())
    if isinstance(loaded, pd.DataFrame):
        has_names = not isinstance(loaded.columns, pd.RangeIndex)
        return frame_columns(loaded if has_names else loaded.rename(columns=lambda _: ""), table)
    names, inputs = list(loaded), len(table.x)
    places = locate(names, table, table.path) + locate_groups(names, table, table.path)
    arrays, notes = [loaded[names[i]] for i in places], tuple[str, ...]()
    if table.is_matrix:
        arrays, notes = _flat_grids(arrays, [names[i] for i in places], inputs)
    frames = [_as_frame(array, names[i]) for array, i in zip(arrays, places, strict=True)]
    if len(lengths := {len(frame) for frame in frames}) > 1:
        raise UatError(
            f"{table.path}: these arrays have {sorted(lengths)} rows. Make them equal or, if they "
            "are axes and a matrix, set dataset.layout=matrix."
        )
    groups = frames.pop() if table.groups_column else None
    x, y = (pd.concat(part, axis=1) for part in (frames[:inputs], frames[inputs:]))
    return _columns(x, y, table, groups, notes)


def array_columns(x: Any, y: Any, table: Tabular) -> Columns:
    if table.groups_column is not None:
        raise UatError(f"groups={table.groups} names a column: for arrays, give each row's label.")
    if table.is_matrix:
        axes = list(x) if np.iterable(x) else []
        names = [str(getattr(it, "name", None) or f"x{i}") for i, it in enumerate(axes, 1)]
        (*axes, y), notes = _flat_grids([*axes, y], [*names, "y"], len(axes))
        inputs = pd.concat(map(_as_frame, axes, names), axis=1)
        return _columns(inputs, _as_frame(y, "y"), table, notes=notes)
    try:
        inputs, outputs = _as_frame(x, "x"), _as_frame(y, "y")
        if len(inputs) != len(outputs):
            raise UatError(
                f"x has {len(inputs):,} rows and y has {len(outputs):,}: give each one row per "
                "sample, shaped (samples,) or (samples, columns)."
            )
    except UatError as error:
        advice = ' If x is a pair of axes or of mesh grids, and y a matrix, set layout="matrix".'
        raise UatError(f"{error}{advice * (length_hint(x) == 2)}") from None
    _check_indexes(x, y, table.groups)
    return _columns(inputs, outputs, table)


def _flat_grids(
    given: list[Any], names: list[str], inputs: int
) -> tuple[list[np.ndarray], tuple[str, ...]]:
    """Axes or mesh grids, and then values on them, as columns; and a note on how they pair."""
    arrays, notes = [*map(np.asanyarray, given)], tuple[str, ...]()
    shapes, shape = [array.shape for array in arrays], arrays[inputs].shape
    if all(array.ndim == 1 for array in arrays[:inputs]):
        order = 1 if shape == tuple(map(len, arrays[:inputs])) else -1
        arrays[:inputs] = np.meshgrid(*arrays[:inputs][::order], indexing="ij", sparse=True)[
            ::order
        ]
        notes = (f"Read the matrix as {names[inputs]}[{', '.join(names[:inputs][::order])}].",)
    check_size(arrays[inputs].size, len(arrays))
    with suppress(ValueError):
        if (
            inputs > 1
            and all(it.ndim == len(shape) for it in arrays)
            and {*shapes[inputs:]} == {shape}
        ):
            flat = [np.broadcast_to(array, shape).ravel() for array in arrays[:inputs]]
            return [*flat, *(array.reshape(-1) for array in arrays[inputs:])], notes
    raise UatError(
        f"With layout=matrix, give axes of n and m values, or mesh grids, and a matrix of n by m. "
        f"The shapes of {', '.join(names):.200} are {', '.join(map(str, shapes)):.200}."
    )


def _check_indexes(*given: Any) -> None:
    indexes = [it.index for it in given if isinstance(it, pd.Series | pd.DataFrame)]
    if not all(a.equals(b) for a, b in pairwise(indexes)):
        raise UatError(
            "The inputs, outputs or groups have different indexes, so their rows could be paired "
            "in two ways. Align them, or pass .to_numpy() to pair them by position."
        )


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


def _columns(
    inputs: pd.DataFrame,
    outputs: pd.DataFrame,
    table: Tabular,
    groups: Any = None,
    notes: tuple[str, ...] = (),
) -> Columns:
    series = [column for frame in (inputs, outputs) for _, column in frame.items()]
    check_size(len(inputs), len(series))
    names = tuple(str(column.name) for column in series)
    cells = [cells_of(column) for column in series]
    rows = inputs.index, table.path or "The data"
    return to_columns(Cells(names, inputs.shape[1], cells, *rows, "", notes, groups), table)


def cells_of(column: pd.Series) -> np.ndarray | list[Any]:
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    return [
        "" if is_missing else float(cell) if isinstance(cell, Real | Decimal) else str(cell)
        for cell, is_missing in zip(column, column.isna(), strict=True)
    ]
