"""Cross-validated sweeps of real tables, against published test errors."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.accuracy import sweep
from benchmarks.bench import Bench, print_table

_WIDTHS = (2, 4, 8, 12, 20)
_WORST_RATIO, _MEAN_RATIO = 1.03, 0.88


def published(bench: Bench) -> None:
    """Each .npz in the folder has `x`, `y`, each split's `test` rows and its `published` RMSE."""
    if not (paths := sorted(bench.data.glob("*.npz")) if bench.data else []):
        print("(no tables: give a folder of .npz files as --data)")
        return
    ratios = []

    def rows() -> Iterator[list[str]]:
        for path in paths:
            widths, errors = zip(*_answers(bench, path), strict=True)
            ours, theirs = np.mean(errors), np.load(path)["published"].mean()
            ratios.append(ours / theirs)
            verdict = bench.goal(f"{path.stem} {_WORST_RATIO}", ratios[-1] <= _WORST_RATIO)
            numbers = (f"{it:.2f}" for it in (ours, theirs, ratios[-1]))
            yield [path.stem, ", ".join(map(str, widths)), *numbers, verdict]

    print_table(("Table", "Widths chosen", "Test RMSE", "Published", "Ratio", "Goal"), rows())
    mean = gmean(ratios)
    print(f"Geometric mean: {mean:.2f}; {bench.goal(str(_MEAN_RATIO), mean <= _MEAN_RATIO)}")


def _answers(bench: Bench, path: Path) -> Iterator[tuple[int, float]]:
    """For each split, the answer's width and test RMSE. The sweep never gets the test rows."""
    table = np.load(path)
    for test in table["test"]:
        x, y = (np.delete(table[name], test, axis=0) for name in "xy")
        network = sweep(bench, x, y, width=_WIDTHS, test_fraction=0).network()
        misses = network(table["x"][test]).ravel() - table["y"][test].ravel()
        yield network.sizes[1], float(np.sqrt(np.mean(misses**2)))
