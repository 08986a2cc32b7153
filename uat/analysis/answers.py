"""How many neurons, in words. Each kind of answer is a function of a panel, in `answers_to`."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context

from uat.analysis.findings import HOLDS, Finding
from uat.analysis.panels import Panel, label_of, problem_title
from uat.analysis.wording import (
    capital,
    count,
    error_name,
    error_number,
    layers_text,
    number,
    short_path,
    size_text,
)
from uat.models.activations import BUILT_IN
from uat.problems.costly import CALLS_KEY
from uat.problems.measure import SCALE_KEY, SPREAD, UNSCALED
from uat.problems.problem import place_text
from uat.results.answers import (
    CONTRADICTED,
    IMPOSSIBLE,
    UNFINISHED,
    UNSEARCHED,
    tolerances_by_output,
    verdict_on,
)
from uat.results.curves import Curve, Settings, lead_key, telling_keys
from uat.results.results import Results
from uat.results.store import StoredJob
from uat.results.summaries import Choice, lowest

_NEAR = 0.05  # of the best error: about what another split of a small table would change
_NO_VERDICT = {
    UNFINISHED: "The sweep is not finished. Run it again to go on.",
    UNSEARCHED: "An earlier release measured errors only at sample points. Run the sweep again.",
    CONTRADICTED: "A proved bound contradicts the measured error, so neither can be trusted.",
}


@dataclass(frozen=True)
class Answer:
    """What is said, and the network to load if it names one."""

    finding: Finding
    curve: Curve | None = None
    choice: Choice | None = None

    def python(self, results: Results, folder: str | None = None) -> str:
        """A line that loads the network. `folder` is source code, by default the real path."""
        if self.curve is None or self.choice is None:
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


def answers_to(panel: Panel) -> list[Answer]:
    """Those of the first kind that has any."""
    kinds = (_to_tolerances, _within_standard_error, _nearly_best, _range_of_sizes, _none_met)
    return next(filter(None, (list(kind(panel)) for kind in kinds)))


def _to_tolerances(panel: Panel) -> Iterator[Answer]:
    for tolerance in panel.asked_tolerances[::-1]:
        asked = [pair for pair in panel.labelled() if tolerance in pair[1].tolerances]
        answers = {name: tolerance_answer(name, it, tolerance, panel.metric) for name, it in asked}
        met = {name: it.choice for name, it in answers.items() if it.choice}
        if met and len(asked) > 1:
            yield _smallest(panel, tolerance, met)
        yield from answers.values()


def _smallest(panel: Panel, tolerance: float, met: dict[str, Choice]) -> Answer:
    name, best = min(
        met.items(),
        key=lambda it: (getattr(it[1], panel.unit), it[1].parameters, it[1].neurons, it[1].error),
    )
    goal = goal_text(panel.curves[0].settings, panel.curves[0].job, tolerance, panel.metric)
    claim = f"The smallest network found for {goal} is {name}."
    measured = f"{capital(layers_text(best.hidden))} has {count(best.neurons, 'neuron')} and "
    return Answer(Finding(claim, f"{measured}{count(best.parameters, 'parameter')}."))


def _within_standard_error(panel: Panel) -> Iterator[Answer]:
    if not (panel.leader and panel.metric == "test_rmse"):
        return
    name, curve, _ = panel.leader
    if not (found := curve.parsimony()):
        return
    small, best, margin = found
    size, best_size = (size_text(row[panel.unit], panel.unit) for row in (small, best))
    measured = f"Its cross-validated {panel.error_name} is {number(small['val_rmse'])} ± "
    measured += f"{number(small['val_rmse_se'], 2)}, and its {panel.measured_name} is "
    measured += f"{error_number(small['test_rmse'])}."
    if small["budget"] == best["budget"]:
        claim = f"The best network in cross-validation has {size} ({name})."
        if len(curve.best) == 1:
            claim = f"The only size that was tried has {size} ({name})."
    else:
        claim = f"With {size}, {name} is within one standard error of the best network."
        gain = number(small["val_rmse"] - best["val_rmse"], 2)
        measured += (
            f" The best, with {best_size}, lowers the first by {gain} ± {number(margin, 2)}."
        )
    largest = curve.best[panel.unit].max()
    if largest > small[panel.unit]:
        claim += f" More {panel.unit} do not help, up to the {largest:,} that were tried."
    elif len(curve.best) > 1:
        measured += f" More {panel.unit} may help: no larger size was tried."
    choice = lowest(replace(curve, table=curve.table.loc[[small.name]]), panel.metric)
    yield Answer(Finding(claim, measured + _compared(panel)), curve, choice)


def _nearly_best(panel: Panel) -> Iterator[Answer]:
    """A table's noise sets the floor, so the question is how soon the best curve is near it."""
    if not (panel.problem.is_table and panel.leader):
        return
    name, curve, low = panel.leader
    small = curve.best[curve.best[curve.criterion] <= (1 + _NEAR) * low.score].iloc[0]
    size, error = size_text(small[panel.unit], panel.unit), error_number(small[panel.metric])
    if small["budget"] == low.budget:
        claim = f"The best network on validation rows has {size} ({name})."
        if len(curve.best) == 1:
            claim = f"The only size that was tried has {size} ({name})."
        measured = f"Its {panel.measured_name} is {error}"
        if curve.best["budget"].min() < low.budget:
            measured += f", and no smaller one that was tried is within {_NEAR:.0%}"
        measured += "."
    else:
        claim = f"With {size}, {name} is within {_NEAR:.0%} of the best network on validation rows."
        measured = f"Its {panel.measured_name} is {error}. That of the best, with "
        measured += (
            f"{size_text(getattr(low, panel.unit), panel.unit)}, is {error_number(low.test_error)}."
        )
    choice = lowest(replace(curve, table=curve.table.loc[[small.name]]), panel.metric)
    yield Answer(Finding(claim, measured + _compared(panel)), curve, choice)


