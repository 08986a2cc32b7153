"""What a job has finished, shared between the workers and the thread that writes to disk."""

import queue
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Any

from uat.core.grid import Grid, Key
from uat.jobs.job import Job
from uat.jobs.trained import Trained
from uat.results.proving import proved
from uat.results.rows import Cutoff, keys_of, stored_rows
from uat.results.store import StoredJob

_SAVE_PAUSE = 0.2  # seconds: quick fits then share files, which are slow to write and to read


class FolderLedger:
    """A `search.base.Ledger`."""

    def __init__(
        self, job: Job, stored: StoredJob, grid: Grid, writer: "FolderLedger | None" = None
    ) -> None:
        rows = stored_rows(stored)
        places = zip(rows["batch"], rows["position"], strict=True)
        self._stored, self._places = stored, dict(zip(keys_of(rows), places, strict=True))
        self._cutoff = Cutoff(grid, stored.is_table)
        self._cutoff.note_rows(rows)
        self._job, self._grid, self._writer = job, grid, writer or self
        self._events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self.closed = False

    def of(self, job: Job) -> "FolderLedger":
        stored = StoredJob.create(self._stored.path.parents[1], job)
        return FolderLedger(job, stored, replace(self._grid, tolerance=None), self._writer)

    def has(self, key: Key) -> bool:
        return key in self._places

    def load(self, key: Key) -> Trained:
        return self._stored.trained(*self._places[key])

    def wants(self, key: Key) -> bool:
        return self._cutoff.admits(key) and not self.has(key) and not self._writer.closed

    def add(self, networks: Sequence[Trained]) -> None:
        noted = []
        for network in sorted(networks, key=lambda it: it.key.budget):
            if self._cutoff.awaits_proof(network.key, network.errors):
                network = proved(self._job, network, self._cutoff.tolerance)
            with self._lock:
                self._cutoff.note(network.key, network.errors)
            noted.append(network)
        self._writer._events.put((self._stored, noted))

    def write_until(self, end: Future[None], device: str) -> None:
        """Save networks as they are added. Those that arrive close together share a batch file."""
        end.add_done_callback(lambda _: self._events.put(None))
        try:
            events: list[Any] = []
            while None not in events:
                events = [self._events.get()]
                events += [self._events.get() for _ in range(self._events.qsize())]
                batches: dict[StoredJob, list[Trained]] = defaultdict(list)
                for stored, networks in filter(None, events):
                    batches[stored] += networks
                for stored, networks in batches.items():
                    stored.save(networks, device)
                wait([end], _SAVE_PAUSE)
            end.result()
        finally:
            self.closed = True
