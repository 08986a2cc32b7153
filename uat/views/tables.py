"""A table as CSV and LaTeX."""

from pathlib import Path
from typing import Any

import pandas as pd

from uat.analysis.tables import Table
from uat.results.files import write_csv, write_text

# What pandas' escape leaves, and pdflatex would refuse or misread.
_SIGNS = str.maketrans(
    {sign: f"${sign}$" for sign in "<>|"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}  # \\ takes [ and * as its own
    | {"–": "--", "×": r"$\times$", "≥": r"$\geq$", "≤": r"$\leq$", "≈": r"$\approx$"}
    | {"π": r"$\pi$", "σ": r"$\sigma$", "−": "$-$", "²": "$^2$", "³": "$^3$"}
)
_AS_TEXT: dict[str, Any] = {"escape": "latex", "formatter": lambda text: text.translate(_SIGNS)}


def latex(table: Table) -> str:
    """A `table` that needs the booktabs package."""
    cells = pd.DataFrame(table.cells, columns=table.header).style.hide()
    caption = pd.DataFrame([table.caption]).style.hide().hide(axis=1)  # pandas escapes only cells
    return (cells.format(**_AS_TEXT).format_index(axis=1, **_AS_TEXT)).to_latex(
        caption=caption.format(**_AS_TEXT).to_string().strip(),
        column_format="".join("r" if numeric else "l" for numeric in table.numeric),
        environment="table",
        position_float="centering",
        hrules=True,
    )


def save_table(table: Table, folder: Path, **columns: str) -> list[Path]:
    """Write NAME.csv, with any further `columns`, and NAME.tex."""
    csv, tex = (Path(folder, f"{table.name}.{kind}") for kind in ("csv", "tex"))
    write_csv(table.numbers.assign(**columns), csv)
    write_text(tex, latex(table))
    return [csv, tex]
