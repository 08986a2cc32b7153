"""`best` on problems whose right answer is known."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, takewhile

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import least_squares

import uat
from uat.core.grid import Key
from uat.exports.network import Network
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.jobs.trained import Trained
from uat.models.activations import BUILT_IN, register
from uat.models.params import layers_of, params_of
from uat.problems.build import problem_from_python
from uat.problems.problem import Samples
from uat.search import broken_lines
from uat.search.deeper import deepened
from uat.search.neurons import layer_values, without_weakest
from uat.search.shapes import blocks_through, ladder, roomy
from uat.search.starts import widened


def sweep(*target, **options):
    return uat.sweep(*target, report=False, **options)


def max_error(*target, **options):
    return sweep(*target, **options).table["max_error"].item()


def test_a_long_domain_is_as_easy_as_a_short_one():
    results = sweep("sin(2*pi*x/250)", domain=(0, 1000), points=128, width=12)
    x = np.linspace(0, 1000, 777)
    assert np.abs(results.network()(x) - np.sin(2 * np.pi * x / 250)).max() < 1e-2


def test_errors_are_in_the_users_units():
    results = sweep("x^4", domain=(-100, 100), width=[2, 6])
    x = np.linspace(-100, 100, 100_001)
    coarse, fine = (np.abs(results.network(width=it)(x) - x**4).max() for it in (2, 6))
    reported = results.table.set_index("width")["max_error"]
    assert reported[2] == pytest.approx(coarse, rel=1e-4)
    # This one is rounding, of which the search can find more than any grid.
    assert fine / 1.05 < reported[6] < 1


@pytest.mark.parametrize("size", [1e-8, 1, 1e8])
def test_the_size_of_the_target_does_not_matter(size):
    assert max_error(lambda x: size * np.sin(2 * np.pi * x), domain=(0, 1), width=5) < 1e-3 * size


def test_one_neuron_is_recovered_to_double_precision():
    sweep("tanh(pi*x+1/3)", domain=(-1, 1), width=1, out="one")
    x = np.linspace(-1, 1, 3001)
    assert np.abs(uat.load("one").network()(x) - np.tanh(np.pi * x + 1 / 3)).max() < 1e-12


@pytest.mark.slow
def test_relus_reach_the_minimax_bound_for_a_parabola():
    # 17 equal pieces of length h leave h²/8.
    options = {"activation": "relu", "objective": "max", "points": 128, "effort": 0.3}
    error = max_error("x^2", domain=(-10, 10), width=16, **options)
    assert (20 / 17) ** 2 / 8 <= error < 0.19


def test_a_constant_is_fitted_exactly():
    table = sweep("3", domain=(0, 1), width="1..3").table
    assert (table["max_error"] < 1e-14).all()
    assert (table["status"] == "converged").all()


def test_more_parameters_than_points_give_finite_results():
    table = sweep("sin(2*pi*x)", domain=(0, 1), points=20, width=16).table
    assert table["max_error"].item() < 1e-3


@pytest.mark.parametrize("shape", [(77,), (77, 1)])
def test_a_line_is_fitted_whatever_the_shape_of_y(shape):
    x = np.linspace(-1, 1, 77)
    table = sweep(x, x.reshape(shape), width=1, activation="linear", folds=0).table
    assert table["test_rmse"].item() ** 2 < 1e-10


def test_squared_relus_beat_the_orthogonal_greedy_algorithm():
    # Siegel et al. (2023), Table 1, divided by √2.
    table = sweep("cos(pi*x)", domain=(-1, 1), points=256, width=16, activation="relu2").table
    assert table["test_rmse"].item() < 5.56e-4


def test_a_noisy_sum_of_exponentials_reaches_scipys_optimum():
    def model(p, x):
        return p[0] + p[1] * np.exp(-p[3] * x) + p[2] * np.exp(-p[4] * x)

    truth, x = [0.4, 2.0, -1.5, 0.012, 0.025], np.linspace(0, 320, 41)
    y = model(truth, x) + np.random.default_rng(0).normal(0, 1e-3, len(x))
    oracle = least_squares(lambda p: model(p, x) - y, truth, xtol=1e-15, ftol=1e-15, gtol=1e-15)
    results = sweep(x, y, width=2, activation="exponential", val_fraction=0, test_fraction=0)
    assert ((results.network()(x) - y) ** 2).sum() == pytest.approx(2 * oracle.cost, rel=1e-9)


def test_noise_is_not_interpolated():
    table = sweep("x^2", domain=(-1, 1), points=100, noise=0.1, width="2..16").table
    assert (table["test_rmse"] < 0.05).all()  # against the clean target; interpolation gives 0.1


@pytest.mark.parametrize("objective, column", [("mse", "val_rmse"), ("max", "max_error")])
def test_the_error_that_chooses_never_rises_along_the_ladder(objective, column):
    table = sweep(
        "sign(x-0.3)+x^2", domain=(-1, 1), points=128, width="1..8", objective=objective
    ).table
    assert table[column].is_monotonic_decreasing


def test_the_max_objective_trades_mean_error_for_maximum_error():
    mse, minimax = (
        sweep("abs(x)", domain=(-1, 1), width=4, objective=objective).table.iloc[0]
        for objective in ("mse", "max")
    )
    assert minimax["max_error"] < 0.6 * mse["max_error"]
    assert mse["test_rmse"] < minimax["test_rmse"]


@pytest.mark.slow
def test_twelve_neurons_suffice_for_the_compositional_sine():
    assert sweep(width="1..12", tolerance=1e-2).table["max_error"].iloc[-1] < 1e-2


@pytest.mark.parametrize("objective", ["mse", "max"])
def test_a_result_does_not_depend_on_the_request(objective):
    options = {"domain": (0, 3), "points": 128, "objective": objective, "effort": 0.3}
    alone = sweep("exp(-x)*cos(9*x)", width=6, **options)
    sweep("exp(-x)*cos(9*x)", width=5, seed=[0, 1], out="grown", **options)  # within two descents
    extended = sweep("exp(-x)*cos(9*x)", width="3..6", seed=[0, 1], out="grown", **options)
    assert alone.table["width"].tolist() == [6]
    for mine, theirs in zip(
        alone.network().layers, extended.network(width=6, seed=0).layers, strict=True
    ):
        np.testing.assert_array_equal(mine[0], theirs[0])


def test_the_ladder_has_every_width_to_100_and_few_above():
    rungs = list(takewhile(lambda rung: rung <= 1000, ladder()))
    assert rungs[:100] == list(range(1, 101))
    assert all(1.1 < wider / width < 1.5 for width, wider in pairwise(rungs[99:]))


@pytest.mark.parametrize("width", [1, 4, 13, 60, 500])
def test_a_descent_serves_every_width_that_it_passes(width):
    blocks = {block for each in range(1, width + 1) for block in blocks_through(each)}
    assert sum(width in block for block in blocks) == 1
    assert set(blocks_through(width)) == {it for it in blocks if roomy(it[-1]) >= width}


@pytest.mark.parametrize("target", ["x", "x+5", "x-5", "-exp(x)"])
def test_a_targets_spread_is_its_standard_deviation(target):
    problem = problem_from_python(target, domain=(-1, 1))
    assert Job(problem, Recipe()).loss.spread == pytest.approx(problem.train.y.std())


def test_a_tolerance_stops_at_the_first_width_that_meets_it():
    results = sweep("sin(2*pi*x)", domain=(0, 1), width="1..99", tolerance=1e-3)
    errors = results.table["max_error"].tolist()
    assert errors[-1] <= 1e-3 < errors[-2]
    assert results.pending == 0


def test_several_inputs_and_outputs():
    def teacher(x, y):
        first, second = np.tanh(2 * x - y + 0.3), np.tanh(x + 3 * y - 1)
        return first + second, 100 * (first - second)

    assert max_error(teacher, domain=[(-1, 1), (0, 1)], points=300, width=2) < 1e-9


@pytest.mark.slow
def test_a_deep_network_is_found_by_restarts_and_growth():
    table = sweep("tanh(3*tanh(2*x)+1)", domain=(-1, 1), points=100, depth=2, width="1..2").table
    assert (table["max_error"] < 1e-9).all()


@pytest.mark.parametrize("activation", BUILT_IN)
@pytest.mark.parametrize("depth", [1, 2])
def test_silent_neurons_change_nothing(activation, depth):
    rng, sizes = np.random.default_rng(0), (2, *[3] * depth, 2)
    shapes = list(pairwise(sizes))
    layers = [(rng.normal(size=shape) / 2, rng.normal(size=shape[1]) / 2) for shape in shapes]
    wider = Network(widened(layers, (2, *[5] * depth, 2), activation), activation)
    x = rng.normal(size=(50, 2))
    assert wider.neurons == 5 * depth
    np.testing.assert_allclose(wider(x), Network(layers, activation)(x), rtol=1e-12)


def test_segmentation_finds_the_kinks_of_a_broken_line():
    x = np.linspace(0, 1, 501)
    y = np.interp(x, [0, 0.2, 0.5, 0.9, 1], [0, 1, -1, 0, 3])
    found = broken_lines.Segmentation(Samples(x[:, None], y[:, None])).knots(3)
    np.testing.assert_allclose(found, [0.2, 0.5, 0.9], atol=2.1e-3)


def test_segmentation_gives_the_same_knots_to_searches_side_by_side():
    x = np.linspace(0, 1, 600)[:, None]
    alone, shared = (broken_lines.Segmentation(Samples(x, np.sin(9 * x**2))) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(shared.knots, [40] * 4):
            np.testing.assert_array_equal(found, alone.knots(40))


@pytest.mark.parametrize("activation, leak", [("relu", 0), ("leaky_relu", 0.01)])
def test_neurons_are_turned_so_that_none_is_spent_on_the_trend(activation, leak):
    rng, x = np.random.default_rng(1), np.linspace(-1, 1, 400)[:, None]
    places, signs = np.linspace(-0.8, 0.8, 7), rng.choice([-1.0, 1.0], 7)
    y = BUILT_IN[activation](signs * (x - places)) @ rng.normal(size=(7, 1))
    hidden = broken_lines.oriented(places, Samples(x, y), leak)
    np.testing.assert_array_equal(hidden[0], signs)


def test_projection_reaches_scipys_minimum_with_several_inputs_and_outputs():
    rng = np.random.default_rng(0)
    x, truth = rng.normal(size=(80, 2)), rng.normal(size=12)

    def model(p):
        return np.tanh(x @ p[:4].reshape(2, 2) + p[4:6]) @ p[6:10].reshape(2, 2) + p[10:]

    y = model(truth) + rng.normal(0, 0.01, (80, 2))
    exact = {"xtol": 1e-15, "ftol": 1e-15}
    oracle = least_squares(lambda p: ((model(p) - y) / y.std(axis=0)).ravel(), truth, **exact)
    table = sweep(x, y, width=2, val_fraction=0, test_fraction=0).table
    assert table["train_rmse"].item() ** 2 == pytest.approx(2 * oracle.cost / y.size, rel=1e-7)


def test_many_rows_are_explored_on_a_sample_and_finished_on_all():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 12_000)
    results = sweep(
        x, 2 * x + rng.normal(size=len(x)), width=1, activation="linear", val_fraction=0
    )
    x, y = results.curve().problem.train
    line = np.polynomial.Polynomial.fit(x[:, 0], y[:, 0], 1)
    np.testing.assert_allclose(results.network()([-1, 1]), line(np.array([-1, 1])), atol=1e-6)


@pytest.mark.parametrize("target", ["sqrt(x)", "sqrt(1-x)"])
def test_a_tolerance_holds_beside_a_singular_end(target):
    results = sweep(target, domain=(0, 1), width="1..16", tolerance=3e-3)
    near = np.r_[0, np.geomspace(1e-16, 1, 100_000)]
    x = near if target == "sqrt(x)" else 1 - near
    network = results.network(width=results.answers["width"].item())
    assert np.abs(network(x) - np.sqrt(near)).max() <= 3e-3


def test_under_one_tolerance_a_tiny_output_does_not_take_neurons_from_a_large_one():
    def target(x):
        return np.c_[np.sin(x), 1e-6 * np.sin(40 * x)]

    table = sweep(target, domain=(0, 6), points=128, width=4, tolerance=1e-9).table
    assert table["test_rmse"].item() < 5e-6


def test_an_offset_is_no_floor_in_float32():
    results = sweep("sin(x)+1e5", domain=(0, 6), points=128, width=4, dtype="float32")
    x, y = results.curves[0].problem.test
    assert np.sqrt(np.mean((results.network().predict(x) - y) ** 2)) < 1e-3
    # In float32 itself, the bias and the sum each round by up to half of this.
    spacing = np.spacing(np.float32(1e5))
    assert spacing / 12**0.5 < 1.02 * results.table["test_rmse"].item() < spacing * 0.6


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 8, 9])
def test_a_small_noisy_table_is_not_fitted_with_wild_swings(seed):
    rng, everywhere = np.random.default_rng(seed), np.linspace(-1, 1, 999)
    x = rng.uniform(-1, 1, 128)
    network = sweep(x, x**2 + 0.1 * rng.normal(size=128), width=16).network()
    assert np.sqrt(np.mean((network(everywhere) - everywhere**2) ** 2)) < 0.1  # the noise


@pytest.mark.parametrize("activation, outputs", [*((name, 1) for name in BUILT_IN), ("elu", 2)])
def test_a_layer_of_a_few_neurons_passes_the_output_on(activation, outputs):
    rng = np.random.default_rng(0)
    job = Job(
        problem_from_python(", ".join("x" * outputs), domain=(0, 1), points=64), Recipe(depth=2)
    )
    layers = [
        (rng.normal(size=shape), rng.normal(size=shape[1])) for shape in ((1, 3), (3, outputs))
    ]
    key = Key(activation, 0.0, 8, 0)
    shallow = Trained(key, params_of(layers), (3,), "", 0, "", None, None)
    hidden, params = deepened(job, key, shallow)
    x = job.data.rows[1].x
    before, after = (Network(it, activation)(x) for it in (layers, layers_of(params)))
    assert len(hidden) == 2 and 3 in hidden and max(hidden) <= 8
    assert np.abs(after - before).max() < 1e-11 * np.abs(before).max()


def deepened_at_random(activation, sizes, budget, axis="width"):
    """The new hidden layers, and by how much of its size an output changes at most."""
    rng, (inputs, *hidden, outputs) = np.random.default_rng(1), sizes
    problem = problem_from_python(
        lambda *x: (sum(x),) * outputs, domain=[(0, 1)] * inputs, points=64
    )
    job = Job(problem, Recipe(depth=len(hidden) + 1, axis=axis))
    layers = [(rng.normal(size=it) / 2, rng.normal(size=it[1]) / 2) for it in pairwise(sizes)]
    layers[-1] = tuple(array * 1e-4 ** np.arange(outputs) for array in layers[-1])
    key = Key(register(activation), 0.0, budget, 0)
    shallow = Trained(key, params_of(layers), tuple(hidden), "", 0, "", None, None)
    if (found := deepened(job, key, shallow)) is None:
        return None
    x = job.data.rows[1].x
    before, after = (Network(it, key.activation)(x) for it in (layers, layers_of(found[1])))
    assert job.shapes.budget_of(found[0]) <= budget
    return found[0], (np.abs(after - before).max(axis=0) / np.abs(before).max(axis=0)).max()


@pytest.mark.parametrize("activation", [*BUILT_IN, lambda z: jnp.tanh(40 * z), jnp.cos, jnp.sign])
@pytest.mark.parametrize("sizes", [(1, 2, 4), (4, 2, 3), (3, 3, 3, 5)])
def test_a_layer_no_wider_than_the_others_passes_on_any_number_of_outputs(activation, sizes):
    hidden, change = deepened_at_random(activation, sizes, sizes[1])
    assert len(hidden) == len(sizes) - 1 and change < 2e-7


@pytest.mark.parametrize(
    ("sizes", "axis", "budget", "hidden"),
    [
        ((1, 5, 3), "neurons", 6, (1, 5)),
        ((4, 5, 2), "neurons", 7, (5, 2)),
        ((4, 2, 6, 3), "neurons", 10, (2, 2, 6)),
        ((1, 5, 3), "parameters", 30, (1, 5)),
    ],
)
def test_the_new_layer_goes_where_it_costs_least_and_is_never_too_narrow(
    sizes, axis, budget, hidden
):
    found, change = deepened_at_random("tanh", sizes, budget, axis)
    assert found == hidden and change < 1e-9
    assert deepened_at_random("tanh", sizes, budget - 1, axis) is None


def test_a_layer_that_cannot_pass_a_value_on_is_not_offered():
    assert deepened_at_random("softmax", (1, 3, 1), 4, "neurons") is None  # one neuron is constant


@pytest.mark.parametrize(("axis", "shallow", "deep"), [("width", 2, 2), ("neurons", 3, 5)])
def test_a_layer_more_is_never_worse_with_several_outputs(axis, shallow, deep):
    def target(x, y):
        return np.exp(x - y), 1 / (2 + x + y), x * y, x + y**2

    options = {"domain": [(0, 1)] * 2, "points": 64, "effort": 0.1, "steps": 3, "out": "both"}
    errors = [
        sweep(target, depth=depth, **{axis: size}, **options).curve(depth=depth).table["val_rmse"]
        for depth, size in ((1, shallow), (2, deep))
    ]
    assert errors[1].item() <= errors[0].item() * (1 + 1e-6)


def test_a_layer_more_costs_only_its_own_parameters_between_two_rungs():
    options = {"domain": (0, 1), "points": 64, "effort": 0.1, "out": "both"}
    errors = [
        sweep("cos(4*x), x^3, sqrt(1+x)", depth=depth, parameters=budget, **options)
        .curve(depth=depth)
        .table["val_rmse"]
        .item()
        for depth, budget in ((1, 18), (2, 20), (3, 22))  # 3 neurons, and then 1-3 and 1-1-3
    ]
    assert max(errors) <= errors[0] * (1 + 1e-6)


@pytest.mark.parametrize("layer", [0, 1])
def test_a_neuron_that_another_repeats_is_dropped_at_no_cost(layer):
    rng, shapes = np.random.default_rng(0), list(pairwise((2, 4, 4, 1)))
    layers = [(rng.normal(size=shape), rng.normal(size=shape[1])) for shape in shapes]
    for array in layers[layer]:
        array[..., 3] = -array[..., 1]
    x = rng.normal(size=(100, 2))
    values = list(layer_values(layers, "tanh", x))[layer]
    [smaller] = without_weakest(layers, layer, values, ridge=0, count=1)
    assert Network(smaller, "tanh").neurons == 7
    np.testing.assert_allclose(Network(smaller, "tanh")(x), Network(layers, "tanh")(x), atol=1e-9)


def test_a_layer_more_is_never_worse_and_adds_no_curve():
    options = {"domain": (0, 1), "points": 100, "width": "1..3", "effort": 0.1, "out": "both"}
    deep = sweep("1/(x+0.1)", depth=2, **options)
    assert len(deep.curves) == 1 and not deep.pending
    errors = sweep("1/(x+0.1)", **options).table.pivot(index="width", columns="depth")["val_rmse"]
    assert (errors[2] <= 1.01 * errors[1]).all()


@pytest.mark.slow
def test_best_chooses_the_layers_within_a_budget_whatever_the_request():
    options = {"domain": (-1, 1), "points": 100, "depth": 2}
    target = "tanh(tanh(4*x+2) - tanh(5*x) + tanh(4*x-2))"
    [row] = sweep(target, neurons=4, **options).table.itertuples()
    assert row.hidden == "3-1" and row.max_error < 1e-10
    sweep(target, neurons=3, out="grown", **options)
    resumed = sweep(target, neurons="2..5", out="grown", **options).table.set_index("budget")
    assert resumed.loc[4, "test_rmse"] == row.test_rmse
