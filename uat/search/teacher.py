"""Rows that a table does not have, synthesised by a Gaussian process.

Between the rows of a small table a network is free to swing. A Gaussian process is not, so a
network that also fits its predictions there keeps much of its accuracy (model compression:
Buciluǎ, Caruana and Niculescu-Mizil, 2006).
"""

from functools import lru_cache

import numpy as np
from jaxtyping import Float
from numpy.random import Generator
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from uat.jobs.job import Job
from uat.problems.kriging import Kriging
from uat.problems.problem import Samples
from uat.search.tuning import TUNING

Points = Float[np.ndarray, "points inputs"]


class Teacher:
    """Its kernel is Matérn's 3/2, with a rate for each input and another for that input's rank,
    which tames skewed columns. The rates and the noise maximise the marginal likelihood."""

    def __init__(self, rows: Samples, rng: Generator) -> None:
        self._x, self._sorted, self._mean = rows.x, np.sort(rows.x, axis=0), rows.y.mean(axis=0)
        spreads = (features := self._features(rows.x)).std(axis=0)
        spreads[spreads == 0] = 1
        y, some = rows.y - self._mean, rng.permutation(len(rows.x))[: TUNING.likelihood_rows]
        *rates, noise = np.exp(_tuned(features[some] / spreads, y[some]))
        self._rates = rates / spreads
        self._places = features * self._rates
        self._distances = cdist(self._places, self._places)
        kernel = _matern(self._distances) + noise * np.eye(len(y))
        self._coefficients = cho_solve(cho_factor(kernel), y)

    def predict(self, x: Points) -> Float[np.ndarray, "points outputs"]:
        distances = cdist(self._features(x) * self._rates, self._places)
        return _matern(distances) @ self._coefficients + self._mean

    def synthetic_rows(self, count: int, reach: float, rng: Generator) -> Samples:
        """Around the real ones. Each input moves by about `reach` times its distance to that of a
        neighbour, and stays within its column's range."""
        rows = np.resize(rng.permutation(len(self._x)), count)
        first = min(1, len(self._x) - 1)  # a lone row is its own neighbour
        nearest = np.argsort(self._distances, axis=1)[:, first : first + TUNING.neighbours]
        neighbours = nearest[rows, rng.integers(nearest.shape[1], size=count)]
        x, gaps = self._x[rows], self._x[neighbours] - self._x[rows]
        reaches = reach * rng.uniform(*TUNING.reaches, (count, 1))
        x = np.clip(x + gaps * rng.normal(0, reaches, x.shape), self._sorted[0], self._sorted[-1])
        return Samples(x, self.predict(x))

    def _features(self, x: Points) -> Float[np.ndarray, "points features"]:
        ranks = []
        for column, known in zip(x.T, self._sorted.T, strict=True):
            values, counts = np.unique(known, return_counts=True)
            ranks.append(np.interp(column, values, counts.cumsum() - counts / 2))
        return np.c_[x, np.transpose(ranks)]


class ExactTeacher:
    """For a costly function, from the rows that one of a job's `parts` sees. They have no noise,
    and their domain is known, so the synthetic rows cover it evenly."""

    def __init__(self, part: Job) -> None:
        assert part.data.folds and part.problem.called_on
        self._domain, self._loss = part.problem.called_on, part.loss
        seen = Samples(*(it[part.data.folds.of_row != part.fold] for it in part.data.folds.rows))
        self._fits = [Kriging(self._domain.shares(seen.x), y) for y in part.loss.scaled(seen).y.T]

    def synthetic_rows(self, count: int, reach: float, rng: Generator) -> Samples:
        x = self._domain.sobol(count, rng)
        y = np.transpose([fit(self._domain.shares(x)) for fit in self._fits])
        return Samples(self._loss.x_scaling.apply(x), y)


exact_teacher = lru_cache(maxsize=32)(ExactTeacher)  # every curve, seed and descent asks


def _matern(distances: np.ndarray) -> np.ndarray:
    return (1 + distances) * np.exp(-distances)


def _tuned(features: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The logs of each feature's rate, and then of the noise."""
    count = features.shape[1]
    start = np.log([*[count**-0.5] * count, TUNING.first_noise])
    bounds, options = (
        [*[TUNING.log_rates] * count, TUNING.log_noises],
        {"maxfun": TUNING.likelihood_steps},
    )
    return minimize(
        neg_log_posterior, start, (features, y), jac=True, bounds=bounds, options=options
    ).x


def neg_log_posterior(
    logs: np.ndarray, features: np.ndarray, y: np.ndarray
) -> tuple[float, np.ndarray]:
    """Minus the log posterior for each output, at the best signal variance, and its slope."""
    places, noise, identity = features * np.exp(logs[:-1]), np.exp(logs[-1]), np.eye(len(y))
    distances, unlike = cdist(places, places), logs[:-1] - logs[:-1].mean()
    factor = cho_factor(_matern(distances) + noise * identity)
    inverse = cho_solve(factor, identity)
    solved = inverse @ y
    squares = np.vdot(y, solved) + 1e-100  # so that a constant output has a logarithm
    value = len(y) * np.log(squares) / 2 + np.log(np.diag(factor[0])).sum()
    by_kernel = inverse - solved @ solved.T * (len(y) / squares)
    pulls = by_kernel * np.exp(-distances)
    by_rate = (places * (pulls @ places - pulls.sum(axis=1)[:, None] * places)).sum(axis=0)
    slope = np.r_[by_rate + 2 * TUNING.alike_rates * unlike, noise * np.trace(by_kernel) / 2]
    return value + TUNING.alike_rates * unlike @ unlike, slope
