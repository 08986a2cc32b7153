import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uat import UatError
from uat.problems.build import problem_from_python
from uat.problems.functions.formula import MAX_NESTING, Formula
from uat.problems.functions.vocabulary import FUNCTIONS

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
        ("2x", "2*x"),
        ("2(x+1)", "2*x"),
        ("x(x+1)", "2*x"),
        ("np.sin(x)", "write plain sin"),
        ("math.pi", "write plain pi"),
        ("sine(x)", "nearest is sin"),
        ("sin(t)", "uses t, which is not known"),
        ("sin", "write sin(x)"),
        ("sin(x, y)", "takes 1"),
        ("piecewise(x>0, 1, x<0, 2)", "takes 3, 5, 7"),
        ("sin(x", "1 opening and 0 closing"),
        ("y = x^2", "right-hand side"),
        ("|x|", "abs(x)"),
        ("x>0 & x<1", "parentheses"),
        ("x + x2", "mixes"),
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
