"""Error against size: the figures that answer the question."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from uat.analysis.families import Family, experiments_of
from uat.analysis.panels import Panel, first_panels, panels_of
from uat.analysis.wording import capital, count
from uat.core.checks import UatError
from uat.results.results import Curve, Results
from uat.results.summaries import bands, target_scale
from uat.theory.baselines import ladders
from uat.views.bounds import MARKS, NEEDED, PROVED, bound_rows
from uat.views.curve_lines import (
    CROSS_VALIDATED,
    ERRORS,
    bar_ends,
    bar_keys,
    curve_styles,
    draw_bands,
    seed_keys,
)
from uat.views.family_figure import families_of, family_figure
from uat.views.figures import Plot, label, letters_in, new_figure, plain
from uat.views.legends import MOST_INSIDE, Legend, place_legend, uncover
from uat.views.log_axes import log_x, log_y
from uat.views.style import GREY, em

_OFF_SCALE = 1000  # times a constant's error; a few such failures would flatten every curve
_ROOMY_ALONE, _ROOMY = (7.5, 5.5), (5.0, 4.0)  # inches, for a panel with many curves
_DODGE = 0.2  # in the size's logarithm: just inside the margins of a lone size
_REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 0.9}
_KEYS = {
    "best seed": "Lines are medians over seeds, bands hold the middle half of them, and the dotted "
    "line is the best seed.",
    CROSS_VALIDATED: "A dot is the cross-validated error, which chooses, and its bar is one "
    "standard error each way.",
    PROVED: "An open triangle is a bound on the max error that is proved for the whole domain.",
    NEEDED: "It is proved that no network of a curve's kind goes below its lower bound.",
}


def error_vs_neurons(
    results: Results, curves: Sequence[Curve] | None = None, *, metric: str | None = None
) -> Plot:
    """`metric` is "test_rmse" or "max_error"; by default, that of each curve's objective.

    A sweep over `parameters` is drawn against those. A family of problems shares a panel.
    """
    experiments = experiments_of(chosen_panels(results, curves, metric))
    panels = [it.overlay if isinstance(it, Family) else it for it in experiments]
    return _error_against("neurons", panels)


def main_figures(results: Results) -> list[Plot]:
    """The first answers the sweep's question."""
    families = families_of(results)
    plots = [family_figure(families)] if families else []
    return [*plots, error_vs_neurons(results)] if results.curves else []


def error_vs_parameters(
    results: Results,
    curves: Sequence[Curve] | None = None,
    *,
    metric: str | None = None,
    baselines: bool = True,
) -> Plot:
    """`baselines` are polynomials and splines, fitted to the same data."""
    return _error_against("parameters", chosen_panels(results, curves, metric), baselines)


