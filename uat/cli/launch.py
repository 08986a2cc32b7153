"""A sweep from its configs to its end: check everything, make the folder, train and follow."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from uat.cli.arguments import checked_out
from uat.cli.compilation_cache import use_compilation_cache
from uat.cli.follow import following
from uat.cli.overrides import MAX_JOBS, Composed
from uat.cli.requests import Request, checked_requests
from uat.core.checks import choice, whole
from uat.engine.placement import DEVICES
from uat.results import store
from uat.results.results import Results
from uat.run import check_here, run_job
from uat.tracking.settings import WandbSettings
from uat.views.terminal import print_summary


def launch(composed: Composed, command: Callable[[Path], str]) -> None:
    shared = composed.jobs[0]
    device = choice("device", shared["device"], DEVICES)
    shards = whole("shards", shared["shards"], 1, MAX_JOBS)
    wandb, out = WandbSettings(**shared["wandb"]), checked_out(shared["out"])
    requests = checked_requests(composed.jobs)
    is_here = composed.hydra.hydra.runtime.choices["hydra/launcher"] == "basic"
    if not is_here:
        from uat.cli.cluster import Cluster

        cluster = Cluster(composed, requests, device, shards)
    else:
        for request in requests:
            check_here(request.job, request.grid, device)

    folder = store.prepare(out)
    configs = [request.config for request in requests]
    with following(folder, command(folder), configs, wandb) as follower:
        for request in requests:
            store.StoredJob.create(folder, request.job, request.grid)
        if is_here:
            use_compilation_cache()
            follower.follow(partial(_train_here, requests, folder, device))
        else:
            with cluster.tasks(folder, follower.record) as run_tasks:
                follower.follow(run_tasks)
        follower.finish(_draw, print_summary)


def _train_here(requests: list[Request], folder: Path, device: str) -> None:
    """A job already uses the whole machine, so nothing is gained by shards."""
    for request in requests:
        run_job(request.job, request.grid, folder, device)


def _draw(results: Results) -> None:
    from uat.views.folder import write_views  # matplotlib is slow to import

    write_views(results, results.folder)
