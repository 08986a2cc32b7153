"""Kinds of curve, ranked over several targets by the size that they take for an error.

This is the performance profile of Dolan and Moré, with size as the cost. A score is the area under
a profile, against 1 / ratio, so a miss adds nothing to it and needs no penalty.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from uat.jobs.ids import curve_id
from uat.results.answers import verdict_on
from uat.results.curves import Curve, Impossible, Settings, problem_key, settings_of, telling_keys
from uat.results.summaries import checked_errors, suitable_tolerances

_TIE = 2  # standard errors of the difference between two scores
_LEAST_LEAD = 0.01  # for a lone seed, whose luck is unknown
_COLUMNS = ["score", "worst_seed", "best_seed", "score_se", "size_ratio", "smallest", "missed"]

Entry = Curve | Impossible
Kind = tuple[tuple[str, Any], ...]  # the settings that tell it apart


@dataclass(frozen=True, eq=False)
class Ranking:
    """Kinds and targets are numbered by their place in `entries`.

    Args:
        entries: For each target, the curve of each kind.
        kinds: For each kind, the settings that tell it apart.
        cases: A row for each `target`, `error`, `kind` and `seed`, with the `size` that it took and
            its `ratio` to the smallest that any took. Both are infinite for a miss.
        unit: What a size counts: neurons or parameters.
        left_out: How many of the curves are not ranked.
    """

    entries: list[list[Entry]]
    kinds: list[Settings]
    cases: pd.DataFrame
    unit: str
    left_out: int

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each kind, best first, indexed by its number."""
        if self.cases.empty:
            return pd.DataFrame(columns=["rank", "activation", *_COLUMNS, "unit"])
        ratio = self.cases["ratio"]
        measures = {"score": 1 / ratio, "smallest": ratio == 1, "missed": ratio == np.inf}
        cases = self.cases.assign(**measures, log=np.log(ratio).replace(np.inf, np.nan))
        runs = cases.groupby(["kind", "target", "seed"])[[*measures, "log"]].mean()
        table = runs.groupby(["kind", "target"]).mean().groupby("kind").mean()
        scores = runs["score"].unstack()
        variances = (scores.var(axis=1) / scores.count(axis=1)).groupby("kind").sum(min_count=1)
        by_seed = scores.T.fillna(scores.mean(axis=1)).T.groupby("kind").mean()
        table = table.assign(
            worst_seed=by_seed.min(axis=1),
            best_seed=by_seed.max(axis=1),
            score_se=variances**0.5 / len(self.entries),
            size_ratio=np.exp(table["log"]),
        )
        table = pd.DataFrame(self.kinds).join(table[_COLUMNS]).assign(unit=self.unit)
        table = table.sort_values("score", ascending=False, kind="stable")
        table.insert(0, "rank", list(_ranks(table)))
        return table

    def profile(self, ratios: np.ndarray) -> pd.DataFrame:
        """For each kind, the share of cases that it meets within each of these ratios."""
        within = pd.DataFrame(self.cases["ratio"].to_numpy()[:, None] <= ratios, columns=ratios)
        by_target = within.groupby([self.cases["kind"], self.cases["target"]]).mean()
        return by_target.groupby("kind").mean()


def _ranks(table: pd.DataFrame) -> Iterator[int]:
    """A kind shares a rank if the first of that rank is not clearly ahead of it, or if its score
    reads the same as the one before."""
    scores, errors, first = table["score"].to_numpy(), table["score_se"].fillna(0).to_numpy(), 0
    for place, (score, error) in enumerate(zip(scores, errors, strict=True)):
        is_behind = scores[first] - score > max(_TIE * np.hypot(errors[first], error), _LEAST_LEAD)
        if is_behind and f"{score:.2f}" != f"{scores[place - 1]:.2f}":
            first = place
        yield first + 1


def rank(
    curves: Sequence[Curve],
    impossible: Mapping[tuple[str, float], Impossible] = {},
    *,
    metric: str | None = None,
    tolerances: Sequence[float] = (),
) -> Ranking:
    """Rank kinds of curve on the targets that all of them have finished.

    Args:
        curves: Any of a sweep's.
        impossible: Its `results.impossible`, each of which counts as a miss.
        metric: test_rmse or max_error. By default each curve's objective's.
        tolerances: The errors to meet. By default those that the sweep asked for, or else round
            ones for each target, from its scale down to the lowest that is met.
    """
    entries: dict[str, Entry] = {curve: it for (curve, _), it in impossible.items()}
    entries |= {curve.id: curve for curve in curves}
    targets, kinds = _crossed(_by_target(entries, metric))
    found = [[it for it in target if isinstance(it, Curve)] for target in targets]
    unit = "parameters" if any(map(_differ_in_price, found)) else "neurons"
    ranked: list[list[Entry]] = []
    parts = []
    for target in targets:
        if len(cases := _cases(target, unit, metric, tolerances)):
            parts.append(cases.assign(target=len(ranked)))
            ranked.append(target)
    cases = pd.concat(parts or [pd.DataFrame()], ignore_index=True)
    return Ranking(ranked, kinds, cases, unit, len(entries) - len(ranked) * len(kinds))


