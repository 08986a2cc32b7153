"""`best` under cross-validation. Each size is searched by itself: a few ways to fit it are each
followed in every fold, and the error pooled over the folds chooses one. No fit sees the rows that
its fold holds out."""

import math

import numpy as np
from numpy.random import Generator

from uat.core.grid import Key
from uat.core.objectives import MSE
from uat.jobs.job import Job
from uat.models.activations import traits
from uat.models.errors import misses_at
from uat.models.params import Params, layers_of, params_of
from uat.search.base import Entrant, FitRequest, Ledger, Search, together
from uat.search.catalogue import starts_for
from uat.search.folds import finished_parts, out_of_fold
from uat.search.race import Race
from uat.solvers.evidence import Evidence, Prior

Way = list[Entrant]  # one fit for each of `Job.parts`

# Each path is a run of legs, as (prior, steps), and the end of each leg is a way. One ridge
# eases in short legs, as stopping early regularises too. The evidence needs steps to settle, and
# asks for too weak a ridge where the noise is not Gaussian, so three times that is tried first.
_PATHS = (
    [(Prior(strength, False), 7) for strength in (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)],
    [(Prior(3.0, True), 36), (Prior(1.0, True), 36)],
)
_SOLVER = Evidence(max(steps for legs in _PATHS for _, steps in legs))
_SLOPE = 2  # of a start, per standard deviation: under a ridge, flatter neurons become alike
# A race's training error must be below this share of the best pooled one. Less gain than that is
# what fitting the noise gives.
_PROMISING = 0.5
_LEAST_FREEDOM = 0.1  # the share of the rows that is taken to be left after fitting


def cross_validated(job: Job, key: Key, ledger: Ledger) -> Search[None]:
    if not ledger.wants(key):
        return
    rng = np.random.default_rng([key.seed, job.recipe.width_of(job.hidden(key.budget))])
    rounds = math.ceil(getattr(job.recipe.optimizer, "effort"))  # noqa: B009
    plans = zip(_PATHS * rounds, rng.spawn(len(_PATHS) * rounds), strict=True)
    paths = [_path(job, key, *plan) for plan in plans]
    ways = [way for path in (yield from together(paths)) for way in path]
    scores = [job.error_of(out_of_fold(job, key, way)) for way in ways]
    # Rows with little noise call for the search that functions get. That is dear, so the folds run
    # it only if it does well on all rows.
    whole = yield from _raced(job, key)
    if job.recipe.objective != MSE or _foretold(job, key, whole) < _PROMISING * min(scores):
        ways.append([*(yield from together([_raced(it, key) for it in job.parts[:-1]])), whole])
        scores.append(job.error_of(out_of_fold(job, key, ways[-1])))
    ledger.add([finished_parts(job, key, ways[np.argmin(scores)])])


def _path(job: Job, key: Key, legs: list[tuple[Prior, int]], rng: Generator) -> Search[list[Way]]:
    hidden, start = job.hidden(key.budget), _start(job, key, rng)
    method = "evidence" if legs[0][0].is_learnt else "ridge"
    ways = [[Entrant.start(method, hidden, start)] * len(job.parts)]
    for prior, steps in legs:
        request = FitRequest(
            key, hidden, start, _SOLVER, MSE, min(steps, job.recipe.optimizer.steps)
        )
        fits = yield [
            request._replace(start=it.params, extras=prior, rows=part.row_numbers)
            for part, it in zip(job.parts, ways[-1], strict=True)
        ]
        ways.append(list(map(Entrant.continued, ways[-1], fits)))
    return ways[1:]


def _start(job: Job, key: Key, rng: Generator) -> Params:
    """The model's own, but with several inputs an MLP's first layer is Gaussian."""
    model, inputs = job.recipe.model, job.problem.inputs
    start = model.start(job.sizes(job.hidden(key.budget)), key.activation, job.region, rng)
    if not (model.is_mlp and inputs > 1 and traits(key.activation).layout == "ridges"):
        return start
    (kernel, bias), *rest = layers_of(start)
    kernel = rng.normal(0, _SLOPE / math.sqrt(inputs), kernel.shape)
    return params_of([(kernel, rng.normal(size=bias.shape)), *rest])


def _raced(job: Job, key: Key) -> Search[Entrant]:
    """The winner on the rows that it trains on."""
    rng, race = np.random.default_rng([key.seed, key.budget]), Race.at(job, key, key.budget)
    found = yield from race.finalists(starts_for(job, key), key.budget, [], rng)
    return min(found, key=lambda it: job.error_of(_misses(job, key, it)))


def _misses(job: Job, key: Key, entrant: Entrant) -> np.ndarray:
    network = job.network(key.activation, entrant.hidden, entrant.params)
    return misses_at(network, job.problem, job.training, job.measured_dtype)


def _foretold(job: Job, key: Key, entrant: Entrant) -> float:
    """Its error on new rows, by generalised cross-validation."""
    misses = _misses(job, key, entrant)
    freedom = max(1 - job.parameters(entrant.hidden) / misses.size, _LEAST_FREEDOM)
    return job.error_of(misses) / freedom
