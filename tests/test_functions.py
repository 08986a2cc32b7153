import math
import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import qmc

from uat import UatError
from uat.core.presets import presets
from uat.problems.build import problem_from_config
from uat.problems.build import problem_from_python as build

SQUARE = [(-1, 1), (-1, 1)]


def from_config(name, dataset="grid", **target):
    return problem_from_config({"name": name, **target}, {"name": dataset})


def test_the_default_is_the_compositional_sine_on_an_even_grid():
    problem = build()
    x = np.linspace(-3, 3, 1024)[:, None]
    np.testing.assert_allclose(problem.train.x, x, atol=1e-15)
    np.testing.assert_allclose(
        problem.train.y, np.sin(0.8 * np.pi * (x**2 + 0.8 * x + 1)) + 0.5, atol=1e-13
    )
    assert problem.settings["target"] == "compositional_sine"
    assert problem.hash == from_config("compositional_sine").hash


@pytest.mark.parametrize("name", sorted(presets("target").keys() - {"formula"}))
def test_every_preset_builds_under_its_name(name):
    problem = build(name)
    assert problem.settings["target"] == name
    assert np.ptp(problem.test.y) > 0 and not problem.notes


def test_overriding_a_preset():
    moved = from_config("runge", domain=[0, "2*pi"])
    assert moved.domain == ((0, 2 * np.pi),) and moved.settings["target"] == "runge"
    changed = from_config("ripple_2d", expr=3)
    assert changed.settings["target"] == "3" and changed.inputs == 1
    assert (changed.test.y == 3).all()
    assert from_config("ripple_2d", domain=[0, 2]).domain == ((0, 2), (0, 2))
    assert from_config("mine", expr="x").settings["target"] == "mine"
    assert from_config("formula", expr=["x", 2]).output_names == ("y1", "y2")


@pytest.mark.parametrize(
    "domain",
    [[1, 0], [1, 1], [0], [0, 1, 2], 3, "0,1", [], [0, np.inf], [0, np.nan], [0, "x"], [0, None],
     [[0, 1], 2], [[0, 1], [1, 0]], [1e12, 1e12 + 1], [[0, 1]] * 101, [0, 10**400]],
    ids=lambda domain: str(domain)[:20],
)  # fmt: skip
def test_bad_domains_are_refused(domain):
    with pytest.raises(UatError, match=r"target\.domain="):
        from_config("runge", domain=domain)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("rnuge", {}, "Did you mean runge"),
        ("formula", {}, "no formula"),
        ("x*z", {"domain": SQUARE}, "3 input"),
        ("x", {"points": 10**9}, "1,000,000"),
        ("x1 + x50", {"points": 10**6}, "20,000,000 values"),
        ("x", {"noise": -1}, "dataset.noise=-1"),
        ("x", {"val_fraction": 0.1}, "val_fraction= does not apply"),
        ("x", {"dataset": "weather"}, "does not apply"),
        ("9**9**9", {}, "overflows"),
        (lambda x, y: x, {"domain": [(0, 1)] * 3}, "takes 2 arguments"),
        (lambda x: x - x.mean(), {}, "looks at other points"),
        (lambda x: x + np.random.default_rng().normal(size=len(x)), {}, "noise="),
        (lambda x: 1j * x, {}, "complex"),
        (lambda x: None, {}, "real numbers"),
        (lambda x: x.missing, {}, "AttributeError"),
        (lambda p: p[:, 0] * p[:, 1], {"domain": (0, 1)}, "reads 2 inputs, and its domain has 1"),
        (lambda p: p[0] * p[2], {"domain": SQUARE}, "reads 3 inputs, and its domain has 2"),
        (math.log, {"domain": (-1, 1)}, "failed at -"),
    ],
)
def test_refusals_name_the_cause(target, options, message):
    with pytest.raises(UatError, match=re.escape(message)):
        build(target, **options)


