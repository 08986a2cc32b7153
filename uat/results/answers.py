"""The verdict on a tolerance, for each curve. Every view takes it from here."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import pandas as pd

from uat.jobs.ids import curve_id
from uat.models.activations import traits
from uat.problems.measure import SCALE_KEY, UNSCALED
from uat.results.curves import Curve, Impossible, telling_keys
from uat.results.store import StoredJob
from uat.results.summaries import Choice, lowest, neurons_to_tolerance
from uat.theory.lower_bound import neurons_for_pieces, pieces_needed

PROVED, CHECKED, NOT_REACHED, IMPOSSIBLE = "proved", "checked", "not_reached", "impossible"
# Why a curve has no verdict.
UNFINISHED, UNSEARCHED, CONTRADICTED = "unfinished", "unsearched", "contradicted"

_COUNTS = ("width", "neurons", "parameters")
_COLUMNS = ("tolerance", "verdict", *_COUNTS, "max_error", "needs", "hidden")


@dataclass(frozen=True)
class Verdict:
    outcome: str
    choice: Choice | None = None  # the smallest network that meets the tolerance
    needs: int = 0  # neurons, by a lower bound; 0 where there is none

    @property
    def is_given(self) -> bool:
        return self.outcome in (PROVED, CHECKED, NOT_REACHED)


def verdict_on(curve: Curve, tolerance: float, metric: str = "max_error") -> Verdict:
    """No claim is given that the curve's own numbers contradict."""
    if tolerance in curve.unfinished:
        return Verdict(UNFINISHED)
    choice = neurons_to_tolerance(curve, tolerance, metric).best
    if metric != "max_error":
        return Verdict(CHECKED if choice else NOT_REACHED, choice)
    if not (choice or curve.is_searched):
        return Verdict(UNSEARCHED)
    needs, rows = _relu_bound(curve, tolerance), curve.table
    passing = rows[(rows["max_error"] <= tolerance) & (rows["max_error_at"] != "")]
    if (passing["neurons"] < needs).any() or (choice and choice.bound < choice.test_error):
        return Verdict(CONTRADICTED)
    if choice is None:
        return Verdict(NOT_REACHED, None, needs)
    return Verdict(PROVED if choice.bound <= tolerance else CHECKED, choice, needs)


def answers_table(
    curves: list[Curve], impossible: dict[tuple[str, float], Impossible]
) -> pd.DataFrame:
    rows = [
        (curve.settings, _tolerances(curve.job, tolerance) | _answer(curve, verdict))
        for curve in curves
        for tolerance in curve.tolerances
        if (verdict := verdict_on(curve, tolerance)).is_given
    ]
    for (_, tolerance), (settings, obstacle, job) in impossible.items():
        answer = {"verdict": IMPOSSIBLE, "max_error": obstacle.least_error}
        rows.append((settings, _tolerances(job, tolerance) | answer))
    keys = ["activation", *telling_keys([settings for settings, _ in rows]), *_COLUMNS]
    columns = dict.fromkeys([*keys, *(name for _, answer in rows for name in answer)])
    table = pd.DataFrame([settings | answer for settings, answer in rows], columns=[*columns])
    return table.astype(dict.fromkeys([*_COUNTS, "needs"], "Int64"))


def tolerances_by_output(job: StoredJob, tolerance: float) -> dict[str, float]:
    """Each in its output's own units."""
    names = job.description["output_names"]
    scales = job.description.get("error_scales", [1] * len(names))
    return {name: tolerance * scale for name, scale in zip(names, scales, strict=True)}


def _tolerances(job: StoredJob, tolerance: float) -> dict[str, Any]:
    each = {} if job.settings[SCALE_KEY] == UNSCALED else tolerances_by_output(job, tolerance)
    return {"tolerance": tolerance} | {f"tolerance.{name}": it for name, it in each.items()}


def _answer(curve: Curve, verdict: Verdict) -> dict[str, Any]:
    answer: dict[str, Any] = {"verdict": verdict.outcome, "needs": verdict.needs or None}
    if best := verdict.choice:
        answer |= {name: getattr(best, name) for name in (*_COUNTS, "hidden")}
    if named := best or lowest(curve, "max_error"):
        answer |= {"max_error": named.test_error if best else named.error}
        answer |= (
            curve.row(named.budget, named.seed).filter(regex=r"^max_error\.").dropna().to_dict()
        )
    return answer


def has_relu_bound(curve: Curve) -> bool:
    settings, name = curve.settings, curve.settings["activation"]
    if (settings["model"], settings["output_activation"]) != (
        "mlp",
        "linear",
    ) or curve.job.is_table:
        return False
    if len(curve.job.description["domain"]) > 1 and "target.expr" not in settings:
        return False  # no line passes through enough of its samples
    # The id of a user's namesake holds a fingerprint too.
    is_built_in = curve.id == curve_id(curve.job.id, name, settings.get("optimizer.lr", 0.0))
    return is_built_in and traits(name).is_broken_line


def _relu_bound(curve: Curve, tolerance: float) -> int:
    """The neurons that this curve needs for a max error, or 0 where nothing is proved."""
    if not has_relu_bound(curve):
        return 0
    return neurons_for_pieces(_pieces(curve.job, tolerance), curve.settings["depth"])


@lru_cache(maxsize=256)  # a summary asks for each several times
def _pieces(job: StoredJob, tolerance: float) -> int:
    is_relative = job.settings.get("error") == "relative"
    return pieces_needed(job.problem, job.scalings, tolerance, is_relative)
