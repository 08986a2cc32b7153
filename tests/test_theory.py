from itertools import combinations_with_replacement, pairwise, product

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import make_lsq_spline
from scipy.optimize import linprog

from uat import UatError
from uat.exports.network import Network
from uat.models.scaling import Scaling
from uat.problems.build import problem_from_python
from uat.problems.problem import Problem, Samples
from uat.theory import baselines
from uat.theory import constructions as build
from uat.theory.continuity import bins_for_tolerance, histogram_bound, modulus_of_continuity
from uat.theory.lower_bound import fewest_relu_neurons

X = np.linspace(0, 1, 4001)
SQUARE = np.stack(np.meshgrid(X[::25], X[::25]), axis=-1).reshape(-1, 2)
STEP_ACTIVATIONS = ["sigmoid", "tanh", "relu"]


def wave(x):
    return np.sin(2 * np.pi * x) + 2


def saddle(x, y):
    return 3 + np.sin(3 * x) * y


def max_error(network, function):
    return np.abs(network(X) - function(X)).max()


@pytest.mark.parametrize("activation", STEP_ACTIVATIONS)
def test_a_step_and_a_bin_are_exact_away_from_their_edges(activation):
    step = build.step(0.3, 1000, activation)
    assert step([0, 0.27, 0.3, 0.33, 1]) == pytest.approx([0, 0, 0.5, 1, 1], abs=1e-12)
    one = build.one_bin((0.3, 0.6), -2, 1000, activation)
    assert one([0, 0.27, 0.33, 0.57, 0.63]) == pytest.approx([0, 0, -2, -2, 0], abs=1e-12)
    assert (step.neurons, one.neurons) == ((2, 4) if activation == "relu" else (1, 2))


@pytest.mark.parametrize("activation", STEP_ACTIVATIONS)
@pytest.mark.parametrize("bins", [5, 32, 200])
def test_a_histogram_meets_its_bound_and_not_by_much(activation, bins):
    bound = 2 * np.sin(np.pi / bins / 2)  # the sine's modulus over half a bin
    assert histogram_bound(wave, (0, 1), bins) == pytest.approx(bound, rel=1e-5)
    assert 0.8 * bound < max_error(build.histogram(wave, (0, 1), bins, activation), wave) <= bound


def test_steps_on_the_ends_of_the_domain_give_half_height():
    ends = build.histogram(np.ones_like, (0, 1), 5, overhang=False)([0, 1])
    assert ends == pytest.approx([0.5, 0.5])
    assert build.histogram(np.ones_like, (0, 1), 5)([0, 1]) == pytest.approx([1, 1])


def test_the_modulus_counts_bins():
    assert modulus_of_continuity(np.sqrt, (0, 1), 0.01) == pytest.approx(0.1)
    assert bins_for_tolerance(lambda x: 3 * x, (0, 2), 0.007) == 429  # 3 · 2 / (2 · 0.007) = 428.6
    assert bins_for_tolerance(np.sqrt, (0, 1), 0.03) == 556  # 1 / (2 · 0.03²) = 555.6
    assert bins_for_tolerance(np.zeros_like, (0, 1), 0.03) == 1
    with pytest.raises(UatError, match="jumps"):
        bins_for_tolerance(np.sign, (-1, 1), 0.1)


def test_a_tower_stands_on_its_rectangle_alone():
    tower = build.tower((0.2, 0.5), (0.4, 0.9), 3, 1000)
    points = [[0.3, 0.5], [0.3, 0.1], [0.7, 0.5], [0.1, 0.95]]
    assert tower(points) == pytest.approx([3, 0, 0, 0], abs=1e-9)


@pytest.mark.parametrize("cells", [4, 16])
def test_towers_meet_their_bound_at_corners_too(cells):
    bound = (3 + 1) / cells / 2  # the slopes in x and y, times half a cell
    error = build.towers(saddle, ((0, 1), (0, 1)), cells)(SQUARE) - saddle(*SQUARE.T)
    assert bound / 3 < np.abs(error).max() <= bound


def test_towers_overshoot_at_a_corner_by_three_times_the_modulus_at_most():
    square, near = ((-1, 1), (-1, 1)), (SQUARE - 0.5) / 5
    error = np.abs(build.towers(np.multiply, square, 2)(near) - near.prod(axis=1)).max()
    assert 0.25 < error <= 3 * 0.25  # each of the four heights is 0.25 from the corner's value


@pytest.mark.parametrize("neurons", [1, 10, 100])
def test_relu_interpolation_of_a_parabola_attains_its_bound(neurons):
    network = build.relu_interpolation(np.square, (0, 1), neurons)
    assert network.neurons == neurons
    assert max_error(network, np.square) == pytest.approx(2 / neurons**2 / 8)


