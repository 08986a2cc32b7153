"""The points at which a fit is shown, and what each neuron does there."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from uat.core.checks import UatError
from uat.models.datasheet import OutputErrors
from uat.models.network import MlpNetwork
from uat.problems.domain import from_unit_cube
from uat.problems.problem import Problem, Samples, even_picks
from uat.results.curves import Curve
from uat.results.results import Results

MOST_PARAMETERS = 1_000_000  # evaluated for one figure or one curve of the slider
_CELLS_A_POINT = 2.25  # a map needs more cells than a line needs points, or it looks coarse
_FEW_POINTS = 100  # up to here, training points stand apart as dots
_CHECKED, _ROOM = 256, 8  # float32's rounding is taken at so many probes, and allowed for so often
# The methods of `best` that take a network as it is, so that it has no training of its own.
_INHERITED = {
    "carried": "a smaller one, padded with neurons of zero weight, as the search found none better",
    "deepened": "a shallower one, padded with an identity layer, as the search found none better",
}


def thinned(problem: Problem, most: int, split: str = "test") -> Samples:
    """At most this many samples, evenly spread along the first input and sorted by it."""
    x, y = getattr(problem, split)
    order = np.argsort(x[:, 0], kind="stable")
    picks = order[even_picks(len(x), most)]
    return Samples(x[picks], y[picks])


def line_points(problem: Problem, points: int) -> Float[np.ndarray, " points"]:
    """Even points over the domain of a single input, or over its range in a table."""
    spaced = np.geomspace if problem.log_inputs else np.linspace
    if problem.domain and problem.domain.region:
        return problem.domain.along(np.linspace(0, 1, points))[:, 0]
    if problem.domain:
        return spaced(*problem.domain[0], points)
    x = np.concatenate([problem.train.x, problem.val.x, problem.test.x])
    return spaced(x.min(), x.max(), points)


def on_cells(problem: Problem, points: int) -> Samples:
    """For a function of two inputs: the test sample that is nearest to the middle of each cell of
    a square grid, row by row. The folder holds the target's samples, not its formula."""
    from scipy.spatial import KDTree  # slow to import, and only surfaces need it

    side = round((_CELLS_A_POINT * points) ** 0.5)
    _, picks = KDTree(_shares(problem, problem.test.x) * side).query(_cell_middles(side))
    return Samples(problem.test.x[picks], problem.test.y[picks])


def _shares(problem: Problem, x: np.ndarray) -> np.ndarray:
    assert problem.domain
    return problem.domain.shares(x)


def blank_outside(problem: Problem, values: np.ndarray) -> np.ndarray:
    """The values of a square grid's cells, with NaN for those whose middle is outside."""
    domain, side = problem.domain, math.isqrt(len(values))
    assert domain
    places = from_unit_cube(_cell_middles(side) / side, domain.box)
    return np.where(domain.contains(domain.points(places)), values, np.nan)


def _cell_middles(side: int) -> np.ndarray:
    return np.stack(np.meshgrid(range(side), range(side)), axis=-1).reshape(-1, 2) + 0.5


