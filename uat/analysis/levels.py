"""Comparison at equal size. One width buys far more parameters in three layers than in one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from uat.analysis.wording import size_text
from uat.results.results import Curve

_SHAPE = ("axis", "depth", "layers", "model")  # settings that decide what a budget buys


@dataclass(frozen=True)
class Level:
    """A size that all of some curves reach."""

    unit: str  # neurons or parameters
    most: int

    def __str__(self) -> str:
        return f"at most {size_text(self.most, self.unit)}"

    def cut(self, curve: Curve) -> Curve:
        """Its table is empty if even its smallest network is larger."""
        rows = curve.table
        return replace(curve, table=rows[sizes_of(curve, rows, self.unit) <= self.most])


def sizes_of(curve: Curve, rows: pd.DataFrame, unit: str) -> pd.Series:
    """What these rows of a curve were allowed, or in another unit than its own what they took."""
    return rows["budget" if unit == curve.axis else unit]


def common_level(curves: Sequence[Curve]) -> Level | None:
    """None if the curves are of one shape, so that equal budgets are equal sizes."""
    if len(set(map(_shape, curves))) < 2:
        return None
    unit = "neurons" if all(curve.axis == "neurons" for curve in curves) else "parameters"
    return Level(unit, min(int(sizes_of(curve, curve.table, unit).max()) for curve in curves))


def _shape(curve: Curve) -> frozenset[tuple[str, object]]:
    return frozenset(it for it in curve.settings.items() if it[0].partition(".")[0] in _SHAPE)
