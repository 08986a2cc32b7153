"""A column of words, as one input of 0 or 1 for each of them."""

import math
from collections.abc import Mapping
from unicodedata import normalize

import numpy as np

from uat.core.checks import UatError
from uat.problems.settings import MAX_COLUMNS, check_size


def indexed(texts: Mapping[str, str]) -> tuple[dict[str, float], tuple[str, ...]]:
    """Each cell's index among the labels, and those. Wet and wet. are one; Aa and aa are two."""
    keys = {c: normalize("NFKC", t).casefold().strip(".") if t[2:] else t for c, t in texts.items()}
    labels = dict(sorted({keys[cell]: text for cell, text in texts.items() if text}.items()))
    indices = {key: float(index) for index, key in enumerate(labels)}
    return {cell: indices.get(key, math.nan) for cell, key in keys.items()}, (*labels.values(),)


def one_hot(
    name: str, column: np.ndarray, labels: tuple[str, ...], room: int
) -> dict[str, np.ndarray]:
    """The inputs by name, for a column of indices. There is `room` for so many."""
    found = {index: labels[int(index)] for index in np.unique(column)}
    if len(found) > min(room, len(column) / 2):
        raise UatError(
            f"{name} holds neither numbers nor dates, and its {len(found):,} texts "
            f"({', '.join(found.values()):.60}) are too many for categories: the limits are half "
            f"the rows, and {MAX_COLUMNS} inputs in all. Leave it out, or write it as numbers."
        )
    check_size(len(column), len(found))
    return {f"{name}={label}": 1.0 * (column == index) for index, label in found.items()}
