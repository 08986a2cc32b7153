"""Are Kolmogorov-Arnold networks more accurate than MLPs of as many parameters?

The published figures are the test RMSEs in pykan's examples (Liu et al., 2024), whose KANs are
given the shape of the formula. Expected: plain MLPs under `best` are ahead on two inputs.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from uat.analysis.charts import Chart, Line
from uat.analysis.wording import number
from uat.core.checks import choice, positive, whole
from uat.problems.build import problem_from_python
from uat.studies.lab import Lab
from uat.studies.study import each
from uat.views.charts import MARKED

_PUBLISHED = "KAN, published"
_STARS = {"marker": "*", "markersize": 11, "linestyle": "none"}
_SIZES = 16  # budgets on each curve, besides the published ones
_FEWEST_PARAMETERS = 20


class Example(NamedTuple):
    expr: str
    inputs: int
    points: int
    kan_depth: int  # the hidden layers of the published KAN; an MLP takes one more for as much
    published: dict[int, float]  # the RMSE by the number of spline coefficients


_EXAMPLES = {
    "two_inputs": Example("exp(sin(pi*x)+y^2)", 2, 1000, 1, {69: 4.0e-5, 309: 6.5e-6}),
    "four_inputs": Example(
        "exp((sin(pi*(x1^2+x2^2))+sin(pi*(x3^2+x4^2)))/2)", 4, 3000, 2, {253: 1.05e-5, 583: 5.1e-7}
    ),
}


@dataclass
class Config:
    examples: list[str] = field(default_factory=lambda: list(_EXAMPLES))
    most_parameters: int = 600
    intervals: int = 19  # of our KAN's splines: an edge then has the source's 23 numbers
    effort: float = 1.0

    def __post_init__(self) -> None:
        each("examples", self.examples, choice, _EXAMPLES)
        whole("intervals", self.intervals, 1, 1000)
        fewest = max(min(_EXAMPLES[name].published) for name in self.examples)
        whole("most_parameters", self.most_parameters, fewest, 12_000)
        positive("effort", self.effort)


SOURCE = 'Liu et al. (2024), "KAN: Kolmogorov-Arnold Networks", and the examples of their pykan'
ASSUMED = ("most_parameters", "intervals", "effort")


def run(lab: Lab, config: Config) -> None:
    charts, rows = [], []
    for example in (_EXAMPLES[name] for name in config.examples):
        published = pd.Series(example.published).loc[: config.most_parameters]
        curves = _curves(lab, example, published, config)
        lines = [
            Line(name, it["parameters"], it["test_rmse"], MARKED) for name, it in curves.items()
        ]
        lines.append(Line(_PUBLISHED, published.index, published, _STARS))
        charts.append(Chart(f"{example.inputs} inputs", lines, "Parameters", "Test RMSE", "xy"))
        rows += [
            {"Target": example.expr, "Parameters": budget, _PUBLISHED: error}
            | {name: _within(it, budget) for name, it in curves.items()}
            for budget, error in published.items()
        ]
    table = pd.DataFrame(rows)
    for rival, claim in (
        (_PUBLISHED, "The published KANs are more accurate than MLPs of as many parameters."),
        ("our KAN", "Without the formula's shape, the search finds a more accurate KAN than MLP."),
    ):
        measured = "; ".join(
            f"{number(row[rival])} against {number(row['MLP'])} with {row['Parameters']}"
            for row in rows
        )
        wins = list(table[rival] < table["MLP"])
        lab.tally(claim, f"Test RMSE of the KAN against the MLP's: {measured}.", wins, "size")
    caption = (
        "On [-1, 1] in each input, from as many random points as the source. Our test points also "
        "cover the faces and corners. Only the published KANs were told the formula's shape; they "
        "count spline coefficients alone. An MLP has one hidden layer more than a KAN, whose "
        "output edges bend too."
    )
    lab.chart("kan", caption, charts)
    lab.table("equal_parameters", "Test RMSE with at most so many parameters.", table)


def _curves(
    lab: Lab, example: Example, published: pd.Series, config: Config
) -> dict[str, pd.DataFrame]:
    domain = [(-1, 1)] * example.inputs
    problem = problem_from_python(
        example.expr, domain=domain, points=example.points, dataset="uniform"
    )
    sizes = np.geomspace(_FEWEST_PARAMETERS, published.index.max(), _SIZES).round()
    budgets = sorted({*map(int, sizes), *published.index})
    depth = example.kan_depth
    models: dict[str, dict] = {
        "MLP": {"depth": depth + 1},
        "our KAN": {"model": "kan", "depth": depth, "intervals": config.intervals},
    }
    return {
        name: lab.curve(problem, parameters=budgets, effort=config.effort, label=name, **model).best
        for name, model in models.items()
    }


def _within(rows: pd.DataFrame, budget: int) -> float:
    return rows.set_index("budget")["test_rmse"].get(budget, np.nan)
