"""Writes that leave either the whole file or none of it, and reads that name a damaged file."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from uat.core.checks import UatError

_REMEDY = "Copy it again, or delete it and rerun the sweep."
_LONGEST_HEADER = 1 << 16  # bytes: room for the columns of a hundred outputs


def unique_name() -> str:
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{uuid.uuid4().hex[:6]}"


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with atomic(path) as file:
        np.savez(file, **arrays)


def read_json(path: Path, keys: Iterable[str] = (), remedy: str = _REMEDY) -> Any:
    """`keys` are those that it must have."""
    with _naming_damage(path, remedy):
        value = json.loads(path.read_bytes())
        for key in keys:
            value[key]
        return value


def read_arrays(path: Path, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
    with (
        _naming_damage(path, _REMEDY),
        path.open("rb") as file,
        np.load(file, max_header_size=_LONGEST_HEADER) as arrays,
    ):
        return {name: arrays[name] for name in names or arrays}


@contextmanager
def _naming_damage(path: Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise UatError(f"{path} is missing. Copy it again, or rerun the sweep.") from error
    except (BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        raise UatError(f"{path} is damaged. {remedy}") from error


_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        safe[column] = table[column].map(_as_text)
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_text(path, csv_text(table))
