"""The sweep's folder. docs/folder.md describes the format.

No file here is ever changed, and each is named by its content or at random, so any number of
processes can share a folder without locks.
"""

import platform
import subprocess
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cache, cached_property
from importlib.metadata import distribution, version
from json import loads
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from uat.core.checks import UatError
from uat.core.grid import Grid
from uat.exports.network import Network
from uat.jobs.ids import fingerprint, later_defaults
from uat.jobs.job import Job
from uat.jobs.trained import Trained
from uat.models.base import ModuleNetwork
from uat.models.catalogue import stored_model
from uat.models.datasheet import Datasheet
from uat.models.network import MlpNetwork
from uat.models.scaling import Scaling
from uat.problems.domain import Domain
from uat.problems.formulas.formula import Formula
from uat.problems.landmarks import Landmarks
from uat.problems.problem import Problem, Samples
from uat.problems.settings import ERROR_KEYS, SAMPLING_KEY
from uat.results import format_1
from uat.results.batch_files import read_network, write_batch
from uat.results.files import read_arrays, read_json, unique_name, write_arrays, write_json
from uat.results.stale import views_in
from uat.theory.obstacles import Obstacle, obstacle_to

FORMAT = 3
_MARKER = "uat.json"
_OF_PROBLEM = ("target", "dataset", SAMPLING_KEY, *ERROR_KEYS)  # the prefixes of its settings
_SPLITS = ("train", "val", "test")

_PACKAGES = ("uat-sweep", "jax", "jaxlib", "flax", "optax", "numpy", "scipy")


def prepare(out: str | Path | None) -> Path:
    """Make `out` a sweep's folder if it is not one yet. None makes a new one in outputs/."""
    try:
        if out is None:
            out = Path("outputs", unique_name())
        folder = Path(out).expanduser().absolute()
        if not is_sweep(folder):
            _refuse_to_overwrite(folder)
        # An earlier release must not read what this one adds.
        if not is_sweep(folder) or _format_of(folder) < FORMAT:
            write_json(folder / _MARKER, {"format": FORMAT})
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UatError(f"out={out} cannot be written: {error.strerror}. Choose another.") from error
    return folder


def is_sweep(folder: Path) -> bool:
    return (folder / _MARKER).is_file()


def _refuse_to_overwrite(folder: Path) -> None:
    if (taken := views_in(folder)) and not is_sweep(folder):  # another process may just have begun
        raise UatError(
            f"out={folder} is not a sweep's folder, and its {taken[0]} would be overwritten. "
            "Choose another."
        )


def _format_of(folder: Path) -> int:
    if not is_sweep(folder):
        raise UatError(f"{folder} is not a sweep's folder: it has no {_MARKER}. Check the path.")
    remedy = f'Copy it again, or write {{"format": {FORMAT}}} in it.'
    if (found := read_json(folder / _MARKER, ["format"], remedy)["format"]) > FORMAT:
        raise UatError(f"{folder} has format {found}, and this uat reads {FORMAT}. Upgrade uat.")
    return found


def stored_jobs(folder: Path) -> list["StoredJob"]:
    """The folder's jobs, oldest first."""
    _format_of(folder)
    jobs = [StoredJob(path.parent) for path in folder.glob("jobs/*/job.json")]
    return sorted(jobs, key=lambda job: (job.description["created"], job.id))


class Request(NamedTuple):
    """A grid that was asked of a job."""

    grid: Grid
    obstacles: dict[str, Obstacle]  # for the activations that cannot meet its tolerance
    provenance: dict[str, Any]
    format: int = FORMAT

    @classmethod
    def of(cls, job: Job, grid: Grid) -> "Request":
        tolerance, names = grid.tolerance, grid.activations
        found = {name: tolerance and obstacle_to(tolerance, job, name) for name in names}
        return cls(grid, {name: it for name, it in found.items() if it}, provenance())

    @classmethod
    def read(cls, path: Path) -> "Request":
        stored = read_json(path, ["grid", "provenance"])
        grid = stored["grid"] if "format" in stored else format_1.grid(stored["grid"])
        axes: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in grid.items()}
        obstacles = {name: Obstacle(**it) for name, it in stored.get("obstacles", {}).items()}
        return cls(Grid(**axes), obstacles, stored["provenance"], stored.get("format", 1))

    def write(self, path: Path) -> None:
        obstacles = {name: it._asdict() for name, it in self.obstacles.items()}
        write_json(path, self._asdict() | {"grid": asdict(self.grid), "obstacles": obstacles})

    @property
    def possible(self) -> Grid:
        """What is worth training."""
        names = tuple(name for name in self.grid.activations if name not in self.obstacles)
        return replace(self.grid, activations=names)