def chosen_panels(
    results: Results, curves: Sequence[Curve] | None, metric: str | None = None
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
    tables, styles = list(map(panel_bands, everything)), curve_styles(panels)
    diverged = sum(table["diverged"].sum() for table in tables)
    crowded = len(styles) > MOST_INSIDE
    inches = (_ROOMY_ALONE if len(panels) == 1 else _ROOMY) if crowded else None
    figure, axes = new_figure(len(panels), size=inches)
    lines: Legend = {}
    keys: Legend = {}
    sizes = [subject if subject == "parameters" else panel.unit for panel in panels]
    for ax, panel, table, size in zip(axes, panels, list(tables), sizes, strict=False):
        table = table[table["label"].isin(panel.labels)]
        fits = _baseline_rows(panel, table["parameters"].max()) if baselines else []
        bounds = bound_rows(panel, size)
        tables += fits + bounds
        _set_axes(ax, panel, table, fits + bounds, size)
        drawn = {
            name: draw_bands(ax, rows.sort_values(size, kind="stable"), styles[name], size)
            for name, rows in _dodged(table, size).groupby("label", sort=False)
        }
        uncover(ax, list(drawn.values()))
        lines |= drawn
        keys |= seed_keys(table, size) | bar_keys(table) | _draw_references(ax, panel, fits)
        for rows in bounds:
            name, kind = rows[["label", "bound"]].iloc[0]
            ax.plot(
                rows[size], rows["best"], color=styles[name]["color"], clip_on=False, **MARKS[kind]
            )
            keys[kind] = Line2D([], [], color=GREY, **MARKS[kind])
    problems = {curve.settings["data_hash"] for panel in panels for curve in panel.curves}
    if crowded and len(panels) == len(problems) == 1:  # list the lines as they end, from the top
        ends = tables[0].groupby("label")["median"].last().fillna(np.inf)
        lines = {name: lines[name] for name in sorted(lines, key=lambda name: -ends[name])}
    numbers = pd.concat(tables, ignore_index=True)
    alive = set(numbers["label"][numbers["median"].notna()])
    lines = {name if name in alive else f"{name} (diverged)": lines[name] for name in lines}
    place_legend(figure, axes, lines | keys, left_out)
    subject_of = f" for {next(iter(styles))}" if len(styles) == 1 else ""
    caption = f"Error against {' or '.join(dict.fromkeys(sizes))}{subject_of}."
    caption = " ".join([caption, *(text for key, text in _KEYS.items() if key in keys)])
    if diverged:
        caption += f" Left out: {count(diverged, 'diverged network')}."
    return Plot(f"error_vs_{subject}", f"{caption} {left_out}".strip(), figure, numbers, False)


def _set_axes(
    ax: Axes, panel: Panel, table: pd.DataFrame, fits: list[pd.DataFrame], size: str
) -> None:
    """Their ranges and names, and the count of failures."""
    errors = table[ERRORS].to_numpy(float)
    ceiling = _OFF_SCALE * target_scale(panel.problem, panel.metric)
    off_scale = (errors > ceiling) & (errors <= ceiling).any()
    heights = [errors[~off_scale], panel.asked_tolerances, *(fit["best"] for fit in fits)]
    heights.append((ends := bar_ends(table))[ends <= ceiling])
    log_x(ax, np.concatenate([rows[size] for rows in (table, *fits)]))
    deep = size == "neurons" and (table["neurons"] != table["width"]).any()
    x_name = "Neurons in all hidden layers" if deep else size.capitalize()
    label(ax, x_name, capital(panel.measured_name), panel.title)
    _note_failures(ax, table, off_scale[:, ERRORS.index("median")].sum())
    log_y(ax, np.concatenate(heights))


def _note_failures(ax: Axes, table: pd.DataFrame, above: int) -> None:
    notes = []
    if failed := table["diverged"].sum():
        names = table["label"][table["diverged"] > 0].unique()
        which = f" ({names[0]})" if len(names) == 1 < table["label"].nunique() else ""
        notes.append(f"{failed:,} of {count(table['seeds'].sum(), 'network')} diverged{which}")
    if above:
        notes.append(f"{count(above, 'point')} above the axis")
    columns = ax.get_gridspec().ncols  # type: ignore[union-attr]
    if note := plain("; ".join(notes), letters_in(ax.figure.figure.get_figwidth() / columns)):
        # Between the title and the axes, where it can hide no curve.
        ax.annotate(
            note, (1, 1), (0, 3), "axes fraction", "offset points", ha="right", size="small"
        )
        pad = 72 * em() * (0.8 + len(note.splitlines()))
        ax.set_title(ax.get_title(), fontsize=ax.title.get_fontsize(), y=1.0, pad=pad)


def _dodged(table: pd.DataFrame, size: str) -> pd.DataFrame:
    """Curves of one and the same size stand side by side."""
    if table[size].nunique() > 1:
        return table
    places = np.linspace(-_DODGE, _DODGE, len(table) + 2)[1:-1]
    return table.assign(**{size: table[size] * np.exp(places)})


def _draw_references(ax: Axes, panel: Panel, fits: list[pd.DataFrame]) -> Legend:
    keys: Legend = {}
    for fit, marker in zip(fits, "x+", strict=False):
        x, y = fit["parameters"], fit["best"]
        [keys[fit["label"].iloc[0]]] = ax.plot(x, y, marker=marker, markersize=5, **_REFERENCE)
    for tolerance in panel.asked_tolerances:
        keys["tolerance"] = ax.axhline(tolerance, dashes=(6, 3), **_REFERENCE)
    return keys


def _baseline_rows(panel: Panel, most_parameters: int) -> list[pd.DataFrame]:
    about = {"problem": panel.title, "metric": panel.metric}
    return [
        pd.DataFrame(
            [(fit.parameters, *panel.errors(fit.errors)) for fit in fits],
            columns=["parameters", "best_validation", "best"],
        ).assign(label=name, **about)
        for name, fits in ladders(panel.problem, most_parameters, panel.objective).items()
    ]
