"""What a study works with: sweeps into one folder, and the findings, figures and tables so far."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uat.analysis.charts import Chart
from uat.analysis.findings import Finding
from uat.analysis.tables import Table
from uat.analysis.wording import size_text, superscript
from uat.api import Results, sweep
from uat.core.checks import UatError, positive
from uat.core.grid import BUDGETS, DEFAULT_AXES, given_budget
from uat.engine.placement import Placement
from uat.exports.network import Network
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.models.activations import display_name
from uat.problems.formulas.formula import Formula
from uat.problems.problem import Problem
from uat.results.curves import Curve
from uat.results.files import write_json, write_text
from uat.results.results import STUDY_FILE
from uat.results.stale import record_figures, remove_views
from uat.results.store import prepare
from uat.results.summaries import FEWEST_POINTS, Rate, neurons_to_tolerance
from uat.run import start_devices
from uat.solvers.settings import Best
from uat.studies.study import Study
from uat.theory.constructions import Function
from uat.views.charts import chart_plot
from uat.views.figures import Plot, save
from uat.views.html.report import render_report
from uat.views.tables import save_table

# As most tutorials start: Glorot weights, zero biases, and the data as it comes.
TEXTBOOK = {"init": "glorot", "scale_x": "none", "scale_y": "none"}
NO_RATE = f"The error falls steadily over fewer than {FEWEST_POINTS} sizes, too few to fit a rate."
# An order is a limit, and these networks are small: n neurons make n + 1 pieces, for one thing.
_ORDER_MARGIN = 0.15


@dataclass
class Lab:
    """What a study's `run` is given. It trains into one folder, and collects what is found.

    Args:
        folder: The study's folder.
        placement: The device and the lanes to train on.
    """

    folder: Path
    placement: Placement
    findings: list[Finding] = field(default_factory=list)
    figures: list[Plot] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # by curve id
    results: Results = field(init=False)

    def curves(
        self,
        problem: Problem,
        *,
        activation: Any = DEFAULT_AXES["activation"],
        seed: Any = DEFAULT_AXES["seed"],
        optimizer: Any = Best.name,
        tolerance: Any = None,
        label: str = "",
        **options: Any,
    ) -> dict[str, Curve]:
        """Sweep, and return each activation's curve, by name, with just the networks asked for
        here: the folder may hold others, from a run with other settings.

        Args:
            problem: From `problem_from_python`.
            activation, seed, tolerance: As for `uat.sweep`.
            optimizer: As for `uat.sweep`, but one alone.
            label: What the report calls these curves, in place of their settings. In it,
                {activation} stands for each one's activation.
            **options: `width`, `neurons` or `parameters`, and one value of any other option.
        """
        if (lr := options.get("lr")) is not None:
            positive("lr", lr)  # several would each be a curve
        axis, budget = given_budget(options)
        options = {key: value for key, value in options.items() if key not in BUDGETS}
        axes = {axis: budget, "activation": activation, "seed": seed, "tolerance": tolerance}
        where = {"device": self.placement.device, "lanes": self.placement.lanes, "out": self.folder}
        arguments = axes | where | options
        self.results = sweep(problem, optimizer=optimizer, report=False, **arguments)
        recipe = replace(Recipe.from_options(optimizer, tolerance, options), axis=axis)
        job = Job(problem.with_tolerance(tolerance)[0], recipe)
        grid = recipe.grid(budget, activation, seed)
        lr = grid.lrs[0] or None  # its default, if none was given
        found = {}
        for curve in self.results.curves:
            if curve.job.id == job.id and curve.settings.get("optimizer.lr") == lr:
                rows = curve.table
                asked = rows[rows["budget"].isin(grid.budgets) & rows["seed"].isin(grid.seeds)]
                name = label.replace("{activation}", curve.settings["activation"])
                found[curve.settings["activation"]] = replace(curve, table=asked, name=name)
        found = {name: found[name] for name in map(display_name, grid.activations)}
        self.names |= {curve.id: curve.name for curve in found.values() if label}
        return found

    def curve(self, problem: Problem, **options: Any) -> Curve:
        """Sweep one activation, and return its curve.

        Args:
            problem, **options: As for `curves`.
        """
        [curve] = self.curves(problem, **options).values()
        return curve

    def network(self, curve: Curve, budget: int) -> Network:
        """The seed that is best on validation data.

        Args:
            curve, budget: One of `curves`, and a size on it.
        """
        if (rows := curve.best[curve.best["budget"] == budget]).empty:
            raise UatError(
                f"Every {curve.settings['activation']} network of {size_text(budget, curve.axis)} "
                "diverged, so the study has no fit to show. Lower the learning rate."
            )
        return self.results.network(curve=curve.id, budget=budget, seed=rows["seed"].iloc[0])

    def mse_history(self, curve: Curve, budget: int) -> pd.DataFrame:
        """By step, the median over seeds of `train` and `val` MSE. A stopped fit stays put.

        Args:
            curve, budget: One of `curves`, and a size on it.
        """
        seeds = curve.table.loc[curve.table["budget"] == budget, "seed"]
        histories = [self.results.history(curve=curve.id, budget=budget, seed=s) for s in seeds]
        errors = pd.concat([h.set_index("step") for h in histories], axis=1).sort_index().ffill()
        medians = {s: (errors[[f"{s}_rmse"]] ** 2).median(axis=1) for s in ("train", "val")}
        return pd.DataFrame(medians)

    def test(self, claim: str, measured: str, holds: Any) -> None:
        """Add a finding.

        Args:
            claim: One sentence.
            measured: The numbers that decide it.
            holds: Whether it holds.
        """
        self.findings.append(Finding.test(claim, measured, bool(holds)))

    def judge(self, claim: str, measured: str, verdict: str) -> None:
        """Add a finding that may neither hold nor fail.

        Args:
            claim, measured: As for `test`.
            verdict: Such as "not measured".
        """
        self.findings.append(Finding(claim, measured, verdict))

    def test_order(self, subject: str, order: int, rate: Rate | None) -> None:
        """Add the finding that an error falls as 1/n^order.

        Args:
            subject: What falls, as the start of a sentence.
            order, rate: What theory gives, and what `rate_of` or `fit_rate` measured.
        """
        claim = f"{subject} falls as 1/n{superscript(str(order)) if order > 1 else ''}."
        if rate is None:
            self.judge(claim, NO_RATE, "not measured")
            return
        measured = (
            f"From {rate.first:,} to {rate.last:,} neurons it falls as {power_law(rate)}. "
            f"An order within {_ORDER_MARGIN:.0%} counts as agreeing."
        )
        self.test(claim, measured, abs(rate.order - order) <= _ORDER_MARGIN * order)

    def tally(self, claim: str, measured: str, cases: list[bool], noun: str) -> None:
        """Add a finding that may hold in some cases and fail in others.

        Args:
            claim, measured: As for `test`.
            cases, noun: Whether it holds in each case, and what one is called.
        """
        if any(cases) and not all(cases):
            self.judge(claim, measured, f"holds for {sum(cases)} of {len(cases)} {noun}s")
        else:
            self.test(claim, measured, all(cases))

    def chart(self, name: str, caption: str, charts: list[Chart], **options: Any) -> None:
        """Add a figure.

        Args:
            name: That of its files.
            caption: What the report writes under it.
            charts: One for each panel.
            **options: Those of `uat.views.charts.chart_plot`, such as `columns`.
        """
        self.figures.append(chart_plot(name, caption, charts, **options))

    def table(self, name: str, caption: str, rows: Any) -> None:
        """Add a table.

        Args:
            name: That of its files.
            caption: What the report writes above it.
            rows: Anything that makes a DataFrame.
        """
        self.tables.append(Table(name, caption, pd.DataFrame(rows)))


def run_in(out: str | Path | None, study: Study, config: Any, placement: Placement) -> Results:
    """Run a study with its checked config, and write what it found."""
    start_devices(placement)
    study.module.run(lab := Lab(prepare(out), placement), config)
    lab.table("study_settings", *study.settings_table(config))
    remove_views(lab.folder)
    paths = [path for plot in lab.figures for path in save(plot, lab.folder / "figures")]
    paths += [path for table in lab.tables for path in save_table(table, lab.folder / "figures")]
    record_figures(lab.folder, paths)
    write_json(lab.folder / "findings.json", list(map(asdict, lab.findings)))
    about = {"title": study.summary, "source": getattr(study.module, "SOURCE", "")}
    write_json(lab.folder / STUDY_FILE, about | {"names": lab.names})
    results = Results([lab.folder])
    report = render_report(results, study.summary, lab.findings, lab.figures, lab.tables)
    write_text(lab.folder / "report.html", report)
    return results


def power_law(rate: Rate) -> str:
    return f"1/n^{rate.order:.2f} (95% interval {rate.low:.2f} to {rate.high:.2f})"


def size_for(curve: Curve, tolerance: float, metric: str = "max_error") -> int:
    """The smallest budget that meets the tolerance, or else the largest tried."""
    reach = neurons_to_tolerance(curve, tolerance, metric)
    return reach.best.budget if reach.best else reach.last_budget


def mse(curve: Curve, split: str) -> pd.Series:
    """Each network's MSE by width, infinite if it diverged, so that a median counts it."""
    rows = curve.table.set_index("width")
    return (rows[f"{split}_rmse"] ** 2).where(rows["status"] != "diverged", np.inf)


def function_of(problem: Problem) -> Function:
    """The formula behind a problem of one output, on arrays of any shape."""
    formula = Formula.from_settings(problem.settings)

    def function(*inputs: np.ndarray) -> np.ndarray:
        points = np.stack(inputs, axis=-1)
        return formula(points.reshape(-1, len(inputs))).reshape(points.shape[:-1])

    return function


def interval_of(problem: Problem) -> tuple[float, float]:
    if problem.domain is None or (problem.inputs, problem.outputs) != (1, 1):
        raise UatError(
            f"target={problem.settings['target']} does not suit this study: "
            "give a function of one input and one output."
        )
    return problem.domain[0]
