"""Sweeps through Hydra's submitit launcher: on this machine, and on a real Slurm."""
# ruff: noqa: F811

import os
import signal
import sys
import time
from pathlib import Path

import pytest
from commands import (  # noqa: F401
    TINY,
    UAT,
    after_first_network,
    assert_same_table,
    configs,
    finish,
    start,
    table,
    times_trained,
    uat,
    wait_until,
    write,
)
from slurm_cluster import IS_INSTALLED, private_slurm

from uat import load
from uat.cli.plans import checked_plans
from uat.engine.placement import Placement

pytest.importorskip("hydra_plugins.hydra_submitit_launcher")

# No JAX backend has this name, so a process that starts one with it fails.
NO_BACKEND = {"JAX_PLATFORMS": "none_such"}


@pytest.fixture(scope="module")
def slurm():
    if not IS_INSTALLED:
        pytest.skip("Slurm is not installed")
    with private_slurm() as cluster:
        yield cluster


def logs(folder):
    return sorted(Path(folder).glob("launches/*/tasks/*_log.out"))


@pytest.fixture
def telling(tmp_path_factory):
    """An environment in which each process says at its end what it had of the GPUs and the host."""
    hook = """
import atexit, os, sys
@atexit.register
def tell():
    if allowance := sys.modules.get("uat.engine.devices"):
        gpus, share = map(os.getenv, ("CUDA_VISIBLE_DEVICES", "XLA_CLIENT_MEM_FRACTION"))
        print(f"GPUs {gpus}, share {share}, {allowance.host_memory() / 2**30:g} GiB")
"""
    folder = tmp_path_factory.mktemp("telling")
    (folder / "sitecustomize.py").write_text(hook)
    return {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}


