"""A table with its caption, and its cells as text."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from uat.analysis.wording import error_number, number

_NUMERIC = re.compile(r"[-–?>≥\d]([-–\d\s.,e%()*=]|to)*|")
LONG_CELL = 24  # letters: a longer cell may wrap
_WRAPPED, _PADDING = 15, 3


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

    def blocks(self, letters: int) -> list[list[int]]:
        """Its columns, in blocks that fit so many letters. All begin with those that name a row."""
        cells = self.cells
        widths = [
            _PADDING + max([0, *map(len, name.split()), *(_letters(row[i]) for row in cells)])
            for i, name in enumerate(self.header)
        ]
        names = [0] if len({row[0] for row in cells}) == len(cells) else [0, 1]
        blocks = [names[: len(widths)]]
        for column in range(len(names), len(widths)):
            if blocks[-1] != names and sum(widths[i] for i in (*blocks[-1], column)) > letters:
                blocks.append([*names])
            blocks[-1].append(column)
        return blocks


def _letters(cell: str) -> int:
    return _WRAPPED if len(cell) > LONG_CELL else len(cell)


def _text(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if isinstance(value, float):
        return number(value, 6) if value.is_integer() and abs(value) < 1e5 else error_number(value)
    return str(value)
