"""The user's matplotlib style, with this project's look where it says nothing."""

from typing import Any

import matplotlib
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.rcsetup import cycler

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


def dress(ax: Axes) -> None:
    """A style of axes is taken whole, as it may well want matplotlib's box and no grid."""
    ax.set_prop_cycle(color=colors())
    if not is_styled("axes.", "grid."):
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#E6E6E6", linewidth=0.6)
        ax.set_axisbelow(True)
