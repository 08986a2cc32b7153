"""Fits that start from a given network instead of an initialiser."""

from uat.core.checks import UatError
from uat.core.grid import Key
from uat.engine.batches import Batches
from uat.engine.devices import find_devices, memory_of, workers
from uat.engine.fitters import WorkerFitter
from uat.engine.job import Job
from uat.engine.plan import Hardware
from uat.engine.recipe import DEFAULT_DEVICE
from uat.models.network import Layers, Network


def polished(network: Network, job: Job) -> Network:
    key = Key(network.activation, 0.0, network.sizes[-2], 0)
    if network.sizes != job.sizes(key.width):
        raise UatError(
            f"{network} does not match the data's {job.problem.inputs} inputs and "
            f"{job.problem.outputs} outputs."
        )
    devices = find_devices(DEFAULT_DEVICE)[:1]
    hardware = Hardware(devices[0].platform != "cpu", memory_of(devices[0]) // 2)
    steps = job.recipe.optimizer.steps
    with workers(devices, 1) as pool:
        fitter = WorkerFitter(Batches(job), key, hardware, pool)
        [(explored, _)] = fitter.explore([_scaled(network, job)], steps)
        outcomes = [explored, *fitter.finish([explored.layers], steps)]
    networks = [network, *(job.network(outcome.layers, key.activation) for outcome in outcomes)]
    return min(networks, key=lambda it: job.score(job.measure(it)[0]))


def _scaled(network: Network, job: Job) -> Layers:
    """Folding in the inverse of the job's scalings gives weights in its scaled units."""
    inverses = job.x_scaling.inverse(), job.y_scaling.inverse()
    return Network(network.layers, network.activation, network.output_activation, *inverses).layers
