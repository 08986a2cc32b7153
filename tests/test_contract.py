"""What every model and every solver must do, over the table of both."""

from functools import partial
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from commands import times_trained
from jaxtyping import TypeCheckError
from scipy.interpolate import BSpline

import uat
from uat.core.objectives import MSE
from uat.core.presets import presets
from uat.jobs.recipe import Recipe
from uat.models import catalogue
from uat.models.catalogue import model_from, stored_model
from uat.models.initialisers import Extent
from uat.models.params import corner, flat, nested, pasted
from uat.solvers.base import Data, Task
from uat.solvers.residuals import Points, Residual
from uat.solvers.settings import OPTIMIZERS
from uat.views.folder import write_views


class Adaptive(nn.Module):
    """A user's module, with a trainable activation."""

    width: int
    outputs: int = 1

    @nn.compact
    def __call__(self, x):
        z = nn.Dense(self.width, bias_init=nn.initializers.normal(1))(x)
        blend = self.param("blend", nn.initializers.constant(0.5), (1, self.width))
        return nn.Dense(self.outputs)(blend * jnp.tanh(z) + (1 - blend) * jnp.sin(z))


LAYERED = [
    name for name in presets("model") if name != "random_features"
]  # which has its own tests
MODELS = {name: name for name in LAYERED} | {"own": Adaptive}
SOLVERS = {name: name for name in OPTIMIZERS if name != "best"} | {"own": optax.adabelief}
X = np.random.default_rng(0).uniform(-1.7, 1.7, (24, 2))
Y = np.c_[np.sin(X.sum(axis=1)), X[:, 0] * X[:, 1] / 2]
TRUE, PADDED = (2, 3, 2, 2), (2, 4, 5, 2)


def start(model):
    return model.start(TRUE, "tanh", Extent(X), np.random.default_rng(0))


def padded(model, params):
    return pasted(params, {path: np.zeros(s) for path, s in model.shapes(PADDED).items()})


def test_shapes_are_checked(checked_shapes):
    function = Recipe().model.function(TRUE, ("tanh",), 0, None)
    with pytest.raises(TypeCheckError, match="points inputs"):
        function.predict({}, jnp.zeros(3))


@pytest.mark.slow
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("model", MODELS)
def test_a_solver_lowers_the_loss_and_keeps_padding_at_zero(model, solver, checked_shapes):
    recipe = Recipe.from_options(SOLVERS[solver], None, {"model": MODELS[model]})
    model, optimizer = recipe.model, recipe.optimizer
    is_padded = model.is_masked and optimizer.ignores_padding
    params, sizes = (padded(model, start(model)), PADDED) if is_padded else (start(model), TRUE)

    @partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})  # it runs but once
    def run(params, data, widths):
        function, solver = model.function(sizes, ("tanh",), 0, widths), optimizer.solver()
        task = Task(Residual(function), data, MSE, jnp.float64(0.002), jnp.uint32(0), 12, -1.0)

        def step(carry, _):  # scan refuses any change of structure, shape or dtype
            return solver.step(task, *carry)[:2], task.loss(carry[0])

        (params, _), losses = jax.lax.scan(step, (params, solver.init(task, params)), length=12)
        return params, losses

    with jax.enable_x64():
        ended, losses = jax.device_get(
            run(nested(params), Data(*[Points(X, Y)] * 2), np.array(TRUE[1:-1]))
        )
    assert losses[-1] < losses[0]
    for path, shape in model.shapes(TRUE).items():
        array = np.array(flat(ended)[path])
        assert np.isfinite(array).all() and (array != params[path]).any()
        array[corner(shape)] = 0
        assert not array.any()


