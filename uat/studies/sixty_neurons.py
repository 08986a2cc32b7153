"""Does sin(0.8π(x²+0.8x+1))+0.5 need 60 sigmoids, and would depth cure that?

Expected: for max error 0.01, 2, 3, about 12 and 26 sigmoids suffice on the four domains, and one
ReLU layer needs at least 14, 91 and 245 on the last three. Adam stalls on the wide ones.
"""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uat.analysis.charts import Chart, Line
from uat.analysis.findings import FAILS, HOLDS
from uat.analysis.wording import count, number
from uat.api import polish
from uat.core.checks import UatError, choice, positive, whole
from uat.core.grid import MAX_WIDTH
from uat.problems.build import problem_from_python
from uat.problems.domain import Domain, parse_domain
from uat.problems.problem import Problem
from uat.results.answers import verdict_on
from uat.results.curves import Curve
from uat.results.summaries import Reach, bands, neurons_to_tolerance
from uat.solvers.settings import MAX_STEPS
from uat.studies.lab import TEXTBOOK, Lab, function_of, interval_of, size_for
from uat.studies.study import check_axes, each
from uat.theory.constructions import compose, histogram
from uat.theory.continuity import bins_for_tolerance
from uat.theory.lower_bound import fewest_relu_neurons
from uat.verify.errors import errors_of
from uat.views.charts import MARKED, TARGET, chart_plot, level, numbers_of
from uat.views.error_figures import error_vs_neurons
from uat.views.figures import COLORS, GREY, Plot

CLAIMED = 60
# The preset, and the outer function that it applies to the quadratic.
_READINGS = {
    "offset": ("compositional_sine", "sin(0.8*pi*x) + 0.5"),
    "phase": ("compositional_sine_phase", "sin(0.8*pi*x + 0.5)"),
}
_ACTIVATIONS = {"sigmoid": "sigmoid", "relu": "ReLU"}
_ABOUT = 1.5  # within this factor of 60
_NEAR_THE_BEST = 10
_MOST_BUILT_BINS = 1000

# The headline figure.
_BEST, _ADAM, _RELU, _, _TUNED = COLORS[:5]
_BOUND_TOLERANCES = 100
_TEXT = {"kind": "text"}
_LABEL_GAP = 0.06  # of the axis's height

# Depth.
_ONE = "one layer"
_UNAIDED = "two layers, told nothing"
_COMPOSED = "composed (told the structure)"
_COLUMNS = ["neurons", "parameters", "max_error"]
# A composed network is polished if its outer part alone is within this many tolerances.
_WORTH_POLISHING = 10
# For each kind of network, its _COLUMNS by rising size.
_Networks = dict[str, pd.DataFrame]


class Cell(NamedTuple):
    """The neurons that one activation takes for one tolerance on one domain."""

    domain: str
    tolerance: float
    activation: str
    adam: Reach
    best: Reach
    needed: int | None  # proved, for ReLU
    bin_neurons: int
    bin_error: float | None  # measured, if they are few enough to build

    @property
    def place(self) -> str:
        return f"{number(self.tolerance)} on {self.domain}"


@dataclass
class Adam:
    """The textbook recipe: Glorot weights, raw inputs, mean squared error."""

    width: Any = field(default_factory=lambda: [1, 2, 3, 4, 6, 8, 12, 16, 24, 40, 60, 100])
    seed: Any = "0..2"
    steps: int = 10_000
    lr: float = 0.01

    def __post_init__(self) -> None:
        check_axes(width=self.width, seed=self.seed)
        whole("adam.steps", self.steps, 1, MAX_STEPS)
        positive("adam.lr", self.lr)


@dataclass
class Figure:
    domain: Any = field(default_factory=lambda: [-3, 3])


