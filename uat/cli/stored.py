"""The commands on stored sweeps: `uat report`, `uat export` and `uat publish`."""

import shlex
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uat.cli.arguments import Parser, assignments, checked_out, folders_and_values, single_values
from uat.core.checks import UatError
from uat.tracking.settings import WandbSettings

if TYPE_CHECKING:
    from uat.results.curves import Curve


_MARKER = "uat-report.json"  # lists the sweeps that a report's folder was drawn from
_WANDB_KEYS = [f"wandb.{field.name}" for field in fields(WandbSettings)]

_REPORT = """\
Draw every figure and the report from stored results. Nothing is trained.

Examples:
  uat report outputs/a
  uat report outputs/a outputs/b out=outputs/both
  MATPLOTLIBRC=paper.mplstyle uat report outputs/a baselines=false

One sweep is redrawn in its own folder, unless `out` names another. Several are overlaid in `out`,
by default a new folder in outputs/. Figures follow your matplotlib style, and `baselines=false`
leaves polynomials and splines out of them."""

_EXPORT = """\
Write a stored network as a file that needs no uat: .c (C99), .onnx or .py (NumPy).

Examples:
  uat export outputs/a net.c
  uat export outputs/a net.onnx activation=relu width=7
  uat export outputs/a net.py tolerance=1e-2

It is the smallest network that meets the sweep's tolerance, or without one the best network:
for a cross-validated table, the smallest whose error is within one standard error of the best.
Each KEY is a column of results.csv. If the sweep compared several activations, depths or other
settings, give enough keys to pick one of each."""

_PUBLISH = """\
Upload stored sweeps to Weights & Biases, and save a dashboard for each.

Examples:
  uat publish outputs/a
  uat publish outputs/a wandb.project=neurons wandb.entity=my-team wandb.weights=true"""


def report(arguments: list[str]) -> None:
    parser = Parser("report", "FOLDER [FOLDER ...] [out=FOLDER] [baselines=false]", _REPORT)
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
    from uat.results.files import unique_name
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


def export(arguments: list[str]) -> None:
    parser = Parser("export", "FOLDER FILE [KEY=value ...]", _EXPORT)
    folder, path, where = _read(parser.parse_intermixed_args(arguments).words)

    from uat.exports.steps import description
    from uat.results.results import Results

    results, tolerance = Results([folder]), where.pop("tolerance", None)
    if results.table.empty and results.impossible:
        raise UatError(f"{folder} holds no network, as none can meet its tolerance.")
    try:
        curve = results.curve(**where)
    except UatError as error:
        if len(results.curves) > 1:
            error.add_note(f"For example, add {_example(results.curves)}")
        raise
    is_whole_curve = all(_is_setting(key, curve) for key in where)
    if tolerance is not None and not is_whole_curve:
        raise UatError(
            "tolerance= picks the size and the seed itself, so leave out either it or them."
        )
    is_asked = is_whole_curve and (tolerance is not None or curve.tolerances)
    choice, remark = _answer(curve, tolerance) if is_asked else ({}, "")
    network = results.network(**where, **choice)
    print(f"Wrote {network.export(path)}.{remark}", *description(network), sep="\n")


def _read(words: list[str]) -> tuple[Path, str, dict[str, Any]]:
    """The folder and the file come first, so their names may hold a =."""
    if len(words) < 2 or ("=" in words[1] and not Path(words[1]).suffix[1:].isalpha()):
        raise UatError("Name a sweep's folder and then a file: uat export outputs/a net.c.")
    given = assignments(words[2:])
    where = single_values(given, given)
    where |= {key: given[key] for key in ("hidden", "curve") if key in given}  # text, even if 7
    return Path(words[0]).expanduser().resolve(), words[1], where


def _is_setting(key: str, curve: "Curve") -> bool:
    """Whether the key picks a curve, and not networks within it."""
    return key == "curve" or key in curve.settings or key not in curve.table


def _example(curves: list["Curve"]) -> str:
    """The words that pick the first curve."""
    from uat.results.curves import telling_keys

    first = curves[0].settings
    keys = ["activation", *telling_keys([curve.settings for curve in curves])]
    return shlex.join(f"{key}={first[key]}" for key in keys if first.get(key) is not None)


def _answer(curve: "Curve", given: Any) -> tuple[dict[str, int], str]:
    """The keywords that pick the network for a tolerance, by default the sweep's, and a remark."""
    from uat.problems.measure import tolerances_for
    from uat.results.answers import tolerances_by_output
    from uat.results.summaries import in_shares_of, lowest, neurons_to_tolerance

    if given is None:
        given = tolerances_by_output(curve.job, min(curve.tolerances))
    each = tolerances_for(given, curve.problem.output_names)
    goal = f"{each[0]:g}" if len(set(each)) == 1 else f"[{','.join(f'{it:g}' for it in each)}]"
    curve = in_shares_of(each, curve)
    if best := neurons_to_tolerance(curve, 1, "max_error").best:
        remark = f" It is the smallest trained network that meets tolerance={goal}."
    else:
        best = lowest(curve, "max_error")
        remark = f" WARNING: no network is known to meet tolerance={goal}. This is the closest."
    return ({"budget": best.budget, "seed": best.seed} if best else {}), remark


def publish(arguments: list[str]) -> None:
    parser = Parser("publish", "FOLDER [FOLDER ...] [wandb.KEY=value ...]", _PUBLISH)
    folders, values = folders_and_values(parser.parse_intermixed_args(arguments).words, _WANDB_KEYS)
    settings = WandbSettings(**{key.removeprefix("wandb."): it for key, it in values.items()})

    from uat.results.store import stored_jobs
    from uat.tracking import log

    for folder in folders:
        stored_jobs(folder)  # a wrong path is refused before anything is uploaded
    for folder in folders:
        print(f"Publishing {folder}. W&B's rate limit can make this take minutes.", file=sys.stderr)
        print(*log.publish(folder, settings), sep="\n")
