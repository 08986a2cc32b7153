"""Logarithmic axes that read well at any span. Labels are Unicode: mathtext is slow to start."""

import math
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from uat.analysis.wording import superscript


def log_x(ax: Axes, counts: ArrayLike) -> None:
    """A log axis that spans these whole numbers, with ticks at 1, 2, 5, 10, ..."""
    values = np.unique(np.asarray(counts, float))
    low, high = _padded(values[0], values[-1], 0.03)
    ticks = _ticks(low, high, most=8, integer=True) if len(values) > 1 else list(values)
    ax.set_xscale("log")
    ax.set_xlim(low, high)
    _set_ticks(ax.xaxis, ticks, [f"{tick:,.0f}" for tick in ticks])


def log_y(ax: Axes, errors: ArrayLike) -> float:
    """A log axis that spans these errors. Returns the height at which to draw an exact zero,
    which has a tick of its own below the others."""
    values = np.asarray(errors, float)
    positive = values[np.isfinite(values) & (values > 0)].clip(1e-250, 1e250)
    ax.set_yscale("log")
    low, high = _padded(positive.min(), positive.max(), 0.05) if len(positive) else (1.0, 10.0)
    ticks, labels = log_ticks(low, high) if len(positive) else ([], [])
    zero = low / (high / low) ** 0.07
    if (values == 0).any():
        ax.axhline(low, color="#999999", linewidth=0.6, linestyle=(0, (2, 3)))
        ticks, labels, low = [zero, *ticks], ["0", *labels], zero**2 / low
    ax.set_ylim(low, high)
    _set_ticks(ax.yaxis, ticks, labels)
    return zero


def log_ticks(low: float, high: float, most: int = 9) -> tuple[list[float], list[str]]:
    ticks = _ticks(low, high, most)
    if all(1e-3 <= tick < 1e5 for tick in ticks):
        return ticks, [f"{tick:g}" for tick in ticks]
    parts = [f"{tick:.5e}".split("e") for tick in ticks]
    labels = [f"{float(digits):g}×10{superscript(str(int(power)))}" for digits, power in parts]
    return ticks, [text.removeprefix("1×") for text in labels]


def _padded(low: float, high: float, share: float) -> tuple[float, float]:
    span = math.log(high) - math.log(low)
    factor = math.exp(share * span) if span > 1e-3 else 1.25
    return low / factor, high * factor


def _ticks(low: float, high: float, most: int, integer: bool = False) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)

    def inside(ticks: Iterable[float]) -> list[float]:
        return [tick for tick in ticks if low <= tick <= high and (tick >= 1 or not integer)]

    fine = inside(float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5))
    if len(fine) < 4:
        even = MaxNLocator(most, steps=[1, 2, 5, 10], integer=integer)
        unit = 1.0 if integer else 10.0 ** powers[0]  # the locator takes tiny spans for none
        return inside(unit * tick for tick in even.tick_values(low / unit, high / unit))
    if len(fine) <= most:
        return fine
    stride = math.ceil(len(inside(10.0**power for power in powers)) / most)
    return inside(float(f"1e{power}") for power in powers if power % stride == 0)


def _set_ticks(axis: Axis, ticks: list[float], labels: list[str]) -> None:
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_ticklabels(labels)
    axis.set_minor_locator(NullLocator())
