"""The constructive proof, from steps to bins to towers, as real networks.

Expected: the error stays under its bound and falls as 1/n; ReLU interpolation's falls as 1/n².
"""

from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from uat.analysis.charts import Chart, Line
from uat.analysis.samples import line_points
from uat.analysis.wording import count, number
from uat.core.checks import whole
from uat.models.errors import Errors
from uat.models.network import Network
from uat.problems.build import problem_from_python
from uat.problems.problem import Problem
from uat.results.rates import fit_rate
from uat.studies import bins_beyond
from uat.studies.config import each
from uat.studies.lab import Lab, function_of, interval_of
from uat.studies.orders import judge_order
from uat.theory.constructions import histogram, one_bin, relu_interpolation, step
from uat.theory.continuity import histogram_bound
from uat.views.charts import MARKED, REFERENCE, TARGET, ink, shades

MOST_BINS = 2000  # five test points to a bin
_ACTIVATIONS = {"sigmoid": "sigmoid", "tanh": "tanh", "relu": "ReLU"}
_UNIT = np.linspace(0, 1, 1001)
_AT, _EDGES, _HEIGHT, _STEEP = 0.4, (0.4, 0.6), 0.8, 1000
_AWAY = 0.02  # from an edge: there a step of steepness _STEEP has settled
_EXACT = 1e-8


@dataclass
class Config:
    target: str = "irregular"  # a preset or a formula, of one input
    domain: Any = None  # the target's own
    bins: list[int] = field(default_factory=lambda: [5, 10, 20, 40, 80, 160, 320, 640])
    cells: list[int] = field(
        default_factory=lambda: [4, 8, 16, 32]
    )  # towers along each side in 2-D
    fit: bins_beyond.Fit = field(default_factory=bins_beyond.Fit)

    def __post_init__(self) -> None:
        interval_of(problem_from_python(self.target, domain=self.domain))
        each("bins", self.bins, whole, 1, MOST_BINS)
        each("cells", self.cells, whole, 1, bins_beyond.MOST_CELLS)


ASSUMED = ("target", "bins", "cells", "fit")


def run(lab: Lab, config: Config) -> None:
    problem = problem_from_python(config.target, domain=config.domain)
    counts = sorted(set(config.bins))
    built = [*_steps_and_bins(lab), *_stages(lab, problem, counts[:3])]
    _ends(lab, problem, counts[0])
    _errors(lab, problem, counts)
    built += bins_beyond.run(lab, sorted(set(config.cells)), config.fit)
    gap = max(map(_gap_to_flax, built))
    lab.test(
        "These are real networks: the Flax MLP computes them.",
        f"On {count(len(built), 'construction')}, its output differs by {number(gap, 1)} at most.",
        gap < _EXACT,
    )


def _gap_to_flax(network: Network) -> float:
    module, variables = network.to_flax()
    x = np.random.default_rng(0).uniform(-1, 1, (200, network.sizes[0]))
    with jax.enable_x64():
        return float(
            np.abs(np.asarray(jax.jit(module.apply)(variables, x)) - network.predict(x)).max()
        )


