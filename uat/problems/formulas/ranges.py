"""Plain interval arithmetic in NumPy: fast enough for every call of a formula, in any inputs.

A range holds the formula's exact value wherever that is defined, and is NaN if it is nowhere. It
also holds the value that float64 computes, and allows for the rounding of the formula's numbers.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module

import numpy as np
from jaxtyping import Float

from uat.problems.formulas.trees import Tree, completed, evaluate, uncertainty
from uat.problems.formulas.vocabulary import FUNCTIONS

Range = Float[np.ndarray, "2 _"]  # the low ends, and the high ends

_EPS = float(np.finfo(float).eps)
# The relative errors that are assumed of NumPy's functions and of SciPy's. Tests hold them to it.
_NUMPY, _SCIPY = 4 * _EPS, 1024 * _EPS
_SUBNORMAL = 1e-307  # a library may give 0 for anything smaller
_OUT = np.array([[-1.0], [1.0]])
_ALL, _POSITIVE = _OUT * np.inf, np.array([[0.0], [np.inf]])


@np.errstate(all="ignore")
def ranges(
    trees: Sequence[Tree],
    low: Float[np.ndarray, "cells inputs"],
    high: Float[np.ndarray, "cells inputs"],
) -> Float[np.ndarray, "2 cells trees"]:
    inputs, found = np.array([low.T, high.T], float), np.empty((2, len(low), len(trees)))
    for index, tree in enumerate(trees):
        found[..., index] = evaluate(tree, _OPERATIONS, inputs.swapaxes(0, 1))
    return found


def is_bounded(trees: Sequence[Tree], low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """For each cell, whether the ranges show that."""
    return ~np.isinf(ranges(trees, low, high)).any(axis=(0, 2))


def halved(low: np.ndarray, high: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The corners of all the lower halves of these cells, and then of the upper ones."""
    lower, upper = high.copy(), low.copy()
    lower[:, axis] = upper[:, axis] = low[:, axis] / 2 + high[:, axis] / 2
    return np.r_[low, upper], np.r_[lower, high]


def _rounded(z: Range) -> Range:
    return np.nextafter(z, _ALL)


def _widened(z: Range, error: float) -> Range:
    z = _rounded(z)  # so that a low end is never +inf
    return z + _OUT * (error * np.abs(z) + _SUBNORMAL)


def _ends(low: np.ndarray, high: np.ndarray) -> Range:
    return np.array([low, high], float)


def _hull(values: np.ndarray) -> Range:
    values = values.reshape(4, -1)
    return _ends(np.fmin.reduce(values), np.fmax.reduce(values))  # 0 * inf is left to the others


@lru_cache(maxsize=4096)
def _number(value: float) -> Range:
    return value + _OUT * uncertainty(value)


def _times(a: Range, b: Range) -> Range:
    return _rounded(_hull(a[:, None] * b))


def _over(a: Range, b: Range) -> Range:
    b = np.where(b == 0, -_OUT * 0.0, b)  # so that 1/[0, 1] is [1, inf]
    return np.where(np.signbit(b[0]) > np.signbit(b[1]), _ALL, _rounded(_hull(a[:, None] / b)))


def _size(z: Range) -> Range:
    return np.maximum(np.maximum(z, -z[::-1]), 0)


def _square(z: Range) -> Range:
    return np.maximum(_rounded(_size(z) ** 2), 0)


def _within(z: Range, domain: Range) -> Range:
    return np.where((z[1] < domain[0]) | (z[0] > domain[1]), np.nan, np.clip(z, *domain))


def _power(base: Range, exponent: Range) -> Range:
    if exponent.size == 2 and exponent[0, 0] == exponent[1, 0] == 2:
        return _square(base)
    sizes = np.maximum(_widened(_hull(_size(base)[:, None] ** exponent), _NUMPY), 0)
    # A negative base has a value only where the exponent is whole.
    is_whole = (exponent[0] == exponent[1]) & (exponent[0] % 1 == 0)
    signs = np.where(is_whole & (exponent[0] % 2 == 1), np.where(base < 0, -1.0, 1.0), 1.0)
    signs = np.where(
        ~is_whole & (base[0] < 0) & (exponent[0] <= np.floor(exponent[1])), _OUT, signs
    )
    is_undefined = (base[1] < 0) & (exponent[0] > np.floor(exponent[1]))
    return np.where(is_undefined, np.nan, _times(sizes, signs))


