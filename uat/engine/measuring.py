"""Trained networks' errors at all samples, taken on the device.

The host then climbs from the highest of them to the worst point, as only it can ask the target.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from uat.core.grid import Key
from uat.engine import costs
from uat.engine.calls import filled, padded
from uat.engine.plan import Layout
from uat.engine.programs import run_lanes
from uat.jobs.job import Job
from uat.jobs.trained import Trained
from uat.models.base import Model
from uat.models.params import Sizes, nested
from uat.models.scaling import Scaling
from uat.problems.problem import stacked
from uat.search.base import Candidate, finished_parts
from uat.verify.errors import AtSamples, all_samples


class _Ends(NamedTuple):
    """What lies before and after the module, in one dtype."""

    x: Any  # scaled
    scale: Any
    shift: Any
    is_log: Any


class _Shared(NamedTuple):
    double: _Ends  # at all samples
    single: _Ends  # at the probes, which are the last of them
    y: Any
    unit: Any  # of the error at each point


@dataclass(frozen=True)
class Measuring:
    """`AtSamples.of`, in the arithmetic of the saved network."""

    model: Model
    sizes: Sizes  # padded
    activations: tuple[str, ...]

    def __call__(self, lane: tuple[Any, Any, Any], shared: _Shared) -> AtSamples:
        params, widths, activation = lane
        function = self.model.function(self.sizes, self.activations, activation, widths)

        def errors(ends: _Ends) -> Array:
            rounded = {path: array.astype(ends.x.dtype) for path, array in params.items()}
            y = function.predict(nested(rounded), ends.x) * ends.scale + ends.shift
            y = jnp.where(ends.is_log, jnp.exp(y), y)
            return jnp.abs((y - shared.y[-len(y) :]) / shared.unit[-len(y) :])

        single = errors(shared.single)
        single = jnp.where(jnp.isnan(single), jnp.inf, single)  # XLA's maximum may drop a NaN
        return AtSamples(errors(shared.double), single.max(axis=0))


class Measurer:
    """A `single.Finish` for keys of one group. `workers` call devices, and `hosts` climb."""

    def __init__(
        self, job: Job, layout: Layout, memory: int, workers: Executor, hosts: Executor
    ) -> None:
        self._job, self._layout, self._memory = job, layout, memory
        self._workers, self._hosts = workers, hosts

    def __call__(self, keys: Sequence[Key], runs: Sequence[list[Candidate]]) -> Iterator[Trained]:
        job, finish = self._job, partial(finished_parts, self._job)
        bucket, activations, lanes = self._layout.group_of(keys[0])
        lanes = min(lanes, self._memory // costs.measuring_memory(job, bucket))
        # A verdict rests on the very arithmetic that `predict` runs, and so do errors in float32.
        if job.recipe.objective.is_minimax or job.recipe.measured_dtype == "float32" or not lanes:
            yield from self._hosts.map(finish, keys, runs)
            return
        for start in range(0, len(keys), lanes):
            some, their_runs = keys[start : start + lanes], runs[start : start + lanes]
            fits = [(key.activation, run[-1]) for key, run in zip(some, their_runs, strict=True)]
            call = measuring_call(job, bucket, activations, filled(fits, lanes))
            found = self._workers.submit(run_lanes, *call).result()
            known = (jax.tree.map(lambda a, n=n: a[n], found) for n in range(len(some)))
            yield from self._hosts.map(finish, some, their_runs, known)


@np.errstate(all="ignore")
def measuring_call(
    job: Job, bucket: Sizes, activations: tuple[str, ...], fits: Sequence[tuple[str, Candidate]]
) -> tuple[Measuring, Any, _Shared]:
    """The program and its arguments, with a lane for each fit and its activation."""
    problem, model, sizes = job.problem, job.recipe.model, job.shapes.sizes(bucket)
    networks: list[Any] = [job.network(name, it.hidden, it.params) for name, it in fits]
    lanes = (
        padded([network.arithmetic[0] for network in networks], model, sizes, float),
        np.array([it.hidden for _, it in fits], np.int32),
        np.array([activations.index(name) for name, _ in fits], np.int32),
    )
    _, before, after = networks[0].arithmetic  # a job's networks all have the same

    def ends(x: np.ndarray, dtype: Any) -> _Ends:
        x = (before or Scaling.identity(problem.inputs)).astype(dtype).apply(x.astype(dtype))
        last = (after or Scaling.identity(problem.outputs)).astype(dtype)
        is_log = np.isin(range(problem.outputs), last.logs)
        return _Ends(x, last.scale[None], last.shift[None], is_log[None])

    x, y = stacked(*all_samples(problem))
    unit = (np.abs(y) if problem.is_relative else np.ones_like(y)) * problem.measure.scales
    shared = _Shared(ends(x, np.float64), ends(problem.probes.x, np.float32), y, unit)
    return Measuring(model, sizes, activations), lanes, shared
