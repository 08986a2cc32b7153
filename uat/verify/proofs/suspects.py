"""Points of a formula that its samples may miss, such as a spike far narrower than their spacing.

They are the cells on which a proof would fail for any network, because no polynomial is yet proved
to follow the formula there. That does not depend on the network, so they are found once.

Taylor models grow too large with many inputs, and cells too many along a ridge. But a narrow
feature is an extreme of some part of the formula, and plain intervals lead to those.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import numpy as np

from uat.problems.domain import Domain
from uat.problems.formulas.formula import Formula
from uat.problems.formulas.ranges import halved, ranges
from uat.problems.formulas.trees import Node, Tree, columns_of, nodes, parts
from uat.problems.problem import Problem, Samples
from uat.verify.proofs.bisection import Bounds, bisect
from uat.verify.proofs.enclosures import Enclosure, Interval
from uat.verify.proofs.functions import count_operations, enclose_formula
from uat.verify.proofs.prover import basis_for, why_unbounded

_WORK = 2 * 10**6  # about half a second at most, once for each problem
_BATCH = 128  # cells: few, so that the work goes deep before it goes wide
_RESOLVED = 1e-10  # of the target's size
_MOST = 4096  # points: every network is measured at them
# Operations on a beam of cells. No search begins after the first count, which is about a quarter of
# a second, and one in a hundred inputs may take the second.
_STEPS, _MOST_STEPS = 20_000, 500_000
_BEAM = 128
_SAMPLES = 2048
_UNSEEN = 0.1  # of the spread of a part's samples: what lies further beyond them is a feature
_HALVINGS = 52  # of each side, at most
_SETTLED = 0.01  # of the way from the samples to the end of the range


@lru_cache(maxsize=16)
@np.errstate(all="ignore")
def suspects_of(problem: Problem) -> Samples:
    if not isinstance(formula := problem.function, Formula) or not problem.domain:
        return problem.test.some(0)
    x = problem.test.x[:0]
    if not why_unbounded(formula, problem.inputs):
        x = _unresolved(problem, formula, problem.domain)
    if problem.inputs > 1:
        x = np.vstack([x, *_extremes(problem, formula, problem.domain)])
    y = formula(x)
    return Samples(*(part[np.isfinite(y).all(axis=1)] for part in (x, y)))


def _unresolved(problem: Problem, formula: Formula, domain: Domain) -> np.ndarray:
    basis, least, scales = basis_for(domain), np.abs(problem.test.y).min(0), problem.measure.scales
    floor = _RESOLVED * problem.measure.sizes(problem.test.y).max()
    spacing = len(problem.test.x) ** (-1 / problem.inputs)
    points, changes = [], []

    def enclose(cells: Interval) -> Bounds:
        model = enclose_formula(formula, Enclosure.inputs(basis, cells)).model
        middles = cells.low / 2 + cells.high / 2
        widths = (domain.places(cells.high) - domain.places(cells.low)) / domain.sides
        unit = scales * (np.fmax(np.abs(model.terms[0]), least) if problem.is_relative else 1)
        change = (np.abs(model.terms[1:]).sum(axis=0) / unit).max(axis=1)
        remainder = (model.radius / unit).max(axis=1)
        # A fine cell on which the formula is known to change lies on the feature, not just near it.
        is_kept = (widths.min(axis=1) < 2 * spacing) & (change > np.maximum(remainder, floor))
        points.append(middles[is_kept])
        changes.append(change[is_kept])
        # In steps of two, cells along a ridge are equals, and the newest of equals goes first.
        doubt = np.maximum(2 ** np.ceil(np.log2(remainder)), floor)
        return Bounds(np.where(widths.any(axis=1), doubt, floor), 0 * change, remainder, middles)

    cost = len(basis.powers) * (problem.inputs + count_operations(formula))
    bisect(enclose, domain, max(1, _WORK // cost), _BATCH)
    return np.vstack(points)[np.argsort(-np.concatenate(changes), kind="stable")[:_MOST]]


def _extremes(problem: Problem, formula: Formula, domain: Domain) -> Iterator[np.ndarray]:
    """Of the parts whose range goes far beyond their samples, the furthest first."""
    (low, high), x = domain.ends[:, None], problem.test.some(_SAMPLES).x
    inner = (it for it in nodes(*formula.trees) if it.name not in ("add", "sub", "usub"))
    unseen = []
    for node in filter(columns_of, inner):
        (least, most), seen = ranges([node], low, high).ravel(), ranges([node], x, x)
        bottom, top = np.fmin.reduce(seen[1], axis=None), np.fmax.reduce(seen[0], axis=None)
        spread = max(top - bottom, _RESOLVED * abs(top))
        for gap, sign in ((most - top, "uadd"), (bottom - least, "usub")):
            if gap > _UNSEEN * spread:
                unseen.append((gap / spread, Node(sign, (node,)), _SETTLED * gap, node.operands))
    steps = 0
    for _, tree, close, operands in sorted(unseen, key=lambda it: -it[0]):
        if steps > _STEPS:
            return
        point, is_settled, work = _highest(tree, domain, close)
        steps += work
        yield point
        # An operand shows the way where its function is flat, as exp is far from a peak.
        for operand, sign in product(operands * (not is_settled), ("uadd", "usub")):
            if isinstance(operand, Node) and columns_of(operand):
                point, _, work = _highest(Node(sign, (operand,)), domain, 0)
                steps += work
                yield point


def _highest(tree: Tree, domain: Domain, close: float) -> tuple[np.ndarray, bool, int]:
    """About where it is highest, whether that is certain to within `close`, and the steps taken.

    It is branch and bound on a beam of the cells with the highest bounds, and among equals with
    the highest middles.
    """
    size, steps, close = len(list(parts(tree))), 0, close if close < np.inf else 0
    low, high = domain.ends[:, None]
    best, dropped, at = -np.inf, -np.inf, low[0] / 2 + high[0] / 2
    for axis in (columns_of(tree) * _HALVINGS)[: _MOST_STEPS // size]:
        (low, high), steps = halved(low, high, axis), steps + size
        middles = low / 2 + high / 2
        found = np.fmax(ranges([tree], np.r_[low, middles], np.r_[high, middles]), -np.inf)
        bounds = np.where(domain.meets(low, high), found[1, : len(low), 0], -np.inf)
        values = np.where(domain.meets(middles, middles), found[0, len(low) :, 0], -np.inf)
        if values.max() > best:
            best, at = values.max(), middles[values.argmax()]
        rows = np.lexsort((-values, -bounds))
        dropped = bounds[rows[_BEAM:]].max(initial=dropped)
        low, high = low[rows[:_BEAM]], high[rows[:_BEAM]]
        if bounds.max() <= best + close + _RESOLVED * abs(best):
            break
    return domain.moved_inside(at[None]), max(dropped, bounds.max()) <= best + close, steps