def _monotone(
    name: str, error: float = _NUMPY, domain: Range | None = None, step: int = 1
) -> Callable[[Range], Range]:
    """A `step` of -1 is for a function that falls."""
    function = FUNCTIONS[name][0]
    return lambda z: _widened(function(z if domain is None else _within(z, domain))[::step], error)


def _wave(name: str, slope: float = 1.0, error: float = 0.0) -> Callable[[Range], Range]:
    """Within [-1, 1], and no steeper than `slope`. `error` is absolute, for each unit of input."""
    function = FUNCTIONS[name][0]

    def wave(z: Range) -> Range:
        reach = slope * (z[1] - z[0]) + (error and error * (1 + np.abs(z[0])))
        middle = function(z).mean(axis=0)  # the slope limits how far it gets from both ends
        found = middle + _OUT * (reach * (0.5 + 2 * _NUMPY) + 2 * _NUMPY * np.abs(middle))
        return np.where(reach == np.inf, _OUT, np.clip(_rounded(found), -1, 1))

    return wave


def _lgamma(z: Range) -> Range:
    """It is convex between its poles, so it lies above its tangents."""
    ends, slopes = FUNCTIONS["lgamma"][0](z), import_module("scipy.special").digamma(z)
    dip = np.where(slopes.prod(axis=0) > 0, 0, np.abs(slopes).max(axis=0) * (z[1] - z[0]))
    found = _widened(_ends(ends.min(axis=0) - dip, ends.max(axis=0)), 4 * _NUMPY) + _OUT * _SCIPY
    return np.where((np.ceil(z[0]) <= np.minimum(z[1], 0)) | (z[1] == np.inf), _ALL, found)


def _gamma(z: Range) -> Range:
    sizes = _widened(np.exp(_lgamma(z)), _NUMPY)
    signed = np.where((z[0] < 0) & (np.floor(z[0]) % 2 == 1), -sizes[::-1], sizes)
    return np.where(np.ceil(z[0]) <= np.minimum(z[1], 0), _ALL, signed)


def _atan2(y: Range, x: Range) -> Range:
    is_cut = (y[0] <= 0) & (y[1] >= 0) & (x[0] <= 0)
    return _widened(np.where(is_cut, _OUT * np.pi, _hull(np.arctan2(y[:, None], x))), _NUMPY)


def _where(condition: Range, then: Range, otherwise: Range) -> Range:
    low, high = _size(condition)
    either = _OUT * np.fmax(_OUT * then, _OUT * otherwise)
    return np.where(low > 0, then, np.where(high == 0, otherwise, either))


_RISING = ("exp", "expm1", "sinh", "tanh", "asinh", "atan", "cbrt", "erf", "softplus")
_OPERATIONS = completed(
    {
        "number": _number,
        "add": lambda a, b: _rounded(a + b),
        "sub": lambda a, b: _rounded(a - b[::-1]),
        "usub": lambda z: -z[::-1],
        "mult": _times,
        "div": _over,
        "pow": _power,
        "square": _square,
        "abs": _size,
        "larger": np.maximum,
        "smaller": np.minimum,
        "where": _where,
        "lt": lambda a, b: _ends(a[1] < b[0], ~(a[0] >= b[1])),
        "eq": lambda a, b: _ends((a == b[::-1]).all(axis=0), ~((a[0] > b[1]) | (a[1] < b[0]))),
        **{name: FUNCTIONS[name][0] for name in ("floor", "ceil", "round")},
        **{name: _monotone(name) for name in _RISING},
        **{name: _monotone(name, domain=_POSITIVE) for name in ("sqrt", "log", "log2", "log10")},
        **{name: _monotone(name, domain=_OUT) for name in ("asin", "atanh")},
        "log1p": _monotone("log1p", domain=_POSITIVE - 1),
        "acosh": _monotone("acosh", domain=_POSITIVE + 1),
        "acos": _monotone("acos", domain=_OUT, step=-1),
        "erfc": _monotone("erfc", _SCIPY, step=-1),
        "erfinv": _monotone("erfinv", _SCIPY, _OUT),
        "cosh": lambda z: _widened(np.cosh(_size(z)), _NUMPY),
        **{name: _wave(name) for name in ("sin", "cos")},
        **{name: _wave(name, error=4 * _NUMPY) for name in ("j0", "j1")},
        "sinc": _wave("sinc", np.pi, 4 * _NUMPY),
        "lgamma": _lgamma,
        "gamma": _gamma,
        "atan2": _atan2,
    }
)
