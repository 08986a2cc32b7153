"""`best` where a plain search is loose: sides, the maximum error, waves and the points."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import dblquad, quad
from scipy.optimize import linprog

import uat
from benchmarks.planted import planted
from uat.core.grid import Key
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.models.activations import register, traits
from uat.problems.build import problem_from_python
from uat.problems.problem import Samples
from uat.search.fitter import Fitter
from uat.search.minimax import exchange
from uat.search.neurons import flanks, subsets_summing_to
from uat.search.starts import candidate


def table(*target, **options):
    return uat.sweep(*target, report=False, **options).table


@pytest.mark.parametrize(
    ("sizes", "activation"),
    [
        ((2, 7), "relu"),
        pytest.param((4, 8), "leaky_relu", marks=pytest.mark.slow),
        pytest.param((3, 6), "softplus", marks=pytest.mark.slow),
        pytest.param((3, 2, 2), "relu", marks=pytest.mark.slow),
    ],
)
def test_a_planted_network_is_found_at_its_own_size(sizes, activation):
    target, options = planted(sizes, activation, 0), {"depth": len(sizes) - 1, "width": sizes[1]}
    found = table(target.predict, domain=[(-1, 1)] * sizes[0], activation=activation, **options)
    assert found["max_error"].item() < 1e-10


@pytest.mark.slow
def test_five_relus_in_two_layers_make_a_clipped_law():
    options = {"domain": (-4, 4), "activation": "relu", "depth": 2, "neurons": 5}
    assert table("clip(2*(y-clip(x/2,-1,1)),-1,1)", **options)["max_error"].item() < 1e-10


@pytest.mark.parametrize(
    ("activation", "slope"),
    [
        *{"relu": 1, "leaky_relu": 1.01, "softplus": 1, "gelu": 1, "swish": 1}.items(),
        *dict.fromkeys(["tanh", "elu", "relu2", "linear", "gaussian", jnp.abs], 0).items(),
        (lambda z: 3 * jnp.minimum(z, 0), 3),
    ],
)
def test_an_activation_has_sides_if_turning_it_adds_a_line(activation, slope):
    assert traits(register(activation)).turning_slope == pytest.approx(slope)


@pytest.mark.parametrize(("count", "size"), [(1, 2), (9, 1), (20, 2), (24, 8)])
def test_a_subset_with_a_given_sum_is_found(count, size):
    rng = np.random.default_rng(count)
    terms, chosen = rng.normal(size=(count, size)), rng.random(count) < 0.5
    np.testing.assert_array_equal(subsets_summing_to(chosen @ terms, terms)[0], chosen)


def test_a_sum_of_many_terms_is_nearly_met():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(60, 2))
    target = terms[::3].sum(axis=0)
    assert np.abs(subsets_summing_to(target, terms)[0] @ terms - target).max() < 0.01


def test_a_plane_reaches_its_least_maximum_error():
    # The closest line to exp on [0, 1] has the chord's slope, and the errors of a sum add up.
    slope = np.e - 1
    least = 2 * (1 - slope + slope * np.log(slope)) / 2
    found = table("exp(x)+exp(y)", domain=(0, 1), activation="linear", width=1, objective="max")
    assert least <= found["max_error"].item() * (1 + 1e-9) < 1.02 * least


@pytest.mark.slow
def test_no_linear_program_finds_a_better_output_layer_for_the_maximum_error():
    options = {"domain": (0, 1), "width": 9, "objective": "max", "effort": 0.3}
    results = uat.sweep("sqrt(1+x*y+z)", report=False, **options)
    kernel, bias = results.network().layers[0]
    x = np.clip(np.random.default_rng(0).uniform(-0.1, 1.1, (6000, 3)), 0, 1)
    basis = np.linalg.qr(np.c_[np.tanh(x @ kernel + bias), np.ones(len(x))])[0]
    y, ones = np.sqrt(1 + x[:, 0] * x[:, 1] + x[:, 2]), np.ones((len(x), 1))
    y = (y - basis @ (basis.T @ y)) / results.table["max_error"].item()
    limits = np.block([[basis, -ones], [-basis, -ones]]), np.r_[y, -y]
    assert 0.92 < linprog(np.eye(11)[-1], *limits, bounds=(None, None)).fun < 1.001


@pytest.mark.parametrize(("weight", "is_fitted"), [(1, True), (1e12, False)])
def test_an_error_that_is_the_weights_own_rounding_gets_no_minimax_fit(weight, is_fitted):
    job = Job(problem_from_python("tanh(x)"), Recipe(objective="max", scale_x="none"))
    [shift], [scale] = job.loss.y_scaling.shift, job.loss.y_scaling.scale
    # The target but for a hundred thousandth, and two neurons that cancel.
    hidden = np.array([[1.0, 3, 3]]), np.zeros(3)
    outer = np.array([[1 / scale], [weight], [-weight]]), np.array([1e-5 - shift / scale])
    fitter, start = Fitter(job, Key("tanh", 0, 3, 0)), candidate("growth", [hidden, outer])
    rng = np.random.default_rng(0)
    search = exchange(fitter, start._replace(fit=start.fit._replace(error=0)), (4, 16), rng)
    assert (next(search, None) is not None) == is_fitted


def test_a_sum_of_squares_takes_one_neuron_more_than_its_inputs():
    errors = table("x^2+y^2+z^2", width=[3, 4])["test_rmse"].tolist()
    assert errors[0] > 0.1 and errors[1] < 1e-6


def test_flanks_are_where_a_wave_crosses_its_middle():
    x = np.linspace(0.25, 3.25, 3001)[:, None]
    rising, falling = flanks(Samples(x, np.sin(2 * np.pi * x)))
    np.testing.assert_allclose([rising, falling], [[1, 2, 3], [0.5, 1.5, 2.5]], atol=1e-3)


@pytest.mark.slow
def test_a_wave_takes_little_more_than_a_neuron_for_each_period():
    assert table("sin(2*pi*x)", domain=(0, 12), width=16)["test_rmse"].item() < 0.01


def sampling(*target, **options):
    return Job(problem_from_python(*target, **options), Recipe()).sampling


def test_points_follow_the_size_unless_they_are_given():
    counts = [sampling("x*y").count(parameters, "tanh") for parameters in (10, 100, 1000)]
    assert counts[0] < 2048 < counts[2] and counts == sorted(counts)
    for options in {"points": 2048}, {"noise": 0.1}:
        assert sampling("x*y", **options).count(1000, "tanh") == 2048


@pytest.mark.parametrize("target", ["abs(x-0.1)", "x+exp(-1e6*(x-0.3)^2)", "sin(500*x)"])
def test_a_feature_that_few_points_could_miss_keeps_them_all(target):
    assert sampling("sin(5*x)").count(10, "tanh") < sampling(target).count(10, "tanh") == 1024


def test_crowded_points_still_measure_the_whole_domain_evenly():
    def mean_square(*target, **options):
        rule = sampling(*target, **options)
        (_, y), weights = rule.rows(rule.count(100, "tanh"), rule.crowding("tanh"))[0]
        return np.mean((y * weights) ** 2)

    line, _ = quad(lambda x: np.exp(2 * x), 0, 3)
    square, _ = dblquad(lambda x, y: np.exp(2 * x * y), 0, 1, 0, 1)
    assert mean_square("exp(x)", domain=(0, 3)) == pytest.approx(line / 3, rel=1e-3)
    assert mean_square("exp(x*y)", domain=(0, 1)) == pytest.approx(square, rel=1e-3)


@pytest.mark.slow
def test_in_many_inputs_a_curve_measures_the_neurons_and_not_the_points():
    row = table(
        "exp(-sum((xi-0.5)^2,12)/2)", domain=(0, 1), activation="relu", width=12, effort=0.2
    )
    assert row["points"].item() > 2048
    assert row["test_rmse"].item() < 1.1 * row["train_rmse"].item()


@pytest.mark.parametrize("target", ["abs(x)", "sin(x)", "x*y"])
@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_training_and_validation_points_both_cover_the_domain(target, activation):
    rule = sampling(target)
    for (x, _), _ in rule.rows(rule.count(20, activation), rule.crowding(activation)):
        assert x.min() < -0.99 and x.max() > 0.99 and abs(x.mean()) < 0.05
