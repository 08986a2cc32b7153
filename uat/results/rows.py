"""A stored job's rows: which networks it holds, and which of them were asked for."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from uat.core.grid import Grid, Key
from uat.models.datasheet import POOLED, OutputErrors
from uat.results.batch_files import read_columns
from uat.results.store import Request, StoredJob

_NEAR_BOUND = 2  # times the error that was found
KEY = list(Key._fields)
_COLUMNS = [*KEY, "hidden", "neurons", "parameters", "status", "steps", "method", *POOLED]


def stored_rows(job: StoredJob) -> pd.DataFrame:
    """One row for each stored network, with the `batch` file and the `position` in it."""
    alike = defaultdict(list)  # a table for each batch would be slow
    for batch in job.batches():
        alike[tuple(read_columns(batch))].append(batch)
    tables = []
    for names, batches in alike.items():
        parts = list(map(read_columns, batches))
        counts = [len(part["budget"]) for part in parts]
        table = pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in names})
        table["batch"] = np.repeat(np.array(batches, object), counts)
        tables.append(table.assign(position=np.concatenate(list(map(np.arange, counts)))))
    if not tables:
        return pd.DataFrame(columns=[*_COLUMNS, "device", "release", "batch", "position"])
    # Two processes may have trained the same network, or a later one have learnt more of its error.
    rows = pd.concat(tables, ignore_index=True)
    known = rows["why_unproved"] == "", rows["max_error_bound"], -rows["max_error"]
    order = np.lexsort((*known, rows["max_error_at"] == ""))
    outputs = list(enumerate(job.description["output_names"]))
    named = {f"{it}.{k}": f"{it}.{name}" for it in OutputErrors._fields for k, name in outputs}
    return rows.iloc[order].drop_duplicates(KEY).sort_index().rename(columns=named)


def keys_of(rows: pd.DataFrame) -> list[Key]:
    return list(map(Key._make, zip(*(rows[name].tolist() for name in KEY), strict=True)))


def checked_error(errors: Any, is_table: bool) -> Any:
    """The max error by which `Errors`, or rows of them, meet a tolerance. NaN meets none.

    A bound near the error stands for it, so that a size that is just too close to be proved gives
    way to the next. A bound far above it is rounding's worst case, which no size would lower.
    """
    if is_table:
        return np.maximum(errors.val_max_error, errors.max_error)
    is_near = errors.max_error_bound <= _NEAR_BOUND * errors.max_error
    error = np.where(is_near, errors.max_error_bound, errors.max_error)
    return np.where(errors.max_error_at == "", np.nan, error)


class Cutoff:
    """With a tolerance, each curve of a grid ends at the first budget that passes.

    On a function any seed can pass. On a table the test rows may not choose one, so a budget waits
    for all its seeds, and passes if the one that is best on validation rows does.
    """

    def __init__(self, grid: Grid, is_table: bool) -> None:
        self.tolerance, self._is_table = grid.tolerance or 0.0, is_table
        self._budgets, self._seeds = set(grid.budgets), set(grid.seeds)
        self._last: dict[tuple[str, float], float] = {}
        self._candidates: dict[Key, list[tuple[float, int, float]]] = defaultdict(list)

    def _is_asked(self, key: Key) -> bool:
        return bool(self.tolerance) and key.budget in self._budgets and key.seed in self._seeds

    def awaits_proof(self, key: Key, errors: Any) -> bool:
        """Whether this network would end its curve on the word of a search alone."""
        is_unproved = (
            errors.max_error <= self.tolerance and not errors.max_error_bound <= self.tolerance
        )
        return is_unproved and self._is_asked(key) and self.admits(key)

    def note(self, key: Key, errors: Any) -> None:
        self._note(key, errors.val_max_error, checked_error(errors, self._is_table))

    def _note(self, key: Key, validation: float, error: float) -> None:
        if not self._is_asked(key):
            return
        if self._is_table:
            candidates = self._candidates[key._replace(seed=0)]
            candidates.append((math.inf if math.isnan(validation) else validation, key.seed, error))
            error = min(candidates)[-1] if len(candidates) == len(self._seeds) else math.nan
        if error <= self.tolerance:
            curve = key.activation, key.lr
            self._last[curve] = min(self._last.get(curve, math.inf), key.budget)

    def note_rows(self, rows: pd.DataFrame) -> None:
        errors = checked_error(rows, self._is_table)
        for row in zip(keys_of(rows), rows["val_max_error"], errors, strict=True):
            self._note(*row)

    def admits(self, key: Key) -> bool:
        return key.budget <= self._last.get((key.activation, key.lr), math.inf)


def asked_keys(request: Request, rows: pd.DataFrame, is_table: bool) -> Iterator[Key]:
    grid = request.possible
    if grid.tolerance is None:
        return iter(grid)
    if request.format == 1:  # which stopped as soon as a seed passed on validation data
        rows, is_table = rows.assign(max_error=rows["val_max_error"], max_error_at="?"), False
    cutoff = Cutoff(grid, is_table)
    cutoff.note_rows(rows)
    return filter(cutoff.admits, grid)
