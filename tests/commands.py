"""Fixtures and helpers for running `uat`, in this process or as a user would."""

import os
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from uat.cli.main import main
from uat.core.backends import CPU_ALONE
from uat.views.folder import write_views
from uat.views.terminal import as_text, terminal_look

CHECKOUT = Path(__file__).parents[1]
UAT = str(Path(sys.executable).with_name("uat"))
# All tests train the same small program, so that it is compiled once.
TINY = ("optimizer=sgd", "optimizer.steps=5", "dataset.points=16", "wandb.mode=disabled")


def draw_here(results):
    write_views(results, results.folder)
    return as_text(results, look=terminal_look())


@pytest.fixture
def uat(capsys, monkeypatch):
    """Run a command here. Returns its output, or with `refused` its message."""
    monkeypatch.setattr("uat.cli.launch.use_compilation_cache", lambda: None)  # it outlasts a test
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)  # and so does this hook
    # A process for the views would take longer to start than a tiny sweep does to run.
    monkeypatch.setattr("uat.cli.sweep.drawer", lambda: nullcontext(draw_here))
    for name in CPU_ALONE:
        monkeypatch.setenv(name, os.environ.get(name, ""))

    def run(*arguments, refused=False):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert status == int(refused), err
        return err if refused else out

    return run


@pytest.fixture
def configs(uat):
    """The config of each job."""
    return lambda *arguments: list(yaml.safe_load_all(uat("sweep", *arguments, "--cfg", "job")))


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def start(*command, **environment):
    cache = {"JAX_COMPILATION_CACHE_DIR": str(Path.cwd().parent / "jax")}  # one for all tests
    return subprocess.Popen(
        [str(word) for word in command],
        env=os.environ | cache | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, status=0):
    """The process's output."""
    try:
        output, _ = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == status, output
    assert "Traceback" not in output
    return output


def wait_until(condition, process=None):
    deadline = time.monotonic() + 180
    while not (value := condition()):
        assert process is None or process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return value


def table(folder):
    return pd.read_csv(Path(folder, "results.csv"))


def batches(folder):
    return {path: path.read_bytes() for path in Path(folder).glob("jobs/*/batches/*.npz")}


def times_trained(folder):
    """More than the table has rows, if any network was trained twice."""
    total = 0
    for path in batches(folder):
        with np.load(path) as arrays:
            total += len(arrays["rows"])
    return total


def assert_same_table(folder, other):
    pd.testing.assert_frame_equal(table(folder), table(other), rtol=1e-5)


def after_first_network(statement):
    """Source that makes a process run `statement` once it has stored exactly one network."""
    return f"""
import os, signal, time
from uat.results.store import StoredJob
save = StoredJob.save
def save_one(self, networks, device):
    save(self, networks[:1], device)
    {statement}
StoredJob.save = save_one
"""
