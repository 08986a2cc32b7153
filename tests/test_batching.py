"""What must hold however networks are batched."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uat
from uat.core.grid import Grid
from uat.engine import calls, plan
from uat.engine.placement import Placement
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.problems.build import problem_from_python
from uat.results.store import prepare
from uat.run import run_job
from uat.search.base import FitRequest
from uat.solvers.settings import Adam, Best, Lm

SGD = {"optimizer": "sgd", "steps": 100, "dtype": "float64", "points": 64}
CPU = plan.Hardware(is_gpu=False, memory=10**9)


def sweep(target="sin(3*x)", **options):
    return uat.sweep(target, domain=(-1, 2), report=False, **options)


def weights(results, **where):
    return np.concatenate(
        [np.ravel(part) for layer in results.network(**where).layers for part in layer]
    )


@pytest.fixture
def compilations():
    events = []

    def listen(event, duration, **details):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


def test_a_result_does_not_depend_on_batching():
    activations = ["tanh", "sigmoid", "softplus", "exponential", "softmax"]
    crowd = sweep(width=[*range(1, 9), 99], activation=activations, **SGD)
    for activation in activations:
        alone = sweep(width=3, activation=activation, **SGD)
        among = weights(crowd, width=3, activation=activation)
        np.testing.assert_allclose(among, weights(alone), rtol=0, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "sgd", "activation": "softmax", "depth": 2, "batch_size": 24},
        {"optimizer": "adam", "activation": "exponential"},
        {"optimizer": "lbfgs", "activation": "sigmoid", "steps": 10},
        {"optimizer": "lm", "activation": "softplus", "steps": 10},
    ],
    ids=lambda options: options["optimizer"],
)
def test_padding_is_inert(options, monkeypatch):
    padded = sweep(width=[2, 3], seed=[0, 1], **SGD | options)
    monkeypatch.setattr(plan, "bucket_of", lambda job, hidden, hardware: hidden)
    exact = sweep(width=3, seed=1, **SGD | options)
    np.testing.assert_allclose(weights(padded, width=3, seed=1), weights(exact), rtol=0, atol=1e-9)


def test_a_diverged_network_spoils_nothing():
    mixed = sweep(width=[2, 5], activation=["tanh", "exponential"], lr=[0.01, 1e6], **SGD)
    table = mixed.table
    assert ((table["status"] == "diverged") == (table["optimizer.lr"] == 1e6)).all()
    assert table.loc[table["status"] == "diverged", "test_rmse"].isna().all()
    alone = sweep(width=5, activation="tanh", lr=0.01, **SGD)
    among = weights(mixed, width=5, activation="tanh", lr=0.01)
    np.testing.assert_allclose(among, weights(alone), rtol=0, atol=1e-9)


def test_the_same_command_gives_the_same_numbers():
    first, second = (sweep(width="1..8", seed=[0, 1], **SGD).table for _ in range(2))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_seed_zero_is_a_seed_like_any_other():
    both = sweep(width=4, seed=[1, 0], **SGD)
    assert both.table["seed"].tolist() == [0, 1]
    np.testing.assert_array_equal(weights(both, seed=0), weights(sweep(width=4, seed=0, **SGD)))
    assert not np.allclose(weights(both, seed=0), weights(both, seed=1))


def test_compilations_grow_with_buckets_not_networks(compilations):
    options = {"optimizer": "adam", "steps": 3, "points": 37, "activation": ["tanh", "relu"]}
    assert len(sweep(width="1..24", seed="0..4", lr=[0.1, 0.01], **options).table) == 480
    assert 0 < (count := len(compilations)) < 5
    sweep(width=[5, 20], seed=99, lr=0.5, **options)
    assert len(compilations) == count


def test_shards_together_equal_one_run():
    problem = problem_from_python("sin(3*x)", domain=(-1, 2), points=64)
    job = Job(problem, Recipe(Adam(steps=20)))
    grid = Grid.parse("1..8", "tanh", "0..2", lr=0.01)
    run_job(job, grid, prepare("whole"), Placement())
    for shard in range(3):
        run_job(job, grid, prepare("split"), Placement(shard=shard, shards=3))
        assert len(uat.load("split").table) == pytest.approx(8 * (shard + 1), abs=1)
    pd.testing.assert_frame_equal(uat.load("split").table, uat.load("whole").table)


@pytest.fixture(scope="module")
def adam_job():
    return Job(problem_from_python("x", domain=(0, 1), points=512), Recipe(Adam()))


@given(
    widths=st.sets(st.integers(1, 3000), min_size=1, max_size=20),
    seeds=st.integers(1, 4),
    activations=st.sets(st.sampled_from(["tanh", "relu", "softmax"]), min_size=1),
    shards=st.integers(1, 5),
    is_gpu=st.booleans(),
)
def test_every_network_is_planned_exactly_once(
    adam_job, widths, seeds, activations, shards, is_gpu
):
    grid = Grid.parse(widths, sorted(activations), range(seeds), lr=0.01)
    hardware = plan.Hardware(is_gpu, 10**8)
    shares = [plan.shard_of(adam_job, grid, shard, shards) for shard in range(shards)]
    batches = [batch for keys in shares for batch in planned(adam_job, keys, hardware)]
    assert sorted(key for keys, _ in batches for key in keys) == sorted(grid)
    for keys, (program, lanes, *_) in batches:
        assert len(keys) <= lanes
        assert lanes * plan.costs.memory(adam_job, program.sizes[1:-1]) <= hardware.memory
        assert all(
            k.budget <= program.sizes[1] and k.activation in program.activations for k in keys
        )


def planned(job, keys, hardware, workers=2, lanes="auto"):
    """Each batch's keys, and its call."""
    layout, recipe = plan.Layout(job, keys, hardware, workers, lanes), job.recipe

    def request(key):
        return FitRequest(
            key, job.shapes.hidden(key.budget), {}, recipe.optimizer, recipe.objective, 1
        )

    batches = layout.batches(programs_first=True)
    return [(batch, layout.call_for(request(batch[0]))) for batch in batches]


