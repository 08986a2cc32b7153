"""Relative error and logarithms, from the samples to the figures."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import uat
from uat.analysis.charts import Charts
from uat.core.checks import UatError
from uat.exports.network import Network
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.models.datasheet import Errors
from uat.models.scaling import Scaling
from uat.problems.build import problem_from_python as problem_of
from uat.theory.baselines import chebyshev, line
from uat.theory.constructions import compose
from uat.theory.obstacles import obstacle_to
from uat.verify.errors import errors_of
from uat.views.charts import chart_plot

LOGS = {"log_x": True, "log_y": True, "error": "relative"}
WIDE = (1e-6, 1e3)
X = np.geomspace(1, 1e4, 60)


def power_law(power):
    logs = Scaling.identity(1, [0])
    layers = [(np.full((1, 1), power), np.zeros(1)), (np.ones((1, 1)), np.zeros(1))]
    return Network(layers, "linear", "linear", logs, logs)


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        ("x", {"domain": (0, 1), "error": "relative"}, "y is zero at x = 0"),
        ("cos(x)", {"domain": (0, 2), "error": "relative"}, "reaches zero near x = 1.57"),
        ("(x-1/3)^2", {"domain": (0, 1), "error": "relative"}, "zero at x = 0.3333333"),
        ("abs(x-0.31)", {"domain": (0, 1), "log_y": True}, "log_y .* near x = 0.31"),
        ("x-2", {"domain": (0, 1), "log_y": True}, "logarithm of y, which goes down to -2"),
        ("x*y", {"domain": [(1, 2), (0, 1)], "log_x": True}, r"of y, .*'log_x=\[x\]'"),
        ("Re", {"domain": {"Re": (1, 2)}, "log_x": "re"}, "re, which is not an input"),
        ("x", {"error": "percent"}, "relative"),
        (X, {"y": X - 1, "error": "relative"}, "is zero at .* remove such rows"),
    ],
)
def test_what_is_not_defined_is_refused(target, options, words):
    with pytest.raises(UatError, match=words):
        problem_of(target, **options)


def test_a_target_may_come_near_zero_and_a_table_may_change_sign():
    assert problem_of("(x-1/3)^2+1e-9", error="relative").is_relative
    assert problem_of(X, X - 50, error="relative").is_relative


@pytest.mark.parametrize(
    ("target", "options", "keys"),
    [
        ("1/x", {"domain": WIDE}, ["log_x=true", "log_y=true", "error=relative"]),
        ("1/x", {"domain": WIDE, **LOGS}, []),
        ("-exp(x)", {"domain": (0, 9)}, ["error=relative"]),
        ("t+log(Re)", {"domain": {"t": (1, 2), "Re": (1, 1e4)}}, ["'log_x=[Re]'"]),
        ("(x-1/3)^2", {"domain": (0, 1)}, []),
        (X, {"y": np.log(X) + 1}, ["log_x=true"]),
        (np.linspace(1e-6, 1, 60), {"y": np.log(X) + 1}, []),
    ],
)
def test_keys_are_suggested_where_values_span_decades(target, options, keys):
    notes = problem_of(target, **options).notes
    assert len(notes) == len(keys)
    assert all(key in note for key, note in zip(keys, notes, strict=True))


def test_a_tables_categories_keep_their_zeros():
    frame = pd.DataFrame({"size": X, "kind": ["wet", "dry"] * 30, "cost": X**0.5})
    problem = problem_of(frame, x=["kind", "size"], y="cost", log_x=True)
    assert [problem.input_names[index] for index in problem.log_inputs] == ["size"]


def test_each_decade_is_sampled_and_searched():
    problem = problem_of("sqrt(x)*(1+sqrt(abs(log(x/3e-6)))/100)", domain=WIDE, **LOGS)
    counts = np.histogram(np.log10(problem.train.x), 9)[0]
    assert np.ptp(counts) <= 1
    assert (problem.train.x.min(), problem.train.x.max()) == WIDE
    assert problem.landmarks.x[0, 0] == pytest.approx(3e-6)

    dip = problem_of(
        lambda x: x**0.5 / (2 - np.abs(np.log(x / 3e-6)) ** 0.2 / 2), domain=WIDE, **LOGS
    )
    errors = errors_of(power_law(0.5), dip)
    assert errors.max_error == pytest.approx(1, abs=2e-3)
    assert float(errors.max_error_at[1:-1]) == pytest.approx(3e-6)


def test_a_jump_is_an_obstacle_by_its_relative_size():
    def obstacle(error, tolerance):
        problem = problem_of("1e-3*where(x<0.3, 1, 3)", error=error)
        return obstacle_to(tolerance, Job(problem, Recipe()), "tanh")

    assert obstacle("absolute", 0.1) is None
    assert 0.1 < obstacle("relative", 0.1).least_error <= 0.5 + 1e-9  # 1.5 is half off from both
    assert obstacle("relative", 0.51) is None


def test_baselines_minimise_the_relative_error():
    problem = problem_of("exp(x)", domain=(0, 5), error="relative")
    x, y = problem.train
    terms, ones = x ** np.arange(4) / y, np.ones_like(y)
    rows = np.block([[terms, -ones], [-terms, -ones]])
    least = linprog([0, 0, 0, 0, 1], rows, np.r_[ones, -ones], bounds=(None, None)).fun
    assert chebyshev(problem, 3, "max").errors.max_error == pytest.approx(least, rel=0.01)
    assert line(problem_of("3*x^1.5", domain=WIDE, **LOGS)).errors.max_error < 1e-12


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "best", "effort": 0.2},
        {"optimizer": "lm", "steps": 20},
        {"optimizer": "adam", "steps": 3000, "batch_size": 16, "schedule": "cosine", "lr": 0.1},
    ],
    ids=lambda options: options["optimizer"],
)
def test_a_linear_network_finds_the_line_of_least_relative_error(options):
    x = np.linspace(0, 3, 32)
    rows = {"val_fraction": 0, "test_fraction": 0, "error": "relative", "report": False}
    results = uat.sweep(x, np.exp(x), width=1, activation="linear", **rows, **options)
    terms = np.c_[x, np.ones(32)] / np.exp(x)[:, None]
    least = np.sqrt(np.linalg.lstsq(terms, np.ones(32))[1][0] / 32)
    assert results.table["test_rmse"].item() == pytest.approx(least, rel=0.01)
    misses = np.abs(results.network()(x) / np.exp(x) - 1)
    assert results.table["max_error"].item() == pytest.approx(misses.max(), rel=1e-4)


def test_each_output_is_weighted_for_itself():
    x = np.linspace(0, 3, 32)
    y = np.c_[np.exp(x), 1e6 * np.exp(-x), np.exp(2 * x)]
    rows = {"val_fraction": 0, "test_fraction": 0, "error": "relative", "log_y": "y3"}
    results = uat.sweep(x, y, width=1, activation="linear", optimizer="lm", report=False, **rows)
    terms = np.c_[x, np.ones(32)] / np.exp(x)[:, None]
    squares = 2 * np.linalg.lstsq(terms, np.ones(32))[1][0]  # the second mirrors the first
    assert results.table["test_rmse"].item() == pytest.approx(np.sqrt(squares / y.size), rel=1e-4)


def test_logarithms_are_composed_only_where_they_cancel():
    assert compose(power_law(2), power_law(1.5))(X) == pytest.approx(X**3)
    plain = Network(power_law(1).scaled_layers, "linear")
    with pytest.raises(UatError, match="logarithms"):
        compose(power_law(2), plain)


def test_polish_keeps_a_networks_logarithms():
    polished = uat.polish(power_law(1), "3*x^1.5", domain=(1, 1e4), error="relative", points=32)
    assert polished(X) == pytest.approx(3 * X**1.5, rel=1e-9)
    with pytest.raises(UatError, match="log_x"):
        uat.polish(power_law(1), "3*x^1.5", domain=(1, 1e4), log_x=False)


def test_figures_have_logarithmic_axes_and_relative_residuals():
    charts, network = Charts(problem_of("1.25*x^2", domain=WIDE, **LOGS)), power_law(2)
    residual = charts.residual(network, Errors())
    assert residual.lines[0].y == pytest.approx(-0.2)
    surface = Charts(problem_of("x*y", domain=[(1, 2), WIDE], log_x="y")).target_map()
    plot = chart_plot("", "", [charts.fit(network), residual, surface])
    scales = [(ax.get_xscale(), ax.get_yscale()) for ax in plot.figure.axes[:3]]
    assert scales == [("log", "log"), ("log", "linear"), ("linear", "log")]
    cells = plot.numbers.dropna(subset="value")
    assert np.abs(np.log(cells["x"] * cells["y"] / cells["value"])).max() < 0.3
