"""One attempt to log a folder: a worker, what it has been sent, and how long it may take."""

from dataclasses import replace
from pathlib import Path

from uat.results.results import Results
from uat.tracking.content import CurveLogs, group_of
from uat.tracking.messages import Attachments, Finish, Session
from uat.tracking.process import Worker
from uat.tracking.settings import WandbSettings

PATIENCE = 20.0  # seconds, with a server that makes no progress
INIT_TIMEOUT = 15.0  # shorter, so that the client can say why a run did not open
_LOCAL_PATIENCE = 120.0  # for work that needs no server, on however slow a file system
_SLOWEST_UPLOAD = 200_000  # bytes a second: large attachments add to the waits


class Connection:
    def __init__(self, folder: Path, settings: WandbSettings) -> None:
        self._worker, self._logs = Worker(folder), CurveLogs()
        self._session = Session(
            folder, settings.mode, settings.project, settings.entity, INIT_TIMEOUT
        )
        self._mode = ""

    def mode(self) -> str:
        """online, offline or disabled. The first call waits for the client to start."""
        self._mode = self._mode or self._worker.ask(self._session, _LOCAL_PATIENCE)
        return self._mode

    def limit(self, deadline: float) -> None:
        if self._mode == "online":
            self._worker.deadline = deadline

    def update(self, results: Results) -> None:
        if self.mode() != "disabled" and results.curves:
            self._worker.ask(self._logs.changed(results, final=False), self._patience)

    def finish(self, results: Results, extras: Attachments, dashboard: bool = False) -> str:
        """Returns the address of the group or the dashboard, or nothing when offline."""
        logs = {log.curve: log for log in self._logs.changed(results, final=True)}
        first = logs.pop(results.curves[0].id)
        self._worker.ask(list(logs.values()), self._patience)
        allowance = extras.size / _SLOWEST_UPLOAD
        self._worker.deadline += allowance
        self._worker.ask([replace(first, attachments=extras)], self._patience + allowance)
        finish = Finish(group_of(results.folder), dashboard, list(extras.figures))
        return self._worker.ask(finish, self._patience)

    def close(self) -> None:
        self._worker.close()

    @property
    def _patience(self) -> float:
        return PATIENCE if self.mode() == "online" else _LOCAL_PATIENCE
