"""The smallest polynomial, and the smallest lookup table, that meet a tolerance."""

from collections.abc import Callable
from functools import cache, lru_cache, partial, reduce
from itertools import count, product, takewhile
from math import comb, prod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from threadpoolctl import threadpool_limits

from uat.problems.domain import from_unit_cube, on_columns
from uat.problems.formulas.trees import Points
from uat.problems.problem import Problem, Samples, stacked
from uat.theory.baselines import (
    POLYNOMIAL,
    Baseline,
    chebyshev_basis,
    fitted,
    minimax,
    on_unit_cube,
)
from uat.verify.errors import measure, rms_and_max_error

MOST_TABLE_INPUTS = 2
_MOST_ENTRIES = 1 << 18  # a megabyte in float32
_MOST_ESTIMATED, _FALLS = 1e8, 3  # entries, if the error falls so much as the spacing is halved
_GAIN = 0.9
_SAMPLES_PER_ENTRY = 2  # with fewer, a fit could pass through the very samples that check it
_ROWS_PER_TERM, _FEWEST_ROWS, _MOST_ROWS = 6, 2048, 8192
_NUDGE = 1e-12  # of a side: a table's nodes keep off holes, such as that of sin(x)/x
_SMOOTHING = 1e-3  # it settles the entries that no sample is near


class Rival(NamedTuple):
    """`size` is a degree or a grid's shape. It is None if the largest that was tried, with `most`
    numbers, fails. A size with no `error` is an estimate."""

    most: int
    size: Any = None
    error: float = np.nan


def smallest_polynomial(problem: Problem, tolerance: float, dtype: str, most_terms: int) -> Rival:
    """A minimax polynomial of the lowest total degree."""
    inputs, (samples, checks) = problem.inputs, _samples(problem)
    most_terms = min(most_terms, len(samples.x))
    sizes = [*takewhile(lambda it: it <= most_terms, (comb(n + inputs, n) for n in count()))]
    # A polynomial strays most near the ends, so those rows come first, as Chebyshev's points would.
    u = on_unit_cube(problem, lambda u: u)(samples.x).clip(-1, 1)
    sparseness = np.log(1.001 - u**2).sum(axis=1) / 2
    order = np.argsort(sparseness - np.random.default_rng(0).gumbel(size=len(u)))

    @cache
    def error(degree: int) -> float:
        rows = order[: max(_FEWEST_ROWS, _ROWS_PER_TERM * sizes[degree])]
        some = Samples(samples.x[rows], samples.y[rows])
        some = some if samples is problem.train else stacked(some, problem.some_extremes)
        design = on_unit_cube(problem, chebyshev_basis(inputs, degree))
        weights = fitted(problem, some, design, partial(minimax, goal=tolerance))
        fit = Baseline(POLYNOMIAL, degree, problem, design, weights)
        return _error(fit, tolerance, dtype, checks)

    with threadpool_limits(1):
        degree = _least(lambda it: error(it) <= tolerance, len(sizes) - 1)
    most = sizes[-1] * problem.outputs
    return Rival(most, degree, error(degree)) if degree else Rival(most)


