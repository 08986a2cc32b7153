"""Where a file's data begins and ends. Whatever is skipped goes into a note.

It begins below the row with the columns' names, or for positions at the first row of numbers that
is as wide as most. It ends with the file, or at the heading of another table.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice
from statistics import mode
from typing import Any, NamedTuple

from uat.core.checks import UatError
from uat.problems.settings import Tabular, check_size
from uat.problems.tables.cells import Cells, is_numeric, is_words
from uat.problems.tables.header import MissingColumnError, count_names, index_of, label, locate

MAX_ROWS_ABOVE_DATA = 10_000
_TOTAL = re.compile(r"\s*((grand |sub-?)total|total|sum|mean|average|avg|median)s?\W*", re.I)


class Row(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    cells: list[Any]
    is_comment: bool = False

    def at(self, positions: list[int]) -> list[Any]:
        return [self.cells[i] if i < len(self.cells) else "" for i in positions]

    @property
    def first(self) -> str:
        return next(filter(str.strip, map(str, self.cells)), "")

    @property
    def total(self) -> re.Match[str] | None:
        return _TOTAL.fullmatch(self.first)


def table_cells(rows: Iterator[Row], table: Tabular, source: str, delimiter: str) -> Cells:
    """`delimiter` is empty for a workbook."""
    rows = (row for row in rows if row.first)
    head = list(islice(rows, MAX_ROWS_ABOVE_DATA))
    start, header = _beginning(head, table, source)
    positions = locate(header, table, source)
    are_labels = _comments_are_labels(head[start:], positions[-1], source)
    headings = [header, *(row.cells for row in head[:start][-2:])]
    skipped = [row.number for row in head[:start] if row.cells != header]
    kept: list[tuple[Any, ...]] = []  # each row's number, and its used cells
    totals, is_other_table = [], False
    for row in chain(head[start:], rows):
        used, total = row.at(positions), row.total
        is_other_table &= row.cells != header
        is_aside = (row.is_comment and not are_labels) or (total and total[2])
        if is_other_table or is_aside or row.cells in headings:
            skipped.append(row.number)
        elif not any(map(is_numeric, used)) and _is_remark(row, used, len(header)):
            skipped.append(row.number)
            follows_gap = bool(kept) and kept[-1][0] + 1 < row.number
            is_other_table = follows_gap and all(map(is_words, used))
        else:
            _check_alignment(row, len(header), source, delimiter)
            totals += [row.number] * bool(total)
            kept.append((row.number, *used))
            check_size(len(kept), len(positions))
    while totals and kept and kept[-1][0] in totals and kept[-len(totals)][0] == totals[0]:
        skipped.append(kept.pop()[0])  # unless such a label is also further up, as a category
        totals.pop()
    if not kept:
        raise UatError(f"{source} has a header but no rows of data with numbers in these columns.")
    if table.y[0].isdecimal() and sum(number > kept[-1][0] for number in skipped) > len(kept) + 5:
        raise UatError(
            f"{source} has a longer table after row {kept[-1][0]}: give names to choose."
        )
    numbers, *columns = zip(*kept, strict=True)
    shown = ", ".join(map(str, sorted(skipped)[:5])) + " and more" * (len(skipped) > 5)
    note = (
        f"Read rows {numbers[0]:,} to {numbers[-1]:,}. Skipped {len(skipped):,} row(s) of titles, "
        f"units, comments, totals or other tables: {shown}."
    )
    names = tuple(label(header, position) for position in positions)
    return Cells(names, len(table.x), columns, numbers, source, delimiter, (note,) * bool(skipped))


def _beginning(head: list[Row], table: Tabular, source: str) -> tuple[int, list[Any]]:
    """The index of the first row below the header, and the header, which may be blank."""
    numeric = [i for i, row in enumerate(head) if any(map(is_numeric, row.cells))]
    numeric = [i for i in numeric if not (head[i].is_comment or head[i].total)] or numeric
    width = mode([len(head[i].cells) for i in numeric or range(len(head))] or [0])
    positions: list[Any] = [index_of(name, width) for name in table.x + table.y]
    if table.x and table.y and None not in positions:
        usual = (i for i in numeric if len(head[i].cells) == width)
        kinds = {i: tuple(map(is_numeric, head[i].at(positions))) for i in usual}
        if not (full := [kind for kind in kinds.values() if kind[-1]]):
            raise MissingColumnError(f"{source} has no numbers in column {table.y[-1]}.")
        start = list(kinds)[list(kinds.values()).index(mode(full))]
        above = (row.cells for row in head[:start][-2:] if len(row.cells) == width)
        return start, next((cells for cells in above if any(map(is_words, cells))), [""] * width)
    titles = (row.cells * (row is head[0] or any(map(is_words, row.cells))) for row in head)
    found = [*(count_names(cells, table) for cells in titles), 0]  # data could hold "2020" too

    def likeness(i: int) -> tuple[Any, ...]:  # a title or a comment may hold the names too
        is_last = found[i + 1] < found[i] or not found[i] or head[i + 1].is_comment
        return found[i], not head[i].is_comment, is_last, len(head[i].cells) == width

    index = max(range(len(head)), key=likeness, default=-1)
    return index + 1, head[index].cells if head else []


def _comments_are_labels(rows: list[Row], output: int, source: str) -> bool:
    """They are if every row of data begins like a comment, as in #1, #2, #3."""
    data = [row for row in rows if is_numeric(*row.at([output])) and not row.total]
    comments = [row.number for row in data if row.is_comment]
    if 2 / 3 * len(data) < len(comments) < len(data):
        raise UatError(
            f"{source}: most rows begin like a comment, as row {comments[0]} does, but not all. "
            "Delete them if they are comments, or their first sign if they are data."
        )
    return len(comments) == len(data)


def _is_remark(row: Row, used: list[Any], width: int) -> bool:
    """Words that do not fill a row, or that come with no number at all."""
    if len(row.cells) != width:
        return is_words(row.first)
    return any(map(is_words, used)) and not any(map(is_numeric, row.cells))


def _check_alignment(row: Row, width: int, source: str, delimiter: str) -> None:
    """A cell too many shifts those after it. Between spaces, so does a cell too few."""
    if len(row.cells) != width and (delimiter == " " or "".join(row.cells[width:]).strip()):
        raise UatError(
            f"{source}, row {row.number} has {len(row.cells)} cells and the header has {width}. "
            f"Fill each cell, and put quotation marks around one that contains {delimiter!r}. If "
            "the header is at fault, give the columns by position, as in dataset.x=1 dataset.y=2."
        )
