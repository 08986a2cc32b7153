"""A sweep from its configs to its end: check everything, make the folder, train and follow."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from uat.cli.compilation_cache import use_compilation_cache
from uat.cli.follow import following
from uat.cli.hydra_settings import launcher_of
from uat.cli.jobs import Composed
from uat.cli.plans import Plan, checked_plans
from uat.cli.schemas import Running
from uat.cli.workload import forecast, hidden_progress
from uat.engine.placement import Placement
from uat.results import store
from uat.results.results import Results
from uat.run import check_here, run_job


def launch(
    composed: Composed, command: Callable[[Path], str], draw: Callable[[Results], str]
) -> None:
    running, plans = Running.checked(composed.jobs[0]), checked_plans(composed.jobs)
    is_here = launcher_of(composed.config) is None
    if not is_here:
        from uat.cli.cluster import Cluster

        cluster = Cluster(composed, plans, running.placement, composed.jobs[0]["shards"])
    else:
        for plan in plans:
            check_here(plan.job, plan.grid, running.placement)

    folder = store.prepare(running.out)
    configs = [plan.config for plan in plans]
    with following(folder, command(folder), configs, running.wandb) as follower:
        for plan in plans:
            store.StoredJob.create(folder, plan.job, plan.grid)
        hidden = partial(hidden_progress, plans, folder)
        if is_here:
            if sentence := forecast(plans, folder, running.device):
                print(sentence, file=sys.stderr)
            use_compilation_cache()
            follower.follow(partial(_train_here, plans, folder, running.placement), hidden)
        else:
            with cluster.tasks(folder, follower.record) as run_tasks:
                follower.follow(run_tasks, hidden)
        follower.finish(draw)


def _train_here(plans: list[Plan], folder: Path, placement: Placement) -> None:
    """A job already uses the whole machine, so nothing is gained by shards."""
    for plan in plans:
        run_job(plan.job, plan.grid, folder, placement)
