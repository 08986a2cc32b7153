"""A network that a search finds within the tolerance is proved before it can end its curve."""

from typing import Any

from uat.core.grid import Grid
from uat.jobs.job import Job
from uat.jobs.trained import Trained
from uat.models.errors import measure
from uat.problems.problem import Samples
from uat.proofs.prover import prove, why_unprovable
from uat.results.rows import Cutoff, keys_of, stored_rows
from uat.results.store import StoredJob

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
    network: Any = job.network(trained.key.activation, trained.hidden, trained.params)
    if why_unprovable(network, problem.function):
        return trained
    dtype, errors = job.recipe.dtype, trained.errors
    proof = prove(network, problem.function, problem.domain, dtype, problem.is_relative, tolerance)
    if proof.least > errors.max_error:
        worst = Samples(proof.at[None], problem.function(proof.at[None]))
        errors = measure(network, problem, thorough=True, suspects=worst, dtype=dtype)[0]
    if dtype == "float32":  # its max error has room for rounding, which the proof may not need
        proof = proof._replace(bound=max(proof.bound, errors.max_error))
    # The search can find more than the bound where the formula's own rounding is large.
    if errors.max_error <= proof.bound <= tolerance * (_WORTH_KEEPING if proof.is_final else 1):
        errors = errors._replace(max_error_bound=proof.bound)
    return trained._replace(errors=errors)
