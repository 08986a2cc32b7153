"""A Python process that works beside the command. The two exchange pickles through its pipes."""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import PIPE, Popen
from typing import IO, Any

import psutil

Helper = Popen[bytes]

# Rarer collections, as they take a tenth of the time of its imports.
_START = "import gc; gc.set_threshold(200_000); from {} import main; main()"


@contextmanager
def helper(module: str, environment: Any = os.environ, log: Any = None) -> Iterator[Helper]:
    """Runs the module's `main`, and ends it whatever it is doing. `log` takes its errors."""
    process = Popen(
        [sys.executable, "-P", "-c", _START.format(module)],
        stdin=PIPE,
        stdout=PIPE,
        stderr=log,
        env={**environment, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},  # this very uat
        start_new_session=True,  # no terminal to prompt on, and Ctrl-C is ours to handle
    )
    try:
        yield process
    finally:
        if process.poll() is None:
            kill_tree(process.pid)
        with suppress(BrokenPipeError), process:  # closes its pipes, and waits
            pass


def send(pipe: IO[bytes] | None, message: Any) -> None:
    """If the other side has ended, `receive` will show it."""
    assert pipe
    with suppress(OSError):
        pickle.dump(message, pipe)
        pipe.flush()


def receive(pipe: IO[bytes] | None) -> Any:
    """Raises an EOFError if the other side has ended."""
    assert pipe
    try:
        return pickle.load(pipe)
    except pickle.UnpicklingError as error:
        raise EOFError from error


def kill_tree(pid: int) -> None:
    """Also those of its children that lead a process group of their own."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in (*root.children(recursive=True), root):
            with suppress(psutil.NoSuchProcess):
                process.kill()