@pytest.mark.parametrize(
    ("target", "domain", "place"),
    [
        ("1/x", (0, 1), "x = 0,"),
        ("1/x", (-1, 1), "x = 0,"),
        ("x/x^2", (-1, 2), "x = 0,"),
        ("log(x)", (-1, 1), "x = -1,"),
        ("sqrt(x)", (-1e-3, 1), "x = -0.001,"),
        ("tan(x)", (0, 3), "x = 1.570796,"),
        ("1/(x^2 - 2)^50", (0, 3), "x = 1.414"),
        ("tan(x)", (0, "pi/2"), "x = 1.570796,"),
        ("1/(x - 0.3137)", (-1, 1), "x = 0.3137,"),
        ("log(abs(x^2 - 2))", (0, 3), "x = 1.414214,"),
        ("exp(10*x) + 1e-6/(x^2 - 0.1)", (0, 1), "x = 0.3162278,"),
        ("sin(40*x) + sign(x - 0.7) + 0.01*log(abs(x^2 - 0.1))", (0, 1), "x = 0.3162278,"),
        ("where(x^2 > 2, 1/sqrt(x^2 - 2), 0)", (0, 3), "x = 1.414214,"),
        ("x, 1/(x^2 - 2)", (0, 3), "x = 1.414214,"),
        ("tan(x)", (1e6, 1e6 + 4), "x = 100000"),
        ("1/(x - y - 0.123)", SQUARE, "y = "),
        ("1/((x^2 - 0.1)^2 + (y - 0.2)^2)", (0, 1), "x = 0.3162278, y = 0.2,"),
        ("log(hypot(x^2 - 0.1, y - 0.2))", (0, 1), "x = 0.3162278, y = 0.2,"),
        ("1/((x^2-0.1)^2 + (y-0.2)^2 + (z-0.7)^2)", (0, 1), "z = 0.7,"),
        ("1/(x - 5.5)", (1, 1e14), "x = 5.5,"),
        ("exp(x)*(x + 1e-60/(x - 0.7219))", (0, 1), "x = 0.7219,"),
        ("sin(x)/x + exp(-1e15*(x - 0.62)^2)/(x - 0.62)", (-1, 1), "x = 0.62,"),
        ("x1 + 1e-14/sum((xi - 0.41)^2, 7)", (0, 1), "x7 = 0.41,"),
        ("(x - 0.3 - sin(x - 0.3))/(x - 0.3)^4", (0, 1), "x = 0.3,"),
        ("1/(x^2 - 1.4*x + 0.49)", (0, 1), "x = 0.7,"),
        ("1/(x^3 - 0.9*x^2 + 0.27*x - 0.027)", (0, 1), "without bound"),
        ("cos(1/(x - 0.27))/(x - 0.27)", (0, 1), "x = 0.27,"),
        ("(1 + exp(-x))^exp(x)", (9000, 9001), "cannot be evaluated at x = 9000,"),
        (np.tan, (0, 3), "x = 1.570796,"),
        (lambda x: math.log(abs(x * x - 2)), (0, 3), "x = 1.414214,"),
    ],
)
def test_unbounded_and_undefined_targets_are_refused_at_the_point(target, domain, place):
    with pytest.raises(UatError, match=re.escape(place)):
        build(target, domain=domain)


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("sign(x)", (-1, 1)),
        ("floor(50*x) + x", (-1, 1)),
        ("x % 0.3", (0, 5)),
        ("1/((x - 0.3)^2 + 1e-12)", (-1, 1)),
        ("exp(-1e8*(x - 0.3)^2)", (-1, 1)),
        ("tanh(1e9*(x - 0.3))", (-1, 1)),
        ("abs(x^2 - 0.1)^0.1", (-1, 1)),
        ("abs(x - 0.3)^0.001", (-1, 1)),
        ("log(x)", (1e-40, 1)),
        ("(1 + 2/x)^x", (0, 1e14)),
        ("1/(x^2 + 1e-40)", (-1, 2)),
        ("1/(sign(x) + 0.5)", (-1, 1)),
        ("(x^2 - 0.01)/(x - 0.1)", (0, 1.7)),
        ("cos(1/(x - 0.3))*sin(x - 0.3)/(x - 0.3)", (0, 1)),
        ("exp(x)", (0, 600)),
        ("1/x", (1e-9, 1)),
        ("log(x)", (1e-12, 1)),
        ("sqrt(1 - x^2)", (-1, 1)),
        ("sin(1/x)", (-1, 1)),
        ("cos(x)/(x - pi/2)", (-2, 3)),
        ("sin(pi*x)/(x - 10)", (0, 13)),
        ("exp(-1/x^2)", (-1, 1)),
        ("sin(x)^2 + cos(x)^2 - 1", (0, 9)),
        ("sin(x)", (1e6, 1e6 + 1)),
        ("x^2 + y^2 < 0.5", SQUARE),
        ("atan2(y, x)", SQUARE),
        ("x*y/(x^2 + y^2)", SQUARE),
    ],
)
def test_bounded_targets_pass(text, domain):
    assert np.isfinite(build(text, domain=domain).test.y).all()


