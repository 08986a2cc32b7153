"""A file's data begins below its header, and ends with the file or at another table's heading."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice, pairwise
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uat.core.checks import UatError
from uat.problems.settings import Tabular, check_size
from uat.problems.tables.cells import Cells, Columns, is_numeric, is_value, is_words, to_columns
from uat.problems.tables.header import (
    COMMENT_MARK,
    MATRIX_ADVICE,
    MissingColumnError,
    count_names,
    index_of,
    is_axis,
    label,
    locate,
    locate_groups,
    matches,
)

_FEWEST = 3  # values that can show an order, as any two have one
_JUMP = 3  # times the largest step between the other rows
_NET_SHARE = 0.75  # of all that a swept input moves: a measured one jitters
ROWS_COMPARED = 50

MAX_ROWS_ABOVE_DATA = 10_000
_TOTAL = re.compile(r"\s*((?P<of>grand |sub-?)?total|sum|mean|average|avg|median)s?\W*$", re.I)


@np.errstate(over="ignore", invalid="ignore")
def check_blocks(columns: Columns) -> None:
    """Blank or skipped rows cut a file into blocks. Two that each sweep the inputs over the same
    range are two curves. An input that is constant in each may tell them apart."""
    is_data = ~np.isnan(columns.values).all(axis=1)
    values, rows = columns.values[is_data], np.array(columns.row_labels)[is_data]
    edges = [0, *np.flatnonzero(np.diff(rows) > 1) + 1, len(rows)]
    sweeps, seen, swept = [], set(), 0
    for start, end in (it for it in pairwise(edges) if it[1] - it[0] >= _FEWEST):
        x = values[start:end, : columns.inputs]
        x = x[~np.isnan(x).any(axis=1)]
        if len(x) < _FEWEST or not _is_sweep(x).all():
            continue
        low, high, block = x.min(axis=0), x.max(axis=0), values[start:end].tobytes()
        swept += end - start
        if (varies := low < high).any() and block not in seen:  # a copy is the same curve
            seen.add(block)
            fixed = np.where(varies, np.inf, low).tolist()
            sweeps.append((fixed, low[varies].tolist(), high[varies].tolist(), start, end - 1))
    if 2 * swept <= len(rows):  # a few blocks of an unsorted table are in order by chance
        return
    for (fixed, low, high, *one), (same, above, top, *other) in pairwise(sorted(sweeps)):
        if fixed == same and (np.maximum(low, above) < np.minimum(high, top)).all():
            spans = (f"rows {rows[a]:,} to {rows[b]:,}" for a, b in sorted([one, other]))
            raise UatError(
                f"{columns.source} has blocks in which {', '.join(columns.names[: columns.inputs])}"
                f" starts again: {' and '.join(spans)}. They may be different curves. Keep one, or "
                "add a column that tells them apart to dataset.x. If they are repeated "
                "measurements of one curve, delete the rows between them."
            )


@np.errstate(over="ignore", invalid="ignore")
def check_first_row(head: Sequence[Any], count: int, has_header: bool, source: str) -> None:
    """`head` has the first of the `count` rows of data. A line of counts, or a matrix's axis, is
    known by its form together with a break from the rows below it."""
    if len(head) <= _FEWEST:
        return
    places = [i for i, cell in enumerate(head[0].cells) if str(cell).strip() or not i]
    cells = [str(cell).replace(",", ".") for row in head for cell in row.at(places)]
    table = pd.to_numeric(np.array(cells, object), errors="coerce").reshape(len(head), -1) * 1.0
    first, axis, steps = table[0], table[0, 1:], np.abs(np.diff(table, axis=0))
    jumps = steps[0] > _JUMP * np.fmax.reduce(steps[1:])
    is_whole, gaps = (table % 1 == 0).all(axis=1), np.diff([row.number for row in head])
    is_count = count - 1 in (*first, first.sum(), first[:2].prod())
    is_alone = first.min() > 0 and not is_whole[1:].any()
    is_apart = gaps[0] > gaps[1:].max()
    is_swept = len(np.unique(axis)) == len(axis) >= _FEWEST and _is_sweep(axis, 1)
    if is_whole[0] and ((is_count or is_apart) if jumps.any() else (is_count and is_alone)):
        kind, remedy = "a line of counts.", "move it further down"
    elif is_swept and not has_header and 2 * jumps[1:].sum() >= len(axis):
        kind, remedy = f"the axis of a matrix. {MATRIX_ADVICE}", "put a row of names above it"
    else:
        return
    raise UatError(
        f"{source}, row {head[0].number} is unlike the rows below it, and looks like {kind} "
        f"If that row is not data, delete it or begin it with #. If it is data, {remedy}."
    )


def _is_sweep(values: np.ndarray, share: float = _NET_SHARE) -> Any:
    """For each column, whether so much of its movement is in one direction."""
    steps = np.diff(values, axis=0)
    return np.abs(steps.sum(axis=0)) >= share * np.abs(steps).sum(axis=0)


class Row(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    cells: list[Any]
    is_comment: bool = False
    is_quoted: bool = False  # its first cell

    def at(self, positions: list[int]) -> list[Any]:
        return [self.cells[i] if i < len(self.cells) else "" for i in positions]

    @property
    def first(self) -> str:
        return next(filter(str.strip, map(str, self.cells)), "")

    def check_width(self, width: int, delimiter: str, source: str) -> None:
        """Its cells may have shifted."""
        if len(self.cells) != width and (delimiter == " " or "".join(self.cells[width:]).strip()):
            raise UatError(
                f"{source}, row {self.number} has {len(self.cells)} cells and the header has "
                f"{width}. Fill each cell, and quote one that contains {delimiter!r}. If the "
                "header is at fault, give the columns by position, as in dataset.x=1 dataset.y=2."
            )


def skipped_note(read: Sequence[int], skipped: Collection[int]) -> tuple[str, ...]:
    shown = ", ".join(map(str, sorted(skipped)[:5])) + " and more" * (len(skipped) > 5)
    return (
        f"Read rows {read[0]:,} to {read[-1]:,}. Skipped {len(skipped):,} row(s) as titles, "
        f"units, comments, totals or other tables. Their line numbers: {shown}.",
    ) * bool(skipped)


def table_columns(
    table: Tabular, rows: Iterator[Row], source: str, delimiter: str, notes: tuple[str, ...]
) -> Columns:
    head = list(islice(rows := (row for row in rows if row.first), MAX_ROWS_ABOVE_DATA))
    start, titles = _beginning(head, table, source)
    header = _aligned(titles, head[start : start + ROWS_COMPARED])
    positions, width = locate(header, table, source), len(header)
    grouping = locate_groups(header, table, source)
    start += _is_units(head[start : start + 2], positions)
    has_comments = _has_comments(head[start:], positions[-1], source)
    headings = [titles, *(row.cells for row in head[:start][-2:])]
    skipped = [row.number for row in head[:start] if row.cells != titles]
    notes += (MATRIX_ADVICE,) * any(map(is_axis, headings))
    kept: list[tuple[Any, ...]] = []  # each row's number, its used cells and any group
    names = tuple(label(header, position) for position in positions)
    totals, has_ended, other_header = set[int](), False, None
    for row in chain(head[start:], rows):
        used, total = row.at(positions), _TOTAL.match(row.first)
        has_ended &= row.cells != titles
        is_aside = (row.is_comment and has_comments) or (total and total["of"])
        is_aside = is_aside or (len(row.cells) == 1 and is_numeric(row.first))  # as a block's count
        if row.cells == titles:
            other_header = None
        elif kept and row.cells not in headings and _is_header(row, used, names, width):
            other_header = other_header or row
        if has_ended or is_aside or row.cells in headings:
            skipped.append(row.number)
        elif not any(map(is_value, used)) and _is_remark(row, used, width):
            skipped.append(row.number)
            has_ended = bool(kept) and kept[-1][0] + 1 < row.number and all(map(is_words, used))
        elif other_header:
            raise UatError(
                f"{source}, row {other_header.number} looks like another header: "
                f"{', '.join(other_header.at(positions)):.80}. Rows {kept[0][0]:,} to "
                f"{kept[-1][0]:,} and those from {row.number:,} may be different curves. Keep one "
                "block, or delete that row if it is a remark."
            )
        else:
            row.check_width(width, delimiter, source)
            totals.update([row.number] if total else [])
            kept.append((row.number, *used, *row.at(grouping)))
            check_size(len(kept), len(positions))
    plain = [it for it in kept if it[0] not in totals]
    if plain and all(it == kept[0][0] or it > plain[-1][0] for it in totals):  # else a category
        kept, skipped = plain, [*skipped, *totals]
    if not kept:
        raise UatError(f"{source} has a header but no rows of data with numbers in these columns.")
    numbers, *columns = zip(*kept, strict=True)
    if table.y[0].isdecimal() and sum(it > numbers[-1] for it in skipped) > len(kept) + 5:
        raise UatError(
            f"{source} has a longer table after row {numbers[-1]}. Give the columns by name, and "
            "not by position, to say which is meant."
        )
    notes += skipped_note(numbers, skipped)
    groups = columns.pop() if grouping else None
    cells = Cells(names, len(table.x), columns, numbers, source, delimiter, notes, groups)
    read = to_columns(cells, table)
    if first := [row for row in head[start:] if row.number in numbers[:ROWS_COMPARED]]:
        check_first_row(first, len(kept), any(header), source)
    if table.groups is None:  # else its runs are known to be several
        check_blocks(read)
    return read


def _beginning(head: list[Row], table: Tabular, source: str) -> tuple[int, list[Any]]:
    """The index of the first row below the header, and the header, which may be blank."""
    data = [it for it in head if any(map(is_numeric, it.cells)) and not _TOTAL.match(it.first)]
    data = [row for row in data if not row.is_comment] or data
    width = mode([len(row.cells) for row in data or head] or [0])
    positions: list[Any] = [index_of(name, width) for name in table.x + table.y]
    if not (table.x and table.y) or None in positions:
        return _below_names(head, table, width)
    data = [row for row in data if len(row.cells) == width]
    kinds = [tuple(map(is_numeric, row.at(positions))) for row in data]
    if not (full := [kind for kind in kinds if kind[-1]]):
        raise MissingColumnError(f"{source} has no numbers in column {table.y[-1]}.")
    start = head.index(data[kinds.index(mode(full))])
    # Units, or a row with a faulty cell, may stand between the header and the first usual row.
    for i, below in pairwise(i for i in range(start + 1)[-3:] if len(head[i].cells) == width):
        if is_words((used := head[i].at(positions))[-1]) and not any(map(is_numeric, used)):
            return below, head[i].cells
    return start, [""] * width


def _below_names(head: list[Row], table: Tabular, width: int) -> tuple[int, list[Any]]:
    titles = (row.cells * (row is head[0] or any(map(is_words, row.cells))) for row in head)
    found = [*(count_names(cells, table) for cells in titles), 0]  # data could hold "2020" too

    def likeness(i: int) -> tuple[Any, ...]:  # a title or a comment may hold the names too
        is_last = found[i + 1] < found[i] or not found[i] or head[i + 1].is_comment
        return found[i], not head[i].is_comment, is_last, len(head[i].cells) == width

    index = max(range(len(head)), key=likeness, default=-1)
    return index + 1, head[index].cells if head else []


def _is_units(rows: list[Row], positions: list[int]) -> bool:
    """Whether the first has words above the second's numbers, and no number but 1, for no unit."""
    if len(rows) < 2:
        return False
    numbers = {str(cell).strip("[]() ") for cell in rows[0].cells if is_value(cell)}
    pairs = zip(rows[0].at(positions), rows[1].at(positions), strict=True)
    has_unit = any(is_words(above) and is_numeric(below) for above, below in pairs)
    return has_unit and bool(numbers) and numbers <= {"1", "1.0"}


