"""Sweep folders made without training, for tests of what is read from them."""

from itertools import pairwise

import numpy as np

from uat.api import Results
from uat.core.grid import Grid, given_budget
from uat.exports.network import Network
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.jobs.trained import Trained
from uat.models.activations import register
from uat.models.datasheet import Errors
from uat.models.params import params_of
from uat.problems.problem import Problem, Samples
from uat.results.store import StoredJob, prepare
from uat.verify.errors import errors_of

DIVERGED = Errors()


def function_problem(f=np.sin, domain=((0.0, 6.0),), points=64, name="wave", noise=0.0):
    rng, (low, high) = np.random.default_rng(0), np.array(domain).T

    def function(x):
        return np.reshape(f(*x.T), (-1, len(x))).T

    def sample(n, deviation):
        if len(domain) == 1:
            x = np.linspace(low, high, n)
        else:
            x = rng.uniform(low, high, (n, len(domain)))
        y = function(x)
        return Samples(x, y + rng.normal(0, deviation, y.shape))

    train, val, test = sample(points, noise), sample(points + 1, noise), sample(2001, 0)
    inputs = ("x",) if len(domain) == 1 else tuple(f"x{i + 1}" for i in range(len(domain)))
    outputs = tuple(f"y{i + 1}" for i in range(train.y.shape[1]))
    settings = {"target": name, "dataset": "grid", "dataset.points": points, "dataset.noise": noise}
    return Problem(train, val, test, inputs, outputs, settings, tuple(domain), (), function)


def table_problem(inputs=("low",), output="high", rows=200, notes=(), seed=0):
    rng = np.random.default_rng(seed)

    def sample(n):
        x = rng.uniform(3, 30, (n, len(inputs)))
        return Samples(x, 40 - 9 * np.log(x).mean(1, keepdims=True) + rng.normal(0, 2, (n, 1)))

    settings = {"dataset": "csv", "target": output, "dataset.y": output}
    splits = sample(rows), sample(rows // 4), sample(rows // 4)
    return Problem(*splits, tuple(inputs), (output,), settings, None, tuple(notes))


def random_features(job, key, hidden):
    """Random hidden layers under a least-squares output: a real fit that takes no training."""
    rng, sizes = np.random.default_rng([key.seed, key.budget]), job.shapes.sizes(hidden)
    layers = [
        (rng.normal(0, 1.5, (fan_in, fan_out)), rng.normal(0, 1.5, fan_out))
        for fan_in, fan_out in pairwise(sizes[:-1])
    ]
    x, y = job.loss.scaled(job.problem.train)
    values = Network([*layers, (np.zeros(sizes[-2:]), np.zeros(sizes[-1]))], key.activation).hidden(
        x
    )
    weights = np.linalg.lstsq(np.column_stack([values, np.ones(len(x))]), y, rcond=1e-10)[0]
    return [*layers, (weights[:-1], weights[-1])]


def stored_sweep(
    folder="sweep",
    problem=None,
    *,
    width=None,
    neurons=None,
    parameters=None,
    activation="tanh",
    seed=0,
    lr=None,
    tolerance=None,
    errors=None,
    finished=None,
    hidden=None,
    method=lambda key: "",
    **recipe,
):
    """`errors(key)` gives (validation, test) errors to store in place of the measured ones, or
    None for a diverged network. Only the first `finished` networks are stored.
    `hidden(key)` gives layers in place of the equal ones."""
    folder = prepare(folder)
    sizes = {"width": width, "neurons": neurons, "parameters": parameters}
    axis, budget = given_budget(sizes) if any(sizes.values()) else ("width", "1..5")
    job = Job(problem or function_problem(), Recipe(**recipe, axis=axis))
    grid = job.shapes.trimmed(Grid.parse(budget, activation, seed, lr, tolerance, register, axis))
    networks, at = [], "" if job.problem.is_table else str(job.problem.test.x[0].tolist())
    for key in list(grid)[:finished]:
        chosen = hidden(key) if hidden else job.shapes.hidden(key.budget)
        if errors is None:
            layers = random_features(job, key, chosen)
            measured = errors_of(
                job.network(key.activation, chosen, params_of(layers)), job.problem
            )
        else:
            sizes = job.shapes.sizes(chosen)
            layers = [(np.ones(sizes[i : i + 2]), np.ones(n)) for i, n in enumerate(sizes[1:])]
            given = errors(key)
            measured = DIVERGED if given is None else Errors(given[0], *given, *given, given[1], at)
        status = "diverged" if measured is DIVERGED else "converged"
        history = np.array([[step, *(e * 10 / step for e in measured[:2])] for step in (1, 5, 10)])
        networks.append(
            Trained(key, params_of(layers), chosen, status, 10, method(key), measured, history)
        )
    stored = StoredJob.create(folder, job, grid)
    if networks:
        stored.save(networks, "cpu")
    return Results([folder])
