"""From the finalists of least squares to the network that is saved."""

import math
from collections.abc import Sequence

import numpy as np

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.models.activations import traits
from uat.models.network import MlpNetwork, Predictor
from uat.search.base import Candidate, Search
from uat.search.broken_lines import broken_lines
from uat.search.fitter import Fitter
from uat.search.minimax import exchange, minimax
from uat.search.race import Race
from uat.search.stairs import has_stairs, staircase
from uat.search.starts import starts_for
from uat.search.tuning import TUNING


def winner(job: Job, key: Key, field: Sequence[Candidate]) -> Search[Candidate]:
    """Under the objective itself, and on all rows. The `field` has the best first."""
    if has_stairs(job, key.activation):
        return staircase(job, key)
    race, rng = Race.at(job, key, key.budget), np.random.default_rng([key.seed, key.budget, 2])
    found: list[Candidate] = []
    if job.scorer.seeks_worst:
        is_closest = False
        if not field:  # so these are broken lines
            found, is_closest = broken_lines(job, key.activation, job.shapes.hidden(key.budget)[0])
            # The lines leave a trainable slope where it starts, so that always gets a race.
            races = race.breadth >= TUNING.breadth_per_failure or traits(key.activation).starts
            if races and not is_closest:
                field = yield from race.finalists(starts_for(job, key), key.budget, None, None, rng)
        if not is_closest:
            finalists = (
                found[1:] + _distinct(field)[: math.ceil(race.room / TUNING.room_per_finalist)]
            )
            found.append((yield from minimax(race, starts_for(job, key, False), finalists, rng)))
    else:
        found = list(field[: race.leaders])
        if later := (yield from race.fitter.finish(found, race.steps)):
            found += later
        elif race.is_rugged and job.sampling.is_by_size and _is_exact(job, found[0]):
            # A kink can lie anywhere in a gap between the points.
            found = [(yield from exchange(race.fitter, found[0], (), rng))]
    if len(found) == 1:
        return found[0]
    return min(found, key=lambda it: job.scorer.score(race.fitter.network(it)))


def _is_exact(job: Job, candidate: Candidate) -> bool:
    """At its training points."""
    least = candidate.fit.history[:, 1].min(initial=math.inf)
    return job.scorer.is_of_values and least <= TUNING.stalled * job.loss.floor


def _distinct(field: Sequence[Candidate]) -> list[Candidate]:
    found = list(field[:1])
    for candidate in field:
        if found[-1].error < TUNING.distinct * candidate.error < math.inf:
            found.append(candidate)
    return found


def polish(job: Job, key: Key, network: MlpNetwork, found: list[Predictor]) -> Search[None]:
    """Adds what it makes to `found`."""
    # Folding in the inverse of the job's scalings gives weights in its scaled units.
    inverses = job.loss.x_scaling.inverse(), job.loss.y_scaling.inverse()
    start = MlpNetwork(network.layers, network.activation, network.output_activation, *inverses)
    candidate = Candidate.start("polish", network.sizes[1:-1], start.params)
    fitter = Fitter(job, key)
    [fit] = yield from fitter.explore([candidate], job.recipe.optimizer.steps)
    field = yield from Race.at(job, key, key.budget).settled([candidate.continued(fit)])
    found.append(fitter.network((yield from winner(job, key, field))))
