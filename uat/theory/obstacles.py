"""Tolerances that no network of any size can meet."""

from typing import NamedTuple

import numpy as np

from uat.jobs.job import Job
from uat.models.activations import BUILT_IN, evaluate
from uat.models.base import NO_ACTIVATION
from uat.problems.functions.landmarks import Lines, find_landmarks
from uat.problems.problem import Problem

_LEAST_JUMP = 1e-6  # of the target: a smaller one may be the rounding of its own formula
_ACTIVATION_RANGE = (-64.0, 64.0)  # in which a user's activation is searched for jumps


class Obstacle(NamedTuple):
    least_error: float
    jump_at: list[float] | None  # None if the obstacle is rounding


def obstacle_to(tolerance: float, job: Job, activation: str) -> Obstacle | None:
    problem, model = job.problem, job.recipe.model
    if problem.is_table:
        return None
    # A continuous network that crosses a jump is half of it away from one side.
    x, y, _, jumps, _ = problem.landmarks
    size = np.abs(problem.test.y).max()
    if problem.is_relative:  # the two sides' mean size is at most this
        jumps, size = jumps / (np.abs(y[: len(jumps)]).max(axis=1) + jumps / 2), 1
    least = max(2 * tolerance, _LEAST_JUMP * size)
    if jumps.max(initial=0) > least and model.is_bundled and _is_continuous(activation):
        return Obstacle(float(jumps.max() / 2), x[jumps.argmax()].tolist())
    rounding = _rounding(problem, job.recipe.dtype)
    return Obstacle(rounding, None) if rounding > tolerance else None


@np.errstate(over="ignore")
def _rounding(problem: Problem, dtype: str) -> float:
    """A network's values are floats, and a target that varies takes values halfway between."""
    y, largest = problem.test.y, np.finfo(dtype).max
    varying = np.abs(y[:, np.ptp(y, axis=0) > 0])
    halfway = np.spacing(varying / 2) / 2 / (varying if problem.is_relative else 1)
    nearest = problem.misses(y.clip(-largest, largest).astype(dtype), y)
    return float(max(halfway.max(initial=0), np.abs(nearest).max()))


def _is_continuous(activation: str) -> bool:
    if activation in (*BUILT_IN, NO_ACTIVATION):
        return True
    z = np.linspace(*_ACTIVATION_RANGE, 10_001)[:, None]
    lines = Lines(lambda z: evaluate(activation, z), (_ACTIVATION_RANGE,))
    return not find_landmarks(lines, z, lines.values(z)).jumps.any()
