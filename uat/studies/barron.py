"""Does a trained layer escape the curse of dimension, where random features do not?

If a function's frequencies are bounded on average, n neurons reach an error of order 1/√n in any
number of inputs, and no fixed basis does (Barron). Both targets have a frequency of about 2.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from uat.analysis.charts import Chart, Line
from uat.analysis.wording import number
from uat.core.checks import choice, positive, whole
from uat.core.grid import MAX_WIDTH
from uat.problems.build import problem_from_python
from uat.problems.settings import MAX_COLUMNS, MAX_POINTS
from uat.solvers.settings import MAX_STEPS
from uat.studies.lab import Lab
from uat.studies.study import check_axes, each
from uat.views.charts import DASHED, REFERENCE, shades

SOURCE = (
    'Barron (1993), "Universal approximation bounds for superpositions of a sigmoidal function"'
)

_TARGETS = {"ridge": "cos(2*sum(xi, d)/sqrt(d))", "radial": "exp(-2*sum(xi^2, d)/d)"}
_TRAINED, _RANDOM = "trained", "random features"
_FIRST = 4  # neurons, from which rates are taken
_BATCH = 256


@dataclass
class Config:
    targets: list[str] = field(default_factory=lambda: list(_TARGETS))
    inputs: list[int] = field(default_factory=lambda: [2, 5, 10, 20])
    activation: str = "relu"
    most_neurons: int = 128
    most_features: int = 2048
    points: int = 16384
    steps: int = 8000
    lr: float = 0.01

    def __post_init__(self) -> None:
        self.targets = each("targets", self.targets, choice, _TARGETS)
        self.inputs = sorted(each("inputs", self.inputs, whole, 1, MAX_COLUMNS))
        check_axes(activation=self.activation, lr=positive("lr", self.lr))
        whole("most_neurons", self.most_neurons, 2 * _FIRST, MAX_WIDTH)
        whole("most_features", self.most_features, self.most_neurons, MAX_WIDTH)
        whole("points", self.points, _BATCH, MAX_POINTS)
        whole("steps", self.steps, 1, MAX_STEPS)


ASSUMED = tuple(vars(Config()))


def run(lab: Lab, config: Config) -> None:
    adam = {"optimizer": "adam", "schedule": "cosine", "batch_size": _BATCH}
    recipes: dict[str, dict[str, Any]] = {
        _RANDOM: {"model": "random_features", "width": _doubling(config.most_features)},
        _TRAINED: adam | {"steps": config.steps, "lr": config.lr},
    }
    recipes[_TRAINED]["width"], parts = _doubling(config.most_neurons), {}
    for target in config.targets:
        for inputs in config.inputs:
            options = {"params": {"d": inputs}, "points": config.points, "name": target}
            problem = problem_from_python(_TARGETS[target], domain=(-1, 1), **options)
            for fit, recipe in recipes.items():
                rows = lab.curve(problem, activation=config.activation, label=fit, **recipe).best
                rows = rows.assign(error=rows["test_rmse"] / problem.test.y.std())
                parts[fit, target, inputs] = rows.set_index("neurons")[["error", "path_norm"]]
    table = pd.DataFrame(
        _summary(target, inputs, parts[_TRAINED, target, inputs], random)
        for (fit, target, inputs), random in parts.items()
        if fit == _RANDOM
    )
    _judge(lab, table, config)
    _draw(lab, parts, config)
    caption = (
        f"Errors, as shares of the target's deviation, and path norms are at the most trained "
        f"neurons. Orders p of 1/nᵖ are fitted from {_FIRST} neurons to there. Features to match: "
        f"the fewest with no more error than that, if up to {config.most_features:,} have."
    )
    lab.table("barron_rates", caption, table.astype({"Features to match": "Int64"}))


def _doubling(most: int) -> list[int]:
    return [1 << power for power in range(most.bit_length())]


def _summary(target: str, inputs: int, trained: pd.DataFrame, random: pd.DataFrame) -> dict:
    row, last = {"Target": target, "Inputs": inputs}, trained.index.max()
    for fit, rows in (("trained", trained), ("random", random)):
        errors = rows["error"].loc[_FIRST:last]
        row[f"Error, {fit}"] = errors[last]
        row[f"Order, {fit}"] = -np.polyfit(np.log(errors.index), np.log(errors), 1)[0]
        row[f"Path norm, {fit}"] = rows["path_norm"][last]
    return row | {
        "Features to match": random.index[random["error"] <= trained["error"][last]].min()
    }


def _judge(lab: Lab, table: pd.DataFrame, config: Config) -> None:
    def listed(values: pd.Series) -> str:
        groups = values.map(lambda it: number(it, 2)).groupby(table["Target"], sort=False)
        texts = "; ".join(f"{target} {', '.join(texts)}" for target, texts in groups)
        return f"in {', '.join(map(str, config.inputs))} inputs: {texts}."

    for subject, fit in (("a trained layer", "trained"), ("random features", "random")):
        orders = table[f"Order, {fit}"]
        claim = f"The error of {subject} falls at least as 1/√n, whatever the inputs."
        lab.tally(claim, f"The fitted orders, {listed(orders)}", list(orders >= 0.5), "case")
    ratios = table["Error, random"] / table["Error, trained"]
    lab.tally(
        "A trained layer is more accurate than as many random features.",
        f"The features' error over the trained layer's, {listed(ratios)}",
        list(ratios > 1),
        "case",
    )


def _draw(lab: Lab, parts: dict[tuple[str, str, int], pd.DataFrame], config: Config) -> None:
    colours = dict(zip(config.inputs, shades(len(config.inputs)), strict=True))
    looks, ends = {_TRAINED: {"marker": "o"}, _RANDOM: DASHED}, np.array([1, config.most_features])
    ink = {"color": "#444444"}
    charts = []
    for column, axis in (("error", "Test RMSE ÷ deviation"), ("path_norm", "Path norm")):
        for target in config.targets:
            lines = [
                Line(
                    f"{d} inputs" if fit == _TRAINED else f"_{d} inputs, {fit}",
                    rows.index,
                    rows[column],
                    colours[d] | looks[fit],
                )
                for (fit, own, d), rows in parts.items()
                if own == target
            ]
            lines += [Line(fit, [], [], ink | look) for fit, look in looks.items()]
            lines += [Line("1/√n", ends, ends**-0.5, REFERENCE | {"linestyle": ":"})] * (
                column == "error"
            )
            charts.append(Chart(f"{target}: {_TARGETS[target]}", lines, "Neurons, n", axis, "xy"))
    caption = (
        f"One {config.activation} layer on [-1, 1] in each input, trained by Adam, or left random "
        f"under a solved output layer, on {config.points:,} points. The line 1/√n shows the rate, "
        "and not the theorem's constant."
    )
    lab.chart("barron", caption, charts, columns=len(config.targets))
