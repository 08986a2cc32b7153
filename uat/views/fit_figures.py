"""Figures of single networks. Each shows the best seed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from uat.analysis import samples
from uat.analysis.charts import Chart, Charts, Mark
from uat.analysis.panels import MOST_CURVES, panels_of
from uat.analysis.wording import number
from uat.core.checks import UatError
from uat.models.network import Network
from uat.results.results import Curve, Results
from uat.views.figures import COLORS, Plot, label, new_figure, plain

_ROLE_COLORS = {"target": "#AAAAAA", "samples": COLORS[4], "fit": COLORS[0], "residual": COLORS[1]}
_WIDTHS = 6


def fits_by_width(
    results: Results, curve: Curve, widths: Sequence[int] | None = None, output: int = 0
) -> Plot:
    shown = _by_width(Charts(curve.problem, output).fit, results, curve, widths)
    return chart_plot("fits_by_width", f"Fits of {curve.label} at rising widths.", shown)


def residuals(
    results: Results, curve: Curve, widths: Sequence[int] | None = None, output: int = 0
) -> Plot:
    shown = _by_width(Charts(curve.problem, output).residual, results, curve, widths)
    return chart_plot("residuals", f"Residuals of {curve.label}, each on its own scale.", shown)


def _by_width(
    chart: Callable[[Network], Chart], results: Results, curve: Curve, widths: Sequence[int] | None
) -> list[Chart]:
    return [
        replace(chart(samples.best_network(results, curve, row.width)), title=_title(row))
        for row in rows_to_draw(curve, _WIDTHS, widths).itertuples()
    ]


def fits_by_activation(
    results: Results, curves: Sequence[Curve], width: int | None = None, output: int = 0
) -> Plot:
    """A panel for each curve, at `width` or else the largest of those that most curves have."""
    curves = curves[:MOST_CURVES]
    if width is None:
        counts = pd.concat([rows_to_draw(curve, 1000)["width"] for curve in curves]).value_counts()
        width = int(counts[counts == counts.max()].index.max())
    shown = []
    for panel in panels_of(curves):
        charts = Charts(panel.problem, output)
        for name, curve in panel.labelled():
            for row in samples.spread_rows(curve, 1, [width]).itertuples():
                fit = charts.fit(samples.best_network(results, curve, width))
                shown.append(replace(fit, title=_title(row, f"{name}, width")))
    if not shown:
        raise UatError(f"No curve has a finished network of width={width}. Choose another.")
    columns = 3 if len(shown) in (3, 5, 6, 9) else 2 if len(shown) == 4 else 4
    return chart_plot("fits_by_activation", f"Fits at width {width}.", shown, columns)


def neuron_contributions(
    results: Results, curve: Curve, widths: Sequence[int] | None = None, output: int = 0
) -> Plot:
    """Each fit, and under it what each of its neurons adds."""
    charts, rows = Charts(curve.problem, output), rows_to_draw(curve, 3, widths)
    networks = [samples.best_network(results, curve, width) for width in rows["width"]]
    titles = map(_title, rows.itertuples())
    fits = [replace(charts.fit(n), title=title) for n, title in zip(networks, titles, strict=True)]
    parts = [
        replace(chart, title=f"{chart.title} (width {width})")
        for chart, width in zip(map(charts.neurons, networks), rows["width"], strict=True)
    ]
    caption = f"Fits of {curve.label}, and each neuron's contribution."
    return chart_plot("neuron_contributions", caption, fits + parts, len(fits))


def surfaces(results: Results, curve: Curve, width: int | None = None, output: int = 0) -> Plot:
    """Target, fit and residual for a function of two inputs, by default at the last width."""
    if not samples.is_surface(curve.problem):
        raise UatError(f"{curve.label} is not fitted to a function of two inputs: no surface.")
    *_, row = rows_to_draw(curve, 2, None if width is None else [width]).itertuples()
    charts, network = Charts(curve.problem, output), samples.best_network(results, curve, row.width)
    fit = replace(charts.fit(network), title=_title(row))
    shown = [charts.target_map(), fit, charts.residual(network)]
    return chart_plot("surfaces", f"Target, fit and residual of {curve.label}.", shown)


def rows_to_draw(curve: Curve, most: int, widths: Sequence[int] | None = None) -> pd.DataFrame:
    if (rows := samples.spread_rows(curve, most, widths)).empty:
        which = "" if widths is None else f" of widths {list(widths)}"
        raise UatError(f"{curve.label} has no finished network{which} to draw. Choose another.")
    return rows


def _title(row: pd.Series, lead: str = "Width") -> str:
    return f"{lead} {row.width}: RMSE {number(row.test_rmse)}"


def chart_plot(name: str, caption: str, charts: list[Chart], columns: int = 3) -> Plot:
    columns = 2 if (len(charts), columns) == (4, 3) else columns
    figure, axes = new_figure(len(charts), columns, (3.7, 2.7) if len(charts) > 1 else None)
    for ax, chart in zip(axes, charts, strict=True):
        for mark in chart.marks:
            _draw(ax, mark)
        label(ax, chart.x, chart.y, chart.title)
    if len(handles := axes[0].get_legend_handles_labels()[0]) > 1:
        figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    numbers = [_numbers(chart, mark) for chart in charts for mark in chart.marks]
    return Plot(name, caption, figure, pd.concat(numbers, ignore_index=True))


def _draw(ax: Axes, mark: Mark) -> None:
    style: dict[str, Any] = {"color": _ROLE_COLORS.get(mark.role), "label": plain(mark.name)}
    ax.ticklabel_format(scilimits=(-3, 5))
    if mark.value is not None and mark.scale is not None:
        image = ax.imshow(
            mark.value.reshape(round(len(mark.value) ** 0.5), -1),
            "RdBu_r" if mark.role == "residual" else "viridis",
            clim=mark.scale,
            extent=(mark.x[0], mark.x[1], mark.y[0], mark.y[1]),
            origin="lower",
            aspect="auto",
        )
        ax.figure.colorbar(image, ax=ax).ax.tick_params(labelsize=9)
        ax.grid(False)
    elif mark.kind == "bars":
        ax.bar(mark.x, mark.y, **style)
        ax.locator_params("x", integer=True, min_n_ticks=1)
    elif mark.kind == "dots":
        ax.plot(mark.x, mark.y, "o", markersize=3, markeredgewidth=0, alpha=0.7, **style)
    else:
        ax.set_prop_cycle(color=COLORS)
        ax.plot(mark.x, mark.y.T, linewidth=3 if mark.role == "target" else 1.2, **style)


def _numbers(chart: Chart, mark: Mark) -> pd.DataFrame:
    x, y, series = mark.x, mark.y, mark.name or mark.role
    columns = {"panel": chart.title, "series": series, "x": x, "y": y}
    if mark.value is not None:
        side = round(len(mark.value) ** 0.5)
        x, y = np.meshgrid(*(np.linspace(low, high, 2 * side + 1)[1::2] for low, high in (x, y)))
        columns |= {"x": x.ravel(), "y": y.ravel(), "value": mark.value}
    elif y.ndim == 2:
        names = np.repeat([f"{series} {index + 1}" for index in range(len(y))], len(x))
        columns |= {"series": names, "x": np.tile(x, len(y)), "y": y.ravel()}
    return pd.DataFrame(columns)
