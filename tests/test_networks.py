"""The activations, the initialisers and the trained network's exports."""

import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import uat
from uat.exports.network import Network
from uat.models.activations import BUILT_IN, CUSTOM
from uat.models.initialisers import Extent, initial_layers
from uat.models.scaling import Scaling


def random_network(activation, output_activation="linear", scale_y=True):
    rng = np.random.default_rng(0)
    layers = [(rng.normal(size=s) / 2, rng.normal(size=s[1]) / 2) for s in [(2, 4), (4, 3), (3, 2)]]
    x_scaling = Scaling(np.array([5.0, -1]), np.array([10, 3.0]))
    y_scaling = Scaling(np.array([100.0, 0]), np.array([7, 0.1])) if scale_y else None
    return Network(layers, activation, output_activation, x_scaling, y_scaling)


X = np.random.default_rng(1).normal(size=(40, 2)) * 3


@pytest.mark.parametrize(
    "name, truth",
    [
        ("sigmoid", special.expit),
        ("softplus", special.softplus),
        ("softmax", special.softmax),
        ("gelu", lambda z: z * stats.norm.cdf(z)),
        ("swish", lambda z: z * special.expit(z)),
        ("hard_sigmoid", lambda z: np.interp(z, [-2.5, 2.5], [0, 1])),
    ],
)
def test_activations_match_scipy_without_overflow(name, truth):
    z = np.r_[-1e4, np.linspace(-6, 6, 49), 1e4]
    np.testing.assert_allclose(BUILT_IN[name](z), truth(z), atol=1e-14)


@pytest.mark.parametrize("activation", BUILT_IN)
def test_the_flax_and_numpy_exports_compute_the_network(activation):
    network = random_network(activation)
    module, variables = network.to_flax()
    with jax.enable_x64():
        np.testing.assert_allclose(jax.jit(module.apply)(variables, X), network(X), rtol=1e-11)
    exported = runpy.run_path(network.export("exported.py"))["network"]
    np.testing.assert_allclose(exported(X), network(X), rtol=1e-11)


def test_the_scaling_is_folded_into_the_layers():
    network = random_network("tanh")
    values = network.x_scaling.apply(X)
    for kernel, bias in network.scaled_layers[:-1]:
        values = np.tanh(values @ kernel + bias)
    expected = network.y_scaling.undo(
        values @ network.scaled_layers[-1][0] + network.scaled_layers[-1][1]
    )
    np.testing.assert_allclose(Network(network.layers, "tanh")(X), expected, rtol=1e-12)


def test_a_scaled_nonlinear_output_is_exported():
    network = random_network("relu", "tanh")
    exported = runpy.run_path(network.export("exported.py"))["network"]
    np.testing.assert_allclose(exported(X), network(X), rtol=1e-12)
    module, variables = network.to_flax()
    np.testing.assert_allclose(module.apply(variables, X), network(X), rtol=1e-12)


def test_inputs_of_the_wrong_shape_are_refused():
    with pytest.raises(uat.UatError, match=r"takes \(n, 2\)"):
        random_network("tanh")(np.zeros(4))


@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_scalings_hold_at_any_magnitude_and_for_constants(size):
    values = np.c_[size * X[:, 0], np.full(len(X), 3.0)]
    standard, minmax = (Scaling.fit(values, how).apply(values) for how in ("standard", "minmax"))
    np.testing.assert_allclose([standard.mean(0), standard.std(0)], [[0, 0], [1, 0]], atol=1e-12)
    np.testing.assert_allclose([minmax.min(0), minmax.max(0)], [[0, 0], [1, 0]], atol=1e-12)


def test_the_default_initialiser_spreads_the_neurons_over_the_data():
    extent, rng = Extent(np.linspace(100, 300, 99)[:, None]), np.random.default_rng(0)
    (kernel, bias), _ = initial_layers("spread", 0.1, (1, 20, 1), "tanh", extent, rng)
    np.testing.assert_allclose(-bias / kernel[0], np.arange(105, 300, 10), atol=5)


@pytest.mark.parametrize("init, limit", [("glorot", np.sqrt(6 / 1001)), ("uniform", 0.3)])
def test_the_classical_initialisers_fill_their_range(init, limit):
    rng = np.random.default_rng(0)
    (kernel, bias), _ = initial_layers(init, 0.3, (1, 1000, 1), "tanh", Extent(X[:, :1]), rng)
    assert stats.kstest(kernel[0], stats.uniform(-limit, 2 * limit).cdf).pvalue > 0.01
    assert bias.any() == (init == "uniform")


def test_a_custom_activation_trains_and_loads():
    def bump(z):
        return 1 / (1 + jnp.square(z))

    options = {"domain": (-1, 1), "points": 64, "width": 1, "report": False, "out": "own"}
    assert uat.sweep("1/(1+25*x^2)", activation=bump, **options).table["max_error"].item() < 1e-12
    CUSTOM.clear()  # as in a new process
    assert uat.load("own").table["activation"].item() == "bump"
    with pytest.raises(uat.UatError, match=r"activations=\[bump\]"):
        uat.load("own").network()([0.2])
    assert uat.load("own", activations=[bump]).network()([0.2]) == pytest.approx(0.5)


