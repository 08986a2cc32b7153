"""A network that a search finds within the tolerance is proved before it can end its curve."""

import math
from typing import Any

from uat.core.grid import Grid
from uat.jobs.job import Job, Trained
from uat.models.errors import measure
from uat.problems.problem import Samples
from uat.proofs.prover import prove, why_unprovable
from uat.results.rows import Cutoff, keys_of, stored_rows
from uat.results.store import StoredJob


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
    network: Any = job.network(trained.key.activation, trained.hidden, trained.params)
    if why_unprovable(network, problem.function):
        return trained
    is_relative, errors = job.settings.get("error") == "relative", trained.errors
    proof = prove(
        network, problem.function, problem.domain, job.recipe.dtype, is_relative, tolerance
    )
    if proof.least > errors.max_error:
        worst = Samples(proof.at[None], problem.function(proof.at[None]))
        errors = measure(network, problem, thorough=True, suspects=worst)[0]
    # Below the error that was found, a bound says that the formula's own rounding is to blame.
    if errors.max_error <= proof.bound < math.inf and (proof.is_final or proof.bound <= tolerance):
        errors = errors._replace(max_error_bound=proof.bound)
    return trained._replace(errors=errors)
