"""A formula is data: its syntax tree is checked against a whitelist, then walked by simpleeval."""

import ast
import re
import warnings
from difflib import get_close_matches
from functools import reduce
from typing import Any, NoReturn

import numpy as np
from jaxtyping import Float
from simpleeval import SimpleEval

from uat.core.checks import UatError
from uat.problems.functions.vocabulary import CONSTANTS, FUNCTIONS, OPERATORS, where
from uat.problems.settings import MAX_COLUMNS

MAX_CHARACTERS = 10_000
MAX_NESTING = 200

# ^ is replaced in the text, since as Python's operator it would bind more loosely than +.
_SPELLINGS = str.maketrans(
    {"^": "**", "−": "-", "×": "*", "·": "*", "÷": "/", "≤": "<=", "≥": ">="}
)
_STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp)
_LETTERS = ("x", "y", "z")
_WRITE_PRODUCTS = "Write every product with *, as in 2*x*(x+1)"


def input_names(inputs: int) -> tuple[str, ...]:
    return _LETTERS[:inputs] if inputs <= len(_LETTERS) else _numbered(inputs)


def _numbered(inputs: int) -> tuple[str, ...]:
    return tuple(f"x{i + 1}" for i in range(inputs))


_COLUMN_OF = {
    name: i for names in (_LETTERS, _numbered(MAX_COLUMNS)) for i, name in enumerate(names)
}


class _ArrayEval(SimpleEval):
    """Every value is float64, and conditions act point by point."""

    def _eval(self, node: ast.AST) -> np.ndarray:
        return np.asarray(super()._eval(node), dtype=np.float64)

    def _eval_ifexp(self, node: ast.IfExp) -> Any:
        return where(*map(self._eval, (node.test, node.body, node.orelse)))

    def _eval_boolop(self, node: ast.BoolOp) -> Any:
        return reduce(OPERATORS[type(node.op)], map(self._eval, node.values))

    def _eval_compare(self, node: ast.Compare) -> Any:
        sides = [self._eval(side) for side in (node.left, *node.comparators)]
        links = (OPERATORS[type(op)](*sides[i : i + 2]) for i, op in enumerate(node.ops))
        return reduce(np.logical_and, links)


