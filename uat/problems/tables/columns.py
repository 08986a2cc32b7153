"""From columns of numbers to a Problem: drop the incomplete rows, check the rest and split them."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Float

from uat.core.checks import UatError
from uat.problems.problem import Problem, Samples
from uat.problems.settings import FOLDS_KEY, GROUPS_KEY, MAX_COLUMNS, MAX_MAGNITUDE, Tabular
from uat.problems.tables.cells import Columns, one_hot, with_running_clocks
from uat.problems.tables.header import cell_text
from uat.problems.tables.splits import Numbers, copies_of, originals_of, split

_FEWEST_ROWS = 5  # beside the suspects, to say how the column lies
_TAIL = 8  # one in so many values, at each end, is left out of the bulk
_CLEAR_GAP = 3
_BEYOND_BELIEF = 1e4  # times the range of all the others: no measurement, even if it comes once
_MOST_LEVELS, _LEVEL_RATIO = 12, 16  # doses may rise tenfold, and 48 hours follow 4
_OVERFLOWS = {2.0**bits for bits in (7, 8, 15, 16, 31, 32)}  # where an integer's range ends
_ALL_NINES = re.compile(r"-?99+(\.9+)?")  # no measurement, even if it comes once

_NUMBER = r"-?\d+\.?\d*(e[+-]?\d+)?"


def find_placeholder(
    column: Float[np.ndarray, " rows"],
    copies: float,
    inputs: Float[np.ndarray, "rows inputs"] | None,
) -> float | None:
    """A number that stands for "no value", known by how it lies in its column. A measurement may
    be far from the others, but not twice with the very same digits.

    `copies` is how often the usual row comes: an outlier that comes as often is one outlier.
    `inputs` are the rows' inputs, or None if the column is one of them."""
    values, counts = np.unique(column, return_counts=True)
    # A second placeholder, or an outlier, may lie beyond the first.
    for index, rest in ((0, np.s_[1:]), (-1, np.s_[:-1]), (1, np.s_[2:]), (-2, np.s_[:-2])):
        if len(others := values[rest]) < 2 or counts[rest].sum() < _FEWEST_ROWS:
            continue
        value, count, usual = float(values[index]), counts[index], np.median(counts[rest])
        if value == 0 or not _is_far(value, others):
            continue
        gap, beyond = np.abs(others - value).min(), values[0 if index >= 0 else -1]
        ranges = gap / np.ptp(others)
        # Two near values a little way off are a second group of measurements.
        is_grouped = 0 < abs(beyond - value) < gap < np.ptp(others) and value * others[0] > 0
        is_nines = _ALL_NINES.fullmatch(f"{value:.12g}") and (ranges > _CLEAR_GAP or value < 0)
        is_level = usual > 1 and _is_level(value, others, count / usual, inputs is None)
        is_level = is_level or (
            inputs is not None and _is_plateau(column == value, inputs, value, others)
        )
        is_held = inputs is not None and _is_held(column == value, value, others)
        is_honest = is_level or is_grouped or is_held
        if is_nines or (not is_honest and (count > copies or ranges > _BEYOND_BELIEF)):
            return value
    return None


def _is_far(value: float, others: np.ndarray) -> bool:
    """Further from them all than the bulk of them spreads. The only negative value need just lie
    clearly further off than any gap in the bulk is wide."""
    tail = len(others) // _TAIL
    bulk, distance = others[tail : len(others) - tail], np.abs(others - value).min()
    if value < 0 <= others[0]:
        return bool(distance > min(_CLEAR_GAP * np.diff(bulk).max(), np.ptp(bulk)))
    return bool(distance > np.ptp(bulk) * len(others) / len(bulk))


