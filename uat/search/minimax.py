"""From least-squares fits to the least maximum error on a function's whole domain."""

import math
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter

import numpy as np
from numpy.random import Generator

from uat.problems.problem import Problem, Samples, stacked
from uat.search.base import Candidate, Search, together
from uat.search.fitter import Fitter
from uat.search.race import Race
from uat.search.starts import Starts
from uat.search.tuning import TUNING


def minimax(
    race: Race, starts: Starts, field: list[Candidate], rng: Generator
) -> Search[Candidate]:
    """Each stage descends a higher norm, and only the leaders go on. Where there are kinks, the
    leader's variations race too, as the minima of least squares may all lie elsewhere."""
    fitter, job, pool = race.fitter, starts.job, _pool(starts.job.problem)

    def staged(
        field: list[Candidate], powers: tuple[float, float]
    ) -> Search[list[tuple[float, Candidate]]]:
        streams = zip(field, rng.spawn(len(field)), strict=True)
        field = yield from together([_stage(fitter, it, powers, pool, own) for it, own in streams])
        return [(_errors(fitter, it, pool).max(), it) for it in field]

    first, *later = pairwise(TUNING.powers)
    ranked = sorted((yield from staged(field, first)), key=itemgetter(0))
    failures, patience = 0, race.is_rugged * race.breadth // TUNING.breadth_per_norm_failure
    while failures < patience and job.loss.floor < ranked[0][0] < math.inf:
        (error, leader), count = ranked[0], race.breadth // TUNING.cut
        rivals = yield from staged([starts.varied(leader, it, rng) for it in range(count)], first)
        ranked = sorted(ranked + rivals, key=itemgetter(0))
        failures += ranked[0][0] > race.worthwhile * error
    for powers in later:
        leaders = [it for _, it in ranked[: math.ceil(min(len(field), len(ranked)) / TUNING.cut)]]
        ranked = sorted((yield from staged(leaders, powers)), key=itemgetter(0))
    return (yield from exchange(fitter, ranked[0][1], TUNING.powers[-2:], rng))


def exchange(
    fitter: Fitter, latest: Candidate, powers: tuple[float, ...], rng: Generator
) -> Search[Candidate]:
    """The worst points of the domain join the rows, until they add nothing. Without `powers` the
    fits are of least squares."""
    job, pool, lowest = fitter.job, _pool(fitter.job.problem), (math.inf, latest)
    known, floor = len(pool.x), TUNING.peak * job.loss.floor
    for left in reversed(range(TUNING.exchanges + 1)):
        errors, peaks = job.scorer.peaks(fitter.network(latest))
        lowest = min(lowest, (errors.max_error, latest), key=itemgetter(0))
        if not (left and errors.max_error > max(TUNING.joining_error * latest.error, floor)):
            break
        assert job.problem.function
        pool = stacked(pool, Samples(peaks.x, job.problem.function(peaks.x)))
        latest = yield from _stage(fitter, latest, powers, pool, rng, len(pool.x) - known)
    return lowest[1]


def _stage(
    fitter: Fitter,
    start: Candidate,
    powers: tuple[float, ...],
    pool: Samples,
    rng: Generator,
    joined: int = 0,
) -> Search[Candidate]:
    """On its usual rows, and as many again that are drawn where its error is large. The highest are
    always among those, and so are the last `joined`."""
    count, errors = fitter.explored_rows(start.hidden), _errors(fitter, start, pool)
    if errors.max() <= TUNING.own_rounding * _rounding(fitter, start, pool):
        return start
    chances = TUNING.focus * np.log(errors + 1e-300) + rng.gumbel(size=len(errors))
    chances[np.argsort(-errors)[: count // 4]] = chances[len(chances) - joined :] = np.inf
    picks = np.resize(np.argsort(-chances), max(count, TUNING.fewest_drawn))
    rows = fitter.job.loss.scaled(Samples(pool.x[picks], pool.y[picks]))
    request = fitter.request(start, TUNING.stage_steps, count, powers)
    [fit] = yield [request._replace(more_rows=rows)]
    return start.continued(fit)


def _errors(fitter: Fitter, candidate: Candidate, pool: Samples) -> np.ndarray:
    residuals = fitter.job.loss.residuals(fitter.network(candidate), pool)
    return np.nan_to_num(np.abs(residuals).max(axis=1), nan=np.inf, posinf=np.inf)


@np.errstate(all="ignore")
def _rounding(fitter: Fitter, candidate: Candidate, pool: Samples) -> float:
    """What the last bits of its weights are worth. That is much where large ones cancel."""
    rng, x = np.random.default_rng(0), pool.some(TUNING.fewest_trial_rows).x
    nudged = {
        path: np.nextafter(it, rng.normal(size=it.shape) * np.inf)
        for path, it in candidate.params.items()
    }
    other = Candidate.start(candidate.method, candidate.hidden, nudged)
    values = (fitter.network(it).predict(x) for it in (candidate, other))
    return float(np.abs(fitter.job.problem.measure(*values)).max())


@lru_cache(maxsize=4)
def _pool(problem: Problem) -> Samples:
    """The points from which rows are drawn. None of them is a test point."""
    domain, function, count = problem.domain, problem.function, TUNING.pool
    assert domain and function
    parts = [problem.train, problem.val, problem.extremes]
    if problem.inputs > 1 or len(problem.train.x) < TUNING.fewest_drawn:
        x = np.vstack([domain.random(count, np.random.default_rng(0)), domain.boundary(count)])
        x = np.vstack([x, domain.points(domain.rim(count // 4))])
        is_usable = np.isfinite(y := function(x)).all(axis=1)
        parts.append(Samples(x[is_usable], y[is_usable]))
    return stacked(*parts)
