"""Jobs and their shards as the tasks of a Hydra launcher: submitit, for Slurm or this machine."""

import os
import re
import shutil
import subprocess
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import psutil
from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus
from hydra.types import HydraContext
from omegaconf import DictConfig
from submitit.core.utils import UncompletedJobError
from submitit.slurm.slurm import SlurmExecutor, SlurmInfoWatcher, SlurmJob

from uat.cli.composer import BASE, Composed, plain_errors, quoted
from uat.cli.follow import use_compilation_cache
from uat.cli.overrides import MAX_JOBS
from uat.cli.plans import Plan
from uat.core.checks import UatError, choice
from uat.core.grid import Grid, values_of
from uat.core.helpers import kill_tree
from uat.core.presets import config_loader, literal
from uat.engine.placement import Placement
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.models.activations import register
from uat.results.store import StoredJob
from uat.run import run_job

_LAUNCHERS = ("submitit_slurm", "submitit_local")
_JAX_MEMORY_SHARE = 0.75  # of each GPU, which a process takes at its start
_MEMORY_SHARE_NAMES = ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")
_LONGEST_PAUSE = 60  # seconds between looks at the queue; the first pauses are shorter
# What a job's environment says of that job, as against where to find Slurm and how to log in.
_OF_A_JOB = re.compile(r"(SLURMD?|SRUN|SUBMITIT)_(?!CONF|CLUSTERS|JWT)")
_job_id_in = SlurmExecutor._get_job_id_from_submission_command


class Task(NamedTuple):
    """The samples stay in the folder, so a task trains on those that were checked at launch."""

    job_id: str
    recipe: Recipe
    grid: Grid
    placement: Placement


