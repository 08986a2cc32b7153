"""Cells as people type them, into numbers. What could be read in two ways is refused."""

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from uat.core.checks import UatError
from uat.problems.settings import Tabular
from uat.problems.tables.categories import indexed
from uat.problems.tables.columns import Columns
from uat.problems.tables.dates import days_of, is_date

# "none" is not among them: it may be a category. In other columns it stands for no value too.
_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "missing", "--", ".."}
_MISSING |= set("-–—.?")
_NUMERIC = re.compile(r"\W{0,4}\d([\deEdD]|[^\w\s]|\s\d{3})*(\s?°[CF]|\s[^\w\s])?")
_UNIT = re.compile(r"[$€£¥₹]|%$|°[CF]?$")
_SPELLING = {
    style: re.compile(
        rf"[+-]?(?=[{mark}]?\d)"
        rf"(\d*|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)"  # plain, or in groups of three
        rf"([{mark}]\d*)?([eEdD][+-]?\d+)?",
        re.ASCII,
    )
    for style, mark, other in (("point", ".", ","), ("comma", ",", "."))
}
_TO_PYTHON = {"point": str.maketrans("", "", ", '’"), "comma": str.maketrans(",", ".", ". '’")}

Texts = dict[str, str]  # each distinct text of a column, tidied; empty where it means no value


class Cells(NamedTuple):
    """The used columns as they were read: each cell is text or already a number."""

    names: tuple[str, ...]
    inputs: int
    columns: Sequence[Sequence[Any] | np.ndarray]
    row_labels: Sequence[Any]
    source: str
    delimiter: str = ""
    notes: tuple[str, ...] = ()

    def place(self, column: int, cell: str) -> str:
        row = self.row_labels[list(self.columns[column]).index(cell)]
        return f"{self.source}, row {row}: {self.names[column]} is {cell.strip()[:40]!r}"


def is_numeric(cell: Any) -> bool:
    """A number, or an attempt at one."""
    return not isinstance(cell, str) or bool(_NUMERIC.fullmatch(cell.strip()))


def is_words(cell: Any) -> bool:
    return not is_numeric(cell) and cell.strip().lower() not in _MISSING


def to_columns(cells: Cells, table: Tabular) -> Columns:
    missing = _MISSING | {mark.lower() for mark in table.missing}
    meanings: dict[int, Any] = {}
    numbers, times, categories, notes = {}, [], {}, cells.notes
    for i, column in enumerate(cells.columns):
        distinct = () if isinstance(column, np.ndarray) else dict.fromkeys(column)
        texts = {cell: _tidied(cell, missing) for cell in distinct if isinstance(cell, str)}
        present = {text: cell for cell, text in texts.items() if text.lower() not in ("", "none")}
        is_text = present and all(isinstance(cell, str) or math.isnan(cell) for cell in distinct)
        if is_text and i < cells.inputs and not any(map(_is_quantity, present)):
            if 2 * sum(map(is_date, present)) > len(present):
                days = days_of(present, table.dates, partial(cells.place, i))
                meanings[i] = {cell: days.get(text, math.nan) for cell, text in texts.items()}
                times.append(i)
            else:
                meanings[i], categories[i] = indexed(texts)
            continue
        units = {"".join(_UNIT.findall(text)) for text in present}
        unit = units.pop() if is_text and len(units) == 1 else ""
        numbers[i] = {cell: text.replace(unit, "").strip() for cell, text in texts.items()}
        notes += (f"{cells.names[i]} is in {unit}.",) * bool(unit)
    meanings |= _choose_decimal_mark(numbers, cells, table)
    columns = (
        [meanings[i].get(cell, cell) for cell in column] if meanings[i] else column
        for i, column in enumerate(cells.columns)
    )
    values, rows = np.column_stack([*columns]).astype(float), (cells.row_labels, cells.source)
    return Columns(cells.names, cells.inputs, values, *rows, notes, tuple(times), categories)


def _tidied(cell: str, missing: set[str]) -> str:
    text = " ".join(normalize("NFC", cell).replace("−", "-").split())
    return "" if text.lower() in missing else text


def _is_quantity(text: str) -> bool:
    return any(form.fullmatch(_UNIT.sub("", text).strip()) for form in _SPELLING.values())


def _choose_decimal_mark(texts: dict[int, Texts], cells: Cells, table: Tabular) -> dict[int, Any]:
    """One mark serves the whole table. 12.5 or 0,25 settles it; 1,234 does not."""

    def number(text: str, style: str) -> float | None:
        if _SPELLING[style].fullmatch(text):
            return float(text.translate(_TO_PYTHON[style]).lower().replace("d", "e"))  # as Fortran
        return math.nan if text.lower() in ("", "none") else None

    readings = {
        style: {i: {c: number(t, style) for c, t in column.items()} for i, column in texts.items()}
        for style in (_SPELLING if table.decimal == "auto" else [table.decimal])
    }
    faults = {
        style: [(i, c) for i, column in columns.items() for c, v in column.items() if v is None]
        for style, columns in readings.items()
    }
    style = min(faults, key=lambda style: len(faults[style]))
    if faults[style]:
        raise UatError(
            f"{cells.place(*faults[style][0])}, which is not a number with a decimal {style}. "
            "Correct or empty the cell; if it stands for no value, name it in dataset.missing."
        )
    for i in texts if len(faults) == 2 and not any(faults.values()) else ():
        point, comma = readings["point"][i], readings["comma"][i]
        present = [cell for cell, value in point.items() if value == value]
        differing = [cell for cell in present if point[cell] != comma[cell]]
        if differing and not _has_decimal_points(present, cells.delimiter):
            cell = differing[0]
            raise UatError(
                f"{cells.place(i, cell)}, which could be {point[cell]:g} or {comma[cell]:g}. "
                "Say which with dataset.decimal=point or dataset.decimal=comma."
            )
    return readings[style]


def _has_decimal_points(texts: list[str], delimiter: str) -> bool:
    """Is 1.234 just what it seems? Yes between commas, or in a column of three decimals
    throughout. No between semicolons, which go with decimal commas."""
    if delimiter == ";" or any("," in text for text in texts):
        return False
    return delimiter == "," or all("." in text for text in texts)
