"""What the networks that meet a tolerance cost, beside a polynomial and a lookup table that do."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from uat.analysis.panels import Panel
from uat.analysis.tables import Table
from uat.analysis.wording import capital, count, number
from uat.models.catalogue import stored_model
from uat.results.answers import verdict_on
from uat.theory import costs

# A polynomial is sought up to so many terms for each operation of the network, within these ends.
_TERMS_PER_OPERATION, _FEWEST_TERMS, _MOST_TERMS = 10, 256, 1024


class _Option(NamedTuple):
    name: str
    size: str
    error: float
    cost: costs.Cost


def cost_comparison(panel: Panel) -> tuple[list[Table], list[str]]:
    """A table and a note, for the tightest tolerance that an MLP meets. Else neither."""
    is_comparable = panel.metric == "max_error" and panel.has_baselines
    for tolerance in panel.asked_tolerances if is_comparable else ():
        if networks := list(_networks(panel, tolerance)):
            options, misses = _with_rivals(panel, tolerance, networks)
            return [_table(panel, tolerance, options)], [" ".join([*_verdict(options), *misses])]
    return [], []


def _networks(panel: Panel, tolerance: float) -> Iterator[_Option]:
    inputs, outputs = panel.problem.inputs, panel.problem.outputs
    for name, curve in panel.labelled():
        choice = verdict_on(curve, tolerance).choice if tolerance in curve.tolerances else None
        if choice and (model := stored_model(curve.settings, inputs, outputs)) and model.is_mlp:
            sizes = (inputs, *map(int, choice.hidden.split("-")), outputs)
            kind = (curve.settings[key] for key in ("activation", "output_activation", "dtype"))
            size, cost = count(choice.neurons, "neuron"), costs.of_network(sizes, *kind)
            yield _Option(f"network ({name})", size, choice.test_error, cost)


def _with_rivals(
    panel: Panel, tolerance: float, networks: list[_Option]
) -> tuple[list[_Option], list[str]]:
    """And a sentence on any that was not found. They take the networks' shortest dtype."""
    # SciPy is slow to import.
    from uat.theory.rivals import MOST_TABLE_INPUTS, smallest_polynomial, smallest_table

    problem, options, misses = panel.problem, [*networks], []
    dtype = min(curve.settings["dtype"] for curve in panel.curves)
    terms = _TERMS_PER_OPERATION * min(it.cost.operations for it in networks) // problem.outputs
    terms = min(max(terms, _FEWEST_TERMS), _MOST_TERMS)
    most, degree, error = smallest_polynomial(problem, tolerance, dtype, terms)
    if degree:
        cost = costs.of_polynomial(problem.inputs, problem.outputs, degree, dtype)
        options.append(_Option("polynomial", f"degree {degree}", error, cost))
    else:
        misses.append(f"polynomial of up to {count(most, 'coefficient')}")
    if problem.inputs <= MOST_TABLE_INPUTS:
        most, shape, error = smallest_table(problem, tolerance, dtype)
        if shape:
            size = (
                "about " * math.isnan(error) + f"{' × '.join(f'{side:,}' for side in shape)} points"
            )
            cost = costs.of_table(shape, problem.outputs, dtype)
            options.append(_Option("lookup table", size, error, cost))
        else:
            misses.append(f"lookup table of up to {count(most, 'value')}")
    logs = len(problem.log_inputs) + len(problem.log_outputs)
    options = [it._replace(cost=it.cost.with_logs(logs)) for it in options]
    return options, [f"No {' or '.join(misses)} was found to meet the tolerance."] * bool(misses)


def _table(panel: Panel, tolerance: float, options: list[_Option]) -> Table:
    rows = [(*it[:3], *it.cost[:3], float(f"{it.cost.nanoseconds:.2g}")) for it in options]
    header = ["method", "size", panel.error_name, "operations", "functions", "bytes", "about ns"]
    caption = (
        f"The cost of one evaluation, for {panel.error_name} {number(tolerance, 12)}. Operations "
        "are sums and products, and functions are activations, log and exp. The time is an "
        "estimate for C on a desktop processor."
    )
    return Table("costs", caption, pd.DataFrame(rows, columns=header))


def _verdict(options: list[_Option]) -> Iterator[str]:
    if len(options) < 2:
        return
    quickest, *others = sorted(options, key=lambda it: it.cost.nanoseconds)
    limit = costs.SAME_TIME * quickest.cost.nanoseconds
    as_quick = [it for it in others if it.cost.nanoseconds < limit]
    least = min(it.cost.bytes for it in options)
    smallest = [it for it in options if it.cost.bytes == least]
    tie = ", about equally" * bool(as_quick)
    yield f"Of these, {_are([quickest, *as_quick])} the quickest{tie}."
    yield f"{capital(_are(smallest))} the smallest."


def _are(options: list[_Option]) -> str:
    names = " and ".join(f"the {it.name}" for it in options)
    return f"{names} {'are' if options[1:] else 'is'}"
