"""The error of a piecewise-linear network against a piecewise-linear formula, in exact arithmetic.

No box follows a slanting kink, so a Taylor model's remainder there falls only as fast as the box's
width. Here a cell is cut along every kink and jump. On each polytope that results the error is
linear, and so is largest at a vertex.
"""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from uat.problems.formulas.formula import Formula
from uat.problems.formulas.ranges import ranges
from uat.problems.formulas.trees import Node, Tree, columns_of, completed, evaluate
from uat.problems.measure import ErrorMeasure
from uat.verify.proofs.bisection import Bounds
from uat.verify.proofs.enclosures import ROUNDOFF, Interval, rounded_up

MOST_INPUTS = 10  # a box then has a thousand vertices
ACTIVATIONS = ("hard_sigmoid", "leaky_relu", "linear", "relu")
_KINKED = {"add", "sub", "uadd", "usub", "abs", "relu", "max", "min", "clip", "where", "piecewise"}
_STEPPED = {"lt", "lte", "gt", "gte", "eq", "noteq", "and", "or", "not"}
_STEPPED |= {"sign", "step", "floor", "ceil"}
_FADING = 2.0**-20  # any factor below 1 is sound

_exact = np.frompyfunc(lambda number: fmpq(*float(number).as_integer_ratio()), 1, 1)


def degree(tree: Tree) -> float:
    """On each piece: 0 if it is constant, 1 if it is linear, and otherwise more."""
    if not (isinstance(tree, Node) and columns_of(tree)):
        return isinstance(tree, int)
    degrees = list(map(degree, tree.operands))
    if tree.name == "mult":
        return sum(degrees)
    is_over_constant = tree.name in ("div", "mod") and not degrees[1]
    if tree.name in _KINKED or is_over_constant:
        return max(degrees)
    return 0 if tree.name in _STEPPED and max(degrees) <= 1 else math.inf


class Polytope(NamedTuple):
    """Each plane that bounds it has a bit. Those in `open` hold none of its points."""

    vertices: np.ndarray  # of rationals, a row for each
    planes: list[int]  # for each vertex, those that it lies on
    open: int = 0

    @classmethod
    def box(cls, low: np.ndarray, high: np.ndarray) -> "Polytope":
        sides = [{a: 1, b: 2} if a < b else {a: 3} for a, b in zip(low, high, strict=True)]
        corners = list(product(*sides))
        planes = [sum(sides[i][end] << 2 * i for i, end in enumerate(it)) for it in corners]
        return cls(_exact(np.array(corners)), planes)

    def parts(self, z: np.ndarray) -> Iterator["Polytope"]:
        """Where a linear function with these values is below 0, and where it is not."""
        bit = 1 << max(self.planes).bit_length()
        edges = [it for it in product(*map(np.flatnonzero, (z < 0, z > 0))) if self._is_edge(*it)]
        x = self.vertices
        cut = [x[i] + (x[j] - x[i]) * (z[i] / (z[i] - z[j])) for i, j in edges]
        on_cut = [self.planes[i] & self.planes[j] | bit for i, j in edges]
        planes = [it | bit * (value == 0) for it, value in zip(self.planes, z, strict=True)]
        for kept, is_open in ((z <= 0, True), (z >= 0, False)):
            opened = self.open & (bit - 1) | bit * is_open
            yield Polytope(np.vstack([x[kept], *cut]), [*compress(planes, kept), *on_cut], opened)

    def _is_edge(self, i: Any, j: Any) -> bool:
        """Whether no third vertex lies on all the planes that these two share."""
        shared = self.planes[i] & self.planes[j]
        is_thin = shared.bit_count() >= self.vertices.shape[1] - 1
        return is_thin and sum(it & shared == shared for it in self.planes) == 2


class _Kink(Exception):
    """The polytope must be cut where the function with these values is 0."""


