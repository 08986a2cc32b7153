"""Classical fits to a problem's training samples, fitted and measured as its networks are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations_with_replacement, count, takewhile
from math import comb
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from uat.core.checks import choice
from uat.models.datasheet import Datasheet, Errors
from uat.models.network import Predictor
from uat.problems.domain import on_columns
from uat.problems.formulas.trees import Points
from uat.problems.problem import Problem, Samples, stacked
from uat.verify.errors import measure, rms_and_max_error

# From inputs in [-1, 1] to the values of the functions that a fit combines.
Basis = Callable[[Points], Float[np.ndarray, "points terms"]]

POLYNOMIAL = "Chebyshev polynomial"
_RUNGS = 12
_MOST_WORK = 3e8  # rows × terms² for one fit of a ladder: a fraction of a second
_MOST_VALUES = 1e7  # rows × terms for any one matrix of a ladder

# Of Lawson's algorithm, which finds a minimax fit by reweighting.
_STEPS = 200
_LAWSON_WORK = 1e10  # rows × terms² × steps, for a fit that has a goal: well under a second
_ROOM = 1.25  # for the points between the rows, when there is a goal
_CLOSE = 1.005  # of the least possible error
_NEGLIGIBLE = 1e-9  # of the heaviest row's weight


@dataclass(frozen=True, eq=False, repr=False)
class Baseline(Predictor):
    """Called like a Network. `size` is a polynomial's degree, a spline's intervals per input, or a
    lookup table's shape."""

    name: str
    size: Any
    problem: Problem
    design: Callable[[ArrayLike], Float[np.ndarray, "points terms"]]
    weights: Float[np.ndarray, "terms outputs"]

    @property
    def parameters(self) -> int:
        return self.weights.size

    @cached_property
    def validation(self) -> tuple[float, float]:
        """The RMSE and the max error. Most fits are chosen among and never tested."""
        return rms_and_max_error(self, self.problem, self.problem.val)

    @cached_property
    def errors(self) -> Errors:
        return measure(self, self.problem)[0]

    @property
    def inputs(self) -> int:
        return self.problem.inputs

    @cached_property
    def datasheet(self) -> Datasheet:  # type: ignore[override]
        return Datasheet(input_names=self.problem.input_names, time_inputs=self.problem.time_inputs)

    def predict(self, x: ArrayLike, dtype: Any = float) -> Float[np.ndarray, "points outputs"]:
        rounded = self.as_points(x).astype(dtype).astype(float)  # as a network's inputs are
        y = self.design(rounded).astype(dtype, copy=False) @ self.weights.astype(dtype)
        return on_columns("exp", y, self.problem.log_outputs)

    def __repr__(self) -> str:
        return f"Baseline({self.name}, {self.size})"


def least_squares(problem: Problem) -> Baseline:
    """The line or plane of least squared error.

    Args:
        problem: Whose training samples are fitted.
    """
    return line(problem, "mse")


def line(problem: Problem, objective: str = "mse") -> Baseline:
    """The best line, or plane.

    Args:
        problem: Whose training samples are fitted.
        objective: mse or max.
    """
    name = "minimax line" if objective == "max" else "least squares"
    return _fit(problem, objective, name, 1, lambda u: np.column_stack([np.ones(len(u)), u]))


def chebyshev(problem: Problem, degree: int, objective: str = "mse") -> Baseline:
    """The best polynomial of a total degree, found in the well-conditioned Chebyshev basis.

    Args:
        problem: Whose training samples are fitted.
        degree: That degree.
        objective: mse or max.
    """
    return _fit(problem, objective, POLYNOMIAL, degree, chebyshev_basis(problem.inputs, degree))


def chebyshev_basis(inputs: int, degree: int) -> Basis:
    # A term is a choice of `degree` factors, each one of the inputs or the number 1.
    terms = combinations_with_replacement(range(inputs + 1), degree)
    powers = np.array([[term.count(i) for i in range(inputs)] for term in terms])

    def basis(u: Points) -> np.ndarray:
        factors = (chebvander(x, degree)[:, power] for x, power in zip(u.T, powers.T, strict=True))
        return reduce(np.multiply, factors)

    return basis


def spline(problem: Problem, intervals: int, objective: str = "mse") -> Baseline:
    """The best cubic spline on even knots (a tensor product), constant beyond the data.

    Args:
        problem: Whose training samples are fitted.
        intervals: Between knots, for each input.
        objective: mse or max.
    """

    def bells(column: np.ndarray) -> np.ndarray:
        near = np.minimum(column, intervals - 1).astype(int)[:, None] + np.arange(4)[None]
        distance, values = np.abs(column[:, None] + 1 - near), np.zeros((len(near), intervals + 3))
        outer, inner = 2 - distance, np.maximum(1 - distance, 0)
        np.put_along_axis(values, near, outer * outer * outer - 4 * inner * inner * inner, 1)
        return values

    def basis(u: Points) -> np.ndarray:
        factors = map(bells, (np.clip(u, -1, 1).T + 1) * intervals / 2)
        return reduce(lambda a, b: np.einsum("pa,pb->pab", a, b).reshape(len(u), -1), factors)

    return _fit(problem, objective, "cubic spline", intervals, basis)


