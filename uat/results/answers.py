"""The answer to `tolerance=`, for each curve."""

from typing import Any

import pandas as pd

from uat.results.labels import telling_keys
from uat.results.results import Curve, Results
from uat.results.summaries import lowest, neurons_to_tolerance
from uat.theory.lower_bound import fewest_relu_neurons

_COUNTS = ("width", "neurons", "parameters")
_COLUMNS = ("tolerance", "verdict", *_COUNTS, "max_error", "needs", "hidden")


def answers_table(results: Results) -> pd.DataFrame:
    rows = [
        (curve.settings, tolerance, answer)
        for curve in results.curves
        for tolerance in curve.tolerances
        if (answer := _answer(curve, tolerance))
    ]
    for (_, tolerance), (settings, obstacle, _) in results.impossible.items():
        rows.append((settings, tolerance, {"verdict": "impossible", "max_error": obstacle[0]}))
    keys = ["activation", *telling_keys([settings for settings, _, _ in rows])]
    records = [settings | {"tolerance": tolerance} | answer for settings, tolerance, answer in rows]
    table = pd.DataFrame(records, columns=[*keys, *_COLUMNS])
    return table.astype(dict.fromkeys([*_COUNTS, "needs"], "Int64"))


def _answer(curve: Curve, tolerance: float) -> dict[str, Any] | None:
    needs = {"needs": relu_bound(curve, tolerance) or None}
    if best := neurons_to_tolerance(curve, tolerance, "max_error").best:
        counts = {name: getattr(best, name) for name in (*_COUNTS, "hidden")}
        return {"verdict": "checked", **counts, "max_error": best.test_error, **needs}
    if not curve.is_searched:
        return None
    closest = lowest(curve, "max_error")
    return {"verdict": "not_reached", "max_error": closest and closest.error, **needs}


def has_relu_bound(curve: Curve) -> bool:
    settings, about = curve.settings, curve.job.description
    shape = tuple(settings[key] for key in ("model", "activation", "depth", "output_activation"))
    if shape != ("mlp", "relu", 1, "linear") or not about["domain"] or len(about["domain"]) > 1:
        return False
    return any("relu" in grid.activations for grid in curve.job.grids())  # not a namesake


def relu_bound(curve: Curve, tolerance: float) -> int:
    """The neurons that this curve needs for a max error, or 0 where nothing is proved."""
    if not has_relu_bound(curve):
        return 0
    x, y = curve.problem.test
    return max(fewest_relu_neurons(x, output, tolerance) for output in y.T)
