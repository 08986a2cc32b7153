"""Maps, times, units, other formats and groups, each against the numbers that were written."""
# ruff: noqa: F811

import gzip
from datetime import time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from commands import table, uat  # noqa: F401
from scipy.io import savemat

from uat import UatError, load, sweep
from uat.problems.build import problem_from_python
from uat.problems.problem import stacked
from uat.problems.tables import times
from uat.problems.tables.splits import folds_of

LINEAR = {"optimizer": "lm", "activation": "linear", "width": 1, "steps": 20, "report": False}


def build(*data, **options):
    return problem_from_python(*data, **{"val_fraction": 0, "test_fraction": 0} | options)


def read(text, *columns, **options):
    Path("a.csv").write_text(text)
    return build("a.csv", **dict(zip("xy", columns, strict=False)), **options)


def rows_of(problem):
    return sorted(np.hstack(problem.train).tolist())


ANGLE, MACH = [-4.0, 0.0, 2.5, 8.0, 12.0], [0.2, 0.5, 0.75, 0.9]
LIFT = np.array([[a / 8 + 3 * m for m in MACH] for a in ANGLE]).round(4)
POINTS = [[a, m, LIFT[i, j]] for i, a in enumerate(ANGLE) for j, m in enumerate(MACH)]
PIVOT = pd.DataFrame(LIFT, pd.Index(ANGLE, name="angle"), pd.Index(MACH, name="mach"))
MAP = PIVOT.rename_axis("angle\\mach").to_csv()
BARE = MAP.removeprefix("angle\\mach")
MAPS = {
    "named corner": MAP,
    "blank corner": BARE,
    "zero corner": "0" + BARE,
    "no corner": BARE[1:].replace(",", "\t"),
    "spaces": BARE.replace(",", "  "),
    "spaces in the corner": "Wing 3 in the wind tunnel\nangle \\ mach" + BARE.replace(",", " "),
    "decimal commas": MAP.replace(",", ";").replace(".", ","),
    "titles and notes": "Lift,,,,\nRun,7,,,\n\n,Mach,,,\n" + MAP + "# 1,2,3,4,5\nSource: us\n",
    "margins": "".join(f",{line},\n" for line in MAP.splitlines()).replace(",8.0,", "side,8.0,"),
    "units": PIVOT.rename(lambda a: f"{a} deg").rename(columns=lambda m: f"{m} M").to_csv(),
    "falling": PIVOT.iloc[::-1, ::-1].to_csv(),
}


@pytest.mark.parametrize("form", MAPS)
def test_a_matrix_is_a_surface(form):
    assert rows_of(read(MAPS[form], layout="matrix")) == POINTS


def test_a_matrix_in_any_container():
    PIVOT.to_excel("a.xlsx", startrow=2, startcol=1)
    Path("a.csv").write_text(MAP)
    np.save("a.npy", np.block([[np.array([[0, *MACH]])], [np.c_[ANGLE, LIFT]]]))
    savemat("a.mat", {"a": ANGLE, "m": MACH, "lift": LIFT.T})
    for data, options in [
        (["a.xlsx"], {}),
        (["a.npy"], {}),
        (["a.mat"], {"x": ["a", "m"], "y": "lift"}),
        ([PIVOT], {}),
        ([pd.read_csv("a.csv")], {}),
        ([pd.read_csv("a.csv", index_col=0)], {}),
        ([(ANGLE, MACH), LIFT], {}),
        ([(ANGLE, MACH), LIFT.T], {}),
        ([np.meshgrid(ANGLE, MACH), LIFT.T], {}),
        ([np.meshgrid(ANGLE, MACH, indexing="ij", sparse=True), LIFT], {}),
    ]:
        assert rows_of(build(*data, layout="matrix", **options)) == POINTS
        if options or len(data) > 1:
            with pytest.raises(UatError, match=r"layout=\W?matrix"):
                build(*data, **options)


def test_the_rows_of_a_square_matrix_go_with_the_first_axis():
    x, y = build((ANGLE[:4], MACH), LIFT[:4], layout="matrix").train
    assert np.c_[x, y].tolist() == POINTS[:16]