@pytest.mark.parametrize("depth", range(1, 11))
def test_yarotskys_network_has_its_known_error(depth):
    network, x = build.yarotsky_square(depth), np.linspace(0, 1, 2**12 + 1)
    assert network.neurons == 3 * depth - 1
    assert np.abs(network(x) - x**2).max() == pytest.approx(2.0 ** (-2 * depth - 2))


def random_network(sizes, seed, output="linear"):
    rng = np.random.default_rng(seed)
    shapes = pairwise(sizes)
    layers = [(rng.normal(size=shape), rng.normal(size=shape[1])) for shape in shapes]
    x, y = (Scaling(rng.normal(size=n), rng.uniform(1, 2, n)) for n in (sizes[0], sizes[-1]))
    return Network(layers, "tanh", output, x, y)


@pytest.mark.parametrize("output", ["linear", "sigmoid"])
def test_composition_is_exact_and_adds_no_neuron(output):
    inner, outer = random_network((1, 3, 2), 0), random_network((2, 4, 5, 1), 1, output)
    both = build.compose(outer, inner)
    assert both.sizes == (1, 3, 4, 5, 1)
    np.testing.assert_allclose(both(X), outer(inner(X)), atol=1e-12)


def test_composition_refuses_networks_that_do_not_fit():
    with pytest.raises(UatError, match="cannot feed"):
        build.compose(build.step(0, 1, "tanh"), build.step(0, 1, "relu"))
    with pytest.raises(UatError, match="linear output"):
        build.compose(build.step(0, 1, "tanh"), random_network((1, 2, 1), 0, "sigmoid"))


@pytest.mark.parametrize(
    "network",
    [
        build.step(0.3, 20),
        build.one_bin((0.3, 0.6), 2, 50, "tanh"),
        build.histogram(wave, (0, 1), 5, "relu"),
        build.tower((0.2, 0.5), (0.4, 0.9), 3, 100),
        build.towers(saddle, ((0, 1), (0, 1)), 3),
        build.relu_interpolation(wave, (0, 1), 20),
        build.compose(build.yarotsky_square(2), build.yarotsky_square(1)),
        build.yarotsky_square(3),
    ],
    ids=repr,
)
def test_a_construction_is_a_network_of_the_flax_model(network):
    x = SQUARE[::97, : network.sizes[0]]
    module, variables = network.to_flax()
    with jax.enable_x64():
        np.testing.assert_allclose(
            jax.jit(module.apply)(variables, x), network.predict(x), atol=1e-12
        )


@pytest.mark.parametrize("pieces", [1, 2, 17, 60])
def test_the_lower_bound_of_a_parabola_is_the_closed_form(pieces):
    x = np.linspace(-10, 10, 10_001)
    best_error = (20 / pieces) ** 2 / 8  # of a line on an interval of that length
    assert fewest_relu_neurons(x, x**2, 1.001 * best_error) == pieces - 1
    assert fewest_relu_neurons(x, x**2, 0.98 * best_error) == pieces


@given(st.integers(0, 2**32), st.integers(1, 12), st.sampled_from([1e-15, 1e-9, 1e-3]))
def test_the_lower_bound_never_exceeds_a_network_that_exists(seed, neurons, tolerance):
    rng = np.random.default_rng(seed)
    knots, x = rng.uniform(size=neurons), rng.uniform(size=200).round(2)
    y = 5 + np.maximum(np.subtract.outer(x, knots), 0) @ rng.uniform(-1, 1, neurons) / neurons
    assert fewest_relu_neurons(x, y + rng.uniform(-1, 1, 200) * tolerance, tolerance) <= neurons


def has_broken_line(x, y, knots):
    """Within 1 of each point, by a linear program for each choice of gaps and of turns."""
    rows, lines = np.vander(x, 2), np.eye(knots + 1)
    for gaps in combinations_with_replacement(range(len(x) - 1), knots):
        pieces = np.searchsorted(gaps, range(len(x)))
        values = np.array(
            [np.kron(lines[piece], row) for piece, row in zip(pieces, rows, strict=True)]
        )
        for turns in product((1, -1), repeat=knots):
            crossings = [
                np.kron(lines[k] - lines[k + 1], turn * side * rows[gap + (side < 0)])
                for k, (gap, turn) in enumerate(zip(gaps, turns, strict=True))
                for side in (1, -1)
            ]
            limits = np.r_[y + 1, 1 - y, np.zeros(2 * knots)]
            matrix = np.vstack([values, -values, *crossings])
            if linprog(0 * matrix[0], matrix, limits, bounds=(None, None)).success:
                return True
    return False


