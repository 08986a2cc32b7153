"""A table with its caption, and its cells as text."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from uat.analysis.wording import error_number, number

_NUMERIC = re.compile(r"[-–?>≥\d]([-–\d\s.,e%()]|to)*|")


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # of its files
    caption: str
    numbers: pd.DataFrame

    @property
    def header(self) -> list[str]:
        return [str(name) for name in self.numbers.columns]

    @property
    def cells(self) -> list[list[str]]:
        return [[_text(value) for value in row] for row in self.numbers.itertuples(index=False)]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it is aligned to the right."""
        cells = self.cells
        return [all(_NUMERIC.fullmatch(row[i]) for row in cells) for i in range(len(self.header))]


def _text(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if isinstance(value, float):
        return number(value, 6) if value.is_integer() and abs(value) < 1e5 else error_number(value)
    return str(value)
