"""The summary's estimates of time, against compiled C."""

import ctypes
import subprocess
from collections.abc import Iterator
from itertools import combinations, pairwise, product
from pathlib import Path

import numpy as np

import uat
from benchmarks.bench import Bench, print_table
from uat.models.datasheet import Datasheet
from uat.theory import costs

_KINDS = {"float32": "float", "float64": "double"}
_WITHIN = 2.5  # the factor by which an estimate may be off
# The least CPU time of several rounds over random points, which do not wait for each other.
_TIMER = """
#include <stdlib.h>
#include <time.h>
void net(const T *x, T *y);
double nanoseconds(int inputs)
{
    static T x[65536 + 16], y[65536];
    double least = 1e99;
    for (int i = 0; i < 65536 + 16; i++) x[i] = 2.0 * rand() / RAND_MAX - 1;
    for (int round = 0; round < 5; round++) {
        const clock_t start = clock();
        for (int i = 0; i < 32768; i++) net(x + i * inputs % 65536, y + i);
        const double time = (clock() - start) * 1e9 / CLOCKS_PER_SEC / 32768;
        least = time < least ? time : least;
    }
    return least;
}
"""


def timed(source: Path, inputs: int, dtype: str) -> float:
    """Nanoseconds for one point. The file defines `net`."""
    timer, library = source.with_name("timer.c"), source.with_suffix(".so")
    timer.write_text(_TIMER.replace("T ", f"{_KINDS[dtype]} "))
    subprocess.run(
        ["gcc", "-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic", timer, source, "-o", library, "-lm"],
        check=True,
    )
    function = ctypes.CDLL(str(library)).nanoseconds
    function.restype = ctypes.c_double
    return function(inputs)


def polynomial(inputs: int, degree: int) -> str:
    """Without loops: each input's Chebyshev polynomials by their recurrence, and nested sums."""
    rng = np.random.default_rng(0)

    def total(axis: int, degree: int) -> str:
        if axis == inputs:
            return f"(T){rng.normal()}"
        terms = (f"t{axis}_{k} * {total(axis + 1, degree - k)}" for k in range(1, degree + 1))
        return f"({' + '.join([total(axis + 1, degree), *terms])})"

    lines = [f"const T t{i}_0 = 1, t{i}_1 = x[{i}] * (T)0.9 + (T)0.1;" for i in range(inputs)]
    for i, k in product(range(inputs), range(2, degree + 1)):
        lines.append(f"const T t{i}_{k} = 2 * t{i}_1 * t{i}_{k - 1} - t{i}_{k - 2};")
    return "\n".join([*lines, f"y[0] = {total(0, degree)};"])


def table(inputs: int, side: int) -> str:
    def blend(axis: int, offset: int) -> str:
        if axis == inputs:
            return f"v[{offset}]"
        low, high = blend(axis + 1, offset), blend(axis + 1, offset + side**axis)
        return f"((1 - u{axis}) * {low} + u{axis} * {high})"

    lines = [f"static volatile T values[{side**inputs}] = {{1}};", "volatile T *v = values;"]
    for i in range(inputs):
        lines.append(f"T u{i} = (x[{i}] + 1) * (T){(side - 1) / 2}; int i{i} = u{i};")
        lines.append(f"i{i} = i{i} > {side - 2} ? {side - 2} : i{i};")
        lines.append(f"u{i} -= i{i}; v += i{i} * {side**i};")
    return "\n".join([*lines, f"y[0] = {blend(0, 0)};"])


def random_network(sizes: tuple[int, ...], activation: str, dtype: str) -> uat.Network:
    rng = np.random.default_rng(0)
    layers = [(rng.normal(0, 2 / a**0.5, (a, b)), rng.normal(size=b)) for a, b in pairwise(sizes)]
    return uat.Network(layers, activation, datasheet=Datasheet(dtype))


def _cases(dtype: str) -> Iterator[tuple[str, int, costs.Cost, uat.Network | str]]:
    shapes = (1, 5, 1), (2, 10, 1), (3, 24, 1), (2, 10, 10, 1), (6, 30, 30, 1)
    for activation, sizes in product(("tanh", "sigmoid", "relu", "gelu"), shapes):
        network = random_network(sizes, activation, dtype)
        yield repr(network), sizes[0], costs.of_network(sizes, activation, "linear", dtype), network
    for inputs, degree in (1, 5), (1, 14), (1, 40), (1, 100), (2, 6), (2, 12), (2, 24), (4, 6):
        cost = costs.of_polynomial(inputs, 1, degree, dtype)
        yield f"Degree {degree} in {inputs}", inputs, cost, polynomial(inputs, degree)
    for inputs, side in (1, 100), (1, 100_000), (2, 50), (2, 400):
        cost = costs.of_table((side,) * inputs, 1, dtype)
        yield f"Table of {side}^{inputs}", inputs, cost, table(inputs, side)


def estimates(bench: Bench) -> None:
    """The machine's speed is divided out, as it changes no comparison."""
    rows = []
    for dtype, kind in _KINDS.items():
        for name, inputs, cost, code in _cases(dtype):
            (source := bench.new_folder() / "net.c").parent.mkdir()
            if isinstance(code, str):
                source.write_text(f"typedef {kind} T;\nvoid net(const T *x, T *y) {{\n{code}\n}}\n")
            else:
                code.export(source)
            rows.append((name, dtype, cost.nanoseconds, timed(source, inputs, dtype)))
    header = "What", "dtype", "Estimated ns", "Measured ns"
    print_table(header, [(*row[:2], f"{row[2]:.1f}", f"{row[3]:.1f}") for row in rows])
    ratios = np.array([measured / estimate for *_, estimate, measured in rows])
    worst = np.exp(np.abs(np.log(ratios / np.median(ratios))).max())
    pairs = combinations(sorted(row[2:] for row in rows), 2)
    is_right = [a[1] < b[1] for a, b in pairs if b[0] >= costs.SAME_TIME * a[0]]
    print(f"Times are {np.median(ratios):.2f} of their estimates, to a factor of {worst:.2f}.")
    print(bench.goal(f"Within a factor of {_WITHIN}", worst <= _WITHIN))
    print(f"The one called quicker is so in {sum(is_right):,} of {len(is_right):,} pairs.")
