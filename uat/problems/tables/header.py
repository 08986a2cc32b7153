"""Finds the wanted columns, by their names among a header's cells or by their positions."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from uat.core.checks import UatError
from uat.problems.settings import MAX_COLUMNS, Tabular

COMMENT_MARK = r"#|%|//|!"
MATRIX_ADVICE = (
    "If the first column and the first row are two inputs, and the cells are the output, "
    "set dataset.layout=matrix."
)


class MissingColumnError(UatError):
    closeness = (MAX_COLUMNS, True)  # which of several sheets or delimiters is worth a message


def cell_text(cell: Any) -> str:
    return " ".join(cell.split()) if isinstance(cell, str) else str(cell).removesuffix(".0")


def _plain(name: str) -> str:
    ignored = rf"^\s*({COMMENT_MARK})|[\s_\ufeff\u200b]"
    return re.sub(ignored, "", unicodedata.normalize("NFKC", name).casefold())


def _without_unit(name: str) -> str:
    return re.sub(r"(?<=.)[(\[][^(\[]*[)\]]$", "", _plain(name))


def matches(name: str, header: Sequence[Any]) -> list[int]:
    """The exact name wins. Failing that, case and spacing are ignored, and then a (unit)."""
    for wanted, form in (
        (cell_text(name), str),
        (_plain(name), _plain),
        (_plain(name), _without_unit),
    ):
        if found := [
            i for i, cell in enumerate(header) if wanted and form(cell_text(cell)) == wanted
        ]:
            return found
    return []


def index_of(position: str, width: int) -> int | None:
    is_valid = re.fullmatch(r"[1-9]\d{0,5}", position) and int(position) <= width
    return int(position) - 1 if is_valid else None


def label(header: Sequence[Any], index: int) -> str:
    return cell_text(header[index]) or f"column {index + 1}"


def count_names(row: Sequence[Any], table: Tabular) -> int:
    names = [name for name in table.x + table.y if not name.isdecimal()] or table.x + table.y
    joined = _plain(" ".join(map(str, row)))  # rules out most rows, and quickly
    return sum(_plain(name) in joined and bool(matches(name, row)) for name in names)


def is_axis(row: Sequence[Any]) -> bool:
    """Whether a header is all numbers after its first cell, as a matrix's is."""
    cells = [text for text in map(cell_text, row[1:]) if text]
    return len(cells) > 2 and all(re.match(r"[-−+]?[.,]?\d", text) for text in cells)


def locate(header: Sequence[Any], table: Tabular, source: str) -> list[int]:
    """The indices of the inputs, then of the outputs."""
    return _locate(header, table.x + table.y, source, bool(table.x and table.y))


def locate_groups(header: Sequence[Any], table: Tabular, source: str) -> list[int]:
    """The index of the column of groups, if one is named. It may be an input too."""
    return [] if table.groups_column is None else _locate(header, [table.groups_column], source)


def _locate(
    header: Sequence[Any], wanted: Sequence[str], source: str, is_complete: bool = True
) -> list[int]:
    """Numbers are names only if all of them are."""
    found: list[Any] = []
    are_positions = not all(matches(name, header) for name in wanted if name.isdecimal())
    for name in wanted:
        index = index_of(name, len(header)) if are_positions else None
        places = matches(name, header) if index is None else [index]
        if len(places) > 1:
            raise UatError(f"{source} has {len(places)} columns named {name}: give a position.")
        if places and places[0] in found:
            raise UatError(f"dataset.x and dataset.y name {label(header, places[0])} twice.")
        found.append(places[0] if places else None)
    if is_complete and None not in found:
        return found
    names = [label(header, index)[:60] for index in range(len(header))]
    cause = "needs both dataset.x and dataset.y."
    if None in found:
        close = get_close_matches(name := wanted[found.index(None)], names, n=1)
        cause = f"has no column {name:.60}." + "".join(f" Did you mean {it}?" for it in close)
    advice = f"Its columns are: {', '.join(names):.800}. "
    advice += MATRIX_ADVICE if is_axis(header) else "A position works too, as in dataset.x=1."
    error = MissingColumnError(f"{source} {cause} {advice}" if names else f"{source} is empty.")
    error.closeness = len(found) - found.count(None), len(names) > 1
    raise error
