"""How many neurons a ReLU network needs, from the straight pieces that its target takes.

Along any line, each neuron bends at most once on each straight piece of the layers before it. So
layers of n₁, n₂, … neurons make at most (n₁ + 1)(n₂ + 1)… pieces, and those pieces meet. Nothing
is asked of them between the samples, which can only lower the count, so it is a true bound.
Each sample of a formula is an interval that holds its exact value.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from uat.core.checks import UatError, positive
from uat.models.scaling import Scaling
from uat.problems.domain import Domain
from uat.problems.formulas.balls import enclosed
from uat.problems.formulas.formula import Formula
from uat.problems.formulas.trees import Tree
from uat.problems.problem import Problem
from uat.verify.proofs.sections import (
    MANY_GATES,
    Gate,
    Ranges,
    Section,
    column_scaling,
    fewest_pieces,
)

_DIAGONALS, _CHORDS = 8, 24  # lines through a domain of several inputs, beside those along axes
_FIRST_LOOKS = np.linspace(0, 1, 513)  # along each
_ROUNDING = 4 * np.finfo(float).eps  # of a point's coordinates
_NOISE_REACH = 16  # samples on each side: a sample may happen to lie in line with its neighbours


def fewest_relu_neurons(x: ArrayLike, y: ArrayLike, tolerance: float) -> int:
    """No network with one ReLU layer of fewer neurons is close to every sample.

    Args:
        x: The samples' one input.
        y: Their one output.
        tolerance: The max error that counts as close.
    """
    return sum(1 for _ in fewest_pieces(_gates(x, y, positive("tolerance", tolerance)))) - 1


def neurons_for_pieces(pieces: int, depth: int) -> int:
    """The fewest in so many layers. A product with a given sum is largest when it is even."""
    if pieces < 2:
        return 0
    layers = [max(1, int(pieces ** (1 / depth)) - 2)] * depth
    while prod(size + 1 for size in layers) < pieces:
        layers[layers.index(min(layers))] += 1
    return sum(layers)


def pieces_needed(
    problem: Problem, scalings: tuple[Scaling, Scaling], tolerance: float, is_relative: bool = False
) -> int:
    """On the hardest line that was tried, by a network with these scalings of input and output."""
    x, y = (Scaling.identity(len(it.shift), it.logs) for it in scalings)  # a shift would round
    each = tolerance * problem.measure.scales
    sections = ((it, each[output]) for output, it in _sections(problem, (x, y), is_relative))
    sizes = [(len(it.gates(own)), it, own) for it, own in sections]
    most, passed = 1, 0
    for size, section, own in sorted(sizes, key=lambda it: -it[0]):
        most, passed = max(most, sum(1 for _ in section.pieces(own))), passed + size
        if passed > MANY_GATES:
            break
    return most


def _sections(
    problem: Problem, scalings: tuple[Scaling, Scaling], is_relative: bool
) -> Iterator[tuple[int, Section]]:
    function, domain = problem.function, problem.domain
    assert domain
    for output in range(problem.outputs):
        if problem.inputs == 1:
            section = Section.of_one_input(problem, scalings, output, is_relative)
            if isinstance(function, Formula):
                line = np.zeros(1), np.ones(1)
                values = _enclosing(function.trees[output], domain, scalings[0], line, is_relative)
            else:
                values = _with_noise(section, problem, scalings[0], output)
            yield output, replace(section, values=values)
        elif isinstance(function, Formula):
            low, high = scalings[0].apply(domain.ends)
            first = (np.abs(low) / (high - low)).max()  # so that places are no finer than points
            scaled = column_scaling(scalings[1], output)
            for ends in _lines(problem.inputs):
                start, end = domain.clip(low + ends * (high - low))
                line, tree = (start, end - start), function.trees[output]
                values = _enclosing(tree, domain, scalings[0], line, is_relative, first)
                yield output, Section(values, first + _FIRST_LOOKS, scaled, is_relative)


def _enclosing(
    tree: Tree,
    domain: Domain,
    scaling: Scaling,
    line: tuple[np.ndarray, np.ndarray],
    is_relative: bool,
    first: float = 0.0,
) -> Ranges:
    """On a line, given as its point at the place `first` and its direction. A computed point is
    off the line by rounding, which beside a jump matters, so each is a tiny cell."""
    start, direction = line

    def values(places: np.ndarray, width: float) -> np.ndarray:
        along = (places[:, None] - first) * direction
        error = _ROUNDING * (np.abs(start) + np.abs(along)) * (len(domain) > 1)
        low, high = (scaling.undo(start + along + side * error) for side in (-1, 1))
        logged = _ROUNDING * np.isin(range(len(domain)), scaling.logs)
        low, high = np.clip([low * (1 - logged), high * (1 + logged)], *domain.ends)
        found, is_inside = np.full((2, len(places)), np.nan), domain.covers(low, high)
        found[:, is_inside] = enclosed(tree, low[is_inside], high[is_inside], width, is_relative)
        return found

    return values


def _with_noise(section: Section, problem: Problem, scaling: Scaling, output: int) -> Ranges:
    """A Python function may be off by its own rounding. That shows as jumps, and as roughness
    of its evenly spaced test samples, so each value gets room for both."""
    x, y = scaling.apply(problem.test.x)[:, 0], problem.test.y[:, output]
    slopes = y
    for order in range(1, 5):  # divided differences, as the origin is among the samples
        slopes = np.diff(slopes) / (x[order:] - x[:-order]) * order * np.median(np.diff(x))
    padded = np.pad(np.abs(slopes), 2 + _NOISE_REACH)
    noise = sliding_window_view(padded, 2 * _NOISE_REACH + 1).max(axis=1)
    noise = noise + problem.landmarks.jumps.max(initial=0)

    def values(places: np.ndarray, width: float) -> np.ndarray:
        return section.values(places, width) + [[-1], [1]] * np.interp(places, x, noise)

    return values


def _lines(inputs: int) -> Iterator[np.ndarray]:
    """Pairs of ends in the unit cube: along each axis, through the middle, and at random."""
    for axis, level in product(np.eye(inputs), (0, 0.5, 1)):
        yield np.array([level * (1 - axis), level * (1 - axis) + axis])
    for corner in islice(product((0, 1), repeat=inputs - 1), _DIAGONALS):
        yield np.array([(0, *corner), 1 - np.array((0, *corner))])
    yield from Domain([(0, 1)] * inputs).rim(2 * _CHORDS).reshape(_CHORDS, 2, inputs)


def _gates(x: ArrayLike, y: ArrayLike, tolerance: float) -> list[Gate]:
    """For each distinct x, in rising order, the lowest and highest value that a fit may have."""
    x, y = np.ravel(x).astype(float), np.ravel(y).astype(float)
    if len(x) != len(y) or not len(x) or not np.isfinite([x, y]).all():
        raise UatError(
            f"The lower bound was given {len(x)} values of x and {len(y)} of y. "
            "It takes one finite input and one finite output for each sample."
        )
    order = np.argsort(x)
    distinct, starts = np.unique(x[order], return_index=True)
    # Rounding must never break a run that exists.
    slack = tolerance + 16 * np.finfo(float).eps * (np.abs(y).max() + tolerance)
    low = np.maximum.reduceat(y[order], starts) - slack
    high = np.minimum.reduceat(y[order], starts) + slack
    if (low > high).any():
        raise UatError(
            f"No function is within {tolerance:g} of all the samples at "
            f"x={distinct[np.argmax(low - high)]:g}. Give a larger tolerance."
        )
    return list(zip(distinct.tolist(), low.tolist(), high.tolist(), strict=True))
