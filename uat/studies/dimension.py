"""How do the neurons grow with the number of inputs, and what does a second layer change?

Expected: a ridge function costs the same in any dimension, a radial one and a product cost ever
more with one layer and less with two, and a polynomial's terms grow fastest of all.
"""

from dataclasses import dataclass, field
from itertools import count as naturals
from math import comb
from typing import Any

import pandas as pd

from uat.analysis.charts import Chart, Line
from uat.analysis.wording import count, number
from uat.core.checks import choice, positive, whole
from uat.core.grid import MAX_WIDTH
from uat.core.presets import presets
from uat.problems.build import problem_from_python
from uat.problems.problem import Problem
from uat.problems.settings import MAX_COLUMNS, MAX_POINTS
from uat.results.answers import verdict_on
from uat.studies.lab import Lab
from uat.studies.study import each
from uat.theory.baselines import chebyshev
from uat.views.charts import DASHED, MARKED, ink

_TARGETS = ("ridge", "radial", "product")
_ONE, _TWO, _POLYNOMIAL = "one layer", "two layers", "polynomial"
_DEPTHS = {_ONE: 1, _TWO: 2}
_COLUMNS = ["Target", "Fit", "Inputs", "Verdict", "Neurons", "Parameters", "Shape", "Max error"]


@dataclass
class Config:
    targets: list[str] = field(default_factory=lambda: list(_TARGETS))
    inputs: list[int] = field(default_factory=lambda: list(range(1, 9)))
    tolerance: float = 0.05
    most_neurons: int = 20
    points: int = 512
    effort: float = 1.0

    def __post_init__(self) -> None:
        self.targets = each("targets", self.targets, choice, _TARGETS)
        self.inputs = sorted(each("inputs", self.inputs, whole, 1, MAX_COLUMNS))
        positive("tolerance", self.tolerance)
        whole("most_neurons", self.most_neurons, 2, MAX_WIDTH)
        whole("points", self.points, 2, MAX_POINTS)
        positive("effort", self.effort)


def run(lab: Lab, config: Config) -> None:
    rows = []
    for target in config.targets:
        for fit in (*_DEPTHS, _POLYNOMIAL):
            for inputs in config.inputs:
                problem = problem_from_python(target, params={"d": inputs}, points=config.points)
                if fit == _POLYNOMIAL:
                    found = _polynomial(problem, config.tolerance)
                else:
                    found = _network(lab, problem, fit, config)
                rows.append([target, fit, inputs, *(found or ["not reached"])])
                if not found:
                    break  # more inputs are no easier, and a search that fails costs most
    table = pd.DataFrame([dict(zip(_COLUMNS, row, strict=False)) for row in rows], columns=_COLUMNS)
    table = table.astype({"Neurons": "Int64", "Parameters": "Int64"})
    met = table[table["Verdict"] != "not reached"]
    for target in config.targets:
        judge = _judge_ridge if target == "ridge" else _judge_depth
        judge(lab, target, _sizes(met[met["Target"] == target], "Neurons"), config)
    _judge_polynomials(lab, met, config)
    _draw(lab, met, config)
    caption = f"The smallest fits found for max error {number(config.tolerance, 12)}. "
    caption += "Proved: by interval arithmetic. Checked: by a search for the worst point."
    lab.table("dimension_fits", caption, table)


def _network(lab: Lab, problem: Problem, fit: str, config: Config) -> list[Any] | None:
    curve = lab.curve(
        problem,
        activation="tanh",
        depth=_DEPTHS[fit],
        label=fit,
        neurons=range(1, config.most_neurons + 1),
        tolerance=config.tolerance,
        effort=config.effort,
    )
    verdict = verdict_on(curve, config.tolerance)
    if not (best := verdict.choice):
        return None
    return [verdict.outcome, best.neurons, best.parameters, best.hidden, best.test_error]


def _polynomial(problem: Problem, tolerance: float) -> list[Any] | None:
    """The lowest total degree that passes, of those with at most a term for every two samples."""
    for degree in naturals(1):
        if 2 * comb(degree + problem.inputs, degree) > len(problem.train.x):
            break
        fit = chebyshev(problem, degree, "max")
        if (error := fit.errors.max_error) <= tolerance:
            return ["checked", None, fit.parameters, f"degree {degree}", error]
    return None