@settings(max_examples=25)
@given(
    st.floats(0.01, 0.99),
    st.floats(-6, 6),
    st.sampled_from(["1/{}", "log(abs({}))", "abs({})^-0.25"]),
)
def test_a_pole_is_found_anywhere_and_its_capped_form_passes(place, log_span, form):
    span = 10**log_span
    distance = f"sin(x/{span} - {place})"
    with pytest.raises(UatError, match=r"without bound|infinite"):
        build(form.format(distance), domain=(0, span))
    build(f"clip({form.format(distance)}, -15, 15)", domain=(0, span))


@pytest.mark.parametrize(
    ("text", "domain", "limit"),
    [
        ("sin(x)/x", (-5, 5), 1),
        ("sin(x)/x", (0, 20), 1),
        ("(1 - cos(x))/x^2", (-0.1, 0.3), 0.5),
        ("x*log(x)", (0, 1), 0),
    ],
)
def test_a_removable_hole_is_left_out_and_named(text, domain, limit):
    problem = build(text, domain=domain, points=101)
    for x, y in (problem.train, problem.test):
        assert y[np.abs(x).argmin()] == pytest.approx(limit, abs=0.05)
    assert "x = 0:" in problem.notes[0]


def in_place(x):
    x *= 2
    return np.sin(x / 2)


@pytest.mark.parametrize(
    "function",
    [
        np.sin,
        math.sin,
        np.vectorize(math.sin),
        in_place,
        partial(lambda a, x: a * np.sin(x), 1),
        lambda x, a=1: np.sin(a * x)[:, None],
        lambda x: np.sin(x[:, 0]),
        lambda x: [math.sin(value) for value in x],
        lambda x: math.sin(x) if x > 0 else -math.sin(-x),
        lambda x: np.sum(np.sin(x)),
    ],
)
def test_every_style_of_callable_gives_the_same_column(function):
    for x, y in (problem := build(function, domain=(-1, 2), points=77)).train, problem.test:
        assert y.shape == x.shape
        np.testing.assert_allclose(y, np.sin(x), atol=1e-15)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (x * y, 1),
        lambda x, y: np.array([x * y, x**0]),
        lambda x, y: np.stack([x * y, x**0], axis=-1),
        lambda x, y: [float(x) * y, 1],
        lambda p: np.c_[p[:, 0] * p[:, 1], np.ones(len(p))],
        lambda p: (p[0] * p[1], 1),
        lambda p: (np.prod(p), 1),
        lambda *p: (p[0] * p[1], 1),
    ],
)
def test_callables_of_two_inputs_and_two_outputs(function):
    x, y = build(function, domain=[(0, 1), (2, 3)], points=2).train
    np.testing.assert_array_equal(y, np.c_[x.prod(axis=1), [1, 1]])


