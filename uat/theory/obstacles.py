"""Tolerances that no network of any size can meet."""

from typing import NamedTuple

import numpy as np

from uat.jobs.job import Job
from uat.models.activations import BUILT_IN, evaluate
from uat.models.base import NO_ACTIVATION
from uat.problems.functions.landmarks import Lines, find_landmarks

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
    x, _, _, jumps, _ = problem.landmarks
    least = max(2 * tolerance, _LEAST_JUMP * np.abs(problem.test.y).max())
    if jumps.max(initial=0) > least and model.is_bundled and _is_continuous(activation):
        return Obstacle(float(jumps.max() / 2), x[jumps.argmax()].tolist())
    # A target that varies takes values halfway between floats, and a network's are floats.
    y = problem.test.y
    rounding = np.spacing(np.abs(y[:, np.ptp(y, axis=0) > 0]).max(initial=0) / 2) / 2
    return Obstacle(float(rounding), None) if rounding > tolerance else None


def _is_continuous(activation: str) -> bool:
    if activation in (*BUILT_IN, NO_ACTIVATION):
        return True
    z = np.linspace(*_ACTIVATION_RANGE, 10_001)[:, None]
    lines = Lines(lambda z: evaluate(activation, z), (_ACTIVATION_RANGE,))
    return not find_landmarks(lines, z, lines.values(z)).jumps.any()
