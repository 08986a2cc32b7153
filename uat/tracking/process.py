"""The W&B client, in a process of its own.

The client retries for ever, prints, and hooks the interpreter's exit. Apart, it starts while the
networks train, writes to a log file, and can be ended whatever it is waiting for.
"""

import math
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from uat.tracking.messages import Reply

# These would make our runs part of someone else's W&B service, sweep or run.
_FOREIGN = (
    "SERVICE",
    "SWEEP_ID",
    "LAUNCH",
    "RESUME",
    "RESUME_FROM",
    "FORK_FROM",
    "CONFIG_PATHS",
    "SWEEP_PARAM_PATH",
)


class WandbError(Exception):
    """The reason, as a phrase."""


def kill_tree(pid: int) -> None:
    """The client's service leads a process group of its own, so it is found as a child."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in (*root.children(recursive=True), root):
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Worker:
    def __init__(self, folder: Path) -> None:
        self.deadline = math.inf  # on the monotonic clock: no answer is awaited beyond it
        self._scratch = tempfile.TemporaryDirectory(prefix="uat-", ignore_cleanup_errors=True)
        self._replies: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        foreign = {f"WANDB_{name}" for name in _FOREIGN}
        environment = {name: value for name, value in os.environ.items() if name not in foreign}
        environment |= {
            "TMPDIR": self._scratch.name,
            "WANDB_CACHE_DIR": self._scratch.name,
            "WANDB_DATA_DIR": str(folder / "wandb"),
            "WANDB_DOCKER": "",  # or it asks Kubernetes for the image's name
            "WANDB_ERROR_REPORTING": "false",
        }
        environment.setdefault("WANDB_X_FILE_STREAM_TRANSMIT_INTERVAL", "5")  # whole seconds
        with (folder / "wandb" / "client.log").open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "uat.tracking.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                start_new_session=True,  # no terminal to prompt on, and Ctrl-C is ours to handle
            )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, message: Any, patience: float) -> str:
        """Wait for the answer, for as long as there is progress every `patience` seconds."""
        with suppress(BrokenPipeError):  # the listener says why
            pickle.dump(message, self._input)
            self._input.flush()
        while True:
            wait = min(patience, self.deadline - time.monotonic())
            try:
                reply = self._replies.get(timeout=max(wait, 0))
            except queue.Empty:
                raise WandbError("no answer in time") from None
            if reply.kind == "failed":
                raise WandbError(reply.text)
            if reply.kind == "done":
                return reply.text

    def close(self) -> None:
        if self._process.poll() is None:
            kill_tree(self._process.pid)
        self._process.wait()
        with suppress(BrokenPipeError):
            self._input.close()
        self._scratch.cleanup()

    def _listen(self) -> None:
        with self._output, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._replies.put(pickle.load(self._output))
        self._replies.put(Reply("failed", "its client stopped; see wandb/client.log"))
