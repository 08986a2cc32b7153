"""What a curve says: its bands over seeds, the neurons that meet a tolerance, and its rate.

`Curve.chooser` picks the seed at each budget. Test errors never pick one, but they can fail it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from uat.problems.problem import Problem
from uat.results.curves import Curve
from uat.results.rows import checked_error

FEWEST_POINTS = 4
_FEWEST_UNITS = 4  # below this, n and n + 1 give visibly different slopes
_STARTED = 1 / 4  # of the constant's error: the network has found the target's features
_ABOVE_FLOOR = 4
_SPAN = 8  # the last three doublings are the nearest to the limit
_SETTLED = 0.15  # of a slope, the most that its 95% interval may reach to either side


@dataclass(frozen=True)
class Rate:
    """`order` and its 95% interval, fitted to `points` sizes from `first` to `last`."""

    order: float
    low: float
    high: float
    first: int
    last: int
    points: int
    # If error ≈ C / factor^size fits much better than any power, that factor.
    factor: float | None
    # Whether one law fits much better than the other, and its slope is known closely.
    is_settled: bool


def asymptotic_window(
    sizes: np.ndarray, errors: np.ndarray, scale: float, floor: float = 0.0
) -> np.ndarray:
    """A mask of the rising `sizes` that lie after the slow start and before the floor.

    `scale` is the error of a constant. `floor` is a known one, from noise or rounding; a level at
    which the errors stall counts as one too.
    """
    so_far = np.minimum.accumulate(errors)
    started = (so_far <= _STARTED * scale) & (sizes >= _FEWEST_UNITS)
    window = started & (so_far > _ABOVE_FLOOR * floor)
    if window.any():
        falling = (so_far <= _STARTED * scale) & (so_far > 0)
        window &= so_far > _ABOVE_FLOOR * _stall(sizes[falling], so_far[falling])
    if window.sum() > FEWEST_POINTS:
        inside = sizes[window]
        window &= sizes >= min(inside[-1] / _SPAN, inside[-FEWEST_POINTS])
    return window


def _stall(sizes: np.ndarray, errors: np.ndarray) -> float:
    """The last of these falling errors if they have levelled off there, or else 0.

    Under a power law each halving of the error takes the same step in log(size). A last halving
    that takes over twice the earlier ones' mean is a floor.
    """
    logs, knee = np.log(sizes), int(np.argmax(errors <= 2 * errors[-1]))
    halvings = np.log2(errors[0] / errors[knee])
    if not halvings:
        return float(errors[-1])
    stalled = logs[-1] - logs[knee] > 2 * (logs[knee] - logs[0]) / halvings
    return float(errors[-1]) if stalled else 0.0


def fit_rate(sizes: np.ndarray, errors: np.ndarray) -> Rate | None:
    """Least squares on the logarithms. None with fewer than FEWEST_POINTS positive errors."""
    usable = np.isfinite(errors) & (errors > 0)
    if (points := int(usable.sum())) < FEWEST_POINTS:
        return None
    sizes, logs = sizes[usable], np.log(errors[usable])
    power, geometric = _line(np.log(sizes), logs), _line(sizes, logs)
    is_geometric = geometric.slope < 0 and geometric.misfit < power.misfit / 2
    law, other = (geometric, power) if is_geometric else (power, geometric)
    return Rate(
        -power.slope,
        -power.slope - power.margin,
        -power.slope + power.margin,
        int(sizes[0]),
        int(sizes[-1]),
        points,
        float(np.exp(-geometric.slope)) if is_geometric else None,
        law.misfit < other.misfit / 2 and law.margin < -_SETTLED * law.slope,
    )


class _Line(NamedTuple):
    slope: float
    margin: float  # of the slope's 95% interval
    misfit: float


def _line(x: np.ndarray, y: np.ndarray) -> _Line:
    from scipy.special import stdtrit  # slow to import, and small sweeps never get here

    x, y = x - x.mean(), y - y.mean()
    slope = float(x @ y / (x @ x))
    residuals = y - slope * x
    misfit = float(residuals @ residuals)
    # Neighbouring widths err alike, which leaves fewer independent points than there are points.
    alike = max(residuals[1:] @ residuals[:-1] / misfit, 0.0) if misfit else 0.0
    freedom = max(len(x) * (1 - alike) / (1 + alike) - 2, 2.0)
    margin = stdtrit(freedom, 0.975) * np.sqrt(misfit / freedom / (x @ x))
    return _Line(slope, float(margin), misfit)


# A metric is a column of the table that is reported. Each has a validation column.
VALIDATION = {"test_rmse": "val_rmse", "max_error": "val_max_error"}
_SIZES = ["width", "neurons", "parameters", "hidden"]


def bands(curves: Sequence[Curve], metric: str) -> pd.DataFrame:
    """A row for each curve and budget: the best seed's test error, the median and the quartiles.

    The sizes are the best seed's. `seeds` counts all networks, and `diverged` those that the
    errors leave out.

    Args:
        curves: Any of a sweep's.
        metric: test_rmse or max_error.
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


