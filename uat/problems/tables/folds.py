"""A table's rows that are not test rows, shared out among folds for cross-validation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uat.core.checks import UatError
from uat.problems.problem import Problem, Samples, stacked
from uat.problems.settings import FOLDS_KEY
from uat.problems.tables.splits import Numbers, originals_of, repeat_by_chance

_USUAL_FOLDS = 10  # with fewer, a fold lacks so many rows that large networks are undersold
_SMALL_TABLE = 2000  # rows: beyond them, one split's validation error is good to a few percent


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
    groups = _groups_of_copies(rows)
    distinct = int(groups.max()) + 1
    count = min(_USUAL_FOLDS, distinct) if asked == "auto" else asked
    if count > distinct:
        raise UatError(
            f"{FOLDS_KEY}={count} is more than the {distinct:,} distinct rows that are not test "
            "rows. Ask for fewer folds."
        )
    if is_random:
        groups = np.random.default_rng(settings["dataset.seed"]).permutation(distinct)[groups]
    return Folds(rows, groups * count // distinct, count)


def _groups_of_copies(rows: Samples) -> Numbers:
    """Numbered from 0, in the order of their first rows."""
    values = np.hstack(rows)
    originals = originals_of(values)
    distinct, groups = np.unique(originals, return_inverse=True)
    if len(distinct) < len(values) and repeat_by_chance(values, rows.x.shape[1], originals):
        return np.arange(len(values))
    return groups
