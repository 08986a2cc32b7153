"""From least-squares fits to the least maximum error on a function's whole domain."""

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from uat.problems.problem import Problem, Samples, stacked
from uat.search.base import Candidate, Search, together
from uat.search.fitter import Fitter
from uat.search.race import Race
from uat.search.starts import Starts
from uat.search.tuning import TUNING
from uat.verify.worst import ErrorSizes


class _Staged(NamedTuple):
    candidate: Candidate
    errors: ErrorSizes  # on the pool
    rows: np.ndarray = np.zeros(0, int)  # of the pool: those that it was last fitted on

    @property
    def error(self) -> float:
        return self.errors.max()


def minimax(
    race: Race, starts: Starts, field: list[Candidate], rng: Generator
) -> Search[Candidate]:
    """Each stage descends a higher norm, and only the leaders go on. Where there are kinks, the
    leader's variations race too, as the minima of least squares may all lie elsewhere."""
    fitter, job, pool = race.fitter, starts.job, _pool(starts.job.problem)

    def staged(field: list[_Staged], powers: tuple[float, float]) -> Search[list[_Staged]]:
        streams = zip(field, rng.spawn(len(field)), strict=True)
        field = yield from together([_stage(fitter, it, powers, pool, own) for it, own in streams])
        return sorted(field, key=lambda it: it.error)

    def begun(field: Iterable[Candidate]) -> Search[list[_Staged]]:
        return staged([_Staged(it, _errors(fitter, it, pool)) for it in field], first)

    first, *later = pairwise(TUNING.powers)
    ranked = yield from begun(field)
    failures, patience = 0, race.is_rugged * race.breadth // TUNING.breadth_per_norm_failure
    while failures < patience and job.loss.floor < ranked[0].error < math.inf:
        leader, count = ranked[0], race.breadth // TUNING.cut
        rivals = yield from begun(starts.varied(leader.candidate, it, rng) for it in range(count))
        ranked = sorted(ranked + rivals, key=lambda it: it.error)
        failures += ranked[0].error > race.worthwhile * leader.error
    for powers in later:
        leaders = ranked[: math.ceil(min(len(field), len(ranked)) / TUNING.cut)]
        ranked = yield from staged(leaders, powers)
    winner, _, rows = ranked[0]
    return (yield from exchange(fitter, winner, TUNING.powers[-2:], rng, rows))


def exchange(
    fitter: Fitter, latest: Candidate, powers: tuple[float, ...], rng: Generator, rows: Any = ()
) -> Search[Candidate]:
    """The worst points of the domain join the `rows`, until they add nothing and the fit gains no
    more. Without `powers` the fits are of least squares."""
    job, pool, lowest = fitter.job, _pool(fitter.job.problem), (math.inf, latest)
    for left in reversed(range(TUNING.exchanges + 1)):
        errors, peaks = job.scorer.peaks(fitter.network(latest))
        has_gained = TUNING.joining_error * errors.max_error < lowest[0] < math.inf
        is_wanting = has_gained or errors.max_error > TUNING.joining_error * latest.error
        lowest = min(lowest, (errors.max_error, latest), key=itemgetter(0))
        if not (left and is_wanting and errors.max_error > TUNING.peak * job.loss.floor):
            break
        assert job.problem.function
        x = peaks.x[: fitter.explored_rows(latest.hidden) // TUNING.highest]
        pool = stacked(pool, Samples(x, job.problem.function(x)))
        start = _Staged(latest, _errors(fitter, latest, pool), np.array(rows, int))
        if (end := (yield from _stage(fitter, start, powers, pool, rng))) is start:
            break
        latest, _, rows = end
    return lowest[1]


def _stage(
    fitter: Fitter, start: _Staged, powers: tuple[float, ...], pool: Samples, rng: Generator
) -> Search[_Staged]:
    """On its usual rows, and as many again that are drawn where its error is large. The highest are
    always among those. So are the highest of its last ones, or their errors would rise again."""
    candidate, errors, last = start
    if start.error <= TUNING.own_rounding * _rounding(fitter, candidate, pool):
        return start
    count = fitter.explored_rows(candidate.hidden)
    chances = TUNING.focus * np.log(errors + 1e-300) + rng.gumbel(size=len(errors))
    chances[np.argsort(-errors)[: count // TUNING.highest]] = np.inf
    chances[last[np.argsort(-errors[last])[: count // TUNING.kept]]] = np.inf
    picks = np.resize(np.argsort(-chances), max(count, TUNING.fewest_drawn))
    rows = fitter.job.loss.scaled(Samples(pool.x[picks], pool.y[picks]))
    request = fitter.request(candidate, TUNING.stage_steps, count, powers)
    [fit] = yield [request._replace(more_rows=rows)]
    return _Staged(end := candidate.continued(fit), _errors(fitter, end, pool), picks)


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
