"""Pruning: down from a roomy network, a neuron at a time. With room to spare a fit finds the
target's structure, and the smaller networks keep it."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from uat.core.grid import Key
from uat.models.params import Hidden
from uat.search.base import Candidate, Search, together
from uat.search.race import Race
from uat.search.shapes import roomy
from uat.search.starts import Starts
from uat.search.tuning import TUNING
from uat.solvers.base import STEP_LIMIT


def prune(
    starts: Starts,
    head: Candidate,
    least: int,
    is_roomy: Callable[[Hidden], bool],
    refit: Callable[[Candidate, Candidate, int], Search[Candidate]],
    goes_on: Callable[[Candidate], bool] = lambda it: True,
) -> Search[list[Candidate]]:
    """The networks from `head` down to the budget `least`. A wide one loses some extra neurons at
    once. `refit(last, without_those, extra)` then drops one more, and fits what is left."""
    found = [head]
    while goes_on(last := found[-1]) and starts.job.shapes.budget_of(last.hidden) > least:
        stride, smaller = TUNING.roomy_stride if is_roomy(last.hidden) else TUNING.stride, last
        for _ in range(extra := sum(last.hidden) // stride):
            smaller = starts.dropped(smaller, 0)
        found.append((yield from refit(last, smaller, extra)))
    return found


def descend(
    key: Key, starts: Starts, block: range, below: Search[Candidate | None]
) -> Search[list[Candidate]]:
    """The networks of a few descents through a block of the ladder. Cheap ones wait for nothing.
    An expensive one runs only if the network `below` the block has not found the target's
    structure. In the place of a deep one, one cold start may be fitted at length."""
    if not starts.can_drop:
        return []
    job = starts.job
    recipe, budget_of, spread = job.recipe, job.shapes.budget_of, job.loss.spread
    widths = block[0], block[-1], roomy(block[-1])
    lowest, top, widest = (budget_of(recipe.equal_layers(width)) for width in widths)
    race, most = Race.at(job, key, top), math.ceil(TUNING.most_descents * recipe.effort)
    count = int(min(race.room / (1 + recipe.depth), most))  # one costs so many starts a rung
    rng, guide = np.random.default_rng([key.seed, block[0], block[-1]]), None
    if not count and recipe.depth > 1 and spread and (guide := (yield from below)):
        left = guide.error / spread
        count = int(left > TUNING.structured and race.room >= 1)
        if not count and left > TUNING.precise:
            hidden = job.shapes.hidden(lowest)
            heads = (starts.fresh(hidden, rng) for _ in range(round(recipe.effort)))
            return (yield from together([_patiently(race, it, lambda it: True) for it in heads]))
    elif count == 1 == recipe.depth and (smaller := (yield from below)):
        count = int(smaller.error > TUNING.precise * spread)
    hopeless = TUNING.hopeless * guide.error if guide else math.inf

    def descent(index: int, rng: Generator) -> Search[list[Candidate]]:
        # A strong ridge finds the plainest structure, and a weak one the most digits.
        ridge = rng.normal(*TUNING.descent_ridges[index % 2])
        heads = (
            it._replace(ridge=ridge) for it in starts.cold_starts(widest, None, TUNING.heads, rng)
        )
        head = yield from _patiently(race, (yield from race.run(heads))[0], starts.underfits)
        # A lone descent has no rival to make up for a wrong drop, so it tries two.
        refit = partial(_refit, race, starts, 1 + (count == 1))
        is_roomy, goes_on = lambda it: budget_of(it) > top, lambda it: it.error < hopeless
        return (yield from prune(starts, head, lowest, is_roomy, refit, goes_on))

    found = yield from together([descent(*it) for it in enumerate(rng.spawn(count))])
    return [candidate for candidates in found for candidate in candidates]


def overshoot(race: Race, starts: Starts, leader: Candidate, rng: Generator) -> Search[Candidate]:
    """A short descent back to its size, from where some neurons more have led."""
    job = starts.job
    budget, width = job.shapes.budget_of(leader.hidden), job.recipe.width_of(leader.hidden)
    wider = job.shapes.budget_of(job.recipe.equal_layers(width + TUNING.overshoot))
    head, *_ = yield from race.run(
        [starts.warm_start(leader, wider, rng) for _ in range(TUNING.heads)]
    )
    found = yield from prune(
        starts, head, budget, lambda it: False, partial(_refit, race, starts, 2)
    )
    return found[-1]


def _patiently(
    race: Race, candidate: Candidate, is_wanting: Callable[[Candidate], bool]
) -> Search[Candidate]:
    for _ in range(TUNING.more_fits):
        if not is_wanting(candidate):
            break
        [fit] = yield from race.fitter.explore([candidate], race.steps)
        before, candidate = candidate.error, candidate.continued(fit)
        if fit.status != STEP_LIMIT or candidate.error >= before:
            break
    return candidate


def _refit(
    race: Race, starts: Starts, ways: int, last: Candidate, smaller: Candidate, extra: int
) -> Search[Candidate]:
    """The best of some ways to drop a neuron, and of more if the error leaps."""

    def dropped(parent: Candidate, ranks: range) -> list[Candidate]:
        return [starts.dropped(parent, rank)._replace(ridge=last.ridge) for rank in ranks]

    short = replace(race, steps=math.ceil(race.steps * TUNING.drop_steps))
    field = yield from short.run(dropped(smaller, range(ways)))
    if field[0].error > TUNING.cliff * (1 + extra) * last.error:
        ranks = range(0 if extra else ways, TUNING.drop_rivals)
        field += yield from short.run(dropped(last, ranks), field[0].error)
    best = min(field, key=lambda it: it.error)
    if best.error > TUNING.cliff * last.error:
        return (yield from _patiently(race, best, starts.underfits))
    return best
