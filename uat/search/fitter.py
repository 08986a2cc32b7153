"""The fits that `best` asks for: by projection where that applies, else by a kind of LM."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from uat.core.grid import Key
from uat.core.objectives import MSE
from uat.jobs.job import Job
from uat.models.activations import traits
from uat.models.network import Predictor
from uat.models.params import Hidden
from uat.problems.problem import even_picks
from uat.search.base import Candidate, FitRequest, Method, Search
from uat.search.tuning import TUNING
from uat.solvers.base import Fit
from uat.solvers.levenberg import (
    AnnealedRidge,
    Annealing,
    Downhill,
    LevenbergMarquardt,
    RisingNorm,
    Uphill,
)
from uat.solvers.projection import Extras, KinkedProjection, Projection
from uat.solvers.settings import Lm, SearchFit

_How = tuple[Method, Any]  # with the task's extras


class Fitter:
    """For one curve. Each fit stops on validation error, and returns its best step."""

    def __init__(self, job: Job, key: Key) -> None:
        self.job, self._key, problem = job, key, job.problem
        self._most_steps = job.recipe.optimizer.steps
        self.is_projected = job.loss.is_projected(key.activation)
        # A ridge holds weights back from a limit, so such fits are finished without one.
        self._is_limited = job.recipe.weight_limit is not None
        has_val = not np.array_equal(problem.train.x, problem.val.x)
        holds_rows_out = problem.is_table and (has_val or bool(job.data.folds))
        table_ridge = holds_rows_out * TUNING.table_ridge / math.sqrt(len(problem.train.x))
        self._ridges = table_ridge, TUNING.float32_ridge * (job.recipe.dtype == "float32")

    def network(self, candidate: Candidate) -> Predictor:
        return self.job.network(self._key.activation, candidate.hidden, candidate.params)

    def all_rows(self, hidden: Hidden) -> int:
        return self.job.points(self._key.activation, hidden)

    def explored_rows(self, hidden: Hidden) -> int:
        job, parameters = self.job, self.job.shapes.parameters(hidden)
        rows = TUNING.fewest_residuals * math.ceil(parameters / TUNING.explored_parameters)
        if not (job.sampling.is_by_size and job.problem.inputs > 1):
            rows = max(rows, TUNING.explored_rows)
        return min(rows, self.all_rows(hidden))

    def explore(self, candidates: Iterable[Candidate], steps: int) -> Search[list[Fit]]:
        """Least squares, on a sample of the rows if they are many."""
        return (yield (self.request(it, steps, self.explored_rows(it.hidden)) for it in candidates))

    def has_seen_all_rows(self, candidate: Candidate) -> bool:
        _, hidden, fit, _ = candidate
        return len(fit.history) > 0 and self.explored_rows(hidden) == self.all_rows(hidden)

    def finish(self, candidates: Sequence[Candidate], steps: int) -> Search[list[Candidate]]:
        """The objective itself, on all rows. Empty if that is what they have had."""
        objective = self.job.recipe.objective
        if objective.is_least_squares and not self._is_limited:
            return []
        powers = (TUNING.powers[0], TUNING.powers[-1]) if objective.is_minimax else ()
        fits = yield [self.request(it, steps, None, powers) for it in candidates]
        return list(map(Candidate.continued, candidates, fits))

    def request(
        self, candidate: Candidate, steps: int, rows: int | None, powers: tuple[float, ...] = ()
    ) -> FitRequest:
        """On so many `rows` for least squares, or on all of them for the objective. With `powers`
        it descends a p-norm, as p rises from the first to the second."""
        job, hidden = self.job, candidate.hidden
        objective = MSE if rows and not powers else job.recipe.objective
        most_rows, size = rows or self.all_rows(hidden), job.shapes.parameters(hidden)
        residuals, steps = most_rows * job.loss.values, min(steps, self._most_steps)
        fits_memory = residuals * size <= TUNING.jacobian_values
        is_tall = size <= max(2 * residuals, TUNING.order_step)
        may_project = self.is_projected and (fits_memory or rows == self.explored_rows(hidden))
        may_anneal = fits_memory and is_tall and (rows or not self._is_limited)
        how: _How = Lm(self._most_steps, patience=TUNING.lm_patience), ()
        if powers and is_tall:
            how = self._by_norm(candidate, powers, fits_memory)
        elif objective == MSE and may_project:
            how, steps = self._by_projection(candidate), min(steps, Projection.max_steps)
        elif objective.is_least_squares and may_anneal:
            how = self._by_annealing(candidate)
        method, extras = how
        request = FitRequest(self._key, hidden, candidate.params, method, objective, steps)
        if (numbers := job.data.row_numbers) is None:
            return request._replace(extras=extras, most_rows=most_rows)
        picks = even_picks(len(numbers), rows or len(numbers))
        return request._replace(extras=extras, rows=numbers[picks])

    def _by_projection(self, candidate: Candidate) -> _How:
        job, activation = self.job, self._key.activation
        kind = KinkedProjection if traits(activation).is_kinked else Projection
        ridge = _strength(TUNING.output_ridge, candidate)
        return kind(has_sides(job, activation)), Extras(ridge, *self._ridges, job.has_skip)

    def _by_annealing(self, candidate: Candidate) -> _How:
        order = self._order(candidate.hidden)
        chords = max(TUNING.least_chords, order // TUNING.order_per_chord)
        rising = max(TUNING.rising_chords, chords // 4)
        solver = LevenbergMarquardt(AnnealedRidge(), Uphill(), chords, rising, order)
        damping = float(TUNING.later_damping if candidate.fit.steps else TUNING.first_damping)
        extras = Annealing(_strength(TUNING.ridge, candidate), *self._ridges, damping)
        return SearchFit(self._most_steps, None, TUNING.uphill_patience, solver), extras

    def _by_norm(self, candidate: Candidate, powers: tuple[float, ...], fits_memory: bool) -> _How:
        # One layer has a program for each bucket, with all its weights.
        hidden = candidate.hidden
        order = self._order(hidden) if len(hidden) > 1 else TUNING.jacobian_values
        parts = AnnealedRidge(), Downhill(stops=False), *TUNING.norm_chords, order * fits_memory
        solver, damping = RisingNorm(LevenbergMarquardt(*parts)), TUNING.norm_damping
        extras = Annealing(TUNING.norm_ridge, *self._ridges, damping, np.array(powers, float))
        return SearchFit(self._most_steps, None, self._most_steps, solver), extras

    def _order(self, hidden: Hidden) -> int:
        return TUNING.order_step * math.ceil(self.job.shapes.parameters(hidden) / TUNING.order_step)


def has_sides(job: Job, activation: str) -> bool:
    """Whether its search begins with a skip connection: see sides.py."""
    is_turnable = job.problem.inputs > 1 and traits(activation).turning_slope
    return bool(is_turnable) and job.loss.is_projected(activation)


def _strength(ridge: tuple[float, float], candidate: Candidate) -> float:
    usual, spread = ridge
    return min(usual * math.exp(spread * candidate.ridge), TUNING.most_ridge)
