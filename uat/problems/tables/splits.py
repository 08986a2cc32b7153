"""A table's rows, shared out among training, validation and testing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from uat.core.checks import UatError
from uat.problems.problem import Problem, Samples, stacked
from uat.problems.settings import FOLDS_KEY, GROUPS_KEY, Tabular

Rows = Float[np.ndarray, "rows columns"]
Numbers = Int[np.ndarray, " rows"]

_CHANCE_SHARE = 0.2  # at most this much of what training knows at an input could be a copy
_LONE_SHARE = 0.1
_MOST_STATES = 8  # more rows that all come often are an oversampled class
_STATE_RATIO = 10  # to how often the usual row comes

_USUAL_FOLDS = 10  # with fewer, a fold lacks so many rows that large networks are undersold
_SMALL_TABLE = 2000  # rows: beyond them, one split's validation error is good to a few percent


def originals_of(values: Rows) -> Numbers:
    """For each row, the number of the first that is identical to it."""
    return pd.Series(np.arange(len(values))).groupby(list(values.T)).transform("first").to_numpy()


def copies_of(values: Rows, inputs: int) -> tuple[Numbers, tuple[str, ...]]:
    """For each row, the number of the first that it is a copy of, or its own; and what to tell."""
    groups, originals = np.arange(len(values)), originals_of(values)
    is_state = np.isin(originals, _states(originals))
    rest = groups[~is_state]
    notes = (
        f"{is_state.sum():,} of {len(values):,} rows repeat very often, as when a machine is "
        "idle. They count as separate measurements, so the test set may contain them too.",
    ) * bool(is_state.any())
    if repeats := int((originals[rest] != rest).sum()):
        fate = (
            "The values have so few digits that this can happen by chance, so they count as "
            "separate measurements, and the test set may contain them too."
        )
        if not _repeat_by_chance(values[rest], inputs, originals[rest]):
            groups[rest] = originals[rest]
            fate = "Copies stay together, so no network is tested on a row that it trained on."
        notes += (f"{repeats:,} of {len(values):,} rows repeat an earlier row exactly. {fate}",)
    return groups, notes


def _states(originals: Numbers) -> Numbers:
    """The few rows that come far more often than the others, as a plant's zeros do at night.

    Moved as a block, a row adds the square of its count to the variance of a side's size. A state
    would add more than all the rarer rows together, and its side would decide the errors.
    """
    rows, counts = np.unique(originals, return_counts=True)
    order = np.argsort(-counts)[:_MOST_STATES]
    squares = counts[order] ** 2
    outweighs = squares > np.sum(counts**2) - np.cumsum(squares)
    is_state = outweighs & (counts[order] >= _STATE_RATIO * np.median(counts))
    return rows[order[: np.flatnonzero(is_state).max(initial=-1) + 1]]


def _repeat_by_chance(values: Rows, inputs: int, originals: Numbers) -> bool:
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
    """Row numbers for training, validation and testing. Each row follows its original: the first
    of its copies, or of its group. The test rows are drawn first, so that they do not depend on
    `val_fraction`."""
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
        units = "different, complete row(s)" if table.groups is None else "group(s)"
        raise UatError(
            f"The table has {len(order)} {units}, which leaves fewer than 2 rows to train on. Give "
            "more, or lower dataset.val_fraction and dataset.test_fraction."
        )
    return train, val if vals else train, test if tests else train


@dataclass(frozen=True, eq=False)
class Folds:
    rows: Samples
    of_row: Numbers
    count: int

    def held_out(self, fold: int) -> Samples:
        return Samples(*(part[self.of_row == fold] for part in self.rows))

    @cached_property
    def training(self) -> list[Numbers]:
        """Each fold's row numbers. The shorter repeat their first, so that all share a program."""
        others = [np.flatnonzero(self.of_row != fold) for fold in range(self.count)]
        return [np.resize(rows, max(map(len, others))) for rows in others]


def folds_of(problem: Problem, is_welcome: bool) -> Folds | None:
    """None without cross-validation. `auto` has it only where it `is_welcome`."""
    settings, train, val = problem.settings, problem.train, problem.val
    if not (asked := settings.get(FOLDS_KEY)):
        return None
    has_val, is_random = settings["dataset.val_fraction"], settings["dataset.split"] == "random"
    is_small = len(train.x) + len(val.x) <= _SMALL_TABLE
    if asked == "auto" and not (is_welcome and has_val and is_random and is_small):
        return None
    rows = stacked(train, val) if has_val else train
    is_grouped = settings.get(GROUPS_KEY) is not None
    originals: Any = problem.groups if is_grouped else copies_of(np.hstack(rows), problem.inputs)[0]
    groups = np.unique(originals, return_inverse=True)[1]
    distinct = int(groups.max()) + 1
    count = min(_USUAL_FOLDS, distinct) if asked == "auto" else asked
    if count > distinct:
        raise UatError(
            f"{FOLDS_KEY}={count} is more than the {distinct:,} "
            f"{'groups' if is_grouped else 'distinct rows'} outside the test set. Ask for fewer."
        )
    if is_random:
        groups = np.random.default_rng(settings["dataset.seed"]).permutation(distinct)[groups]
    return Folds(rows, groups * count // distinct, count)
