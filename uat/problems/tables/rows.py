"""Tells a file's data from what surrounds it: titles, units, blank rows, totals and footnotes."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from uat.core.checks import UatError
from uat.problems.settings import Tabular, check_size
from uat.problems.tables.cells import Cells, is_words
from uat.problems.tables.header import locate, matches

MAX_ROWS_ABOVE_HEADER = 200

# A spreadsheet's #N/A and #DIV/0! are cells, and no comments.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//|!)")
# The first is never data. The second is not at a table's end, unless it also labels earlier rows.
_ASIDE = re.compile(r"\s*(# |(grand |sub-?)totals?\W*$)", re.I)
_SUMMARY = re.compile(r"\s*(totals?|sum|mean|average|avg|median)\s*:?\s*", re.I)


class Row(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    cells: list[Any]

    @property
    def filled(self) -> list[Any]:
        return [cell for cell in self.cells if not isinstance(cell, str) or cell.strip()]


def named_cells(rows: Iterator[Row], table: Tabular, source: str, delimiter: str = "") -> Cells:
    """`delimiter` is empty for a workbook."""
    rows = (row for row in rows if row.filled)
    header, rows = _find_header(rows, table)
    if delimiter == " " and header[:1] == ["#"]:  # as numpy.savetxt writes it
        header = header[1:]
    positions = locate(header, table, source)

    numbers: list[int] = []
    columns: list[list[Any]] = [[] for _ in positions]
    skipped: list[int] = []
    # Rows that are a footer if no data follows them, and data otherwise.
    pending: list[Row] = []
    labels_are_data = False

    def used(row: Row) -> list[Any]:
        return [row.cells[i] if i < len(row.cells) else "" for i in positions]

    def keep(row: Row) -> None:
        _check_alignment(row, header, source, delimiter)
        numbers.append(row.number)
        check_size(len(numbers), len(positions))
        for column, cell in zip(columns, used(row), strict=True):
            column.append(cell)

    for row in _without_comments(rows, skipped, source):
        is_units = not numbers and not skipped and all(map(is_words, used(row)))
        if is_units or row.cells == header or _ASIDE.match(str(row.filled[0])):
            skipped.append(row.number)
        elif _is_footnote(row, header, used(row)) or (_is_summary(row) and not labels_are_data):
            pending.append(row)
        else:
            for earlier in pending:
                labels_are_data |= _is_summary(earlier)
                keep(earlier)
            pending.clear()
            keep(row)
    if not numbers:
        raise UatError(f"{source} has a header but no rows of data: add some.")
    skipped = sorted(skipped + [row.number for row in pending])
    shown = ", ".join(map(str, skipped[:5])) + ", ..." * (len(skipped) > 5)
    notes = (f"Skipped {len(skipped):,} row(s) of units, totals or remarks: {shown}.",)
    names = tuple(" ".join(str(header[i]).split()).removeprefix("# ") for i in positions)
    return Cells(names, len(table.x), columns, numbers, source, delimiter, notes * bool(skipped))


def _find_header(rows: Iterator[Row], table: Tabular) -> tuple[list[Any], Iterator[Row]]:
    """The first row with all the names, and the rows after it. A comment counts only if no other
    row has them. Failing that, the likeliest row."""
    names = table.x + table.y
    seen: list[tuple[int, int, Row]] = []
    for row in islice(rows, MAX_ROWS_ABOVE_HEADER + 1):
        found = sum(bool(matches(name, row.cells)) for name in names)
        if seen and not any(map(is_words, row.cells)):
            found = 0  # a row of data could hold names that are numbers
        if names and found == len(names) and not _is_comment(row):
            return row.cells, rows
        seen.append((found, len(row.filled), row))
    if commented := [i for i, (found, _, _) in enumerate(seen) if names and found == len(names)]:
        header, *later = (row for _, _, row in seen[commented[-1] :])
        return header.cells, chain(later, rows)
    likeliest = max(seen, key=lambda entry: entry[:2], default=(0, 0, Row(0, [])))
    return likeliest[2].cells, rows


def _is_comment(row: Row) -> bool:
    return bool(_COMMENT.match(str(row.cells[0])))


def _without_comments(rows: Iterator[Row], skipped: list[int], source: str) -> Iterator[Row]:
    """If every row of data begins like a comment, those are labels, as in #1, #2, #3."""
    held, others = [], 0  # until it is known which they are
    comments = []
    for row in rows:
        if _is_comment(row):
            comments.append(row)
            continue
        held.append(row)
        others += not (all(map(is_words, row.filled)) or _is_summary(row))
        if others:
            yield from held
            held.clear()
    if not others:
        yield from sorted(held + comments)
        return
    if sum(not all(map(is_words, row.filled[1:])) for row in comments) > 2 * others:
        raise UatError(
            f"{source}: most rows begin like a comment, as row {comments[0].number} does, but not "
            "all. Delete them if they are comments, or their first sign if they are data."
        )
    skipped += [row.number for row in comments]


def _is_footnote(row: Row, header: list[Any], used: list[Any]) -> bool:
    """Words that do not fill a row, with no number in a used column."""
    if len(row.filled) > 1 and len(row.cells) == len(header):
        return False
    return is_words(row.filled[0]) and all(is_words(cell) or cell == "" for cell in used)


def _is_summary(row: Row) -> bool:
    return bool(_SUMMARY.fullmatch(str(row.filled[0])))


def _check_alignment(row: Row, header: list[Any], source: str, delimiter: str) -> None:
    """A cell too many shifts those after it. Between spaces, so does a cell too few."""
    extra = any(cell.strip() for cell in row.cells[len(header) :]) if delimiter else False
    if extra or (delimiter == " " and len(row.cells) != len(header)):
        raise UatError(
            f"{source}, row {row.number} has {len(row.cells)} cells and the header has "
            f"{len(header)}. Give every column a name and a cell, and put quotation marks around "
            f"a cell that contains {delimiter!r}."
        )
