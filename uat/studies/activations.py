"""Which activation is best, and does Adam agree?

Each is ranked twice by the parameters that it takes for an error: under `best`, which shows what
a network can do, and under Adam, which shows what plain training finds.
"""

from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import pandas as pd

from uat.analysis.charts import Chart, Line
from uat.analysis.ranking import ranking_table
from uat.core.checks import UatError, positive, whole
from uat.models.activations import BUILT_IN
from uat.problems.build import problem_from_python
from uat.problems.settings import MAX_POINTS
from uat.results.curves import Curve
from uat.results.ranking import Ranking, rank
from uat.solvers.settings import MAX_STEPS
from uat.studies.lab import Lab
from uat.studies.study import check_axes, each
from uat.views.charts import chart_plot
from uat.views.figures import line_style
from uat.views.ranking_figure import ranking_figure

# Presets, and formulas on [-1, 1].
_TARGETS = {
    "smooth": ["runge", "reciprocal", "exp(sin(2*x))/2"],
    "kinked": ["three_lines", "abs(sin(3*x-1))", "sqrt(abs(x-0.2))"],
    "oscillating": ["irregular", "sin(8*x^2)/2", "exp(-x^2)*cos(9*x+1)"],
    "two inputs": ["ripple_2d", "exp(sin(pi*x)+y^2)/3", "sqrt(x^2+y^2)"],
}
_AGREES = 0.8  # Kendall's tau, at which nine pairs in ten are in the same order


@dataclass
class Adam:
    seed: list[int] = field(default_factory=lambda: [0, 1])
    steps: int = 2000
    lr: float = 0.03


@dataclass
class Config:
    activation: list[str] = field(default_factory=lambda: sorted(BUILT_IN))
    targets: list[str] = field(default_factory=lambda: [*chain(*_TARGETS.values())])
    width: list[int] = field(default_factory=lambda: list(range(1, 9)))
    errors: list[float] = field(default_factory=lambda: [0.1, 0.03, 0.01, 0.003, 0.001])
    points: int = 256
    effort: float = 0.4
    adam: Adam = field(default_factory=Adam)

    def __post_init__(self) -> None:
        check_axes(activation=self.activation, width=self.width, seed=self.adam.seed)
        if len({*self.activation}) < 2:
            raise UatError(f"activation={self.activation} leaves nothing to rank: give several.")
        self.targets = each("targets", self.targets, lambda _, target: target)
        self.errors = each("errors", self.errors, positive)
        whole("points", self.points, 2, MAX_POINTS)
        whole("adam.steps", self.adam.steps, 1, MAX_STEPS)
        positive("adam.lr", self.adam.lr)
        positive("effort", self.effort)


def run(lab: Lab, config: Config) -> None:
    problems = {it: problem_from_python(it, points=config.points) for it in config.targets}
    recipes: dict[str, dict[str, Any]] = {
        "best": {"effort": config.effort},
        "Adam": {"optimizer": "adam", "schedule": "cosine", **vars(config.adam)},
    }

    def ranked(curves: dict[str, list[Curve]], targets: list[str]) -> Ranking:
        some = [replace(it, name="") for target in targets for it in curves.get(target, ())]
        return rank(some, tolerances=config.errors)

    tables, by_group = {}, {}
    for name, recipe in recipes.items():
        axes = {"activation": config.activation, "width": config.width} | recipe
        curves = {
            target: [*lab.curves(problem, label=f"{{activation}}, {name}", **axes).values()]
            for target, problem in problems.items()
        }
        plot = ranking_figure(ranking := ranked(curves, config.targets))
        caption = f"Under {name}. {plot.caption}"
        lab.figures.append(replace(plot, name=f"ranking_{name.lower()}", caption=caption))
        table = ranking_table(ranking)
        lab.table(f"scores_{name.lower()}", f"Under {name}. {table.caption}", table.numbers)
        tables[name] = ranking.table.set_index("activation")
        for group, targets in _TARGETS.items():
            if len(rows := ranked(curves, targets).table):
                by_group[f"{group}, {name}"] = rows.set_index("activation")["score"].round(2)
    _judge(lab, *tables.values())
    _draw(lab, tables, ranking.unit, config)
    if by_group:
        rows = pd.DataFrame(by_group).reindex(tables["best"].index).reset_index()
        lab.table("scores_by_target", "Scores on each kind of target.", rows)


def _judge(lab: Lab, best: pd.DataFrame, adam: pd.DataFrame) -> None:
    tau = best["score"].corr(adam["score"], "kendall")
    falls = (adam["rank"] - best["rank"]).sort_values(kind="stable")
    moves = (f"{it} from {best['rank'][it]} to {adam['rank'][it]}" for it in falls.index[[0, -1]])
    lab.test(
        "Adam ranks the activations as their best networks do.",
        f"Kendall's tau between the scores is {tau:.2f}, and {_AGREES} would count as agreeing. "
        f"The largest moves in rank under Adam: {' and '.join(moves)}.",
        tau >= _AGREES,
    )
    first, found = (it.index[it["rank"] == 1] for it in (best, adam))
    lab.test(
        "The activation that can do most is the one with which Adam does most.",
        f"First under best: {', '.join(first)}. First under Adam: {', '.join(found)}.",
        {*first} & {*found},
    )


def _draw(lab: Lab, tables: dict[str, pd.DataFrame], unit: str, config: Config) -> None:
    order, lines = tables["best"].index, []
    for index, (name, table) in enumerate(tables.items()):
        look, rows = line_style(index) | {"clip_on": False}, table.loc[order]
        for place, ends in enumerate(rows[["worst_seed", "best_seed"]].to_numpy()):
            lines.append(Line(f"_{name}, seeds", ends, [place] * 2, look | {"marker": ""}))
        lines.append(
            Line(f"found by {name}", rows["score"], range(len(order)), look | {"linestyle": "none"})
        )
    title = f"Activations on {len(config.targets)} targets"
    axis = f"Score (1: always the fewest {unit})"
    caption = (
        f"The fewest {unit} that any activation took for a test RMSE, over those that this one "
        f"took, averaged over the targets and {len(config.errors)} errors with a miss as 0. Each "
        f"optimizer is scored by itself, with up to {max(config.width)} neurons. Bars span seeds."
    )
    chart = Chart(title, lines, axis, "", x_span=[0, 1], y_labels=[*order])
    lab.figures.insert(0, plot := chart_plot("activations", caption, [chart]))
    if legend := plot.figure.axes[0].get_legend():  # among the dots, its keys would pass for more
        legend.set(loc="lower right", frame_on=True)
