"""A table's file, text or workbook, as rows of cells."""

import csv
import io
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from uat.core.checks import UatError, choice
from uat.problems.settings import Tabular, check_size
from uat.problems.tables.cells import Cells, to_columns
from uat.problems.tables.columns import Columns
from uat.problems.tables.header import MissingColumnError
from uat.problems.tables.rows import Row, named_cells

BUNDLED = "bundled:"
MAX_BYTES = 500_000_000
MAX_WORKBOOK_BYTES = 50_000_000  # a workbook is compressed, and slow to read

_ENCODINGS = ["utf-8", "windows-1252"]  # in this order, unless there is a byte-order mark
_DELIMITERS = ",;\t| "
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 20_000
_ZIP = b"PK\x03\x04"


def file_columns(table: Tabular) -> Columns:
    content = _read(table.path)
    read = _workbook_cells if content.startswith(_ZIP) else _text_cells
    return to_columns(read(content, table), table)


def _read(name: str) -> bytes:
    if name.startswith(BUNDLED):
        name = f"{files('uat.problems')}/data/{name.removeprefix(BUNDLED)}"
    try:
        path = Path(name).expanduser()
        _check_bytes(name, path.stat().st_size, MAX_BYTES)
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)  # a pipe has no size to ask for
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise UatError(
            f"dataset.path={name} cannot be read ({cause}): give the path of a file, "
            f"absolute or from {Path.cwd()}."
        ) from None
    _check_bytes(name, len(content), MAX_WORKBOOK_BYTES if content.startswith(_ZIP) else MAX_BYTES)
    return content


def _check_bytes(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise UatError(
            f"{name} is over {limit // 10**6} MB, the limit for such a file: "
            "save only the rows and columns that you need, as CSV."
        )


def _not_a_table(table: Tabular) -> UatError:
    return UatError(
        f"{table.path} is not a table that can be read: save it as CSV in UTF-8, or as xlsx."
    )


def _text_cells(content: bytes, table: Tabular) -> Cells:
    import clevercsv
    from bs4 import UnicodeDammit

    text = UnicodeDammit(content or b"\n", user_encodings=_ENCODINGS).unicode_markup
    if text is None or "\0" in text:
        raise _not_a_table(table)
    check_size(text.count("\n") - 1, 1)
    lines = io.StringIO(text, newline=None)
    sample = "".join(islice(filter(str.strip, lines), _SAMPLE_LINES))[:_SAMPLE_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=_beside_names(sample, table))
    delimiter = (dialect and dialect.delimiter) or ","
    lines.seek(0)
    return named_cells(_text_rows(lines, delimiter, table), table, table.path, delimiter)


def _beside_names(sample: str, table: Tabular) -> list[str]:
    """The delimiters that share a line with a named column. 1,5;2,5 alone could be split twice."""
    names = re.compile("|".join(map(re.escape, table.x + table.y)), re.IGNORECASE)
    beside = "".join(names.sub("", line) for line in sample.split("\n") if names.search(line))
    return [mark for mark in _DELIMITERS if mark in beside] or list(_DELIMITERS)


def _text_rows(lines: Iterator[str], delimiter: str, table: Tabular) -> Iterator[Row]:
    trimmed = (line.strip(" \n") + "\n" for line in lines)
    reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield Row(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        raise UatError(
            f"{table.path}, row {number} cannot be split into cells ({error}): "
            "look for a stray quotation mark."
        ) from None


def _workbook_cells(content: bytes, table: Tabular) -> Cells:
    import openpyxl

    try:
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions
            closing(openpyxl.load_workbook(io.BytesIO(content), True, data_only=True)) as book,
        ):
            return _first_sheet_with_columns({s.title: s for s in book.worksheets}, table)
    except (BadZipFile, KeyError, OSError, SyntaxError, zlib.error):
        raise _not_a_table(table) from None


def _first_sheet_with_columns(sheets: dict[str, Any], table: Tabular) -> Cells:
    titles = [title for title in sheets if sheets[title].sheet_state == "visible"]
    if table.sheet is not None:
        titles = [choice("dataset.sheet", str(table.sheet), sheets)]
    if not titles:
        raise UatError(f"{table.path} has no visible sheet: name one with dataset.sheet.")
    failures = []
    for title in titles:
        try:
            cells = named_cells(_sheet_rows(sheets[title]), table, f"{table.path}, sheet {title}")
        except MissingColumnError as error:
            failures.append(error)
            continue
        chosen = (f"Read the sheet {title}; dataset.sheet names another.",) * (len(titles) > 1)
        return cells._replace(notes=chosen + cells.notes)
    raise max(failures, key=lambda failure: failure.closeness)


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record a size that cuts the table short
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ("" if v is None else v if type(v) in (int, float) else str(v) for v in values)
        yield Row(number, list(cells))
