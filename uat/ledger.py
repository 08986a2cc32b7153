"""What a job has finished, shared between the workers and the thread that writes to disk."""

import math
import queue
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any

from uat.core.checks import UatError
from uat.core.grid import Grid, Key
from uat.jobs.job import Job
from uat.jobs.trained import Trained
from uat.models.datasheet import Errors
from uat.models.params import hidden_text
from uat.problems.problem import Samples
from uat.results.files import read_json, write_json
from uat.results.rows import Cutoff, keys_of, stored_rows
from uat.results.store import StoredJob
from uat.verify.proofs.bisection import Proof
from uat.verify.proofs.prover import prove, why_unprovable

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


_WORTH_KEEPING = 1e6  # times the tolerance: a higher bound comes of 0/0, and tells nothing


def prove_stored(job: Job, grid: Grid, stored: StoredJob) -> None:
    """For networks that were trained for another tolerance, for none, or by an earlier release."""
    rows, cutoff = stored_rows(stored), Cutoff(grid, stored.is_table)
    rows = rows[rows["activation"].isin(grid.activations) & rows["lr"].isin(grid.lrs)]
    rows = rows.sort_values("budget")
    for key, row in zip(keys_of(rows), rows.itertuples(), strict=True):
        errors = row
        if cutoff.awaits_proof(key, row):
            old = stored.trained(row.batch, row.position)
            new = proved(job, old, cutoff.tolerance)
            if repr(errors := new.errors) != repr(old.errors):  # as text, so that NaN is itself
                stored.save([new], row.device)
        cutoff.note(key, errors)


def proved(job: Job, trained: Trained, tolerance: float) -> Trained:
    """With its bound, and with any worse point that the proof finds."""
    problem: Any = job.problem
    if problem.is_table:
        return trained
    network: Any = job.network(trained.key.activation, trained.hidden, trained.params)
    if cause := why_unprovable(network, problem.function):
        return trained._replace(errors=trained.errors._replace(why_unproved=cause))
    dtype, errors = job.recipe.dtype, trained.errors
    proof = prove(network, problem.function, problem.domain, dtype, problem.measure, tolerance)
    if proof.least > errors.max_error:
        worst = Samples(proof.at[None], problem.function(proof.at[None]))
        errors = job.scorer.errors(network, suspects=worst)
    if dtype == "float32":  # its max error has room for rounding, which the proof may not need
        proof = proof._replace(bound=max(proof.bound, errors.max_error))
    # The search can find more than the bound where the formula's own rounding is large.
    if errors.max_error <= proof.bound <= tolerance * (_WORTH_KEEPING if proof.is_final else 1):
        errors = errors._replace(max_error_bound=proof.bound)
    cause = ""
    if errors.max_error <= tolerance and not errors.max_error_bound <= tolerance:
        cause = _why_too_high(proof, errors)
    return trained._replace(errors=errors._replace(why_unproved=cause))


def _why_too_high(proof: Proof, errors: Errors) -> str:
    if not proof.is_final:
        return "interval arithmetic reached its limit on computation"
    if math.isfinite(errors.max_error_bound):
        return "worst-case rounding errors could exceed the tolerance"
    return "interval arithmetic cannot bound the formula tightly (it may divide 0 by 0)"


def check_own_code(job: Job, grid: Grid, path: Path) -> None:
    """Record what the code computes at each size, in the job's folder, and refuse a change."""
    for hidden in (
        dict.fromkeys(map(job.shapes.hidden, grid.budgets)) if job.own_code.fingerprints else ()
    ):
        record = path / "code" / f"{hidden_text(hidden)}.json"
        traces = job.own_code.traces(job.shapes.sizes(hidden))
        if traces and not record.exists():
            write_json(record, traces)
        for key in (key for key in traces if read_json(record, traces)[key] != traces[key]):
            raise UatError(
                f"{key}={job.settings[key]} has changed for hidden layers of "
                f"{hidden_text(hidden)} since this folder was trained. Use a new out folder."
            )
