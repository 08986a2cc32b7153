"""A search is a generator: it yields fit requests, is sent their fits, and knows no device."""

from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from uat.core.grid import Key
from uat.core.objectives import Objective
from uat.jobs.job import Job
from uat.jobs.trained import Trained
from uat.models.errors import AtSamples, Errors
from uat.models.params import Hidden, Params
from uat.problems.problem import Samples
from uat.solvers.base import DIVERGED, STATUSES, Fit, Fitting, Task

T = TypeVar("T")


class Method(Protocol):
    """Hashable: requests with equal methods can share a compiled program."""

    def fit(self, task: Task, params: Any) -> Fitting: ...


class FitRequest(NamedTuple):
    key: Key
    hidden: tuple[int, ...]
    start: Params
    method: Method
    objective: Objective
    steps: int
    goal: float | None = None  # a training MSE, in the user's units
    most_rows: int | None = None  # to train on, and to validate on
    more_rows: Samples | None = None  # scaled, for both
    extras: Any = ()  # for the task
    rows: np.ndarray | None = None  # the numbers of the only training rows that it sees


class Fork(NamedTuple):
    searches: Sequence["Search[Any]"]


# It is sent a fit for each request, or a result for each search of a fork. The requests may be
# lazy, so that the first are being fitted while the later ones are made.
Search = Generator[Iterable[FitRequest] | Fork, list[Any], T]


class Entrant(NamedTuple):
    """A start, or the fit that has come of it so far."""

    method: str
    hidden: Hidden
    fit: Fit

    @classmethod
    def start(cls, method: str, hidden: Hidden, params: Params) -> "Entrant":
        return cls(method, hidden, Fit(params))

    @property
    def params(self) -> Params:
        return self.fit.params

    @property
    def error(self) -> float:
        return self.fit.error

    def continued(self, leg: Fit) -> "Entrant":
        return self._replace(fit=self.fit.then(leg))


def together(searches: Sequence[Search[T]]) -> Search[list[T]]:
    """Side by side, so that their fits fill more cores or lanes."""
    return (yield Fork(searches))


class Ledger(Protocol):
    """What a job has finished."""

    def has(self, key: Key) -> bool:
        """Whether an earlier run stored this network."""

    def load(self, key: Key) -> Trained: ...

    def wants(self, key: Key) -> bool:
        """False once it is stored, or a smaller budget on its curve has met the tolerance."""

    def add(self, networks: Sequence[Trained]) -> None: ...

    def of(self, job: Job) -> "Ledger":
        """That of another job in the same folder, which this one builds on."""


def finished(
    job: Job,
    key: Key,
    hidden: tuple[int, ...],
    fit: Fit,
    method: str,
    known: AtSamples | None = None,
) -> Trained:
    """Measure the network as it will be saved."""
    network = job.network(key.activation, hidden, fit.params)
    errors = Errors() if fit.status == DIVERGED else job.errors(network, known)
    status = STATUSES[DIVERGED if np.isnan(errors.max_error) else fit.status]
    return Trained(key, fit.params, hidden, status, fit.steps, method, errors, fit.history)
