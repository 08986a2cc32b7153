"""Refusals: each names the value, the cause and the remedy."""

import math
from collections.abc import Callable, Collection
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeVar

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


def duration(seconds: float) -> str:
    """To one digit, for a forecast of a minute or more."""
    units = ((86_400, "day"), (3600, "hour"), (60, "minute"))
    size, unit = next((it for it in units if seconds >= 2 * it[0]), units[-1])
    amount = int(float(f"{seconds / size:.1g}"))
    return f"{amount:,} {unit}{'s' * (amount != 1)}"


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


T = TypeVar("T")
Node = dict[str, Any]


class IdleError(UatError):
    """The refusal of a setting that would have no effect."""

    def __init__(self, key: str, default: Any, cause: str) -> None:
        super().__init__(key, default, cause)
        self.key, self.default, self.cause = key, default, cause

    def __str__(self) -> str:
        return f"{self.key} has no effect {self.cause}: leave it out."


def honoured(configs: list[Node], build: Callable[[Node], T]) -> list[T]:
    """What `build` makes of each config, once its idle keys are back at their defaults.
    A value that then stands in no config is refused."""
    dropped: list[tuple[IdleError, Any]] = []

    def holder(config: Node, key: str) -> tuple[Node, str]:
        group, _, name = key.rpartition(".")
        is_grouped = isinstance(config.get(group), dict)  # Python's keywords have no groups
        return config[group] if is_grouped else config, name

    def built(config: Node) -> T:
        try:
            return build(config)
        except IdleError as idle:
            node, name = holder(config, idle.key)
            dropped.append((idle, node[name]))
            node[name] = idle.default
            return built(config)

    found = list(map(built, configs))
    for idle, value in dropped:
        if all(node.get(name) != value for node, name in (holder(it, idle.key) for it in configs)):
            raise idle
    return found
