"""Figures of single networks. Each shows the best seed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from uat.analysis import samples
from uat.analysis.charts import Chart, Charts
from uat.analysis.panels import MOST_CURVES, panels_of
from uat.analysis.wording import number
from uat.core.checks import UatError
from uat.models.network import Network
from uat.results.results import Curve, Results
from uat.views.charts import chart_plot
from uat.views.figures import Plot

MOST_WIDTHS = 6  # two rows of panels
_COLUMN_WIDTHS = 3  # where each width takes a column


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
        for row in rows_to_draw(curve, MOST_WIDTHS, widths).itertuples()
    ]


def fits_by_activation(
    results: Results, curves: Sequence[Curve], width: int | None = None, output: int = 0
) -> Plot:
    """A panel for each curve, at `width` or else the largest of those that most curves have."""
    curves = curves[:MOST_CURVES]
    if width is None:
        counts = pd.concat(
            [rows_to_draw(curve, len(curve.best))["width"] for curve in curves]
        ).value_counts()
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
    columns = 3 if len(shown) in (3, 4, 5, 6, 9) else 4  # whichever leaves the fewest holes
    return chart_plot("fits_by_activation", f"Fits at width {width}.", shown, columns)


def neuron_contributions(
    results: Results, curve: Curve, widths: Sequence[int] | None = None, output: int = 0
) -> Plot:
    """Each fit, and under it what each of its neurons adds."""
    charts, rows = Charts(curve.problem, output), rows_to_draw(curve, _COLUMN_WIDTHS, widths)
    fits, parts = [], []
    for row in rows.itertuples():
        network = samples.best_network(results, curve, row.width)
        if not (neurons := charts.neurons(network)):
            raise UatError(
                f"The output of {curve.label} is not a sum over neurons, so they have no "
                "contributions to draw. Use fits_by_width, or a curve with model=mlp."
            )
        fits.append(replace(charts.fit(network), title=_title(row)))
        parts.append(replace(neurons, title=f"{neurons.title} (width {row.width})"))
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
