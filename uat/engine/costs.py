"""Rough counts of the time and memory that a network takes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np

from uat.jobs.job import Job
from uat.search.shapes import rungs
from uat.solvers.settings import JACOBIAN_POINTS

_ACTIVATION = 30  # operations for a tanh or the like
_PER_PARAMETER = 6  # operations for each point: a multiplication and an addition in three passes
# The arrays that a fit holds at once, of each size.
_LAYER_ARRAYS, _PARAMETER_ARRAYS, _JACOBIANS, _GRAMS = 5, 64, 3, 6
# Measured on one core of a server, and good to a factor of about three.
_SPEED = 3e10  # operations a second
_FITS_A_RUNG, _SECONDS_A_RUNG = 3, 1.0  # of `best`: its few long fits, and at effort 1 its race


def rungs_up_to(job: Job, top: int) -> Iterator[tuple[Job, list[int]]]:
    """The budgets that `best` climbs through, with this job and with each shallower one."""
    recipe = job.recipe
    if recipe.optimizer.is_search and recipe.model.is_masked:
        yield job, list(takewhile(lambda budget: budget <= top, rungs(job)))
        if recipe.model.is_mlp and not recipe.layers and recipe.depth > 1:
            shallower = Job(job.problem, replace(recipe, depth=recipe.depth - 1))
            least = (job.problem.outputs,) * recipe.depth
            price = job.budget_of(least) - shallower.budget_of(least[1:])
            yield from rungs_up_to(shallower, top - price)


def seconds(job: Job, budget: int) -> float:
    """For one core to train one network."""
    fit = operations(job, job.hidden(budget)) / _SPEED
    if effort := getattr(job.recipe.optimizer, "effort", 0):
        return max(effort, 1) * _FITS_A_RUNG * fit + effort * _SECONDS_A_RUNG
    return fit


def operations(job: Job, hidden: tuple[int, ...]) -> float:
    """Floating-point operations for one fit."""
    sizes, parameters, points = job.sizes(hidden), job.parameters(hidden), len(job.problem.train.x)
    total = 0.0
    for stage in job.recipe.optimizer.stages():
        per_point = _PER_PARAMETER * parameters + _ACTIVATION * sum(sizes[1:])
        per_point += stage.is_second_order * 2 * parameters**2 * sizes[-1]
        total += per_point * points * stage.total_steps(points) / stage.steps_per_epoch(points)
    return total


def step_values(job: Job, hidden: tuple[int, ...]) -> int:
    """The size of the largest array in one step."""
    sizes, points = job.sizes(hidden), len(job.problem.train.x)
    if job.is_second_order:
        return points * job.parameters(hidden) * sizes[-1]
    return min(getattr(job.recipe.optimizer, "batch_size", None) or points, points) * max(sizes)


def memory(job: Job, hidden: tuple[int, ...]) -> int:
    """Bytes that one network holds while it trains."""
    sizes, parameters, points = job.sizes(hidden), job.parameters(hidden), len(job.problem.train.x)
    # Of another model, all that is known is that a point may have a value for each parameter.
    per_point = sum(sizes) if job.recipe.model.is_mlp else parameters
    values = (_LAYER_ARRAYS * points + len(job.problem.val.x)) * per_point
    values += _PARAMETER_ARRAYS * parameters
    if job.is_second_order:
        values += _JACOBIANS * min(points, JACOBIAN_POINTS) * sizes[-1] * parameters
        values += _GRAMS * parameters**2
    return values * np.dtype(job.recipe.dtype).itemsize
