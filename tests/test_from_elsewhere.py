"""Networks from ONNX files and from arrays. The graphs are laid out as their exporters do it."""

from itertools import pairwise
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import pytest
from exported import run
from onnx import numpy_helper, parser

import uat
from uat import Network, UatError
from uat.models.activations import BUILT_IN
from uat.models.datasheet import Datasheet
from uat.models.scaling import Scaling
from uat.problems.domain import Domain
from uat.problems.formulas.formula import region_of

RNG = np.random.default_rng(0)
LAYERS = [(RNG.normal(size=it) / 2, RNG.normal(size=it[1]) / 2) for it in pairwise((3, 4, 4, 2))]
(K1, B1), (K2, B2), (K3, B3) = LAYERS
ARRAYS = {"k1": K1, "b1": B1, "k2": K2, "b2": B2, "k3": K3, "b3": B3, "w1": K1.T, "w3": K3.T}
ARRAYS |= {"mean": [1, 2, 3], "spread": [2, 3, 4], "variance": [1, 2, 3, 4]}
ARRAYS |= {"zero": 0, "half": 0.5, "one": 1, "root": 2**0.5, "six": 6, "twenty": 20}
X = RNG.normal(size=(20, 3))


def saved(body, opset=17):
    """Each node is named after its output."""
    imports = f'<ir_version: 8, opset_import: ["": {opset}, "ai.onnx.ml": 1]>'
    model = parser.parse_model(f"{imports} g (float[n, 3] x) => (float[a, b] y) {{ {body} }}")
    for node in model.graph.node:
        node.name = f"node_{node.output[0]}"
    used = {name for node in model.graph.node for name in node.input} & ARRAYS.keys()
    model.graph.initializer.extend(
        numpy_helper.from_array(np.array(ARRAYS[it], "f4"), it) for it in sorted(used)
    )
    onnx.save(model, "net.onnx")
    return "net.onnx"


def around(middle):
    return f"z = Gemm<transB=1>(x, w1, b1) {middle} y = Gemm<transB=1>(h, w3, b3)"


GRAPHS = {
    "torch": (around("h = Relu(z)"), "relu"),
    "torch silu": (around("s = Sigmoid(z) h = Mul(z, s)"), "swish"),
    "torch gelu": (
        around("a = Div(z, root) e = Erf(a) s = Add(e, one) p = Mul(z, s) h = Mul(p, half)"),
        "gelu",
    ),
    "torch softplus": (
        around("s = Softplus(z) g = Greater(z, twenty) h = Where(g, z, s)"),
        "softplus",
    ),
    "torch batch norm": (
        "f = Flatten(x) z = MatMul(f, k1) n = BatchNormalization(z, b1, b2, b1, variance) "
        "h = Tanh(n) d = Dropout(h) o = Gemm<alpha=2.0, beta=3.0>(d, k3, b3) y = Softmax(o)",
        "tanh",
    ),
    "keras": (
        "c = Cast<to=1>(x) s = Sub(c, mean) u = Div(s, spread) m = MatMul(u, k1) z = Add(b1, m) "
        "e = Elu(z) h = Mul(e, b2) o = MatMul(h, k3) y = Add(o, b3)",
        "elu",
    ),
    "scikit-learn": (
        "s = ai.onnx.ml.Scaler<offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, 1.0]>(x) "
        "m = MatMul(s, k1) z = Add(m, b1) h = Sigmoid(z) o = MatMul(h, k3) p = Add(o, b3) "
        "shape = Constant<value_ints=[-1, 1]>() y = Reshape(p, shape)",
        "sigmoid",
    ),
}


@pytest.mark.parametrize("source", GRAPHS)
def test_a_file_from_elsewhere_computes_what_onnxruntime_does(source):
    body, activation = GRAPHS[source]
    network = Network.from_onnx(path := saved(body))
    assert (network.sizes, network.activation) == ((3, 4, 2), activation)
    assert network.datasheet.dtype == "float32"
    np.testing.assert_allclose(network(X), run(path, X).reshape(-1, 2), atol=2e-6)


def test_batch_normalisation_is_folded_in_from_an_old_opset_too():
    path = saved(around("n = BatchNormalization(z, b1, b2, b1, variance) h = Relu(n)"), 11)
    np.testing.assert_allclose(Network.from_onnx(path)(X), run(path, X), atol=2e-6)


