"""A formula as a tree of named operations, which any kind of arithmetic can evaluate."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from uat.problems.formulas.vocabulary import CONSTANTS, FUNCTIONS, OPERATORS

Points = Float[np.ndarray, "points inputs"]
Values = Float[np.ndarray, "points outputs"]
ArrayFunction = Callable[[Points], Values]
Operations = Mapping[str, Callable[..., Any]]

_ALIASES = {"ln": "log", "power": "pow", "minimum": "min", "maximum": "max"}
_ALIASES |= {"bitand": "and", "bitor": "or"}


class Node(NamedTuple):
    name: str
    operands: "tuple[Tree, ...]"


Tree = Node | int | float  # an int is an input's column, and a float is a number


def operation_name(operator: ast.AST | str) -> str:
    name = operator if isinstance(operator, str) else type(operator).__name__.lower()
    return _ALIASES.get(name, name).replace("arc", "a")


@np.errstate(all="ignore")
def tree_of(node: ast.AST, columns: Mapping[str, int]) -> Tree:
    """Of a checked expression. Arithmetic on numbers alone, as in 1/3, is done in float64."""

    def applied(operator: ast.AST, *operands: Tree) -> Tree:
        if all(isinstance(it, float) for it in operands):
            return float(OPERATORS[operation_name(operator)](*operands))
        return named(operator, *operands)

    def named(operator: ast.AST | str, *operands: Tree) -> Node:
        return Node(operation_name(operator), operands)

    def tree(node: ast.AST) -> Tree:
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name(id=name):
                return columns[name] if name in columns else CONSTANTS[name]
            case ast.UnaryOp():
                return applied(node.op, tree(node.operand))
            case ast.BinOp():
                return applied(node.op, tree(node.left), tree(node.right))
            case ast.BoolOp():
                return named(node.op, *map(tree, node.values))
            case ast.Compare():
                sides = pairwise(map(tree, (node.left, *node.comparators)))
                links = [applied(op, *pair) for op, pair in zip(node.ops, sides, strict=True)]
                return named("and", *links) if links[1:] else links[0]
            case ast.IfExp():
                return named("where", *map(tree, (node.test, node.body, node.orelse)))
        assert isinstance(node, ast.Call)
        return named(ast.unparse(node.func), *map(tree, node.args))

    return tree(node)


def parts(tree: Tree) -> Iterator[Tree]:
    """Each before its operands."""
    yield tree
    for operand in tree.operands if isinstance(tree, Node) else ():
        yield from parts(operand)


def nodes(*trees: Tree) -> list[Node]:
    return [it for tree in trees for it in parts(tree) if isinstance(it, Node)]


def columns_of(tree: Tree) -> list[int]:
    return sorted({it for it in parts(tree) if isinstance(it, int)})


def evaluate(tree: Tree, operations: Operations, inputs: Any) -> Any:
    if isinstance(tree, Node):
        return operations[tree.name](*[evaluate(it, operations, inputs) for it in tree.operands])
    return inputs[tree] if isinstance(tree, int) else operations["number"](tree)


def _as_floats(function: Callable[..., Any], *operands: Any) -> np.ndarray:
    return np.asarray(function(*operands), np.float64)


_NUMPY = {"number": float, **OPERATORS, **{name: it for name, (it, _) in FUNCTIONS.items()}}
_FLOAT64 = {name: partial(_as_floats, function) for name, function in _NUMPY.items()}


@np.errstate(all="ignore")
def in_float64(trees: Sequence[Tree], x: Points) -> Values:
    """A condition is worth 1 or 0."""
    values, inputs = np.empty((len(x), len(trees))), np.asarray(x, np.float64).T
    for index, tree in enumerate(trees):
        values[:, index] = evaluate(tree, _FLOAT64, inputs)
    return values


def uncertainty(number: float) -> float:
    """How far a number such as 0.1 or 2*pi may be from the one that its writer meant."""
    return 0.0 if (number * 2**20).is_integer() else abs(number) * 2.0**-51


def completed(given: Operations) -> dict[str, Callable[..., Any]]:
    """With the rest of the vocabulary, in terms of the operations that are given."""
    number, add, sub, mult, div = map(given.__getitem__, ("number", "add", "sub", "mult", "div"))
    where, less, equal, sin, cos = map(given.__getitem__, ("where", "lt", "eq", "sin", "cos"))
    floor, larger, smaller = map(given.__getitem__, ("floor", "larger", "smaller"))
    zero, one = number(0.0), number(1.0)

    def piecewise(*values: Any) -> Any:
        cases = reversed(list(zip(values[::2], values[1::2], strict=False)))
        return reduce(lambda rest, case: where(*case, rest), cases, values[-1])

    return {
        "uadd": lambda z: z,
        "gt": lambda a, b: less(b, a),
        "lte": lambda a, b: where(less(b, a), zero, one),
        "gte": lambda a, b: where(less(a, b), zero, one),
        "noteq": lambda a, b: where(equal(a, b), zero, one),
        "not": lambda z: where(z, zero, one),
        "and": lambda *values: reduce(lambda rest, z: where(z, rest, zero), values, one),
        "or": lambda *values: reduce(lambda rest, z: where(z, one, rest), values, zero),
        "piecewise": piecewise,
        "sign": lambda z: where(less(z, zero), number(-1.0), less(zero, z)),
        "step": lambda z: where(less(z, zero), zero, one),
        "heaviside": lambda z, at_zero: where(z, less(zero, z), at_zero),
        "floordiv": lambda a, b: floor(div(a, b)),
        "mod": lambda a, b: sub(a, mult(b, floor(div(a, b)))),
        "max": lambda *values: reduce(larger, values),
        "min": lambda *values: reduce(smaller, values),
        "clip": lambda z, low, high: smaller(larger(z, low), high),
        "relu": lambda z: larger(z, zero),
        "hypot": lambda a, b: given["sqrt"](add(given["square"](a), given["square"](b))),
        "tan": lambda z: div(sin(z), cos(z)),
        "cot": lambda z: div(cos(z), sin(z)),
        "sec": lambda z: div(one, cos(z)),
        "csc": lambda z: div(one, sin(z)),
        "sech": lambda z: div(one, given["cosh"](z)),
        "sigmoid": lambda z: div(one, add(one, given["exp"](given["usub"](z)))),
        **given,
    }
