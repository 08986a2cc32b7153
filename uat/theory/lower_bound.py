"""How many neurons a ReLU network needs, from the straight pieces that its target takes.

Along any line, each neuron bends at most once on each straight piece of the layers before it. So
layers of n₁, n₂, … neurons make at most (n₁ + 1)(n₂ + 1)… pieces, and those pieces meet. Nothing
is asked of them between the samples, which can only lower the count, so it is a true bound.
"""

from collections.abc import Iterator
from itertools import islice, product
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from uat.core.checks import UatError, positive
from uat.models.scaling import Scaling
from uat.problems.functions.sampling import rim_points
from uat.problems.problem import Problem
from uat.proofs.pieces import Gate, fewest_pieces
from uat.proofs.sections import MANY_GATES, Section, column_scaling

_DIAGONALS, _CHORDS = 8, 24  # lines through a domain of several inputs, beside those along axes
_FIRST_LOOKS = np.linspace(0, 1, 513)  # along each


def fewest_relu_neurons(x: ArrayLike, y: ArrayLike, tolerance: float) -> int:
    """No network with one ReLU layer of fewer neurons is within `tolerance` of every sample."""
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
    sizes = [(len(it.gates(tolerance)), it) for it in _sections(problem, (x, y), is_relative)]
    most, passed = 1, 0
    for size, section in sorted(sizes, key=lambda pair: -pair[0]):
        most, passed = max(most, sum(1 for _ in section.pieces(tolerance))), passed + size
        if passed > MANY_GATES:
            break
    return most


def _sections(
    problem: Problem, scalings: tuple[Scaling, Scaling], is_relative: bool
) -> Iterator[Section]:
    for output in range(problem.outputs):
        if problem.inputs == 1:
            yield Section.of_one_input(problem, scalings, output, is_relative)
        elif problem.function:
            for ends in _lines(problem.inputs):
                yield _along(ends, problem, scalings, output, is_relative)


def _along(
    ends: np.ndarray,
    problem: Problem,
    scalings: tuple[Scaling, Scaling],
    output: int,
    is_relative: bool,
) -> Section:
    function, corners = problem.function, np.array(problem.domain).T
    assert function
    low, high = scalings[0].apply(corners)
    start, end = low + ends * (high - low)

    first = (np.abs(low) / (high - low)).max()  # so that places are no finer than points can be

    def values(places: np.ndarray) -> np.ndarray:
        x = scalings[0].undo(start + (places[:, None] - first) * (end - start))
        return function(np.clip(x, *corners))[:, output]

    return Section(values, first + _FIRST_LOOKS, column_scaling(scalings[1], output), is_relative)


def _lines(inputs: int) -> Iterator[np.ndarray]:
    """Pairs of ends in the unit cube: along each axis, through the middle, and at random."""
    for axis, level in product(np.eye(inputs), (0, 0.5, 1)):
        yield np.array([level * (1 - axis), level * (1 - axis) + axis])
    for corner in islice(product((0, 1), repeat=inputs - 1), _DIAGONALS):
        yield np.array([(0, *corner), 1 - np.array((0, *corner))])
    yield from rim_points(((0.0, 1.0),) * inputs, 2 * _CHORDS).reshape(_CHORDS, 2, inputs)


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
