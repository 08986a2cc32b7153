"""report.html: one file that needs no network."""

import base64
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from uat.analysis.findings import Finding
from uat.analysis.summary import summarise
from uat.analysis.summary_tables import settings_tables
from uat.analysis.tables import LONG_CELL, Table
from uat.analysis.wording import number
from uat.models.activations import display_name
from uat.results.results import Results
from uat.results.store import stored_jobs
from uat.views.figures import Plot
from uat.views.html.explorer import Explore, explorer_data
from uat.views.sweep_figures import main_figures

_MOST_IN_TAB = 3  # problems that a browser's tab names


def render_report(
    results: Results,
    title: str = "",
    findings: Sequence[Finding] = (),
    figures: Sequence[Plot] = (),
    tables: Sequence[Table] = (),
    table_rows: bool = True,
    explore: Explore = explorer_data,
    folder: Path | None = None,
) -> str:
    """The given findings, figures and tables come first, and then what any sweep shows.

    With no `figures`, it draws the main ones. `table_rows=False` leaves out the fits to a
    data table and any figure that may show its rows, for a report that leaves the machine.
    `explore` gives the slider's data, which another process may be making meanwhile.
    `folder` is where the page will be, by default the sweep's own.
    """
    if not table_rows and any(not curve.job.description["domain"] for curve in results.curves):
        figures = [plot for plot in figures if not plot.shows_rows]
    summary, (explorer, left_out) = summarise(results), explore(results, table_rows)
    study = results.studies[0] if findings and results.studies else {}
    title = title or study.get("title", "")
    subject = title or "; ".join(it.panel.title for it in summary.sections[:_MOST_IN_TAB])
    return render(
        "report.html",
        results=results,
        title=title or "How many neurons?",
        tab=" · ".join(filter(None, [subject, *(it.name for it in results.folders)])),
        source=study.get("source"),
        is_in_place=results.folders == (folder or results.folder,),
        summary=summary,
        remarks=[*_unequal_requests(results), *summary.remarks],
        findings=findings,
        figures=figures or main_figures(results),
        tables=tables,
        explorer=explorer,
        left_out=left_out,
        settings=[*settings_tables(results), _requests_table(results)],
        provenance=_provenance(results),
    )


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("uat.views.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"LONG_CELL": LONG_CELL}
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _provenance(results: Results) -> str:
    if not results.curves:
        return ""
    latest = results.curves[-1].job.requests()[-1].provenance
    versions = ", ".join(f"{name} {version}" for name, version in latest["versions"].items())
    return f"Trained {latest['time'][:10]} with {versions}."


def _requests_table(results: Results) -> Table:
    """What each sweep was asked for. These are no settings of a curve, which may span sweeps."""
    names = [folder.name for folder in results.folders]
    rows = [
        {
            "sweep": folder.name if names.count(folder.name) == 1 else str(folder),
            "activation": ", ".join(map(display_name, grid.activations)),
            "sizes": f"{job.settings['axis']}={_runs(grid.budgets)}",
            "seeds": _runs(grid.seeds),
            "tolerance": grid.tolerance and number(grid.tolerance, 12),
        }
        for folder in results.folders
        for job in stored_jobs(folder)
        for grid in job.grids()
    ]
    table = pd.DataFrame(rows).drop_duplicates().dropna(axis=1, how="all")
    return Table("requests", "The sizes and seeds that were asked for.", table)


def _unequal_requests(results: Results) -> list[str]:
    """A remark, if there are several sweeps and one had more chances than another."""
    if len(results.folders) < 2 or (table := _requests_table(results).numbers).empty:
        return []
    asked = table.groupby("sweep", sort=False)[["sizes", "seeds"]].agg(_listed)
    return [
        f"The sweeps differ in their {key}: "
        + "; ".join(f"{sweep} has {text}" for sweep, text in values.items())
        + "."
        for key, values in asked.items()
        if values.nunique() > 1
    ]


def _listed(texts: Iterable[str]) -> str:
    return " and ".join(sorted(set(texts)))


def _runs(values: Iterable[int]) -> str:
    """Such as 1..5, 8."""
    groups = groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0])
    runs = ([value for _, value in group] for _, group in groups)
    return ", ".join(f"{run[0]}..{run[-1]}" if run[1:] else str(run[0]) for run in runs)
