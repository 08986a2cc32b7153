"""Problems that differ in one number, such as dataset.noise, as one experiment."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from uat.analysis.answers import neurons_needed
from uat.analysis.panels import Panel, problem_title, ranges_of, setting_name
from uat.analysis.wording import number
from uat.problems.formulas.formula import PARAMS
from uat.problems.problem import even_picks
from uat.results.answers import verdict_on
from uat.results.curves import Curve, Settings, settings_of, telling_keys
from uat.results.summaries import neurons_to_tolerance

_MOST_TOLERANCES = 3  # more lines for each curve would crowd the figure
# A formula's constant may set these: an end of the domain, or the number of inputs.
_FOLLOWERS = ("target.domain", "dataset.points")


@dataclass(frozen=True, eq=False)
class Family:
    title: str
    key: str
    members: dict[float, Panel]  # by the key's rising value

    @property
    def name(self) -> str:
        return setting_name(self.key)

    @property
    def first(self) -> Panel:
        return next(iter(self.members.values()))

    def where(self, value: float) -> str:
        return f"{self.name} = {number(value, 6)}"

    @cached_property
    def overlay(self) -> Panel:
        """All of its curves, to be drawn in one panel."""
        is_alone = len({name for panel in self.members.values() for name in panel.labels}) == 1
        named = {
            self.where(value) if is_alone else f"{name}, {self.where(value)}": curve
            for value, panel in self.members.items()
            for name, curve in panel.labelled()
        }
        title = f"{self.title}, {self.first.labels[0]}" if is_alone else self.title
        return Panel(title, self.first.metric, list(named.values()), list(named))

    @cached_property
    def tolerances(self) -> list[float]:
        """From loose to tight: a few that half of the members meet, and those that were asked
        for or else the tightest that all meet."""
        panels, asked = list(self.members.values()), self.overlay.asked_tolerances
        pool = sorted({it for panel in panels for it in panel.tolerances}, reverse=True)
        pool = [it for it in pool if it > min(asked, default=0)]
        met = [it for it in pool if 2 * sum(_meets(panel, it) for panel in panels) >= len(panels)]
        decades = [it for it in met if f"{it:e}".startswith("1.0")]
        usual = decades if asked or len(decades) > 1 else met or pool[:1]
        picks = [usual[i] for i in even_picks(len(usual), _MOST_TOLERANCES - bool(asked))]
        common = [it for it in usual if all(_meets(panel, it) for panel in panels)]
        return sorted({*picks, *(asked or common[-1:])}, reverse=True)

    @cached_property
    def sizes(self) -> pd.DataFrame:
        """A row for each curve, tolerance and value. Sizes are empty where it is not reached."""
        rows = [
            {"label": name, "tolerance": tolerance, self.key: value}
            | _outcome(curve, tolerance, panel.metric)
            for tolerance in self.tolerances
            for value, panel in self.members.items()
            for name, curve in panel.labelled()
        ]
        return pd.DataFrame(rows).astype(dict.fromkeys(["neurons", "parameters", "needs"], "Int64"))


def _meets(panel: Panel, tolerance: float) -> bool:
    return any(neurons_to_tolerance(it, tolerance, panel.metric).best for it in panel.curves)


def _outcome(curve: Curve, tolerance: float, metric: str) -> dict[str, Any]:
    verdict = verdict_on(curve, tolerance, metric)
    best = verdict.choice
    return {
        "verdict": verdict.outcome,
        **{size: best and getattr(best, size) for size in ("neurons", "parameters", "hidden")},
        "error": best and best.test_error,
        "needs": (metric == "max_error" and neurons_needed(curve, tolerance)) or None,
    }


def experiments_of(panels: Sequence[Panel]) -> list[Family | Panel]:
    """The families along the number that has most values, and the panels that are in none."""
    problems = {panel: settings_of(panel.curves[0].settings, True) for panel in panels}
    values = defaultdict(set)
    for settings in problems.values():
        for key, value in settings.items():
            if type(value) in (int, float):
                values[key].add(value)
    groupings = [(key, _along(key, problems)) for key in values if len(values[key]) > 1]
    if not groupings:
        return list(panels)
    key, groups = min(groupings, key=lambda grouping: len(grouping[1]))
    keys = telling_keys([_shared([problems[panel] for panel in group]) for group in groups])
    return [_family(key, group, keys) if len(group) > 1 else group[0] for group in groups]


def _along(key: str, problems: dict[Panel, Settings]) -> list[list[Panel]]:
    """Groups in which nothing but `key`, and what follows from it, differs."""
    for followers in (_FOLLOWERS * key.startswith(PARAMS), ()):
        groups = defaultdict(list)
        for panel, settings in problems.items():
            ignored = (key, "data_hash", *followers)
            rest = frozenset(it for it in settings.items() if it[0] not in ignored)
            has_key = settings.get(key) is not None
            groups[(rest, panel.error_name) if has_key else panel].append(panel)
        if all(len({problems[it].get(key) for it in g}) == len(g) for g in groups.values()):
            return list(groups.values())
    return [[panel] for panel in problems]


def _shared(problems: list[Settings]) -> Settings:
    return {k: v for k, v in problems[0].items() if all(it.get(k) == v for it in problems)}


def _family(key: str, panels: list[Panel], keys: list[str]) -> Family:
    jobs, domain = [panel.curves[0].job for panel in panels], ""
    if not jobs[0].is_table and len({tuple(ranges_of(job)) for job in jobs}) > 1:
        ranges = {it for job in jobs for it in ranges_of(job)}
        domain = f"{ranges.pop()} in each input" if len(ranges) == 1 else "several domains"
    keys = [it for it in keys if it in _shared([job.settings for job in jobs])]
    members = {job.settings[key]: panel for job, panel in zip(jobs, panels, strict=True)}
    return Family(problem_title(jobs[0], keys, domain, key), key, dict(sorted(members.items())))
