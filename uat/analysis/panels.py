"""Curves grouped by the problem that they solve, with short names for both."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from textwrap import shorten
from typing import Any

import pandas as pd

from uat.analysis.wording import count, error_name, number, size_text
from uat.models.catalogue import DEFAULT_MODEL
from uat.models.datasheet import Errors
from uat.problems.costly import CALLS_KEY
from uat.problems.formulas.formula import PARAMS
from uat.problems.problem import Problem
from uat.problems.settings import REGION_KEY, ROWS_KEY
from uat.results.curves import (
    Curve,
    Settings,
    distinct,
    lead_key,
    problem_key,
    settings_of,
    telling_keys,
)
from uat.results.store import StoredJob
from uat.results.summaries import (
    VALIDATION,
    Choice,
    lowest,
    neurons_to_tolerance,
    suitable_tolerances,
)

# Views draw this many and say so. The CSV files hold all.
MOST_PANELS = 12  # four rows of three fill a page
MOST_CURVES = 28  # seven colours by four dashes
_MOST_NAMED_INPUTS = 3  # more are counted, so that a title stays short
_LONGEST_FORMULA = 160  # letters: two lines

_SELF_EXPLAINING = ("model", "optimizer", "target", "dataset", "target.expr")
_NAMES = {"dataset.seed": "data seed", "data_hash": "data", "axis": "by"}
_SHAPE = ("axis", "depth", "layers", "model")  # settings that decide what a budget buys


@dataclass(frozen=True)
class Level:
    """A size that all of some curves reach."""

    unit: str  # neurons or parameters
    most: int

    def __str__(self) -> str:
        return f"at most {size_text(self.most, self.unit)}"

    def cut(self, curve: Curve) -> Curve:
        """Its table is empty if even its smallest network is larger."""
        rows = curve.table
        return replace(curve, table=rows[sizes_of(curve, rows, self.unit) <= self.most])


def sizes_of(curve: Curve, rows: pd.DataFrame, unit: str) -> pd.Series:
    """What these rows of a curve were allowed, or in another unit than its own what they took."""
    return rows["budget" if unit == curve.axis else unit]


def common_level(curves: Sequence[Curve]) -> Level | None:
    """None if the curves are of one shape, so that equal budgets are equal sizes."""
    if len(set(map(_shape, curves))) < 2:
        return None
    unit = "neurons" if all(curve.axis == "neurons" for curve in curves) else "parameters"
    return Level(unit, min(int(sizes_of(curve, curve.table, unit).max()) for curve in curves))


def _shape(curve: Curve) -> frozenset[tuple[str, object]]:
    return frozenset(it for it in curve.settings.items() if it[0].partition(".")[0] in _SHAPE)


@dataclass(frozen=True, eq=False)
class Panel:
    """Curves whose errors can be compared: one problem, one metric."""

    title: str
    metric: str
    curves: list[Curve]
    labels: list[str]

    @property
    def problem(self) -> Problem:
        return self.curves[0].problem

    @property
    def error_name(self) -> str:
        return error_name(self.curves[0].settings, self.metric)

    @property
    def measured_name(self) -> str:
        """A max error is that of the whole domain or table, and no test set's."""
        is_everywhere = self._column == "max_error"
        return self.error_name if is_everywhere else f"test {self.error_name}"

    @property
    def _column(self) -> str:
        """The field of `Errors` that holds what the curves report."""
        is_of_test_rows = self.curves[0].settings.get(ROWS_KEY) == "test"
        return "test_max_error" if self.metric == "max_error" and is_of_test_rows else self.metric

    @property
    def objective(self) -> str:
        """What a fair rival minimises."""
        is_minimax = any(curve.metric == self.metric == "max_error" for curve in self.curves)
        return "max" if is_minimax else "mse"

    @property
    def asked_tolerances(self) -> list[float]:
        return sorted({tolerance for curve in self.curves for tolerance in curve.tolerances})

    @cached_property
    def tolerances(self) -> list[float]:
        """Those to report on, from loose to tight. A search ended at one that was asked for."""
        asked = self.asked_tolerances
        usual = suitable_tolerances(self.curves, self.metric)
        return sorted({*asked, *(it for it in usual if it > min(asked, default=0))}, reverse=True)

    @cached_property
    def _lows(self) -> list[tuple[str, Curve, Choice]]:
        """Each curve's best network at equal size, the best first."""
        lows = [(*pair, lowest(pair[1], self.metric)) for pair in self.levelled.labelled()]
        alive = [(name, curve, low) for name, curve, low in lows if low]
        return sorted(alive, key=lambda it: self._validation(*it[1:]))

    @property
    def leader(self) -> tuple[str, Curve, Choice] | None:
        """The best network at equal size, with its curve. None if all diverged."""
        return next(iter(self._lows), None)

    @cached_property
    def best_first(self) -> list[Curve]:
        """By the size that meets the tolerance, if one was asked for, and then as the `leader`."""
        places = {curve.id: place for place, (_, curve, _) in enumerate(self._lows)}

        def merit(curve: Curve) -> tuple[float, ...]:
            met = (neurons_to_tolerance(curve, t, self.metric).best for t in self.asked_tolerances)
            sizes = (getattr(it, n, math.inf) for it in met for n in (self.unit, "parameters"))
            return *sizes, places.get(curve.id, math.inf)

        return sorted(self.curves, key=merit)

    def _validation(self, curve: Curve, choice: Choice) -> float:
        """Curves that were chosen by unlike residuals are compared by their errors."""
        if curve.fits_values:
            return choice.score
        return curve.row(choice.budget, choice.seed)[VALIDATION[self.metric]]

    @property
    def has_baselines(self) -> bool:
        """Classical fits are to values, and no rivals of networks that solve another problem."""
        return all(curve.fits_values for curve in self.curves)

    @property
    def unit(self) -> str:
        """What answers count, and errors are drawn against."""
        return "parameters" if all(c.unit == "parameters" for c in self.curves) else "neurons"

    @cached_property
    def level(self) -> Level | None:
        return common_level(self.curves)

    @cached_property
    def levelled(self) -> "Panel":
        """The part in which curves may be ranked: as far as a size that all of them reach."""
        if not self.level:
            return self
        cut = zip(self.labels, map(self.level.cut, self.curves), strict=True)
        labels, curves = zip(*(pair for pair in cut if len(pair[1].table)), strict=True)
        return replace(self, curves=list(curves), labels=list(labels))

    def errors(self, errors: Errors) -> tuple[float, float]:
        """The validation and test error in this panel's metric."""
        return getattr(errors, VALIDATION[self.metric]), getattr(errors, self._column)

    def labelled(self) -> list[tuple[str, Curve]]:
        return list(zip(self.labels, self.curves, strict=True))


