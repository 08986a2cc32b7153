"""Finds the named columns among a header's cells."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from uat.core.checks import UatError
from uat.problems.settings import Tabular

_LISTED = 40


class MissingColumnError(UatError):
    closeness: tuple[int, int] = (0, 0)  # which of several sheets is worth a message


def _plain(name: str) -> str:
    return re.sub(r"^\s*#|[\s_\ufeff\u200b]", "", unicodedata.normalize("NFKC", name).casefold())


def _without_unit(name: str) -> str:
    return re.sub(r"(?<=.)[(\[][^(\[]*[)\]]$", "", _plain(name))


def matches(name: str, header: Sequence[Any]) -> list[int]:
    """The exact name wins. Failing that, case and spacing are ignored, and then a (unit)."""
    for wanted, form in ((name, str.strip), (_plain(name), _plain), (_plain(name), _without_unit)):
        if found := [i for i, cell in enumerate(header) if wanted and form(str(cell)) == wanted]:
            return found
    return []


def locate(header: Sequence[Any], table: Tabular, source: str) -> list[int]:
    """The positions of the inputs, then of the outputs."""
    names = [" ".join(str(cell).split())[:60] for cell in header if str(cell).strip()]
    listing = ", ".join(names[:_LISTED]) + ", ..." * (len(names) > _LISTED)
    found = [matches(name, header) for name in table.x + table.y]
    cause = None if table.x and table.y else "needs both dataset.x and dataset.y to name columns."
    for name, positions in zip(table.x + table.y, found, strict=True):
        if len(positions) > 1:
            raise UatError(f"{source} has {len(positions)} columns named {name}: rename one.")
        if not positions and not cause:
            close = get_close_matches(name, names, n=1)
            cause = f"has no column {name:.60}." + (f" Did you mean {close[0]}?" if close else "")
    if cause:
        advice = f"Its columns are: {listing}."
        if not names:
            cause, advice = "is empty:", "give a table with a header row and rows of numbers."
        elif not any(re.search(r"[^\W\deE]", name) for name in names):
            advice = f"Its first row is {listing}: if that is data, add a row of names above it."
        error = MissingColumnError(f"{source} {cause} {advice}")
        error.closeness = (sum(map(bool, found)), len(names))
        raise error
    columns = [position for (position,) in found]
    for position in {c for c in columns if columns.count(c) > 1}:
        raise UatError(
            f"dataset.x and dataset.y name the column {header[position]} twice: name each once."
        )
    return columns
