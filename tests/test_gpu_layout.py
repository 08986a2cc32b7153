"""The layout for a GPU, run on the CPU, against the CPU's own."""

import jax
import numpy as np
import optax
import pandas as pd
import pytest
from scipy.stats import gmean

import uat
from benchmarks.layout import as_on_a_gpu
from uat.core.grid import Key
from uat.core.objectives import MSE
from uat.engine import plan
from uat.engine.calls import Caller
from uat.engine.devices import workers
from uat.engine.scheduler import InChunks, Scheduler
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.problems.build import problem_from_python
from uat.search.base import FitRequest
from uat.solvers.projection import Extras, Projection
from uat.verify.errors import AtSamples

GPU = plan.Hardware(is_gpu=True, memory=10**10)
ERRORS = ["train_rmse", "val_rmse", "test_rmse", "val_max_error", "max_error"]


def sweep(target="sin(3*x)", **options):
    options = {"domain": (-1, 2), "points": 64, "device": "cpu", "report": False} | options
    return uat.sweep(target, **options).table


def job_of(points):
    return Job(problem_from_python("sin(9*x)", domain=(-1, 2), points=points), Recipe())


def projection(job, width, steps):
    start = job.recipe.model.start(
        job.shapes.sizes((width,)), "tanh", job.data.extent, np.random.default_rng(0)
    )
    extras = Extras(np.False_, 0.0, 0.0)
    key = Key("tanh", 0.0, width, 0)
    return FitRequest(key, (width,), start, Projection(), MSE, steps, extras=extras)


@pytest.mark.parametrize("longs, shorts", [(2, 4), (3, 2)])
def test_lanes_are_refilled_from_any_bucket_and_every_step_is_counted(longs, shorts):
    job = job_of(64)
    requests = [projection(job, 17, 10)] * longs + [projection(job, 3, 3)] * shorts
    layout, fits = plan.Layout(job, [requests[0].key], GPU, 1, lanes=4), []

    def search():
        fits.extend((yield requests))

    with workers(jax.devices("cpu"), 1) as pool, as_on_a_gpu() as counts:
        Scheduler(InChunks(job, layout, 1), pool, pool).start([search()], 1).result()
        for request, fit in zip(requests, fits, strict=True):
            call = layout.call_for(request)._replace(lanes=1)
            [whole] = pool.submit(Caller(job), call, [request]).result()
            np.testing.assert_allclose(fit.history, whole.history, rtol=1e-6)
    # A projection takes two iterations more than its steps.
    assert counts.useful_steps == sum(request.steps + 2 for request in requests)
    # The long fits leave lanes free, and only by taking those can the short ones fill a call.
    assert counts.fullest == 4 and counts.useful > (0.9 if longs > shorts else 0.5)


@pytest.mark.slow
def test_many_curves_fill_few_calls_and_are_as_good():
    curves = {"width": "1..4", "activation": ["tanh", "sigmoid"], "seed": "0..7"}
    with as_on_a_gpu() as one:
        sweep(**curves | {"activation": "tanh", "seed": 0})
    with as_on_a_gpu() as many:
        in_chunks = sweep(**curves)
    assert many.useful >= 0.7
    assert many.calls <= 2 * one.calls
    assert gmean(in_chunks["test_rmse"] / sweep(**curves)["test_rmse"]) < 1.1


def test_the_same_command_makes_the_same_calls_and_numbers():
    runs = []
    for _ in range(2):
        with as_on_a_gpu() as counts:
            runs.append((sweep(width="1..2", seed="0..3"), counts))
    pd.testing.assert_frame_equal(runs[0][0], runs[1][0], check_exact=True)
    assert runs[0][1] == runs[1][1]


@pytest.mark.parametrize(
    "options",
    [{"width": 10}, {"target": "tanh(2*x-1)", "width": 1, "model": "residual", "effort": 0.2}],
    ids=["projection", "annealed"],
)
def test_a_search_reaches_double_precision(options):
    with as_on_a_gpu():
        assert sweep(**{"target": "exp(x/2)"} | options)["test_rmse"].item() < 1e-12


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "adam", "batch_size": 24, "patience": 2, "lr": [0.1, 1e6], "depth": 2},
        {"optimizer": "lm", "steps": 12, "log_y": True, "error": "relative"},
        {"optimizer": "lbfgs", "steps": 12, "model": "rbf", "domain": (1000, 1003)},
        {"optimizer": optax.noisy_sgd(0.01, key=0), "width": 3},
    ],
    ids=["minibatches", "lm", "lbfgs", "random state"],
)
def test_single_fits_and_their_errors_are_the_cpus(options, monkeypatch):
    options = {"width": "2..3", "seed": [0, 1], "steps": 50, "dtype": "float64"} | options
    usual = sweep("2+sin(3*x)", **options)
    monkeypatch.setattr(AtSamples, "of", lambda *_: pytest.fail("measured on the host"))
    with as_on_a_gpu() as counts:
        in_chunks = sweep("2+sin(3*x)", **options)
    assert counts.calls > 1
    pd.testing.assert_frame_equal(in_chunks[["status", "steps"]], usual[["status", "steps"]])
    np.testing.assert_allclose(in_chunks[ERRORS], usual[ERRORS], rtol=1e-6)
    np.testing.assert_allclose(
        in_chunks["max_error_float32"], usual["max_error_float32"], rtol=1e-2
    )


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"optimizer": "lm", "steps": 8}, {}], ids=["lm", "best"])
def test_folds_share_calls_on_a_table_of_two_outputs(options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2))
    y = np.c_[np.tanh(x[:, 0]), x.sum(axis=1)] + rng.normal(0, 0.3, (60, 2))
    options = {"width": "1..2", "folds": 3, "device": "cpu", "report": False} | options
    with as_on_a_gpu() as counts:
        in_chunks = uat.sweep(x, y, **options).table
    assert counts.fullest >= 2 * 3
    np.testing.assert_allclose(
        in_chunks[ERRORS], uat.sweep(x, y, **options).table[ERRORS], rtol=1e-4
    )


def test_the_device_sees_what_float32_costs():
    options = {"target": "tanh(2*x-1)", "optimizer": "lm", "width": 1}
    with as_on_a_gpu():
        [row] = sweep(**options).itertuples()
    assert row.max_error < 1e-12
    assert 1 / 3 < row.max_error_float32 / sweep(**options)["max_error_float32"].item() < 3


def test_a_verdict_rests_on_the_hosts_own_arithmetic(monkeypatch):
    monkeypatch.setattr("uat.engine.measuring.run_lanes", lambda *_: pytest.fail("on the device"))
    with as_on_a_gpu():
        table = sweep(optimizer="adam", steps=10, width="1..2", tolerance=1e-3)
    assert table["max_error"].notna().sum() == 2


@pytest.mark.parametrize("points", [64, 1024, 2048, 4096])
def test_a_search_has_lanes_enough_for_a_batched_qr(points):
    request = projection(job := job_of(points), 30, 15)
    layout = plan.Layout(job, [request.key], GPU, 1, "auto")
    fewest = layout.lane_counts(layout.call_for(request))[0]
    needed = (points + 31) / 128  # jaxlib's rule, for the QR's rows
    assert needed <= fewest <= max(16, 2 * needed)
