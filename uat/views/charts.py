"""Charts, drawn by matplotlib."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from uat.analysis.charts import Cells, Chart, Line, Style, grid_lines
from uat.views.figures import Plot, label, new_figure
from uat.views.legends import Legend, place_legend, uncover
from uat.views.log_axes import MOST_WIDE_TICKS, PLAIN_POWERS, log_x, log_y, tick
from uat.views.style import GREY, line_style, line_width

MARKED: Style = {"marked": True}
DASHED: Style = {"linestyle": (0, (4, 1.5))}
TARGET: Style = {"color": "#C4C4C4", "linewidth": 4.0}
DOTS: Style = {"color": "#999999", "linestyle": "none", "marker": ".", "markersize": 3}
REFERENCE: Style = {"color": GREY, "linewidth": 1.0, "linestyle": (0, (6, 3))}

_ROLES: dict[str, Style] = {
    "target": {"color": "#AAAAAA", "linewidth": 3},
    "fit": {"linewidth": 1.2},
    "residual": {"linewidth": 1.2},
    "neuron": {"color": None, "linewidth": 1.2},  # each takes the next colour
}
_ROLE_COLOURS = {"fit": 0, "residual": 1, "samples": 4}
_KINDS: dict[str, Style] = {
    "dots": {"linestyle": "none", "marker": "o", "markersize": 3, "mew": 0, "alpha": 0.7},
    "ring": {"linestyle": "none", "marker": "o", "markersize": 8, "mfc": "none", "clip_on": False}
    | {"path_effects": [withStroke(linewidth=2.5, foreground="white")]},  # shows on a dark map
}
_LIGHTEST = 0.88  # of viridis, whose last yellows vanish on white


def level(name: str, x: ArrayLike, height: float, style: Style = REFERENCE) -> Line:
    return Line(name, [np.min(x), np.max(x)], [height, height], style)


def shades(count: int) -> list[Style]:
    """From light to dark, for lines that have an order."""
    return [{"color": c} for c in colormaps["viridis"](np.linspace(_LIGHTEST, 0, count)).tolist()]


def colour(index: int) -> Style:
    return {"color": line_style(index)["color"]}


def ink() -> Style:
    return {"color": rcParams["text.color"]}


def chart_plot(
    name: str, caption: str, charts: Sequence[Chart], columns: int = 3, shows_rows: bool = True
) -> Plot:
    figure, axes = new_figure(len(charts), columns)
    lines = [line for chart in charts for line in chart.lines]
    uncoloured = (line.name for line in lines if not {"color", "role"} & set(line.style or {}))
    order = {text: index for index, text in enumerate(dict.fromkeys(uncoloured))}
    legend: Legend = {}
    for ax, chart in zip(axes, charts, strict=True):
        _set_axes(ax, chart)
        if chart.cells:
            _draw_cells(ax, chart, chart.cells)
        drawn: Legend = {}
        for line in chart.lines:
            drawn.setdefault(line.name, _draw_line(ax, line, order.get(line.name, 0)))
        uncover(ax, [line for name, line in drawn.items() if name in order])
        legend |= {name: handle for name, handle in drawn.items() if name not in legend}
    if legend := {text: handle for text, handle in legend.items() if not text.startswith("_")}:
        place_legend(figure, axes, legend)
    return Plot(name, caption, figure, numbers_of(charts), shows_rows)


def numbers_of(charts: Sequence[Chart]) -> pd.DataFrame:
    parts = (pd.DataFrame({"panel": c.title, **part}) for c in charts for part in _columns(c))
    return pd.concat(parts, ignore_index=True)


def _columns(chart: Chart) -> Iterator[dict[str, ArrayLike]]:
    if cells := chart.cells:
        side = math.isqrt(len(cells.value))
        middles = (lines[1::2] for lines in grid_lines(chart, 2 * side + 1))
        x, y = map(np.ravel, np.meshgrid(*middles))
        yield {"line": cells.role, "x": x, "y": y, "value": cells.value}
    for line in chart.lines:
        name, rows = line.name.lstrip("_"), _rows(line)
        for count, y in enumerate(rows, 1):
            yield {"line": f"{name} {count}" if len(rows) > 1 else name, "x": _flat(line.x), "y": y}


def _set_axes(ax: Axes, chart: Chart) -> None:
    label(ax, chart.x_name, chart.y_name, f"{chart.title}\n{chart.note}".strip())
    ax.ticklabel_format(scilimits=PLAIN_POWERS)
    if cells := chart.cells:
        for name, axis, ends in (("x", ax.xaxis, cells.x), ("y", ax.yaxis, cells.y)):
            if name in chart.log:
                ax.set(**{f"{name}scale": "log", f"{name}lim": ends})
                tick(axis, *ends, MOST_WIDE_TICKS)
        return
    x = np.concatenate([[], *(_flat(line.x) for line in chart.lines)])
    if "x" in chart.log:
        log_x(ax, x)
    elif chart.x_is_time:
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif (x == x.round()).all():  # steps, widths or neurons
        ax.locator_params("x", integer=True, min_n_ticks=1)
    if "y" in chart.log:
        log_y(ax, np.concatenate([[], *(_flat(line.y) for line in chart.lines)]))


def _draw_line(ax: Axes, line: Line, index: int) -> Any:
    style = dict(line.style or {})
    kind, role, marked = (style.pop(key, "") for key in ("kind", "role", "marked"))
    usual = line_style(index) | ({} if marked else {"marker": ""})
    if role:
        usual |= colour(_ROLE_COLOURS[role]) if role in _ROLE_COLOURS else ink()
    style = usual | _ROLES.get(role, {}) | _KINDS.get(kind, {}) | style
    if "linewidth" in style:
        style["linewidth"] = line_width(style["linewidth"])
    if kind == "bars":
        return ax.bar(line.x, line.y, color=style["color"])[0]
    return ax.plot(_flat(line.x), _rows(line).T, **style)[0]


def _draw_cells(ax: Axes, chart: Chart, cells: Cells) -> None:
    values = cells.value.reshape(math.isqrt(len(cells.value)), -1)
    colours: Style = {
        "cmap": "RdBu_r" if cells.role == "residual" else "viridis",
        "norm": (LogNorm if cells.is_log else Normalize)(*cells.scale),
    }
    image: Any
    if chart.log:  # an image's cells are even in the data, not on the page
        edges = grid_lines(chart, len(values) + 1)
        image = ax.pcolormesh(*edges, values, rasterized=True, **colours)
    else:
        extent = (*cells.x, *cells.y)
        image = ax.imshow(values, extent=extent, origin="lower", aspect="auto", **colours)
    bar = ax.figure.colorbar(image, ax=ax)
    if cells.is_log:
        tick(bar.ax.yaxis, *bar.ax.get_ylim())
    ax.grid(False)
    ax.set_autoscale_on(False)  # or a mark on the edge would add a margin


def _rows(line: Line) -> np.ndarray:
    return _flat(line.y).reshape(-1, np.size(line.x)) if np.size(line.x) else np.empty((1, 0))


def _flat(values: ArrayLike) -> np.ndarray:
    return np.ravel(np.asarray(values, float))