def _is_plateau(holds: np.ndarray, inputs: np.ndarray, value: float, others: np.ndarray) -> bool:
    """One side of a step: the output `holds` this value on all rows past some point of an input.
    A sensor that dies gives that too, but with a value that no measurement is like."""
    is_alien = value < -_LEVEL_RATIO * np.abs(others).max() or abs(value + 0.5) + 0.5 in _OVERFLOWS
    inside, outside = inputs[holds], inputs[~holds]
    is_apart = (inside.min(0) > outside.max(0)) | (inside.max(0) < outside.min(0))
    return bool(is_apart.any() and holds.sum() >= _FEWEST_ROWS and not is_alien)


def _is_held(holds: np.ndarray, value: float, others: np.ndarray) -> bool:
    """A signal's flat level: it lasts for rows on end, and is no number that one would choose to
    mean no value, as -1, a round one or one of another size is."""
    runs = np.count_nonzero(np.diff(holds.astype(int), prepend=0) == 1)
    is_alike = value % 1 != 0 and abs(value) < _CLEAR_GAP * np.abs(others).max()
    return holds.sum() >= _FEWEST_ROWS * runs and value != -1 and (abs(value) < 9 or is_alike)


def _is_level(value: float, others: np.ndarray, share: float, is_input: bool) -> bool:
    """One of a few values that all repeat, as the settings of an experiment do. `share` is how
    often it comes, over how often the usual one does."""
    is_balanced = is_input and 2 / 3 < share < 3 / 2
    is_alike = abs(value) <= _LEVEL_RATIO * np.abs(others).max() and not value < 0 <= others[0]
    return (is_balanced and is_alike) or (len(others) <= _MOST_LEVELS and (is_balanced or is_alike))


def table_problem(columns: Columns, table: Tabular) -> Problem:
    columns = with_running_clocks(columns)
    names, inputs, values, _, _, notes, times, categories, clocks, units, _ = columns
    measured = [i for i in range(len(names)) if i not in (*times, *categories, *clocks)]
    is_marked = np.isin(values[:, measured], _numbers(table.missing)).any(axis=1)
    complete = ~(np.isnan(values).any(axis=1) | is_marked)
    _check_sizes(columns)
    if not complete.any():
        raise UatError(
            f"No row has a number in each of {', '.join(names)}: check that these are the "
            "columns you mean, and that the table has data."
        )
    if dropped := int((~complete).sum()):
        notes += (f"Dropped {dropped:,} of {len(values):,} rows for an empty or NA cell.",)
    values = values[complete] + 0.0  # -0.0 becomes 0.0, for one hash
    counts = np.unique(originals_of(values), return_counts=True)[1]
    for index in measured:
        rows = np.flatnonzero(complete & ~np.isin(columns.values[:, index], _numbers(table.keep)))
        _check_placeholders(columns, index, rows, np.median(counts))
    groups = None if table.groups is None else _groups(columns, table, complete)
    originals, repeats = copies_of(values, inputs) if groups is None else (groups, ())
    notes += repeats
    input_names, points = zip(*_inputs(columns, values), strict=True)
    parts = split(originals, table)
    train, val, test = (
        Samples(np.column_stack(points)[rows], values[rows, inputs:]) for rows in parts
    )
    for index, labels in categories.items():
        notes += (
            f"{names[index]} holds categories, so the network has an input of 0 or 1 for each: "
            f"{', '.join(labels):.200}.",
        )
    for index in (index for index in times if index not in clocks):
        first, last = np.floor(np.sort(values[:, index])[[0, -1]]).astype(int).astype("M8[D]")
        notes += (
            f"{names[index]} holds dates, from {first} to {last}. The network takes them in days "
            "since 1970-01-01.",
        )
        if table.split == "last" and values[parts[2], index].max() < values[:, index].max():
            notes += (
                f"The file's last rows are the test rows, but they are not the latest by "
                f"{names[index]}. To test a forecast, sort the rows by it.",
            )
    if times and {*range(inputs)} <= {*times, *clocks} and table.split == "random":
        notes += (
            "The test rows lie between training rows in time, so the errors are those of filling "
            "gaps. To test a forecast, set dataset.split=last.",
        )
    if groups is not None:
        notes += (
            f"The rows form {len(np.unique(groups)):,} groups, of which "
            f"{len(np.unique(groups[parts[2]])):,} give the test errors. No group is ever split.",
        )
    if not table.val_fraction and table.folds in (0, "auto"):
        notes += ("No validation rows: networks are chosen on the training rows.",)
    if not table.test_fraction:
        notes += ("No test rows: the test errors are those of the training rows.",)
    x, y = ", ".join(names[:inputs]), ", ".join(names[inputs:])
    optional = {"path": table.path, "sheet": table.sheet}
    optional |= {"missing": ", ".join(table.missing), "keep": ", ".join(table.keep)}
    optional["units"] = "; ".join(f"{names[i]} in {units[i]}" for i in units)
    optional["layout"] = table.is_matrix and table.layout
    optional["groups"] = groups is not None and (table.groups_column or "labels")
    settings = {
        "target": f"{x} → {y}",
        "dataset": table.name,
        **{f"dataset.{key}": str(value) for key, value in optional.items() if value},
        "dataset.x": x,
        "dataset.y": y,
        "dataset.val_fraction": table.val_fraction,
        "dataset.test_fraction": table.test_fraction,
        "dataset.seed": table.seed,
        "dataset.split": table.split,
        "dataset.dates": table.dates,
        FOLDS_KEY: table.folds,
    }
    problem = Problem(train, val, test, input_names, names[inputs:], settings, None, notes)
    if groups is not None:
        problem = replace(
            problem, groups=groups[np.concatenate(parts[: 1 + bool(table.val_fraction)])]
        )
    return replace(problem, time_inputs=tuple(names[index] for index in times))


