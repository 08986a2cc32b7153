"""Every tolerance ends in a verdict."""

import io
import re
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from commands import TINY, table, times_trained, uat  # noqa: F401
from rich.console import Console
from stored_sweeps import function_problem, stored_sweep, table_problem

from uat import UatError, load, sweep
from uat.views.terminal import print_summary

COLUMNS = ["tolerance", "verdict", "width", "neurons", "parameters", "max_error", "needs", "hidden"]


def test_a_jump_is_impossible_and_nothing_is_trained(uat):  # noqa: F811
    target = "target=formula", "target.expr=x+3*step(x-0.25)", "tolerance=1"
    text = uat("sweep", *TINY, *target, "activation=tanh,relu", "out=a")
    assert "jumps by 3 at x = 0.25" in text and "below 1.5" in text
    assert "points" not in text and "Not trained yet" not in text
    answers = pd.read_csv("a/answers.csv")
    assert list(answers) == ["activation", *COLUMNS]
    assert answers["verdict"].tolist() == ["impossible"] * 2 and answers["width"].isna().all()
    np.testing.assert_allclose(answers["max_error"], 1.5)
    assert table("a").empty and not times_trained("a")
    assert "jumps by 3" in uat("report", "a")
    assert "jumps by 3" in Path("a/report.html").read_text()


def test_a_tolerance_above_half_the_jump_is_met():
    options = {"domain": (0, 1), "width": "1..3", "points": 64, "out": "a", "report": False}
    sweep("step(x - 0.25)", tolerance=0.4, **options)
    answers = sweep("step(x - 0.25)", tolerance=0.6, **options).answers
    assert dict(zip(answers["tolerance"], answers["verdict"], strict=True)) == {
        0.4: "impossible",
        0.6: "proved",
    }


def test_only_an_activation_that_jumps_can_follow_a_jump():
    def stair(z):
        return jnp.where(z > 0, 1.0, 0.0) + z / 100

    options = {"domain": (0, 1), "width": 1, "points": 16, "optimizer": "sgd", "steps": 1}
    answers = sweep(
        "step(x-0.25)", activation=[stair, jnp.arctan], tolerance=0.1, **options
    ).answers
    assert dict(answers[["activation", "verdict"]].to_numpy()) == {
        "stair": "not_reached",
        "arctan": "impossible",
    }


def test_a_tolerance_below_rounding_is_impossible():
    results = sweep("exp(x)", domain=(0, 40), tolerance=1)
    [answer] = results.answers.itertuples()
    assert answer.verdict == "impossible" and 1 < answer.max_error <= np.spacing(np.exp(40)) / 2


def test_the_answers_name_what_tells_curves_apart():
    def errors(key):
        return (0.6 / (key.budget + 1) ** 2,) * 2

    options = {"objective": "max", "width": "1..9", "activation": "relu", "errors": errors}
    problem = function_problem(np.square, ((-1.0, 1.0),))
    stored_sweep(problem=problem, tolerance=0.01, **options)
    answers = stored_sweep(problem=problem, tolerance=1e-3, depth=2, **options).answers
    assert list(answers) == ["activation", "depth", *COLUMNS]
    assert answers.astype(object).where(answers.notna(), None).to_numpy().tolist() == [
        ["relu", 1, 0.01, "checked", 7, 7, 22, 0.6 / 64, 7, "7"],
        ["relu", 2, 1e-3, "not_reached", None, None, None, 0.006, 8, None],
    ]


def test_on_a_table_the_test_rows_can_fail_a_width_but_choose_no_seed():
    by_width = {1: [(0.5, 2), (0.9, 0.9)], 2: [(0.8, 0.7), (0.9, 0.1)], 3: [(0.1, 0.1)] * 2}
    options = {"width": "1..3", "seed": [0, 1], "tolerance": 1, "objective": "max"}
    results = stored_sweep(
        problem=table_problem(), errors=lambda k: by_width[k.budget][k.seed], **options
    )
    assert results.answers[["width", "max_error"]].to_numpy().tolist() == [[2, 0.7]]
    assert (results.table["width"].max(), results.pending) == (2, 0)


def test_a_table_sweep_goes_on_until_the_test_rows_pass():
    x = np.linspace(-1, 1, 60)
    options = {"width": "1..12", "effort": 0.2, "report": False}
    errors = sweep(x, np.abs(x) ** 1.5, objective="max", **options).table
    tolerance = errors.query("val_max_error < 0.9 * max_error")["val_max_error"].iloc[0]
    results = sweep(x, np.abs(x) ** 1.5, tolerance=tolerance, **options)
    passing = errors[errors[["val_max_error", "max_error"]].max(axis=1) <= tolerance]
    assert results.answers["width"].item() == passing["width"].min()
    assert results.table["max_error_at"].eq("").all()  # no row of a table is given away


def test_samples_without_their_function_answer_no_tolerance():
    sweep(np.sin, width=1, points=16, optimizer="sgd", steps=1, out="a", report=False)
    with pytest.raises(UatError, match="Pass the function again"):
        sweep(load("a").curve().problem, tolerance=0.1)


def test_minimax_networks_meet_minimax_polynomials():
    """The best polynomial of degree 9 for x¹⁰ errs by 2⁻⁹ (Chebyshev); least squares, by 0.0054."""
    results = stored_sweep(
        problem=function_problem(lambda x: x**10, ((-1.0, 1.0),), points=1024),
        width=3,
        objective="max",
        errors=lambda key: (0.003, 0.003),
    )
    console = Console(file=io.StringIO(), width=500)
    print_summary(results, console)
    text = console.file.getvalue()
    error = re.search(r"polynomial.*max error (\S+) with 10 parameters", text)[1]
    assert float(error) == pytest.approx(2**-9, 0.01)
