"""The fits that `best` asks for: by projection where that applies, else by a kind of LM."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from uat.core.grid import Key
from uat.core.objectives import MSE, Objective
from uat.jobs.job import Job
from uat.models.activations import traits
from uat.models.network import MlpNetwork, Predictor
from uat.models.params import Hidden
from uat.problems.problem import Samples, even_picks, stacked
from uat.search.base import Candidate, FitRequest, Search
from uat.search.broken_lines import broken_lines, has_broken_lines
from uat.search.tuning import TUNING
from uat.solvers.base import Fit
from uat.solvers.levenberg import AnnealedRidge, Annealing, LevenbergMarquardt, Uphill
from uat.solvers.projection import Extras, Projection
from uat.solvers.settings import Lm, SearchFit
from uat.verify.errors import rms_and_max_error


class Fitter:
    """For one curve. Each fit stops on validation error, and returns its best step."""

    def __init__(self, job: Job, key: Key) -> None:
        self._job, self._key, problem = job, key, job.problem
        self._points = partial(job.points, key.activation)
        # A ridge holds weights back from a limit, so such fits are finished without one.
        self._is_limited = job.recipe.weight_limit is not None
        has_val = not np.array_equal(problem.train.x, problem.val.x)
        holds_rows_out = problem.is_table and (has_val or bool(job.data.folds))
        table_ridge = holds_rows_out * TUNING.table_ridge / math.sqrt(len(problem.train.x))
        self._ridges = table_ridge, TUNING.float32_ridge * (job.recipe.dtype == "float32")

    def explored_rows(self, hidden: Hidden) -> int:
        needed = TUNING.rows_per_parameter * self._job.shapes.parameters(hidden)
        needed = 1 << (needed - 1).bit_length()
        return min(max(TUNING.explored_rows, needed), self._points(hidden))

    def explore(self, candidates: Iterable[Candidate], steps: int) -> Search[list[Fit]]:
        """Least squares, on a sample of the rows if they are many."""
        asked = (self._request(it, steps, MSE, self.explored_rows(it.hidden)) for it in candidates)
        return (yield asked)

    def finish(self, candidates: Sequence[Candidate], steps: int) -> Search[list[Candidate]]:
        """The objective itself, on all rows. Empty if exploring has done just that."""
        objective = self._job.recipe.objective
        if objective.is_least_squares and not self._is_limited:
            candidates = [
                it for it in candidates if self.explored_rows(it.hidden) < self._points(it.hidden)
            ]
            steps = min(steps, TUNING.last_steps)
        fits = yield [self._request(it, steps, objective) for it in candidates]
        done = list(map(Candidate.continued, candidates, fits))
        if not self._job.scorer.seeks_worst:
            return done
        request = partial(self._request, steps=steps, objective=objective)
        return (yield from exchange(self._job, self._key, done, request))

    def _request(
        self, candidate: Candidate, steps: int, objective: Objective, rows: int | None = None
    ) -> FitRequest:
        job, key, hidden = self._job, self._key, candidate.hidden
        most_steps, size = job.recipe.optimizer.steps, job.shapes.parameters(hidden)
        residuals = (rows or self._points(hidden)) * job.loss.values
        fits_memory = residuals * size <= TUNING.jacobian_values
        has_ridge = objective.is_least_squares and (rows or not self._is_limited)
        method: Any = Lm(most_steps, patience=TUNING.lm_patience)
        extras: Any = ()
        if job.loss.is_projected(key.activation):
            if (objective == MSE or objective.is_minimax) and (rows or fits_memory):
                extras = Extras(
                    np.bool_(objective.is_minimax),
                    _strength(TUNING.output_ridge, candidate),
                    *self._ridges,
                    np.bool_(job.has_skip),
                )
                has_sides = job.problem.inputs > 1 and traits(key.activation).turning_slope
                method, objective = Projection(bool(has_sides)), MSE
                steps = min(steps, Projection.max_steps)
        elif has_ridge and fits_memory and size <= max(2 * residuals, TUNING.least_order):
            method = SearchFit(most_steps, None, TUNING.uphill_patience, _annealed(size))
            damping = TUNING.later_damping if candidate.fit.steps else TUNING.first_damping
            extras = Annealing(_strength(TUNING.ridge, candidate), *self._ridges, float(damping))
        most_rows = rows or self._points(hidden)
        request = FitRequest(key, hidden, candidate.params, method, objective, steps, extras=extras)
        if (numbers := job.data.row_numbers) is None:
            return request._replace(most_rows=most_rows)
        return request._replace(rows=numbers[even_picks(len(numbers), rows or len(numbers))])


def _strength(ridge: tuple[float, float], candidate: Candidate) -> float:
    usual, spread = ridge
    return min(usual * math.exp(spread * candidate.ridge), TUNING.most_ridge)


def _annealed(weights: int) -> LevenbergMarquardt:
    power = max(0, math.ceil(math.log(weights / TUNING.least_order, TUNING.order_ratio)))
    order = math.ceil(TUNING.least_order * TUNING.order_ratio**power)
    chords = max(TUNING.least_chords, order // TUNING.order_per_chord)
    rising = max(TUNING.rising_chords, chords // 4)
    return LevenbergMarquardt(AnnealedRidge(), Uphill(), chords, rising, order)


def exchange(
    job: Job, key: Key, candidates: list[Candidate], request: Callable[[Candidate], FitRequest]
) -> Search[list[Candidate]]:
    """Each candidate at its least max error on the whole domain."""
    problem, activation = job.problem, key.activation
    assert problem.function
    if has_broken_lines(job, activation):
        [width] = job.shapes.hidden(key.budget)
        exact, nearly = broken_lines(job, activation, width)
        [fit] = yield [request(nearly)]
        candidates = [*candidates, exact, nearly, nearly.continued(fit)]
    room = min(TUNING.most_joining, TUNING.joining * problem.inputs**2)
    joined = dict.fromkeys(range(len(candidates)), Samples(*(part[:0] for part in problem.train)))
    lowest = [(math.inf, it) for it in candidates]
    for left in reversed(range(TUNING.exchanges + 1)):
        for index in list(joined):
            latest = candidates[index]
            network = job.network(activation, latest.hidden, latest.params)
            errors, peaks = job.scorer.peaks(network)
            if errors.max_error < lowest[index][0]:
                lowest[index] = errors.max_error, latest
            seen = stacked(problem.train, problem.some_extremes, joined[index])
            largest = rms_and_max_error(network, problem, seen)[1]
            bar = max(TUNING.joining_error * largest, job.loss.floor)
            if left and len(x := peaks.x[peaks.errors > bar][:room]):
                joined[index] = stacked(joined[index], Samples(x, problem.function(x)))
            else:
                del joined[index]
        fits = yield [
            request(candidates[index])._replace(more_rows=_filled(job, rows, room))
            for index, rows in joined.items()
        ]
        for index, fit in zip(joined, fits, strict=True):
            candidates[index] = candidates[index].continued(fit)
    return [it for _, it in lowest]


def _filled(job: Job, joined: Samples, room: int) -> Samples:
    """Repeated rows fill the room, so that one compiled program serves however many join."""
    (x, y), room = job.data.rows[0], room * TUNING.exchanges
    spare = np.resize(even_picks(len(x), room), room - len(joined.x))
    return stacked(job.loss.scaled(joined), Samples(x[spare], y[spare]))


def polish(job: Job, key: Key, network: MlpNetwork, found: list[Predictor]) -> Search[None]:
    """Adds what it makes to `found`."""
    # Folding in the inverse of the job's scalings gives weights in its scaled units.
    inverses = job.loss.x_scaling.inverse(), job.loss.y_scaling.inverse()
    start = MlpNetwork(network.layers, network.activation, network.output_activation, *inverses)
    candidate = Candidate.start("polish", network.sizes[1:-1], start.params)
    fitter, steps = Fitter(job, key), job.recipe.optimizer.steps
    candidates = list(map(candidate.continued, (yield from fitter.explore([candidate], steps))))
    candidates += yield from fitter.finish(candidates, steps)
    found += [job.network(key.activation, it.hidden, it.params) for it in candidates]