def _steps_and_bins(lab: Lab) -> list[Network]:
    steps = {name: step(_AT, _STEEP, key) for key, name in _ACTIVATIONS.items()}
    bins = {name: one_bin(_EDGES, _HEIGHT, _STEEP, key) for key, name in _ACTIVATIONS.items()}
    x = _UNIT[np.abs(np.subtract.outer(_UNIT, _EDGES)).min(axis=1) >= _AWAY]
    ideals = (
        (
            "A steep neuron is a step at s = −b/w. One ReLU makes no step, but two do.",
            steps,
            x > _AT,
        ),
        (
            "Two steps with weights +h and −h are a bin.",
            bins,
            _HEIGHT * (np.digitize(x, _EDGES) == 1),
        ),
    )
    for claim, networks, ideal in ideals:
        errors = {name: np.abs(network(x) - ideal).max() for name, network in networks.items()}
        measured = ", ".join(
            f"{number(error, 1)} from {count(networks[name].neurons, f'{name} neuron')}"
            for name, error in errors.items()
        )
        lab.test(
            claim,
            f"With w = {_STEEP}, and {_AWAY} or more from an edge, the error is {measured}.",
            max(errors.values()) < _EXACT,
        )

    def steeper(key: str) -> list[Line]:
        weights = (10, 40, _STEEP)
        return [
            Line(f"w = {w}", _UNIT, step(_AT, w, key)(_UNIT), shade)
            for w, shade in zip(weights, shades(3), strict=True)
        ]

    def parts(network: Network) -> list[Line]:
        values = network.hidden(_UNIT) * network.layers[-1][0].T
        up, down = (half.sum(axis=1) for half in np.split(values, 2, axis=1))
        return [
            Line("their sum, a bin", _UNIT, network(_UNIT), TARGET),
            Line("step up", _UNIT, up - up[0]),
            Line("step down", _UNIT, down - down[0]),
        ]

    frames = [
        Chart(f"A step: {count(steps[name].neurons, f'{name} neuron')}", steeper(key))
        for key, name in _ACTIVATIONS.items()
    ]
    lone = np.maximum(10 * (_UNIT - _AT) + 0.5, 0)
    frames[-1] = replace(
        frames[-1],
        lines=[
            *frames[-1].lines,
            Line("one ReLU alone", _UNIT[lone < 1.5], lone[lone < 1.5], REFERENCE),
        ],
    )
    frames += [
        Chart(f"A bin: {count(network.neurons, f'{name} neuron')}", parts(network))
        for name, network in bins.items()
    ]
    caption = "The first two stages: a neuron steepens into a step, and two steps make a bin."
    lab.chart("steps_and_bins", caption, frames)
    return [*steps.values(), *bins.values()]


def _stages(lab: Lab, problem: Problem, counts: list[int]) -> list[Network]:
    function, domain, x = function_of(problem), interval_of(problem), line_points(problem, 2001)
    networks = {
        (name, bins): histogram(function, domain, bins, key)
        for key, name in _ACTIVATIONS.items()
        for bins in counts
    }
    frames = [
        Chart(
            f"{count(bins, 'bin')}: {count(network.neurons, f'{name} neuron')}",
            [Line("target", x, function(x), TARGET), Line(name, x, network(x))],
        )
        for (name, bins), network in networks.items()
    ]
    caption = "Bins side by side, each as high as the target at its middle. More bins refine it."
    lab.chart("more_bins", caption, frames, columns=len(counts))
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
    frames = [
        Chart(
            name,
            [
                Line("target", x, function(x), TARGET),
                Line("network", x, network(x)),
                Line("its ends", domain, network(domain), dots),
            ],
        )
        for name, network in networks.items()
    ]
    lab.chart(
        "ends", "Steps on the ends give half height there. Beside it, the corrected recipe.", frames
    )


def _errors(lab: Lab, problem: Problem, counts: list[int]) -> None:
    function, domain = function_of(problem), interval_of(problem)

    def max_errors(networks: list[Network]) -> np.ndarray:
        return np.array([Errors.of(network, problem).max_error for network in networks])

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
    judge_order(lab, "The error of bins", 1, fit_rate(neurons[late], errors["sigmoid"][late]))
    judge_order(lab, "The error of ReLU interpolation", 2, fit_rate(neurons[late], broken[late]))
    lines = [
        Line("the bins' bound", neurons, bounds, TARGET),
        Line("sigmoid bins", neurons, errors["sigmoid"], MARKED),
        Line("ReLU interpolation", neurons, broken, MARKED),
    ]
    frame = Chart(problem.settings["target.expr"], lines, "Neurons", "Max error", "xy")
    lab.chart("error_and_bound", "The measured error of two constructions.", [frame])
    columns = {"Bins": counts, "Bound": bounds, **{f"{name} bins": e for name, e in errors.items()}}
    caption = (
        "Max errors. ReLU interpolation has as many neurons as the sigmoid bins: two for each."
    )
    lab.table("errors", caption, columns | {"ReLU interpolation": broken})
