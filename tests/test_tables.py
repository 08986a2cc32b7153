import random
import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uat import UatError, sweep
from uat.problems import settings as limits
from uat.problems.build import problem_from_config
from uat.problems.build import problem_from_python as build
from uat.problems.tables import files
from uat.problems.tables.splits import folds_of

LOW = [5.0, 2.8, -1.1, 7.25, 0.0, 3.5, -4.0, 6.1, 1.2, 9.9]
HIGH = [12.8, 10.6, 6.1, 11.7, 4.4, 8.9, 1.5, 14.0, 7.2, 1017.5]
HEADER = ["Day", "MinTemp", "MaxTemp", "Sky"]
ROWS = [
    [f"2012-01-{i + 10}", *pair, "light rain"] for i, pair in enumerate(zip(LOW, HIGH, strict=True))
]
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in [HEADER, *ROWS])
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
ALL_ROWS = {"val_fraction": 0, "test_fraction": 0}


def read(content, x="MinTemp", y="MaxTemp", **options):
    Path("days.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return build("days.csv", x=x, y=y, **ALL_ROWS | options)


def rows_of(problem):
    return np.hstack(problem.train).tolist()


def assert_clean(problem):
    assert rows_of(problem) == np.c_[LOW, HIGH].tolist()


def below_header(text):
    return CLEAN.replace("Sky\n", f"Sky\n{text}\n")


SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1017", "1.017"),
    "thousands spaces": SEMICOLONS.replace("1017", "1\u202f017"),
    "thousands commas": CLEAN.replace("1017.5", '"1,017.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "aligned": CLEAN.replace("light ", "").replace(",", "    "),
    "savetxt": "# " + CLEAN.replace("light ", "").replace(",", " "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.replace("Temp", "Temp (°C)").encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "MinTemp and MaxTemp; Seattle, 2012\n\n" + CLEAN,
    "empty rows": CLEAN.replace("rain\n", "rain\n\n,,,\n  \n"),
    "lower case": CLEAN.lower(),
    "spaced names": CLEAN.replace("Temp", " Temp "),
    "minus sign": CLEAN.replace(",-", ",−"),
    "units in cells": re.sub(r"\.\d+", r"\g<0> °C", CLEAN),
    "units row": below_header(",°C,°C,"),
    "comment": below_header("# checked on 3 May, by 2 stations"),
    "commented rows": below_header("#2012-01-09,1,480,\n%x,2,480,\n//x,3,480,"),
    "names in a comment": "#MaxTemp,MinTemp\n" + CLEAN,
    "numbered rows and a total": re.sub("2012-01-", "#", CLEAN) + "Total,30.65,1094.7,\n",
    "numbered rows": re.sub("2012-01-", "#", CLEAN),
    "repeated header": below_header(",".join(HEADER)),
    "trailing delimiter": CLEAN.replace("rain\n", "rain,\n"),
    "line break in a cell": CLEAN.replace("light rain", '"light,\nrain"'),
    "total": CLEAN + "Total,30.65,1094.7,\nAverage,3.065,109.47,\n",
    "total first": below_header("Total,30.65,1094.7,"),
    "subtotal": below_header("Subtotal,1,2,"),
    "fortran": CLEAN.replace("1017.5", "1.0175D+03"),
    "two runs": CLEAN.replace(
        "2012-01-15", "\nThe,second,run\n" + ",".join(HEADER) + "\n2012-01-15"
    ),
    "stray quote": CLEAN.replace("6.1,light", '6.1,"light'),
    "odd quote in a comment": below_header('# see,"the log').replace("light rain", '"rain"'),
    "quoted label": CLEAN.replace("2012-01-12", '"#3"'),
    "names in a title": "MaxTemp and MinTemp daily\n"
    + CLEAN.replace("light ", "").replace(",", " "),
    "spaces and a tab": CLEAN.replace(",light rain", '\t"light rain"').replace(",", "  "),
    "after another table": "n,volts\n" + "1,2\n" * 500 + "\n" + CLEAN,
    "before another table": CLEAN + "\nn,volts,amps\n" + "1,2,3\n" * 50,
    "footnote": CLEAN + "\nSource: NOAA\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them_give_the_clean_numbers(form):
    assert_clean(read(SAVED[form]))


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(*[st.floats(-90, 90).map(lambda v: round(v, 2))] * 2), min_size=3, max_size=30
    ),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), (" ", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["", "Two columns, by day\n"]),
)
def test_what_pandas_writes_is_read_back(rows, marks, encoding, title):
    text = pd.DataFrame(rows, columns=["é", "b"]).to_csv(
        sep=marks[0], decimal=marks[1], index=False
    )
    assert rows_of(
        read((title + text).encode(encoding), x="é", y="b", keep=np.ravel(rows))
    ) == list(map(list, rows))


