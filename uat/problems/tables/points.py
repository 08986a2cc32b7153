"""New data for a fitted network, read as its table was: by name, with dates and categories."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from uat.core.checks import UatError
from uat.problems.problem import Problem, Samples
from uat.problems.settings import Tabular
from uat.problems.tables.arrays import cells_of, with_index
from uat.problems.tables.cells import Cells, indexed, tidied, to_columns, with_running_clocks
from uat.problems.tables.header import matches

_DEFAULT_NAME = re.compile(r"([xyz]|[xy]\d+|column \d+)(=.*)?")


def points_of(
    x: Any,
    names: Sequence[str],
    times: Sequence[str],
    inputs: int,
    dates: str = "auto",
    units: str = "",
) -> Float[np.ndarray, "points inputs"]:
    """`names` are those of the inputs, if they have any, and `times` those that are dates.
    Cells may have the `units` that the table's had, as in "load in kg; lap in seconds"."""
    frame = _frame(x, names)
    names = names or [f"x{i + 1}" for i in range(inputs)]
    header = list(frame.columns)
    if not any(_source(name, header) for name in names) and (
        are_defaults(names) or not any(isinstance(name, str) for name in header)
    ):
        header = _header_by_position(frame, names)
    sources: dict[int, dict[str, str | None]] = {}  # for each column, its inputs and their labels
    for name in names:
        if not (source := _source(name, header)):
            raise UatError(
                f"x has no column {_stem(name)}: it has {', '.join(map(str, header)):.800}. This "
                f"network takes {', '.join(columns_of(names))}. To go by position, pass an array."
            )
        sources.setdefault(source[0], {})[name] = source[1]
    values: dict[str, np.ndarray] = {}
    for index, labels in sources.items():
        column, name = frame.iloc[:, index].rename(header[index]), next(iter(labels))
        if None not in labels.values():
            values |= zip(labels, _one_hot(column, [*labels.values()]).T, strict=True)
        elif len(labels) > 1:
            raise UatError(f"x has one column, {header[index]}, for {' and '.join(labels)}.")
        else:
            values[name] = _numbers(column, name, name in times, dates, units)
    return np.column_stack([values[name] for name in names])


def aligned(problem: Problem, inputs: Sequence[str], outputs: Sequence[str]) -> Problem:
    """With its columns in the order of a network's, which has these names or none."""
    x, input_names = _order(problem.input_names, inputs, problem.is_table)
    y, output_names = _order(problem.output_names, outputs, problem.is_table)
    if not problem.is_table:
        return problem
    parts = (problem.train, problem.val, problem.test)
    train, val, test = (Samples(part.x.take(x, 1), part.y.take(y, 1)) for part in parts)
    renamed = dict(zip((problem.input_names[i] for i in x), input_names, strict=True))
    return replace(
        problem,
        train=train,
        val=val,
        test=test,
        input_names=input_names,
        output_names=output_names,
        time_inputs=tuple(renamed[name] for name in problem.time_inputs),
        log_inputs=tuple(sorted(map(x.index, problem.log_inputs))),
        log_outputs=tuple(sorted(map(y.index, problem.log_outputs))),
    )


def are_defaults(names: Sequence[str]) -> bool:
    return all(map(_DEFAULT_NAME.fullmatch, names))


def columns_of(names: Sequence[str]) -> list[str]:
    """The columns that these inputs come from: surface, for surface=dry and surface=wet."""
    return list(dict.fromkeys(map(_stem, names)))


def _stem(name: str) -> str:
    return name.partition("=")[0] or name


def _order(
    given: tuple[str, ...], wanted: Sequence[str], is_table: bool
) -> tuple[list[int], tuple[str, ...]]:
    """Which of the given columns is each wanted one, and the names to go on with."""
    found = [i for name in wanted for i in matches(name, given)]
    places = list(range(len(given)))
    if len(wanted) != len(given):  # a network with no names, or a mismatch that counts will show
        return places, given
    if sorted(found) == places and (is_table or found == places):
        return found, tuple(wanted)
    is_moved = any(matches(name, given) not in ([], [i]) for i, name in enumerate(wanted))
    labels = [[name.partition("=")[2] for name in names] for names in (given, wanted)]
    is_alike = labels[0] == labels[1] or not all(map(any, labels))
    if is_moved or not is_alike or (is_table and not (are_defaults(given) or are_defaults(wanted))):
        raise UatError(
            f"The network has {', '.join(wanted)} where the data has {', '.join(given)}. "
            "Give it the same names, in that order."
        )
    return places, given if are_defaults(wanted) else tuple(wanted)


