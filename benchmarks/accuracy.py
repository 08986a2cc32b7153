"""`best` against a reference frontier, other optimizers, and results known from elsewhere."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean

import uat
from benchmarks.bench import Bench, print_table

_FLOOR = 1e-13  # differences below this are rounding


def sweep(bench: Bench, *target: Any, **options: Any) -> uat.Results:
    return uat.sweep(*target, **options, out=bench.new_folder(), report=False)


def frontier(bench: Bench) -> None:
    """frontier.csv has the best of three earlier prototypes: restarts, growth and projection."""
    reference = pd.read_csv(Path(__file__).with_name("frontier.csv"))

    means = []

    def rows() -> Iterator[list[str]]:
        problems = reference.groupby(["expr", "low", "high", "activation"], sort=False)
        for (expr, low, high, activation), known in problems:
            ours = sweep(bench, expr, domain=(low, high), activation=activation, width=known.width)
            errors = ours.table["test_rmse"].to_numpy()
            ratios = np.maximum(errors, _FLOOR) / np.maximum(known["rmse"].to_numpy(), _FLOOR)
            mean, worst = gmean(ratios), ratios.max()
            means.append(mean)
            verdict = bench.goal("1 and 5", mean <= 1 and worst <= 5)
            numbers = f"{errors[-1]:.1e}", f"{mean:.2g}", f"{worst:.2f}"
            yield [f"`{expr}` on [{low:g}, {high:g}]", activation, *numbers, verdict]

    header = "Target", "Activation", "RMSE at 60", "Ratio, geometric mean", "Worst ratio", "Goal"
    print_table(header, rows())
    mean = gmean(means)
    print(f"Geometric mean of all: {mean:.2g}; {bench.goal('0.03', mean <= 0.03)}")


def optimizers(bench: Bench) -> None:
    """Test RMSE on the main target, all from the same scaled data."""
    widths = (10, 15, 30, 60)

    def rows() -> Iterator[list[str]]:
        for name, steps in (("scikit-learn L-BFGS", 5000), ("torch-levenberg-marquardt", 500)):
            if run := bench.peer(name, widths, 1024, steps):
                yield [f"{name}, {steps:,} steps", *(f"{e:.1e}" for e in run.rmse.values())]
        settings: dict[str, dict[str, Any]] = {
            "Adam, Glorot, 10,000 steps": {"optimizer": "adam", "steps": 10_000, "init": "glorot"},
            "`adam`, 10,000 steps": {"optimizer": "adam", "steps": 10_000},
            "`lm`": {"optimizer": "lm"},
            "`best`, effort 0.25": {"effort": 0.25},
            "`best`": {},
        }
        for name, options in settings.items():
            errors = sweep(bench, width=widths, **options).table["test_rmse"]
            yield [name, *(f"{error:.1e}" for error in errors)]

    print_table(("Method", *(f"{width} neurons" for width in widths)), rows())


def known_results(bench: Bench) -> None:
    """Those too slow for the tests."""

    def row(name: str, value: float, limit: float) -> list[str]:
        return [name, f"{value:.3g}", bench.goal(f"under {limit:g}", value < limit)]

    def rows() -> Iterator[list[str]]:
        # The limits are from Siegel et al. (2023), Table 1, divided by √2.
        limits = {16: 5.56e-4, 32: 5.44e-5, 64: 5.98e-6}
        cosine = sweep(bench, "cos(pi*x)", domain=(-1, 1), activation="relu2", width=list(limits))
        for width, error in zip(limits, cosine.table["test_rmse"], strict=True):
            yield row(f"cos πx, {width} squared ReLUs: RMSE", error, limits[width])
        sparse = sweep(bench, "sin(2*pi*x)", domain=(0, 1), points=20, width=60)
        yield row("sin 2πx from 20 points, width 60: RMSE", sparse.table["test_rmse"].item(), 1e-3)
        x = np.linspace(-1, 1, 300)
        noisy = x, x**2 + np.random.default_rng(0).normal(0, 0.1, len(x))
        for name, data, first in (("Boston", ("boston",), 1), ("x² plus noise", noisy, 2)):
            splits = [_over_quadratic(bench, data, range(first, 51), seed) for seed in range(5)]
            text = f"{name}, widths {first} to 50: worst test MSE over the quadratic's"
            yield row(text, np.median(splits, axis=0).max(), 1.5)

    print_table(("Check", "Measured", "Goal"), rows())


def _over_quadratic(bench: Bench, data: tuple[Any, ...], widths: range, seed: int) -> np.ndarray:
    results = sweep(bench, *data, width=widths, data_seed=seed)
    problem = results.curve().problem
    quadratic = np.polynomial.Polynomial.fit(problem.train.x[:, 0], problem.train.y[:, 0], 2)
    mse = np.mean((quadratic(problem.test.x) - problem.test.y) ** 2)
    return results.table["test_rmse"].to_numpy() ** 2 / mse
