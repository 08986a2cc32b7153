"""The files in a folder that are made from its results, and must not outlive them."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from uat.results import format_1
from uat.results.files import read_json, write_json

MAIN_FIGURES = ("ranking", "family", "error_vs_neurons", "success")
_FIGURES = (f"{it}.{kind}" for it in MAIN_FIGURES for kind in ("png", "pdf", "csv"))
_VIEWS = ("report.html", "findings.json", *_FIGURES)
_LIST = "figures.json"  # of the files under figures/ that are ours


def views_in(folder: Path) -> list[str]:
    """The names in `folder` that a sweep or a report would write over."""
    names = ("results.csv", "answers.csv", *_VIEWS, "figures", _LIST)
    return [name for name in names if (folder / name).exists()]


def record_figures(folder: Path, paths: Iterable[Path]) -> Path:
    write_json(folder / _LIST, sorted(path.name for path in paths))
    return folder / _LIST


def remove_views(folder: Path) -> None:
    """The user's own files under figures/ stay."""
    listed = read_json(folder / _LIST) if (folder / _LIST).exists() else None
    for path in list(folder.glob("figures/*")):
        if format_1.is_figure(path.name) if listed is None else path.name in listed:
            path.unlink(missing_ok=True)
    for name in (*_VIEWS, _LIST):
        (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        (folder / "figures").rmdir()
