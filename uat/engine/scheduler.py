"""Runs searches side by side, and hands their fit requests to a dispatcher."""

import heapq
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count, islice
from operator import le
from typing import Any, NamedTuple

from uat.engine.calls import Call, Caller, ChunkCaller, Progress
from uat.engine.plan import Layout
from uat.jobs.job import Job
from uat.search.base import FitRequest, Fork, Search, Shared
from uat.solvers.base import Fit

_LEAST_FILL = 3 / 4  # of a call's lanes; else it takes fewer, and some fits wait
# A family keeps its bucket while that holds this share of its fits, and moves to one that holds so
# many. The widest fits are those of the curves ahead, which wait for the others.
_LEAST_HELD, _HELD = 1 / 4, 5 / 8


class Place(NamedTuple):
    """In the tree of searches. It does not depend on timing."""

    rank: tuple[int, ...] = ()  # the lowest goes first
    root: int = 0  # the number of the search that it serves
    is_wanted: Callable[[], bool] = lambda: True


class Work(NamedTuple):
    place: Place
    run: Callable[[], Iterable["Work"] | None]  # it may give calls that can start after it


class Ticket(NamedTuple):
    request: FitRequest
    place: Place
    reply: Callable[[Fit], None]


@dataclass
class _Wait:
    """A search that waits for its fits, or for the searches that it has forked."""

    search: Search[Any]
    place: Place
    end: Callable[[Any], None]  # takes its result
    replies: list[Any] = field(default_factory=list)
    missing: int = 1  # its replies, and one more until the last has been asked for


class Scheduler:
    """Searches run on the `hosts`, and calls on the `workers`, which may be one pool. A free thread
    takes the work of lowest rank, so work that runs ahead gets only idle ones.

    The dispatcher's `add` gives the calls that can start at once, and `when_idle` those for when
    every search waits.
    """

    def __init__(self, dispatcher: "Whole | InChunks", workers: Executor, hosts: Executor) -> None:
        self._dispatcher, self._workers, self._hosts = dispatcher, workers, hosts
        self._lock = threading.RLock()
        self._queues: dict[Executor, list[Any]] = {workers: [], hosts: []}
        self._arrivals = count()
        self._busy = 0  # calls and searches that run, or are about to
        self._open = 1  # searches that have been admitted and not ended, and one for the first
        self._done: Future[None] = Future()

    def start(self, searches: Iterable[Search[None]], at_once: int) -> Future[None]:
        self._searches = enumerate(searches)
        self._submit(self._hosts, Work(Place(), partial(self._admit, at_once)))
        return self._done

    def _admit(self, most: int) -> None:
        """In place of one that has ended."""
        with self._lock:
            for index, search in islice(self._searches, most):
                self._open += 1
                self._resume(_Wait(search, Place((0, index), index), lambda _: self._admit(1)))
            self._open -= 1
            if not self._open:
                self._done.set_result(None)

    def _resume(self, wait: _Wait, replies: Any = None) -> None:
        self._submit(self._hosts, Work(wait.place, partial(self._advance, wait, replies)))

    def _advance(self, wait: _Wait, replies: Any) -> None:
        try:
            asked = wait.search.send(replies)
        except StopIteration as stop:
            wait.end(stop.value)
            return
        if isinstance(asked, Fork):
            for shared in asked.ahead:
                self._begin(shared, wait.place.root)
            for branch in asked.searches:
                place, reply = self._expect(wait)
                if isinstance(branch, Shared):
                    self._begin(branch, place.root)
                    branch.result.add_done_callback(lambda it, reply=reply: reply(it.result()))  # type: ignore[misc]
                else:
                    self._resume(_Wait(branch, place, reply))
        else:
            tickets = (Ticket(request, *self._expect(wait)) for request in asked)
            self._start_calls(self._dispatcher.add(tickets))
        self._arrive(wait)

    def _begin(self, shared: Shared[Any], root: int) -> None:
        with self._lock:
            if not (shared.result.running() or shared.result.done()):
                shared.result.set_running_or_notify_cancel()
                place = Place((*shared.rank, root), root, shared.is_wanted)
                self._resume(_Wait(shared.search, place, shared.result.set_result))

    def _start_calls(self, calls: Iterable[Work]) -> None:
        for call in calls:
            self._submit(self._workers, call)

    def _expect(self, wait: _Wait) -> tuple[Place, Callable[[Any], None]]:
        """The place of one more thing to wait for, and what takes its reply."""
        with self._lock:
            index = len(wait.replies)
            wait.replies.append(None)
            wait.missing += 1
        return wait.place._replace(rank=(*wait.place.rank, index)), partial(
            self._reply, wait, index
        )

    def _reply(self, wait: _Wait, index: int, value: Any) -> None:
        wait.replies[index] = value
        self._arrive(wait)

    def _arrive(self, wait: _Wait) -> None:
        with self._lock:
            wait.missing -= 1
            if not wait.missing:
                self._resume(_Wait(wait.search, wait.place, wait.end), wait.replies)

    def _submit(self, pool: Executor, work: Work) -> None:
        with self._lock:
            if not self._done.done():
                self._busy += 1
                heapq.heappush(self._queues[pool], (work.place.rank, next(self._arrivals), work))
                pool.submit(self._run_first, self._queues[pool])

    def _run_first(self, queue: list[Any]) -> None:
        try:
            with self._lock:
                *_, (place, run) = heapq.heappop(queue)
            if place.is_wanted() and not self._done.done():
                self._start_calls(run() or ())
            with self._lock:
                self._busy -= 1
                if not self._busy:
                    self._start_calls(self._dispatcher.when_idle())
                assert self._busy or self._done.done(), "a search waits for work that was dropped"
        except BaseException as error:
            with suppress(InvalidStateError):  # the run has ended
                self._done.set_exception(error)


