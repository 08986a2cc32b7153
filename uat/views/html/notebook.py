"""How Results show in a notebook: the summary and any figures, with no script."""

from collections.abc import Sequence

from uat.analysis.findings import Finding
from uat.analysis.summary import summarise
from uat.analysis.wording import short_path
from uat.results.results import Results
from uat.views.figures import Plot
from uat.views.html.report import render


def as_html(results: Results, findings: Sequence[Finding], figures: Sequence[Plot] = ()) -> str:
    """A study's `findings` stand in place of the summary."""
    return render(
        "notebook.html",
        results=results,
        findings=findings,
        summary=None if findings else summarise(results),
        figures=figures,
        folders=list(map(short_path, results.folders)),
    )
