"""What a sweep found, in the words and tables that terminal, notebook and report all show."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

from uat.analysis import summary_tables
from uat.analysis.findings import (
    HOLDS,
    Answer,
    Finding,
    bracket,
    impossible_findings,
    rate_finding,
    relu_layers,
    smallest_finding,
    tolerance_answer,
)
from uat.analysis.panels import Panel, first_panels, panels_of
from uat.analysis.remarks import remarks_on
from uat.analysis.tables import Table
from uat.analysis.wording import capital, count, layers_text, number
from uat.results.answers import has_relu_bound, relu_bound
from uat.results.results import Results
from uat.results.summaries import (
    Choice,
    lowest,
    neurons_to_tolerance,
    rate_of,
    suitable_tolerances,
)
from uat.theory.baselines import Baseline, ladders, line

_NEAR = 0.05  # of the best error: about what another split of a small table would change
_BRACKETS = 3  # the tightest tolerances, which show the bound's trend in one line


@dataclass(frozen=True)
class Section:
    """One problem. `answers` are to the tolerances that the user asked for."""

    title: str
    error_name: str
    answers: list[Answer]
    findings: list[Finding]
    tolerances: Table
    details: list[Table]


@dataclass(frozen=True)
class Summary:
    headline: str
    impossible: list[Finding]
    sections: list[Section]
    remarks: list[str]


@lru_cache(maxsize=1)  # a command's report and its closing summary share one
def summarise(results: Results) -> Summary:
    everything = panels_of(results.curves)
    panels, left_out = first_panels(everything)
    remarks = remarks_on(results, everything)
    if left_out:
        remarks.append(f"{left_out} results.csv and error_vs_neurons.csv hold all.")
    sections = list(map(_section, panels))
    return Summary(_headline(results), impossible_findings(results), sections, remarks)


def _headline(results: Results) -> str:
    if results.table.empty:
        is_hopeless = results.impossible and not results.pending
        return "No network was trained." if is_hopeless else "No network is finished yet."
    statuses = Counter(results.table["status"]).most_common()
    outcomes = ", ".join(f"{n:,} {status.replace('_', ' ')}" for status, n in statuses)
    networks, curves = count(len(results.table), "network"), count(len(results.curves), "curve")
    return f"{networks} on {curves}: {outcomes}."


def _section(panel: Panel) -> Section:
    answers = [
        tolerance_answer(name, curve, tolerance, panel.metric)
        for name, curve in panel.labelled()
        for tolerance in curve.tolerances
    ]
    asked = panel.asked_tolerances
    tolerances = suitable_tolerances(panel.curves, panel.metric)
    if asked:  # the search ended at these, so smaller ones were never tried
        tolerances = [t for t in tolerances if t > min(asked)]
    tolerances = sorted({*tolerances, *asked}, reverse=True)
    rates = [rate_of(curve, panel.metric, panel.unit) for curve in panel.curves]
    findings = [it for tolerance in asked[::-1] if (it := smallest_finding(panel, tolerance))]
    fair = panel.levelled
    lows = [lowest(curve, panel.metric) for curve in fair.curves]
    if not asked and not panel.problem.is_table:
        findings += [_levelled(panel, _tightest(panel, tolerances)), *_bracket(panel)]
    details = [summary_tables.lowest_and_rates(panel, rates)]
    if alive := [(low.score, index, low) for index, low in enumerate(lows) if low]:
        _, index, low = min(alive)
        name = fair.labels[index]
        if not asked and panel.problem.is_table:
            findings.append(_levelled(panel, _nearly_as_good(fair, index, low)))
        if rate := rates[panel.labels.index(name)]:
            findings.append(rate_finding(name, panel.measured_name, rate, panel.unit))
        baselines = _baselines(panel, low.parameters)
        findings.append(_levelled(panel, _against_baselines(panel, name, low, baselines)))
        details.append(summary_tables.baselines(panel, baselines))
    table = summary_tables.neurons_to_tolerances(panel, tolerances)
    return Section(panel.title, panel.error_name, answers, findings, table, details)


def _levelled(panel: Panel, finding: Finding) -> Finding:
    if not panel.level:
        return finding
    return replace(finding, measured=f"{finding.measured} Curves are compared with {panel.level}.")


def _tightest(panel: Panel, tolerances: list[float]) -> Finding:
    """The smallest tolerance that is met, if any is, by the curve with the smallest network."""
    fair, unit = panel.levelled, panel.level.unit if panel.level else panel.unit
    met = [
        (tolerance, getattr(best, unit), best.error, index)
        for tolerance in tolerances
        for index, curve in enumerate(fair.curves)
        if (best := neurons_to_tolerance(curve, tolerance, panel.metric).best)
    ]
    tolerance, _, _, index = min(met, default=(tolerances[0], 0, 0.0, 0))
    return tolerance_answer(*fair.labelled()[index], tolerance, panel.metric).finding


def _nearly_as_good(panel: Panel, index: int, low: Choice) -> Finding:
    """A table's noise sets the floor, so the question is how soon the best curve is near it."""
    curve, name = panel.curves[index], panel.labels[index]
    small = curve.best[curve.best[curve.criterion] <= (1 + _NEAR) * low.score].iloc[0]
    layers, error = capital(layers_text(small["hidden"])), small[panel.metric]
    claim = f"{layers} of {name} is within {_NEAR:.0%} of the best network."
    measured = f"No smaller one is on validation data. Its {panel.measured_name} is {number(error)}"
    if small["budget"] == low.budget:
        return Finding(claim, f"{measured}, and it is itself the best.", HOLDS)
    measured += f", and the best network's is {number(low.test_error)}."
    return Finding.test(claim, measured, error <= (1 + _NEAR) * low.test_error)