def _frame(x: Any, names: Sequence[str]) -> pd.DataFrame:
    if hasattr(x, "columns") and hasattr(x, "to_pandas"):  # Arrow or Polars
        x = x.to_pandas()
    if isinstance(x, pd.Series):
        is_row = x.index.inferred_type == "string" and any(_source(n, x.index) for n in names)
        if is_row or not isinstance(x.name, str):
            return _frame(dict(x) if is_row else x.to_numpy(), names)
        x = x.to_frame()
    if isinstance(x, pd.DataFrame):
        has_input = any(_source(name, [*filter(None, x.index.names)]) for name in names)
        return with_index(x) if has_input else x
    try:
        if isinstance(x, Mapping):
            return pd.DataFrame(dict(x) if any(map(np.ndim, x.values())) else [x])
        array = np.atleast_1d(x if hasattr(x, "dtype") else np.array(x, object))
        return pd.DataFrame(array).infer_objects()
    except ValueError as error:
        raise UatError(f"x is not a table ({error}): give it a row for each point.") from None


def _source(name: str, header: Any) -> tuple[int, str | None] | None:
    """The column that an input comes from and, if it is a category, its label there."""
    cuts = [(name[: it.start()], name[it.end() :]) for it in re.finditer("=", name)]
    for column, label in [(name, None), *cuts]:
        if len(found := matches(column, header)) > 1:
            raise UatError(f"x has {len(found)} columns named {column}: leave one.")
        if found:
            return found[0], label
    return None


def _header_by_position(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    if frame.shape[1] == len(names):
        pairs = zip(names, frame.dtypes, strict=True)
        return [name if dtype.kind in "biuf" else _stem(name) for name, dtype in pairs]
    if frame.shape[1] != len(columns := columns_of(names)):
        raise UatError(
            f"x has shape {frame.shape}, but this network takes (n, {len(columns)}): "
            f"{', '.join(columns)}."
        )
    return columns


def _one_hot(column: pd.Series, labels: list[Any]) -> Float[np.ndarray, "points labels"]:
    """A row with no value is NaN."""
    cells = column.astype("string").fillna("").tolist()
    indices, _ = indexed({text: tidied(text) for text in {*labels, *cells}})
    known = np.array([indices[label] for label in labels])
    for cell in dict.fromkeys(cells):
        if tidied(cell) and indices[cell] not in known:
            raise UatError(
                f"x: {column.name} is {cell!r:.40}, which this network was not fitted on. "
                f"It knows: {', '.join(labels):.200}."
            )
    found = np.array([indices[cell] for cell in cells])[:, None]
    return np.where(np.isnan(found), np.nan, found == known)


def _numbers(column: pd.Series, name: str, is_time: bool, dates: str, units: str) -> np.ndarray:
    cells = Cells((str(column.name),), 1, [cells_of(column)], column.index, "x")
    read = to_columns(cells, Tabular(dates=dates))
    read = with_running_clocks(read) if is_time else read
    own = next((it for it in units.split("; ") if it.startswith(f"{name} in ")), "")
    is_other_unit = read.units and own != f"{name} in {read.units[0]}"
    if read.categories or (read.times and not is_time) or is_other_unit:
        given = "words" if read.categories else "dates"
        given = "times" if read.clocks else "a unit" if read.units else given
        kind = own or ("dates, or days since 1970-01-01" if is_time else "numbers")
        advice = " Its clock passed midnight, so give dates too, from 1970-01-01 on."
        raise UatError(
            f"x: {column.name} has {given}, such as {column.dropna().iloc[0]!s:.40}, where this "
            f"network takes {kind}.{advice * bool(is_time and own)}"
        )
    return read.values[:, 0]