def test_a_workbook_is_read_from_the_sheet_with_the_columns():
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("Days")
    for row in [["Seattle"], [], HEADER, *ROWS]:
        sheet.append(row)
    sheet["B5"] = "2.8"  # a number stored as text
    book.save("days.xlsx")
    problem = build("days.xlsx", x="MinTemp", y="MaxTemp", **ALL_ROWS)
    assert_clean(problem)
    assert "sheet Days" in problem.notes[0]
    with pytest.raises(UatError, match="Did you mean Days"):
        build("days.xlsx", x="MinTemp", y="MaxTemp", sheet="Dayz")
    with pytest.raises(UatError, match="Its columns are: Day, MinTemp"):
        build("days.xlsx", x="Wind", y="MaxTemp")


def test_incomplete_rows_are_dropped_and_counted():
    problem = read(
        below_header("a,,1,\nb,NA,1,\nc,1,n/a,\nd,1\ne,#N/A,-,").replace("light rain", "NA")
    )
    assert_clean(problem)
    assert problem.notes[0] == "Dropped 5 of 15 rows for an empty or NA cell."


def test_a_label_that_is_a_category_is_not_a_total():
    assert_clean(read(re.sub(r"2012-01-1[39]", "Average", CLEAN)))
    assert_clean(read(re.sub(r"2012-01-1[01]", "Average", CLEAN)))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            CLEAN,
            {"x": "MinTmp"},
            "Did you mean MinTemp? Its columns are: Day, MinTemp, MaxTemp, Sky.",
        ),
        (SAVED["title"], {"x": None, "y": None}, "Its columns are: Day, MinTemp"),
        (CLEAN, {"x": "maxtemp"}, "MaxTemp twice"),
        (CLEAN.replace("Sky", "MinTemp"), {}, "2 columns named MinTemp"),
        ("1,2\n3,4\n5,6\n", {}, "as in dataset.x=1"),
        ("a,b\n1,2\n3,4\n5,6\n", {"x": 1, "y": 3}, "no column 3"),
        ("", {}, "is empty"),
        ("MinTemp,MaxTemp\n", {}, "no rows of data"),
        ("MinTemp,MaxTemp\n1,\n2,\n", {}, "No row has a number"),
        (CLEAN.replace("-1.1", "cold"), {}, "row 4: MinTemp is 'cold'"),
        (CLEAN.replace("5.0", "cold"), {}, "row 2: MinTemp is 'cold'"),
        (CLEAN.replace("5.0", "cold"), {"x": 2, "y": 3}, "row 2: MinTemp is 'cold'"),
        (CLEAN.replace("9.9", "cold"), {}, "row 11: MinTemp is 'cold'"),
        (SAVED["title"].replace("-1.1", "1%"), {}, "row 6: MinTemp is '1%'"),
        (SEMICOLONS.replace("-1,1", "-1.1"), {}, "row 4: MinTemp is '-1.1'"),
        (CLEAN.replace("-1.1", "inf"), {}, "row 4: MinTemp is 'inf'"),
        (CLEAN.replace("-1.1", "1e999"), {}, "row 4: MinTemp is inf"),
        (CLEAN, {"y": "Day"}, "row 2: Day is '2012-01-10'"),
        ("1,2\n3,4\n\na,b\n" + "5,6\n" * 9, {"x": 1, "y": 2}, "a longer table after row 2"),
        (CLEAN, {"y": "Sky"}, "row 2: Sky is 'light rain'"),
        (CLEAN, {"x": 2, "y": 4}, "no numbers in column 4"),
        (CLEAN.replace("01-12", "02-30"), {"x": "Day"}, "row 4: Day is '2012-02-30'"),
        (CLEAN.replace("2012-01-12", "soon"), {"x": "Day"}, "row 4: Day is 'soon'"),
        (CLEAN.replace("2012-01-", "no"), {"x": "Day"}, "too many for categories"),
        (CLEAN.replace("-1.1", "-1,1"), {}, "row 4 has 5 cells and the header has 4"),
        (SAVED["aligned"].replace("-1.1", ""), {}, "row 4 has 3 cells"),
        (CLEAN.replace("-1.1", "-9999"), {}, "dataset.missing=-9999"),
        (b"\xd0\xcf\x11\xe0\0\0\0", {}, "save it as CSV"),
        (b"PK\x03\x04 cut short", {}, "save it as CSV"),
        (CLEAN, {"val_fraction": 0.5, "test_fraction": 0.5}, "no rows to train on"),
        (CLEAN, {"val_fraction": 0.5, "test_fraction": 0.4}, "fewer than 2"),
        (CLEAN, {"points": 5}, "points= does not apply"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_refusals_name_the_cause(content, options, message):
    with pytest.raises(UatError, match=re.escape(message)):
        read(content, **options)


def test_a_path_that_is_no_file():
    for path in ("absent.csv", "."):
        with pytest.raises(UatError, match="cannot be read"):
            build(path=path, x="a", y="b")
    with pytest.raises(UatError, match="has no file"):
        problem_from_config({}, {"name": "csv"})


def test_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", len(ROWS))
    assert_clean(read(CLEAN))
    with pytest.raises(UatError, match="too many"):
        read(below_header("a,1,2,"))
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(UatError, match="the limit"):
        read(CLEAN)


@pytest.mark.parametrize(
    ("delimiter", "cell", "point", "comma"),
    [(";", "1.234", 1.234, 1234), (";", "1,234", 1234, 1.234), (",", '"1,234"', 1234, 1.234),
     ("\t", "1.234", 1.234, 1234)],
)  # fmt: skip
def test_an_ambiguous_number_is_asked_about(delimiter, cell, point, comma):
    text = f"a|b\n1|987\n2|{cell}\n".replace("|", delimiter)
    with pytest.raises(UatError, match=r"row 3: b is .* dataset\.decimal"):
        read(text, "a", "b")
    assert read(text, "a", "b", decimal="point").train.y[1] == point
    assert read(text, "a", "b", decimal="comma").train.y[1] == comma


def test_three_decimals_need_no_question_where_the_file_settles_them():
    assert read("a,b\n1,987\n2,1.234\n", "a", "b").train.y[1] == 1.234
    assert read("a\tb\n1\t9.870\n2\t1.234\n", "a", "b").train.y[1] == 1.234
    assert read("a;b\n0,5;987\n2;1.234\n", "a", "b").train.y[1] == 1234


def test_a_point_among_whole_numbers_of_a_workbook_is_asked_about():
    pd.DataFrame({"a": [1, 2, 3], "b": [900, 961, "1.024"]}).to_excel("a.xlsx")
    with pytest.raises(UatError, match=r"row 4: b is .* dataset\.decimal"):
        build("a.xlsx", x="a", y="b", **ALL_ROWS)


def test_named_placeholders_are_dropped_or_kept():
    assert_clean(read(below_header("a,-9999.0,1,\nb,M,1,"), missing=[-9999, "M"]))
    assert read(below_header("a,-9999,1,"), keep=-9999).train.x[0] == -9999


def test_names_stay_text_and_an_exact_name_wins():
    problem = read(
        "<b>T</b> $x_1$,=1+1,t,T\n1,2,3,4\n5,6,7,8\n", ["<b>T</b> $x_1$", "T"], ["=1+1", "t"]
    )
    assert problem.input_names + problem.output_names == ("<b>T</b> $x_1$", "T", "=1+1", "t")
    assert rows_of(problem) == [[1, 4, 2, 3], [5, 8, 6, 7]]


@given(st.integers(20, 200), st.floats(0, 0.4), st.floats(0, 0.4), st.integers(0, 99))
@settings(max_examples=30)
def test_splits_share_out_the_rows(rows, val, test, seed):
    x = np.arange(rows)
    problem = build(x, 2 * x, val_fraction=val, test_fraction=test, data_seed=seed)
    held_out = [(problem.val, val), (problem.test, test)]
    parts = [problem.train, *(samples for samples, fraction in held_out if fraction)]
    assert sorted(np.vstack([part.x for part in parts])[:, 0]) == list(x)
    for samples, fraction in held_out:
        np.testing.assert_array_equal(samples.y, 2 * samples.x)
        if fraction:
            assert len(samples.x) > 0 and abs(len(samples.x) - fraction * rows) <= 1
        else:
            np.testing.assert_array_equal(samples.x, problem.train.x)
    assert len(problem.notes) == (not val) + (not test)


def test_the_test_rows_follow_the_seed_and_not_the_validation_share():
    test = build("weather").test.x
    np.testing.assert_array_equal(build("weather", val_fraction=0.1).test.x, test)
    assert (build("weather", data_seed=1).test.x != test).any()


@pytest.mark.parametrize(("degree", "mse"), [(1, 38.4830), (2, 30.3305)])
def test_boston_gives_the_known_errors(degree, mse):
    x, y = (column[:, 0] for column in build("boston", **ALL_ROWS).train)
    assert len(x) == 506
    assert np.mean((np.polyval(np.polyfit(x, y, degree), x) - y) ** 2) == pytest.approx(
        mse, abs=5e-5
    )


def test_weather_is_bundled_and_takes_another_file():
    target = {"name": "runge"}
    bundled = problem_from_config(target, {"name": "weather", **ALL_ROWS})
    assert bundled.train.x.shape == (1461, 1) and (bundled.train.x <= bundled.train.y).all()
    assert bundled.settings["target"] == "MinTemp → MaxTemp"
    assert not any(key.startswith("target.") for key in bundled.settings)
    Path("other.csv").write_text(CLEAN)
    other = problem_from_config(target, {"name": "weather", "path": "other.csv", **ALL_ROWS})
    assert_clean(other)
    assert (bundled.settings["dataset"], other.settings["dataset"]) == ("weather", "csv")


def test_every_form_of_array_gives_the_same_columns():
    x = np.linspace(-1, 1, 77)
    frame = pd.DataFrame({"a": x, "b": x, "c": "text"})
    flat = build(x, x)
    assert flat.train.y.shape == flat.train.x.shape == (47, 1)
    others = [
        build(x, x[:, None]),
        build(x=x[:, None], y=list(x)),
        build(frame, x="a", y="B"),
        build(frame[["a"]], frame.b),
        build(frame.astype(str), x="a", y="b"),
        build(np.r_[x, 5], np.ma.masked_equal(np.r_[x, 7], 7)),
        build(np.r_[x, 5], pd.Series([*x, None], dtype="Float64")),
    ]
    assert {other.hash for other in others} == {flat.hash}


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.arange(9), np.arange(8), "x has 9 rows and y has 8"),
        (np.arange(9), None, "uat.sweep(x, y)"),
        (np.ones((9, 2, 2)), np.arange(9), "shape (9, 2, 2)"),
        ([[1, 2], [3]], [1, 2], "different lengths"),
        ([1, 2, np.inf, 4], [1, 2, 3, 4], "row 2: x is inf"),
        ([1, 2, 3, 4], np.arange(4) * 1j, "not a number"),
        (pd.Series([1, 2, 3, 4]), pd.Series([1, 2, 3, 4])[::-1], "different indexes"),
    ],
)
def test_bad_arrays_are_refused(x, y, message):
    with pytest.raises(UatError, match=re.escape(message)):
        build(x, y)


