"""Finds a point where a function grows without bound, even if no sample falls on it.

Zoom in on the highest, lowest and roughest samples. Then approach each point found in equal
steps of log distance. Near a pole, even a logarithmic one, each step adds at least as much as the
one before. Near a jump, a cusp or a bounded peak the steps shrink.
"""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
from jaxtyping import Float

from uat.problems.functions.callables import ArrayFunction
from uat.problems.functions.domain import Domain
from uat.problems.functions.sampling import Points

# One output, on the unit cube, for any leading axes.
Height = Callable[[np.ndarray], np.ndarray]

_EXTREME_STARTS, _ROUGH_STARTS = 4, 28
_TRIALS = 24
_EPS = np.finfo(float).eps


def find_pole(
    function: ArrayFunction, domain: Domain, x: Points, y: Float[np.ndarray, "points outputs"]
) -> Float[np.ndarray, " inputs"] | None:
    """`x` and `y` are dense samples of the function."""
    low, high = np.array(domain).T
    inputs, span = len(domain), high - low
    resolution = _EPS * float(np.max(np.maximum(np.abs(low), np.abs(high)) / span))
    spacing = min(len(x) ** (-1 / inputs), 0.1)
    rng = np.random.default_rng(0)

    def values(unit: np.ndarray) -> np.ndarray:
        points = np.clip(low + span * unit, low, high)
        return function(points.reshape(-1, inputs)).reshape(*unit.shape[:-1], -1)

    def signed_output(output: int, sign: int, unit: np.ndarray) -> np.ndarray:
        return sign * values(unit)[..., output]

    with np.errstate(all="ignore"):
        unit = (x - low) / span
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
                if _is_unbounded(height, peak, spread, resolution, rng):
                    return span * np.round(low / span + peak, 12)  # 0, and not 1e-17
    return None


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


def _is_unbounded(
    height: Height,
    peak: Float[np.ndarray, " inputs"],
    spread: float,
    resolution: float,
    rng: np.random.Generator,
) -> bool:
    nearest = 500 * resolution
    distances = np.geomspace(min(1e6 * nearest, 1e-2), nearest, 4)
    directions = rng.choice([-1, 1], (_TRIALS, len(peak))) * rng.uniform(
        0.5, 1, (_TRIALS, len(peak))
    )
    heights = height(peak + distances[:, None, None] * directions[None])
    gains = np.diff(heights, axis=0)
    keeps_growing = (gains[1:] >= 0.9 * gains[:-1]).all(axis=0)
    # cos(x)/(x - pi/2) has a pole of strength 1e-16, since pi is rounded.
    above_rounding = gains[0] > 1e-9 * np.abs(heights[0]) + 1e-5 * spread
    return bool(np.mean(keeps_growing & above_rounding | (heights[-1] == np.inf)) > 0.1)
