"""Finds a point where a function grows without bound, even if no sample falls on it.

Zoom in on the highest, lowest and roughest samples. Then approach each point found in equal
steps of log distance. Near a pole, even a logarithmic one, each step adds at least as much as the
one before. Near a jump, a cusp or a bounded peak the steps shrink.

A formula has no pole where intervals bound it. The cells where they do not are approached too, and
there the growth has to be certain: intervals cannot bound sin(x)/x at 0 either.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, product

import numpy as np
from jaxtyping import Float

from uat.problems.domain import Domain
from uat.problems.formulas.balls import enclosed
from uat.problems.formulas.formula import Formula
from uat.problems.formulas.ranges import is_bounded, ranges
from uat.problems.formulas.trees import ArrayFunction, Node, Points, Tree, columns_of, parts
from uat.problems.settings import MAX_MAGNITUDE

# One output, on the unit cube, for any leading axes.
Height = Callable[[np.ndarray], np.ndarray]

_EXTREME_STARTS, _ROUGH_STARTS = 4, 28
_TRIALS = 24
_EPS = np.finfo(float).eps
_NEAREST = 500  # least steps: a point is known to within a few
_FINEST = 2.0**-80  # of a side: the least step next to 0, where floats are closer still
_SOME = 0.1  # of the directions from which a point is approached
_RUNGS, _FEWEST_RUNGS, _RUNG_RATIO = 6, 4, 8  # distances from it: fewer if the domain ends first
_SHARP = 1e-3  # of a value: the widest range at the nearest of them
_STEADY = 0.98  # of the gain before: a logarithm's is 1, give or take the error in the point
_CELLS, _APPROACHED = 256, 32  # unbounded ones that are followed, and approached in the end
_WORK = 50_000  # operations on all of those cells at once: about a second


@np.errstate(all="ignore")
def find_pole(
    function: ArrayFunction,
    domain: Domain,
    x: Points,
    y: Float[np.ndarray, "points outputs"],
    reciprocal_of: int | None = None,
) -> Float[np.ndarray, " inputs"] | None:
    """`x` and `y` are dense samples of the function. A pole of an output's reciprocal is a zero."""

    def heights(x: Points) -> np.ndarray:
        return function(x) if reciprocal_of is None else 1 / function(x)[:, [reciprocal_of]]

    y = y if reciprocal_of is None else 1 / y[:, [reciprocal_of]]
    if not isinstance(function, Formula):
        return next((peak for peak, grows in _peaks(heights, domain, x, y) if grows()), None)
    trees = function.trees
    if reciprocal_of is not None:
        trees = [Node("div", (1.0, trees[reciprocal_of]))]
    cells = [(tree, found) for tree in trees if len(found := _unbounded(tree, domain))]
    poles = chain(
        (point for tree, points in cells for point in points if _is_pole(tree, point, domain)),
        (
            peak
            for peak, _ in (_peaks(heights, domain, x, y) if cells else ())
            if any(_is_pole(tree, peak, domain) for tree, _ in cells)
        ),
    )
    return next(poles, None)


def _is_bounded(tree: Tree, low: Points, high: Points) -> np.ndarray:
    """Up to the next floats, as a domain's end is rounded too: pi/2 falls short of tan's pole."""
    return is_bounded([tree], low - _EPS * np.abs(low), high + _EPS * np.abs(high))


def _least_steps(points: Points, sides: np.ndarray) -> Points:
    return np.maximum(_EPS * np.abs(points), _FINEST * sides)


