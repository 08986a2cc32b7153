"""How small `best` gets its networks, with one layer and with several."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import gmean

from benchmarks.accuracy import sweep
from benchmarks.bench import Bench, print_table

_FOLDS = "abs(2*abs(2*abs(2*abs(x)-1)-1)-1)"


def _seeds(bench: Bench, few: int) -> range:
    return range(5 if bench.full else few)


def tight(bench: Bench) -> None:
    """Each figure for each seed. `--full` takes five seeds for all."""

    def row(name: str, values: Any, limit: float | None) -> list[str]:
        verdict = bench.goal(f"{limit:g}", max(values) <= limit) if limit else ""
        return [name, ", ".join(f"{value:.2g}" for value in values), verdict]

    def each(figure: Callable[[pd.DataFrame], float], *target: Any, **options: Any) -> list[float]:
        runs = (sweep(bench, *target, seed=seed, **options) for seed in _seeds(bench, 2))
        return [figure(run.table) for run in runs]

    def fewest(table: pd.DataFrame, column: str, error: float) -> float:
        return min(table.loc[table[column] <= error, "neurons"], default=float("inf"))

    def rmse(expr: str, **options: Any) -> list[float]:
        return each(lambda table: table["test_rmse"].item(), expr, **options)

    def rows() -> Iterator[list[str]]:
        seeds = sweep(bench, width=range(1, 61), seed=range(5)).table.groupby("seed")
        for error, limit in ((1e-6, 20), (1e-8, 25), (1e-10, 40), (1e-12, 58)):
            neurons = [fewest(table, "test_rmse", error) for _, table in seeds]
            yield row(f"Main target: neurons for RMSE {error:g}", neurons, limit)
        wide: Any = {"domain": (-5, 5), "depth": 2, "neurons": range(2, 31), "tolerance": 0.01}
        neurons = each(lambda table: fewest(table, "max_error", 0.01), "compositional_sine", **wide)
        yield row("The same on [-5, 5], two layers: neurons for max error 0.01", neurons, 20)
        yield row("sin πx, two layers of 10", rmse("sin(pi*x)", depth=2, width=10), 1e-11)
        errors = rmse(_FOLDS, activation="relu", depth=4, width=4)
        yield row(f"`{_FOLDS}`, four layers of 4 ReLUs", errors, None)

    print_table(("Measured", "By seed", "Goal"), rows())


def reference(bench: Bench) -> None:
    """depth.csv is from a NumPy prototype: 2,000 steps of LM at width 16, and one descent."""
    known, means = pd.read_csv(Path(__file__).with_name("depth.csv")), []

    def rows() -> Iterator[list[str]]:
        problems = known.groupby(["expr", "inputs", "low", "high", "depth"], sort=False)
        for (expr, inputs, low, high, depth), theirs in problems:
            options = {"domain": [(low, high)] * inputs, "depth": int(depth), "width": theirs.width}
            runs = (sweep(bench, expr, seed=seed, **options) for seed in _seeds(bench, 1))
            ratios = [gmean(run.table["test_rmse"] / theirs["rmse"].to_numpy()) for run in runs]
            means.append(gmean(ratios))
            text = ", ".join(f"{ratio:.2g}" for ratio in ratios)
            verdict = bench.goal("1.5", max(ratios) <= 1.5)
            yield [f"`{expr}` on [{low:g}, {high:g}]", depth, text, verdict]

    print_table(("Target", "Layers", "Ratio, geometric mean, by seed", "Goal"), rows())
    print(f"Geometric mean of all: {gmean(means):.2g}; {bench.goal('0.5', gmean(means) <= 0.5)}")
