"""What a sweep found, in the words and tables that terminal, notebook and report all show."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd

from uat.analysis import summary_tables
from uat.analysis.answers import Answer, answers_to, impossible_findings
from uat.analysis.costs import cost_comparison
from uat.analysis.families import Family, experiments_of
from uat.analysis.findings import Finding
from uat.analysis.notes import notes_on
from uat.analysis.panels import MOST_PANELS, Panel, first_panels, panels_of, with_formula
from uat.analysis.ranking import leading_ranking, ranking_finding, ranking_table
from uat.analysis.summary_tables import sufficing, with_marks
from uat.analysis.tables import Table
from uat.analysis.wording import count, layers_text, number, size_text
from uat.models.activations import evaluate
from uat.problems.problem import even_picks
from uat.results.answers import NOT_REACHED, PROVED
from uat.results.curves import Curve
from uat.results.results import Results
from uat.solvers.settings import Best


@dataclass(frozen=True)
class Section:
    """One problem, or one family of them. Only the report shows its `details`."""

    panel: Panel
    title: str
    answers: list[Answer]
    tables: list[Table]
    notes: list[str] = field(default_factory=list)
    details: list[Table] = field(default_factory=list)

    def table(self, name: str) -> Table:
        return next(it for it in (*self.tables, *self.details) if it.name == name)


@dataclass(frozen=True)
class Summary:
    """It opens with the `findings` and `tables` of a ranking, if there is one."""

    findings: list[Finding]
    tables: list[Table]
    impossible: list[Finding]
    sections: list[Section]
    remarks: list[str]


@lru_cache(maxsize=1)  # a command's report and its closing summary share one
def summarise(results: Results) -> Summary:
    panels, ranking = panels_of(results.curves), leading_ranking(results)
    sections = [
        _of_family(it) if isinstance(it, Family) else _of_problem(it, is_brief=bool(ranking))
        for it in experiments_of(panels)[:MOST_PANELS]
    ]
    remarks = remarks_on(results, panels)
    if (shown := sum(len(it.panel.curves) for it in sections)) < len(results.curves):
        remarks.append(
            f"Showing {shown} of {count(len(results.curves), 'curve')}. "
            "results.csv and error_vs_neurons.csv hold all."
        )
    if results.table.empty and (results.pending or not results.impossible):
        remarks.insert(0, "No network is finished yet.")
    lead = ([ranking_finding(ranking)], [ranking_table(ranking)]) if ranking else ([], [])
    return Summary(*lead, impossible_findings(results), sections, remarks)


def _of_family(family: Family) -> Section:
    title = with_formula(family.title, family.first.curves[0].settings)
    answers, lowest = family_answers(family), summary_tables.lowest_and_rates(family.overlay)
    tables = [family_table(family), *summary_tables.output_errors(family.overlay, [])]
    return Section(family.overlay, title, list(answers), tables, details=[lowest])


def _of_problem(whole: Panel, is_brief: bool) -> Section:
    [panel], _ = first_panels([whole])
    answers = answers_to(panel)
    tables = [summary_tables.neurons_to_tolerances(panel), summary_tables.lowest_and_rates(panel)]
    costs, on_costs = cost_comparison(panel)
    notes = notes_on(panel, answers, on_costs)
    if panel.leader and panel.has_baselines:
        tables.append(summary_tables.baselines(panel, panel.leader[2].parameters))
    # A verdict needs no table, and the answer has already named a lone curve's best network.
    is_brief = is_brief or bool(panel.asked_tolerances) or not panel.leader
    shown = 0 if is_brief else min(len(panel.curves), 2)
    title = with_formula(panel.title, panel.curves[0].settings)
    outputs = [*summary_tables.output_errors(panel, answers), *costs]
    return Section(panel, title, answers, [*outputs, *tables[:shown]], notes, tables[shown:])


_MOST_VALUES = 16  # columns; the figure shows more at a glance


def family_answers(family: Family) -> Iterator[Answer]:
    """For each curve, at the tolerances that were asked for or else the tightest that all meet."""
    panel, sizes = family.overlay, family.sizes
    asked = panel.asked_tolerances
    reached = sizes.dropna(subset=panel.unit).groupby("tolerance")[family.key].nunique()
    common = min(reached.index[reached == len(family.members)], default=family.tolerances[0])
    sizes = sizes[sizes["tolerance"].isin(asked or [common])]
    for (tolerance, name), rows in sizes.groupby(["tolerance", "label"], sort=False):
        goal = f"{panel.measured_name} {number(tolerance, 12)}"
        met = rows.dropna(subset=panel.unit)
        if met.empty and (rows["verdict"] != NOT_REACHED).any():
            yield Answer(Finding(f"No answer yet for {goal} ({name}).", "", "not checked"))
            continue
        if met.empty:
            claim = f"No size that was tried meets {goal} ({name})."
            yield Answer(Finding(claim, "", "not reached" if asked else ""))
            continue
        ends = met.iloc[even_picks(len(met), 2)]
        sizes_at = " and ".join(
            f"{size_text(size, panel.unit)} at {family.where(value)}"
            for size, value in zip(ends[panel.unit], ends[family.key], strict=True)
        )
        counts = rows["verdict"].str.replace("_", " ").value_counts()
        verdicts = ", ".join(f"{n} {it}" if len(counts) > 1 else it for it, n in counts.items())
        verb = "suffices" if ends[panel.unit].tolist() == [1] else "suffice"
        claim = f"For {goal}, {sizes_at} {verb} ({name})."
        yield Answer(Finding(claim, "", verdicts if asked else ""))


def family_table(family: Family) -> Table:
    """A column for each value, and a row for each curve and tolerance."""
    panel, everything = family.overlay, list(family.members)
    values = [everything[i] for i in even_picks(len(everything), _MOST_VALUES)]
    rows = []
    for name, own in family.sizes.groupby("label", sort=False):
        for tolerance, part in own.groupby("tolerance", sort=False):
            part = part.set_index(family.key)
            none = part["verdict"].map(lambda it: "–" if it == NOT_REACHED else "?")
            proved = part["verdict"].map(lambda it: "*" * (it == PROVED))
            sizes = (part[panel.unit].astype("string") + proved).fillna(none)
            rows.append([name, number(tolerance, 12), *sizes.reindex(values, fill_value="")])
            needs = ("≥" + part["needs"].astype("string")).reindex(values).fillna("")
            if panel.unit == "neurons" and any(needs):
                rows.append([f"{name} needs", number(tolerance, 12), *needs])
    caption = with_marks(sufficing(panel), rows, "any size that was tried")
    if len(values) < len(everything):
        caption += f" Showing {len(values)} of {len(everything)}; family.csv holds all."
    header = ["curve", panel.error_name, *(f"{family.name}={number(it, 12)}" for it in values)]
    return Table("neurons_to_tolerance", caption, pd.DataFrame(rows, columns=header))


_MOST_REMARKS = 12  # more would push the answer off the screen
_MOST_NAMED = 5  # curves in one remark, so that it stays a line or two
_PROBES = np.sinh(np.linspace(-6, 6, 2001))  # dense near 0, and out to where activations level off
_FEW_SIZES, _ABOVE_ROUNDING = 4, 1000  # times the floor: large weights can add so much
# Over a stretch from this share of a size, a steep error falls faster than this power of the size.
# It levels off where that power is so many times lower than it was.
_STRETCH, _STEEP, _LEVELLING = 0.7, 4, 3
_NEARLY_REACHED = 0.01  # in scaled units: a sigmoid only approaches its ends


def remarks_on(results: Results, panels: list[Panel]) -> list[str]:
    remarks = list(dict.fromkeys(_remarks(results, panels)))
    if len(remarks) > _MOST_REMARKS:
        remarks[_MOST_REMARKS:] = [f"And {count(len(remarks) - _MOST_REMARKS, 'more remark')}."]
    return remarks


def _remarks(results: Results, panels: list[Panel]) -> Iterator[str]:
    if results.pending:
        yield (
            f"Not trained yet: {count(results.pending, 'network')}. "
            "To finish, run the same command again with out= set to this folder."
        )
    if failures := _failures(panels):
        yield failures
    for panel in panels:
        about = panel.curves[0].job.description
        yield from about["notes"]
        if calls := sum(job.calls for job in {curve.job for curve in panel.curves}):
            yield f"For {panel.title}, the function was evaluated at {calls:,} points in all."
        for name, curve in panel.labelled():
            yield from _from_earlier_releases(name, curve)
            yield from _out_of_range(name, curve)
            yield from _out_of_effort(name, curve)
            if (curve.table["status"] == "no_slope").any():
                yield (
                    f"The activation of {name} has no slope, so training could not move its hidden "
                    "layers. Its errors reflect their initial weights, not what the size can do."
                )
        if panel.curves[0].settings.get("dataset.noise"):
            yield "The samples are noisy, and these errors are against the noise-free target."
    yield from _crowding([curve for panel in panels for curve in panel.curves])


def _crowding(curves: list[Curve]) -> Iterator[str]:
    """Of the smallest network with more parameters than its problem has values to fit."""
    firsts = []
    for curve in curves:
        about, rows = curve.job.description, curve.table
        rows = rows.assign(points=rows["points"].fillna(about["training_points"]))
        rows = rows[rows["parameters"] > rows["points"] * len(about["output_names"])]
        firsts += [(rows.iloc[0], about)] if len(rows) else []
    if firsts:
        row, about = min(firsts, key=lambda first: first[0]["width"])
        points = count(int(row["points"]), "training point")
        remedy = "Raise dataset.points." if about["domain"] else "More rows would help."
        yield (
            f"From {layers_text(row['hidden'])}, parameters outnumber the {points}, "
            f"so the error may reflect the data, not the size. {remedy}"
        )


def _from_earlier_releases(name: str, curve: Curve) -> Iterator[str]:
    if len(releases := sorted(curve.table["release"].unique())) > 1:
        yield (
            f"Releases {' and '.join(releases)} trained the networks of {name}: "
            "the column release says which."
        )
    if curve.job.is_table and not curve.is_searched:
        yield (
            "An earlier release measured some max errors at the test rows alone (max_error_rows is "
            "test in results.csv). Those networks never count as meeting a tolerance."
        )
    elif not curve.is_searched:
        yield (
            "An earlier release measured some max errors at samples alone (max_error_at is empty "
            "in results.csv). Those networks never count as meeting a tolerance."
        )


def _out_of_effort(name: str, curve: Curve) -> Iterator[str]:
    """A steep curve that levels off far above rounding. Noise or a limit would explain that too."""
    settings, rows = curve.settings, curve.best
    is_held = curve.job.is_table or settings.get("dataset.noise") or settings["weight_limit"]
    if settings["optimizer"] != Best.name or is_held or len(rows) <= _FEW_SIZES:
        return
    sizes, errors = rows["budget"].to_numpy(), rows[curve.criterion].to_numpy()
    floor = curve.problem.rounding_floor(settings["dtype"])
    if not errors[-1] > _ABOVE_ROUNDING * floor:
        return
    starts = np.searchsorted(sizes, _STRETCH * sizes[1:], "right").clip(1) - 1
    orders = np.log(errors[starts] / errors[1:]) / np.log(sizes[1:] / sizes[starts])
    if orders[-1] < _STEEP < orders.max() and orders[-1] < orders.max() / _LEVELLING:
        yield (
            f"From {curve.axis}={sizes[starts[-1]]} the error of {name} levels off, far above "
            "rounding. The search has run out of effort there, so this does not show that more "
            "neurons cannot help. Raise optimizer.effort to search for longer."
        )


def _out_of_range(name: str, curve: Curve) -> Iterator[str]:
    if (output := curve.settings["output_activation"]) == "linear":
        return
    targets = curve.job.scalings[1].apply(curve.problem.train.y)
    # Rows of two, so that softmax reaches its ends too.
    reach = evaluate(output, _PROBES[:, None] * [1, -1])
    if max(reach.min() - targets.min(), targets.max() - reach.max()) > _NEARLY_REACHED:
        yield (
            f"For {name}, some training samples lie outside the range of output_activation="
            f"{output}, so no size can fit them. Use scale_y=minmax or a linear output."
        )


def _failures(panels: list[Panel]) -> str:
    failed: Counter[str] = Counter()
    for panel in panels:
        for name, curve in panel.labelled():
            if diverged := (curve.table["status"] == "diverged").sum():
                failed[name] += diverged
    if not failed:
        return ""
    where = [f"{name}: {n:,}" for name, n in failed.most_common(_MOST_NAMED)]
    where += ["…"] * (len(failed) > _MOST_NAMED)
    return f"{count(failed.total(), 'network')} diverged ({'; '.join(where)})."