def _groups(columns: Columns, table: Tabular, complete: np.ndarray) -> Numbers:
    """For each complete row, the number of the first one in its group."""
    given = table.groups if table.groups_column is None else columns.groups
    if (labels := np.array(given, object).squeeze()).shape != complete.shape:
        raise UatError(
            f"{GROUPS_KEY} has shape {labels.shape}: name one column, or give a label for each of "
            f"the {len(complete):,} rows."
        )
    texts = pd.Series(labels).map(cell_text, na_action="ignore").fillna("").str.casefold()
    for row in np.flatnonzero(complete & (texts == ""))[:1]:
        raise UatError(
            f"{columns.source}, row {columns.row_labels[row]} has no value for {GROUPS_KEY}: "
            "give every row its group."
        )
    return originals_of(pd.factorize(texts[complete])[0][:, None])


def _numbers(marks: tuple[str, ...]) -> list[float]:
    return [float(mark) for mark in marks if re.fullmatch(_NUMBER, mark)]


def _inputs(columns: Columns, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    room = MAX_COLUMNS - columns.inputs
    for index, name in enumerate(columns.names[: columns.inputs]):
        inputs = {name: values[:, index]}
        if index in columns.categories:
            inputs = one_hot(name, values[:, index], columns.categories[index], room + 1)
        room -= len(inputs) - 1
        yield from inputs.items()


def _check_sizes(columns: Columns) -> None:
    for name, column in zip(columns.names, columns.values.T, strict=True):
        for row in np.flatnonzero(np.abs(column) > MAX_MAGNITUDE)[:1]:
            raise UatError(
                f"{columns.source}, row {columns.row_labels[row]}: {name} is {column[row]:g}, "
                "which no network can fit. Correct the value or remove the row."
            )


def _check_placeholders(columns: Columns, index: int, rows: np.ndarray, copies: float) -> None:
    column, is_input = columns.values[rows, index], index < columns.inputs
    inputs = None if is_input else columns.values[rows, : columns.inputs]
    if (value := find_placeholder(column, copies, inputs)) is not None:
        row = columns.row_labels[rows[column == value].min()]
        raise UatError(
            f"{columns.source}, row {row}: {columns.names[index]} is {value:.12g}, far from the "
            f"other values. If it stands for a missing value, set dataset.missing={value:.12g}. If "
            f"it is real, set dataset.keep={value:.12g}. Each takes a list too."
        )
