"""Folders that other releases stored, and room for what later ones will add."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import batches, times_trained

import uat
from uat.analysis.summary import summarise
from uat.solvers import settings

HERE = Path(__file__).parent
CUSP = {"target": "sqrt(abs(x-0.3))", "domain": (-1, 1), "points": 16, "out": "old"}
PEAK = CUSP | {"target": "1/(1+400*x^2)"}
X = np.r_[np.linspace(-1, 1, 20_001), 0.3]


def true_error(network):
    return np.abs(network(X) - np.sqrt(np.abs(X - 0.3))).max()


@pytest.fixture
def old():
    """Release 0.1.0 stored it, and said of `lm` and `best` that 2 neurons meet 0.2."""
    return uat.load(shutil.copytree(HERE / "format_1_cusp", "old"))


@pytest.fixture
def smooth():
    """Of release 0.1.0 too, but of a target whose RMSE is still taken as it was."""
    return uat.load(shutil.copytree(HERE / "format_1_smooth", "old"))


@pytest.mark.parametrize("name", [path.name for path in sorted(HERE.glob("format_*"))])
def test_a_stored_folder_opens_whole(name):
    results, written = (
        uat.load(HERE / name),
        pd.read_csv(HERE / name / "results.csv", dtype={"hidden": str}),
    )
    assert not results.pending
    numbers = written.select_dtypes("number").dropna(axis=1)
    pd.testing.assert_frame_equal(results.table[[*numbers]], numbers, check_dtype=False)
    assert results.table["curve"].tolist() == written["curve"].tolist()
    for row in results.table.itertuples():
        where = {"curve": row.curve, "width": row.width}
        problem = results.curve(**where).problem
        x, y = problem.test
        scales = problem.train.y.std(axis=0) if row.error_scale == "spread" else 1
        rmse = np.sqrt(np.mean(((results.network(**where).predict(x) - y) / scales) ** 2))
        assert rmse == pytest.approx(row.test_rmse, abs=1e-12)
        assert len(results.history(**where))
        assert sum(map(int, row.hidden.split("-"))) == row.neurons and row.budget == row.width


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "lbfgs", "lm"])
def test_format_1_resumes_and_extends(smooth, optimizer):
    files, before = batches("old"), times_trained("old")
    options = {"optimizer": optimizer, "steps": 20, "report": False}
    pd.testing.assert_frame_equal(uat.sweep(**PEAK, **options, width=[1, 2]).table, smooth.table)
    results = uat.sweep(**PEAK, **options, width="1..3")
    assert times_trained("old") == before + 1 and files.items() <= batches("old").items()
    rows = results.curve(optimizer=optimizer, objective="mse").table
    assert rows["release"].tolist()[:2] == ["0.1.0"] * 2 and rows["release"].iloc[2] != "0.1.0"
    assert rows["max_error_float32"].isna().tolist() == [True, True, False]
    assert json.loads(Path("old/uat.json").read_text()) == {"format": 3}
    assert any("the column release says which" in text for text in summarise(results).remarks)


@pytest.mark.slow
def test_errors_that_were_only_sampled_give_no_answer(old):
    where = {"optimizer": "lm", "objective": "max", "width": 2}
    assert old.answers.empty and true_error(old.network(**where)) > 0.24
    results = uat.sweep(**CUSP, optimizer="lm", steps=60, width="1..6", tolerance=0.24)
    [answer] = results.answers.query("tolerance == 0.24").itertuples()
    assert (
        true_error(results.network(**where | {"width": answer.width}, test_grid="graded")) <= 0.24
    )
    earlier = results.curve(**where, test_grid="even").table
    pd.testing.assert_frame_equal(earlier, old.curve(**where).table)


def test_errors_that_were_only_sampled_are_searched_when_their_curve_goes_on(smooth):
    where, before = {"optimizer": "lm", "objective": "max", "width": 2}, smooth.table
    results = uat.sweep(**PEAK, optimizer="lm", steps=60, width="1..6", tolerance=0.6)
    assert results.answers[["verdict", "width"]].to_numpy().tolist() == [["proved", 2]]
    row, x = results.curve(**where).table.iloc[1], np.linspace(-1, 1, 2_000_001)
    worst = np.abs(smooth.network(**where)(x) - 1 / (1 + 400 * x**2)).max()
    assert (row["release"], row["max_error"]) == ("0.1.0", pytest.approx(worst, rel=1e-9))
    assert row["max_error_at"] and not before["max_error_at"].iloc[-1]
    np.testing.assert_array_equal(results.network(**where)(X), smooth.network(**where)(X))


def test_a_table_that_was_measured_at_its_test_rows_is_another_curve():
    old = uat.load(shutil.copytree(HERE / "format_2_table", "old"))
    assert old.answers.empty and "test rows alone" in old.summary()
    assert "test rows" in old.network(objective="mse").export("old.c").read_text()
    x = np.linspace(0, 50, 51)
    y = np.c_[7 * np.cbrt(x), 1e-3 * np.cos(x / 20)]
    results = uat.sweep(x, y, optimizer="lm", steps=20, width="1..3", out="old")
    assert [curve.table["release"].nunique() for curve in results.curves] == [1, 1, 1]
    columns = ["curve", "width", "test_rmse", "max_error"]
    pd.testing.assert_frame_equal(results.table[columns][: len(old.table)], old.table[columns])


@pytest.mark.slow
def test_each_search_has_its_own_curve(old):
    results = uat.sweep(**CUSP, width="1..6", tolerance=0.2, report=False)
    earlier, later = (results.curve(search=name) for name in ("0.1.0", settings.SEARCH))
    pd.testing.assert_frame_equal(earlier.table, old.curve(optimizer="best").table)
    assert "0.1.0" not in later.table["release"].tolist() and "search=0.1.0" in earlier.label
    assert true_error(results.network(curve=later.id, width=results.answers["width"].item())) <= 0.2


def test_a_new_setting_trains_nothing_again_until_it_is_used(smooth, monkeypatch):
    @dataclass(frozen=True)
    class Later(settings.Sgd):
        nesterov: bool = False

    monkeypatch.setitem(settings.OPTIMIZERS, "sgd", Later)
    options, before = {"optimizer": "sgd", "steps": 20, "width": 1}, times_trained("old")
    assert uat.sweep(**PEAK, **options, report=False).curve(nesterov=False)
    assert times_trained("old") == before
    assert uat.sweep(**PEAK, **options, nesterov=True, report=False).curve(nesterov=True)
    assert times_trained("old") == before + 1


def test_columns_and_arrays_come_and_go():
    shutil.copytree(HERE / "format_2", "later")
    for path in batches("later"):
        with np.load(path) as stored:
            members = dict(stored)
        rows = pd.DataFrame(members["rows"]).drop(columns="max_error_float32").assign(bound=7.0)
        texts = dict.fromkeys(rows.select_dtypes(exclude="number"), "U99")
        members["rows"] = rows.to_records(index=False, column_dtypes=texts)
        known = members["shapes"]
        members["shapes"] = np.ones(len(rows), [*known.dtype.descr, ("gate", int, (1,))])
        members["shapes"][list(known.dtype.names)] = known
        members["gate"] = np.ones(len(rows))
        np.savez(path, **members)
    results, before = uat.load("later"), uat.load(HERE / "format_2")
    assert results.table["bound"].eq(7).all() and results.table["max_error_float32"].isna().all()
    where = {"optimizer": "best", "width": 2}
    np.testing.assert_array_equal(results.network(**where)(X), before.network(**where)(X))


@pytest.mark.parametrize("content", [b"", b"{}", None], ids=["empty", "hollow", "cut"])
@pytest.mark.parametrize(
    "pattern",
    ["uat.json", "data/*", "*/*/job.json", "*/*/requests/*", "*/*/batches/*", "*/*/land*"],
)
def test_a_damaged_file_is_named(pattern, content):
    path = min(Path(shutil.copytree(HERE / "format_2", "cut")).glob(pattern))
    path.write_bytes(path.read_bytes()[:-9] if content is None else content)
    with pytest.raises(uat.UatError, match=f"{path} is damaged"):
        [curve.problem for curve in uat.load("cut").curves]


def test_the_figures_of_a_format_1_report_go_when_its_folder_grows(old):
    Path("old/figures").mkdir()
    for name in ("rates_2.tex", "residuals_1_tanh.png", "heat_map.pdf", "paper.pdf"):
        Path("old/figures", name).touch()
    uat.sweep(**CUSP, optimizer="sgd", steps=20, width=3, report=False)
    assert [path.name for path in Path("old/figures").iterdir()] == ["paper.pdf"]
