"""The tables of a sweep's summary."""

from itertools import groupby
from typing import Any

import pandas as pd

from uat.analysis.answers import Answer, neurons_needed, relu_layers
from uat.analysis.notes import classical_fits
from uat.analysis.panels import Panel, first_panels, panels_of
from uat.analysis.tables import Table
from uat.analysis.wording import capital, error_name, number, size_text
from uat.problems.measure import SCALE_KEY, SPREAD, UNSCALED
from uat.results.answers import PROVED, Verdict, has_relu_bound, tolerances_by_output, verdict_on
from uat.results.results import Results
from uat.results.summaries import VALIDATION, Choice, lowest, neurons_to_tolerance, rate_of
from uat.theory.baselines import line


def neurons_to_tolerances(panel: Panel) -> Table:
    """A column for each tolerance. With several seeds, three rows for each curve."""
    seeded = any(curve.table["seed"].nunique() > 1 for curve in panel.curves)
    rows, tolerances = [], panel.tolerances
    for name, curve in panel.labelled():
        reaches = [neurons_to_tolerance(curve, t, panel.metric) for t in tolerances]
        verdicts = [verdict_on(curve, t, panel.metric) for t in tolerances]

        def sizes(choices: list[Choice | None], verdicts: list[Verdict] = verdicts) -> list[str]:
            pairs = zip(choices, verdicts, strict=True)
            return [_size(it, panel.unit) if verdict.is_given else "?" for it, verdict in pairs]

        best = sizes([verdict.choice for verdict in verdicts])
        best = [it + "*" * (v.outcome == PROVED) for it, v in zip(best, verdicts, strict=True)]
        if not seeded:
            rows.append([name, *best])
            continue
        rows.append([name, "best", *best])
        if not any(verdict.choice for verdict in verdicts):
            continue
        rows += [
            [name, "median", *sizes([reach.median for reach in reaches])],
            [name, "share", *(f"{reach.share:.0%}" if reach.best else "–" for reach in reaches)],
        ]
    if panel.metric == "max_error" and panel.unit == "neurons":
        bounded = sorted(filter(has_relu_bound, panel.curves), key=lambda it: it.settings["depth"])
        for layers, group in groupby(bounded, relu_layers):
            curves = list(group)  # any of which may contradict the bound
            least = (min(neurons_needed(it, t) for it in curves) for t in tolerances)
            needed = [f"≥{n}" if n else "" for n in least]
            rows += [[f"{layers} needs", *([""] if seeded else []), *needed]] * any(needed)
    caption = sufficing(panel)
    if seeded:
        caption += " Share: of the seeds, those that meet it at the best size."
    header = ["curve", *(["seed"] if seeded else []), *(number(t, 12) for t in tolerances)]
    table = pd.DataFrame(rows, columns=header)
    # Of a run of equal columns, the first and the last say it all.
    inner = (table.eq(table.shift(1, axis=1)) & table.eq(table.shift(-1, axis=1))).all()
    inner[[number(tolerance, 12) for tolerance in panel.asked_tolerances]] = False
    caption = with_marks(caption, rows, _last_budget(panel))
    return Table("neurons_to_tolerance", caption, table.loc[:, ~inner])


def with_marks(caption: str, rows: list[list[str]], end: str) -> str:
    """A caption that explains the signs in a table of sizes."""
    meanings = {
        "*": "proved for the whole domain, and not only searched",
        "≥": "a proved lower bound",
        "–": f"not reached by {end}",
        "?": "no verdict, as the domain was not searched or the curve is not finished",
    }
    cells = "".join(cell for row in rows for cell in row[1:])
    return caption + "".join(f" {sign}: {it}." for sign, it in meanings.items() if sign in cells)


def sufficing(panel: Panel) -> str:
    """What a table of sizes rests on."""
    if panel.metric == "max_error":
        basis = "at every row" if panel.problem.is_table else "by a search for the worst point"
        return f"{capital(panel.unit)} that suffice for each {panel.measured_name}, {basis}."
    basis = ", on the validation rows too" * panel.problem.is_table
    return f"{capital(panel.unit)} that suffice for each {panel.measured_name}{basis}."


def _last_budget(panel: Panel) -> str:
    ends = {size_text(curve.table["budget"].iloc[-1], curve.axis) for curve in panel.curves}
    return ends.pop() if len(ends) == 1 else "any size that was tried"


def _size(choice: Choice | None, unit: str) -> str:
    return str(getattr(choice, unit)) if choice else "–"


