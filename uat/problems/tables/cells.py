"""Cells as people type them, into numbers. What could be read in two ways is refused."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from jaxtyping import Float

from uat.core.checks import UatError
from uat.problems.settings import MAX_COLUMNS, Tabular, check_size
from uat.problems.tables.times import (
    are_months,
    days_of,
    is_clock,
    is_date,
    past_midnight,
    seconds_of,
)

# "none" is not among them: it may be a category. In other columns it stands for no value too.
_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "missing", "--", ".."}
_MISSING |= set("-–—.?")

_NUMERIC = re.compile(r"\W{0,4}\d([\deEdD]|[^\w\s]|\s\d{3})*(\s?°[CF]|\s[^\w\s])?")
_UNIT = re.compile(r"[$€£¥₹]|%$|°[CF]?$")
# 2.2 kg or 5mm. But 2j is imaginary.
_WITH_UNIT = re.compile(
    r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?( [^\W\d_]\S*|(?![ij]$)[^\W\d_][^\s\d]*)"
)
# Digits, plain or in groups of three, then decimals and an exponent, which Fortran writes with a D.
_NUMBER = r"(?a)[+-]?(?=[{0}]?\d)(\d*|[1-9]\d?\d?([{1} '’]\d\d\d)+)([{0}]\d*)?([eEdD][+-]?\d+)?"
_MARKS = (("point", ".", ","), ("comma", ",", "."))
_SPELLING = {mark: re.compile(_NUMBER.format(it, other)) for mark, it, other in _MARKS}
_TO_PYTHON = {mark: str.maketrans(f"{it}dD", ".ee", f"{other} '’") for mark, it, other in _MARKS}

Texts = dict[str, str]  # each distinct text of a column, and its tidied form


def indexed(texts: Mapping[str, str]) -> tuple[dict[str, float], tuple[str, ...]]:
    """Each cell's index among the labels, and those. Wet and wet. are one; Aa and aa are two."""
    keys = {c: normalize("NFKC", t).casefold().strip(".") if t[2:] else t for c, t in texts.items()}
    labels = dict(sorted({keys[cell]: text for cell, text in texts.items() if text}.items()))
    indices = {key: float(index) for index, key in enumerate(labels)}
    return {cell: indices.get(key, math.nan) for cell, key in keys.items()}, (*labels.values(),)


def one_hot(
    name: str, column: np.ndarray, labels: tuple[str, ...], room: int
) -> dict[str, np.ndarray]:
    """The inputs by name, for a column of indices. There is `room` for so many."""
    found = {index: labels[int(index)] for index in np.unique(column)}
    if len(found) > min(room, len(column) / 2):
        raise UatError(
            f"{name} holds neither numbers nor dates, but {len(found):,} different texts "
            f"({', '.join(found.values()):.60}). That is too many for categories: the limit is "
            f"{MAX_COLUMNS}, or one for every two rows. Leave it out, or write it as numbers."
        )
    check_size(len(column), len(found))
    return {f"{name}={label}": 1.0 * (column == index) for index, label in found.items()}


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
    clocks: tuple[int, ...]  # and clock times or durations, in seconds
    units: Mapping[int, str]  # of those, and of columns whose cells spell theirs out
    groups: Sequence[Any] | np.ndarray | None  # each row's cell in the column of dataset.groups


class Cells(NamedTuple):
    """The used columns as they were read: each cell is text or already a number."""

    names: tuple[str, ...]
    inputs: int
    columns: Sequence[Sequence[Any] | np.ndarray]
    row_labels: Sequence[Any]
    source: str
    delimiter: str = ""
    notes: tuple[str, ...] = ()
    groups: Sequence[Any] | np.ndarray | None = None

    def place(self, column: int, cell: str) -> str:
        row = self.row_labels[list(self.columns[column]).index(cell)]
        return f"{self.source}, row {row}: {self.names[column]} is {cell.strip()[:40]!r}"


def is_numeric(cell: Any) -> bool:
    """A number, or an attempt at one."""
    return not isinstance(cell, str) or bool(_NUMERIC.fullmatch(cell.strip()))


def is_value(cell: Any) -> bool:
    """That, or a time, or a number with a unit, which a column's name could be as well."""
    return is_numeric(cell) or is_clock(text := cell.strip()) or bool(_WITH_UNIT.fullmatch(text))


def is_words(cell: Any) -> bool:
    return not is_numeric(cell) and cell.strip().lower() not in _MISSING


