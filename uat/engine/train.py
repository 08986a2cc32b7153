"""Trains the networks that a job still lacks, on every device."""

from collections.abc import Callable
from itertools import repeat
from typing import Any

from uat.core.checks import UatError
from uat.core.grid import Grid, Key
from uat.engine import costs, plan
from uat.engine.batches import Batches
from uat.engine.chains import Chain
from uat.engine.devices import cores, find_devices, memory_of, workers
from uat.engine.job import Job
from uat.engine.recipe import Best
from uat.results.ledger import Ledger
from uat.results.store import StoredJob


def check_device(job: Job, grid: Grid, device: str) -> None:
    """Refuse a missing GPU, or a network that this machine cannot hold."""
    memory, need = memory_of(find_devices(device)[0]), costs.memory(job, grid.widths[-1])
    if need > memory:
        raise UatError(
            f"width={grid.widths[-1]} takes about {need / 1e9:.0f} GB, and the limit on this "
            f"device is {memory / 1e9:.0f} GB. Use a smaller width, fewer points or optimizer=adam."
        )


def train(job: Job, grid: Grid, stored: StoredJob, device: str, shard: int, shards: int) -> None:
    check_device(job, grid, device)
    devices = find_devices(device)
    is_gpu = devices[0].platform != "cpu"
    memory, need = memory_of(devices[0]), costs.memory(job, grid.widths[-1])
    count = len(devices) if is_gpu else min(max(cores(), len(devices)), memory // need)
    hardware = plan.Hardware(is_gpu, memory if is_gpu else memory // count)
    ledger, batches, optimizer = Ledger(stored, grid), Batches(job), job.recipe.optimizer
    # A chain's thread mostly waits for its fits, so it must not take a worker's place.
    with workers(devices, count) as pool, workers(devices, max(count, cores()) + 1) as hosts:
        if isinstance(optimizer, Best):
            firsts = [Key(name, 0.0, 1, seed) for name in grid.activations for seed in grid.seeds]

            def climb(first: Key) -> None:
                Chain(batches, first, hardware, pool).climb(grid.widths, ledger)

            tasks = [hosts.submit(climb, first) for first in firsts[shard::shards]]
        else:
            # A GPU has one worker, which would take far longer to measure a chunk than to train it.
            each: Callable[..., Any] = hosts.map if hardware.is_gpu else map

            def run(chunk: plan.Chunk) -> None:
                if keys := tuple(filter(ledger.wants, chunk.keys)):
                    outcomes = batches.train_once(chunk._replace(keys=keys))
                    ledger.add(list(each(batches.finish, keys, outcomes, repeat(optimizer.name))))

            chunks = plan.chunks(job, plan.shard_of(job, grid, shard, shards), hardware, count)
            order = plan.programs_first(chunks) if grid.tolerance is None else chunks
            tasks = [pool.submit(run, chunk) for chunk in order]
        ledger.write_until_done(tasks, devices[0].device_kind)