def checked_errors(curve: Curve, metric: str) -> np.ndarray:
    """For each row, the error by which it meets a tolerance: infinite if it meets none."""
    table = curve.table
    errors = table[metric]
    if metric == "max_error":
        errors = checked_error(table, curve.job.is_table)
        errors = errors * (np.nan if curve.job.is_table and not curve.is_searched else 1)
    elif curve.job.is_table:  # its few test rows could be lucky
        errors = table[[VALIDATION[metric], metric]].max(axis=1)
    return np.where(np.isnan(errors) | (table["status"] == "diverged"), np.inf, errors)


def success_shares(curve: Curve, tolerances: Sequence[float], metric: str) -> pd.DataFrame:
    """The share of seeds that meet each tolerance, by budget. A diverged seed is a miss.

    Args:
        curve: One of a sweep's.
        tolerances: The errors to meet. Each is a column.
        metric: test_rmse or max_error.
    """
    meets = checked_errors(curve, metric)[:, None] <= tolerances
    return pd.DataFrame(meets, curve.table["budget"], list(tolerances)).groupby("budget").mean()


class _Networks:
    """A curve's networks by budget, and within a budget by score, diverged ones last."""

    def __init__(self, curve: Curve, metric: str) -> None:
        table, checked = curve.table, checked_errors(curve, metric)
        errors = np.array([table[curve.chooser(metric)], table[metric], checked], float)
        if metric == "max_error" and not curve.job.is_table:
            errors[0] = np.where(np.isinf(checked), errors[0], checked)  # any seed may pass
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


_networks = lru_cache(maxsize=64)(_Networks)  # a table asks for each curve at every tolerance


def neurons_to_tolerance(curve: Curve, tolerance: float, metric: str | None = None) -> Reach:
    """The smallest sizes at which the best seed, and most seeds, meet a tolerance.

    Args:
        curve: One of a sweep's.
        tolerance: The error to meet.
        metric: test_rmse or max_error. By default the objective's.
    """
    networks = _networks(curve, metric or curve.metric)
    meets = networks.errors <= tolerance
    shares = np.add.reduceat(meets, networks.bests, dtype=int) / networks.seeds
    passes = meets[networks.bests]
    best = networks.first(networks.bests[passes])
    median = networks.first((networks.bests + networks.seeds // 2)[shares > 0.5])
    share = float(shares[passes][0]) if best else 0.0
    return Reach(tolerance, best, median, share, int(networks.budgets[-1]))


def lowest(curve: Curve, metric: str | None = None) -> Choice | None:
    """The smallest network with the curve's lowest score. None if all diverged."""
    networks = _networks(curve, metric or curve.metric)
    scores = networks.scores[networks.bests]
    return networks.first(networks.bests[np.isfinite(scores) & (scores == scores.min())])


def in_shares_of(tolerances: Sequence[float], curve: Curve) -> Curve:
    """With its max errors as shares of each output's tolerance, whatever it was fitted for."""
    table, problem = curve.table, curve.problem
    own = table.reindex(columns=[f"max_error.{name}" for name in problem.output_names])
    # A pooled error may lie in any output.
    pooled = table["max_error"] / (tolerances / problem.measure.scales).min()
    shares = (own / tolerances).max(axis=1).fillna(pooled)
    ratio = (shares / table["max_error"]).fillna(1)
    others = {name: table[name] * ratio for name in ("val_max_error", "max_error_bound")}
    return replace(curve, table=table.assign(max_error=shares, **others))


def target_scale(problem: Problem, metric: str) -> float:
    """The training error of the best constant, which takes no neuron. A constant's own size."""
    y, measure = problem.train.y, problem.measure
    if not (half_range := float(measure.of_best_constant(y).max())):
        return float(measure.sizes(y).max()) or 1.0
    if metric == "max_error" or problem.is_relative:  # there it is near enough
        return half_range
    return half_range * float(np.sqrt(np.var(y / (half_range * measure.scales), axis=0).mean()))


def suitable_tolerances(curves: Sequence[Curve], metric: str) -> list[float]:
    """Round tolerances for curves on one problem, from its scale down to one that none meets.

    They are decades, or finer steps where the errors span too few of them, as on tables.
    """
    problem = curves[0].problem
    top, floor = target_scale(problem, metric), problem.rounding_floor()
    lows = filter(None, (lowest(curve, metric) for curve in curves))
    reached = [max(it.score * problem.is_table, it.test_error) for it in lows]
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
    """How fast the best seed's test error falls. None if too few sizes lie between the slow start
    and the floor.

    Args:
        curve: One of a sweep's.
        metric: test_rmse or max_error. By default the objective's.
        against: neurons or parameters.
    """
    metric = metric or curve.metric
    networks = _networks(curve, metric)
    rows = networks.bests[np.isfinite(networks.scores[networks.bests])]
    sizes = np.array([getattr(networks.first(row), against) for row in rows[:, None]], float)
    sizes, firsts = np.unique(sizes, return_index=True)  # two budgets can give one network
    rows = rows[firsts]
    noise = (curve.settings.get("dataset.noise") or 0.0) / curve.problem.measure.scales.min()
    floor = max(curve.problem.rounding_floor(curve.settings["dtype"]), noise)
    scale = target_scale(curve.problem, metric)
    errors = networks.scores if curve.fits_values else networks.tests
    window = asymptotic_window(sizes, errors[rows], scale, floor)
    return fit_rate(sizes[window], networks.tests[rows][window])
