"""What a study works with: sweeps into one folder, and the findings, figures and tables so far."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import uat
from uat.analysis.charts import Chart
from uat.analysis.findings import Finding
from uat.analysis.tables import Table
from uat.analysis.wording import size_text
from uat.api import Results
from uat.core.checks import UatError, positive
from uat.core.grid import BUDGETS, DEFAULT_AXES, given_budget
from uat.engine.placement import Placement
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.models.activations import display_name
from uat.models.network import Network
from uat.problems.functions.formula import Formula
from uat.problems.problem import Problem
from uat.results.results import Curve
from uat.solvers.settings import Best
from uat.theory.constructions import Function
from uat.views.charts import chart_plot
from uat.views.figures import Plot

# As most tutorials start: Glorot weights, zero biases, and the data as it comes.
TEXTBOOK = {"init": "glorot", "scale_x": "none", "scale_y": "none"}


@dataclass
class Lab:
    folder: Path
    placement: Placement
    findings: list[Finding] = field(default_factory=list)
    figures: list[Plot] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    results: Results = field(init=False)

    def curves(
        self,
        problem: Problem,
        *,
        activation: Any = DEFAULT_AXES["activation"],
        seed: Any = DEFAULT_AXES["seed"],
        optimizer: Any = Best.name,
        tolerance: float | None = None,
        **options: Any,
    ) -> dict[str, Curve]:
        """Sweep, and return each activation's curve with just the networks asked for here:
        the folder may hold others, from a run with other settings."""
        if (lr := options.get("lr")) is not None:
            positive("lr", lr)  # several would each be a curve
        axis, budget = given_budget(options)
        options = {key: value for key, value in options.items() if key not in BUDGETS}
        self.results = uat.sweep(
            problem,
            **{axis: budget},
            activation=activation,
            seed=seed,
            optimizer=optimizer,
            tolerance=tolerance,
            device=self.placement.device,
            lanes=self.placement.lanes,
            out=self.folder,
            report=False,
            **options,
        )
        recipe = replace(Recipe.from_options(optimizer, tolerance, options), axis=axis)
        job, grid = Job(problem, recipe), recipe.grid(budget, activation, seed)
        lr = grid.lrs[0] or None  # its default, if none was given
        found = {}
        for curve in self.results.curves:
            if curve.job.id == job.id and curve.settings.get("optimizer.lr") == lr:
                rows = curve.table
                asked = rows[rows["budget"].isin(grid.budgets) & rows["seed"].isin(grid.seeds)]
                found[curve.settings["activation"]] = replace(curve, table=asked)
        return {name: found[name] for name in map(display_name, grid.activations)}

    def curve(self, problem: Problem, **options: Any) -> Curve:
        [curve] = self.curves(problem, **options).values()
        return curve

    def network(self, curve: Curve, budget: int) -> Network:
        """The seed that is best on validation data."""
        seed = best_row(curve, budget)["seed"]
        return self.results.network(curve=curve.id, budget=budget, seed=seed)

    def mse_history(self, curve: Curve, budget: int) -> pd.DataFrame:
        """By step, the median over seeds of `train` and `val` MSE. A stopped fit stays put."""
        seeds = curve.table.loc[curve.table["budget"] == budget, "seed"]
        histories = [self.results.history(curve=curve.id, budget=budget, seed=s) for s in seeds]
        errors = pd.concat([h.set_index("step") for h in histories], axis=1).sort_index().ffill()
        medians = {s: (errors[[f"{s}_rmse"]] ** 2).median(axis=1) for s in ("train", "val")}
        return pd.DataFrame(medians)

    def test(self, claim: str, measured: str, holds: Any) -> None:
        self.findings.append(Finding.test(claim, measured, bool(holds)))

    def tally(self, claim: str, measured: str, cases: list[bool], noun: str) -> None:
        """For a claim that may hold in some cases and fail in others."""
        if any(cases) and not all(cases):
            verdict = f"holds for {sum(cases)} of {len(cases)} {noun}s"
            self.findings.append(Finding(claim, measured, verdict))
        else:
            self.test(claim, measured, all(cases))

    def chart(self, name: str, caption: str, frames: list[Chart], **options: Any) -> None:
        self.figures.append(chart_plot(name, caption, frames, **options))

    def table(self, name: str, caption: str, rows: Any) -> None:
        self.tables.append(Table(name, caption, pd.DataFrame(rows)))


def best_row(curve: Curve, budget: int) -> pd.Series:
    rows = curve.best[curve.best["budget"] == budget]
    if rows.empty:
        raise UatError(
            f"Every {curve.settings['activation']} network of {size_text(budget, curve.axis)} "
            "diverged, so the study has no fit to show. Lower the learning rate."
        )
    return rows.iloc[0]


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


def settings_table(origins: dict[str, tuple[Any, str]]) -> Table:
    rows = [
        {"Setting": key, "Value": "default" if value is None else str(value), "From": origin}
        for key, (value, origin) in origins.items()
    ]
    caption = "The study's settings."
    if any(row["From"] == "assumed" for row in rows):
        caption += " Where its source is silent, a value is assumed."
    return Table(
        "study_settings", caption, pd.DataFrame(rows, columns=["Setting", "Value", "From"])
    )
