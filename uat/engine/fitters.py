"""Runs the fits that `best` asks for at one width, on the workers."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from uat.core.grid import Key
from uat.engine import plan
from uat.engine.batches import Batches
from uat.engine.programs import run_batch
from uat.engine.recipe import Lm
from uat.models.errors import measure, rms_and_max_error
from uat.models.network import Layers, count_parameters
from uat.problems.problem import Problem, Samples, even_picks, stacked
from uat.solvers import projection
from uat.solvers.model import Architecture, Data
from uat.solvers.outcome import Outcome

_EXPLORED_ROWS = 4096  # at least; more for networks with many parameters
_PROJECTION_VALUES = 1 << 24  # a larger Jacobian is left to LM, which builds it in blocks
_GPU_LANES = 16
_EXCHANGES = 4  # times that points may join a minimax fit
_JOINING, _MOST_JOINING = 16, 128  # points each time: the first for each input squared
_WANTING = 1.01  # times the largest error on the rows


def is_shallow(batches: Batches, activation: str) -> bool:
    job = batches.job
    return Architecture(job.sizes(1), (activation,), job.recipe.output_activation).is_shallow


def _caution(problem: Problem) -> float:
    """A small table has gaps with no validation row, in which large weights can swing unseen."""
    holds_rows_out = problem.is_table and not np.array_equal(problem.train.x, problem.val.x)
    return 3 / math.sqrt(len(problem.train.x)) if holds_rows_out else 0.0


def _with_rows(data: Data, more: Samples, room: int) -> Data:
    """Training and validation both gain the rows. Repeated ones fill the rest of the `room`, so
    that one compiled program serves however many join."""
    spare = np.resize(even_picks(len(data.x), room), room - len(more.x))
    x, y = np.r_[more.x, data.x[spare]], np.r_[more.y, data.y[spare]]
    parts = (np.r_[a, b].astype(a.dtype) for a, b in zip(data[:4], (x, y, x, y), strict=True))
    return Data._make((*parts, data.unit))


class WorkerFitter:
    """A `search.Fitter`: variable projection where it applies, and LM elsewhere."""

    def __init__(
        self, batches: Batches, key: Key, hardware: plan.Hardware, pool: ThreadPoolExecutor
    ) -> None:
        self._batches, self._key, self._pool = batches, key, pool
        job = batches.job
        self._bucket = plan.bucket_of(job, key.width, hardware)
        # On a CPU each fit runs alone, to stop when it likes.
        self._lanes = 1
        if hardware.is_gpu:
            self._lanes = plan.lanes_for(job, self._bucket, _GPU_LANES, hardware)
        self._caution = batches.dtype.type(_caution(job.problem))
        self._floor = job.problem.rounding_floor(job.recipe.dtype)
        self._parameters = count_parameters(job.sizes(self._bucket))
        self._sample = batches.sample(max(_EXPLORED_ROWS, 4 * self._parameters))
        # The smallest networks have few minima, and the largest are dear.
        size, rows = count_parameters(job.sizes(key.width)), len(self._sample.x)
        self.affordable_starts = min(size + 4, 24, 540 / size / math.sqrt(max(rows, 512) / 1024))

    def explore(self, starts: Iterable[Layers], steps: int) -> list[tuple[Outcome, float]]:
        return self._side_by_side(starts, lambda some: self._fit(some, self._sample, steps, "mse"))

    def finish(self, starts: Sequence[Layers], steps: int) -> list[Outcome]:
        data, objective = self._batches.data, self._batches.job.recipe.objective
        if self._batches.job.seeks_worst:
            return list(self._pool.map(partial(self._minimax, steps), starts))
        if objective == "mse":
            if len(self._sample.x) == len(data.x):
                return []
            steps = min(steps, 10)  # the sample has brought it close
        fits = self._side_by_side(starts, lambda some: self._fit(some, data, steps, objective))
        return [outcome for outcome, _ in fits]

    def _minimax(self, steps: int, start: Layers) -> Outcome:
        """Fit, search the domain for where the error is larger than on the rows, let those points
        join the rows, and fit again."""
        job, data = self._batches.job, self._batches.data
        assert job.problem.function
        room = min(_MOST_JOINING, _JOINING * job.problem.inputs**2)
        joined, outcome = (
            Samples(*(part[:0] for part in job.problem.train)),
            Outcome.at_start(start),
        )
        fits: list[tuple[float, Outcome]] = []
        for _ in range(_EXCHANGES + 1):
            rows = _with_rows(data, job.scaled(joined), room * _EXCHANGES) if fits else data
            [(leg, _)] = self._fit([outcome.layers], rows, steps, "max")
            outcome = outcome.then(leg)
            network = job.network(outcome.layers, self._key.activation)
            errors, peaks = measure(network, job.problem)
            fits.append((job.score(errors), outcome))
            seen = stacked(job.problem.train, job.problem.some_landmarks, joined)
            bar = max(_WANTING * rms_and_max_error(network, seen)[1], self._floor)
            if not len(wanting := peaks.x[peaks.errors > bar][:room]):
                break
            joined = stacked(joined, Samples(wanting, job.problem.function(wanting)))
        return min(fits, key=lambda fit: fit[0])[1]

    def _side_by_side(self, starts: Iterable[Layers], fit: Callable[..., list[Any]]) -> list[Any]:
        rest = iter(starts)
        groups = iter(lambda: list(islice(rest, self._lanes)), [])
        return [result for results in self._pool.map(fit, groups) for result in results]

    def _fit(
        self, starts: Sequence[Layers], data: Data, steps: int, objective: str
    ) -> list[tuple[Outcome, float]]:
        fits_memory = len(data.x) * self._parameters <= _PROJECTION_VALUES or data is self._sample
        if is_shallow(self._batches, self._key.activation) and fits_memory:
            return self._project(starts, data, steps, objective)
        return self._levenberg(starts, data, steps, objective)

    def _project(
        self, starts: Sequence[Layers], data: Data, steps: int, objective: str
    ) -> list[tuple[Outcome, float]]:
        batches, width, minimax = self._batches, self._key.width, objective == "max"
        padding = ((0, 0), (0, self._bucket - width))
        settings = (
            np.int32(width),
            np.int32(min(steps, projection.MAX_STEPS)),
            np.int32(30 if minimax else 12),
            np.bool_(minimax),
            self._caution,
        )
        hiddens = (np.pad(np.vstack(layers[0]), padding).astype(batches.dtype) for layers in starts)
        each = [projection.Start._make((hidden, *settings)) for hidden in hiddens]
        results = []
        for fit in run_batch(projection.Projection(self._key.activation), each, self._lanes, data):
            hidden, outer = fit.best.hidden[:, :width].astype(float), fit.best.outer.astype(float)
            layers = [(hidden[:-1], hidden[-1]), (outer[:width], outer[-1])]
            status = "converged" if fit.stalled else "step_limit"
            history = batches.in_user_units(fit.history[: fit.best.step + 1])
            outcome = Outcome(layers, status, int(fit.best.step), history)
            results.append((outcome, float(fit.best.error) * batches.unit))
        return results

    def _levenberg(
        self, starts: Sequence[Layers], data: Data, steps: int, objective: str
    ) -> list[tuple[Outcome, float]]:
        batches, key = self._batches, self._key
        chunk = plan.Chunk((key,) * len(starts), self._bucket, (key.activation,), self._lanes)
        settings = Lm(batches.job.recipe.optimizer.steps, patience=15)
        outcomes = batches.fit(chunk, starts, settings, objective, data, steps)
        networks = (batches.job.network(outcome.layers, key.activation) for outcome in outcomes)
        return list(zip(outcomes, map(batches.job.validation_rmse, networks), strict=True))
