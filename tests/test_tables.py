import re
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
    "subtotal": below_header("Subtotal,1,2,"),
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
    assert rows_of(read((title + text).encode(encoding), x="é", y="b", missing="NA")) == list(
        map(list, rows)
    )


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
        ("1,2\n3,4\n5,6\n", {}, "add a row of names"),
        ("a,b\n1,2\n3,4\n5,6\n", {"x": 1, "y": 2}, "no column 1"),
        ("", {}, "is empty"),
        ("MinTemp,MaxTemp\n", {}, "no rows of data"),
        ("MinTemp,MaxTemp\n1,\n2,\n", {}, "No row has a number"),
        (CLEAN.replace("-1.1", "cold"), {}, "row 4: MinTemp is 'cold'"),
        (CLEAN.replace("5.0", "cold"), {}, "row 2: MinTemp is 'cold'"),
        (CLEAN.replace("9.9", "cold"), {}, "row 11: MinTemp is 'cold'"),
        (SAVED["title"].replace("-1.1", "1%"), {}, "row 6: MinTemp is '1%'"),
        (SEMICOLONS.replace("-1,1", "-1.1"), {}, "row 4: MinTemp is '-1.1'"),
        (CLEAN.replace("-1.1", "inf"), {}, "row 4: MinTemp is 'inf'"),
        (CLEAN.replace("-1.1", "1e999"), {}, "row 4: MinTemp is inf"),
        (CLEAN, {"x": "Day"}, "row 2: Day is '2012-01-10'"),
        (CLEAN.replace("-1.1", "-1,1"), {}, "row 4 has 5 cells and the header has 4"),
        (SAVED["aligned"].replace("-1.1", ""), {}, "row 4 has 3 cells"),
        (CLEAN.replace("6.1,light", '6.1,"light'), {}, "row 4 cannot be split"),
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


def test_named_placeholders_are_dropped_or_kept():
    assert_clean(read(below_header("a,-9999.0,1,\nb,M,1,"), missing=[-9999, "M"]))
    assert read(below_header("a,-9999,1,"), missing="NA").train.x[0] == -9999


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
