"""report.html: one file that needs no network."""

import base64
from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2

from uat.analysis.findings import Finding
from uat.analysis.summary import summarise
from uat.analysis.summary_tables import settings_tables
from uat.analysis.tables import Table
from uat.results.results import Results
from uat.views.error_figures import main_figures
from uat.views.figures import Plot
from uat.views.html.explorer import Explore, explorer_data
from uat.views.html.paper import LONG_CELL, paper_blocks
from uat.views.requests import requests_table, unequal_requests

DEFAULT_TITLE = "How many neurons?"


def render_report(
    results: Results,
    *,
    title: str = DEFAULT_TITLE,
    findings: Sequence[Finding] = (),
    figures: Sequence[Plot] = (),
    tables: Sequence[Table] = (),
    table_rows: bool = True,
    explore: Explore = explorer_data,
) -> str:
    """The given findings, figures and tables come first, and then what any sweep shows.

    With no `figures`, it draws the main ones. `table_rows=False` leaves out the fits to a
    data table and any figure that may show its rows, for a report that leaves the machine.
    `explore` gives the slider's data, which another process may be making meanwhile.
    """
    if not table_rows and any(not curve.job.description["domain"] for curve in results.curves):
        figures = [plot for plot in figures if not plot.shows_rows]
    figures = figures or main_figures(results)
    summary = summarise(results)
    explorer, left_out = explore(results, table_rows)
    return render(
        "report.html",
        results=results,
        title=title,
        summary=summary,
        remarks=[*unequal_requests(results), *summary.remarks],
        findings=findings,
        figures=figures,
        tables=tables,
        explorer=explorer,
        left_out=left_out,
        settings=[*settings_tables(results), requests_table(results)],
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
    environment.globals |= {"paper_blocks": paper_blocks, "LONG_CELL": LONG_CELL}
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _provenance(results: Results) -> str:
    if not results.curves:
        return ""
    latest = results.curves[-1].job.requests()[-1].provenance
    versions = ", ".join(f"{name} {version}" for name, version in latest["versions"].items())
    return f"Trained {latest['time'][:10]} with {versions}."