def output_errors(panel: Panel, answers: list[Answer]) -> list[Table]:
    """With several outputs, their own errors: of each network that answers, or else the best."""
    named = {(it.curve.id, it.choice): None for it in answers if it.curve and it.choice}
    job, rows = panel.curves[0].job, []
    for name, curve in panel.labelled():
        scales = tolerances_by_output(curve.job, 1)
        choices = [choice for owner, choice in named if owner == curve.id]
        for choice in choices or filter(None, [lowest(curve, panel.metric)]):
            row = curve.row(choice.budget, choice.seed).dropna()
            rows += [
                (name, choice.hidden, output, scale, *(row[f"{it}.{output}"] for it in VALIDATION))
                for output, scale in scales.items()
                if f"max_error.{output}" in row
            ]
    if not rows:
        return []
    scale = {UNSCALED: "", SPREAD: "spread"}.get(job.settings[SCALE_KEY], "tolerance")
    rmse, largest = (error_name(job.settings | {SCALE_KEY: UNSCALED}, it) for it in VALIDATION)
    table = pd.DataFrame(
        rows, columns=["curve", "hidden", "output", scale, f"test {rmse}", largest]
    )
    caption = "Each output's own errors."
    if scale:
        caption += f" Scaled errors divide each by its output's {scale}, so that all count alike."
    return [Table("outputs", caption, table if scale else table.drop(columns=scale))]


def lowest_and_rates(panel: Panel) -> Table:
    lows = [lowest(curve, panel.metric) for curve in panel.curves]
    columns: dict[str, Any] = {"curve": panel.labels}
    if not panel.level and panel.curves[0].axis == "width":
        columns["width"] = pd.array([low and low.width for low in lows], "Int64")
    else:
        columns["hidden"] = [low and low.hidden for low in lows]
        columns["parameters"] = pd.array([low and low.parameters for low in lows], "Int64")
    columns[panel.measured_name] = [low and low.test_error for low in lows]
    caption = "Each curve's best network."
    caption += " Hidden: the neurons in each layer." * ("hidden" in columns)
    fair = {name: lowest(curve, panel.metric) for name, curve in panel.levelled.labelled()}
    levelled = list(map(fair.get, panel.labels))
    if [low and low.budget for low in levelled] != [low and low.budget for low in lows]:
        columns["at equal size"] = [low and low.test_error for low in levelled]
        caption += f" At equal size: its error with {panel.level}."
    fitted = (rate_of(curve, panel.metric, panel.unit) for curve in panel.curves)
    rates = [rate if rate and rate.is_settled else None for rate in fitted]
    if any(powers := [None if rate and rate.factor else rate for rate in rates]):
        columns["order"] = [rate and f"{rate.order:.2f}" for rate in powers]
        columns["95% interval"] = [rate and f"{rate.low:.2f} to {rate.high:.2f}" for rate in powers]
    if any(factors := [rate and rate.factor for rate in rates]):
        columns["factor"] = factors
    if any(rates):
        columns["n"] = [rate and f"{rate.first} to {rate.last}" for rate in rates]
        laws = ["1/n^order"] * any(powers) + ["1/factor^n"] * any(factors)
        caption += f" With n {panel.unit}, in the range under n, the error falls as "
        caption += f"{' or '.join(laws)}."
    return Table("rates", caption, pd.DataFrame(columns))


def baselines(panel: Panel, most_parameters: int) -> Table:
    """The line, and the best of each kind on validation data."""
    kinds = classical_fits(panel, most_parameters)
    fits = [line(panel.problem, panel.objective), *(ladder[-1] for ladder in kinds)]
    rows = [(fit.name, fit.parameters, panel.errors(fit.errors)[1]) for fit in fits]
    return Table(
        "baselines",
        "Classical fits to the same data, with no more parameters than the best network.",
        pd.DataFrame(rows, columns=["baseline", "parameters", panel.measured_name]),
    )


def settings_tables(results: Results) -> list[Table]:
    """The settings in which the curves differ, if any do, and those that they share."""
    panels, left_out = first_panels(panels_of(results.curves))
    rows = [
        {"curve": name, "sweep": curve.job.path.parents[1].name, **curve.settings}
        for panel in panels
        for name, curve in panel.labelled()
    ]
    settings = pd.DataFrame([{k: str(v) for k, v in row.items() if v is not None} for row in rows])
    if settings.empty:
        return []
    differs = settings.nunique(dropna=False) > 1
    shared = settings.loc[0, ~differs].drop(["curve", "sweep"], errors="ignore")
    common = shared.rename_axis("setting").reset_index(name="value")
    tables = [Table("settings", "Settings that all curves share.", common)]
    differs["curve"], differs["activation"] = True, False  # a curve's name starts with it
    if differs.sum() > 1:
        caption = f"Settings in which the curves differ. {left_out}".strip()
        tables.insert(0, Table("differing_settings", caption, settings.loc[:, differs]))
    return tables
