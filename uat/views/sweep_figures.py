"""Two more views of a whole sweep: its training curves, and a heat map of its errors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from uat.analysis.charts import Chart, Line, Style
from uat.analysis.panels import Panel, first_panels, sizes_of
from uat.analysis.samples import inheritance
from uat.analysis.wording import capital, history_name
from uat.results.curves import Curve
from uat.results.results import Results
from uat.views.charts import chart_plot, shades
from uat.views.error_figures import chosen_panels, panel_bands
from uat.views.figures import GREY, Plot, characters_in, em, label, new_figure, plain
from uat.views.fit_figures import MOST_WIDTHS, rows_to_draw, size_name
from uat.views.layout import drawable, padded, tick

_VALIDATION: Style = {"linewidth": 1, "linestyle": (0, (4, 2))}
# As many as fit beside and under a heat map of few curves.
_MOST_BAR_TICKS, _LETTERS_A_TICK = 6, 6
_MAP_WIDTH, _MAP_TEXT, _MAP_ROW = 54, 9, 1.8  # ems: a page, title and axis, a line of text
_LEAST_ROWS = 3  # of height, for the colour bar's name


def training_curves(results: Results, curve: Curve, widths: Sequence[int] | None = None) -> Plot:
    """Training and validation error by step, for the best seed at a few sizes.

    Args:
        results: The sweep that holds the networks.
        curve: One of `results.curves`.
        widths: The sizes to show; by default, a few across the curve.
    """
    rows = list(rows_to_draw(curve, MOST_WIDTHS, widths).itertuples())
    histories = {
        row.budget: results.history(curve=curve.id, budget=row.budget).assign(seed=row.seed)
        for row in rows
    }
    numbers = pd.concat(histories, names=[curve.axis]).reset_index(curve.axis)
    lines, untrained = [], []
    for shade, row, history in zip(shades(len(rows))[::-1], rows, histories.values(), strict=True):
        if inheritance(row) or history.empty:
            untrained.append(size_name(curve, row))
            continue
        name, style = size_name(curve, row), shade | {"marker": "o" if len(history) == 1 else ""}
        lines.append(Line(name, history["step"], history["train_rmse"], style))
        lines.append(Line(name, history["step"], history["val_rmse"], shade | _VALIDATION))
    kinds = {"training": {}, "validation": _VALIDATION} if numbers["val_rmse"].notna().any() else {}
    for name, style in kinds.items():
        lines.append(Line(name, [], [], style | {"color": GREY}))  # for the legend alone
    note = f"No training of their own: {', '.join(untrained)}" if untrained else ""
    chart = Chart(curve.label, lines, "Step", capital(history_name(curve.settings)), "y", note=note)
    caption = f"Training curves of {curve.label}."
    return chart_plot("training_curves", caption, [chart], shows_rows=False, numbers=numbers)


def heat_map(
    results: Results, curves: Sequence[Curve] | None = None, *, metric: str | None = None
) -> Plot:
    """The median seed's error for each activation, or other curve, and size.

    Args:
        results: A sweep's, or those of several.
        curves: Those to draw; by default, all.
        metric: "test_rmse" or "max_error"; by default, that of each curve's objective.
    """
    everything = chosen_panels(results, curves, metric)
    panels, left_out = first_panels(everything)
    tables = list(map(panel_bands, everything))
    rows = max(_LEAST_ROWS, *(len(panel.curves) for panel in panels))
    inches = (_MAP_WIDTH * em(), (_MAP_TEXT + _MAP_ROW * rows) * em())
    figure, axes = new_figure(len(panels), 1 if len(panels) <= 3 else 2, inches)
    down, across = axes[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
    figure.set_figheight(max(figure.get_figheight(), down * inches[1]))  # whatever the style says
    letters = characters_in(figure.get_figwidth() / across)
    for ax, panel, table in zip(axes, panels, tables, strict=False):
        _draw_heat(ax, panel, table, letters)
    caption = "Error of the median seed. Grey: diverged or not trained."
    if any(panel.level for panel in panels):
        caption += " A column holds each curve's largest network within that size."
    return Plot("heat_map", f"{caption} {left_out}".strip(), figure, pd.concat(tables), False)


def _medians(panel: Panel, table: pd.DataFrame, unit: str) -> pd.DataFrame:
    """A row for each curve and a column for each size."""
    medians = []
    for curve in panel.curves:
        rows = table[table["curve"] == curve.id]
        medians.append(rows.groupby(sizes_of(curve, rows, unit))["median"].last(skipna=False))
    sizes = pd.Index(np.unique(np.concatenate([row.index for row in medians])))
    if panel.level:  # the curves' sizes interleave
        medians = [row.reindex(sizes[sizes <= row.index[-1]], method="ffill") for row in medians]
    return pd.DataFrame(medians, columns=sizes)


def _draw_heat(ax: Axes, panel: Panel, table: pd.DataFrame, letters: int) -> None:
    unit = panel.level.unit if panel.level else panel.curves[0].axis
    grid = _medians(panel, table, unit)
    errors, sizes = drawable(grid), grid.columns
    low, high = padded(errors[errors > 0] if (errors > 0).any() else np.ones(1))
    colors = colormaps["viridis"].with_extremes(bad="#DDDDDD")
    shown = np.maximum(errors, low)  # an exact zero takes the lowest colour
    image = ax.imshow(shown, colors, LogNorm(low, high), aspect="auto", interpolation="none")
    bar = ax.figure.colorbar(image, ax=ax, label=capital(panel.measured_name)).ax
    tick(bar.yaxis, low, high, _MOST_BAR_TICKS)
    counts = MaxNLocator(
        letters // _LETTERS_A_TICK, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1
    )
    columns = [int(n) - 1 for n in counts.tick_values(0, len(sizes)) if 1 <= n <= len(sizes)]
    ax.set_xticks(columns, [str(sizes[column]) for column in columns])
    ax.set_yticks(range(len(grid)), [plain(name, letters * 2 // 5, 1) for name in panel.labels])
    ax.grid(False)
    label(ax, capital(unit), "", panel.title)
