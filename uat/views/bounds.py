"""What is proved about a panel's max errors, from above and from below."""

from typing import Any

import numpy as np
import pandas as pd

from uat.analysis.panels import Panel
from uat.results.answers import has_relu_bound, relu_bound
from uat.results.results import Curve
from uat.results.summaries import target_scale

PROVED, NEEDED = "proved bound", "lower bound"
_LEVELS = 12  # errors at which the lower bound is proved
MARKS: dict[str, dict[str, Any]] = {
    PROVED: {"marker": "v", "markersize": 9, "markerfacecolor": "none", "linestyle": "none"},
    NEEDED: {"marker": "_", "linewidth": 0.9, "linestyle": (0, (3, 1))},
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
            tables.append(_lower_bound(curve).assign(bound=NEEDED, **about))
    return [table for table in tables if len(table)]


def _lower_bound(curve: Curve) -> pd.DataFrame:
    """At the curve's sizes, the largest error tried that provably takes more neurons."""
    top = target_scale(curve.problem, "max_error")
    bottom = np.fmax(curve.table["max_error"].min() / 2, curve.problem.rounding_floor())
    errors = np.geomspace(min(bottom, top), top, _LEVELS)
    needed = np.array([relu_bound(curve, error) for error in errors])
    floors = [
        (n, errors[needed > n].max()) for n in np.unique(curve.table["neurons"]) if n < needed.max()
    ]
    return pd.DataFrame(floors, columns=["neurons", "best"])
