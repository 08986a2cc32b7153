"""Sends a sweep's folder to Weights & Biases. Nothing here raises into a sweep or holds it up."""

import os
import shlex
import shutil
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import Timeout

from uat.analysis.families import Family, experiments_of
from uat.analysis.findings import stored_findings
from uat.analysis.panels import MOST_PANELS, panels_of
from uat.analysis.ranking import leading_ranking
from uat.analysis.wording import short_path
from uat.core.checks import UatError
from uat.core.helpers import Helper, send
from uat.results.results import Results
from uat.results.stale import MAIN_FIGURES
from uat.results.store import stored_jobs
from uat.tracking.content import Attachments
from uat.tracking.process import outcome, running_worker
from uat.tracking.settings import DEFAULT_PROJECT, Waits, WandbSettings

WAITS = Waits()


class Uploader(ExitStack):
    """Make one before training, so that W&B starts meanwhile. As a context manager, it leaves no
    process behind even if `finish` is never reached."""

    def __init__(self, folder: Path, settings: WandbSettings) -> None:
        super().__init__()
        self._folder, self._settings = folder.absolute(), settings
        mode = os.environ.get("WANDB_MODE") if settings.mode == "auto" else settings.mode
        self._is_off, self._retry_at = mode == "disabled", 0.0
        self._worker: Helper | None = None
        with suppress(OSError):  # `finish` reports it
            if not self._is_off:
                self._running_worker(lock_wait=0)

    def update(self) -> None:
        """Say that the folder has grown. Never blocks."""
        with suppress(OSError):
            if not self._is_off:
                send(self._running_worker(lock_wait=0).stdin, None)

    def finish(self, results: Results) -> list[str]:
        """Call it after the figures and the report are written. Returns the lines to print."""
        if self._is_off or not results.curves:
            return []
        later = _publish_command(self._folder, self._settings)
        try:
            return self._finish(results, later)
        except Timeout:
            return [f"W&B: another command is logging this folder. To update it later: {later}"]
        except Exception as error:
            return [f"W&B: nothing is lost, but logging failed ({error}). To retry: {later}"]

    def _running_worker(self, lock_wait: float) -> Helper:
        """Or one that has failed, if it is too soon to start the client again."""
        if not self._worker or (self._worker.poll() and time.monotonic() > self._retry_at):
            self._worker = None
            self.close()
            starting = running_worker(self._folder, self._settings, WAITS._replace(lock=lock_wait))
            self._worker = self.enter_context(starting)
            self._retry_at = time.monotonic() + WAITS.retry
        return self._worker

    def _finish(self, results: Results, later: str) -> list[str]:
        folder, settings, earlier = self._folder, self._settings, self._worker
        with self:
            if (worker := self._running_worker(WAITS.lock)) is not earlier:
                results = Results([folder])  # another command may have had it, and added to it
            extras = attachments(results, settings.weights, views_are_fresh=True)
            mode, text = outcome(worker, extras, for_publishing=False)
        if mode in ("online", "disabled"):
            return [f"W&B: {text}"] if mode == "online" else []
        saved = "saved offline (not logged in)" if settings.mode == "online" else "saved offline"
        if mode == "failed":
            saved = f"upload failed ({text}); saved offline"
            with running_worker(folder, replace(settings, mode="offline"), WAITS) as worker:
                mode, text = outcome(worker, extras, for_publishing=False)
            if mode == "failed":
                raise RuntimeError(text)
        sync = shlex.join([_program("wandb"), "sync", short_path(folder / "wandb")])
        return [f"W&B: {saved}.", f"  To upload: {sync}", f"  Or, with a dashboard: {later}"]