def _aligned(header: list[Any], below: list[Row]) -> list[Any]:
    """Less the sign of a comment, or with a blank above the quoted names that R gives its rows."""
    rows = [row for row in below if not row.is_comment and any(map(is_numeric, row.cells))]
    extra = {len(row.cells) - len(header) for row in rows}
    if extra == {-1} and re.fullmatch(COMMENT_MARK, header[0]):
        return header[1:]
    has_names = extra == {1} and all(row.is_quoted and row.cells[-1].strip() for row in rows)
    return ["", *header] if has_names else header


def _has_comments(rows: list[Row], output: int, source: str) -> bool:
    """Not if every row of data begins like one, as in #1, #2, #3."""
    data = [row for row in rows if is_numeric(*row.at([output])) and not _TOTAL.match(row.first)]
    comments = [row.number for row in data if row.is_comment]
    if 2 / 3 * len(data) < len(comments) < len(data):
        raise UatError(
            f"{source}: most rows begin like a comment, as row {comments[0]} does, but not all. "
            "Delete them if they are comments, or remove the leading mark if they are data."
        )
    return len(comments) < len(data)


def _is_header(row: Row, used: list[Any], names: tuple[str, ...], width: int) -> bool:
    """Other words in place of the names: with one of those among them, or filling the row."""
    if not all(map(is_words, used)) or any(map(is_numeric, row.cells)) or is_value(used[-1]):
        return False
    found = [matches(name, used) for name in names]
    is_full = len(row.cells) == width and len(set(used)) == len(used) and not row.is_comment
    return found != [[i] for i in range(len(names))] and (any(found) or is_full)


def _is_remark(row: Row, used: list[Any], width: int) -> bool:
    """Words that do not fill a row, or that come with no number at all."""
    if len(row.cells) != width:
        return is_words(row.first)
    return any(map(is_words, used)) and not any(map(is_numeric, row.cells))