def _by_target(entries: dict[str, Entry], metric: str | None) -> list[dict[Kind, Entry]]:
    """Only a setting that varies on one target makes a kind: others may follow from the target."""
    groups: dict[Any, dict[str, Entry]] = defaultdict(dict)
    for curve, entry in entries.items():
        if isinstance(entry, Impossible):
            groups[problem_key(entry.settings, metric or "max_error")][curve] = entry
        elif not entry.pending and (entry.is_searched or (metric or entry.metric) != "max_error"):
            groups[problem_key(entry.settings, metric or entry.metric)][curve] = entry
    recipes = ([settings_of(it.settings, False) for it in g.values()] for g in groups.values())
    keys = dict.fromkeys(key for group in recipes for key in telling_keys(group))
    # Two versions of a user's activation share a name, and not a key.
    activations = {
        curve_id(job.id, activation, lr): activation
        for job in {entry.job for entry in entries.values()}
        for grid, *_ in job.requests()
        for activation, lr in product(grid.activations, grid.lrs)
    }
    return [
        {
            (("activation", activations[curve]), *((k, it.settings.get(k)) for k in keys)): it
            for curve, it in group.items()
        }
        for group in groups.values()
    ]


def _crossed(targets: list[dict[Kind, Entry]]) -> tuple[list[list[Entry]], list[Settings]]:
    """The largest block in which every kind has a curve on every target, and its kinds."""
    kinds = Counter(kind for target in targets for kind in target)
    choices = [[*target] for target in targets]
    choices += [[kind for kind in kinds if kinds[kind] >= n] for n in set(kinds.values())]
    blocks = [
        ([[target[kind] for kind in some] for target in targets if target.keys() >= {*some}], some)
        for some in choices
    ]
    block, chosen = max(
        (it for it in blocks if it[0]),
        key=lambda it: (len(it[1]) > 1, len(it[0]) > 1, len(it[0]) * len(it[1])),
        default=([], []),
    )
    return block, [
        {key: block[0][place].settings.get(key) for key, _ in kind}
        for place, kind in enumerate(chosen)
    ]


def _differ_in_price(curves: list[Curve]) -> bool:
    """Whether equal neurons may be unequal parameters, or the sweep counts parameters anyway."""
    shapes = {tuple(it.settings.get(key) for key in ("model", "depth", "layers")) for it in curves}
    sizes = {row for it in curves for row in zip(it.table.hidden, it.table.parameters, strict=True)}
    is_unequal = len(shapes) > 1 or len(sizes) > len(dict(sizes))
    return is_unequal or any(curve.unit == "parameters" for curve in curves)


def _cases(
    target: list[Entry], unit: str, metric: str | None, tolerances: Sequence[float]
) -> pd.DataFrame:
    """Of one target, at each error that some kind meets."""
    curves = {kind: it for kind, it in enumerate(target) if isinstance(it, Curve)}
    if not curves:
        return pd.DataFrame()
    metric = metric or next(iter(curves.values())).metric
    rows: list[tuple[int, float, int, float]] = []
    if ends := [min(curve.tolerances) for curve in curves.values() if curve.tolerances]:
        # Such a curve ends as soon as one seed passes, so the others have no size of their own.
        asked = {*tolerances} or {it for curve in curves.values() for it in curve.tolerances}
        errors, reach = [it for it in asked if it >= max(ends)], np.inf
        for (kind, curve), error in product(curves.items(), errors):
            best = verdict_on(curve, error, metric).choice
            rows.append((kind, error, 0, getattr(best, unit) if best else np.inf))
    else:
        # A kind that was tried at larger sizes than the others gains nothing by it.
        reach = min(curve.table[unit].max() for curve in curves.values())
        curves = {kind: _up_to(curve, unit, reach) for kind, curve in curves.items()}
        errors = [*{*tolerances}] or suitable_tolerances(list(curves.values()), metric)
        for kind, curve in curves.items():
            meets = checked_errors(curve, metric)[:, None] <= errors
            sizes = np.where(meets, curve.table[unit].to_numpy(float)[:, None], np.inf)
            for seed in np.unique(seeds := curve.table["seed"].to_numpy()):
                least = zip(errors, sizes[seeds == seed].min(axis=0), strict=True)
                rows += [(kind, error, seed, size) for error, size in least]
    rows += product({*range(len(target))} - {*curves}, errors, [0], [np.inf])  # the impossible
    cases = pd.DataFrame(rows, columns=["kind", "error", "seed", "size"]).astype({"size": float})
    smallest = cases.groupby("error")["size"].transform("min")
    return cases.assign(ratio=cases["size"] / smallest)[(smallest <= reach) & (smallest < np.inf)]


def _up_to(curve: Curve, unit: str, reach: float) -> Curve:
    """As far as its first budget that takes this size, since sizes seldom match exactly."""
    rows = curve.table
    return replace(curve, table=rows[rows["budget"] <= rows["budget"][rows[unit] >= reach].min()])
