"""The data behind the report's slider: for each curve and size, charts that the browser draws.

A line refers to its arrays by their place in one pool, so what all frames share is stored once.
"""

import base64
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from uat.analysis import samples
from uat.analysis.charts import Cells, Chart, Charts, Line, training_chart
from uat.analysis.panels import common_level, first_panels, panels_of, sizes_of
from uat.analysis.wording import capital, count, error_number, history_name
from uat.results.curves import Curve
from uat.results.results import Results
from uat.results.summaries import lowest, neurons_to_tolerance

Explore = Callable[[Results, bool], tuple[dict[str, Any], list[str]]]

# These keep the report to a few megabytes, and its making to a few seconds.
MOST_SERIES = 36
MOST_FRAMES = 360
MOST_WIDTHS = 100
MOST_OUTPUTS = 4
MOST_POINTS = 600
_MOST_PARAMETERS = 3 * samples.MOST_PARAMETERS

_HUGE = 1e300  # the distance between two such values would overflow


class _Pool:
    """Arrays as text, in 16 bits between their extremes; 8 for a family of lines."""

    def __init__(self) -> None:
        self.places: dict[tuple[float, float, int, str], int] = {}

    def add(self, array: ArrayLike) -> int:
        values = np.asarray(array, float)
        kind = np.dtype("<u2" if values.ndim == 1 else "u1")
        finite, missing = np.abs(values) < _HUGE, np.iinfo(kind).max
        shown = values[finite] if finite.any() else np.zeros(1)
        low, high = float(shown.min()), float(shown.max())
        levels = (np.where(finite, values, low) - low) / (high - low or 1) * (missing - 1)
        codes = np.where(finite, levels.round(), missing).astype(kind)
        packed = (low, high, kind.itemsize, base64.b64encode(codes.tobytes()).decode())
        return self.places.setdefault(packed, len(self.places))

    def pack(self, chart: Chart) -> dict[str, Any]:
        """A log axis gets logarithms, whose 16 bits are spread evenly over it."""

        @np.errstate(all="ignore")
        def added(is_log: bool, **arrays: ArrayLike) -> dict[str, int]:
            return {key: self.add(np.log10(it) if is_log else it) for key, it in arrays.items()}

        def placed(part: Line | Cells) -> dict[str, int]:
            return added("x" in chart.log, x=part.x) | added("y" in chart.log, y=part.y)

        lines = [{"name": it.name, **placed(it), **(it.style or {})} for it in chart.lines]
        cells: Any = chart.cells
        if cells:
            colours = added(cells.is_log, value=cells.value, scale=cells.scale)
            cells = cells._asdict() | placed(cells) | colours
        return vars(chart) | {"lines": lines, "cells": cells}


def explorer_data(results: Results, table_rows: bool = True) -> tuple[dict[str, Any], list[str]]:
    """The series and their arrays, and sentences on whatever was left out."""
    wanted, left_out = _wanted(results, table_rows)
    widths = min(MOST_WIDTHS, MOST_FRAMES // max(len(wanted), 1))
    pool, series, level = _Pool(), [], common_level(results.curves)
    for name, curve, output in wanted:
        rows = samples.spread_rows(curve, widths)
        earlier = rows["parameters"].cumsum() - rows["parameters"]
        named = _named_rows(curve)
        rows = pd.concat([named, rows[earlier <= _MOST_PARAMETERS / len(wanted)]])
        rows = rows.drop_duplicates("budget").sort_values("budget")
        if len(rows) < len(samples.distinct_rows(curve)):
            left_out.append("Not every size is shown here; results.csv has all.")
        charts = Charts(curve.problem, output, MOST_POINTS)
        rows = rows.assign(place=sizes_of(curve, rows, level.unit if level else curve.axis))
        own = samples.in_output(curve, rows, output)
        frames = [_frame(results, curve, row, charts, pool) for row in own]
        is_answered = curve.tolerances and len(named)
        before = sum(rows["budget"] < named["budget"].min())
        first = before if is_answered else (len(frames) - 1) // 4  # early, where fits still differ
        series.append({"name": name, "axis": capital(curve.axis), "first": first, "frames": frames})
    return {"series": series, "arrays": list(pool.places)}, list(dict.fromkeys(left_out))


def _named_rows(curve: Curve) -> pd.DataFrame:
    """Those that the summary names: the best network, and the answers to `tolerance=`."""
    choices = [lowest(curve), *(neurons_to_tolerance(curve, t).best for t in curve.tolerances)]
    budgets = [it.budget for it in choices if it and it.parameters <= samples.MOST_PARAMETERS]
    return samples.spread_rows(curve, len(budgets), budgets)


def _wanted(results: Results, table_rows: bool) -> tuple[list[tuple[str, Curve, int]], list[str]]:
    """A name, a curve and an output for each entry of the selector."""
    panels, _ = first_panels(panels_of(results.curves))
    wanted: list[tuple[str, Curve, int]] = []
    left_out, seen = [], 0
    for panel, name, curve in ((p, n, c) for p in panels for n, c in p.labelled()):
        outputs = curve.problem.output_names
        if len(wanted) + min(len(outputs), MOST_OUTPUTS) > MOST_SERIES:
            break
        seen += 1
        name = f"{panel.title}: {name}" if len(panels) > 1 else name
        if len({p.metric for p in panels}) > 1:
            name += f" ({panel.error_name})"
        if curve.problem.is_table and not table_rows:
            left_out.append(
                "Fits to a table would show its rows, so only the local report has them."
            )
        elif reason := samples.why_not_drawn(results, curve):
            left_out.append(f"{name} is not shown: {reason}.")
        else:
            names = [f"{name} → {y}" for y in outputs] if len(outputs) > 1 else [name]
            wanted += [(n, curve, output) for output, n in enumerate(names[:MOST_OUTPUTS])]
            if len(outputs) > MOST_OUTPUTS:
                left_out.append(f"The first {MOST_OUTPUTS} of {len(outputs)} outputs are shown.")
            if curve.problem.is_table and len(curve.problem.test.x) > MOST_POINTS:
                left_out.append(
                    f"{MOST_POINTS} of {len(curve.problem.test.x):,} test rows are shown."
                )
    if seen < len(results.curves):
        left_out.append(f"Showing {seen} of {count(len(results.curves), 'curve')}.")
    return wanted, left_out


def _frame(results: Results, curve: Curve, row: Any, charts: Charts, pool: _Pool) -> dict[str, Any]:
    where = {"seed": row.seed, "budget": row.budget, "curve": curve.id}  # the cheap tests first
    network = results.network(**where)
    shown = [charts.target_map()] if charts.surface else []
    shown += [charts.fit(network), charts.residual(network, row)]
    if neurons := charts.neurons(network):
        shown.append(neurons)
    shown.append(training_chart(results.history(**where), row, history_name(curve.settings)))
    layers = f" ({row.hidden})" if "-" in row.hidden else ""
    kind = "relative " * curve.problem.is_relative
    caption = (
        f"{count(row.neurons, 'neuron')}{layers}, {count(row.parameters, 'parameter')}, "
        f"seed {row.seed}: test {kind}RMSE {error_number(row.test_rmse)}, "
        f"max {kind}error {error_number(row.max_error)}."
    )
    if inherited := samples.inheritance(row):
        caption += f" This network is {inherited}."
    packed = list(map(pool.pack, shown))
    return {"budget": row.budget, "place": row.place, "caption": caption, "charts": packed}
