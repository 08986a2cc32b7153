"""A function's domain: a box, with one (low, high) per input."""

from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from jaxtyping import Float

from uat.core.checks import UatError
from uat.problems.functions.formula import PARAMS, Formula
from uat.problems.functions.names import Names, checked_names
from uat.problems.settings import MAX_COLUMNS, MAX_MAGNITUDE

Domain = tuple[tuple[float, float], ...]

_NARROWEST = 1e-9  # of the ends' size: any narrower, and float64 cannot tell the samples apart


def domain_names(given: Any) -> Names:
    """The inputs that a domain names, if it does."""
    is_named = isinstance(given, Mapping)
    return checked_names("target.domain", list(islice(given, MAX_COLUMNS + 1))) if is_named else ()


def parse_params(given: Any) -> dict[str, float]:
    """Whole numbers are ints, so that 1 and 1.0 name one job."""
    if not isinstance(given, Mapping) or len(given) > MAX_COLUMNS:
        raise UatError(
            f"target.params={given!s:.60} is not allowed: give up to {MAX_COLUMNS} constants by "
            "name, as in target.params.k=2 or, from Python, params={'k': 2}."
        )
    params = {}
    for name, value in zip(checked_names("target.params", given), given.values(), strict=True):
        if (number := _number(value, PARAMS + name, {})) is None:
            raise UatError(
                f"{PARAMS}{name}={value!s:.60} is not one finite number. For several, write 1,2,3 "
                "on the command line, or call uat.sweep for each with the same out."
            )
        params[name] = int(number) if number.is_integer() and abs(number) < 2**53 else number
    return dict(sorted(params.items()))


def parse_domain(given: Any, inputs: int, params: Mapping[str, float] | None = None) -> Domain:
    """One pair serves all `inputs`. An end is a number or a constant formula, such as 2*pi."""
    subject = f"target.domain={given!s:.80}"
    items = _items(given)
    has_several = isinstance(given, Mapping) or any(map(_items, items))
    pairs = [_items(item) for item in items] if has_several else [items] * inputs
    if any(len(pair) != 2 for pair in pairs):
        raise UatError(
            f"{subject} is not a domain: give [low,high], or a pair for each input, "
            "as in [[0,1],[-1,1]] or {t:[0,1],r:[-1,1]}."
        )
    if not inputs <= len(pairs) <= MAX_COLUMNS:
        raise UatError(
            f"{subject} does not suit a target of {inputs} input(s): give a pair for each, "
            f"{MAX_COLUMNS} at most."
        )

    def end(given: Any) -> float:
        if (number := _number(given, "the domain's end", params or {})) is None:
            raise UatError(f"{subject} has an end that is not a finite number: give two numbers.")
        return number

    domain = tuple((end(low), end(high)) for low, high in pairs)
    for low, high in domain:
        if low >= high:
            raise UatError(f"{subject} is empty: the low end comes first, and below the high end.")
        if high - low < _NARROWEST * max(abs(low), abs(high)):
            raise UatError(f"{subject} is too narrow for float64: shift the input towards 0.")
    return domain


def _items(given: Any) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable) or not getattr(given, "ndim", 1):
        return []
    return list(islice(given.values() if isinstance(given, Mapping) else given, MAX_COLUMNS + 1))


def _number(given: Any, key: str, params: Mapping[str, float]) -> float | None:
    if isinstance(given, str):
        formula = Formula(given, key, params=params)
        if not formula.variables and len(formula.outputs) == 1:
            given = formula(np.zeros((1, 1)))
    value: Any = given.item() if getattr(given, "size", 0) == 1 else given
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return float(value) if is_number and abs(value) < MAX_MAGNITUDE else None


def domain_text(domain: Domain, names: Names = ()) -> str:
    """As it would be typed, with every digit."""
    pairs = [f"[{','.join(repr(end).removesuffix('.0') for end in pair)}]" for pair in domain]
    if names:
        return f"{{{','.join(map(':'.join, zip(names, pairs, strict=True)))}}}"
    return pairs[0] if len(pairs) == 1 else f"[{','.join(pairs)}]"


def from_unit_cube(
    unit: Float[np.ndarray, "*points inputs"], domain: Domain
) -> Float[np.ndarray, "*points inputs"]:
    """The ends are met exactly, and so is 0, where a point would only miss it by rounding."""
    low, high = np.array(domain).T
    x = np.clip(low * (1 - unit) + high * unit, low, high)
    rounding = 4 * np.finfo(float).eps * np.minimum(-low, high)
    return np.where(np.abs(x) < rounding, 0.0, x)
