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
from uat.search.base import Candidate, FitRequest, Search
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


class Fitter:
    """For one curve. Each fit stops on validation error, and returns its best step."""

    def __init__(self, job: Job, key: Key) -> None:
        self.job, self._key, problem = job, key, job.problem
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
        job, key, hidden = self.job, self._key, candidate.hidden
        objective = MSE if rows and not powers else job.recipe.objective
        most_steps, size = job.recipe.optimizer.steps, job.shapes.parameters(hidden)
        most_rows = rows or self.all_rows(hidden)
        residuals = most_rows * job.loss.values
        fits_memory = residuals * size <= TUNING.jacobian_values
        is_explored = rows == self.explored_rows(hidden)
        is_tall = size <= max(2 * residuals, TUNING.order_step)
        method: Any = Lm(most_steps, patience=TUNING.lm_patience)
        extras: Any = ()
        if powers and is_tall:
            order = _annealed(size).order
            if not fits_memory or len(hidden) == 1:  # for one layer, a program for each bucket
                order = fits_memory * TUNING.jacobian_values
            solver = LevenbergMarquardt(
                AnnealedRidge(), Downhill(stops=False), *TUNING.norm_chords, order
            )
            method = SearchFit(most_steps, None, most_steps, RisingNorm(solver))
            extras = Annealing(
                TUNING.norm_ridge, *self._ridges, TUNING.norm_damping, np.array(powers, float)
            )
        elif objective == MSE and self.is_projected and (is_explored or fits_memory):
            kind = KinkedProjection if traits(key.activation).is_kinked else Projection
            method = kind(has_sides(job, key.activation))
            extras = Extras(_strength(TUNING.output_ridge, candidate), *self._ridges, job.has_skip)
            steps = min(steps, Projection.max_steps)
        elif (
            objective.is_least_squares
            and (rows or not self._is_limited)
            and fits_memory
            and is_tall
        ):
            method = SearchFit(most_steps, None, TUNING.uphill_patience, _annealed(size))
            damping = TUNING.later_damping if candidate.fit.steps else TUNING.first_damping
            extras = Annealing(_strength(TUNING.ridge, candidate), *self._ridges, float(damping))
        steps = min(steps, most_steps)
        request = FitRequest(key, hidden, candidate.params, method, objective, steps, extras=extras)
        if (numbers := job.data.row_numbers) is None:
            return request._replace(most_rows=most_rows)
        return request._replace(rows=numbers[even_picks(len(numbers), rows or len(numbers))])


def has_sides(job: Job, activation: str) -> bool:
    """Whether its search begins with a skip connection: see sides.py."""
    is_turnable = job.problem.inputs > 1 and traits(activation).turning_slope
    return bool(is_turnable) and job.loss.is_projected(activation)


def _strength(ridge: tuple[float, float], candidate: Candidate) -> float:
    usual, spread = ridge
    return min(usual * math.exp(spread * candidate.ridge), TUNING.most_ridge)


def _annealed(weights: int) -> LevenbergMarquardt:
    order = TUNING.order_step * math.ceil(weights / TUNING.order_step)
    chords = max(TUNING.least_chords, order // TUNING.order_per_chord)
    rising = max(TUNING.rising_chords, chords // 4)
    return LevenbergMarquardt(AnnealedRidge(), Uphill(), chords, rising, order)
