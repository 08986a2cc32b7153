"""One job from request to stored networks. JAX is loaded only once there is training to do."""

from pathlib import Path

from uat.core.checks import UatError, whole
from uat.core.grid import Grid
from uat.engine import costs
from uat.engine.placement import Placement
from uat.jobs.job import Job
from uat.results.ledger import FolderLedger
from uat.results.rows import stored_rows
from uat.results.store import StoredJob
from uat.solvers.settings import MAX_STEPS

MAX_NETWORK_BYTES = 64 * 10**9
MAX_SECOND_ORDER_PARAMETERS = 12_000
_FITS_ANYWHERE = 10**9  # bytes


def check_request(job: Job, grid: Grid) -> None:
    """Refuse what no machine can do."""
    width, optimizer = grid.widths[-1], job.recipe.optimizer
    parameters = job.parameters(width)
    if job.is_second_order and parameters > MAX_SECOND_ORDER_PARAMETERS:
        raise UatError(
            f"width={width} has {parameters:,} parameters, and the limit for optimizer="
            f"{optimizer.name} is {MAX_SECOND_ORDER_PARAMETERS:,}, as its memory grows with their "
            "square. Use a smaller width or optimizer=adam."
        )
    if (need := costs.memory(job, width)) > MAX_NETWORK_BYTES:
        raise UatError(
            f"width={width} takes about {need / 1e9:,.0f} GB of memory, and the limit is "
            f"{MAX_NETWORK_BYTES / 1e9:.0f} GB a network. Use a smaller width or fewer points."
        )
    if not job.recipe.model.is_bundled:
        for width in grid.widths:
            job.parameters(width)  # a module may refuse some widths
    if grid.tolerance and not (job.problem.is_table or job.problem.function):
        raise UatError(
            "tolerance needs the function itself, to search its whole domain, and this problem "
            "holds only its samples. Pass the function again."
        )
    steps = optimizer.total_steps(len(job.problem.train.x))
    whole("optimizer.epochs × batches", steps, 1, MAX_STEPS)


def check_here(job: Job, grid: Grid, placement: Placement) -> None:
    """Refuse what this machine cannot run. Only an unusual request has to wait for JAX."""
    if placement.device != "auto" or costs.memory(job, grid.widths[-1]) > _FITS_ANYWHERE:
        from uat.engine.train import check_device

        check_device(job, grid, placement)


def run_job(job: Job, grid: Grid, folder: Path, placement: Placement) -> None:
    """Train this shard's part of whatever `folder` lacks of the grid."""
    stored = StoredJob.create(folder, job, grid)
    grid = stored.request(grid).possible
    if job.recipe.objective.is_minimax and job.problem.function:
        _search_stored_errors(job, grid, stored)
    if len(grid):
        from uat.engine.train import training

        ledger = FolderLedger(stored, grid)
        with training(job, grid, ledger, placement) as (end, device):
            ledger.write_until(end, device)


def _search_stored_errors(job: Job, grid: Grid, stored: StoredJob) -> None:
    """Networks whose max error was taken at samples alone are measured again, to give answers."""
    rows = stored_rows(stored)
    rows = rows[(rows["max_error_at"] == "") & (rows["status"] != "diverged")]
    rows = rows[rows["activation"].isin(grid.activations)]
    for (batch, device), positions in rows.groupby(["batch", "device"])["position"]:
        old = [stored.trained(batch, position) for position in positions]
        stored.save([it._replace(errors=job.errors(stored.network(it))) for it in old], device)
