"""`best` under cross-validation. A few lines of descent, each under its own prior, are followed
in every fold, and at each size the error pooled over the folds chooses one. No fit sees the rows
that its fold holds out."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from uat.core.grid import Key
from uat.core.objectives import MSE
from uat.jobs.job import Job
from uat.jobs.trained import Trained
from uat.search.base import Entrant, Ledger, Search, together
from uat.search.catalogue import starts_for
from uat.search.folds import best_fitting, finished_parts, out_of_fold, training_misses
from uat.search.priors import Line, lines_of
from uat.search.race import Race

# A line's top is a power of two, or the next of these if that has few parameters. Fewer lines
# take less time, and networks of one line are alike, so that small differences between them tell.
_SHARED_TOPS, _FEW_PARAMETERS = (8, 32), 512
# A race's training error must be below this share of the best pooled one. Less gain than that is
# what fitting the noise gives.
_PROMISING = 0.5
_LEAST_FREEDOM = 0.1  # the share of the rows that is taken to be left after fitting


def cross_validated(job: Job, first: Key, budgets: Sequence[int], ledger: Ledger) -> Search[None]:
    """One curve and seed."""
    can_drop = starts_for(job, first).can_drop

    def top_of(key: Key) -> int:
        width = job.recipe.width_of(job.hidden(key.budget))
        top = 1 << (width - 1).bit_length()
        shared = next((it for it in _SHARED_TOPS if it >= top), top)
        is_cheap = job.parameters(job.recipe.equal_layers(shared)) <= _FEW_PARAMETERS
        return (shared if is_cheap else top) if can_drop else width

    for top, block in groupby((first._replace(budget=it) for it in budgets), top_of):
        if keys := list(filter(ledger.wants, block)):
            parts = yield from together([lines_of(it, keys[0], top) for it in job.parts])
            plans = list(zip(*parts, strict=True))
            for key in filter(ledger.wants, keys):
                ledger.add([(yield from _chosen(job, key, plans))])


def _chosen(job: Job, key: Key, plans: Sequence[Sequence[Line]]) -> Search[Trained]:
    """Each plan has a line for each of the job's parts."""

    def score(way: Sequence[Entrant]) -> float:
        return job.error_of(out_of_fold(job, key, way))

    *folds, line = min(plans, key=lambda lines: score([it.within(key) for it in lines]))
    settled, raced = yield from together([line.settled(key), _raced(job, key)])
    way = [*(it.within(key) for it in folds), settled]
    # Rows with little noise call for the search that functions get. That is dear, so the folds run
    # it only if it does well on all rows.
    if job.recipe.objective != MSE or _foretold(job, key, raced) < _PROMISING * score(way):
        raced_folds = yield from together([_raced(it, key) for it in job.parts[:-1]])
        way = min(way, [*raced_folds, raced], key=score)
    return finished_parts(job, key, way)


def _raced(job: Job, key: Key) -> Search[Entrant]:
    """The winner on the rows that it trains on."""
    rng, race = np.random.default_rng([key.seed, key.budget]), Race.at(job, key, key.budget)
    found = yield from race.finalists(starts_for(job, key), key.budget, [], rng)
    return best_fitting(job, key, found)


def _foretold(job: Job, key: Key, entrant: Entrant) -> float:
    """Its error on new rows, by generalised cross-validation."""
    misses = training_misses(job, key, entrant)
    freedom = max(1 - job.parameters(entrant.hidden) / misses.size, _LEAST_FREEDOM)
    return job.error_of(misses) / freedom