@pytest.mark.parametrize("seed", range(10))
def test_the_lower_bound_counts_the_knots_that_linear_programming_finds(seed):
    rng = np.random.default_rng(seed)
    x, y = np.sort(rng.uniform(size=7)), 2.5 * rng.normal(size=7)
    assert fewest_relu_neurons(x, y, 1) == next(k for k in range(7) if has_broken_line(x, y, k))


def test_the_lower_bound_refuses_what_it_cannot_count():
    with pytest.raises(UatError, match="x=1"):
        fewest_relu_neurons([0, 1, 1], [0, 0, 1], 0.1)
    with pytest.raises(UatError, match="one finite input"):
        fewest_relu_neurons(SQUARE, SQUARE[:, 0], 0.1)


def problem_of(function, inputs=1, noise=0.0):
    rng = np.random.default_rng(0)
    splits = []
    for points in (300, 200, 100):
        x = rng.uniform(10, 12, (points, inputs))
        y = np.reshape(function(*x.T), (-1, points)).T
        splits.append(Samples(x, y + noise * rng.normal(size=y.shape)))
    names = tuple("xyz"[:inputs]), tuple("uv"[: y.shape[1]])
    return Problem(*splits, *names, {}, ((10, 12),) * inputs)


@pytest.mark.parametrize("degree", [1, 4])
def test_polynomials_agree_with_numpy(degree):
    problem = problem_of(np.sin, noise=0.1)
    fit = baselines.least_squares(problem) if degree == 1 else baselines.chebyshev(problem, degree)
    truth = np.polynomial.Polynomial.fit(*(a[:, 0] for a in problem.train), degree)
    errors = truth(problem.test.x) - problem.test.y
    assert fit.parameters == degree + 1
    assert fit.errors.test_rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert fit.errors.max_error == pytest.approx(np.abs(errors).max())


def test_splines_agree_with_scipy():
    problem = problem_of(wave, noise=0.1)
    x, y = (a[np.argsort(problem.train.x[:, 0]), 0] for a in problem.train)
    truth = make_lsq_spline(x, y, np.pad(np.linspace(10, 12, 8), 3, mode="edge"))
    np.testing.assert_allclose(baselines.spline(problem, 7)(10 + 2 * X), truth(10 + 2 * X))


def test_baselines_take_several_inputs_and_outputs():
    problem = problem_of(lambda x, y: [x * x * y, y - x], inputs=2).with_scale("none")
    polynomial, spline = baselines.chebyshev(problem, 3), baselines.spline(problem, 2)
    assert (polynomial.parameters, spline.parameters) == (2 * 10, 2 * 25)
    assert max(polynomial.errors.max_error, spline.errors.max_error) < 1e-9
    assert baselines.chebyshev(problem, 2).errors.max_error > 0.1


def test_ladders_improve_on_validation_data_within_the_parameter_count():
    ladders = baselines.ladders(problem_of(wave, noise=0.1), 100)
    assert list(ladders) == ["Chebyshev polynomial", "cubic spline"]
    for ladder in ladders.values():
        assert (np.diff([fit.errors.val_rmse for fit in ladder]) < 0).all()
        assert ladder[-1].parameters <= 100
        assert ladder[-1].errors.test_rmse < 0.12


@pytest.mark.parametrize("degree", [1, 4, 13])
def test_minimax_polynomials_reach_chebyshevs_bound(degree):
    problem = problem_from_python(f"[x^{degree + 1}, 1e-3*x^{degree + 1}]", domain=(-1, 1))
    fit = baselines.chebyshev(problem, degree, "max")
    errors = np.abs(fit.predict(problem.test.x) - problem.test.y).max(axis=0)
    np.testing.assert_allclose(errors, np.array([1, 1e-3]) * 2.0**-degree, rtol=0.01)


def test_a_minimax_baseline_is_fitted_and_measured_at_a_cusp():
    fit = baselines.spline(problem_from_python("sqrt(abs(x - 0.2))", domain=(-1, 1)), 9, "max")
    x = np.r_[np.linspace(-1, 1, 2001), 0.2]
    design, ones, y = fit.design(x), np.ones((len(x), 1)), np.sqrt(np.abs(x - 0.2))
    bounds = np.block([[design, -ones], [-design, -ones]]), np.r_[y, -y]
    optimum = linprog(np.eye(design.shape[1] + 1)[-1], *bounds, bounds=(None, None)).fun
    assert fit.errors.max_error == pytest.approx(optimum, rel=0.01)