class Formula:
    """Commas separate outputs. `key` is the setting that messages name."""

    def __init__(self, text: str, key: str = "target.expr") -> None:
        self.text = text
        self.subject = f"{key}={text:.60}{'...' * (len(text) > 60)}"
        self.variables: set[str] = set()
        root = self._parse()
        self.outputs = root.elts if isinstance(root, ast.Tuple | ast.List) else [root]
        if not 1 <= len(self.outputs) <= MAX_COLUMNS:
            self._refuse(f"has {len(self.outputs)} outputs: give 1 to {MAX_COLUMNS}")
        self.has_comma_between_digits = isinstance(root, ast.Tuple) and any(
            re.fullmatch(rb"\d,\d", self._source.encode()[right.col_offset - 2 :][:3])
            for right in root.elts[1:]
        )
        for output in self.outputs:
            self._check(output, depth=0)
        self.is_numbered = bool(self.variables - set(_LETTERS))
        if self.is_numbered and self.variables & set(_LETTERS):
            self._refuse("mixes two ways to name inputs: use x, y, z or x1, x2, x3, ...")
        self.inputs = 1 + max((_COLUMN_OF[name] for name in self.variables), default=0)

    def input_names(self, inputs: int) -> tuple[str, ...]:
        return _numbered(inputs) if self.is_numbered else input_names(inputs)

    def __call__(
        self, x: Float[np.ndarray, "points inputs"]
    ) -> Float[np.ndarray, "points outputs"]:
        functions = {name: function for name, (function, _) in FUNCTIONS.items()}
        columns = {name: x[:, _COLUMN_OF[name]] for name in self.variables}
        evaluator = _ArrayEval(OPERATORS, functions, CONSTANTS | columns)
        with np.errstate(all="ignore"):
            values = [evaluator.eval(self.text, output) for output in self.outputs]
        return np.column_stack([np.broadcast_to(value, len(x)) for value in values])

    def _refuse(self, cause: str) -> NoReturn:
        raise UatError(f"{self.subject} {cause}.") from None

    def _refuse_nesting(self) -> NoReturn:
        self._refuse(
            f"is nested too deeply: the limit is {MAX_NESTING} levels, and each term of a sum is "
            "one. Simplify it, or group the terms in parentheses"
        )

    def _parse(self) -> ast.expr:
        if len(self.text) > MAX_CHARACTERS:
            self._refuse(
                f"has {len(self.text):,} characters, and the limit is {MAX_CHARACTERS:,}. "
                "Pass a Python function to uat.sweep instead"
            )
        source = self._source = " ".join(self.text.translate(_SPELLINGS).split())
        if "#" in source:  # Python would silently drop the rest
            self._refuse("contains #, which has no meaning in a formula: remove it")
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(source, mode="eval").body
        except (RecursionError, MemoryError):
            self._refuse_nesting()
        except (SyntaxError, ValueError) as error:
            if "too many nested" in str(error):
                self._refuse_nesting()
            self._refuse(f"is not a formula. {_syntax_advice(source)}")

    def _check(self, node: ast.AST, depth: int) -> None:
        if depth > MAX_NESTING:
            self._refuse_nesting()
        children: list[Any] = []
        match node:
            case ast.Constant(value=int() | float() as value):
                if value > float(np.finfo(float).max):
                    self._refuse("has a number too large for float64: rescale it")
            case ast.Name(id=name):
                self._check_variable(name)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                self._check_call(name, len(node.args))
                children = node.args
            case ast.Call(func=ast.Constant() | ast.BinOp() | ast.UnaryOp()):
                self._refuse(f"lacks an operator before a parenthesis. {_WRITE_PRODUCTS}")
            case ast.Call(func=ast.Attribute() as attribute):
                children = [attribute]
            case ast.Attribute(value=ast.Name(), attr=name) if name in FUNCTIONS | CONSTANTS:
                self._refuse(f"uses a module: write plain {name}, with nothing before it")
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()) if not (
                _is_condition(node.left) and _is_condition(node.right)
            ):
                self._refuse("needs parentheses around each side of & and |, as in (x>0) & (x<1)")
            case _ if isinstance(node, _STRUCTURE):
                children = list(ast.iter_child_nodes(node))
            case _ if type(node) not in OPERATORS:
                self._refuse(
                    f"is not allowed ({type(node).__name__}): a formula holds only numbers, "
                    "inputs, arithmetic, comparisons and maths functions"
                )
        for child in children:
            self._check(child, depth + 1)

    def _check_variable(self, name: str) -> None:
        if name in _COLUMN_OF:
            self.variables.add(name)
        elif name in FUNCTIONS:
            self._refuse(f"uses {name} without an argument: write {name}(x)")
        elif name not in CONSTANTS:
            self._refuse(
                f"uses {name:.30}, which is not known. The inputs are x, y, z or x1 to "
                f"x{MAX_COLUMNS}, the constants are pi, e and tau, and a product needs its *"
            )

    def _check_call(self, name: str, arguments: int) -> None:
        if name in _COLUMN_OF or name in CONSTANTS:
            self._refuse(f"lacks an operator after {name}. {_WRITE_PRODUCTS}")
        if name not in FUNCTIONS:
            close = get_close_matches(name.lower(), FUNCTIONS, n=1)
            advice = f"The nearest is {close[0]}" if close else f"Use {', '.join(FUNCTIONS)}"
            self._refuse(f"calls {name:.30}, which is not a known function. {advice}")
        allowed = FUNCTIONS[name][1]
        if arguments not in allowed:
            counts = ", ".join(map(str, allowed[:3])) + ", ..." * (len(allowed) > 3)
            self._refuse(f"gives {name} {arguments} argument(s), and it takes {counts}")


def _is_condition(node: ast.AST) -> bool:
    """& and | bind more tightly than comparisons, so x>0 & x<1 is not what it seems."""
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
            return True  # its sides are checked in their turn
    return False


def _syntax_advice(source: str) -> str:
    if source.count("(") != source.count(")"):
        return f"It has {source.count('(')} opening and {source.count(')')} closing parentheses"
    if re.search(r"(?<![<>=!])=(?!=)", source):
        return "Give only the right-hand side, and compare with =="
    if "|" in source:
        return "Write |x| as abs(x)"
    return f"{_WRITE_PRODUCTS}, powers as x^2 and functions as sin(x)"
