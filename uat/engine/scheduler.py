"""Runs searches side by side, and gathers their fit requests into calls."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from uat.engine.calls import Call
from uat.search.base import FitRequest, Fork, Search
from uat.solvers.base import Fit


@dataclass
class _Wait:
    """A search that waits for its fits, or for the searches that it has forked."""

    search: Search[Any]
    end: Callable[[Any], None]  # takes its result
    replies: list[Any] = field(default_factory=list)
    missing: int = 1  # its replies, and one more until the last has been asked for

    def expect(self) -> int:
        self.replies.append(None)
        self.missing += 1
        return len(self.replies) - 1


class _Ticket(NamedTuple):
    request: FitRequest
    wait: _Wait
    place: int


class Scheduler:
    """A call starts as soon as its lanes are full. One that is not waits, if the scheduler
    `gathers`, until no search can add to it; else it holds the requests of one search alone.

    Searches run on the `hosts`, and calls on the `workers`.
    """

    def __init__(
        self,
        call_for: Callable[[FitRequest], Call],
        run: Callable[[Call, Sequence[FitRequest]], list[Fit]],
        workers: Executor,
        hosts: Executor,
        gathers: bool,
    ) -> None:
        self._call_for, self._run, self._gathers = call_for, run, gathers
        self._workers, self._hosts = workers, hosts
        self._lock = threading.RLock()
        self._queues: dict[Call, list[_Ticket]] = defaultdict(list)
        self._busy = 0  # calls and searches that run, or are about to
        self._done: Future[None] = Future()

    def start(self, searches: Iterable[Search[None]], at_once: int) -> Future[None]:
        self._searches = iter(searches)
        self._submit(self._hosts, self._admit, at_once)
        return self._done

    def _admit(self, count: int) -> None:
        with self._lock:
            for search in islice(self._searches, count):
                self._submit(self._hosts, self._advance, search, lambda _: self._admit(1), None)

    def _advance(self, search: Search[Any], end: Callable[[Any], None], replies: Any) -> None:
        try:
            asked = search.send(replies)
        except StopIteration as stop:
            end(stop.value)
            return
        wait = _Wait(search, end)
        if isinstance(asked, Fork):
            with self._lock:
                for branch in asked.searches:
                    reply = partial(self._reply, wait, wait.expect())
                    self._submit(self._hosts, self._advance, branch, reply, None)
        else:
            self._enqueue(asked, wait)
        self._arrive(wait)

    def _enqueue(self, requests: Iterable[FitRequest], wait: _Wait) -> None:
        queues = self._queues if self._gathers else defaultdict(list)
        for request in requests:
            call = self._call_for(request)
            with self._lock:
                queues[call].append(_Ticket(request, wait, wait.expect()))
                if len(queues[call]) == call.lanes:
                    self._submit(self._workers, self._call, call, queues.pop(call))
        if not self._gathers:
            self._flush(queues)

    def _flush(self, queues: dict[Call, list[_Ticket]]) -> None:
        while queues:
            self._submit(self._workers, self._call, *queues.popitem())

    def _call(self, call: Call, tickets: list[_Ticket]) -> None:
        fits = self._run(call, [ticket.request for ticket in tickets])
        for (_, wait, place), fit in zip(tickets, fits, strict=True):
            self._reply(wait, place, fit)

    def _reply(self, wait: _Wait, place: int, value: Any) -> None:
        wait.replies[place] = value
        self._arrive(wait)

    def _arrive(self, wait: _Wait) -> None:
        with self._lock:
            wait.missing -= 1
            if not wait.missing:
                self._submit(self._hosts, self._advance, wait.search, wait.end, wait.replies)

    def _submit(self, pool: Executor, work: Callable[..., Any], *arguments: Any) -> None:
        def run() -> None:
            try:
                work(*arguments)
                with self._lock:
                    self._busy -= 1
                    if not self._busy:
                        self._flush(self._queues)
                    if not self._busy:
                        self._done.set_result(None)
            except BaseException as error:
                with suppress(InvalidStateError):  # an earlier error has ended the run
                    self._done.set_exception(error)

        with self._lock:
            self._busy += 1
            pool.submit(run)
