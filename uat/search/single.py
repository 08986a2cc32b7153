"""The plainest search: one run from one start."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.jobs.trained import Trained
from uat.search.base import Candidate, FitRequest, Ledger, Search
from uat.solvers.output_alone import OutputAlone

# Measures the networks of these keys, from each one's fit for each of `Job.parts`.
Finish = Callable[[Sequence[Key], Sequence[list[Candidate]]], Iterable[Trained]]


def single_fits(job: Job, keys: Sequence[Key], ledger: Ledger, finish: Finish) -> Search[None]:
    optimizer: Any = job.recipe.optimizer
    if not (keys := list(filter(ledger.wants, keys))):
        return
    method, parts = "+".join(stage.name for stage in optimizer.stages()), job.parts
    layers = {key: job.shapes.hidden(key.budget) for key in keys}
    runs = {
        key: [Candidate.start(method, hidden, first_params(job, key, hidden))] * len(parts)
        for key, hidden in layers.items()
    }
    for stage, aim in optimizer.fits(job.recipe.objective, len(job.data.training.x)):
        how = (
            OutputAlone(stage) if job.recipe.model.is_fixed else stage,
            aim,
            stage.steps,
            stage.goal,
        )
        fits = yield [
            FitRequest(key, it.hidden, it.params, *how, rows=part.data.row_numbers)
            for key, run in runs.items()
            for part, it in zip(parts, run, strict=True)
        ]
        later = iter(fits)
        runs = {key: [it.continued(next(later)) for it in run] for key, run in runs.items()}
    ledger.add(list(finish(keys, list(runs.values()))))


def first_params(job: Job, key: Key, hidden: tuple[int, ...]) -> Any:
    """They follow from the layers, whichever budget holds them. Random features are nested."""
    width = 0 if job.recipe.model.is_fixed else job.recipe.width_of(hidden)
    rng = np.random.default_rng([key.seed, width])
    return job.recipe.model.start(job.shapes.sizes(hidden), key.activation, job.data.extent, rng)
