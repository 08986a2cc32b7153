"""A figure with its numbers, and the look that all figures share.

Figures are plain `Figure` objects: no pyplot, no backend, and no lasting change to rcParams.
"""

import io
import math
import textwrap
import threading
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from uat.results.files import atomic
from uat.results.spreadsheet import write_csv

# Okabe and Ito's colour-blind safe palette, less its yellow, which vanishes on white.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "*", "<", ">", "h")
DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1.2, 1.2)), (0, (8, 2)))
GREY = "#666666"
DPI = 200  # sharp in print and on a dense screen
MOST_INSIDE = 8  # entries of a legend that may still find room inside its panel

# In inches.
_ALONE, _AMONG_OTHERS = (6.0, 4.0), (3.7, 2.9)  # a panel: three of the second span a wide page
_CLEARANCE = 0.15  # between a legend and any line, since the layout still moves both
# What fits in an inch at the sizes used here. Measuring the text would take another draw.
_LETTERS_AN_INCH, _ENTRIES_AN_INCH = 9.5, 5.4
_LEGEND_LETTERS = 40  # in a line of a legend, which would otherwise outgrow its panel

Legend = dict[str, Any]  # the handle for each text

_RENDERING = threading.Lock()  # rc_context is process-wide while it lasts


@dataclass(frozen=True, eq=False)
class Plot:
    name: str  # of its files
    caption: str
    figure: Figure
    numbers: pd.DataFrame
    shows_rows: bool = True  # may show a data table's rows, so it is never uploaded with one

    @cached_property
    def png(self) -> bytes:
        return self._render("png", dpi=DPI)

    @cached_property
    def pdf(self) -> bytes:
        return self._render("pdf", dpi=DPI, metadata={"CreationDate": None})

    def _render(self, kind: str, **options: Any) -> bytes:
        buffer = io.BytesIO()
        # Journals refuse matplotlib's default Type 3 fonts; 42 is TrueType.
        with _RENDERING, matplotlib.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            if layout := self.figure.get_layout_engine():
                layout.execute(self.figure)  # once: savefig would lay out and draw twice a file
                self.figure.set_layout_engine(None)
            self.figure.savefig(buffer, format=kind, **options)
        return buffer.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png, {"width": round(100 * self.figure.get_figwidth())}


def save(plot: Plot, folder: Path) -> list[Path]:
    """Write NAME.png, NAME.pdf and the numbers as NAME.csv."""
    paths = [Path(folder, f"{plot.name}.{kind}") for kind in ("png", "pdf", "csv")]
    for path, content in zip(paths, (plot.png, plot.pdf), strict=False):
        with atomic(path) as file:
            file.write(content)
    write_csv(plot.numbers, paths[2])
    return paths


def new_figure(
    panels: int = 1,
    columns: int = 3,
    size: tuple[float, float] | None = None,
    **sharing: Any,
) -> tuple[Figure, list[Axes]]:
    """`panels` styled axes, row by row, each `size` inches. Four make a square, not 3 and 1."""
    columns = 2 if (panels, columns) == (4, 3) else min(columns, panels)
    rows = math.ceil(panels / columns)
    width, height = size or (_ALONE if panels == 1 else _AMONG_OTHERS)
    figure = Figure((width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for index in range(panels, len(axes)):
        axes[index].remove()
        axes[index - columns].tick_params(labelbottom=True)
    for ax in axes[:panels]:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=9)
        ax.grid(color="#E6E6E6", linewidth=0.6)
        ax.set_axisbelow(True)
    return figure, axes[:panels]


def line_style(index: int) -> dict[str, Any]:
    """Keywords for `plot`. Colour and marker together tell 70 curves apart."""
    return {
        "color": COLORS[index % len(COLORS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index // len(COLORS) % len(DASHES)],
        "markersize": 4,
        "linewidth": 1.5,
    }


def plain(text: str, width: int = 60, lines: int = 2) -> str:
    """A user's text, wrapped, and with its dollars escaped so that it is not read as maths."""
    return textwrap.fill(text, width, max_lines=lines, placeholder="…").replace("$", r"\$")


def label(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    """Name the axes and the panel, in text that may be the user's."""
    figure = ax.figure.figure
    rows, columns = ax.get_subplotspec().get_geometry()[:2]  # type: ignore[union-attr]
    across, up = np.ceil(_LETTERS_AN_INCH * figure.get_size_inches() / (columns, rows)).astype(int)
    ax.set_xlabel(plain(x, across))
    ax.set_ylabel(plain(y, up))
    ax.set_title(plain(title, across, 3), fontsize=10, y=1.0)  # a fixed y saves measuring the ticks


def place_legend(figure: Figure, axes: list[Axes], legend: Legend, note: str = "") -> None:
    """Inside a lone panel if it covers no line there, else in a margin added on the right."""
    handles, texts = list(legend.values()), [plain(text, _LEGEND_LETTERS) for text in legend]
    options: dict[str, Any] = {"fontsize": 9, "handlelength": 2.6, "labelspacing": 0.35}
    options |= {"frameon": False, "title": note or None, "title_fontsize": 8}
    if len(axes) == 1 and len(texts) <= MOST_INSIDE:
        axes[0].autoscale_view()  # or the lines are not yet where they will be drawn
        inside = axes[0].legend(handles, texts, loc="best", **options)
        box = inside.get_window_extent().padded(_CLEARANCE * figure.dpi)
        paths = (line.get_transform().transform_path(line.get_path()) for line in axes[0].lines)
        if not any(path.intersects_bbox(box, filled=False) for path in paths):
            return
        inside.remove()
    lines = sum(text.count("\n") + 1 for text in texts) + bool(note)
    columns = math.ceil(lines / (_ENTRIES_AN_INCH * figure.get_figheight() - 1))
    margin = figure.legend(handles, texts, loc="outside right center", ncols=columns, **options)
    figure.set_figwidth(figure.get_figwidth() + margin.get_window_extent().width / figure.dpi)
