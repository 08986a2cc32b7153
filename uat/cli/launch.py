"""Running a sweep or a study: check everything, make the folder, train and follow."""

import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from uat.analysis.findings import stored_findings
from uat.analysis.wording import count
from uat.cli.arguments import command_line
from uat.cli.composer import Composed, launcher_of
from uat.cli.follow import following, use_compilation_cache
from uat.cli.plans import Plan, checked_plans
from uat.cli.schemas import Node, Running
from uat.core.checks import UatError, duration
from uat.core.grid import Key
from uat.engine import costs
from uat.engine.placement import Placement
from uat.jobs.job import Job
from uat.results import store
from uat.results.results import Results
from uat.results.rows import asked_keys, keys_of, stored_rows
from uat.results.store import StoredJob
from uat.run import check_here, run_job
from uat.studies import run_study
from uat.studies.study import Study
from uat.views.terminal import as_text, terminal_look

_LONG = 60  # seconds: a shorter wait needs no warning


def launch(composed: Composed, arguments: list[str], draw: Callable[[Results], str]) -> None:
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
    command = command_line("sweep", arguments, folder)
    with following(folder, command, configs, running.wandb) as follower:
        for plan in plans:
            StoredJob.create(folder, plan.job, plan.grid)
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


def launch_study(study: Study, settings: Node, running: Running, arguments: list[str]) -> None:
    is_new = running.out is None or not Path(running.out).expanduser().exists()
    folder = store.prepare(running.out)
    command = command_line("study", arguments, folder)
    run = partial(run_study, study.module, settings, folder, running.device, running.lanes)
    try:
        with following(folder, command, [settings], running.wandb) as follower:
            use_compilation_cache()
            follower.follow(run)
            follower.finish(_findings_text)
    except UatError as error:
        # A study may refuse a setting only as it begins, when the folder is already made.
        if is_new and not store.stored_jobs(folder):
            shutil.rmtree(folder)
            raise UatError(str(error)) from None
        raise


def _findings_text(results: Results) -> str:
    findings = as_text(results, stored_findings(results.folder), look=terminal_look())
    return f"{findings}\n\nThe report is {results.folder / 'report.html'}"


def _train_here(plans: list[Plan], folder: Path, placement: Placement) -> None:
    """A job already uses the whole machine, so nothing is gained by shards."""
    for plan in plans:
        run_job(plan.job, plan.grid, folder, placement)


class _Planned(NamedTuple):
    job: Job
    key: Key
    is_asked: bool
    is_stored: bool


def _networks_of(plans: Sequence[Plan], folder: Path) -> list[_Planned]:
    """Each once, though several jobs may build on it."""
    wanted: dict[tuple[str, Key], tuple[Job, bool]] = {}
    for plan in plans:
        for job, key, is_asked in _trained_for(plan, folder):
            if is_asked or (job.id, key) not in wanted:
                wanted[job.id, key] = job, is_asked
    ids = {job_id for job_id, _ in wanted}
    stored = {it: set(keys_of(stored_rows(StoredJob(folder / "jobs" / it)))) for it in ids}
    return [
        _Planned(job, key, is_asked, key in stored[job_id])
        for (job_id, key), (job, is_asked) in wanted.items()
    ]


def _trained_for(plan: Plan, folder: Path) -> Iterator[tuple[Job, Key, bool]]:
    stored, tops = StoredJob(folder / "jobs" / plan.job.id), defaultdict[Key, int](int)
    for key in asked_keys(stored.request(plan.grid), stored_rows(stored), stored.is_table):
        yield plan.job, key, True
        series = key._replace(budget=0)
        tops[series] = max(tops[series], key.budget)
    for series, top in tops.items():
        for job, budgets in costs.rungs_up_to(plan.job, top):
            yield from ((job, series._replace(budget=budget), False) for budget in budgets)


def hidden_progress(plans: Sequence[Plan], folder: Path) -> tuple[int, int]:
    """Of the networks that no table will show, those that are done and all."""
    searches = [plan for plan in plans if plan.job.recipe.optimizer.is_search]
    hidden = [it.is_stored for it in _networks_of(searches, folder) if not it.is_asked]
    return sum(hidden), len(hidden)


def forecast(plans: Sequence[Plan], folder: Path, device: str) -> str:
    """A sentence if what is left would take long on this machine's cores, and else nothing."""
    missing = [it for it in _networks_of(plans, folder) if not it.is_stored]
    sizes = Counter((it.job, it.key.budget) for it in missing)
    if (seconds := sum(n * costs.seconds(*size) for size, n in sizes.items())) < _LONG:
        return ""
    from uat.engine.devices import cores, find_devices  # JAX is slow to import

    seconds /= min(cores(), len(missing))
    if seconds < _LONG or find_devices(device)[0].platform != "cpu":
        return ""
    text = f"Training {count(len(missing), 'network')} may take roughly {duration(seconds)}"
    if any(plan.grid.tolerance for plan in plans):
        text += ", or less if the tolerance is met early"
    if hidden := sum(not it.is_asked for it in missing):
        return f"{text}. Of these, {hidden:,} are smaller ones that the search builds on."
    return f"{text}."
