"""Error against size: the figures that answer the question."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from uat.analysis.charts import Chart, Line, Style
from uat.analysis.families import Family, experiments_of
from uat.analysis.panels import Panel, first_panels, lead_name, panels_of
from uat.analysis.wording import capital, count
from uat.core.checks import UatError
from uat.results.answers import has_relu_bound, verdict_on
from uat.results.curves import Curve
from uat.results.results import Results
from uat.results.summaries import bands, target_scale
from uat.theory.baselines import ladders
from uat.views.charts import MARKED, chart_plot, isolated
from uat.views.figures import DASHES, GREY, Plot, colors, line_style
from uat.views.layout import MOST_INSIDE, drawable

_ERRORS = ["best", "median", "lower_quartile", "upper_quartile"]
_OFF_SCALE = 1000  # times a constant's error; a few such failures would flatten every curve
_ROOMY_ALONE, _ROOMY = (7.5, 5.5), (5.0, 4.0)  # inches, for a panel with many curves
_DODGE = 0.2  # in the size's logarithm: just inside the margins of a lone size
_ALL_MARKED = 40  # points; on a longer curve, the markers of the widest would merge
_MARKERS_ACROSS = 30  # that fit side by side in a panel
_BOUND_LEVELS = 12  # errors at which the lower bound is proved

_BAND, _BEST, _VALIDATED = "median, quartiles", "best seed", "cross-validated ± SE"
_PROVED, _NEEDED = "proved bound", "lower bound"
_BASELINE: Style = {"color": GREY, "linewidth": 0.9, "markersize": 5}
_DASH: Style = {"marker": "_", "markersize": 6}
_MARKS: dict[str, Style] = {
    _BAND: {"kind": "band"},
    _BEST: {"linestyle": (0, (1, 1.5)), "linewidth": 1.1},
    _VALIDATED: {"kind": "error_bars"},
    _PROVED: {"marker": "v", "markersize": 9, "mfc": "none", "linestyle": "", "clip_on": False},
    _NEEDED: _DASH | {"linewidth": 0.9, "linestyle": (0, (3, 1))},
    "tolerance": _BASELINE | {"linestyle": (0, (6, 3))},
}
_CAPTIONS = {
    _BEST: "Lines are medians over seeds, bands hold the middle half of them, and the dotted "
    "line is the best seed.",
    _VALIDATED: "Dots are cross-validated errors, by which the size is chosen, with bars of one "
    "standard error. The lines are errors on the test rows.",
    _PROVED: "An open triangle is a bound on the max error that is proved for the whole domain.",
    _NEEDED: "A lower bound is proved: no network of that activation and depth does better.",
}


def error_vs_neurons(
    results: Results, curves: Sequence[Curve] | None = None, *, metric: str | None = None
) -> Plot:
    """The main figure. A sweep over `parameters` is drawn against those. A family shares a panel.

    Args:
        results: A sweep's, or those of several.
        curves: Those to draw; by default, all.
        metric: "test_rmse" or "max_error"; by default, that of each curve's objective.
    """
    experiments = experiments_of(chosen_panels(results, curves, metric))
    panels = [it.overlay if isinstance(it, Family) else it for it in experiments]
    return _error_against("neurons", panels)


def error_vs_parameters(
    results: Results,
    curves: Sequence[Curve] | None = None,
    *,
    metric: str | None = None,
    baselines: bool = True,
) -> Plot:
    """Error against the number of parameters.

    Args:
        results: A sweep's, or those of several.
        curves: Those to draw; by default, all.
        metric: "test_rmse" or "max_error"; by default, that of each curve's objective.
        baselines: Whether to add polynomials and splines, fitted to the same data.
    """
    return _error_against("parameters", chosen_panels(results, curves, metric), baselines)


def chosen_panels(
    results: Results, curves: Sequence[Curve] | None, metric: str | None
) -> list[Panel]:
    if not (panels := panels_of(results.curves if curves is None else curves, metric)):
        raise UatError(f"{results.folder} holds no finished network to draw. Run the sweep again.")
    return panels


def panel_bands(panel: Panel) -> pd.DataFrame:
    table = bands(panel.curves, panel.metric)
    names = {curve.id: name for name, curve in panel.labelled()}
    about = {"problem": panel.title, "label": table["curve"].map(names), "metric": panel.metric}
    return pd.concat([pd.DataFrame(about), table], axis=1)


def _error_against(subject: str, everything: list[Panel], baselines: bool = False) -> Plot:
    panels, left_out = first_panels(everything)
    tables, styles = list(map(panel_bands, everything)), _curve_styles(panels)
    whole = pd.concat(tables)
    alive, diverged = set(whole["label"][whole["median"].notna()]), whole["diverged"].sum()
    crowded = len(styles) > MOST_INSIDE
    sizes = [subject if subject == "parameters" else panel.unit for panel in panels]
    charts = []
    for panel, table, size in zip(panels, list(tables), sizes, strict=False):
        table = table[table["label"].isin(panel.labels)]
        curves = list(_dodged(table, size).groupby("label", sort=False))
        if crowded and len({it.settings["data_hash"] for p in panels for it in p.curves}) == 1:
            ends = table.groupby("label")["median"].last().fillna(np.inf)
            curves.sort(key=lambda it: -ends[it[0]])  # list them as they end, from the top
        lines: list[Line] = []
        for name, rows in curves:
            text = str(name) if name in alive else f"{name} (diverged)"
            lines += _curve_lines(text, rows.sort_values(size, kind="stable"), size, styles[name])
        fits = _baseline_rows(panel, table["parameters"].max()) if baselines else []
        for rows, marker in zip(fits, "x+", strict=False):
            style = _BASELINE | {"marker": marker}
            lines += _keyed(rows["label"].iloc[0], rows[size], rows["best"], style)
        for tolerance in panel.asked_tolerances:
            lines += _keyed("tolerance", [], [tolerance], _MARKS["tolerance"], kind="rule")
        for rows in (bounds := list(_bound_rows(panel, size))):
            name, kind = rows[["label", "bound"]].iloc[0]
            lines += _keyed(
                kind, rows[size], rows["best"], _MARKS[kind], color=styles[name]["color"]
            )
        tables += fits + bounds
        charts.append(_chart(panel, lines, table, fits + bounds, size))
    subject_of = f" for {next(iter(styles))}" if len(styles) == 1 else ""
    names = {line.name for chart in charts for line in chart.lines}
    caption = [f"Error against {' or '.join(dict.fromkeys(sizes))}{subject_of}."]
    caption += [text for mark, text in _CAPTIONS.items() if mark in names]
    if diverged:
        caption.append(f"Left out: {count(diverged, 'diverged network')}.")
    return chart_plot(
        f"error_vs_{subject}",
        " ".join([*caption, left_out]).strip(),
        charts,
        shows_rows=False,
        numbers=pd.concat(tables, ignore_index=True),
        size=(_ROOMY_ALONE if len(panels) == 1 else _ROOMY) if crowded else None,
        legend_title=left_out,
    )


def _chart(
    panel: Panel, lines: list[Line], table: pd.DataFrame, others: list[pd.DataFrame], size: str
) -> Chart:
    """Its axes leave out huge errors, and its note counts those and the diverged networks."""
    errors = table[_ERRORS].to_numpy(float)
    ceiling = _OFF_SCALE * target_scale(panel.problem, panel.metric)
    off_scale = (errors > ceiling) & (errors <= ceiling).any()
    middle, spread = table.reindex(columns=["best_validation", "validation_se"]).to_numpy(float).T
    bar_ends = np.r_[middle - spread, middle + spread]
    heights = [errors[~off_scale], bar_ends[bar_ends <= ceiling], panel.asked_tolerances]
    notes = []
    if failed := table["diverged"].sum():
        names = table["label"][table["diverged"] > 0].unique()
        which = f" ({names[0]})" if len(names) == 1 < table["label"].nunique() else ""
        notes.append(f"{failed:,} of {count(table['seeds'].sum(), 'network')} diverged{which}")
    if above := off_scale[:, _ERRORS.index("median")].sum():
        notes.append(f"{count(above, 'point')} above the axis")
    deep = size == "neurons" and (table["neurons"] != table["width"]).any()
    axes = "Neurons in all hidden layers" if deep else capital(size), capital(panel.measured_name)
    x = np.concatenate([rows[size] for rows in (table, *others)])
    y = np.concatenate([*heights, *(rows["best"] for rows in others)])
    return Chart(panel.title, lines, *axes, "xy", note="\n".join(notes), x_span=x, y_span=y)


def _curve_lines(name: str, rows: pd.DataFrame, size: str, style: Style) -> Iterator[Line]:
    """One curve's rows of `summaries.bands`: its marks, and over them its median."""
    x = rows[size].to_numpy(float)
    best, median, *quartiles = drawable(rows[_ERRORS]).T
    alone, color = isolated(median), style["color"]
    if (rows["seeds"] > 1).any():
        yield from _keyed(_BAND, x, quartiles, _MARKS[_BAND], color=color)
        look = _MARKS[_BEST] if len(x) > 1 else _DASH | {"linestyle": ""}
        yield from _keyed(_BEST, x, best, look, color=color, markevery=alone, **_DASH)
    if "validation_se" in rows and (spread := rows["validation_se"]).notna().any():
        errors = [rows["best_validation"].where(spread > 0), spread]
        yield from _keyed(_VALIDATED, x, errors, _MARKS[_VALIDATED], color=color)
    # Every point of a short curve has a marker; on a long one, as many as fit on a log axis.
    slots = np.floor(_MARKERS_ACROSS * np.log(x / x[0]) / max(np.log(x[-1] / x[0]), 1e-9))
    marked = (np.diff(slots, prepend=-1) > 0) | alone | (len(x) <= _ALL_MARKED)
    yield Line(name, x, median, style | MARKED | {"markevery": marked, "label": name})


