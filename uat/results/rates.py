"""Convergence rates: error ≈ C / size^order, fitted where that law can hold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

FEWEST_POINTS = 4
_FEWEST_UNITS = 4  # below this, n and n + 1 give visibly different slopes
_STARTED = 1 / 4  # of the constant's error: the network has found the target's features
_ABOVE_FLOOR = 4
_SPAN = 8  # the last three doublings are the nearest to the limit
_SETTLED = 0.15  # of a slope, the most that its 95% interval may reach to either side


@dataclass(frozen=True)
class Rate:
    """`order` and its 95% interval, fitted to `points` sizes from `first` to `last`."""

    order: float
    low: float
    high: float
    first: int
    last: int
    points: int
    # If error ≈ C / factor^size fits much better than any power, that factor.
    factor: float | None
    # Whether one law fits much better than the other, and its slope is known closely.
    is_settled: bool


def asymptotic_window(
    sizes: np.ndarray, errors: np.ndarray, scale: float, floor: float = 0.0
) -> np.ndarray:
    """A mask of the rising `sizes` that lie after the slow start and before the floor.

    `scale` is the error of a constant. `floor` is a known one, from noise or rounding; a level at
    which the errors stall counts as one too.
    """
    so_far = np.minimum.accumulate(errors)
    started = (so_far <= _STARTED * scale) & (sizes >= _FEWEST_UNITS)
    window = started & (so_far > _ABOVE_FLOOR * floor)
    if window.any():
        falling = (so_far <= _STARTED * scale) & (so_far > 0)
        window &= so_far > _ABOVE_FLOOR * _stall(sizes[falling], so_far[falling])
    if window.sum() > FEWEST_POINTS:
        inside = sizes[window]
        window &= sizes >= min(inside[-1] / _SPAN, inside[-FEWEST_POINTS])
    return window


def _stall(sizes: np.ndarray, errors: np.ndarray) -> float:
    """The last of these falling errors if they have levelled off there, or else 0.

    Under a power law each halving of the error takes the same step in log(size). A last halving
    that takes over twice the earlier ones' mean is a floor.
    """
    logs, knee = np.log(sizes), int(np.argmax(errors <= 2 * errors[-1]))
    halvings = np.log2(errors[0] / errors[knee])
    if not halvings:
        return float(errors[-1])
    stalled = logs[-1] - logs[knee] > 2 * (logs[knee] - logs[0]) / halvings
    return float(errors[-1]) if stalled else 0.0


def fit_rate(sizes: np.ndarray, errors: np.ndarray) -> Rate | None:
    """Least squares on the logarithms. None with fewer than FEWEST_POINTS positive errors."""
    usable = np.isfinite(errors) & (errors > 0)
    if (points := int(usable.sum())) < FEWEST_POINTS:
        return None
    sizes, logs = sizes[usable], np.log(errors[usable])
    power, geometric = _line(np.log(sizes), logs), _line(sizes, logs)
    is_geometric = geometric.slope < 0 and geometric.misfit < power.misfit / 2
    law, other = (geometric, power) if is_geometric else (power, geometric)
    return Rate(
        -power.slope,
        -power.slope - power.margin,
        -power.slope + power.margin,
        int(sizes[0]),
        int(sizes[-1]),
        points,
        float(np.exp(-geometric.slope)) if is_geometric else None,
        law.misfit < other.misfit / 2 and law.margin < -_SETTLED * law.slope,
    )


class _Line(NamedTuple):
    slope: float
    margin: float  # of the slope's 95% interval
    misfit: float


def _line(x: np.ndarray, y: np.ndarray) -> _Line:
    from scipy.special import stdtrit  # slow to import, and small sweeps never get here

    x, y = x - x.mean(), y - y.mean()
    slope = float(x @ y / (x @ x))
    residuals = y - slope * x
    misfit = float(residuals @ residuals)
    # Neighbouring widths err alike, which leaves fewer independent points than there are points.
    alike = max(residuals[1:] @ residuals[:-1] / misfit, 0.0) if misfit else 0.0
    freedom = max(len(x) * (1 - alike) / (1 + alike) - 2, 2.0)
    margin = stdtrit(freedom, 0.975) * np.sqrt(misfit / freedom / (x @ x))
    return _Line(slope, float(margin), misfit)