def _range_of_sizes(panel: Panel) -> Iterator[Answer]:
    """The ends of the best curve's row in the table of tolerances."""
    if not panel.leader:
        return
    name, curve, low = panel.leader
    choices = {it: verdict_on(curve, it, panel.metric).choice for it in panel.tolerances}
    sizes = {getattr(best, panel.unit): number(it, 12) for it, best in choices.items() if best}
    if not sizes:
        return
    (first, loose), (last, tight) = min(sizes.items()), max(sizes.items())
    claim = f"{_suffice(first, panel.unit, name)} for {panel.measured_name} {loose}"
    claim += f", and {last:,} for {tight}." if last > first else "."
    yield Answer(Finding(claim, _lowest_text(panel, low) + _compared(panel)))


def _none_met(panel: Panel) -> Iterator[Answer]:
    if not panel.leader:
        yield Answer(Finding("Every network diverged."))
        return
    name, curve, low = panel.leader
    if panel.metric == "max_error" and not curve.is_searched:
        yield Answer(
            Finding("The max error on the whole domain is not known.", _NO_VERDICT[UNSEARCHED])
        )
        return
    claim = f"No size of {name} that was tried meets {panel.error_name} "
    claim += f"{number(panel.tolerances[0], 12)}."
    yield Answer(Finding(claim, _lowest_text(panel, low) + _compared(panel)))


def _lowest_text(panel: Panel, low: Choice) -> str:
    sizes = f"{layers_text(low.hidden)} ({count(low.parameters, 'parameter')})"
    return f"The best network is {sizes}, at {error_number(low.test_error)}."


def _compared(panel: Panel) -> str:
    return (
        f" To be fair to all, only networks with {panel.level} are compared." if panel.level else ""
    )


def _suffice(size: int, unit: str, name: str) -> str:
    return f"{size_text(size, unit)} ({name}) {'suffices' if size == 1 else 'suffice'}"


def goal_text(settings: Settings, job: StoredJob, tolerance: float, metric: str) -> str:
    """As it was asked for: with a tolerance for each output, in those outputs' own units."""
    if settings[SCALE_KEY] in (UNSCALED, SPREAD):
        return f"{error_name(settings, metric)} {number(tolerance, 12)}"
    each = tolerances_by_output(job, tolerance)
    parts = _listed([f"{number(it, 12)} in {name}" for name, it in each.items()])
    return f"{error_name(settings | {SCALE_KEY: UNSCALED}, metric)} {parts}"


