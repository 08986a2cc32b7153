"""Does a network of linear neurons find the least-squares line, and does width help?

Expected: wider networks learn faster, and all end at the least-squares line.
"""

import math
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations
from typing import Any

import pandas as pd

from uat.analysis.charts import Chart, Line
from uat.analysis.findings import HOLDS
from uat.analysis.wording import count, number
from uat.core.checks import whole
from uat.models.activations import KERAS
from uat.problems.problem import Problem
from uat.results.curves import Curve
from uat.solvers.settings import MAX_STEPS
from uat.studies.lab import Lab, mse
from uat.studies.regression import AS_RMSE, ASSUMED_SPLIT, KERAS_RECIPE, Dataset, Stopped, split
from uat.studies.study import check_axes
from uat.theory.baselines import least_squares
from uat.views.charts import MARKED, level, shades
from uat.views.fit_figures import fits_by_activation, fits_by_width
from uat.views.sweep_figures import heat_map

_CLAIMED_GAP, _CLAIMED_SHARE = 0.07, 0.996
_THERE = 0.02  # a training MSE within this share of the line's
_MOSTLY = 0.9


@dataclass
class Config:
    dataset: Dataset = field(default_factory=lambda: Dataset(None, "MinTemp", "MaxTemp"))  # Seattle
    width: Any = field(default_factory=lambda: [1, 2, 3, 4, 5, 10, 20, 30, 50, 100, 500])
    seed: Any = "0..2"
    epochs: int = 50
    activation: Any = None  # all twelve of Keras
    activation_width: Any = field(default_factory=lambda: [1, 5, 20, 100])
    long_steps: int = 37_000  # for the single neuron
    stopped: Stopped = field(default_factory=Stopped)

    def __post_init__(self) -> None:
        split("weather", self.dataset)
        check_axes(width=self.width, seed=self.seed)
        check_axes(width=self.activation_width, activation=self.activation or KERAS)
        for key in ("epochs", "long_steps"):
            whole(key, getattr(self, key), 1, MAX_STEPS)


SOURCE = '"Universal Approximation Theorem: Proof with Code", AI in Plain English'
ASSUMED = (*ASSUMED_SPLIT, "dataset.path", "seed", "activation_width", "long_steps")


def run(lab: Lab, config: Config) -> None:
    # A fixed number of epochs chooses nothing, so all of the tutorial's training rows train.
    whole_split = split("weather", config.dataset, val_fraction=0)
    validated = split("weather", config.dataset)
    recipe = KERAS_RECIPE | {key: getattr(config, key) for key in ("width", "seed", "epochs")}
    linear = lab.curve(whole_split, activation="linear", label="linear neurons", **recipe)
    long = recipe | {"width": 1, "epochs": None, "steps": config.long_steps}
    single = lab.curve(whole_split, activation="linear", label="one neuron, for longer", **long)
    _width_and_speed(lab, linear, single)
    compared = {"activation": config.activation or KERAS, "width": config.activation_width}
    _activations(lab, lab.curves(validated, label="{activation}", **recipe | compared))
    leaky = split("weather", config.dataset, leaks=True)
    recipes = {
        "The tutorial's recipe: stopped on the test rows": leaky,
        "Corrected: stopped on validation rows": validated,
    }
    _early_stopping(lab, recipes, recipe | asdict(config.stopped))


def _batches(problem: Problem) -> int:
    return math.ceil(len(problem.train.x) / KERAS_RECIPE["batch_size"])


