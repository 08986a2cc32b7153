"""How Results show in a notebook: the summary and the main figure, with no script."""

from uat.analysis.summary import summarise
from uat.analysis.wording import short_path
from uat.results.results import Results
from uat.views.error_figures import error_vs_neurons
from uat.views.html.report import render


def as_html(results: Results) -> str:
    return render(
        "notebook.html",
        results=results,
        summary=summarise(results),
        figures=[error_vs_neurons(results)] if results.curves else [],
        folders=list(map(short_path, results.folders)),
    )
