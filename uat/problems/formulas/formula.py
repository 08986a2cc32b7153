"""A formula is data: its syntax tree is checked against a whitelist, and never executed."""

import ast
import re
import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, NoReturn

import numpy as np

from uat.core.checks import UatError
from uat.problems.formulas.balls import corrected, negligible_errors
from uat.problems.formulas.region import Region, normal_form, restricted
from uat.problems.formulas.spelling import (
    ESCAPED_LAMBDA,
    LAMBDA,
    LETTERS,
    UNWRITTEN_TIMES,
    Names,
    function_advice,
    input_names,
    lost_power,
    plain_name,
    respell,
    series_of,
    slip_in,
    syntax_advice,
    written_out,
)
from uat.problems.formulas.trees import (
    ArrayFunction,
    Points,
    Values,
    in_float64,
    operation_name,
    tree_of,
)
from uat.problems.formulas.vocabulary import CONSTANTS, FUNCTIONS, OPERATORS
from uat.problems.settings import MAX_COLUMNS, REGION_KEY

MAX_CHARACTERS = 10_000
MAX_NESTING = 200

PARAMS = "target.params."  # before a constant's name, in a problem's settings

_STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp)
_SIZE_POINTS = 256  # at which the size of each output is taken


class Formula:
    """Commas separate outputs. `key` is the setting that messages name.

    `names` are the inputs in their order; by default they follow from the text. `outputs` are
    Python's trees, with every * written and `params` replaced by their numbers. A name in them is
    an input if it is among `variables`, and else one of CONSTANTS.

    Its values are those of plain float64 until it is put `on` a domain.
    """

    def __init__(
        self,
        text: str,
        key: str = "target.expr",
        names: Sequence[str] = (),
        params: Mapping[str, float] | None = None,
    ) -> None:
        self.text, self.params = text, dict(params or {})
        self.subject = f"{key}={text:.60}{'...' * (len(text) > 60)}"
        self.variables: set[str] = set()
        self._names = tuple(names)
        root = self._parse()
        self.outputs = root.elts if isinstance(root, ast.Tuple | ast.List) else [root]
        if not 1 <= len(self.outputs) <= MAX_COLUMNS:
            self._refuse(f"has {len(self.outputs)} outputs: give 1 to {MAX_COLUMNS}")
        self.has_comma_between_digits = isinstance(root, ast.Tuple) and any(
            re.fullmatch(rb"\d,\d", self._source[right.col_offset - 2 :][:3])
            for right in root.elts[1:]
        )
        for output in self.outputs:
            self._check(output, depth=0)
        self._series = self._names or series_of(self.variables) or self._refuse_unordered()
        columns = {name: self._series.index(name) for name in self.variables}
        self.inputs = len(self._names) or 1 + max(columns.values(), default=0)
        self.trees = [tree_of(output, columns) for output in self.outputs]
        self._values: ArrayFunction = partial(in_float64, self.trees)

    def on(self, box: Any, region: Region | None, is_relative: bool) -> "Formula":
        """With values that are right, even where float64 loses them, and NaN outside the region.
        An error is judged by the output's size there or, if `is_relative`, by that at the point."""
        low, high = np.array(box).T
        x = np.random.default_rng(0).uniform(low, high, (_SIZE_POINTS, len(box)))
        x = x[:0] if is_relative else x[region.contains(x)] if region else x
        exact = partial(corrected, self.trees, negligible=negligible_errors(self.trees, x))
        formula = copy(self)
        formula._values = partial(restricted, exact, len(self.trees), region)
        return formula

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "Formula":
        """The formula of a problem or of a stored job."""
        names = re.findall(r"[{,]([^{,:]+):", settings["target.domain"])
        pairs = re.findall(r"\[([^][,]+),([^][,]+)]", settings["target.domain"])
        is_relative = settings.get("error") == "relative" or bool(settings.get("log_y"))
        formula = cls(settings["target.expr"], names=names, params=params_of(settings))
        region = region_of(
            settings.get(REGION_KEY), formula.input_names(len(pairs)), formula.params
        )
        return formula.on(np.array(pairs, float), region, is_relative)

    def refuse_lost_power(self) -> None:
        """For when nothing but its text says which inputs it has."""
        if not self._names and (question := lost_power(self.variables)):
            self._refuse(question)

    def input_names(self, inputs: int) -> Names:
        """A domain may have more inputs than the formula uses."""
        if self._series == LETTERS:
            return input_names(inputs)
        if inputs > len(self._series):
            self._refuse(f"has {self.inputs} input(s), and the domain {inputs}: give a pair each")
        return self._series[:inputs]

    @property
    def notes(self) -> tuple[str, ...]:
        """How words were read that their writer may have meant otherwise."""
        guessed = [] if self._names else sorted(self.variables)
        notes = [f"{n} is taken for the input." for n in guessed if re.match(r"[^\W\d_]{2}", n)]
        if "tau" in self.words - {*self._names, *self.params}:
            notes.append("tau is 2*pi; target.params.tau gives it another value.")
        if b"sinc(" in self._source:
            notes.append("sinc(x) is sin(pi*x)/(pi*x), as in NumPy.")
        return tuple(notes)

    def __call__(self, x: Points) -> Values:
        return self._values(x)

    def _refuse(self, cause: str) -> NoReturn:
        raise UatError(f"{self.subject} {cause}.") from None

    def _refuse_nesting(self) -> NoReturn:
        self._refuse(
            f"is nested too deeply: the limit is {MAX_NESTING} levels, and each term of a sum is "
            "one. Simplify it, or group the terms in parentheses"
        )

    def _refuse_unordered(self) -> NoReturn:
        self.refuse_lost_power()
        first, second, *_ = names = sorted(self.variables, key=lambda name: (name in LETTERS, name))
        self._refuse(
            f"mixes the names {', '.join(names):.60}. Name the inputs in their order, as in "
            f"target.domain={{{first:.30}:[0,1],{second:.30}:[0,1]}}, and give each constant a "
            f"value, as in {PARAMS}{first:.30}=2"
        )

    def _parse(self) -> ast.expr:
        text, counts = written_out(self.text, self.params, MAX_CHARACTERS)
        if len(text) > MAX_CHARACTERS:
            self._refuse(
                f"has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. "
                "Pass a Python function to uat.sweep instead"
            )
        values = (*self._names, *LETTERS, "pi", "π")
        source, self.words, result, arguments = respell(text, values, self.params)
        self.words |= counts
        self._source = source.encode(errors="replace")  # the tree counts bytes
        self._names = self._names or tuple(name for name in arguments if name not in self.params)
        for sign in ("#", UNWRITTEN_TIMES):  # at #, Python would silently drop the rest
            if sign in plain_name(self.text):
                self._refuse(f"contains {sign}, which has no meaning in a formula: remove it")
        if result in self.words:
            self._refuse(f"has {result:.30} on both sides: solve for it, or compare with ==")
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(source, mode="eval").body
        except (RecursionError, MemoryError):
            self._refuse_nesting()
        except (SyntaxError, ValueError) as error:
            if "too many nested" in str(error):
                self._refuse_nesting()
            self._refuse(f"is not a formula. {syntax_advice(source)}")

    def _check(self, node: ast.AST, depth: int) -> None:
        if depth > MAX_NESTING:
            self._refuse_nesting()
        children: list[Any] = []
        match node:
            case ast.Constant(value=int() | float() as value):
                if value > float(np.finfo(float).max):
                    self._refuse("has a number too large for float64: rescale it")
            case ast.Name(id=name):
                node.id = LAMBDA if name == ESCAPED_LAMBDA else name
                self._check_variable(node.id)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                self._check_call(name, len(node.args))
                children = node.args
            case ast.Set():
                self._refuse(f"has braces. {syntax_advice(self.text)}")
            case ast.Subscript():
                self._refuse("has square brackets: write Sin[x] as sin(x), and x[1] as x1")
            case ast.BinOp(op=ast.MatMult(), left=left, right=right):
                if isinstance(left, ast.BinOp) and self._runs_into_product(left):
                    self._refuse("is ambiguous: write 1/2x as 1/(2*x) or as (1/2)*x")
                node.op, children = ast.Mult(), [left, right]
            case ast.BinOp(op=ast.Pow(), left=ast.Name(id=name)) if (
                name in FUNCTIONS and name not in self._names
            ):
                inverse = f", or a{name}(x) for its inverse" * (f"a{name}" in FUNCTIONS)
                self._refuse(f"raises {name} to a power: write {name}(x)^2{inverse}")
            case ast.BinOp(op=ast.Pow()) if self._after(node).startswith(UNWRITTEN_TIMES):
                self._refuse("is ambiguous: write e^2x as e^(2*x) or as e^2*x")
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()) if not (
                _is_condition(node.left) and _is_condition(node.right)
            ):
                self._refuse("needs parentheses around each side of & and |, as in (x>0) & (x<1)")
            case _ if isinstance(node, _STRUCTURE):
                children = list(ast.iter_child_nodes(node))
            case _ if operation_name(node) not in OPERATORS:
                self._refuse(
                    f"is not allowed ({type(node).__name__}): a formula holds only numbers, "
                    "inputs, arithmetic, comparisons and maths functions"
                )
        for child in children:
            self._check(child, depth + 1)

    def _after(self, node: ast.expr) -> str:
        return self._source[node.end_col_offset :][:2].decode(errors="ignore")

    def _runs_into_product(self, node: ast.BinOp) -> bool:
        """Whether it is a division with no parentheses between it and the next factor."""
        divides = isinstance(node.op, ast.Div | ast.FloorDiv | ast.Mod)
        return divides and self._after(node).lstrip().startswith(UNWRITTEN_TIMES)

    def _check_variable(self, name: str) -> None:
        if name in self._names:
            self.variables.add(name)
        elif name in FUNCTIONS:
            self._refuse(f"uses {name} without an argument: write {name}(x). {_declare(name)}")
        elif name in CONSTANTS:
            return
        elif self._names:
            self._refuse(
                f"uses {name:.30}, which is not among its inputs ({', '.join(self._names):.60}). "
                f"Add it to target.domain, set {PARAMS}{name:.30}, or write a product with its *"
            )
        elif meant := slip_in(name):
            self._refuse(
                f"uses {name:.30}, which looks like a typo: write {meant}. {_declare(name)}"
            )
        else:
            self.variables.add(name)

    def _check_call(self, name: str, arguments: int) -> None:
        if name not in FUNCTIONS and name in {*self._names, *self.params, *LETTERS, *CONSTANTS}:
            self._refuse(f"lacks an operator after {name:.30}: write a product with *, as in x*(2)")
        if name not in FUNCTIONS:
            advice = function_advice(name)
            self._refuse(f"calls {name:.30}, which is not a known function. {advice}")
        allowed = FUNCTIONS[name][1]
        if arguments not in allowed:
            counts = ", ".join(map(str, allowed[:3])) + ", ..." * (len(allowed) > 3)
            base = ". For a base b, write log(x)/log(b)" * (name == "log")
            self._refuse(f"gives {name} {arguments} argument(s), and it takes {counts}{base}")


def params_of(settings: Mapping[str, Any]) -> dict[str, float]:
    return {k.removeprefix(PARAMS): v for k, v in settings.items() if k.startswith(PARAMS)}


def region_of(text: Any, names: Names, params: Mapping[str, float]) -> Region | None:
    if text is None:
        return None
    formula = Formula(text, REGION_KEY, names, params) if isinstance(text, str) else None
    if not (formula and len(formula.trees) == 1 and (condition := normal_form(formula.trees[0]))):
        raise UatError(
            f"{REGION_KEY}={text!s:.60} is not a condition on the inputs. Give the text of "
            "comparisons, joined by and, or and not, as in 'x^2+y^2<=1 and x>0'."
        )
    if formula.words & params.keys():
        text = ast.unparse(formula.outputs[0]).replace(" ** ", "^")
    return Region(" ".join(text.split()), names, condition)


def _is_condition(node: ast.AST) -> bool:
    """& and | bind more tightly than comparisons, so x>0 & x<1 is not what it seems."""
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
            return True  # its sides are checked in their turn
    return False


def _declare(name: str) -> str:
    return f"If it is an input, say so with target.domain={{{name:.30}:[0,1]}}"
