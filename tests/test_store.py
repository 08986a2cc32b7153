"""The sweep's folder, through the Python interface."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import times_trained

import uat

SGD = {"optimizer": "sgd", "steps": 100, "dtype": "float64", "points": 64, "report": False}


def sweep(**options):
    return uat.sweep(np.sin, domain=(-1, 2), **SGD | options)


def test_the_table_has_the_errors_of_the_saved_weights():
    results = sweep(width=[2, 7], activation=["tanh", "relu"], dtype="float32")
    x, y = results.curves[0].problem.test
    for row in results.table.query("activation == 'tanh'").itertuples():
        (w, b), (v, c) = results.network(width=row.width, activation="tanh").layers
        errors = np.tanh(x @ w + b) @ v + c - np.sin(x)
        assert row.test_rmse == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-12)
        assert 1 - 1e-12 <= row.max_error / np.abs(errors).max() < 1 + 1e-6
        assert (row.neurons, row.parameters) == (row.width, 3 * row.width + 1)
    on_disk = pd.read_csv(results.folder / "results.csv")
    np.testing.assert_allclose(on_disk["test_rmse"], results.table["test_rmse"], rtol=1e-14)
    np.testing.assert_array_equal(y, np.sin(x))


def test_a_moved_folder_opens_and_extends():
    before = sweep(width=[1, 2], out="here").table
    shutil.move("here", "there")
    pd.testing.assert_frame_equal(uat.load("there").table, before)
    extended = sweep(width="1..3", seed=[0, 1], out="there")
    assert len(extended.table) == times_trained("there") == 6


def test_a_changed_setting_is_a_new_curve():
    first = sweep(width=2, out="both").table
    results = sweep(width=2, noise=0.1, out="both")
    assert [curve.label for curve in results.curves] == [
        "tanh, dataset.noise=0.0",
        "tanh, dataset.noise=0.1",
    ]
    assert results.table["test_rmse"][0] == first["test_rmse"][0]
    with pytest.raises(uat.UatError, match="2 curves match"):
        results.network(width=2)
    assert results.network(noise=0.1).neurons == 2


def test_the_best_seed_is_chosen_on_validation_data():
    results = sweep(width=3, seed="0..7", noise=5)
    x, y = results.curve().problem.val
    chosen = np.sqrt(np.mean((results.network(width=3).predict(x) - y) ** 2))
    assert chosen == pytest.approx(results.table["val_rmse"].min())
    assert results.table["val_rmse"].idxmin() != results.table["test_rmse"].idxmin()


def test_unequal_layers():
    network = sweep(width=3, layers=[2, "width"]).network()
    assert [kernel.shape for kernel, _ in network.layers] == [(1, 2), (2, 3), (3, 1)]


def test_a_later_format_is_refused():
    marker = sweep(width=1).folder / "uat.json"
    marker.write_text(json.dumps({"format": 99}))
    with pytest.raises(uat.UatError, match="Upgrade uat"):
        uat.load(marker.parent)


def test_someone_elses_results_are_not_overwritten():
    Path("mine").mkdir()
    Path("mine/results.csv").write_text("precious")
    with pytest.raises(uat.UatError, match="overwritten"):
        sweep(width=1, out="mine")
    assert Path("mine/results.csv").read_text() == "precious"


@pytest.mark.parametrize(
    "options, message",
    [
        ({"width": 0}, "width=0"),
        ({"width": 2.5}, "whole number"),
        ({"width": range(5, 5)}, "empty"),
        ({"width": range(1, 10**9)}, "limit"),
        ({"width": 50_000, "depth": 3}, "GB"),
        ({"width": 5000, "optimizer": "lm"}, "12,000"),
        ({"activation": "tahn"}, "Did you mean tanh"),
        ({"activaton": "tanh"}, "Did you mean activation"),
        ({"optimizer": "lm", "lr": 0.1}, "not an option with optimizer=lm"),
        ({"layers": [2, 3]}, "no layer to sweep"),
        ({"tolerance": 0.1, "objective": "mse"}, "objective=max"),
    ],
)
def test_refusals_leave_nothing_behind(options, message):
    with pytest.raises(uat.UatError, match=message):
        sweep(**options)
    assert not list(Path().iterdir())


def test_a_sweep_without_a_report_leaves_no_old_one():
    folder = sweep(width=1, out="a", report=True).folder
    assert (folder / "report.html").exists()
    sweep(width=2, out="a")
    assert not list(folder.glob("report.html")) + list(folder.glob("error_vs_neurons.*"))
