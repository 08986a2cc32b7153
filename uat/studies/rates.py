"""How fast does the error fall with the neurons, and what does depth gain?

Expected, on the smooth target: bins 1/n, ReLU 1/n², ReLU² 1/n³, and tanh faster than any power.
"""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from uat.analysis.charts import Chart, Line
from uat.analysis.samples import is_surface
from uat.analysis.wording import count, number
from uat.core.checks import choice, whole
from uat.exports.network import Network
from uat.problems.build import problem_from_python
from uat.problems.problem import Problem
from uat.problems.settings import MAX_POINTS
from uat.results.curves import Curve
from uat.results.summaries import Rate, asymptotic_window, fit_rate, lowest, rate_of, target_scale
from uat.studies.bins import MOST_BINS
from uat.studies.lab import NO_RATE, Lab, function_of, interval_of, power_law
from uat.studies.study import check_axes, each
from uat.theory.baselines import ladders
from uat.theory.constructions import histogram, yarotsky_square
from uat.theory.lower_bound import fewest_relu_neurons
from uat.verify.errors import rms_and_max_error
from uat.views.charts import DASHED, MARKED, ink, shades
from uat.views.error_figures import error_vs_parameters
from uat.views.fit_figures import surfaces

_ORDERS = {"bins": ("bins", 1), "relu": ("ReLU", 2), "relu2": ("ReLU²", 3)}
# Least squares works with squared errors, which reach rounding when the errors reach this share.
_HALF_THE_DIGITS = np.finfo(float).eps ** 0.5
_MOST_DEPTH = 12
_SAMPLES_A_PIECE = 64
_EXACT = 1e-6


@dataclass
class Case:
    target: str  # a preset or a formula
    domain: Any
    width: Any

    def __post_init__(self) -> None:
        problem_from_python(self.target, domain=self.domain)
        check_axes(width=self.width)


@dataclass
class Config:
    smooth: Case = field(default_factory=lambda: Case("runge", [-1, 1], "1..40"))
    others: list[str] = field(default_factory=lambda: ["kinked", "surface"])
    kinked: Case = field(default_factory=lambda: Case("abs(sin(3*x - 1))", [-0.5, 1], "1..16"))
    surface: Case = field(default_factory=lambda: Case("ripple_2d", [-1, 1], "1..16"))
    activation: Any = field(default_factory=lambda: ["relu", "relu2", "tanh"])
    points: int = 1024
    bins: list[int] = field(default_factory=lambda: [8, 16, 32, 64, 128, 256])
    yarotsky_depth: int = 10

    def __post_init__(self) -> None:
        each("others", self.others, choice, ("kinked", "surface"))
        check_axes(activation=self.activation)
        whole("points", self.points, 2, MAX_POINTS)
        each("bins", self.bins, whole, 1, MOST_BINS)
        whole("yarotsky_depth", self.yarotsky_depth, 1, _MOST_DEPTH)


ASSUMED = tuple(setting.name for setting in fields(Config))


def run(lab: Lab, config: Config) -> None:
    kinds = {kind: getattr(config, kind) for kind in ("smooth", *config.others)}
    problems = {
        kind: problem_from_python(case.target, domain=case.domain, points=config.points)
        for kind, case in kinds.items()
    }
    by_bins = _bins(problems["smooth"], sorted(set(config.bins)))
    curves = {
        kind: lab.curves(problem, activation=config.activation, width=kinds[kind].width)
        for kind, problem in problems.items()
    }
    rates = {kind: {name: rate_of(curve) for name, curve in curves[kind].items()} for kind in kinds}
    rates["smooth"]["bins"] = fit_rate(np.asarray(by_bins.x), np.asarray(by_bins.y))
    for key, (name, order) in _ORDERS.items():
        if key in rates["smooth"]:
            lab.test_order(f"On the smooth target, the RMSE of {name}", order, rates["smooth"][key])
    if "tanh" in curves["smooth"]:
        rates["smooth"]["tanh"] = _faster_than_any_power(lab, curves["smooth"]["tanh"])
    _show_rates(lab, curves, rates, by_bins)
    _against_classics(lab, curves)
    if "surface" in problems and is_surface(problems["surface"]):
        lab.figures.append(surfaces(lab.results, [*curves["surface"].values()][-1]))
    _depth(lab, config.yarotsky_depth)


def _bins(problem: Problem, counts: list[int]) -> Line:
    networks = [histogram(function_of(problem), interval_of(problem), n) for n in counts]
    errors = [rms_and_max_error(network, problem, problem.test)[0] for network in networks]
    return Line("bins", [network.neurons for network in networks], errors, MARKED)


def _faster_than_any_power(lab: Lab, curve: Curve) -> Rate | None:
    """Returns the rate that it judged, so that the figure and the table show the same."""
    claim = "On the smooth target, the RMSE of tanh falls faster than any power."
    sizes, val, test = curve.best[["neurons", "val_rmse", "test_rmse"]].to_numpy().T
    scale = target_scale(curve.problem, "test_rmse")
    window = asymptotic_window(sizes, val, scale, _HALF_THE_DIGITS * scale)
    if (rate := fit_rate(sizes[window], test[window])) is None:
        lab.judge(claim, NO_RATE, "not measured")
        return None
    factor = f"A factor of {number(rate.factor)}" if rate.factor else "No fixed factor"
    measured = (
        f"From {rate.first} to {rate.last} neurons the nearest power law is {power_law(rate)}. "
        f"{factor} for each neuron fits clearly better. Errors below an RMSE of "
        f"{number(test[window][-1], 1)} are left out, as rounding slows the search there."
    )
    lab.test(claim, measured, rate.factor)
    return rate


