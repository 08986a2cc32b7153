"""The files in a folder that are made from its results, and must not outlive them."""

from contextlib import suppress
from pathlib import Path

_FIGURE, _TABLE = (".png", ".pdf", ".csv"), (".csv", ".tex")
_VIEWS = ("report.html", "findings.json", *(f"error_vs_neurons{kind}" for kind in _FIGURE))


def views_in(folder: Path) -> list[str]:
    """The names in `folder` that a sweep or a report would write over."""
    names = ("results.csv", "answers.csv", *_VIEWS, "figures")
    return [name for name in names if (folder / name).exists()]


def remove_views(folder: Path) -> None:
    """Under figures/, ours are those that come in all their forms. The user's own files stay."""
    paths = [folder / name for name in _VIEWS]
    for numbers in folder.glob("figures/*.csv"):
        for kinds in (_FIGURE, _TABLE):
            forms = [numbers.with_suffix(kind) for kind in kinds]
            paths += forms if all(form.exists() for form in forms) else []
    for path in paths:
        path.unlink(missing_ok=True)
    with suppress(OSError):
        (folder / "figures").rmdir()
