"""The views that are written into a folder."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from uat.analysis import samples
from uat.analysis.panels import Panel, first_panels, panels_of
from uat.analysis.summary import summarise
from uat.analysis.summary_tables import settings_tables
from uat.analysis.tables import Table
from uat.results.curves import Curve
from uat.results.files import write_text
from uat.results.results import Results
from uat.results.stale import record_figures, remove_views
from uat.views import fit_figures
from uat.views.error_figures import error_vs_parameters
from uat.views.figures import Plot, add_heading, save
from uat.views.html.explorer import Explore, explorer_data
from uat.views.html.report import render_report
from uat.views.sweep_figures import heat_map, main_figures, training_curves
from uat.views.tables import save_table

MOST_DRAWN_CURVES = 4  # each takes several seconds; the report's slider shows the others
MOST_DRAWN_OUTPUTS = 2  # each takes as long again
_NAME_LETTERS = 60  # a file's name may hold two such parts, within any system's limit


def write_views(
    results: Results,
    folder: Path,
    all_figures: bool = False,
    baselines: bool = True,
    explore: Explore = explorer_data,
) -> list[Path]:
    """Write the main figures and report.html. `all_figures` adds the rest, under figures/."""
    plots = main_figures(results)
    if all_figures:
        remove_views(folder)
    paths = [path for plot in plots for path in save(plot, folder)]
    if all_figures and results.curves:
        overviews = [error_vs_parameters(results, baselines=baselines), heat_map(results)]
        plots += overviews
        paths += (figures := _write_all(results, overviews, folder / "figures"))
        paths.append(record_figures(folder, figures))
    page = render_report(results, figures=plots, explore=explore, folder=folder)
    write_text(folder / "report.html", page)
    return [*paths, folder / "report.html"]


def _write_all(results: Results, overviews: list[Plot], folder: Path) -> list[Path]:
    paths = [path for plot in overviews for path in save(plot, folder)]
    panels, summary = first_panels(panels_of(results.curves))[0], summarise(results)
    tables, sections = [*summary.tables, *settings_tables(results)], summary.sections
    paths += [path for table in tables for path in save_table(table, folder)]
    for section, suffix in zip(sections, _of_panels([it.panel for it in sections]), strict=True):
        title = section.panel.title
        for table in (*section.tables, *section.details):
            named = Table(table.name + suffix, f"{title}. {table.caption}", table.numbers)
            paths += save_table(named, folder, problem=title)
    drawn = panels[:MOST_DRAWN_CURVES]
    for panel, suffix in zip(panels, _of_panels(panels), strict=True):
        room = MOST_DRAWN_CURVES // len(drawn) if panel in drawn else 0
        for plot in _network_figures(results, panel, room):
            add_heading(plot.figure, panel.title)
            numbers = plot.numbers.assign(problem=panel.title)
            paths += save(replace(plot, name=plot.name + suffix, numbers=numbers), folder)
    return paths


def _network_figures(results: Results, panel: Panel, room: int) -> Iterator[Plot]:
    """The problem's best curves, as many as there is room for."""
    curves = [curve for curve in panel.curves if room and not samples.why_not_drawn(results, curve)]
    if len(curves) > 1:
        yield fit_figures.fits_by_activation(results, curves)
        yield training_curves(results, curves)
    suffixes = dict(zip(panel.curves, _suffixes(panel.labels, panel.curves), strict=True))
    for curve in [it for it in panel.best_first if it in curves][:room]:
        yield from (_suffixed(plot, suffixes[curve]) for plot in _curve_figures(results, curve))


def _curve_figures(results: Results, curve: Curve) -> Iterator[Plot]:
    yield training_curves(results, curve)
    draws: list[Callable[..., Plot]] = [fit_figures.fits_by_width, fit_figures.residuals]
    if samples.has_contributions(results, curve):
        draws.append(fit_figures.neuron_contributions)
    if samples.is_surface(curve.problem):
        draws.append(fit_figures.surfaces)
    for output in range(min(curve.problem.outputs, MOST_DRAWN_OUTPUTS)):
        suffix = f"_output{output + 1}" if curve.problem.outputs > 1 else ""
        yield from (_suffixed(draw(results, curve, output=output), suffix) for draw in draws)


def _of_panels(panels: list[Panel]) -> list[str]:
    is_mixed = len({panel.error_name for panel in panels}) > 1
    titles = [f"{panel.title} {panel.error_name * is_mixed}" for panel in panels]
    return _suffixes(titles, [panel.curves[0] for panel in panels])


def _suffixes(texts: list[str], curves: list[Curve]) -> list[str]:
    """What tells the files of these things apart: their words, and if need be a curve's id."""
    if len(texts) == 1:
        return [""]
    names = ["_".join(re.findall(r"-?[a-z0-9]+", text.lower()))[:_NAME_LETTERS] for text in texts]
    return [
        f"_{name}" if names.count(name) == 1 else f"_{name}_{curve.id}"
        for name, curve in zip(names, curves, strict=True)
    ]


def _suffixed(plot: Plot, suffix: str) -> Plot:
    return replace(plot, name=plot.name + suffix)
