"""What a sweep's plans have left to train, the networks that `best` builds on included."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from uat.analysis.wording import count
from uat.cli.plans import Plan
from uat.core.grid import Key
from uat.engine import durations
from uat.jobs.job import Job
from uat.results.rows import asked_keys, keys_of, stored_rows
from uat.results.store import StoredJob

_LONG = 60  # seconds: a shorter wait needs no warning


class Network(NamedTuple):
    job: Job
    key: Key
    is_asked: bool
    is_stored: bool


def networks_of(plans: Sequence[Plan], folder: Path) -> list[Network]:
    """Each once, though several jobs may build on it."""
    wanted: dict[tuple[str, Key], tuple[Job, bool]] = {}
    for plan in plans:
        for job, key, is_asked in _trained_for(plan, folder):
            if is_asked or (job.id, key) not in wanted:
                wanted[job.id, key] = job, is_asked
    ids = {job_id for job_id, _ in wanted}
    stored = {it: set(keys_of(stored_rows(StoredJob(folder / "jobs" / it)))) for it in ids}
    return [
        Network(job, key, is_asked, key in stored[job_id])
        for (job_id, key), (job, is_asked) in wanted.items()
    ]


def _trained_for(plan: Plan, folder: Path) -> Iterator[tuple[Job, Key, bool]]:
    stored, tops = StoredJob(folder / "jobs" / plan.job.id), defaultdict[Key, int](int)
    for key in asked_keys(stored.request(plan.grid), stored_rows(stored), stored.is_table):
        yield plan.job, key, True
        climb = key._replace(budget=0)
        tops[climb] = max(tops[climb], key.budget)
    for climb, top in tops.items():
        for job, budgets in durations.rungs_up_to(plan.job, top):
            yield from ((job, climb._replace(budget=budget), False) for budget in budgets)


def hidden_progress(plans: Sequence[Plan], folder: Path) -> tuple[int, int]:
    """Of the networks that no table will show, those that are done and all."""
    searches = [plan for plan in plans if plan.job.recipe.optimizer.is_search]
    hidden = [it.is_stored for it in networks_of(searches, folder) if not it.is_asked]
    return sum(hidden), len(hidden)


def forecast(plans: Sequence[Plan], folder: Path, device: str) -> str:
    """A sentence if what is left would take long on this machine's cores, and else nothing."""
    missing = [it for it in networks_of(plans, folder) if not it.is_stored]
    sizes = Counter((it.job, it.key.budget) for it in missing)
    if (seconds := sum(n * durations.seconds(*size) for size, n in sizes.items())) < _LONG:
        return ""
    from uat.engine.devices import cores, find_devices  # JAX is slow to import

    seconds /= min(cores(), len(missing))
    if seconds < _LONG or find_devices(device)[0].platform != "cpu":
        return ""
    units = ((86_400, "day"), (3600, "hour"), (60, "minute"))
    size, unit = next((it for it in units if seconds >= 2 * it[0]), units[-1])
    amount = int(float(f"{seconds / size:.1g}"))
    text = f"Training {count(len(missing), 'network')} may take roughly {count(amount, unit)}"
    if any(plan.grid.tolerance for plan in plans):
        text += ", or less if the tolerance is met early"
    if hidden := sum(not it.is_asked for it in missing):
        return f"{text}. Of these, {hidden:,} are smaller ones that the search builds on."
    return f"{text}."
