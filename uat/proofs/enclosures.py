"""What is known of a quantity on each of many cells: a Taylor model, and an interval.

The model keeps track of cancellation. The interval takes over where there is no derivative.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from uat.proofs.intervals import EVERYTHING, Interval
from uat.proofs.polynomials import ROUNDOFF, Monomials, TaylorModel, rounded_up


@dataclass(frozen=True)
class Enclosure:
    """It holds at the points where the quantity is defined, and `has_gaps` unless that is all."""

    model: TaylorModel
    range: Interval
    has_gaps: np.ndarray

    @classmethod
    def of(cls, model: TaylorModel, interval: Interval, has_gaps: Any = False) -> "Enclosure":
        """Each of the two is narrowed by the other."""
        interval = interval.within(model.range())
        flat = _flat(model.basis, interval)
        is_better = (model.radius < flat.radius) & np.isfinite(model.norm)
        model = model if is_better.all() else model.where(is_better, flat)
        return cls(model, interval, has_gaps | np.isinf(model.radius))

    @classmethod
    def inputs(cls, basis: Monomials, cells: Interval) -> "Enclosure":
        """The coordinates, along the last axis."""
        _, (middle, *_), half = _flat(basis, cells)
        model = TaylorModel.constant(basis, middle)
        for axis in range(basis.inputs):
            model.terms[1 + axis, :, axis] = half[:, axis]
        return cls(model, cells, np.zeros(middle.shape, bool))

    def between(self, low: Any, high: Any, has_gaps: Any = False) -> "Enclosure":
        """Another quantity on the same cells, of which only the range is known."""
        zeros = np.zeros(self.has_gaps.shape)
        interval = Interval(low + zeros, high + zeros)
        return Enclosure(_flat(self.model.basis, interval), interval, has_gaps | (zeros > 0))

    def unknown(self) -> "Enclosure":
        return self.between(*EVERYTHING, has_gaps=True)

    def like(self, value: Any) -> "Enclosure":
        return value if isinstance(value, Enclosure) else self.between(value, value)

    def column(self, index: int) -> "Enclosure":
        (basis, terms, radius), (low, high) = self.model, self.range
        model = TaylorModel(basis, terms[..., index], radius[..., index])
        return Enclosure(
            model, Interval(low[..., index], high[..., index]), self.has_gaps[:, index]
        )

    @classmethod
    def stacked(cls, columns: "list[Enclosure]") -> "Enclosure":
        parts = [(*it.model[1:], *it.range, it.has_gaps) for it in columns]
        terms, radius, low, high, gaps = (np.stack(part, -1) for part in zip(*parts, strict=True))
        return cls(TaylorModel(columns[0].model.basis, terms, radius), Interval(low, high), gaps)

    def widened(self, radius: np.ndarray) -> "Enclosure":
        interval = self.range.plus(Interval(-radius, radius))
        return Enclosure.of(self.model.widened(radius), interval, self.has_gaps)

    def within(self, low: Any, high: Any) -> "Enclosure":
        """With a range that is known by other means."""
        return Enclosure.of(self.model, self.range.within(Interval(low, high)), self.has_gaps)

    def affine(self, kernel: np.ndarray, bias: np.ndarray) -> "Enclosure":
        model = self.model.affine(kernel, bias)
        return Enclosure.of(model, EVERYTHING, self.has_gaps.any(axis=-1, keepdims=True))

    def __neg__(self) -> "Enclosure":
        model = self.model._replace(terms=-self.model.terms)
        return Enclosure(model, self.range.negated(), self.has_gaps)

    def __add__(self, other: Any) -> "Enclosure":
        other = self.like(other)
        model, interval = self.model.plus(other.model), self.range.plus(other.range)
        return Enclosure.of(model, interval, self.has_gaps | other.has_gaps)

    def __sub__(self, other: Any) -> "Enclosure":
        return self + -other

    def __mul__(self, other: Any) -> "Enclosure":
        other = self.like(other)
        model, interval = other.model.times(self.model), self.range.times(other.range)
        return Enclosure.of(model, interval, self.has_gaps | other.has_gaps)

    def square(self) -> "Enclosure":
        sizes = Interval(self.range.least_size, self.range.size)
        interval = sizes.times(sizes).within(Interval(np.zeros(()), EVERYTHING.high))
        return Enclosure.of(self.model.times(self.model), interval, self.has_gaps)

    def relu(self) -> "Enclosure":
        """Across the kink, relu(z) - slope z lies between 0 and its value at an end."""
        low, high = self.range
        is_kinked = (low < 0) & (high > 0)
        slope = np.where(is_kinked, high / (high - low), high > 0)
        gap = np.where(is_kinked, rounded_up(np.maximum(-low * slope, high * (1 - slope)) / 2), 0)
        model = self.model.where(low >= 0, self.model.scaled(slope).shifted(gap).widened(gap))
        return Enclosure.of(model, Interval(np.maximum(low, 0), np.maximum(high, 0)), self.has_gaps)

    def is_positive(self, or_zero: bool = False) -> "Enclosure":
        """1 or 0. A comparison with what is undefined could be either."""
        surely, maybe = (end >= 0 if or_zero else end > 0 for end in self.range)
        return self.between(surely & ~self.has_gaps, maybe | self.has_gaps)

    def is_nonzero(self) -> "Enclosure":
        surely, maybe = self.range.least_size > 0, self.range.size > 0
        return self.between(surely & ~self.has_gaps, maybe | self.has_gaps)


def where(condition: Enclosure, then: Any, otherwise: Any) -> Enclosure:
    """On a cell that holds both pieces, the value is within half their difference of their mean."""
    a, b = condition.like(then), condition.like(otherwise)
    surely, maybe = (end > 0 for end in condition.is_nonzero().range)
    model = a.model.where(surely, b.model)
    if (surely != maybe).any():
        mean = a.model.plus(b.model).scaled(0.5).widened((a - b).range.size / 2)
        model = model.where(surely == maybe, mean)
    low = np.minimum(np.where(maybe, a.range.low, np.inf), np.where(surely, np.inf, b.range.low))
    high = np.maximum(
        np.where(maybe, a.range.high, -np.inf), np.where(surely, -np.inf, b.range.high)
    )
    return Enclosure.of(model, Interval(low, high), maybe & a.has_gaps | ~surely & b.has_gaps)


def _flat(basis: Monomials, interval: Interval) -> TaylorModel:
    low, high = interval
    middle = np.nan_to_num(low / 2 + high / 2, posinf=0, neginf=0)
    radius = np.maximum(high - middle, middle - low) * (1 + 4 * ROUNDOFF)
    return TaylorModel.constant(basis, middle, radius)
