"""Numbers that stand for "no value", known by how they lie in their column.

A measurement may be far from the others, but not twice with the very same digits.
"""

import re

import numpy as np
from jaxtyping import Float

_FEWEST_ROWS = 5  # beside the suspects, to say how the column lies
_TAIL = 8  # one in so many values, at each end, is left out of the bulk
_CLEAR_GAP = 3
_BEYOND_BELIEF = 1e4  # times the range of all the others: no measurement, even if it comes once
_MOST_LEVELS, _LEVEL_RATIO = 12, 16  # doses may rise tenfold, and 48 hours follow 4
_ALL_NINES = re.compile(r"-?99+(\.9+)?")  # no measurement, even if it comes once


def find_placeholder(
    column: Float[np.ndarray, " rows"], copies: float, is_input: bool
) -> float | None:
    """`copies` is how often the usual row comes: an outlier that comes as often is one outlier."""
    values, counts = np.unique(column, return_counts=True)
    # A second placeholder, or an outlier, may lie beyond the first.
    for index, rest in ((0, np.s_[1:]), (-1, np.s_[:-1]), (1, np.s_[2:]), (-2, np.s_[:-2])):
        if len(others := values[rest]) < 2 or counts[rest].sum() < _FEWEST_ROWS:
            continue
        value, count, usual = float(values[index]), counts[index], np.median(counts[rest])
        if value == 0 or not _is_far(value, others):
            continue
        ranges = np.abs(others - value).min() / np.ptp(others)
        is_nines = _ALL_NINES.fullmatch(f"{value:.12g}") and (ranges > _CLEAR_GAP or value < 0)
        is_level = usual > 1 and _is_level(value, others, count / usual, is_input)
        if is_nines or (not is_level and (count > copies or ranges > _BEYOND_BELIEF)):
            return value
    return None


def _is_far(value: float, others: np.ndarray) -> bool:
    """Further from them all than the bulk of them spreads. The only negative value need just lie
    clearly further off than any gap in the bulk is wide."""
    tail = len(others) // _TAIL
    bulk, distance = others[tail : len(others) - tail], np.abs(others - value).min()
    if value < 0 <= others[0]:
        return bool(distance > min(_CLEAR_GAP * np.diff(bulk).max(), np.ptp(bulk)))
    return bool(distance > np.ptp(bulk) * len(others) / len(bulk))


def _is_level(value: float, others: np.ndarray, share: float, is_input: bool) -> bool:
    """One of a few values that all repeat, as the settings of an experiment do. `share` is how
    often it comes, over how often the usual one does."""
    is_balanced = is_input and 2 / 3 < share < 3 / 2
    is_alike = abs(value) <= _LEVEL_RATIO * np.abs(others).max() and not value < 0 <= others[0]
    return (is_balanced and is_alike) or (len(others) <= _MOST_LEVELS and (is_balanced or is_alike))
