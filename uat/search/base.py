"""A search is a generator: it yields fit requests, is sent their fits, and knows no device."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from uat.core.grid import Key
from uat.core.objectives import Objective
from uat.jobs.job import Job
from uat.jobs.losses import Residuals
from uat.jobs.trained import Trained
from uat.models.activations import traits
from uat.models.datasheet import Errors
from uat.models.params import Hidden, Params
from uat.problems.problem import Samples
from uat.solvers.base import DIVERGED, STATUSES, Fit, Fitting, Task
from uat.verify.errors import AtSamples, rms_and_max_error, root_mean_square, standard_error

T = TypeVar("T")
NO_SLOPE = "no_slope"  # the status of a fit in which no gradient reached the hidden layers


class Method(Protocol):
    """Hashable: requests with equal methods can share a compiled program."""

    def fit(self, task: Task, params: Any) -> Fitting: ...


class FitRequest(NamedTuple):
    key: Key
    hidden: Hidden
    start: Params
    method: Method
    objective: Objective
    steps: int
    goal: float | None = None  # a training MSE, in the user's units
    most_rows: int | None = None  # to train on, and to validate on
    more_rows: Samples | None = None  # scaled, for both
    extras: Any = ()  # for the task
    rows: np.ndarray | None = None  # the numbers of the only training rows that it sees
    weights: np.ndarray | None = None  # of each row's squared error, with the `more_rows`


@dataclass(eq=False)
class Shared(Generic[T]):
    """A search that runs once, however many wait for it. It is dropped when it is not wanted."""

    search: "Search[T]"
    rank: tuple[int, ...]  # the lowest goes first
    is_wanted: Callable[[], bool]
    result: Future[T] = field(default_factory=Future)


class Fork(NamedTuple):
    searches: Sequence["Search[Any] | Shared[Any]"]
    ahead: Sequence[Shared[Any]] = ()  # these begin too, but are not waited for


# It is sent a fit for each request, or a result for each search of a fork. The requests may be
# lazy, so that the first are being fitted while the later ones are made.
Search = Generator[Iterable[FitRequest] | Fork, list[Any], T]


class Candidate(NamedTuple):
    """A start, or the fit that has come of it so far."""

    method: str
    hidden: Hidden
    fit: Fit
    ridge: float = 0  # in standard deviations from the usual strength, as none suits all targets

    @classmethod
    def start(cls, method: str, hidden: Hidden, params: Params) -> "Candidate":
        return cls(method, hidden, Fit(params))

    @property
    def params(self) -> Params:
        return self.fit.params

    @property
    def error(self) -> float:
        return self.fit.error

    def continued(self, later: Fit) -> "Candidate":
        return self._replace(fit=self.fit.then(later))


def together(searches: Sequence[Search[T] | Shared[T]]) -> Search[list[T]]:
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


def finished(job: Job, key: Key, candidate: Candidate, known: AtSamples | None = None) -> Trained:
    """Measure the network as it will be saved."""
    method, hidden, fit, _ = candidate
    network = job.network(key.activation, hidden, fit.params)
    errors = Errors() if fit.status == DIVERGED else job.scorer.errors(network, known)
    status = STATUSES[DIVERGED if np.isnan(errors.max_error) else fit.status]
    is_stuck = not (traits(key.activation).has_slope or job.recipe.model.is_fixed)
    if status != STATUSES[DIVERGED] and is_stuck and method != "stairs":
        status = NO_SLOPE
    history = fit.history.copy()
    # A search may end by going back to its best step. With `patience`, the rise is there to see.
    is_final = fit.status != DIVERGED and not getattr(job.recipe.optimizer, "patience", None)
    if is_final and job.scorer.is_of_values:
        history[-1:, 1:] = errors.train_rmse, errors.val_rmse
    return Trained(key, fit.params, hidden, status, fit.steps, method, errors, history)


# Cross-validation: a fit for each fold gives the errors that choose, and a last one, on all their
# rows, is the network that is saved. They come in the order of `Job.parts`.


def out_of_fold(job: Job, key: Key, candidates: Sequence[Candidate]) -> Residuals:
    """At each row, the residual of the fit that did not see it. NaN where that diverged."""
    folds = job.data.folds
    assert folds
    residuals = np.full_like(folds.rows.y, np.nan)
    for fold, (_, hidden, fit, _) in enumerate(candidates[:-1]):
        if fit.status != DIVERGED:
            network, rows = job.network(key.activation, hidden, fit.params), folds.held_out(fold)
            residuals[folds.of_row == fold] = job.loss.residuals(network, rows)
    return residuals


def training_residuals(job: Job, key: Key, candidate: Candidate) -> Residuals:
    network = job.network(key.activation, candidate.hidden, candidate.params)
    return job.loss.residuals(network, job.data.training)


def best_fitting(job: Job, key: Key, candidates: Sequence[Candidate]) -> Candidate:
    """On the rows that they train on."""
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda it: job.scorer.error_of(training_residuals(job, key, it)))


def finished_parts(
    job: Job, key: Key, candidates: Sequence[Candidate], known: AtSamples | None = None
) -> Trained:
    trained = finished(job, key, candidates[-1], known)
    if not job.data.folds:
        return trained
    # It has trained on every row that it was validated on.
    trained = trained._replace(history=trained.history * [1, 1, np.nan])
    residuals = out_of_fold(job, key, candidates)
    if trained.status == "diverged" or not np.isfinite(residuals).all():
        return trained._replace(status="diverged", errors=Errors())
    network, rows = job.network(key.activation, trained.hidden, trained.params), job.data.folds.rows
    train, largest = rms_and_max_error(network, job.problem, rows, job.recipe.measured_dtype)
    trained.history[-1:, 1] = train
    row_errors = np.hypot.reduce(np.abs(residuals), axis=1) / np.sqrt(residuals.shape[1])
    errors = trained.errors._replace(
        train_rmse=train,
        val_rmse=root_mean_square(residuals),
        val_rmse_se=standard_error(row_errors, groups=job.problem.groups),
        # A verdict is on the saved network, so it may not be further from these rows either.
        val_max_error=max(float(np.abs(residuals).max()), largest),
    )
    return trained._replace(errors=errors, row_errors=row_errors)
