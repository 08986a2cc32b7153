"""One curve's W&B run, kept equal to the curve although W&B's history can only be added to.

While the curve only gains wider networks, its run is resumed. When a point that was logged changes,
or a narrower one appears, a new revision takes the run's place, and the old one leaves the group.
"""

import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import wandb

from uat.jobs.ids import fingerprint
from uat.results.files import read_json, write_json
from uat.tracking.content import SIZES, SWEEP, TRAINING_STEP, Attachments, CurveLog, Row

# In a run's summary.
_MARK = "uat_logged"  # its rows, or those that it is being given
_SEAL = "uat_complete"  # all that it holds, once it is complete
_SUPERSEDED = "superseded"
_AXES = {f"by_{size}": size for size in SIZES} | {"training": TRAINING_STEP}  # by key prefix
_NO_PANEL = ("width", *SIZES, "budget", "hidden", "seed", "seeds", TRAINING_STEP)


def _mark(rows: list[Row]) -> str:
    return f"{len(rows)}:{fingerprint(rows)}"


def _continues(mark: str, rows: list[Row]) -> bool:
    return mark == _mark(rows[: int(mark.partition(":")[0])])


def seal_of(listed: Any) -> str:
    """Empty unless the server has the run to its end, with the files that its summary names."""
    summary = listed.summary_metrics
    paths = {summary[key]["path"] for key in summary if key.startswith(SWEEP)}
    missing = paths and paths - {file.name for file in listed.files(list(paths)) if file.size}
    return summary.get(_SEAL, "") if listed.state == "finished" and not missing else ""


class CurveRun:
    """`listed` is the group's runs on the server. Offline it is None, and a record stands in."""

    def __init__(self, folder: Path, log: CurveLog, listed: list[Any] | None) -> None:
        self._folder, self._key, self._online = folder, log.key, listed is not None
        self._record = folder / "wandb" / "curves" / f"{log.about['config']['curve']}.json"
        self._resume: Any = "allow" if self._online else None
        self._run: wandb.Run | None = None
        self._revision, self._mark, self.seal = 0, "", ""
        self._uploaded: set[int] = set()  # revisions that may be in the group on a server
        for run in (run for run in listed or () if run.id.startswith(log.key)):
            self._uploaded.add(revision := int(run.id.partition("-")[2]))
            if _continues(mark := run.summary_metrics.get(_MARK, _mark([])), log.rows):
                self._revision, self._mark, self.seal = revision, mark, seal_of(run)
        if not self._online and self._record.exists():
            record = read_json(self._record)
            self._revision, self._mark = record["revision"], record["mark"]
            self._uploaded = set(record["uploaded"])

    @property
    def id(self) -> str:
        return f"{self._key}-{self._revision}"

    def send(self, log: CurveLog) -> None:
        if any(self._folder.glob(f"wandb/*-{self.id}*/*.synced")):
            self._uploaded.add(self._revision)
        if not (self._mark and _continues(self._mark, log.rows)):
            self._close()
            self._revision = time.time_ns() // 10**6  # W&B never takes a deleted run's id again
        if self._run is None:
            self._clear_away(log)
        if self._online:
            self._uploaded = {self._revision}
        self._mark, seal = _mark(log.rows), fingerprint(repr(log))
        record = {"revision": self._revision, "mark": self._mark, "uploaded": list(self._uploaded)}
        write_json(self._record, record)
        if seal != self.seal:
            self._log(log, seal)

    def _log(self, log: CurveLog, seal: str) -> None:
        """Offline, a run is written whole each time, and the server skips the lines it has."""
        if self._run is None:
            self._run = wandb.init(id=self.id, resume=self._resume, **log.about)
            self._defined = set(_NO_PANEL)
            for key in _NO_PANEL:
                self._run.define_metric(key, hidden=True)
        run, self.seal = self._run, ""
        if run.name != log.about["name"]:
            run.name = log.about["name"]
        run.summary.update({_MARK: self._mark, _SEAL: ""})
        for step in range(run.step, len(log.rows)):
            for key in sorted(log.rows[step].keys() - self._defined):
                axis = _AXES.get(key.partition("/")[0], log.about["config"]["axis"])
                run.define_metric(key, step_metric=axis, step_sync=False)
                self._defined.add(key)
            run.log(log.rows[step], step=step, commit=True)
        if log.complete:
            for key in [key for key in run.summary.keys() if key.startswith(SWEEP)]:  # noqa: SIM118
                del run.summary[key]
            if log.attachments:
                self._attach(run, log.attachments, log.about["group"])
            run.summary[_SEAL] = self.seal = seal
            self._close()

    def _clear_away(self, log: CurveLog) -> None:
        """Older runs on the server are not deleted, since they may carry the user's notes."""
        for path in list(self._folder.glob(f"wandb/*run-*-{self._key}-*")):
            shutil.rmtree(path, ignore_errors=True)
        name = f"{_SUPERSEDED}: {log.about['name']}"
        about: Row = {"group": _SUPERSEDED, "tags": [_SUPERSEDED], "name": name}
        for revision in self._uploaded - {self._revision}:
            wandb.init(id=f"{self._key}-{revision}", resume=self._resume, **about).finish()

    def _close(self) -> None:
        run, self._run = self._run, None
        if run is not None:
            run.finish()

    def _attach(self, run: wandb.Run, attachments: Attachments, group: str) -> None:
        """In the summary, where the next upload replaces them, and not in the history."""
        wandb.Table.MAX_ROWS = wandb.Table.MAX_ARTIFACT_ROWS = 10**9
        for name, (columns, rows) in attachments.tables.items():
            table = wandb.Table(list(columns), dtype=list(columns.values()), optional=True)
            table.data = rows  # add_data would infer the type of each cell: 100x slower
            run.summary[SWEEP + name] = table
        page = wandb.Html(attachments.report, inject=False, data_is_not_path=True)
        run.summary[f"{SWEEP}report"] = page
        for name, png in attachments.figures.items():
            path = Path(tempfile.gettempdir(), f"{name}.png")  # this process has its own
            path.write_bytes(png)
            run.summary[SWEEP + name] = wandb.Image(path)
        if attachments.weights:
            artifact = wandb.Artifact(f"weights-{group}", "model")
            for name in attachments.weights:
                path = self._folder / name
                artifact.add_file(str(path), name, skip_cache=True, policy="immutable")
            run.log_artifact(artifact)
            if self._online:
                artifact.wait()  # which raises if the upload fails