@dataclass(frozen=True)
class Linear:
    """Quantities on a polytope, with a row for each vertex. At a weighted mean of the vertices,
    each is within that mean of `radius` of that mean of `values`.

    It has the methods of an `Enclosure` that a piecewise-linear forward pass uses. The bounds on
    rounding there are convex, so their values at the vertices are such a radius.
    """

    polytope: Polytope
    values: np.ndarray  # rationals
    radius: Any = 0.0

    @cached_property
    def floats(self) -> np.ndarray:
        return self.values.astype(float)

    @property
    def range(self) -> Interval:
        return Interval.around(self.floats, rounded_up(self.radius + ROUNDOFF * abs(self.floats)))

    def like(self, value: Any, radius: Any = 0.0) -> "Linear":
        if isinstance(value, Linear):
            return value
        return Linear(self.polytope, np.full(self.values.shape, _exact(value), object), radius)

    def within(self, *_: Any) -> "Linear":
        return self

    def widened(self, radius: Any) -> "Linear":
        if not np.isfinite(radius).all():
            raise OverflowError
        total = self.radius + radius
        return Linear(self.polytope, self.values, rounded_up(total) if np.any(total) else 0.0)

    def affine(self, kernel: np.ndarray, bias: np.ndarray) -> "Linear":
        products = fmpq_mat(self.values.tolist()) * _matrix(kernel.shape, kernel.tobytes())
        sums = Linear(self.polytope, np.array(products.tolist()) + _exact(bias))
        return sums.widened(
            rounded_up(np.broadcast_to(self.radius, self.values.shape) @ abs(kernel))
        )

    def __neg__(self) -> "Linear":
        return Linear(self.polytope, -self.values, self.radius)

    def __add__(self, other: Any) -> "Linear":
        other = self.like(other)
        total = Linear(self.polytope, self.values + other.values, self.radius)
        return total if other.is_exact else total.widened(other.radius)

    def __sub__(self, other: Any) -> "Linear":
        return self + -other

    def __mul__(self, other: Any) -> "Linear":
        """One of the two is constant."""
        a, b = self, self.like(other)
        exact = Linear(self.polytope, a.values * b.values)
        if a.is_exact and b.is_exact:
            return exact
        a, b = (a, b) if (b.values == b.values[0]).all() else (b, a)
        slack = np.max(b.radius)
        return exact.widened(rounded_up(a.radius * abs(b.floats) + slack * a.range.size))

    def __truediv__(self, constant: "Linear") -> "Linear":
        inverse = Linear(self.polytope, 1 / constant.values)
        if not constant.is_exact:
            share = np.max(constant.radius) / constant.range.least_size.min()
            inverse = inverse.widened(rounded_up(share * abs(inverse.floats)))
        return self * inverse

    @property
    def is_exact(self) -> bool:
        return isinstance(self.radius, float) and not self.radius

    def relu(self) -> "Linear":
        """Below the kink the radius fades. It does so slowly, so that a vertex on the kink has
        about the bound of the float nearest to it."""
        is_below = self.values < 0
        for column in np.flatnonzero(is_below.any(axis=0) & (self.values > 0).any(axis=0)):
            raise _Kink(self.values[:, column])
        radius = self.radius
        if not self.is_exact:
            radius = np.clip(rounded_up(radius) + _FADING * self.floats, 0, radius)
        return Linear(self.polytope, np.where(is_below, _exact(0), self.values), radius)

    def is_negative(self) -> bool:
        """For one quantity, at every point of the polytope or at none."""
        if not self.is_exact:
            raise FloatingPointError
        z = self.values[:, 0]
        if (z < 0).any() and (z >= 0).any():
            face = reduce(operator.and_, compress(self.polytope.planes, z >= 0))
            if (z > 0).any() or not face & self.polytope.open:
                raise _Kink(z)
        return bool((z < 0).any())

    def is_nonzero(self) -> bool:
        return self.is_negative() or (-self).is_negative()

    def floor(self) -> "Linear":
        whole = Linear(self.polytope, np.full(self.values.shape, fmpq(self.values.min().floor())))
        (self - whole - 1).is_negative()  # or else the polytope is cut there
        return whole