def test_a_hidden_sheet_is_read_only_by_name():
    book = openpyxl.Workbook()
    for sheet, sign in ((book.active, -1), (book.create_sheet("Shown"), 1)):
        for row in [["a", "b"], *([n, sign * n] for n in range(1, 9))]:
            sheet.append(row)
    book["Sheet"].sheet_state, book.active = "hidden", 1
    book.save("book.xlsx")
    assert (build("book.xlsx", x="a", y="b").train.y > 0).all()
    assert (build("book.xlsx", x="a", y="b", sheet="Sheet").train.y < 0).all()


@given(st.integers(10, 60), st.integers(2, 6), st.integers(0, 99))
@settings(max_examples=30)
def test_copies_of_a_row_stay_on_one_side(distinct, most, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(distinct, 2)).repeat(np.r_[2, rng.integers(1, most, distinct - 1)], 0)
    problem = build(*rng.permutation(rows).T, data_seed=seed)
    parts = [np.hstack(part) for part in (problem.train, problem.val, problem.test)]
    assert sum(len(np.unique(part, axis=0)) for part in parts) == distinct
    assert sum(map(len, parts)) == len(rows)
    assert problem.notes[0].startswith(f"{len(rows) - distinct} of {len(rows)} rows repeat")


@pytest.mark.slow
def test_copied_rows_do_not_flatter_a_network():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 30)
    y = np.sin(x) + rng.normal(0, 0.2, 30)
    table = sweep(np.tile(x, 5), np.tile(y, 5), width=12, effort=0.3, report=False).table
    assert 0.1 < table["test_rmse"].item() < 0.4