@dataclass(frozen=True)
class StoredJob:
    path: Path

    @classmethod
    def create(cls, folder: Path, job: Job, grid: Grid | None = None) -> "StoredJob":
        """Record that `grid` was asked of `job`. One that was asked nothing only serves another."""
        stored, problem = cls(folder / "jobs" / job.id), job.problem
        if not (data := folder / "data" / f"{problem.hash}.npz").exists():
            parts = {name: it for name in (*_SPLITS, "boundary") if (it := getattr(problem, name))}
            arrays = {f"{n}_{a}": getattr(parts[n], a) for n in parts for a in "xy"}
            write_arrays(
                data, arrays | ({} if problem.groups is None else {"groups": problem.groups})
            )
        if problem.function and not stored._landmarks.exists():
            write_arrays(stored._landmarks, problem.landmarks._asdict())
        if not (description := stored.path / "job.json").exists():
            write_json(description, _describe(job))
        if grid is not None and not stored._request(grid).exists():
            Request.of(job, grid).write(stored._request(grid))
        return stored

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def _landmarks(self) -> Path:
        return self.path / "landmarks.npz"

    def _request(self, grid: Grid) -> Path:
        return self.path / "requests" / f"{fingerprint([FORMAT, asdict(grid)])}.json"

    @cached_property
    def description(self) -> dict[str, Any]:
        return read_json(self.path / "job.json", ["created", "settings", "domain"])

    @property
    def is_table(self) -> bool:
        return self.description["domain"] is None

    @cached_property
    def settings(self) -> dict[str, Any]:
        stored = self.description["settings"]
        stored = stored if "format" in self.description else format_1.settings(stored)
        return stored | {k: v for k, v in later_defaults(stored).items() if k not in stored}

    @cached_property
    def problem(self) -> Problem:
        about, settings = self.description, self.settings
        path = self.path.parents[1] / "data" / f"{settings['data_hash']}.npz"
        data = read_arrays(path)
        train, val, test, boundary = (
            Samples(data[f"{name}_x"], data[f"{name}_y"]) if f"{name}_x" in data else None
            for name in (*_SPLITS, "boundary")
        )
        if not (train and val and test):
            raise UatError(f"{path} is damaged. Copy it again, or delete it and rerun the sweep.")
        x_logs, y_logs = (scaling.logs for scaling in self.scalings)
        has_landmarks, input_names = self._landmarks.exists(), tuple(about["input_names"])
        called_on = about.get("called_on")
        return Problem(
            train,
            val,
            test,
            input_names,
            tuple(about["output_names"]),
            {k: v for k, v in settings.items() if k.startswith(_OF_PROBLEM)},
            about["domain"] and Domain.from_settings(about["domain"], settings, input_names),
            tuple(about["notes"]),
            Formula.from_settings(settings) if "target.expr" in settings else None,
            Landmarks(**read_arrays(self._landmarks, Landmarks._fields)) if has_landmarks else None,
            tuple(about.get("time_inputs", ())),
            x_logs,
            y_logs,
            boundary,
            data.get("groups"),
            called_on and Domain.from_settings(called_on, settings, input_names),
        )

    def request(self, grid: Grid) -> Request:
        return Request.read(self._request(grid))

    def requests(self) -> list[Request]:
        found = map(Request.read, sorted(self.path.glob("requests/*.json")))
        return sorted(found, key=lambda request: request.provenance["time"])

    def grids(self) -> list[Grid]:
        return [request.possible for request in self.requests()]

    @property
    def calls(self) -> int:
        """The points at which all its runs evaluated a Python function that had no budget."""
        return sum(read_json(path, ["calls"])["calls"] for path in self.path.glob("calls/*.json"))

    def add_calls(self, count: int) -> None:
        write_json(self.path / "calls" / f"{uuid.uuid4().hex}.json", {"calls": count})

    def batches(self) -> list[Path]:
        return sorted(self.path.glob("batches/*.npz"))

    def save(self, networks: Sequence[Trained], device: str) -> None:
        write_batch(self.path / "batches" / f"{uuid.uuid4().hex}.npz", networks, device)

    def trained(self, batch: Path, index: int) -> Trained:
        about = self.description
        return read_network(batch, index, len(about["input_names"]), len(about["output_names"]))

    @property
    def scalings(self) -> tuple[Scaling, Scaling]:
        x, y = (Scaling(*map(np.array, self.description[f"{axis}_scaling"])) for axis in "xy")
        return x, y

    def network(self, trained: Trained) -> Any:
        about, (x, y) = self.description, self.scalings
        sizes = (len(x.scale), *trained.hidden, len(y.scale))
        parts = trained.params, sizes, trained.key.activation
        model = stored_model(self.settings, sizes[0], sizes[-1])
        network: Any = model.network(*parts, (x, y)) if model else ModuleNetwork(None, *parts, x, y)
        names = about["input_names"], about["output_names"]
        domain = about["domain"] or about.get("called_on")
        datasheet = Datasheet.of(self.settings, *names, domain, trained.errors)
        later: Any = {key: tuple(about.get(key, ())) for key in ("time_inputs", "error_scales")}
        network = replace(network, datasheet=datasheet._replace(**later))
        return Network.of(network) if isinstance(network, MlpNetwork) else network


def _describe(job: Job) -> dict[str, Any]:
    problem = job.problem
    return {
        "format": FORMAT,
        "created": datetime.now().timestamp(),
        "settings": job.settings,
        "input_names": problem.input_names,
        "output_names": problem.output_names,
        "time_inputs": problem.time_inputs,
        "error_scales": problem.measure.scales.tolist(),
        "domain": problem.domain,
        "called_on": problem.called_on,
        "training_points": len(job.data.training.x),
        "notes": problem.notes,
        "x_scaling": [array.tolist() for array in job.loss.x_scaling],
        "y_scaling": [array.tolist() for array in job.loss.y_scaling],
    }


def provenance() -> dict[str, Any]:
    return {"time": datetime.now(UTC).isoformat(timespec="microseconds"), **_software()}


@cache
def _software() -> dict[str, Any]:
    return {
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
        "commit": _commit(),
        "platform": platform.platform(),
    }


def _commit() -> str | None:
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        origin = loads(distribution("uat-sweep").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40"]
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    except FileNotFoundError:  # compute nodes often have no git
        return None