def _keyed(name: str, x: ArrayLike, y: ArrayLike, style: Style, **own: Any) -> list[Line]:
    """A line with its `own` look, and a grey key that stands for all of its name."""
    return [Line(f"_{name}", x, y, style | own), Line(name, [], [], style | {"color": GREY})]


def _curve_styles(panels: list[Panel]) -> dict[Any, Style]:
    """By label. Where there are few of each, colour is the activation and dashes are the rest."""
    names = {n: lead_name(c) for panel in panels for n, c in panel.labelled()}
    leads = list(dict.fromkeys(names.values()))
    variants = list(dict.fromkeys(name.removeprefix(names[name]) for name in names))
    if not (1 < len(leads) <= len(colors()) and 1 < len(variants) <= len(DASHES)):
        return {name: line_style(index) for index, name in enumerate(names)}
    styles = {}
    for name, lead in names.items():
        variant = variants.index(name.removeprefix(lead))
        color = colors()[leads.index(lead)]
        styles[name] = line_style(variant) | {"color": color, "linestyle": DASHES[variant]}
    return styles


def _dodged(table: pd.DataFrame, size: str) -> pd.DataFrame:
    """Curves of one and the same size stand side by side."""
    if table[size].nunique() > 1:
        return table
    places = np.linspace(-_DODGE, _DODGE, len(table) + 2)[1:-1]
    return table.assign(**{size: table[size] * np.exp(places)})


