"""`best` for random features: least squares for the output layer, on the host."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float
from scipy.linalg import LinAlgError, cho_factor, cho_solve, qr_multiply, solve_triangular

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.models.network import forward
from uat.models.params import layers_of, params_of
from uat.problems.problem import Samples
from uat.search.base import Candidate, FitRequest, Ledger, Search, finished_parts, out_of_fold
from uat.search.single import first_params
from uat.solvers.base import CONVERGED, DIVERGED, Fit
from uat.solvers.output_alone import OutputAlone
from uat.solvers.settings import Lm

# As shares of the features' norm. The last is the least that survives in their products.
_RIDGES = np.geomspace(1e-1, 3e-8, 12)
_QR_RIDGE = 1e-15
_HELD_BACK = 0.1  # of the squared error: a ridge that costs more keeps the fit from more digits


def solved(job: Job, key: Key, ledger: Ledger) -> Search[None]:
    """Validation chooses the ridge. LM goes on where the objective is not what was solved for."""
    if not ledger.wants(key):
        return
    hidden, recipe = job.shapes.hidden(key.budget), job.recipe

    def score(way: list[Candidate]) -> float:
        if job.data.folds:
            return job.scorer.error_of(out_of_fold(job, key, way))
        return job.scorer.score(job.network(key.activation, hidden, way[-1].params))

    if recipe.residual:  # the target has no say
        ways = [[Candidate.start("lm", hidden, first_params(job, key, hidden))] * len(job.parts)]
    else:
        ways = list(map(list, zip(*(_solutions(it, key) for it in job.parts), strict=False)))
    way = min(ways, key=score) if ways[1:] else ways[0]
    if not (recipe.objective.is_least_squares and job.loss.is_projected("linear")):
        steps, rows = recipe.optimizer.steps, job.points(key.activation, hidden)
        how = OutputAlone(Lm(steps)), recipe.objective, steps, None, rows
        fits = yield [
            FitRequest(key, hidden, it.params, *how, rows=part.data.row_numbers)
            for it, part in zip(way, job.parts, strict=True)
        ]
        way = min(way, [Candidate("lm", hidden, fit) for fit in fits], key=score)
    ledger.add([finished_parts(job, key, way)])


@np.errstate(all="ignore")
def _solutions(job: Job, key: Key) -> list[Candidate]:
    hidden = job.shapes.hidden(key.budget)
    first, _ = layers_of(start := first_params(job, key, hidden))
    count = job.points(key.activation, hidden)
    ((x, y), weights), _ = job.data.some_rows(count, job.sampling.crowding(key.activation))[0]
    if job.scorer.is_of_values:
        weights = job.loss.points(Samples(x, y)).reweighted(weights).weights
    features = np.vstack([forward([first], key.activation, x).T, np.ones(len(x))])
    if weights is not None:
        weights = weights.mean(axis=1, keepdims=True)
        features *= weights.T
        y = y * weights
    if not np.isfinite(np.vdot(features, features)):
        return [Candidate("solve", hidden, Fit(start, DIVERGED))]
    # Points that follow the size have no noise to overfit, but float32 needs small weights.
    ridges = _RIDGES[-1:] if job.sampling.is_by_size and job.recipe.dtype == "float64" else _RIDGES
    layers = ([first, (it[:-1], it[-1])] for it in _regressions(features.T, y, ridges))
    return [Candidate("solve", hidden, Fit(params_of(it), CONVERGED)) for it in layers]


def _regressions(
    a: Float[np.ndarray, "points features"], y: np.ndarray, ridges: np.ndarray
) -> Iterator[Float[np.ndarray, "features outputs"]]:
    """By the normal equations, in their smaller form. If even the least ridge holds those back, one
    more by QR, which takes several times as long and has twice the digits."""
    is_tall = len(a) >= a.shape[1]
    gram, right = (a.T @ a, a.T @ y) if is_tall else (a @ a.T, y)
    norm, diagonal = np.sqrt(gram.trace()), gram.diagonal().copy()
    try:
        for ridge in ridges * norm:
            np.fill_diagonal(gram, diagonal + ridge**2)
            found = cho_solve(cho_factor(gram.T, check_finite=False), right, check_finite=False)
            yield (found := found if is_tall else a.T @ found)
        is_held_back = ridge**2 * (found**2).sum() > _HELD_BACK * ((a @ found - y) ** 2).sum()
    except LinAlgError:  # rounding has swamped the ridge
        is_held_back = True
    if is_tall and is_held_back:
        stacked = np.vstack([a, _QR_RIDGE * norm * np.eye(len(gram))])
        rotated, r = qr_multiply(stacked, np.pad(y.T, ((0, 0), (0, len(gram)))), overwrite_a=True)
        yield solve_triangular(r, rotated.T, check_finite=False)
