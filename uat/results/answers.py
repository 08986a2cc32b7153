"""The answer to `tolerance=`, for each curve."""

from functools import lru_cache
from typing import Any

import pandas as pd

from uat.models.activations import BUILT_IN
from uat.results.labels import telling_keys
from uat.results.results import Curve, Results
from uat.results.store import StoredJob
from uat.results.summaries import Choice, lowest, neurons_to_tolerance
from uat.theory.lower_bound import neurons_for_pieces, pieces_needed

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
        return {
            "verdict": verdict(best, tolerance),
            **counts,
            "max_error": best.test_error,
            **needs,
        }
    if not curve.is_searched:
        return None
    closest = lowest(curve, "max_error")
    return {"verdict": "not_reached", "max_error": closest and closest.error, **needs}


def verdict(choice: Choice, tolerance: float) -> str:
    """On a network whose max error meets the tolerance."""
    return "proved" if choice.bound <= tolerance else "checked"


def has_relu_bound(curve: Curve) -> bool:
    settings, name = curve.settings, curve.settings["activation"]
    if (settings["model"], settings["output_activation"]) != (
        "mlp",
        "linear",
    ) or curve.job.is_table:
        return False
    if len(curve.job.description["domain"]) > 1 and "target.expr" not in settings:
        return False  # no line passes through enough of its samples
    is_built_in = any(name in grid.activations for grid in curve.job.grids())  # not a namesake
    return is_built_in and BUILT_IN[name].is_broken_line


def relu_bound(curve: Curve, tolerance: float) -> int:
    """The neurons that this curve needs for a max error, or 0 where nothing is proved."""
    if not has_relu_bound(curve):
        return 0
    return neurons_for_pieces(_pieces(curve.job, tolerance), curve.settings["depth"])


@lru_cache(maxsize=256)  # a summary asks for each several times
def _pieces(job: StoredJob, tolerance: float) -> int:
    is_relative = job.settings.get("error") == "relative"
    return pieces_needed(job.problem, job.scalings, tolerance, is_relative)
