"""A table's file, in any format. The libraries decode and parse it."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from uat.core.checks import UatError, choice
from uat.problems.settings import MAX_BYTES, Tabular, check_size
from uat.problems.tables.arrays import LOADERS, loaded_columns
from uat.problems.tables.cells import Columns
from uat.problems.tables.header import COMMENT_MARK, MissingColumnError
from uat.problems.tables.matrices import matrix_columns
from uat.problems.tables.rows import Row, table_columns

BUNDLED = "bundled:"
MAX_WORKBOOK_BYTES = 50_000_000  # a workbook is compressed, and slow to read

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DELIMITERS = "\t;|, "  # those that are also part of numbers come last
_COMMENT = re.compile(rf"\s*(?!#N/A|#[A-Z/0]+[!?])({COMMENT_MARK})")  # #N/A and #DIV/0! are cells

# One way to see a file, a sheet or its text cut at a delimiter: rows, source, delimiter and notes.
Layout = tuple[Iterator[Row], str, str, tuple[str, ...]]


def file_columns(table: Tabular) -> Columns:
    """From the first layout that has the columns."""
    load = LOADERS.get(Path(table.path.lower().removesuffix(".gz")).suffix)
    read = matrix_columns if table.is_matrix else table_columns
    content, failures = _read(table.path), []
    is_workbook = content.startswith(_WORKBOOKS) and not load
    if table.sheet is not None and not is_workbook:
        raise UatError(
            f"dataset.sheet has no effect, as {table.path} is not a workbook: leave it out."
        )
    if len(content) > (limit := MAX_WORKBOOK_BYTES if is_workbook else MAX_BYTES):
        raise UatError(f"{table.path} is over {limit // 10**6} MB, the limit: save less of it.")
    try:
        if load:
            return loaded_columns(load(io.BytesIO(content)), table)
        for layout in _sheets(content, table) if is_workbook else _delimited(content, table):
            try:
                return read(table, *layout)
            except MissingColumnError as failure:
                failures.append(failure)
    except UatError:
        raise
    except Exception as error:  # each library has its own kinds, and damage brings out others
        raise UatError(f"{table.path} is not a table ({error!s:.80}): save it as CSV.") from None
    raise max(failures, key=lambda failure: failure.closeness)


def _read(name: str) -> bytes:
    if name.startswith(BUNDLED):
        name = f"{files('uat.problems')}/data/{name.removeprefix(BUNDLED)}"
    opener: Any = gzip.open if name.lower().endswith(".gz") else open
    try:
        with opener(Path(name).expanduser(), "rb") as file:
            return file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UatError(f"{name} cannot be unpacked ({error}): copy it again.") from None
    except (OSError, RuntimeError) as error:
        raise UatError(
            f"dataset.path={name} cannot be read ({getattr(error, 'strerror', error)}): give the "
            f"path of a file, absolute or from {Path.cwd()}."
        ) from None


def _delimited(content: bytes, table: Tabular) -> Iterator[Layout]:
    from bs4 import UnicodeDammit

    text = UnicodeDammit(content or b"\n", user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise ValueError("it has NUL bytes, which text does not")
    check_size(text.count("\n") - 1, 1)
    lines = re.split(r"\r\n?|\n", text)
    for delimiter in (mark for mark in _DELIMITERS if mark in text or mark == " "):
        yield _text_rows(lines, delimiter), table.path, delimiter, ()


def _text_rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    def trimmed(index: int) -> str:
        line = " ".join(lines[index].split()) if delimiter == " " else lines[index].strip(" ")
        return line.removeprefix("# ")  # as numpy.savetxt writes a header

    index = 0
    while index < len(lines):
        line, is_comment = trimmed(index), bool(_COMMENT.match(lines[index]))
        cells, length = line.split(delimiter), 1
        if '"' in line:  # a quoted cell may go on in the next lines, but not from a comment
            rest = (
                trimmed(i) + "\n" for i in ([index] if is_comment else range(index, len(lines)))
            )
            reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
            with suppress(csv.Error):  # then the quotation mark is a character like any other
                cells, length = next(reader), reader.line_num
        yield Row(index + 1, cells, is_comment, line.startswith('"'))
        index += length


def _sheets(content: bytes, table: Tabular) -> Iterator[Layout]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    titles = [it.name for it in book.sheets_metadata if it.visible == SheetVisibleEnum.Visible]
    if table.sheet is not None or not titles:
        titles = [choice("dataset.sheet", str(table.sheet), book.sheet_names)]
    for title in titles:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        rows = (
            Row(number, [it if isinstance(it, int | float) else str(it) for it in cells])
            for number, cells in enumerate(sheet.to_python(skip_empty_area=False), 1)
        )
        notes = (f"Read the sheet {title}; dataset.sheet names another.",) * (len(titles) > 1)
        yield rows, f"{table.path}, sheet {title}", "", notes
