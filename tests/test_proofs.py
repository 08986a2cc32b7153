"""A proved bound is never below a network's true error, and not far above it."""

import math
from functools import partial
from itertools import combinations_with_replacement, pairwise

import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
from flint import arb, ctx
from hypothesis import given, settings
from hypothesis import strategies as st

import uat
from uat.models.activations import BUILT_IN, register
from uat.models.datasheet import Datasheet
from uat.models.scaling import Scaling
from uat.problems.formulas import vocabulary
from uat.problems.formulas.formula import Formula
from uat.verify.proofs.enclosures import Enclosure, Interval, monomials
from uat.verify.proofs.functions import enclose_formula
from uat.verify.proofs.prover import ACTIVATION_ROUNDOFFS, ACTIVATIONS, Arithmetic

ELEMENTWISE = [name for name in BUILT_IN if name not in ("softmax", "step", "snake", "prelu")]
SEEDS = st.integers(0, 2**32)


def random_network(rng, sizes, activation="tanh", size=1.0, **options):
    layers = [(rng.normal(0, size, shape), rng.normal(0, 1, shape[1])) for shape in pairwise(sizes)]
    return uat.Network(layers, activation, **options)


def fitted(formula, x, width, activation="tanh"):
    """Random neurons under a least-squares output, whose large weights cancel."""
    rng = np.random.default_rng(0)
    hidden, last = random_network(rng, (x.shape[1], width, 1), activation, 2).layers
    features = np.c_[uat.Network([hidden, last], activation).hidden(x), np.ones(len(x))]
    weights = np.linalg.lstsq(features, Formula(formula)(x), rcond=1e-7)[0]
    return uat.Network([hidden, (weights[:-1], weights[-1])], activation)


def dense(inputs, points=200_000, low=-1, high=1):
    side = np.linspace(low, high, round(points ** (1 / inputs)) | 1)
    return np.stack(np.meshgrid(*[side] * inputs), axis=-1).reshape(-1, inputs)


def sampled(network, formula, x, dtype=float):
    return np.nanmax(np.abs(network.predict(x, dtype) - Formula(formula)(x)))


def constant(value=0.0, inputs=1):
    layers = [(np.zeros((inputs, 1)), np.zeros(1)), (np.zeros((1, 1)), np.full(1, value))]
    return uat.Network(layers, "relu")


@np.errstate(all="ignore")
def assert_enclosed(enclose, evaluate, inputs, rng, slack=0.0):
    """On cells of every size, by both the interval and the Taylor model. Most must be bounded."""
    cells, basis = 60, monomials(inputs, 4)
    middle = rng.normal(0, 1.5, (cells, inputs))
    middle[::4] = middle[::4].round()  # where most functions have their kinks and poles
    half = 2.0 ** rng.integers(-30, 2, (cells, 1)).clip(rng.integers(-30, 0, (cells, 1)))
    found = enclose(Enclosure.inputs(basis, Interval(middle - half, middle + half)))
    for unit in rng.uniform(-1.3, 1.3, (12, inputs)).clip(-1, 1).round(1):
        values = evaluate(middle + half * unit)
        powers = (unit ** np.array(basis.powers)).prod(axis=1)
        polynomial = np.tensordot(powers, found.model.terms, 1)
        assert found.has_gaps[np.isnan(values)].all()
        room = slack * (1 + np.abs(values))
        is_out = (values < found.range.low - room) | (values > found.range.high + room)
        is_out |= np.abs(values - polynomial) > found.model.radius + room + 1e-15 * found.model.norm
        assert not (is_out & np.isfinite(values)).any()
    assert (found.model.radius < 0.1).mean() > 0.2


def calls():
    for name, (_, counts) in vocabulary.FUNCTIONS.items():
        arguments = ["x*y/2 + 0.6", "y", "x*x + 1"] if counts[0] > 1 else ["x*y/2 + 0.6"]
        yield f"{name}({', '.join(arguments[: counts[0]])})"


OPERATIONS = [
    *("x/y", "x//y", "x%y", "x^y", "x^3 - y^-2", "abs(x)^0.3", "x^0", "2^x", "-x*x", "(x*x)^-0.5"),
    *("x<y", "0<=x<=y", "x>=1 or y>0", "x==y", "(x!=0) & (y>0)", "not x>0", "x if y>0 else y"),
    *("sqrt(x) >= 0", "where(log(x) < 9, 1, 2)", "sin(1/x)", "sin(x*y)/(x*y)", "x*log(x)"),
]


