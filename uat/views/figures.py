"""A figure with its numbers, and the panels and text that all figures share.

They follow the user's matplotlib style, with this project's look where it says nothing.
They are plain `Figure` objects: no pyplot, no backend, and no lasting change to rcParams.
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
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from uat.results.files import atomic, write_csv

# Okabe and Ito's colour-blind safe palette, less its yellow, which vanishes on white.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "*", "<", ">", "h")
DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1.2, 1.2)), (0, (8, 2)))
GREY = "#666666"

_OWN: dict[str, Any] = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.titlesize": "medium",
    "legend.frameon": False,
    "legend.handlelength": 2.6,  # shows a whole pattern of dashes
    "legend.labelspacing": 0.3,
    "legend.columnspacing": 1.2,
    "lines.markersize": 4,
    "savefig.dpi": 200,  # sharp in print and on a dense screen
}
# In ems, so that a larger font makes a larger figure.
_ALONE, _AMONG_OTHERS = (36, 26), (26.5, 21)  # a panel: three of the second span a wide page
_NARROWEST = 17  # panel, of those that share a width which the user chose
_LETTER = 0.66  # a wide one, with room to spare. Measuring the text would take another draw.
AnyArtist = TypeVar("AnyArtist", bound=Artist)
_RENDERING = threading.Lock()  # rc_context is process-wide while it lasts


def is_styled(*prefixes: str) -> bool:
    """Whether the user has changed any key of rcParams that starts with one of these."""
    keys = (key for key in matplotlib.rcParamsDefault if key.startswith(prefixes))
    return any(rcParams[key] != matplotlib.rcParamsDefault[key] for key in keys)


def setting(key: Any) -> Any:
    return rcParams[key] if is_styled(key) else _OWN[key]


def current_style() -> dict[Any, Any]:
    """To ask for the backend would load pyplot."""
    style = {key: rcParams[key] for key in matplotlib.rcParamsDefault if key != "backend"}
    return style | {"savefig.dpi": setting("savefig.dpi")}


def em() -> float:
    """The font's size in inches."""
    return rcParams["font.size"] / 72


def colors() -> list[Any]:
    return setting("axes.prop_cycle").by_key().get("color", COLORS)


def line_width(usual: float) -> float:
    """In proportion to the style's."""
    return usual * rcParams["lines.linewidth"] / matplotlib.rcParamsDefault["lines.linewidth"]


def line_style(index: int) -> dict[str, Any]:
    """Keywords for `plot`. Colour and marker together tell 70 curves apart."""
    palette = colors()
    return {
        "color": palette[index % len(palette)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index // len(palette) % len(DASHES)],
        "markersize": setting("lines.markersize"),
    }


def _style_axes(ax: Axes) -> None:
    """A style of axes is taken whole, as it may well want matplotlib's box and no grid."""
    ax.set_prop_cycle(color=colors())
    if not is_styled("axes.", "grid."):
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#E6E6E6", linewidth=0.6)
        ax.set_axisbelow(True)


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure with its numbers. Edit `figure` before it is first shown or saved.

    Args:
        name: That of its files.
        caption: What the report writes under it.
        figure: The matplotlib figure.
        numbers: What it draws, which is saved as CSV.
        shows_rows: Whether it may show a data table's rows. It is then never uploaded with one.
        style: The rcParams to render with, as that may be after a `style.context` has ended.
    """

    name: str
    caption: str
    figure: Figure
    numbers: pd.DataFrame
    shows_rows: bool = True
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


def save(plot: Plot, folder: str | Path) -> list[Path]:
    """Write NAME.png, NAME.pdf and the numbers as NAME.csv, and return their paths.

    Args:
        plot: What a figure function returned.
        folder: Made if it is missing.
    """
    paths = [Path(folder, f"{plot.name}.{kind}") for kind in ("png", "pdf", "csv")]
    for path, content in zip(paths, (plot.png, plot.pdf), strict=False):
        with atomic(path) as file:
            file.write(content)
    write_csv(plot.numbers, paths[2])
    return paths


def panel_grid(
    panels: int, columns: int, size: tuple[float, float] | None
) -> tuple[int, float, float]:
    """The columns of panels, and the inches of each. Four make a square, not 3 and 1.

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
    return columns, width, height


def new_figure(
    panels: int, columns: int, size: tuple[float, float] | None
) -> tuple[Figure, list[Axes]]:
    """`panels` styled axes, row by row, each `size` inches."""
    columns, width, height = panel_grid(panels, columns, size)
    rows = math.ceil(panels / columns)
    figure = Figure((width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for ax in axes[panels:]:
        ax.remove()
    for ax in axes[:panels]:
        _style_axes(ax)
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


def characters_in(inches: float) -> int:
    return math.ceil(inches / (_LETTER * em()))


def plain(text: str, width: int = 60, lines: int = 2) -> str:
    """A user's text, wrapped, and with its dollars escaped so that it is not read as maths."""
    return textwrap.fill(text, width, max_lines=lines, placeholder="…").replace("$", r"\$")


def add_heading(figure: Figure, text: str) -> None:
    """In room of its own, or the panels would shrink and their lines run into a legend."""
    text = plain(text, characters_in(figure.get_figwidth()))
    heading = typeset(figure.suptitle(text, size=setting("axes.titlesize")))
    figure.set_figheight(
        figure.get_figheight() + heading.get_window_extent().height / figure.dpi + em() / 2
    )


def letters_across(ax: Axes, axis: int = 0) -> int:
    """Those that fit across its panel, or with `axis` 1 up its side."""
    grid: Any = ax.get_gridspec()
    return characters_in(ax.figure.figure.get_size_inches()[axis] / (grid.ncols, grid.nrows)[axis])


def label(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    """Name the axes and the panel, in text that may be the user's."""
    across = letters_across(ax)
    ax.set_xlabel(plain(x, across, 3))
    ax.set_ylabel(plain(y, letters_across(ax, 1), 4))
    text = "\n".join(plain(part, across, 3) for part in title.splitlines())
    ax.set_title(text, fontsize=setting("axes.titlesize"), y=1.0)  # so no tick need be measured