@pytest.mark.slow
def test_submitit_runs_without_m_and_the_widths_stay_batched(telling, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    out = "my runs é ${x}"
    here = ("hydra/launcher=submitit_local", "width=1..4", f"out={out}")
    finish(start(UAT, "sweep", *TINY, *here, **telling))
    [log] = logs(out)
    assert "GPUs None, share None" in log.read_text()
    assert "shard 1 of 1" in log.read_text()
    assert table(out)["width"].tolist() == [1, 2, 3, 4]
    assert list(Path().iterdir()) == [Path(out)]
    assert [p for p in Path(out).rglob("*") if p.suffix == ".pkl" or p.is_symlink()] == []


@pytest.mark.slow
def test_shards_share_out_the_budgets_that_hold_a_network(telling):
    sizes = ("depth=2", "neurons=1..4", "shards=2")
    here = ("hydra/launcher=submitit_local", "hydra.launcher.gpus_per_node=2", "out=a")
    finish(start(UAT, "sweep", *TINY, *here, *sizes, **telling, CUDA_VISIBLE_DEVICES="5,3,1"))
    assert all("GPUs 5,3, share 0.375" in log.read_text() for log in logs("a"))
    assert table("a")["hidden"].tolist() == ["1-1", "1-1", "2-2"] and len(logs("a")) == 2
    assert not load("a").pending


@pytest.mark.slow
def test_tasks_get_the_environment_and_need_no_primary_config_of_the_users():
    Path("mine.yaml").write_text("width: 1\nhydra: {job: {env_set: {JAX_PLATFORMS: none_such}}}")
    own = ("-cd", ".", "-cn", "mine", "hydra/launcher=submitit_local", "out=a")
    finish(start(UAT, "sweep", *TINY, *own), status=1)
    [log] = logs("a")
    assert "shard 1 of 1" not in log.read_text()
    finish(start(UAT, "sweep", *TINY, *own, "hydra.job.env_set.JAX_PLATFORMS=cpu", **NO_BACKEND))
    assert table("a")["width"].tolist() == [1]


def test_no_task_is_submitted_that_could_have_no_work(configs):
    from uat.cli.cluster import tasks_of

    plans = checked_plans(configs("optimizer=best,lm", "width=1..3", "seed=0,1"))
    assert [len(tasks_of(job, grid, Placement(), shards=8)) for job, grid, _ in plans] == [2, 6]


def test_a_missing_plugin_is_named():
    code = "import sys; sys.modules['hydra_plugins'] = None; from uat.cli.main import main; "
    command = start(sys.executable, "-c", code + "sys.exit(main())", "sweep", "launcher=slurm")
    assert "slurm extra" in finish(command, status=1)


def test_a_machine_without_slurm_is_named(uat, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "login node" in uat("sweep", "launcher=slurm", refused=True)
    assert list(Path().iterdir()) == []


@pytest.mark.slow
def test_a_sharded_sweep_with_a_requeued_task_equals_an_unsharded_one(slurm, uat, telling):
    # The first attempt of the first task stalls once it has stored a network.
    Path("hook").mkdir()
    Path("hook/sitecustomize.py").write_text(after_first_network("time.sleep(600)"))
    stall = (
        '[ "$SLURM_ARRAY_TASK_ID$SLURM_RESTART_COUNT" = 0 ] && export PYTHONPATH=hook:$PYTHONPATH'
    )
    Path("own/launcher").mkdir(parents=True)
    Path("own/launcher/site.yaml").write_text(
        "# @package _global_\ndefaults: [slurm, _self_]\n"
        f"hydra: {{launcher: {{setup: ['{stall}']}}}}"
    )
    sweep = ("sweep", *TINY, "width=1..4", "seed=0,1")
    on_slurm = ("--config-dir=own", "launcher=site", "shards=2", "out=a b")
    on_slurm += ("hydra.launcher.mem_per_cpu=1G",)
    command = start(UAT, *sweep, *on_slurm, **slurm.environment, **NO_BACKEND, **telling)

    wait_until(lambda: times_trained("a b") == 5 and len(slurm.queue()) == 1, command)
    [task] = slurm.queue()
    assert "gpu:1" in slurm.queue("%b")[0]
    slurm("scancel", "--signal=USR2", task)  # as Slurm does before the time limit
    wait_until(lambda: slurm.queue("%T") == ["PENDING"], command)
    time.sleep(3)  # a node refuses a job in the second in which it revoked its credential
    slurm("scontrol", "update", f"JobId={task}", "StartTime=now")  # or it would wait two minutes
    finish(command)

    assert [log.read_text().count("of 2:") for log in logs("a b")] == [2, 1]
    assert times_trained("a b") == 8
    assert ", 4 GiB" in logs("a b")[1].read_text()
    uat(*sweep, "out=unsharded")
    assert_same_table("a b", "unsharded")


@pytest.mark.slow
def test_a_failed_task_fails_the_command_and_its_log_is_named(slurm):
    sweep = ("sweep", *TINY, "width=1", "launcher=slurm", "device=gpu", "out=a")
    without_gpu = "hydra.launcher.setup=['export JAX_PLATFORMS=cpu']"
    command = start(UAT, *sweep, without_gpu, **slurm.environment)
    output = finish(command, status=1)
    [log] = logs("a")
    assert str(log.absolute()) in output
    assert "JAX finds no such device" in output
    assert "JAX finds no such device" in log.read_text()


@pytest.mark.parametrize("ending", ["scancel", "ctrl-c"])
@pytest.mark.slow
def test_waiting_tasks_end_with_the_command(slurm, ending):
    sweep = ("sweep", *TINY, "width=1,2", "launcher=slurm", "shards=2", "device=cpu", "out=a")
    later = "+hydra.launcher.additional_parameters.begin=now+1hour"
    command = start(UAT, *sweep, later, **slurm.environment)
    wait_until(lambda: len(list(Path("a").rglob("*_submitted.pkl"))) == 2, command)
    assert "gpu" not in slurm.queue("%b")[0]
    if ending == "scancel":
        slurm("scancel", *slurm.queue())
        assert "2 of 2 task(s) failed" in finish(command, status=1)
    else:
        command.send_signal(signal.SIGINT)
        assert "To resume" in finish(command, status=130)
    assert slurm.queue() == []
    assert load("a").pending == 2
    assert list(Path("a").rglob("*.pkl")) == []


@pytest.mark.slow
def test_what_slurm_refuses_is_passed_on(slurm):
    sweep = ("sweep", *TINY, "launcher=slurm", "hydra.launcher.partition=nowhere")
    assert "invalid partition" in finish(start(UAT, *sweep, **slurm.environment), status=1)


@pytest.mark.slow
def test_a_users_squeue_filter_hides_no_waiting_task(slurm, monkeypatch):
    from uat.cli.cluster import QueueWatcher

    job = slurm("sbatch", "--parsable", "--begin=now+1hour", "--wrap=true").strip()
    with monkeypatch.context() as patch:
        for name, value in (slurm.environment | {"SQUEUE_PARTITION": "another"}).items():
            patch.setenv(name, value)
        state = QueueWatcher().get_state(job, mode="force")
    slurm("scancel", job)
    assert state == "RUNNING"


@pytest.mark.slow
def test_a_sweep_from_inside_a_job_keeps_that_jobs_resources_from_its_tasks(slurm):
    # As an interactive job has them. With both kinds of memory, srun refuses to start.
    inside = {"SLURM_JOB_ID": "4711", "SLURM_MEM_PER_CPU": "100", "SRUN_CPUS_PER_TASK": "7"}
    inside |= {"SLURM_CPU_BIND": "quiet,mask_cpu:0x8000", "SBATCH_JOB_NAME": "mine"}
    sweep = ("sweep", *TINY, "width=1", "launcher=slurm", "device=cpu", "out=a")
    tell = "hydra.launcher.setup=['env > seen']"
    finish(start(UAT, *sweep, tell, **slurm.environment, **inside))
    seen = Path("seen").read_text()
    assert table("a")["width"].tolist() == [1] and "SLURM_JOB_NAME=mine" in seen
    assert "SLURM_MEM_PER_CPU" not in seen and "mask_cpu" not in seen


@pytest.mark.slow
def test_tasks_on_another_cluster_are_followed_and_cancelled_there():
    """Real clusters need a database to know of each other, so scripts stand in for Slurm."""
    scripts = {
        "sbatch": "echo Submitted batch job 7 on cluster far",
        "squeue": 'echo >> looks; [ "$1" != --clusters=far ] || printf "CLUSTER: far\\n7\\n"',
        "scancel": 'echo "$@" > cancelled',
        "srun": "",
    }
    for name, script in scripts.items():
        write(f"bin/{name}", f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)
    either = "+hydra.launcher.additional_parameters.clusters='near,far'"
    path = os.pathsep.join([str(Path("bin").absolute()), os.environ["PATH"]])
    command = start(UAT, "sweep", *TINY, "width=1", "launcher=slurm", either, "out=a", PATH=path)
    wait_until(lambda: Path("looks").exists() and Path("looks").stat().st_size > 2, command)
    assert list(Path("a").rglob("7_submitted.pkl"))
    command.send_signal(signal.SIGINT)
    finish(command, status=130)
    assert Path("cancelled").read_text().split() == ["--clusters=far", "7"]
