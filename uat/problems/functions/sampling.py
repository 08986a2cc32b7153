"""Where a function is sampled for training, validation and testing."""

from itertools import product

import numpy as np
from jaxtyping import Float

from uat.problems.functions.domain import Domain, from_unit_cube

Points = Float[np.ndarray, "points inputs"]

# 10,001 gaps are 73 × 137: inside the domain, this grid misses the usual training grids.
_TEST_POINTS_FOR_ONE_INPUT = 10_002
_TEST_POINTS_FOR_SEVERAL_INPUTS = 16_384


def sample_points(
    domain: Domain, points: int, spacing: str, rng: np.random.Generator
) -> tuple[Points, Points, Points]:
    """Training, validation and test points. With one input, each set is sorted."""
    inputs = len(domain)
    train_rng, val_rng = rng.spawn(2)
    if spacing == "random":
        train = train_rng.random((points, inputs))
    elif inputs == 1:
        train = np.linspace(0, 1, points)[:, None]
    else:
        train = _fill_cube(points, inputs, train_rng)
    if inputs == 1:
        train = np.sort(train, axis=0)
        val = _between(train[:, 0], val_rng)
    else:
        val = _fill_cube(2 * points, inputs, val_rng)
    return from_unit_cube(train, domain), from_unit_cube(val, domain), dense_points(domain, points)


def dense_points(domain: Domain, training_points: int = 0) -> Points:
    """The test set: the same for every seed. It includes 0, where kinks and cusps usually are."""
    inputs = len(domain)
    if inputs == 1:
        unit = np.linspace(0, 1, max(_TEST_POINTS_FOR_ONE_INPUT, 4 * training_points + 2))[:, None]
    else:
        points = max(_TEST_POINTS_FOR_SEVERAL_INPUTS, 2 * training_points)
        unit = _fill_cube(points, inputs, np.random.default_rng(0))
    x = from_unit_cube(unit, domain)
    if all(low < 0 < high for low, high in domain):
        x = np.vstack([x, np.zeros((1, inputs))])
    return np.unique(x)[:, None] if inputs == 1 else x


def rim_points(domain: Domain, points: int) -> Points:
    """Points on and just inside the faces, edges and corners, of which samples have few."""
    rng, shape = np.random.default_rng(0), (points, len(domain))
    at_face = rng.random(shape) < rng.uniform(0.3, 1, (points, 1))
    depths = np.where(rng.random(shape) < 0.5, 0, 10 ** rng.uniform(-7, -1, shape))
    depths = np.where(at_face, depths, rng.random(shape) / 2)
    return from_unit_cube(np.where(rng.random(shape) < 0.5, depths, 1 - depths), domain)


def _between(train: Float[np.ndarray, " points"], rng: np.random.Generator) -> Points:
    """A random point in each half of every gap: midpoints would be blind to a wave with the
    grid's own period. Errors peak at the ends, or just inside a singular one, so a few more
    points close in on each."""
    edges = np.unique([0.0, *train, 1.0])
    fractions = (np.arange(2) + rng.random((len(edges) - 1, 2))) / 2
    inner = edges[:-1, None] + np.diff(edges)[:, None] * fractions
    near = np.r_[0, np.geomspace(1 / 16, 3 / 8, 5)]
    return np.sort(np.r_[near * edges[1], inner.ravel(), 1 - near * (1 - edges[-2])])[:, None]


def _fill_cube(points: int, inputs: int, rng: np.random.Generator) -> Points:
    """Scrambled Sobol points that also cover the faces and corners, where errors peak."""
    from scipy.stats import qmc  # slow to import

    unit = qmc.Sobol(inputs, rng=rng).random_base2((points - 1).bit_length())[:points]
    # Points within half a spacing of a face move onto it, as on a regular grid.
    margin = min(0.5 * points ** (-1 / inputs), 0.1 / inputs)
    unit = np.clip(unit * (1 + 2 * margin) - margin, 0, 1)
    if 2**inputs <= points // 8:
        corners = np.array(list(product((0, 1), repeat=inputs)))
    else:
        corners = rng.integers(0, 2, (points // 16, inputs))
    return np.vstack([corners, unit[: points - len(corners)]])
