"""Points of a formula that its samples may miss, such as a spike far narrower than their spacing.

They are the cells on which a proof would fail for any network, because no polynomial is yet proved
to follow the formula there. That does not depend on the network, so they are found once.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from uat.problems.problem import Problem, Samples
from uat.proofs.bisection import Bounds, bisect
from uat.proofs.enclosures import Enclosure
from uat.proofs.formulas import count_operations, enclose_formula
from uat.proofs.intervals import Interval
from uat.proofs.prover import basis_for, why_unbounded

_WORK = 2 * 10**6  # about half a second at most, once for each problem
_BATCH = 128  # cells: few, so that the work goes deep before it goes wide
_RESOLVED = 1e-10  # of the target's size
_MOST = 4096  # points: every network is measured at them


@lru_cache(maxsize=16)
@np.errstate(all="ignore")
def suspects_of(problem: Problem) -> Samples:
    formula: Any = problem.function
    if not problem.domain or why_unbounded(formula, problem.inputs):
        return problem.test.some(0)
    basis, axes, sizes = basis_for(problem.domain), problem.axes, np.abs(problem.test.y)
    sides, least = np.ptp(axes.box, axis=1), sizes.min(axis=0)
    floor = _RESOLVED * (1 if problem.is_relative else sizes.max())
    spacing = len(problem.test.x) ** (-1 / problem.inputs)
    points, changes = [], []

    def enclose(cells: Interval) -> Bounds:
        model = enclose_formula(formula, Enclosure.inputs(basis, cells)).model
        middles = cells.low / 2 + cells.high / 2
        widths = (axes.places(cells.high) - axes.places(cells.low)) / sides
        unit = np.fmax(np.abs(model.terms[0]), least) if problem.is_relative else 1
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
    bisect(enclose, problem.domain, max(1, _WORK // cost), _BATCH)
    x = np.vstack(points)[np.argsort(-np.concatenate(changes), kind="stable")[:_MOST]]
    y = formula(x)
    return Samples(*(part[np.isfinite(y).all(axis=1)] for part in (x, y)))
