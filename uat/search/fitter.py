"""The fits that `best` asks for at one width: by projection where that applies, else by LM."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from uat.core.grid import Key
from uat.core.objectives import MSE, Objective
from uat.jobs.job import Job
from uat.models.errors import measure, rms_and_max_error
from uat.models.params import Params
from uat.problems.problem import Samples, even_picks, stacked
from uat.search.base import FitRequest, Search
from uat.solvers import projection
from uat.solvers.base import Fit
from uat.solvers.settings import Lm

_EXPLORED_ROWS = 4096  # at least, and the next power of two that has enough for each parameter
_ROWS_PER_PARAMETER = 4
_PROJECTION_VALUES = 1 << 24  # a larger Jacobian is left to LM, which builds it in blocks
_LM_PATIENCE = 15  # steps: LM rejects several in a row while it finds its damping
_LAST_STEPS = 10  # on all rows, once a sample has brought a fit close
# A small table has gaps with no validation row, in which large weights can swing unseen. This over
# the root of its rows is the ridge that holds them.
_TABLE_RIDGE = 3

_EXCHANGES = 4  # times that points may join a minimax fit
_JOINING, _MOST_JOINING = 16, 128  # points each time: the first for each input squared
_WANTING = 1.01  # times the largest error on the rows


class Fitter:
    """Each fit stops on validation error, and returns its best step."""

    def __init__(self, job: Job, key: Key, hidden: tuple[int, ...]) -> None:
        self._job, self._key, self._hidden, problem = job, key, hidden, job.problem
        self._parameters, self._all_rows = job.parameters(hidden), len(job.rows[0].x)
        needed = 1 << (_ROWS_PER_PARAMETER * self._parameters - 1).bit_length()
        self._sample = max(_EXPLORED_ROWS, needed)
        self.explored_rows = min(self._sample, self._all_rows)
        holds_rows_out = problem.is_table and not np.array_equal(problem.train.x, problem.val.x)
        self._ridge = holds_rows_out * _TABLE_RIDGE / math.sqrt(len(problem.train.x))

    def explore(self, starts: Iterable[Params], steps: int) -> Search[list[Fit]]:
        """Least squares, on a sample of the rows if they are many."""
        return (yield (self._request(start, steps, MSE, self._sample) for start in starts))

    def finish(self, starts: Sequence[Params], steps: int) -> Search[list[Fit]]:
        """The objective itself, on all rows. Empty if exploring has done just that."""
        objective = self._job.recipe.objective
        if objective == MSE:
            if self.explored_rows == self._all_rows:
                return []
            steps = min(steps, _LAST_STEPS)
        fits = yield [self._request(start, steps, objective) for start in starts]
        return (yield from self._exchange(fits, steps)) if self._job.seeks_worst else fits

    def _exchange(self, fits: list[Fit], steps: int) -> Search[list[Fit]]:
        """Search the domain for where an error is larger than on the rows, let those points join
        the rows, and fit again."""
        job, problem = self._job, self._job.problem
        assert problem.function
        room = min(_MOST_JOINING, _JOINING * problem.inputs**2)
        floor = problem.rounding_floor(job.recipe.dtype)
        joined = dict.fromkeys(range(len(fits)), Samples(*(part[:0] for part in problem.train)))
        lowest = [(math.inf, fit) for fit in fits]
        for left in reversed(range(_EXCHANGES + 1)):
            for index in list(joined):
                network = job.network(self._key.activation, self._hidden, fits[index].params)
                errors, peaks = measure(network, problem)
                if errors.max_error < lowest[index][0]:
                    lowest[index] = errors.max_error, fits[index]
                seen = stacked(problem.train, problem.some_landmarks, joined[index])
                bar = max(_WANTING * rms_and_max_error(network, seen)[1], floor)
                if left and len(x := peaks.x[peaks.errors > bar][:room]):
                    joined[index] = stacked(joined[index], Samples(x, problem.function(x)))
                else:
                    del joined[index]
            legs = yield [
                self._request(fits[index].params, steps, job.recipe.objective)._replace(
                    more_rows=self._filled(rows, room * _EXCHANGES)
                )
                for index, rows in joined.items()
            ]
            for index, leg in zip(joined, legs, strict=True):
                fits[index] = fits[index].then(leg)
        return [fit for _, fit in lowest]

    def _filled(self, joined: Samples, room: int) -> Samples:
        """Repeated rows fill the room, so that one compiled program serves however many join."""
        x, y = self._job.rows[0]
        spare = np.resize(even_picks(len(x), room), room - len(joined.x))
        return stacked(self._job.scaled(joined), Samples(x[spare], y[spare]))

    def _request(
        self, start: Params, steps: int, objective: Objective, most_rows: int | None = None
    ) -> FitRequest:
        recipe, key, hidden = self._job.recipe, self._key, self._hidden
        fits_memory = most_rows or self._all_rows * self._parameters <= _PROJECTION_VALUES
        projects = objective == MSE or objective.is_minimax
        if projects and fits_memory and recipe.model.is_shallow(recipe.depth, (key.activation,)):
            tuning = projection.Tuning(
                np.bool_(objective.is_minimax), np.dtype(recipe.dtype).type(self._ridge)
            )
            steps = min(steps, projection.MAX_STEPS)
            return FitRequest(
                key,
                hidden,
                start,
                projection.Projection(),
                MSE,
                steps,
                None,
                most_rows,
                None,
                tuning,
            )
        lm = Lm(recipe.optimizer.steps, patience=_LM_PATIENCE)
        return FitRequest(key, hidden, start, lm, objective, steps, most_rows=most_rows)
