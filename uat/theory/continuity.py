"""The modulus of continuity, and the number of bins that it promises will do."""

from bisect import bisect_left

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

    def enough(bins: int) -> bool:
        return histogram_bound(function, domain, bins) <= tolerance

    if not enough(MOST_BINS):
        raise UatError(
            f"tolerance={tolerance:g} takes over {MOST_BINS:,} bins, or the function jumps. "
            "Give a larger one."
        )
    return bisect_left(range(MOST_BINS), True, lo=1, key=enough)
