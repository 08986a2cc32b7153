"""The plainest search: one run from one start."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from uat.core.grid import Key
from uat.jobs.job import Job, Trained
from uat.search.base import FitRequest, Ledger, Search, finished
from uat.solvers.base import Fit


def single_fits(
    job: Job, keys: Sequence[Key], ledger: Ledger, each: Callable[..., Iterable[Trained]] = map
) -> Search[None]:
    """`each` is the map that measures the networks."""
    optimizer: Any = job.recipe.optimizer
    if not (keys := list(filter(ledger.wants, keys))):
        return
    fits = [Fit(_start(job, key)) for key in keys]
    for leg, objective in optimizer.legs(job.recipe.objective, len(job.problem.train.x)):
        later = yield [
            FitRequest(key, fit.params, leg, objective, leg.steps, leg.goal)
            for key, fit in zip(keys, fits, strict=True)
        ]
        fits = list(map(Fit.then, fits, later))
    method = "+".join(stage.name for stage in optimizer.stages())
    ledger.add(list(each(lambda key, fit: finished(job, key, fit, method), keys, fits)))


def _start(job: Job, key: Key) -> Any:
    rng = np.random.default_rng([key.seed, key.width])
    return job.recipe.model.start(job.sizes(key.width), key.activation, job.region, rng)
