"""The fits of `best`, from a given network instead of a start of its own."""

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.models.network import Network, Predictor
from uat.search.base import Search
from uat.search.fitter import Fitter


def polish(job: Job, key: Key, network: Network, found: list[Predictor]) -> Search[None]:
    """Adds what it makes to `found`."""
    # Folding in the inverse of the job's scalings gives weights in its scaled units.
    inverses = job.x_scaling.inverse(), job.y_scaling.inverse()
    start = Network(network.layers, network.activation, network.output_activation, *inverses).params
    hidden = network.sizes[1:-1]
    fitter, steps = Fitter(job, key, hidden), job.recipe.optimizer.steps
    fits = yield from fitter.explore([start], steps)
    fits += yield from fitter.finish([fits[0].params], steps)
    found += [job.network(key.activation, hidden, fit.params) for fit in fits]
