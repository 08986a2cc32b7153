"""Neurons against the number in which a family's problems differ."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from uat.analysis.families import Family, experiments_of
from uat.analysis.panels import MOST_PANELS, panels_of
from uat.analysis.summary_tables import sufficing
from uat.analysis.wording import capital, number
from uat.results.results import Results
from uat.views.figures import Plot, label, new_figure
from uat.views.legends import Legend, place_legend, uncover
from uat.views.log_axes import tick
from uat.views.style import DASHES, line_style

_LOG_SPAN = 30  # values that differ by a larger factor would crowd at one end of a linear axis
_MOST_TICKS = 5  # as long as 0.005


def families_of(results: Results) -> list[Family]:
    return [it for it in experiments_of(panels_of(results.curves)) if isinstance(it, Family)]


def family_figure(families: Sequence[Family]) -> Plot:
    """A panel for each family, and a line for each curve and tolerance."""
    shown = families[:MOST_PANELS]
    figure, axes = new_figure(len(shown))
    names = list(dict.fromkeys(name for it in shown for name in it.sizes["label"]))
    tolerances = sorted({tolerance for it in shown for tolerance in it.tolerances}, reverse=True)
    legend: Legend = {}
    for ax, family in zip(axes, shown, strict=True):
        panel, lines = family.first, {}
        for (name, tolerance), rows in family.sizes.groupby(["label", "tolerance"], sort=False):
            # A lone curve leaves colour free for the tolerances.
            curve, level = names.index(str(name)), tolerances.index(tolerance)
            style = line_style(level)
            if len(names) > 1:
                dashes = DASHES[(len(tolerances) - 1 - level) % len(DASHES)]
                style |= {"color": line_style(curve)["color"], "linestyle": dashes}
            sizes = rows[panel.unit].to_numpy(float, na_value=np.nan)
            text = f"{name}, {panel.error_name} {number(tolerance, 12)}"
            [line] = ax.plot(rows[family.key], sizes, clip_on=False, **style)
            lines[text if np.isfinite(sizes).any() else f"{text} (not reached)"] = line
        label(ax, family.name, f"{capital(panel.unit)} that suffice", family.title)
        _set_axes(ax, np.array(list(family.members), float))
        uncover(ax, list(lines.values()))
        legend |= lines
    place_legend(figure, axes, legend)
    numbers = pd.concat([it.sizes.assign(problem=it.title) for it in families], ignore_index=True)
    caption = sufficing(shown[0].first)
    if (numbers["verdict"] == "not_reached").any():
        caption += " A point is missing where no size that was tried meets it."
    return Plot("family", caption, figure, numbers, False)


def _set_axes(ax: Axes, values: np.ndarray) -> None:
    positive = values[values > 0]
    if values[0] >= 0 and _LOG_SPAN * positive[0] < positive[-1]:
        if values[0]:
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=positive[0])
        tick(ax.xaxis, positive[0], positive[-1], _MOST_TICKS)
        ax.set_xticks(sorted({*ax.get_xticks(), *values[values == 0]}))
    else:
        ax.locator_params("x", integer=bool((values == values.round()).all()))
    ax.update_datalim([(values[0], 0), (values[-1], 1)])  # though no size may reach them
    ax.autoscale_view()
    ax.set_ylim(bottom=0)
    ax.locator_params("y", integer=True)
