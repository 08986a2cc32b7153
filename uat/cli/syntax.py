"""The text after `key=`: Hydra's grammar, widened to `a..b` and to text that needs no quotes."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, RangeSweep
from hydra.errors import HydraException

from uat.core.checks import UatError, decimal_comma
from uat.core.grid import INCLUSIVE_RANGE, empty_axis

# The last part of keys whose values are the user's own words, in which Hydra has no say.
_FORMULAS = ("expr", "region")
_COLUMNS = ("x", "y")
_NAMES = ("path", "sheet", "name", "groups")
_VERBATIM = ("out", "project", "entity")

_QUOTED = re.compile(r"""\s*(?:'[^']*'|"[^"]*")\s*(?=,|$)""")
_DEEPEST_LIST = 5  # more than any key takes; it bounds the recursion on a row of brackets


def is_text(key: str) -> bool:
    group, _, leaf = key.rpartition(".")
    return group != "target.params" and leaf in (*_FORMULAS, *_COLUMNS, *_NAMES, *_VERBATIM)


def swept_values(key: str, text: str, limit: int, options: Sequence[str] = ()) -> list[Any]:
    """The values that `key=text` sweeps over: one, unless it has commas or a sweep function.

    `options` are what glob() chooses from.
    """
    if is_text(key):
        return _texts(key.rpartition(".")[2], text)
    values: list[Any] = []
    for piece in _split(text):
        values += _piece(key, piece, limit - len(values), limit, options)
    return values


def axis_values(key: str, text: str, limit: int, options: Sequence[str] = ()) -> list[Any]:
    """The values of a batched axis, where a list means the same as a sweep."""
    inner = _inside(text.strip(), "[", "]")
    values = swept_values(key, text if inner is None else inner, limit, options)
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _piece(key: str, text: str, room: int, limit: int, options: Sequence[str]) -> Sequence[Any]:
    """A range is counted before it is expanded."""
    if not text:
        raise UatError(f"{key} has an empty value. Look for a stray comma, or a space after one.")
    override = _parse(text)
    given = override.value() if override else None
    values: Any
    if ends := INCLUSIVE_RANGE.fullmatch(text):
        count, values = int(ends[2]) + 1 - int(ends[1]), range(int(ends[1]), int(ends[2]) + 1)
    elif override is None or not override.is_sweep_override():
        count, values = 1, [_element(text)]
    elif isinstance(given, RangeSweep):
        count, values = _range(key, text, given)
    elif isinstance(given, Glob):
        values = given.filter(list(options))
        if not (count := len(values)):
            there = f"Choose from: {', '.join(options)}." if options else "List the values."
            raise UatError(f"{key}={text} matches nothing. {there}")
    elif override.is_choice_sweep():
        pieces = list(override.sweep_string_iterator())
        values = swept_values(key, ",".join(pieces), limit, options)
        count = len(values)
    else:
        raise UatError(f"{key}={text} has no end of values. Use range(a,b,step) or list them.")
    if count > room:
        raise UatError(f"{key}={text:.60} has too many values: the limit is {limit:,}. Give fewer.")
    if count <= 0:
        raise empty_axis(key, text)
    return list(values)


def _range(key: str, text: str, sweep: RangeSweep) -> tuple[int, Any]:
    """In decimal, so that range(0.1,0.4,0.1) ends at the 0.3 that one would type."""
    given = (sweep.start, sweep.stop, sweep.step)
    start, stop, step = (Decimal(str(number)) for number in given)
    if not step or not all(number.is_finite() for number in (start, stop, step)):
        raise UatError(f"{key}={text} never ends. Give finite ends and a step other than 0.")
    count = math.ceil((stop - start) / step)
    kind = int if all(isinstance(number, int) for number in given) else float
    return count, (kind(start + index * step) for index in range(count))


def _element(text: str, depth: int = 0) -> Any:
    """What Hydra cannot read stays text, as `sqrt(2)` does in `[0,sqrt(2)]`."""
    if (override := _parse(text)) and not override.is_sweep_override():
        return override.value()
    if depth < _DEEPEST_LIST and (inner := _inside(text, "[", "]")) is not None:
        return [_element(piece, depth + 1) for piece in _split(inner)]
    if depth < _DEEPEST_LIST and (inner := _inside(text, "{", "}")) is not None:
        items = [piece.partition(":") for piece in _split(inner)]
        if all(colon for _, colon, _ in items):
            return {str(_unquote(k.strip())): _element(v.strip(), depth + 1) for k, _, v in items}
    return text


def _texts(leaf: str, text: str) -> list[Any]:
    if leaf in _VERBATIM or (leaf == "path" and _is_file(text)):
        return [_unquote(text)]
    choices = _inside(text, "choice(", ")")
    # In a name, a comma before a space is punctuation: "Weight, kg".
    prose = choices is None and leaf not in _FORMULAS
    if leaf in _FORMULAS and choices is None:
        for left, right in pairwise(_split(text)):
            if left[-1:].isdigit() and right[:1].isdigit() and f"{left},{right}" in text:
                raise decimal_comma(text)
    values = []
    for piece in _split(text if choices is None else choices, prose):
        inner = _inside(piece, "[", "]") if leaf in (*_FORMULAS, *_COLUMNS) else None
        values.append(_unquote(piece) if inner is None else list(map(_unquote, _split(inner))))
    return values


def _is_file(text: str) -> bool:
    try:
        return Path(text).expanduser().is_file()
    except (OSError, RuntimeError):  # too long for a name, or ~someone who does not exist
        return False


def _unquote(text: str) -> str | None:
    if text == "null":
        return None
    return text.strip()[1:-1] if _QUOTED.fullmatch(text) else text


def _inside(text: str, opening: str, closing: str) -> str | None:
    """What one pair of brackets around the whole text holds."""
    if not (text.startswith(opening) and text.endswith(closing)):
        return None
    inner = text[len(opening) : -1]
    return inner if all(depth >= 0 for _, depth in _depths(inner)) else None


def _split(text: str, prose: bool = False) -> list[str]:
    """Cut at the commas that are outside brackets and quotes."""
    cuts = [
        index
        for index, depth in _depths(text)
        if text[index] == "," and depth <= 0 and not (prose and text.startswith(", ", index))
    ]
    spans = zip([-1, *cuts], [*cuts, len(text)], strict=True)
    return [text[start + 1 : end].strip() for start, end in spans]


def _depths(text: str) -> list[tuple[int, int]]:
    """How deep in brackets each unquoted character is. Only a whole item can be quoted, so an
    apostrophe within a name opens nothing."""
    found, depth, index = [], 0, 0
    while index < len(text):
        if (index == 0 or text[index - 1] == ",") and (quoted := _QUOTED.match(text, index)):
            index = quoted.end()
            continue
        depth += (text[index] in "([{") - (text[index] in ")]}")
        found.append((index, depth))
        index += 1
    return found


def _parse(text: str) -> Override | None:
    try:
        return _parser().parse_override(f"key={text}")
    except (HydraException, RecursionError):
        return None


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()