def panels_of(curves: Sequence[Curve], metric: str | None = None) -> list[Panel]:
    """`metric` defaults to each curve's own objective."""
    groups: dict[Any, list[Curve]] = defaultdict(list)
    for curve in curves:
        groups[problem_key(curve.settings, metric or curve.metric)].append(curve)
    problem_keys = telling_keys([settings_of(it[0].settings, True) for it in groups.values()])
    hidden = ("error",) if metric else ("error", "objective")  # the name of its error says these
    recipes = (settings_of(curve.settings, False) for curve in curves if not curve.name)
    recipe_keys = telling_keys([{k: it[k] for k in it if k not in hidden} for it in recipes])
    return [
        Panel(problem_title(group[0].job, problem_keys), error, group, _labels(group, recipe_keys))
        for (*_, error), group in groups.items()
    ]


def first_panels(panels: list[Panel]) -> tuple[list[Panel], str]:
    """As much as a view has room for, and a sentence on the rest if there is any."""
    shown = list(map(_fewer_curves, panels[:MOST_PANELS]))
    total, kept = (sum(len(panel.curves) for panel in some) for some in (panels, shown))
    return shown, f"Showing {kept} of {count(total, 'curve')}." if kept < total else ""


def _fewer_curves(panel: Panel) -> Panel:
    """Each activation's best curve, then each one's second best, and so on."""
    if len(panel.curves) <= MOST_CURVES:
        return panel
    leads = pd.Series({panel.curves.index(it): lead_name(it) for it in panel.best_first})
    kept = sorted(leads.groupby(leads).cumcount().nsmallest(MOST_CURVES).index)
    curves, labels = [panel.curves[i] for i in kept], [panel.labels[i] for i in kept]
    return Panel(panel.title, panel.metric, curves, labels)


