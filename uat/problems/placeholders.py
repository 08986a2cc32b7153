"""Numbers that stand for "no value", known by how they lie in their column.

A measurement may be far from the others, but not twice with the very same digits.
"""

import re

import numpy as np
from jaxtyping import Float

_FEWEST_ROWS = 5  # beside the suspects, to say how the column lies
_TAIL = 8  # one in so many values, at each end, is left out of the bulk
_CLEAR_GAP = 3
_ALL_NINES = re.compile(r"-?99+(\.9+)?")  # no measurement, even if it comes once


def find_placeholder(column: Float[np.ndarray, " rows"], is_input: bool) -> float | None:
    values, counts = np.unique(column, return_counts=True)
    if len(values) < 3:
        return None
    # A second placeholder, or an outlier, may lie beyond the first.
    for index in dict.fromkeys([0, len(values) - 1, 1, len(values) - 2]):
        value, count, others = values[index], counts[index], np.delete(values, index)
        if value == 0 or len(column) - count < _FEWEST_ROWS or not _is_far(value, others):
            continue
        if _ALL_NINES.fullmatch(f"{value:.12g}"):
            return float(value)
        if count > 1 and not (is_input and _is_level(value, count, others, np.median(counts))):
            return float(value)
    return None


def _is_far(value: float, others: np.ndarray) -> bool:
    """Further from them all than the bulk of them spreads. The only negative value need just lie
    clearly further off than any gap in the bulk is wide."""
    tail = len(others) // _TAIL
    bulk, distance = others[tail : len(others) - tail], np.abs(others - value).min()
    if value < 0 <= others[0]:
        return bool(distance > min(_CLEAR_GAP * np.diff(bulk).max(), np.ptp(bulk)))
    return bool(distance > np.ptp(bulk) * len(others) / len(bulk))


def _is_level(value: float, count: int, others: np.ndarray, usual: float) -> bool:
    """A setting of an experiment: repeated about as often as the others, as 24 hours is after 1,
    2 and 4, or the next term of a series such as 1, 10, 100."""
    if value < 0 <= others[0]:
        return False
    logs = np.log(others[(others > 0) & (others < value)][-2:])
    is_next = len(logs) == 2 and np.log(value) - logs[1] <= 2 * (logs[1] - logs[0])
    return bool(is_next or (usual > 1 and usual / 2 <= count <= 2 * usual))
