"""Claims about a sweep, each with what was measured and a verdict."""

import json
import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context

from uat.analysis.panels import Panel, label_of, lead_key, problem_title
from uat.analysis.wording import capital, count, layers_text, number, short_path, size_text, suffice
from uat.models.activations import BUILT_IN
from uat.problems.problem import place_text
from uat.results.answers import relu_bound, verdict
from uat.results.labels import telling_keys
from uat.results.rates import Rate
from uat.results.results import Curve, Results
from uat.results.summaries import METRIC_NAMES, Choice, Reach, lowest, neurons_to_tolerance

HOLDS, FAILS = "holds", "fails"


@dataclass(frozen=True)
class Finding:
    """`verdict` is "holds", "fails", or a few words for anything between."""

    claim: str
    measured: str
    verdict: str

    @classmethod
    def test(cls, claim: str, measured: str, holds: bool) -> "Finding":
        return cls(claim, measured, HOLDS if holds else FAILS)


@dataclass(frozen=True)
class Answer:
    """To `tolerance=`: the finding, and the network that it names if there is one."""

    finding: Finding
    curve: Curve
    choice: Choice | None

    def python(self, results: Results, folder: str | None = None) -> str:
        """A line that loads the network. `folder` is source code, by default the real path."""
        if self.choice is None:
            return ""
        settings, key = self.curve.settings, lead_key(self.curve.settings)
        home = short_path(self.curve.job.path.parents[1])
        folder = folder or json.dumps(home, ensure_ascii=False)
        own = ""
        if key == "activation" and settings[key] not in BUILT_IN:
            own += ", activations=[your_function]"
        if "model.fingerprint" in settings:
            own += ", models=[your_model]"
        alone = sum(curve.settings.get(key) == settings[key] for curve in results.curves) == 1
        which = f"{key}={json.dumps(settings[key])}" if alone else f'curve="{self.curve.id}"'
        where = f"{which}, {self.curve.axis}={self.choice.budget}, seed={self.choice.seed}"
        return f"uat.load({folder}{own}).network({where})"


def tolerance_answer(name: str, curve: Curve, tolerance: float, metric: str) -> Answer:
    """The smallest network that meets the tolerance, and what that rests on."""
    reach, error = neurons_to_tolerance(curve, tolerance, metric), METRIC_NAMES[metric]
    if best := reach.best:
        outcome = _verdict(best, tolerance, metric)
        measured = f"{suffice(getattr(best, curve.unit), curve.unit)}: "
        measured += f"{layers_text(best.hidden)} has {_evidence(curve, best, metric)}."
        if metric == "max_error" and not curve.job.is_table:
            measured += f" {_assurance(best, tolerance)}"
    elif metric == "max_error" and not curve.is_searched:
        outcome = "not checked"
        measured = "An earlier release took its max errors at samples alone. Run the sweep again."
    else:
        outcome = "not reached"
        measured = f"Not reached by {size_text(reach.last_budget, curve.axis)}. "
        if closest := lowest(curve, metric):
            evidence = _evidence(curve, closest, metric, tolerance)
            measured += f"The closest is {layers_text(closest.hidden)}, with {evidence}."
            if metric == "max_error" and closest.test_error <= tolerance < closest.bound:
                measured += f" With rounding, its proved bound is {_bound_text(closest.bound)}."
        else:
            measured += "Every network diverged."
    if needed := relu_bound(curve, tolerance) if metric == "max_error" else 0:
        measured += f" {capital(relu_layers(curve))} {bracket(needed, reach)}."
    return Answer(Finding(_claim(error, tolerance, name), measured, outcome), curve, best)


