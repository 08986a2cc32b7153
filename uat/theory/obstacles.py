"""Tolerances that no network of any size can meet. For a formula, Arb certifies each."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from uat.jobs.job import Job
from uat.models.activations import traits
from uat.models.base import NO_ACTIVATION
from uat.problems.domain import Domain
from uat.problems.formulas.balls import BITS, above, ball_at, exactly, is_sharp, precision
from uat.problems.formulas.formula import Formula
from uat.problems.formulas.trees import ArrayFunction, Tree
from uat.problems.landmarks import AxisSlices, find_landmarks
from uat.problems.problem import Problem, even_picks

_LEAST_JUMP = 1e-6  # of a Python function's size: a smaller one may be its own rounding
_FLANK = 1000  # least steps: a landmark is nearer than that to its jump
_CANDIDATES = 48  # the largest changes, which are examined
_LARGER = 1.01  # than a jump that was found, to be worth examining
_ROUNDED_POINTS = 1024
_ACTIVATION_RANGE = (-64.0, 64.0)  # in which a user's activation is searched for jumps

_CUT = 0.4813  # off the middle, where abs(x)/x would be undefined
_ROUNDS = 1250  # they narrow a gap by more than 2^1100, to far less than between any two floats
_SAME = 1e-6  # of its size: a jump keeps that over the last half of the rounds
_SAME_IN_FLOATS = 0.01


class Obstacle(NamedTuple):
    least_error: float
    jump_at: list[float] | None  # None if the obstacle is rounding


def obstacle_to(tolerance: float, job: Job, activation: str) -> Obstacle | None:
    problem, model = job.problem, job.recipe.model
    if problem.is_table:
        return None
    jump = _largest_jump(problem, tolerance)
    if jump and model.is_bundled and _is_continuous(activation):
        return jump
    rounding = _rounding(problem, job.recipe.dtype, tolerance)
    return Obstacle(rounding, None) if rounding > tolerance else None


@lru_cache(maxsize=16)  # each activation asks
@np.errstate(all="ignore")
def _largest_jump(problem: Problem, tolerance: float) -> Obstacle | None:
    """Of those at the landmarks, if it is too large for the tolerance."""
    function, (x, _, across, *_) = problem.function, problem.landmarks
    if not (function and len(across)):
        return None
    slices = problem.slices
    domain, places = slices.domain, slices.domain.places(x[: len(across)])
    rows = slices.points(places, across, _FLANK * slices.resolution * np.array([-1, 0, 1]))
    points, values = domain.points(rows), slices.values(rows)
    points[:, 1], scales = x[: len(across)], problem.measure.scales

    def least_error(a: Any, b: Any) -> Any:
        """Of a continuous network, which has one value for both sides."""
        return np.abs(a - b) / (np.abs(a) + np.abs(b) if problem.is_relative else 2)

    if not isinstance(function, Formula):
        size = problem.measure.sizes(problem.test.y).max()
        tolerance = max(tolerance, _LEAST_JUMP * size / 2)
    # From side to side, and from each to the place itself, whose value may be its own.
    pairs = np.array([(0, 2), (0, 1), (1, 2)])
    errors = np.nan_to_num(least_error(values[:, pairs[:, 0]], values[:, pairs[:, 1]]) / scales)
    found = None
    for index in np.argsort(-errors, axis=None, kind="stable")[:_CANDIDATES]:
        place, pair, output = map(int, np.unravel_index(index, errors.shape))
        if errors[place, pair, output] <= tolerance * (_LARGER if found else 1):
            break
        a, b = points[place, pairs[pair]]
        if isinstance(function, Formula):
            is_inside = domain.covers(np.minimum(a, b)[None], np.maximum(a, b)[None]).all()
            sides = (
                certain_sides(function.trees[output], a.tolist(), b.tolist()) if is_inside else None
            )
        else:
            sides = seen_sides(function, output, a, b) if problem.landmarks.jumps[place] else None
        if sides and (error := float(least_error(*sides) / scales[output])) > tolerance:
            at = np.where(np.sign(a) * np.sign(b) < 0, 0.0, x[place])  # 0, and not 1e-16
            found, tolerance = Obstacle(error, at.tolist()), error
    return found


@np.errstate(all="ignore")
def _rounding(problem: Problem, dtype: str, tolerance: float) -> float:
    """A network's values are floats, and the target's lie between them."""
    (x, y), limits = problem.test, np.finfo(dtype)
    nearest = y.clip(-limits.max, limits.max).astype(dtype)
    units = problem.measure.scales * (np.abs(y) if problem.is_relative else np.ones_like(y))
    if not isinstance(formula := problem.function, Formula):
        # One that varies is taken to pass through the values halfway between two floats.
        halfway = (np.spacing(np.abs(y) / 2) / 2 / units)[:, np.ptp(y, axis=0) > 0]
        return float(max(halfway.max(initial=0), (np.abs(nearest - y) / units).max()))
    gaps = np.fmax(np.abs(nearest - y), np.spacing(np.abs(nearest) / 2)) / units
    doubtful = np.argwhere(gaps > max(tolerance, gaps.max() / 4))
    rows = doubtful[even_picks(len(doubtful), _ROUNDED_POINTS)]
    errors = (_off_floats(formula.trees[k], x[row], dtype) / units[row, k] for row, k in rows)
    return float(max(errors, default=0))


def _off_floats(tree: Tree, point: np.ndarray, dtype: str) -> float:
    """How far the exact value is, at the least, from the nearest float."""
    with precision(BITS[1]):
        if not (ball := exactly(tree, point.tolist())).is_finite():
            return 0.0
        largest = np.finfo(dtype).max
        nearest = np.float64(float(ball)).clip(-largest, largest).astype(dtype)
        around = [nearest, *np.nextafter(nearest, np.array([-largest, largest]))]
        return max(0.0, min(-above(-abs(ball - float(it))) for it in around))


def _is_continuous(activation: str) -> bool:
    if activation == NO_ACTIVATION:
        return True
    neuron, z = traits(activation), np.linspace(*_ACTIVATION_RANGE, 10_001)[:, None]
    each = (AxisSlices(it, Domain([_ACTIVATION_RANGE])) for it in {neuron, neuron.moved})
    return not any(find_landmarks(it, z, it.values(z)).jumps.any() for it in each)


def certain_sides(tree: Tree, a: Sequence[float], b: Sequence[float]) -> tuple[float, float] | None:
    """A formula's values on the two sides of a jump between two points, in Arb.

    None if it is proved continuous there, or if the difference fades as the gap closes.
    """
    with precision(BITS[-1]):
        ends = [[arb(it) for it in point] for point in (a, b)]
        values, halfway = [ball_at(tree, end, 0.0) for end in ends], arb(0)
        for count in range(_ROUNDS):
            if count % 50 == 0 or count == _ROUNDS - 1:
                with precision(BITS[-2]):
                    if exactly(tree, list(map(arb.union, *ends))).is_finite():
                        return None
            radius = float(abs(values[1] - values[0]).mid()) * _SAME**2
            cut = [(p + (q - p) * _CUT).mid() for p, q in zip(*ends, strict=True)]
            if not (radius > 0 and is_sharp(value := ball_at(tree, cut, radius), radius)):
                return None
            moved = int(abs(value - values[0]).mid() > abs(value - values[1]).mid())
            ends[moved], values[moved] = cut, value
            halfway = values[1] - values[0] if count == _ROUNDS // 2 else halfway
        is_jump = abs(values[1] - values[0] - halfway) < _SAME * abs(halfway)
        return (float(values[0]), float(values[1])) if is_jump else None


def seen_sides(
    function: ArrayFunction, output: int, a: np.ndarray, b: np.ndarray
) -> tuple[float, float] | None:
    """The same for a Python function. It must jump in full from one float to the next, or to the
    next but one: the value on a jump may be any, or none."""
    ends, shares = np.array([a, b]), np.linspace(0, 1, 17)[:, None]
    whole = np.ptp(function(ends)[:, output])
    while True:
        x = np.unique(np.r_[ends, np.clip(ends[0] + shares * (ends[1] - ends[0]), *ends)], axis=0)
        y, apart = function(x)[:, output], min(2, len(x) - 1)
        changes = np.nan_to_num(np.abs(y[apart:] - y[: len(y) - apart]))
        if changes[first := changes.argmax()] <= (1 - _SAME_IN_FLOATS) * whole:
            return None
        if len(x) <= 3:
            return float(y[first]), float(y[first + apart])
        ends = x[[first, first + apart]]
