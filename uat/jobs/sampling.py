"""The points that a network of each size trains on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.polynomial import chebyshev

from uat.jobs.recipe import Recipe
from uat.models.activations import traits
from uat.problems.problem import Problem, Samples, stacked
from uat.problems.settings import SAMPLING_KEY

# A network of up to so many parameters gets so many points, and both double from there. Then its
# test error is within about a tenth of its training error.
_SEVERAL_INPUTS, _ONE_INPUT = (56, 1024), (256, 1024)
# For a smooth function and activation. Chebyshev points crowd at the ends, where errors are largest.
_SMOOTH = (160, 256)
_MOST_POINTS = 1 << 15
_RESOLVED = (
    1e-9  # of its range: so close a polynomial of half as many terms is to a smooth function
)


class Rows(NamedTuple):
    samples: Samples
    weights: Float[np.ndarray, "points 1"] | None = (
        None  # on errors, whose RMS is then the L² error
    )


@dataclass(frozen=True, eq=False)
class Sampling:
    """A function without noise can be asked anywhere, so unless its points were given, `best`
    samples it as densely as each size calls for. All else trains on the problem's own rows."""

    problem: Problem
    recipe: Recipe

    @cached_property
    def is_by_size(self) -> bool:
        is_free = SAMPLING_KEY in self.problem.settings and self.problem.function is not None
        return is_free and self.recipe.optimizer.is_search

    def count(self, parameters: int, activation: str = "relu") -> int:
        """Kinked activations take the most."""
        if not self.is_by_size:
            return len(self.problem.train.x)
        is_smooth = self._resolving and not traits(activation).is_kinked
        usual = _ONE_INPUT if self.problem.inputs == 1 else _SEVERAL_INPUTS
        few, points = _SMOOTH if is_smooth else usual
        points <<= ((parameters - 1) // few).bit_length()
        return min(max(points, self._resolving), _MOST_POINTS)

    @cached_property
    def rows(self) -> Callable[[int], tuple[Rows, Rows]]:
        """So many for training, and up to as many for validation."""
        own, resolving = self.problem.settings["dataset.points"], self._resolving
        return cache(
            lambda count: (self._chebyshev if resolving and count < own else self._spread)(count)
        )

    def _spread(self, count: int) -> tuple[Rows, Rows]:
        """With several inputs, fewer points are the first of more."""
        problem, settings = self.problem, self.problem.settings
        train, val = (
            Samples(*(part[:count] for part in it)) for it in (problem.train, problem.val)
        )
        if count > settings["dataset.points"]:
            assert problem.domain and problem.function
            [rng] = np.random.default_rng(settings["dataset.seed"]).spawn(1)
            y = problem.function(
                x := problem.domain.sample(count, settings["dataset.spacing"], rng)[0]
            )
            is_usable = np.isfinite(y).all(axis=1) & (y[:, problem.log_outputs] > 0).all(axis=1)
            train = Samples(x[is_usable], y[is_usable])
        return Rows(train), Rows(val)

    def _chebyshev(self, count: int) -> tuple[Rows, Rows]:
        angles = np.pi * np.arange(1, 2 * count, 2) / (2 * count)
        return self._at_angles(angles), self._at_angles(np.linspace(0, np.pi, count))

    def _at_angles(self, angles: np.ndarray) -> Rows:
        assert self.problem.domain and self.problem.function
        x, gaps = self.problem.domain.along((1 - np.cos(angles)) / 2), np.sin(angles)[:, None]
        weights = None if self.recipe.objective.is_minimax else np.sqrt(gaps / gaps.mean())
        return Rows(Samples(x, self.problem.function(x)), weights)

    @cached_property
    def _resolving(self) -> int:
        """The fewest Chebyshev points that miss no feature of a function of one input, or 0."""
        problem, objective = self.problem, self.recipe.objective
        is_even = problem.inputs == 1 and problem.settings["dataset.spacing"] == "even"
        is_plain = (objective.is_least_squares or objective.is_minimax) and not self.recipe.residual
        if not (is_even and is_plain and problem.domain and not problem.domain.region):
            return 0
        return next(filter(self._resolves, (_SMOOTH[1], 2 * _SMOOTH[1])), 0)

    @np.errstate(all="ignore")
    def _resolves(self, count: int) -> bool:
        problem: Any = self.problem
        train, val = (it.samples for it in self._chebyshev(count))
        (x, y), shares = stacked(problem.probes, val), problem.domain.shares
        basis = chebyshev.chebvander(2 * shares(train.x)[:, 0] - 1, count // 2)
        terms = basis.T @ train.y / (basis**2).sum(axis=0)[:, None]  # its columns are orthogonal
        errors = np.abs(chebyshev.chebval(2 * shares(x)[:, 0] - 1, terms).T - y)
        return bool((errors <= _RESOLVED * (abs(y) if problem.is_relative else np.ptp(y, 0))).all())
