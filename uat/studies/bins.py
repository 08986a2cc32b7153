"""The constructive proof, from steps to bins to towers, as real networks.

Expected: the error stays under its bound and falls as 1/n; ReLU interpolation's falls as 1/n².
"""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
from scipy.optimize import linprog

from uat.analysis.answers import tolerance_answer
from uat.analysis.charts import Chart, Charts, Ends, Line, map_chart
from uat.analysis.samples import line_points
from uat.analysis.wording import count, number
from uat.core.backends import host_jax
from uat.core.checks import positive, whole
from uat.exports.network import Network
from uat.problems.build import problem_from_python
from uat.problems.problem import Problem
from uat.results.summaries import fit_rate
from uat.studies.lab import Lab, function_of, interval_of, size_for
from uat.studies.study import check_axes, each
from uat.theory.constructions import (
    SHARPNESS,
    histogram,
    one_bin,
    relu_interpolation,
    step,
    tower,
    towers,
)
from uat.theory.continuity import histogram_bound
from uat.verify.errors import errors_of
from uat.views.charts import MARKED, REFERENCE, TARGET, ink, shades

MOST_BINS = 2000  # five test points to a bin
_ACTIVATIONS = {"sigmoid": "sigmoid", "tanh": "tanh", "relu": "ReLU"}
_UNIT = np.linspace(0, 1, 1001)
_AT, _EDGES, _HEIGHT, _STEEP = 0.4, (0.4, 0.6), 0.8, 1000
_AWAY = 0.02  # from an edge: there a step of steepness _STEEP has settled
_EXACT = 1e-8
_CORNERS, _XOR = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0.0, 1, 1, 0])
_MOST_CELLS = 64  # along a side: the neurons grow with its square
_SIDE = 100  # pixels of a map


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


@dataclass
class Config:
    target: str = "irregular"  # a preset or a formula, of one input
    domain: Any = None  # the target's own
    bins: list[int] = field(default_factory=lambda: [5, 10, 20, 40, 80, 160, 320, 640])
    cells: list[int] = field(default_factory=lambda: [4, 8, 16, 32])  # towers along each side
    fit: Fit = field(default_factory=Fit)

    def __post_init__(self) -> None:
        interval_of(problem_from_python(self.target, domain=self.domain))
        each("bins", self.bins, whole, 1, MOST_BINS)
        each("cells", self.cells, whole, 1, _MOST_CELLS)


SOURCE = '"Universal Approximation Theorem in Neural Networks with Proof"'
ASSUMED = ("target", "bins", "cells", "fit")


def run(lab: Lab, config: Config) -> None:
    problem = problem_from_python(config.target, domain=config.domain)
    counts = sorted(set(config.bins))
    built = [*_steps_and_bins(lab), *_stages(lab, problem, counts[:3])]
    _ends(lab, problem, counts[0])
    _errors(lab, problem, counts)
    built += [_xor(lab), *_towers(lab, sorted(set(config.cells)))]
    _two_outputs(lab, config.fit)
    gap = max(map(_gap_to_flax, built))
    lab.test(
        "These are real networks: the Flax MLP computes them.",
        f"On {count(len(built), 'construction')}, its output differs by {number(gap, 1)} at most.",
        gap < _EXACT,
    )


def _gap_to_flax(network: Network) -> float:
    module, variables = network.to_flax()
    x = np.random.default_rng(0).uniform(-1, 1, (200, network.sizes[0]))
    with host_jax():
        by_flax = np.asarray(jax.jit(module.apply)(variables, x))
    return float(np.abs(by_flax - network.predict(x)).max())


