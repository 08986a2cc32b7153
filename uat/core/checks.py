"""Refusals: each names the value, the cause and the remedy."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

MAX_SEED = 2**32 - 1


class UatError(ValueError):
    """A problem that the user can mend. The command line shows it without a traceback."""


def keep(settings: Any, **checked: Any) -> None:
    """Put checked values into a frozen dataclass, so that 1 and 1.0 name the same curve."""
    for name, value in checked.items():
        object.__setattr__(settings, name, value)


def suggestion(word: Any, options: Collection[str]) -> str:
    close = get_close_matches(str(word), options, n=1)
    guess = f"Did you mean {close[0]}? " if close else ""
    return f"{guess}Choose from: {', '.join(options)}."


def decimal_comma(formula: str) -> UatError:
    return UatError(
        f"The formula {formula:.60} is ambiguous: a comma between digits could be a decimal comma, "
        "or part two formulas. Write a decimal point, as in 0.5, or put a space after the comma."
    )


def choice(key: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise UatError(f"{key}={value} is not known. {suggestion(value, options)}")
    return value


def whole(key: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, Real) and math.isfinite(value) and not isinstance(value, bool):
        integral = isinstance(value, Integral) or float(value).is_integer()
        if integral and low <= float(value) <= high:
            return int(float(value))
    raise UatError(f"{key}={value} is not allowed: give a whole number from {low} to {high:,}.")


def number(key: str, value: Any, low: float, high: float = math.inf) -> float:
    """A finite number with low <= value < high."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) < high:
        limit = f" and below {high:g}" if high < math.inf else ""
        raise UatError(f"{key}={value} is not allowed: give a number of at least {low:g}{limit}.")
    return float(value)


def positive(key: str, value: Any, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < high:
        limit = f" and below {high:g}" if high < math.inf else ""
        raise UatError(f"{key}={value} is not allowed: give a number above 0{limit}.")
    return float(value)
