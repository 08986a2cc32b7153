"""Cells as people type them, into numbers. What could be read in two ways is refused."""

import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
from jaxtyping import Float

from uat.core.checks import UatError
from uat.problems.settings import MAX_COLUMNS, Tabular, check_size

_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = r"(?:(?!\d:\d\d).)*\b\d{4}\b|.* \d{4}\b"  # after a time, +0200 is an offset
_BEFORE_YEAR = rf"(?:[a-z]+,? )?\d\d?\W+{_MONTH}\W+"
_SHORT_YEAR = re.compile(rf"(\d\d?([-/.])\d\d?\2|{_BEFORE_YEAR})(?P<year>\d\d)\b(?!:)", re.I)
_DATE = re.compile(
    rf"{_DAY_AND_MONTH.pattern}|\d{{4}}([-/]\d\d?|\.\d\d?\.\d|-?Q\d|\d{{4}}T\d)|\d\d?/\d{{4}}$"
    rf"|(?=.*\b{_MONTH}\b)({_YEAR}|{_BEFORE_YEAR}\d\d\b(?!:))",
    re.IGNORECASE,
)
_LONGEST = 60  # characters
_MONTHS, _DAYS = 12, 31
_DISPUTED_YEARS = range(50, 69)  # POSIX puts them in the 2000s, and RFC 5322 in the 1900s
# dateutil reads GMT+2 as POSIX does, two hours behind UTC. People and their programs mean ahead.
_ZONE = re.compile(r"\s*(GMT|UTC?)\s*(?=[+-]\d)", re.I)

# "none" is not among them: it may be a category. In other columns it stands for no value too.
_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "missing", "--", ".."}

_NUMERIC = re.compile(r"\W{0,4}\d([\deEdD]|[^\w\s]|\s\d{3})*(\s?°[CF]|\s[^\w\s])?")
_UNIT = re.compile(r"[$€£¥₹]|%$|°[CF]?$")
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
            f"{name} holds neither numbers nor dates, and its {len(found):,} texts "
            f"({', '.join(found.values()):.60}) are too many for categories: the limits are half "
            f"the rows, and {MAX_COLUMNS} inputs in all. Leave it out, or write it as numbers."
        )
    check_size(len(column), len(found))
    return {f"{name}={label}": 1.0 * (column == index) for index, label in found.items()}


def is_date(text: str) -> bool:
    return len(text) <= _LONGEST and bool(_DATE.match(text))


def days_of(texts: Mapping[str, str], order: str, place: Callable[[str], str]) -> dict[str, float]:
    """`order` is dataset.dates. For a message, `place` says where each text's cell stands."""
    fields = {t: (int(it[1]), int(it[3])) for t in texts if (it := _DAY_AND_MONTH.match(t))}
    if order == "auto":
        is_day_first = any(first > _MONTHS for first, _ in fields.values())
        if all(max(pair) <= _MONTHS for pair in fields.values()):
            for text in (text for text, (first, second) in fields.items() if first != second):
                raise UatError(
                    f"{place(texts[text])}, which is ambiguous: no date shows whether the day "
                    "or the month comes first. Set dataset.dates=day_first or month_first, or "
                    "write it like 2031-03-14."
                )
    else:
        is_day_first = order == "day_first"
    # pandas would swap a month that cannot be one with the day.
    valid = [text for text, pair in fields.items() if pair[is_day_first] <= _MONTHS]
    others = [text for text in texts if text not in fields and is_date(text)]
    full = _with_centuries([*valid, *others], lambda text: place(texts[text]))
    days = _parsed({text: full[text] for text in valid}, is_day_first)
    days |= _parsed({text: full[text] for text in others}, False)
    for text in (text for text in texts if text not in days):
        raise UatError(f"{place(texts[text])}, which is no date like the others: correct it.")
    if order == "auto" and _may_be_year_first(days):
        raise UatError(
            f"{place(texts[valid[0]])}, and the dates are in order only if the year comes first. "
            "Write the years with four digits, or set dataset.dates=day_first or month_first."
        )
    return days


def _with_centuries(texts: list[str], place: Callable[[str], str]) -> dict[str, str]:
    """Each text with a year of four digits. dateutil would take the century from today's date."""
    full, years = {text: text for text in texts}, dict[int, str]()
    for text in texts:
        if it := _SHORT_YEAR.match(text):
            short = int(it["year"])
            year = short + (2000 if short < _DISPUTED_YEARS.stop else 1900)
            full[text] = f"{it[1]}{year}{text[it.end() :]}"
            years.setdefault(year, text)
    doubtful = [year for year in years if year % 100 in _DISPUTED_YEARS]
    # They would lie as close together with the later ones a century back.
    doubtful += [b for a, b in pairwise(sorted(years)) if b - a >= min(years) + 100 - max(years)]
    for year in doubtful:
        raise UatError(
            f"{place(years[year])}, which could be in {year - 100} or {year}. "
            "Write the years with four digits."
        )
    return full


def _may_be_year_first(days: dict[str, float]) -> bool:
    """24-03-15, 24-04-01 and so on, which as days and months go back and forth."""
    found = [_DAY_AND_MONTH.match(text) for text in days]
    fields = [(int(it[1]), int(it[3]), int(it[4])) for it in found if it]
    if len(fields) < len(days) or not all(m <= _MONTHS and 1 <= d <= _DAYS for _, m, d in fields):
        return False
    return _is_sorted(fields) and not _is_sorted([day // 1 for day in days.values()])


def _is_sorted(values: list[Any]) -> bool:
    return sorted(values) in (values, values[::-1])


def _parsed(texts: dict[str, str], is_day_first: bool) -> dict[str, float]:
    spelled = [_ZONE.sub(" ", text) for text in texts.values()]
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(
            spelled, errors="coerce", format="mixed", dayfirst=is_day_first, utc=True
        )
    days = (times - pd.Timestamp("1970-01-01", tz="UTC")) / pd.Timedelta(days=1)
    return dict(pd.Series(days, list(texts)).dropna().items())


_MISSING |= set("-–—.?")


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
    meanings, numbers, times, categories, notes = [], {}, [], {}, cells.notes
    for i, column in enumerate(cells.columns):
        distinct = () if isinstance(column, np.ndarray) else dict.fromkeys(column)
        texts = {cell: tidied(cell, missing) for cell in distinct if isinstance(cell, str)}
        present = {cell: text for cell, text in texts.items() if text.lower() not in ("", "none")}
        is_text = present and all(isinstance(cell, str) or math.isnan(cell) for cell in distinct)
        meanings.append(dict.fromkeys(texts, math.nan))
        if not is_text or i >= cells.inputs or any(map(_is_quantity, present.values())):
            units = {"".join(_UNIT.findall(text)) for text in present.values()}
            unit = units.pop() if is_text and len(units) == 1 else ""
            numbers[i] = {cell: text.replace(unit, "").strip() for cell, text in present.items()}
            notes += (f"{cells.names[i]} is in {unit}.",) * bool(unit)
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
    rows = (values.astype(float), cells.row_labels, cells.source)
    return Columns(cells.names, cells.inputs, *rows, notes, tuple(times), categories)


def tidied(cell: str, missing: set[str] = _MISSING) -> str:
    text = " ".join(normalize("NFC", cell).replace("−", "-").split())
    return "" if text.lower() in missing else text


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