def _sizes(met: pd.DataFrame, unit: str) -> dict[str, dict[int, int]]:
    """For each kind of fit, by the number of inputs."""
    by_fit = {fit: met[met["Fit"] == fit] for fit in (*_DEPTHS, _POLYNOMIAL)}
    return {fit: rows.set_index("Inputs")[unit].to_dict() for fit, rows in by_fit.items()}


def _listed(fit: str, sizes: dict[int, int], config: Config) -> str:
    if not sizes:
        return f"with {fit}, none was found up to {config.most_neurons} neurons"
    text = f"with {fit}, {', '.join(map(str, sizes.values()))} neurons suffice for "
    text += f"{', '.join(map(str, sizes))} inputs"
    if missed := [inputs for inputs in config.inputs if inputs not in sizes]:
        text += f", and none was found for {missed[0]} up to {config.most_neurons} neurons"
    return text


def _measured(neurons: dict[str, dict[int, int]], fits: list[str], config: Config) -> str:
    lists = "; ".join(_listed(fit, neurons[fit], config) for fit in fits)
    return f"For max error {number(config.tolerance, 12)} at the worst point found: {lists}."


def _judge_ridge(lab: Lab, target: str, neurons: dict[str, dict[int, int]], config: Config) -> None:
    sizes = list(neurons[_ONE].values())
    lab.test(
        f"The ridge function {_formula(target)} takes no more neurons with more inputs.",
        _measured(neurons, [_ONE], config),
        len(sizes) == len(config.inputs) and max(sizes) == sizes[0],
    )


def _judge_depth(lab: Lab, target: str, neurons: dict[str, dict[int, int]], config: Config) -> None:
    """At the most inputs that either depth manages."""
    claim = f"With many inputs, the smallest network found for {_formula(target)} has two layers."
    measured = _measured(neurons, list(_DEPTHS), config)
    if not (inputs := max([*neurons[_ONE], *neurons[_TWO]], default=0)):
        lab.judge(claim, measured, "not measured")
        return
    one, two = (neurons[fit].get(inputs, config.most_neurons + 1) for fit in _DEPTHS)
    lab.test(claim, f"{measured} Judged at {count(inputs, 'input')}.", two < one)


def _judge_polynomials(lab: Lab, met: pd.DataFrame, config: Config) -> None:
    """At the most inputs for which both a network and a polynomial were found."""
    cases, texts = [], []
    for target, rows in met.groupby("Target", sort=False):
        terms = _sizes(rows, "Parameters")[_POLYNOMIAL]
        weights = rows[rows["Fit"] != _POLYNOMIAL].groupby("Inputs")["Parameters"].min()
        if inputs := max(terms.keys() & set(weights.index), default=0):
            cases.append(bool(weights[inputs] < terms[inputs]))
            texts.append(f"{target} in {inputs}, {weights[inputs]} against {terms[inputs]}")
    if cases:
        lab.tally(
            "With many inputs, a network takes fewer parameters than a full polynomial.",
            f"At the most inputs for which both were found: {'; '.join(texts)}. A polynomial has "
            f"every term up to its degree, and at most {config.points // 2} of them.",
            cases,
            "target",
        )


def _formula(target: str) -> str:
    return presets("target")[target]["expr"]


def _draw(lab: Lab, met: pd.DataFrame, config: Config) -> None:
    styles = {_ONE: MARKED, _TWO: MARKED, _POLYNOMIAL: MARKED | DASHED | ink()}
    charts = []
    for unit, log in (("Neurons", ""), ("Parameters", "y")):
        for target in config.targets:
            sizes = _sizes(met[met["Target"] == target].dropna(subset=unit), unit)
            lines = [
                Line(fit, [*it], [*it.values()], styles[fit]) for fit, it in sizes.items() if it
            ]
            title = f"{target}: {_formula(target)}"
            # Whole axes, so that a line that ends early is seen to.
            x, y = config.inputs, None if log else (0, config.most_neurons)
            axes = "Inputs, d", unit, log if lines else ""
            charts.append(Chart(title, lines, *axes, x_span=x, y_span=y))
    caption = (
        f"The smallest tanh networks and polynomials found for max error "
        f"{number(config.tolerance, 12)} on [-1, 1] in each input. A line ends where none was "
        f"found with up to {config.most_neurons} neurons, or {config.points // 2} terms."
    )
    lab.chart("dimension", caption, charts, columns=len(config.targets))
