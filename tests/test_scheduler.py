"""Searches side by side: what runs once, what runs first, and what is dropped."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import uat
from uat.engine import train
from uat.engine.scheduler import Scheduler
from uat.search.base import Fork, Shared, together


class NoFits:
    def when_idle(self):
        return ()


def run(*searches):
    with ThreadPoolExecutor(1) as pool:
        Scheduler(NoFits(), pool, pool).start(searches, 1).result(10)


def noting(log, name, rank, is_wanted=lambda: True):
    def search():
        log.append(name)
        yield Fork([])
        return name

    return Shared(search(), (rank,), is_wanted)


def test_a_shared_search_runs_once_for_all_who_wait_for_it():
    log = []
    shared = noting(log, "shared", 1)

    def root():
        log.append((yield from together([shared, shared])) + (yield from together([shared])))

    run(root())
    assert log == ["shared", ["shared"] * 3]


def test_work_that_runs_ahead_waits_for_what_is_needed_and_ends_with_the_run():
    log = []
    first, second, late = (noting(log, name, rank) for rank, name in enumerate("abc", 1))

    def root():
        yield Fork([], [late, second, noting(log, "unwanted", 1, lambda: False), first])
        yield from together([second])

    run(root())
    assert log == ["a", "b"]


def test_waiting_for_dropped_work_is_an_error_and_no_hang():
    def root():
        yield from together([noting([], "unwanted", 1, lambda: False)])

    with pytest.raises(AssertionError, match="dropped"):
        run(root())


@pytest.mark.parametrize("options", [{"tolerance": 1e-3}, {"depth": 2, "width": "1..4"}])
def test_a_curve_does_not_depend_on_the_number_of_cores(monkeypatch, options):
    options = {"points": 64, "effort": 0.3, "width": "1..8", "report": False} | options
    errors = []
    for count in 1, 6:
        monkeypatch.setattr(train, "cores", lambda count=count: count)
        errors.append(uat.sweep("exp(-x)*cos(5*x)", **options).table["test_rmse"])
    np.testing.assert_array_equal(*errors)


def test_a_deep_curve_that_is_exact_asks_no_more_of_its_shallower_one():
    options = {"points": 32, "effort": 0.2, "depth": 2, "parameters": "6..24", "report": False}
    errors = uat.sweep("tanh(3*tanh(2*x)+1)", **options).table["max_error"]
    assert len(errors) == 19 and errors.max() < 1e-12
