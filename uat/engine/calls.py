"""Fit requests on their way to a device as the lanes of a call, and their fits on the way back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from jaxtyping import PyTree

from uat.core.objectives import Objective
from uat.engine.programs import arithmetic, executable_for, run_lanes
from uat.jobs.job import Job
from uat.models.base import Model
from uat.models.params import Params, Sizes, corner, flat, nested
from uat.models.traced import Function
from uat.search.base import FitRequest, Method
from uat.solvers.base import Data, Fit, Task
from uat.solvers.loop import choose, repeat
from uat.solvers.residuals import Residual

T = TypeVar("T")


class Lane(NamedTuple):
    """What differs between the networks of one vmap."""

    params: Any  # padded with zeros
    widths: Any
    activation: Any  # an index into the program's
    lr: Any
    seed: Any
    steps: Any
    goal: Any
    more_rows: Any
    extras: Any
    rows: Any
    weights: Any


@dataclass(frozen=True)
class Program:
    """What is fixed when a fit is compiled."""

    model: Model
    sizes: Sizes  # padded
    activations: tuple[str, ...]
    method: Method
    objective: Objective
    residual: Callable[[Function], Residual] = Residual
    own_code: object = None  # what tells one job's own code from another's

    def __call__(self, lane: Lane, data: Data) -> Fit:
        task, params = self.task(lane, data), nested(lane.params)
        start, goes_on, iterate, result, _ = self.method.fit(task, params)
        return result(lax.while_loop(goes_on, iterate, start))

    def task(self, lane: Lane, data: Data) -> Task:
        train, val, real = data
        if lane.rows is not None:
            train = val = train.take(lane.rows)
            real = (len(lane.rows),) * 2
        if (more := lane.more_rows) is not None:
            more = more if train.weights is None else more.reweighted(jnp.ones_like(more.x[:, :1]))
            train, val = (jax.tree.map(lambda *a: jnp.vstack(a), it, more) for it in (train, val))
        if lane.weights is not None:
            roots = jnp.sqrt(lane.weights)[:, None]
            train, val = (it.reweighted(roots) for it in (train, val))
        function = self.model.function(self.sizes, self.activations, lane.activation, lane.widths)
        settings = lane.lr, lane.seed, lane.steps, lane.goal, lane.extras
        return Task(self.residual(function), Data(train, val, real), self.objective, *settings)


class Call(NamedTuple):
    """Requests with equal calls can share one."""

    program: Program
    lanes: int
    most_rows: int | None
    more_rows: int
    named_rows: int
    crowding: float


def filled(items: Sequence[T], lanes: int) -> list[T]:
    """Spare lanes repeat the last item, so that they end no later than it."""
    return [*items, *[items[-1]] * (lanes - len(items))]


@np.errstate(over="ignore")
def padded(networks: Sequence[Params], model: Model, sizes: Sizes, dtype: Any) -> Params:
    """Their parameters, a lane each."""
    shapes = model.shapes(sizes)
    params = {path: np.zeros((len(networks), *shape), dtype) for path, shape in shapes.items()}
    for lane, network in enumerate(networks):
        for path, array in network.items():
            params[path][lane, ...][corner(array.shape)] = array
    return params


class Caller:
    def __init__(self, job: Job) -> None:
        self._job, self._dtype = job, job.recipe.working_dtype
        self._data = cache(self._rows)

    def __call__(self, call: Call, requests: Sequence[FitRequest]) -> list[Fit]:
        """Runs them to their ends."""
        fits = run_lanes(call.program, *self.arguments(call, requests))
        return [self.unpadded(fits, lane, request) for lane, request in enumerate(requests)]

    def compile(self, call: Call, requests: Sequence[FitRequest]) -> None:
        executable_for(call.program, *self.arguments(call, requests))

    def arguments(self, call: Call, requests: Sequence[FitRequest]) -> tuple[Lane, Data]:
        data = self._data(call.most_rows, call.crowding, call.program.objective.is_minimax)
        return self._lanes(call.program, filled(requests, call.lanes)), data

    def _rows(self, most: int | None, crowding: float, is_minimax: bool) -> Data:
        """A point's error counts in a maximum however small a volume it stands for."""
        rows, real = zip(*self._job.data.some_rows(most, crowding), strict=True)
        points = [self._job.loss.points(samples) for samples, _ in rows]
        if not is_minimax:
            points = [it.reweighted(weights) for it, (_, weights) in zip(points, rows, strict=True)]
        train, val = jax.tree.map(lambda array: array.astype(self._dtype), points)
        return Data(train, val, tuple(map(np.int32, real)))

    def _lanes(self, program: Program, requests: list[FitRequest]) -> Lane:
        job, dtype, keys = self._job, self._dtype, [request.key for request in requests]
        goals = [-1 if it.goal is None else math.sqrt(it.goal) / job.loss.unit for it in requests]
        more_rows = (it.more_rows and job.loss.points(it.more_rows) for it in requests)
        starts = [job.loss.freed(it.start) for it in requests]
        return Lane(
            padded(starts, program.model, program.sizes, dtype),
            np.array([request.hidden for request in requests], np.int32),
            np.array([program.activations.index(key.activation) for key in keys], np.int32),
            np.array([key.lr for key in keys], dtype),
            np.array([key.seed for key in keys], np.uint32),
            np.array([request.steps for request in requests], np.int32),
            np.array(goals, dtype),
            jax.tree.map(lambda *rows: np.array(rows, dtype), *more_rows),
            jax.tree.map(lambda *values: np.array(values), *(it.extras for it in requests)),
            jax.tree.map(lambda *rows: np.array(rows, np.int32), *(it.rows for it in requests)),
            jax.tree.map(lambda *rows: np.array(rows, dtype), *(it.weights for it in requests)),
        )

    @np.errstate(over="ignore")
    def unpadded(self, fits: Fit, lane: int, request: FitRequest) -> Fit:
        unit, history, error = self._job.loss.unit, fits.history[lane], float(fits.error[lane])
        params, history = flat(fits.params), history[history[:, 0] >= 0] * np.r_[1, [unit] * 3]
        params = {
            path: np.array(params[path][lane][corner(start.shape)], float)
            for path, start in request.start.items()
        }
        return Fit(
            self._job.loss.limited(params),
            int(fits.status[lane]),
            int(fits.steps[lane]),
            history[:, :3],
            math.inf if math.isnan(error) else error * unit,
            history[:, 3],
        )