def _steps_and_bins(lab: Lab) -> list[Network]:
    steps = {name: step(_AT, _STEEP, key) for key, name in _ACTIVATIONS.items()}
    bins = {name: one_bin(_EDGES, _HEIGHT, _STEEP, key) for key, name in _ACTIVATIONS.items()}
    x = _UNIT[np.abs(np.subtract.outer(_UNIT, _EDGES)).min(axis=1) >= _AWAY]
    inside = np.digitize(x, _EDGES) == 1
    ideals = {
        "A steep neuron is a step at s = −b/w. One ReLU makes no step, but two do.": (
            steps,
            x > _AT,
        ),
        "Two steps with weights +h and −h are a bin.": (bins, _HEIGHT * inside),
    }
    for claim, (networks, ideal) in ideals.items():
        errors = {name: np.abs(network(x) - ideal).max() for name, network in networks.items()}
        measured = ", ".join(
            f"{number(error, 1)} from {count(networks[name].neurons, f'{name} neuron')}"
            for name, error in errors.items()
        )
        measured = f"With w = {_STEEP}, and {_AWAY} or more from an edge, the error is {measured}."
        lab.test(claim, measured, max(errors.values()) < _EXACT)

    def steeper(key: str) -> list[Line]:
        weights = zip((10, 40, _STEEP), shades(3), strict=True)
        lines = [Line(f"w = {w}", _UNIT, step(_AT, w, key)(_UNIT), shade) for w, shade in weights]
        lone = np.maximum(10 * (_UNIT - _AT) + 0.5, 0)
        alone = Line("one ReLU alone", _UNIT[lone < 1.5], lone[lone < 1.5], REFERENCE)
        return [*lines, alone] if key == "relu" else lines

    def parts(network: Network) -> list[Line]:
        values = network.hidden(_UNIT) * network.layers[-1][0].T
        up, down = (half.sum(axis=1) for half in np.split(values, 2, axis=1))
        return [
            Line("their sum, a bin", _UNIT, network(_UNIT), TARGET),
            Line("step up", _UNIT, up - up[0]),
            Line("step down", _UNIT, down - down[0]),
        ]

    charts = [
        Chart(f"A step: {count(steps[name].neurons, f'{name} neuron')}", steeper(key))
        for key, name in _ACTIVATIONS.items()
    ]
    charts += [
        Chart(f"A bin: {count(network.neurons, f'{name} neuron')}", parts(network))
        for name, network in bins.items()
    ]
    caption = "The first two stages: a neuron steepens into a step, and two steps make a bin."
    lab.chart("steps_and_bins", caption, charts)
    return [*steps.values(), *bins.values()]


def _stages(lab: Lab, problem: Problem, counts: list[int]) -> list[Network]:
    function, domain, x = function_of(problem), interval_of(problem), line_points(problem, 2001)
    networks = {
        (name, bins): histogram(function, domain, bins, key)
        for key, name in _ACTIVATIONS.items()
        for bins in counts
    }
    target, charts = Line("target", x, function(x), TARGET), []
    for (name, bins), network in networks.items():
        title = f"{count(bins, 'bin')}: {count(network.neurons, f'{name} neuron')}"
        charts.append(Chart(title, [target, Line(name, x, network(x))]))
    caption = "Bins side by side, each as high as the target at its middle. More bins refine it."
    lab.chart("more_bins", caption, charts, columns=len(counts))
    return [network for (_, bins), network in networks.items() if bins == counts[0]]


def _ends(lab: Lab, problem: Problem, bins: int) -> None:
    function, domain, x = function_of(problem), interval_of(problem), line_points(problem, 2001)
    recipes = {"Steps on the domain's ends": False, "Corrected: outer steps outside it": True}
    networks = {
        name: histogram(function, domain, bins, overhang=value) for name, value in recipes.items()
    }
    on_ends, outside = (network(domain) for network in networks.values())
    lab.test(
        "The outermost steps can sit exactly on the domain's ends.",
        f"A step is half way up at its own position. The ends get {number(on_ends[0])} and "
        f"{number(on_ends[1])}, where their bins are {number(outside[0])} and "
        f"{number(outside[1])} high, however steep the steps are. All other bins here have those "
        "two steps moved outside.",
        np.abs(on_ends - outside).max() < _EXACT,
    )
    dots = ink() | {"linestyle": "none", "marker": "o"}
    target, charts = Line("target", x, function(x), TARGET), []
    for name, network in networks.items():
        ends = Line("its ends", domain, network(domain), dots)
        charts.append(Chart(name, [target, Line("network", x, network(x)), ends]))
    caption = "Steps on the ends give half height there. Beside it, the corrected recipe."
    lab.chart("ends", caption, charts)


