"""`best` under cross-validation. A few pruning descents, each under its own prior, are followed
in every fold, and at each size the error pooled over the folds chooses one. No fit sees the rows
that its fold holds out.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from uat.core.grid import Key
from uat.core.objectives import MSE
from uat.jobs.job import Job
from uat.jobs.trained import Trained
from uat.models.activations import traits
from uat.models.params import Hidden, layers_of, params_of
from uat.problems.problem import Samples
from uat.search.base import (
    Candidate,
    FitRequest,
    Fork,
    Ledger,
    Search,
    Shared,
    best_fitting,
    finished_parts,
    out_of_fold,
    together,
    training_residuals,
)
from uat.search.descent import prune
from uat.search.race import Race
from uat.search.shapes import roomy
from uat.search.stairs import has_stairs, staircase
from uat.search.starts import starts_for
from uat.search.teacher import ExactTeacher, Teacher, exact_teacher
from uat.search.tuning import TUNING
from uat.solvers.levenberg import BayesianRidge, Downhill, LevenbergMarquardt, Prior
from uat.solvers.settings import SearchFit


class _Plan(NamedTuple):
    method: str
    strength: float  # of the ridge
    is_learnt: bool = False
    is_sparse: bool = False
    synthetic_weight: float = 0  # of all synthetic rows, against all real ones
    reach: float = 0  # of the synthetic rows
    saved_tries: int = 1  # descents for the network that is saved, of which it is the best fitting
    is_exact: bool = False  # its synthetic rows are good to many digits, which take longer to fit


class _Rows(NamedTuple):
    weights: np.ndarray  # 0 for held-out rows, so that all parts share a compiled program
    synthetic: Samples | None


# A learnt ridge suits rows with little noise. Synthetic rows that count for little only stop wild
# swings, and those that count for much hand over the teacher's whole function. A sparse prior has
# many minima, and under it the one that fits best also predicts best.
_PLANS = (
    _Plan("evidence", 1.0, is_learnt=True),
    _Plan("guided", 2.0, is_sparse=True, synthetic_weight=0.03, reach=2, saved_tries=6),
    _Plan("taught", 0.3, synthetic_weight=4, reach=0.7),
)
_EXACT_PLANS = (_PLANS[0], _Plan("kriging", 0.03, synthetic_weight=8, is_exact=True))
_EXACT_CHORDS, _EXACT_STEPS = 8, 2  # the latter is a factor on those of a descent


def cross_validated(job: Job, first: Key, budgets: Sequence[int], ledger: Ledger) -> Search[None]:
    """One curve and seed."""
    if has_stairs(job, first.activation):
        for key in filter(ledger.wants, (first._replace(budget=it) for it in budgets)):
            ledger.add([finished_parts(job, key, [staircase(it, key) for it in job.parts])])
        return
    can_drop = starts_for(job, first).can_drop

    def top_of(key: Key) -> int:
        width = job.recipe.width_of(job.shapes.hidden(key.budget))
        top = 1 << (width - 1).bit_length()
        shared = next((it for it in TUNING.shared_tops if it >= top), top)
        is_cheap = job.shapes.parameters(job.recipe.equal_layers(shared)) <= TUNING.few_parameters
        return (shared if is_cheap else top) if can_drop else width

    for top, block in groupby((first._replace(budget=it) for it in budgets), top_of):
        if keys := list(filter(ledger.wants, block)):
            parts = yield from together([descents_of(it, keys[0], top) for it in job.parts])
            yield from _sizes(job, keys, list(zip(*parts, strict=True)), ledger)


def _sizes(
    job: Job, keys: list[Key], plans: Sequence[Sequence["FoldDescent"]], ledger: Ledger
) -> Search[None]:
    """Side by side, and stored in order."""
    left: dict[Key, Shared[Trained]] = {
        key: Shared(_chosen(job, key, plans), (key.budget,), lambda: bool(left)) for key in keys
    }
    yield Fork([], list(left.values()))
    for key in filter(ledger.wants, keys):
        ledger.add((yield from together([left[key]])))
    left.clear()


def _chosen(job: Job, key: Key, plans: Sequence[Sequence["FoldDescent"]]) -> Search[Trained]:
    """Each plan has a descent for each of the job's parts."""

    def score(way: Sequence[Candidate]) -> float:
        return job.scorer.error_of(out_of_fold(job, key, way))

    *folds, whole = min(plans, key=lambda parts: score([it.within(key) for it in parts]))
    settled, raced = yield from together([whole.settled(key), _raced(job, key)])
    way = [*(it.within(key) for it in folds), settled]
    # Rows with little noise call for the search that functions get. That is expensive, so the
    # folds run it only if it does well on all rows.
    if job.recipe.objective != MSE or _gcv_error(job, key, raced) < TUNING.promising * score(way):
        raced_folds = yield from together([_raced(it, key) for it in job.parts[:-1]])
        way = min(way, [*raced_folds, raced], key=score)
    return finished_parts(job, key, way)


def _raced(job: Job, key: Key) -> Search[Candidate]:
    """The winner on the rows that it trains on."""
    rng, race = np.random.default_rng([key.seed, key.budget]), Race.at(job, key, key.budget)
    found = (yield from race.finalists(starts_for(job, key), key.budget, None, None, rng))[:2]
    return best_fitting(job, key, found + (yield from race.fitter.finish(found, race.steps)))


def _gcv_error(job: Job, key: Key, candidate: Candidate) -> float:
    """Its error on new rows, by generalised cross-validation."""
    residuals = training_residuals(job, key, candidate)
    freedom = 1 - job.shapes.parameters(candidate.hidden) / residuals.size
    return job.scorer.error_of(residuals) / max(freedom, TUNING.least_freedom)


