"""Points and weights for a function's L² error, where the test points would miss much of it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from uat.models.network import Predictor
from uat.problems.domain import from_unit_cube
from uat.problems.formulas.trees import Points
from uat.problems.problem import Problem, Samples, stacked
from uat.verify.proofs.suspects import suspects_of

# With one input.
_REACH, _NEAREST = 8, 1e-9  # of a gap: the distances between which points close in on a place
_STEPS = 160  # on each side: six for each halving, which keeps the trapezoid rule within 1%
_MOST_POINTS = 1 << 16  # with very many places, each gets fewer steps
_MOST_SPIKES = 64
_STEEPER = 4  # than at the reach: a kink keeps its slope, and even points resolve its errors

# With several.
_NARROW = 30  # times the RMSE: one test point with such an error would be 5% of the squares
_MOST_PEAKS = 16
_DISTANCES = np.geomspace(1e-12, 1, 80)  # of a side: where a peak's width is looked for
_SPREADS = np.array([0.4, 0.6, 1, 2, 4, 16])  # of the clouds around a peak, in its widths
_CLOUD = 256  # points


class Quadrature(NamedTuple):
    x: Points
    y: Float[np.ndarray, "points outputs"]
    weights: Float[np.ndarray, " points"]  # they sum to 1


@lru_cache(maxsize=16)
@np.errstate(all="ignore")
def quadrature_of(problem: Problem) -> Quadrature | None:
    """The trapezoid rule on the test points, and on more that close in on the rough places.
    At a jump, a cusp or a spike, a good network has nearly all of its error within a few gaps.
    None unless the function has one input, and is somewhere steep enough to need that."""
    if not (problem.function and problem.domain) or problem.inputs > 1:
        return None
    domain, even, landmarks = problem.domain, problem.test.x, problem.landmarks
    edge = domain.boundary()
    if not len(rough := np.r_[landmarks.x[: len(landmarks.across)], _spikes(problem), edge]):
        return None
    (low, high), at = domain.box[:, 0], domain.of_places(problem.function)
    steps = min(_STEPS, _MOST_POINTS // (2 * len(rough)))
    distances = (high - low) / len(even) * np.geomspace(_REACH, _NEAREST, steps)
    near = np.clip(domain.places(rough) + np.r_[-distances, distances[::-1]][None], low, high)
    values = at(near.reshape(-1, 1)).reshape(*near.shape, -1)
    slopes = np.nan_to_num(np.abs(np.diff(values, axis=1) / np.diff(near)[..., None]), posinf=0)
    usual = np.fmax.reduce(np.abs(values), axis=(0, 1)) / (high - low)  # far above any rounding
    is_steep = slopes.max(axis=1) > _STEEPER * np.maximum(slopes[:, [0, -1]].max(axis=1), usual)
    if not is_steep.any():
        return None
    places = np.union1d(domain.places(np.r_[even, edge]), near[is_steep.any(axis=1)])
    y = at(places[:, None])
    places, y = (part[np.isfinite(y).all(axis=1)] for part in (places, y))
    gaps = np.pad(domain.lengths(places[:, None]), 1)
    return Quadrature(domain.points(places[:, None]), y, (gaps[1:] + gaps[:-1]) / 2 / gaps.sum())


def _spikes(problem: Problem) -> Points:
    """In each gap between test points, the suspect that lies furthest from their line."""
    (x, y), test = suspects_of(problem), problem.test
    line = np.transpose([np.interp(x[:, 0], test.x[:, 0], column) for column in test.y.T])
    order = np.argsort(-np.abs(problem.measure(line, y)).max(axis=1), kind="stable")
    firsts = np.unique(np.searchsorted(test.x[:, 0], x[order, 0]), return_index=True)[1]
    return x[order[np.sort(firsts)[:_MOST_SPIKES]]]


@np.errstate(all="ignore")
def around_peaks(
    fit: Predictor, problem: Problem, peaks: Points, rmse: Float[np.ndarray, " outputs"]
) -> Quadrature | None:
    """With several inputs, the test points and a few Gaussian clouds around each narrow peak of
    this fit's error. A point weighs the inverse of the density of them all (Veach and Guibas,
    1995). None if there is no such peak."""
    function, domain = problem.function, problem.domain
    if not (function and domain) or problem.inputs == 1:
        return None
    # Rounding has no peaks.
    unit = np.fmax(rmse, problem.rounding_floor())

    def points(shares: np.ndarray) -> Points:
        return domain.points(from_unit_cube(shares.reshape(-1, problem.inputs), domain.box))

    def heights(x: Points) -> np.ndarray:
        return np.abs(problem.measure(fit.predict(x), function(x)) / unit).max(axis=1)

    if not (heights(peaks) > _NARROW).any():
        return None
    peaks = np.vstack([peaks, suspects_of(problem).x])
    left, places = np.fmax(heights(peaks), 0), domain.shares(peaks)
    clouds: list[tuple[np.ndarray, np.ndarray]] = []  # their centres and standard deviations
    moves = np.multiply.outer(np.outer([-1, 1], _DISTANCES), np.eye(problem.inputs))
    while left.max() > _NARROW and len(clouds) < _MOST_PEAKS * len(_SPREADS):
        centre = places[left.argmax()]
        is_high = heights(points(centre + moves)).reshape(moves.shape[:3]) > left.max() / 2
        is_high &= (np.abs(centre + moves - 0.5) <= 0.5).all(axis=-1)
        widths = _DISTANCES[is_high[:, :-1].cumprod(axis=1).sum(axis=1).max(axis=0)]
        clouds += [(centre, spread * widths) for spread in _SPREADS]
        left[(np.abs(places - centre) <= 2 * widths).all(axis=1)] = 0

    from scipy.special import ndtr, ndtri  # slow to import

    rng, drawn, masses = np.random.default_rng(0), [], []
    for centre, spread in clouds:  # each is cut off at the faces
        low, high = ndtr(-centre / spread), ndtr((1 - centre) / spread)
        drawn.append(centre + spread * ndtri(rng.uniform(low, high, (_CLOUD, problem.inputs))))
        masses.append(np.log(np.sqrt(2 * np.pi) * spread * (high - low)).sum())
    y = function(x := points(np.array(drawn)))
    is_kept = np.isfinite(y).all(axis=1)
    x, y = stacked(problem.test, Samples(x[is_kept], y[is_kept]))
    shares, density = domain.shares(x), np.full(len(x), len(problem.test.x) / domain.share_of_box)
    for (centre, spread), mass in zip(clouds, masses, strict=True):
        density += _CLOUD * np.exp(-(((shares - centre) / spread) ** 2).sum(axis=1) / 2 - mass)
    return Quadrature(x, y, 1 / density / (1 / density).sum())
