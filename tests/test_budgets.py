"""Sweeps over `neurons` and `parameters`: budgets for the whole network, and equal sizes."""

import numpy as np
import pandas as pd
import pytest
from stored_sweeps import function_problem, stored_sweep

import uat
from uat.analysis.summary import summarise
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.results.summaries import rate_of
from uat.views.error_figures import error_vs_neurons
from uat.views.fit_figures import fits_by_activation, fits_by_width
from uat.views.folder import write_views
from uat.views.sweep_figures import heat_map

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
    assert (job.shapes.hidden(budget), job.shapes.budget_of(hidden)) == (hidden, spent)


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


def test_a_network_is_found_by_its_budget_or_its_size():
    results = stored_sweep(parameters=[20, 99], depth=2)
    for where in ({"parameters": 99}, {"parameters": 97}, {"neurons": 16}, {"width": 8}):
        assert results.network(**where).sizes == (1, 8, 8, 1)
    with pytest.raises(uat.UatError, match=r"parameters=50\. There are: 20, 99"):
        results.network(parameters=50)


def test_a_sweep_over_parameters_is_drawn_and_counted_in_them():
    def errors(key):
        return ((key.budget - (key.budget - 1) % 3) ** -2.0,) * 2

    results = stored_sweep(parameters="4..60", errors=errors)
    [ax], [curve] = error_vs_neurons(results).figure.axes, results.curves
    assert ax.get_xlabel() == "Parameters"
    assert set(ax.lines[0].get_xdata()) == set(range(4, 60, 3))
    [section] = summarise(results).sections
    assert section.table("neurons_to_tolerance").numbers["1e-3"].item() == "34"
    rate = rate_of(curve, against="parameters")
    assert rate.order == pytest.approx(2) and rate.points == (rate.last - rate.first) / 3 + 1


def test_figures_name_unequal_layers_and_show_a_network_once():
    layers = {5: (2, 3), 6: (2, 3), 15: (4, 11)}
    options = {"hidden": lambda key: layers[key.budget], "errors": lambda key: (0.1, 0.1)}
    results = stored_sweep(neurons=layers, depth=2, **options)
    titles = [ax.get_title() for ax in fits_by_width(results, results.curves[0]).figure.axes]
    assert titles == ["5 neurons (2-3): RMSE 0.1", "15 neurons (4-11): RMSE 0.1"]


@pytest.mark.parametrize(
    ("shallow", "deep", "winner", "counts"),
    [
        ({"neurons": 7}, {"neurons": 8}, "depth 1", "Width 7 has 7 neurons and 22 parameters."),
        ({"neurons": 8}, {"neurons": 8}, "depth 2", "Shape 1-7 has 8 neurons and 24 parameters."),
        ({"parameters": 25}, {"parameters": 25}, "depth 2", "8 neurons and 24 parameters."),
    ],
)
def test_the_smallest_network_of_all_is_named(shallow, deep, winner, counts):
    options = {"objective": "max", "tolerance": 0.1, "errors": lambda key: (0.05, 0.05)}
    stored_sweep(**shallow, **options)
    results = stored_sweep(depth=2, hidden=lambda key: (1, 7), **deep, **options)
    [section] = summarise(results).sections
    smallest = section.answers[0].finding
    assert winner in smallest.claim and counts in smallest.measured
    assert results.answers["hidden"].iloc[1] == "1-7"
    assert eval(section.answers[-1].python(results)).sizes == (1, 1, 7, 1)


@pytest.fixture
def depths():
    """Three layers are better at each width, and one is at each number of parameters."""
    stored_sweep(width="1..6", errors=lambda key: (10.0**-key.budget,) * 2)
    return stored_sweep(width="1..6", depth=3, errors=lambda key: (10.0 ** -(key.budget + 1),) * 2)


def test_depths_are_ranked_at_equal_parameters(depths):
    [section] = summarise(depths).sections
    best = section.answers[0].finding
    assert "depth 1" in best.claim and "width 6" in best.measured
    assert "at most 19 parameters" in best.measured
    assert section.table("rates").numbers["at equal size"].tolist() == pytest.approx([1e-6, 1e-3])


def test_depths_are_drawn_side_by_side_at_equal_parameters(depths):
    fits = fits_by_activation(depths, depths.curves)
    titles = [ax.get_title().replace("\n", " ") for ax in fits.figure.axes]
    assert "at most 19 parameters" in fits.caption
    assert "depth 1, width 6" in titles[0] and "depth 3, width 2" in titles[1]
    ax = heat_map(depths).figure.axes[0]
    # The columns are 4, 7, 8, 10, 13, 16, 19, 34, 53, 76 and 103 parameters.
    assert ax.get_xlabel() == "Parameters"
    assert (-np.log10(ax.images[0].get_array())).round().tolist() == [
        [1, 2, 2, 3, 4, 5, 6, None, None, None, None],
        [None, None, 2, 2, 2, 2, 3, 4, 5, 6, 7],
    ]


@pytest.mark.slow
def test_a_curve_with_no_network_as_small_is_not_ranked():
    stored_sweep(width="1..2")
    results = stored_sweep(width=9, depth=2)
    [section] = summarise(results).sections
    assert "depth 1" in section.answers[0].finding.claim
    assert section.table("rates").numbers["at equal size"].isna().tolist() == [False, True]
    assert all(path.exists() for path in write_views(results, results.folder, all_figures=True))