def smallest_table(problem: Problem, tolerance: float, dtype: str) -> Rival:
    """On an even grid, with linear interpolation. It holds a formula's own values. Where only
    samples are at hand, or the grid sticks out of a region, it is fitted by least squares."""
    (samples, checks), domain = _samples(problem), problem.domain
    function = problem.function if domain and not (domain.region or problem.is_noisy) else None
    most = _MOST_ENTRIES if function else min(len(samples.x) // _SAMPLES_PER_ENTRY, _MOST_ROWS)

    @lru_cache(maxsize=4)
    def table(*intervals: int) -> Baseline:
        shape = tuple(int(it) + 1 for it in intervals)
        design = on_unit_cube(problem, partial(_hats, shape))
        if function and domain:
            unit = np.indices(shape).reshape(len(shape), -1).T / intervals
            nodes = domain.points(from_unit_cube(_NUDGE + unit * (1 - 3 * _NUDGE), domain.box))
            values = on_columns("log", function(nodes), problem.log_outputs)
        else:
            values = fitted(problem, samples, design, partial(_smoothly, shape))
        return Baseline("lookup table", shape, problem, design, values)

    @cache
    def error(*intervals: int) -> float:
        return _error(table(*intervals), tolerance, dtype, checks)

    @cache
    def rmse(*intervals: int) -> float:
        return rms_and_max_error(table(*intervals), problem, checks)[0]

    def doubled(intervals: np.ndarray) -> np.ndarray:
        """The side that gains most, or the shortest if none gains much."""
        best = min(intervals * (1 + sides), key=lambda it: rmse(*it))
        gains = rmse(*best) < _GAIN * rmse(*intervals)
        return best if gains else intervals * (1 + sides[intervals.argmin()])

    def shrunk(intervals: Any, chosen: Any) -> Any:
        """As far as it goes along the chosen sides, in proportion."""
        longest = int((chosen * intervals).max())
        rows = np.where(chosen, -(-np.outer(range(longest + 1), intervals) // longest), intervals)
        return rows[_least(lambda n: error(*rows[n]) <= tolerance, longest, longest)]

    intervals, sides = np.ones(problem.inputs, int), np.eye(problem.inputs, dtype=int)
    while not error(*intervals) <= tolerance:
        if 2 * prod(intervals + 1) <= most:
            intervals = doubled(intervals)
            continue
        # On a smooth function, the error falls as the square of the spacing.
        grids = table(*intervals), table(*-(-intervals // 2))
        last, coarser = (_error(it, np.inf, dtype, checks) for it in grids)
        shape = np.ceil(intervals * (last / tolerance) ** 0.5) + 1
        is_smooth = coarser > _FALLS * last and not problem.is_table
        is_known = is_smooth and shape.prod() <= _MOST_ESTIMATED
        tried = int(prod(intervals + 1)) * problem.outputs
        return Rival(tried, tuple(map(int, shape)) if is_known else None)
    intervals = reduce(shrunk, [sides.any(axis=0), *sides], intervals)
    return Rival(most * problem.outputs, tuple((intervals + 1).tolist()), error(*intervals))


def _samples(problem: Problem) -> tuple[Samples, Samples]:
    """Those to fit, and a few for a first check. Only exact values go beyond the networks' own."""
    is_exact = not (problem.is_table or problem.is_noisy)
    return problem.probes if is_exact else problem.train, problem.probes.some(_FEWEST_ROWS)


@np.errstate(all="ignore")
def _error(fit: Baseline, tolerance: float, dtype: str, checks: Samples) -> float:
    """As a network's is taken, unless it already fails at some samples."""
    for samples in (checks, fit.problem.probes):
        if not (error := rms_and_max_error(fit, fit.problem, samples)[1]) <= tolerance:
            return error
    return measure(fit, fit.problem, dtype=dtype, each_output=False)[0].max_error


def _least(passes: Callable[[int], bool], most: int, first: int = 1) -> int:
    """The least size from 1 to `most` that passes, if all larger ones do. 0 if none does."""
    low, high = 0, min(first, most)
    while high and not passes(high):
        if high == most:
            return 0
        low, high = high, min(high + 1 + high // 2, most)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if passes(middle) else (middle, high)
    return high


def _hats(shape: tuple[int, ...], u: Points) -> Any:
    """The weight of each entry at each point. Beyond the grid, the last cell goes on."""
    places = (u + 1) / 2 * (np.array(shape) - 1)
    cells = np.clip(places, 0, np.array(shape) - 2).astype(int)
    corners = np.array(list(product((0, 1), repeat=len(shape))))
    weights = np.where(corners, (places - cells)[:, None], (1 + cells - places)[:, None]).prod(2)
    entries = np.ravel_multi_index(tuple((cells[:, None] + corners).T), shape).T
    starts = np.arange(len(u) + 1) * len(corners)
    return sparse.csr_array((weights.ravel(), entries.ravel(), starts), (len(u), prod(shape)))


def _smoothly(shape: tuple[int, ...], terms: Any, values: np.ndarray) -> np.ndarray:
    steps = [sparse.eye_array(n - 1, n, k=1) - sparse.eye_array(n - 1, n) for n in shape]
    steps = [sparse.csr_array(it) for it in steps[::-1]]
    bends = [sparse.vstack([it[1:] - it[:-1], _SMOOTHING * it]) for it in steps]
    roughness = reduce(sparse.kronsum, [it.T @ it for it in bends])
    normal = terms.T @ terms
    smoothed = normal + _SMOOTHING * normal.diagonal().mean() * roughness
    solve = splu(sparse.csc_array(smoothed)).solve
    found = solve(terms.T @ values)
    return found + solve(
        terms.T @ (values - terms @ found)
    )  # which takes back the smoothing's bias
