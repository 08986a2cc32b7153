"""The rows that a job's fits train on, and its folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uat.jobs.scorer import Scorer
from uat.models.initialisers import Extent
from uat.problems.problem import Samples, stacked
from uat.problems.tables.splits import Folds


@dataclass(frozen=True, eq=False)
class TrainingData:
    scorer: Scorer
    folds: Folds | None
    fold: int | None  # that is held out

    @property
    def row_numbers(self) -> np.ndarray | None:
        """Those of a fold's training rows, among the whole job's."""
        return self.folds.training[self.fold] if self.folds and self.fold is not None else None

    @cached_property
    def training(self) -> Samples:
        rows = self.folds.rows if self.folds else self.scorer.problem.train
        return rows if self.row_numbers is None else Samples(*(it[self.row_numbers] for it in rows))

    @cached_property
    def rows(self) -> tuple[Samples, Samples]:
        """The scaled training and validation rows. With folds, a fit sees only the former."""
        scorer, scaled = self.scorer, self.scorer.loss.scaled
        if self.folds:
            return (scaled(self.training),) * 2
        extremes = [scorer.problem.some_extremes] if scorer.seeks_worst else []
        return scaled(stacked(self.training, *extremes)), scaled(stacked(scorer.samples, *extremes))

    @cached_property
    def extent(self) -> Extent:
        return Extent(self.scorer.loss.x_scaling.apply(self.scorer.problem.train.x))
