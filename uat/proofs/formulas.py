"""A formula's syntax tree, evaluated on enclosures.

Its numbers, and arithmetic on numbers alone such as 1/3, stand for their float64 values.
"""

import ast
import operator
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from uat.problems.functions import vocabulary
from uat.problems.functions.formula import Formula
from uat.proofs import functions
from uat.proofs.enclosures import Enclosure, where


def _not(z: Enclosure) -> Enclosure:
    return -z.is_nonzero() + 1


def _and(a: Enclosure, b: Enclosure) -> Enclosure:
    return where(a, b.is_nonzero(), 0)


def _or(a: Enclosure, b: Enclosure) -> Enclosure:
    return where(a, 1, b.is_nonzero())


_OPERATORS: dict[type, Callable[..., Enclosure]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: lambda a, b: a.square() if a is b else a * b,
    ast.Div: functions.divide,
    ast.FloorDiv: functions.floor_divide,
    ast.Mod: functions.mod,
    ast.Pow: functions.power,
    ast.USub: operator.neg,
    ast.UAdd: lambda z: z,
    ast.Lt: lambda a, b: (b - a).is_positive(),
    ast.LtE: lambda a, b: (b - a).is_positive(or_zero=True),
    ast.Gt: lambda a, b: (a - b).is_positive(),
    ast.GtE: lambda a, b: (a - b).is_positive(or_zero=True),
    ast.Eq: lambda a, b: _not(a - b),
    ast.NotEq: lambda a, b: (a - b).is_nonzero(),
    ast.And: _and,
    ast.BitAnd: _and,
    ast.Or: _or,
    ast.BitOr: _or,
    ast.Not: _not,
}


def _nodes(formula: Formula) -> Iterator[ast.AST]:
    return (node for output in formula.outputs for node in ast.walk(output))


def _is_same(a: ast.expr, b: ast.expr) -> bool:
    return ast.dump(a) == ast.dump(b)


def lacking_functions(formula: Formula) -> list[str]:
    """Those that have no interval form."""
    called = {ast.unparse(node.func) for node in _nodes(formula) if isinstance(node, ast.Call)}
    return sorted(called - functions.FUNCTIONS.keys())


def count_operations(formula: Formula) -> int:
    return sum(isinstance(node, ast.Call | ast.BinOp | ast.Compare) for node in _nodes(formula))


def enclose_formula(formula: Formula, x: Enclosure) -> Enclosure:
    """Inputs and outputs lie along the last axis."""
    names = formula.input_names(x.model.basis.inputs)
    inputs, like = {name: x.column(i) for i, name in enumerate(names)}, x.column(0).like

    def enclose(node: ast.expr) -> Enclosure:
        return like(value(node))

    def apply(operation: ast.AST, *operands: Any) -> Any:
        if any(isinstance(operand, Enclosure) for operand in operands):
            return _OPERATORS[type(operation)](*map(like, operands))
        number = float(vocabulary.OPERATORS[type(operation)](*operands))
        return number if np.isfinite(number) else like(0.0).unknown()

    def value(node: ast.expr) -> Enclosure | float:
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name(id=name):
                return inputs[name] if name in inputs else vocabulary.CONSTANTS[name]
            case ast.UnaryOp():
                return apply(node.op, value(node.operand))
            case ast.BinOp(ast.Call(ast.Name("sin"), [a]), ast.Div(), b) if _is_same(a, b):
                return functions.sin_over(enclose(a))
            case ast.BinOp():
                return apply(node.op, value(node.left), value(node.right))
            case ast.BoolOp():
                return reduce(_OPERATORS[type(node.op)], map(enclose, node.values))
            case ast.Compare():
                sides = pairwise(map(enclose, (node.left, *node.comparators)))
                links = (apply(op, *pair) for op, pair in zip(node.ops, sides, strict=True))
                return reduce(_and, links)
            case ast.IfExp():
                return where(*map(enclose, (node.test, node.body, node.orelse)))
            case ast.Call(func=ast.Name(id=name)):
                return functions.FUNCTIONS[name](*map(enclose, node.args))
        return like(0.0).unknown()

    return Enclosure.stacked(list(map(enclose, formula.outputs)))
