"""Dates as numbers: days since 1970-01-01 in UTC, which is also how matplotlib counts."""

import re
import warnings
from collections.abc import Callable, Mapping

import pandas as pd

from uat.core.checks import UatError

_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"{_DAY_AND_MONTH.pattern}|\d{{4}}([-/]\d\d?|\.\d\d?\.\d|-?Q\d|\d{{4}}T\d)|\d\d?/\d{{4}}$"
    rf"|(?=.*\b{_MONTH}\b)(.*\b\d{{4}}\b|\d\d?\W+{_MONTH}\W+\d\d\b)",
    re.IGNORECASE,
)
_LONGEST = 60  # characters
_MONTHS = 12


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
                    "or the month comes first. Set dataset.dates=day_first or month_first."
                )
    else:
        is_day_first = order == "day_first"
    # pandas would swap a month that cannot be one with the day.
    valid = [text for text, pair in fields.items() if pair[is_day_first] <= _MONTHS]
    others = [text for text in texts if text not in fields and is_date(text)]
    days = _parsed(valid, is_day_first) | _parsed(others, False)
    for text in (text for text in texts if text not in days):
        raise UatError(f"{place(texts[text])}, which is no date like the others: correct it.")
    return days


def _parsed(texts: list[str], is_day_first: bool) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(
            texts, errors="coerce", format="mixed", dayfirst=is_day_first, utc=True
        )
    days = (times - pd.Timestamp("1970-01-01", tz="UTC")) / pd.Timedelta(days=1)
    return dict(pd.Series(days, texts).dropna().items())
