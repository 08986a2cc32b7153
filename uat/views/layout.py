"""Logarithmic axes that read well at any span, and legends that keep every line in sight."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.legend import Legend as Box
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from uat.analysis.wording import superscript
from uat.views.figures import characters_in, em, is_styled, lay_out, plain, setting, typeset

Legend = dict[str, Any]  # the handle for each text

PLAIN_POWERS = (-3, 5)  # beyond these powers of ten, a tick written in full is too long
_MOST_TICKS = 8  # that fit across a small panel
MOST_WIDE_TICKS = 6  # the same, with labels such as 0.001
_MOST_COUNT = 1e7  # a longer label would touch the next
_MARGIN = 0.04  # of the span, so that no marker is cut
_LONE_MARGIN = 1.25  # a factor, where the values are too close to have a span
_LEAST_SPAN = 1e-3  # relative: six digits still tell its ticks apart
_ZERO_GAP = 0.07  # of the span, between an exact zero and the rest
_LIMITS = (1e-250, 1e250)  # leaves room for the margins in a float
_FONTS = ("font.family", "font.sans-serif")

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


def log_x(ax: Axes, places: ArrayLike) -> None:
    """A log axis that spans these values. Counts are written in full."""
    values = np.unique(drawable(places))
    values = values[values >= 0]
    are_counts = bool((values == values.round()).all() and values.max() < _MOST_COUNT)
    _log_axis(ax, "x", values, _MOST_TICKS if are_counts else MOST_WIDE_TICKS, are_counts)
    if are_counts:
        ax.xaxis.set_major_formatter("{x:,.0f}")
    if len(values) == 1:
        ax.set_xticks(values)


def log_y(ax: Axes, errors: ArrayLike) -> None:
    """A log axis that spans these errors."""
    _log_axis(ax, "y", drawable(errors), _MOST_TICKS, False)


def _log_axis(ax: Axes, name: str, values: np.ndarray, most: int, integer: bool) -> None:
    """An exact zero has a tick of its own, beyond a dotted rule."""
    axis, set_scale, rule = {
        "x": (ax.xaxis, ax.set_xscale, ax.axvline),
        "y": (ax.yaxis, ax.set_yscale, ax.axhline),
    }[name]
    positive = values[values > 0]
    low, high = padded(positive) if len(positive) else (1.0, 10.0)
    if has_zero := (values == 0).any():
        set_scale("symlog", linthresh=low, linscale=_ZERO_GAP * _decades(low, high))
        rule(low, color="#999999", linewidth=0.6, linestyle=(0, (2, 3)))
    else:
        set_scale("log")
    ax.set(**{f"{name}lim": (-low if has_zero else low, high)})
    tick(axis, low, high, most, integer)
    axis.set_ticks([0.0] * int(has_zero) + (list(axis.get_ticklocs()) if len(positive) else []))


def drawable(errors: ArrayLike) -> np.ndarray:
    """Within the reach of an axis. An infinite error is a gap in its line."""
    values = np.asarray(errors, float)
    return np.select([values == 0, np.isfinite(values)], [0, values.clip(*_LIMITS)], np.nan)


def tick(
    axis: Axis, low: float, high: float, most: int = _MOST_TICKS, integer: bool = False
) -> None:
    """Even steps within a decade, then 1, 2, 5 while those fit, then powers of ten."""
    decades = _decades(low, high)
    even = MaxNLocator(most, steps=[1, 2, 5, 10], integer=integer)
    logarithmic = LogLocator(subs=(1, 2, 5) if 3 * decades <= most else (1,), numticks=most)
    with np.errstate(over="ignore"):  # locators go a step beyond each end
        ticks = np.array((even if decades < 1 else logarithmic).tick_values(low, high))
    ticks = ticks[(low <= ticks) & (ticks <= high)]
    is_plain = all(PLAIN_POWERS[0] <= math.log10(at) < PLAIN_POWERS[1] for at in ticks)
    axis.set_ticks(ticks)
    text = "{:g}".format if is_plain else partial(_power, in_maths=is_styled(*_FONTS))
    axis.set_major_formatter(FuncFormatter(lambda at, _: text(at)))
    axis.set_minor_locator(NullLocator())


def _power(value: float, in_maths: bool) -> str:
    """Mathtext is slow to start, but few fonts other than matplotlib's have every superscript."""
    digits, power = f"{value:.5e}".split("e")
    exponent = str(int(power))
    raised = rf"$\mathdefault{{^{{{exponent}}}}}$" if in_maths else superscript(exponent)
    return f"{float(digits):g}×10{raised}".removeprefix("1×") if value else "0"


def _decades(low: float, high: float) -> float:
    return math.log10(high) - math.log10(low)


def padded(values: np.ndarray) -> tuple[float, float]:
    """The ends of an axis for these positive values."""
    low, high = values.min(), values.max()
    has_span = high > low * (1 + _LEAST_SPAN)
    factor = 10 ** (_MARGIN * _decades(low, high)) if has_span else _LONE_MARGIN
    return low / factor, high * factor


def place_legend(figure: Figure, axes: list[Axes], legend: Legend, note: str = "") -> None:
    """Inside a lone panel if it covers nothing there, else underneath. The width stays."""
    letters = min(_LETTERS, characters_in((1 - _HANDLE) * figure.get_figwidth()))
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


def widen_covered(ax: Axes, lines: Sequence[Line2D]) -> None:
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
