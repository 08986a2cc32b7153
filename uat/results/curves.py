"""A curve: its rows, its name, and the size that cross-validation chooses on it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uat.models.base import NO_ACTIVATION
from uat.problems.formulas.formula import PARAMS
from uat.problems.measure import SCALE_KEY
from uat.problems.problem import Problem
from uat.problems.settings import FOLDS_KEY, GRID_KEY, ROWS_KEY
from uat.results.store import StoredJob
from uat.theory.obstacles import Obstacle
from uat.verify.errors import standard_error


class Parsimony(NamedTuple):
    """Two rows of a curve's table."""

    small: Any
    best: Any
    margin: float  # the standard error of the difference between their validation RMSEs


def parsimony_of(rows: pd.DataFrame, floor: float) -> Parsimony | None:
    """Among cross-validated networks, with the `batch` and `position` of each. Below the `floor`,
    rounding decides.

    All sizes are validated on the same rows, so the luck of the rows cancels in a difference.
    """
    ranked = rows.dropna(subset="val_rmse_se").sort_values(["budget", "val_rmse", "seed"])
    if ranked.empty:
        return None
    best = ranked.loc[ranked["val_rmse"].idxmin()]
    least, groups = _row_errors(best), StoredJob(best["batch"].parents[1]).problem.groups
    sizes = (row for _, row in ranked.drop_duplicates("budget").iterrows())
    tried = (Parsimony(row, best, standard_error(_row_errors(row), least, groups)) for row in sizes)
    return next(it for it in tried if it.small.val_rmse <= max(best.val_rmse + it.margin, floor))


def _row_errors(row: Any) -> np.ndarray:
    return StoredJob(row["batch"].parents[1]).trained(row["batch"], row["position"]).row_errors


Settings = dict[str, Any]

# Settings that others follow from come first, so that "optimizer=adam" hides its dtype.
# A formula's constants come next, as its domain can follow from them.
_FIRST = ("target", "dataset", "model", "optimizer", "objective", "layers", "depth", "search")


def telling_keys(curves: list[Settings]) -> list[str]:
    """A short list of the keys, activation aside, that suffices to tell the curves apart."""
    every = [key for settings in curves for key in settings]
    keys = dict.fromkeys([*_FIRST, *(key for key in every if key.startswith(PARAMS)), *every])
    ordered = sorted(keys, key=lambda key: key == "data_hash")

    def kinds(keys: list[str]) -> int:
        return len({tuple(settings.get(key) for key in keys) for settings in curves})

    telling: list[str] = []
    for key in ordered:
        if key != "activation" and kinds([*telling, key]) > kinds(telling):
            telling.append(key)
    return telling


def settings_of(settings: Settings, of_problem: bool) -> Settings:
    """Those of the problem, or the others."""
    prefixes = ("target", "dataset", "data_hash", "log_", SCALE_KEY, ROWS_KEY, GRID_KEY)
    # Folds change how networks are chosen, and leave the test rows as they are.
    is_of_problem = {key: key.startswith(prefixes) and key != FOLDS_KEY for key in settings}
    return {k: v for k, v in settings.items() if is_of_problem[k] == of_problem}


def problem_key(settings: Settings, metric: str) -> tuple[Any, ...]:
    """The same for curves whose errors can be compared."""
    return frozenset(settings_of(settings, True).items()), settings.get("error"), metric


def lead_key(settings: Settings) -> str:
    """The setting that a label starts with. Some models have no activation to choose."""
    return "model" if settings["activation"] == NO_ACTIVATION else "activation"


def curve_labels(curves: dict[str, Settings]) -> dict[str, str]:
    keys = telling_keys(list(curves.values()))
    labels = [_label(settings, keys) for settings in curves.values()]
    return dict(zip(curves, distinct(labels, list(curves)), strict=True))


def distinct(labels: list[str], ids: list[str]) -> list[str]:
    """Two versions of a user's activation share a name."""
    uses, pairs = Counter(labels), zip(labels, ids, strict=True)
    return [label if uses[label] == 1 else f"{label} ({curve[:6]})" for label, curve in pairs]


def _label(settings: Settings, keys: list[str]) -> str:
    lead = lead_key(settings)
    told = (key for key in keys if key != lead and settings.get(key) is not None)
    return ", ".join([settings[lead], *(f"{key}={settings[key]}" for key in told)])


@dataclass(frozen=True, eq=False)
class Curve:
    """The networks that share every setting but budget and seed."""

    id: str
    label: str  # the activation, and what else sets this curve apart from the others
    settings: dict[str, Any]
    table: pd.DataFrame  # its rows of Results.table, by rising budget
    tolerances: tuple[float, ...]  # those asked for with `tolerance=`
    job: StoredJob
    places: pd.DataFrame  # for each row, its `batch` file and its `position` there
    unfinished: frozenset[float] = frozenset()  # those tolerances that still await networks
    pending: bool = False  # whether any network is still to come
    name: str = ""  # what a study calls it

    @property
    def problem(self) -> Problem:
        return self.job.problem

    @property
    def axis(self) -> str:
        """What its budgets count: width, neurons or parameters."""
        return self.settings["axis"]

    @property
    def unit(self) -> str:
        """What its answers count."""
        return "parameters" if self.axis == "parameters" else "neurons"

    @property
    def metric(self) -> str:
        """The reported error that belongs to the objective."""
        return "max_error" if self.settings["objective"] == "max" else "test_rmse"

    def chooser(self, metric: str) -> str:
        """The column by which networks are chosen. A function's max error is that of the whole
        domain, which no choice can flatter."""
        if self.settings["residual"] or (self.settings["objective"], metric) == ("h1", "test_rmse"):
            return "val_residual"
        if metric == "test_rmse":
            return "val_rmse"
        return "val_max_error" if self.job.is_table else "max_error"

    @property
    def fits_values(self) -> bool:
        """Whether its networks were fitted to the target's values, and to nothing else."""
        return not self.settings["residual"] and self.settings["objective"] != "h1"

    @property
    def criterion(self) -> str:
        return self.chooser(self.metric)

    @property
    def is_searched(self) -> bool:
        """False if some max errors were taken at the test samples alone."""
        if self.job.is_table:
            return self.settings.get(ROWS_KEY) != "test"
        return not ((self.table["max_error_at"] == "") & (self.table["status"] != "diverged")).any()

    def row(self, budget: int, seed: int) -> pd.Series:
        return self.table[(self.table["budget"] == budget) & (self.table["seed"] == seed)].iloc[0]

    @cached_property
    def best(self) -> pd.DataFrame:
        """The row of the best seed at each budget."""
        alive = self.table[self.table["status"] != "diverged"]
        return alive.sort_values(["budget", self.criterion, "seed"]).drop_duplicates("budget")

    def parsimony(self, rows: Any = slice(None)) -> Parsimony | None:
        """Among the table's rows with these labels. None unless a cross-validated RMSE chooses."""
        if not (self.settings.get(FOLDS_KEY) and self.criterion == "val_rmse"):
            return None
        floor = self.problem.rounding_floor(self.settings["dtype"])
        return parsimony_of(self.table.loc[rows].join(self.places), floor)


class Impossible(NamedTuple):
    """A tolerance that no network of a curve can meet, so that none was trained for it."""

    settings: dict[str, Any]
    obstacle: Obstacle
    job: StoredJob
