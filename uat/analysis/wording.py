"""Numbers, counts and paths as they read in a sentence."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from uat.problems.measure import SCALE_KEY, UNSCALED

_MOST_DIGITS = 12  # that `number` writes
_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


def superscript(digits: str) -> str:
    return digits.translate(_SUPERSCRIPTS)


def number(value: float, digits: int = 3) -> str:
    """0.25, 5.43 or 1.2e-6: short, and as one would type it."""
    if not math.isfinite(value):
        return "–"
    if value == 0 or 0.01 <= abs(value) < 1e5:
        return f"{float(f'{value:.{digits}g}'):.12g}"
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    return f"{float(mantissa):.12g}e{int(power)}"


def error_number(error: float, tolerance: float = math.nan) -> str:
    """With the digits that keep it on its side of this tolerance, and of any round one."""
    limits = tolerance, float(f"{error:.2g}")
    digits = 3
    while digits < _MOST_DIGITS and any(
        (error > it) != (float(f"{error:.{digits}g}") > it) for it in limits
    ):
        digits += 1
    return number(error, digits)


def error_name(settings: Mapping[str, Any], metric: str) -> str:
    """`metric` is test_rmse or max_error."""
    kind = "scaled " * (settings.get(SCALE_KEY, UNSCALED) != UNSCALED)
    kind += "relative " * (settings.get("error") == "relative")
    return {"test_rmse": f"{kind}RMSE", "max_error": f"max {kind}error"}[metric]


def history_name(settings: Mapping[str, Any]) -> str:
    """What a network's training history records."""
    is_of_values = not settings.get("residual") and settings["objective"] != "h1"
    return error_name(settings, "test_rmse") if is_of_values else "RMS residual"


def short_path(path: Path) -> str:
    """From the working folder where it can be, and such that a shell takes it for a path."""
    text = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return f"./{text}" if text.startswith(("-", "~")) else text


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def size_text(n: int, unit: str) -> str:
    """`unit` is width, neurons or parameters."""
    return f"width {n}" if unit == "width" else count(n, unit.removesuffix("s"))


def layers_text(hidden: str) -> str:
    """Equal layers go by their width, and others by their sizes, as in 4-11."""
    first, *others = hidden.split("-")
    return f"width {first}" if set(others) <= {first} else f"shape {hidden}"
