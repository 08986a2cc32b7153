"""`uat export`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uat.cli.arguments import Parser, assignments, single_values
from uat.core.checks import UatError, positive

if TYPE_CHECKING:
    from uat.results.results import Curve

_DESCRIPTION = """\
Write a stored network as a file that needs no uat: .c (C99), .onnx or .py (NumPy).

Examples:
  uat export outputs/a net.c
  uat export outputs/a net.onnx activation=relu width=7
  uat export outputs/a net.py tolerance=1e-2

It is the smallest network that meets the sweep's tolerance, or without one the best network:
for a cross-validated table, the smallest within one standard error of that.
The keys are columns of results.csv, and must leave one curve."""


def run(arguments: list[str]) -> None:
    parser = Parser("export", "FOLDER FILE [KEY=value ...]", _DESCRIPTION)
    folder, path, where = _read(parser.parse_intermixed_args(arguments).words)

    from uat.models.exports.base import description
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
    if all(_is_setting(key, curve) for key in where):
        tolerance = tolerance or min(curve.tolerances, default=None)
    elif tolerance:
        raise UatError("tolerance= chooses the size and the seed. Give it, or give those.")
    choice, remark = _answer(curve, tolerance) if tolerance else ({}, "")
    network = results.network(**where, **choice)
    print(f"Wrote {network.export(path)}.{remark}", *description(network), sep="\n")


def _read(words: list[str]) -> tuple[Path, str, dict[str, Any]]:
    """The folder and the file come first, so their names may hold a =."""
    if len(words) < 2 or ("=" in words[1] and not Path(words[1]).suffix[1:].isalpha()):
        raise UatError("Name a sweep's folder and then a file: uat export outputs/a net.c.")
    given = assignments(words[2:])
    where = single_values(given, given)
    if "tolerance" in where:
        where["tolerance"] = positive("tolerance", where["tolerance"])
    where |= {key: given[key] for key in ("hidden", "curve") if key in given}  # text, even if 7
    return Path(words[0]).expanduser().resolve(), words[1], where


def _is_setting(key: str, curve: "Curve") -> bool:
    """Whether the key picks a curve, and not networks within it."""
    return key == "curve" or key in curve.settings or key not in curve.table


def _example(curves: list["Curve"]) -> str:
    """The words that pick the first curve."""
    from uat.results.labels import telling_keys

    first = curves[0].settings
    keys = ["activation", *telling_keys([curve.settings for curve in curves])]
    return shlex.join(f"{key}={first[key]}" for key in keys if first.get(key) is not None)


def _answer(curve: "Curve", tolerance: float) -> tuple[dict[str, int], str]:
    """The keywords that pick the network of answers.csv, and a remark on it."""
    from uat.results.summaries import lowest, neurons_to_tolerance

    if best := neurons_to_tolerance(curve, tolerance, "max_error").best:
        remark = f" It is the smallest that meets tolerance={tolerance:g}."
    else:
        best = lowest(curve, "max_error")
        remark = (
            f" WARNING: no network is known to meet tolerance={tolerance:g}. This is the closest."
        )
    return ({"budget": best.budget, "seed": best.seed} if best else {}), remark