@dataclass
class Depth:
    domains: Any = field(default_factory=lambda: [[-3, 3], [-5, 5]])
    tolerance: float = 0.01
    inner_width: int = 2  # of the network for the quadratic
    most_neurons: int = 30

    def __post_init__(self) -> None:
        positive("depth.tolerance", self.tolerance)
        whole("depth.inner_width", self.inner_width, 1, MAX_WIDTH)
        whole("depth.most_neurons", self.most_neurons, self.inner_width + 1, MAX_WIDTH)


@dataclass
class Config:
    reading: str = "offset"  # of the 0.5, where the source lacks a parenthesis: offset or phase
    domains: Any = field(default_factory=lambda: [[0, 1], [-1, 1], [-3, 3], [-5, 5]])
    tolerances: list[float] = field(default_factory=lambda: [0.1, 0.01, 0.001])  # max errors
    most_neurons: int = 100
    adam: Adam = field(default_factory=Adam)
    figure: Figure = field(default_factory=Figure)
    depth: Depth = field(default_factory=Depth)

    def __post_init__(self) -> None:
        choice("reading", self.reading, _READINGS)
        _intervals("domains", self.domains)
        _intervals("depth.domains", self.depth.domains)
        _intervals("figure.domain", self.figure.domain)
        each("tolerances", self.tolerances, positive)
        whole("most_neurons", self.most_neurons, 1, MAX_WIDTH)


SOURCE = (
    'Achuth Rao M V, "Why neural networks are called Universal Approximators - Graphical proof"'
)
ASSUMED = ("reading", "domains", "tolerances", "most_neurons", "adam", "figure", "depth")


