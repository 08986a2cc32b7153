"""What a formula may use, and the NumPy function behind each word."""

from collections.abc import Callable
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np

Operation = Callable[..., Any]


def _special(name: str) -> Operation:
    return lambda x: getattr(import_module("scipy.special"), name)(x)  # slow to import


def _where(condition: Any, then: Any, otherwise: Any) -> Any:
    return np.where(condition != 0, then, otherwise)


def _piecewise(*arguments: Any) -> Any:
    """piecewise(condition, value, condition, value, ..., otherwise): the first that holds."""
    *cases, result = arguments
    for condition, value in reversed(list(zip(cases[::2], cases[1::2], strict=True))):
        result = _where(condition, value, result)
    return result


_NUMPY = (
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "expm1", "log", "log2", "log10", "log1p"),
    *("asin", "acos", "atan", "asinh", "acosh", "atanh"),
    *("arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"),
    *("sqrt", "cbrt", "square", "abs", "sign", "floor", "ceil", "round", "sinc"),
)
_UNARY: dict[str, Operation] = {
    **{name: getattr(np, name) for name in _NUMPY},
    **{name: _special(name) for name in ("erf", "erfc", "erfinv", "gamma", "j0", "j1")},
    "lgamma": _special("gammaln"),
    "ln": np.log,
    "cot": lambda x: 1 / np.tan(x),
    "sec": lambda x: 1 / np.cos(x),
    "csc": lambda x: 1 / np.sin(x),
    "sech": lambda x: 1 / np.cosh(x),
    "step": lambda x: np.heaviside(x, 1.0),
    "relu": lambda x: np.maximum(x, 0.0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(x, 0.0),
}
_BINARY = ("atan2", "arctan2", "hypot", "pow", "power", "mod", "minimum", "maximum", "heaviside")

# Each function, with the numbers of arguments that it takes.
FUNCTIONS: dict[str, tuple[Operation, range]] = {
    **{name: (function, range(1, 2)) for name, function in _UNARY.items()},
    **{name: (getattr(np, name), range(2, 3)) for name in _BINARY},
    "min": (lambda *values: reduce(np.minimum, values), range(2, 1000)),
    "max": (lambda *values: reduce(np.maximum, values), range(2, 1000)),
    "clip": (np.clip, range(3, 4)),
    "where": (_where, range(3, 4)),
    "piecewise": (_piecewise, range(3, 1000, 2)),
}

SYNONYMS = {
    "absolute": "abs",
    "fabs": "abs",
    "sgn": "sign",
    "expit": "sigmoid",
    "gammaln": "lgamma",
}

CONSTANTS = {"pi": np.pi, "π": np.pi, "e": np.e, "tau": 2 * np.pi}

# By the names of Python's nodes. Those of `and` and `or` take any number of operands.
OPERATORS: dict[str, Operation] = {
    "add": np.add,
    "sub": np.subtract,
    "mult": np.multiply,
    "div": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.mod,
    "pow": np.power,
    "usub": np.negative,
    "uadd": np.positive,
    "lt": np.less,
    "lte": np.less_equal,
    "gt": np.greater,
    "gte": np.greater_equal,
    "eq": np.equal,
    "noteq": np.not_equal,
    "and": lambda *values: reduce(np.logical_and, values),
    "or": lambda *values: reduce(np.logical_or, values),
    "not": np.logical_not,
}