@pytest.mark.parametrize("is_yes_or_no", [False, True])
def test_replicates_are_not_copies(is_yes_or_no):
    rng, dose = np.random.default_rng(0), np.repeat([1.0, 2, 5, 100], 50)
    response = np.log(dose) / 8 + rng.normal(0, 0.5, 200)
    problem = build(dose, response > 0.2 if is_yes_or_no else response)
    for part in (problem.train, problem.val, problem.test):
        assert set(part.x[:, 0]) == set(dose)
    assert len(problem.test.x) == 40


def readings(replacement, rows, low=10.0, high=30.0):
    y = np.random.default_rng(0).uniform(low, high, 80).round(2)
    y[rows] = replacement
    return np.arange(80.0), y


@pytest.mark.parametrize("rows", [[3, 50], slice(0, 80, 7), slice(20, 60)])
@pytest.mark.parametrize(
    "value, low, high",
    [(-200, 1, 3), (-200, 600, 2000), (-1, 10, 30), (-32768, -5, 5), (255, 10, 30), (1e20, 0, 1)],
)
def test_a_placeholder_is_known_by_how_it_lies(value, low, high, rows):
    x, y = readings(value, rows, low, high)
    for columns in ((x, y), (y, x)):
        with pytest.raises(UatError, match=re.escape(f"dataset.missing={value:g}")):
            build(*columns)
    assert value not in build(x, y, missing=f"{value:g}", **ALL_ROWS).train.y