@pytest.mark.parametrize("model", LAYERED)
def test_a_mask_hides_whatever_the_padding_holds(model, checked_shapes):
    model = Recipe(model=model).model
    params, rng = start(model), np.random.default_rng(1)
    assert {path: array.shape for path, array in params.items()} == model.shapes(TRUE)
    noisy = pasted(params, {path: rng.normal(size=s) for path, s in model.shapes(PADDED).items()})

    def predict(sizes, params):
        function = model.function(sizes, ("sigmoid",), 0, jnp.array(TRUE[1:-1]))
        return jax.jit(function.predict)(nested(params), X)

    with jax.enable_x64():
        np.testing.assert_allclose(predict(PADDED, noisy), predict(TRUE, params), atol=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_best_trains_stores_resumes_and_draws_any_model(name):
    options = {"model": MODELS[name], "points": 48, "effort": 0.2, "out": "a", "report": False}
    uat.sweep("sin(2*x)", width=2, **options)
    before = times_trained("a")
    results = uat.sweep("sin(2*x)", width=[2, 3], **options)
    assert times_trained("a") == before + 1
    row, network = results.table.iloc[-1], uat.load("a").network(width=3)
    x = np.linspace(-1, 1, 2001)[:, None]
    assert np.abs(network.predict(x) - np.sin(2 * x)).max() == pytest.approx(
        row["max_error"], rel=0.02, abs=1e-11
    )
    assert row["max_error"] < 0.02 and (row["neurons"], row["parameters"]) == (
        3,
        network.parameters,
    )
    module, variables = network.to_flax()
    with jax.enable_x64():
        np.testing.assert_allclose(
            jax.jit(module.apply)(variables, x), network.predict(x), atol=1e-9
        )
    write_views(results, Path("a"), all_figures=name == "kan")
    assert "is not shown" not in Path("a/report.html").read_text()


def test_a_kan_that_was_stored_without_a_smoothness_has_plain_splines():
    stored = stored_model({"model": "kan", "model.intervals": 5, "model.reach": 2.0}, 1, 1)
    assert stored.module((1, 1, 1), ("none",)).smoothness == 1


def test_kan_edges_are_scipys_b_splines():
    model, x = model_from("kan", {"smoothness": 1}), np.linspace(-2, 2, 99)[:, None]
    inner, outer = np.random.default_rng(0).uniform(-1, 1, (2, 1, 1, 8))
    params = {path: np.zeros(shape) for path, shape in model.shapes((1, 1, 1)).items()}
    params |= {"Edges_0/splines": inner, "output/splines": outer}
    first, second = (BSpline(np.linspace(-4.4, 4.4, 12), c.ravel(), 3) for c in (inner, outer))
    with jax.enable_x64():
        y = model.module((1, 1, 1), ("none",)).apply({"params": nested(params)}, jnp.asarray(x))
    np.testing.assert_allclose(y, second(first(x)), atol=1e-12)


@pytest.mark.parametrize(
    "model, target",
    [("siren", "3*sin(2*x + 1)"), ("rbf", "2*exp(-9*(x - 0.3)^2)"), ("residual", "x + tanh(3*x)")],
)
def test_one_neuron_is_exact_on_its_own_kind(model, target):
    table = uat.sweep(target, model=model, width=1, points=48, report=False).table
    assert table["max_error"].item() < 1e-9


QUICK = {"optimizer": "sgd", "steps": 2, "width": 2, "points": 16, "out": "a", "report": False}


@pytest.mark.slow
def test_a_folder_holds_no_code_and_knows_the_model_when_it_is_passed_again(monkeypatch):
    expected = uat.sweep("sine", model=lambda width: Adaptive(width), **QUICK).network()([0.5])
    monkeypatch.setattr(catalogue, "_OWN", [])  # as in a new process
    with pytest.raises(uat.UatError, match="models="):
        uat.load("a", models=[lambda width: nn.Dense(1)]).network()([0.5])
    assert uat.load("a", models=[Adaptive]).network()([0.5]) == expected


def test_a_model_that_changes_behind_our_back_is_a_new_curve():
    omega = [1.0]

    def wave(width):
        return nn.Sequential([nn.Dense(width), lambda z: jnp.sin(omega[0] * z), nn.Dense(1)])

    first = uat.sweep("sine", model=wave, **QUICK).network()
    expected = first([0.5])
    omega[0] = 2.0
    assert len(uat.sweep("sine", model=wave, **QUICK).curves) == 2
    assert first([0.5]) == expected
    with pytest.raises(uat.UatError, match="has changed"):
        first.to_flax()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"model": "kna"}, "Did you mean kan"),
        ({"model": Adaptive(3)}, "function of the width"),
        ({"model": lambda width: nn.Dense(width)}, r"must give \(points, 1\)"),
        (
            {"model": lambda width: nn.Sequential([nn.BatchNorm(False), nn.Dense(1)])},
            "params alone",
        ),
        ({"model": Adaptive, "depth": 2}, "depth has no effect"),
        ({"model": "rbf", "init": "glorot"}, "init has no effect"),
        ({"model": "rbf", "omega": 3}, "omega is not an option"),
        ({"model": "kan", "intervals": 0}, "intervals"),
        ({"lanes": 0}, "or auto"),
    ],
)
def test_a_model_that_cannot_run_is_refused_before_anything_is_written(options, message):
    with pytest.raises(uat.UatError, match=message):
        uat.sweep("sine", **QUICK | options)
    assert not Path("a").exists()
