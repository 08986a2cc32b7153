"""An error that is stated for float32 holds in compiled C and in onnxruntime."""

from dataclasses import replace

import numpy as np
import pytest
from exported import run

from uat import polish
from uat.exports.network import Network
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.models.datasheet import Datasheet
from uat.problems.build import problem_from_python as problem_of
from uat.theory.obstacles import obstacle_to
from uat.verify.errors import measure

X = np.random.default_rng(0).uniform(0, 3, (20_000, 1))


def exported_errors(network, x, y, scale=1):
    paths = map(network.export, ("net.c", "net.onnx"))
    return [np.abs((run(path, x) - y) / scale).max() for path in paths]


def test_a_saturated_neuron_has_room_for_another_librarys_tanh():
    size = np.exp(12) / 2  # far to the left, 1 + tanh(z) is 2 exp(2z)
    layers = [(np.array([[0.5]]), np.array([-6.0])), (np.array([[size]]), np.array([size]))]
    network = Network(layers, "tanh", datasheet=Datasheet("float32"))
    stated = measure(network, problem_of("exp(x)", domain=(0, 3)), dtype="float32")[0].max_error
    found = max(exported_errors(network, X, np.exp(X)))
    assert found <= stated < 3 * found


def test_a_fit_for_float32_gives_up_weights_that_cancel():
    rng, target = np.random.default_rng(0), {"target": "x^4 - 3*x^3", "domain": (0, 3)}
    hidden = np.full((1, 5), 0.5), np.linspace(-2, 1, 5)
    start = Network([hidden, (rng.normal(size=(5, 1)), np.zeros(1))], "tanh")
    single, double = (polish(start, **target, points=128, dtype=t) for t in ("float32", "float64"))
    y, stated = X**4 - 3 * X**3, single.datasheet.errors.max_error
    assert stated / 3 < max(exported_errors(single, X, y)) <= stated
    rounded = replace(double, datasheet=Datasheet("float32"))
    assert 2 * stated < max(exported_errors(rounded, X, y))


def test_no_tolerance_is_met_below_the_spacing_of_float32():
    def obstacle(dtype):
        return obstacle_to(1e-3, Job(problem_of("1e5+x"), Recipe(dtype=dtype)), "tanh")

    assert obstacle("float32").least_error == pytest.approx(2**-8, rel=1e-2)
    assert obstacle("float64") is None
