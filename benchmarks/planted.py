"""Targets that are themselves networks, so that `best` should reach rounding at their own size."""

from collections.abc import Iterator
from itertools import product

import numpy as np

import uat
from benchmarks.accuracy import sweep
from benchmarks.bench import Bench, print_table
from uat.models.activations import evaluate

FOUND = 1e-10
_SHALLOW = ("tanh", "softplus", "sin", "relu", "leaky_relu", "relu2")
# The inputs and the hidden layers, the activations, and the share that should be found.
_GROUPS: dict[str, tuple[list[tuple[int, ...]], tuple[str, ...], float]] = {
    "One layer of up to 16": ([(2, 4), (2, 12), (3, 16), (5, 8), (8, 12)], _SHALLOW, 0.9),
    "Two layers of up to 6": ([(2, 3, 3), (2, 5, 5), (3, 4, 4), (4, 6, 6)], ("tanh", "relu"), 0.7),
}


def planted(sizes: tuple[int, ...], activation: str, seed: int) -> uat.Network:
    """On [-1, 1] in each input, every neuron bends among the points, and none is faint."""
    (inputs, *hidden), rng = sizes, np.random.default_rng([seed, *sizes])
    values, layers = rng.uniform(-1, 1, (2000, inputs)), []
    for width in hidden:
        kernel = rng.normal(size=(values.shape[1], width))
        kernel *= rng.uniform(1, 2, width) / (values @ kernel).std(axis=0)
        ordered = np.sort(sums := values @ kernel, axis=0)
        bias = -ordered[rng.integers(300, 1700, width), np.arange(width)]
        layers.append((kernel, bias))
        values = evaluate(activation, sums + bias)
    outer = rng.uniform(0.5, 1.5, (hidden[-1], 1)) * rng.choice([-1, 1], (hidden[-1], 1))
    return uat.Network([*layers, (outer / (values @ outer).std(), np.zeros(1))], activation)


def recovery(bench: Bench) -> None:
    """`--full` plants three networks of each shape."""

    def is_found(sizes: tuple[int, ...], activation: str, seed: int) -> bool:
        target, (inputs, *hidden) = planted(sizes, activation, seed), sizes
        options = {"activation": activation, "depth": len(hidden), "width": hidden[0]}
        results = sweep(bench, target.predict, domain=[(-1, 1)] * inputs, **options)
        return results.table["test_rmse"].item() <= FOUND

    def rows() -> Iterator[list[str]]:
        for name, (shapes, activations, goal) in _GROUPS.items():
            cases, found = list(product(shapes, range(3 if bench.full else 1))), []
            for activation in activations:
                found += (own := [is_found(sizes, activation, seed) for sizes, seed in cases])
                yield [name, activation, f"{sum(own)} of {len(own)}", ""]
            verdict = bench.goal(f"{goal:.0%}", np.mean(found) >= goal)
            yield [name, "all", f"{sum(found)} of {len(found)}", verdict]

    print_table(("Planted", "Activation", f"Found to {FOUND:g}", "Goal"), rows())
