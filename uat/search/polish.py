"""The fits of `best`, from a given network instead of a start of its own."""

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.models.network import Network, Predictor
from uat.search.base import Entrant, Search
from uat.search.fitter import Fitter


def polish(job: Job, key: Key, network: Network, found: list[Predictor]) -> Search[None]:
    """Adds what it makes to `found`."""
    # Folding in the inverse of the job's scalings gives weights in its scaled units.
    inverses = job.x_scaling.inverse(), job.y_scaling.inverse()
    start = Network(network.layers, network.activation, network.output_activation, *inverses).params
    entrant = Entrant.start("polish", network.sizes[1:-1], start)
    fitter, steps = Fitter(job, key), job.recipe.optimizer.steps
    entrants = list(map(entrant.continued, (yield from fitter.explore([entrant], steps))))
    entrants += yield from fitter.finish(entrants, steps)
    found += [job.network(key.activation, it.hidden, it.params) for it in entrants]
