"""What a sweep found, read from one folder or several."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uat.core.checks import UatError, suggestion
from uat.core.grid import BUDGETS
from uat.core.plugins import name_of
from uat.exports.network import Network
from uat.jobs.ids import curve_id
from uat.jobs.trained import Trained
from uat.models.activations import display_name, register
from uat.models.catalogue import offer, stored_model
from uat.models.datasheet import POOLED, OutputErrors
from uat.problems.measure import SCALE_KEY
from uat.results.answers import answers_table
from uat.results.curves import Curve, Impossible, curve_labels
from uat.results.files import csv_text, read_json, write_csv, write_text
from uat.results.ranking import Ranking, rank
from uat.results.rows import asked_keys, keys_of, stored_rows
from uat.results.stale import remove_views
from uat.results.store import StoredJob, stored_jobs

STUDY_FILE = "study.json"  # its title, its source and the names of its curves
_BEATEN = 0.9  # of the least possible error: a search for the worst point may fall so far short
_LEADING_COLUMNS = [
    "target", "dataset", "model", "optimizer", "activation", "depth", "width", "seed", "neurons",
    "parameters", "hidden", "budget", "status", "steps", "method", *POOLED,
]  # fmt: skip


def _is_made_with(curve: Curve, kind: str, function: Callable[..., Any]) -> bool:
    """By what the user's activation or model computes, since two versions share a name."""
    if kind == "activation":
        lr = curve.settings.get("optimizer.lr") or 0.0
        return curve.id == curve_id(curve.job.id, register(function), lr)
    about = curve.job.description
    offer(function)
    model = stored_model(curve.settings, len(about["input_names"]), len(about["output_names"]))
    return model is not None and model.factory is function


def _widest(hidden: str) -> int:
    return max(map(int, hidden.split("-")))


