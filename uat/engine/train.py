"""Trains the networks that a job still lacks, on every device."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from typing import Any

from uat.core.checks import UatError
from uat.core.grid import Grid, Key
from uat.engine import costs, plan
from uat.engine.devices import cores, find_devices, memory_of, workers
from uat.engine.measuring import Measurer
from uat.engine.placement import Placement
from uat.engine.scheduler import InChunks, Scheduler, Whole
from uat.jobs.job import Job
from uat.search.base import Ledger, Search, finished_parts
from uat.search.single import Finish, single_fits


def check_device(job: Job, grid: Grid, placement: Placement) -> None:
    """Refuse a missing GPU, or networks that this machine cannot hold."""
    memory = memory_of(find_devices(placement.device)[0])
    axis, budget = job.recipe.axis, grid.budgets[-1]
    if (need := costs.memory(job, job.shapes.hidden(budget))) > memory:
        raise UatError(
            f"{axis}={budget} takes about {need / 1e9:.0f} GB, and the limit on this "
            f"device is {memory / 1e9:.0f} GB. Lower {axis}, or use fewer points or optimizer=adam."
        )


@contextmanager
def training(
    job: Job, grid: Grid, ledger: Ledger, placement: Placement
) -> Iterator[tuple[Future[None], str]]:
    """While this lasts, networks are trained and added to the ledger. Gives the end of that, and
    the kind of device."""
    check_device(job, grid, placement)
    shard, shards = placement.shard, placement.shards

    def searches(layout: plan.Layout, finish: Finish) -> Iterable[Search[None]]:
        if not job.recipe.optimizer.is_search:
            batches = layout.batches(programs_first=grid.tolerance is None)
            return (single_fits(job, keys, ledger, finish) for keys in batches)
        if job.recipe.model.is_fixed:
            from uat.search.features import solved

            rising = sorted(plan.shard_of(job, grid, shard, shards), key=lambda key: key.budget)
            return (solved(job, key, ledger) for key in rising)
        from uat.search.ladder import climbs  # SciPy is slow to import, and gradients need none

        firsts = [Key(name, 0.0, 1, seed) for name in grid.activations for seed in grid.seeds]
        if job.data.folds:
            from uat.search.cross_validation import cross_validated  # and this needs yet more of it

            return (cross_validated(job, it, grid.budgets, ledger) for it in firsts[shard::shards])
        return (
            it for key in firsts[shard::shards] for it in climbs(job, key, grid.budgets, ledger)
        )

    keys = list(grid) if job.recipe.optimizer.is_search else plan.shard_of(job, grid, shard, shards)
    with scheduled(job, keys, placement, searches) as running:
        yield running


def hardware_of(devices: list[Any], need: int) -> tuple[plan.Hardware, int]:
    """With the number of workers, for networks that take up to `need` bytes."""
    memory = memory_of(devices[0])
    if devices[0].platform != "cpu":
        return plan.Hardware(True, memory), len(devices)
    count = max(1, min(max(cores(), len(devices)), memory // need))
    return plan.Hardware(False, memory // count), count


@contextmanager
def scheduled(
    job: Job,
    keys: Sequence[Key],
    placement: Placement,
    searches: Callable[..., Iterable[Search[None]]],
) -> Iterator[tuple[Future[None], str]]:
    """`searches(layout, finish)` makes those to run. `keys` are the networks that they are for."""
    devices = find_devices(placement.device)
    largest = job.shapes.hidden(max((key.budget for key in keys), default=job.shapes.least_budget))
    hardware, count = hardware_of(devices, costs.memory(job, largest))
    layout = plan.Layout(job, keys, hardware, count, placement.lanes)
    if job.recipe.is_second_order:
        import_module("scipy.linalg")  # JAX's LAPACK, so that the workers can limit its threads
    with ExitStack() as pools:
        hosts = pool = pools.enter_context(workers(devices, count))
        finish: Finish = partial(map, partial(finished_parts, job))
        if hardware.is_gpu:  # the cores work beside it
            hosts = pools.enter_context(workers(devices, max(count, cores()) + 1))
            measurers = pools.enter_context(workers(devices, cores()))
            finish = Measurer(job, layout, hardware.memory, pool, measurers)
        calls = InChunks(job, layout, count) if layout.has_chunks else Whole(job, layout)
        scheduler = Scheduler(calls, pool, hosts)
        end = scheduler.start(searches(layout, finish), layout.searches_at_once)
        yield end, devices[0].device_kind
