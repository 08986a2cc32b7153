"""Everything that W&B gets, made from the stored results. What is not made here never leaves."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uat.core.grid import Grid
from uat.jobs.job import curve_id, fingerprint
from uat.problems.problem import even_picks
from uat.results.files import read_json, write_json
from uat.results.results import Curve, Results
from uat.results.store import stored_jobs
from uat.tracking.messages import ERRORS, SIZES, TRAINING_STEP, Attachments, CurveLog, Row

_LOGGED = ("train_rmse", "val_rmse", "test_rmse", "val_max_error", "max_error")
_TRAINING_POINTS = 40  # of each training curve, at most
_TRAINING_SPACING = 2  # times the last budget with a training curve: each curve is a W&B metric


def group_of(folder: Path) -> str:
    """Named after the moment of the folder's first job, which moving or copying does not change."""
    record = folder / "wandb" / "group.json"
    if not record.exists():
        first = stored_jobs(folder)[0]
        created = first.description["created"]
        day = datetime.fromtimestamp(created, UTC).date()
        write_json(record, f"{day}-{fingerprint([created, first.id])[:8]}")
    return read_json(record)


class CurveLogs:
    """Turns snapshots of a growing folder into the logs of the curves that changed."""

    def __init__(self) -> None:
        self._states: dict[str, tuple[Any, ...]] = {}
        self._training: dict[tuple[str, int, int], list[Row]] = {}

    def changed(self, results: Results, final: bool) -> list[CurveLog]:
        """Until `final`, a curve stops short of its first budget with a network still to come."""
        group, logs = group_of(results.folder), []
        grids = {job: job.grids() for job in {curve.job for curve in results.curves}}
        for curve in results.curves:
            gap = np.inf if final else _first_gap(curve, grids[curve.job])
            table = curve.table[curve.table["budget"] < gap]
            # The first curve's run stays open for the attachments.
            complete = gap == np.inf and (final or curve is not results.curves[0])
            state = (curve.label, complete, table[["budget", "seed"]].to_numpy().tobytes())
            if len(table) and self._states.get(curve.id) != state:
                self._states[curve.id] = state
                rows = list(self._rows(results, curve, table))
                logs.append(CurveLog(group, curve.id, curve.label, _config(curve), rows, complete))
        return logs

    def _rows(self, results: Results, curve: Curve, table: pd.DataFrame) -> Iterator[Row]:
        """No row depends on a larger budget, so a curve that grows only gains rows at its end."""
        last_trained = 0
        for budget, point in _points(curve, table):
            yield point
            if "seed" in point and budget >= _TRAINING_SPACING * last_trained:
                last_trained = budget
                key = (curve.id, budget, point["seed"])
                if key not in self._training:
                    self._training[key] = _training_rows(results, curve, budget, point["seed"])
                yield from self._training[key]


def _first_gap(curve: Curve, grids: list[Grid]) -> float:
    stored = set(zip(curve.table["budget"].tolist(), curve.table["seed"].tolist(), strict=True))
    gaps = (
        budget
        for grid in grids
        if curve.id in _curves_of(curve.job.id, grid)
        for budget in grid.budgets
        if any((budget, seed) not in stored for seed in grid.seeds)
    )
    return min(gaps, default=np.inf)


def _curves_of(job: str, grid: Grid) -> Iterator[str]:
    return (curve_id(job, name, lr) for name in grid.activations for lr in grid.lrs)


def _config(curve: Curve) -> Row:
    """W&B reads a dot in a key as nesting, which `optimizer` and `optimizer.lr` cannot share."""
    return {key.replace(".", "_"): value for key, value in curve.settings.items()} | {
        "curve": curve.id
    }


def _points(curve: Curve, table: pd.DataFrame) -> Iterator[tuple[int, Row]]:
    """For each budget: the best seed's row, and the medians of those that did not fail."""
    alive = table[table["status"] != "diverged"]
    seeds, survivors = Counter(table["budget"]), Counter(alive["budget"])
    best = curve.best.set_index("budget")[["width", *SIZES, "seed", *_LOGGED]].to_dict("index")
    medians = alive.groupby("budget")[list(ERRORS)].median().add_prefix("median/").to_dict("index")
    sizes = table.drop_duplicates("budget").set_index("budget")[["width", *SIZES]]
    for budget, point in sizes.to_dict("index").items():
        point |= {"seeds": seeds[budget], "diverged": seeds[budget] - survivors[budget]}
        if budget in best:
            point |= best[budget] | medians[budget]
            # W&B gives a metric one x axis, so each further axis takes a copy.
            point |= {f"by_{size}/{error}": point[error] for size in SIZES for error in ERRORS}
        yield budget, point


def _training_rows(results: Results, curve: Curve, budget: int, seed: int) -> list[Row]:
    history = results.history(curve=curve.id, budget=budget, seed=seed).to_numpy()
    keys = [f"training/{split}_rmse_{curve.axis}_{budget}" for split in ("train", "val")]
    return [
        {TRAINING_STEP: int(step), **dict(zip(keys, errors, strict=True))}
        for step, *errors in history[even_picks(len(history), _TRAINING_POINTS)].tolist()
    ]


def attachments(results: Results, weights: bool, views_are_fresh: bool) -> Attachments:
    table = results.table
    text = table.select_dtypes(exclude="number").columns
    cells = table.astype(dict.fromkeys(text, str)).astype(object).where(table.notna(), None)
    return Attachments(
        {name: str if name in text else float for name in table},
        cells.to_numpy().tolist(),
        *_figures_and_report(results, views_are_fresh),
        _weight_files(results.folder) if weights else {},
    )


def _figures_and_report(results: Results, views_are_fresh: bool) -> tuple[dict[str, bytes], str]:
    """Any page or figure in a folder with a data table may show its rows, so none is read."""
    folder = results.folder
    report, findings = folder / "report.html", folder / "findings.json"
    has_table = any(job.is_table for job in stored_jobs(folder))
    # Only a study can draw its own figures, so those are taken as they are.
    if not has_table and report.exists() and (views_are_fresh or findings.exists()):
        paths = [*folder.glob("error_vs_neurons.png"), *folder.glob("family.png")]
        paths += sorted(folder.glob("figures/*.png"))
        return {path.stem: path.read_bytes() for path in paths}, report.read_text("utf-8")

    from uat.analysis.findings import stored_findings
    from uat.views.error_figures import main_figures
    from uat.views.html.report import render_report

    plots = main_figures(results)
    page = render_report(results, findings=stored_findings(folder), figures=plots, table_rows=False)
    return {plot.name: plot.png for plot in plots}, page


def _weight_files(folder: Path) -> dict[str, int]:
    """All that `uat.load` needs to give a network, and nothing from data/."""
    patterns = ("uat.json", "jobs/*/job.json", "jobs/*/requests/*.json", "jobs/*/batches/*.npz")
    paths = [path for pattern in patterns for path in folder.glob(pattern)]
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in paths}
