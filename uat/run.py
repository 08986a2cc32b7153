"""One job from request to stored networks. JAX is loaded only once there is training to do."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from uat.core.checks import UatError, whole
from uat.core.grid import Grid
from uat.engine import costs
from uat.engine.placement import Placement
from uat.jobs.job import Job
from uat.ledger import FolderLedger, check_own_code, prove_stored
from uat.problems.callables import OnArrays
from uat.results.rows import stored_rows
from uat.results.store import StoredJob
from uat.solvers.settings import MAX_STEPS

MAX_NETWORK_BYTES = 64 * 10**9
MAX_SECOND_ORDER_PARAMETERS = 12_000
_FITS_ANYWHERE = 10**9  # bytes


def checked_requests(requests: Sequence[tuple[Job, Grid]]) -> list[list[tuple[Job, Grid]]]:
    """What each comes to, less the budgets that hold no network. The command line and Python both
    come through here, before anything trains."""
    split = [
        [(replace(job, recipe=recipe), part) for recipe, part in job.recipe.split(grid)]
        for job, grid in requests
    ]
    _check_budgets([*chain(*split)])
    trimmed = ([(job, job.shapes.trimmed(grid)) for job, grid in parts] for parts in split)
    found = [[(job, grid) for job, grid in parts if grid.budgets] for parts in trimmed]
    for job, grid in chain(*found):
        _check_request(job, grid)
    return found


def _check_budgets(requests: Sequence[tuple[Job, Grid]]) -> None:
    """Refuse a sweep in which no budget of any job holds a network."""
    if requests and all(grid.budgets[-1] < job.shapes.least_budget for job, grid in requests):
        job, grid = min(requests, key=lambda request: request[0].shapes.least_budget)
        raise UatError(
            f"{job.recipe.axis}={grid.budgets[-1]} is too few for any network of this depth and "
            f"model. The smallest takes {job.recipe.axis}={job.shapes.least_budget}."
        )


def _check_request(job: Job, grid: Grid) -> None:
    """Refuse what no machine can do. The grid is a trimmed one."""
    job.own_code.fingerprints  # noqa: B018  # own code may fail on the job's shapes
    axis, optimizer, hidden = (
        job.recipe.axis,
        job.recipe.optimizer,
        job.shapes.hidden(grid.budgets[-1]),
    )
    largest, parameters = f"{axis}={grid.budgets[-1]}", job.shapes.parameters(hidden)
    if job.recipe.is_second_order and parameters > MAX_SECOND_ORDER_PARAMETERS:
        raise UatError(
            f"{largest} has {parameters:,} parameters to train, and the limit for optimizer="
            f"{optimizer.name} is {MAX_SECOND_ORDER_PARAMETERS:,}, as its memory grows with their "
            f"square. Lower {axis}, or use optimizer=adam."
        )
    if (need := costs.memory(job, hidden)) > MAX_NETWORK_BYTES:
        raise UatError(
            f"{largest} takes about {need / 1e9:,.0f} GB of memory, and the limit is "
            f"{MAX_NETWORK_BYTES / 1e9:.0f} GB a network. Lower {axis}, or use fewer points."
        )
    if not job.recipe.model.is_bundled:
        for budget in grid.budgets:
            job.shapes.parameters(job.shapes.hidden(budget))  # a module may refuse some widths
    if grid.tolerance and not (job.problem.is_table or job.problem.function):
        raise UatError(
            "tolerance needs the function itself, to search its whole domain, and this problem "
            "holds only its samples. Pass the function again."
        )
    if job.data.folds and getattr(optimizer, "patience", None):
        raise UatError(
            "optimizer.patience stops on validation rows, and with dataset.folds a network trains "
            "on them all. Leave one of the two out."
        )
    steps = optimizer.total_steps(len(job.data.training.x))
    whole("optimizer.epochs × batches", steps, 1, MAX_STEPS)


def start_devices(placement: Placement) -> None:
    """Before a user's function, activation or model can start JAX its own way."""
    if placement.device != "auto":
        from uat.engine.devices import find_devices

        find_devices(placement.device)


def check_here(job: Job, grid: Grid, placement: Placement) -> None:
    """Refuse what this machine cannot run. Only an unusual request has to wait for JAX."""
    need = costs.memory(job, job.shapes.hidden(grid.budgets[-1]))
    if placement.device != "auto" or need > _FITS_ANYWHERE:
        from uat.engine.train import check_device

        check_device(job, grid, placement)


def run_job(job: Job, grid: Grid, folder: Path, placement: Placement) -> None:
    """Train this shard's part of whatever `folder` lacks of the grid."""
    stored, function = StoredJob.create(folder, job, grid), job.problem.function
    try:
        _train_missing(job, grid, stored, placement)
    finally:
        if isinstance(function, OnArrays) and function.calls:
            stored.add_calls(function.calls)
            function.calls = 0


def _train_missing(job: Job, grid: Grid, stored: StoredJob, placement: Placement) -> None:
    check_own_code(job, grid, stored.path)
    grid = stored.request(grid).possible
    if job.recipe.objective.is_minimax and job.problem.function:
        _search_stored_errors(job, grid, stored)
        prove_stored(job, grid, stored)
    if len(grid):
        from uat.engine.train import training

        ledger = FolderLedger(job, stored, grid)
        with training(job, grid, ledger, placement) as (end, device):
            ledger.write_until(end, device)


def _search_stored_errors(job: Job, grid: Grid, stored: StoredJob) -> None:
    """Networks whose max error was taken at samples alone are measured again, to give answers."""
    rows = stored_rows(stored)
    rows = rows[(rows["max_error_at"] == "") & (rows["status"] != "diverged")]
    rows = rows[rows["activation"].isin(grid.activations)]
    for (batch, device), positions in rows.groupby(["batch", "device"])["position"]:
        old = [stored.trained(batch, position) for position in positions]
        stored.save(
            [it._replace(errors=job.scorer.errors(stored.network(it))) for it in old], device
        )
