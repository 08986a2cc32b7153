import math
import random
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uat import UatError, load, sweep
from uat.problems.build import problem_for_inputs, problem_from_python
from uat.problems.formulas.formula import MAX_NESTING, Formula
from uat.problems.formulas.vocabulary import FUNCTIONS

POINTS = np.random.default_rng(0).uniform(-2, 2, (40, 3))
X, Y, Z = POINTS.T

# Each strategy gives a formula's text together with its values, computed by NumPy alone.
leaves = st.sampled_from([("x", X), ("y", Y), ("z", Z), ("pi", math.pi), ("e", math.e)]) | (
    st.integers(0, 99) | st.floats(0, 1e3)
).map(lambda n: (repr(n), np.float64(n)))
UNARY = {
    "sin": np.sin,
    "exp": np.exp,
    "ln": np.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "-": np.negative,
}
BINARY = {
    "({}) + ({})": np.add,
    "({}) - ({})": np.subtract,
    "({}) * ({})": np.multiply,
    "({}) / ({})": np.divide,
    "({}) % ({})": np.mod,
    "({})^({})": np.power,
    "({})**({})": np.power,
    "max({}, {})": np.maximum,
    "({}) < ({})": lambda a, b: np.less(a, b) * 1.0,
    "({}) if x > 0 else ({})": lambda a, b: np.where(X > 0, a, b),
}


def combine(parts):
    @np.errstate(all="ignore")
    def unary(name, a):
        return f"{name}({a[0]})", UNARY[name](a[1])

    @np.errstate(all="ignore")
    def binary(form, a, b):
        return form.format(a[0], b[0]), BINARY[form](a[1], b[1])

    return st.builds(unary, st.sampled_from(list(UNARY)), parts) | st.builds(
        binary, st.sampled_from(list(BINARY)), parts, parts
    )


@given(st.recursive(leaves, combine, max_leaves=12))
def test_any_formula_equals_numpy(case):
    text, expected = case
    values = Formula(text)(POINTS)
    assert values.dtype == np.float64
    np.testing.assert_array_equal(values[:, 0], np.broadcast_to(expected, len(X)))


@given(st.text("xy12 .,+-*/^()[]<>=&|ejsin'_", max_size=12))
def test_any_text_is_evaluated_or_refused_with_a_message(text):
    try:
        values = Formula(text)(POINTS)
    except UatError as error:
        assert str(error).startswith("target.expr=")
    else:
        assert values.dtype == np.float64 and len(values) == len(POINTS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2*x^2+1", 2 * X**2 + 1),
        ("-x^2", -(X**2)),
        ("2^3^2", 512),
        ("2^-1 + 1/2", 1),
        ("10^30", 1e30),
        ("2×π·x − 1", 2 * np.pi * X - 1),
        ("(x>0) - (x<0)", np.sign(X)),
        ("-1 < x <= 1", np.abs(X) < 1),
        ("x > 0 and not y > 0", (X > 0) & (Y <= 0)),
        ("(x>0) & (y>0) | (z>1)", (X > 0) & (Y > 0) | (Z > 1)),
        ("where(x > 0, sqrt(x), 0)", np.sqrt(np.maximum(X, 0))),
        ("piecewise(x < -1, -1, x < 1, x, 1)", np.clip(X, -1, 1)),
        ("min(x, y, z)", POINTS.min(axis=1)),
        ("x1 +\n x3", X + Z),
        ("erf(x)", [math.erf(x) for x in X]),
        ("sec(x)^2 - tan(x)^2", 1),
        ("2x+1", 2 * X + 1),
        ("3(x+1) - 2 x y", 3 * (X + 1) - 2 * X * Y),
        ("(x+1)(x-1) + x(1-x)", X - 1),
        ("(1/2)x + 2x/4 - 2x^2", X - 2 * X**2),
        ("2πx + 2e^x + 2e-1x", 2 * np.pi * X + 2 * np.exp(X) + X / 5),
        ("2sin(x)cos(x)", np.sin(2 * X)),
        ("x^2 sin(x)", X**2 * np.sin(X)),
        ("3x²y + x⁻¹ + x¹⁰", 3 * X**2 * Y + 1 / X + X**10),
        ("y = x^2", X**2),
        ("f(v, u) = u - 2v", Y - 2 * X),
        ("np.sin(x) + math.pi + scipy.special.expit(0)", np.sin(X) + np.pi + 0.5),
        ("jax.nn.relu(x) - torch.nn.functional.relu(-x)", X),
        ("x.^2 .* y./2.", X**2 * Y / 2),
        ("1 if x > 0 else 1_000", np.where(X > 0, 1, 1000)),
        ("sinc(x)", np.sin(np.pi * X) / (np.pi * X)),
        ("erfinv(erf(x))", X),
        ("lgamma(x)", [math.lgamma(x) for x in X]),
        ("exp(-t)*cos(t)", np.exp(-X) * np.cos(X)),
        ("t(1-t)", X * (1 - X)),
        ("2theta", 2 * X),
        ("1/lambda", 1 / X),
        ("X - 2Y", X - 2 * Y),
        ("x_2 - 2x_1", Y - 2 * X),
        ("x1 - 2x0", Y - 2 * X),
        ("x₂ - x₁", Y - X),
    ],
)
def test_notation(text, expected):
    np.testing.assert_allclose(Formula(text)(POINTS)[:, 0], np.float64(expected), rtol=1e-11)


