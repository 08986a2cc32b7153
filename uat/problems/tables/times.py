"""Dates, as days since 1970, and clock times and durations, as seconds."""

import re
import warnings
from calendar import month_abbr, month_name
from collections.abc import Callable, Collection, Mapping
from itertools import pairwise
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from uat.core.checks import UatError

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
_MONTH_AND_NUMBER = re.compile(rf"({'|'.join(month_name[1:] + month_abbr[1:])})\W+(\d\d)", re.I)
_CLOCK = re.compile(
    r"((?P<days>-?\d{1,6}) days?,? )?(?P<sign>[+-])?(?P<fields>\d{1,6}(:[0-5]\d){1,2})"
    r"(?P<fraction>[.,]\d+)?( ?(?P<half>[ap])\.?m\.?)?",
    re.I,
)
_DAY = 86_400  # seconds
_DATES_COMPARED = 50


def is_clock(text: str) -> bool:
    return bool(_CLOCK.fullmatch(text))


def seconds_of(text: str) -> float:
    """12:30 is hours and minutes, and 12:30.5 is minutes and seconds."""
    it: Any = _CLOCK.fullmatch(text)
    fields = [*map(int, it["fields"].split(":"))]
    hours, minutes, seconds = [0, *fields][-3:] if it["fraction"] else [*fields, 0][:3]
    if it["half"]:
        hours = hours % 12 + 12 * (it["half"] in "pP")
    total = 3600 * hours + 60 * minutes + seconds + float(f"0.{(it['fraction'] or '.')[1:]}")
    return _DAY * int(it["days"] or 0) + (-total if it["sign"] == "-" else total)


def past_midnight(seconds: np.ndarray) -> np.ndarray | None:
    """In days from the first, if these times are in order only on a clock that passes midnight."""
    known = seconds[is_known := ~np.isnan(seconds)]
    if _is_sorted(known.tolist()) or known.min() < 0 or known.max() >= _DAY:
        return None
    running, days = np.unwrap(known, period=_DAY), seconds.copy()
    days[is_known] = running / _DAY - running.min() // _DAY
    return days if _is_sorted(running.tolist()) else None


def are_months(texts: Collection[str]) -> bool:
    """Jan-01, Feb-01, as spreadsheets write them. Were the number a day, it would change faster."""
    years = [int(it[2]) for it in map(_MONTH_AND_NUMBER.fullmatch, texts) if it]
    if 2 * len(years) <= len(texts):
        return False
    return max(years) > _DAYS or 2 * sum(a != b for a, b in pairwise(years)) < len(years)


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
        raise UatError(f"{place(texts[text])}, which is not a date like the others: correct it.")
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
    """Parsing each by itself is slow. So a format is used, if it reads a sample in the same way."""
    spelled = pd.Series({key: _ZONE.sub(" ", text) for key, text in texts.items()}, dtype=object)
    sample = spelled.sample(min(len(spelled), _DATES_COMPARED), random_state=0)
    with warnings.catch_warnings(action="ignore"):
        guesses = (guess_datetime_format(text, is_day_first) for text in sample)
        form = mode([*filter(None, guesses)] or ["mixed"])
        fast, slow = (_days(sample, it, is_day_first) for it in (form, "mixed"))
        found = _days(spelled, form if fast.items() <= slow.items() else "mixed", is_day_first)
        return found | _days(spelled.drop(list(found)), "mixed", is_day_first)


def _days(texts: pd.Series, form: str, is_day_first: bool) -> dict[str, float]:
    times = pd.to_datetime(texts, errors="coerce", format=form, dayfirst=is_day_first, utc=True)
    days = (times - pd.Timestamp("1970-01-01", tz="UTC")) / pd.Timedelta(days=1)
    return dict(days.dropna().items())