def smallest_finding(panel: Panel, tolerance: float) -> Finding | None:
    """Of all the curves that were asked this tolerance, if they are several and any meets it."""
    asked = [pair for pair in panel.labelled() if tolerance in pair[1].tolerances]
    met = [
        ((getattr(best, panel.unit), best.parameters, best.neurons, best.error), name, best)
        for name, curve in asked
        if (best := neurons_to_tolerance(curve, tolerance, panel.metric).best)
    ]
    if len(asked) < 2 or not met:
        return None
    _, name, best = min(met, key=lambda it: it[0])
    claim = f"The smallest network found for {panel.error_name} {number(tolerance, 12)} is {name}."
    measured = f"{capital(layers_text(best.hidden))} has {count(best.neurons, 'neuron')} and "
    measured += f"{count(best.parameters, 'parameter')}."
    return Finding(claim, measured, _verdict(best, tolerance, panel.metric))


def _verdict(choice: Choice, tolerance: float, metric: str) -> str:
    return verdict(choice, tolerance) if metric == "max_error" else HOLDS


def _assurance(choice: Choice, tolerance: float) -> str:
    if choice.bound <= tolerance:
        bound = _bound_text(choice.bound, tolerance)
        return f"It is proved to stay within {bound} everywhere, rounding included."
    if math.isnan(choice.bound):
        return "That is no proof: a search can miss a narrow peak."
    return f"That is no proof: at worst, rounding included, it is {_bound_text(choice.bound)}."


def _bound_text(bound: float, ceiling: float = math.inf) -> str:
    """Rounded up, as a bound that is rounded down is false."""
    return number(min(float(Context(3, ROUND_CEILING).create_decimal(bound)), ceiling), 12)


def relu_layers(curve: Curve) -> str:
    depth = curve.settings["depth"]
    return "one ReLU layer" if depth == 1 else f"a stack of {depth} ReLU layers"


def _claim(error: str, tolerance: float, name: str, verb: str = "can") -> str:
    return f"{capital(error)} {number(tolerance, 12)} {verb} be met by {name}."


def _evidence(curve: Curve, choice: Choice, metric: str, missed: float = 0.0) -> str:
    def text(error: float) -> str:
        digits = 3
        while error > missed >= float(f"{error:.{digits}g}"):
            digits += 1  # a miss must not be rounded into a hit
        return number(error, digits)

    error = f"{METRIC_NAMES[metric]} {text(choice.test_error)}"
    if metric != "max_error" or curve.job.is_table:
        return f"test {error} (validation {text(choice.score)})"
    row = curve.table.query("budget == @choice.budget and seed == @choice.seed").iloc[0]
    place = place_text(curve.job.description["input_names"], json.loads(row["max_error_at"]))
    return f"{error}, at {place}, the worst point that a search of the domain finds"


def impossible_findings(results: Results) -> list[Finding]:
    keys = telling_keys([it.settings for it in results.impossible.values()])
    keys = [key for key in keys if not key.startswith("target")]  # the title names it
    findings = []
    for (_, tolerance), (settings, (least, jump_at), job) in results.impossible.items():
        cause = "The target's values are too large for float64 to come that close"
        if jump_at:
            place = place_text(job.description["input_names"], jump_at)
            cause = f"The target jumps by {number(2 * least)} at {place}, and a network cannot"
        measured = f"{cause}. No size has a max error below {number(least)}, so none was trained."
        name = f"{label_of(settings, keys)} for {problem_title(job)}"
        findings.append(
            Finding(_claim("max error", tolerance, name, "cannot"), measured, "impossible")
        )
    return findings


def bracket(needed: int, reach: Reach) -> str:
    needs = f"needs at least {count(needed, 'neuron')}"
    if reach.best is None:
        return needs
    neurons = reach.best.neurons
    return f"{needs}, and {neurons:,} {'suffices' if neurons == 1 else 'suffice'}"


def rate_finding(name: str, error: str, rate: Rate, unit: str) -> Finding:
    measured = (
        f"From {rate.first} to {rate.last} {unit} the {error} falls as 1/n^{rate.order:.2f} "
        f"(95% interval {rate.low:.2f} to {rate.high:.2f})."
    )
    if rate.factor:
        each = f"{number(rate.factor)} a {unit.removesuffix('s')}"
        measured += f" A factor of {each} fits better than any power."
    claim = f"More {unit} lower the error of {name}."
    return Finding(claim, measured, HOLDS if rate.low > 0 else "unclear")
