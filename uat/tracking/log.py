"""Sends a sweep's folder to Weights & Biases. Nothing here raises into a sweep or holds it up."""

import math
import os
import shlex
import shutil
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from uat.analysis.wording import short_path
from uat.core.checks import UatError
from uat.results.results import Results
from uat.tracking.connection import Connection
from uat.tracking.content import attachments
from uat.tracking.process import WandbError
from uat.tracking.settings import DEFAULT_PROJECT, WandbSettings

# In seconds.
LAST_CALL = 60.0  # for the whole upload after a sweep's last result; publish has no such limit
RETRY_AFTER = 60.0  # a failure, since each new attempt starts the client again
LIVE_PAUSE = 1.0  # between updates, which take time from training
LOCK_WAIT = 5.0  # for another command that is logging the same folder
_POLL = 0.05  # short enough that no one notices it at exit


class Uploader:
    """Make one before training, so that W&B starts meanwhile. As a context manager, it leaves no
    process behind even if `finish` is never reached."""

    def __init__(self, folder: Path, settings: WandbSettings) -> None:
        self._folder, self._settings = folder.absolute(), settings
        self._off = settings.mode == "disabled" or (
            settings.mode == "auto" and os.environ.get("WANDB_MODE") == "disabled"
        )
        self._lock = _lock(self._folder)
        self._connection: Connection | None = None
        self._latest: Results | None = None
        self._trouble, self._retry_at = "", -math.inf
        self._shared = False  # with another command, whose results may be newer than ours
        self._stop = threading.Event()
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        while self._follower.is_alive():
            if connection := self._connection:
                connection.close()  # wakes the follower if it is waiting for an answer
            self._follower.join(_POLL)
        self._disconnect()
        self._lock.release()

    def update(self, results: Results) -> None:
        """Never blocks. Of several snapshots in quick succession, only the last is sent."""
        self._latest = results

    def finish(self, results: Results) -> list[str]:
        """Call it after the figures and the report are written. Returns the lines to print."""
        with self:
            if self._off or not results.curves:
                return []
            later = _publish_command(self._folder, self._settings)
            try:
                return self._finish(results, later)
            except Timeout:
                return [f"W&B: another command is logging this folder. To update it later: {later}"]
            except Exception as error:
                return [f"W&B: nothing is lost, but logging failed ({error}). To retry: {later}"]

    def _finish(self, results: Results, later: str) -> list[str]:
        deadline = time.monotonic() + LAST_CALL
        self._stop.set()
        if connection := self._connection:
            connection.limit(deadline)
        self._follower.join()
        self._lock.acquire(timeout=LOCK_WAIT)
        results = Results([self._folder]) if self._shared else results
        extras = attachments(results, self._settings.weights, views_are_fresh=True)

        if time.monotonic() >= self._retry_at:
            try:
                connection = self._connect()
                if connection.mode() == "disabled":
                    return []
                connection.limit(deadline)
                if url := connection.finish(results, extras):
                    return [f"W&B: {url}"]
                why = " (not logged in)" if self._settings.mode == "online" else ""
                return self._offline_lines(f"W&B: saved offline{why}.", later)
            except WandbError as error:
                self._give_up(error)
        with closing(Connection(self._folder, replace(self._settings, mode="offline"))) as offline:
            offline.finish(results, extras)
        return self._offline_lines(f"W&B: upload failed ({self._trouble}); saved offline.", later)

    def _offline_lines(self, reason: str, later: str) -> list[str]:
        sync = shlex.join([_program("wandb"), "sync", short_path(self._folder / "wandb")])
        return [reason, f"  To upload: {sync}", f"  Or, with a dashboard: {later}"]

    def _follow(self) -> None:
        sent = None
        while not self._off:
            try:
                if time.monotonic() >= self._retry_at:
                    self._lock.acquire(timeout=0)
                    connection = self._connect()
                    connection.mode()
                    results = self._latest
                    if results and results is not sent and not self._stop.is_set():
                        connection.update(results)
                        sent = results
            except Timeout:
                self._shared = True
            except Exception as error:
                self._give_up(error)
            if self._stop.wait(LIVE_PAUSE):
                return

    def _connect(self) -> Connection:
        self._connection = self._connection or Connection(self._folder, self._settings)
        return self._connection

    def _give_up(self, error: Exception) -> None:
        self._trouble, self._retry_at = str(error), time.monotonic() + RETRY_AFTER
        self._disconnect()

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()


def publish(folder: Path, settings: WandbSettings) -> list[str]:
    """Upload a folder and save its dashboard. Returns the lines to print."""
    folder = folder.expanduser().absolute()
    if settings.mode not in ("auto", "online"):
        raise UatError(f"wandb.mode={settings.mode} cannot publish. Leave it out.")
    results = Results([folder])
    if not results.curves:
        raise UatError(f"{folder} holds no finished network yet. Run the sweep again.")
    try:
        with (
            _lock(folder).acquire(timeout=0),
            closing(Connection(folder, replace(settings, mode="online"))) as connection,
        ):
            if connection.mode() != "online":
                raise UatError("W&B has no key here. Run `wandb login`, or set WANDB_API_KEY.")
            extras = attachments(results, settings.weights, views_are_fresh=False)
            url = connection.finish(results, extras, dashboard=True)
    except Timeout:
        raise UatError(f"Another command is logging {folder}. Publish when it ends.") from None
    except OSError as error:
        raise UatError(f"{folder} cannot be written: {error.strerror}. Publish a copy.") from error
    except WandbError as error:
        raise UatError(f"The upload to W&B failed: {error}. Nothing is lost; try again.") from error
    note = f"Networks still to train, and so not published: {results.pending:,}."
    return [f"W&B dashboard: {url}", *([note] if results.pending else [])]


def _lock(folder: Path) -> FileLock:
    """Two commands may share a folder, but a run takes one writer."""
    return FileLock(folder / "wandb" / "lock", thread_local=False)


def _publish_command(folder: Path, settings: WandbSettings) -> str:
    options = {
        "project": settings.project != DEFAULT_PROJECT and settings.project,
        "entity": settings.entity,
        "weights": settings.weights and "true",
    }
    overrides = [f"wandb.{key}={value}" for key, value in options.items() if value]
    return shlex.join([_program("uat"), "publish", short_path(folder), *overrides])


def _program(name: str) -> str:
    """An environment that was never activated has its commands beside its Python."""
    return name if shutil.which(name) else str(Path(sys.executable).with_name(name))
