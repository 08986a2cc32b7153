"""The sweep's folder. docs/folder.md describes the format.

No file here is ever changed, and each is named by its content or at random, so any number of
processes can share a folder without locks.
"""

import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from uat.checks import UatError
from uat.grid import Grid, Key
from uat.job import Errors, Job, Trained, fingerprint
from uat.networks.network import Network
from uat.networks.padding import flatten, unflatten
from uat.networks.scaling import Scaling
from uat.problems.problem import Problem, Samples
from uat.results.files import atomic, read_json, unique_name, write_json
from uat.results.provenance import provenance

FORMAT = 1
_MARKER = "uat.json"
_SPLITS = ("train", "val", "test")


def prepare(out: str | Path | None) -> Path:
    """Make `out` a sweep's folder if it is not one yet. None makes a new one in outputs/."""
    try:
        if out is None:
            out = Path("outputs", unique_name())
        folder = Path(out).expanduser().absolute()
        if not is_sweep(folder):
            _refuse_to_overwrite(folder)
            write_json(folder / _MARKER, {"format": FORMAT})
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UatError(f"out={out} cannot be written: {error.strerror}. Choose another.") from error
    _check_format(folder)
    return folder


def views_in(folder: Path) -> list[str]:
    """The names in `folder` that a sweep or a report would write over."""
    ours = ("results.csv", "report.html", "error_vs_neurons.*", "figures")
    return [path.name for pattern in ours for path in folder.glob(pattern)]


def is_sweep(folder: Path) -> bool:
    return (folder / _MARKER).is_file()


def _refuse_to_overwrite(folder: Path) -> None:
    if (taken := views_in(folder)) and not is_sweep(folder):  # another process may just have begun
        raise UatError(
            f"out={folder} is not a sweep's folder, and its {taken[0]} would be overwritten. "
            "Choose another."
        )


def _check_format(folder: Path) -> None:
    if not is_sweep(folder):
        raise UatError(f"{folder} is not a sweep's folder: it has no {_MARKER}. Check the path.")
    if (found := read_json(folder / _MARKER)["format"]) > FORMAT:
        raise UatError(f"{folder} has format {found}, and this uat reads {FORMAT}. Upgrade uat.")


def stored_jobs(folder: Path) -> list["StoredJob"]:
    """The folder's jobs, oldest first."""
    _check_format(folder)
    jobs = [StoredJob(path.parent) for path in folder.glob("jobs/*/job.json")]
    return sorted(jobs, key=lambda job: (job.description["created"], job.id))


