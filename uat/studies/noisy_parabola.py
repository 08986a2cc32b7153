"""A 1-10-1 tanh network fits a noisy parabola. Does it take the activation and the high rate?

Expected: a median training MSE within 15% of the noise's mean square, which is about 4e-4.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from uat.analysis.charts import Chart, Line
from uat.analysis.samples import line_points
from uat.analysis.wording import count, number
from uat.core.checks import positive, whole
from uat.problems.build import problem_from_python
from uat.problems.problem import Problem
from uat.problems.settings import Sampled
from uat.results.curves import Curve
from uat.solvers.settings import MAX_STEPS
from uat.studies.lab import TEXTBOOK, Lab, function_of, mse
from uat.studies.study import check_axes
from uat.views.charts import DOTS, TARGET, level

_AT_THE_NOISE = 0.15  # a training MSE within this share of the noise's mean square
_NEAR_THE_NOISE = 2  # times the noise's mean square: the race's finish line
_FAR_SLOWER = 10
_REPORT_EVERY = 500  # steps
_MENDED = "ReLU, linear output"


@dataclass
class Config:
    points: int = 200
    noise: float = 0.02
    data_seed: int = 0
    width: int = 10
    seed: Any = "0..9"
    lr: float = 0.3
    slow_lr: float = 0.01  # Keras's default
    steps: int = 3001
    race_steps: int = 100_000  # the most that either rate may take to come near the noise

    def __post_init__(self) -> None:
        Sampled(points=self.points, noise=positive("noise", self.noise), seed=self.data_seed)
        check_axes(width=self.width, seed=self.seed)
        for key in ("lr", "slow_lr"):
            positive(key, getattr(self, key))
        for key in ("steps", "race_steps"):
            whole(key, getattr(self, key), 1, MAX_STEPS)


SOURCE = 'A Keras lesson, "Nonlinear regression"'
ASSUMED = ("data_seed", "seed", "race_steps")


def run(lab: Lab, config: Config) -> None:
    data = {key: getattr(config, key) for key in ("points", "noise", "data_seed")}
    problem, width = problem_from_python("parabola", **data), config.width
    x, y = problem.train
    noise = float(np.mean((y - function_of(problem)(x)) ** 2))

    def train(label: str, hidden: str, output: str, **changes: Any) -> Curve:
        recipe = {key: getattr(config, key) for key in ("width", "seed", "lr", "steps")} | changes
        recipe |= TEXTBOOK | {"activation": hidden, "output_activation": output}
        return lab.curve(problem, optimizer="sgd", label=label, **recipe)

    lesson, slow_name = train("tanh", "tanh", "tanh"), f"tanh at rate {config.slow_lr}"
    others = (
        train("no activation", "linear", "linear"),
        train(slow_name, "tanh", "tanh", lr=config.slow_lr),
        train("ReLU", "relu", "relu"),
        train(_MENDED, "relu", "linear"),
    )
    variants = {curve.name: curve for curve in (lesson, *others)}
    errors = {name: mse(curve, "train") for name, curve in variants.items()}

    def result(name: str) -> str:
        median = errors[name].median()
        return f"{number(median)}, or {number(median / noise)} times the noise's mean square"

    def at_the_noise(name: str) -> bool:
        return abs(errors[name].median() / noise - 1) <= _AT_THE_NOISE

    lab.test(
        "The lesson's network fits the parabola down to the noise.",
        f"Over {count(len(lesson.table), 'seed')}, the median training MSE is {result('tanh')} "
        f"({number(noise)}). Within {_AT_THE_NOISE:.0%} counts as down to the noise.",
        at_the_noise("tanh"),
    )
    lab.test(
        "With no activation it fails.",
        f"The median training MSE is {result('no activation')}. The network is a straight line.",
        errors["no activation"].median() > _NEAR_THE_NOISE * noise,
    )
    race = {"steps": config.race_steps, "goal": _NEAR_THE_NOISE * noise}
    fast, slow = (
        train(f"tanh at rate {lr}, until near the noise", "tanh", "tanh", lr=lr, **race)
        for lr in (config.lr, config.slow_lr)
    )
    lab.test(
        f"At SGD's default rate of {config.slow_lr} it is far slower.",
        f"To come within {_NEAR_THE_NOISE} times the noise's mean square, the median seed takes "
        f"{_steps(slow)} steps, against {_steps(fast)} at rate {config.lr}; {_FAR_SLOWER} times as "
        f"many count as far slower. After {config.steps:,} steps its training MSE is "
        f"{result(slow_name)}.",
        _finished(fast)
        and slow.table["steps"].median() >= _FAR_SLOWER * fast.table["steps"].median(),
    )
    near = {name: error <= _NEAR_THE_NOISE * noise for name, error in errors.items()}
    lab.tally(
        "The ReLU variant fits too.",
        f"Here a fit has at most {_NEAR_THE_NOISE} times the noise's mean square. With ReLU on "
        f"both layers (assumed), that holds for {count(near['ReLU'].sum(), 'seed')}, and the "
        f"median training MSE is {result('ReLU')}. A ReLU output has no gradient where it is 0. "
        f"It cannot reach the {count((y < 0).sum(), 'sample')} that noise has put below 0, "
        f"though x² itself is in its range. With a linear output it holds for "
        f"{count(near[_MENDED].sum(), 'seed')}, and the median is {result(_MENDED)}.",
        near["ReLU"].tolist(),
        "seed",
    )
    _show_fits(lab, problem, variants, width)
    _show_training(lab, variants, width, noise)
    kernel, bias = lab.network(lesson, width).layers[0]
    lab.table(
        "first_layer",
        "The first layer of the lesson's network, for the seed that is best on validation data.",
        {"Neuron": np.arange(1, width + 1), "Weight": kernel[0], "Bias": bias},
    )


def _finished(race: Curve) -> bool:
    return (race.table["status"] == "converged").mean() > 0.5


def _steps(race: Curve) -> str:
    return f"{'' if _finished(race) else 'over '}{race.table['steps'].median():,.0f}"


def _show_fits(lab: Lab, problem: Problem, variants: dict[str, Curve], width: int) -> None:
    x, charts = line_points(problem, 200), []
    data = [Line("samples", *problem.train, DOTS), Line("x²", x, x**2, TARGET)]
    for name, curve in variants.items():
        seeds = curve.table.loc[curve.table["status"] != "diverged", "seed"]
        networks = (lab.results.network(curve=curve.id, width=width, seed=seed) for seed in seeds)
        fits = [Line("one seed's fit", x, it(x), {"linewidth": 0.8}) for it in networks]
        charts.append(Chart(name, [*data, *fits]))
    lab.chart("fits", "The samples, and the fit from every seed.", charts)


def _show_training(lab: Lab, variants: dict[str, Curve], width: int, noise: float) -> None:
    costs = {name: lab.mse_history(curve, width)["train"] for name, curve in variants.items()}
    lines = [Line(name, cost.index, cost) for name, cost in costs.items()]
    lines.append(level("the noise's mean square", costs["tanh"].index, noise))
    chart = Chart("", lines, "Step", "Training MSE", "y")
    lab.chart("training", "The cost as it trains: medians over seeds.", [chart])
    table = pd.DataFrame(costs).rename_axis("Step")
    caption = f"The cost (training MSE) every {_REPORT_EVERY} steps: medians over seeds."
    lab.table("cost", caption, table[table.index % _REPORT_EVERY == 0].reset_index())
