"""Which kind of starts a job gets."""

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.search.mlp_starts import MlpStarts
from uat.search.shallow_starts import ShallowStarts
from uat.search.starts import Starts


def starts_for(job: Job, key: Key) -> Starts:
    if job.is_projected(key.activation):
        return ShallowStarts(job, key)
    return MlpStarts(job, key) if job.recipe.model.is_mlp else Starts(job, key)
