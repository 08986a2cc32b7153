"""Charts, drawn by matplotlib.

Besides the slider's kinds of line, a figure has these:

    band        `y` is two rows, with the area between them shaded
    error_bars  `y` is a row of values and a row of their errors
    rule        across the whole panel, at the one value that `x` or `y` holds
    text        the line's name, beside its one point

A line with no points is a key: it stands in the legend alone, after the others. A `label` in
its style lists a line whose name, being the user's, may start with _.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from uat.analysis.charts import Cells, Chart, Line, Style, grid_lines
from uat.views.figures import (
    GREY,
    Plot,
    em,
    label,
    letters_across,
    line_style,
    line_width,
    new_figure,
    plain,
)
from uat.views.layout import (
    MOST_WIDE_TICKS,
    PLAIN_POWERS,
    Legend,
    log_x,
    log_y,
    place_legend,
    tick,
    widen_covered,
)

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
    "error_bars": {"linestyle": "none", "marker": "o", "markersize": 2.5, "alpha": 0.55}
    | {"elinewidth": 0.9},
}
_MARGIN = 0.05  # of a linear span, as matplotlib leaves
_LABEL_LETTERS = 30
LABEL_SHARE = 0.55  # of a panel's letters, the most that the names of its rows may take
_ROW, _TITLE_AND_AXIS = 1.4, 7  # ems of height
_BAR = 5  # ems of height, for a shared colour bar with its text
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
    name: str,
    caption: str,
    charts: Sequence[Chart],
    columns: int = 3,
    shows_rows: bool = True,
    *,
    numbers: pd.DataFrame | None = None,
    size: tuple[float, float] | None = None,
    legend_title: str = "",
    has_lead: bool = False,
) -> Plot:
    """A panel for each chart, of `size` inches, and one legend. `numbers` are by default those
    that are drawn. With `has_lead`, the first chart is large and the rest are stacked beside it."""
    figure, axes = new_figure(len(charts), columns, size)
    if has_lead:
        grid = figure.add_gridspec(len(axes) - 1, 2, width_ratios=(2.3, 1))
        for row, ax in enumerate(axes, -1):
            ax.set_subplotspec(grid[:, 0] if row < 0 else grid[row, 1])
    _name_rows(figure, axes, charts)
    lines = [line for chart in charts for line in chart.lines]
    uncoloured = (line.name for line in lines if not {"color", "role"} & set(line.style or {}))
    order = {text: index for index, text in enumerate(dict.fromkeys(uncoloured))}
    legend: Legend = {}
    keys: Legend = {}
    for ax, chart in zip(axes, charts, strict=True):
        _set_axes(ax, chart)
        if chart.cells:
            _draw_cells(ax, chart, chart.cells)
        curves: Legend = {}
        for line in chart.lines:
            style = line.style or {}
            artists = _draw_line(ax, line, order.get(line.name, 0))
            is_key = not np.size(line.x) + np.size(line.y)
            if is_key:
                for artist in artists:
                    artist.remove()
            elif line.name in order or style.get("marked"):
                curves.setdefault(line.name, artists[0])
            if "label" in style or not (line.name.startswith("_") or style.get("kind") == "text"):
                handle = tuple(artists) if style.get("kind") == "band" else artists[0]
                (keys if is_key else legend).setdefault(line.name, handle)
        widen_covered(ax, [it for it in curves.values() if isinstance(it, Line2D)])
    if shared := [chart.cells for chart in charts if chart.cells and chart.cells.name]:
        _shared_bar(figure, axes, shared[0])
    if legend := legend | {text: key for text, key in keys.items() if text not in legend}:
        place_legend(figure, axes, legend, legend_title)
    numbers = numbers_of(charts) if numbers is None else numbers
    return Plot(name, caption, figure, numbers, shows_rows)


def _name_rows(figure: Figure, axes: list[Axes], charts: Sequence[Chart]) -> None:
    """Name the rows of any chart that has them, whatever height the style asks for."""
    grid: Any = axes[0].get_gridspec()
    rows = np.zeros(grid.nrows)  # lines of text
    for index, (ax, chart) in enumerate(zip(axes, charts, strict=True)):
        if names := [plain(it, int(LABEL_SHARE * letters_across(ax))) for it in chart.y_labels]:
            ax.set_yticks(range(len(names)), names)
            ax.set_ylim(len(names) - 0.5, -0.5)
            lines = len(names) * (1 + any("\n" in name for name in names))
            rows[index // grid.ncols] = max(rows[index // grid.ncols], lines)
    if not rows.any():
        return
    usual, frame = figure.get_figheight() / grid.nrows, _TITLE_AND_AXIS * em()
    heights = np.where(rows > 0, frame + _ROW * rows * em(), usual)
    grid.set_height_ratios(np.maximum(heights - frame, em()))
    bar = _BAR * em() * any(chart.cells for chart in charts)
    figure.set_figheight(max(heights.sum() + bar, figure.get_figheight()))


def _shared_bar(figure: Figure, axes: list[Axes], cells: Cells) -> None:
    """Underneath, as the cells need all of the width."""
    look: Style = {"aspect": figure.get_figwidth() / em(), "pad": em() / figure.get_figheight() / 2}
    bar = figure.colorbar(axes[0].images[0], ax=axes, location="bottom", label=cells.name, **look)
    tick(bar.ax.xaxis, *cells.scale, MOST_WIDE_TICKS)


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
    ax.ticklabel_format(axis="x" if chart.y_labels else "both", scilimits=PLAIN_POWERS)
    if cells := chart.cells:
        if chart.x_labels:
            ax.set_xticks(range(len(chart.x_labels)), chart.x_labels)
        for name, axis, ends in (("x", ax.xaxis, cells.x), ("y", ax.yaxis, cells.y)):
            if name in chart.log:
                ax.set(**{f"{name}scale": "log", f"{name}lim": ends})
                tick(axis, *ends, MOST_WIDE_TICKS)
        return
    x, y = (
        np.concatenate([[], *(_flat(getattr(line, name)) for line in chart.lines)])
        if span is None
        else _flat(span)
        for name, span in (("x", chart.x_span), ("y", chart.y_span))
    )
    if "x" in chart.log:
        log_x(ax, x)
    elif chart.x_is_time:
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif chart.x_labels:
        names = [plain(text, _LABEL_LETTERS) for text in chart.x_labels]
        ax.set_xticks(range(len(names)), names, rotation=40, ha="right")
    else:
        _linear_axis(ax, "x", x, chart.x_span is not None)
    if "y" in chart.log:
        log_y(ax, y)
    elif chart.y_span is not None:
        _linear_axis(ax, "y", y, True)


def _linear_axis(ax: Axes, name: Literal["x", "y"], values: np.ndarray, is_span: bool) -> None:
    values = values[np.isfinite(values)]
    if (values == values.round()).all() and values.max(initial=0) != 1:  # counts, not shares
        ax.locator_params(name, integer=True, min_n_ticks=1)
    if is_span:  # one that starts at 0 has no margin there
        low, high, margin = values.min(), values.max(), _MARGIN * np.ptp(values) or 0.5
        ax.set(**{f"{name}lim": (low and low - margin, high + margin)})


def _draw_line(ax: Axes, line: Line, index: int) -> list[Any]:
    """Returns the artists."""
    style = dict(line.style or {})
    kind, role, marked = (style.pop(key, "") for key in ("kind", "role", "marked"))
    usual = line_style(index) | ({} if marked else {"marker": ""})
    if role:
        usual |= colour(_ROLE_COLOURS[role]) if role in _ROLE_COLOURS else ink()
    style = usual | _ROLES.get(role, {}) | _KINDS.get(kind, {}) | style
    if "linewidth" in style:
        style["linewidth"] = line_width(style["linewidth"])
    x, y, color = _flat(line.x), _flat(line.y), style["color"]
    match kind:
        case "bars":
            return list(ax.bar(x, y, color=color))
        case "band":
            (low, high), alone = y.reshape(2, -1), isolated(y[: len(x)])
            if alone.any():
                ax.vlines(x[alone], low[alone], high[alone], color=color, alpha=0.3, linewidth=7)
            band = ax.fill_between(x, low, high, color=color, alpha=0.18, linewidth=0)
            return [band] if len(x) else [band, *ax.plot([], [], color=color)]
        case "error_bars":
            return [ax.errorbar(x, *y.reshape(2, -1), **style)]
        case "rule":
            return [ax.axvline(*x, **style) if len(x) else ax.axhline(*y, **style)]
        case "text":
            side = style.get("ha", "left")
            where = (x[0], y[0]), (7 if side == "left" else -4, 0), "data", "offset points"
            look = {"color": color, "ha": side, "va": "center", "annotation_clip": False}
            return [ax.annotate(plain(line.name), *where, **look)]
    return ax.plot(x, _rows(line).T, **style)


def isolated(y: np.ndarray) -> np.ndarray:
    """The points that no line reaches: a single width, or one between diverged ones."""
    finite = np.pad(np.isfinite(y), 1)
    return finite[1:-1] & ~finite[:-2] & ~finite[2:]


def _draw_cells(ax: Axes, chart: Chart, cells: Cells) -> None:
    values = cells.value
    values = values if values.ndim == 2 else values.reshape(math.isqrt(len(values)), -1)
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
        colours |= {"interpolation": "none"} if cells.texts else {}
        image = ax.imshow(values, extent=extent, origin="lower", aspect="auto", **colours)
    if not cells.name:
        bar = ax.figure.colorbar(image, ax=ax)
        if cells.is_log:
            tick(bar.ax.yaxis, *bar.ax.get_ylim())
    for row, texts in enumerate(cells.texts):
        for column, text in enumerate(texts):
            is_dark = image.norm(values[row, column]) < 0.5
            look: Style = {"color": "white" if is_dark else "black", "in_layout": False}
            ax.text(column, row, text, ha="center", va="center_baseline", **look)
    ax.grid(False)
    ax.set_autoscale_on(False)  # or a mark on the edge would add a margin


def _rows(line: Line) -> np.ndarray:
    return _flat(line.y).reshape(-1, np.size(line.x)) if np.size(line.x) else np.empty((1, 0))


def _flat(values: ArrayLike) -> np.ndarray:
    return np.ravel(np.asarray(values, float))
