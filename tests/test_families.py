"""Problems that differ in one number are one experiment."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from stored_sweeps import function_problem, stored_sweep

import uat
from uat.analysis.summary import summarise
from uat.problems.build import problem_from_python
from uat.problems.formulas.formula import Formula
from uat.views.folder import write_views


def wave(k, formula="sin(k*x)", domain=(0, 1), **options):
    """Width k + n has error 10⁻ⁿ, and a little less."""

    def errors(key):
        return (0.9 * 10.0 ** -max(key.budget - k, 0),) * 2

    problem = problem_from_python(formula, domain=domain, params={"k": k}, points=32)
    return stored_sweep(problem=problem, width="1..6", errors=errors, **options)


def test_a_constant_of_the_formula_makes_one_table_and_one_figure():
    for k in (4, 1, 2):
        results = wave(k, tolerance=1e-3, objective="max")
    [section] = summarise(results).sections
    [table], [answer] = section.tables, section.answers
    assert table.header[2:] == ["k=1", "k=2", "k=4"]
    assert [row[1:] for row in table.cells] == [
        ["0.1", "2", "3", "5"],
        ["0.01", "3", "4", "6"],
        ["1e-3", "4", "5", "–"],
    ]
    assert answer.finding.verdict == "2 checked, 1 not reached"
    [ax] = results.plot().figure.axes
    assert ax.get_xlabel() == "k"
    np.testing.assert_array_equal(ax.lines[-1].get_xydata(), [[1, 4], [2, 5], [4, np.nan]])

    write_views(results, results.folder)
    rows = pd.read_csv("sweep/family.csv").query("tolerance == 0.01")
    assert rows[["target.params.k", "neurons"]].to_numpy().tolist() == [[1, 3], [2, 4], [4, 6]]
    assert set(pd.read_csv("sweep/error_vs_neurons.csv")["problem"]) == {"sin(k*x) on [0, 1], tanh"}
    assert Path("sweep/report.html").read_text().count("<h2>sin(k*x)") == 1
    wave(3).write_table()
    assert not list(Path("sweep").glob("family.*"))


@pytest.mark.parametrize(("key", "values"), [("noise", [0.0, 0.1]), ("points", [16, 1000])])
def test_any_number_of_the_problem_makes_a_family(key, values):
    for value in values:
        results = stored_sweep(problem=function_problem(**{key: value}), activation=["tanh", "sin"])
    [section] = summarise(results).sections
    assert section.tables[0].header[2:] == [f"{key}={value:g}" for value in values]
    assert {row[0] for row in section.tables[0].cells} == {"tanh", "sin"}
    assert results.plot().numbers[f"dataset.{key}"].unique().tolist() == values


def test_a_proved_size_is_marked_and_a_checked_one_is_not():
    wave(1, tolerance=1e-3, objective="max")
    results = wave(2, tolerance=1e-3, objective="max")
    results.curves[1].table["max_error_bound"] = 1.01 * results.curves[1].table["max_error"]
    [table] = summarise(results).sections[0].tables
    assert table.cells[-1][2:] == ["4", "5*"] and "*: proved" in table.caption


def test_without_a_tolerance_the_answer_is_for_one_that_all_meet():
    wave(1)
    [section] = summarise(wave(4)).sections
    assert re.findall(r"\d[\d.]*", section.answers[0].finding.claim) == ["0.01", "3", "1", "6", "4"]
    assert section.table("rates").numbers["test RMSE"].tolist() == pytest.approx([9e-6, 9e-3])


def test_noise_in_the_validation_points_fails_no_network():
    def errors(key):
        return 0.3 + 10.0**-key.budget, 0.9 * 10.0**-key.budget

    for noise in (0.1, 0.2):
        problem = function_problem(noise=noise)
        results = stored_sweep(problem=problem, errors=errors)
    assert summarise(results).sections[0].tables[0].cells[-1] == ["tanh", "1e-5", "5", "5"]


def test_problems_that_differ_in_more_than_the_number_stay_apart():
    for k in (1, 2):
        wave(k, domain=(0, "1/k"))
        wave(k, "cos(k*x)")
    titles = [section.title for section in summarise(wave(3, "exp(k*x)")).sections]
    assert titles == [
        "sin(k*x) on several domains",
        "cos(k*x) on [0, 1]",
        "exp(k*x) on [0, 1], k = 3",
    ]
    stored_sweep("two", function_problem(noise=0.1))
    results = stored_sweep("two", function_problem(noise=0.2, points=99))
    assert len(summarise(results).sections) == 2


def test_a_family_has_a_lower_bound_for_each_member():
    """m even pieces of k x² on [0, 1] err by k / (8m²)."""
    for k in (1, 4):
        results = wave(k, "k*x^2", activation="relu", tolerance=1.01 / 200, objective="max")
    assert summarise(results).sections[0].tables[0].cells[-1][2:] == ["≥4", "≥9"]


@pytest.mark.parametrize("inputs", [1, 4])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("ridge", lambda x: np.sin(np.pi * x.mean(1))),
        ("radial", lambda x: np.exp(-2 * (x**2).mean(1))),
        ("product", lambda x: x.prod(1)),
    ],
)
def test_presets_take_their_number_of_inputs(name, function, inputs):
    problem = problem_from_python(name, params={"d": inputs}, points=16)
    x, y = problem.test
    assert problem.domain == ((-1, 1),) * inputs
    np.testing.assert_allclose(y[:, 0], function(x), atol=1e-14)
    np.testing.assert_array_equal(Formula.from_settings(problem.settings)(x), y)


def test_the_number_of_inputs_makes_a_family():
    for d in (1, 2):
        problem = problem_from_python("radial", params={"d": d})
        results = stored_sweep(problem=problem, errors=lambda key: (10.0**-key.budget,) * 2)
    [section] = summarise(results).sections
    assert section.title == "radial: exp(-2*sum(xi^2, d)/d) on [-1, 1] in each input"
    assert [curve.label for curve in results.curves] == [f"tanh, target.params.d={d}" for d in "12"]


def test_sums_and_products_in_a_formula():
    formula = Formula("2sum(max(xi, 0)^2, 2) - prod(3xi, n)^2", params={"n": 3})
    assert formula(np.array([[1.0, -2.0, 0.5]])).item() == 2 - 27**2


@pytest.mark.parametrize(
    "text", ["sum(x)", "sum(xi, 0)", "sum(xi, 101)", "sum(xi, n)", "sum(prod(xi, 2), 2)", "sum(xi"]
)
def test_a_faulty_sum_is_refused(text):
    with pytest.raises(uat.UatError, match="sum"):
        Formula(text)