class Whole:
    """A call holds fits of one search, starts when it is full, and runs them to their ends."""

    def __init__(self, job: Job, layout: Layout) -> None:
        self._caller, self._layout = Caller(job), layout
        self._lock = threading.Lock()
        self._compiled: set[Call] = set()
        self._held: dict[Call, list[Work]] = defaultdict(list)

    def add(self, tickets: Iterable[Ticket]) -> Iterator[Work]:
        queues: dict[Call, list[Ticket]] = defaultdict(list)
        for ticket in tickets:
            queues[call := self._layout.call_for(ticket.request)].append(ticket)
            if len(queues[call]) == call.lanes:
                yield self._work(call, queues.pop(call))
        while queues:
            yield self._work(*queues.popitem())

    def when_idle(self) -> Iterable[Work]:
        return ()

    def _work(self, call: Call, tickets: list[Ticket]) -> Work:
        return Work(tickets[0].place, partial(self._run, call, tickets))

    def _run(self, call: Call, tickets: list[Ticket]) -> list[Work]:
        """While one thread compiles a program, its calls are held, and other threads work on."""
        requests = [ticket.request for ticket in tickets]
        if call in self._compiled:
            for ticket, fit in zip(tickets, self._caller(call, requests), strict=True):
                ticket.reply(fit)
            return []
        with self._lock:
            self._held[call].append(self._work(call, tickets))
            if len(self._held[call]) > 1:
                return []
        self._caller.compile(call, requests)
        with self._lock:
            self._compiled.add(call)
            return self._held.pop(call)


@dataclass(eq=False)
class _Entry:
    ticket: Ticket
    needs: Call  # the narrowest that holds it
    began_in: Call | None = None  # its carry has that one's shapes
    progress: Progress = field(default_factory=Progress)


class _Family:
    """Fits that differ in their buckets alone. They share one, or each bucket in play would take
    calls of its own."""

    def __init__(self) -> None:
        self.entries: list[_Entry] = []  # the oldest first
        self._shared: Call | None = None

    def queues(self) -> dict[Call, list[_Entry]]:
        """Those that can run, by call. Any that began in an earlier bucket come first."""
        needs = sorted((it.needs for it in self.entries), key=lambda call: call.program.sizes)
        shared = self._shared
        if not (
            shared and shared in needs and _holds(shared, needs[int(_LEAST_HELD * len(needs))])
        ):
            shared = self._shared = needs[int(_HELD * len(needs))]
        queues: dict[Call, list[_Entry]] = defaultdict(list)
        for entry in self.entries:
            if entry.began_in or _holds(shared, entry.needs):
                queues[entry.began_in or shared].append(entry)
        return dict(sorted(queues.items(), key=lambda queue: queue[0] == shared))


def _holds(call: Call, other: Call) -> bool:
    return all(map(le, other.program.sizes, call.program.sizes))


class InChunks:
    """When every search waits, each worker runs one chunk, of the fits of any searches.

    So the calls are full, and what shares one does not depend on timing.
    """

    def __init__(self, job: Job, layout: Layout, workers: int) -> None:
        self._caller, self._layout, self._workers = ChunkCaller(Caller(job)), layout, workers
        self._new: list[_Entry] = []
        self._families: dict[Call, _Family] = defaultdict(_Family)

    def add(self, tickets: Iterable[Ticket]) -> Iterable[Work]:
        self._new.extend([_Entry(it, self._layout.call_for(it.request)) for it in tickets])
        return ()

    def when_idle(self) -> Iterable[Work]:
        for entry in sorted(self._new, key=lambda it: it.ticket.place.rank):
            self._families[self._layout.family(entry.needs)].entries.append(entry)
        self._new.clear()
        for family in self._families.values():
            running = (it for it in family.entries if it.progress.fit is None)
            family.entries = [it for it in running if it.ticket.place.is_wanted()]
        fullest = sorted(self._families.values(), key=lambda it: -len(it.entries))
        chunks = chain.from_iterable(self._chunks(it) for it in fullest if it.entries)
        return list(islice(chunks, self._workers))

    def _chunks(self, family: _Family) -> Iterator[Work]:
        for call, entries in family.queues().items():
            counts = self._layout.lane_counts(call)
            while entries:
                full = (count for count in counts if _LEAST_FILL * count <= len(entries))
                lanes = max(full, default=counts[0])
                yield Work(Place(), partial(self._run, call, lanes, entries[:lanes]))
                entries = entries[lanes:]

    def _run(self, call: Call, lanes: int, entries: list[_Entry]) -> None:
        requests, before = [it.ticket.request for it in entries], [it.progress for it in entries]
        steps = self._layout.chunk_steps(requests[0])
        after = self._caller(call._replace(lanes=lanes), steps, requests, before)
        for entry, progress in zip(entries, after, strict=True):
            entry.began_in, entry.progress = call, progress
            if progress.fit:
                entry.ticket.reply(progress.fit)
