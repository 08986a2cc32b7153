"""The data behind the report's slider: for each curve and size, charts that the browser draws.

A line refers to its arrays by their place in one pool, so what all frames share is stored once.
"""

import base64
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from uat.analysis import samples
from uat.analysis.answers import answers_to
from uat.analysis.charts import Cells, Chart, Charts, Line, training_chart
from uat.analysis.panels import Panel, common_level, first_panels, panels_of, sizes_of
from uat.analysis.wording import capital, count, error_number, history_name
from uat.results.curves import Curve
from uat.results.results import Results
from uat.results.summaries import Choice, lowest, neurons_to_tolerance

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


class _Series(NamedTuple):
    """An entry of the selector."""

    name: str
    panel: Panel
    label: str
    curve: Curve
    output: int


def explorer_data(results: Results, table_rows: bool = True) -> tuple[dict[str, Any], list[str]]:
    """The series, the `first` to show and their arrays, and sentences on whatever was left out."""
    wanted, left_out = _wanted(results, table_rows)
    widths = min(MOST_WIDTHS, MOST_FRAMES // max(len(wanted), 1))
    pool, series, level = _Pool(), [], common_level(results.curves)
    for name, panel, label, curve, output in wanted:
        rows, named = samples.spread_rows(curve, widths), _named(panel, curve)
        earlier = rows["parameters"].cumsum() - rows["parameters"]
        rows = rows[earlier <= _MOST_PARAMETERS / len(wanted)]
        rows = samples.spread_rows(curve, widths, [*named, *rows["budget"]])
        if len(rows) < len(samples.distinct_rows(curve)):
            left_out.append("Not every size is shown here; results.csv has all.")
        charts = Charts(curve.problem, output, MOST_POINTS)
        rows = rows.assign(place=sizes_of(curve, rows, level.unit if level else curve.axis))
        own = samples.in_output(curve, rows, output)
        series.append(
            {"id": f"{curve.id}-{output}", "name": name, "problem": panel.title, "label": label}
            | {"axis": capital(curve.axis), "first": sum(rows["budget"] < next(iter(named), 0))}
            | {"frames": [_frame(results, curve, row, charts, pool) for row in own]}
        )
    places = [it.panel.best_first.index(it.curve) for it in wanted if it.panel is wanted[0].panel]
    first = places.index(min(places)) if places else 0
    data = {"series": series, "first": first, "arrays": list(pool.places)}
    return data, list(dict.fromkeys(left_out))


def _named(panel: Panel, curve: Curve) -> list[int]:
    """The budgets that a summary of this curve would name, with that of its answer first."""
    choices: list[Choice | None] = []
    if curve.job.is_table and not curve.tolerances:
        choices = [it.choice for it in answers_to(replace(panel, curves=[curve], labels=[""]))]
    met = [neurons_to_tolerance(curve, t).best for t in (curve.tolerances or panel.tolerances)]
    choices += met[::-1] if curve.tolerances else [*filter(None, met)][-1:]
    choices.append(lowest(curve))
    return [it.budget for it in choices if it and it.parameters <= samples.MOST_PARAMETERS]


def _wanted(results: Results, table_rows: bool) -> tuple[list[_Series], list[str]]:
    """Each problem's best curve, then each one's second best, as far as there is room."""
    panels, _ = first_panels(panels_of(results.curves))
    everything = [(panel, *pair) for panel in panels for pair in panel.labelled()]
    wanted: list[_Series] = []
    left_out, seen = [], 0
    for panel, label, curve in sorted(everything, key=lambda it: it[0].best_first.index(it[2])):
        outputs = curve.problem.output_names
        if len(wanted) + min(len(outputs), MOST_OUTPUTS) > MOST_SERIES:
            break
        seen += 1
        name = f"{panel.title}: {label}" if len(panels) > 1 else label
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
            wanted += [
                _Series(n, panel, label, curve, i) for i, n in enumerate(names[:MOST_OUTPUTS])
            ]
            if len(outputs) > MOST_OUTPUTS:
                left_out.append(f"The first {MOST_OUTPUTS} of {len(outputs)} outputs are shown.")
            if curve.problem.is_table and len(curve.problem.test.x) > MOST_POINTS:
                left_out.append(
                    f"{MOST_POINTS} of {len(curve.problem.test.x):,} test rows are shown."
                )
    if seen < len(results.curves):
        left_out.append(f"Showing the best {seen} of {count(len(results.curves), 'curve')}.")
    return sorted(wanted, key=lambda it: everything.index(it[1:4])), left_out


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
