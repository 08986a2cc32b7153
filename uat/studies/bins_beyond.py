"""The bins study with several inputs: XOR, towers, and a trained fit with two outputs."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.optimize import linprog

from uat.analysis.answers import tolerance_answer
from uat.analysis.charts import Chart, Charts, map_chart
from uat.analysis.wording import count, number
from uat.core.checks import positive
from uat.models.errors import Errors
from uat.models.network import Network
from uat.problems.build import problem_from_python
from uat.results.summaries import neurons_to_tolerance
from uat.studies.config import check_axes
from uat.studies.lab import Lab, function_of
from uat.theory.constructions import SHARPNESS, tower, towers
from uat.views.charts import chart_plot

_CORNERS, _XOR = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0.0, 1, 1, 0])
MOST_CELLS = 64  # along a side: the neurons grow with its square
_SIDE = 100  # pixels of a map
_EXACT = 1e-8


@dataclass
class Fit:
    """The one part of the study that is trained: 3 inputs and 2 outputs."""

    target: str = "sin(x + y)*z, x^2 - y*z"
    width: Any = field(default_factory=lambda: [1, 2, 4, 8, 16])
    points: int = 1024
    tolerance: float = 0.01  # the RMSE that counts as a fit

    def __post_init__(self) -> None:
        problem_from_python(self.target, points=self.points)
        check_axes(width=self.width)
        positive("fit.tolerance", self.tolerance)


def run(lab: Lab, cells: list[int], fit: Fit) -> list[Network]:
    """Returns the networks that it built."""
    built = [_xor(lab), *_towers(lab, cells)]
    _two_outputs(lab, fit)
    return built


def _map(
    title: str,
    function: Network,
    low: float,
    high: float,
    scale: tuple[float, float],
    dots: Any = (),
) -> Chart:
    middles = np.linspace(low, high, 2 * _SIDE + 1)[1::2]
    values = function(np.stack(np.meshgrid(middles, middles), axis=-1).reshape(-1, 2))
    return map_chart(title, (low, high), values, scale, dots)


def _margin(labels: np.ndarray) -> float:
    """The widest gap that a line with weights in [-1, 1] leaves between the two classes."""
    signed = (1 - 2 * labels)[:, None] * np.column_stack([_CORNERS, np.ones(4)])
    bounds = [(-1, 1), (-1, 1), (None, None), (None, None)]
    return (
        0.0
        - linprog(
            [0, 0, 0, -1], np.column_stack([signed, np.full(4, 0.5)]), np.zeros(4), bounds=bounds
        ).fun
    )


def _xor(lab: Lab) -> Network:
    gap = _margin(_XOR)
    lab.test(
        "A single perceptron cannot do XOR.",
        "A monotone activation can only tell two sides of a line apart. By linear programming, the "
        f"widest gap that a line leaves between XOR's two classes is {number(gap)}; for AND it is "
        f"{number(_margin(_CORNERS.prod(axis=1)))}.",
        gap < _EXACT,
    )
    first = np.full((2, 2), SHARPNESS), -SHARPNESS * np.array([0.5, 1.5])
    either, xor = (
        Network([first, (np.array([[1.0], [w]]), np.zeros(1))], "sigmoid") for w in (0, -1)
    )
    error = np.abs(xor(_CORNERS) - _XOR).max()
    lab.test(
        "Two hidden neurons can do XOR.",
        f"A bin along x + y, which is OR less AND, is within {number(error, 1)} on all four "
        "inputs.",
        error < _EXACT,
    )
    maps = [
        _map(title, network, -0.25, 1.25, (0, 1), _CORNERS)
        for title, network in (("One neuron: OR", either), ("Two neurons: XOR", xor))
    ]
    lab.figures.append(
        chart_plot(
            "xor",
            "One neuron splits the plane in two; two cut out a band. Rings are the four inputs.",
            maps,
        )
    )
    return xor


def _towers(lab: Lab, cells: list[int]) -> list[Network]:
    single = tower((-0.3, 0.3), (-0.3, 0.3), 1, 1000)
    first, (signs, _), _ = single.layers
    cross = Network([first, (signs / SHARPNESS / 2, np.zeros(1))], "sigmoid")
    outside = [[0.0, 0.8], [0.8, 0.0], [0.8, 0.8]]
    lab.test(
        "In two dimensions, a tower of bins takes a second layer.",
        "One layer that adds a bin in x to a bin in y leaves ridges of height "
        f"{number(cross(outside).max())} beside a tower of height "
        f"{number(cross([[0, 0]]).item())}. One more neuron, in a second layer, cuts them to "
        f"{number(single(outside).max(), 1)}. This is about the construction: by the theorem, a "
        "single layer can come close in other ways.",
        single(outside).max() < _EXACT < cross(outside).max(),
    )
    problem = problem_from_python("ripple_2d")
    x_range, y_range = problem.domain or ()
    networks = {n: towers(function_of(problem), (x_range, y_range), n) for n in cells}
    measured = {n: Errors.of(network, problem) for n, network in networks.items()}
    errors = [it.max_error for it in measured.values()]
    neurons = [network.neurons for network in networks.values()]
    results = ", ".join(f"{number(e)} with {n:,}" for e, n in zip(errors, neurons, strict=True))
    lab.test(
        "More towers refine a surface.",
        f"For {problem.settings['target.expr']}, the max error by neurons is {results}.",
        len(errors) > 1 and (np.diff(errors) < 0).all(),
    )
    columns = {"Towers": [f"{n} × {n}" for n in cells], "Neurons": neurons, "Max error": errors}
    lab.table("towers", f"Towers for {problem.settings['target.expr']}.", columns)
    shown = {"One layer: two bins added": cross, "Two layers: a tower": single}
    maps = [_map(title, network, -1, 1, (0, 1)) for title, network in shown.items()]
    maps += [
        _map(
            f"{n} × {n} towers", network, *x_range, (-1, 1), [json.loads(measured[n].max_error_at)]
        )
        for n, network in networks.items()
    ]
    caption = (
        f"From bins to a tower, and from towers to {problem.settings['target.expr']}. A ring marks "
        "the max error: where towers meet, they can overshoot in a spot too small to see."
    )
    lab.figures.append(chart_plot("towers_from_above", caption, maps))
    return [single, networks[cells[0]]]


def _two_outputs(lab: Lab, fit: Fit) -> None:
    tolerance = fit.tolerance
    problem = problem_from_python(fit.target, points=fit.points)
    curve = lab.curve(problem, activation="sigmoid", optimizer="lm", width=fit.width)
    name = (
        f"one sigmoid layer with {count(problem.inputs, 'input')} and "
        f"{count(problem.outputs, 'output')}, trained on {fit.target}"
    )
    found = tolerance_answer("sigmoid", curve, tolerance, "test_rmse").finding
    claim = f"RMSE {number(tolerance, 12)} can be met by {name}."
    lab.findings.append(replace(found, claim=claim, measured=f"{found.claim} {found.measured}"))
    reach = neurons_to_tolerance(curve, tolerance, "test_rmse")
    network = lab.network(curve, reach.best.budget if reach.best else reach.last_budget)
    fits = [
        replace(Charts(problem, output, 300).fit(network), title=f"Output {output + 1}")
        for output in range(problem.outputs)
    ]
    caption = (
        f"A trained {'-'.join(map(str, network.sizes))} network against its target, on test points."
    )
    lab.figures.append(chart_plot("two_outputs", caption, fits))
