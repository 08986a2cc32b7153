"""The error measure: absolute or relative, with a scale for each output.

Fitting, choosing, verdicts and exports all take their errors from it, so they agree.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from uat.core.checks import UatError, positive, suggestion
from uat.problems.formulas.trees import Values

# The setting that says what each output's errors are divided by: one of these two words, or the
# outputs' tolerances as they would be typed.
SCALE_KEY, UNSCALED, SPREAD = "error_scale", "none", "spread"
ROUNDING = 64  # units in the last place, within which values count as equal


@dataclass(frozen=True, eq=False)
class ErrorMeasure:
    """Outputs of different units can be pooled once each error is divided by its `scales`."""

    is_relative: bool
    scales: Float[np.ndarray, " outputs"]

    @classmethod
    def of(cls, is_relative: bool, error_scale: str, y: Values) -> "ErrorMeasure":
        """From the settings, and the training outputs."""
        if error_scale == UNSCALED:
            return cls(is_relative, np.ones(y.shape[1]))
        return cls(
            is_relative, _spreads(y) if error_scale == SPREAD else np.array(json.loads(error_scale))
        )

    def unscaled(self, prediction: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each output's own errors, with their signs."""
        return (prediction - y) / np.abs(y) if self.is_relative else prediction - y

    def __call__(self, prediction: Values, y: Values) -> Values:
        """The errors that are pooled, with their signs."""
        return self.unscaled(prediction, y) / self.scales

    def of_best_constant(self, y: Values) -> Float[np.ndarray, " outputs"]:
        """The least max error that takes no neuron."""
        if self.is_relative:
            low, high = np.abs(y).min(axis=0), np.abs(y).max(axis=0)
            has_both_signs = (y.min(axis=0) < 0) & (y.max(axis=0) > 0)  # then it is that of 0
            return np.where(has_both_signs, 1, (high - low) / (high + low)) / self.scales
        return np.ptp(y, axis=0) / 2 / self.scales

    def sizes(self, y: Values) -> Float[np.ndarray, " outputs"]:
        """The max error of predicting 0. Rounding is in proportion to it."""
        return (1 if self.is_relative else np.abs(y).max(axis=0)) / self.scales


def varies(y: Values) -> np.ndarray:
    """For each output, whether it does so by more than rounding."""
    return np.ptp(y, axis=0) > ROUNDING * np.finfo(float).eps * np.abs(y).max(axis=0)


def _spreads(y: Values) -> Float[np.ndarray, " outputs"]:
    """Standard deviations. A constant has none, and counts by its size."""
    sizes = np.abs(y).max(axis=0)
    sizes[sizes == 0] = 1
    return sizes * np.where(varies(y), (y / sizes).std(axis=0), 1)  # squares could overflow


def scale_text(scales: Iterable[float]) -> str:
    return json.dumps(list(map(float, scales)), separators=(",", ":"))


def tolerances_for(given: Any, outputs: Sequence[str]) -> list[float]:
    """One for each output, from a number, a list in their order, or a mapping by name."""
    if isinstance(given, str) or not isinstance(given, Iterable) or not getattr(given, "ndim", 1):
        return [positive("tolerance", given)] * len(outputs)
    if hasattr(given, "items"):
        named: Mapping[str, Any] = {str(name): value for name, value in given.items()}
        for name in named.keys() - set(outputs):
            raise UatError(
                f"tolerance names {name}, which is not an output. {suggestion(name, outputs)}"
            )
        given = [named[name] for name in outputs if name in named]
    if len(values := list(given)) != len(outputs):
        raise UatError(
            f"tolerance has {len(values)} value(s), and the outputs are {', '.join(outputs):.200}. "
            "Give one for each output, or one number for all."
        )
    return [positive("tolerance", value) for value in values]