@pytest.mark.parametrize("text", [*calls(), *OPERATIONS])
def test_an_enclosure_holds_what_numpy_computes(text):
    formula = Formula(text)
    enclose = partial(enclose_formula, formula)
    for seed in range(2):
        assert_enclosed(enclose, formula, 2, np.random.default_rng(seed), slack=1e-14)


@pytest.mark.parametrize("text", [call for call in calls() if "," not in call])
@np.errstate(all="ignore")
def test_an_enclosure_holds_on_extreme_ranges(text):
    formula = Formula(text.replace("x*y/2 + 0.6", "x"))
    sizes = np.array([5e-324, 1e-200, 1, 800, 1e20, 1e308, np.inf])
    ends = np.array(list(combinations_with_replacement(np.r_[-sizes[::-1], 0, sizes], 2)))[1:-1]
    x = Enclosure.inputs(monomials(1, 4), Interval(0 * ends[:, :1], 0 * ends[:, :1]))
    low, high = enclose_formula(formula, x.between(ends[:, :1], ends[:, 1:])).range
    for end in ends.T[:, :, None]:
        values = formula(end)
        room = (
            1e-13 * np.abs(values) + 1e-9 * (np.abs(end) > 1e3) + 1e-15
        )  # SciPy's j0(1e20) is off
        assert not ((values < low - room) | (values > high + room))[np.isfinite(end)].any()


def test_every_elementwise_activation_has_an_interval_form():
    assert set(ACTIVATIONS) == set(ELEMENTWISE)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("activation", ELEMENTWISE)
def test_an_enclosure_holds_what_a_network_computes(activation, dtype):
    rng = np.random.default_rng(ELEMENTWISE.index(activation))
    for output in ("linear", "sigmoid"):
        scalings = {f"{k}_scaling": Scaling(*rng.uniform(1, 2, (2, 2))) for k in "xy"}
        network = random_network(rng, (2, 5, 4, 2), activation, 0.5, **scalings)
        network = uat.Network(network.scaled_layers, activation, output, **scalings)
        assert_enclosed(
            lambda x, network=network: Arithmetic(dtype).network(network, x),
            lambda x, network=network: network.predict(x, dtype),
            2,
            rng,
        )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("activation", [name for name in ELEMENTWISE if ACTIVATIONS[name].scale])
def test_libraries_compute_activations_as_closely_as_is_assumed(activation, dtype):
    layers = [(np.ones((1, 1)), np.zeros(1))] * 2
    network = uat.Network(layers, activation, datasheet=Datasheet(dtype))
    session = onnxruntime.InferenceSession(network.export("one.onnx"))
    z = np.sinh(dense(1, 20_000, -4, 4)).astype(dtype)
    exact = BUILT_IN[activation](z.astype(float if activation == "gelu" else np.longdouble))
    scale, limits = ACTIVATIONS[activation].scale(abs(z), abs(exact)), np.finfo(dtype)
    allowed = ACTIVATION_ROUNDOFFS * (scale * limits.eps / 2 + limits.tiny)
    for values in (network.predict(z, dtype), *session.run(None, {"x": z})):
        assert (abs(values - exact) <= allowed).all()


@settings(max_examples=12)
@given(SEEDS, st.sampled_from(ELEMENTWISE), st.integers(1, 3))
def test_a_bound_is_just_above_a_dense_sample(seed, activation, depth):
    rng = np.random.default_rng(seed)
    network = random_network(rng, (1, *[4] * depth, 1), activation, 0.7)
    a, b = rng.uniform(-0.9, 0.9, 2).tolist()
    rough = [f"sqrt(abs(x - {a}))", f"max(x, {a})", f"where(x < {a}, x^2, 1 - x)", "cbrt(x)"]
    formula = f"{rough[seed % 4]} + sin(5*x + {b})"
    x = np.r_[dense(1, 50_000), [[a], [np.nextafter(a, -1)]]]
    worst = sampled(network, formula, x)
    proof = uat.prove(network, formula, domain=(-1, 1))
    assert worst <= proof.bound <= 1.02 * worst
    assert proof.least <= sampled(network, formula, proof.at[None]) <= proof.bound