def _bracket(panel: Panel) -> list[Finding]:
    """For the best curve of ReLUs. The bound is on the max error, whatever was trained."""
    curves = [curve for curve in panel.curves if has_relu_bound(curve)]
    lows = [(low.score, i) for i, c in enumerate(curves) if (low := lowest(c, "max_error"))]
    if not lows:
        return []
    curve, brackets = curves[min(lows)[1]], []
    for tolerance in suitable_tolerances([curve], "max_error")[-_BRACKETS:]:
        if needed := relu_bound(curve, tolerance):
            reach = neurons_to_tolerance(curve, tolerance, "max_error")
            brackets.append(f"Max error {number(tolerance)} {bracket(needed, reach)}.")
    claim = f"{capital(relu_layers(curve))} is limited by its count of straight pieces."
    return [Finding(claim, " ".join(brackets), "proved")] if brackets else []


def _baselines(panel: Panel, most_parameters: int) -> list[Baseline]:
    """The line, and each family's best on validation data with no more parameters."""
    families = ladders(panel.problem, most_parameters, panel.objective).values()
    chosen = [fits[-1] for fits in families]
    return [line(panel.problem, panel.objective), *chosen]


def _against_baselines(panel: Panel, name: str, low: Choice, fits: list[Baseline]) -> Finding:
    rival = min(fits, key=lambda fit: getattr(fit.errors, panel.curves[0].chooser(panel.metric)))
    error = panel.errors(rival.errors)[1]
    claim = "The best network beats classical fits that have no more parameters."
    measured = (
        f"{capital(panel.measured_name)} {number(low.test_error)} for {name} "
        f"at {layers_text(low.hidden)} ({count(low.parameters, 'parameter')}), "
        f"and {number(error)} for the best of them, "
        f"{rival.name} ({count(rival.parameters, 'parameter')})."
    )
    rounding = max(error, low.test_error) <= panel.problem.rounding_floor()
    if rounding or number(error) == number(low.test_error):
        return Finding(claim, measured, "tie")
    return Finding.test(claim, measured, low.test_error < error)
