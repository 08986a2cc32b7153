"""Figures of single networks. Each shows the best seed.

On a curve over `neurons` or `parameters`, `width` and `widths` are its budgets.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from uat.analysis import samples
from uat.analysis.charts import Chart, Charts
from uat.analysis.panels import MOST_CURVES, common_level, panels_of
from uat.analysis.wording import capital, layers_text, number, size_text
from uat.core.checks import UatError
from uat.models.network import MlpNetwork
from uat.results.curves import Curve
from uat.results.results import Results
from uat.views.charts import chart_plot
from uat.views.figures import Plot

MOST_WIDTHS = 6  # two rows of panels
_COLUMN_WIDTHS = 3  # where each width takes a column


def fits_by_width(
    results: Results, curve: Curve, widths: Sequence[int] | None = None, output: int = 0
) -> Plot:
    """The fit at each size.

    Args:
        results: The sweep that holds the networks.
        curve: One of `results.curves`.
        widths: The sizes to show; by default, a few across the curve.
        output: Which of the problem's outputs.
    """
    charts = Charts(curve.problem, output)
    shown = _by_width(lambda network, _: charts.fit(network), results, curve, widths, output)
    return chart_plot("fits_by_width", f"Fits of {curve.label} at rising sizes.", shown)


def residuals(
    results: Results, curve: Curve, widths: Sequence[int] | None = None, output: int = 0
) -> Plot:
    """The network less the target, at each size.

    Args:
        results: The sweep that holds the networks.
        curve: One of `results.curves`.
        widths: The sizes to show; by default, a few across the curve.
        output: Which of the problem's outputs.
    """
    shown = _by_width(Charts(curve.problem, output).residual, results, curve, widths, output)
    caption = f"Residuals of {curve.label}, each on its own scale. A ring marks the worst point."
    return chart_plot("residuals", caption, shown)


def _by_width(
    chart: Callable[[MlpNetwork, Any], Chart],
    results: Results,
    curve: Curve,
    widths: Sequence[int] | None,
    output: int,
) -> list[Chart]:
    rows = samples.in_output(curve, rows_to_draw(curve, MOST_WIDTHS, widths), output)
    networks = ((samples.best_network(results, curve, row.budget), row) for row in rows)
    return [replace(chart(network, row), title=_title(curve, row)) for network, row in networks]


def fits_by_activation(
    results: Results, curves: Sequence[Curve], width: int | None = None, output: int = 0
) -> Plot:
    """The fit of each curve.

    Args:
        results: The sweep that holds the networks.
        curves: Those to compare.
        width: By default, the largest size that they have in common.
        output: Which of the problem's outputs.
    """
    curves = curves[:MOST_CURVES]
    if width is None and (level := common_level(curves)):
        size = f"with {level}"
        rows = {curve: samples.spread_rows(level.cut(curve), 2).tail(1) for curve in curves}
    else:
        width = width or commonest_budget(curves)
        size = f"at {size_text(width, curves[0].axis)}"
        rows = {curve: samples.spread_rows(curve, 1, [width]) for curve in curves}
    shown = []
    for panel in panels_of(curves):
        charts = Charts(panel.problem, output)
        for name, curve in panel.labelled():
            for row in samples.in_output(curve, rows[curve], output):
                fit = charts.fit(samples.best_network(results, curve, row.budget))
                shown.append(replace(fit, title=_title(curve, row, f"{name}, ")))
    if not shown:
        raise UatError(f"No curve has a finished network {size}. Choose another.")
    columns = 3 if len(shown) in (3, 4, 5, 6, 9) else 4  # whichever leaves the fewest holes
    return chart_plot("fits_by_activation", f"Fits {size}.", shown, columns)


def commonest_budget(curves: Sequence[Curve]) -> int:
    """The largest of those that most curves have."""
    rows = pd.concat(curve.best for curve in curves)
    counts = rows["budget"][rows["parameters"] <= samples.MOST_PARAMETERS].value_counts()
    if counts.empty:
        raise UatError("No curve has a finished network to draw. Choose others.")
    return int(counts[counts == counts.max()].index.max())


def neuron_contributions(
    results: Results, curve: Curve, widths: Sequence[int] | None = None, output: int = 0
) -> Plot:
    """Each fit, and under it what each of its neurons adds.

    Args:
        results: The sweep that holds the networks.
        curve: One of `results.curves`.
        widths: The sizes to show; by default, a few across the curve.
        output: Which of the problem's outputs.
    """
    charts, rows = Charts(curve.problem, output), rows_to_draw(curve, _COLUMN_WIDTHS, widths)
    fits, parts = [], []
    for row in samples.in_output(curve, rows, output):
        network = samples.best_network(results, curve, row.budget)
        if not (neurons := charts.neurons(network)):
            raise UatError(
                f"The output of {curve.label} is not a sum over neurons, so they have no "
                "contributions to draw. Use fits_by_width, or a curve with model=mlp."
            )
        fits.append(replace(charts.fit(network), title=_title(curve, row)))
        parts.append(replace(neurons, title=f"{neurons.title} ({layers_text(row.hidden)})"))
    caption = f"Fits of {curve.label}, and each neuron's contribution."
    return chart_plot("neuron_contributions", caption, fits + parts, len(fits))


def surfaces(results: Results, curve: Curve, width: int | None = None, output: int = 0) -> Plot:
    """Target, fit and residual for a function of two inputs.

    Args:
        results: The sweep that holds the networks.
        curve: One of `results.curves`.
        width: By default, the curve's last.
        output: Which of the problem's outputs.
    """
    if not samples.is_surface(curve.problem):
        raise UatError(f"{curve.label} is not fitted to a function of two inputs: no surface.")
    rows = rows_to_draw(curve, 2, None if width is None else [width])
    *_, row = samples.in_output(curve, rows, output)
    charts = Charts(curve.problem, output)
    network = samples.best_network(results, curve, row.budget)
    fit = replace(charts.fit(network), title=_title(curve, row))
    shown = [charts.target_map(), fit, charts.residual(network, row)]
    return chart_plot("surfaces", f"Target, fit and residual of {curve.label}.", shown)


def rows_to_draw(curve: Curve, most: int, widths: Sequence[int] | None = None) -> pd.DataFrame:
    if (rows := samples.spread_rows(curve, most, widths)).empty:
        which = "" if widths is None else f" with {curve.axis}={list(widths)}"
        raise UatError(f"{curve.label} has no finished network{which} to draw. Choose another.")
    return rows


def size_name(curve: Curve, row: Any) -> str:
    """Its layers, and on a sweep over a budget what they take of it."""
    layers = layers_text(row.hidden)
    if curve.axis == "width":
        return layers
    taken = size_text(getattr(row, curve.axis), curve.axis)
    return f"{taken} ({row.hidden})" if "-" in row.hidden else taken


def _title(curve: Curve, row: Any, lead: str = "") -> str:
    name = size_name(curve, row) + ", padded" * bool(samples.inheritance(row))
    kind = "relative " * curve.problem.is_relative
    return f"{lead + name if lead else capital(name)}: {kind}RMSE {number(row.test_rmse)}"
