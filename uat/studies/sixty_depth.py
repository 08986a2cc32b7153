"""Would depth cure it? Two sigmoid layers, found unaided and composed, against one."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

import uat
from uat.analysis.charts import Chart, Line
from uat.analysis.wording import number
from uat.core.checks import positive, whole
from uat.core.grid import MAX_WIDTH
from uat.models.errors import Errors
from uat.problems.build import problem_from_python
from uat.problems.problem import Problem
from uat.results.results import Curve
from uat.studies.lab import Lab
from uat.theory.constructions import compose
from uat.views.charts import MARKED, level

_ONE = "one layer"
_UNAIDED = "two layers, told nothing"
_COMPOSED = "composed (told the structure)"
_COLUMNS = ["neurons", "parameters", "max_error"]
# A composed network is polished if its outer part alone is within this many tolerances.
_WORTH_POLISHING = 10

# For each kind of network, its _COLUMNS by rising size.
Families = dict[str, pd.DataFrame]


@dataclass
class Depth:
    domains: Any = field(default_factory=lambda: [[-3, 3], [-5, 5]])
    tolerance: float = 0.01
    inner_width: int = 2  # of the network for the quadratic
    most_neurons: int = 30

    def __post_init__(self) -> None:
        positive("depth.tolerance", self.tolerance)
        whole("depth.inner_width", self.inner_width, 1, MAX_WIDTH)
        whole("depth.most_neurons", self.most_neurons, self.inner_width + 1, MAX_WIDTH)


def run(lab: Lab, problems: list[Problem], outer: str, widths: range, settings: Depth) -> None:
    tolerance = settings.tolerance

    def climb(problem: Problem, **sizes: Any) -> pd.DataFrame:
        curve = lab.curve(problem, activation="sigmoid", tolerance=tolerance, **sizes)
        rows = curve.best[_COLUMNS]
        # The folder may hold wider ones than the first that meets this tolerance.
        return rows[(rows["max_error"] <= tolerance).shift(fill_value=False).cumsum() == 0]

    found: dict[str, Families] = {}
    for problem in problems:
        found[problem.settings["target.domain"]] = {
            _ONE: climb(problem, width=widths),
            _UNAIDED: climb(problem, neurons=range(2, settings.most_neurons + 1), depth=2),
            _COMPOSED: _composed(lab, problem, outer, settings),
        }
    _findings(lab, found, tolerance)
    _show(lab, found, tolerance)


def _composed(lab: Lab, problem: Problem, outer: str, settings: Depth) -> pd.DataFrame:
    """A network for the quadratic feeds one for the sine; then they are polished as one MLP."""
    tolerance, inner_width, most = settings.tolerance, settings.inner_width, settings.most_neurons
    quadratic = problem_from_python("quadratic", domain=problem.domain)
    sine = problem_from_python(outer, domain=(quadratic.train.y.min(), quadratic.train.y.max()))

    def fit(part: Problem, **options: Any) -> Curve:
        return lab.curve(part, activation="sigmoid", objective="max", **options)

    inner = lab.network(fit(quadratic, width=inner_width), inner_width)
    outers, rows = fit(sine, width=range(1, most - inner_width + 1), tolerance=tolerance / 2), []
    for width, alone in zip(outers.best["width"], outers.best["max_error"], strict=True):
        network = compose(lab.network(outers, width), inner)
        if alone <= _WORTH_POLISHING * tolerance:
            network = uat.polish(network, problem, objective="max")
        error = Errors.of(network, problem, thorough=True).max_error
        rows.append((network.neurons, network.parameters, error))
        if error <= tolerance:
            [(low, high)] = problem.domain or ()
            network.export(lab.folder / f"composed_on_{low:g}_to_{high:g}.py")
            break
    return pd.DataFrame(rows, columns=_COLUMNS)


def _size(rows: pd.DataFrame, size: str, tolerance: float) -> float:
    """Of the network that meets the tolerance. Infinite if there is none."""
    last = rows.iloc[-1]
    return last[size] if last["max_error"] <= tolerance else float("inf")


def _text(rows: pd.DataFrame, tolerance: float) -> str:
    neurons, parameters, error = rows.iloc[-1]
    if error > tolerance:
        return f"not reached by {neurons:.0f} (max error {number(error)})"
    return f"{neurons:.0f} ({parameters:.0f} parameters)"


def _findings(lab: Lab, found: dict[str, Families], tolerance: float) -> None:
    for claim, name, size in (
        ("Told nothing, two layers do with fewer neurons than one.", _UNAIDED, "neurons"),
        ("Told the structure, two layers do with fewer neurons than one.", _COMPOSED, "neurons"),
        ("Told the structure, two layers do with fewer parameters too.", _COMPOSED, "parameters"),
    ):
        results = " ".join(
            f"On {domain}: {_text(families[name], tolerance)}, against "
            f"{_text(families[_ONE], tolerance)} in one layer."
            for domain, families in found.items()
        )
        wins = [
            _size(families[name], size, tolerance) < _size(families[_ONE], size, tolerance)
            for families in found.values()
        ]
        lab.tally(claim, f"Sigmoids for max error {number(tolerance)}. {results}", wins, "domain")


def _show(lab: Lab, found: dict[str, Families], tolerance: float) -> None:
    frames, columns = [], {}
    for size in ("neurons", "parameters"):
        for domain, families in found.items():
            lines = [
                Line(name, rows[size], rows["max_error"], MARKED) for name, rows in families.items()
            ]
            lines.append(level("tolerance", pd.concat(families.values())[size], tolerance))
            frames.append(Chart(f"On {domain}", lines, size.capitalize(), "Max error", "y"))
            budget = families[_COMPOSED][size].iloc[-1]
            columns[f"{budget} {size}, {domain}"] = {
                name: within["max_error"].min()
                for name, rows in families.items()
                if len(within := rows[rows[size] <= budget])
            }
    caption = (
        "Depth against one layer, each up to the first network that meets the tolerance. Only the "
        "composed networks were told the structure."
    )
    lab.chart("depth", caption, frames, columns=len(found))
    caption = "Max error at equal neurons and at equal parameters: those of the composed network."
    lab.table("equal_sizes", caption, pd.DataFrame(columns).rename_axis("Network").reset_index())
