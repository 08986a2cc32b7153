"""Cross-validation: a fit for each fold gives the errors that choose, and a last one, on all their
rows, is the network that is saved. They come in the order of `Job.parts`."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.jobs.trained import Trained
from uat.models.errors import (
    AtSamples,
    Errors,
    misses_at,
    rms_and_max_error,
    root_mean_square,
    standard_error,
)
from uat.search.base import Entrant, finished
from uat.solvers.base import DIVERGED


def out_of_fold(
    job: Job, key: Key, entrants: Sequence[Entrant]
) -> Float[np.ndarray, "rows outputs"]:
    """At each row, the miss of the fit that did not see it. NaN where that diverged."""
    folds = job.folds
    assert folds
    misses = np.full_like(folds.rows.y, np.nan)
    for fold, (_, hidden, fit) in enumerate(entrants[:-1]):
        if fit.status != DIVERGED:
            network, rows = job.network(key.activation, hidden, fit.params), folds.held_out(fold)
            misses[folds.of_row == fold] = misses_at(network, job.problem, rows, job.measured_dtype)
    return misses


def training_misses(job: Job, key: Key, entrant: Entrant) -> Float[np.ndarray, "rows outputs"]:
    network = job.network(key.activation, entrant.hidden, entrant.params)
    return misses_at(network, job.problem, job.training, job.measured_dtype)


def best_fitting(job: Job, key: Key, entrants: Sequence[Entrant]) -> Entrant:
    """On the rows that they train on."""
    if len(entrants) == 1:
        return entrants[0]
    return min(entrants, key=lambda it: job.error_of(training_misses(job, key, it)))


def finished_parts(
    job: Job, key: Key, entrants: Sequence[Entrant], known: AtSamples | None = None
) -> Trained:
    method, hidden, fit = entrants[-1]
    trained = finished(job, key, hidden, fit, method, known)
    if not job.folds:
        return trained
    # It has trained on every row that it was validated on.
    trained = trained._replace(history=trained.history * [1, 1, np.nan])
    misses = out_of_fold(job, key, entrants)
    if trained.status == "diverged" or not np.isfinite(misses).all():
        return trained._replace(status="diverged", errors=Errors())
    network = job.network(key.activation, hidden, fit.params)
    train, largest = rms_and_max_error(network, job.problem, job.folds.rows, job.measured_dtype)
    row_errors = np.hypot.reduce(np.abs(misses), axis=1) / np.sqrt(misses.shape[1])
    errors = trained.errors._replace(
        train_rmse=train,
        val_rmse=root_mean_square(misses),
        val_rmse_se=standard_error(row_errors),
        # A verdict is on the saved network, so it may not miss these rows by more either.
        val_max_error=max(float(np.abs(misses).max()), largest),
    )
    return trained._replace(errors=errors, row_errors=row_errors)
