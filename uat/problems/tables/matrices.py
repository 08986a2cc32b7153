"""A map laid out as a matrix: the first column and the first row are two inputs."""

from collections import Counter
from collections.abc import Iterable
from statistics import mode
from typing import Any

import numpy as np

from uat.core.checks import UatError
from uat.problems.settings import Tabular, check_size
from uat.problems.tables.cells import Cells, Columns, is_numeric, is_value, to_columns
from uat.problems.tables.header import MissingColumnError, locate_groups, matches
from uat.problems.tables.rows import Row, skipped_note


def matrix_columns(
    table: Tabular, rows: Iterable[Row], source: str, delimiter: str, notes: tuple[str, ...]
) -> Columns:
    """Each cell becomes a row of three columns."""
    rows = [row for row in rows if row.first]
    width = mode([len(row.cells) for row in rows if any(map(is_numeric, row.cells))] or [0])
    filled = Counter(i for row in rows if len(row.cells) == width for i in _filled(row))
    used = sorted(i for i, count in filled.items() if count > 1)  # not margins or side labels
    start = next((i for i, row in enumerate(rows) if _is_first_row(row, used, width)), len(rows))
    body = [it for it in rows[start + 1 :] if not it.is_comment and any(map(is_value, it.at(used)))]
    if len(used) < 3 or not body:
        raise MissingColumnError(f"{source} has no matrix of numbers: leave out dataset.layout.")
    top = rows[start]
    if used[-1] == width - 1 and (delimiter == " " or len(top.cells) == width - 1):
        # The corner may be missing, or have spaces in it.
        top = top._replace(cells=[" ".join(top.cells[: 1 - width]), *top.cells[1 - width :]])
    for row in (top, *body):
        row.check_width(width, delimiter, source)
    corner, *axis = top.at(used)
    check_size(len(body) * len(axis), 3)
    cells = (
        (row.number, row.at(used[:1])[0], across, cell)
        for row in body
        for across, cell in zip(axis, row.at(used[1:]), strict=True)
    )
    numbers, *columns = zip(*cells, strict=True)
    names = _names(table, str(corner))
    notes += (
        f"Read a matrix of {len(body):,} by {len(axis):,}, with {names[0]} down its side and "
        f"{names[1]} along its top. Each cell counts as one row of a table.",
        *skipped_note(numbers, {row.number for row in rows} - {top.number, *numbers}),
    )
    groups = [columns[i] for i in locate_groups(names, table, source)]
    read = to_columns(Cells(names, 2, columns, numbers, source, delimiter, notes, *groups), table)
    _check_axes(read, len(axis), top.number)
    return read


def _filled(row: Row) -> list[int]:
    return [i for i, cell in enumerate(row.cells) if str(cell).strip()]


def _is_first_row(row: Row, used: list[int], width: int) -> bool:
    """Titles have few numbers, and do not span the columns."""
    spans = len(row.cells) == width and set(used[1:]) <= set(_filled(row))
    return spans or 2 * sum(map(is_value, row.cells)) >= len(used)


def _names(table: Tabular, corner: str) -> tuple[str, ...]:
    """The user's, or those of a corner such as load\\rpm."""
    own = [name.strip() for name in corner.split("\\")]
    own = own if len(own) == len({*own} - {""}) == 2 else ["x", "y"]
    inputs = table.x or own
    names = (*inputs, *(table.y or ["value"]))
    if len(inputs) != 2 or len(names) != 3 or len({*names}) != 3 or any(map(str.isdecimal, names)):
        raise UatError(
            "With dataset.layout=matrix, dataset.x names the two inputs and dataset.y the cells, "
            "as in 'dataset.x=[load,rpm]' dataset.y=torque. Give three names, or none."
        )
    if "\\" in corner and (matches(inputs[0], own) == [1] or matches(inputs[1], own) == [0]):
        raise UatError(f"The matrix's corner says {corner:.60}: give dataset.x in that order.")
    return names


def _check_axes(read: Columns, width: int, top: Any) -> None:
    if 1 in read.categories:
        raise UatError(
            f"{read.source}, row {top} has words where a matrix has the values of its second "
            "input. If they are the names of columns, leave out dataset.layout."
        )
    for side, axis in (("column", read.values[::width, 0]), ("row", read.values[:width, 1])):
        values, counts = np.unique(axis, return_counts=True)
        for value in values[(counts > 1) | np.isnan(values)]:
            fault = "an empty cell" if np.isnan(value) else f"{value:g} more than once"
            raise UatError(
                f"{read.source}: the matrix's first {side} has {fault}. Give each row and each "
                "column a value of its own, and keep one matrix to a file or sheet."
            )
