"""Networks made by hand, with logarithms and without, in every format."""

import ast
import json
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import pytest
from exported import SUFFIXES, gcc, run, statement
from scipy import special

from uat import Network, UatError
from uat.exports.c import function_name
from uat.models.activations import BUILT_IN, register
from uat.models.catalogue import stored_model
from uat.models.datasheet import Datasheet, Errors
from uat.models.scaling import Scaling
from uat.problems.domain import Domain
from uat.verify.worst import sharp_bends

every_format = pytest.mark.parametrize("suffix", SUFFIXES)
every_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])

RNG = np.random.default_rng(0)
LAYERS = [(RNG.normal(size=s) / 2, RNG.normal(size=s[1]) / 2) for s in [(3, 4), (4, 3), (3, 2)]]
X = np.c_[np.geomspace(4e3, 1e8, 50), RNG.uniform(-2, 1, 50), RNG.uniform(99, 101, 50)]
X_SCALING = Scaling(np.array([13.0, -1, 100.1]), np.array([3, 2, 0.7]), logs=[0])
Y_SCALING = Scaling(np.array([5.0, -3]), np.array([2, 0.5]), logs=[1])


def with_logs(output_activation="linear", dtype="float64"):
    return Network(LAYERS, "tanh", output_activation, X_SCALING, Y_SCALING, Datasheet(dtype))


def by_definition(body, x=X):
    y = body((np.c_[np.log(x[:, 0]), x[:, 1:]] - [13, -1, 100.1]) / [3, 2, 0.7])
    return np.c_[2 * y[:, 0] + 5, np.exp(y[:, 1] / 2 - 3)]


def mlp(x):
    (a, b), (c, d), (e, f) = LAYERS
    return np.tanh(np.tanh(x @ a + b) @ c + d) @ e + f


def neuron(activation, **facts):
    layer = np.ones((1, 1)), np.zeros(1)
    return Network([layer, layer], activation, datasheet=Datasheet(**facts))


@every_format
@every_dtype
@pytest.mark.parametrize("activation", BUILT_IN)
def test_every_activation_is_exported_to_within_rounding(activation, dtype, suffix):
    layer, eps = (np.eye(2), np.zeros(2)), np.finfo(dtype).eps
    network = Network([layer, layer], activation, datasheet=Datasheet(dtype))
    z = np.r_[np.linspace(-12, 12, 481), 1e-9, -1e-9, -1e4, 50 if activation[0] == "e" else 1e4]
    x = np.c_[z, z[::-1]].astype(dtype)
    y = run(network.export(f"net{suffix}"), x, 2)
    assert y.dtype == dtype
    np.testing.assert_allclose(y, BUILT_IN[activation](x.astype(float)), 8 * eps, 8 * eps)


