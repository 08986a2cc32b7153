"""One run of each kind of program, and of each dependency, for `make oldest` and `make newest`."""

from pathlib import Path

import jax.numpy as jnp
import onnx
import pytest
from commands import TINY, UAT, finish, start

import uat


@pytest.mark.parametrize(
    "options, error",
    [
        (
            {"tolerance": 1e-3, "width": "1..4", "lanes": 4, "activation": ["tanh", jnp.arctan]},
            1e-3,
        ),
        ({"optimizer": "adam", "then": "lm", "steps": 50, "depth": 2, "batch_size": 24}, 1e-3),
        ({"optimizer": "lbfgs", "model": "rbf", "steps": 200}, 1e-2),
        ({"optimizer": "lm", "domain": [(-1, 1), (0, 1)], "width": 6}, 1e-2),
    ],
)
def test_a_sweep_runs_and_reports(options, error):
    results = uat.sweep("sin(2*x)", points=64, **{"width": 4} | options)
    assert results.table["max_error"].iloc[-1] < error
    assert (results.folder / "report.html").exists()


@pytest.mark.slow
def test_the_command_sweeps_logs_exports_and_completes():
    finish(start(UAT, "sweep", *TINY, "width=1,2", "wandb.mode=offline", "out=a"))
    assert list(Path("a/wandb").rglob("*.wandb")) and Path("a/error_vs_neurons.png").exists()
    finish(start(UAT, "export", "a", "a.onnx", "width=2"))
    onnx.checker.check_model("a.onnx")
    offered = finish(start(UAT, "-sc", "query=bash", COMP_LINE="uat sweep optimizer=ad"))
    assert offered.split() == ["optimizer=adam", "optimizer=adamw"]
