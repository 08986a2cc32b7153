"""What it takes to evaluate a network, a polynomial or a lookup table at one point, in C.

Times are in nanoseconds, for `gcc -O2` on one x86-64 core. benchmarks/cost.py checks them.
"""

from itertools import pairwise
from math import comb, prod
from typing import NamedTuple

import numpy as np

from uat.exports.c import is_inline, padded_sizes
from uat.models.activations import traits
from uat.models.params import Sizes

SAME_TIME = 1.5  # the estimates cannot tell apart times within this factor

_ENTRY, _OPERATION = 2.0, 0.13
_WEIGHT_BYTE = 0.032  # a layer is vectorised, so a float costs half as much as a double
_INLINE_LAYER, _INLINE_NEURON = 6.0, 0.85
_LIBRARY_CALL = 5.0  # such as exp or log, and any activation that is not listed here
_ACTIVATIONS = {"linear": 0, "relu": 0.1, "leaky_relu": 0.2, "softsign": 0.5, "hard_sigmoid": 1.5}
_ACTIVATIONS |= {"relu2": 2, "sin": 8, "gelu": 10, "tanh": 15, "softplus": 16}
_ACTIVATIONS |= {"step": 0.2, "prelu": 0.2, "snake": 9}  # by analogy with leaky_relu and sin
_STEP, _OVERLAPPED = 1.8, 50  # of a recurrence: a processor overlaps those of fewer steps
_LOOKUP = 1.0  # for each input


class Cost(NamedTuple):
    operations: int  # additions and multiplications
    functions: int  # activations, logarithms and exponentials
    bytes: int  # of the stored numbers
    nanoseconds: float

    def with_logs(self, logs: int) -> "Cost":
        time = self.nanoseconds + logs * _LIBRARY_CALL
        return self._replace(functions=self.functions + logs, nanoseconds=time)


def of_network(sizes: Sizes, activation: str, output_activation: str, dtype: str) -> Cost:
    """An MLP as it is exported."""
    padded = padded_sizes(sizes, activation, dtype)
    names = [activation] * len(sizes[1:-1]) + [output_activation]
    time = _ENTRY + _WEIGHT_BYTE * _bytes(sum(map(prod, pairwise(padded))), dtype)
    for name, size in zip(names, padded[1:], strict=True):
        called = size * _ACTIVATIONS.get(name, _LIBRARY_CALL)
        time += _INLINE_LAYER + size * _INLINE_NEURON if is_inline(name, dtype) else called
    functions = sum(size for name, size in zip(names, sizes[1:], strict=True) if name != "linear")
    weights = sum(map(prod, pairwise(sizes)))
    stored = weights + sum(sizes[1:]) + len(traits(activation).starts) * sum(sizes[1:-1])
    return Cost(2 * weights, functions, _bytes(stored, dtype), time)


def of_polynomial(inputs: int, outputs: int, degree: int, dtype: str) -> Cost:
    """Each input is scaled, and its Chebyshev polynomials follow by their recurrence. Nested sums
    then take a product and a sum for each coefficient but one."""
    terms = comb(degree + inputs, degree)
    operations = 2 * degree * inputs + 2 * (terms - 1) * outputs
    time = _ENTRY + _OPERATION * operations + _STEP * degree * min(1, degree / _OVERLAPPED)
    return Cost(operations, 0, _bytes(terms * outputs, dtype), time)


def of_table(shape: tuple[int, ...], outputs: int, dtype: str) -> Cost:
    """Three operations find the place along an input, and three blend two entries."""
    operations = 3 * len(shape) + 3 * (2 ** len(shape) - 1) * outputs
    time = _ENTRY + _OPERATION * operations + _LOOKUP * len(shape)
    return Cost(operations, 0, _bytes(prod(shape) * outputs, dtype), time)


def _bytes(numbers: int, dtype: str) -> int:
    return numbers * np.dtype(dtype).itemsize