def broken_at_gaps(problem: Problem, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """A line over one input, or a family of them, with a NaN in each gap of a region."""
    if not problem.domain:
        return x, y
    low, high = problem.domain.points(problem.domain.intervals[..., None]).T[0]
    gaps = (high[:-1] / 2 + low[1:] / 2)[high[:-1] < low[1:]]
    rows = np.searchsorted(x, gaps)
    return np.insert(x, rows, gaps), np.insert(y, rows, np.nan, axis=-1)


def cells_of(problem: Problem, x: np.ndarray, side: int) -> np.ndarray:
    """The cell that each point lies in, of a grid over the domain that is counted row by row."""
    places = (_shares(problem, x) * side).astype(int).clip(0, side - 1)
    return places @ side ** np.arange(problem.inputs)


def highest_in(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The index of the highest value in each cell that has any."""
    values = np.fmax(values, -np.inf)  # NaN is lowest
    tops = np.flatnonzero(values == _highest_beside(cells, values))
    return tops[np.unique(cells[tops], return_index=True)[1]]


def _highest_beside(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the highest in its cell."""
    highest = np.full(cells.max() + 1, -np.inf)
    np.maximum.at(highest, cells, values)
    return highest[cells]


@np.errstate(all="ignore")
def telling_probes(problem: Problem, network: MlpNetwork, side: int) -> Samples:
    """The probes at which an error may be the highest or the lowest of its cell. A pass in float32
    finds them, as that is several times quicker, unless a Flax module has to be compiled for it."""
    x, y = problem.probes
    if not (isinstance(network, MlpNetwork) and problem.function):
        return Samples(x, y)
    rough, some = problem.measure(network.predict(x, np.float32), y), even_picks(len(x), _CHECKED)
    rounding = np.abs(rough[some] - problem.measure(network.predict(x[some]), y[some])).max()
    cells, is_beaten = cells_of(problem, x, side), np.ones(len(x), bool)
    for values in (*rough.T, *-rough.T):
        is_beaten &= values + _ROOM * rounding < _highest_beside(cells, values)
    return Samples(x[~is_beaten], y[~is_beaten])


@np.errstate(all="ignore")
def residuals(
    problem: Problem, network: MlpNetwork, row: Any, probes: Samples, output: int
) -> tuple[np.ndarray, np.ndarray]:
    """Points, and one output's own signed errors there: at `probes`, and where the max error in
    its row of results was taken."""
    (x, y), measure = probes, problem.measure
    errors = measure.unscaled(network.predict(x), y)[:, output]
    if not row.max_error_at:
        return x, errors
    at = np.array([json.loads(row.max_error_at)])
    if problem.function:
        error = measure.unscaled(network.predict(at), problem.function(at))[0, output]
    else:  # a folder holds no Python function, so the nearest sample gives the sign
        error = errors[np.square(_shares(problem, x) - _shares(problem, at)).sum(axis=1).argmin()]
    return np.vstack([x, at]), np.r_[errors, np.copysign(row.max_error, error)]


def in_output(curve: Curve, rows: pd.DataFrame, output: int) -> Iterator[Any]:
    """Each row, with the errors of one of several outputs in place of the pooled ones."""
    if curve.problem.outputs > 1:
        name, rows = curve.problem.output_names[output], rows.assign(max_error_at="")
        own = rows.reindex(columns=[f"{it}.{name}" for it in OutputErrors._fields]).dropna(axis=1)
        rows = rows.assign(**{column.partition(".")[0]: own[column] for column in own})
    return rows.itertuples()


def inheritance(row: Any) -> str:
    """What a network is that was not itself trained, or else nothing."""
    return _INHERITED.get(row.method, "")


def is_surface(problem: Problem) -> bool:
    return problem.inputs == 2 and not problem.is_table


def shows_training_points(problem: Problem) -> bool:
    """Dense, noise-free samples would only hide the target's line."""
    return bool(problem.settings.get("dataset.noise")) or len(problem.train.x) <= _FEW_POINTS


def distinct_rows(curve: Curve) -> pd.DataFrame:
    """The best seed's rows, less those whose larger budget gave the same network again."""
    return curve.best.drop_duplicates(["hidden", "val_rmse"])


def spread_rows(curve: Curve, most: int, budgets: Sequence[int] | None = None) -> pd.DataFrame:
    """The best seed's rows at `budgets`, or at `most` budgets spread evenly on a log axis."""
    if budgets is not None:
        return curve.best[curve.best["budget"].isin(budgets)]
    best = distinct_rows(curve)
    best = best[best["parameters"] <= MOST_PARAMETERS]
    return best.iloc[log_picks(best["budget"].to_numpy(), most)]


def log_picks(sizes: np.ndarray, most: int) -> np.ndarray:
    """The places of at most so many of these rising sizes, spread evenly on a log axis."""
    if len(sizes) <= most:
        return np.arange(len(sizes))
    wanted = np.searchsorted(sizes, np.geomspace(sizes[0], sizes[-1], most).round())
    steps = np.arange(most)  # where the wanted sizes crowd together, take the next ones up
    return np.minimum(np.maximum.accumulate(wanted - steps), len(sizes) - most) + steps


def best_network(results: Results, curve: Curve, budget: int) -> MlpNetwork:
    return results.network(budget=budget, curve=curve.id)


def has_contributions(results: Results, curve: Curve) -> bool:
    network = best_network(results, curve, curve.best["budget"].iloc[0])
    return network.contributions(curve.problem.test.x[:1], 0) is not None


def why_not_drawn(results: Results, curve: Curve) -> str:
    """Empty if the curve has networks that can be evaluated."""
    rows = spread_rows(curve, 2)
    if rows.empty:
        return "every network diverged" if curve.best.empty else "its networks are too large"
    try:
        with np.errstate(all="ignore"):
            best_network(results, curve, rows["budget"].iloc[0]).predict(curve.problem.test.x[:1])
    except UatError as error:  # the user's own activation or model, which a folder cannot hold
        return str(error).rstrip(".")
    return ""
