"""Rough counts of the time and memory that a network takes."""

from collections.abc import Iterator
from itertools import takewhile

from uat.jobs.job import Job
from uat.search.shapes import rungs, shallower
from uat.solvers import JACOBIAN_POINTS
from uat.verify.errors import all_samples

_ACTIVATION = 30  # operations for a tanh or the like
_PER_PARAMETER = 6  # operations for each point: a multiplication and an addition in three passes
# The arrays that a fit holds at once, of each size.
_LAYER_ARRAYS, _PARAMETER_ARRAYS, _JACOBIANS, _GRAMS = 5, 64, 3, 6
_MEASURING_ARRAYS = 2
_SPEED = 3e10  # operations a second, for one core of a server
_FITS_A_RUNG, _SECONDS_A_RUNG = 1.2, 0.5  # of `best`: its long fits, and at effort 1 its race


def operations(job: Job, hidden: tuple[int, ...]) -> float:
    """Floating-point operations for one fit."""
    sizes, parameters = job.shapes.sizes(hidden), job.shapes.parameters(hidden)
    points, total = job.sampling.count(parameters, "tanh"), 0.0
    for stage in job.recipe.optimizer.stages():
        per_point = _PER_PARAMETER * parameters + _ACTIVATION * sum(sizes[1:])
        per_point += stage.is_second_order * 2 * parameters**2 * job.loss.values
        total += per_point * points * stage.total_steps(points) / stage.steps_per_epoch(points)
    return total


def step_values(job: Job, hidden: tuple[int, ...]) -> int:
    """The size of the largest array in one step."""
    sizes, points = job.shapes.sizes(hidden), len(job.problem.train.x)
    if job.recipe.is_second_order:
        return points * job.shapes.parameters(hidden) * job.loss.values
    return min(getattr(job.recipe.optimizer, "batch_size", None) or points, points) * max(sizes)


def memory(job: Job, hidden: tuple[int, ...], jacobian_points: int = 0) -> int:
    """Bytes that one network holds while it trains. Unless its points are given, a Jacobian is
    built in blocks."""
    points = job.sampling.count(parameters := job.shapes.parameters(hidden))
    if _is_one_solve(job):  # its features and their products, and a copy of each
        return 2 * 8 * hidden[0] * (points + min(points, hidden[0]))
    per_point = _values_per_point(job, hidden)
    values = (_LAYER_ARRAYS * points + len(job.problem.val.x)) * per_point
    values += _PARAMETER_ARRAYS * parameters
    if job.recipe.is_second_order:
        residuals = (jacobian_points or min(points, JACOBIAN_POINTS)) * job.loss.values
        values += (_JACOBIANS * residuals + _GRAMS * parameters) * parameters
    return values * job.recipe.working_dtype.itemsize


def _is_one_solve(job: Job) -> bool:
    recipe = job.recipe
    is_linear = recipe.objective.is_least_squares and job.loss.is_projected("linear")
    return recipe.model.is_fixed and recipe.optimizer.is_search and is_linear


def measuring_memory(job: Job, hidden: tuple[int, ...]) -> int:
    """Bytes that one network holds while a device measures it."""
    points = sum(len(part.x) for part in all_samples(job.problem))
    values = _MEASURING_ARRAYS * points * _values_per_point(job, hidden)
    return 8 * (values + 2 * job.shapes.parameters(hidden))


def _values_per_point(job: Job, hidden: tuple[int, ...]) -> int:
    """Of any model but an MLP, all that is known is that there may be one for each parameter."""
    shapes = job.shapes
    return sum(shapes.sizes(hidden)) if job.recipe.model.is_mlp else shapes.parameters(hidden)


def rungs_up_to(job: Job, top: int) -> Iterator[tuple[Job, list[int]]]:
    """The budgets that `best` climbs through, with this job and with each shallower one."""
    recipe = job.recipe
    if (
        recipe.optimizer.is_search
        and recipe.model.is_masked
        and not (job.data.folds or recipe.model.is_fixed)
    ):
        yield job, list(takewhile(lambda budget: budget <= top, rungs(job)))
        if found := shallower(job):
            other, price = found
            yield from rungs_up_to(other, top - price)


def seconds(job: Job, budget: int) -> float:
    """For one core to train one network."""
    fit = operations(job, job.shapes.hidden(budget)) / _SPEED * len(job.parts)
    if not job.recipe.optimizer.is_search:
        return fit
    if _is_one_solve(job):
        return fit / job.recipe.optimizer.steps
    effort, fits = job.recipe.effort, 1 if job.data.folds else _FITS_A_RUNG
    return max(effort, 1) * fits * fit + effort * _SECONDS_A_RUNG
