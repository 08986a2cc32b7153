"""Does each sigmoid take care of one piece of the curve?

Expected: one sigmoid fits a line; two fit two lines, worst at the kink, where two ReLUs are exact.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from uat.analysis.charts import Chart, Line
from uat.analysis.samples import line_points
from uat.analysis.wording import count, number
from uat.core.checks import choice, positive
from uat.core.checks import number as checked_number
from uat.exports.network import Network
from uat.problems.build import problem_from_python
from uat.problems.problem import Problem
from uat.results.curves import Curve
from uat.solvers.settings import OPTIMIZERS
from uat.studies.lab import Lab, function_of, interval_of, size_for
from uat.studies.study import check_axes, each
from uat.theory.constructions import step
from uat.verify.errors import errors_of
from uat.views.charts import DASHED, TARGET, colour, ink
from uat.views.fit_figures import fits_by_width

_EXACT = 1e-9
_POINTS = 601
_AT_THE_KINK = 0.02  # of the domain's length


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


SOURCE = (
    'Achuth Rao M V, "Why neural networks are called Universal Approximators - Graphical proof"'
)
ASSUMED = ("slopes", "points", "optimizer", "close", "width", "targets")


def run(lab: Lab, config: Config) -> None:
    def sweep(target: str, width: Any, domain: Any = None, **options: Any) -> Curve:
        data: dict[str, Any] = {"domain": domain, "dataset": "uniform", "points": config.points}
        options = {"activation": "sigmoid", "optimizer": config.optimizer} | options
        problem = problem_from_python(target, **data)
        return lab.curve(problem, width=width, label="{activation}", **options)

    close = config.close
    _family(lab, config.slopes, config.biases)
    _one_line(lab, [sweep("line", 1), sweep("line", 1, domain=(-0.5, 1.5))], close)
    _two_lines(
        lab, sweep("two_lines", 2), sweep("two_lines", 2, activation="relu", objective="max")
    )
    _three_lines(lab, sweep("three_lines", 3), close)
    targets = ["sine", "sine_period", *dict.fromkeys(config.targets)]
    curves = [sweep(target, config.width) for target in targets]
    for name, curve in zip(targets[:2], curves, strict=False):
        plot = fits_by_width(lab.results, curve, curve.best["width"].tolist()[:3])
        caption = f"{curve.settings['target.expr']} at rising widths."
        lab.figures.append(replace(plot, name=f"{name}_by_width", caption=caption))
    _smooth(lab, curves, close)


def _family(lab: Lab, slopes: list[float], biases: list[float]) -> None:
    x, charts, gaps = np.linspace(-3, 3, _POINTS), [], []
    for b in biases:
        neurons = {
            a: Network([(np.array([[a]]), np.array([b])), (np.eye(1), np.zeros(1))], "sigmoid")
            for a in slopes
        }
        gaps += [abs(neuron(-b / a).item() - 0.5) for a, neuron in neurons.items()]
        lines = [Line(f"a = {a:g}", x, neuron(x)) for a, neuron in neurons.items()]
        centres = -b / np.array(slopes), np.full(len(slopes), 0.5)
        lines.append(Line("centre, −b/a", *centres, ink() | {"linestyle": "none", "marker": "."}))
        charts.append(Chart(f"b = {b:g}", lines, "x", "σ(ax + b)"))
    lab.test(
        "In σ(ax + b), a sets the steepness and the centre is −b/a.",
        f"At −b/a, the largest distance of {count(len(gaps), 'sigmoid')} from one half is "
        f"{number(max(gaps), 1)}. So b alone is no shift: the steeper the sigmoid, the less b "
        "moves it.",
        max(gaps) < _EXACT,
    )
    lab.chart("sigmoid_family", "One sigmoid, for several slopes and biases.", charts)


def _smooth(lab: Lab, curves: list[Curve], close: float) -> None:
    rows, charts, enough, texts = [], [], [], []
    for curve in curves:
        y = curve.problem.test.y[:, 0]
        turns = np.count_nonzero(np.diff(np.sign(np.diff(y)[np.diff(y) != 0])))
        width = size_for(curve, close * np.ptp(y))
        network, formula = lab.network(curve, width), curve.settings["target.expr"]
        pieces, error = turns + 1, _relative_error(curve.problem, network)
        rows.append(
            {"Target": formula, "Domain": curve.settings["target.domain"]}
            | {"Rising or falling pieces": pieces, "Sigmoids": width, "Max error over range": error}
        )
        enough.append(width <= pieces and error <= close)
        texts.append(f"{pieces} and {width} for {formula}")
        charts.append(_fit_chart(f"{formula}: {count(width, 'sigmoid')}", curve.problem, network))
    lab.test(
        "On smooth curves, one sigmoid for each rising or falling piece suffices.",
        f"It does for {sum(enough)} of {count(len(rows), 'target')}. Pieces and sigmoids: "
        f"{'; '.join(texts)}.",
        all(enough),
    )
    caption = (
        f"The fewest sigmoids found for a max error within {close:.0%} of the range, or else the "
        "most tried."
    )
    lab.table("pieces_and_neurons", caption, rows)
    lab.chart("smooth_targets", caption, charts)


def _relative_error(problem: Problem, network: Network) -> float:
    """The max error, as a share of the target's range."""
    return float(errors_of(network, problem).max_error / np.ptp(problem.test.y))


