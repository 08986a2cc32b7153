"""What is proved about a panel's max errors, from above and from below."""

from typing import Any

import pandas as pd

from uat.analysis.panels import Panel
from uat.results.answers import has_relu_bound, relu_bound
from uat.results.summaries import suitable_tolerances

PROVED, NEEDED = "proved bound", "needs at least"
MARKS: dict[str, dict[str, Any]] = {
    PROVED: {"marker": "v", "markersize": 9, "markerfacecolor": "none", "linestyle": "none"},
    NEEDED: {"marker": 9, "markersize": 6, "linewidth": 0.8, "linestyle": (0, (3, 2))},  # a caret
}


def bound_rows(panel: Panel, size: str) -> list[pd.DataFrame]:
    """A table for each curve and kind of `bound` that it has. `best` is the error."""
    if panel.metric != "max_error":
        return []
    tables = []
    for name, curve in panel.labelled():
        about = {"problem": panel.title, "metric": panel.metric, "label": name}
        rows = curve.table.reindex(columns=[size, "max_error_bound"]).dropna()
        proved = rows.groupby(size)["max_error_bound"].min().reset_index(name="best")
        tables.append(proved.assign(bound=PROVED, **about))
        if size == "neurons" and has_relu_bound(curve):
            # Those of the summary, so that the figure costs no further proof.
            tolerances = suitable_tolerances([curve], panel.metric)
            floor = min(curve.tolerances, default=0)
            tolerances = sorted({*(t for t in tolerances if t > floor), *curve.tolerances})
            needed = pd.DataFrame({size: [relu_bound(curve, t) for t in tolerances]})
            needed = needed.assign(best=tolerances, bound=NEEDED, **about)
            tables.append(needed[needed[size] > 0])
    return [table for table in tables if len(table)]