def test_commas_separate_outputs():
    for text in ("x, y*z, 1", "[x, y*z, 1]"):
        np.testing.assert_array_equal(Formula(text)(POINTS), np.c_[X, Y * Z, np.ones_like(X)])


def test_every_function_acts_point_by_point():
    for name, (_, counts) in FUNCTIONS.items():
        formula = Formula(f"{name}({', '.join('xyz'[: counts[0]])})")
        np.testing.assert_allclose(formula(POINTS)[5:7], formula(POINTS[5:7]), err_msg=name)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("1/2x", "1/(2*x) or as (1/2)*x"),
        ("1/2 x", "1/(2*x)"),
        ("x/(x+1)(x+2)", "1/(2*x)"),
        ("e^-2x", "e^(2*x)"),
        ("sin^2(x)", "sin(x)^2"),
        ("sin^-1(x)", "asin(x)"),
        ("lambda x: x**2", "only the expression"),
        ("x > 0 || x < -1", "and, or"),
        ("x > 0 ? 1 : 0", "where("),
        ("sin x", "sin(x)"),
        ("x(1) + x(2)", "lacks an operator after x"),
        (r"\frac{1}{1+x}", "as 1/x"),
        ("e^{-x}", "exp(-x)"),
        ("Sin[x]", "as sin(x)"),
        ("x!", "gamma(x+1)"),
        ("1 000*x", "not a formula"),
        ("x @ x", "contains @"),
        ("sinx", "write sin(x)"),
        ("2*cos2t", "write cos(x)"),
        ("xexpx", "write exp(x)"),
        ("2xy", "x*y"),
        ("sin(pix)", "pi*x"),
        ("sin(k*x)", "target.params.k=2"),
        ("u*v", "target.domain={u:[0,1],v:[0,1]}"),
        ("y = x*y", "both sides"),
        ("sine(x)", "nearest is sin"),
        ("sin", "write sin(x)"),
        ("sin(x, y)", "takes 1"),
        ("piecewise(x>0, 1, x<0, 2)", "takes 3, 5, 7"),
        ("sin(x", "1 opening and 0 closing"),
        ("x^2 + y^2 = 1", "right-hand side"),
        ("|x|", "abs(x)"),
        ("x>0 & x<1", "parentheses"),
        ("x + x1", "mixes"),
        ("3x2 + 2x + 1", "is x^2 meant?"),
        ("x2 + y2", "is x^2 meant?"),
        ("2*LOG(x)", "log10 for base 10"),
        ("lg(x)", "log10 for base 10"),
        ("log(x, 2)", "log(x)/log(b)"),
        ("ATAN2(x, y)", "takes x first"),
        ("x # 2", "#"),
        ("", "not a formula"),
        ("1" + "0" * 400, "too large"),
    ],
)
def test_slips_get_advice(text, advice):
    with pytest.raises(UatError, match=re.escape(advice)):
        Formula(text)


