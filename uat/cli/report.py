"""`uat report`."""

from pathlib import Path

from uat.cli.arguments import Parser, checked_out, folders_and_values
from uat.core.checks import UatError
from uat.results.files import unique_name

_DESCRIPTION = """\
Draw every figure and the report from stored results. Nothing is trained.

Examples:
  uat report outputs/a
  uat report outputs/a outputs/b out=outputs/both
  MATPLOTLIBRC=paper.mplstyle uat report outputs/a baselines=false

One sweep is redrawn in its own folder, unless `out` names another. Several are overlaid in `out`,
by default a new folder in outputs/. Figures follow your matplotlib style, and `baselines=false`
leaves polynomials and splines out of them."""

_MARKER = "uat-report.json"  # lists the sweeps that a report's folder was drawn from


def run(arguments: list[str]) -> None:
    parser = Parser("report", "FOLDER [FOLDER ...] [out=FOLDER] [baselines=false]", _DESCRIPTION)
    words = parser.parse_intermixed_args(arguments).words
    folders, values = folders_and_values(words, ["out", "baselines"])
    if not isinstance(baselines := values.get("baselines", True), bool):
        raise UatError(f"baselines={baselines} is neither true nor false. Give one of them.")
    out = checked_out(values.get("out"))

    from rich.console import Console

    from uat.results.files import write_json
    from uat.results.results import Results
    from uat.views.folder import write_views
    from uat.views.terminal import print_summary

    results = Results(folders)
    if results.table.empty and not results.impossible:
        raise UatError(f"{folders[0]} holds no finished network yet. Run its sweep again.")
    folder = _destination(folders, out)
    if [folder] != folders:
        write_json(folder / _MARKER, {"sweeps": list(map(str, folders))})
    results.write_table(folder)
    write_views(results, folder, all_figures=True, baselines=baselines)
    print_summary(results, Console())
    print(f"The report is {folder / 'report.html'}")


def _destination(sources: list[Path], out: str | None) -> Path:
    """Only what was drawn from the same sweep, or by an earlier report, is ever replaced."""
    from uat.results.stale import views_in
    from uat.results.store import is_sweep

    is_study = len(sources) == 1 and (sources[0] / "findings.json").exists()
    if out is None:
        in_place = len(sources) == 1 and not is_study
        return sources[0] if in_place else Path("outputs", unique_name()).absolute()
    folder = Path(out).expanduser().resolve()
    if ([folder] == sources and not is_study) or (folder / _MARKER).exists():
        return folder
    if (taken := views_in(folder)) or is_sweep(folder):
        what = "is a sweep's or a study's folder" if is_sweep(folder) else f"has a {taken[0]}"
        raise UatError(f"out={out} {what}, which this report would overwrite. Name a new folder.")
    return folder
