"""`max_error` and the verdicts, against dense samples that are told where the trouble is."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import uat
from uat.problems.build import problem_from_python as build
from uat.verify.errors import errors_of

KINDS = ("cusp", "jump", "steep end", "cone")


def rough_function(kind, inputs, rng):
    """A random function on [-1, 1]ᵈ, and a map from any points to the nearest rough ones."""
    centre, wave = rng.uniform(-0.7, 0.7, inputs), rng.normal(size=inputs)
    normal, power = rng.normal(size=inputs), rng.uniform(0.4, 0.9)
    normal /= np.linalg.norm(normal)
    tilt = np.eye(inputs) + 0.3 * rng.normal(size=(inputs, inputs))

    def on_plane(x):
        return x - np.outer((x - centre) @ normal, normal)

    rough, nearest = {
        "cusp": (lambda x: np.abs((x - centre) @ normal) ** power, on_plane),
        # A matrix product's rounding, and so the side of a point on the jump, depends on its batch.
        "jump": (lambda x: power * (((x - centre) * normal).sum(axis=1) > 0), on_plane),
        "steep end": (lambda x: (1 - x[:, 0]) ** power, lambda x: np.c_[0 * x[:, 0] + 1, x[:, 1:]]),
        "cone": (lambda x: np.linalg.norm((x - centre) @ tilt, axis=1), lambda x: 0 * x + centre),
    }[kind]

    def function(x):
        x = x.reshape(-1, inputs)
        return rough(x) + 0.3 * np.sin(x @ wave)

    return function, nearest, power


def closing_in(nearest, inputs, rng, points=150_000):
    x = rng.uniform(-1.2, 1.2, (points, inputs)).clip(-1, 1)
    near = nearest(x) + rng.normal(size=x.shape) * 10 ** rng.uniform(-17, -1, (points, 1))
    return np.r_[x, near.clip(-1, 1)]


@pytest.mark.slow
@pytest.mark.parametrize("inputs", [1, 2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_no_error_is_understated_and_no_verdict_is_false(kind, inputs):
    for seed in range(2):
        rng = np.random.default_rng([seed, inputs, KINDS.index(kind)])
        function, nearest, jump = rough_function(kind, inputs, rng)
        x, tolerance = closing_in(nearest, inputs, rng), 0.06 * inputs
        options = {"domain": [(-1, 1)] * inputs, "points": 256, "report": False}
        options["out"] = f"sweep{seed}"
        uat.sweep(function, width=[2, 7], optimizer="lm", steps=30, **options)
        results = uat.sweep(function, width="1..8", tolerance=tolerance, effort=0.2, **options)
        true = {}
        for row in results.table.itertuples():
            network = results.network(curve=row.curve, width=row.width)
            true[row.optimizer, row.width] = np.abs(network(x) - function(x)).max()
            assert row.max_error >= 0.95 * true[row.optimizer, row.width]
            worst = np.array([json.loads(row.max_error_at)])
            assert abs(network(worst) - function(worst)) == pytest.approx(row.max_error)
        [answer] = results.answers.itertuples()
        if kind == "jump":
            assert (answer.verdict, answer.max_error) == ("impossible", pytest.approx(jump / 2))
        elif answer.verdict == "checked":
            assert true["best", answer.width] <= tolerance
        else:
            assert answer.verdict == "not_reached" and inputs > 1
            assert true["best", 8] > 0.95 * tolerance


def flat(inputs):
    """Its error is the function's size."""
    return uat.Network(
        [(np.ones((inputs, 1)), np.zeros(1)), (np.zeros((1, 1)), np.zeros(1))], "tanh"
    )


@pytest.mark.parametrize(
    "formula, inputs",
    [
        ("1 - abs(x - 0.1234)^0.1", 1),
        ("exp(-1e8*(x - 0.4321)^2)", 1),
        ("exp(-sqrt(abs(x^2 + y^2 - 0.49)) - (x - 0.7)^2)", 2),
        ("exp(-9*max(abs(x - 0.2), abs(y + 0.6), abs(z - 0.1)))", 3),
        ("exp(-((x1+x2-0.3)^2 + (x2-0.3)^2 + (x3-x1)^2 + 3*(x4-0.6)^2 + (x5+x4)^2)^0.25)", 5),
        ("abs(x1+x2)/4 + 0.9*exp(-12*sqrt((x1-0.3)^2 + (x2-0.1)^2 + (x3+0.2)^2 + x4^2))", 4),
        ("exp(-sqrt(1 - x1) - sqrt(1 + x2) - sqrt(1 - x3) - (x4 - 0.3)^2 - (x5 + 0.4)^2)", 5),
    ],
)
def test_a_peak_of_one_is_found(formula, inputs):
    errors = errors_of(flat(inputs), build(formula, domain=(-1, 1)))
    assert errors.max_error == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("inputs", [1, 2])