@pytest.mark.parametrize(
    "middle, culprit",
    [
        ("h = LayerNormalization(z, b1)", "h"),
        ("h = Clip(z, zero, six)", "h"),
        ("h = LeakyRelu<alpha=0.2>(z)", "h"),
        ("r = Relu(z) d = MatMul(r, k2) h = Add(r, d)", "h"),
        ("r = Relu(z) d = MatMul(r, k2) h = Tanh(d)", "h"),
        ("r = Relu(z) h = Div(b1, r)", "h"),
        ("a = Mul(z, zero) b = Add(a, twenty) s = Sigmoid(b) h = Sub(one, s)", "h"),
        ("i = Cast<to=6>(z) c = Cast<to=1>(i) h = Relu(c)", "i"),
        ("h = Softmax<axis=0>(z)", "h"),
        ("a = Exp(z) d = Mul(a, b1) h = Log(d)", "h"),
        ("unused = Tanh(z) h = Relu(z)", "unused"),
    ],
)
def test_anything_else_is_refused_by_the_name_of_its_node(middle, culprit):
    with pytest.raises(UatError, match=f"node_{culprit}"):
        Network.from_onnx(saved(around(middle)))


def test_a_file_that_is_not_onnx_is_refused():
    Path("text.onnx").write_text("no model")
    Path("empty.onnx").touch()
    for name in ("text.onnx", "empty.onnx", "missing.onnx"):
        with pytest.raises(UatError, match=name):
            Network.from_onnx(name)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("activation", [name for name, it in BUILT_IN.items() if not it.starts])
def test_our_own_file_comes_back(activation, dtype):
    network = Network(LAYERS, activation, datasheet=Datasheet(dtype))
    back = Network.from_onnx(network.export("net.onnx"))
    assert (back.activation, back.datasheet.dtype) == (activation, dtype)
    assert back.sizes == network.sizes or activation == "linear"
    np.testing.assert_allclose(
        back.predict(X, dtype), network.predict(X, dtype), 1e-14, 1e-6 * (activation == "linear")
    )


@pytest.mark.parametrize("output", ["linear", "sigmoid"])
@pytest.mark.parametrize("logs", [(), (0,), (0, 1)])
def test_so_do_its_scalings_logarithms_names_and_domain(logs, output):
    before = Scaling(np.array([1.0, 0, 1000]), np.array([3, 2, 0.1]), logs)
    after = Scaling(np.array([1.0, -3]), np.array([2, 0.5]), logs)
    names = ("a", "b", "c"), ("p", "q")
    domain = Domain([(1, 9), (1, 2), (999, 1001)], logs, region_of("a>b", names[0], {}))
    network = Network(LAYERS, "tanh", output, before, after, Datasheet("float32", *names, domain))
    back, x = Network.from_onnx(network.export("net.onnx")), domain.random(20, RNG)
    np.testing.assert_array_equal(back.predict(x, "f4"), network.predict(x, "f4"))
    assert back.datasheet == network.datasheet and back.datasheet.region == "a>b"


def test_weights_in_pytorchs_layout_are_caught_when_the_network_is_made():
    with pytest.raises(UatError, match="PyTorch"):
        Network([(kernel.T, bias) for kernel, bias in LAYERS], "tanh")
    for layers in ([], LAYERS[::-1], [(K1, B1[:, None])], [(B1, B1)], [K1, B1], [("a", "b")], None):
        with pytest.raises(UatError, match="bias") as error:
            Network(layers, "tanh")
        assert "PyTorch" not in str(error.value)


def test_an_activation_is_checked_when_the_network_is_made():
    assert Network(LAYERS, "silu").activation == "swish"
    with pytest.raises(UatError, match="tanh"):
        Network(LAYERS, "Tanh")


def test_a_network_from_arrays_is_shrunk_and_proved():
    """Its six neurons are two, each three times over."""
    first = np.tile([[2.0, -1.0]], 3), np.tile([0.5, 0.2], 3)
    big = Network([first, (np.full((6, 1), 1 / 3), np.zeros(1))], "tanh")
    small = uat.sweep(big, domain=(-1, 1), tolerance=1e-6, width="1..3", report=False).network()
    assert small.neurons == 2
    assert uat.prove(small, "tanh(2*x+0.5)+tanh(0.2-x)").bound < 1e-6


def test_jax_is_sent_to_the_flax_module():
    network = Network([(np.ones((1, 1)), np.zeros(1))] * 2, "tanh")
    for function in (network, lambda x: network([x]), lambda x: network({"x": x})):
        with pytest.raises(UatError, match=r"to_flax\(\)"):
            jax.grad(function)(0.5)
    assert network(jnp.array([0.5])) == pytest.approx(np.tanh(0.5))
    module, variables = network.to_flax()
    with jax.enable_x64():
        slope = jax.grad(lambda x: module.apply(variables, x.reshape(1, 1))[0, 0])(0.5)
    assert float(slope) == pytest.approx(1 / np.cosh(0.5) ** 2)
