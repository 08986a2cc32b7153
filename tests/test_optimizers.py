"""Each optimizer against a naive version or SciPy, and the rules for stopping."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree
from scipy.optimize import least_squares

import uat
from uat.models.mlp_model import mlp
from uat.models.params import nested, pasted
from uat.models.traced import Function
from uat.solvers import JACOBIAN_POINTS
from uat.solvers.normal_equations import lower_gram
from uat.solvers.residuals import Autodiff, Points, Residual

RAW = {"scale_x": "none", "scale_y": "none", "dtype": "float64", "width": 3, "points": 50}


def sweep(target="sin(3*x)", domain=(-1, 1), **options):
    return uat.sweep(target, domain=domain, report=False, **options)


def flat(network):
    return np.concatenate([np.ravel(part) for layer in network.layers for part in layer])


def predict(p, x):
    w, b, v = np.split(p[:-1], 3)
    return np.tanh(np.outer(x, w) + b) @ v + p[-1]


def gradient(p, x, y):
    """Of the mean squared error, by complex steps."""
    steps = 1e-30j * np.eye(len(p))
    return np.array([np.mean((predict(p + step, x) - y) ** 2).imag / 1e-30 for step in steps])


@pytest.fixture
def start():
    """The initial weights and the data: a vanishing learning rate leaves them as they are."""
    results = sweep(optimizer="sgd", steps=1, lr=1e-300, **RAW)
    x, y = results.curve().problem.train
    return flat(results.network()), x[:, 0], y[:, 0]


def test_sgd_with_momentum_and_a_cosine_schedule(start):
    p, x, y = start
    velocity, steps = 0, 131  # not a whole number of periods
    for step in range(steps):
        velocity = 0.9 * velocity + gradient(p, x, y)
        p = p - 0.05 * (1 + np.cos(np.pi * step / steps)) / 2 * velocity
    results = sweep(optimizer="sgd", steps=steps, lr=0.05, momentum=0.9, schedule="cosine", **RAW)
    np.testing.assert_allclose(flat(results.network()), p, atol=1e-6)
    history = results.history()
    assert history["step"].iloc[[0, -1]].tolist() == [0, steps]
    assert history["train_rmse"].iloc[-1] == pytest.approx(results.table["train_rmse"].item())


def test_adam(start):
    p, x, y = start
    mean = square = 0
    for step in range(1, 132):
        g = gradient(p, x, y)
        mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g**2
        p = p - 0.01 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    results = sweep(optimizer="adam", steps=131, **RAW)
    np.testing.assert_allclose(flat(results.network()), p, atol=1e-9)


def test_an_epoch_visits_each_row_once_in_a_new_order():
    batches = []

    class Watcher:
        def init(self, task, params):
            return ()

        def step(self, task, params, state):
            jax.debug.callback(
                lambda x: batches.append(x[:, 0].tolist()), task.data.x, ordered=True
            )
            return params, state, False

    options = RAW | {"points": 10, "lanes": 1, "epochs": 2, "batch_size": 4}
    results = sweep(optimizer=Watcher(), **options)
    assert list(map(len, batches)) == [4, 4, 2] * 2
    first, second = ([x for batch in epoch for x in batch] for epoch in (batches[:3], batches[3:]))
    assert sorted(first) == sorted(second)
    # JAX may run the callback in another thread, and so in float32.
    assert sorted(first) == pytest.approx(results.curve().problem.train.x[:, 0])
    assert first != second


@pytest.mark.slow
@pytest.mark.parametrize(
    "given, options, plain",
    [
        ("adamw", {"weight_decay": 0.5}, optax.adamw(0.01, weight_decay=0.5)),
        ("lion", {}, optax.lion(0.001)),
        ("muon", {}, optax.contrib.muon(0.01)),
        (optax.novograd, {"lr": 0.02}, optax.novograd(0.02)),
        (CLIPPED := optax.chain(optax.clip_by_block_rms(0.01), optax.adamw(0.1)), {}, CLIPPED),
    ],
    ids=["adamw", "lion", "muon", "function", "chain"],
)
def test_optax_is_given_the_parameters_as_flax_holds_them(given, options, plain):
    options = {**RAW, **options, "depth": 2}
    start = sweep(optimizer="sgd", steps=1, lr=1e-300, **RAW, depth=2)
    (x, y), (module, variables) = start.curve().problem.train, start.network().to_flax()

    @jax.jit
    def step(params, state):
        slopes = jax.grad(lambda p: jnp.mean((module.apply({"params": p}, x) - y) ** 2))(params)
        updates, state = plain.update(slopes, state, params)
        return optax.apply_updates(params, updates), state

    with jax.enable_x64():
        params, state = variables["params"], plain.init(variables["params"])
        for _ in range(9):
            params, state = step(params, state)
    ours = sweep(optimizer=given, steps=9, **options).network().to_flax()[1]["params"]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-7), ours, params)


def test_then_goes_on_from_where_a_gradient_optimizer_ends():
    options = {"optimizer": "adam", "steps": 50, "width": 4, "points": 50, "dtype": "float64"}
    alone, results = sweep(**options), sweep(then="lm", **options)
    row, history = results.table.iloc[0], results.history().set_index("step")["train_rmse"]
    assert history[50] == pytest.approx(alone.table["train_rmse"].item())
    assert row["method"] == "adam+lm" and row["test_rmse"] < 1e-3 * history[50]


def test_an_edited_optimizer_is_a_new_curve():
    def clipped(limit):
        return optax.chain(optax.clip(limit), optax.sgd(0.1))

    for limit in (1.0, 1.0, 2.0):
        results = sweep(optimizer=clipped(limit), steps=2, out="a", **RAW)
    assert len(results.curves) == 2


@pytest.mark.parametrize(
    "options, message",
    [
        ({"optimizer": optax.adam(0.1), "lr": 0.1}, "no effect"),
        ({"optimizer": lambda rate: None}, "failed under JAX"),
        ({"optimizer": 3}, "not known"),
        ({"optimizer": "adam", "then": "sgd"}, "optimizer.then"),
        ({"objective": lambda residual: np.abs(residual).mean()}, "failed under JAX"),
    ],
)
def test_an_optimizer_or_objective_that_cannot_run_is_refused(options, message):
    with pytest.raises(uat.UatError, match=message):
        sweep(**options)


@pytest.mark.parametrize("optimizer", ["lm", "lbfgs", "best"])
def test_an_objective_of_ones_own_reaches_scipys_minimum(optimizer):
    x = np.linspace(0, 1, 60)
    y = 2 * x + np.random.default_rng(0).standard_cauchy(60) / 10
    y = (y - y.mean()) / y.std()  # an objective sees scaled residuals

    def soft_l1(residual):
        return jnp.sqrt(0.01 + residual**2).mean()

    oracle = least_squares(lambda p: p[0] * x + p[1] - y, [1, 0], loss="soft_l1", f_scale=0.1)
    options = {"activation": "linear", "width": 1, "val_fraction": 0, "test_fraction": 0}
    network = uat.sweep(
        x, y, optimizer=optimizer, objective=soft_l1, report=False, **options
    ).network()
    np.testing.assert_allclose(network([0, 1]), np.cumsum(oracle.x[::-1]), atol=1e-3)


def test_epochs_count_batches():
    results = sweep(optimizer="adam", epochs=7, batch_size=16, **RAW)
    assert results.table["steps"].item() == 7 * 4
    assert results.history()["step"].tolist() == list(range(0, 29, 4))


@pytest.mark.parametrize("optimizer, points", [("lm", 60), ("lm", 5000), ("lbfgs", 60)])
def test_second_order_methods_reach_scipys_minimum(optimizer, points):
    assert 60 < JACOBIAN_POINTS < 5000
    target = "tanh(4*x+2) - 2*tanh(3*x-1)"
    results = sweep(target, optimizer=optimizer, width=2, noise=0.01, points=points, seed="0..7")
    x, y = (column[:, 0] for column in results.curve().problem.train)
    truth = np.array([4.0, 3, 2, -1, 1, -2, 0])
    oracle = least_squares(lambda p: predict(p, x) - y, truth, method="lm", xtol=1e-15, ftol=1e-15)
    row = results.table.sort_values("train_rmse").iloc[0]  # a start may find another minimum
    assert row["train_rmse"] ** 2 == pytest.approx(2 * oracle.cost / points, rel=1e-9)
    assert row["status"] == "converged"


def test_lm_interpolates_with_more_parameters_than_points():
    table = sweep(optimizer="lm", width=8, depth=2, points=12).table
    assert table["train_rmse"].item() < 1e-12


def test_no_seed_starts_with_a_dead_relu():
    table = sweep("x+0.5", (0, 1), optimizer="lm", activation="relu", width=1, seed=range(20)).table
    assert (table["max_error"] < 1e-6).all()


@pytest.mark.parametrize("optimizer", ["lm", "adam"])
def test_the_max_objective_nears_the_minimax_line(optimizer):
    # The best line leaves 1/8 on x²; least squares leaves 1/6.
    options = {"activation": "linear", "width": 1, "points": 200, "objective": "max"}
    error = sweep("x^2", (0, 1), optimizer=optimizer, **options).table["max_error"].item()
    assert 1 / 8 <= error < 0.137


def test_a_goal_stops_at_the_first_step_that_meets_it():
    results = sweep("100*sin(3*x)", optimizer="adam", goal=50, width=[6, 8], points=50)
    assert (results.table["status"] == "converged").all()
    assert results.table["steps"].nunique() == 2
    for width in (6, 8):
        *_, before, last = results.history(width=width)["train_rmse"] ** 2
        assert last <= 50 < before


@pytest.mark.parametrize("steps, status", [(900, "early_stopped"), (4, "step_limit")])
def test_patience_restores_the_best_weights(steps, status):
    options = {"optimizer": "adam", "lr": 0.1, "patience": 5, "noise": 0.3, "seed": "0..3"}
    results = sweep(steps=steps, **options, **RAW)
    x, y = results.curve().problem.val
    assert set(results.table["status"]) == {status}
    last = [results.history(seed=seed)["val_rmse"].iloc[-1] for seed in range(4)]
    assert (results.table["val_rmse"] < 0.999 * np.array(last)).any()
    for row in results.table.itertuples():
        history = results.history(seed=row.seed)
        best = history.loc[history["val_rmse"].idxmin()]
        saved = np.sqrt(np.mean((results.network(seed=row.seed)(x) - y[:, 0]) ** 2))
        assert row.val_rmse == pytest.approx(saved) == best["val_rmse"]
        assert row.steps == min(best["step"] + 5, steps)


@pytest.mark.parametrize("inputs", [1, 3])
def test_the_closed_forms_equal_autodiff_of_the_flax_module(inputs):
    rng, model = np.random.default_rng(0), mlp("linear", "spread", 0.1)
    names, sizes = ("tanh", "softplus", "relu2", "gaussian"), (inputs, 6, 1)

    def padded():
        true = {path: rng.normal(size=s) for path, s in model.shapes((inputs, 4, 1)).items()}
        return nested(pasted(true, {path: np.zeros(s) for path, s in model.shapes(sizes).items()}))

    params, cotangent = padded(), rng.normal(size=(9, 1))
    points = Points(rng.normal(size=(9, inputs)), *rng.normal(size=(2, 9, 1)))

    @jax.jit
    def both(index, params, points, cotangent):
        function = model.function(sizes, names, index, jnp.array([4]))
        functions = function, Function(function.module, function.widths)
        fast, slow = (Residual(it).linearise(params, points) for it in functions)
        assert not isinstance(fast, Autodiff) and isinstance(slow, Autodiff)
        return [
            (it.value, ravel_pytree(it.pull_back(cotangent))[0], jnp.vstack(it.jacobian()))
            for it in (fast, slow)
        ]

    with jax.enable_x64():
        for index in range(len(names)):
            for fast, slow in zip(*both(index, params, points, cotangent), strict=True):
                np.testing.assert_allclose(fast, slow, atol=1e-12)


@pytest.mark.parametrize("lengths", [[1], [2], [10], [4, 4, 5], [1, 30]])
def test_a_gram_matrix_is_whole_below_its_diagonal(lengths):
    rng = np.random.default_rng(0)
    parts = [rng.normal(size=(length, 7)) for length in lengths]
    with jax.enable_x64():
        gram = np.asarray(jax.jit(lower_gram)(parts))
    whole = np.vstack(parts) @ np.vstack(parts).T
    np.testing.assert_allclose(np.tril(gram), np.tril(whole), atol=1e-12)
    assert np.count_nonzero(gram) <= 0.75 * gram.size + 1