def lead_name(curve: Curve) -> str:
    return curve.settings[lead_key(curve.settings)]


def label_of(settings: Settings, keys: list[str]) -> str:
    lead = lead_key(settings)
    if settings["model"] != DEFAULT_MODEL and "model" not in keys:
        keys = ["model", *keys]
    return ", ".join([settings[lead], *_settings(settings, [key for key in keys if key != lead])])


def _labels(curves: list[Curve], keys: list[str]) -> list[str]:
    labels = [curve.name or label_of(curve.settings, keys) for curve in curves]
    return distinct(labels, [curve.id for curve in curves])


def function_name(settings: Settings) -> str:
    name, formula = settings["target"], settings.get("target.expr")
    if formula is None or name == formula:
        return name
    return formula if name == "formula" else name.replace("_", " ")


def with_formula(title: str, settings: Settings) -> str:
    """A preset's title names it, and does not say what it is."""
    name, formula = function_name(settings), settings.get("target.expr")
    if formula is None or formula in title:
        return title
    return title.replace(name, f"{name}: {shorten(formula, _LONGEST_FORMULA, placeholder=' …')}", 1)


def ranges_of(job: StoredJob) -> list[str]:
    return [f"[{number(low, 6)}, {number(high, 6)}]" for low, high in job.description["domain"]]


def problem_title(job: StoredJob, keys: Sequence[str] = (), domain: str = "", but: str = "") -> str:
    """`keys` are further settings to name. A formula's constants are named, all `but` one."""
    about, settings = job.description, job.settings
    keys = list(dict.fromkeys([*(key for key in settings if key.startswith(PARAMS)), *keys]))
    if about["domain"]:
        ranges = ranges_of(job)
        cube = len(ranges) > 2 and len(set(ranges)) == 1
        domain = domain or (f"{ranges[0]} in {len(ranges)} inputs" if cube else " × ".join(ranges))
        title = f"{function_name(settings)} on {domain}"
        said = {"target", "target.domain", *["target.expr"] * (settings["target"] == "formula")}
        if region := settings.get(REGION_KEY):
            title, said = f"{title} where {region}", {*said, REGION_KEY}
    elif CALLS_KEY in settings:
        title, said = settings["target"], {"target"}
    else:
        inputs = about["input_names"]
        sources = (
            ", ".join(inputs) if len(inputs) <= _MOST_NAMED_INPUTS else count(len(inputs), "input")
        )
        title = f"{', '.join(about['output_names'])} from {sources}"
        said = {"target", "dataset.x", "dataset.y"}
    return ", ".join(
        [title, *_settings(settings, [key for key in keys if key not in {*said, but}])]
    )


def _settings(settings: Settings, keys: list[str]) -> list[str]:
    """optimizer=adam reads "adam", and optimizer.lr=0.01 reads "lr 0.01"."""
    words = []
    for key in keys:
        if (value := settings.get(key)) is None:
            continue
        text = number(value, 6) if isinstance(value, float) else str(value)
        sign = " = " if key.startswith(PARAMS) else " "
        words.append(text if key in _SELF_EXPLAINING else setting_name(key) + sign + text)
    return words


def setting_name(key: str) -> str:
    if key.startswith(PARAMS):
        return key.removeprefix(PARAMS)
    return _NAMES.get(key, key.rpartition(".")[2]).replace("_", " ")
