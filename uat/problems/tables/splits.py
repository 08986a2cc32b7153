"""A table's rows, shared out among training, validation and testing."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from uat.core.checks import UatError
from uat.problems.settings import Tabular

Rows = Float[np.ndarray, "rows columns"]
Numbers = Int[np.ndarray, " rows"]

_CHANCE_SHARE = 0.2  # at most this much of what training knows at an input could be a copy
_LONE_SHARE = 0.1


def originals_of(values: Rows) -> Numbers:
    """For each row, the number of the first that is identical to it."""
    return pd.Series(np.arange(len(values))).groupby(list(values.T)).transform("first").to_numpy()


def repeat_by_chance(values: Rows, inputs: int, originals: Numbers) -> bool:
    """Whether the values are so coarse that separate measurements must often agree.

    Such rows are no copies: how often each occurs is what the table has to say.
    """
    x, y = map(originals_of, np.hsplit(values, [inputs]))
    distinct, xs, ys = (len(np.unique(numbers)) for numbers in (originals, x, y))
    if xs > 1 and distinct > xs * max(ys, 3) / 2:  # as when a few doses get a yes or a no
        return True
    # Else a repeated row must be one of many others with its inputs, and with its outputs.
    same, same_x, same_y = (np.bincount(numbers)[numbers] for numbers in (originals, x, y))
    share = np.mean((same / np.minimum(same_x, same_y))[same > 1])
    # Chance also leaves many rows unrepeated, as pasting a table twice does not.
    return bool(share < _CHANCE_SHARE and (same == 1).sum() > _LONE_SHARE * distinct)


def split(originals: Numbers, table: Tabular) -> tuple[Numbers, Numbers, Numbers]:
    """Row numbers for training, validation and testing. Copies follow their original. The test
    rows are drawn first, so that they do not depend on `val_fraction`."""
    order = np.random.default_rng(table.seed).permutation(len(originals))
    order = np.arange(len(originals))[::-1] if table.split == "last" else order
    order = order[originals[order] == order]
    tests, vals = (
        max(1, round(fraction * len(order))) if fraction else 0
        for fraction in (table.test_fraction, table.val_fraction)
    )
    parts = np.split(order, [tests, tests + vals])
    test, val, train = (np.flatnonzero(np.isin(originals, part)) for part in parts)
    if len(train) < 2:
        raise UatError(
            f"{len(order)} distinct, complete row(s) leave fewer than 2 to train on. Give more "
            "rows, or lower dataset.val_fraction and dataset.test_fraction."
        )
    return train, val if vals else train, test if tests else train
