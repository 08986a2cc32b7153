"""What is known of a network beyond its weights, and how an exported file words that."""

import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, Context
from typing import TYPE_CHECKING, Any, NamedTuple

from uat.problems.functions.domain import Domain

if TYPE_CHECKING:
    from uat.models.errors import Errors

_UPWARDS = Context(prec=3, rounding=ROUND_CEILING)  # a bound that is rounded down is false


class Datasheet(NamedTuple):
    """The defaults are those of a network made by hand."""

    dtype: str = "float64"  # in which it is meant to be used
    input_names: Sequence[str] = ()
    output_names: Sequence[str] = ()
    domain: Domain | None = None  # None for a table
    errors: "Errors | None" = None
    is_relative: bool = False

    @classmethod
    def of(
        cls,
        settings: Mapping[str, Any],
        input_names: Sequence[str],
        output_names: Sequence[str],
        domain: Any,
        errors: "Errors",
    ) -> "Datasheet":
        """Of a network that was fitted with a job's `settings`."""
        names, box = (tuple(input_names), tuple(output_names)), domain and tuple(map(tuple, domain))
        return cls(settings["dtype"], *names, box, errors, settings.get("error") == "relative")

    @property
    def survives_float32(self) -> bool:
        """Whether its max error was measured to be the same there."""
        return self.errors is not None and self.errors.survives_float32

    def column_lines(self) -> list[str]:
        """Each name is quoted, with every character escaped that could end or disguise a line."""
        ranges = [f", from {float(low)!r} to {float(high)!r}" for low, high in self.domain or ()]
        names = [repr(str(name)) for name in self.input_names] or ["an input"] * len(ranges)
        inputs = zip(names, ranges or [""] * len(names), strict=True)
        return [
            *(f"x[{i}] is {name}{span}." for i, (name, span) in enumerate(inputs)),
            *(f"y[{i}] is {str(name)!r}." for i, name in enumerate(self.output_names)),
        ]

    def error_lines(self) -> list[str]:
        errors, dtype = self.errors, self.dtype
        if errors is None or math.isnan(errors.max_error):
            return ["Its error was not measured."]
        worst, caveats = errors.max_error, []
        if dtype == "float32" and math.isnan(errors.max_error_float32):
            dtype, caveats = "float64", ["It was not measured in float32."]
        elif dtype == "float32":
            worst = max(worst, errors.max_error_float32)
            if not errors.survives_float32:
                caveats = ["Rounding adds to it, so other points or libraries can give more."]
        where = "on a table's test rows"
        if self.domain:
            where = "on this domain" if errors.max_error_at else "at samples of this domain"
        error = f"{'relative' if self.is_relative else 'absolute'} error"
        lines = [f"The largest {error} found in {dtype} {where} is {_up(worst)}.", *caveats]
        if math.isfinite(bound := errors.max_error_bound):
            lines.append(f"The {error} is proved to be at most {_up(bound)} on this domain.")
        return lines


def _up(error: float) -> str:
    return f"{float(_UPWARDS.create_decimal(repr(float(error)))):.2e}"
