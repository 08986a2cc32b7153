"""A bound on the error of an MLP against a formula, that holds on the whole domain."""

from functools import partial
from typing import Any

import numpy as np

from uat.models.activations import display_name
from uat.models.network import Network
from uat.problems.functions.domain import Domain
from uat.problems.functions.formula import Formula
from uat.proofs.bisection import Bounds, Proof, bisect
from uat.proofs.enclosures import Enclosure
from uat.proofs.formulas import count_operations, enclose_formula, lacking_functions
from uat.proofs.functions import divide
from uat.proofs.intervals import Interval
from uat.proofs.networks import ACTIVATIONS, Arithmetic
from uat.proofs.polynomials import Monomials, monomials

# Of the Taylor models, by inputs. A higher one takes fewer cells, and each costs more.
_DEGREES = {1: 10, 2: 6, 3: 5, 4: 4}
# Work is counted in coefficients of Taylor models, not in seconds, so that a proof ends the same
# way on any machine.
WORK = 10**8
_OPERATION = 8  # neurons that a step of a formula costs as much as, having its series to itself
_BATCH_WORK = 1 << 18  # so many stay in the CPU's cache
_BATCHES = (64, 4096)  # cells


def why_unprovable(network: Any, formula: Any) -> str:
    """Empty if a proof can be tried."""
    if not isinstance(network, Network):
        return "the network is not an MLP"
    for name in (network.activation, network.output_activation):
        if name not in ACTIVATIONS:
            return f"{display_name(name)} has no interval form"
    return why_unbounded(formula, network.inputs)


def why_unbounded(formula: Any, inputs: int) -> str:
    """The same for a target alone."""
    if not isinstance(formula, Formula):
        return "the target is not a formula"
    if inputs not in _DEGREES:
        return f"there are over {max(_DEGREES)} inputs"
    lacking = lacking_functions(formula)
    return f"{lacking[0]} has no interval form" if lacking else ""


@np.errstate(all="ignore")
def prove(
    network: Network,
    formula: Formula,
    domain: Domain,
    dtype: Any = "float64",
    is_relative: bool = False,
    tolerance: float | None = None,
    work: float = WORK,
) -> Proof:
    basis = basis_for(domain)
    cost = len(basis.powers) * (sum(network.sizes) + _OPERATION * count_operations(formula))
    enclose = partial(_bounds, network, formula, basis, Arithmetic(dtype), is_relative)
    batch = int(np.clip(_BATCH_WORK // cost, *_BATCHES))
    return bisect(enclose, domain, max(1, int(work // cost)), batch, tolerance)


def basis_for(domain: Domain) -> Monomials:
    return monomials(len(domain), _DEGREES[len(domain)])


def _bounds(
    network: Network,
    formula: Formula,
    basis: Monomials,
    arithmetic: Arithmetic,
    is_relative: bool,
    cells: Interval,
) -> Bounds:
    x = Enclosure.inputs(basis, cells)
    target, prediction = enclose_formula(formula, x), arithmetic.network(network, x)
    error = divide(prediction - target, target) if is_relative else prediction - target

    close, places = error.model.close_range()
    close = close.within(error.range)
    most = np.where(prediction.has_gaps, np.inf, close.size)
    is_point = (cells.low == cells.high).all(axis=1, keepdims=True)
    least = np.where(is_point, close.least_size, close.size - 2 * error.model.radius)
    least = np.where(error.has_gaps, 0, least)
    shares = (1 + places[np.arange(len(most)), most.argmax(axis=1)]) / 2
    peak = np.clip(cells.low + shares * (cells.high - cells.low), *cells)
    return Bounds(most.max(axis=1), least.max(axis=1), error.model.radius.max(axis=1), peak)
