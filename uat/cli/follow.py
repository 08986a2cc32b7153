"""The launching process. It learns of progress only from the folder, wherever the jobs run."""

import glob
import os
import re
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from uat.cli.composer import as_yaml
from uat.cli.main import TRAINING_THREAD
from uat.core.checks import UatError
from uat.results.files import unique_name, write_text
from uat.results.results import Results
from uat.tracking.log import Uploader
from uat.tracking.settings import WandbSettings
from uat.views.terminal import progress

_SHORTEST_PAUSE, _LONGEST_IDLE_PAUSE = 0.5, 10.0  # seconds, so that progress still looks live
_IDLE_PAUSE_SHARE = 0.02  # of the time so far: a bar that much out of date looks the same
_PAUSE_PER_READ = 30  # so reading takes about 3% of one core, however large the folder
_CACHE_ERROR = r"Error (reading|writing) persistent compilation cache entry for '([^']*)'"


@contextmanager
def following(
    folder: Path, command: str, configs: Sequence[Any], wandb: WandbSettings
) -> Iterator["Follower"]:
    """Record a launch. If it is cut short, write the table and say how to resume."""
    record = folder / "launches" / unique_name()
    try:
        write_text(record / "command.txt", command + "\n")
        for index, config in enumerate(configs):
            text = as_yaml([config | {"out": str(folder)}])
            write_text(record / f"config_{index}.yaml", text)
        with Uploader(folder, wandb) as uploader:
            yield Follower(folder, record, uploader)
    except (UatError, OSError, KeyboardInterrupt) as error:
        with suppress(UatError, OSError, KeyboardInterrupt):
            _write_out(folder, record, lambda results: "")
        error.add_note(f"What has finished is kept. To resume:\n  {command}")
        raise


@dataclass(frozen=True)
class Follower:
    folder: Path
    record: Path  # this launch's own folder
    uploader: Uploader

    def follow(
        self,
        train: Callable[[], object],
        hidden: Callable[[], tuple[int, int]] = lambda: (0, 0),
    ) -> None:
        """Show progress until `train` returns. It has its own thread, so Ctrl-C acts at once.

        `hidden` counts the networks that are in no table: those that are done, and all.
        """
        outcome: Future[object] = Future()
        thread = threading.Thread(
            target=_settle, args=(outcome, train), name=TRAINING_THREAD, daemon=True
        )
        started, pause, uploaded = time.monotonic(), _SHORTEST_PAUSE, 0
        with progress() as show:
            thread.start()
            while not wait([outcome], pause).done:
                before = time.thread_time()  # not the clock, which counts waits for the trainer
                results = Results([self.folder])
                done, (hidden_done, hidden_total) = len(results.table), hidden()
                show(done + hidden_done, done + results.pending + hidden_total)
                if done > uploaded:
                    self.uploader.update()
                    uploaded = done
                pause = next_pause(time.thread_time() - before, time.monotonic() - started)
        thread.join()
        outcome.result()

    def finish(self, draw: Callable[[Results], str]) -> None:
        """Write the table and the views. Print the text of `draw`, and how the upload went."""

        def upload_and_draw(results: Results) -> str:
            self.uploader.update()
            return draw(results)

        results, text = _write_out(self.folder, self.record, upload_and_draw)
        print(text, flush=True)
        for line in self.uploader.finish(results):
            print(line)


def _write_out(folder: Path, record: Path, draw: Callable[[Results], str]) -> tuple[Results, str]:
    """Another launch may end meanwhile, and we may then have written over its fuller table. So
    each leaves a mark before it reads, and writes again if a mark appeared while it wrote."""
    (record / "ended").touch()
    seen = None
    while seen != (marks := set(folder.glob("launches/*/ended"))):
        seen, results = marks, Results([folder])
        results.write_table()
        text = draw(results)
    return results, text


def next_pause(read_seconds: float, seconds_so_far: float) -> float:
    """Long runs are read less often, to spare a cluster's file system."""
    patient = min(_IDLE_PAUSE_SHARE * seconds_so_far, _LONGEST_IDLE_PAUSE)
    return max(_SHORTEST_PAUSE, patient, _PAUSE_PER_READ * read_seconds)


def _settle(outcome: Future[object], work: Callable[[], object]) -> None:
    try:
        outcome.set_result(work())
    except BaseException as error:
        outcome.set_exception(error)


def use_compilation_cache() -> None:
    """Keep every compiled program for the next command: the one global JAX setting that we change.

    JAX neither writes an entry atomically nor ever replaces one, so an entry cut short by a kill
    or a full disk would warn and compile again for ever. Its warning names only the function, so
    all that function's entries are removed.
    """
    import jax

    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR", str(user_cache_path("uat") / "jax"))
    jax.config.update("jax_compilation_cache_dir", folder or None)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    show = warnings.showwarning

    def mend_or_show(message: Any, *details: Any, **more: Any) -> None:
        if not (error := re.match(_CACHE_ERROR, str(message))):
            show(message, *details, **more)
        elif error[1] == "reading":
            with suppress(OSError):
                for entry in Path(folder).glob(f"{glob.escape(error[2])}-*-cache"):
                    entry.unlink(missing_ok=True)

    warnings.filterwarnings("always", _CACHE_ERROR)
    warnings.showwarning = mend_or_show
