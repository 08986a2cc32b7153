"""Two more views of a whole sweep: its training curves, and a heat map of its errors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from uat.analysis.panels import Panel, first_panels
from uat.analysis.wording import capital
from uat.results.results import Curve, Results
from uat.views.error_figures import chosen_panels, panel_bands
from uat.views.figures import GREY, Legend, Plot, label, new_figure, place_legend, plain
from uat.views.fit_figures import rows_to_draw
from uat.views.log_axes import log_ticks, log_y


def training_curves(results: Results, curve: Curve, widths: Sequence[int] | None = None) -> Plot:
    """Training and validation error by step, for the best seed at a few widths."""
    histories = {
        row.width: results.history(curve=curve.id, width=row.width).assign(seed=row.seed)
        for row in rows_to_draw(curve, 6, widths).itertuples()
    }
    numbers = pd.concat(histories, names=["width"]).reset_index("width")
    figure, [ax] = new_figure()
    zero = log_y(ax, numbers[["train_rmse", "val_rmse"]])
    legend: Legend = {}
    colors = colormaps["viridis"](np.linspace(0, 0.85, len(histories)))
    for color, (width, history) in zip(colors, histories.items(), strict=True):
        train, val = (history[column].replace(0, zero) for column in ("train_rmse", "val_rmse"))
        marker = "o" if len(history) == 1 else ""
        [legend[f"width {width}"]] = ax.plot(history["step"], train, color=color, marker=marker)
        ax.plot(history["step"], val, color=color, linewidth=1, dashes=(4, 2))
    legend["training"] = Line2D([], [], color=GREY)
    legend["validation"] = Line2D([], [], color=GREY, linewidth=1, dashes=(4, 2))
    ax.locator_params("x", integer=True)
    label(ax, "Step", "RMSE", curve.label)
    place_legend(figure, [ax], legend)
    caption = f"Training curves of {curve.label}."
    return Plot("training_curves", caption, figure, numbers, shows_rows=False)


def heat_map(
    results: Results, curves: Sequence[Curve] | None = None, *, metric: str | None = None
) -> Plot:
    """The median seed's error for each activation, or other curve, and width."""
    everything = chosen_panels(results, curves, metric)
    panels, left_out = first_panels(everything)
    tables = list(map(panel_bands, everything))
    height = 1.2 + 0.25 * max(3, *(len(panel.curves) for panel in panels))
    figure, axes = new_figure(len(panels), 1 if len(panels) <= 3 else 2, (7.5, height))
    for ax, panel, table in zip(axes, panels, tables, strict=False):
        _draw_heat(ax, panel, table)
    caption = f"Error of the median seed. Grey: diverged or not trained. {left_out}".strip()
    return Plot("heat_map", caption, figure, pd.concat(tables), shows_rows=False)


def _draw_heat(ax: Axes, panel: Panel, table: pd.DataFrame) -> None:
    grid = table.pivot(index="label", columns="width", values="median").loc[panel.labels]
    errors, widths = grid.to_numpy(float), grid.columns
    positive = errors[errors > 0] if (errors > 0).any() else np.ones(1)
    low, high = positive.min(), max(positive.max(), positive.min() * 1.01)
    colors = colormaps["viridis"].with_extremes(bad="#DDDDDD")
    logs = np.log10(np.maximum(errors, low))
    image = ax.imshow(logs, colors, clim=np.log10([low, high]), aspect="auto", interpolation="none")
    bar = ax.figure.colorbar(image, ax=ax, label=capital(panel.measured_name))
    ticks, texts = log_ticks(low, high, most=6)
    bar.set_ticks(np.log10(ticks).tolist(), labels=texts, fontsize=9)
    step = next(s * 10**p for p in range(6) for s in (1, 2, 5) if len(widths) <= 15 * s * 10**p)
    columns = range(step - 1, len(widths), step)
    ax.set_xticks(columns, [str(widths[column]) for column in columns])
    ax.set_yticks(range(len(grid)), [plain(name, 36, 1) for name in panel.labels])
    ax.grid(False)
    label(ax, "Width", "", panel.title)