def publish(folder: Path, settings: WandbSettings) -> list[str]:
    """Upload a folder and save its dashboard. Returns the lines to print."""
    folder = folder.expanduser().absolute()
    if settings.mode not in ("auto", "online"):
        raise UatError(f"wandb.mode={settings.mode} cannot publish. Leave it out.")
    results = Results([folder])
    if not results.curves:
        remedy = " Run the sweep again." if results.pending else ""
        raise UatError(f"{folder} holds no finished network to publish.{remedy}")
    try:
        with running_worker(folder, replace(settings, mode="online"), WAITS) as worker:
            extras = attachments(results, settings.weights, views_are_fresh=False)
            mode, text = outcome(worker, extras, for_publishing=True)
    except Timeout:
        raise UatError(f"Another command is logging {folder}. Publish when it ends.") from None
    except OSError as error:
        raise UatError(f"{folder} cannot be written: {error.strerror}. Publish a copy.") from error
    if mode == "failed":
        raise UatError(f"The upload to W&B failed: {text}. Nothing is lost; try again.")
    if mode != "online":
        raise UatError("W&B has no key here. Run `wandb login`, or set WANDB_API_KEY.")
    note = f"Networks still to train, and so not published: {results.pending:,}."
    return [f"W&B dashboard: {text}", *([note] if results.pending else [])]


def _publish_command(folder: Path, settings: WandbSettings) -> str:
    options = {
        "project": settings.project != DEFAULT_PROJECT and settings.project,
        "entity": settings.entity,
        "weights": settings.weights and "true",
    }
    overrides = [f"wandb.{key}={value}" for key, value in options.items() if value]
    return shlex.join([_program("uat"), "publish", short_path(folder), *overrides])


def _program(name: str) -> str:
    """An environment that was never activated has its commands beside its Python."""
    return name if shutil.which(name) else str(Path(sys.executable).with_name(name))


def attachments(results: Results, weights: bool, views_are_fresh: bool) -> Attachments:
    tables, charts = {"answers": results.answers, "results": results.table}, {}
    if leading_ranking(results):
        tables = {"ranking_table": results.ranking} | tables  # "ranking" is its figure
    families = [it for it in experiments_of(panels_of(results.curves)) if isinstance(it, Family)]
    for number, family in enumerate(families[:MOST_PANELS], 1):
        name, sizes, unit = f"family_{number}", family.sizes, family.first.unit
        # The chart reads these three columns, whatever the user's constant is called.
        line = sizes["label"] + sizes["tolerance"].map(lambda it: f", tolerance={it:g}")
        tables[name] = sizes.assign(value=sizes[family.key], line=line, size=sizes[unit])
        charts[name] = (f"{unit.capitalize()} that suffice: {family.title}", family.name)
    return Attachments(
        {name: _cells(table) for name, table in tables.items() if len(table)},
        *_figures_and_report(results, views_are_fresh),
        _weight_files(results.folder) if weights else {},
        charts,
    )


def _cells(table: pd.DataFrame) -> tuple[dict[str, type], list[list[Any]]]:
    text = table.select_dtypes(exclude="number").columns
    cells = table.astype(dict.fromkeys(text, str)).astype(object).where(table.notna(), None)
    return {name: str if name in text else float for name in table}, cells.to_numpy().tolist()


def _figures_and_report(results: Results, views_are_fresh: bool) -> tuple[dict[str, bytes], str]:
    """Any page or figure in a folder with a data table may show its rows, so none is read."""
    folder = results.folder
    report, findings = folder / "report.html", folder / "findings.json"
    has_table = any(job.is_table for job in stored_jobs(folder))
    # Only a study can draw its own figures, so those are taken as they are.
    if not has_table and report.exists() and (views_are_fresh or findings.exists()):
        paths = [path for name in MAIN_FIGURES for path in folder.glob(f"{name}.png")]
        paths += sorted(folder.glob("figures/*.png"))
        return {path.stem: path.read_bytes() for path in paths}, report.read_text("utf-8")

    from uat.views.html.report import render_report  # matplotlib is slow to import
    from uat.views.sweep_figures import main_figures

    plots = main_figures(results)
    page = render_report(results, findings=stored_findings(folder), figures=plots, table_rows=False)
    return {plot.name: plot.png for plot in plots}, page


def _weight_files(folder: Path) -> dict[str, int]:
    """All that `uat.load` needs to give a network, and nothing from data/."""
    patterns = ("uat.json", "jobs/*/job.json", "jobs/*/requests/*.json", "jobs/*/batches/*.npz")
    paths = [path for pattern in patterns for path in sorted(folder.glob(pattern))]
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in paths}
