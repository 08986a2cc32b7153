"""What is known of a quantity on each of many cells: a Taylor model, and an interval.

The model keeps track of cancellation. The interval takes over where there is no derivative.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import pairwise, product
from math import comb
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

ROUNDOFF = 2.0**-53
_LONG_ROUNDOFF = float(np.finfo(np.longdouble).eps) / 2
_UPWARDS = 1 + 2.0**-30  # outweighs a million roundings, and their products with each other
_UNDERFLOW = 1e-300  # outweighs as many results that were too small for float64
_PARTS = {1: 8, 2: 3, 3: 2}  # of a side, for a close range: about a thousand coefficients at most


class Interval(NamedTuple):
    """Arrays of closed intervals, rounded outwards. An end may be infinite, and is never NaN. Sums
    and zeros stay exact, so that a piece which begins at the domain's end is not taken for two."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def around(cls, middle: Any, radius: Any) -> "Interval":
        return cls(-_sum_up(-middle, radius), _sum_up(middle, radius))

    @property
    def size(self) -> np.ndarray:
        """The largest absolute value."""
        return np.maximum(-self.low, self.high)

    @property
    def least_size(self) -> np.ndarray:
        return np.maximum(np.maximum(self.low, -self.high), 0)

    def negated(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def plus(self, other: "Interval") -> "Interval":
        return Interval(-_sum_up(-self.low, -other.low), _sum_up(self.high, other.high))

    def times(self, other: "Interval") -> "Interval":
        a, b = np.array([(mine, its) for mine in self for its in other]).swapaxes(0, 1)
        return Interval(-_product_up(-a, b).max(axis=0), _product_up(a, b).max(axis=0))

    def within(self, other: "Interval") -> "Interval":
        return Interval(np.maximum(self.low, other.low), np.minimum(self.high, other.high))


EVERYTHING = Interval(np.array(-np.inf), np.array(np.inf))


def _sum_up(a: Any, b: Any) -> np.ndarray:
    """Knuth's two-sum gives the rounding error exactly."""
    total = a + b
    part = total - a
    error = (a - (total - part)) + (b - part)
    return np.where(error <= 0, total, np.fmin(np.nextafter(total, np.inf), np.inf))


def _product_up(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    above = np.nextafter(a * b, np.inf)
    return np.where((a == 0) | (b == 0), 0.0, above)


def rounded_up(radius: Any) -> np.ndarray:
    """At least the exact value of a sum of products of positive numbers, computed in float64."""
    return radius * _UPWARDS + _UNDERFLOW


class Monomials:
    """Those up to a total degree, in rising degree: 1, then each input, and so on."""

    def __init__(self, inputs: int, degree: int) -> None:
        self.inputs, self.degree = inputs, degree
        every = product(range(degree, -1, -1), repeat=inputs)
        self.powers = sorted((powers for powers in every if sum(powers) <= degree), key=sum)
        row = {powers: index for index, powers in enumerate(self.powers)}
        # For each, the rows of its products with the first few: those that are not dropped.
        self.products = [
            np.array([row[it] for b in self.powers if (it := tuple(np.add(a, b))) in row])
            for a in self.powers
        ]

    @cached_property
    def bernstein(self) -> tuple[Float[np.ndarray, "nodes terms"], Float[np.ndarray, "nodes _"]]:
        """The map to Bernstein coefficients on parts of the cube, and where each one lies.

        A polynomial stays between its least and greatest coefficient.
        """
        parts, degree = _PARTS.get(self.inputs, 1), self.degree
        ends = [Fraction(2 * i, parts) - 1 for i in range(parts + 1)]
        nodes = [(a, b, degree - i, i) for a, b in pairwise(ends) for i in range(degree)]
        nodes.append((ends[0], ends[-1], 0, degree))
        side = np.array([[_blossom(k, *node) for k in range(degree + 1)] for node in nodes])
        grid = np.array(list(product(range(len(side)), repeat=self.inputs)))
        return side[grid[:, None], np.array(self.powers)].prod(axis=2), side[grid, 1]


def _blossom(k: int, a: Fraction, b: Fraction, m: int, n: int) -> float:
    """The mean product of k out of m copies of a and n copies of b."""
    total = sum(comb(m, j) * comb(n, k - j) * a**j * b ** (k - j) for j in range(k + 1))
    return float(total / comb(m + n, k))


monomials = cache(Monomials)


class TaylorModel(NamedTuple):
    """Arrays of polynomials on [-1, 1]^inputs. Each stands for any quantity within its radius of
    it. Every operation adds to the radius the terms that it drops, and its own rounding."""

    basis: Monomials
    terms: Float[np.ndarray, "terms *shape"]
    radius: Float[np.ndarray, "*shape"]

    @classmethod
    def constant(cls, basis: Monomials, value: np.ndarray, radius: Any = 0.0) -> "TaylorModel":
        terms = np.zeros((len(basis.powers), *value.shape))
        terms[0] = value
        return cls(basis, terms, radius + np.zeros(value.shape))

    @property
    def norm(self) -> np.ndarray:
        return np.abs(self.terms).sum(axis=0)

    def range(self) -> Interval:
        reach = np.abs(self.terms[1:]).sum(axis=0) + self.radius
        return Interval.around(self.terms[0], rounded_up(reach))

    def close_range(self) -> tuple[Interval, Float[np.ndarray, "*shape inputs"]]:
        """A tighter and slower range, and about where the polynomial is furthest from 0."""
        matrix, places = self.basis.bernstein
        values = np.tensordot(matrix, self.terms, 1)
        roundings = len(self.terms) + 2 * self.basis.inputs
        spread = rounded_up(self.radius + roundings * ROUNDOFF * self.norm)
        low, high = (Interval.around(end, spread) for end in (values.min(0), values.max(0)))
        return Interval(low.low, high.high), places[np.abs(values).argmax(axis=0)]

    def widened(self, radius: Any) -> "TaylorModel":
        return self._replace(radius=rounded_up(self.radius + radius))

    def plus(self, other: "TaylorModel") -> "TaylorModel":
        total = self._replace(terms=self.terms + other.terms)
        return total.widened(other.radius + ROUNDOFF * total.norm)

    def shifted(self, value: Any) -> "TaylorModel":
        terms = self.terms.copy()
        terms[0] += value
        return self._replace(terms=terms).widened(ROUNDOFF * np.abs(terms[0]))

    def scaled(self, factor: Any) -> "TaylorModel":
        scaled = TaylorModel(self.basis, self.terms * factor, self.radius * np.abs(factor))
        return scaled.widened(ROUNDOFF * scaled.norm)

    def times(self, other: "TaylorModel") -> "TaylorModel":
        """Fastest if this one has few terms."""
        mine, terms = np.abs(self.terms), np.zeros_like(other.terms)
        from_row = np.abs(other.terms)[::-1].cumsum(axis=0)[::-1]
        used = np.flatnonzero(mine.reshape(len(mine), -1).any(axis=1))
        norm, its_norm = mine.sum(axis=0), from_row[0]
        radius = self.radius * (its_norm + other.radius) + norm * other.radius
        for row in used:
            kept = self.basis.products[row]
            terms[kept] += self.terms[row] * other.terms[: len(kept)]
            if row:
                radius = radius + mine[row] * from_row[len(kept)]
        rounding = len(used) * ROUNDOFF * norm * its_norm
        return TaylorModel(self.basis, terms, rounded_up(radius + rounding))

    def affine(self, kernel: np.ndarray, bias: np.ndarray) -> "TaylorModel":
        """Along the last axis. The constant terms are the large ones, so they get more digits."""
        terms, sizes, count = self.terms @ kernel, np.abs(self.terms), len(kernel) + 1
        terms[0] = self.terms[0].astype(np.longdouble) @ kernel + bias
        rounding = count * (_LONG_ROUNDOFF * sizes[0] + ROUNDOFF * sizes[1:].sum(axis=0))
        radius = (self.radius + rounding) @ np.abs(kernel) + count * _LONG_ROUNDOFF * np.abs(bias)
        return TaylorModel(self.basis, terms, rounded_up(radius + ROUNDOFF * np.abs(terms[0])))

    def where(self, condition: np.ndarray, otherwise: "TaylorModel") -> "TaylorModel":
        terms = np.where(condition, self.terms, otherwise.terms)
        return TaylorModel(self.basis, terms, np.where(condition, self.radius, otherwise.radius))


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