def run(lab: Lab, config: Config) -> None:
    target, outer = _READINGS[config.reading]

    def on(key: str, domains: Any) -> list[Problem]:
        return [problem_from_python(target, domain=pair) for pair in _intervals(key, domains)]

    problems = on("domains", config.domains)
    deep = on("depth.domains", config.depth.domains)
    shown = on("figure.domain", config.figure.domain)[0]
    tolerances = sorted(set(config.tolerances), reverse=True)
    widths = range(1, config.most_neurons + 1)

    def adam(problem: Problem, activation: Any, name: str, **start: Any) -> dict[str, Curve]:
        options = {"activation": activation, "label": f"{{activation}}, {name}"} | start
        return lab.curves(problem, optimizer="adam", **asdict(config.adam), **options)

    def best(problem: Problem, **stop: Any) -> dict[str, Curve]:
        names, label = list(_ACTIVATIONS), "{activation}, best"
        return lab.curves(problem, activation=names, width=widths, label=label, **stop)

    textbook = adam(shown, "sigmoid", "Adam", **TEXTBOOK)["sigmoid"]
    tuned = adam(shown, "sigmoid", "tuned Adam")["sigmoid"]
    every_width = best(shown, objective="max")
    cells, curves = [], []
    for problem in problems:
        by_adam = adam(problem, list(_ACTIVATIONS), "Adam", **TEXTBOOK)
        by_best = best(problem, tolerance=tolerances[-1])
        cells += [_cell(by_adam[a], by_best[a], t) for a in _ACTIVATIONS for t in tolerances]
        curves += [*by_best.values(), *by_adam.values()]

    _sixty(lab, [cell for cell in cells if cell.activation == "sigmoid"])
    _plateau(lab, textbook, tuned, every_width["sigmoid"])
    _bounds(lab, cells)
    _table(lab, cells)
    middle = tolerances[len(tolerances) // 2]
    lab.figures.append(_headline_figure(lab, textbook, tuned, every_width, middle))
    lab.figures.append(error_vs_neurons(lab.results, curves, metric="max_error"))
    _depth(lab, deep, outer, widths, config.depth)


def _intervals(key: str, domains: Any) -> list[Domain]:
    if not isinstance(domains, list | tuple) or not domains:
        raise UatError(f"{key}={domains} is not allowed: give pairs, as in [[-1,1],[0,2]].")
    pairs = domains if isinstance(domains[0], list | tuple) else [domains]
    return [parse_domain(pair, 1) for pair in pairs]


def _cell(adam: Curve, best: Curve, tolerance: float) -> Cell:
    problem, activation = best.problem, best.settings["activation"]
    function, domain = function_of(problem), interval_of(problem)
    bins, error = bins_for_tolerance(function, domain, tolerance), None
    if bins <= _MOST_BUILT_BINS:
        error = errors_of(histogram(function, domain, bins, activation), problem).max_error
    return Cell(
        problem.settings["target.domain"],
        tolerance,
        activation,
        neurons_to_tolerance(adam, tolerance, "max_error"),
        neurons_to_tolerance(best, tolerance, "max_error"),
        verdict_on(best, tolerance).needs if activation == "relu" else None,
        bins * histogram(function, domain, 1, activation).neurons,
        error,
    )


def _sufficing(reach: Reach) -> float:
    return reach.best.neurons if reach.best else math.inf


def _text(reach: Reach) -> str:
    return str(reach.best.neurons) if reach.best else f"not reached by {reach.last_budget}"


def _sixty(lab: Lab, cells: list[Cell]) -> None:
    low, high = round(CLAIMED / _ABOUT), round(CLAIMED * _ABOUT)
    fewer = sum(_sufficing(cell.best) < low for cell in cells)
    counts = "; ".join(
        f"for max error {number(tolerance)}, "
        + ", ".join(f"{_text(c.best)} on {c.domain}" for c in cells if c.tolerance == tolerance)
        for tolerance in dict.fromkeys(cell.tolerance for cell in cells)
    )
    measured = (
        "The source gives no domain, tolerance or optimizer, so several are assumed. Sigmoids that "
        f"suffice: {counts}. In {fewer} of {count(len(cells), 'case')}, fewer than {low} do."
    )
    # Training can only show that fewer suffice, never that this many are needed.
    verdict = FAILS if fewer > len(cells) / 2 else "not refuted"
    claim = f"One sigmoid layer needs about {CLAIMED} neurons."
    lab.judge(claim, measured, verdict)
    places = [
        f"{neurons} by {method} for max error {cell.place}"
        for cell in cells
        for method, neurons in (
            ("optimizer=best", _sufficing(cell.best)),
            ("Adam", _sufficing(cell.adam)),
            ("bins", cell.bin_neurons),
        )
        if low <= neurons <= high
    ]
    lab.test(
        f"For some domain, tolerance and method, {CLAIMED} sigmoids is about right.",
        f"Counts from {low} to {high}: {'; '.join(places) or 'none'}.",
        places,
    )


def _plateau(lab: Lab, textbook: Curve, tuned: Curve, best: Curve) -> None:
    width = _width_nearest_the_claim(textbook, best)
    plain, helped, searched = (_chosen(c).loc[width, "best"] for c in (textbook, tuned, best))
    lab.test(
        "The error that Adam reaches shows what that many neurons can do.",
        f"With {count(width, 'sigmoid')} on {best.settings['target.domain']}, Adam's max error is "
        f"{number(plain)}. Tuned (scaled data, neurons spread over the domain) it is "
        f"{number(helped)}. optimizer=best reaches {number(searched)}. Within a factor of "
        f"{_NEAR_THE_BEST} counts as agreeing.",
        min(plain, helped) <= _NEAR_THE_BEST * searched,
    )


def _bounds(lab: Lab, cells: list[Cell]) -> None:
    relus = [cell for cell in cells if cell.needed is not None]
    proved = [
        f"at least {cell.needed:,} for max error {cell.place}"
        + (f" ({_text(cell.best)} suffice)" if cell.best.best else "")
        for cell in relus
        if cell.needed and cell.needed > CLAIMED
    ]
    met = sum(_sufficing(cell.best) <= CLAIMED for cell in relus)
    measured = f"They suffice in {met} of {count(len(relus), 'case')}."
    if proved:
        measured += f" However it is trained, one ReLU layer needs {'; '.join(proved)}."
    verdict = FAILS if proved else HOLDS if met == len(relus) else "undecided"
    lab.judge(f"{CLAIMED} ReLUs in one layer are enough.", measured, verdict)
    if built := [cell.bin_error / cell.tolerance for cell in cells if cell.bin_error is not None]:
        sigmoids = [cell.bin_neurons for cell in cells if cell.activation == "sigmoid"]
        lab.test(
            "The bins of the constructive proof meet the tolerance that they were counted for.",
            f"They take {min(sigmoids):,} to {max(sigmoids):,} sigmoids. The {len(built)} "
            f"networks of up to {_MOST_BUILT_BINS:,} bins were built, and reach {min(built):.0%} "
            f"to {max(built):.0%} of the tolerance.",
            max(built) <= 1,
        )


def _table(lab: Lab, cells: list[Cell]) -> None:
    rows = [
        {
            "Activation": _ACTIVATIONS[cell.activation],
            "Domain": cell.domain,
            "Max error": cell.tolerance,
            "Needs at least": cell.needed,
            "best": _text(cell.best),
            "Adam": _text(cell.adam),
            "Bins": cell.bin_neurons,
            "Bins' error, if built": cell.bin_error,
        }
        for cell in sorted(cells, key=lambda cell: cell.activation != "sigmoid")
    ]
    caption = (
        "Neurons that suffice for a max error. Adam was tried at some widths only. The bins' "
        "neurons are counted from their bound."
    )
    lab.table("neurons_to_tolerance", caption, rows)


def _headline_figure(
    lab: Lab, textbook: Curve, tuned: Curve, best: dict[str, Curve], tolerance: float
) -> Plot:
    problem = textbook.problem
    relu = _errors("ReLU, best", best["relu"], color=_RELU, linewidth=1.8)
    lines = [
        _errors("sigmoid, Adam", textbook, color=_ADAM, linewidth=2.4),
        _errors("sigmoid, tuned Adam", tuned, color=_TUNED, linewidth=1.4),
        relu,
        _relu_bound(best["relu"], relu),
        _errors("sigmoid, best", best["sigmoid"], color=_BEST, linewidth=2.4),
    ]
    formula = problem.settings["target.expr"].replace("*", "").replace("pi", "π").replace("^2", "²")
    low, high = interval_of(problem)
    title = f"y = {formula} on [{low:g}, {high:g}]".replace("-", "−")
    shown = _labelled(lines)
    reach = neurons_to_tolerance(best["sigmoid"], tolerance, "max_error")
    if reach.best:
        spot = [reach.best.neurons], [reach.best.test_error]
        dot = {"color": _BEST, "marker": "o", "markersize": 7, "markeredgecolor": "white"}
        text = f"{reach.best.neurons} suffice for {number(tolerance)}"
        shown += [Line("_suffice", *spot, dot), Line(text, *spot, dot | _TEXT)]
    x_span = np.r_[0, CLAIMED, *(line.x for line in lines)]
    y_span = np.concatenate([line.y for line in lines])
    axes = "Neurons in one hidden layer", "Maximum error", "y"
    main, fits = Chart(title, shown, *axes, x_span=x_span, y_span=y_span), []
    x, y = (values[::10] for values in problem.test)
    for name, curve, width, color in (
        ("Adam", textbook, _width_nearest_the_claim(textbook, best["sigmoid"]), _ADAM),
        ("best", best["sigmoid"], size_for(best["sigmoid"], tolerance), _BEST),
    ):
        seed = _chosen(curve).loc[width, "best_seed"]
        fit = lab.results.network(curve=curve.id, width=width, seed=seed)(x)
        pair = [Line("_target", x, y, TARGET), Line("_network", x, fit, {"color": color})]
        fits.append(Chart(f"{count(width, 'sigmoid')}, {name}", pair, "", ""))
    caption = (
        "The best seed at each width. Adam starts from Glorot weights on raw data; tuned, from "
        "neurons spread over scaled data. No single ReLU layer can go below its bound. On the "
        "right, two of the networks over the target (grey)."
    )
    numbers = numbers_of([Chart("max error", lines), *fits])
    look: dict[str, Any] = {"size": (3.3, 4.7), "has_lead": True, "shows_rows": False}
    return chart_plot("sixty_neurons", caption, [main, *fits], numbers=numbers, **look)


def _chosen(curve: Curve) -> pd.DataFrame:
    """By width, the seed with the lowest max error, whatever it was trained for."""
    return bands([curve], "max_error").set_index("width")


def _width_nearest_the_claim(adam: Curve, best: Curve) -> int:
    """Of those that both have."""
    if not (widths := set(adam.table["width"]) & set(best.table["width"])):
        raise UatError("adam.width has no width up to most_neurons: add one, to compare them.")
    return min(sorted(widths), key=lambda width: abs(width - CLAIMED))


def _errors(name: str, curve: Curve, **style: Any) -> Line:
    rows = _chosen(curve)
    return Line(name, rows["neurons"], rows["best"], style)


def _relu_bound(curve: Curve, trained: Line) -> Line:
    """At each count of neurons, the largest tolerance tried that provably needs more."""
    x, y = curve.problem.test
    tolerances = np.geomspace(np.nanmin(trained.y) / 4, np.ptp(y) / 2, _BOUND_TOLERANCES)
    too_few = [fewest_relu_neurons(x, y, tolerance) - 1 for tolerance in tolerances]
    floor = pd.Series(tolerances, too_few).groupby(level=0).max()
    floor = floor.reindex(np.asarray(trained.x), method="bfill").dropna()
    style = {"color": _RELU, "linewidth": 1.1, "linestyle": (0, (3, 1.5))}
    return Line("ReLU, lower bound", floor.index, floor, style)


def _labelled(lines: list[Line]) -> list[Line]:
    """The claim, and each line with its name at the right, pushed down until clear of the last."""
    x, y = (np.concatenate([getattr(line, axis) for line in lines]) for axis in "xy")
    right, low, high = max(CLAIMED, x.max()), np.nanmin(y[y > 0]), np.nanmax(y)
    dotted = {"kind": "rule", "color": GREY, "linewidth": 1, "linestyle": (0, (1, 2))}
    middle, beside = (low * high) ** 0.5, _TEXT | {"color": GREY, "ha": "right"}
    shown = [Line("_claim", [CLAIMED], [], dotted)]
    shown.append(Line(f"the claim: {CLAIMED}", [CLAIMED], [middle], beside))
    ends, ceiling = {line.name: np.asarray(line.y)[-1] for line in lines if np.size(line.y)}, high
    for line in sorted((it for it in lines if it.name in ends), key=lambda it: -ends[it.name]):
        height = min(ends[line.name], ceiling)
        name = Line(line.name, [1.04 * right], [height], (line.style or {}) | _TEXT)
        shown += [line._replace(name=f"_{line.name}"), name]
        ceiling = height * (low / high) ** _LABEL_GAP
    return shown


def _depth(lab: Lab, problems: list[Problem], outer: str, widths: range, settings: Depth) -> None:
    """Would depth cure it? Two sigmoid layers, found unaided and composed, against one."""
    tolerance = settings.tolerance

    def up_to_tolerance(problem: Problem, **sizes: Any) -> pd.DataFrame:
        curve = lab.curve(problem, activation="sigmoid", tolerance=tolerance, **sizes)
        rows = curve.best[_COLUMNS]
        # The folder may hold wider ones than the first that meets this tolerance.
        return rows[(rows["max_error"] <= tolerance).shift(fill_value=False).cumsum() == 0]

    found: dict[str, _Networks] = {}
    for problem in problems:
        found[problem.settings["target.domain"]] = {
            _ONE: up_to_tolerance(problem, width=widths, label="sigmoid, best"),
            _UNAIDED: up_to_tolerance(
                problem, neurons=range(2, settings.most_neurons + 1), depth=2, label=_UNAIDED
            ),
            _COMPOSED: _composed(lab, problem, outer, settings),
        }
    _judge_depth(lab, found, tolerance)
    _show_depth(lab, found, tolerance)


def _composed(lab: Lab, problem: Problem, outer: str, settings: Depth) -> pd.DataFrame:
    """A network for the quadratic feeds one for the sine; then they are polished as one MLP."""
    tolerance, inner_width, most = settings.tolerance, settings.inner_width, settings.most_neurons
    quadratic = problem_from_python("quadratic", domain=problem.domain)
    sine = problem_from_python(outer, domain=(quadratic.train.y.min(), quadratic.train.y.max()))

    def fit(part: Problem, **options: Any) -> Curve:
        return lab.curve(
            part, activation="sigmoid", objective="max", label="sigmoid, best", **options
        )

    inner = lab.network(fit(quadratic, width=inner_width), inner_width)
    outers, rows = fit(sine, width=range(1, most - inner_width + 1), tolerance=tolerance / 2), []
    for width, alone in zip(outers.best["width"], outers.best["max_error"], strict=True):
        network = compose(lab.network(outers, width), inner)
        if alone <= _WORTH_POLISHING * tolerance:
            network = polish(network, problem, objective="max")
        error = errors_of(network, problem, thorough=True).max_error
        rows.append((network.neurons, network.parameters, error))
        if error <= tolerance:
            [(low, high)] = problem.domain or []
            network.export(lab.folder / f"composed_on_{low:g}_to_{high:g}.py")
            break
    return pd.DataFrame(rows, columns=_COLUMNS)


def _size(rows: pd.DataFrame, size: str, tolerance: float) -> float:
    """Of the network that meets the tolerance. Infinite if there is none."""
    last = rows.iloc[-1]
    return last[size] if last["max_error"] <= tolerance else math.inf


def _depth_text(rows: pd.DataFrame, tolerance: float) -> str:
    neurons, parameters, error = rows.iloc[-1]
    if error > tolerance:
        return f"not reached by {neurons:.0f} (max error {number(error)})"
    return f"{neurons:.0f} ({parameters:.0f} parameters)"


def _judge_depth(lab: Lab, found: dict[str, _Networks], tolerance: float) -> None:
    for claim, name, size in (
        ("Unaided, two layers take fewer neurons than one.", _UNAIDED, "neurons"),
        ("Told the structure, two layers take fewer neurons than one.", _COMPOSED, "neurons"),
        ("Told the structure, two layers take fewer parameters too.", _COMPOSED, "parameters"),
    ):
        results = " ".join(
            f"On {domain}: {_depth_text(networks[name], tolerance)}, against "
            f"{_depth_text(networks[_ONE], tolerance)} in one layer."
            for domain, networks in found.items()
        )
        wins = [
            _size(networks[name], size, tolerance) < _size(networks[_ONE], size, tolerance)
            for networks in found.values()
        ]
        lab.tally(claim, f"Sigmoids for max error {number(tolerance)}. {results}", wins, "domain")


def _show_depth(lab: Lab, found: dict[str, _Networks], tolerance: float) -> None:
    charts, columns = [], {}
    for size in ("neurons", "parameters"):
        for domain, networks in found.items():
            lines = [
                Line(name, rows[size], rows["max_error"], MARKED) for name, rows in networks.items()
            ]
            lines.append(level("tolerance", pd.concat(networks.values())[size], tolerance))
            charts.append(Chart(f"On {domain}", lines, size.capitalize(), "Max error", "y"))
            budget = networks[_COMPOSED][size].iloc[-1]
            columns[f"{budget} {size}, {domain}"] = {
                name: within["max_error"].min()
                for name, rows in networks.items()
                if len(within := rows[rows[size] <= budget])
            }
    caption = (
        "Depth against one layer, each up to the first network that meets the tolerance. Only the "
        "composed networks were told the structure."
    )
    lab.chart("depth", caption, charts, columns=len(found))
    caption = "Max error at equal neurons and at equal parameters: those of the composed network."
    lab.table("equal_sizes", caption, pd.DataFrame(columns).rename_axis("Network").reset_index())