@lru_cache(maxsize=64)
def _matrix(shape: tuple[int, int], floats: bytes) -> fmpq_mat:
    return fmpq_mat(*shape, _exact(np.frombuffer(floats)).tolist())


_OPERATIONS: dict[str, Any] = {
    "add": operator.add,
    "sub": operator.sub,
    "usub": operator.neg,
    "mult": operator.mul,
    "div": operator.truediv,
    "relu": Linear.relu,
    "abs": lambda z: z.relu() + (-z).relu(),
    "larger": lambda a, b: b + (a - b).relu(),
    "smaller": lambda a, b: a - (a - b).relu(),
    "lt": lambda a, b: a.like((a - b).is_negative()),
    "eq": lambda a, b: a.like(not (a - b).is_nonzero()),
    "where": lambda condition, a, b: a if condition.is_nonzero() else b,
    "floor": Linear.floor,
    "ceil": lambda z: -(-z).floor(),
    "between": lambda low, high: low.widened(np.max((high - low).range.size)),
    "sin": None,  # `completed` asks for these two
    "cos": None,
}


def _with_ranges(tree: Tree, point: np.ndarray) -> Tree:
    """Each constant such as sqrt(2) gives way to the floats around it."""
    if not isinstance(tree, Node):
        return tree
    if columns_of(tree):
        return Node(tree.name, tuple(_with_ranges(it, point) for it in tree.operands))
    return Node("between", tuple(ranges([tree], point, point).ravel().tolist()))


class ExactBounds:
    """For `bisect`. Once no `vertices` are left to visit, every cell's bound is infinite."""

    def __init__(
        self, forward: Callable[[Any], Any], formula: Formula, measure: ErrorMeasure, vertices: int
    ) -> None:
        self._forward, self._measure, self.vertices = forward, measure, vertices
        self._trees = [_with_ranges(it, np.zeros((1, formula.inputs))) for it in formula.trees]

    def __call__(self, cells: Interval) -> Bounds:
        most, least, peak = map(np.array, zip(*map(self._on_cell, *cells), strict=True))
        return Bounds(most, least, most, peak)

    def _on_cell(self, low: np.ndarray, high: np.ndarray) -> tuple[float, float, np.ndarray]:
        found, waiting = [], [Polytope.box(low, high)]
        while waiting and self.vertices > 0:
            polytope = waiting.pop()
            self.vertices -= len(polytope.planes)
            try:
                found.append(self._on_polytope(polytope))
            except _Kink as kink:
                waiting += polytope.parts(*kink.args)
            except (ArithmeticError, ValueError):  # 1/0, an overflow, NaN or a doubtful comparison
                return math.inf, 0.0, low
        return (math.inf, 0.0, low) if waiting else max(found, key=lambda it: it[0])

    def _on_polytope(self, polytope: Polytope) -> tuple[float, float, np.ndarray]:
        x = Linear(polytope, polytope.vertices)
        inputs, predictions = _columns(x), _columns(self._forward(x))
        known = completed(_OPERATIONS | {"number": inputs[0].like})
        targets = [evaluate(tree, known, inputs) for tree in self._trees]
        most = least = np.zeros((len(x.values), 1))
        for output, target, scale in zip(predictions, targets, self._measure.scales, strict=True):
            error, unit = (output - target).range, Interval(np.ones(()), np.ones(()))
            if self._measure.is_relative:  # a ratio of linear functions also peaks at a vertex
                unit = target.range
                if not ((unit.low > 0).all() or (unit.high < 0).all()):
                    raise ZeroDivisionError
            most = np.maximum(most, rounded_up(error.size / unit.least_size / scale))
            least = np.maximum(least, error.least_size / rounded_up(unit.size * scale))
        worst = most.argmax()
        return most.flat[worst], least.flat[worst], x.floats[worst]


def _columns(it: Linear) -> list[Linear]:
    radius = np.broadcast_to(it.radius, it.values.shape)
    columns = range(it.values.shape[1])
    return [Linear(it.polytope, it.values[:, [k]]).widened(radius[:, [k]]) for k in columns]