@every_format
@every_dtype
@pytest.mark.parametrize("output, last", [("linear", np.positive), ("sin", np.sin)])
def test_a_file_carries_its_scalings_and_logarithms(output, last, dtype, suffix):
    x = X.astype(dtype)
    y = run(with_logs(output, dtype).export(f"net{suffix}"), x, 2)
    truth = by_definition(lambda x: last(mlp(x)), x.astype(float))
    np.testing.assert_allclose(y, truth, rtol=50 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(x, X.astype(dtype))


@pytest.mark.parametrize("output, last", [("linear", np.positive), ("sin", np.sin)])
def test_an_mlp_takes_logarithms_in_numpy_and_flax(output, last):
    network, truth = with_logs(output), by_definition(lambda x: last(mlp(x)))
    module, variables = network.to_flax()
    np.testing.assert_allclose(network(X), truth, rtol=1e-13)
    with jax.enable_x64():
        np.testing.assert_allclose(jax.jit(module.apply)(variables, X), truth, rtol=1e-13)
    assert network.predict(X, np.float32).dtype == np.float32


def test_its_neurons_add_up_to_the_logarithm_of_the_output():
    network = with_logs()
    logarithm = np.log(by_definition(mlp)[:, 1])
    total = network.contributions(X, output=1).sum(axis=1)
    np.testing.assert_allclose(total, logarithm - logarithm.mean(), atol=1e-13)


@pytest.fixture(scope="module")
def residual():
    model, sizes = stored_model({"model": "residual"}, 3, 2), (3, 4, 2)
    rng = np.random.default_rng(0)
    params = {path: rng.normal(size=shape) / 2 for path, shape in model.shapes(sizes).items()}
    return model.network(params, sizes, "tanh", (X_SCALING, Y_SCALING))


def test_any_model_takes_logarithms(residual):
    truth = by_definition(
        replace(residual, x_scaling=Scaling.identity(3), y_scaling=Scaling.identity(2))
    )
    module, variables = residual.to_flax()
    np.testing.assert_allclose(residual(X), truth, rtol=1e-13)
    with jax.enable_x64():
        np.testing.assert_allclose(jax.jit(module.apply)(variables, X), truth, rtol=1e-13)


def test_a_scaling_is_fitted_to_the_logarithms_and_stored_with_them():
    values = np.array([[1, 1], [10, 10], [100, 100]])
    stored = json.dumps([part.tolist() for part in Scaling.fit(values, "minmax", logs=[1])])
    scaling = Scaling(*map(np.array, json.loads(stored)))
    np.testing.assert_allclose(scaling.apply(values), [[0, 0], [1 / 11, 0.5], [1, 1]])
    np.testing.assert_allclose(scaling.undo(scaling.apply(values)), values)


def test_bends_are_found_through_logarithms():
    out = np.ones((1, 1)), np.zeros(1)
    line = Network([([[1.0]], [-np.log(50)]), out], "relu", "linear", Scaling.identity(1, [0]))
    np.testing.assert_allclose(sharp_bends(line, Domain([(1, 1e4)])), [[50]])
    plane = Network([([[1.0], [-1]], [0]), out], "relu", "linear", Scaling.identity(2, [0]))
    x = sharp_bends(plane, Domain([(1, 1e4), (-1, 10)]))
    assert np.median(np.abs(np.log(x[:, 0]) - x[:, 1])) < 1e-12
    assert ((x >= [1, -1]) & (x <= [1e4, 10])).all()


@every_format
def test_a_domain_far_from_zero_costs_no_digits_in_float32(suffix):
    scaling = Scaling(np.array([1e4 + 0.123]), np.array([0.3]))
    network = replace(neuron("tanh", dtype="float32"), x_scaling=scaling)
    x = np.linspace(1e4 - 1, 1e4 + 1, 99, dtype="f4")[:, None]
    truth = np.tanh((x.astype(float) - (1e4 + 0.123)) / 0.3)
    np.testing.assert_allclose(network.predict(x, "f4"), truth, atol=4e-7)
    np.testing.assert_allclose(run(network.export(f"far{suffix}"), x), truth, atol=4e-7)
    module, variables = network.to_flax(allow_float32=True)
    np.testing.assert_allclose(jax.jit(module.apply)(variables, x), truth, atol=4e-7)


@every_dtype
@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh"])
def test_onnx_holds_only_gemm_and_activation_nodes(activation, dtype):
    scalings = (replace(it, logs=()) for it in (X_SCALING, Y_SCALING))
    network = Network(LAYERS, activation, activation, *scalings, Datasheet(dtype))
    for it in (
        network,
        replace(network, datasheet=Datasheet(dtype, errors=Errors(max_error=0.01))),
    ):
        nodes = onnx.load(it.export("net.onnx")).graph.node
        assert {node.op_type for node in nodes} == {"Gemm", activation.title()}


@every_format
@pytest.mark.parametrize("errors", [None, Errors(max_error=1e-4)])
@pytest.mark.parametrize(
    "activation, first, truth",
    [
        ("sigmoid", ([[1.0]], [-14.0]), lambda x: special.expit(x - 14)),
        ("softplus", ([[1.0]], [-14.0]), lambda x: special.softplus(x - 14)),
        ("elu", ([[1e-6]], [-2e-6]), lambda x: np.expm1((x - 2) / 1e6)),
    ],
)
def test_tiny_activations_under_large_weights_keep_their_digits(
    activation, first, truth, errors, suffix
):
    sheet, x = Datasheet("float32", errors=errors), np.linspace(0, 1, 33)[:, None]
    network = Network([first, ([[1e6]], [0.0])], activation, datasheet=sheet)
    np.testing.assert_allclose(run(network.export(f"net{suffix}"), x), 1e6 * truth(x), rtol=1e-6)


NAMES = ["*/ x /*", "a\"\"\"b'''", "\n#error\r", "??/", "end\\", "\\N{T}#", "\0\u202e\udc80", "°C"]


@every_format
def test_names_stay_text(suffix):
    layers = [(np.ones((len(NAMES), 1)), np.zeros(1)), (np.ones((1, len(NAMES))), np.zeros(8))]
    path = Network(layers, "relu", datasheet=Datasheet("float64", NAMES, NAMES)).export(
        f"a{suffix}"
    )
    np.testing.assert_array_equal(run(path, np.ones((1, 8)), 8), np.full((1, 8), 8))
    stated = re.findall(r"[xy]\[\d\] is (.*)\.$", statement(path), re.M)
    assert list(map(ast.literal_eval, stated)) == NAMES * 2


def test_onnx_has_its_names_and_domain_as_data():
    path = neuron("tanh", input_names=NAMES[1:2], domain=((0, 0.1),)).export("a.onnx")
    facts = {it.key: json.loads(it.value) for it in onnx.load(path).metadata_props}
    assert facts == {"inputs": NAMES[1:2], "domain": [[0, 0.1]]}


@pytest.mark.parametrize(
    "stem, name",
    [
        *((stem, stem) for stem in ("friction", "x", "T", "v0", "kernel1", "sine")),
        *((stem, f"net_{stem}") for stem in ("2d", "double", "tanh", "main", "_Bool")),
        ("my net-1.5", "my_net_1_5"),
        ("é\n*", "net____"),
    ],
)
def test_the_c_function_is_named_after_its_file(stem, name):
    path = neuron("tanh").export(f"{stem}.c")
    assert f"\nvoid {name}(const double *x, double *y)\n" in path.read_text()
    assert run(path, np.ones((1, 1))) == pytest.approx(np.tanh(1))


def test_no_name_in_math_h_or_the_common_library_breaks_the_c():
    def words(*headers):
        Path("headers.c").write_text("".join(f"#include <{name}.h>\n" for name in headers))
        return set(re.findall(r"\b[A-Za-z]\w*", gcc("-E", "-P", "-dD", "headers.c")))

    ours = "float", "math", "stdint"
    for includes, stems in [
        ("".join(f"#include <{it}.h>\n" for it in ours), words(*ours)),
        ("", words("complex", "ctype", "stdio", "stdlib", "string", "time", "unistd")),
    ]:
        names = set(map(function_name, stems))
        assert len(names) > 300
        declarations = "".join(f"void {name}(const double *x, double *y);\n" for name in names)
        Path("all.c").write_text(includes + declarations)
        assert gcc("-Wall", "-Wextra", "-Werror", "-fsyntax-only", "all.c") == ""


SEARCHED = Errors(max_error=1.231e-3, max_error_float32=2e-3, max_error_at="[0.5]")


@every_format
@pytest.mark.parametrize(
    "facts, said",
    [
        ({}, "error was not measured"),
        ({"domain": ((0.1, 2),)}, "from 0.1 to 2.0"),
        ({"errors": SEARCHED, "domain": ((0, 1),)}, r"absolute.*float64 on this domain.*1\.24e-03"),
        ({"errors": SEARCHED, "dtype": "float32"}, r"float32.*test rows.*2\.00e-03\.\n.*Rounding"),
        ({"errors": SEARCHED, "is_relative": True}, "relative error"),
        ({"errors": Errors(max_error=1), "domain": ((0, 1),)}, "at samples"),
        ({"errors": Errors(max_error=1), "dtype": "float32"}, "not measured in float32"),
    ],
)
def test_a_file_claims_what_was_measured(facts, said, suffix):
    text = statement(neuron("tanh", **facts).export(f"net{suffix}"))
    assert re.search(said, text) and "proved" not in text


@every_format
def test_a_proved_bound_is_rounded_up(suffix):
    errors = SimpleNamespace(**SEARCHED._asdict() | {"max_error_bound": 1.3001e-3})
    path = neuron("tanh", errors=errors, domain=((0, 1),)).export(f"net{suffix}")
    assert "proved to be at most 1.31e-03" in statement(path)


@every_format
def test_what_a_format_cannot_hold_is_refused_by_name(suffix, residual):
    def bump(z):
        return 1 / (1 + jnp.square(z))

    huge = replace(neuron("tanh", dtype="float32"), y_scaling=Scaling(np.ones(1), np.full(1, 1e99)))
    for network, reason in [
        (residual, "model=residual"),
        (replace(residual, model=None), "your own model"),
        (neuron(register(bump)), "bump"),
        (huge, "not finite in float32"),
    ]:
        with pytest.raises(UatError, match=reason):
            network.export(f"net{suffix}")
    assert not list(Path().iterdir())