def test_a_matrix_has_names_and_may_have_gaps():
    assert build(PIVOT, layout="matrix").input_names == ("angle", "mach")
    problem = read(BARE.replace(f",{LIFT[1, 1]},", ",,"), ["a", "m"], "lift", layout="matrix")
    assert problem.settings["target"] == "a, m → lift"
    assert rows_of(problem) == POINTS[:5] + POINTS[6:]


def test_a_matrix_that_is_read_as_columns_points_to_the_layout():
    for text, columns in [(MAP, ()), (MAP, ("angle", "mach"))]:
        with pytest.raises(UatError, match=r"dataset\.layout=matrix"):
            read(text, *columns)
    assert "dataset.layout=matrix" in read(MAP, 1, 2).notes[0]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("a,b,c\n1,2,3\n4,5,6\n7,8,9\n", (), "row 1 has words"),
        ("1,2\n3,4\n5,6\n", (), "no matrix"),
        (MAP + "\n" + BARE, (), "first column has -4 more than once"),
        (MAP + ",1,2,3,4\n20,5,6,7,8\n", (), "first column has an empty cell"),
        (MAP.replace("0.75", "0.5", 1), (), "first row has 0.5 more than once"),
        (MAP.replace("0.9", "Total", 1), (), "'Total'"),
        (MAP.replace("2.5,", "2.5,1,"), (), "row 4 has 6 cells"),
        (MAP, (["mach", "angle"], "lift"), "in that order"),
        (MAP, (1, 2), "three names"),
    ],
)
def test_what_is_not_one_matrix_is_refused(text, columns, message):
    with pytest.raises(UatError, match=message):
        read(text, *columns, layout="matrix")


@pytest.mark.parametrize(
    "data",
    [((ANGLE, ANGLE), LIFT), (ANGLE, ANGLE), ((LIFT, MACH), LIFT), (pd.DataFrame(LIFT),), (1j, 2)],
)
def test_arrays_that_are_not_a_grid_are_refused(data):
    with pytest.raises(UatError, match="matrix"):
        build(*data, layout="matrix")


def first_input(cells, **options):
    return build(pd.Series(cells), np.arange(len(cells)), **options).train.x[:, 0]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["08:05", "17:30", "9:00"], [29100, 63000, 32400]),
        (["12:10 AM", "11:00:30 am", "12:00 PM", "1:00 p.m."], [600, 39630, 43200, 46800]),
        (["0:59.5", "1:02.25", "1:00:00,5"], [59.5, 62.25, 3600.5]),
        (["23:00:00", "47:00:00", "-0:00:05"], [82800, 169200, -5]),
        ([time(1), time(2, 0, 3)], [3600, 7203]),
        (np.array([-90, 5, 200_000], "m8[s]"), [-90, 5, 200_000]),
    ],
)
def test_times_and_durations_are_seconds(cells, seconds):
    assert first_input(cells).tolist() == seconds


def test_a_workbook_has_times_and_durations():
    book = openpyxl.Workbook()
    for row in [["at", "took"], *([time(8, n), timedelta(hours=9 * n)] for n in range(5))]:
        book.active.append(row)
    book.save("a.xlsx")
    expected = [[28800 + 60 * n, 32400 * n] for n in range(5)]
    assert rows_of(build("a.xlsx", x="at", y="took")) == expected


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("minutes", [7, 190])
def test_a_clock_goes_on_past_midnight(minutes, order):
    stamps = pd.date_range("1970-01-01 22:40", periods=30, freq=f"{minutes}min")[::order]
    days = (stamps - pd.Timestamp(0)) / pd.Timedelta(days=1)
    assert first_input(stamps.strftime("%H:%M")) == pytest.approx(days)
    log = pd.DataFrame({"day": stamps.date, "at": stamps.time, "y": range(30)})
    x = build(log, x=["day", "at"], y="y").train.x
    assert x[:, 0] + x[:, 1] / 86400 == pytest.approx(days)


def test_new_cells_must_have_the_units_and_the_clock_of_the_table():
    at = pd.date_range("2031-01-01 20:00", periods=40, freq="2h").strftime("%H:%M")
    mass = np.arange(40) % 7
    log = pd.DataFrame({"at": at, "mass": [f"{m} kg" for m in mass], "y": np.arange(40) + mass})
    network = sweep(log, x=["at", "mass"], y="y", **LINEAR).network()
    assert np.ravel(network(log)) == pytest.approx(log.y, abs=1e-5)
    for other in (log.tail(20), log.head(1), log.assign(mass="500 g"), log.assign(mass="0:30")):
        with pytest.raises(UatError, match="where this network takes"):
            network(other)


