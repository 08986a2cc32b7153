"""Line charts from plain arrays, for what a study shows beside its sweeps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from uat.views.figures import COLORS, GREY, Plot, label, line_style, new_figure, place_legend
from uat.views.log_axes import log_x, log_y

Style = dict[str, Any]

MARKED: Style = {"marked": True}
DASHED: Style = {"linestyle": (0, (4, 1.5))}
TARGET: Style = {"color": "#C4C4C4", "linewidth": 4.0}
DOTS: Style = {"color": "#999999", "linestyle": "none", "marker": ".", "markersize": 3}
REFERENCE: Style = {"color": GREY, "linewidth": 1.0, "linestyle": (0, (6, 3))}


class Line(NamedTuple):
    """Lines of one name share a colour and a legend entry. A name that starts with _ has none."""

    name: str
    x: ArrayLike
    y: ArrayLike
    style: Style | None = None


class Frame(NamedTuple):
    """One panel. `log` names its logarithmic axes: "", "y" or "xy"."""

    title: str
    lines: Sequence[Line]
    x_name: str = "x"
    y_name: str = "y"
    log: str = ""


def level(name: str, x: ArrayLike, height: float, style: Style = REFERENCE) -> Line:
    return Line(name, [np.min(x), np.max(x)], [height, height], style)


def line_chart(
    name: str, caption: str, frames: Sequence[Frame], columns: int = 3, shows_rows: bool = False
) -> Plot:
    figure, axes = new_figure(len(frames), columns)
    lines = [line for frame in frames for line in frame.lines]
    uncoloured = dict.fromkeys(line.name for line in lines if "color" not in (line.style or {}))
    order = {text: index for index, text in enumerate(uncoloured)}
    legend: dict[str, Any] = {}
    for ax, frame in zip(axes, frames, strict=True):
        for text, handle in _draw(ax, frame, order).items():
            legend.setdefault(text, handle)
    if legend := {text: handle for text, handle in legend.items() if not text.startswith("_")}:
        place_legend(figure, axes, legend)
    return Plot(name, caption, figure, numbers_of(frames), shows_rows)


def numbers_of(frames: Sequence[Frame]) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(
            {
                "panel": frame.title,
                "line": line.name.lstrip("_"),
                "x": _flat(line.x),
                "y": _flat(line.y),
            }
        )
        for frame in frames
        for line in frame.lines
    )


def shades(count: int) -> list[Style]:
    """From light to dark, for lines that have an order."""
    return [
        {"color": color} for color in colormaps["viridis"](np.linspace(0.88, 0, count)).tolist()
    ]


def colour(index: int) -> Style:
    return {"color": COLORS[index % len(COLORS)]}


def _draw(ax: Axes, frame: Frame, order: dict[str, int]) -> dict[str, Any]:
    zero = 0.0
    if "x" in frame.log:
        log_x(ax, np.concatenate([_flat(line.x) for line in frame.lines]))
    if "y" in frame.log:
        zero = log_y(ax, np.concatenate([_flat(line.y) for line in frame.lines]))
    handles = {}
    for name, x, y, own in frame.lines:
        style, own = line_style(order.get(name, 0)), dict(own or {})
        if not own.pop("marked", False):
            del style["marker"]
        [handles[name]] = ax.plot(_flat(x), np.where(_flat(y) == 0, zero, _flat(y)), **style | own)
    label(ax, frame.x_name, frame.y_name, frame.title)
    return handles


def _flat(values: ArrayLike) -> np.ndarray:
    return np.ravel(np.asarray(values, float))