@pytest.mark.parametrize(
    "text",
    [
        "open('written', 'w')",
        "__import__('pathlib').Path('written').touch()",
        "x.tofile('written')",
        "import os",
        "x.__class__",
        "x[0]",
        "(lambda: 1)()",
        "[x for x in (1, 2)]",
        "(x := 1)",
        "'text'",
        "f'{x}'",
        "sin(x, out=x)",
        "sin(*x)",
        "1 << 99",
        "x in x",
        "2j",
        "x; x",
    ],
)
def test_python_is_refused_before_anything_runs(text):
    with pytest.raises(UatError):
        Formula(text)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "(" * 10_000 + "x" + ")" * 10_000,
        "sin(" * 1000 + "x" + ")" * 1000,
        "-" * 9_999 + "x",
        "x+" * 4_999 + "x",
        "x^" * 3_000 + "x",
    ],
    ids=lambda text: text[:4],
)
def test_oversized_formulas_are_refused_with_the_limit(text):
    with pytest.raises(UatError, match="limit is") as refusal:
        Formula(text)
    assert len(str(refusal.value)) < 250


def test_formulas_at_the_nesting_limit_work():
    total = Formula("+".join("x" * MAX_NESTING))(POINTS)
    np.testing.assert_allclose(total[:, 0], MAX_NESTING * X)
    deep = Formula("abs(" * (MAX_NESTING - 1) + "x" + ")" * (MAX_NESTING - 1))(POINTS)
    np.testing.assert_array_equal(deep[:, 0], np.abs(X))


def test_a_comma_between_digits_parts_only_arguments_and_bracketed_outputs():
    with pytest.raises(UatError, match="decimal comma"):
        problem_from_python("π + 0,5*x")
    formulas = ("0, 5*x", "[0,5*x]", "max(0,5*x)")
    assert [problem_from_python(formula).outputs for formula in formulas] == [2, 2, 1]


def test_fuzzed_formulas_give_values_or_a_refusal():
    words = [
        *"xyte120.,+-*/^%()()[]{}<>=&|!_ '#@:;\\\0\n²⁻π√µ½٣＃",
        "sin(",
        "max(",
        "np.",
        "lambda",
    ]
    words += ["**", " if ", " else ", " not ", "1e400", "k", "gamma", "f(x)=", "x_1", "\ud800"]
    rng, accepted = random.Random(0), 0
    for _ in range(6000):
        text = "".join(rng.choices(words, k=rng.randint(1, 7)))
        try:
            formula = Formula(text, names=rng.choice([(), ("t", "x", "y")]), params={"k": -2})
        except UatError:
            continue
        accepted += 1
        assert formula(POINTS).shape == (len(POINTS), len(formula.outputs)), text
    assert accepted > 100


def test_a_domain_names_the_inputs_in_their_order():
    domain = {"r": (1, 2), "Re": (10, "2*10"), "e": (3, 4), "gamma": (5, 6), "unused": (0, 1)}
    problem = problem_from_python("Re/r + e*gamma^2 + gamma(3)", domain=domain, points=16)
    r, reynolds, e, gamma, _ = problem.train.x.T
    assert problem.input_names == tuple(domain) and problem.domain[1] == (10, 20)
    np.testing.assert_allclose(problem.train.y[:, 0], reynolds / r + e * gamma**2 + 2)


