"""Points where a minimax fit is found wanting join its rows, and it is fitted again."""

import math
from collections.abc import Callable

import numpy as np

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.models.errors import rms_and_max_error
from uat.problems.problem import Samples, even_picks, stacked
from uat.search.base import Entrant, FitRequest, Search
from uat.search.broken_lines import broken_lines, has_broken_lines

_EXCHANGES = 4  # times that points may join
_JOINING, _MOST_JOINING = 16, 128  # points each time: the first for each input squared
_WANTING = 1.01  # times the largest error on the rows


def exchange(
    job: Job, key: Key, entrants: list[Entrant], request: Callable[[Entrant], FitRequest]
) -> Search[list[Entrant]]:
    """Each entrant at its least max error on the whole domain."""
    problem, activation = job.problem, key.activation
    assert problem.function
    if has_broken_lines(job, activation):
        [width] = job.hidden(key.budget)
        exact, nearly = broken_lines(job, activation, width)
        [leg] = yield [request(nearly)]
        entrants = [*entrants, exact, nearly, nearly.continued(leg)]
    room = min(_MOST_JOINING, _JOINING * problem.inputs**2)
    joined = dict.fromkeys(range(len(entrants)), Samples(*(part[:0] for part in problem.train)))
    lowest = [(math.inf, it) for it in entrants]
    for left in reversed(range(_EXCHANGES + 1)):
        for index in list(joined):
            latest = entrants[index]
            network = job.network(activation, latest.hidden, latest.params)
            errors, peaks = job.measure(network)
            if errors.max_error < lowest[index][0]:
                lowest[index] = errors.max_error, latest
            seen = stacked(problem.train, problem.some_landmarks, joined[index])
            bar = max(_WANTING * rms_and_max_error(network, problem, seen)[1], job.floor)
            if left and len(x := peaks.x[peaks.errors > bar][:room]):
                joined[index] = stacked(joined[index], Samples(x, problem.function(x)))
            else:
                del joined[index]
        legs = yield [
            request(entrants[index])._replace(more_rows=_filled(job, rows, room * _EXCHANGES))
            for index, rows in joined.items()
        ]
        for index, leg in zip(joined, legs, strict=True):
            entrants[index] = entrants[index].continued(leg)
    return [it for _, it in lowest]


def _filled(job: Job, joined: Samples, room: int) -> Samples:
    """Repeated rows fill the room, so that one compiled program serves however many join."""
    x, y = job.rows[0]
    spare = np.resize(even_picks(len(x), room), room - len(joined.x))
    return stacked(job.scaled(joined), Samples(x[spare], y[spare]))
