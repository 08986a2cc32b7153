"""Arrays of polynomials on the cube [-1, 1]^inputs, each with a radius: Taylor models.

A model stands for any quantity that stays within its radius of its polynomial. Every operation
adds to the radius both the terms that it drops and its own rounding in float64.
"""

from fractions import Fraction
from functools import cache, cached_property
from itertools import pairwise, product
from math import comb
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from uat.proofs.intervals import Interval

ROUNDOFF = 2.0**-53
_LONG_ROUNDOFF = float(np.finfo(np.longdouble).eps) / 2
_UPWARDS = 1 + 2.0**-30  # outweighs a million roundings, and their products with each other
_UNDERFLOW = 1e-300  # outweighs as many results that were too small for float64
_PARTS = {1: 8, 2: 3, 3: 2}  # of a side, for a close range: about a thousand coefficients at most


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
        """A dearer range, and about where in the cube the polynomial is furthest from 0."""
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
