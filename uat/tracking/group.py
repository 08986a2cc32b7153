"""A folder's W&B group, made equal to the folder as often as asked, and its dashboard.

W&B's history can only be added to. While a curve only gains wider networks, its run is resumed.
When a point that was logged changes, or a narrower one appears, a new revision takes the run's
place, and the old one leaves the group.
"""

import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from uat.jobs.ids import fingerprint
from uat.results.files import read_json, write_json
from uat.results.results import Results
from uat.tracking.content import (
    ERRORS,
    SIZES,
    SWEEP,
    TRAINING_STEP,
    Attachments,
    CurveLog,
    Row,
    curve_log,
    group_of,
)

_MOST_CURVES = 100  # in a panel; W&B shows 10 unless told
_ADDRESS = "uat_dashboard"  # in the first curve's summary, for other copies of the folder

_LogPlot = partial(
    panels.LinePlot, log_y=True, smoothing_type="none", max_runs_to_show=_MOST_CURVES
)
_RUNS_AT_ONCE = 8  # a run is mostly waiting, but with more none would end within a rate limit
_LOOKS = 6  # at what the server has
_api = cache(lambda: wandb.Api())

# In a run's summary.
_MARK = "uat_logged"  # its rows, or those that it is being given
_SEAL = "uat_complete"  # all that it holds, once it is complete

_SUPERSEDED = "superseded"
_AXES = {f"by_{size}": size for size in SIZES} | {"training": TRAINING_STEP}  # by key prefix
_NO_PANEL = ("width", *SIZES, "budget", "hidden", "seed", "seeds", TRAINING_STEP)


def dashboard_url(folder: Path, where: Any, shown: Attachments, runs: list[Any]) -> str:
    """One that exists is kept, with whatever the user has changed in it."""
    record, group = folder / "wandb" / "dashboard.json", group_of(folder)
    known = [run.summary_metrics.get(_ADDRESS, "") for run in runs]
    mine = [read_json(record)] if record.exists() else []
    for url in dict.fromkeys(mine + known):
        with suppress(ValueError):  # it was deleted
            if url.startswith(f"{where.project_url}?") and workspaces.Workspace.from_url(url):
                break
    else:
        only_ours = workspaces.RunsetSettings(filters=[workspaces.Metric("Group") == group])
        look = workspaces.WorkspaceSettings(x_axis="neurons", max_runs=_MOST_CURVES)
        parts = f"uat {group}", _sections(shown), look, only_ours
        url = workspaces.Workspace(where.entity, where.project, *parts).save().url
    write_json(record, url)
    if url not in known:
        first = next(run for run in runs if f"{SWEEP}report" in run.summary_metrics)
        first.summary.update({_ADDRESS: url})
    return url


def _sections(shown: Attachments) -> list[workspaces.Section]:
    sections: dict[str, list[Any]] = {}
    sections["Families"] = [
        panels.CustomChart(
            query={"summaryTable": {"tableKey": SWEEP + table}},
            chart_name="wandb/lineseries/v0",
            chart_fields={"step": "value", "lineKey": "line", "lineVal": "size"},
            chart_strings={"title": title, "xname": axis},
        )
        for table, (title, axis) in shown.families.items()
    ]
    errors = [*ERRORS, *(f"median/{it}" for it in ERRORS), "max_error_float32", "max_error_bound"]
    for size in SIZES:
        plots = [_LogPlot(title=error, x=size, y=[error], log_x=True) for error in errors]
        sections[f"Error against {size}"] = plots
    sections["Training"] = [
        _LogPlot(title=error, x=TRAINING_STEP, metric_regex=f"^training/{error}_")
        for error in ("train_rmse", "val_rmse")
    ]
    tables = [name for name in shown.tables if name not in shown.families]
    sections["Results"] = [
        *(panels.WeavePanelSummaryTable(table_name=SWEEP + name) for name in tables),
        panels.MediaBrowser(title="Figures", media_keys=[SWEEP + name for name in shown.figures]),
        panels.MediaBrowser(title="Report", media_keys=[f"{SWEEP}report"]),
    ]
    return [workspaces.Section(name, it, is_open=True) for name, it in sections.items() if it]


class Group:
    def __init__(self, folder: Path, settings: wandb.Settings) -> None:
        self._folder, self._settings = folder, settings
        self._runs: dict[str, CurveRun] = {}
        self._sent: dict[str, int] = {}  # how many networks each curve had
        self.online, self.last_progress = settings.mode == "online", time.monotonic()

    def send(self, attachments: Attachments | None = None) -> None:
        """The curves that have grown, or all once the sweep has ended and has `attachments`."""
        results = Results([self._folder])
        due = [it for it in results.curves if attachments or len(it.table) != self._sent.get(it.id)]
        logs = [log for curve in due if (log := curve_log(results, curve, attachments)).rows]
        if logs and not self._runs:
            self._listed_at_first = self._listed() if self.online else None
        with ThreadPoolExecutor(_RUNS_AT_ONCE if self.online else 1) as pool:
            list(pool.map(self._send_curve, logs))
        self._sent = {curve.id: len(curve.table) for curve in results.curves}

    def finish(self, attachments: Attachments, dashboard: bool, lag: float) -> str:
        """Returns the address of the group or the dashboard, or nothing when offline."""
        self.send(attachments)
        if not self.online:
            wandb.teardown()
            return ""
        runs, settings = self._confirmed(lag), self._settings
        settings.entity = settings.entity or _api().default_entity
        if not dashboard:
            return f"{settings.project_url}/groups/{group_of(self._folder)}"
        return dashboard_url(self._folder, settings, attachments, runs)

    def _send_curve(self, log: CurveLog) -> None:
        if log.key not in self._runs:
            self._runs[log.key] = CurveRun(self._folder, log, self._listed_at_first)
        self._runs[log.key].send(log)
        self.last_progress = time.monotonic()

    def _confirmed(self, lag: float) -> list[Any]:
        """The client does not say when it gives up on a part, so the server is asked."""
        sent = {run.id: run.seal for run in self._runs.values()}
        for _ in range(_LOOKS):
            runs = [run for run in self._listed() if run.id in sent]
            if {run.id: _seal_of(run) for run in runs} == sent:
                return runs
            time.sleep(lag / _LOOKS)
        raise ConnectionError("the server refused part of the upload")

    def _listed(self) -> list[Any]:
        _api().flush()
        with suppress(ValueError):  # the server has no such project yet
            return list(_api().runs(filters={"group": group_of(self._folder)}, lazy=False))
        return []


def _mark(rows: list[Row]) -> str:
    return f"{len(rows)}:{fingerprint(rows)}"


def _continues(mark: str, rows: list[Row]) -> bool:
    return mark == _mark(rows[: int(mark.partition(":")[0])])


def _seal_of(listed: Any) -> str:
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
                self._revision, self._mark, self.seal = revision, mark, _seal_of(run)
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
