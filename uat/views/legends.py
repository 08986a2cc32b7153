"""Keeping lines in sight: clear of the legend, and out from under each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend as Box
from matplotlib.lines import Line2D

from uat.views.figures import lay_out, letters_in, plain, typeset
from uat.views.style import em, is_styled, setting

Legend = dict[str, Any]  # the handle for each text

MOST_INSIDE = 8  # entries of a legend that may still find room inside its panel
_LETTERS = 40  # in a line of a legend
_HANDLE = 0.15  # of a narrow figure's width
_CLEARANCE = 0.4  # ems between a legend and any line
_MOST_TAKEN = 0.3  # of a height that the user chose; a longer legend makes the figure taller
_PLACES: Any = ("upper right", "lower left", "upper left", "lower right", "center right")
_OPTIONS = ("frameon", "handlelength", "labelspacing", "columnspacing")

_TOUCHING = 0.006  # of the axis's height: about a line's width
_COVERED = 0.75  # of its points. Lines that share only their flat ends can be told apart.
_MOST_LAYERS = 3  # beyond these, a wider line would hide its neighbours in turn


def place_legend(figure: Figure, axes: list[Axes], legend: Legend, note: str = "") -> None:
    """Inside a lone panel if it covers nothing there, else underneath. The width stays."""
    letters = min(_LETTERS, letters_in((1 - _HANDLE) * figure.get_figwidth()))
    entries = list(legend.values()), [plain(text, letters) for text in legend]
    options = {key: setting(f"legend.{key}") for key in _OPTIONS}
    options |= {"title": plain(note, letters) or None, "title_fontsize": "small"}
    if len(axes) == 1 and len(legend) <= MOST_INSIDE:
        lay_out(figure)  # or the lines are not yet where they will be drawn
        for place in _PLACES:
            inside = typeset(axes[0].legend(*entries, loc=place, **options))
            inside.set_in_layout(False)
            if _is_clear(inside, axes[0]):
                return
            inside.remove()

    def underneath(columns: int) -> Box:
        return typeset(
            figure.legend(*entries, loc="outside lower center", ncols=columns, **options)
        )

    box = underneath(1)
    fitting = int(figure.bbox.width / box.get_window_extent().width)
    for columns in range(min(len(legend), 2 * fitting + 1), 0, -1):  # not all are the widest
        box.remove()
        if (box := underneath(columns)).get_window_extent().width < figure.bbox.width:
            break
    height, taken = figure.get_figheight(), box.get_window_extent().height / figure.dpi
    if not is_styled("figure.figsize") or taken > _MOST_TAKEN * height:
        figure.set_figheight(height + taken)


def _is_clear(legend: Box, ax: Axes) -> bool:
    extent = legend.get_window_extent()
    box = extent.padded(_CLEARANCE * em() * ax.figure.dpi)
    lines = (line.get_transform().transform_path(line.get_path()) for line in ax.lines)
    bands = (ax.transData.transform_path(p) for band in ax.collections for p in band.get_paths())
    return (
        ax.bbox.count_contains(extent.corners()) == 4
        and not any(path.intersects_bbox(box, filled=False) for path in lines)
        and not any(path.intersects_bbox(box) for path in bands)
    )


def uncover(ax: Axes, lines: Sequence[Line2D]) -> None:
    """Widen each line that later ones cover for most of its length, so that it shows as a rim."""
    ax.autoscale_view()
    to_shares = ax.transData + ax.transAxes.inverted()
    points = [to_shares.transform(line.get_xydata()) for line in lines]
    points = [it[np.isfinite(it).all(axis=1)] for it in points]
    for index, line in enumerate(lines):
        layers = min(sum(_covers(it, points[index]) for it in points[index + 1 :]), _MOST_LAYERS)
        rim = 1.6 * layers * line.get_linewidth()
        line.set(linewidth=line.get_linewidth() + rim, markersize=line.get_markersize() + rim)


def _covers(upper: np.ndarray, lower: np.ndarray) -> bool:
    if not (len(upper) and len(lower)):
        return False
    heights = np.interp(lower[:, 0], upper[:, 0], upper[:, 1], left=np.nan, right=np.nan)
    return np.mean(np.abs(heights - lower[:, 1]) < _TOUCHING) > _COVERED
