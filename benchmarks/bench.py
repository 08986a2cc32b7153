"""Timed processes, and the tables that report them."""

import compileall
import json
import math
import os
import subprocess
import sys
import time
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from benchmarks import peers
from uat.problems.build import problem_from_python

ROOT = Path(__file__).parents[1]
COMMAND = "from uat.cli.main import main; raise SystemExit(main())"


class Timed(NamedTuple):
    seconds: float
    gigabytes: float  # the peak, of the process and its children together
    folder: Path
    started: float  # by the clock that dates files


class PeerRun(NamedTuple):
    seconds: float  # the whole process
    fit_seconds: float
    rmse: dict[int, float]


@dataclass
class Bench:
    scratch: Path
    full: bool
    data: Path | None = None  # a folder of tables
    missed: list[str] = field(default_factory=list)

    def new_folder(self) -> Path:
        return self.scratch / uuid.uuid4().hex

    def uat(
        self,
        *arguments: str,
        cache: Path | None = None,
        source: Path | None = None,
        limit: float = math.inf,
    ) -> Timed:
        """A whole command. The compilation cache is cold unless one is given. `source` holds
        another release of the package."""
        out, first = self.new_folder(), f"import sys; sys.path.insert(0, {str(source or ROOT)!r}); "
        compileall.compile_dir((source or ROOT) / "uat", quiet=1)  # as installing it would
        command = [sys.executable, "-c", first + COMMAND, *arguments, f"out={out}"]
        started = time.time()
        return Timed(*self.run(command, cache, limit), out, started)

    def peer(self, name: str, widths: Sequence[int], points: int, steps: int) -> PeerRun | None:
        """None if the peer is not installed. It gets the main target, scaled as uat scales it."""
        if not is_installed(name, peers.PEERS[name].module):
            return None
        problem, files = problem_from_python(points=points), self.new_folder()
        (x, y), (test_x, test_y) = problem.train, problem.test
        files.mkdir()
        np.savez(
            files / "data.npz",
            x=(x - x.mean()) / x.std(),
            y=(y - y.mean()) / y.std(),
            test_x=(test_x - x.mean()) / x.std(),
            test_y=(test_y - y.mean()) / y.std(),
        )
        arguments = map(str, (peers.__file__, name, files, steps, *widths))
        seconds, _ = self.run([sys.executable, "-P", *arguments])
        result = json.loads((files / "result.json").read_text())
        errors = dict(zip(widths, np.array(result["rmse"]) * y.std(), strict=True))
        return PeerRun(seconds, result["seconds"], errors)

    def run(
        self, command: list[str], cache: Path | None = None, limit: float = math.inf
    ) -> tuple[float, float]:
        """Its seconds and gigabytes. It is stopped after `limit` seconds."""
        environment = os.environ | {
            "JAX_COMPILATION_CACHE_DIR": str(cache or self.new_folder()),
            "KERAS_BACKEND": "jax",
            "WANDB_MODE": "offline",
            "WANDB_ERROR_REPORTING": "false",
        }
        log, peak, start = self.scratch / "log.txt", 0, time.perf_counter()
        with log.open("w") as output:
            process = psutil.Popen(command, env=environment, stdout=output, stderr=output)
            while process.poll() is None and time.perf_counter() - start < limit:
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(member.memory_info().rss for member in family))
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=0.5)
        if process.returncode is None:
            process.kill()
            process.wait()
        elif process.returncode:
            raise RuntimeError(f"{command} failed:\n{log.read_text()}")
        return time.perf_counter() - start, peak / 1e9

    def goal(self, text: str, met: bool | np.bool_) -> str:
        if not met:
            self.missed.append(text)
        return f"{text}: {'met' if met else 'MISSED'}"


def is_installed(name: str, module: str) -> bool:
    if not (found := find_spec(module) is not None):
        print(f"({name} is not installed: pip install '.[peers]')")
    return found


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Each row is printed as soon as it is measured."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