def test_naming_one_placeholder_does_not_hide_another():
    x, y = readings([-999, -999, 777, 777], [1, 2, 3, 4])
    with pytest.raises(UatError, match=r"dataset\.missing=777"):
        build(x, y, missing=-999)


@pytest.mark.parametrize(
    "x, y",
    [
        readings(4321, 5),
        readings([-200, 4321.5], [5, 9]),
        readings(0, slice(20, 60), 100, 110),
        [np.tile(column, 3) for column in readings(4321, 5)],
        (np.arange(80.0), readings(0, [])[1].clip(15, 25)),
        (np.repeat([0, 1, 2, 3, 4, 5, 48], 3), np.arange(21.0)),
        (np.repeat([0, 1, 10, 100, 1000], [9, 3, 3, 3, 9]), np.arange(27.0)),
        (np.repeat([110, 122, 147, 220], [4, 4, 8, 16]), np.arange(32.0)),
        (np.repeat([-80, 20, 25, 37], 4), np.arange(16.0)),
        (np.repeat(2.0 ** np.arange(14), 3), np.arange(42.0)),
        (np.array([1, 2, 5, 10, 20, 30, 99]), np.arange(7.0)),
        (np.r_[190, 240:400:4, 470, [650] * 15, 700, 700], np.arange(59.0)),
    ],
)
def test_honest_values_are_not_taken_for_placeholders(x, y):
    assert len(build(x, y, **ALL_ROWS).train.x) == len(x)


@pytest.mark.parametrize(
    "values, rows", [([-999, -998] * 4, slice(8)), (1e20, 5), (-200, slice(0, 80, 20))]
)
def test_placeholders_that_come_in_pairs_alone_or_as_whole_rows(values, rows):
    x, y = readings(values, rows)
    x[rows] = 1.5
    with pytest.raises(UatError, match=r"dataset\.missing"):
        build(x, y)


def test_chance_is_no_excuse_for_a_pasted_table():
    rng = np.random.default_rng(0)
    labelled = np.c_[rng.random((20, 2)), rng.integers(0, 2, 20)]
    conflict = [[*labelled[0, :2], 1 - labelled[0, 2]]]
    coarse = rng.integers(0, 20, (200, 2))
    for rows in (np.r_[np.tile(labelled, (4, 1)), conflict], np.tile(coarse, (3, 1))):
        problem = build(rows[:, :-1], rows[:, -1])
        train, test = (set(map(tuple, np.hstack(part))) for part in (problem.train, problem.test))
        assert not train & test


BY_POSITION = {
    "no header": CLEAN.split("\n", 1)[1],
    "decimal commas between spaces": SEMICOLONS.replace("light ", "").replace(";", " "),
    "a report": "Fit of 2 columns\n b1 = 10 1 0.5\n\nData: d lo hi sky\n"
    + SAVED["aligned"].split("\n", 1)[1],
    "a partial header": "#   low  high\n" + SAVED["aligned"].split("\n", 1)[1],
}


@pytest.mark.parametrize("form", [*BY_POSITION, *(form for form in SAVED if "table" not in form)])
def test_columns_by_position_give_the_clean_numbers(form):
    assert_clean(read((SAVED | BY_POSITION)[form], 2, 3))


def test_positions_take_their_names_from_a_header_that_fits():
    assert read(CLEAN, 2, "MaxTemp").settings["target"] == "MinTemp → MaxTemp"
    assert read(SAVED["units row"], 2, 3).settings["target"] == "MinTemp → MaxTemp"
    assert read("Seattle,,,\n" + CLEAN, 2, 3).settings["target"] == "MinTemp → MaxTemp"
    assert read(BY_POSITION["a report"], 2, 3).settings["target"] == "column 2 → column 3"
    assert rows_of(read("t,2019,2020\n1,2,3\n4,5,6\n", 2020, "t")) == [[3, 1], [6, 4]]


def test_a_label_may_begin_with_a_digit():
    assert read("FWD,1\n4WD,2\n4WD,3\nFWD,4\n4WD,5\n", 1, 2).train.x[:, 0].tolist() == [
        0,
        1,
        1,
        0,
        1,
    ]


