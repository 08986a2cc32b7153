"""`best` for one layer of steps on one input, against what can be worked out by hand."""

from itertools import combinations

import jax.numpy as jnp
import numpy as np
import pytest

import uat


def sweep(*target, **options):
    return uat.sweep(*target, **{"activation": "step", "report": False} | options)


def test_least_squares_on_a_line_takes_equal_steps():
    rows = sweep("3*x", domain=(0, 1), width=[1, 2, 7]).table
    np.testing.assert_allclose(rows["test_rmse"], 3 / (rows["width"] + 1) / 12**0.5, rtol=2e-3)
    assert set(rows["status"]) == {"converged"}


@pytest.mark.parametrize(
    "target, options, least",
    [
        ("sqrt(x)", {}, 1 / 12),
        ("abs(2*x - 1)", {"width": 4}, 1 / 6),
        ("exp(6*x)", {"error": "relative"}, np.tanh(0.5)),
    ],
)
def test_the_max_error_is_the_least(target, options, least):
    rows = sweep(target, domain=(0, 1), objective="max", **{"width": 5} | options).table
    assert rows["max_error"].item() == pytest.approx(least, rel=1e-3)


def test_least_squares_on_given_points_beats_every_other_split():
    results = sweep("sin(9*x^2)", domain=(0, 1), points=14, noise=0.1, width=3)
    y = results.curves[0].problem.train.y
    splits = (np.split(y, cuts) for cuts in combinations(range(1, 14), 3))
    least = min(sum(it.var() * len(it) for it in split) for split in splits)
    assert results.table["train_rmse"].item() == pytest.approx((least / 14) ** 0.5)


@pytest.mark.parametrize(
    "target, domain, jumps",
    [
        ("step(x)", (-1, 2), [0]),
        ("where(x > 0.001, 1, 0) - 3*step(x - 0.7)", (0, 1), [0.001, 0.7]),
        ("floor(x - 1000)", (1000.5, 1003.5), [1001, 1002, 1003]),
    ],
)
@pytest.mark.parametrize("goal", [{"tolerance": 1e-9}, {"width": 3}])
def test_a_jump_is_followed_to_the_float(target, domain, jumps, goal):
    results = sweep(target, domain=domain, **goal)
    x = np.array([np.nextafter(jumps, -np.inf), jumps, np.nextafter(jumps, np.inf)]).reshape(-1, 1)
    truth = results.curves[0].problem.function(x)
    np.testing.assert_allclose(results.network().predict(x), truth, atol=1e-12)
    assert results.table["max_error"].iloc[-1] < 1e-12
    if "tolerance" in goal:
        assert results.answers[["verdict", "neurons"]].to_numpy().tolist() == [
            ["checked", len(jumps)]
        ]


def test_any_step_gives_the_same_curve():
    own = [lambda z: jnp.where(z > 0, -2.0, 5.0), jnp.sign]
    errors = sweep("runge", activation=["step", *own], width=4).table["test_rmse"]
    np.testing.assert_allclose(errors, errors[0], rtol=1e-9)


def test_cross_validation_finds_the_steps_of_a_table():
    rng = np.random.default_rng(0)
    x = rng.integers(30, size=200) / 30
    y = (x > 0.3) - 2.0 * (x > 0.6) + rng.normal(0, 0.05, 200)
    network = sweep(x, y, width="1..5").network()
    assert network.neurons == 2
    np.testing.assert_allclose(network([0.1, 0.5, 0.9]), [0, 1, -1], atol=0.03)
