"""Gradient descent on 1/x misses its goal. Is it the network? Do linear neurons give polynomials?

Expected: gradient descent ends near MSE 0.002 and misses its goal; Levenberg-Marquardt meets it.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from uat.analysis.charts import Chart, Line
from uat.analysis.samples import line_points
from uat.analysis.wording import count, number
from uat.core.checks import choice, positive, whole
from uat.core.checks import number as checked_number
from uat.jobs.recipe import MAX_DEPTH
from uat.problems.build import problem_from_python
from uat.problems.problem import Problem
from uat.problems.settings import MAX_POINTS, Sampled
from uat.solvers.settings import MAX_STEPS
from uat.studies.lab import TEXTBOOK, Lab, function_of, mse
from uat.studies.study import check_axes, each
from uat.theory.baselines import chebyshev, least_squares
from uat.views.charts import DASHED, DOTS, MARKED, TARGET, colour, level

_DEGREES = range(1, 21)
_STRAIGHT = 1e-9  # a larger distance from its own chord would make a fit more than a line


@dataclass
class Linear:
    width: Any = "1..8"
    depth: list[int] = field(default_factory=lambda: [1, 3])

    def __post_init__(self) -> None:
        check_axes(width=self.width)
        each("linear.depth", self.depth, whole, 1, MAX_DEPTH)


@dataclass
class Config:
    dataset: str = "grid"  # or uniform: how the training and test points are placed
    data_seed: int = 0
    points: int = 200
    test_points: int = 100
    width: int = 10
    seed: Any = "0..9"
    init_limit: float = 0.1
    lr: float = 0.55
    steps: int = 3000
    goal: float = 0.0001  # training MSE
    linear: Linear = field(default_factory=Linear)

    def __post_init__(self) -> None:
        choice("dataset", self.dataset, ("grid", "uniform"))
        Sampled(points=self.points, seed=self.data_seed)
        whole("test_points", self.test_points, 2, MAX_POINTS)
        check_axes(width=self.width, seed=self.seed)
        positive("init_limit", self.init_limit)
        positive("lr", self.lr)
        whole("steps", self.steps, 1, MAX_STEPS)
        checked_number("goal", self.goal, 0)


SOURCE = '"Neural Network -- an introduction to function approximation"'
ASSUMED = ("dataset", "data_seed", "seed", "linear")


def run(lab: Lab, config: Config) -> None:
    def sampled(points: int, seed: int) -> Problem:
        return problem_from_python(
            "reciprocal", dataset=config.dataset, points=points, data_seed=seed
        )

    problem = sampled(config.points, config.data_seed)
    # The source watches its test points during training, which is the validation points' place.
    problem = replace(problem, val=sampled(config.test_points, config.data_seed + 1).train)
    _descent_against_lm(lab, problem, config)
    _linear_neurons(lab, problem, config.linear)


def _descent_against_lm(lab: Lab, problem: Problem, config: Config) -> None:
    width, goal = config.width, config.goal
    recipe = TEXTBOOK | {"init": "uniform", "activation": "tanh", "output_activation": "tanh"}
    recipe |= {key: getattr(config, key) for key in ("width", "seed", "init_limit", "goal")}
    optimizers: dict[str, dict[str, Any]] = {
        "Gradient descent": {"optimizer": "sgd", "lr": config.lr, "steps": config.steps},
        "Levenberg-Marquardt": {"optimizer": "lm"},
    }
    curves = {
        name: lab.curve(problem, label=name, **recipe, **it) for name, it in optimizers.items()
    }
    claims = (
        f"The source's recipe, gradient descent at rate {config.lr}, meets its goal.",
        "The same network, from the same starts, meets the goal by Levenberg-Marquardt.",
    )
    for claim, curve in zip(claims, curves.values(), strict=True):
        train, met = mse(curve, "train"), mse(curve, "train") <= goal
        measured = (
            f"{met.sum()} of {count(len(met), 'seed')} reach a training MSE of {number(goal)}. "
            f"After a median of {curve.table['steps'].median():,.0f} steps it is "
            f"{number(train.median())} ({number(train.min())} to {number(train.max())}), and "
            f"{number(mse(curve, 'val').median())} on the {len(problem.val.x)} held-out points, "
            "to which the goal does not apply."
        )
        lab.test(claim, measured, met.mean() > 0.5)

    x = line_points(problem, 300)
    fits = [
        Line("0.1/x", x, function_of(problem)(x), TARGET),
        Line("held-out points", *problem.val, DOTS),
    ]
    charts = []
    for index, (name, curve) in enumerate(curves.items()):
        history = lab.mse_history(curve, width)
        lines = [
            Line(name, history.index, history["train"], colour(index)),
            Line(f"{name}, held out", history.index, history["val"], colour(index) | DASHED),
            level("goal", history.index, goal),
        ]
        charts.append(Chart(name, lines, "Step", "MSE", "y"))
        fits.append(Line(name, x, lab.network(curve, width)(x), colour(index)))
    caption = (
        "The source's recipe beside the corrected one: median errors on the training and the "
        "held-out points (the source's test set), and the fit of each one's best seed."
    )
    lab.chart("training_and_fit", caption, [*charts, Chart("Fits", fits)])


def _linear_neurons(lab: Lab, problem: Problem, config: Linear) -> None:
    recipe = {"activation": "linear", "optimizer": "lm", "width": config.width}
    depths = {f"linear neurons, {count(depth, 'layer')}": depth for depth in config.depth}
    curves = {name: lab.curve(problem, label=name, depth=n, **recipe) for name, n in depths.items()}
    x = line_points(problem, 300)
    fits = [lab.network(c, width)(x) for c in curves.values() for width in c.best["width"]]
    bend = max(np.abs(fit - np.linspace(fit[0], fit[-1], len(x))).max() for fit in fits)
    lowest = min(mse(curve, "test").min() for curve in curves.values())
    polynomials = [chebyshev(problem, degree) for degree in _DEGREES]
    errors = [fit.errors.test_rmse**2 for fit in polynomials]
    lab.test(
        "Linear transfer functions give arbitrary polynomials.",
        f"None of {count(len(fits), 'linear network')} is further than {number(bend, 1)} from a "
        f"straight line. Their lowest test MSE is {number(lowest)}, and the least-squares line's "
        f"is {number(least_squares(problem).errors.test_rmse ** 2)}. Polynomials, which by "
        "Weierstrass's theorem do approximate any continuous function, reach "
        f"{number(errors[-1])} at degree {_DEGREES[-1]}.",
        bend > _STRAIGHT,
    )
    sizes = [
        Line(name, c.best["width"], c.best["test_rmse"] ** 2, MARKED) for name, c in curves.items()
    ]
    sizes.append(Line("polynomial", _DEGREES, errors, MARKED))
    shown = [
        Line("0.1/x", x, function_of(problem)(x), TARGET),
        Line([*curves][-1], x, fits[-1]),
        Line("polynomial", x, polynomials[3](x)),
    ]
    charts = [
        Chart("Error", sizes, "Width, or degree", "Test MSE", "xy"),
        Chart(f"The largest linear network, and degree {polynomials[3].size}", shown),
    ]
    caption = (
        "Linear neurons give a line at any width and depth, so their curves are one flat line."
    )
    lab.chart("linear_neurons", caption, charts)
