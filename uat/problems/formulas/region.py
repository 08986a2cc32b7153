"""A condition on a function's inputs: whether it holds at points, and on cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from uat.problems.formulas.ranges import ranges
from uat.problems.formulas.trees import Node, Points, Tree, in_float64

_ROUNDING = 2.0**-46  # of a coordinate: a move that outweighs the rounding of a comparison
_COMPARISONS = {"lt": np.less, "lte": np.less_equal}
_CONNECTIVES = {"and": np.logical_and, "or": np.logical_or}
_OPPOSITES = {"and": "or", "lt": "gte", "gt": "lte", "eq": "noteq"}
_OPPOSITES |= {opposite: name for name, opposite in _OPPOSITES.items()}


@dataclass(frozen=True)
class Region:
    """`text` is in the inputs' `names`, with numbers for any constants."""

    text: str
    names: tuple[str, ...]
    condition: Node  # from `normal_form`

    def holds(self, x: Points) -> np.ndarray:
        """As float64 computes it."""
        return _decided(self.condition, lambda side, _: in_float64([side], x)[:, 0])

    def contains(self, x: Points) -> np.ndarray:
        """Not where only rounding makes it hold: sqrt(1 - x^2 - y^2) may fail at such a point."""
        found = self.holds(x)
        rows = np.flatnonzero(found)
        rows = rows[~self.covers(x[rows], x[rows])]
        for move in np.r_[np.eye(x.shape[1]), -np.eye(x.shape[1])] if len(rows) else ():
            found[rows] &= self.holds(x[rows] * (1 + _ROUNDING * move))
        return found

    def covers(self, low: Points, high: Points) -> np.ndarray:
        """For each cell, whether it is certain to hold wherever it is defined."""
        return _decided(self.condition, lambda side, is_left: _range(side, low, high)[int(is_left)])

    def meets(self, low: Points, high: Points) -> np.ndarray:
        """For each cell, False only if it is certain to hold nowhere."""
        return _decided(self.condition, lambda side, is_left: _range(side, low, high)[1 - is_left])

    def comparisons(self) -> Iterator["Region"]:
        """Each has its own part of the edge."""
        if self.condition.name in _COMPARISONS:
            yield self
        for part in self.condition.operands if self.condition.name in _CONNECTIVES else ():
            assert isinstance(part, Node)
            yield from Region(self.text, self.names, part).comparisons()


def normal_form(tree: Tree, is_negated: bool = False) -> Node | None:
    """With only `and`, `or`, < and <=, so that a comparison with an undefined value is false,
    even under `not`. None if it is no condition."""
    if not isinstance(tree, Node) or tree.name not in {*_OPPOSITES, "not"}:
        return None
    if tree.name == "not":
        return normal_form(tree.operands[0], not is_negated)
    name, operands = _OPPOSITES[tree.name] if is_negated else tree.name, tree.operands
    if name in _CONNECTIVES:
        parts = tuple(filter(None, (normal_form(it, is_negated) for it in operands)))
        return Node(name, parts) if len(parts) == len(operands) else None
    if name in ("eq", "noteq"):
        both, less = ("and", "lte") if name == "eq" else ("or", "lt")
        return Node(both, (Node(less, operands), Node(less, operands[::-1])))
    return Node(name.replace("g", "l"), operands if name in _COMPARISONS else operands[::-1])


def _decided(condition: Tree, value: Callable[[Tree, bool], np.ndarray]) -> np.ndarray:
    """`value` takes one side of a comparison, and whether that is the left."""
    assert isinstance(condition, Node)
    name, operands = condition
    if name in _CONNECTIVES:
        return reduce(_CONNECTIVES[name], (_decided(it, value) for it in operands))
    return _COMPARISONS[name](value(operands[0], True), value(operands[1], False))


def _range(tree: Tree, low: Points, high: Points) -> np.ndarray:
    """A lone number is exact, so that 0.1 lies in x >= 0.1."""
    return np.full((2, 1), tree) if isinstance(tree, float) else ranges([tree], low, high)[..., 0]


def restricted(
    function: Callable[[Points], np.ndarray], outputs: int, region: Region | None, x: Points
) -> np.ndarray:
    """NaN outside the region, where the function is not called."""
    if region is None:
        return function(x)
    y = np.full((len(x), outputs), np.nan)
    if (is_inside := region.contains(x)).any():
        y[is_inside] = function(x[is_inside])
    return y
