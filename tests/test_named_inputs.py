"""A network takes what it was fitted on: columns by name, dates and categories."""

import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import uat
from uat import UatError
from uat.models.datasheet import Datasheet
from uat.problems.build import problem_from_python as build
from uat.problems.tables.points import aligned

QUICK = {"width": 2, "optimizer": "sgd", "steps": 1, "report": False}
DAYS = 22000.0 + np.arange(12)
FRAME = pd.DataFrame(
    {
        "grip": np.linspace(1, 2, 12) ** 2,
        "road": ["wet", "none", ">=5 cm"] * 4,
        "day": pd.to_datetime(DAYS, unit="D"),
        "speed": np.arange(12.0),
    }
)
NAMES = ("speed", "day", "road=>=5 cm", "road=none", "road=wet")
POINTS = np.c_[FRAME.speed, DAYS, np.tile(np.eye(3)[::-1], (4, 1))]


def identity(*names, times=("day",)):
    layer = np.eye(len(names)), np.zeros(len(names))
    sheet = Datasheet(input_names=names, time_inputs=times)
    return uat.Network([layer, layer], "linear", datasheet=sheet)


@pytest.mark.parametrize("model", ["mlp", "rbf"])
def test_a_fitted_network_takes_its_frame(model):
    results = uat.sweep(FRAME, x=["speed", "day", "road"], y="grip", model=model, **QUICK)
    for network in (results.network(), uat.load(results.folder).network()):
        assert tuple(network.datasheet.input_names) == NAMES
        np.testing.assert_array_equal(network(FRAME), network(POINTS))
        np.testing.assert_array_equal(network.predict(FRAME), network.predict(POINTS))


def test_a_function_s_inputs_go_by_name():
    network = uat.sweep("a - 2*b", domain={"a": (0, 1), "b": (0, 1)}, **QUICK).network()
    assert network({"b": 0.25, "a": 0.5}) == network([[0.5, 0.25]])


@pytest.mark.parametrize(
    "x",
    [
        FRAME.set_index("day"),
        FRAME.rename(columns={"speed": "Speed (m/s)"}),
        FRAME.astype(str),
        FRAME.assign(road=FRAME.road.str.upper().astype("category"), day=DAYS),
        pd.get_dummies(FRAME, prefix_sep="="),
        FRAME.to_dict("list"),
        FRAME.to_records(index=False),
        pa.table(FRAME),
        FRAME[["speed", "day", "road"]].to_numpy(),
        FRAME[["speed", "day", "road"]].to_numpy().tolist(),
        pd.DataFrame(POINTS),
    ],
    ids=lambda x: type(x).__name__,
)
def test_every_form_of_table_gives_the_same_points(x):
    np.testing.assert_array_equal(identity(*NAMES)(x), POINTS)


def test_a_row_is_a_point_and_no_rows_are_none():
    for row in (FRAME.iloc[1], dict(FRAME.iloc[1])):
        np.testing.assert_array_equal(identity(*NAMES)(row), POINTS[1:2])
    assert identity("speed")(FRAME.iloc[3]) == [3]
    assert identity(*NAMES)(FRAME[:0]).shape == (0, 5)


@pytest.mark.parametrize(
    "x",
    [
        FRAME.day,
        pd.DatetimeIndex(FRAME.day),
        *(FRAME.day.to_numpy().astype(f"M8[{unit}]") for unit in ("D", "h", "us", "ns")),
        FRAME.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        FRAME.day.dt.date,
        FRAME.day.dt.to_period("D"),
        list(FRAME.day),
        list(FRAME.day.to_numpy()),
        list(FRAME.day.dt.strftime("%d/%m/%y")),
        FRAME.set_index("day").grip,
        DAYS,
    ],
    ids=lambda x: type(x).__name__,
)
def test_every_form_of_date_gives_the_same_days(x):
    np.testing.assert_array_equal(identity("day")(x), DAYS)


@pytest.mark.parametrize("day", ["1970-01-03", pd.Timestamp("1970-01-03"), np.datetime64(2, "D")])
def test_one_date(day):
    assert identity("day")(day) == [2]


def test_no_value_in_gives_no_value_out():
    for name in ("speed", "day", "road"):
        y = identity(*NAMES)(FRAME.assign(**{name: FRAME[name].where(FRAME.index > 0)}))
        assert np.isnan(y[0]).all() and (y[1:] == POINTS[1:]).all()