class Results:
    """A snapshot of the stored networks that were asked for. `pending` counts those to come."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = tuple(folders)
        self.pending = 0
        self._jobs: dict[str, StoredJob] = {}
        self._job_at = cache(StoredJob)
        self._settings: dict[str, dict[str, Any]] = {}
        self.impossible: dict[tuple[str, float], Impossible] = {}  # by curve and tolerance
        self._tolerances: dict[str, set[float]] = {}
        self._unfinished: dict[str, set[float | None]] = defaultdict(set)  # None: no tolerance
        self.studies = [read_json(it) for f in folders if (it := f / STUDY_FILE).exists()]
        parts = [part for f in folders for job in stored_jobs(f) for part in self._read(job)]
        empty = pd.DataFrame(columns=[*_LEADING_COLUMNS, "curve", "batch", "position"])
        rows = pd.concat(parts or [empty]).drop_duplicates(["curve", "budget", "seed"])
        self._rows = rows.reset_index(drop=True).astype(self._optional_counts(rows))
        by_output = [name for name in rows if name.partition(".")[0] in OutputErrors._fields]
        order = dict.fromkeys(
            [*_LEADING_COLUMNS, *by_output, *rows.columns.drop(["batch", "position"])]
        )
        self.table: pd.DataFrame = self._rows[[*order]]
        self.impossible = {key: it for key, it in self.impossible.items() if not self._beats(it)}

    def _beats(self, claim: Impossible) -> bool:
        """Whether a network does what was called impossible, as an earlier release may have."""
        alike = ("data_hash", "activation", "dtype", "error", SCALE_KEY)
        curves = [
            c for c, it in self._settings.items() if all(it[k] == claim.settings[k] for k in alike)
        ]
        rows = self._rows[self._rows["curve"].isin(curves) & (self._rows["max_error_at"] != "")]
        return bool((rows["max_error"] < claim.obstacle.least_error * _BEATEN).any())

    def _optional_counts(self, rows: pd.DataFrame) -> dict[str, str]:
        """Whole-number settings that only some curves have, which would otherwise read 1024.0."""
        gappy = [name for name in rows if rows[name].dtype == float and rows[name].hasnans]
        kinds = {name: {type(s.get(name)) for s in self._settings.values()} for name in gappy}
        return {name: "Int64" for name in gappy if kinds[name] == {int, type(None)}}

    def _read(self, job: StoredJob) -> list[pd.DataFrame]:
        """One table for each of the job's curves, in the order they were asked for."""
        requests, rows = job.requests(), stored_rows(job)
        asked, stored = set(), set(keys_of(rows))
        for request in requests:
            asked |= (keys := set(asked_keys(request, rows, job.is_table)))
            for activation, lr in {key[:2] for key in keys - stored}:
                self._unfinished[curve_id(job.id, activation, lr)].add(request.grid.tolerance)
        rows = rows[np.array([key in asked for key in keys_of(rows)], bool)]
        self.pending += len(asked) - len(rows)
        is_by_width = job.settings["axis"] == "width"
        rows = rows.assign(width=rows["budget"] if is_by_width else rows["hidden"].map(_widest))
        groups = dict(iter(rows.sort_values(["budget", "seed"]).groupby(["activation", "lr"])))
        tables = {}
        for grid, obstacles, *_ in requests:
            for activation, lr in product(grid.activations, grid.lrs):
                curve = curve_id(job.id, activation, lr)
                settings = job.settings | {"activation": display_name(activation)}
                settings |= {"optimizer.lr": lr} if lr else {}
                if grid.tolerance and (obstacle := obstacles.get(activation)):
                    self.impossible[curve, grid.tolerance] = Impossible(settings, obstacle, job)
                elif (group := groups.get((activation, lr))) is not None:
                    self._jobs[curve], self._settings[curve] = job, settings
                    tolerances = self._tolerances.setdefault(curve, set())
                    tolerances |= {grid.tolerance} if grid.tolerance else set()
                    columns = {k: np.nan if v is None else v for k, v in settings.items()}
                    columns["tolerance"] = min(tolerances, default=np.nan)
                    tables[curve] = group.drop(columns="lr").assign(**columns, curve=curve)
        return list(tables.values())

    @property
    def folder(self) -> Path:
        return self.folders[0]

    @cached_property
    def curves(self) -> list[Curve]:
        labels = curve_labels(self._settings)
        names = {curve: name for study in self.studies for curve, name in study["names"].items()}
        return [
            Curve(
                curve,
                labels[curve],
                self._settings[curve],
                table.sort_values(["budget", "seed"]),
                tuple(sorted(self._tolerances[curve], reverse=True)),
                self._jobs[curve],
                self._rows.loc[table.index, ["batch", "position"]],
                frozenset(filter(None, self._unfinished[curve])),
                bool(self._unfinished[curve]),
                names.get(curve, ""),
            )
            for curve, table in self.table.groupby("curve", sort=False)
        ]

    @cached_property
    def answers(self) -> pd.DataFrame:
        """The rows of answers.csv: a verdict for each curve and `tolerance`."""
        return answers_table(self.curves, self.impossible)

    @cached_property
    def ranked(self) -> Ranking:
        """The `ranking`, with the cases behind it."""
        return rank(self.curves, self.impossible)

    @property
    def ranking(self) -> pd.DataFrame:
        """A row for each kind of curve, best first, with the settings that tell them apart."""
        return self.ranked.table.reset_index(drop=True)

    def curve(self, **where: Any) -> Curve:
        """The one curve that has matching rows.

        Args:
            **where: As for `network`.
        """
        return self._curve_of(self._select(where))

    def _curve_of(self, rows: np.ndarray) -> Curve:
        matching = set(self._columns["curve"][rows])
        curves = [curve for curve in self.curves if curve.id in matching]
        if len(curves) > 1:
            labels = "; ".join(curve.label for curve in curves[:8])
            raise UatError(f"{len(curves)} curves match ({labels}). Name what sets one apart.")
        return curves[0]

    def network(self, **where: Any) -> Network:
        """The network that matches, or of several on one curve the best by `Curve.criterion`.
        Under cross-validation it is the smallest within one standard error of that.

        Args:
            **where: Columns of `table`. The last part of a dotted name will do: `lr=0.01`.
                `neurons` and `parameters` also match the budget of a sweep over them. Your own
                `activation` or `model` is given by its name, or as the function itself.
        """
        job, trained = self._choose(where)
        return job.network(trained)

    def history(self, **where: Any) -> pd.DataFrame:
        """How a network's training and validation RMSE fell, by step.

        Args:
            **where: As for `network`.
        """
        _, trained = self._choose(where)
        step, train, val = trained.history.T
        return pd.DataFrame({"step": step.astype(int), "train_rmse": train, "val_rmse": val})

    def write_table(self, folder: Path | None = None) -> Path:
        """Write results.csv and answers.csv. If the rows change, the old figures and report go."""
        folder = folder or self.folder
        table, answers = folder / "results.csv", folder / "answers.csv"
        text = csv_text(self.table)
        if not table.exists() or table.read_bytes() != text.encode():
            remove_views(folder)
        write_text(table, text)
        if self.answers.empty:
            answers.unlink(missing_ok=True)
        else:
            write_csv(self.answers, answers)
        return table

    def _choose(self, where: dict[str, Any]) -> tuple[StoredJob, Trained]:
        rows = self._select(where)
        curve = self._curve_of(rows)
        order = ("seed", "budget", curve.criterion)  # the last counts most
        row = rows[np.lexsort([self._columns[name][rows] for name in order])[0]]
        if len(set(self._columns["budget"][rows])) > 1 and (found := curve.parsimony(rows)):
            row = found.small.name
        batch = self._columns["batch"][row]
        job = self._job_at(batch.parents[1])
        return job, job.trained(batch, self._columns["position"][row])

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        """Plain arrays, None where a setting is absent: a report looks up hundreds of networks."""
        gappy = {name for name in self._rows if self._rows[name].hasnans} - set(POOLED)
        return {
            name: column.to_numpy(object, na_value=None) if name in gappy else column.to_numpy()
            for name, column in self._rows.items()
        }

    def _select(self, where: dict[str, Any]) -> np.ndarray:
        """The numbers of the matching rows."""
        if self._rows.empty:
            raise UatError(f"{self.folder} holds no finished network yet. Run the sweep again.")
        columns = self.table.columns.tolist()
        settings = (it for it in columns if it.partition(".")[0] not in OutputErrors._fields)
        short = {name.rpartition(".")[2]: name for name in dict.fromkeys([*POOLED, *settings])}
        names = short | {name: name for name in columns}
        rows = np.arange(len(self._rows))
        for keyword, value in where.items():
            if keyword not in names:
                raise UatError(f"There is no column {keyword}. {suggestion(keyword, short)}")
            asked = values = self._columns[names[keyword]][rows]
            if callable(value) and keyword in ("activation", "model"):
                made = [curve.id for curve in self.curves if _is_made_with(curve, keyword, value)]
                if not len(rows := rows[np.isin(self._columns["curve"][rows], made)]):
                    name = name_of(value, "function")
                    raise UatError(f"No network has this {keyword}, {name}, as it is now defined.")
                continue
            if keyword in BUDGETS:
                is_swept = self._columns["axis"][rows] == keyword
                asked = np.where(is_swept, self._columns["budget"][rows], values)
            if np.ndim(value) or not (matches := (values == value) | (asked == value)).any():
                there = ", ".join(map(str, pd.unique(asked)[:30]))
                raise UatError(f"No network has {keyword}={value}. There are: {there}.")
            rows = rows[matches]
        return rows

    def __repr__(self) -> str:
        statuses = ", ".join(f"{n} {s}" for s, n in Counter(self.table["status"]).items())
        return f"Results({len(self.curves)} curves; {statuses or 'empty'}; in {self.folder})"