@pytest.mark.parametrize(
    "activation, message",
    [
        (lambda z: np.tanh(z), r"jax\.numpy"),
        (lambda z: jnp.sin(z) / z, "at 0"),
        (jax.nn.softmax, "each element"),
    ],
)
def test_an_activation_that_cannot_be_trained_is_refused(activation, message):
    with pytest.raises(uat.UatError, match=message):
        uat.sweep(activation=activation)


def test_polishing_recovers_a_perturbed_network():
    rough = Network([([[0.45]], [-4.4]), ([[28.0]], [6.0])], "tanh")
    polished = uat.polish(rough, "30*tanh(x/2-5)+7", domain=(0, 20), points=64)
    x = np.linspace(0, 20, 99)
    np.testing.assert_allclose(polished(x), 30 * np.tanh(x / 2 - 5) + 7, atol=1e-10)


@pytest.fixture(scope="module")
def cancelling(tmp_path_factory):
    """A network whose output weights cancel, which float32 does not survive."""
    out = tmp_path_factory.mktemp("cancelling")
    results = uat.sweep("sin(x)", domain=(0, 6), width=6, points=128, out=out, report=False)
    return results.network(), results.table.iloc[0]


def test_the_error_in_float32_is_that_of_float32_weights_and_arithmetic(cancelling):
    network, row = cancelling
    (w, b), (v, c) = [[array.astype("f4") for array in layer] for layer in network.layers]
    x = np.linspace(0, 6, 10_000)[:, None]
    error = np.abs(np.tanh(x.astype("f4") @ w + b) @ v + c - np.sin(x)).max()
    assert row["max_error_float32"] == pytest.approx(error, rel=0.25)
    assert error > 100 * row["max_error"]


@pytest.mark.parametrize("activation", BUILT_IN)
def test_no_activation_leaves_float32(activation):
    assert BUILT_IN[activation](X.astype("f4")).dtype == np.float32


def test_flax_gives_the_measured_network_or_says_why_not(cancelling):
    (network, row), x = cancelling, np.linspace(0, 6, 999)[:, None]
    module, variables = network.to_flax()
    error = np.abs(np.asarray(module.apply(variables, x)) - np.sin(x)).max()
    assert error == pytest.approx(row["max_error"], rel=0.05)
    with pytest.raises(uat.UatError, match="enable_x64"):
        jax.jit(module.apply)(variables, x)
    with pytest.raises(uat.UatError, match="enable_x64"):
        module.apply(variables, jnp.asarray(x))
    module, variables = network.to_flax(allow_float32=True)
    assert jax.jit(module.apply)(variables, x).dtype == np.float32


def test_a_network_that_survives_float32_trains_on_under_jaxs_defaults():
    network = uat.sweep("sine", width=3, optimizer="adam", steps=5, report=False).network()
    (module, variables), x = network.to_flax(), np.linspace(0, 1, 9)[:, None]
    slopes = jax.jit(jax.grad(lambda v: module.apply(v, x).sum()))(variables)
    assert slopes["params"]["Dense_1"]["bias"] == 9


@pytest.mark.parametrize("name", ["a.cpp", "a.json", "a", ".c"])
def test_no_format_is_written_under_anothers_suffix(name):
    with pytest.raises(uat.UatError, match=r"\.c, \.onnx, \.py"):
        random_network("tanh").export(name)
    assert not Path(name).exists()


@pytest.mark.parametrize("shape", [(2, 6), (4,), (2,), (3, 1), (1, 3, 2)])
def test_an_exported_file_refuses_a_wrong_shape(shape):
    exported = runpy.run_path(random_network("tanh").export("exported.py"))["network"]
    with pytest.raises(ValueError, match=r"takes \(n, 2\)"):
        exported(np.zeros(shape))


@pytest.mark.parametrize("omega", [[1.0], np.ones(1)], ids=["number", "array"])
def test_an_activation_that_changes_behind_our_back_is_a_new_curve(omega):
    def wave(z):
        return jnp.sin(z * (omega[0] if isinstance(omega, list) else omega.reshape([1] * z.ndim)))

    options = {"width": 2, "points": 32, "optimizer": "lm", "steps": 9, "report": False}
    uat.sweep("runge", activation=wave, out="both", **options)
    omega[0] = 3.0
    results = uat.sweep("runge", activation=wave, out="both", **options)
    assert len(results.curves) == 2
    for curve, frequency in zip(results.curves, (1, 3), strict=True):
        (x, y), network = curve.problem.test, results.network(curve=curve.id)
        (w, b), (v, c) = network.layers
        np.testing.assert_allclose(network.predict(x), np.sin(frequency * (x @ w + b)) @ v + c)
        rmse = np.sqrt(np.mean((network.predict(x) - y) ** 2))
        assert rmse == pytest.approx(curve.table["test_rmse"].item())