def _unbounded(tree: Tree, domain: Domain) -> Points:
    """The middles of some tiny cells on which intervals cannot bound it."""
    first, last = domain.ends
    low, high, sides, columns = first[None], last[None], last - first, columns_of(tree)
    for turn in range(_WORK // len(list(parts(tree)))):
        is_kept = ~_is_bounded(tree, low, high) & domain.meets(low, high)
        low, high = low[is_kept], high[is_kept]
        if len(low) > _CELLS:
            rows = _likeliest(tree, low, high, sides, _CELLS)
            low, high = low[rows], high[rows]
        middle = low / 2 + high / 2
        is_wide = (high - low > 2 * _least_steps(middle, sides))[:, columns]
        if not is_wide.any():
            break
        axis = columns[turn % len(columns)]
        # Each cell's halves stay side by side, and so do neighbours.
        counts = 1 + is_wide[:, turn % len(columns)]
        uppers = (counts.cumsum() - 1)[counts > 1]
        low, high = low.repeat(counts, axis=0), high.repeat(counts, axis=0)
        low[uppers, axis] = high[uppers - 1, axis] = middle[counts > 1, axis]
    rows = _likeliest(tree, low, high, sides, _APPROACHED)
    return _snapped((low / 2 + high / 2)[rows], 4 * _FINEST * sides).clip(first, last)


def _likeliest(tree: Tree, low: Points, high: Points, sides: np.ndarray, most: int) -> np.ndarray:
    """The cells with the largest values, and the loneliest: 0/0 along a line takes very many."""
    middles = low / 2 + high / 2
    sizes = np.abs(ranges([tree], middles, middles)[..., 0]).min(axis=0)
    gaps = np.abs(np.diff(middles / sides, axis=0, prepend=np.inf, append=np.inf)).max(axis=1)
    orders = np.argsort(-np.array([sizes, np.maximum(gaps[1:], gaps[:-1])]), kind="stable")
    return np.unique(orders[:, : most // 2])


def _snapped(points: Points, error: np.ndarray) -> Points:
    return np.where(np.abs(points) < error, 0.0, points)


def _is_pole(tree: Tree, point: np.ndarray, domain: Domain) -> bool:
    """The growth must outweigh the rounding of the formula's numbers. That gives
    cos(x)/(x - pi/2) a pole of strength 1e-16, which nobody means."""
    first, last = domain.ends
    reach = _NEAREST * _least_steps(point[None], last - first)
    cell = np.clip([point - reach, point + reach], first, last)
    if _is_bounded(tree, *cell).all():
        return False
    tree, moves = _unbounded_part(tree, *cell), reach * _directions(len(point))
    rungs: list[np.ndarray] = []
    while len(rungs) < _RUNGS and (np.abs(moves) < (last - first) / 2).all():
        x = point + np.where((first <= point + moves) & (point + moves <= last), moves, -moves)
        x = np.where(domain.contains(x)[:, None], x, np.clip(2 * point - x, first, last))
        low, high = np.where(domain.contains(x), enclosed(tree, x, x), np.nan)
        if np.mean((sizes := np.maximum(low, -high)) > MAX_MAGNITUDE) > _SOME:
            return True
        # Rounded numbers can also blur a pole, as in 1/(x^2 - 0.6*x + 0.09). Begin outside that.
        if rungs or np.mean(high - low <= _SHARP * sizes) > 2 * _SOME:
            # Each sign's range in one of its highest directions, as the formula may oscillate.
            rungs.append(
                np.sort(-np.array([[low, -high], [high, -low]]))[..., int(_SOME * _TRIALS)]
            )
        moves = moves * _RUNG_RATIO
    if len(rungs) < _FEWEST_RUNGS:
        return False
    low, high = -np.array(rungs).swapaxes(0, 1)
    gains = -np.diff(low + high, axis=0)
    is_certain, is_steady = low[:-1] > high[1:], gains[:-1] >= _STEADY * gains[1:]
    return bool((is_certain.all(axis=0) & is_steady.all(axis=0)).any())


def _unbounded_part(tree: Tree, low: Points, high: Points) -> Tree:
    """Without the bounded terms and factors around it, whose trend would hide a weak pole."""
    if isinstance(tree, Node) and tree.name in ("add", "sub", "mult"):
        for part, other in (tree.operands, tree.operands[::-1]):
            least, most = ranges([other], low, high).ravel()
            if _is_bounded(other, low, high).all() and (tree.name != "mult" or least * most > 0):
                return _unbounded_part(part, low, high)
    return tree


def _directions(inputs: int) -> Points:
    rng, shape = np.random.default_rng(0), (_TRIALS, inputs)
    return rng.choice([-1, 1], shape) * rng.uniform(0.5, 1, shape)


def _peaks(
    function: ArrayFunction, domain: Domain, x: Points, y: Float[np.ndarray, "points outputs"]
) -> Iterator[tuple[Float[np.ndarray, " inputs"], Callable[[], bool]]]:
    """The points that the samples lead to, each with a test of whether values grow towards it."""
    (low, high), at_places = domain.box, domain.of_places(function)
    inputs, span = len(low), high - low
    resolution = _EPS * float(np.max(np.maximum(np.abs(low), np.abs(high)) / span))
    spacing = min(len(x) ** (-1 / inputs), 0.1)
    rng = np.random.default_rng(0)

    def values(unit: np.ndarray) -> np.ndarray:
        points = np.clip(low + span * unit, low, high)
        return at_places(points.reshape(-1, inputs)).reshape(*unit.shape[:-1], -1)

    def signed_output(output: int, sign: int, unit: np.ndarray) -> np.ndarray:
        return sign * values(unit)[..., output]

    unit = domain.shares(x)
    step = spacing * rng.uniform(0.5, 1, (1, inputs))
    # A second difference shows a weak pole that a steep trend would hide.
    bumps = y - (values(unit - step) + values(unit + step)) / 2
    for output, sign in product(range(y.shape[1]), (1, -1)):
        height = partial(signed_output, output, sign)
        highest = np.argsort(-sign * y[:, output])[:_EXTREME_STARTS]
        roughest = np.argsort(-sign * bumps[:, output])[:_ROUGH_STARTS]
        spread = np.median(np.abs(y[:, output] - np.median(y[:, output])))
        starts = unit[np.union1d(highest, roughest)]
        for peak in _climb(height, starts, 2 * spacing, resolution, rng):
            place = _snapped(low + span * peak, _NEAREST * resolution * span).clip(low, high)
            yield domain.points(place), partial(_grows, height, peak, spread, resolution)


def _climb(
    height: Height, centres: Points, radius: float, resolution: float, rng: np.random.Generator
) -> Points:
    """Move each centre to the highest of a few points around it, in ever smaller boxes."""
    inputs = centres.shape[1]
    shrink = 0.5 ** (1 / min(inputs, 8))
    first_relief = None
    while radius > resolution / 4 and len(centres):
        offsets = rng.uniform(-radius, radius, (len(centres), _TRIALS, inputs))
        offsets[:, 0] = 0
        trials = np.clip(centres[:, None] + offsets, 0, 1)
        heights = height(trials)
        top = np.fmax.reduce(heights, axis=1)
        centres = trials[np.arange(len(trials)), np.argmax(heights == top[:, None], axis=1)]
        relief = top - np.fmin.reduce(heights, axis=1)
        if first_relief is None:
            first_relief = np.nan_to_num(relief)
        # Where the function flattens out, it is continuous.
        rough = ~(relief <= 1e-3 * first_relief) | (radius < 100 * resolution)
        centres, first_relief = centres[rough], first_relief[rough]
        radius *= shrink
    return centres


def _grows(height: Height, peak: np.ndarray, spread: float, resolution: float) -> bool:
    nearest = _NEAREST * resolution
    distances = np.geomspace(min(1e6 * nearest, 1e-2), nearest, 4)
    heights = height(peak + distances[:, None, None] * _directions(len(peak)))
    gains = np.diff(heights, axis=0)
    keeps_growing = (gains[1:] >= 0.9 * gains[:-1]).all(axis=0)
    # cos(x)/(x - pi/2) has a pole of strength 1e-16, since pi is rounded.
    above_rounding = gains[0] > 1e-9 * np.abs(heights[0]) + 1e-5 * spread
    return bool(np.mean(keeps_growing & above_rounding | (heights[-1] == np.inf)) > _SOME)