def descents_of(part: Job, least: Key, top: int) -> Search[list["FoldDescent"]]:
    """From above the width `top`, down to the budget of `least`. All parts draw the same starts."""
    assert part.data.folds
    is_seen = part.data.folds.of_row != part.fold
    seen = Samples(*(it[is_seen] for it in part.loss.scaled(part.data.folds.rows)))
    rng = np.random.default_rng([least.seed, top])
    teacher: Teacher | ExactTeacher | None = None
    if len(is_seen) > TUNING.most_teacher_rows:
        plans, count = [_PLANS[0]], 0
    elif part.problem.called_on:
        plans, count, teacher = [*_EXACT_PLANS], TUNING.most_synthetic, exact_teacher(part)
    else:
        plans, teacher = [*_PLANS], Teacher(seen, rng)
        count = min(TUNING.synthetic_per_row * len(is_seen), TUNING.most_synthetic)
    plans *= math.ceil(part.recipe.effort)
    counts = [count, TUNING.settling_synthetic * count] if part.fold is None else [count]

    def rows(plan: _Plan, count: int) -> _Rows:
        if not (teacher and plan.synthetic_weight):
            return _Rows(is_seen.astype(float), None)
        weights = np.r_[is_seen, np.full(count, plan.synthetic_weight * len(seen.x) / count)]
        return _Rows(weights, teacher.synthetic_rows(count, plan.reach, rng))

    descents = [FoldDescent(part, least, plan, [rows(plan, it) for it in counts]) for plan in plans]
    teacher = None  # its matrices would stay for as long as the descents run
    streams = zip(descents, rng.spawn(len(descents)), strict=True)
    yield from together([it.descend(top, stream) for it, stream in streams])
    return descents


class FoldDescent:
    """It descends on the first of its `rows`, and settles on the last."""

    def __init__(self, part: Job, least: Key, plan: _Plan, rows: Sequence[_Rows]) -> None:
        self._job, self._least, self._plan, self._rows = part, least, plan, rows
        self._starts = starts_for(part, least)
        self._tries: list[list[Candidate]] = []

    def descend(self, top: int, rng: Generator) -> Search[None]:
        tries = self._plan.saved_tries if self._job.fold is None else 1
        self._tries = yield from together([self._try(top, it) for it in rng.spawn(tries)])

    def within(self, key: Key) -> Candidate:
        """The largest that the budget holds. A width is filled with silent neurons."""
        job = self._job
        each = [
            next(it for it in found if job.shapes.budget_of(it.hidden) <= key.budget)
            for found in self._tries
        ]
        method, hidden, fit, _ = best_fitting(job, key, each)
        if job.recipe.axis == "width" and hidden != (full := job.shapes.hidden(key.budget)):
            params = self._starts.widened(fit.params, hidden, full)
            return Candidate(method, full, fit._replace(params=params))
        return Candidate(method, hidden, fit)

    def settled(self, key: Key) -> Search[Candidate]:
        """That network, with the steps that are too expensive for every fold and plan."""
        network = self.within(key)
        last = yield from self._fitted(network, self._rows[-1], TUNING.settling_steps)
        return network.continued(last.fit)

    def _try(self, top: int, rng: Generator) -> Search[list[Candidate]]:
        recipe, starts, rows = self._job.recipe, self._starts, self._rows[0]
        times = _EXACT_STEPS if self._plan.is_exact else 1

        def refit(last: Candidate, smaller: Candidate, extra: int) -> Search[Candidate]:
            return self._fitted(starts.dropped(smaller, 0), rows, times * TUNING.fold_drop_steps)

        start = self._start(recipe.equal_layers(roomy(top) if starts.can_drop else top), rng)
        steps = times * (TUNING.head_steps if starts.can_drop else TUNING.lone_steps)
        head, least = (yield from self._fitted(start, rows, steps, True)), self._least.budget
        return (yield from prune(starts, head, least, lambda it: recipe.width_of(it) > top, refit))

    def _fitted(
        self, start: Candidate, rows: _Rows, steps: int, is_fresh: bool = False
    ) -> Search[Candidate]:
        plan, steps = self._plan, min(steps, self._job.recipe.optimizer.steps)
        is_rough = rows.synthetic is not None
        solver = LevenbergMarquardt(BayesianRidge(), Downhill(stops=False), is_rough=is_rough)
        if plan.is_exact:
            solver = replace(solver, chords=_EXACT_CHORDS, is_rough=False)
        method = SearchFit(TUNING.planned_steps, with_solver=solver)
        request = FitRequest(self._least, start.hidden, start.params, method, MSE, steps)
        prior = Prior(plan.strength, plan.is_learnt, plan.is_sparse, is_fresh)
        request = request._replace(more_rows=rows.synthetic, extras=prior, weights=rows.weights)
        [fit] = yield [request]
        return Candidate(plan.method, start.hidden, fit)

    def _start(self, hidden: Hidden, rng: Generator) -> Candidate:
        """The model's own, but with several inputs an MLP's first layer is Gaussian."""
        job, activation = self._job, self._least.activation
        model, inputs = job.recipe.model, job.problem.inputs
        start = model.start(job.shapes.sizes(hidden), activation, job.data.extent, rng)
        if model.is_mlp and inputs > 1 and traits(activation).layout == "ridges":
            (kernel, bias, *own), *rest = layers_of(start)
            kernel = rng.normal(0, TUNING.table_slope / math.sqrt(inputs), kernel.shape)
            start = params_of([(kernel, rng.normal(size=bias.shape), *own), *rest])
        return Candidate.start("restart", hidden, start)
