"""Sums and products over the inputs, so that one formula serves any number of them."""

import re
from collections.abc import Mapping

from uat.core.checks import UatError
from uat.problems.settings import MAX_COLUMNS

_SIGNS = {"sum": " + ", "prod": " * "}
# A digit may come before either, as in 2sum(3xi, d).
_OPENING = re.compile(r"(?<![^\W\d])(sum|prod) *\(")
_INPUT = re.compile(r"(?<![^\W\d])xi\b")
_TERM_AND_COUNT = re.compile(r"(.*), *(\w+) *", re.DOTALL)


def written_out(text: str, params: Mapping[str, float], longest: int) -> tuple[str, set[str]]:
    """sum(xi^2, 2) becomes ((x1^2) + (x2^2)). Also gives the `params` that were counts.

    A text that is already over the `longest` is left as it is, for its reader to refuse.
    """
    if len(text) > longest:
        return text, set()
    pieces, counts = [], set()
    while (opening := _OPENING.search(text)) and (end := _closing(text, opening.end())):
        parts = _TERM_AND_COUNT.fullmatch(text[opening.end() : end])
        count = params.get(parts[2], parts[2]) if parts else ""
        is_count = str(count) in map(str, range(1, MAX_COLUMNS + 1))
        if not (parts and is_count) or _OPENING.search(parts[1]):
            raise UatError(
                f"{text[opening.start() : end + 1]:.60} is not a {opening[1]} over inputs. Write "
                f"{opening[1]}(xi^2, d), with no sum or prod inside, and d from 1 to {MAX_COLUMNS}."
            )
        terms = (f"({_INPUT.sub(f'x{i + 1}', parts[1])})" for i in range(int(count)))
        pieces += [text[: opening.start()], f"({_SIGNS[opening[1]].join(terms)})"]
        counts |= {parts[2]} & params.keys()
        text = text[end + 1 :]
    return "".join([*pieces, text]), counts


def _closing(text: str, start: int) -> int | None:
    depth = 1
    for index in range(start, len(text)):
        depth += (text[index] == "(") - (text[index] == ")")
        if not depth:
            return index
    return None
