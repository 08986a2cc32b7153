"""More views of a whole sweep: its training curves, its chances of success, and a heat map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from uat.analysis.charts import Cells, Chart, Line, Style
from uat.analysis.panels import MOST_PANELS, Panel, first_panels, sizes_of
from uat.analysis.ranking import leading_ranking
from uat.analysis.samples import inheritance, log_picks, spread_rows
from uat.analysis.wording import capital, history_name, number, size_text
from uat.core.checks import UatError
from uat.problems.problem import even_picks
from uat.results.curves import Curve
from uat.results.results import Results
from uat.results.summaries import success_shares
from uat.views.charts import LABEL_SHARE, chart_plot, shades
from uat.views.error_figures import chosen_panels, error_vs_neurons, panel_bands
from uat.views.family_figure import families_of, family_figure
from uat.views.figures import GREY, Plot, characters_in, colors, em, line_style, panel_grid
from uat.views.fit_figures import MOST_WIDTHS, commonest_budget, rows_to_draw, size_name
from uat.views.layout import drawable, padded
from uat.views.ranking_figure import ranking_figure

_VALIDATION: Style = {"linewidth": 1, "linestyle": (0, (4, 2))}
_MOST_ERRORS = 5  # lines in a panel of chances
_MAP = 54, 10  # ems: a page across, and the least height


def main_figures(results: Results) -> list[Plot]:
    """Those that every sweep writes. The first answers its question."""
    plots = [ranking_figure(ranking)] if (ranking := leading_ranking(results)) else []
    plots += [family_figure(families)] if (families := families_of(results)) else []
    plots += [error_vs_neurons(results)] if results.curves else []
    seeded = [curve for curve in results.curves if curve.table["seed"].nunique() > 1]
    return [*plots, chance_of_success(results, seeded)] if seeded else plots


def training_curves(
    results: Results, curve: Curve | Sequence[Curve], widths: Sequence[int] | None = None
) -> Plot:
    """Training and validation error by step, for the best seed.

    Args:
        results: The sweep that holds the networks.
        curve: One of `results.curves`, whose sizes share a panel. Or several, which share a panel
            for each problem and size.
        widths: The sizes to show. By default a few across one curve, or the largest that several
            have in common.
    """
    shown: dict[str, list[tuple[str, Curve, Any]]] = {}
    if isinstance(curve, Curve):
        rows, name = rows_to_draw(curve, MOST_WIDTHS, widths), curve.name or curve.label
        shown[name] = [(size_name(curve, row), curve, row) for row in rows.itertuples()]
        looks = dict(zip((it[0] for it in shown[name]), shades(len(rows))[::-1], strict=True))
        caption, log = f"Training curves of {name}.", "y"
    else:
        panels, left_out = first_panels(chosen_panels(results, curve, "test_rmse"))
        for panel in panels:
            for width in widths or [commonest_budget(panel.curves)]:
                for name, it in panel.labelled():
                    title = f"{panel.title}, " * (len(panels) > 1) + size_text(width, it.axis)
                    for row in spread_rows(it, 1, [width]).itertuples():
                        shown.setdefault(title, []).append((name, it, row))
        names = dict.fromkeys(name for panel in panels for name in panel.labels)
        looks = {name: line_style(index) for index, name in enumerate(names)}
        caption, log = f"Training curves of each best seed. {left_out}".strip(), "xy"
    if not shown:
        raise UatError(f"No curve has a finished network of the sizes {widths}. Choose others.")
    charts, tables = [], []
    for title, networks in shown.items():
        lines, untrained = [], []
        for name, it, row in networks:
            history = results.history(curve=it.id, budget=row.budget)
            about = {it.axis: row.budget, "seed": row.seed, "panel": title, "line": name}
            tables.append(history.assign(**about))
            if inheritance(row) or history.empty:
                untrained.append(name)
                continue
            style = looks[name] | {"marker": "o" if len(history) == 1 else "", "label": name}
            lines.append(Line(name, history["step"], history["train_rmse"], style))
            # With more lines than colours, dashes tell the lines apart.
            if len(looks) <= len(colors()) and history["val_rmse"].notna().any():
                lines.append(Line(name, history["step"], history["val_rmse"], style | _VALIDATION))
                lines.append(Line("training", [], [], {"color": GREY}))
                lines.append(Line("validation", [], [], _VALIDATION | {"color": GREY}))
        note = f"Not fitted in steps: {'; '.join(untrained)}" if untrained else ""
        error = capital(history_name(networks[0][1].settings))
        charts.append(Chart(title, lines, "Step", error, log if lines else "y", note=note))
    return chart_plot(
        "training_curves", caption, charts, shows_rows=False, numbers=pd.concat(tables)
    )


def chance_of_success(
    results: Results,
    curves: Sequence[Curve] | None = None,
    *,
    metric: str | None = None,
    tolerances: Sequence[float] = (),
) -> Plot:
    """The share of seeds that meet each error, against the size.

    Args:
        results: A sweep's, or those of several.
        curves: Those to draw; by default, all. Each gets a panel.
        metric: "test_rmse" or "max_error"; by default, that of each curve's objective.
        tolerances: The errors; by default, a few that are met. Given one alone, a problem's curves
            share a panel.
    """
    panels, tables = chosen_panels(results, curves, metric), []
    for panel in panels:
        errors = sorted({*tolerances}, reverse=True) or panel.tolerances
        shares = [success_shares(curve, errors, panel.metric) for curve in panel.curves]
        if not len(tolerances):
            totals = pd.concat(shares).sum().drop_duplicates(keep="last")  # of lines that differ
            met = totals.index[totals > 0].tolist() or errors[:1]
            picks = [met[i] for i in even_picks(len(met), _MOST_ERRORS)]
            errors = sorted({*picks, *panel.asked_tolerances}, reverse=True)
        for (name, curve), table in zip(panel.labelled(), shares, strict=True):
            table = table[errors].melt(var_name="error", value_name="share", ignore_index=False)
            about = {"problem": panel.title, "label": name, "metric": panel.measured_name}
            about |= {"axis": curve.axis, "seeds": curve.table.groupby("budget").size()}
            tables.append(table.assign(**about, place=panel.best_first.index(curve)).reset_index())
    numbers = pd.concat(tables, ignore_index=True)
    is_overlaid = len(tolerances) == 1
    by, within = (["axis"], "label") if is_overlaid else (["label", "place"], "error")
    groups = [rows for _, rows in numbers.groupby(["problem", "metric", *by], sort=False)]
    kept = pd.Series([rows["place"].min() for rows in groups]).nsmallest(MOST_PANELS).index
    shown, charts = [groups[index] for index in sorted(kept)], []
    values = list(pd.concat(shown)[within].unique())
    values = values if is_overlaid else sorted(values, reverse=True)
    looks = {it: line_style(index) | {"clip_on": False} for index, it in enumerate(values)}
    if not is_overlaid:
        for look, shade in zip(looks.values(), shades(len(values)), strict=True):
            look |= shade | {"linestyle": "-"}
    names = values if is_overlaid else [number(error, 12) for error in values]
    keys = [
        Line(it, [], [], look | {"label": it})
        for it, look in zip(names, looks.values(), strict=True)
    ]
    for rows in shown:
        first, lines = rows.iloc[0], [*keys]
        for value, own in rows.groupby(within, sort=False):
            lines.append(Line("_share", own["budget"], own["share"], looks[value]))
            if not (is_overlaid or own["share"].any()):
                break  # smaller errors would only cover this line
        title = first["problem"] if is_overlaid else f"{first['problem']}: {first['label']}"
        axes = capital(first["axis"]), "Share of seeds", "x"
        charts.append(Chart(title, lines, *axes, y_span=[0, 1]))
    goal = " or ".join(numbers["metric"].unique()) + " at most"
    goal += f" {number(tolerances[0], 12)}" if is_overlaid else ""
    caption = "The share of seeds that meet an error, at each size. A diverged seed is a miss."
    if len(shown) < len(groups):
        caption += f" Showing the best {len(shown)} of {len(groups)} panels; success.csv holds all."
    options: dict[str, Any] = {"numbers": numbers.drop(columns="place"), "shows_rows": False}
    return chart_plot("success", caption, charts, legend_title=capital(goal), **options)


def heat_map(
    results: Results, curves: Sequence[Curve] | None = None, *, metric: str | None = None
) -> Plot:
    """The median seed's error for each activation, or other curve, and size, on one scale.

    Args:
        results: A sweep's, or those of several.
        curves: Those to draw; by default, all.
        metric: "test_rmse" or "max_error"; by default, that of each curve's objective.
    """
    everything = chosen_panels(results, curves, metric)
    panels, left_out = first_panels(everything)
    tables = list(map(panel_bands, everything))
    grids = list(map(_medians, panels, tables))
    errors = drawable(np.concatenate([grid.to_numpy().ravel() for grid in grids]))
    scale = padded(errors[errors > 0] if (errors > 0).any() else np.ones(1))
    digits = 1 + sum(scale[1] / scale[0] < span for span in (1000, 10))
    cell = 1 + max((len(_short(it, digits)) for it in errors), default=0)
    size, name = (_MAP[0] * em(), _MAP[1] * em()), {it.measured_name: 0 for it in panels}
    columns = 1 if len(panels) <= 3 else 2
    letters, charts = characters_in(panel_grid(len(panels), columns, size)[1]), []
    caption = "Error of the median seed. Blank: diverged or not trained."
    for panel, whole in zip(panels, grids, strict=True):
        room = letters - min(max(map(len, panel.labels)), LABEL_SHARE * letters) - 1
        grid = whole.iloc[:, log_picks(whole.columns.to_numpy(), max(int(room / cell), 2))]
        if grid.shape != whole.shape and "fit" not in caption:
            caption += " As many sizes are shown as fit; heat_map.csv holds all."
        values, texts = drawable(grid), grid.map(_short, digits=digits).to_numpy().tolist()
        x, y = ((-0.5, count - 0.5) for count in grid.shape[::-1])
        lowest = np.maximum(values, scale[0])  # an exact zero takes the lowest colour
        cells = Cells("error", x, y, lowest, scale, True, capital(" or ".join(name)), texts)
        labels: Any = {"x_labels": list(map(str, grid.columns)), "y_labels": panel.labels}
        title = panel.title + f": {panel.measured_name}" * (len(name) > 1)
        charts.append(Chart(title, [], capital(whole.columns.name), "", cells=cells, **labels))
    if any(panel.level for panel in panels):
        caption += " A column holds each curve's largest network within that size."
    caption, numbers = f"{caption} {left_out}".strip(), pd.concat(tables)
    return chart_plot("heat_map", caption, charts, columns, False, numbers=numbers, size=size)


def _short(error: float, digits: int) -> str:
    return number(error, digits) if np.isfinite(error) else ""


def _medians(panel: Panel, table: pd.DataFrame) -> pd.DataFrame:
    """A row for each curve and a column for each size."""
    unit, medians = panel.level.unit if panel.level else panel.curves[0].axis, []
    for curve in panel.curves:
        rows = table[table["curve"] == curve.id]
        medians.append(rows.groupby(sizes_of(curve, rows, unit))["median"].last(skipna=False))
    sizes = pd.Index(np.unique(np.concatenate([row.index for row in medians])), name=unit)
    if panel.level:  # the curves' sizes interleave
        medians = [row.reindex(sizes[sizes <= row.index[-1]], method="ffill") for row in medians]
    return pd.DataFrame(medians, columns=sizes)
