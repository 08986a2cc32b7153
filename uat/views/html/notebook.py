"""How Results show in a notebook: the summary and any figures, with no script."""

from collections.abc import Sequence

from uat.analysis.findings import Finding
from uat.analysis.ranking import leading_ranking
from uat.analysis.summary import summarise
from uat.analysis.wording import short_path
from uat.results.results import Results
from uat.views.figures import Plot
from uat.views.html.report import render
from uat.views.ranking_figure import ranking_figure


def as_html(results: Results, findings: Sequence[Finding], figures: Sequence[Plot] = ()) -> str:
    """A study's `findings` stand in place of the summary."""
    ranking = leading_ranking(results) if figures else None
    return render(
        "notebook.html",
        results=results,
        findings=findings,
        summary=None if findings else summarise(results),
        lead=[ranking_figure(ranking)] if ranking else [],
        figures=figures,
        folders=list(map(short_path, results.folders)),
    )