def to_columns(cells: Cells, table: Tabular) -> Columns:
    missing = _MISSING | {mark.lower() for mark in table.missing}
    meanings, numbers, times, categories, clocks, units = [], {}, [], {}, [], {}
    notes = cells.notes
    for i, column in enumerate(cells.columns):
        distinct = () if isinstance(column, np.ndarray) else dict.fromkeys(column)
        texts = {cell: tidied(cell, missing) for cell in distinct if isinstance(cell, str)}
        present = {cell: text for cell, text in texts.items() if text.lower() not in ("", "none")}
        is_text = present and all(isinstance(cell, str) or math.isnan(cell) for cell in distinct)
        meanings.append(dict.fromkeys(texts, math.nan))
        if is_text and i < cells.inputs and are_months(present.values()):
            present = {cell: f"1 {text}" for cell, text in present.items()}
        unit = _unit_of(present.values()) if is_text else ""
        if is_text and 2 * sum(map(is_clock, present.values())) > len(present):
            for cell in (cell for cell, text in present.items() if not is_clock(text)):
                raise UatError(f"{cells.place(i, cell)}, which is not a time like the others.")
            meanings[i] |= {cell: seconds_of(text) for cell, text in present.items()}
            clocks.append(i)
            units[i] = "seconds"
        elif unit or not is_text or i >= cells.inputs or any(map(_is_quantity, present.values())):
            numbers[i] = {
                c: "".join(t.rsplit(unit, 1)).strip() if unit else t for c, t in present.items()
            }
            notes += (f"{cells.names[i]} is in {unit}.",) * bool(unit)
            units |= {i: unit} if unit[:1].isalpha() else {}
        elif 2 * sum(map(is_date, present.values())) > len(present):
            days = days_of({t: c for c, t in present.items()}, table.dates, partial(cells.place, i))
            meanings[i] |= {cell: days[text] for cell, text in present.items()}
            times.append(i)
        else:
            meanings[i], categories[i] = indexed(texts)
    for (i, cell), number in _numbers(numbers, cells, table.decimal).items():
        meanings[i][cell] = number
    pairs = zip(meanings, cells.columns, strict=True)
    values = np.column_stack([[*map(it.get, col, col)] if it else col for it, col in pairs])
    rows = (values.astype(float), cells.row_labels, cells.source, notes)
    kinds = (tuple(times), categories, tuple(clocks), units)
    return Columns(cells.names, cells.inputs, *rows, *kinds, cells.groups)


def with_running_clocks(columns: Columns) -> Columns:
    """An input's clock that passes midnight goes on, as a date, unless another input has dates."""
    values, times, units, notes = columns.values.copy(), columns.times, {**columns.units}, []
    for i in columns.clocks:
        may_run, remark = i < columns.inputs and not columns.times, "seconds: 01:30 is 5,400"
        if may_run and (days := past_midnight(values[:, i])) is not None:
            values[:, i], times, units[i] = days, (*times, i), f"days from {np.nanmin(days):.6f}"
            remark = "days since 00:00 on the first day, because they run past midnight"
        notes.append(f"{columns.names[i]} holds times, which are converted to {remark}.")
    return columns._replace(values=values, times=times, units=units, notes=(*columns.notes, *notes))


def tidied(cell: str, missing: set[str] = _MISSING) -> str:
    text = " ".join(normalize("NFC", cell).replace("−", "-").split())
    return "" if text.lower() in missing else text


def _unit_of(texts: Collection[str]) -> str:
    """The one that all of them have, as a sign or in letters after the number."""

    def unit(text: str) -> str:
        return it[1].strip() if (it := _WITH_UNIT.fullmatch(text)) else "".join(_UNIT.findall(text))

    first = unit(next(iter(texts)))
    return first if first and all(unit(text) == first for text in texts) else ""


def _is_quantity(text: str) -> bool:
    return any(form.fullmatch(_UNIT.sub("", text).strip()) for form in _SPELLING.values())


def _numbers(columns: dict[int, Texts], cells: Cells, decimal: str) -> dict[tuple[int, str], float]:
    """One decimal mark serves the whole table. 12.5 or 0,25 settles it; 1,234 does not."""
    texts = {(i, cell): text for i, column in columns.items() for cell, text in column.items()}
    readings: dict[str, Any] = {}
    for mark in _SPELLING if decimal == "auto" else [decimal]:
        valid = (key for key, text in texts.items() if _SPELLING[mark].fullmatch(text))
        readings[mark] = {key: float(texts[key].translate(_TO_PYTHON[mark])) for key in valid}
    mark = max(readings, key=lambda mark: len(readings[mark]))
    for key in (key for key in texts if key not in readings[mark]):
        raise UatError(
            f"{cells.place(*key)}, which is not a number with a decimal {mark}. "
            "Correct or empty the cell; if it stands for no value, name it in dataset.missing."
        )
    if decimal == "auto" and len(point := readings["point"]) == len(comma := readings["comma"]):
        plain = {i for i in columns if _has_decimal_points(columns[i], cells, i)}
        for key in (key for key in texts if point[key] != comma[key] and key[0] not in plain):
            raise UatError(
                f"{cells.place(*key)}, which could be {point[key]:g} or {comma[key]:g}. "
                "Say which with dataset.decimal=point or dataset.decimal=comma."
            )
    return readings[mark]


def _has_decimal_points(texts: Texts, cells: Cells, column: int) -> bool:
    """1.234 is what it seems between commas, or where no number in its column is a whole one."""
    if not texts or cells.delimiter == ";" or any("," in text for text in texts.values()):
        return False
    is_whole = any(it % 1 == 0 for it in cells.columns[column] if not isinstance(it, str))
    return cells.delimiter == "," or (all("." in it for it in texts.values()) and not is_whole)
