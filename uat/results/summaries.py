"""What a curve says: its bands over seeds, and the neurons that it takes to meet a tolerance.

`Curve.chooser` picks the seed at each budget. Test errors never pick one, but they can fail it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uat.problems.problem import Problem
from uat.results.rates import Rate, asymptotic_window, fit_rate
from uat.results.results import Curve
from uat.results.rows import checked_error

# A metric is a column of the table that is reported. Each has a validation column.
VALIDATION = {"test_rmse": "val_rmse", "max_error": "val_max_error"}
_SIZES = ["width", "neurons", "parameters", "hidden"]


def bands(curves: Sequence[Curve], metric: str) -> pd.DataFrame:
    """A row for each curve and budget: the best seed's test error, the median and the quartiles.

    The sizes are the best seed's. `seeds` counts all networks, and `diverged` those that the
    errors leave out.
    """
    tables = (curve.table.assign(chooser=curve.table[curve.chooser(metric)]) for curve in curves)
    rows = pd.concat(tables, ignore_index=True)
    keys, diverged = ["curve", "budget"], rows["status"] == "diverged"
    rows = rows[[*keys, *_SIZES]].assign(
        diverged=diverged,
        seed=rows["seed"].mask(diverged),
        error=rows[metric].mask(diverged),
        chooser=rows["chooser"].mask(diverged),
        validation=rows[VALIDATION[metric]].mask(diverged),
        standard_error=rows["val_rmse_se"],
    )
    groups = rows.groupby(keys, sort=False)
    best = rows.sort_values(["chooser", "seed"]).drop_duplicates(keys).set_index(keys)
    table = best[_SIZES].reindex(groups.size().index)
    if metric == "test_rmse" and best["standard_error"].notna().any():
        table = table.assign(validation_se=best["standard_error"])
    return table.assign(
        seeds=groups.size(),
        diverged=groups["diverged"].sum(),
        best_seed=best["seed"].astype("Int64"),
        best_validation=best["validation"],
        best=best["error"],
        median=groups["error"].median(),
        lower_quartile=groups["error"].quantile(0.25),
        upper_quartile=groups["error"].quantile(0.75),
    ).reset_index()


@dataclass(frozen=True)
class Choice:
    """One network of a curve, with its errors in one metric."""

    budget: int
    seed: int
    width: int
    neurons: int
    parameters: int
    hidden: str
    score: float  # by which it was chosen
    test_error: float
    error: float  # by which it meets a tolerance: the worst that any check found
    bound: float  # on its max error, or NaN if none is proved


@dataclass(frozen=True)
class Reach:
    """Where a curve first meets a tolerance. None: not by `last_budget`."""

    tolerance: float
    best: Choice | None
    median: Choice | None  # more than half of the seeds meet the tolerance at its budget
    share: float  # of the seeds at the best one's budget, those that meet it
    last_budget: int


class _Ranking:
    """A curve's networks by budget, and within a budget by score, diverged ones last."""

    def __init__(self, curve: Curve, metric: str) -> None:
        table = curve.table
        checked = table[[VALIDATION[metric], metric]].max(axis=1)
        if metric == "max_error":
            checked = checked_error(table, curve.job.is_table)
        elif curve.settings.get("dataset.noise"):  # only the test points are free of it
            checked = table[metric]
        errors = np.array([table[curve.chooser(metric)], table[metric], checked], float)
        if metric == "max_error" and not curve.job.is_table:
            errors[0] = np.where(np.isnan(checked), errors[0], checked)  # any seed may pass
        errors[np.isnan(errors) | (table["status"] == "diverged").to_numpy()] = np.inf
        order = np.lexsort((table["seed"], errors[0], table["budget"]))
        self._names = table[["budget", "seed", *_SIZES]].to_numpy(object)[order]
        self.budgets, self._errors = table["budget"].to_numpy()[order], errors[:, order]
        self.scores, self.tests, self.errors = self._errors
        self._bounds = table["max_error_bound"].to_numpy(float)[order]
        _, self.bests, self.seeds = np.unique(self.budgets, return_index=True, return_counts=True)

    def first(self, rows: np.ndarray) -> Choice | None:
        if not len(rows):
            return None
        errors = [*self._errors[:, rows[0]].tolist(), float(self._bounds[rows[0]])]
        return Choice(*self._names[rows[0]], *errors)


