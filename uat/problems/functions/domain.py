"""A function's domain: a box, with one (low, high) per input."""

from collections.abc import Iterable
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from jaxtyping import Float

from uat.core.checks import UatError
from uat.problems.functions.formula import Formula
from uat.problems.settings import MAX_COLUMNS, MAX_MAGNITUDE

Domain = tuple[tuple[float, float], ...]

_NARROWEST = 1e-9  # of the ends' size: any narrower, and float64 cannot tell the samples apart


def parse_domain(given: Any, inputs: int) -> Domain:
    """One pair serves all `inputs`. An end is a number or a constant formula, such as 2*pi."""
    subject = f"target.domain={given!s:.80}"
    items = _items(given)
    pairs = [_items(item) for item in items] if any(map(_items, items)) else [items] * inputs
    if any(len(pair) != 2 for pair in pairs):
        raise UatError(
            f"{subject} is not a domain: give [low,high], or a pair for each input, "
            "as in [[0,1],[-1,1]]."
        )
    if not inputs <= len(pairs) <= MAX_COLUMNS:
        raise UatError(
            f"{subject} does not suit a target of {inputs} input(s): give a pair for each, "
            f"{MAX_COLUMNS} at most."
        )
    domain = tuple((_end(low, subject), _end(high, subject)) for low, high in pairs)
    for low, high in domain:
        if low >= high:
            raise UatError(f"{subject} is empty: the low end comes first, and below the high end.")
        if high - low < _NARROWEST * max(abs(low), abs(high)):
            raise UatError(f"{subject} is too narrow for float64: shift the input towards 0.")
    return domain


def _items(given: Any) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable) or not getattr(given, "ndim", 1):
        return []
    return list(islice(given, MAX_COLUMNS + 1))


def _end(given: Any, subject: str) -> float:
    if isinstance(given, str):
        formula = Formula(given, "the domain's end")
        if not formula.variables and len(formula.outputs) == 1:
            given = formula(np.zeros((1, 1)))
    value = given.item() if getattr(given, "size", 0) == 1 else given
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not abs(value) < MAX_MAGNITUDE:
        raise UatError(f"{subject} has an end that is not a finite number: give two numbers.")
    return float(value)


def domain_text(domain: Domain) -> str:
    """As it would be typed, with every digit."""
    pairs = [f"[{','.join(repr(end).removesuffix('.0') for end in pair)}]" for pair in domain]
    return pairs[0] if len(pairs) == 1 else f"[{','.join(pairs)}]"


def from_unit_cube(
    unit: Float[np.ndarray, "*points inputs"], domain: Domain
) -> Float[np.ndarray, "*points inputs"]:
    """The ends are met exactly, and so is 0, where a point would only miss it by rounding."""
    low, high = np.array(domain).T
    x = np.clip(low * (1 - unit) + high * unit, low, high)
    rounding = 4 * np.finfo(float).eps * np.minimum(-low, high)
    return np.where(np.abs(x) < rounding, 0.0, x)
