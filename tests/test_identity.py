"""Users' code is told apart by all that it does on a job, and trains as it stands."""

from pathlib import Path

import cloudpickle
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import uat
from uat.core.grid import Key
from uat.core.objectives import Objective, mean_square
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.jobs.trained import Parent, Trained
from uat.models import catalogue
from uat.models.base import Model
from uat.models.datasheet import Errors
from uat.problems.build import problem_from_python
from uat.results.batch_files import read_network, write_batch

PAIR = "sin(2*x), x^2"
QUICK = {"points": 20, "steps": 3, "width": 3, "report": False}


def job_id(optimizer="lm", **options):
    recipe = Recipe.from_options(optimizer, None, options)
    return Job(problem_from_python(PAIR, points=20), recipe).id


def freezing(layer):
    def labels(params):
        return {name: "still" if name == layer else "moves" for name in params}

    return optax.multi_transform({"still": optax.set_to_zero(), "moves": optax.sgd(0.1)}, labels)


def scaled_where(is_met, factor):
    """SGD, with another rate for the arrays of some shapes. `factor` is read late."""

    def scaled(updates, _):
        return jax.tree.map(lambda u: u * (factor[0] if is_met(u.shape) else 1), updates)

    return optax.chain(optax.stateless(scaled), optax.sgd(0.1))


def stack(middle, **last):
    return lambda width: nn.Sequential([nn.Dense(width), middle, nn.Dense(2, **last)])


def compiled_weights(n):
    weights = np.array([[1.0, n]])
    return jax.jit(lambda r: (weights * r**2).mean())


def with_slope(n):
    square = jax.custom_jvp(lambda r: r**2)
    square.defjvps(lambda dr, _, r: n * r * dr)
    return lambda r: square(r).mean()


def unequal(n):
    def model(hidden):
        assert hidden[0] == 3
        return nn.Sequential([nn.Dense(3), nn.Dense(hidden[1]), lambda z: n * z, nn.Dense(2)])

    return model


class ByRows:
    def __init__(self, rate):
        self.rate = rate

    def init(self, task, params):
        return ()

    def step(self, task, params, state):
        rate = self.rate if task.data.y.shape == (8, 2) else 0.0
        return jax.tree.map(lambda p: p * (1 - rate), params), state, False


EDITS = {
    "an output": lambda n: {
        "objective": lambda r: (r[:, 0] ** 2).sum() + n * (r[:, 1:] ** 2).sum()
    },
    "a row": lambda n: {
        "objective": lambda r: (r**2 * (1 + (np.arange(len(r)) == 9 + n))[:, None]).mean()
    },
    "an array within jit": lambda n: {"objective": compiled_weights(n)},
    "a derivative rule": lambda n: {"objective": with_slope(n)},
    "an error": lambda n: {
        "objective": Objective("mine", mean_square, lambda r: abs(r[:, n - 1]).max())
    },
    "a stiffness": lambda n: {"objective": Objective("mine", mean_square, stiffness=n)},
    "a deep layer": lambda n: {"optimizer": freezing(f"Dense_{2 + n}"), "depth": 4},
    "a model's layer": lambda n: {"optimizer": freezing(("output", "none")[n - 1]), "model": "rbf"},
    "wide layers": lambda n: {"optimizer": scaled_where(lambda shape: max(shape) > 50, [n])},
    "a random key": lambda n: {"optimizer": optax.noisy_sgd(0.1, key=jax.random.key(n))},
    "a minibatch": lambda n: {"optimizer": ByRows(n / 10), "batch_size": 8},
    "a wide model": lambda n: {"model": stack(lambda z: z * (n if z.shape[1] > 9 else 1))},
    "large inputs": lambda n: {"model": stack(lambda z: jnp.minimum(z, 1000 * n))},
    "a stopped gradient": lambda n: {"model": stack((lambda z: z, jax.lax.stop_gradient)[n - 1])},
    "a start": lambda n: {"model": stack(jnp.tanh, bias_init=nn.initializers.constant(n))},
    "unequal layers": lambda n: {"model": unequal(n), "layers": [3, "width"]},
}


@pytest.mark.slow
@pytest.mark.parametrize("edit", EDITS)
def test_code_that_differs_anywhere_on_the_job_has_another_id(edit):
    first, again, other = (job_id(**EDITS[edit](n)) for n in (1, 1, 2))
    assert first == again != other


