"""Rough counts of the time and memory that a network takes. They need no JAX."""

import numpy as np

from uat.engine.job import Job
from uat.engine.recipe import JACOBIAN_POINTS, FirstOrder, Lbfgs, SingleFit
from uat.models.network import count_parameters


def is_second_order(job: Job) -> bool:
    return not isinstance(job.recipe.optimizer, FirstOrder | Lbfgs)


def operations(job: Job, width: int) -> float:
    """Floating-point operations for one fit, an activation counting as 30."""
    sizes, optimizer = job.sizes(width), job.recipe.optimizer
    parameters, points = count_parameters(sizes), len(job.problem.train.x)
    per_point = 6 * parameters + 30 * sum(sizes[1:])
    if is_second_order(job):
        per_point += 2 * parameters**2 * sizes[-1]
    passes: float = optimizer.steps
    if isinstance(optimizer, SingleFit):
        passes = optimizer.total_steps(points) / optimizer.steps_per_epoch(points)
    return per_point * points * passes


def step_values(job: Job, width: int) -> int:
    """The size of the largest array in one step."""
    sizes, points = job.sizes(width), len(job.problem.train.x)
    if is_second_order(job):
        return points * count_parameters(sizes) * sizes[-1]
    return min(getattr(job.recipe.optimizer, "batch_size", None) or points, points) * max(sizes)


def memory(job: Job, width: int) -> int:
    """Bytes that one network holds while it trains."""
    sizes, problem = job.sizes(width), job.problem
    parameters, points = count_parameters(sizes), len(problem.train.x)
    values = (5 * points + len(problem.val.x)) * sum(sizes) + 64 * parameters
    if is_second_order(job):
        values += 3 * min(points, JACOBIAN_POINTS) * sizes[-1] * parameters + 6 * parameters**2
    return values * np.dtype(job.recipe.dtype).itemsize
