"""Does sin(0.8π(x²+0.8x+1))+0.5 need 60 sigmoids, and would depth cure that?

Expected: for max error 0.01, 2, 3, about 12 and 26 sigmoids suffice on the four domains, and one
ReLU layer needs at least 14, 91 and 245 on the last three. Adam stalls on the wide ones.
"""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from uat.analysis.findings import FAILS, HOLDS, Finding
from uat.analysis.wording import count, number
from uat.core.checks import UatError, choice, positive, whole
from uat.core.grid import MAX_WIDTH
from uat.models.errors import Errors
from uat.problems.build import problem_from_python
from uat.problems.functions.domain import Domain, parse_domain
from uat.problems.problem import Problem
from uat.results.answers import relu_bound
from uat.results.results import Curve
from uat.results.summaries import Reach, neurons_to_tolerance
from uat.solvers.settings import MAX_STEPS
from uat.studies import sixty_depth
from uat.studies.config import check_axes, each
from uat.studies.lab import TEXTBOOK, Lab, function_of, interval_of
from uat.studies.sixty_figure import CLAIMED, chosen, headline_figure, width_nearest_the_claim
from uat.theory.constructions import histogram
from uat.theory.continuity import bins_for_tolerance
from uat.views.error_figures import error_vs_neurons

# The preset, and the outer function that it applies to the quadratic.
_READINGS = {
    "offset": ("compositional_sine", "sin(0.8*pi*x) + 0.5"),
    "phase": ("compositional_sine_phase", "sin(0.8*pi*x + 0.5)"),
}
_ACTIVATIONS = {"sigmoid": "sigmoid", "relu": "ReLU"}
_ABOUT = 1.5  # within this factor of 60
_NEAR_THE_BEST = 10
_MOST_BUILT_BINS = 1000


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
class Config:
    reading: str = "offset"  # of the 0.5, where the source lacks a parenthesis: offset or phase
    domains: Any = field(default_factory=lambda: [[0, 1], [-1, 1], [-3, 3], [-5, 5]])
    tolerances: list[float] = field(default_factory=lambda: [0.1, 0.01, 0.001])  # max errors
    most_neurons: int = 100
    adam: Adam = field(default_factory=Adam)
    figure: Figure = field(default_factory=Figure)
    depth: sixty_depth.Depth = field(default_factory=sixty_depth.Depth)

    def __post_init__(self) -> None:
        choice("reading", self.reading, _READINGS)
        _intervals("domains", self.domains)
        _intervals("depth.domains", self.depth.domains)
        _intervals("figure.domain", self.figure.domain)
        each("tolerances", self.tolerances, positive)
        whole("most_neurons", self.most_neurons, 1, MAX_WIDTH)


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

    def adam(problem: Problem, activation: Any, **start: Any) -> dict[str, Curve]:
        return lab.curves(
            problem, activation=activation, optimizer="adam", **asdict(config.adam), **start
        )

    def best(problem: Problem, **stop: Any) -> dict[str, Curve]:
        return lab.curves(problem, activation=list(_ACTIVATIONS), width=widths, **stop)

    textbook = adam(shown, "sigmoid", **TEXTBOOK)["sigmoid"]
    tuned = adam(shown, "sigmoid")["sigmoid"]
    whole_ladder = best(shown, objective="max")
    cells, curves = [], []
    for problem in problems:
        by_adam = adam(problem, list(_ACTIVATIONS), **TEXTBOOK)
        by_best = best(problem, tolerance=tolerances[-1])
        cells += [_cell(by_adam[a], by_best[a], t) for a in _ACTIVATIONS for t in tolerances]
        curves += [*by_best.values(), *by_adam.values()]

    _sixty(lab, [cell for cell in cells if cell.activation == "sigmoid"])
    _plateau(lab, textbook, tuned, whole_ladder["sigmoid"])
    _bounds(lab, cells)
    _table(lab, cells)
    middle = tolerances[len(tolerances) // 2]
    lab.figures.append(headline_figure(lab, textbook, tuned, whole_ladder, middle))
    lab.figures.append(error_vs_neurons(lab.results, curves, metric="max_error"))
    sixty_depth.run(lab, deep, outer, widths, config.depth)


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
        error = Errors.of(histogram(function, domain, bins, activation), problem).max_error
    return Cell(
        problem.settings["target.domain"],
        tolerance,
        activation,
        neurons_to_tolerance(adam, tolerance, "max_error"),
        neurons_to_tolerance(best, tolerance, "max_error"),
        relu_bound(best, tolerance) if activation == "relu" else None,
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
    lab.findings.append(Finding(claim, measured, verdict))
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
    width = width_nearest_the_claim(textbook, best)
    plain, helped, searched = (chosen(c).loc[width, "best"] for c in (textbook, tuned, best))
    lab.test(
        "The error that Adam reaches shows what that many neurons can do.",
        f"With {count(width, 'sigmoid')} on {best.settings['target.domain']}, Adam's max error is "
        f"{number(plain)}. Tuned (scaled data, neurons spread over the domain) it is "
        f"{number(helped)}. optimizer=best reaches {number(searched)}. Within a factor of "
        f"{_NEAR_THE_BEST} would do.",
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
    measured = f"They are in {met} of {count(len(relus), 'case')}."
    if proved:
        measured += f" However it is trained, one ReLU layer needs {'; '.join(proved)}."
    verdict = FAILS if proved else HOLDS if met == len(relus) else "undecided"
    lab.findings.append(Finding(f"{CLAIMED} ReLUs in one layer are enough.", measured, verdict))
    if built := [cell.bin_error / cell.tolerance for cell in cells if cell.bin_error is not None]:
        sigmoids = [cell.bin_neurons for cell in cells if cell.activation == "sigmoid"]
        lab.test(
            "The bins of the constructive proof meet the tolerance that they were counted for.",
            f"They take {min(sigmoids):,} to {max(sigmoids):,} sigmoids. The {len(built)} "
            f"networks of up to {_MOST_BUILT_BINS:,} bins were built, and reach {min(built):.0%} "
            f"to {max(built):.0%} of it.",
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