def _width_and_speed(lab: Lab, linear: Curve, single: Curve) -> None:
    line, epochs = least_squares(linear.problem).errors, linear.settings["optimizer.epochs"]
    train, test = (mse(linear, part).groupby("width").median() for part in ("train", "test"))
    # Errors that are as good as the line's tie: their order is the minibatches' noise.
    floor = (1 + _THERE) * line.train_rmse**2
    pairs = [(a, b) for a, b in combinations(train, 2) if max(a, b) > floor]
    faster = sum(wider < narrower for narrower, wider in pairs)
    by_width = ", ".join(f"{number(error)} at width {width}" for width, error in test.items())
    lab.test(
        "A wider network learns faster.",
        f"After {count(epochs, 'epoch')} the median test MSE is {by_width}, against "
        f"{number(line.test_rmse**2)} for the least-squares line. The wider has the lower "
        f"training MSE in {faster} of {count(len(pairs), 'pair')}; it takes {_MOSTLY:.0%}.",
        pairs and faster >= _MOSTLY * len(pairs),
    )
    batches = _batches(linear.problem)
    long, reached = single.settings["optimizer.steps"] // batches, mse(single, "train").median()
    measured = (
        f"After {count(long, 'epoch')} its median training MSE is {number(reached, 5)}, against "
        f"the line's {number(line.train_rmse**2, 5)}. Within {_THERE:.0%} counts as there."
    )
    claim = "One neuron gets there too, if given long enough."
    lab.judge(claim, measured, HOLDS if reached <= floor else "not yet")

    def learning(curve: Curve, width: int) -> tuple[pd.Index, pd.Series]:
        history = lab.mse_history(curve, width)["train"]
        return history.index / batches, history

    histories = [
        Line(f"width {width}", *learning(linear, width), shade)
        for width, shade in zip(train.index, shades(len(train)), strict=True)
    ]
    alone = Line("_width 1", *learning(single, 1), shades(2)[0])
    best = "least-squares line"
    final = [Line("_median", test.index, test, MARKED), level(best, test.index, line.test_rmse**2)]
    goal, axes = line.train_rmse**2, ("Epoch", "Training MSE", "y")
    charts = [
        Chart(f"After {count(epochs, 'epoch')}", final, "Width", "Test MSE", "xy"),
        Chart("While training", [*histories, level(best, [0, epochs], goal)], *axes),
        Chart("One neuron, for longer", [alone, level(best, [0, long], goal)], *axes),
    ]
    caption = (
        "Linear neurons can only make a line, so width changes the speed alone. Medians over seeds."
    )
    lab.chart("width_and_speed", caption, charts)
    caption = f"Linear neurons after {count(epochs, 'epoch')}. {AS_RMSE}"
    lab.figures.append(replace(fits_by_width(lab.results, linear), caption=caption))


def _activations(lab: Lab, curves: dict[str, Curve]) -> None:
    val, test = (
        pd.DataFrame({name: mse(c, part).groupby("width").median() for name, c in curves.items()})
        for part in ("val", "test")
    )
    line = least_squares(next(iter(curves.values())).problem).errors.test_rmse ** 2
    (width, name), (test_width, test_name) = val.stack().idxmin(), test.stack().idxmin()
    chosen = test.loc[width, name]
    lab.test(
        "Some activation beats the least-squares line in as many epochs.",
        f"Validation rows choose {name} at width {width}, whose median test MSE is "
        f"{number(chosen, 4)}, against {number(line, 4)} for the line, which here is fitted "
        "without the validation rows too. Choosing on the test rows, as the tutorial does, "
        f"would report {number(test.loc[test_width, test_name], 4)} "
        f"({test_name} at width {test_width}).",
        chosen < line,
    )
    fits = fits_by_activation(lab.results, [c for c in curves.values() if len(c.best)])
    heat = heat_map(lab.results, list(curves.values()))
    caption = f"{heat.caption} It is the RMSE, the root of the table's MSE."
    lab.figures += [
        replace(heat, name="activation_by_width", caption=caption),
        replace(fits, caption=f"{fits.caption} {AS_RMSE}"),
    ]
    rows = test.T.rename(columns=lambda width: f"Width {width}").rename_axis("Activation")
    caption = f"Median test MSE by activation and width. The line's is {number(line)}."
    lab.table("activations", caption, rows.reset_index())


def _early_stopping(lab: Lab, problems: dict[str, Problem], recipe: dict[str, Any]) -> None:
    rows = []
    for name, problem in problems.items():
        curve = lab.curve(problem, activation="linear", label="linear, stopped early", **recipe)
        network, line = mse(curve, "test").median(), least_squares(problem).errors.test_rmse ** 2
        epochs = curve.table["steps"].median() / _batches(problem)
        rows.append(
            {"Recipe": name, "Training rows": len(problem.train.x), "Epochs": epochs}
            | {"Network's test MSE": network, "Line's test MSE": line, "Gap": network - line}
        )
        lab.test(
            f"With early stopping, width {recipe['width']} is at most {_CLAIMED_GAP} above the "
            f"line's MSE, a score of {_CLAIMED_SHARE:.1%}. {name}.",
            f"The median test MSE is {number(network, 5)} and the line's {number(line, 5)}: a gap "
            f"of {network - line:+.3f}, and a score, the line's over the network's, of "
            f"{line / network:.1%}. The network is a line too, "
            "so a gap below 0 is the luck of the split.",
            network - line <= _CLAIMED_GAP,
        )
    caption = "The tutorial's recipe beside the corrected one: medians over seeds."
    lab.table("early_stopping", caption, rows)