def test_a_month_with_a_year_is_a_date_and_with_a_day_is_not():
    months = pd.date_range("1998-11-01", periods=30, freq="MS")
    for part in (months, months[14::3]):
        assert first_input(part.strftime("%b-%y")).tolist() == first_input(part).tolist()
    with pytest.raises(UatError, match="row 30: x is 'soon'"):
        first_input([*months.strftime("%b-%y"), "soon"])
    with pytest.raises(UatError, match="neither numbers nor dates"):
        first_input(pd.date_range("2031-01-20", periods=30).strftime("%b-%d"))


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M"])
def test_dates_of_one_format_are_not_parsed_one_by_one(form, monkeypatch):
    stamps, singly, parse = (
        pd.date_range("2001-01-01", periods=500, freq="7h"),
        [],
        times._days,
    )
    expected = first_input(stamps).tolist()

    def counting(texts, form, is_day_first):
        singly.extend(texts if form == "mixed" else ())
        return parse(texts, form, is_day_first)

    monkeypatch.setattr(times, "_days", counting)
    assert first_input(stamps.strftime(form)).tolist() == expected
    assert len(singly) <= 50
    mixed = [it.strftime(form if i % 3 else "%Y-%m-%d %H:%M") for i, it in enumerate(stamps)]
    assert first_input(mixed).tolist() == expected


def test_a_unit_that_all_cells_share_is_dropped():
    text = "r,v\n" + "".join(f"{r}mm,{v}e-3 m/s2\n" for r in (1, 2.5) for v in (3, 4))
    assert rows_of(read(text, "r", "v")) == [[1, 0.003], [1, 0.004], [2.5, 0.003], [2.5, 0.004]]
    assert build(["1 kg", "500 g"] * 3, range(6)).input_names == ("x=1 kg", "x=500 g")


X, Y = np.arange(1, 13) / 4, (2 + np.sin(np.arange(12))).round(4)
PAIRS = np.c_[X, Y].tolist()
FRAME = pd.DataFrame({"t": X, "u": Y})
SPACED = FRAME.to_csv(sep=" ", index=False)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{mark} {SPACED}" for mark in ("!", "%", "//")),
        "!" + FRAME.to_csv(index=False),
        "#\t" + SPACED.replace(" ", "\t"),
        *(SPACED.replace("u\n", f"u\n{units}\n") for units in ("1/s 1", "[1] [m]")),
        '"t" "u"\n' + "".join(f'"{i}" {t} {u}\n' for i, (t, u) in enumerate(PAIRS, 1)),
    ],
)
def test_headers_as_programs_write_them(text):
    assert rows_of(read(text, "t", "u")) == PAIRS


def test_a_short_header_over_unquoted_cells_is_still_refused():
    with pytest.raises(UatError, match="3 cells"):
        read("t,u\n1,2,5\n2,3,5\n3,4,5\n", "t", "u")


