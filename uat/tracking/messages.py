"""What the uploader and its worker process say to each other. Plain data, quick to import."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# Keys of what is logged, which the dashboard must know too.
ERRORS = ("test_rmse", "max_error")
SIZES = ("neurons", "parameters")
TRAINING_STEP = "training/step"
SWEEP = "sweep/"
TABLE = f"{SWEEP}results"
REPORT = f"{SWEEP}report"

_CELL_BYTES = 20  # a float as JSON


@dataclass(frozen=True)
class Session:
    """The first message. The worker answers with the mode that it chose."""

    folder: Path
    mode: str
    project: str
    entity: str | None
    init_timeout: float


@dataclass(frozen=True)
class Attachments:
    """What belongs to the whole sweep. The run of its first curve carries it."""

    columns: dict[str, type]
    table: list[list[Any]]
    figures: dict[str, bytes]  # PNG, by name
    report: str
    weights: dict[str, int]  # the size of each file, by its path within the folder

    @property
    def size(self) -> int:
        """In bytes, roughly."""
        files = sum(self.weights.values())
        cells = len(self.table) * len(self.columns)
        return _CELL_BYTES * cells + sum(map(len, self.figures.values())) + len(self.report) + files


@dataclass(frozen=True)
class CurveLog:
    """All that a curve's run should hold by now."""

    group: str
    curve: str
    name: str
    config: Row
    rows: list[Row]
    complete: bool
    attachments: Attachments | None = None


@dataclass(frozen=True)
class Finish:
    """The last message. The worker answers with the group's or the dashboard's address."""

    group: str
    dashboard: bool
    figures: list[str]


@dataclass(frozen=True)
class Reply:
    """`kind` is progress, done or failed. Any number of the first come before one of the others."""

    kind: str
    text: str = ""
