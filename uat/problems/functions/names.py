"""What the inputs are called, and their order, where no domain names them."""

import re
from collections.abc import Collection
from typing import Any

from uat.core.checks import UatError
from uat.problems.functions.spelling import plain_name
from uat.problems.functions.vocabulary import FUNCTIONS
from uat.problems.settings import MAX_COLUMNS

Names = tuple[str, ...]


def _numbered(stem: str, first: int) -> Names:
    return tuple(f"{stem}{first + i}" for i in range(MAX_COLUMNS))


LETTERS, NUMBERED = ("x", "y", "z"), _numbered("x", 1)
_OTHER_SERIES = (
    ("X", "Y", "Z"),
    *(_numbered(stem, first) for stem in ("x", "x_", "X", "X_") for first in (1, 0)),
)
_ARGUMENT = r"_?(?:\d+|\d*(?:[^\W\d]|theta|phi|pi\w?)\d*)"
_RUN_TOGETHER = re.compile(rf"\w?({'|'.join(FUNCTIONS)}){_ARGUMENT}|[xyz]{{2,}}|pi[xyzt]?", re.I)


def input_names(inputs: int) -> Names:
    return (LETTERS if inputs <= len(LETTERS) else NUMBERED)[:inputs]


def series_of(variables: Collection[str]) -> Names | None:
    """The names, in their order, that these are among. None if their order is not evident."""
    lone = [tuple(variables)] * (len(variables) == 1)
    series = (LETTERS, NUMBERED, *lone, *_OTHER_SERIES)
    return next((names for names in series if set(variables) <= set(names)), None)


def slip_in(name: str) -> str | None:
    """What to write, if `name` is more likely a slip than an input: sinx, xy, Pi."""
    if name.lower() in ("inf", "nan"):
        return "a finite number"
    if not (match := _RUN_TOGETHER.fullmatch(name)):
        return None
    return f"{match[1].lower()}(x), with its parentheses" if match[1] else "x*y or pi*x, with its *"


def checked_names(key: str, given: Collection[Any]) -> Names:
    names = tuple(plain_name(str(name)) for name in given)
    for name in names:
        if not name.isidentifier() or names.count(name) > 1:
            raise UatError(
                f"{key} has the name {name!r:.40}: give distinct names, such as Re or v0."
            )
    return names
