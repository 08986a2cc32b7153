"""Python sweeps what the command line does, and takes the user's own test rows."""
# ruff: noqa: F811

from functools import partial
from pathlib import Path

import numpy as np
import optax
import pandas as pd
import pytest
from commands import configs, uat  # noqa: F401

from uat import api, sweep
from uat.cli.plans import checked_plans
from uat.core.checks import UatError
from uat.problems.build import problem_from_python


@pytest.fixture
def planned(monkeypatch):
    """The jobs and grids of a sweep, which trains nothing."""

    def plans(*targets, **options):
        found = []
        monkeypatch.setattr(api, "run_job", lambda job, grid, *_: found.append((job, grid)))
        sweep(*targets, report=False, **options)
        return found

    return plans


@pytest.mark.parametrize(
    "words, target, options",
    [
        (
            "target=runge,abs optimizer=best,adam depth=1,2 optimizer.lr=0.1,0.2 init=glorot",
            ["runge", "abs"],
            {"optimizer": ["best", "adam"], "depth": "1..2", "lr": [0.1, 0.2], "init": "glorot"},
        ),
        (
            "target=sine model=mlp,siren,rbf model.omega=3,4 activation=relu,sin seed=0,1",
            "sine",
            {
                "model": ("mlp", "siren", "rbf"),
                "omega": np.array([3, 4]),
                "activation": np.array(["relu", "sin"]),
                "seed": iter([0, 1]),
            },
        ),
        (
            "target=sine dataset=grid,weather dataset.points=32,64 dataset.folds=3",
            ["sine", "weather"],
            {"points": [32, 64], "folds": 3},
        ),
        (
            "target=formula target.expr=sin(k*x) target.params.k=1,2",
            "sin(k*x)",
            {"params": {"k": [1, 2]}},
        ),
    ],
)
def test_lists_make_the_jobs_that_the_command_line_does(planned, configs, words, target, options):
    theirs = {(it.job.id, it.grid) for it in checked_plans(configs(*words.split()))}
    ours = [(job.id, grid) for job, grid in planned(target, **options)]
    assert set(ours) == theirs and len(ours) == len(theirs) > 1


def test_an_optax_transformation_is_one_optimizer(planned):
    assert len(planned("sine", optimizer=optax.sgd(0.1), width=1)) == 1
    assert len(planned("sine", optimizer=[optax.sgd(0.1), "lm"], width=1)) == 2


@pytest.mark.parametrize(
    "options, message",
    [
        ({"optimizer": ["best", "lm"], "lr": 0.1}, "lr is not an option"),
        ({"model": ["mlp", "rbf"], "omega": 3}, "omega is not an option"),
        ({"model": ["rbf", "kan"], "activation": "relu"}, "activation has no effect"),
        ({"optimizer": ["adam", "adan"]}, "adan is not known"),
        ({"depth": []}, "empty"),
        ({"target": ["sine", "1/x"]}, "x = 0"),
        ({"target": ["sine", "abs"], "folds": 3}, "folds= does not apply"),
        ({"target": ["sine", "abs"], "name": "both"}, "one target"),
        ({"target": [1.0, 2.0]}, "inputs and the outputs"),
    ],
)
def test_all_is_checked_before_anything_is_written(options, message):
    with pytest.raises(UatError, match=message):
        sweep(**{"target": "sine", "out": "a"} | options)
    assert not Path("a").exists()


def test_errors_are_reported_on_the_given_test_rows():
    x, x_test = np.linspace(0, 1, 20), np.array([2.0, 3, 4])
    options = {"width": 1, "activation": "linear", "optimizer": "lm", "report": False}
    results = sweep(x, 2 * x, test=(x_test, 2 * x_test + 0.5), **options)
    assert results.table["test_rmse"].item() == pytest.approx(0.5)
    problem = results.curve().problem
    assert len(problem.train.x) + len(problem.val.x) == 20 and not problem.notes


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"t": rng.random(12), "road": ["dry", "wet"] * 6, "v": rng.random(12)})


@pytest.mark.parametrize("form", ["frame", "pair", "file"])
def test_test_rows_are_read_by_name_as_the_others_were(frame, form):
    test = pd.DataFrame({"v": [1.0, 2, -99], "road": "wet", "t": [5.0, 6, 7]})
    test.to_csv("test.csv", index=False)
    given = {"frame": test, "pair": (test[["road", "t"]], test["v"]), "file": "test.csv"}[form]
    problem = problem_from_python(frame, x=["t", "road"], y="v", test=given, missing=-99)
    assert np.hstack(problem.test).tolist() == [[5, 0, 1, 1], [6, 0, 1, 2]]


@pytest.fixture
def days():
    y, u = np.random.default_rng(0).random((2, 120)) + 1
    columns = {"y": y, "u": u, "lot": np.arange(120) // 6, "road": ["wet", "dry"] * 60}
    return pd.DataFrame(columns | {"day": pd.date_range("2020-01-01", periods=120)})


@pytest.mark.parametrize("options", [{"x": "day"}, {"x": "u", "groups": "lot"}])
def test_nothing_is_said_of_a_split_that_the_test_rows_replace(days, options):
    assert "test" in " ".join(problem_from_python(days, "y", **options).notes)
    notes = problem_from_python(days[:96], "y", test=days[96:], **options).notes
    assert "test" not in " ".join(notes)


def test_a_placeholder_among_the_test_rows_is_refused(days):
    days.loc[110, "y"] = -9999
    build = partial(problem_from_python, days[:96], "y", x="u", test=days[96:])
    with pytest.raises(UatError, match="missing=-9999"):
        build()
    assert [len(build(**{key: -9999}).test.x) for key in ("missing", "keep")] == [23, 24]


def test_a_category_is_no_missing_zero(days):
    problem = problem_from_python(days[:96], "y", x=["u", "road"], missing=0, test=days[96:])
    assert len(problem.test.x) == 24


@pytest.mark.parametrize("column", ["u", "y"])
@pytest.mark.parametrize("is_file", [False, True])
def test_test_rows_have_the_units_of_the_others(days, column, is_file):
    def built(unit):
        table, test = (days.assign(**{column: days[column].map(it.format)}) for it in unit)
        test[96:].to_csv("test.csv", index=False)
        return problem_from_python(
            table[:96], "y", x="u", test="test.csv" if is_file else test[96:]
        )

    rows = np.hstack(built(["{:.3f} kg"] * 2).test)
    np.testing.assert_allclose(rows, days[["u", "y"]][96:], atol=1e-3)
    with pytest.raises(UatError, match="test="):
        built(["{:.3f} kg", "{:.3f} lb"])


def test_test_rows_that_also_train_are_pointed_out(frame):
    problem = problem_from_python(frame, x="t", y="v", test=frame[:3])
    assert [note[:6] for note in problem.notes] == ["3 of 3"]


@pytest.mark.parametrize(
    "options",
    [
        {"test": np.ones(3)},
        {"test": ([1, 2], [1])},
        {"test": (np.ones((2, 2)), [1, 2])},
        {"test": ([1], [np.inf])},
        {"test": ([np.nan], [1])},
        {"test": ([1], [1]), "test_fraction": 0.1},
    ],
)
def test_bad_test_rows_are_refused(frame, options):
    with pytest.raises(UatError, match="test="):
        problem_from_python(frame["t"], frame["v"], **options)