def test_a_callable_gets_inputs_and_constants_by_name():
    problem = build(lambda r, k, t: k * r - t, domain={"t": (0, 1), "r": (2, 3)}, params={"k": 5})
    assert problem.input_names == ("t", "r")
    np.testing.assert_allclose(problem.train.y[:, 0], problem.train.x @ [-1, 5])


def test_a_constant_callable():
    assert (build(lambda x: 3, domain=(0, 1)).test.y == 3).all()


def test_a_jax_callable_is_evaluated_in_float64_and_changes_no_setting():
    import jax.numpy as jnp

    x, y = build(jnp.sin, domain=(0, 6)).test
    np.testing.assert_allclose(y, np.sin(x), atol=1e-15)
    assert jnp.zeros(1).dtype == jnp.float32


@pytest.mark.parametrize(
    ("dataset", "counts"),
    [("grid", [0, 7, *[2] * 47, 7, 0]), ("uniform", [7, *[2] * 49, 7])],
)
def test_validation_has_the_ends_and_points_in_every_gap(dataset, counts):
    problem = build("x", domain=(2, 5), dataset=dataset, points=50)
    low, *inner, high = problem.val.x[:, 0]
    gaps = np.searchsorted(problem.train.x[:, 0], inner)
    assert (low, high) == (2, 5)
    assert list(np.bincount(gaps, minlength=51)) == counts


def test_validation_sees_waves_that_vanish_on_the_grid():
    for multiple in (1, 2, 3, 4):
        problem = build(f"sin({multiple}*100*pi*x)", domain=(0, 1), points=101)
        assert np.abs(problem.train.y).max() < 1e-12
        assert problem.val.y.std() == pytest.approx(0.5**0.5, rel=0.1)


@pytest.mark.parametrize("points", [1024, 20_000])
def test_the_test_set_is_dense_sorted_and_new(points):
    problem = build("abs(x)", domain=(-0.1, 0.7), points=points)
    x = problem.test.x[:, 0]
    assert (x[0], x[-1]) == (-0.1, 0.7) and 0 in x and (np.diff(x) > 0).all()
    assert len(x) >= max(10_000, 4 * points)
    assert np.isin(x, problem.train.x).mean() < 0.001


def test_noise_is_independent_in_training_and_validation_and_absent_from_the_test():
    problem = build("parabola", noise=0.02)
    train, val, test = ((y - x**2)[:, 0] for x, y in (problem.train, problem.val, problem.test))
    assert (train.std(), val.std()) == pytest.approx((0.02, 0.02), rel=0.1)
    assert abs(np.corrcoef(train, val[: len(train)])[0, 1]) < 0.1
    assert not test.any()
    assert build("parabola", noise=0.02).hash == problem.hash
    assert build("parabola", noise=0.02, data_seed=1).hash != problem.hash


def test_several_inputs_are_sampled_evenly_and_up_to_the_corners():
    even, random = (build("x*y", domain=(0, 1), dataset=name) for name in ("grid", "uniform"))
    inside = ((even.train.x > 0) & (even.train.x < 1)).all(axis=1)
    assert qmc.discrepancy(even.train.x[inside]) < qmc.discrepancy(random.train.x) / 10
    sets = [set(map(tuple, samples.x)) for samples in (even.train, even.val, even.test)]
    assert not sets[0] & sets[1] and not sets[0] & sets[2] and not sets[1] & sets[2]
    assert {(0, 0), (0, 1), (1, 0), (1, 1)} <= set(map(tuple, even.boundary.x))
    assert (even.boundary.x[:, 0] == 1).sum() > 20


def test_a_float32_callable_is_pointed_out():
    assert "float32" in build(lambda x: np.sin(np.float32(x)), domain=(0, 6)).notes[0]
    assert not build("floor(100*x)/4", domain=(0, 6)).notes
