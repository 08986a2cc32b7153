"""One hidden layer that keeps its start."""

import numpy as np
import pytest

import uat


def sweep(*target, **options):
    return uat.sweep(*target, **{"model": "random_features", "report": False} | options)


def test_best_is_least_squares_on_nested_features():
    results = sweep("ripple_2d", activation=["relu", "step"], width=[8, 30], points=2048)
    (x, y), row = results.curves[0].problem.train, results.table.iloc[1]
    narrow, wide = (results.network(activation="relu", width=it) for it in (8, 30))
    np.testing.assert_array_equal(narrow.layers[0][0], wide.layers[0][0][:, :8])
    kernel, bias = wide.layers[0]
    least = np.linalg.lstsq(np.c_[np.maximum(x @ kernel + bias, 0), np.ones(len(x))], y)[1].item()
    assert row["train_rmse"] == pytest.approx((least / len(x)) ** 0.5, rel=1e-3)
    assert row["parameters"] == wide.parameters == 30 * 4 + 1
    assert set(results.table["status"]) == {"converged"}


def test_no_optimizer_moves_the_features():
    options = {"width": 5, "points": 32, "steps": 20}
    results = sweep("sine", optimizer=["best", "lm", "adamw"], weight_decay=0.5, **options)
    best, lm, adamw = (results.network(optimizer=it).layers for it in ("best", "lm", "adamw"))
    np.testing.assert_array_equal(np.vstack(lm[0]), np.vstack(best[0]))
    np.testing.assert_allclose(np.vstack(adamw[0]), np.vstack(best[0]), rtol=1e-6)  # in float32
    solved, stepped, _ = results.table["train_rmse"]
    assert stepped == pytest.approx(solved, rel=0.01) and adamw[1][0].all()


def test_a_smooth_function_gets_more_digits_than_the_normal_equations_have():
    assert sweep("exp(x)", domain=(0, 1), width=40).table["test_rmse"].item() < 1e-12


def test_a_ridge_keeps_noise_out_however_many_the_features():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (150, 3))
    rows = sweep(x, np.sin(2 * x[:, 0]) + rng.normal(0, 0.1, 150), width=[96, 300]).table
    assert rows["test_rmse"].max() < 0.2


def test_only_the_output_layer_counts_towards_the_limit():
    """These are 13,201 weights, of which 601 are solved for."""
    assert sweep("ridge", params={"d": 20}, width=600, points=64).table["train_rmse"].item() < 0.3
    with pytest.raises(uat.UatError, match="20,001 parameters"):
        sweep("ridge", width=20_000)


@pytest.mark.slow
def test_the_max_error_is_lowered_and_proved():
    squares = sweep("runge", width=8).table["max_error"].item()
    answers = sweep("runge", width=8, tolerance=0.9 * squares).answers
    assert answers["verdict"].item() == "proved"


@pytest.mark.parametrize("option", [{"depth": 2}, {"init": "glorot"}, {"weight_limit": 3}])
def test_what_it_cannot_honour_is_refused(option):
    with pytest.raises(uat.UatError, match=next(iter(option))):
        sweep("sine", width=2, **option)
