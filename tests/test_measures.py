"""An error is what its name says, and a verdict says no more than is known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import uat  # noqa: F401
from scipy.integrate import quad
from stored_sweeps import function_problem, stored_sweep, table_problem

from uat import Network, UatError, load, sweep
from uat.analysis.summary import summarise
from uat.analysis.wording import error_number
from uat.problems.build import problem_from_python
from uat.results.summaries import neurons_to_tolerance
from uat.verify.errors import errors_of

QUICK = {"optimizer": "lm", "steps": 60, "report": False}
UNLIKE = "3e4*exp(x), 2e-5*cos(3*x)"
X = np.linspace(-1, 1, 20_001)
EXACT = np.c_[3e4 * np.exp(X), 2e-5 * np.cos(3 * X)]


def constant(inputs, value=0.0):
    return Network([(np.zeros((inputs, 1)), [0.0]), ([[0.0]], [value])], "tanh")


@pytest.mark.parametrize("inputs", [2, 7, 30])
def test_the_rmse_of_several_inputs_is_the_l2_error(inputs):
    """The mean of squares has mean 1/3 and variance 4/(45 d). It is 1 at the corners."""
    problem = problem_from_python(f"sum(xi^2, {inputs})/{inputs}")
    errors = errors_of(constant(inputs, 1 / 3), problem)
    assert errors[:3] == pytest.approx([np.sqrt(4 / 45 / inputs)] * 3, rel=0.03)
    assert errors.test_rmse == pytest.approx(np.sqrt(4 / 45 / inputs), rel=0.01)
    assert errors.max_error == pytest.approx(2 / 3)


@pytest.mark.parametrize("steepness", [3e3, 1e5, 1e8])
@pytest.mark.parametrize("at", [0, 0.3])
def test_the_rmse_at_a_jump_is_the_l2_error(steepness, at):
    network = Network([(np.array([[steepness]]), [-steepness * at]), ([[1.0]], [0.0])], "tanh")
    exact = np.sqrt((2 * np.log(2) - 1) / steepness)  # of ∫(1 - tanh)² over each side
    errors = errors_of(network, problem_from_python(f"sign(x - {at})"))
    assert errors.test_rmse == pytest.approx(exact, rel=0.01)


def test_the_rmse_at_a_steep_end_is_the_l2_error():
    results = sweep("cbrt(x)", domain=(0, 1), width=8, effort=0.2, report=False)
    network = results.network()
    squares = quad(lambda t: (network(t**3)[0] - t) ** 2 * 3 * t**2, 0, 1, epsabs=0, limit=500)[0]
    assert results.table["test_rmse"].item() == pytest.approx(np.sqrt(squares), rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"effort": 0.2, "report": False},
        QUICK,
        QUICK | {"scale_y": "minmax"},
        QUICK | {"optimizer": "lbfgs", "steps": 500},
    ],
    ids=["best", "lm", "minmax", "lbfgs"],
)
def test_a_small_output_is_fitted_as_well_as_a_large_one(options):
    results = sweep(UNLIKE, width=5, points=128, **options)
    shares = np.abs(results.network()(X) - EXACT).max(axis=0) / EXACT.std(axis=0)
    assert shares.max() < 0.02
    assert results.table["max_error"].item() == pytest.approx(shares.max(), rel=0.03)


def test_an_output_that_is_constant_but_for_rounding_does_not_take_over():
    results = sweep("sin(x)^2 + cos(x)^2, exp(x)", width=3, points=64, **QUICK)
    assert results.table["max_error.y2"].item() < 1e-3
    assert results.table["max_error.y1"].item() < 1e-9


@pytest.mark.parametrize("given", ["[30,1e-7]", "{y2:1e-7,y1:30}"])
def test_each_output_has_its_tolerance(uat, given):  # noqa: F811
    words = "target=formula", f"target.expr=[{UNLIKE}]", f"tolerance={given}", "out=a"
    text = uat("sweep", *words, "dataset.points=128", "optimizer.effort=0.2", "wandb.mode=disabled")
    assert "for max error 30 in y1 and 1e-7 in y2. [proved]" in text
    [answer] = pd.read_csv("a/answers.csv").to_dict("records")
    errors = np.abs(load("a").network(width=answer["width"])(X) - EXACT).max(axis=0)
    assert (errors <= [30, 1e-7]).all()
    assert [answer["tolerance.y1"], answer["tolerance.y2"]] == [30, 1e-7]
    assert [answer["max_error.y1"], answer["max_error.y2"]] == pytest.approx(errors, rel=0.01)
    assert f"1-{answer['width']}-2" in uat("export", "a", "a.c")


def test_an_export_takes_a_tolerance_in_the_outputs_units(uat):  # noqa: F811
    table = sweep(UNLIKE, width="1..4", points=64, out="a", **QUICK).table
    limit = 1.001 * table["max_error.y1"].min()
    width = table["width"][table["max_error.y1"] <= limit].min()
    assert width > 1 and table["max_error"].max() < limit  # the scaled errors would all pass
    assert f"1-{width}-2" in uat("export", "a", "a.c", f"tolerance={limit}")
    assert "WARNING" in uat("export", "a", "a.c", f"tolerance=[{limit},1e-30]")


@pytest.mark.parametrize(
    ("tolerance", "cause"),
    [
        ([1, 2, 3], "3 value"),
        ({"y1": 1}, "one for each output"),
        ({"y1": 1, "y3": 1}, "y3, which is not an output"),
        ([1, -1], "above 0"),
        ("loose", "above 0"),
    ],
)
def test_tolerances_must_match_the_outputs(tolerance, cause):
    with pytest.raises(UatError, match=cause):
        sweep(UNLIKE, tolerance=tolerance)


def test_a_tolerance_that_a_constant_meets_is_pointed_out():
    results = sweep(UNLIKE, tolerance=500, width="1..3", points=64, **QUICK)
    [note] = (it for it in summarise(results).sections[0].notes if "constant" in it)
    assert "for y2" in note and "y1" not in note
    assert results.answers["max_error"].item() == results.answers["max_error.y1"].item()


@pytest.mark.parametrize("optimizer", ["best", "lm"])
def test_a_verdict_on_a_table_holds_at_every_row(optimizer):
    x = np.linspace(0, 50, 51)
    y = 7 * np.cbrt(x)
    results = sweep(x, y, tolerance=2, width="1..6", optimizer=optimizer, report=False)
    for row in results.table.itertuples():
        assert row.max_error == pytest.approx(np.abs(results.network(width=row.width)(x) - y).max())
        test = results.curve().problem.test
        errors = results.network(width=row.width).predict(test.x) - test.y
        assert row.test_max_error == pytest.approx(np.abs(errors).max())
    passing = results.table["width"][results.table["max_error"] <= 2]
    assert results.answers["width"].item() == passing.min()


def test_an_unfinished_curve_has_no_verdict():
    options = {"objective": "max", "tolerance": 0.1, "errors": lambda key: (1 / key.budget,) * 2}
    results = stored_sweep(width="1..8", finished=3, **options)
    assert results.answers.empty and "not finished" in results.summary()
    assert stored_sweep(width="1..8", **options).answers["verdict"].item() == "not_reached"


def test_nothing_is_said_of_sizes_that_were_not_tried():
    def said(width):
        errors = lambda key: (2 / key.budget,) * 2  # noqa: E731
        return stored_sweep(str(width), table_problem(), width=width, errors=errors).summary()

    assert "smaller" not in said(4) and "best network" not in said(4)
    assert "no smaller one that was tried" in said([2, 4])


def test_a_lower_bound_above_a_size_that_passed_is_not_stated():
    """A parabola takes 8 pieces for 0.01, so these stored errors cannot be right."""
    problem = function_problem(np.square, ((-1.0, 1.0),))
    options = {"activation": "relu", "objective": "max", "errors": lambda key: (0.005, 0.005)}
    results = stored_sweep(problem=problem, width=2, tolerance=0.01, **options)
    text = results.summary()
    assert results.answers.empty and "contradicts" in text
    assert "suffice" not in text and "needs" not in text


@pytest.mark.slow
def test_what_a_network_has_done_is_not_called_impossible():
    options = {"domain": (0, 1), "width": 2, "points": 32, "out": "a"} | QUICK
    sweep("tanh(9*x)", tolerance=0.1, **options)
    [path] = Path("a").glob("jobs/*/requests/*")
    false = json.loads(path.read_text())
    false["obstacles"] = {"tanh": {"least_error": 0.5, "jump_at": [0.0]}}
    path.with_name("earlier.json").write_text(json.dumps(false))
    assert load("a").answers["verdict"].tolist() == ["proved"]


@pytest.mark.slow
def test_a_checked_answer_says_why_it_is_not_proved():
    options = {"domain": (0, 1), "width": "1..3", "points": 32, "tolerance": 0.05} | QUICK
    assert "the target is not a formula" in sweep(np.exp, **options).summary()
    assert "activation softmax" in sweep("x^2", activation="softmax", **options).summary()


def test_a_functions_table_follows_its_test_rmse():
    by_width = {1: (0.2, 0.2), 2: (0.011, 0.0094), 3: (1e-3, 1.0004e-3)}
    results = stored_sweep(width="1..3", errors=lambda key: by_width[key.budget])
    assert neurons_to_tolerance(results.curve(), 0.01).best.width == 2
    assert neurons_to_tolerance(results.curve(), 1e-3).best is None
    assert "at 1.0004e-3" in results.summary()


def test_rounding_turns_no_miss_into_a_hit():
    rng = np.random.default_rng(0)
    for limit in (1e-9, 0.25, 3.0, 0.012345):
        for error in limit * (1 + rng.normal(size=50) * 10 ** rng.uniform(-9, -1, 50)):
            assert (float(error_number(error, limit)) > limit) == (error > limit)
    assert error_number(0.0123456) == "0.0123"


@pytest.mark.slow
def test_bounds_and_obstacles_take_each_outputs_tolerance():
    """A parabola on [-1, 1] takes m pieces for an error of 1 / (2m²)."""
    options = {"activation": "relu", "width": 1, "points": 32} | QUICK
    assert sweep("x, 1e-4*x^2", tolerance=[0.1, 1.01e-4 / 50], **options).answers["needs"][0] == 4
    jumpy = "x, 1e-4*sign(x)"
    [answer] = sweep(jumpy, tolerance=[0.1, 2e-5], **options).answers.itertuples()
    assert (answer.verdict, answer.max_error) == ("impossible", pytest.approx(5))
    assert sweep(jumpy, tolerance=[1e-5, 0.1], **options).answers["verdict"][0] != "impossible"


def test_the_rmse_counts_a_spike_between_the_test_points():
    problem = problem_from_python("exp(-((x - 0.123456)/1e-7)^2)", domain=(0, 1))
    exact = (1e-7 * np.sqrt(np.pi / 2)) ** 0.5
    assert errors_of(constant(1), problem).test_rmse == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize(
    ("sharpness", "used", "inputs"), [(1e6, 2, 2), (1e3, 5, 5), (100, 20, 20), (1e10, 1, 3)]
)
def test_the_rmse_counts_a_narrow_peak_in_several_inputs(sharpness, used, inputs):
    peak = f"exp(-{sharpness}*sum((xi - 0.3)^2, {used}))"
    problem = problem_from_python(peak, domain=[(0, 1)] * inputs)
    exact = (np.pi / 2 / sharpness) ** (used / 4)
    assert errors_of(constant(inputs), problem).test_rmse == pytest.approx(exact, rel=0.03)


def test_the_rmse_counts_two_narrow_peaks_in_a_region():
    peaks = "exp(-1e6*((x-0.3)^2+y^2)) + exp(-1e5*(x^2+(y+0.6)^2))/2"
    problem = problem_from_python(peaks, region="x^2+y^2<=1")
    exact = np.sqrt((np.pi / 2e6 + np.pi / 2e5 / 4) / np.pi)
    assert errors_of(constant(2), problem).test_rmse == pytest.approx(exact, rel=0.03)
