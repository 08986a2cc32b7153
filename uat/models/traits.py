"""What starts and searches need to know of an activation, measured from its values alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

Function = Callable[..., Any]  # of the neurons' inputs, and then of any parameters of its own

# Evenly spaced in the logarithm, from 0.01 to 10,000 on both sides, so that no scale is favoured.
PROBES = 0.01 * np.sinh(np.arange(-2047, 2048) / 141)
_MIDPOINTS = (PROBES[1:] + PROBES[:-1]) / 2
_TINY = 1e-9  # a relative change that is small, and yet far above rounding
_SETTLED = 0.01  # of its range, what a curve that has levelled off still gains in an octave
_OCTAVE = 98  # probes
_TURNS = 8  # of the slope, that make a wave
_FASTEST_POWER = 16  # what grows faster is taken for an exponential
_BEND = 2  # gains: a bend reaches so far to either side of its centre


class Shape(NamedTuple):
    """f(gain·z + centre) bends like the plainest of its layout: tanh, elu, relu, exp or sin."""

    layout: str = "ridges"  # how a first layer of it is spread over the data: see initialisers.py
    gain: float = 1.0  # negative for a mirror image
    centre: float = 0.0


@dataclass(frozen=True, eq=False)
class Activation:
    """A function and its traits. Each is measured when it is first asked for, and is rounded so
    that it does not hang on the last digits of one library's arithmetic. Those of a trainable
    one are measured where it starts."""

    function: Function
    derivative: Function | None = None  # if that may be other than its values imply
    # For each parameter of its own, the values that a neuron may start from, or a scalar if a
    # layer's neurons share it.
    starts: tuple[np.ndarray, ...] = ()

    def __call__(self, z: Any, *own: Any) -> Any:
        return self.function(z, *(own or self.usual))

    @cached_property
    def usual(self) -> list[float]:
        return [float(np.median(start)) for start in self.starts]

    def filled(self, width: int) -> list[np.ndarray]:
        """A layer's parameters at their usual values."""
        pairs = zip(self.starts, self.usual, strict=True)
        return [np.full((width,) * start.ndim, value) for start, value in pairs]

    def drawn(self, width: int, rng: Generator, beside: Sequence[Any] = ()) -> list[np.ndarray]:
        """The parameters of new neurons, which may join a layer that has those `beside`."""
        pairs = zip(self.starts, beside or self.starts, strict=True)
        return [rng.choice(start, width) if start.ndim else shared for start, shared in pairs]

    @cached_property
    def moved(self) -> "Activation":
        """As training may leave it. What a claim rests on must hold of this too."""
        if not self.starts:
            return self
        moves = np.random.default_rng(0).uniform(0.1, 0.3, len(self.starts))
        return Activation(self.function, self.derivative, tuple(self.usual + moves))

    @np.errstate(all="ignore")
    def _at(self, *z: Any) -> np.ndarray:
        """Each value by itself, as the only neuron of its layer."""
        return self(np.hstack(z, dtype=float)[:, None])[:, 0]

    @cached_property
    def _values(self) -> np.ndarray:
        return self._at(PROBES)

    def placed(self, kernel: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Random weights that would suit tanh, moved to where this bends."""
        return self.scale * kernel, self.scale * bias + self.centre

    @cached_property
    def is_elementwise(self) -> bool:
        z = np.array([-0.5, 0.25, 1])
        return np.allclose(self(z[None])[0], self._at(z), equal_nan=True)

    @cached_property
    @np.errstate(all="ignore")
    def has_slope(self) -> bool:
        """Whether a gradient passes through it anywhere. None does through a step."""
        if self.derivative:
            return bool(np.nan_to_num(self.derivative(PROBES, *self.usual)).any())
        z = PROBES[None]
        return bool(np.nan_to_num(self(z * (1 + _TINY)) - self(z)).any())

    @cached_property
    def is_kinked(self) -> bool:
        """At 0. Only there does the second difference shrink no faster than its step."""
        steps = 1e-3 * abs(self.gain) * np.array([1, 1 / 16])
        left, middle, right = self._at(-steps, 0 * steps, steps).reshape(3, 2)
        coarse, fine = np.abs(left - 2 * middle + right) / steps
        return bool(fine > coarse / 2 and fine * steps[1] > _TINY * np.abs([left, right]).max())

    @property
    def is_broken_line(self) -> bool:
        """Straight on both sides of that kink."""
        return all(it._degree == 1 and it.is_kinked for it in (self, self.moved))

    @cached_property
    def is_step(self) -> bool:
        """One constant below 0, and another above."""
        below, above = self._values[PROBES < 0], self._values[PROBES > 0]
        is_flat = self.is_elementwise and np.ptp(below) == np.ptp(above) == 0
        return bool(is_flat and below[0] != above[0] and not self.starts)

    @property
    def leak(self) -> float:
        """Of a broken line: its lesser slope over its greater."""
        left, middle, right = self._at(-self.gain, 0, self.gain)
        return float((middle - left) / (right - middle))

    @cached_property
    @np.errstate(all="ignore")
    def turning_slope(self) -> float:
        """c if f(z) - f(-z) = cz, as for relu, softplus and gelu, and else 0."""
        odd, [slope] = self._values - self._values[::-1], self._at(1) - self._at(-1)
        is_linear = np.allclose(odd, slope * PROBES, _TINY, _TINY * abs(slope))
        return (
            _rounded(slope, 6)
            if is_linear and abs(slope) > _TINY and np.ptp(self._values + self._values[::-1])
            else 0.0
        )

    @property
    def layout(self) -> str:
        return self._shape.layout

    @property
    def gain(self) -> float:
        return self._shape.gain

    @property
    def centre(self) -> float:
        return self._shape.centre

    @property
    def scale(self) -> float:
        """The gain's order of magnitude, which is all that weights of a random size need."""
        return 10.0 ** round(np.log10(abs(self.gain)))

    @cached_property
    @np.errstate(all="ignore")
    def _degree(self) -> float:
        """k if f(2z) - f(0) = 2ᵏ(f(z) - f(0)), and else 0."""
        zero, ends = self._at(0), self._at(-1, 1, -2, 2).reshape(2, 2)
        near, far = np.abs(ends - zero).max(axis=1)
        once, twice = self._values - zero, self._at(2 * PROBES) - zero
        is_homogeneous = np.allclose(twice, far / near * once, _TINY, _TINY * near)
        return round(float(np.log2(far / near)), 6) if is_homogeneous else 0.0

    @cached_property
    @np.errstate(all="ignore")
    def _shape(self) -> Shape:
        if not self.is_elementwise:
            return Shape("bells")
        layout, gain, centre = _shape_of(self._values, self._degree)
        if not (self.has_slope and _TINY < abs(gain) < np.inf):
            return Shape()
        # Neurons that are centred on 0 bend in the right place, unless the bend is clear of it.
        is_shifted = abs(centre) > _BEND * abs(gain)
        return Shape(layout, _rounded(gain, 2), _rounded(centre, 3) if is_shifted else 0.0)


def _shape_of(values: np.ndarray, degree: float) -> Shape:
    rises = np.abs(values - values[len(values) // 2])
    side = -1 if rises[0] > (1 + _TINY) * rises[-1] else 1  # that on which it grows more
    rises, slopes = rises[::side], np.diff(values) / np.diff(PROBES)
    if degree > 0:
        return Shape("hinges", side * PROBES[-1] / rises[-1] ** (1 / degree))
    if np.isinf(rises[-1]) or rises[-1] > 2**_FASTEST_POWER * rises[:-_OCTAVE].max():
        rates = np.diff(np.log(np.abs(slopes))) / np.diff(_MIDPOINTS)
        return Shape(
            "growths", 1 / np.median(rates[np.isfinite(rates) & (side * PROBES[1:-1] > 0)])
        )
    if not np.isfinite(values).all():
        return Shape()
    if period := _period(slopes):
        return Shape("waves", period / (2 * np.pi))
    if _levels_off(values):
        # Its height over its steepest slope, which is 2 for tanh. A jump spans two steps at most.
        steepest = sliding_window_view(np.abs(slopes), 3).min(axis=1).max()
        gain = np.ptp(values) / steepest / 2
        return Shape("ridges", gain, _median(_MIDPOINTS, np.abs(np.diff(values))))
    if _levels_off(slopes) and np.abs(slopes[[0, -1]]).max() > _SETTLED * np.ptp(slopes):
        # The mean distance of its curvature from the centre, which is log 2 for elu.
        z, curvature = PROBES[1:-1], np.abs(np.diff(slopes))
        centre = _median(z, curvature)
        gain = np.average(np.abs(z - centre), weights=curvature) / np.log(2)
        is_corner = gain < _SETTLED * abs(centre)  # as narrow as the probes can tell
        return Shape("hinges", 1, centre) if is_corner else Shape("ramps", gain, centre)
    return Shape()


def _period(slopes: np.ndarray) -> float:
    """Near 0, if the slope keeps swinging between the top and the bottom quarter of its range."""
    swings = slopes - (slopes.max() + slopes.min()) / 2
    is_clear = np.abs(swings) > np.ptp(slopes) / 4
    turns = _MIDPOINTS[is_clear][1:][np.diff(np.sign(swings[is_clear])) != 0]
    if len(turns) <= _TURNS:
        return 0.0
    nearest = np.sort(turns[np.argsort(np.abs(turns))[: _TURNS + 1]])
    return float(np.median(nearest[2:] - nearest[:-2]))


def _levels_off(values: np.ndarray) -> bool:
    return max(np.ptp(values[:_OCTAVE]), np.ptp(values[-_OCTAVE:])) < _SETTLED * np.ptp(values)


def _median(z: np.ndarray, weights: np.ndarray) -> float:
    return float(z[np.searchsorted(np.cumsum(weights), weights.sum() / 2)])


def _rounded(value: float, digits: int) -> float:
    return float(f"{value * (1 + 1e-6):.{digits}g}")  # nudged off ties, such as 1.25
