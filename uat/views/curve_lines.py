"""One curve on an axis: its median over seeds, the band around it, and its best seed."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from uat.analysis.panels import Panel, lead_name
from uat.views.legends import Legend
from uat.views.log_axes import drawable
from uat.views.style import DASHES, GREY, colors, line_style

ERRORS = ["best", "median", "lower_quartile", "upper_quartile"]
_BEST: dict[str, Any] = {"linestyle": (0, (1, 1.5)), "linewidth": 1.1}
CROSS_VALIDATED = "cross-validated ± SE"
_BARS: dict[str, Any] = {"fmt": "o", "markersize": 2.5, "elinewidth": 0.9, "alpha": 0.55}
_ALL_MARKED = 40  # points; on a longer curve, the markers of the widest would merge
_MARKERS_ACROSS = 30  # that fit side by side in a panel


def draw_bands(
    ax: Axes, rows: pd.DataFrame, style: dict[str, Any], size: str = "neurons"
) -> Line2D:
    """One curve's rows of `summaries.bands`."""
    x = rows[size].to_numpy(float)
    best, median, low, high = drawable(rows[ERRORS]).T
    if (rows["seeds"] > 1).any():
        color, alone = style["color"], _isolated(median)
        ax.fill_between(x, low, high, color=color, alpha=0.18, linewidth=0)
        ax.vlines(x[alone], low[alone], high[alone], color=color, alpha=0.3, linewidth=7)
        ax.plot(x, best, color=color, marker="_", markevery=alone, **_BEST)
    if "validation_se" in rows:
        errors = rows["best_validation"].where(rows["validation_se"] > 0)
        ax.errorbar(x, errors, rows["validation_se"], color=style["color"], **_BARS)
    return ax.plot(x, median, markevery=_marked(x, median), **style)[0]


def _isolated(y: np.ndarray) -> np.ndarray:
    """The points that no line reaches: a single width, or one between diverged ones."""
    there = np.pad(np.isfinite(y), 1)
    return there[1:-1] & ~there[:-2] & ~there[2:]


def _marked(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Every point of a short curve; on a long one, as many as fit on a log axis."""
    slots = np.floor(_MARKERS_ACROSS * np.log(x / x[0]) / max(np.log(x[-1] / x[0]), 1e-9))
    return (np.diff(slots, prepend=-1) > 0) | _isolated(y) | (len(x) <= _ALL_MARKED)


def curve_styles(panels: list[Panel]) -> dict[str, dict[str, Any]]:
    """By label. Where there are few of each, colour is the activation and dashes are the rest."""
    names = {n: lead_name(c) for panel in panels for n, c in panel.labelled()}
    leads = list(dict.fromkeys(names.values()))
    variants = list(dict.fromkeys(name.removeprefix(names[name]) for name in names))
    if not (1 < len(leads) <= len(colors()) and 1 < len(variants) <= len(DASHES)):
        return {name: line_style(index) for index, name in enumerate(names)}
    styles = {}
    for name, lead in names.items():
        variant = variants.index(name.removeprefix(lead))
        color = colors()[leads.index(lead)]
        styles[name] = line_style(variant) | {"color": color, "linestyle": DASHES[variant]}
    return styles


def bar_ends(table: pd.DataFrame) -> np.ndarray:
    """Those of the standard errors, if there are any."""
    if "validation_se" not in table:
        return np.zeros(0)
    errors, spread = table[["best_validation", "validation_se"]].dropna().to_numpy(float).T
    return np.r_[errors - spread, errors + spread]


def bar_keys(table: pd.DataFrame) -> Legend:
    bar = Line2D([], [], color=GREY, marker="|", markersize=9, linestyle="")
    dot = Line2D([], [], color=GREY, marker="o", markersize=_BARS["markersize"], linestyle="")
    return {CROSS_VALIDATED: (bar, dot)} if len(bar_ends(table)) else {}


def seed_keys(table: pd.DataFrame, size: str) -> Legend:
    if not (table["seeds"] > 1).any():
        return {}
    band = Patch(color=GREY, alpha=0.25, linewidth=0)
    best = _BEST if table[size].nunique() > 1 else {"marker": "_", "linestyle": ""}
    return {
        "median, quartiles": (band, Line2D([], [], color=GREY)),
        "best seed": Line2D([], [], color=GREY, **best),
    }
