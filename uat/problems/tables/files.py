"""A table's file, in any format. The libraries decode and parse it."""

import csv
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from zipfile import BadZipFile

from uat.core.checks import UatError, choice
from uat.problems.settings import MAX_BYTES, Tabular, check_size
from uat.problems.tables.arrays import numpy_columns, parquet_columns
from uat.problems.tables.cells import to_columns
from uat.problems.tables.columns import Columns
from uat.problems.tables.header import MissingColumnError
from uat.problems.tables.rows import Row, table_cells

BUNDLED = "bundled:"
MAX_WORKBOOK_BYTES = 50_000_000  # a workbook is compressed, and slow to read

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARRAYS = {".npy": numpy_columns, ".npz": numpy_columns, ".parquet": parquet_columns}
_DELIMITERS = "\t;|, "  # those that are also part of numbers come last
# A spreadsheet's #N/A and #DIV/0! are cells, and no comments.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//|!)")

# One way to see a file, a sheet or its text cut at a delimiter: rows, source, delimiter and notes.
Layout = tuple[Iterator[Row], str, str, tuple[str, ...]]


def file_columns(table: Tabular) -> Columns:
    """From the first layout that has the columns."""
    content = _read(table.path)
    try:
        if read := _ARRAYS.get(Path(table.path).suffix.lower()):
            return read(io.BytesIO(content), table)
        layouts, failures = _sheets if content.startswith(_WORKBOOKS) else _delimited, []
        for rows, source, delimiter, notes in layouts(content, table):
            try:
                cells = table_cells(rows, table, source, delimiter)
                return to_columns(cells._replace(notes=notes + cells.notes), table)
            except MissingColumnError as failure:
                failures.append(failure)
        raise max(failures, key=lambda failure: failure.closeness)
    except UatError:
        raise
    except (ValueError, OSError, EOFError, MemoryError, BadZipFile, zlib.error) as error:
        raise UatError(
            f"{table.path} is not a table that can be read ({error!s:.80}): save it as CSV."
        ) from None


def _read(name: str) -> bytes:
    if name.startswith(BUNDLED):
        name = f"{files('uat.problems')}/data/{name.removeprefix(BUNDLED)}"
    try:
        path = Path(name).expanduser()
        _check_bytes(name, path.stat().st_size, MAX_BYTES)
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)  # a pipe has no size to ask for
    except (OSError, RuntimeError) as error:
        raise UatError(
            f"dataset.path={name} cannot be read ({getattr(error, 'strerror', error)}): give the "
            f"path of a file, absolute or from {Path.cwd()}."
        ) from None
    _check_bytes(name, len(content), MAX_BYTES)
    return content


def _check_bytes(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise UatError(f"{name} is over {limit // 10**6} MB, the limit: save only what you need.")


def _delimited(content: bytes, table: Tabular) -> Iterator[Layout]:
    from bs4 import UnicodeDammit

    text = UnicodeDammit(content or b"\n", user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise ValueError("it is not text")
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
                trimmed(i) + "\n" for i in range(index, index + 1 if is_comment else len(lines))
            )
            reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
            with suppress(csv.Error):  # then the quotation mark is a character like any other
                cells, length = next(reader), reader.line_num
        yield Row(index + 1, cells, is_comment)
        index += length


def _sheets(content: bytes, table: Tabular) -> Iterator[Layout]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    _check_bytes(table.path, len(content), MAX_WORKBOOK_BYTES)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = [it.name for it in book.sheets_metadata if it.visible == SheetVisibleEnum.Visible]
        if table.sheet is not None or not titles:
            titles = [choice("dataset.sheet", str(table.sheet), book.sheet_names)]
        for title in titles:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            values = sheet.to_python(skip_empty_area=False)
            cells = ([v if isinstance(v, int | float) else str(v) for v in row] for row in values)
            notes = (f"Read the sheet {title}; dataset.sheet names another.",) * (len(titles) > 1)
            rows = (Row(number, row) for number, row in enumerate(cells, 1))
            yield rows, f"{table.path}, sheet {title}", "", notes
    except CalamineError as error:
        raise ValueError(error) from None
