"""Neurons against the number in which a family's problems differ."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from uat.analysis.charts import Chart, Line
from uat.analysis.families import Family, experiments_of
from uat.analysis.panels import MOST_PANELS, panels_of
from uat.analysis.summary_tables import sufficing
from uat.analysis.wording import capital, number
from uat.results.results import Results
from uat.views.charts import MARKED, chart_plot, colour
from uat.views.figures import DASHES, Plot, line_style

_LOG_SPAN = 30  # values that differ by a larger factor would crowd at one end of a linear axis


def families_of(results: Results) -> list[Family]:
    """The groups of problems that differ in one number.

    Args:
        results: A sweep's, or those of several.
    """
    return [it for it in experiments_of(panels_of(results.curves)) if isinstance(it, Family)]


def family_figure(families: Sequence[Family]) -> Plot:
    """Neurons against the swept number, with a line for each curve and tolerance.

    Args:
        families: From `families_of`. Each gets a panel.
    """
    shown, charts = families[:MOST_PANELS], []
    names = list(dict.fromkeys(name for it in shown for name in it.sizes["label"]))
    tolerances = sorted({tolerance for it in shown for tolerance in it.tolerances}, reverse=True)
    for family in shown:
        panel, lines = family.first, []
        for (name, tolerance), rows in family.sizes.groupby(["label", "tolerance"], sort=False):
            style = line_style(level := tolerances.index(tolerance)) | MARKED | {"clip_on": False}
            if len(names) > 1:  # a lone curve leaves colour free for the tolerances
                dashes = DASHES[(len(tolerances) - 1 - level) % len(DASHES)]
                style |= colour(names.index(name)) | {"linestyle": dashes}
            sizes = rows[panel.unit].to_numpy(float, na_value=np.nan)
            text = f"{name}, {panel.error_name} {number(tolerance, 12)}"
            text += "" if np.isfinite(sizes).any() else " (not reached)"
            lines.append(Line(text, rows[family.key], sizes, style | {"label": text}))
        x, y = np.array(list(family.members), float), np.r_[0, 1, *(line.y for line in lines)]
        log = "x" if x[0] >= 0 and _LOG_SPAN * x[x > 0][0] < x[-1] else ""
        axes = family.name, f"{capital(panel.unit)} that suffice", log
        charts.append(Chart(family.title, lines, *axes, x_span=x, y_span=y))
    numbers = pd.concat([it.sizes.assign(problem=it.title) for it in families], ignore_index=True)
    caption = sufficing(shown[0].first)
    if (numbers["verdict"] == "not_reached").any():
        caption += " A point is missing where no size that was tried meets it."
    return chart_plot("family", caption, charts, shows_rows=False, numbers=numbers)