def _errors(lab: Lab, problem: Problem, counts: list[int]) -> None:
    function, domain = function_of(problem), interval_of(problem)

    def max_errors(networks: list[Network]) -> np.ndarray:
        return np.array([errors_of(network, problem).max_error for network in networks])

    neurons = 2 * np.array(counts)
    errors = {
        name: max_errors([histogram(function, domain, n, key) for n in counts])
        for key, name in _ACTIVATIONS.items()
    }
    bounds = np.array([histogram_bound(function, domain, n) for n in counts])
    broken = max_errors([relu_interpolation(function, domain, n) for n in neurons])
    ratios = np.array([error / bounds for error in errors.values()])
    lab.test(
        "The max error is within the modulus of continuity over half a bin.",
        f"From {counts[0]} to {count(counts[-1], 'bin')}, with each activation, it is "
        f"{ratios.min():.0%} to {ratios.max():.0%} of that bound.",
        ratios.max() <= 1 + _EXACT,
    )
    late = slice(-5, None)  # the first few cannot yet follow the target
    lab.test_order("The error of bins", 1, fit_rate(neurons[late], errors["sigmoid"][late]))
    lab.test_order("The error of ReLU interpolation", 2, fit_rate(neurons[late], broken[late]))
    lines = [
        Line("the bins' bound", neurons, bounds, TARGET),
        Line("sigmoid bins", neurons, errors["sigmoid"], MARKED),
        Line("ReLU interpolation", neurons, broken, MARKED),
    ]
    chart = Chart(problem.settings["target.expr"], lines, "Neurons", "Max error", "xy")
    lab.chart("error_and_bound", "The measured error of two constructions.", [chart])
    columns = {"Bins": counts, "Bound": bounds, **{f"{name} bins": e for name, e in errors.items()}}
    caption = (
        "Max errors. ReLU interpolation has as many neurons as the sigmoid bins: two for each."
    )
    lab.table("errors", caption, columns | {"ReLU interpolation": broken})


def _map(
    title: str, network: Network, low: float, high: float, scale: Ends, dots: Any = ()
) -> Chart:
    middles = np.linspace(low, high, 2 * _SIDE + 1)[1::2]
    values = network(np.stack(np.meshgrid(middles, middles), axis=-1).reshape(-1, 2))
    return map_chart(title, (low, high), values, scale, dots)


def _margin(labels: np.ndarray) -> float:
    """The widest gap that a line with weights in [-1, 1] leaves between the two classes."""
    signed = (1 - 2 * labels)[:, None] * np.column_stack([_CORNERS, np.ones(4)])
    bounds = [(-1, 1), (-1, 1), (None, None), (None, None)]
    constraints = np.column_stack([signed, np.full(4, 0.5)])
    return 0.0 - linprog([0, 0, 0, -1], constraints, np.zeros(4), bounds=bounds).fun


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
    caption = "One neuron splits the plane in two; two cut out a band. Rings are the four inputs."
    lab.chart("xor", caption, maps)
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
    x_range, y_range = problem.domain or []
    networks = {n: towers(function_of(problem), (x_range, y_range), n) for n in cells}
    measured = {n: errors_of(network, problem) for n, network in networks.items()}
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
    for n, network in networks.items():
        worst = [json.loads(measured[n].max_error_at)]
        maps.append(_map(f"{n} × {n} towers", network, *x_range, (-1, 1), worst))
    caption = (
        f"From bins to a tower, and from towers to {problem.settings['target.expr']}. A ring marks "
        "the max error: where towers meet, they can overshoot in a spot too small to see."
    )
    lab.chart("towers_from_above", caption, maps)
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
    network = lab.network(curve, size_for(curve, tolerance, "test_rmse"))
    fits = [
        replace(Charts(problem, output, 300).fit(network), title=f"Output {output + 1}")
        for output in range(problem.outputs)
    ]
    shape = "-".join(map(str, network.sizes))
    lab.chart("two_outputs", f"A trained {shape} network against its target, on test points.", fits)
