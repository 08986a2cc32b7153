"""The pieces study on broken lines, where the pieces are plain to see."""

from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from uat.analysis.charts import Chart, Line
from uat.analysis.samples import line_points
from uat.analysis.wording import number
from uat.models.errors import Errors
from uat.models.network import Network
from uat.problems.problem import Problem
from uat.results.results import Curve
from uat.studies.lab import Lab, function_of
from uat.theory.constructions import step
from uat.views.charts import DASHED, TARGET, colour, ink

_EXACT = 1e-9
_AT_THE_KINK = 0.02  # of the domain's length
_POINTS = 601


def relative_error(problem: Problem, network: Network) -> float:
    """The max error, as a share of the target's range."""
    return float(Errors.of(network, problem).max_error / np.ptp(problem.test.y))


def fit_frame(title: str, problem: Problem, network: Network) -> Chart:
    x = line_points(problem, _POINTS)
    target = Line("target", x, function_of(problem)(x), TARGET)
    return Chart(title, [target, Line("network", x, network(x), ink() | {"linewidth": 1.2})])


def one_line(lab: Lab, curves: list[Curve], close: float) -> None:
    fits = {c.settings["target.domain"]: (c.problem, lab.network(c, 1)) for c in curves}
    errors = [f"{number(relative_error(*fit), 2)} on {domain}" for domain, fit in fits.items()]
    lab.test(
        "One sigmoid fits a straight line, on a wider domain too.",
        f"For x + 0.5, the max error over the target's range is {' and '.join(errors)}: it uses "
        f"the sigmoid's straight middle. Here and below, up to {close:.0%} counts as a fit.",
        all(relative_error(*fit) <= close for fit in fits.values()),
    )
    frames = [fit_frame(f"1 sigmoid on {domain}", *fit) for domain, fit in fits.items()]
    lab.chart("one_line", "One neuron for one straight piece.", frames)


def two_lines(lab: Lab, sigmoids: Curve, relus: Curve) -> None:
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
    frames = [fit_frame(name, problem, network) for name, network in networks.items()]
    lines = [Line(name, x, residual) for name, residual in residuals.items()]
    frames.append(Chart("Residuals", lines, "x", "network − target"))
    lab.chart("two_lines", "Two neurons for two straight pieces.", frames)


def _kinks(problem: Problem) -> np.ndarray:
    """Of a broken line whose kinks lie on an even grid of _POINTS points."""
    x = line_points(problem, _POINTS)
    return x[1:-1][np.abs(np.diff(function_of(problem)(x), 2)) > _EXACT].round(9)


def three_lines(lab: Lab, curve: Curve, close: float) -> None:
    problem, x = curve.problem, line_points(curve.problem, _POINTS)
    edges = np.array([x[0], *_kinks(problem), x[-1]])
    networks = {"Placed by hand": _one_per_piece(problem, edges), "Trained": lab.network(curve, 3)}
    errors = {name: relative_error(problem, network) for name, network in networks.items()}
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
    frames = [fit_frame(name, problem, network) for name, network in networks.items()]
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
        frames.append(Chart(title, lines, "x", "contribution, less its mean", note=note))
    caption = (
        "Three lines: the tutorial's picture beside a trained network, with what each neuron adds. "
        "A neuron is bold on the piece that it is matched to."
    )
    lab.chart("three_lines", caption, frames, columns=2)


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