@pytest.mark.slow
def test_code_need_only_work_on_the_job_and_a_clusters_task_finds_the_same_id():
    def apart(residual):
        u, v = residual.T
        return (u**2).mean() + abs(v).mean()

    mask = {"Dense_0": True, "Dense_1": False}
    frozen = optax.chain(optax.sgd(0.1), optax.masked(optax.set_to_zero(), mask))
    options = {"optimizer": frozen, "objective": apart, "out": "a", "scale_x": "none"}
    curve = uat.sweep(PAIR, **options, **QUICK).curve()
    assert uat.sweep(PAIR, **options, **QUICK | {"width": 5}).curve().id == curve.id
    start = uat.sweep(PAIR, optimizer=optax.set_to_zero(), scale_x="none", **QUICK).network().layers
    ended = uat.load("a").network(width=3).layers
    assert (ended[0][0] == start[0][0]).all() and (ended[1][0] != start[1][0]).all()
    recipe = Recipe.from_options(frozen, None, {"objective": apart, "scale_x": "none", "steps": 3})
    assert Job(curve.job.problem, cloudpickle.loads(cloudpickle.dumps(recipe))).id == curve.job.id


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["objective", "error", "optimizer", "model"])
def test_a_global_that_changes_between_sweeps_trains_the_new_code(kind):
    def code(n):
        """The last two read it at width 9 alone, where no fingerprint looks."""
        error = Objective("mine", mean_square, lambda r: (2 * n[0] - 3) * mean_square(r))
        return {
            "objective": {"objective": lambda r: n[0] * mean_square(r)},
            "error": {"objective": error, "patience": 9},
            "optimizer": {"optimizer": scaled_where(lambda shape: 9 in shape, n)},
            "model": {"model": stack(lambda z: jnp.tanh(z * (n[0] if z.shape[1] == 9 else 1)))},
        }[kind]

    def trained(options):
        options = QUICK | {"optimizer": "sgd", "width": 9} | options
        return uat.sweep(PAIR, **options).network()([0.3]).tolist()

    options = code(n := [1])
    before, n[0] = trained(options), 2
    assert before != trained(options) == trained(code([2]))


def test_a_folder_refuses_code_that_has_changed_at_one_width_alone():
    optimizer = scaled_where(lambda shape: 9 in shape, factor := [1])
    options = QUICK | {"optimizer": optimizer, "width": 9, "out": "a"}
    uat.sweep(PAIR, **options)
    factor[0] = 2
    with pytest.raises(uat.UatError, match="has changed for hidden layers of 9"):
        uat.sweep(PAIR, **options)


def test_code_that_fails_on_the_job_is_refused_before_anything_is_written():
    with pytest.raises(uat.UatError, match="failed under JAX"):
        uat.sweep(PAIR, objective=lambda r: r.reshape(3, 1).sum(), out="a", **QUICK)
    assert not Path("a").exists()


@pytest.mark.slow
def test_a_stored_network_gets_the_model_that_made_it_at_its_own_width(monkeypatch):
    models = [EDITS["a wide model"](n)["model"] for n in (1, 2)]
    options = QUICK | {"optimizer": "sgd", "width": 11, "out": "a"}
    expected = uat.sweep(PAIR, model=models[0], **options).network()([0.3])
    monkeypatch.setattr(catalogue, "_OWN", [])  # as in a new process
    assert (uat.load("a", models=models).network()([0.3]) == expected).all()


def test_a_model_that_release_0_2_stored_is_known_again():
    catalogue.offer(model := stack(jnp.sin))
    settings = {
        "model": "own",
        "depth": 1,
        "layers": None,
        "model.fingerprint": "9c490a21-684d4ba6",
    }
    found = catalogue.stored_model(settings, 1, 2)
    assert isinstance(found, Model) and found.factory is model


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", ["adam", "lm", "best"])
def test_a_scalar_parameter_trains_and_is_stored(optimizer):
    def model(width):
        return nn.Sequential([nn.Dense(width), nn.PReLU(), nn.Dense(1)])

    options = {"model": model, "optimizer": optimizer, "points": 32, "report": False}
    table = uat.sweep("abs(x)", width=2, seed=[0, 1], out="a", **options).table
    results = uat.load("a", models=[model])
    network, (x, y) = results.network(seed=1), results.curve().problem.test
    [slope] = [array for array in network.params.values() if array.shape == ()]
    assert abs(slope - 0.01) > 1e-3 and table["parameters"].tolist() == [8, 8]
    rmse = np.sqrt(np.mean((network.predict(x) - y) ** 2))
    assert rmse == pytest.approx(table["test_rmse"].iloc[1], abs=1e-12)
    module, variables = network.to_flax()
    with jax.enable_x64():
        np.testing.assert_allclose(module.apply(variables, x), network.predict(x), atol=1e-5)


def test_a_batch_holds_scalars_that_only_some_networks_have():
    params, path = {"slope": np.array(0.5), "bias": np.ones(1)}, Path("batch.npz").absolute()
    plain = Trained(
        Key("none", 0, 1, 0), params, (1,), "converged", 1, "lm", Errors(), np.ones((1, 3))
    )
    write_batch(path, [plain, plain._replace(parent=Parent((1,), params))], "cpu")
    first, second = (read_network(path, index, 1, 1) for index in range(2))
    assert first.parent is None and second.parent.params == first.params == params
    assert [array.shape for array in first.params.values()] == [(), (1,)]
