"""What is said of a formula holds for its exact value, whatever float64 makes of it."""

import math

import numpy as np
import pytest
from scipy import special

import uat
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.models.scaling import Scaling
from uat.problems.build import problem_from_python as build
from uat.problems.formulas.balls import ball_at
from uat.problems.formulas.formula import Formula
from uat.problems.formulas.ranges import ranges
from uat.problems.formulas.vocabulary import FUNCTIONS
from uat.theory.lower_bound import pieces_needed
from uat.theory.obstacles import obstacle_to
from uat.verify.errors import measure
from uat.verify.proofs.suspects import suspects_of

EVERY_OPERATION = [
    *(f"{name}({', '.join('xyx'[: counts[0]])})" for name, (_, counts) in FUNCTIONS.items()),
    *("x+y", "x-y", "x*y", "x/y", "x//y", "x%y", "x^y", "x^3", "x^-2", "x^-3", "x^0.3", "x^0"),
    *("-x", "+x", "x<y", "0<=x<=y", "x>=1 or y>0", "x==y", "(x!=0) & (y>0)", "not x>0"),
    "x if y>0 else y",
]


@pytest.mark.parametrize("text", EVERY_OPERATION)
def test_a_range_holds_what_numpy_and_arb_compute(text):
    formula, rng = Formula(text), np.random.default_rng(0)
    middle = rng.normal(size=(600, 2)) * 10 ** rng.uniform(-2, 1.5, (600, 2))
    middle[::4] = (2 * middle[::4]).round() / 2 + 0.0  # where kinks, jumps and poles are
    half = 2.0 ** rng.integers(-50, 2, (600, 1)) * rng.integers(0, 2, (600, 1))
    low, high = ranges(formula.trees, middle - half, middle + half)[..., 0]
    for unit in (-1, 0, 0.37, 1):
        x = middle + half * unit
        rounded = formula(x)[:, 0]
        exact = np.array([float(ball_at(formula.trees[0], point, 0)) for point in x.tolist()])
        for values in (rounded, exact):
            assert ((low <= values) & (values <= high))[np.isfinite(values)].all()
        is_known = np.isfinite(exact)
        assert is_known.sum() > 0.8 * np.isfinite(rounded).sum()
        np.testing.assert_allclose(exact[is_known], rounded[is_known], rtol=1e-12, atol=1e-14)
    is_point = (half[:, 0] == 0) & np.isfinite([low, high]).all(axis=0)
    low, high = low[is_point], high[is_point]
    assert np.median((high - low) / (1 + np.abs(high))) < 1e-12


@pytest.mark.parametrize(
    ("text", "domain", "truth"),
    [
        ("exp(x^2)*erfc(x)", (20, 40), special.erfcx),
        ("(1 + 3/x)^x", (1, 1e15), lambda x: np.exp(x * np.log1p(3 / x))),
        ("(exp(x) - 1)/x", (1e-18, 1e-12), lambda x: np.expm1(x) / x),
        ("x*(x - sqrt(x^2 - 1))", (1, 1e9), lambda x: x / (x + np.sqrt(x**2 - 1))),
        ("log(1 + exp(x))", (0, 2000), lambda x: np.logaddexp(0, x)),
        ("gamma(x + 1)/gamma(x)", (1, 400), lambda x: x),
        ("(x + 1e15) - 1e15", (0, 1), lambda x: x),
        ("1 - tanh(x)", (30, 40), lambda x: 2 * special.expit(-2 * x)),
    ],
)
def test_values_that_float64_loses_are_right(text, domain, truth):
    problem = build(text, domain=domain, points=64)
    x, y = problem.test
    np.testing.assert_allclose(y, truth(x), rtol=0, atol=2e-11 * np.abs(y).max())
    np.testing.assert_array_equal(Formula.from_settings(problem.settings)(x[::50]), y[::50])


@pytest.mark.slow
def test_a_relative_error_takes_values_that_are_right_at_each_point():
    problem = build("1 - erf(x)", domain=(0, 9), error="relative", points=64)
    x, y = problem.train
    np.testing.assert_allclose(y, special.erfc(x), rtol=2e-11)
    np.testing.assert_array_equal(Formula.from_settings(problem.settings)(x), y)


@pytest.mark.parametrize(
    "text",
    [
        *("1 - cos(x)", "sin(3*pi*x)", "1 - tanh(90*x)", "sin(1e6*x)", "floor(3*x)", "x % 0.1"),
        *("sqrt(abs(9*x^2 - 1))", "sign(sin(11*pi*x))", "x*log(x)", "exp(-1/x^2)", "x + y < 1"),
        *(
            "sin(x)/x",
            "atan(1/x)",
            "lgamma(x + 1)",
            "j0(40*x)",
            "where(x > 0, sqrt(x), log(1 - 2*x))",
        ),
    ],
)
def test_an_ordinary_formula_keeps_its_float64_values(text):
    problem = build(text, domain=(0, 1))
    for x, y in (problem.train, problem.val, problem.test):
        np.testing.assert_array_equal(y, Formula(problem.settings["target.expr"])(x))