@dataclass(frozen=True)
class StoredJob:
    path: Path

    @classmethod
    def create(cls, folder: Path, job: Job, grid: Grid) -> "StoredJob":
        """Record that `grid` was asked of `job`."""
        stored, problem = cls(folder / "jobs" / job.id), job.problem
        if not (data := folder / "data" / f"{problem.hash}.npz").exists():
            splits = {split: getattr(problem, split)._asdict() for split in _SPLITS}
            with atomic(data) as file:
                np.savez(file, **{f"{s}_{k}": v for s in splits for k, v in splits[s].items()})
        if not (description := stored.path / "job.json").exists():
            write_json(description, _describe(job))
        request = stored.path / "requests" / f"{fingerprint(asdict(grid))}.json"
        if not request.exists():
            write_json(request, {"grid": asdict(grid), "provenance": provenance()})
        return stored

    @property
    def id(self) -> str:
        return self.path.name

    @cached_property
    def description(self) -> dict[str, Any]:
        return read_json(self.path / "job.json")

    @property
    def settings(self) -> dict[str, Any]:
        return self.description["settings"]

    @cached_property
    def problem(self) -> Problem:
        about = self.description
        with np.load(self.path.parents[1] / "data" / f"{self.settings['data_hash']}.npz") as data:
            train, val, test = (Samples(data[f"{s}_x"], data[f"{s}_y"]) for s in _SPLITS)
        return Problem(
            train,
            val,
            test,
            tuple(about["input_names"]),
            tuple(about["output_names"]),
            {k: v for k, v in self.settings.items() if k.startswith(("target", "dataset"))},
            about["domain"] and tuple(map(tuple, about["domain"])),
            tuple(about["notes"]),
        )

    def requests(self) -> list[dict[str, Any]]:
        found = map(read_json, sorted(self.path.glob("requests/*.json")))
        return sorted(found, key=lambda request: request["provenance"]["time"])

    def grids(self) -> list[Grid]:
        def thaw(tolerance: float | None, **axes: list[Any]) -> Grid:
            return Grid(tolerance=tolerance, **{axis: tuple(axes[axis]) for axis in axes})

        return [thaw(**request["grid"]) for request in self.requests()]

    def batches(self) -> list[Path]:
        return sorted(self.path.glob("batches/*.npz"))

    def save(self, networks: Sequence[Trained], device: str) -> None:
        """Write one batch file: a row for each network, and their weights and histories."""
        rows, weights = [], []
        weights_end = history_end = 0
        for net in networks:
            flat = flatten(net.layers)
            hidden = [len(bias) for _, bias in net.layers[:-1]]
            weights.append(flat)
            weights_end += len(flat)
            history_end += len(net.history)
            outcome = (net.status, net.steps, net.method, *net.errors, device)
            rows.append((*net.key, sum(hidden), len(flat), *outcome, weights_end, history_end))
        names = (
            *Key._fields, "neurons", "parameters", "status", "steps", "method",
            *Errors._fields, "device", "weights_end", "history_end",
        )  # fmt: skip
        with atomic(self.path / "batches" / f"{uuid.uuid4().hex}.npz") as file:
            np.savez(
                file,
                rows=np.rec.fromrecords(rows, formats=None, names=names),
                hidden=np.array([[len(b) for _, b in net.layers[:-1]] for net in networks]),
                weights=np.concatenate(weights),
                parents=np.concatenate([[], *(flatten(n.parent) for n in networks if n.parent)]),
                history=np.concatenate([net.history for net in networks], dtype=float),
            )

    def trained(self, batch: Path, index: int) -> Trained:
        rows, hidden, weights, parents, history = _whole_batch(batch)
        row = dict(zip(rows.dtype.names or (), rows[index].item(), strict=True))
        share = slice(row["weights_end"] - row["parameters"], row["weights_end"])
        about = self.description
        sizes = (len(about["input_names"]), *hidden[index], len(about["output_names"]))
        return Trained(
            Key(*(row[name] for name in Key._fields)),
            unflatten(weights[share].copy(), sizes),
            row["status"],
            row["steps"],
            row["method"],
            Errors(*(row[name] for name in Errors._fields)),
            history[rows["history_end"][index - 1] if index else 0 : row["history_end"]],
            unflatten(parents[share].copy(), sizes) if parents.size else None,
        )

    def network(self, trained: Trained) -> Network:
        x, y = (Scaling(*map(np.array, self.description[f"{axis}_scaling"])) for axis in "xy")
        output = self.settings["output_activation"]
        return Network(trained.layers, trained.key.activation, output, x, y)


@lru_cache(maxsize=4)  # neighbouring networks are often read one after another
def _whole_batch(batch: Path) -> list[np.ndarray]:
    return read_batch(batch, "rows", "hidden", "weights", "parents", "history")


def read_batch(batch: Path, *members: str) -> list[np.ndarray]:
    try:
        with batch.open("rb") as file, np.load(file) as arrays:
            return [arrays[member] for member in members]
    except (BadZipFile, EOFError, ValueError) as error:
        raise UatError(
            f"{batch} is damaged. Copy it again, or delete it and rerun the sweep to retrain it."
        ) from error


def _describe(job: Job) -> dict[str, Any]:
    problem = job.problem
    return {
        "created": datetime.now().timestamp(),
        "settings": job.settings,
        "input_names": problem.input_names,
        "output_names": problem.output_names,
        "domain": problem.domain,
        "training_points": len(problem.train.x),
        "notes": problem.notes,
        "x_scaling": [array.tolist() for array in job.x_scaling],
        "y_scaling": [array.tolist() for array in job.y_scaling],
    }
