"""Cells as people type them, into numbers. What could be read in two ways is refused."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from uat.core.checks import UatError
from uat.problems.settings import Tabular
from uat.problems.tables.columns import Columns

_MISSING = {
    *("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing"),
    *("-", "--", "–", "—", ".", "..", "?"),
}
_PLAIN = re.compile(r"(-?\d+(\.\d*)?([eE][+-]?\d+)?)?")
_UNIT = re.compile(r"[$€£¥₹]|%$|°[CF]?$")
_SPELLING = {
    style: re.compile(
        rf"[+-]?(?=[{mark}]?\d)"
        rf"(\d*|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)"  # plain, or in groups of three
        rf"([{mark}]\d*)?(e[+-]?\d+)?",
        re.ASCII,
    )
    for style, mark, other in (("point", ".", ","), ("comma", ",", "."))
}
_TYPOGRAPHY = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "\u2009": " "})
_TO_PYTHON = {"point": str.maketrans("", "", ", '’"), "comma": str.maketrans(",", ".", ". '’")}

# What each distinct text of a column means; None where it is not a number.
Reading = dict[str, float | None]


class Cells(NamedTuple):
    """The used columns as they were read: each cell is text or already a number."""

    names: tuple[str, ...]
    inputs: int
    columns: Sequence[Sequence[Any] | np.ndarray]
    row_labels: Sequence[Any]
    source: str
    delimiter: str = ""
    notes: tuple[str, ...] = ()


def is_words(cell: Any) -> bool:
    """Text that is no attempt at a number, and does not stand for a missing one."""
    if not isinstance(cell, str) or cell.strip().lower() in _MISSING:
        return False
    return not re.match(r"\W*\d", cell)


def to_columns(cells: Cells, table: Tabular) -> Columns:
    is_plain_csv = cells.delimiter == "," and table.decimal != "comma"
    if is_plain_csv and all(all(map(_PLAIN.fullmatch, column)) for column in cells.columns):
        # Large files are nearly all like this, and it is several times quicker.
        numbers = [np.array([float(c or "nan") for c in column]) for column in cells.columns]
        notes: tuple[str, ...] = ()
    else:
        numbers, notes = _interpret(cells, table)
    values = np.column_stack(numbers)
    return Columns(
        cells.names, cells.inputs, values, cells.row_labels, cells.source, cells.notes + notes
    )


def _interpret(cells: Cells, table: Tabular) -> tuple[list[np.ndarray], tuple[str, ...]]:
    missing = _MISSING | {mark.lower() for mark in table.missing}
    texts, notes = [], []
    for name, column in zip(cells.names, cells.columns, strict=True):
        cleaned, unit = _clean(column, missing)
        texts.append(cleaned)
        notes += [f"{name} is in {unit}."] * bool(unit)
    styles = _SPELLING if table.decimal == "auto" else [table.decimal]
    readings = {style: [_read(column, style) for column in texts] for style in styles}
    meanings = _choose(readings, cells)
    numbers = [
        np.array([meaning.get(c, c) for c in column] if meaning else column, dtype=np.float64)
        for column, meaning in zip(cells.columns, meanings, strict=True)
    ]
    return numbers, tuple(notes)


def _clean(column: Any, missing: set[str]) -> tuple[dict[str, str], str]:
    """Each distinct text without its padding, and without the unit if every cell has the same."""
    if isinstance(column, np.ndarray):
        return {}, ""
    texts = {c: c.translate(_TYPOGRAPHY).strip() for c in column if isinstance(c, str)}
    texts = {cell: "" if text.lower() in missing else text for cell, text in texts.items()}
    units = {"".join(_UNIT.findall(text)) for text in texts.values() if text}
    if len(units) != 1 or not (unit := units.pop()) or any(_is_number(c) for c in column):
        return texts, ""
    return {cell: text.replace(unit, "").strip() for cell, text in texts.items()}, unit


def _is_number(cell: Any) -> bool:
    return not isinstance(cell, str) and not math.isnan(cell)


def _read(texts: dict[str, str], style: str) -> Reading:
    def number(text: str) -> float | None:
        if _SPELLING[style].fullmatch(text.lower()):
            return float(text.translate(_TO_PYTHON[style]))
        return None if text else math.nan

    return {cell: number(text) for cell, text in texts.items()}


def _choose(readings: dict[str, list[Reading]], cells: Cells) -> list[Reading]:
    """One decimal mark serves the whole table. 12.5 or 0,25 settles it; 1,234 does not."""
    faults = {
        style: [(i, c) for i, column in enumerate(columns) for c, v in column.items() if v is None]
        for style, columns in readings.items()
    }
    valid = [style for style in readings if not faults[style]]
    if not valid:
        style = min(faults, key=lambda style: len(faults[style]))
        raise UatError(
            f"{_place(cells, *faults[style][0])}, which is not a number with a decimal {style}. "
            "Correct or empty the cell; if it stands for no value, name it in dataset.missing."
        )
    if len(valid) == 2:
        for i, (point, comma) in enumerate(zip(*readings.values(), strict=True)):
            present = [cell for cell, value in point.items() if value == value]
            differing = [cell for cell in present if point[cell] != comma[cell]]
            if differing and not _has_decimal_points(present, cells.delimiter):
                cell = differing[0]
                raise UatError(
                    f"{_place(cells, i, cell)}, which could be {point[cell]:g} or {comma[cell]:g}. "
                    "Say which with dataset.decimal=point or dataset.decimal=comma."
                )
    return readings[valid[0]]


def _has_decimal_points(texts: list[str], delimiter: str) -> bool:
    """Is 1.234 just what it seems? Yes between commas, or in a column of three decimals
    throughout. No between semicolons, which go with decimal commas."""
    if delimiter == ";" or any("," in text for text in texts):
        return False
    return delimiter == "," or all("." in text for text in texts)


def _place(cells: Cells, column: int, cell: str) -> str:
    row = cells.row_labels[list(cells.columns[column]).index(cell)]
    return f"{cells.source}, row {row}: {cells.names[column]} is {cell.strip()[:40]!r}"