def obstacle(target, tolerance=0.01, domain=(-1, 1.3)):
    problem, _ = build(target, domain=domain).with_tolerance(tolerance)
    return obstacle_to(tolerance, Job(problem, Recipe()), "tanh")


@pytest.mark.parametrize(
    "target",
    [
        *("erf(1e15*x)", "tanh(1e300*(x - 0.3))", "x/sqrt(x^2 + 1e-200)", "atan(1e30*(x + y))"),
        *("where(abs(x) < 1e-30, 1e30*x, sign(x))", "sign(x)*abs(x)^0.001", "(x + 1e15) - 1e15"),
        lambda x: np.tanh(1e200 * x),
        lambda x: np.tanh(1e15 * (x - 0.3)),
    ],
)
def test_a_continuous_target_has_no_jump(target):
    assert obstacle(target) is None


@pytest.mark.parametrize(
    ("target", "jump"),
    [
        ("sign(x)", 2),
        ("x == 0", 1),
        ("x, floor(3*x)", 1),
        ("where(x < 0.2, x, 3)", 2.8),
        ("sqrt(x^2)/x", 2),
        ("atan(1/(x - 0.3))", math.pi),
        ("atan2(y, x)", 2 * math.pi),
        ("sign(x)*(1 + abs(x)^0.1)", 2),
        ("3*tanh(1e20*x) + step(x - 0.5)", 1),
        (np.floor, 1),
        (lambda x: np.abs(x) / x, 2),
    ],
)
def test_half_of_a_jump_is_the_least_error(target, jump):
    assert obstacle(target).least_error == pytest.approx(jump / 2)
    assert obstacle(target, 0.501 * jump) is None


def test_rounding_is_an_obstacle_only_where_values_lie_between_floats():
    assert obstacle("sin(x)", 1e-20, (0, 1)).least_error == pytest.approx(2.0**-54, rel=0.01)
    assert obstacle("abs(x)", 1e-20) is None  # two ReLUs give it to the last bit


def test_the_search_enters_a_steep_stretch():
    problem = build("tanh(1e14*(x - 0.2)) + 1e-3*sin(x)/x", domain=(-1, 1))
    assert not len(problem.landmarks.swamped)
    assert problem.landmarks.x[0, 0] == pytest.approx(0.2, abs=1e-12)


def pieces(target, domain, tolerance):
    problem = build(target, domain=domain)
    scalings = Scaling.identity(problem.inputs), Scaling.identity(1)
    return pieces_needed(problem, scalings, tolerance)


@pytest.mark.parametrize(
    ("target", "domain", "tolerance", "most"),
    [
        ("(x^2 - y^2)/(x - y)", (1, 2), 1e-6, 1),
        ("(exp(x - y) - 1 - x + y)/(x - y)^2", (0, 1), 0.03, 1),
        ("(x^2 - 0.01)/(x - 0.1) + y", (0, 0.2), 1e-9, 1),
        ("clip(1e17*(x + y - 1), -1, 1)", (0, 1), 0.01, 3),
        (lambda x: (x + 1e12) - 1e12, (0, 1), 1e-5, 1),
        (lambda x: 3 * x.astype("float32"), (0, 1), 1e-9, 1),
        (lambda x: (1 - np.cos(x)) / x**2, (0, 1e-6), 1e-3, 1),
    ],
)
def test_rounding_makes_no_pieces(target, domain, tolerance, most):
    assert pieces(target, domain, tolerance) <= most


@pytest.mark.parametrize("target", ["(x^2 + 1e15) - 1e15", lambda x: x**2])
def test_a_parabola_still_needs_its_pieces(target):
    assert pieces(target, (0, 1), 1.01 / (8 * 12**2)) == 12  # the error of 12 even pieces


@pytest.mark.parametrize(
    "peak",
    [
        "exp(-3000*sum((xi + 0.45)^2, 12))",
        "-1/(1 + 1e8*sum((xi - 0.2)^2, 6))",
        "prod(exp(-1e6*(xi - 0.7)^2), 5)",
        "(sum(abs(xi - 0.1), 7) < 1e-3)",
        "exp(-1e5*((x1 + x2 - 0.3)^2 + (x2 - x3)^2 + (x3 + 2*x4)^2 + (x4 - x5)^2 + (x5 - 0.1)^2))",
        "cos(0)*exp(-1e14*(x1 - x2^2 - 0.1)^2)",
    ],
)
def test_a_peak_that_no_sample_sees_is_found(peak):
    problem = build(f"3*x1 + {peak}", domain=(-1, 1))
    first = np.eye(problem.inputs, 1)
    trend = uat.Network([(3 * first, np.zeros(1)), (np.ones((1, 1)), np.zeros(1))], "linear")
    errors, _ = measure(trend, problem, suspects=suspects_of(problem))
    assert errors.max_error == pytest.approx(1, abs=0.02)