def test_a_spike_of_the_network_between_samples_is_found(inputs):
    kernel, bias = np.full((inputs, 3), 1e6), np.array([1, 0, -1]) - 123_456.7
    spike = uat.Network([(kernel, bias), (np.array([[1.0], [-2], [1]]), np.zeros(1))], "relu")
    errors = errors_of(spike, build("0*x", domain=[(-1, 1)] * inputs))
    assert errors.max_error == pytest.approx(1, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("formula", ["(1 - cos(x))/x^2", "(exp(x) - 1)/x", "(x - sin(x))/x^3"])
def test_rounding_beside_a_removable_hole_is_no_jump(formula):
    results = uat.sweep(formula, domain=(-1, 2), width="1..6", tolerance=1e-5, report=False)
    assert results.answers["verdict"].item() == "checked"


@pytest.mark.parametrize(
    "formula, domain, largest",
    [
        ("(x^2 - y^2)/(x - y)", (1, 2), 4),
        ("(x^3 - y^3)/(x - y)", (1, 2), 12),
        ("cos(x)/(x - pi/2)", (0, 3), 1),
    ],
)
def test_rounding_beside_a_removable_hole_is_no_landmark(formula, domain, largest):
    landmarks = build(formula, domain=domain).landmarks
    assert landmarks.jumps.max(initial=0) < 1e-6
    assert np.abs(landmarks.y).max(initial=0) < largest + 1e-6


@pytest.mark.parametrize(
    "formula, domain, jump, place",
    [
        ("x + step(x - 0.41)", (0, 1), 1, 0.41),
        ("ceil(x)", (0, 0.5), 1, 0),
        ("sign(x)", (-1, 2), 2, 0),
        ("abs(x - 3)/(x - 3)", (0, 7), 2, 3),
        ("sin(9*x) + 1e-5*step(x - 0.2)", (0, 1), 1e-5, 0.2),
        ("abs(x - 0.2)^0.1", (0, 1), 0, 0.2),
        ("tanh(1e9*(x - 0.2))", (0, 1), 0, 0.2),
    ],
)
def test_jumps_are_told_from_steep_slopes(formula, domain, jump, place):
    landmarks = build(formula, domain=domain).landmarks
    assert landmarks.jumps.max() == pytest.approx(jump, rel=1e-6)
    assert landmarks.x[landmarks.jumps.argmax(), 0] == pytest.approx(place, abs=1e-8)


@pytest.mark.parametrize("target", ["compositional_sine", "runge", "ripple_2d", math.erf])
def test_a_smooth_function_has_no_landmarks(target):
    assert not len(build(target).landmarks.x)


@pytest.mark.parametrize(("optimizer", "seeds"), [("best", "0..1"), ("lm", "0..15")])
def test_a_cusp_joins_the_fit(optimizer, seeds):
    """No sample is nearer to it than 0.003, where the function is already at 0.05. About one start
    in seven leads LM there at the widths that can."""
    options = {"domain": (0, 1), "points": 64, "width": "1..12", "seed": seeds, "report": False}
    results = uat.sweep("sqrt(abs(x - 0.6))", tolerance=0.04, optimizer=optimizer, **options)
    [answer] = pd.read_csv(results.folder / "answers.csv").itertuples()
    near = np.geomspace(1e-17, 0.1, 999)
    x = np.r_[np.linspace(0, 1, 100_001), 0.6 - near, 0.6 + near]
    errors = np.abs(results.network(width=answer.width)(x) - np.sqrt(np.abs(x - 0.6)))
    assert answer.verdict == "proved" and errors.max() <= 0.04


@pytest.mark.slow
def test_points_between_few_samples_join_the_fit():
    options = {"domain": (-1, 1), "points": 12, "width": "1..8", "report": False}
    answers = uat.sweep("abs(x - 0.1) + sin(5*x)", tolerance=0.02, **options).answers
    assert answers["verdict"].item() == "proved"


def test_noise_does_not_hide_a_network_that_suffices():
    options = {"domain": (0, 1), "noise": 0.02, "width": "1..3", "report": False}
    results = uat.sweep("x^2", tolerance=0.05, **options)
    assert results.answers["verdict"].item() == "proved"
    assert results.table["val_max_error"].min() > 0.05
