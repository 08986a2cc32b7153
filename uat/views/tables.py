"""A table as CSV and LaTeX."""

from pathlib import Path

from uat.analysis.tables import Table
from uat.results.files import write_text
from uat.results.spreadsheet import write_csv

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"${sign}$" for sign in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}  # \\ takes [ and * as its own
    | {"–": "--", "×": r"$\times$", "≥": r"$\geq$", "≤": r"$\leq$", "≈": r"$\approx$"}
    | {"π": r"$\pi$", "σ": r"$\sigma$", "−": "$-$", "²": "$^2$", "³": "$^3$"}
)


def latex(table: Table) -> str:
    """A `table` that needs the booktabs package."""

    def row(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    lines = [
        *(r"\begin{table}", r"\centering", rf"\caption{{{table.caption.translate(_LATEX)}}}"),
        *(rf"\begin{{tabular}}{{{columns}}}", r"\toprule", row(table.header), r"\midrule"),
        *map(row, table.cells),
        *(r"\bottomrule", r"\end{tabular}", r"\end{table}"),
    ]
    return "\n".join(lines) + "\n"


def save_table(table: Table, folder: Path, **columns: str) -> list[Path]:
    """Write NAME.csv, with any further `columns`, and NAME.tex."""
    csv, tex = (Path(folder, f"{table.name}.{kind}") for kind in ("csv", "tex"))
    write_csv(table.numbers.assign(**columns), csv)
    write_text(tex, latex(table))
    return [csv, tex]