class Progress(NamedTuple):
    """Of one fit, on the host."""

    carry: np.ndarray | None = None  # if it has begun
    iterations: int = 0
    fit: Fit | None = None  # if it has ended


@dataclass(frozen=True)
class Chunk:
    """A call of a fixed number of steps, from which a fit that has not ended goes on later.

    Between chunks a fit's carry is one row of numbers on the host. So it may go on in any lane of
    any call on any device, and while it waits it holds none of a device's memory.
    """

    program: Program
    steps: int

    def __call__(self, state: tuple[Lane, Any, Any], data: Data) -> tuple[Fit, Any, Any, Any]:
        """From a lane, its carry and the iterations so far, to the fit as it stands, the new carry
        and count, and whether it goes on."""
        lane, row, iterations = state
        task = self.program.task(lane, data)._replace(lockstep=True)
        start, goes_on, iterate, result, steps = self.program.method.fit(task, nested(lane.params))
        first, unpacked = _packed(start)
        carry, iterations = repeat(
            task,
            lambda it: goes_on(it[0]),
            lambda it: (iterate(it[0]), it[1] + 1),
            (unpacked(first if row is None else choose(iterations > 0, row, first)), iterations),
            math.ceil(self.steps / steps),
        )
        return result(carry), _packed(carry)[0], iterations, goes_on(carry)


def _packed(carry: PyTree) -> tuple[Array, Callable[[Array], PyTree]]:
    """As a row of float64, which holds every other number exactly, and the way back."""

    def is_key(leaf: Any) -> bool:
        return jnp.issubdtype(jnp.asarray(leaf).dtype, jax.dtypes.prng_key)

    def restored(old: Any, new: Array) -> Array:
        return jax.random.wrap_key_data(new, impl=jax.random.key_impl(old)) if is_key(old) else new

    numbers = jax.tree.map(lambda it: jax.random.key_data(it) if is_key(it) else it, carry)
    row, unravel = ravel_pytree((numbers, np.zeros(0, np.float64)))
    return row, lambda row: jax.tree.map(restored, carry, unravel(row)[0])


class ChunkCaller:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._blanks: dict[Call, np.ndarray] = {}

    def __call__(
        self, call: Call, steps: int, requests: Sequence[FitRequest], before: Sequence[Progress]
    ) -> list[Progress]:
        arguments = self.arguments(call, requests, before)
        fits, carries, iterations, goes_on = run_lanes(Chunk(call.program, steps), *arguments)
        return [
            Progress(
                carries[lane].copy(),  # a view would keep those of all the lanes
                int(iterations[lane]),
                None if goes_on[lane] else self._caller.unpadded(fits, lane, request),
            )
            for lane, request in enumerate(requests)
        ]

    def arguments(
        self, call: Call, requests: Sequence[FitRequest], before: Sequence[Progress]
    ) -> tuple[Any, Data]:
        lanes, data = self._caller.arguments(call, requests)
        if (blank := self._blanks.get(key := call._replace(lanes=0))) is None:
            state = jax.tree.map(lambda leaf: leaf[0], lanes), None, np.int32(0)
            with arithmetic():
                shape = jax.eval_shape(Chunk(call.program, 1), state, data)[1].shape
            blank = self._blanks[key] = np.zeros(shape)
        before = filled(before, call.lanes)
        carries = np.array([blank if it.carry is None else it.carry for it in before])
        return (lanes, carries, np.array([it.iterations for it in before], np.int32)), data