def test_padding_stays_cheap_and_gpu_chunks_are_few(adam_job):
    keys = list(Grid.parse("1..99", "tanh", "0..9", lr=0.01))
    padded = sum(call.program.sizes[1] * call.lanes for _, call in planned(adam_job, keys, CPU))
    assert padded < 1.3 * sum(key.budget for key in keys)
    on_a_gpu = [call for _, call in planned(adam_job, keys, plan.Hardware(True, 40 * 10**9), 1)]
    assert len(on_a_gpu) == len({call.program for call in on_a_gpu}) < 10
    padded = sum(call.program.sizes[1] * call.lanes for call in on_a_gpu)
    assert padded < 1.3 * sum(key.budget for key in keys)


@pytest.mark.parametrize(
    ("optimizer", "points", "hardware", "lanes", "is_padded"),
    [
        (Lm(), 1024, CPU, "auto", False),
        (Lm(steps=5), 1024, CPU, "auto", True),
        (Lm(goal=1e-3), 1024, CPU, "auto", True),
        (Lm(), 1024, CPU, 4, True),
        (Lm(), 1024, plan.Hardware(True, 10**10), "auto", True),
        (Best(), 1024, CPU, "auto", True),
        (Adam(steps=10**6), 32, CPU, "auto", True),
    ],
)
def test_only_a_long_fit_that_runs_alone_is_spared_its_padding(
    optimizer, points, hardware, lanes, is_padded
):
    job = Job(problem_from_python("x", domain=(0, 1), points=points), Recipe(optimizer, depth=2))
    [(_, call)] = planned(job, list(Grid.parse(35, "tanh", 0, lr=0.01)), hardware, lanes=lanes)
    assert all(size > 35 if is_padded else size == 35 for size in call.program.sizes[1:-1])


def test_heavy_activations_get_their_own_programs(adam_job):
    keys = list(Grid.parse("50..99", ["tanh", "relu"], 0, lr=0.01))
    assert all(len(call.program.activations) == 1 for _, call in planned(adam_job, keys, CPU))


@pytest.mark.parametrize("options", [SGD, {"points": 64}], ids=["sgd", "best"])
def test_lanes_hold_mixed_widths_and_activations_in_one_call(options, monkeypatch):
    options = {"width": "1..3", "activation": ["tanh", "sigmoid"], "seed": [0, 1], **options}
    options["target"] = "tanh(8*x+4) + tanh(9*x-2)/2 + tanh(7*x-7)/3 + tanh(9*x-14)/4"
    alone, seen, run = sweep(lanes=1, **options).table, [], calls.run_lanes

    def watched(program, state, data):
        lanes = state[0] if isinstance(program, calls.Chunk) else state
        seen.append((len(lanes.widths), len(set(lanes.widths[:, 0])), len(set(lanes.activation))))
        return run(program, state, data)

    monkeypatch.setattr(calls, "run_lanes", watched)
    together = sweep(lanes=32, **options).table
    assert {size for size, _, _ in seen} == {32}
    assert any(widths > 1 and activations > 1 for _, widths, activations in seen)
    # A search amplifies rounding into where, along a shallow valley, its fits stop.
    close = 1e-9 if "optimizer" in options else 0.05
    np.testing.assert_allclose(together["test_rmse"], alone["test_rmse"], rtol=close)


@pytest.mark.parametrize("lanes", [1, 4], ids=["whole", "chunks"])
def test_an_error_in_a_call_ends_the_sweep(lanes, monkeypatch):
    monkeypatch.setattr(calls, "run_lanes", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sweep(width="1..3", seed="0..5", lanes=lanes, points=64)