def neurons_to_tolerance(curve: Curve, tolerance: float, metric: str | None = None) -> Reach:
    ranking = _Ranking(curve, metric or curve.metric)
    meets = ranking.errors <= tolerance
    shares = np.add.reduceat(meets, ranking.bests, dtype=int) / ranking.seeds
    passes = meets[ranking.bests]
    best = ranking.first(ranking.bests[passes])
    median = ranking.first((ranking.bests + ranking.seeds // 2)[shares > 0.5])
    share = float(shares[passes][0]) if best else 0.0
    return Reach(tolerance, best, median, share, int(ranking.budgets[-1]))


def lowest(curve: Curve, metric: str | None = None) -> Choice | None:
    """The smallest network with the curve's lowest score. None if all diverged."""
    ranking = _Ranking(curve, metric or curve.metric)
    scores = ranking.scores[ranking.bests]
    return ranking.first(ranking.bests[np.isfinite(scores) & (scores == scores.min())])


def target_scale(problem: Problem, metric: str) -> float:
    """The training error of the best constant, which takes no neuron. A constant's own size."""
    y = problem.train.y
    if problem.is_relative:  # for max error, and near enough for the others
        low, high = np.abs(y).min(axis=0), np.abs(y).max(axis=0)
        return float(((high - low) / (high + low)).max()) or 1.0
    half_range = float(np.ptp(y, axis=0).max() / 2)
    if not half_range:
        return float(np.abs(y).max()) or 1.0
    if metric == "max_error":
        return half_range
    return half_range * float(np.sqrt(np.var(y / half_range, axis=0).mean()))


def suitable_tolerances(curves: Sequence[Curve], metric: str) -> list[float]:
    """Round tolerances for curves on one problem, from its scale down to one that none meets.

    They are decades, or finer steps where the errors span too few of them, as on tables.
    """
    problem = curves[0].problem
    top, floor = target_scale(problem, metric), problem.rounding_floor()
    lows = filter(None, (lowest(curve, metric) for curve in curves))
    reached = [it.test_error if problem.is_noisy else max(it.score, it.test_error) for it in lows]
    bottom = min(max(min(reached, default=top), floor), top)
    powers = range(math.ceil(math.log10(top)), math.floor(math.log10(bottom)) - 2, -1)
    for digits in ((1,), (5, 2, 1), (9, 8, 7, 6, 5, 4, 3, 2.5, 2, 1.5, 1)):
        ladder = [t for p in powers for digit in digits if (t := float(f"{digit}e{p}")) < top]
        met = [tolerance for tolerance in ladder if tolerance >= bottom]
        if len(met) >= 2:
            break
    unmet = [] if bottom == floor and met else ladder[len(met) : len(met) + 1]
    stride = max(2, math.ceil((len(met) - 4) / 5))  # ten tolerances fit on a terminal's line
    return sorted({*met[:4], *met[3 + stride : -1 : stride][:4], *met[-1:], *unmet}, reverse=True)


def rate_of(curve: Curve, metric: str | None = None, against: str = "neurons") -> Rate | None:
    """How fast the best seed's test error falls with `neurons` or `parameters`.

    None if too few sizes lie between the slow start and the floor.
    """
    metric = metric or curve.metric
    ranking = _Ranking(curve, metric)
    rows = ranking.bests[np.isfinite(ranking.scores[ranking.bests])]
    sizes = np.array([getattr(ranking.first(row), against) for row in rows[:, None]], float)
    sizes, firsts = np.unique(sizes, return_index=True)  # two budgets can give one network
    rows = rows[firsts]
    noise = curve.settings.get("dataset.noise") or 0.0
    floor = max(curve.problem.rounding_floor(curve.settings["dtype"]), noise)
    scale = target_scale(curve.problem, metric)
    window = asymptotic_window(sizes, ranking.scores[rows], scale, floor)
    return fit_rate(sizes[window], ranking.tests[rows][window])
