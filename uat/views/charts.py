"""Charts, drawn by matplotlib."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from numpy.typing import ArrayLike

from uat.analysis.charts import Cells, Chart, Line, Style
from uat.views.figures import (
    COLORS,
    GREY,
    Legend,
    Plot,
    label,
    line_style,
    new_figure,
    place_legend,
)
from uat.views.log_axes import PLAIN_POWERS, log_x, log_y

MARKED: Style = {"marked": True}
DASHED: Style = {"linestyle": (0, (4, 1.5))}
TARGET: Style = {"color": "#C4C4C4", "linewidth": 4.0}
DOTS: Style = {"color": "#999999", "linestyle": "none", "marker": ".", "markersize": 3}
REFERENCE: Style = {"color": GREY, "linewidth": 1.0, "linestyle": (0, (6, 3))}

_ROLES: dict[str, Style] = {
    "target": {"color": "#AAAAAA", "linewidth": 3},
    "samples": {"color": COLORS[4]},
    "fit": {"color": COLORS[0], "linewidth": 1.2},
    "residual": {"color": COLORS[1], "linewidth": 1.2},
    "neuron": {"color": None, "linewidth": 1.2},  # each takes the next colour
}
_AS_DOTS: Style = {"linestyle": "none", "marker": "o", "markersize": 3, "mew": 0, "alpha": 0.7}
_LIGHTEST = 0.88  # of viridis, whose last yellows vanish on white


def level(name: str, x: ArrayLike, height: float, style: Style = REFERENCE) -> Line:
    return Line(name, [np.min(x), np.max(x)], [height, height], style)


def shades(count: int) -> list[Style]:
    """From light to dark, for lines that have an order."""
    return [{"color": c} for c in colormaps["viridis"](np.linspace(_LIGHTEST, 0, count)).tolist()]


def colour(index: int) -> Style:
    return {"color": COLORS[index % len(COLORS)]}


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
            _draw_cells(ax, chart.cells)
        for line in chart.lines:
            legend.setdefault(line.name, _draw_line(ax, line, order.get(line.name, 0)))
    if legend := {text: handle for text, handle in legend.items() if not text.startswith("_")}:
        place_legend(figure, axes, legend)
    return Plot(name, caption, figure, numbers_of(charts), shows_rows)


def numbers_of(charts: Sequence[Chart]) -> pd.DataFrame:
    parts = (pd.DataFrame({"panel": c.title, **part}) for c in charts for part in _columns(c))
    return pd.concat(parts, ignore_index=True)


def _columns(chart: Chart) -> Iterator[dict[str, ArrayLike]]:
    if cells := chart.cells:
        side = math.isqrt(len(cells.value))
        middles = (np.linspace(*ends, 2 * side + 1)[1::2] for ends in (cells.x, cells.y))
        x, y = map(np.ravel, np.meshgrid(*middles))
        yield {"line": cells.role, "x": x, "y": y, "value": cells.value}
    for line in chart.lines:
        name, rows = line.name.lstrip("_"), _rows(line)
        for count, y in enumerate(rows, 1):
            yield {"line": f"{name} {count}" if len(rows) > 1 else name, "x": _flat(line.x), "y": y}


def _set_axes(ax: Axes, chart: Chart) -> None:
    label(ax, chart.x_name, chart.y_name, chart.title)
    ax.ticklabel_format(scilimits=PLAIN_POWERS)
    ax.set_prop_cycle(color=COLORS)
    if chart.cells:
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
        log_y(ax, np.concatenate([_flat(line.y) for line in chart.lines]))


def _draw_line(ax: Axes, line: Line, index: int) -> Artist:
    style = dict(line.style or {})
    kind, role, marked = (style.pop(key, "") for key in ("kind", "role", "marked"))
    usual = line_style(index) | ({} if marked else {"marker": ""}) | _ROLES.get(role, {})
    style = usual | (_AS_DOTS if kind == "dots" else {}) | style
    if kind == "bars":
        return ax.bar(line.x, line.y, color=style["color"])[0]
    return ax.plot(_flat(line.x), _rows(line).T, **style)[0]


def _draw_cells(ax: Axes, cells: Cells) -> None:
    image = ax.imshow(
        cells.value.reshape(math.isqrt(len(cells.value)), -1),
        "RdBu_r" if cells.role == "residual" else "viridis",
        clim=cells.scale,
        extent=(*cells.x, *cells.y),
        origin="lower",
        aspect="auto",
    )
    ax.figure.colorbar(image, ax=ax).ax.tick_params(labelsize=9)
    ax.grid(False)


def _rows(line: Line) -> np.ndarray:
    return _flat(line.y).reshape(-1, np.size(line.x)) if np.size(line.x) else np.empty((1, 0))


def _flat(values: ArrayLike) -> np.ndarray:
    return np.ravel(np.asarray(values, float))
