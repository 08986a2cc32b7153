"""Logarithmic axes that read well at any span, and have room for an exact zero."""

import math
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from uat.analysis.wording import superscript
from uat.views.style import is_styled

PLAIN_POWERS = (-3, 5)  # beyond these powers of ten, a tick written in full is too long
_MOST_TICKS = 8  # that fit across a small panel
MOST_WIDE_TICKS = 6  # the same, with labels such as 0.001
_MOST_COUNT = 1e7  # a longer label would touch the next
_MARGIN = 0.04  # of the span, so that no marker is cut
_LONE_MARGIN = 1.25  # a factor, where the values are too close to have a span
_LEAST_SPAN = 1e-3  # relative: six digits still tell its ticks apart
_ZERO_GAP = 0.07  # of the span, between an exact zero and the rest
_LIMITS = (1e-250, 1e250)  # leaves room for the margins in a float
_FONTS = ("font.family", "font.sans-serif")


def log_x(ax: Axes, places: ArrayLike) -> None:
    """A log axis that spans these values. Counts are written in full."""
    values = drawable(places)
    values = np.unique(values[values > 0])
    are_counts = bool((values == values.round()).all() and values.max() < _MOST_COUNT)
    ax.set_xscale("log")
    most = _MOST_TICKS if are_counts else MOST_WIDE_TICKS
    tick(ax.xaxis, *ax.set_xlim(padded(values)), most, integer=are_counts)
    if are_counts:
        ax.xaxis.set_major_formatter("{x:,.0f}")
    if len(values) == 1:
        ax.set_xticks(values)


def log_y(ax: Axes, errors: ArrayLike) -> None:
    """A log axis that spans these errors. An exact zero has a tick of its own, under a rule."""
    values = drawable(errors)
    positive = values[values > 0]
    low, high = padded(positive) if len(positive) else (1.0, 10.0)
    if has_zero := (values == 0).any():
        ax.set_yscale("symlog", linthresh=low, linscale=_ZERO_GAP * _decades(low, high))
        ax.axhline(low, color="#999999", linewidth=0.6, linestyle=(0, (2, 3)))
    else:
        ax.set_yscale("log")
    ax.set_ylim(-low if has_zero else low, high)
    tick(ax.yaxis, low, high)
    ax.set_yticks([0.0] * int(has_zero) + (list(ax.get_yticks()) if len(positive) else []))


def drawable(errors: ArrayLike) -> np.ndarray:
    """Within the reach of an axis. An infinite error is a gap in its line."""
    values = np.asarray(errors, float)
    return np.select([values == 0, np.isfinite(values)], [0, values.clip(*_LIMITS)], np.nan)


def tick(
    axis: Axis, low: float, high: float, most: int = _MOST_TICKS, integer: bool = False
) -> None:
    """Even steps within a decade, then 1, 2, 5 while those fit, then powers of ten."""
    decades = _decades(low, high)
    even = MaxNLocator(most, steps=[1, 2, 5, 10], integer=integer)
    logarithmic = LogLocator(subs=(1, 2, 5) if 3 * decades <= most else (1,), numticks=most)
    with np.errstate(over="ignore"):  # locators go a step beyond each end
        ticks = np.array((even if decades < 1 else logarithmic).tick_values(low, high))
    ticks = ticks[(low <= ticks) & (ticks <= high)]
    is_plain = all(PLAIN_POWERS[0] <= math.log10(at) < PLAIN_POWERS[1] for at in ticks)
    axis.set_ticks(ticks)
    text = "{:g}".format if is_plain else partial(_power, in_maths=is_styled(*_FONTS))
    axis.set_major_formatter(FuncFormatter(lambda at, _: text(at)))
    axis.set_minor_locator(NullLocator())


def _power(value: float, in_maths: bool) -> str:
    """Mathtext is slow to start, but few fonts other than matplotlib's have every superscript."""
    digits, power = f"{value:.5e}".split("e")
    exponent = str(int(power))
    raised = rf"$\mathdefault{{^{{{exponent}}}}}$" if in_maths else superscript(exponent)
    return f"{float(digits):g}×10{raised}".removeprefix("1×") if value else "0"


def _decades(low: float, high: float) -> float:
    return math.log10(high) - math.log10(low)


def padded(values: np.ndarray) -> tuple[float, float]:
    """The ends of an axis for these positive values."""
    low, high = values.min(), values.max()
    has_span = high > low * (1 + _LEAST_SPAN)
    factor = 10 ** (_MARGIN * _decades(low, high)) if has_span else _LONE_MARGIN
    return low / factor, high * factor