def ladders(
    problem: Problem, most_parameters: int, objective: str = "mse"
) -> dict[str, list[Baseline]]:
    """Polynomials and splines of rising size, by name, to set against error by parameters.

    A size is left out if a smaller one is better on validation data, or if it would be slow.

    Args:
        problem: Whose training samples are fitted.
        most_parameters: Of the largest fit.
        objective: mse or max.
    """
    rows = len(problem.train.x)
    most_rows = max(rows, len(problem.val.x), len(problem.test.x))
    most_terms = min(
        most_parameters / problem.outputs,
        rows,
        (_MOST_WORK / rows) ** 0.5,
        _MOST_VALUES / most_rows,
    )
    families: list[tuple[Callable[..., Baseline], Callable[[int], int]]] = [
        (chebyshev, lambda degree: comb(degree + problem.inputs, degree)),
        (spline, lambda intervals: (intervals + 3) ** problem.inputs),
    ]
    is_max = objective == "max"
    found: dict[str, list[Baseline]] = {}
    with threadpool_limits(1):  # on a busy machine, a threaded BLAS takes many times as long
        for fit, terms in families:
            for size in _rungs(terms, most_terms):
                baseline = fit(problem, size, objective)
                ladder = found.setdefault(baseline.name, [])
                if not ladder or baseline.validation[is_max] < ladder[-1].validation[is_max]:
                    ladder.append(baseline)
    return found


def _rungs(terms: Callable[[int], int], most_terms: float) -> Iterator[int]:
    if sizes := list(takewhile(lambda size: terms(size) <= most_terms, count(1))):
        yield from np.unique(np.geomspace(1, sizes[-1], _RUNGS).round().astype(int)).tolist()


def _fit(problem: Problem, objective: str, name: str, size: int, basis: Basis) -> Baseline:
    samples, is_max = problem.train, choice("objective", objective, ("mse", "max")) == "max"
    if is_max and not problem.is_noisy:
        samples = stacked(problem.train, problem.some_extremes)
    design = on_unit_cube(problem, basis)
    solve = minimax if is_max else lambda terms, values: np.linalg.lstsq(terms, values)[0]
    return Baseline(name, size, problem, design, fitted(problem, samples, design, solve))


def on_unit_cube(problem: Problem, basis: Basis) -> Callable[[ArrayLike], Any]:
    """The same functions, of points in the user's units."""
    x = problem.domain.ends if problem.domain else problem.train.x
    low, high = on_columns("log", np.array([x.min(0), x.max(0)]), problem.log_inputs)
    span = np.where(high > low, high - low, 1.0)

    def design(points: ArrayLike) -> np.ndarray:
        places = on_columns("log", np.reshape(points, (-1, problem.inputs)), problem.log_inputs)
        return basis(2 * (places - low) / span - 1)

    return design


def fitted(
    problem: Problem, samples: Samples, design: Callable[..., Any], solve: Callable[..., Any]
) -> Float[np.ndarray, "terms outputs"]:
    """`solve` gets terms and values whose differences are errors in the problem's own measure."""
    terms, values = design(samples.x), on_columns("log", samples.y, problem.log_outputs)
    if not problem.is_weighted:
        return solve(terms, values / problem.measure.scales) * problem.measure.scales
    weights = problem.sensitivity(samples.y) / problem.measure.scales
    columns = zip(weights.T[..., None], values.T[..., None], strict=True)
    return np.hstack([solve(terms * rows, column * rows) for rows, column in columns])


def minimax(
    design: Float[np.ndarray, "rows terms"], y: Float[np.ndarray, "rows outputs"], goal: float = 0.0
) -> Float[np.ndarray, "terms outputs"]:
    """With a `goal`, it stops once that error is out of reach, or met with room to spare."""
    # On orthonormal columns, and from the least-squares residual, normal equations lose nothing.
    u, s, vt = np.linalg.svd(design, full_matrices=False)
    rank = int((s > s[0] * len(s) * np.finfo(float).eps).sum())
    u, inside = u[:, :rank], u[:, :rank].T @ y
    corrections = np.column_stack([_lawson(u, rest, goal) for rest in (y - u @ inside).T])
    return vt[:rank].T @ ((inside + corrections) / s[:rank, None])


def _lawson(basis: np.ndarray, y: np.ndarray, goal: float) -> np.ndarray:
    unit = np.abs(y).max() or 1.0
    y, best, least = y / unit, np.zeros(basis.shape[1]), 1.0
    weights, errors = np.ones(len(y)), np.abs(y)
    affordable = int(_LAWSON_WORK / basis.size / basis.shape[1]) if goal else _STEPS
    for _ in range(min(_STEPS, affordable)):
        # The error of any weighted least-squares fit is a lower bound on the minimax error.
        floor = np.sqrt(np.average(errors**2, weights=weights))
        is_decided = goal and not floor <= goal / unit <= _ROOM * least
        if is_decided or least <= _CLOSE * floor or not errors.any():
            break
        weights = np.maximum(weights * errors / (weights * errors).max(), _NEGLIGIBLE)
        weighted = basis.T * weights
        fit = np.linalg.solve(weighted @ basis, weighted @ y)
        errors = np.abs(y - basis @ fit)
        if errors.max() < least:
            best, least = fit, errors.max()
    return best * unit