def test_what_is_skipped_is_told():
    note = read("Seattle\n" + SAVED["units row"] + "Total,1,2,\nSource: NOAA\n").notes[0]
    assert note.startswith("Read rows 4 to 13. Skipped 4 ") and note.endswith(": 1, 3, 14, 15.")


def test_binary_files_give_the_clean_numbers():
    frame, pairs = pd.DataFrame(ROWS, columns=HEADER), np.c_[LOW, HIGH]
    frame.set_index("MinTemp").to_parquet("a.parquet")
    np.save("a.npy", pairs)
    np.save("fields.npy", frame[HEADER[1:3]].to_records(index=False))
    np.savez("lone.npz", pairs)
    np.savez("named.npz", low=pairs[:, :1], high=HIGH, other=[1, 2])
    frame.to_excel("a.xlsx", startcol=1, startrow=2, index=False)
    for path, x, y in [
        ("a.parquet", "MinTemp", "MaxTemp"),
        ("a.npy", 1, 2),
        ("fields.npy", "MinTemp", 2),
        ("lone.npz", 1, 2),
        ("named.npz", "low", "high"),
        ("a.xlsx", 3, 4),
    ]:
        assert_clean(build(path, x=x, y=y, **ALL_ROWS))
        Path(f"cut_{path}").write_bytes(Path(path).read_bytes()[:-40])
        with pytest.raises(UatError, match=f"cut_{path} is not a table"):
            build(f"cut_{path}", x=x, y=y)
    with pytest.raises(UatError, match=r"\[2, 10\] rows"):
        build("named.npz", x="low", y="other")
    np.save("objects.npy", pairs.astype(object))
    with pytest.raises(UatError, match="allow_pickle"):
        build("objects.npy", x=1, y=2)


TIMES = [datetime(2031, 3, 4) + timedelta(days=5 * n) for n in range(10)]
DAYS = [(time - datetime(1970, 1, 1)).days for time in TIMES]


@pytest.mark.parametrize(
    ("form", "hours"),
    [
        *((form, 0) for form in ("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y")),
        *((form, 0) for form in ("%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%a, %d %b %Y")),
        ("%Y-%m-%dT08:00:00+02:00", 6),
        ("%m/%d/%Y 6:00 PM", 18),
    ],
)
def test_dates_are_days_since_1970(form, hours):
    frame = pd.DataFrame({"day": [time.strftime(form) for time in TIMES], "level": LOW})
    problem = read(frame.to_csv(index=False), "day", "level")
    assert rows_of(problem) == np.c_[np.add(DAYS, hours / 24), LOW].tolist()
    assert problem.time_inputs == ("day",)


def test_dates_of_frames_and_workbooks_and_in_a_stored_job():
    frame = pd.DataFrame({"day": TIMES, "level": LOW})
    frame.to_excel("a.xlsx")
    for data in (frame, frame.set_index("day"), "a.xlsx"):
        assert build(data, x="day", y="level", **ALL_ROWS).train.x[:, 0].tolist() == DAYS
    times = np.array([*TIMES, None], "datetime64[ns]")
    results = sweep(times, [*LOW, 1], width=1, optimizer="sgd", steps=1, report=False)
    assert results.curves[0].job.problem.time_inputs == ("x",)


def test_the_order_of_day_and_month_is_never_guessed():
    text = "day,level\n03/04/1970,1\n04/04/1970,2\n"
    with pytest.raises(UatError, match=r"row 2: .* ambiguous"):
        read(text, 1, 2)
    assert read(text, 1, 2, dates="day_first").train.x[0] == 31 + 28 + 31 + 2
    assert read(text, 1, 2, dates="month_first").train.x[0] == 31 + 28 + 3
    with pytest.raises(UatError, match="row 5"):
        read(text + "13/04/1970,3\n04/14/1970,4\n", 1, 2)


def test_the_last_rows_can_be_held_out():
    problem = build(TIMES, LOW, split="last", test_fraction=0.3)
    parts = [part.x[:, 0].tolist() for part in (problem.train, problem.val, problem.test)]
    assert parts == [DAYS[:5], DAYS[5:7], DAYS[7:]]
    assert "not the latest" in build(TIMES[::-1], LOW, split="last").notes[-1]


def test_each_category_is_an_input():
    text = "v,road,noise\n1,Wet,5\n2,none,6\n3, wet,7\n4,NA,8\n5,none,9\n6,wet,4\n"
    problem = read(text, ["road", "v"], "noise", missing=0)
    assert problem.input_names == ("road=none", "road=wet", "v")
    assert problem.train.x.tolist() == [[0, 1, 1], [1, 0, 2], [0, 1, 3], [1, 0, 5], [0, 1, 6]]


