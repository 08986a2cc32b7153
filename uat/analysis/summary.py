"""What a sweep found, in the words and tables that terminal, notebook and report all show."""

from dataclasses import dataclass, field
from functools import lru_cache

from uat.analysis import summary_tables
from uat.analysis.answers import Answer, answers_to, impossible_findings
from uat.analysis.families import Family, experiments_of
from uat.analysis.family_summary import family_answers, family_table
from uat.analysis.findings import Finding
from uat.analysis.notes import notes_on
from uat.analysis.panels import MOST_PANELS, Panel, first_panels, panels_of, with_formula
from uat.analysis.remarks import remarks_on
from uat.analysis.tables import Table
from uat.analysis.wording import count
from uat.results.results import Results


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
    impossible: list[Finding]
    sections: list[Section]
    remarks: list[str]


@lru_cache(maxsize=1)  # a command's report and its closing summary share one
def summarise(results: Results) -> Summary:
    panels = panels_of(results.curves)
    sections = [
        _of_family(it) if isinstance(it, Family) else _of_problem(first_panels([it])[0][0])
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
    return Summary(impossible_findings(results), sections, remarks)


def _of_family(family: Family) -> Section:
    title = with_formula(family.title, family.first.curves[0].settings)
    answers, lowest = family_answers(family), summary_tables.lowest_and_rates(family.overlay)
    return Section(family.overlay, title, list(answers), [family_table(family)], details=[lowest])


def _of_problem(panel: Panel) -> Section:
    answers = answers_to(panel)
    tables = [summary_tables.neurons_to_tolerances(panel), summary_tables.lowest_and_rates(panel)]
    notes = notes_on(panel, answers)
    if panel.leader:
        tables.append(summary_tables.baselines(panel, panel.leader[2].parameters))
    # A verdict needs no table, and the answer has already named a lone curve's best network.
    shown = 0 if panel.asked_tolerances or not panel.leader else min(len(panel.curves), 2)
    title = with_formula(panel.title, panel.curves[0].settings)
    return Section(panel, title, answers, tables[:shown], notes, tables[shown:])
