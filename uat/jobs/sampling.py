"""The points that a network of each size trains on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.polynomial import chebyshev

from uat.jobs.recipe import Recipe
from uat.models.activations import traits
from uat.problems.domain import from_unit_cube
from uat.problems.problem import Problem, Samples, stacked
from uat.problems.settings import POINTS_FOR_ONE_INPUT, SAMPLING_KEY

# For each so many parameters, or part of that, a network gets so many points. A kink's place takes
# more to tell, and so does a function of one input that is not smooth.
_SMOOTH_LINE, _ROUGH_LINE, _SMOOTH, _KINKED = (160, 256), (256, 1024), (56, 512), (56, 2048)
_MOST_POINTS = 1 << 14  # as a step costs their number times the square of the parameters
# For each random feature, at least and as a rule. They take one solve, so they can have many.
_PER_FEATURE, _FEWEST_FOR_FEATURES = (2, 16), 4096
# Of its range: so close a polynomial of half as many terms is to a smooth function.
_RESOLVED = 1e-9
# At a face the gaps between points shrink by this share, over the inputs and at most. Uneven points
# count as fewer, and that compounds with the inputs.
_CROWDING = 4, 0.95


class Rows(NamedTuple):
    samples: Samples
    weights: Float[np.ndarray, "points 1"] | None = None  # with which an RMSE is the L² error


@dataclass(frozen=True, eq=False)
class Sampling:
    """A function without noise can be asked anywhere, so unless its points were given, `best`
    samples it as densely as each size calls for. All else trains on the problem's own rows.

    Errors are largest near a box's faces, so points crowd there, and weigh the less.
    """

    problem: Problem
    recipe: Recipe

    @cached_property
    def is_by_size(self) -> bool:
        is_free = SAMPLING_KEY in self.problem.settings and self.problem.function is not None
        return is_free and self.recipe.optimizer.is_search

    def count(self, parameters: int, activation: str = "relu") -> int:
        """A kinked activation takes the most."""
        if not self.is_by_size:
            return len(self.problem.train.x)
        if self.recipe.model.is_fixed:
            least, usual = (it * parameters // self.problem.outputs for it in _PER_FEATURE)
            return max(min(1 << usual.bit_length(), _MOST_POINTS), least, _FEWEST_FOR_FEATURES)
        is_kinked, inputs = traits(activation).is_kinked, self.problem.inputs
        if inputs == 1:
            few, points = _ROUGH_LINE if is_kinked or not self._resolving else _SMOOTH_LINE
        else:
            few, points = _KINKED if is_kinked else _SMOOTH
        return min(max(points * math.ceil(parameters / few), self._resolving), _MOST_POINTS)

    def crowding(self, activation: str) -> float:
        """Kinks leave errors all over the box, so their points crowd half as much."""
        if not (self.is_by_size and self.problem.inputs > 1 and self._may_crowd):
            return 0
        usual = min(_CROWDING[0] / self.problem.inputs, _CROWDING[1])
        return usual / 2 if traits(activation).is_kinked else usual

    @cached_property
    def rows(self) -> Callable[[int, float], tuple[Rows, Rows]]:
        """So many for training, and about as many for validation, with this crowding."""
        return cache(self._rows)

    def _rows(self, count: int, crowding: float) -> tuple[Rows, Rows]:
        problem: Any = self.problem
        if self._resolving and count < POINTS_FOR_ONE_INPUT:
            return self._chebyshev(count)
        [rng] = np.random.default_rng(problem.settings["dataset.seed"]).spawn(1)
        train, val, _ = problem.domain.sample(count, problem.settings["dataset.spacing"], rng)
        if problem.inputs > 1:
            val = val[: min(count, len(problem.val.x))]  # the first are evenly spread too
        at = partial(self._crowded, depth=crowding) if crowding else self._at
        return at(train), at(val)

    @property
    def _may_crowd(self) -> bool:
        objective, domain = self.recipe.objective, self.problem.domain
        is_even = (
            self.problem.settings["dataset.spacing"] == "even" and domain and not domain.region
        )
        return bool(is_even and (objective.is_least_squares or objective.is_minimax))

    def _at(self, x: np.ndarray, volumes: np.ndarray | None = None) -> Rows:
        """Less any holes in the function. `volumes` are those that the points stand for."""
        assert self.problem.function
        y = self.problem.function(x)
        kept = np.isfinite(y).all(axis=1) & (y[:, self.problem.log_outputs] > 0).all(axis=1)
        if volumes is None:
            return Rows(Samples(x[kept], y[kept]))
        return Rows(Samples(x[kept], y[kept]), np.sqrt(volumes[kept, None] / volumes[kept].mean()))

    def _crowded(self, even: np.ndarray, depth: float) -> Rows:
        domain: Any = self.problem.domain
        # The gaps shrink by `depth` times the 4th power of the nearness to a face, and so the
        # middle keeps most of its points.
        places, mean = 2 * domain.shares(even) - 1, 1 - depth / 5
        shares = (1 + (places - depth * places**5 / 5) / mean) / 2
        x = domain.points(from_unit_cube(shares, domain.box))
        return self._at(x, (1 - depth * places**4).prod(axis=1))

    def _chebyshev(self, count: int) -> tuple[Rows, Rows]:
        domain: Any = self.problem.domain
        angles = np.linspace(0, np.pi, 2 * count + 1)
        x, gaps = domain.along((1 - np.cos(angles)) / 2), np.sin(angles)
        return self._at(x[1::2], gaps[1::2]), self._at(x[::2], gaps[::2])

    @cached_property
    def _resolving(self) -> int:
        """The fewest Chebyshev points that miss no feature of a function of one input, or 0."""
        if self.problem.inputs > 1 or self.recipe.residual or not self._may_crowd:
            return 0
        _, fewest = _SMOOTH_LINE
        return next(filter(self._resolves, (fewest, 2 * fewest)), 0)

    @np.errstate(all="ignore")
    def _resolves(self, count: int) -> bool:
        problem: Any = self.problem
        train, val = (it.samples for it in self._chebyshev(count))
        (x, y), shares = stacked(problem.probes, val), problem.domain.shares
        basis = chebyshev.chebvander(2 * shares(train.x)[:, 0] - 1, count // 2)
        terms = basis.T @ train.y / (basis**2).sum(axis=0)[:, None]  # its columns are orthogonal
        errors = np.abs(chebyshev.chebval(2 * shares(x)[:, 0] - 1, terms).T - y)
        return bool((errors <= _RESOLVED * (abs(y) if problem.is_relative else np.ptp(y, 0))).all())