def _fit_chart(title: str, problem: Problem, network: Network) -> Chart:
    x = line_points(problem, _POINTS)
    target = Line("target", x, function_of(problem)(x), TARGET)
    return Chart(title, [target, Line("network", x, network(x), ink() | {"linewidth": 1.2})])


def _one_line(lab: Lab, curves: list[Curve], close: float) -> None:
    fits = {c.settings["target.domain"]: (c.problem, lab.network(c, 1)) for c in curves}
    errors = [f"{number(_relative_error(*fit), 2)} on {domain}" for domain, fit in fits.items()]
    lab.test(
        "One sigmoid fits a straight line, on a wider domain too.",
        f"For x + 0.5, the max error over the target's range is {' and '.join(errors)}: it uses "
        f"the sigmoid's straight middle. Here and below, up to {close:.0%} counts as a fit.",
        all(_relative_error(*fit) <= close for fit in fits.values()),
    )
    charts = [_fit_chart(f"1 sigmoid on {domain}", *fit) for domain, fit in fits.items()]
    lab.chart("one_line", "One neuron for one straight piece.", charts)


def _two_lines(lab: Lab, sigmoids: Curve, relus: Curve) -> None:
    problem, [kink] = sigmoids.problem, _kinks(sigmoids.problem)
    x, y = problem.test.x[:, 0], problem.test.y[:, 0]
    networks = {"2 sigmoids": lab.network(sigmoids, 2), "2 ReLUs": lab.network(relus, 2)}
    residuals = {name: network(x) - y for name, network in networks.items()}
    smooth = np.abs(residuals["2 sigmoids"])
    lab.test(
        "With two sigmoids on two lines, the error peaks at the kink.",
        f"The max error is {smooth.max() / np.ptp(y):.1%} of the range, at "
        f"x = {x[smooth.argmax()]:z.3f}. The kink is at {kink:z.3f}.",
        abs(x[smooth.argmax()] - kink) <= _AT_THE_KINK * np.ptp(x),
    )
    sharp = relus.best["max_error"].item()
    lab.test(
        "Two ReLUs are exact on two lines.",
        f"Fitted for the least max error, theirs is {number(sharp, 2)}.",
        sharp < _EXACT,
    )
    charts = [_fit_chart(name, problem, network) for name, network in networks.items()]
    lines = [Line(name, x, residual) for name, residual in residuals.items()]
    charts.append(Chart("Residuals", lines, "x", "network − target"))
    lab.chart("two_lines", "Two neurons for two straight pieces.", charts)


