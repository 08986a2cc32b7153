"""What W&B gets of each curve, made from the stored results."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uat.jobs.ids import curve_id, fingerprint
from uat.models.datasheet import POOLED
from uat.problems.problem import even_picks
from uat.results.curves import Curve
from uat.results.files import read_json, write_json
from uat.results.results import Results
from uat.results.store import stored_jobs

Row = dict[str, Any]

ERRORS, SIZES = ("test_rmse", "max_error"), ("neurons", "parameters")
TRAINING_STEP, SWEEP = "training/step", "sweep/"
_SHAPE = ["width", *SIZES, "hidden", "budget"]
_MEASURED = ["seed", "steps", *(name for name, default in POOLED.items() if default != "")]
_TRAINING_POINTS = 40  # of each training curve, at most
_TRAINING_SPACING = 2  # times the last budget with a training curve: each curve is a W&B metric


class Attachments(NamedTuple):
    """What belongs to the whole sweep, by name. The run of its first curve carries it."""

    tables: dict[str, tuple[dict[str, type], list[list[Any]]]]  # columns and rows
    figures: dict[str, bytes]  # PNG
    report: str
    weights: dict[str, int]  # the size of each file, by its path within the folder
    families: dict[str, tuple[str, str]]  # for a table: its chart's title and x axis


class CurveLog(NamedTuple):
    """All that a curve's run should hold by now."""

    key: str  # what the ids of its runs start with
    about: Row  # the run's group, name and config
    rows: list[Row]
    complete: bool
    attachments: Attachments | None


def group_of(folder: Path) -> str:
    """Named after the moment of the folder's first job, which moving or copying does not change."""
    record = folder / "wandb" / "group.json"
    if not record.exists():
        first = stored_jobs(folder)[0]
        created = first.description["created"]
        day = datetime.fromtimestamp(created, UTC).date()
        write_json(record, f"{day}-{fingerprint([created, first.id])[:8]}")
    return read_json(record)


def curve_log(results: Results, curve: Curve, attachments: Attachments | None) -> CurveLog:
    """Until the sweep ends and has `attachments`, a curve stops short of its first budget with a
    network still to come, and the first curve's run stays open for them."""
    group, is_first = group_of(results.folder), curve is results.curves[0]
    gap = np.inf if attachments else _first_gap(curve)
    complete = bool(attachments) or (gap == np.inf and not is_first)
    # W&B reads a dot in a key as nesting, which `optimizer` and `optimizer.lr` cannot share.
    config = {key.replace(".", "_"): value for key, value in curve.settings.items()}
    about = {"group": group, "name": curve.label, "config": config | {"curve": curve.id}}
    key, rows = fingerprint([group, curve.id]), list(_rows(results, curve, gap))
    return CurveLog(key, about, rows, complete, attachments if is_first else None)


def _first_gap(curve: Curve) -> float:
    stored = set(zip(curve.table["budget"].tolist(), curve.table["seed"].tolist(), strict=True))
    gaps = (
        budget
        for grid in curve.job.grids()
        if curve.id in (curve_id(curve.job.id, *it) for it in product(grid.activations, grid.lrs))
        for budget, seed in product(grid.budgets, grid.seeds)
        if (budget, seed) not in stored
    )
    return min(gaps, default=np.inf)


def _rows(results: Results, curve: Curve, gap: float) -> Iterator[Row]:
    """No row depends on a larger budget, so a curve that grows only gains rows at its end."""
    last_trained = 0
    for point in _points(curve, curve.table[curve.table["budget"] < gap]):
        yield point
        if "seed" in point and (budget := point["budget"]) >= _TRAINING_SPACING * last_trained:
            last_trained = budget
            history = results.history(curve=curve.id, budget=budget, seed=point["seed"]).to_numpy()
            keys = [f"training/{split}_rmse_{curve.axis}_{budget}" for split in ("train", "val")]
            for step, *errors in history[even_picks(len(history), _TRAINING_POINTS)].tolist():
                yield {TRAINING_STEP: int(step), **dict(zip(keys, errors, strict=True))}


def _points(curve: Curve, table: pd.DataFrame) -> Iterator[Row]:
    """For each budget: the best seed's row, and the medians of those that did not fail."""
    alive = table[table["status"] != "diverged"]
    seeds, survivors = Counter(table["budget"]), Counter(alive["budget"])
    best = {row["budget"]: row for row in curve.best[_SHAPE + _MEASURED].to_dict("records")}
    medians = alive.groupby("budget")[list(ERRORS)].median().add_prefix("median/").to_dict("index")
    for point in table.drop_duplicates("budget")[_SHAPE].to_dict("records"):
        budget = point["budget"]
        point |= {"seeds": seeds[budget], "diverged": seeds[budget] - survivors[budget]}
        if budget in best:
            point |= best[budget] | medians[budget]
            # W&B gives a metric one x axis, so each further axis takes a copy.
            point |= {f"by_{size}/{error}": point[error] for size in SIZES for error in ERRORS}
        yield {key: value for key, value in point.items() if pd.notna(value)}