@pytest.mark.parametrize(
    ("formula", "inputs", "width", "activation"),
    [
        ("sin(4*x) * exp(x)", 1, 25, "tanh"),
        ("exp(-x*y), x*y", 2, 20, "sigmoid"),
        ("hypot(x - 0.2, y)", 2, 12, "relu"),
        ("sqrt(x + 1) + y", 2, 8, "softplus"),
        ("cos(x + y*z)", 3, 12, "swish"),
    ],
)
def test_a_close_fit_gets_a_close_bound(formula, inputs, width, activation):
    network = fitted(formula, dense(inputs, 2000), width, activation)
    worst = sampled(network, formula, dense(inputs))
    assert worst <= uat.prove(network, formula, domain=(-1, 1)).bound <= 1.05 * worst


@settings(max_examples=8)
@given(st.floats(-0.99, 0.99), st.integers(5, 11))
def test_a_network_spoiled_in_one_tiny_interval_is_caught(place, decades):
    (kernel, bias), (outer, offset) = fitted("x^2", dense(1, 500), 40, "relu").layers
    width = 10.0**-decades
    hat = np.array([[1], [-2], [1]]) * 0.5 / width
    hidden = np.c_[kernel, np.ones((1, 3))], np.r_[bias, width * np.array([1, 0, -1]) - place]
    spoiled = uat.Network([hidden, (np.r_[outer, hat], offset)], "relu")
    proof = uat.prove(spoiled, "x^2", domain=(-1, 1))
    assert sampled(spoiled, "x^2", np.array([[place]])) <= proof.bound < 0.6
    assert abs(proof.at[0] - place) < width and proof.least > 0.4


@pytest.mark.parametrize(
    ("formula", "domain", "largest"),
    [
        ("exp(-1e14*(x - 0.71)^2)", (0, 1), 1),
        ("2*exp(-1e9*((x - 0.1)^2 + (y + 0.6)^2))", (-1, 1), 2),
        ("where(abs(x - 0.4) < 1e-12, 3, x)", (0, 1), 3),
        ("where(x < 0.25, 9, x) + 5*step(0.2 - x)", (0.25, 1), 1),
        ("-x*log(x) - (1 - x)*log(1 - x)", (0, 1), np.log(2)),
        ("y - x*log(x)", (0, 1), 1 + 1 / np.e),
        ("sin(3*x)/(3*x)", (-1, 2), 1),
        ("1 - x^0.05", (0, 1), 1),
        ("sqrt(1 - x^2)", (-1, 1), 1),
        ("1 - exp(-1/x^2)", (-1, 1), 1),
        ("atan2(x, -1)", (0, 1), np.pi),
        ("lgamma(x)", (-0.5, -0.1), math.lgamma(-0.1)),
        ("x*sin(1/x)", (0, 1), np.sin(1)),
    ],
)
def test_the_bound_for_a_network_of_zero_is_the_known_maximum(formula, domain, largest):
    bound = uat.prove(constant(inputs=Formula(formula).inputs), formula, domain=domain).bound
    assert largest <= bound <= 1.011 * largest


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_bound_covers_any_order_of_summation(dtype):
    """The network is exactly 0, so that all of its error is rounding."""
    rng, x = np.random.default_rng(0), dense(1, 20_000).astype(dtype)
    kernel, bias, outer = np.tile(rng.normal(size=(3, 10)).astype(dtype), 2)
    outer *= np.repeat([1e4, -1e4], 10).astype(dtype)
    network = uat.Network([(kernel[None], bias), (outer[:, None], np.zeros(1))], "tanh")
    terms = np.tanh(x * kernel + bias) * outer
    orders = [np.argsort(outer), np.argsort(-abs(outer)), *map(rng.permutation, [20] * 5)]
    worst = max(np.abs(terms[:, order].cumsum(axis=1)[:, -1]).max() for order in orders)
    assert worst <= uat.prove(network, "0*x", domain=(-1, 1), dtype=dtype).bound < 50 * worst