def tasks_of(job: Job, grid: Grid, placement: Placement, shards: int) -> list[Task]:
    """No more than can have work, as each would hold a GPU. `best` is never split by size."""
    is_search = job.recipe.optimizer.is_search
    shards = min(shards, len(grid) // len(grid.budgets) if is_search else len(grid))
    return [
        Task(job.id, job.recipe, grid, replace(placement, shard=shard, shards=shards))
        for shard in range(shards)
    ]


def _run_task(
    tasks: list[Task],
    activations: list[Any],
    folder: Path,
    environment: dict[str, str | None],
    config: DictConfig,
) -> None:
    """What a node runs: from the start again after a requeue, skipping what is stored."""
    for name, value in environment.items():  # before JAX reads it
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    from uat.engine.devices import find_devices

    task = tasks[config.task]
    where = task.placement
    try:
        use_compilation_cache()
        devices = find_devices(where.device)
        print(f"Job {task.job_id}, shard {where.shard + 1} of {where.shards}:", devices)
        for activation in activations:  # the user's own are imported again
            register(activation)
        job = Job(StoredJob(folder / "jobs" / task.job_id).problem, task.recipe)
        run_job(job, task.grid, folder, where)
    except Exception:
        traceback.print_exc()  # Hydra hands the error back, but would leave the log silent
        raise


def _shared_gpus(gpus: int | None, tasks: int, given: dict[str, str]) -> dict[str, str | None]:
    """What tasks on this machine need to use the user's GPUs, or the first so many, all at once.

    submitit hides them all, or counts from 0 whichever the user has.
    """
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if gpus is not None:
        ids = visible.split(",") if visible is not None else [*map(str, range(gpus))]
        visible = ",".join(ids[:gpus])
    environment = {"CUDA_VISIBLE_DEVICES": visible}
    if tasks > 1 and not {*os.environ, *given} & {*_MEMORY_SHARE_NAMES}:
        environment[_MEMORY_SHARE_NAMES[0]] = f"{_JAX_MEMORY_SHARE / tasks:.3g}"
    return environment


class Cluster:
    def __init__(
        self, composed: Composed, plans: list[Plan], placement: Placement, shards: int
    ) -> None:
        """Refuses what cannot be launched, and launches nothing."""
        self._config = deepcopy(composed.config)
        name = self._config.hydra.runtime.choices["hydra/launcher"]
        self._is_slurm = self._config.hydra.launcher._target_.endswith(".SlurmLauncher")
        if not self._is_slurm:
            choice("hydra/launcher", name, _LAUNCHERS)
        self._tasks = [
            task for job, grid, _ in plans for task in tasks_of(job, grid, placement, shards)
        ]
        self._activations = values_of("activation", [it.config["activation"] for it in plans])
        if len(self._tasks) > MAX_JOBS:
            raise UatError(
                f"shards={shards} makes {len(self._tasks):,} tasks of {len(plans)} jobs, and "
                f"the limit is {MAX_JOBS:,}. Use fewer shards."
            )
        if "%" in (place := str(Path(composed.jobs[0]["out"] or "").expanduser().absolute())):
            raise UatError(f"{place} has a %, which is a pattern in a log's name. Change out.")
        self._environment: dict[str, str | None] = {}
        with plain_errors():
            if self._is_slurm:
                _prepare_slurm(self._config.hydra.launcher, placement.device)
            else:
                gpus = self._config.hydra.launcher.gpus_per_node
                self._environment |= _shared_gpus(gpus, len(self._tasks), composed.environment)
            self._environment |= composed.environment
            # What it runs is set later, when there is a folder.
            self._launcher: Any = Plugins.instance().instantiate_launcher(
                HydraContext(config_loader(), Callbacks()), lambda config: None, self._config
            )

    @contextmanager
    def tasks(self, folder: Path, record: Path) -> Iterator[Callable[[], None]]:
        """The value submits the tasks and waits for them. Ctrl-C cancels them."""
        logs, hydra = record / "tasks", self._config.hydra
        self._launcher.task_function = partial(
            _run_task, self._tasks, [*{*self._activations}], folder, self._environment
        )
        self._launcher.params |= {"submitit_folder": str(logs), "stderr_to_stdout": True}
        hydra.sweep.dir = place = literal(str(logs))
        # Each task composes a config again, and reads nothing in it but its own number.
        hydra.job.config_name = BASE
        hydra.overrides.hydra = [f"hydra.sweep.dir={quoted(place)}"]
        print(f"Submitting {len(self._tasks)} task(s). Their logs will be in {logs}", flush=True)
        try:
            yield partial(self._submit_and_wait, logs)
        except KeyboardInterrupt:
            (_cancel_on_slurm if self._is_slurm else _cancel_here)(_submitted(logs))
            _tidy(logs)
            raise

    def _submit_and_wait(self, logs: Path) -> None:
        causes = {}
        try:
            overrides = [[f"+task={number}"] for number in range(len(self._tasks))]
            for outcome in self._launcher.launch(overrides, 0):
                if outcome.status != JobStatus.COMPLETED:
                    causes[str(outcome.hydra_cfg.hydra.job.id)] = str(outcome._return_value)
        except UncompletedJobError as error:
            if not (submitted := _submitted(logs)):
                said = " ".join(it for it in str(error).splitlines() if "error" in it.lower())
                raise UatError(
                    f"Slurm refused the tasks: {said or error!s:.400} "
                    "(hydra.launcher.* holds what was asked for)"
                ) from error
            (_wait_on_slurm if self._is_slurm else _wait_here)(submitted)
            lost = [task for task in submitted if not (logs / f"{task}_0_result.pkl").exists()]
            causes = dict.fromkeys(lost or submitted, "it was cancelled, killed or could not start")
        finally:
            _tidy(logs)
        for task, cause in causes.items():
            raise UatError(
                f"{len(causes)} of {len(self._tasks)} task(s) failed. Task {task}: {cause:.400}\n"
                f"Its log: {logs / f'{task}_0_log.out'}"
            )


def _submitted(logs: Path) -> list[str]:
    return sorted(path.name.removesuffix("_submitted.pkl") for path in logs.glob("*_submitted.pkl"))


def _tidy(logs: Path) -> None:
    """A sweep's folder holds no pickle, and no link that would break when it is moved."""
    for leftover in (*logs.glob("*.pkl"), *logs.glob(".submission_file_*")):
        leftover.unlink(missing_ok=True)


def _local_tasks(ids: list[str]) -> list[psutil.Process]:
    """submitit names a local task by the id of the process that controls it."""
    return [child for child in psutil.Process().children() if str(child.pid) in ids]


def _cancel_here(ids: list[str]) -> None:
    for controller in _local_tasks(ids):
        kill_tree(controller.pid)


def _wait_here(ids: list[str]) -> None:
    psutil.wait_procs(_local_tasks(ids))


class QueueWatcher(SlurmInfoWatcher):
    """A task has ended once it has left the queue.

    submitit's own watcher asks sacct, and so waits for ever for a cancelled task on a cluster
    without accounting.
    """

    def __init__(self, cluster: str | None = None) -> None:
        super().__init__(_LONGEST_PAUSE)
        self.cluster = cluster

    @property
    def options(self) -> list[str]:
        """Without them, squeue and scancel see only the local cluster."""
        return [f"--clusters={self.cluster}"] if self.cluster else []

    def job_id_in(self, reply: str) -> str:
        """sbatch also says which of several clusters it chose. Each numbers its own jobs."""
        if chosen := re.search(r"job \d+ on cluster (\S+)", reply):
            self.cluster = chosen[1]
        return _job_id_in(reply)

    def _make_command(self) -> list[str]:
        # SQUEUE_PARTITION and its kin would hide a task that is still queued.
        unset = [f"--unset={name}" for name in os.environ if name.startswith("SQUEUE_")]
        listing = ["--me", "--all", "--array", "--noheader", "--format=%i"]
        return ["env", *unset, "squeue", *self.options, *listing]

    def read_info(self, string: bytes | str) -> dict[str, dict[str, str]]:
        queued = set((string.decode() if isinstance(string, bytes) else string).split())
        return {id_: {"State": "RUNNING" if id_ in queued else "ENDED"} for id_ in self._registered}


def _prepare_slurm(launcher: DictConfig, device: str) -> None:
    """Complete the launcher's config, and have submitit follow the tasks in the queue."""
    if not (shutil.which("sbatch") and shutil.which("srun")):
        raise UatError(
            "launcher=slurm needs sbatch and srun, and they are not on the PATH. "
            "Run this on the cluster's login node, or use launcher=local."
        )
    if device == "cpu" or launcher.gres or launcher.gpus_per_task or launcher.gpus_per_node == 0:
        launcher.gpus_per_node = None
    if launcher.mem_per_cpu or launcher.mem_per_gpu:  # Slurm takes only one of the three
        launcher.mem_gb = None
    # A site may not requeue tasks unless they ask for it.
    launcher.additional_parameters = {"requeue": True, **launcher.additional_parameters}
    # Tasks inherit the login node's environment, where JAX is often told to stay on the CPU.
    setup = ["unset JAX_PLATFORMS JAX_PLATFORM_NAME"]
    if device == "cpu":
        setup.append("export JAX_PLATFORMS=cpu")
    if launcher.cpus_per_task:  # the srun of Slurm 22.05 does not inherit this from sbatch
        setup.append(f"export SRUN_CPUS_PER_TASK={launcher.cpus_per_task}")
    launcher.setup = setup + (launcher.setup or [])
    if "SLURM_JOB_ID" in os.environ:  # a task's srun would take this job's memory and CPU binding
        for name in filter(_OF_A_JOB.match, list(os.environ)):
            del os.environ[name]
    SlurmJob.watcher = watcher = QueueWatcher(launcher.additional_parameters.get("clusters"))
    SlurmExecutor._get_job_id_from_submission_command = watcher.job_id_in  # type: ignore


def _wait_on_slurm(ids: list[str]) -> None:
    while not all(SlurmJob.watcher.is_done(id_) for id_ in ids):
        time.sleep(1)


def _cancel_on_slurm(ids: list[str]) -> None:
    if arrays := sorted({id_.partition("_")[0] for id_ in ids}):
        subprocess.run(["scancel", *cast(QueueWatcher, SlurmJob.watcher).options, *arrays])