@pytest.mark.parametrize(("level", "rows"), [(75, slice(50, None)), (-10, slice(20))])
def test_the_plateau_of_a_step_is_no_placeholder(level, rows):
    x, y = readings(level, rows)
    assert level in build(x, y).train.y
    for dead_sensor in (-9999, -2000, 255):
        with pytest.raises(UatError, match=f"missing={dead_sensor}"):
            build(*readings(dead_sensor, rows))


def test_keeping_one_value_does_not_hide_a_placeholder():
    x, y = readings(-999, [1, 2])
    x[[5, 6]] = 9999
    for options in ({"missing": "NA"}, {}):
        with pytest.raises(UatError, match="y is -999"):
            build(x, y, keep=9999, **options)


@pytest.mark.slow
def test_fuzzed_files_give_a_problem_or_a_refusal():
    words = [
        *',;\t |"#%\n\n\n-.',
        "a",
        "b",
        "1",
        "2.5",
        "NA",
        "Total",
        "3/4/31",
        "2031-01-02",
        "°C",
    ]
    rng, accepted = random.Random(0), 0
    for _ in range(1500):
        pieces = list("a,b\n1,2\n3,4\n5,6\n")
        for _ in range(rng.randint(1, 6)):
            pieces[rng.randrange(len(pieces))] = "".join(rng.choices(words, k=rng.randint(0, 2)))
        try:
            problem = read("".join(pieces), *rng.choice([("a", "b"), (1, 2), (2, "a")]))
        except UatError as error:
            assert "not a table" not in str(error)
            continue
        accepted += 1
        assert np.isfinite(np.hstack(problem.train)).all()
    assert accepted > 100


def sides(problem):
    return [set(map(tuple, np.hstack(it))) for it in (problem.train, problem.val, problem.test)]


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("states", [[200], [40], [120, 120, 120], [200, 90, 30]])
def test_states_that_recur_are_shared_out_and_copies_are_not(states, copies):
    running = np.random.default_rng(0).uniform(0, 3, (200, 2))
    idle = np.repeat(np.arange(len(states)), states)[:, None] * [1.0, 1.0]
    rows = np.tile(np.r_[running, idle], (copies, 1))
    for seed in range(4):
        problem = build(*rows.T, data_seed=seed)
        train, val, test = sides(problem)
        assert train & test == train & val == set(map(tuple, idle))
        share, is_idle = np.mean(rows % 1 == 0), problem.test.x % 1 == 0
        assert abs(is_idle.mean() - share) < 3 * np.sqrt(share * (1 - share) / len(is_idle))
        assert problem.notes[0].startswith(f"{copies * sum(states):,} of {len(rows):,} rows")
        folds = folds_of(build(*rows.T, data_seed=seed, folds=3), True)
        held = [set(map(tuple, np.hstack(folds.held_out(fold)))) for fold in range(3)]
        assert held[0] & held[1] == held[1] & held[2] == set(map(tuple, idle))


def test_an_oversampled_class_is_copies():
    rows = np.random.default_rng(0).normal(size=(110, 2)).repeat([20] * 10 + [1] * 100, 0)
    train, val, test = sides(build(*rows.T))
    assert not train & (val | test)


def days_read(texts, **options):
    frame = pd.DataFrame({"day": texts, "level": np.arange(len(texts))})
    return build(frame, x="day", y="level", **ALL_ROWS | options).train.x[:, 0].tolist()


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d.%m.%y 00:00", "%d-%b-%y", "%a, %d %b %y"])
def test_a_century_is_fixed_or_asked_for(form):
    times = pd.DatetimeIndex([datetime(year, 5, 20) for year in range(1969, 2050)])
    assert days_read(times.strftime(form)) == (times - datetime(1970, 1, 1)).days.tolist()
    for years in (range(1958, 2010), range(1960, 1965), range(1900, 2020), [1945, 1975, 1995]):
        with pytest.raises(UatError, match=r"could be in 19\d\d or 20\d\d.* four digits"):
            days_read([datetime(year, 5, 20).strftime(form) for year in years])


def test_a_year_that_may_come_first_is_asked_about():
    times = pd.date_range("2024-03-01", periods=40, freq="3D")
    with pytest.raises(UatError, match="only if the year comes first"):
        days_read(times.strftime("%y-%m-%d"))
    assert days_read(times.strftime("%d-%m-%y")) == days_read(times)


@pytest.mark.parametrize(
    ("zone", "hours"),
    [("GMT+0300", 3), ("UTC-6", -6), ("GMT +03:00", 3), ("GMT+0300 (MSK)", 3), ("GMT", 0)],
)
def test_an_offset_keeps_its_sign(zone, hours):
    for form in ("%Y-%m-%d", "%a %b %d %Y"):
        texts = [time.strftime(f"{form} 12:00 {zone}") for time in TIMES]
        assert days_read(texts) == np.add(DAYS, (12 - hours) / 24).tolist()


