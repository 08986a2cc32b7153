"""What is known of a network beyond its weights, and how an exported file words that."""

import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, Context
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from uat.problems.domain import Domain

_UPWARDS = Context(prec=3, rounding=ROUND_CEILING)  # a bound that is rounded down is false
_SAME_ERROR = 1.05  # the max error is itself known to about this factor


class OutputErrors(NamedTuple):
    """Those of one output, unscaled. In results.csv they are columns such as max_error.NAME."""

    test_rmse: float
    max_error: float
    max_error_float32: float
    max_error_at: str


class Errors(NamedTuple):
    """Columns of results.csv, over all outputs. A stored network that lacks one has its default."""

    train_rmse: float = np.nan
    val_rmse: float = np.nan
    test_rmse: float = np.nan
    val_max_error: float = np.nan
    max_error: float = np.nan  # on a function's whole domain, or at every row of a table
    max_error_float32: float = np.nan
    max_error_at: str = ""  # empty unless the domain was searched
    max_error_bound: float = np.nan  # proved, with the rounding of the job's dtype
    val_rmse_se: float = np.nan  # its standard error, under cross-validation
    test_max_error: float = np.nan
    gradient_rmse: float = np.nan  # with objective=h1
    val_residual: float = np.nan  # its RMS, if a fit minimises anything but the errors of values
    largest_weight: float = np.nan
    path_norm: float = np.nan
    points: float = np.nan  # that it trained on, where those follow its size
    why_unproved: str = ""  # of a function's network that meets a tolerance
    outputs: tuple[OutputErrors, ...] = ()  # if there are several

    @classmethod
    def from_columns(cls, row: Mapping[str, Any], outputs: int) -> "Errors":
        names = ([f"{name}.{k}" for name in OutputErrors._fields] for k in range(outputs))
        each = tuple(OutputErrors(*(row[name] for name in it)) for it in names if it[0] in row)
        return cls._make([*(row[name] for name in POOLED), each])

    def columns(self) -> dict[str, Any]:
        """An output's own are named by its position."""
        each = enumerate(self.outputs)
        own = {f"{name}.{k}": value for k, it in each for name, value in it._asdict().items()}
        return dict(zip(POOLED, self, strict=False)) | own

    def with_weights_of(self, network: Any) -> "Errors":
        return self._replace(largest_weight=network.largest_weight, path_norm=network.path_norm)

    @property
    def val_rms_residual(self) -> float:
        """Whatever the residual is."""
        return self.val_rmse if np.isnan(self.val_residual) else self.val_residual

    @property
    def survives_float32(self) -> bool:
        parts: Any = self.outputs or [self]
        return all(it.max_error_float32 <= _SAME_ERROR * it.max_error for it in parts)


POOLED = {name: it for name, it in Errors._field_defaults.items() if name != "outputs"}


class Datasheet(NamedTuple):
    """What is known of a network besides its weights. The defaults suit one made by hand.

    Args:
        dtype: The one in which it is meant to be used.
        input_names: In order.
        output_names: In order.
        domain: None for a table.
        errors: As they were measured.
        is_relative: Whether those are relative errors.
        time_inputs: The names of the inputs that are days since 1970-01-01.
        error_scales: By these each output's errors were divided, to pool them.
        dates: The table's dataset.dates, by which new text is read too.
        units: Those that its cells spelled out, which new text must have too.
    """

    dtype: str = "float64"
    input_names: Sequence[str] = ()
    output_names: Sequence[str] = ()
    domain: Domain | None = None
    errors: Errors | None = None
    is_relative: bool = False
    time_inputs: Sequence[str] = ()
    error_scales: Sequence[float] = ()
    dates: str = "auto"
    units: str = ""

    @classmethod
    def of(
        cls,
        settings: Mapping[str, Any],
        input_names: Sequence[str],
        output_names: Sequence[str],
        domain: Any,
        errors: Errors,
    ) -> "Datasheet":
        """Of a network that was fitted with a job's `settings`."""
        names = tuple(input_names), tuple(output_names)
        domain = domain and Domain.from_settings(domain, settings, names[0])
        is_relative = settings.get("error") == "relative"
        dates, units = settings.get("dataset.dates") or "auto", settings.get("dataset.units", "")
        return cls(settings["dtype"], *names, domain, errors, is_relative, dates=dates, units=units)

    @property
    def region(self) -> str:
        """The condition that limits its domain, if there is one."""
        region = getattr(self.domain, "region", None)  # one made by hand may have bare pairs
        return region.text if region else ""

    @property
    def survives_float32(self) -> bool:
        """Whether its max error was measured to be the same there."""
        return self.errors is not None and self.errors.survives_float32

    def column_lines(self) -> list[str]:
        """Each name is quoted, with every character escaped that could end or disguise a line."""
        ranges = [f", from {float(low)!r} to {float(high)!r}" for low, high in self.domain or ()]
        names = [repr(str(name)) for name in self.input_names] or ["an input"] * len(ranges)
        units = [
            ", in days since 1970-01-01 (UTC)" * (it in self.time_inputs) for it in self.input_names
        ]
        inputs = zip(names, ranges or units, strict=True)
        return [
            *(f"x[{i}] is {name}{span}." for i, (name, span) in enumerate(inputs)),
            *[f"The domain is only the part where {self.region!r}."] * bool(self.region),
            *(f"y[{i}] is {str(name)!r}." for i, name in enumerate(self.output_names)),
        ]

    def error_lines(self) -> list[str]:
        """With several outputs, each has its own."""
        errors, dtype, caveats = self.errors, self.dtype, []
        if errors is None or math.isnan(errors.max_error):
            return ["Its error was not measured."]
        if dtype == "float32" and math.isnan(errors.max_error_float32):
            dtype, caveats = "float64", ["It was not measured in float32."]
        elif dtype == "float32" and not errors.survives_float32:
            caveats = [
                "Rounding is part of that error, so other points or libraries can give more."
            ]
        if self.domain:
            where = "on this domain" if errors.max_error_at else "at samples of this domain"
        else:  # earlier releases measured no other rows
            where = f"on a table's {'test ' * math.isnan(errors.test_max_error)}rows"
        error = f"{'relative' if self.is_relative else 'absolute'} error"
        parts: Any = errors.outputs or [errors]
        found, proved = [], []
        for i, (part, scale) in enumerate(zip(parts, self.error_scales or repeat(1), strict=False)):
            worst = max(part.max_error, part.max_error_float32 if dtype == "float32" else 0)
            whose = f" for y[{i}]" * (len(parts) > 1)
            found.append(f"The largest {error} found in {dtype} {where} is {_up(worst)}{whose}.")
            if math.isfinite(bound := errors.max_error_bound * scale):
                proved.append(f"The {error} is proved to be at most {_up(bound)} {where}{whose}.")
        return [*found, *caveats, *proved]


def _up(error: float) -> str:
    return f"{float(_UPWARDS.create_decimal(repr(float(error)))):.2e}"
