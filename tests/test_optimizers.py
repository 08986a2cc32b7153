"""Each optimizer against a naive version or SciPy, and the rules for stopping."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import least_squares

import uat
from uat.engine.recipe import JACOBIAN_POINTS
from uat.models.network import count_parameters
from uat.models.padding import pad
from uat.solvers.gradient import _minibatches
from uat.solvers.model import Architecture, Autodiff, Model

RAW = {"scale_x": "none", "scale_y": "none", "dtype": "float64", "width": 3, "points": 50}


def sweep(target="sin(3*x)", domain=(-1, 1), **options):
    return uat.sweep(target, domain=domain, report=False, **options)


def flat(network):
    return np.concatenate([np.ravel(part) for layer in network.layers for part in layer])


def predict(p, x):
    w, b, v = np.split(p[:-1], 3)
    return np.tanh(np.outer(x, w) + b) @ v + p[-1]


def gradient(p, x, y):
    """Of the mean squared error, by complex steps."""
    steps = 1e-30j * np.eye(len(p))
    return np.array([np.mean((predict(p + step, x) - y) ** 2).imag / 1e-30 for step in steps])


@pytest.fixture
def start():
    """The initial weights and the data: a vanishing learning rate leaves them as they are."""
    results = sweep(optimizer="sgd", steps=1, lr=1e-300, **RAW)
    x, y = results.curve().problem.train
    return flat(results.network()), x[:, 0], y[:, 0]


def test_sgd_with_momentum_and_a_cosine_schedule(start):
    p, x, y = start
    velocity, steps = 0, 131  # not a whole number of periods
    for step in range(steps):
        velocity = 0.9 * velocity + gradient(p, x, y)
        p = p - 0.05 * (1 + np.cos(np.pi * step / steps)) / 2 * velocity
    results = sweep(optimizer="sgd", steps=steps, lr=0.05, momentum=0.9, schedule="cosine", **RAW)
    np.testing.assert_allclose(flat(results.network()), p, atol=1e-6)
    history = results.history()
    assert history["step"].iloc[[0, -1]].tolist() == [0, steps]
    assert history["train_rmse"].iloc[-1] == pytest.approx(results.table["train_rmse"].item())


def test_adam(start):
    p, x, y = start
    mean = square = 0
    for step in range(1, 132):
        g = gradient(p, x, y)
        mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g**2
        p = p - 0.01 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    results = sweep(optimizer="adam", steps=131, **RAW)
    np.testing.assert_allclose(flat(results.network()), p, atol=1e-9)


def test_an_epoch_visits_each_row_once_in_a_new_order():
    rows, shares = map(np.asarray, _minibatches(jnp.uint32(0), jnp.int32(0), 10, 4))
    assert sorted(rows[shares > 0]) == list(range(10))
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-6)
    assert not np.array_equal(rows, _minibatches(jnp.uint32(0), jnp.int32(1), 10, 4)[0])


def test_epochs_count_batches():
    results = sweep(optimizer="adam", epochs=7, batch_size=16, **RAW)
    assert results.table["steps"].item() == 7 * 4
    assert results.history()["step"].tolist() == list(range(0, 29, 4))


@pytest.mark.parametrize("optimizer, points", [("lm", 60), ("lm", 5000), ("lbfgs", 60)])
def test_second_order_methods_reach_scipys_minimum(optimizer, points):
    assert 60 < JACOBIAN_POINTS < 5000
    target = "tanh(4*x+2) - 2*tanh(3*x-1)"
    results = sweep(target, optimizer=optimizer, width=2, noise=0.01, points=points, seed="0..3")
    x, y = (column[:, 0] for column in results.curve().problem.train)
    truth = np.array([4.0, 3, 2, -1, 1, -2, 0])
    oracle = least_squares(lambda p: predict(p, x) - y, truth, method="lm", xtol=1e-15, ftol=1e-15)
    row = results.table.sort_values("train_rmse").iloc[0]  # a start may find another minimum
    assert row["train_rmse"] ** 2 == pytest.approx(2 * oracle.cost / points, rel=1e-9)
    assert row["status"] == "converged"


def test_lm_interpolates_with_more_parameters_than_points():
    table = sweep(optimizer="lm", width=8, depth=2, points=12).table
    assert table["train_rmse"].item() < 1e-12


def test_no_seed_starts_with_a_dead_relu():
    table = sweep("x+0.5", (0, 1), optimizer="lm", activation="relu", width=1, seed=range(20)).table
    assert (table["max_error"] < 1e-6).all()


@pytest.mark.parametrize("optimizer", ["lm", "adam"])
def test_the_max_objective_nears_the_minimax_line(optimizer):
    # The best line leaves 1/8 on x²; least squares leaves 1/6.
    options = {"activation": "linear", "width": 1, "points": 200, "objective": "max"}
    error = sweep("x^2", (0, 1), optimizer=optimizer, **options).table["max_error"].item()
    assert 1 / 8 <= error < 0.137


def test_a_goal_stops_at_the_first_step_that_meets_it():
    results = sweep("100*sin(3*x)", optimizer="adam", goal=50, width=[6, 8], points=50)
    assert (results.table["status"] == "converged").all()
    assert results.table["steps"].nunique() == 2
    for width in (6, 8):
        *_, before, last = results.history(width=width)["train_rmse"] ** 2
        assert last <= 50 < before


@pytest.mark.parametrize("steps, status", [(900, "early_stopped"), (4, "step_limit")])
def test_patience_restores_the_best_weights(steps, status):
    options = {"optimizer": "adam", "lr": 0.1, "patience": 5, "noise": 0.3, "seed": "0..3"}
    results = sweep(steps=steps, **options, **RAW)
    x, y = results.curve().problem.val
    assert set(results.table["status"]) == {status}
    last = [results.history(seed=seed)["val_rmse"].iloc[-1] for seed in range(4)]
    assert (results.table["val_rmse"] < 0.999 * np.array(last)).any()
    for row in results.table.itertuples():
        history = results.history(seed=row.seed)
        best = history.loc[history["val_rmse"].idxmin()]
        saved = np.sqrt(np.mean((results.network(seed=row.seed)(x) - y[:, 0]) ** 2))
        assert row.val_rmse == pytest.approx(saved) == best["val_rmse"]
        assert row.steps == min(best["step"] + 5, steps)


@pytest.mark.parametrize("inputs", [1, 3])
def test_the_closed_forms_equal_autodiff_of_the_flax_module(inputs):
    rng, sizes = np.random.default_rng(0), (inputs, 6, 1)
    names = ("tanh", "softplus", "relu2", "gaussian")
    weights, direction = rng.normal(size=(2, count_parameters(sizes)))
    live = pad([(np.ones((inputs, 4)), np.ones(4)), (np.ones((4, 1)), np.ones(1))], sizes)
    weights, direction = weights * live, direction * live
    x, cotangent = rng.normal(size=(9, inputs)), rng.normal(size=(9, 1))

    @jax.jit
    def both(index, weights, x):
        model = Model(Architecture(sizes, names), jnp.array([4]), index)
        fast, slow = model.linearise(weights, x), Autodiff(model, weights, x)
        assert not isinstance(fast, Autodiff)
        return [
            (
                it.prediction,
                it.pull_back(cotangent),
                jnp.vstack(it.jacobian()),
                it.curvature(direction),
            )
            for it in (fast, slow)
        ]

    with jax.enable_x64():
        for index in range(len(names)):
            for fast, slow in zip(*both(index, weights, x), strict=True):
                np.testing.assert_allclose(fast, slow, atol=1e-12)