@pytest.mark.parametrize("level", [-2.5, -5, 7.04])
def test_a_flat_level_is_no_placeholder_but_scattered_values_are(level):
    t = np.arange(120)
    volts = (3 + np.sin(t / 9) / 2).round(2)
    assert level in build(t, np.where(t % 40 // 8 == 2, level, volts)).train.y
    with pytest.raises(UatError, match=r"dataset\.missing"):
        build(t, np.where(t % 5 == 2, level, volts))


def test_other_formats_give_the_numbers_or_a_refusal():
    FRAME.to_csv("a.csv.gz", index=False)
    FRAME.to_feather("a.feather")
    for orient in ("records", "columns", "values"):
        FRAME.to_json(f"{orient}.json", orient=orient)
    Path("a.json.gz").write_bytes(gzip.compress(Path("records.json").read_bytes()))
    savemat("rows.mat", {"t": X, "u": Y[:, None], "note": "text"})
    savemat("struct.mat", {"data": {"t": X, "u": Y}})
    savemat("lone.mat", {"data": np.c_[X, Y, Y]})
    for path in sorted(Path().iterdir()):
        x, y = (1, 2) if path.stem in ("values", "lone") else "tu"
        assert rows_of(build(path, x=x, y=y)) == PAIRS
        path.write_bytes(path.read_bytes()[:-40])
        with pytest.raises(UatError, match=path.name):
            build(path, x=x, y=y)


def subjects(count=10, repeats=20):
    """Near-copies of each subject's row. The input says nothing of the output."""
    rng, names = np.random.default_rng(0), [f"S{n}" for n in range(count)]
    values = rng.normal(size=(count, 2)).repeat(repeats, 0)
    values += rng.normal(0, 1e-3, values.shape)
    frame = pd.DataFrame(values, columns=["x", "y"]).assign(who=np.repeat(names, repeats))
    return frame.sample(frac=1, random_state=0)


@pytest.mark.parametrize("options", [{}, {"split": "last"}, {"val_fraction": 0}], ids=str)
def test_a_group_is_in_one_part_and_one_fold(options):
    frame = subjects()
    frame.to_csv("a.csv")
    np.savez("a.npz", x=frame.x, y=frame.y, who=frame.who.to_numpy(str))
    named, options = {"x": "x", "y": "y", "groups": "who"}, options | {"folds": 4}
    problem, *others = (
        *(problem_from_python(data, **named, **options) for data in (frame, "a.csv", "a.npz")),
        problem_from_python(frame.x, frame.y, groups=frame.who, **options),
    )
    assert {other.hash for other in others} == {problem.hash}
    who, folds = dict(zip(frame.x, frame.who, strict=True)), folds_of(problem, True)
    fitted = [problem.train] + [problem.val] * ("val_fraction" not in options)
    for parts in ([*fitted, problem.test], [*map(folds.held_out, range(4)), problem.test]):
        assert sum(len({who[x] for x in part.x.flat}) for part in parts) == 10
        assert len(stacked(*parts).x) == 200


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("whom", "Did you mean who"),
        (["a", "b"], "each of the 200 rows"),
        ([0, 1] * 100, r"2 group\(s\)"),
        ([None, *range(199)], "give every row its group"),
        (subjects().who.sort_index(), "different indexes"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(UatError, match=message):
        problem_from_python(subjects(), x="x", y="y", groups=groups)


def test_the_command_line_takes_groups_and_matrices_and_the_folder_keeps_them(uat):
    subjects().to_csv("a.csv")
    Path("map.csv").write_text(MAP)
    common = ("dataset=csv", "optimizer=lm", "activation=linear", "width=1", "wandb.mode=disabled")
    columns = ("dataset.x=x", "dataset.y=y", "dataset.groups=who", "dataset.folds=8")
    uat("sweep", *common, "dataset.path=a.csv", *columns, "out=a")
    curve = load("a").curve()
    folds = folds_of(curve.problem, True)
    squares = []
    for fold, rows in enumerate(folds.training):
        line, (x, y) = np.polyfit(*(it[rows, 0] for it in folds.rows), 1), folds.held_out(fold)
        assert np.ptp(x) < 0.01
        squares.append(np.mean((np.polyval(line, x) - y) ** 2))
    [row] = table("a").itertuples()
    assert row.val_rmse == pytest.approx(np.sqrt(np.mean(squares)), rel=1e-4)
    # By the delta method, on eight independent subjects.
    expected = np.std(squares, ddof=1) / np.sqrt(8) / (2 * row.val_rmse)
    assert row.val_rmse_se == pytest.approx(expected, rel=1e-3)

    uat("sweep", *common, "dataset.path=map.csv", "dataset.layout=matrix", "out=b")
    assert load("b").network()({"mach": 0.6, "angle": 4}) == pytest.approx(2.3, abs=1e-3)


def test_a_table_over_time_alone_is_told_of_the_last_split():
    frame = FRAME.assign(day=pd.date_range("2031-01-01", periods=12))
    for x, split, is_told in [
        ("day", "random", 1),
        ("day", "last", 0),
        (["day", "t"], "random", 0),
    ]:
        notes = problem_from_python(frame, x=x, y="u", split=split).notes
        assert sum("dataset.split=last" in note for note in notes) == is_told
