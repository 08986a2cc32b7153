"""Gradients, equations and limits on the weights, with every kind of optimizer and model."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from commands import uat  # noqa: F401

from uat import UatError, load, polish, sweep
from uat.analysis.summary import summarise
from uat.problems.build import problem_from_python
from uat.problems.formulas.gradients import gradient_of
from uat.problems.formulas.vocabulary import FUNCTIONS

QUICK = {"points": 64, "report": False}
X = np.linspace(0, 1, 20_001)
WAYS = {
    "best": {"effort": 0.2},
    "best, two layers": {"effort": 0.1, "depth": 2, "width": 2},
    "lm, rbf": {"optimizer": "lm", "model": "rbf"},
    "lbfgs, siren": {"optimizer": "lbfgs", "model": "siren", "steps": 300},
    "adam, minibatches": {"optimizer": "adam", "batch_size": 32},
}
each_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def slope_of(network, x):
    module, variables = network.to_flax()
    with jax.enable_x64():
        slopes = jax.jit(jax.grad(lambda x: module.apply(variables, x[:, None]).sum()))
        return np.array(slopes(x))


def rms(values):
    return np.sqrt(np.mean(values**2))


def decay(u, p):
    """Its solution is 3 exp(-2x)."""
    return jnp.array([jax.jacfwd(u)(p)[0, 0] + 2 * u(p)[0], u(0.0)[0] - 3])


@pytest.mark.slow
@each_way
def test_h1_fits_and_reports_the_gradient(way):
    results = sweep("5*sin(3*x)", domain=(0, 1), objective="h1", **QUICK | {"width": 4} | way)
    network, [row] = results.network(), results.table.itertuples()
    assert row.gradient_rmse == pytest.approx(rms(slope_of(network, X) - 15 * np.cos(3 * X)), 0.01)
    assert row.test_rmse == pytest.approx(rms(network(X) - 5 * np.sin(3 * X)), 0.01)
    assert row.gradient_rmse < 0.5


def test_h1_minimises_the_sum_of_both_squared_errors():
    """The best line against x³ on [0, 2] follows from the normal equations."""
    options = {"activation": "linear", "optimizer": "lm", "width": 1, "report": False}
    network = sweep("x^3", domain=(0, 2), objective="h1", **options).network()
    slope = (1.2 + 4) / (1 / 3 + 1)  # (cov(x, x³) + mean(3x²)) / (var(x) + 1)
    assert network(np.array([0.0, 1.0])) == pytest.approx([2 - slope, 2], rel=2e-3)


@pytest.mark.slow
def test_h1_takes_a_function_of_jax_numpy_with_several_inputs_and_outputs():
    def pair(x, y):
        return jnp.sin(x) * y, 100 * jnp.exp(x - y)

    options = {"objective": "h1", "optimizer": "lm", "width": 4, "steps": 30} | QUICK
    tables = [sweep(it, **options).table for it in (pair, "sin(x)*y, 100*exp(x-y)")]
    assert tables[0]["gradient_rmse"].item() == pytest.approx(tables[1]["gradient_rmse"].item())
    assert tables[0]["gradient_rmse"].item() < 0.5


def test_a_polished_network_gains_in_its_gradient():
    network = sweep("exp(3*x)", optimizer="adam", steps=200, width=3, **QUICK).network()
    better = polish(network, "exp(3*x)", objective="h1", points=64)
    before, after = (rms(slope_of(it, X) - 3 * np.exp(3 * X)) for it in (network, better))
    assert after < before / 100


def test_every_function_of_a_formula_has_its_gradient():
    arguments = {1: "(0.3*x+0.41)", 2: "(x+0.2, 0.77-x/9)", 3: "(x, 0.2*x, 2*x)"}
    calls = [
        name + arguments[counts[0]].replace("0.41", "1.41" if "cosh" in name else "0.41")
        for name, (_, counts) in FUNCTIONS.items()
        if name not in ("j0", "j1")
    ]
    calls += ["x^2 if 0.1<x<=0.9 and not x==5 else -x", "x//0.7 + x%0.9", "(-x)^3"]
    function, x = (
        problem_from_python(", ".join(calls), domain=(0.15, 0.25)).function,
        X[:9, None] + 0.2,
    )
    differences = (function(x + 1e-6) - function(x - 1e-6)) / 2e-6
    np.testing.assert_allclose(gradient_of(function)(x), differences, atol=1e-7)


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        ((lambda x: np.sin(x),), {"objective": "h1"}, "jax.numpy"),
        (("j0(x)",), {"objective": "h1"}, "none for j0"),
        (("sqrt(x)",), {"objective": "h1", "domain": (0, 1)}, "not finite at"),
        ((X[::500], X[::500]), {"objective": "h1"}, "needs a function"),
        ((X[::500], X[::500]), {"residual": decay}, "needs a function"),
        (("x",), {"residual": decay, "objective": "h1"}, "takes the place"),
        (("x",), {"residual": lambda u: u}, "failed under JAX"),
        (("x",), {"residual": 3}, "not an equation"),
        (("x",), {"weight_limit": 0}, "above 0"),
    ],
)
def test_what_cannot_be_fitted_is_refused(target, options, cause):
    with pytest.raises(UatError, match=cause):
        sweep(*target, **options)


@pytest.mark.slow
@each_way
def test_an_equation_is_solved(way):
    results = sweep("3*exp(-2*x)", domain=(0, 1), residual=decay, **QUICK | {"width": 4} | way)
    network, [row] = results.network(), results.table.itertuples()
    assert row.test_rmse == pytest.approx(rms(network(X) - 3 * np.exp(-2 * X)), 0.01)
    assert row.test_rmse < (1e-5 if "effort" in way else 0.05)
    module, variables = network.to_flax()
    with jax.enable_x64():
        at = partial(decay, lambda p: module.apply(variables, jnp.reshape(p, (1, 1)))[0])
        residuals = jax.jit(jax.vmap(at))(results.curve().problem.val.x)
    assert row.val_residual == pytest.approx(rms(np.array(residuals)), rel=0.01)


def test_the_target_has_no_say_in_an_equations_solution():
    options = {"domain": (0, 1), "residual": decay, "width": "1..3", "effort": 0.2} | QUICK
    right, wrong = (sweep(it, **options) for it in ("3*exp(-2*x)", "70*x"))
    np.testing.assert_array_equal(right.network()(X), wrong.network()(X))
    assert wrong.table["val_residual"].is_monotonic_decreasing
    [section] = summarise(right).sections
    assert "baselines" not in [it.name for it in (*section.tables, *section.details)]


@pytest.mark.slow
def test_an_edited_equation_is_another_curve():
    def with_rate(rate):
        return lambda u, p: jnp.array([jax.jacfwd(u)(p)[0, 0] - rate * u(p)[0], u(0 * p)[0] - 1])

    options = {"optimizer": "lm", "width": 2, "domain": (0, 1), "out": "a"} | QUICK
    for rate in (1, 1, -1):
        results = sweep("exp(x)", residual=with_rate(rate), **options)
    ends = [results.network(curve=curve.id)([1.0])[0] for curve in results.curves]
    assert ends == pytest.approx([np.e, 1 / np.e], rel=1e-3)


@pytest.mark.slow
@each_way
def test_no_weight_is_over_its_limit(way):
    options = QUICK | {"width": 4, "domain": (2, 3)} | way
    free, limited = (sweep("9*tanh(20*x-50)", weight_limit=it, **options) for it in (None, 0.8))
    assert free.table["largest_weight"].item() > 0.8
    largest = max(np.abs(it).max() for it in limited.network().params.values())
    assert 0.7 < largest == limited.table["largest_weight"].item() <= 0.8


def test_a_limited_fit_is_the_best_within_its_limit():
    """Two weights of at most 2 give a slope of at most 4, and then the mean sets the offset."""
    options = {"activation": "linear", "width": 1, "domain": (-1, 1), "optimizer": "lm"} | QUICK
    network = sweep("10*x+1", weight_limit=2, **options).network()
    assert network(np.array([0.0, 1.0])) == pytest.approx([1, 5], rel=1e-3)


def test_best_is_not_held_back_from_a_limit():
    options = {"weight_limit": 3, "width": 2} | QUICK
    best, lm = (sweep("runge", optimizer=it, **options).table["val_rmse"] for it in ("best", "lm"))
    assert best.item() <= lm.item() * (1 + 1e-3)


@pytest.mark.slow
def test_limits_are_swept_and_hold_for_tables_and_tolerances(uat):  # noqa: F811
    words = "target=abs", "activation=relu", "tolerance=0.3", "width=1..3", "dataset.points=64"
    words += "weight_limit=0.5,3", "optimizer.effort=0.2", "wandb.mode=disabled"
    uat("sweep", *words, "out=a")
    table = load("a").table
    assert (table["largest_weight"] <= table["weight_limit"]).all()
    assert load("a").answers["verdict"].tolist() == ["not_reached", "proved"]
    rows = sweep(X[::500], np.sin(9 * X[::500]), width=3, folds=2, weight_limit=4, report=False)
    assert rows.table["largest_weight"].item() <= 4


def test_the_path_norm_is_the_sum_over_paths():
    results = sweep("x*y", optimizer="adam", steps=5, width=3, **QUICK)
    (w, b), (v, c) = results.network().layers
    paths = sum(abs(first * v[j, 0]) for j in range(3) for first in (*w[:, j], b[j])) + abs(c[0])
    assert results.table["path_norm"].item() == pytest.approx(paths)
