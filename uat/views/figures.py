"""A figure with its numbers, and the panels and text that all figures share.

Figures are plain `Figure` objects: no pyplot, no backend, and no lasting change to rcParams.
"""

import io
import math
import textwrap
import threading
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from uat.results.files import atomic
from uat.results.spreadsheet import write_csv
from uat.views.style import current_style, dress, em, is_styled, setting

# In ems, so that a larger font makes a larger figure.
_ALONE, _AMONG_OTHERS = (36, 26), (26.5, 21)  # a panel: three of the second span a wide page
_NARROWEST = 17  # panel, of those that share a width which the user chose
_LETTER = 0.66  # a wide one, with room to spare. Measuring the text would take another draw.

AnyArtist = TypeVar("AnyArtist", bound=Artist)

_RENDERING = threading.Lock()  # rc_context is process-wide while it lasts


@dataclass(frozen=True, eq=False)
class Plot:
    name: str  # of its files
    caption: str
    figure: Figure
    numbers: pd.DataFrame
    shows_rows: bool = True  # may show a data table's rows, so it is never uploaded with one
    # Ticks and fonts are made as it is drawn, which may be after a `style.context` has ended.
    style: dict[Any, Any] = field(default_factory=current_style, repr=False)

    @property
    def ems(self) -> float:
        """Its width over its font's size, from which a page can tell how large to show it."""
        return 72 * self.figure.get_figwidth() / self.style["font.size"]

    @cached_property
    def png(self) -> bytes:
        return self._render("png")

    @cached_property
    def pdf(self) -> bytes:
        return self._render("pdf", metadata={"CreationDate": None})

    def _render(self, kind: str, **options: Any) -> bytes:
        buffer = io.BytesIO()
        # Journals refuse matplotlib's default Type 3 fonts; 42 is TrueType.
        style: Any = self.style | {"pdf.fonttype": 42}
        with _RENDERING, matplotlib.rc_context(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            lay_out(self.figure)  # once: savefig would lay out and draw twice a file
            self.figure.set_layout_engine(None)
            self.figure.savefig(buffer, format=kind, **options)
        return buffer.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png, {"width": round(15 * self.ems)}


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
    """`panels` styled axes, row by row, each `size` inches. Four make a square, not 3 and 1.

    A style's `figure.figsize` sets the width, and as many panels as fit stand side by side.
    """
    columns = 2 if (panels, columns) == (4, 3) else min(columns, panels)
    width, height = size or em() * np.array(_ALONE if panels == 1 else _AMONG_OTHERS)
    if is_styled("figure.figsize"):
        whole, chosen = matplotlib.rcParams["figure.figsize"]
        columns = min(columns, max(int(whole / (_NARROWEST * em())), 1))
        shrunk = height * min(whole / columns / width, 1)
        width, height = whole / columns, max(chosen / math.ceil(panels / columns), shrunk)
        height = chosen if panels == 1 else height
    rows = math.ceil(panels / columns)
    figure = Figure((width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for index in range(panels, len(axes)):
        axes[index].remove()
        axes[index - columns].tick_params(labelbottom=True)
    for ax in axes[:panels]:
        dress(ax)
    return figure, axes[:panels]


def typeset(artist: AnyArtist) -> AnyArtist:
    """Its text may be the user's, which is no TeX, and may have signs that their font lacks."""
    for text in artist.findobj(Text):
        text.set_usetex(False)
        if not text.get_text().isascii() and "DejaVu Sans" not in text.get_fontfamily():
            text.set_fontfamily([*text.get_fontfamily(), "DejaVu Sans"])
    return artist


def lay_out(figure: Figure) -> None:
    if layout := typeset(figure).get_layout_engine():
        layout.execute(figure)


def letters_in(inches: float) -> int:
    return math.ceil(inches / (_LETTER * em()))


def plain(text: str, width: int = 60, lines: int = 2) -> str:
    """A user's text, wrapped, and with its dollars escaped so that it is not read as maths."""
    return textwrap.fill(text, width, max_lines=lines, placeholder="…").replace("$", r"\$")


def add_heading(figure: Figure, text: str) -> None:
    """In room of its own, or the panels would shrink and their lines run into a legend."""
    text = plain(text, letters_in(figure.get_figwidth()))
    heading = typeset(figure.suptitle(text, size=setting("axes.titlesize")))
    figure.set_figheight(
        figure.get_figheight() + heading.get_window_extent().height / figure.dpi + em() / 2
    )


def label(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    """Name the axes and the panel, in text that may be the user's."""
    figure = ax.figure.figure
    rows, columns = ax.get_subplotspec().get_geometry()[:2]  # type: ignore[union-attr]
    across, up = map(letters_in, figure.get_size_inches() / (columns, rows))
    ax.set_xlabel(plain(x, across))
    ax.set_ylabel(plain(y, up))
    text = "\n".join(plain(part, across, 3) for part in title.splitlines())
    ax.set_title(text, fontsize=setting("axes.titlesize"), y=1.0)  # so no tick need be measured
