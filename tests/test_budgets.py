"""Sweeps over `neurons` and `parameters`: budgets for the whole network."""

import numpy as np
import pandas as pd
import pytest
from stored_sweeps import function_problem, stored_sweep

import uat
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe

TINY = {"target": "sin(2*x)", "domain": (0, 3), "points": 32, "steps": 5, "report": False}


@pytest.mark.parametrize(
    ("recipe", "budget", "hidden", "spent"),
    [
        ({"depth": 2}, 7, (7, 7), 7),
        ({"layers": [9, "width"]}, 4, (9, 4), 4),
        ({"axis": "neurons", "depth": 3}, 14, (4, 4, 4), 12),
        ({"axis": "neurons", "layers": [2, "width", "width"]}, 9, (2, 3, 3), 8),
        ({"axis": "parameters"}, 99, (32,), 97),
        ({"axis": "parameters"}, 100, (33,), 100),
        ({"axis": "parameters", "depth": 2}, 100, (8, 8), 97),
        ({"axis": "parameters", "model": "residual"}, 100, (32,), 98),
    ],
)
def test_a_budget_holds_the_largest_equal_layers(recipe, budget, hidden, spent):
    job = Job(function_problem(), Recipe(**recipe))
    assert (job.hidden(budget), job.budget_of(hidden)) == (hidden, spent)


def test_a_budget_trains_the_network_of_its_width():
    options = TINY | {"optimizer": "adam", "depth": 2}
    by_width, by_budget = uat.sweep(**options, width=3), uat.sweep(**options, neurons=[1, 7])
    [row] = by_budget.table.itertuples()
    assert (row.budget, row.hidden, row.width, row.neurons, row.parameters) == (7, "3-3", 3, 6, 22)
    assert not by_budget.pending
    np.testing.assert_array_equal(by_budget.network()([1.0]), by_width.network()([1.0]))


def test_best_stays_within_its_budgets():
    table = uat.sweep(**TINY, parameters=[3, 7, 9, 10]).table
    assert table["budget"].tolist() == [7, 9, 10] and table["parameters"].tolist() == [7, 7, 10]
    assert table["val_rmse"].is_monotonic_decreasing


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"width": 3, "neurons": 3}, "width and neurons .* only one"),
        ({"neurons": "1..2", "depth": 3}, "neurons=2 .* takes neurons=3"),
        ({"parameters": 3}, "takes parameters=4"),
        ({"parameters": 0}, "parameters=0 is not allowed"),
        ({"parameters": 20_000}, "parameters=20000 .* 12,000"),
        ({"axis": "neurons"}, "axis is not an option"),
    ],
)
def test_refusals_name_the_budget(options, words):
    with pytest.raises(uat.UatError, match=words):
        uat.sweep(**TINY, **options)


def test_rows_hold_the_layers_that_were_chosen():
    results = stored_sweep(neurons=[15, 16], depth=2, hidden=lambda key: (4, 11))
    rows = pd.read_csv(results.write_table())[["budget", "hidden", "width", "neurons"]]
    assert rows.to_numpy().tolist() == [[15, "4-11", 11, 15], [16, "4-11", 11, 15]]
