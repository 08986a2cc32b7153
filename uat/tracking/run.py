"""One curve's W&B run, kept equal to the curve although W&B's history can only be added to.

While the curve only gains wider networks, its run is resumed. When a point that was logged changes,
or a narrower one appears, a new revision takes the run's place, and the old one leaves the group.
"""

import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import wandb

from uat.jobs.job import fingerprint
from uat.results.files import read_json, write_json
from uat.tracking.messages import (
    REPORT,
    SIZES,
    SWEEP,
    TABLE,
    TRAINING_STEP,
    Attachments,
    CurveLog,
    Row,
)

_MARK = "uat_logged"  # in the summary: the server's own word on what a run holds
_SUPERSEDED = "superseded"
_AXES = {f"by_{size}": size for size in SIZES} | {"training": TRAINING_STEP}  # by key prefix
_NO_PANEL = ("width", *SIZES, TRAINING_STEP, "seed", "seeds")
# W&B reports an upload that it gave up on in its log, and nowhere else.
_GAVE_UP = re.compile(r"filestream: fatal error|failed to log artifact|upload: failed to upload")


def _mark(rows: list[Row]) -> str:
    return f"{len(rows)}:{fingerprint(rows)}"


def _continues(mark: str, rows: list[Row]) -> bool:
    return mark == _mark(rows[: int(mark.partition(":")[0])])


@dataclass
class _Record:
    """The folder's word on what the run holds, for when there is no server to ask."""

    revision: int = 0
    mark: str = _mark([])
    uploaded: list[int] = field(default_factory=list)  # revisions that may be on a server


class CurveRun:
    def __init__(self, folder: Path, curve: str, online: bool, tick: Callable[[], None]) -> None:
        self._folder, self._online, self._tick = folder, online, tick
        self._path = folder / "wandb" / "curves" / f"{curve}.json"
        self._record = _Record(**read_json(self._path)) if self._path.exists() else _Record()
        self._run: wandb.Run | None = None
        self._gone: set[int] = set()  # the client cannot ask twice for a run that was not there
        self._logged = 0
        self._defined: set[str] = set()
        self.entity = ""

    def send(self, log: CurveLog) -> None:
        if self._run is None and any(self._files(log, self._record.revision, "/*.synced")):
            self._note_upload()
        if not _continues(self._record.mark, log.rows):
            self._next_revision()
        self._record.mark = _mark(log.rows)
        while self._run is None:
            self._open(log)
        write_json(self._path, asdict(self._record))

        run = self._run
        if run.name != log.name:
            run.name = log.name
        for step in range(self._logged, len(log.rows)):
            for key in sorted(log.rows[step].keys() - self._defined):
                axis = _AXES.get(key.partition("/")[0], log.config["axis"])
                run.define_metric(key, step_metric=axis, step_sync=False)
                self._defined.add(key)
            run.log(log.rows[step], step=step, commit=True)
        self._logged = len(log.rows)
        run.summary[_MARK] = self._record.mark
        if log.complete:
            for key in [key for key in run.summary.keys() if key.startswith(SWEEP)]:  # noqa: SIM118
                del run.summary[key]
            if log.attachments:
                self._attach(run, log.attachments, log.group)
            self._close()
        self._tick()

    def _open(self, log: CurveLog) -> None:
        """Open the present revision, or if the server cannot continue it, move on to the next."""
        revision, stale = self._record.revision, self._files(log)
        about = {"group": log.group, "name": log.name, "config": log.config}
        if self._online:
            self._note_upload()
        try:
            self._run = run = self._init(log, revision, "allow", **about)
        except wandb.errors.CommError as error:
            if "previously created and deleted" not in str(error):
                raise
            self._gone.add(revision)
            self._tick()  # the client retries this refusal until it times out
            self._next_revision()
            return
        if not _continues(run.summary.get(_MARK, _mark([])), log.rows):
            self._next_revision()
            return
        self.entity, self._logged = run.entity, run.summary.get("_step", -1) + 1
        self._defined = set(_NO_PANEL)
        for key in _NO_PANEL:
            run.define_metric(key, hidden=True)
        # Online, all are tried: one may have been synced from a copy of this folder.
        older = set(range(revision)) - self._gone if self._online else set(self._record.uploaded)
        for old in older - {revision}:
            self._supersede(log, old)
        for path in stale:
            shutil.rmtree(path, ignore_errors=True)

    def _init(self, log: CurveLog, revision: int, resume: Any, **about: Any) -> wandb.Run:
        """Offline, a run is written whole each time, and the server skips the lines it has."""
        run_id = f"{self._name(log)}-{revision}"
        try:
            return wandb.init(id=run_id, resume=resume if self._online else None, **about)
        finally:  # a link out of the folder would dangle, and then the folder could not be copied
            for link in self._files(log, revision, "/logs/debug-core.log"):
                link.unlink(missing_ok=True)

    def _supersede(self, log: CurveLog, revision: int) -> None:
        """Not deleted, since it may carry the user's notes or be part of a report."""
        about = {"group": _SUPERSEDED, "name": f"{_SUPERSEDED}: {log.name}", "tags": [_SUPERSEDED]}
        with (
            suppress(wandb.errors.UsageError),  # the server has no such run
            self._init(log, revision, "must", **about) as run,
        ):
            run.summary[_MARK] = f"0:{_SUPERSEDED}"
        self._gone.add(revision)
        self._tick()

    def _next_revision(self) -> None:
        self._close()
        self._record.revision += 1

    def _note_upload(self) -> None:
        self._record.uploaded = sorted({*self._record.uploaded, self._record.revision})

    def _close(self) -> None:
        run, self._run = self._run, None
        if run is not None:
            run.finish()
            if self._online and _GAVE_UP.search(Path(run.settings.log_internal).read_text("utf-8")):
                raise ConnectionError("the server refused part of the upload")

    def _name(self, log: CurveLog) -> str:
        return fingerprint([log.group, log.curve])

    def _files(self, log: CurveLog, revision: int | str = "*", inside: str = "") -> list[Path]:
        patterns = (f"wandb/*run-*-{self._name(log)}-{revision}{end}" for end in ("", "-*"))
        return [path for pattern in patterns for path in self._folder.glob(pattern + inside)]

    def _attach(self, run: wandb.Run, attachments: Attachments, group: str) -> None:
        """In the summary, where the next upload replaces them, and not in the history."""
        wandb.Table.MAX_ROWS = wandb.Table.MAX_ARTIFACT_ROWS = len(attachments.table)
        columns = attachments.columns
        table = wandb.Table(list(columns), dtype=list(columns.values()), optional=True)
        table.data = attachments.table  # add_data would infer the type of each cell: 100x slower
        if not self._online:
            # As a file of the run. An artifact's record has absolute paths, which a move breaks.
            table.bind_to_run(run, TABLE, "summary")
        run.summary[TABLE] = table
        run.summary[REPORT] = wandb.Html(attachments.report, inject=False, data_is_not_path=True)
        for name, png in attachments.figures.items():
            path = Path(tempfile.gettempdir(), f"{name}.png")  # this process has its own
            path.write_bytes(png)
            run.summary[SWEEP + name] = wandb.Image(path)
        if attachments.weights:
            artifact = wandb.Artifact(f"weights-{group}", "model")
            for name in attachments.weights:
                artifact.add_file(
                    str(self._folder / name), name, skip_cache=True, policy="immutable"
                )
            run.log_artifact(artifact)