def _baseline_rows(panel: Panel, most_parameters: int) -> list[pd.DataFrame]:
    if not panel.has_baselines:
        return []
    return [
        pd.DataFrame(
            [(fit.parameters, *panel.errors(fit.errors)) for fit in fits],
            columns=["parameters", "best_validation", "best"],
        ).assign(label=name, problem=panel.title, metric=panel.metric)
        for name, fits in ladders(panel.problem, most_parameters, panel.objective).items()
    ]


def _bound_rows(panel: Panel, size: str) -> Iterator[pd.DataFrame]:
    """A table for each curve and kind of `bound` on its max error. `best` is the error."""
    for name, curve in panel.labelled() if panel.metric == "max_error" else ():
        rows = curve.table.reindex(columns=[size, "max_error_bound"]).dropna()
        bounds = {_PROVED: rows.groupby(size)["max_error_bound"].min().reset_index(name="best")}
        if size == "neurons" and has_relu_bound(curve):
            bounds[_NEEDED] = _lower_bound(curve)
        about = {"problem": panel.title, "metric": panel.metric, "label": name}
        yield from (it.assign(bound=kind, **about) for kind, it in bounds.items() if len(it))


def _lower_bound(curve: Curve) -> pd.DataFrame:
    """At the curve's sizes, the largest error tried that provably takes more neurons."""
    top = target_scale(curve.problem, "max_error")
    bottom = np.fmax(curve.table["max_error"].min() / 2, curve.problem.rounding_floor())
    errors = np.geomspace(min(bottom, top), top, _BOUND_LEVELS)
    needed = np.array([verdict_on(curve, error).needs for error in errors])
    sizes = np.unique(curve.table["neurons"])
    floors = [(n, errors[needed > n].max()) for n in sizes if n < needed.max()]
    return pd.DataFrame(floors, columns=["neurons", "best"])