@pytest.mark.parametrize("form", ["%d %b 10:00", "%b %d 10:00 +0200"])
def test_a_time_is_no_year(form):
    with pytest.raises(UatError, match="neither numbers nor dates"):
        days_read([time.strftime(form) for time in TIMES])


def run(gain, times=range(8)):
    return "".join(f"{t},{gain * t + 0.5},{gain}\n" for t in times)


@pytest.mark.parametrize(
    "between", ["\n", "Run 2 of 2\n", "# again\n", "t,v,gain\n", "NA,NA,NA\n", "8\n"]
)
@pytest.mark.parametrize(
    "times", [range(8), range(7, -1, -1), np.arange(2.5, 12), [0, 1, 0.9, 3, 4]], ids=str
)
def test_runs_that_start_again_are_not_one_curve(between, times):
    text = "t,v,gain\n" + run(1) + between + run(2, times)
    for columns in (("t", "v"), (1, 2)):
        with pytest.raises(UatError, match="t starts again: rows 2 to 9 and rows 11 to "):
            read(text, *columns)
    assert len(read(text, ["t", "gain"], "v").train.x) == 8 + len(times)


@pytest.mark.parametrize(
    "rows",
    [
        run(1) + run(2),
        run(1) + "\n" + run(1),
        run(1) + "Restarted\n" + run(1, range(7, 15)),
        run(1, range(8, 16)) + "T,V,Gain\n" + run(1),
        run(1, [3, 1, 7, 2, 5, 0, 6, 4]) + "t,v,gain\n" + run(2, [6, 2, 4, 0, 7, 1, 5, 3]),
        (run(1) + run(2)).replace("\n", "\n\n"),
        "\n".join(run(gain, [t]) * 2 + run(2, [t] * 2) for t, gain in enumerate([1, 3, 1, 3])),
    ],
    ids=["replicates", "copy", "goes on", "swapped", "unsorted", "double-spaced", "levels"],
)
def test_these_blocks_are_one_data_set(rows):
    assert len(read("t,v,gain\n" + rows, "t", "v").train.x) == 16


@pytest.mark.parametrize("header", ["t,i,gain", "v,t,gain", "f,z,gain", "t,i", "# t,i,gain"])
def test_rows_below_another_header_are_not_the_same_curve(header):
    with pytest.raises(UatError, match=r"row 10 looks like another header.* Rows 2 to 9"):
        read(f"t,v,gain\n{run(1)}{header}\n{run(2, range(8, 16))}", "t", "v")


CURVE = "".join(f"{x / 11:.4f} {np.sin(x / 4):.4f}\n" for x in range(12))
WIDE = "".join(f"{x * 7 % 12 * 3.1:.2f} {x * 5 % 12 * 2.3 + 0.1:.2f}\n" for x in range(12))


@pytest.mark.parametrize(
    "text", ["12 2\n" + CURVE, "x y\n6. 6.\n" + CURVE, "40 40\n\n" + CURVE, "12 2\n" + WIDE]
)
def test_a_line_of_counts_is_no_point(text):
    with pytest.raises(UatError, match=r"row \d is unlike .* a line of counts"):
        read(text, 1, 2)
    assert len(read(re.sub(r"(?m)^(?=\d+\.? \d)", "#", text), 1, 2).train.x) == 12


@pytest.mark.parametrize("corner", ["0", "4", "NaN", ""])
@pytest.mark.parametrize("axis", ["500,600,700,800", "0.4,0.3,0.2,0.1"])
def test_the_axis_of_a_matrix_is_no_point(corner, axis):
    rows = "".join(f"{i},{50 + i},{53 + i},{55 + i},{56 + i}\n" for i in range(1, 7))
    with pytest.raises(UatError, match=r"row 1 is unlike .* the axis of a matrix"):
        read(f"{corner},{axis}\n{rows}", 2, 3)
    assert len(read(rows, 2, 3).train.x) == 6


@pytest.mark.parametrize(
    "x, y",
    [
        (np.arange(20.0, -1, -1), np.arange(21) / 8),
        (np.arange(101.0), 100 * np.exp(-np.arange(101) / 30)),
        (np.linspace(0.01, 1, 12), 1 / np.linspace(0.01, 1, 12)),
    ],
)
def test_a_first_point_may_be_whole_or_far_off(x, y):
    np.savetxt("a.txt", np.c_[x, y])
    assert rows_of(build("a.txt", x=1, y=2, **ALL_ROWS)) == np.c_[x, y].tolist()
