"""An activation is treated by what it computes, whatever it is called."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import uat
from uat.models.activations import BUILT_IN, CUSTOM, register, traits
from uat.models.traced import Switch
from uat.problems.domain import Domain
from uat.results.answers import has_relu_bound
from uat.verify.worst import sharp_bends

TRAITS = ("layout", "gain", "centre", "is_kinked", "is_broken_line", "has_slope")


def sweep(target="1/(1+16*x**2)", **options):
    return uat.sweep(target, domain=(-1, 1), points=128, report=False, **options)


def traits_of(activation):
    return tuple(getattr(traits(register(activation)), name) for name in TRAITS)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name, it in BUILT_IN.items() if it.is_elementwise and not it.starts]
)
def test_a_copy_has_the_traits_of_the_built_in(name):
    assert traits_of(lambda z: Switch((name,))(z)) == traits_of(name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        ("tanh", ("ridges", 1, 0, False, False, True)),
        ("sigmoid", ("ridges", 2, 0, False, False, True)),
        ("relu", ("hinges", 1, 0, True, True, True)),
        ("relu2", ("hinges", 1, 0, False, False, True)),
        ("linear", ("hinges", 1, 0, False, False, True)),
        ("elu", ("ramps", 1, 0, False, False, True)),
        ("softmax", ("bells", 1, 0, False, False, True)),
        (jnp.abs, ("hinges", 1, 0, True, True, True)),
        (lambda z: 1 + jnp.minimum(4 * z, z), ("hinges", -0.25, 0, True, True, True)),
        (lambda z: jnp.tanh(z - 5), ("ridges", 1, pytest.approx(5, 0.01), False, False, True)),
        (lambda z: jax.nn.softplus(z / 10), ("ramps", 20, 0, False, False, True)),
        (lambda z: jnp.cos(4 * z), ("waves", 0.25, 0, False, False, True)),
        (lambda z: z + jnp.sin(5 * z) ** 2 / 5, ("waves", 0.1, 0, False, False, True)),
        (lambda z: jnp.exp(-2 * z), ("growths", -0.5, 0, False, False, True)),
        (jnp.log1p, ("ridges", 1, 0, False, False, True)),
        (jnp.round, ("ridges", 1, 0, False, False, False)),
    ],
)
def test_traits_are_found_from_the_function(activation, expected):
    assert traits_of(activation) == expected


def test_a_namesake_keeps_its_own_traits():
    def relu(z):
        return jnp.sin(z)

    assert traits_of(relu) == traits_of("sin")


def test_traits_may_be_first_asked_for_in_a_trace():
    z = np.ones((1, 2), np.float32)
    np.testing.assert_allclose(jax.jit(Switch((register(lambda z: 3 * z),)))(z), 3 * z)


def test_a_function_that_was_not_passed_again_has_traits_once_it_is():
    key = register(jnp.cos)
    del CUSTOM[key]
    with pytest.raises(uat.UatError, match="Pass the same function again"):
        _ = traits(key).layout
    assert traits(register(jnp.cos)).layout == "waves"


def test_the_traits_of_built_ins_need_no_jax():
    code = (
        "import sys; from uat.models.activations import BUILT_IN;"
        f"[getattr(it, name) for it in BUILT_IN.values() for name in {TRAITS}];"
        "assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("optimizer", "width"), [("lm", 12), ("adam", 12), ("best", 3)])
def test_a_copy_gives_the_curve_of_the_built_in(optimizer, width):
    table = sweep(activation=["sin", lambda z: jnp.sin(z)], optimizer=optimizer, width=width).table
    built_in, copy = table["test_rmse"]
    assert copy == pytest.approx(built_in, rel=1e-3)


@pytest.mark.parametrize(
    "activation", [lambda z: z + jnp.sin(2 * z) ** 2 / 2, lambda z: jnp.tanh(30 * z - 90)]
)
def test_a_relative_of_a_built_in_gets_starts_that_suit_it(activation):
    assert sweep(activation=activation, optimizer="lm", width=24).table["test_rmse"].item() < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("activation", [jnp.abs, lambda z: 1 + jnp.minimum(4 * z, z)])
def test_any_broken_line_reaches_the_minimax_bound_for_a_parabola(activation):
    table = sweep("x^2", activation=activation, objective="max", width=5, steps=2).table
    assert table["max_error"].item() < 1.01 * (2 / 5) ** 2 / 8  # of five equal pieces


def step(z):
    return jnp.where(z > 0, 1.0, 0.0)


@pytest.mark.parametrize("optimizer", ["lm", "adam", "best"])
def test_a_step_is_not_said_to_have_converged(optimizer):
    table = sweep("x*y", activation=step, optimizer=optimizer, width="1..2", steps=20).table
    assert (table["status"] == "no_slope").all()


def test_an_exact_fit_has_converged_with_or_without_a_slope():
    assert sweep("2", activation=step, width=1).table["status"].item() == "converged"


def test_a_surrogate_gradient_is_a_slope():
    def straight_through(z):
        return jnp.tanh(z) + jax.lax.stop_gradient(step(z) - jnp.tanh(z))

    assert traits_of(straight_through)[:2] == ("ridges", 1)
    assert traits(register(straight_through)).has_slope


def test_lm_starts_ramps_as_steep_as_ridges():
    table = sweep("sin(20*x)", activation="gelu", optimizer="lm", width=32).table
    assert table["test_rmse"].item() < 1e-3


def test_the_bound_for_relus_is_not_claimed_for_a_namesake():
    def relu(z):
        return jnp.tanh(z)

    results = sweep("x^2", activation=["relu", relu], optimizer="lm", width=1, steps=2)
    assert list(map(has_relu_bound, results.curves)) == [True, False]


def test_the_worst_point_is_sought_where_a_steep_activation_bends():
    layers = [(np.ones((1, 1)), np.array([-0.3])), (np.ones((1, 1)), np.zeros(1))]
    network = uat.Network(layers, register(lambda z: jnp.exp(-((1000 * z) ** 2))))
    assert network(sharp_bends(network, Domain([(0.0, 1.0)]))).max() == pytest.approx(1)


def test_an_edit_to_a_surrogate_gradient_is_another_activation():
    def with_width(width):
        def spike(z):
            smooth = jnp.tanh(z / width)
            return smooth - jax.lax.stop_gradient(smooth) + jnp.sign(z)

        return spike

    assert register(with_width(1)) == register(with_width(1)) != register(with_width(2))