def test_constants_are_numbers_wherever_they_stand():
    params = {"k": -2.0, "L": "2*pi", "tau": 0.5, "lambda": 3}
    problem = problem_from_python("k^2 x/L + lambda(x+tau)", domain=(0, "L"), params=params)
    x, y = problem.train
    np.testing.assert_allclose(y, 4 * x / (2 * np.pi) + 3 * (x + 0.5))
    assert x.max() == 2 * np.pi and repr(problem.settings["target.params.k"]) == "-2"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("t*u", {"domain": {"t": (0, 1)}}, "u, which is not among its inputs (t)"),
        ("t", {"domain": {"t": 1}}, "not a domain"),
        ("t", {"domain": {}}, "give a pair for each"),
        ("t", {"domain": {"t": (0, 1), "a b": (0, 1)}}, "the name 'a b'"),
        ("t", {"domain": [(0, 1), (0, 1)]}, "has 1 input(s), and the domain 2"),
        ("x", {"params": {"k": 1}}, "target.params.k is not used"),
        ("k", {"params": {"k": 1}, "domain": {"k": (0, 1)}}, "also an input"),
        ("k*x", {"params": {"k": [1, 2]}}, "not one finite number"),
        ("k*x", {"params": 3}, "target.params.k=2"),
        ("x/k", {"params": {"k": 0}}, "with k=0"),
    ],
)
def test_names_that_do_not_fit_are_refused(text, options, message):
    with pytest.raises(UatError, match=re.escape(message)):
        problem_from_python(text, **options)


@pytest.mark.parametrize(
    ("text", "power"),
    [("y = 4x2 - 1", "x^2"), ("x3 - 2x2", "x^2"), ("-4.9t2", "t^2"), ("X3", "X^3")],
)
def test_a_power_that_lost_its_sign_is_asked_about(text, power):
    with pytest.raises(UatError, match=re.escape(f"is {power} meant?")):
        problem_from_python(text, domain=(0, 1))


@pytest.mark.parametrize(
    ("text", "domain", "inputs"),
    [
        ("x2", {"x2": (0, 1)}, 1),
        ("x2", [(0, 1), (0, 1)], 2),
        ("x1*x3", (0, 1), 3),
        ("v0^2", (0, 1), 1),
    ],
)
def test_a_numbered_input_that_is_evident_passes(text, domain, inputs):
    assert problem_from_python(text, domain=domain, points=16).inputs == inputs


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("y - 2x", {}),
        ("f(x, y) = y - 2x", {}),
        ("y - k*x", {"params": {"k": 2}}),
        ("y - 2x", {"domain": [(0, 1), (2, 3)]}),
        ("y - 2x", {"domain": {"x": (2, 3), "y": (0, 1)}}),
        ("x1 - 2x2", {}),
        (lambda x, y: y - 2 * x, {}),
    ],
)
def test_a_networks_inputs_keep_their_order(target, options):
    problem = problem_for_inputs(("y", "x"), ((0, 1), (2, 3)), target, points=16, **options)
    assert problem.domain == ((0, 1), (2, 3))
    np.testing.assert_allclose(problem.train.y[:, 0], problem.train.x @ [1, -2])


def test_a_name_in_another_inputs_place_is_refused():
    with pytest.raises(UatError, match="network's inputs are y, t"):
        problem_for_inputs(("y", "t"), ((0, 1), (2, 3)), "x*y")


def test_a_guess_at_a_word_is_told():
    notes = " ".join(problem_from_python("sinc(speed/tau)", domain=(0, 1)).notes)
    assert all(f"{word} is" in notes for word in ("speed", "tau", "sinc(x)"))


def test_a_stored_sweep_rebuilds_its_formula():
    options = {"domain": {"y": (0, 1), "θ": (2, 3)}, "params": {"k": 0.5}, "points": 16}
    sweep("k θ - y", **options, width=1, optimizer="sgd", steps=1, out="s", report=False)
    problem = load("s").curves[0].job.problem
    np.testing.assert_array_equal(problem.function(POINTS[:, :2])[:, 0], 0.5 * Y - X)
