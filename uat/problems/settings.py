"""The settings of the `target` and `dataset` groups. Each default is written here.

Only the standard library is imported, so that --help stays quick.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any

from uat.core.checks import MAX_SEED, IdleError, UatError, choice, keep, number, whole

DEFAULT_TARGET = "compositional_sine"
DEFAULT_DOMAIN = (-1.0, 1.0)
POINTS_FOR_ONE_INPUT = 1024
POINTS_FOR_SEVERAL_INPUTS = 2048
FOLDS_KEY, GROUPS_KEY, REGION_KEY = "dataset.folds", "dataset.groups", "target.region"
ROWS_KEY, GRID_KEY = "max_error_rows", "test_grid"  # they follow from the problem
SAMPLING_KEY = "sampling"  # present where `best` may choose the training points for each size
ERRORS = ("absolute", "relative")

MAX_POINTS = 1_000_000
MAX_ROWS = 2_000_000
MAX_FOLDS = 1000
MAX_COLUMNS = 100  # inputs, and also outputs
MAX_VALUES = 20_000_000  # points or rows, times inputs and outputs
MAX_BYTES = 500_000_000  # of a file
MAX_MAGNITUDE = 1e300  # differences of such numbers are still finite


@dataclass(frozen=True)
class Target:
    """A formula on a domain. `params` are its constants. All are checked when they are parsed."""

    name: str = "formula"
    expr: Any = None
    domain: Any = None
    region: Any = None  # None: the whole box
    params: Any = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.expr is None:
            raise UatError(
                f"target={self.name} has no formula: give one, as in 'target.expr=sin(x)/x' "
                "'target.domain=[0.1,20]'."
            )
        # The command line turns 3 into a number, and [x,x] into a list.
        outputs = self.expr if isinstance(self.expr, list | tuple) else [self.expr]
        keep(self, expr=", ".join(map(str, outputs)).strip())


@dataclass(frozen=True)
class Sampled:
    """Samples of the target. `noise` is a standard deviation, in the target's units."""

    name: str = "grid"
    spacing: str = "even"
    points: int | None = None  # None: chosen from the number of inputs
    noise: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        choice("dataset.spacing", self.spacing, ("even", "random"))
        keep(
            self,
            noise=number("dataset.noise", self.noise, 0),
            seed=whole("dataset.seed", self.seed, 0, MAX_SEED),
        )
        if self.points is not None:
            keep(self, points=whole("dataset.points", self.points, 2, MAX_POINTS))


@dataclass(frozen=True)
class Tabular:
    """Rows of a table. `x` and `y` each give a column or several, by name or by position from 1.
    Of a matrix, they name the axes and the cells."""

    name: str = "csv"
    path: Any = None
    x: Any = None
    y: Any = None
    val_fraction: float = 0.2
    test_fraction: float = 0.2
    seed: int = Sampled.seed
    decimal: str = "auto"
    missing: Any = None  # what stands for "no value", such as -9999
    sheet: Any = None  # None: the workbook's first sheet that has the columns
    keep: Any = None  # values that look as if they stood for "no value", and are real
    dates: str = "auto"
    split: str = "random"
    folds: Any = "auto"  # or their number; 0: no cross-validation
    layout: str = "columns"
    groups: Any = None  # a column or, from Python, a label for each row

    def __post_init__(self) -> None:
        choice("dataset.decimal", self.decimal, ("auto", "point", "comma"))
        choice("dataset.dates", self.dates, ("auto", "day_first", "month_first"))
        choice("dataset.split", self.split, ("random", "last"))
        choice("dataset.layout", self.layout, ("columns", "matrix"))
        keep(
            self,
            x=_texts("dataset.x", self.x),
            y=_texts("dataset.y", self.y),
            missing=_texts("dataset.missing", self.missing),
            keep=_texts("dataset.keep", self.keep),
            val_fraction=number("dataset.val_fraction", self.val_fraction, 0, 1),
            test_fraction=number("dataset.test_fraction", self.test_fraction, 0, 1),
            seed=whole("dataset.seed", self.seed, 0, MAX_SEED),
        )
        if self.folds != "auto":
            keep(self, folds=whole(FOLDS_KEY, self.folds, 0, MAX_FOLDS))
        if self.split == "last" and self.seed != Tabular.seed:
            raise IdleError("dataset.seed", Tabular.seed, "with dataset.split=last")
        if self.folds == 1:
            raise UatError(f"{FOLDS_KEY}=1 holds out every row: give 2 or more, or 0 for none.")
        if self.val_fraction + self.test_fraction >= 1:
            raise UatError(
                f"dataset.val_fraction={self.val_fraction} and dataset.test_fraction="
                f"{self.test_fraction} leave no rows to train on: keep their sum below 1."
            )

    @property
    def is_matrix(self) -> bool:
        return self.layout == "matrix"

    @property
    def groups_column(self) -> str | None:
        return str(self.groups) if isinstance(self.groups, str | int) else None


@dataclass(frozen=True)
class ErrorSettings:
    """How errors are measured, and which columns the network takes as logarithms: all, none, or
    those named."""

    error: str = "absolute"
    log_x: Any = False
    log_y: Any = False

    def __post_init__(self) -> None:
        choice("error", self.error, ERRORS)
        for key in ("log_x", "log_y"):
            if not isinstance(given := getattr(self, key), bool):
                keep(self, **{key: _texts(key, given)})


ERROR_KEYS = tuple(key.name for key in fields(ErrorSettings))


def _texts(key: str, given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str)
    names = tuple(map(str, given if several else [given]))
    if len(names) > MAX_COLUMNS:
        raise UatError(
            f"{key} has {len(names):,} entries, and the limit is {MAX_COLUMNS}: "
            "give names, not a column's values."
        )
    return names


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_VALUES:
        raise UatError(
            f"{rows:,} samples of {columns} inputs and outputs are too many: the limits are "
            f"{MAX_ROWS:,} samples and {MAX_VALUES:,} values. Use fewer."
        )
