"""Does each sigmoid take care of one piece of the curve?

Expected: one sigmoid fits a line; two fit two lines, worst at the kink, where two ReLUs are exact.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from uat.analysis.charts import Chart, Line
from uat.analysis.wording import count, number
from uat.core.checks import choice, positive
from uat.core.checks import number as checked_number
from uat.models.network import Network
from uat.problems.build import problem_from_python
from uat.results.results import Curve
from uat.results.summaries import neurons_to_tolerance
from uat.solvers.settings import OPTIMIZERS
from uat.studies.config import check_axes, each
from uat.studies.lab import Lab, interval_of
from uat.studies.pieces_lines import fit_frame, one_line, relative_error, three_lines, two_lines
from uat.views.charts import ink
from uat.views.fit_figures import fits_by_width

_EXACT = 1e-9
_POINTS = 601


@dataclass
class Config:
    slopes: list[float] = field(default_factory=lambda: [1.0, 2.0, 5.0, 20.0])  # the a of σ(ax+b)
    biases: list[float] = field(default_factory=lambda: [0.0, -0.5])
    points: int = 200  # random and noise-free
    optimizer: str = "best"
    close: float = 0.05  # a close fit's max error, as a share of the target's range
    width: Any = "1..8"
    # After the lines and the sines.
    targets: list[str] = field(
        default_factory=lambda: ["parabola_trend", "quadratic", "cubic", "irregular"]
    )

    def __post_init__(self) -> None:
        each("slopes", self.slopes, positive)
        each("biases", self.biases, checked_number, -np.inf)
        choice("optimizer", self.optimizer, OPTIMIZERS)
        positive("close", self.close)
        check_axes(width=self.width)
        for target in each("targets", self.targets, lambda _, name: name):
            interval_of(problem_from_python(target, points=self.points))


ASSUMED = ("slopes", "points", "optimizer", "close", "width", "targets")


def run(lab: Lab, config: Config) -> None:
    def sweep(
        target: str, width: Any, activation: str = "sigmoid", domain: Any = None, **options: Any
    ) -> Curve:
        problem = problem_from_python(
            target, domain=domain, dataset="uniform", points=config.points
        )
        return lab.curve(
            problem, activation=activation, width=width, optimizer=config.optimizer, **options
        )

    close = config.close
    _family(lab, config.slopes, config.biases)
    one_line(lab, [sweep("line", 1), sweep("line", 1, domain=(-0.5, 1.5))], close)
    two_lines(lab, sweep("two_lines", 2), sweep("two_lines", 2, "relu", objective="max"))
    three_lines(lab, sweep("three_lines", 3), close)
    targets = ["sine", "sine_period", *dict.fromkeys(config.targets)]
    curves = [sweep(target, config.width) for target in targets]
    for name, curve in zip(targets[:2], curves, strict=False):
        plot = fits_by_width(lab.results, curve, curve.best["width"].tolist()[:3])
        caption = f"{curve.settings['target.expr']} at rising widths."
        lab.figures.append(replace(plot, name=f"{name}_by_width", caption=caption))
    _smooth(lab, curves, close)


def _family(lab: Lab, slopes: list[float], biases: list[float]) -> None:
    x, frames, misses = np.linspace(-3, 3, _POINTS), [], []
    for b in biases:
        neurons = {
            a: Network([(np.array([[a]]), np.array([b])), (np.eye(1), np.zeros(1))], "sigmoid")
            for a in slopes
        }
        misses += [abs(neuron(-b / a).item() - 0.5) for a, neuron in neurons.items()]
        lines = [Line(f"a = {a:g}", x, neuron(x)) for a, neuron in neurons.items()]
        centres = -b / np.array(slopes), np.full(len(slopes), 0.5)
        lines.append(Line("centre, −b/a", *centres, ink() | {"linestyle": "none", "marker": "."}))
        frames.append(Chart(f"b = {b:g}", lines, "x", "σ(ax + b)"))
    lab.test(
        "In σ(ax + b), a sets the steepness and the centre is −b/a.",
        f"At −b/a, the largest distance of {count(len(misses), 'sigmoid')} from one half is "
        f"{number(max(misses), 1)}. So b alone is no shift: the steeper the sigmoid, the less b "
        "moves it.",
        max(misses) < _EXACT,
    )
    lab.chart("sigmoid_family", "One sigmoid, for several slopes and biases.", frames)


def _smooth(lab: Lab, curves: list[Curve], close: float) -> None:
    rows, frames = [], []
    for curve in curves:
        y = curve.problem.test.y[:, 0]
        turns = np.count_nonzero(np.diff(np.sign(np.diff(y)[np.diff(y) != 0])))
        reach = neurons_to_tolerance(curve, close * np.ptp(y), "max_error")
        width = reach.best.budget if reach.best else reach.last_budget
        network, formula = lab.network(curve, width), curve.settings["target.expr"]
        rows.append(
            {
                "Target": formula,
                "Domain": curve.settings["target.domain"],
                "Rising or falling pieces": turns + 1,
                "Sigmoids": width,
                "Max error over range": relative_error(curve.problem, network),
            }
        )
        frames.append(fit_frame(f"{formula}: {count(width, 'sigmoid')}", curve.problem, network))
    enough = [
        row["Sigmoids"] <= row["Rising or falling pieces"] and row["Max error over range"] <= close
        for row in rows
    ]
    lab.test(
        "On smooth curves, one sigmoid for each rising or falling piece suffices.",
        f"It does for {sum(enough)} of {count(len(rows), 'target')}. Pieces and sigmoids: "
        + "; ".join(
            f"{r['Rising or falling pieces']} and {r['Sigmoids']} for {r['Target']}" for r in rows
        )
        + ".",
        all(enough),
    )
    caption = (
        f"The fewest sigmoids found for a max error within {close:.0%} of the range, or else the "
        "most tried."
    )
    lab.table("pieces_and_neurons", caption, rows)
    lab.chart("smooth_targets", caption, frames)
