"""The plainest search: one run from one start."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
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
    layers = [job.hidden(key.budget) for key in keys]
    fits = [Fit(_start(job, key, hidden)) for key, hidden in zip(keys, layers, strict=True)]
    for leg, objective in optimizer.legs(job.recipe.objective, len(job.problem.train.x)):
        later = yield [
            FitRequest(key, hidden, fit.params, leg, objective, leg.steps, leg.goal)
            for key, hidden, fit in zip(keys, layers, fits, strict=True)
        ]
        fits = list(map(Fit.then, fits, later))
    method = "+".join(stage.name for stage in optimizer.stages())
    ledger.add(list(each(partial(finished, job, method=method), keys, layers, fits)))


def _start(job: Job, key: Key, hidden: tuple[int, ...]) -> Any:
    """It follows from the layers, whichever budget holds them."""
    rng = np.random.default_rng([key.seed, job.recipe.width_of(hidden)])
    return job.recipe.model.start(job.sizes(hidden), key.activation, job.region, rng)