def test_a_bound_holds_against_exact_arithmetic():
    network = fitted("exp(x)", dense(1, 500), 30)
    (kernel, bias), (outer, offset) = network.layers
    proof = uat.prove(network, "exp(x)", domain=(-1, 1))
    with ctx.workprec(200):
        x = arb(proof.at[0])
        neurons = zip(kernel[0], bias, outer[:, 0], strict=True)
        error = abs(sum((x * w + b).tanh() * v for w, b, v in neurons) + offset[0] - x.exp())
    assert proof.least < error < proof.bound < 1.05 * error


def test_a_relative_bound():
    bound = uat.prove(constant(2.0), "exp(x)", domain=(-1, 1), error="relative").bound
    assert 2 * np.e - 1 <= bound <= 1.011 * (2 * np.e - 1)
    assert uat.prove(constant(2.0), "x", domain=(-1, 1), error="relative").bound == np.inf


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_logarithms_and_a_far_origin_pass_through_a_proof(dtype):
    """exp(1.5 log x + (y - 1000)/4), by one neuron that is always live."""
    layers = [(np.array([[1.5], [1.0]]), np.full(1, 20.0)), (np.ones((1, 1)), np.full(1, -20.0))]
    before = Scaling(np.array([0.0, 1000.0]), np.array([1.0, 4.0]), logs=[0])
    network = uat.Network(layers, "relu", "linear", before, Scaling.identity(1, logs=[0]))
    formula, domain = "x^1.501 * exp((y - 1000)/4)", [(1e-3, 1e4), (999, 1001)]
    x = np.c_[np.geomspace(1e-3, 1e4, 999), np.linspace(999, 1001, 999)]
    worst = np.abs(network.predict(x, dtype) / Formula(formula)(x) - 1).max()
    proof = uat.prove(network, formula, domain=domain, dtype=dtype, error="relative")
    assert worst == pytest.approx(1 - 1e4**-0.001, rel=0.01)
    assert worst <= proof.bound <= 1.02 * worst


def test_a_network_that_overflows_has_no_finite_bound():
    layers = [(np.full((1, 1), 100.0), np.zeros(1)), (np.full((1, 1), 1e-44), np.zeros(1))]
    network = uat.Network(layers, "exponential", "tanh")
    assert uat.prove(network, "0*x", domain=(0, 1)).bound < 0.27
    assert uat.prove(network, "0*x", domain=(0, 1), dtype="float32").bound == np.inf
    layers[0][0][:] = np.nan
    assert uat.prove(uat.Network(layers, "tanh"), "0*x", domain=(0, 1)).bound == np.inf


def test_too_little_work_leaves_a_bound_that_is_true_but_loose():
    network = fitted("sin(3*x*y)", dense(2, 2000), 20)
    hasty, again = (uat.prove(network, "sin(3*x*y)", domain=(-1, 1), effort=1e-4) for _ in "12")
    final = uat.prove(network, "sin(3*x*y)", domain=(-1, 1))
    assert final.is_final and not hasty.is_final
    assert hasty.bound == again.bound > 1.1 * final.bound


@pytest.mark.slow
def test_inputs_keep_their_names_in_a_proof_and_a_polish():
    layers = [(np.array([[1.0], [0.25]]), np.zeros(1)), (np.ones((1, 1)), np.zeros(1))]
    sheet = Datasheet(input_names=("y", "x"), domain=((0, 1), (-2, 2)))
    network = uat.Network(layers, "tanh", datasheet=sheet)
    assert uat.prove(network, "tanh(x/4 + y)").bound < 1e-13
    polished = uat.polish(network, "tanh(x/4 + y)", points=64)
    assert polished.datasheet[1:4:2] == sheet[1:4:2]
    assert polished.predict(np.array([[0.0, 2.0]])).item() == pytest.approx(math.tanh(0.5))


def test_what_cannot_be_proved_is_refused():
    def wiggle(z):
        return jnp.sin(z)

    layers = constant().layers
    for network, target, message in [
        (constant(), np.sin, "not a formula"),
        (uat.Network(layers, "softmax"), "x", "activation softmax"),
        (uat.Network(layers, register(wiggle)), "x", "activation wiggle"),
        (constant(), "x*y", "does not match"),
        (constant(), "sqrt(x)", "not defined"),
        (np.sin, "x", "not an MLP"),
    ]:
        with pytest.raises(uat.UatError, match=message):
            uat.prove(network, target, domain=(-1, 1))
    with pytest.raises(uat.UatError, match="no domain"):
        uat.prove(constant(), "x")
