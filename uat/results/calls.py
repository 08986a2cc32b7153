"""What a folder remembers of a Python function, so that it is called no more than it must be."""

import sys
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from uat.jobs.ids import fingerprint
from uat.problems.costly import Call
from uat.problems.problem import Problem
from uat.problems.settings import SAMPLING_KEY
from uat.results import store
from uat.results.files import read_json, write_json


class FolderMemory:
    """A `problems.build.Memory`. The folder is made only once there is something to write."""

    def __init__(self, out: str | Path | None) -> None:
        self._out = out

    @cached_property
    def folder(self) -> Path:
        return store.prepare(self._out)

    def recall(self, problem: Problem) -> Problem | None:
        """A stored problem with the same samples and settings, and the outcome of its searches."""
        if self._out is None or not store.is_sweep(folder := Path(self._out).expanduser()):
            return None
        settings = problem.settings | {"data_hash": problem.hash}
        wanted = {it for it in settings.items() if it[0] not in ("target", SAMPLING_KEY)}
        alike = (it.problem for it in store.stored_jobs(folder) if it.settings.items() >= wanted)
        return next((it for it in alike if it.stored_landmarks), None)

    def log(self, settings: dict[str, Any]) -> "StoredCalls":
        if self._out is None:  # else an interrupt would leave them where nobody looks
            print(f"Values are kept in {self.folder}. To go on, give it as out.", file=sys.stderr)
        return StoredCalls(self.folder / "calls" / fingerprint(settings))


class StoredCalls:
    """A `problems.costly.CallLog`, with a file for each call."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        paths = takewhile(Path.exists, map(self._path, count()))
        self.calls = [Call(**read_json(path, Call._fields)) for path in paths]

    def add(self, call: Call) -> None:
        write_json(self._path(len(self.calls)), call._asdict())
        self.calls.append(call)

    def _path(self, number: int) -> Path:
        return self._folder / f"{number}.json"