def test_a_file_s_categories_may_come_as_booleans():
    assert identity("on=False", "on=True")({"on": [True]}).tolist() == [[0, 1]]


def test_default_names_go_by_position_only_if_none_is_there():
    frame = pd.DataFrame({"y": [1.0], "x": [2.0]})
    assert identity("x", "y")(frame).tolist() == [[2, 1]]
    for network in (identity("x1", "x2"), replace(identity("x", "y"), datasheet=Datasheet())):
        assert network(frame).tolist() == [[1, 2]]
    with pytest.raises(UatError, match="no column x"):
        identity("x", "y")(frame.rename(columns={"x": "t"}))


@pytest.mark.parametrize(
    ("names", "x", "message"),
    [
        (NAMES, FRAME.drop(columns="road"), "no column road: it has grip, day, speed"),
        (["speed"], FRAME.grip, "no column speed"),
        (["a", "b"], FRAME[["grip", "speed"]], "To go by position, pass an array"),
        (NAMES, FRAME.assign(road="ice"), "road is 'ice'.* knows: >=5 cm, none, wet"),
        (NAMES, FRAME.assign(speed=FRAME.day), "speed has dates"),
        (NAMES, FRAME.assign(day="soon"), "day has words"),
        (NAMES, pd.concat([FRAME, FRAME.speed], axis=1), "2 columns named speed"),
        (["t", "T"], {"t": [1]}, "one column, t, for t and T"),
        (["x"], FRAME.day.to_numpy(), "x has dates"),
        (["day"], ["03/04/2031"], "ambiguous"),
        (["day"], np.array([1], "m8[D]"), "day has times"),
        (["a", "b"], {"a": [1], "b": [1, 2]}, "not a table"),
    ],
)
def test_what_cannot_be_read_is_refused(names, x, message):
    with pytest.raises(UatError, match=message):
        identity(*names)(x)


def test_exports_take_a_frame_by_name_or_refuse_it():
    network = identity("speed", "day")
    exported = runpy.run_path(str(network.export("a.py")))["network"]
    np.testing.assert_array_equal(exported(FRAME.assign(day=DAYS)), POINTS[:, :2])
    for x, message in ((FRAME, "days since"), (FRAME[["speed", "grip"]], "no column 'day'")):
        with pytest.raises(ValueError, match=message):
            exported(x)
    for allow_float32 in (False, True):
        module, variables = network.to_flax(allow_float32)
        for x in (FRAME[["grip", "speed"]], FRAME[["day", "day"]].to_numpy(), {"speed": 1.0}):
            with pytest.raises(UatError, match="as_points"):
                module.apply(variables, x)
        np.testing.assert_allclose(module.apply(variables, network.as_points(FRAME)), POINTS[:, :2])


def test_data_is_put_in_a_network_s_order():
    given, wanted = (
        build(FRAME, x=x, y="grip") for x in (["road", "day", "speed"], ["speed", "day", "road"])
    )
    assert aligned(given, NAMES, ["grip"]).hash == wanted.hash
    assert aligned(build(POINTS, FRAME.grip), NAMES, ["grip"]).input_names == NAMES
    other = build(FRAME.replace("wet", "ice"), x=["speed", "day", "road"], y="grip")
    swapped = build("a - b", domain={"b": (0, 1), "a": (0, 1)})
    for problem, names in ((other, NAMES), (swapped, ["a", "b"])):
        with pytest.raises(UatError, match="same names, in that order"):
            aligned(problem, names, problem.output_names)


def test_polishing_goes_by_name():
    frame = FRAME.assign(grip=FRAME.speed - 5 * FRAME.grip, load=FRAME.grip)
    network = uat.sweep(frame, x=["speed", "load"], y="grip", **QUICK).network()
    for columns in ({"x": ["load", "speed"], "y": "grip"}, {}):
        better = uat.polish(network, frame, **columns)
        assert better.datasheet.input_names == ("speed", "load")
        assert better(frame) == pytest.approx(frame.grip.to_numpy(), abs=0.1)


def test_text_is_read_in_the_order_of_day_and_month_that_was_set():
    frame = FRAME.assign(day=[f"01/{month}/1970" for month in range(1, 13)])
    network = uat.sweep(frame, x="day", y="grip", dates="day_first", **QUICK).network()
    assert network.as_points(frame)[1] == 31
