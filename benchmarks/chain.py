"""How far a search could spread over cores: its total work over its longest chain."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

from benchmarks.accuracy import sweep
from benchmarks.bench import Bench, print_table
from uat.engine import train
from uat.engine.scheduler import Place, Ticket, Whole
from uat.search.base import FitRequest, Fork, Search, Shared

_CORES = (8, 32)


@dataclass
class Timeline:
    """Runs every step in turn, and works out when it would end with a core for each. Work that
    runs ahead counts only if it is needed."""

    dispatcher: Whole = field(init=False)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # of CPU time
    chain: float = 0
    _ended: dict[Shared[Any], tuple[Any, float]] = field(default_factory=dict)

    @property
    def work(self) -> float:
        return self.seconds["host"] + self.seconds["fits"]

    def _timed(self, kind: str, step: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
        start = time.thread_time()
        try:
            result = step(*arguments)
        except StopIteration as stop:
            result = stop
        self.seconds[kind] += (spent := time.thread_time() - start)
        return result, spent

    def run(self, search: Search[Any] | Shared[Any], now: float) -> tuple[Any, float]:
        """Its result, and when it ends."""
        if isinstance(search, Shared):
            if search not in self._ended:
                self._ended[search] = self.run(search.search, 0)  # all begin ahead
            result, end = self._ended[search]
            return result, max(end, now)
        replies = None
        while True:
            asked, spent = self._timed("host", search.send, replies)
            now += spent
            if isinstance(asked, StopIteration):
                return asked.value, now
            if isinstance(asked, Fork):
                ended = [self.run(it, now) for it in asked.searches]
            else:
                ended = list(self._fits(iter(asked), now))
            replies, now = [it for it, _ in ended], max([now, *(end for _, end in ended)])

    def _fits(self, requests: Iterator[FitRequest], now: float) -> Iterator[tuple[Any, float]]:
        while (made := self._timed("host", next, requests, None))[0]:
            now += made[1]
            fits: list[Any] = []
            [work] = self.dispatcher.add([Ticket(made[0], Place(), fits.append)])
            start = time.process_time()
            for later in work.run() or ():  # there are some if that only compiled
                self.seconds["compiling"] += time.process_time() - start
                start = time.process_time()
                later.run()
            self.seconds["fits"] += (spent := time.process_time() - start)
            yield fits[0], now + spent


@contextmanager
def in_turn() -> Iterator[Timeline]:
    """While this lasts, a timeline takes the scheduler's place."""
    timeline = Timeline()

    class InTurn:
        def __init__(self, dispatcher: Whole, workers: Executor, hosts: Executor) -> None:
            timeline.dispatcher, self._workers = dispatcher, workers

        def start(self, searches: Iterable[Search[None]], at_once: int) -> Future[None]:
            def run() -> None:
                timeline.chain += max(timeline.run(it, 0)[1] for it in searches)

            return self._workers.submit(run)

    with patch.object(train, "Scheduler", InTurn):
        yield timeline


def work_over_chain(bench: Bench) -> None:
    """On n cores a search takes no less than its work over n, or than its chain, and no more than
    their sum (Brent, 1974). Neither counts compiling, importing or drawing."""
    jobs: dict[str, tuple[dict[str, Any], float]] = {
        "The main job": ({"width": range(1, 100)}, 5),
        "`target=ripple_2d depth=2 width=1..20`": (
            {"target": "ripple_2d", "depth": 2, "width": range(1, 21)},
            4,
        ),
    }

    def rows() -> Iterator[list[str]]:
        for name, (options, goal) in jobs.items():
            with in_turn() as timeline:
                sweep(bench, device="cpu", **options)
            work, chain = timeline.work, timeline.chain
            spans = (f"{max(work / n, chain):.1f} to {work / n + chain:.1f} s" for n in _CORES)
            verdict = bench.goal(f"{goal}", work / chain >= goal)
            yield [name, f"{work:.1f} s", f"{chain:.1f} s", f"{work / chain:.1f}", *spans, verdict]

    predicted = (f"Predicted on {n} cores" for n in _CORES)
    print_table(("Job", "Work", "Longest chain", "Ratio", *predicted, "Goal"), rows())
