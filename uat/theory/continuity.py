"""The modulus of continuity, and the number of bins that it promises will do."""

import math
from functools import cache

import numpy as np

from uat.core.checks import UatError
from uat.theory.constructions import Function, Interval

MOST_BINS = 10**9
_STARTS, _DISTANCES = 4097, 16


def modulus_of_continuity(function: Function, domain: Interval, distance: float) -> float:
    """The most that `function` changes over at most `distance`, sampled on the domain."""
    x = np.linspace(*domain, _STARTS)
    shifted = np.add.outer(np.linspace(-distance, distance, 2 * _DISTANCES + 1), x)
    return float(np.abs(function(np.clip(shifted, *domain)) - function(x)).max())


def histogram_bound(function: Function, domain: Interval, bins: int) -> float:
    """No point is further than half a bin from the middle that gives its bin's height."""
    return modulus_of_continuity(function, domain, (domain[1] - domain[0]) / bins / 2)


def bins_for_tolerance(function: Function, domain: Interval, tolerance: float) -> int:
    """The fewest bins with which a histogram is bound to meet a max error.

    Args:
        function: Takes an array.
        domain: The low and the high end.
        tolerance: That error.
    """

    @cache
    def excess(bins: int) -> float:
        return histogram_bound(function, domain, bins) - tolerance

    if not excess(MOST_BINS) <= 0:
        raise UatError(
            f"tolerance={tolerance:g} takes over {MOST_BINS:,} bins, or the function jumps. "
            "Give a larger one."
        )
    too_few, enough, turn = 0, MOST_BINS, 0
    while enough - too_few > 1:
        # The bound mostly falls as 1/bins. Every third try halves the range, in case it does not.
        bins = math.ceil(enough * (1 + excess(enough) / tolerance))
        bins = math.isqrt(enough * (too_few + 1)) if (turn := turn + 1) % 3 == 0 else bins
        bins = min(max(bins, too_few + 1), enough - 1)
        too_few, enough = (too_few, bins) if excess(bins) <= 0 else (bins, enough)
    return enough
