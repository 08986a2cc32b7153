"""The rows that a job's fits train on, and its folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uat.jobs.sampling import Rows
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
        if self.folds:
            return (self.scorer.loss.scaled(self.training),) * 2
        return self._scaled(self.training), self._scaled(self.scorer.samples)

    def _scaled(self, samples: Samples) -> Samples:
        extremes = [self.scorer.problem.some_extremes] if self.scorer.seeks_worst else []
        return self.scorer.loss.scaled(stacked(samples, *extremes))

    def _weighted(self, samples: Samples, weights: np.ndarray | None) -> Rows:
        """Any extremes weigh as much as a usual point."""
        rows = self._scaled(samples)
        more = np.ones((len(rows.x) - len(samples.x), 1))
        return Rows(rows, None if weights is None else np.r_[weights, more])

    def some_rows(self, most: int | None, crowding: float) -> list[tuple[Rows, int]]:
        """Those for a fit on so many, each with the number of its first rows that are samples."""
        scorer = self.scorer
        if most and scorer.sampling.is_by_size:
            parts = scorer.sampling.rows(most, crowding)
            return [(self._weighted(*it), len(it.samples.x)) for it in parts]
        real = self.training, self.training if self.folds else scorer.problem.val
        places = (Samples(*[np.arange(len(it.x))[:, None]] * 2).some(most).x for it in self.rows)
        triples = zip(self.rows, places, real, strict=True)
        return [(Rows(rows.some(most)), int((at < len(it.x)).sum())) for rows, at, it in triples]

    @cached_property
    def extent(self) -> Extent:
        return Extent(self.scorer.loss.x_scaling.apply(self.scorer.problem.train.x))