def _listed(parts: list[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}"


def tolerance_answer(name: str, curve: Curve, tolerance: float, metric: str) -> Answer:
    """The smallest network that meets the tolerance, and what that rests on."""
    verdict, goal = (
        verdict_on(curve, tolerance, metric),
        goal_text(curve.settings, curve.job, tolerance, metric),
    )
    if not verdict.is_given:
        claim = f"No answer for {goal} ({name})."
        return Answer(Finding(claim, _NO_VERDICT[verdict.outcome], "not checked"), curve)
    if best := verdict.choice:
        outcome = verdict.outcome if metric == "max_error" else HOLDS
        claim = f"{_suffice(getattr(best, curve.unit), curve.unit, name)} for {goal}."
        evidence = _evidence(curve, best, metric, tolerance)
        measured = f"{capital(layers_text(best.hidden))} has {evidence}."
        if metric == "max_error":
            measured += f" {_assurance(curve, best, tolerance)}"
    else:
        outcome, measured = "not reached", "Every network diverged."
        last = size_text(curve.table["budget"].max(), curve.axis)
        claim = f"{capital(goal)} is not reached by {last} ({name})."
        if closest := lowest(curve, metric):
            evidence = _evidence(curve, closest, metric, tolerance)
            measured = f"The closest is {layers_text(closest.hidden)}, with {evidence}."
            if metric == "max_error" and closest.test_error <= tolerance < closest.bound:
                measured += (
                    f" But with rounding, it is only proved within {_bound_text(closest.bound)}."
                )
    if needed := neurons_needed(curve, tolerance) if metric == "max_error" else 0:
        measured += f" {capital(relu_layers(curve))} needs at least {needed:,} neurons."
    return Answer(Finding(claim, measured, outcome), curve, best)


def neurons_needed(curve: Curve, tolerance: float) -> int:
    """The proved lower bound, or 0 where it says no more than that each layer has a neuron."""
    needed = verdict_on(curve, tolerance).needs
    return needed if needed > curve.settings["depth"] else 0


def _assurance(curve: Curve, choice: Choice, tolerance: float) -> str:
    if calls := curve.settings.get(CALLS_KEY):
        return f"That is no proof: it rests on {calls:,} calls alone, and on nothing between them."
    if curve.job.is_table:
        return "That is no proof: the error between the rows may be larger."
    if choice.bound <= tolerance:
        bound = _bound_text(choice.bound, tolerance)
        bound = bound if curve.settings[SCALE_KEY] == UNSCALED else f"a scaled error of {bound}"
        return f"It is proved to stay within {bound} everywhere, rounding included."
    cause = curve.row(choice.budget, choice.seed)["why_unproved"] or "this sweep made none"
    if math.isnan(choice.bound):
        return f"That is no proof, as {cause}. The search could miss a narrow spike in the error."
    return f"That is no proof, as {cause}. It is only proved within {_bound_text(choice.bound)}."


def _bound_text(bound: float, ceiling: float = math.inf) -> str:
    """Rounded up, as a bound that is rounded down is false."""
    return number(min(float(Context(3, ROUND_CEILING).create_decimal(bound)), ceiling), 12)


def relu_layers(curve: Curve) -> str:
    depth = curve.settings["depth"]
    return "one ReLU layer" if depth == 1 else f"a stack of {depth} ReLU layers"


def _evidence(curve: Curve, choice: Choice, metric: str, tolerance: float) -> str:
    error = f"{error_name(curve.settings, metric)} {error_number(choice.test_error, tolerance)}"
    validation = error_number(choice.score, tolerance)
    if metric != "max_error":
        return f"test {error} (validation {validation})"
    if curve.job.is_table:
        folds = f" ({validation} in cross-validation)" * (choice.score > choice.test_error)
        return f"{error} over all rows of the table{folds}"
    at = json.loads(curve.row(choice.budget, choice.seed)["max_error_at"])
    place = place_text(curve.job.description["input_names"], at)
    return f"{error}, at {place}, the worst point that a search of the domain finds"


def impossible_findings(results: Results) -> list[Finding]:
    keys = telling_keys([it.settings for it in results.impossible.values()])
    keys = [key for key in keys if not key.startswith("target")]  # the title names it
    findings = []
    for (_, tolerance), (settings, (least, jump_at), job) in results.impossible.items():
        error = error_name(settings, "max_error")
        cause = f"{settings['dtype']} cannot hold the target's values so precisely"
        if jump_at:
            place = place_text(job.description["input_names"], jump_at)
            height = f" by {number(2 * least)}" if error == "max error" else ""
            cause = f"The target jumps{height} at {place}, and these networks are continuous"
        measured = f"{cause}. No size has a {error} below {number(least)}, so none was trained."
        name = f"{label_of(settings, keys)} for {problem_title(job)}"
        goal = capital(goal_text(settings, job, tolerance, "max_error"))
        findings.append(Finding(f"{goal} cannot be met by {name}.", measured, IMPOSSIBLE))
    return findings
