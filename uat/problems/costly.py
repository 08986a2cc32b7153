"""A function under a budget of calls: where it is evaluated, and the table that comes of that.

Each point follows from the values before it and not from the budget, so a sweep that was stopped,
or that gets more calls, comes to the same points as one that ran through.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from uat.core.checks import UatError, whole
from uat.problems.callables import AtPoint
from uat.problems.domain import Domain
from uat.problems.problem import Problem, Samples, place_text
from uat.problems.sampled import output_names
from uat.problems.settings import FOLDS_KEY, MAX_MAGNITUDE, Tabular

CALLS_KEY = "dataset.calls"
_FEWEST_CALLS, _MOST_CALLS = 10, 100_000
_SPREAD = 10  # points for each input before any is chosen by a fit (Loeppky et al., 2009)
_GROWTH = 3  # a round adds one point for each so many
_MOST_CHOSEN = 2000  # later points are spread out again, as a fit costs the cube of their number
_CANDIDATES = 1024
_BERTH = 4  # times the volume around one up to a call that worked, which must hold no failure
_TESTED = 10  # one point in so many, which no fit chooses or sees
_FOLDS = 10
_CHECKS, _SAME = 6, 1e-7  # stored points that are evaluated again, and the share that may differ
_BROKEN = 16  # failures in a row, which are no longer put down to their points


class Call(NamedTuple):
    x: list[float]
    y: list[float]  # empty if it failed
    failure: str = ""


class CallLog(Protocol):
    """The calls of one function that a folder holds."""

    calls: list[Call]

    def add(self, call: Call) -> None: ...


class Budget(NamedTuple):
    calls: int
    table: Tabular

    @classmethod
    def checked(cls, calls: Any, folds: Any, seed: Any) -> "Budget":
        given = {k: v for k, v in {"folds": folds, "seed": seed}.items() if v is not None}
        table = Tabular("calls", test_fraction=1 / _TESTED, **given)
        return cls(whole("calls", calls, _FEWEST_CALLS, _MOST_CALLS), table)


def costly_problem(
    function: AtPoint,
    domain: Domain,
    budget: Budget,
    log: CallLog,
    names: tuple[str, ...],
    settings: dict[str, Any],
    notes: tuple[str, ...],
) -> Problem:
    most, table = budget
    _check_unchanged(function, log.calls, names)
    failed: list[Call] = []  # they are stored once the function is seen to work elsewhere
    points = _design(domain, lambda: log.calls + failed, table.seed)
    for point in islice(points, max(most - len(log.calls), 0)):
        failed.append(call := _call(function, point, log.calls))
        if len(failed) == _BROKEN and call.failure:
            break
        while failed and not call.failure:
            log.add(failed.pop(0))
    calls = (log.calls + failed)[:most]
    numbers = np.flatnonzero([not it.failure for it in calls])
    is_test = _is_test(numbers)
    if len(failed) == _BROKEN or not is_test.any() or (~is_test).sum() < _FEWEST_CALLS // 2:
        raise UatError(
            f"{function.subject} {_failures(calls, names)}. Fix it, or exclude such points "
            f"with domain= or region=. The {len(numbers):,} values so far are stored."
        )
    for call in failed:
        log.add(call)

    x, y = (np.array([calls[i][part] for i in numbers]) for part in (0, 1))
    is_val = ~is_test & (np.cumsum(~is_test) % round(1 / table.val_fraction) == 0)
    train, val, test = (Samples(x[it], y[it]) for it in (~is_test & ~is_val, is_val, is_test))
    if table.folds == "auto" and most <= _MOST_CHOSEN:  # every value is worth training on
        table = replace(table, folds=min(_FOLDS, (~is_test).sum()))
    settings = settings | {"dataset": table.name, CALLS_KEY: most, FOLDS_KEY: table.folds}
    for key in ("val_fraction", "test_fraction", "seed", "split"):
        settings[f"dataset.{key}"] = getattr(table, key)
    notes += (
        f"The target was called at {most:,} points, and errors are known only at those. "
        f"{len(test.x):,} of them were held out for the test errors.",
    )
    notes += (f"The target {_failures(calls, names)}. Those are left out.",) * (len(x) < most)
    outputs = output_names(names, y.shape[1])
    return Problem(train, val, test, names, outputs, settings, None, notes, called_on=domain)


def _failures(calls: list[Call], names: tuple[str, ...]) -> str:
    failed = [it for it in calls if it.failure]
    if not failed:
        return ""
    last = f"{place_text(names, failed[-1].x):.200} ({failed[-1].failure})"
    return f"failed at {len(failed):,} of {len(calls):,} points, last at {last}"


def _call(function: AtPoint, x: list[float], earlier: list[Call]) -> Call:
    outputs = next((len(it.y) for it in earlier if it.y), None)
    try:
        y = function(np.array(x))
    except Exception as error:
        return Call(x, [], f"{type(error).__name__}: {error!s:.200}")
    if not (np.abs(y) < MAX_MAGNITUDE).all() or outputs not in (None, len(y)):
        return Call(x, [], f"it gave {', '.join(map(str, y)):.200}")
    return Call(x, y.tolist())


def _check_unchanged(function: AtPoint, calls: list[Call], names: tuple[str, ...]) -> None:
    known = [it for it in calls if not it.failure]
    for old in known[:_CHECKS]:  # the first are spread out
        new, sizes = _call(function, old.x, known), np.abs([it.y for it in known]).max(axis=0)
        if new.failure or (np.abs(np.subtract(new.y, old.y)) > _SAME * sizes).any():
            raise UatError(
                f"{function.subject} is not the function whose values this folder holds: at "
                f"{place_text(names, old.x):.200} it gave {old.y!s:.200}, and now "
                f"{new.failure or new.y!s:.200}. For a new function, choose another out folder."
            )


def _is_test(numbers: Any) -> Any:
    return numbers % _TESTED == _TESTED // 2


def _design(domain: Domain, so_far: Callable[[], list[Call]], seed: int) -> Iterator[list[float]]:
    """The points that follow the calls `so_far()`. Each must be among those before the next is
    asked for."""
    start, end = 0, _SPREAD * len(domain)
    while True:
        if len(so_far()) < end:
            numbers = np.arange(start, end)
            is_test, x = _is_test(numbers), domain.sobol(end, np.random.default_rng([seed, 0]))
            tests = domain.sobol(end // _TESTED + 1, np.random.default_rng([seed, 1]))
            x = np.where(is_test[:, None], tests[numbers // _TESTED], x[start:])
            if 0 < start < _MOST_CHOSEN:
                rng = np.random.default_rng([seed, start])
                chosen = _least_sure(domain, so_far()[:start], (~is_test).sum(), rng)
                x[np.flatnonzero(~is_test)[: len(chosen)]] = chosen
            yield from x[len(so_far()) - start :].tolist()
        start, end = end, end + end // _GROWTH


def _least_sure(
    domain: Domain, calls: list[Call], count: int, rng: np.random.Generator
) -> np.ndarray:
    """At most so many points, each clearly nearer to a call that worked than to one that failed."""
    from scipy.spatial.distance import cdist  # SciPy is slow to import

    from uat.problems.kriging import Kriging

    x = domain.shares(np.array([it.x for it in calls]))
    works, points = np.array([not it.failure for it in calls]), domain.sobol(_CANDIDATES, rng)
    distances = cdist(domain.shares(points), x)
    good, bad = (distances.min(axis=1, where=it, initial=np.inf) for it in (works, ~works))
    points = points[bad > good * _BERTH ** (1 / len(domain))]
    rows = np.flatnonzero(works & ~_is_test(np.arange(len(calls))))
    fits = [Kriging(x[rows], y) for y in np.transpose([calls[i].y for i in rows]) if np.ptp(y)]
    if not (fits and len(points)):
        return points[:0]
    return points[max(fits, key=lambda it: it.error).least_sure(domain.shares(points), count)]