def _show_rates(
    lab: Lab,
    curves: dict[str, dict[str, Curve]],
    rates: dict[str, dict[str, Rate | None]],
    bins: Line,
) -> None:
    charts, rows = [], []
    for kind, by_name in curves.items():
        lines = [
            Line(name, c.best["neurons"], c.best["test_rmse"], MARKED)
            for name, c in by_name.items()
        ]
        lines += [bins] * (kind == "smooth")
        for line in list(lines):
            row: dict[str, object] = {"Target": kind, "Method": line.name}
            if rate := rates[kind][line.name]:
                lines.append(_fitted_law(line, rate))
                row |= {
                    "Order": rate.order,
                    "95% interval": f"{rate.low:.2f}–{rate.high:.2f}",
                    "Neurons": f"{rate.first}–{rate.last}",
                    "Factor for each neuron, if that fits better": rate.factor,
                }
            rows.append(row)
        formula = next(iter(by_name.values())).settings["target.expr"]
        charts.append(Chart(f"{kind.capitalize()}: {formula}", lines, "Neurons", "Test RMSE", "xy"))
    lab.chart("rates", "Each law is drawn over the sizes that it was fitted to.", charts)
    lab.table(
        "orders",
        "The fitted order p of RMSE ≈ C / neurons^p, over the sizes where it falls steadily. "
        "Where a factor is given, the error follows no power, and p is only the nearest.",
        rows,
    )


def _fitted_law(line: Line, rate: Rate) -> Line:
    sizes, errors = np.asarray(line.x, float), np.asarray(line.y, float)
    inside = (rate.first <= sizes) & (sizes <= rate.last) & (errors > 0)
    sizes, errors = sizes[inside], errors[inside]
    shape = rate.factor ** (rate.first - sizes) if rate.factor else sizes**-rate.order
    name, style = ("fitted factor a neuron", DASHED) if rate.factor else ("fitted power", {})
    heights = shape * np.exp(np.mean(np.log(errors / shape)))
    return Line(name, sizes, heights, style | ink() | {"linewidth": 0.9})


def _against_classics(lab: Lab, curves: dict[str, dict[str, Curve]]) -> None:
    rows = []
    for kind, by_name in curves.items():
        lows = {name: low for name, curve in by_name.items() if (low := lowest(curve))}
        name = min(lows, key=lambda name: lows[name].score)
        low = lows[name]
        baselines = ladders(by_name[name].problem, low.parameters)
        fits = {family: by_size[-1] for family, by_size in baselines.items()}
        errors = {family: fit.errors.test_rmse for family, fit in fits.items()}
        row = {"Target": kind, "Parameters": low.parameters, "Best network": name}
        rows.append(row | {"Its RMSE": low.test_error} | errors)
        rivals = " and ".join(
            f"{number(errors[family])} for a {family} with {fit.parameters}"
            for family, fit in fits.items()
        )
        lab.test(
            f"On the {kind} target, the best network beats polynomials and splines of its size.",
            f"Test RMSE {number(low.test_error)} for {name} with "
            f"{count(low.parameters, 'parameter')}, against {rivals}.",
            all(low.test_error < error for error in errors.values()),
        )
    caption = "Test RMSE of the best network, and of classical fits with no more parameters."
    lab.table("classics", caption, rows)
    every = [curve for by_name in curves.values() for curve in by_name.values()]
    lab.figures.append(error_vs_parameters(lab.results, every))


def _depth(lab: Lab, most_depth: int) -> None:
    depths = range(1, most_depth + 1)
    networks = [yarotsky_square(depth) for depth in depths]
    neurons = [network.neurons for network in networks]
    theory = [2.0 ** (-2 * depth - 2) for depth in depths]
    errors, needed = map(np.array, zip(*map(_measure, networks, depths), strict=True))
    gap, ahead = np.abs(errors / theory - 1).max(), np.array(depths)[neurons < needed]
    lab.test(
        "Yarotsky's ReLU network for x² on [0, 1] has max error 2^(−2m−2) at m layers.",
        f"From 1 to {count(most_depth, 'layer')}, the measured error's relative difference from "
        f"that is at most {number(gap, 1)}.",
        gap < _EXACT,
    )
    lab.test(
        "It beats every network of one ReLU layer that has as many neurons, if deep enough.",
        f"Its {neurons[-1]} neurons reach {number(errors[-1])}, for which one layer needs at "
        f"least {needed[-1]:,}."
        + (f" Depth is ahead from {count(ahead[0], 'layer')} on." if len(ahead) else ""),
        most_depth in ahead,
    )
    columns = {"Layers": depths, "Neurons": neurons, "Max error": errors, "2^(−2m−2)": theory}
    caption = "x² on [0, 1]: the deep construction against the shallow lower bound."
    lab.table("yarotsky", caption, columns | {"One layer needs at least": needed})

    x = np.linspace(0, 1, 513)
    residuals = [
        Line(count(depth, "layer"), x, network(x) - x**2, shade)
        for depth, network, shade in zip(depths, networks, shades(3), strict=False)
    ]
    sizes = [
        Line("Yarotsky's network", neurons, errors, MARKED),
        Line("lower bound for one layer", needed, errors, MARKED),
    ]
    charts = [
        Chart("Each layer quarters the error", residuals, "x", "network − x²"),
        Chart("Deep against shallow", sizes, "Neurons", "Max error", "xy"),
    ]
    lab.chart("deep_against_shallow", "Yarotsky's squaring network.", charts)


def _measure(network: Network, depth: int) -> tuple[float, int]:
    """Its max error, and the neurons that one layer needs for as much."""
    x = np.linspace(0, 1, _SAMPLES_A_PIECE * 2**depth + 1)
    error = float(np.abs(network(x) - x**2).max())
    return error, fewest_relu_neurons(x, x**2, error)
