"""A table with its caption, as text cells, CSV and LaTeX."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from uat.results.files import write_text
from uat.results.spreadsheet import write_csv
from uat.views.wording import number

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"${sign}$" for sign in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}  # \\ takes [ and * as its own
    | {"–": "--", "×": r"$\times$", "≥": r"$\geq$", "≤": r"$\leq$", "≈": r"$\approx$"}
    | {"π": r"$\pi$", "σ": r"$\sigma$", "−": "$-$", "²": "$^2$", "³": "$^3$"}
)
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

    def latex(self) -> str:
        """A `table` that needs the booktabs package."""

        def row(cells: list[str]) -> str:
            return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

        columns = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [
            *(r"\begin{table}", r"\centering", rf"\caption{{{self.caption.translate(_LATEX)}}}"),
            *(rf"\begin{{tabular}}{{{columns}}}", r"\toprule", row(self.header), r"\midrule"),
            *map(row, self.cells),
            *(r"\bottomrule", r"\end{tabular}", r"\end{table}"),
        ]
        return "\n".join(lines) + "\n"


def save_table(table: Table, folder: Path, **columns: str) -> list[Path]:
    """Write NAME.csv, with any further `columns`, and NAME.tex."""
    csv, tex = (Path(folder, f"{table.name}.{kind}") for kind in ("csv", "tex"))
    write_csv(table.numbers.assign(**columns), csv)
    write_text(tex, table.latex())
    return [csv, tex]


def _text(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if isinstance(value, float):
        return number(value, 6 if value.is_integer() and abs(value) < 1e5 else 3)
    return str(value)