def _kinks(problem: Problem) -> np.ndarray:
    """Of a broken line whose kinks lie on an even grid of _POINTS points."""
    x = line_points(problem, _POINTS)
    return x[1:-1][np.abs(np.diff(function_of(problem)(x), 2)) > _EXACT].round(9)


def _three_lines(lab: Lab, curve: Curve, close: float) -> None:
    problem, x = curve.problem, line_points(curve.problem, _POINTS)
    edges = np.array([x[0], *_kinks(problem), x[-1]])
    networks = {"Placed by hand": _one_per_piece(problem, edges), "Trained": lab.network(curve, 3)}
    errors = {name: _relative_error(problem, network) for name, network in networks.items()}
    matches = {name: _match(network, edges) for name, network in networks.items()}
    own = {name: shares for name, (_, shares) in matches.items()}
    lab.test(
        "Three sigmoids fit three lines.",
        f"The trained network's max error is {errors['Trained']:.1%} of the range.",
        errors["Trained"] <= close,
    )
    shares = {name: ", ".join(f"{share:.0%}" for share in own[name]) for name in own}
    lab.test(
        "Each sigmoid takes care of one piece.",
        "Each neuron must take a different piece, and they are matched as well as can be. From "
        f"left to right, {shares['Trained']} of a trained neuron's rise or fall lies on its own "
        "piece, where the claim asks for most of each. With a sigmoid placed "
        "on each piece by hand, as the tutorial pictures it, the shares are "
        f"{shares['Placed by hand']}, and the max error is {errors['Placed by hand']:.1%} of the "
        f"range against {errors['Trained']:.1%}.",
        own["Trained"].min() > 0.5,
    )
    charts = [_fit_chart(name, problem, network) for name, network in networks.items()]
    for name, network in networks.items():
        parts = network.contributions(x)[:, matches[name][0]]
        lines = [Line(f"neuron {i + 1}", x, part, colour(i)) for i, part in enumerate(parts.T)]
        for i, (low, high) in enumerate(pairwise(edges)):
            on, bold = (low <= x) & (x <= high), colour(i) | {"linewidth": 5, "alpha": 0.5}
            lines.append(Line(f"_piece {i + 1}", x[on], parts[on, i], bold))
        span = [parts.min(), parts.max()]
        lines += [
            Line("kink", [edge, edge], span, DASHED | {"color": "#999999", "linewidth": 0.8})
            for edge in edges[1:-1]
        ]
        title, note = f"{name}: each neuron", f"On its own piece: {shares[name]}"
        charts.append(Chart(title, lines, "x", "contribution, less its mean", note=note))
    caption = (
        "Three lines: the tutorial's picture beside a trained network, with what each neuron adds. "
        "A neuron is bold on the piece that it is matched to."
    )
    lab.chart("three_lines", caption, charts, columns=2)


def _one_per_piece(problem: Problem, edges: np.ndarray) -> Network:
    """Each sigmoid's tangent rises from 0 to 1 over its piece; least squares gives the heights."""
    slopes, centres = 4 / np.diff(edges), (edges[:-1] + edges[1:]) / 2
    x, y = problem.train
    neurons = [step(centre, slope)(x) for centre, slope in zip(centres, slopes, strict=True)]
    heights = np.linalg.lstsq(np.column_stack([*neurons, np.ones(len(x))]), y)[0]
    return Network([(slopes[None], -slopes * centres), (heights[:-1], heights[-1])], "sigmoid")


def _match(network: Network, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each piece's neuron under the best one-to-one match, and the share of its change there."""
    changes = np.abs(np.diff(network.hidden(edges), axis=0))  # a sigmoid is monotone
    shares = changes / np.maximum(changes.sum(axis=0, keepdims=True), np.finfo(float).tiny)
    pieces, neurons = linear_sum_assignment(shares, maximize=True)
    return neurons, shares[pieces, neurons]
