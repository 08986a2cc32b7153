"""Resolved configs become validated jobs: all of them, before any trains."""

import json
from dataclasses import fields
from typing import NamedTuple

from uat.cli.schemas import Node
from uat.core.checks import UatError
from uat.core.grid import MAX_NETWORKS, Grid
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.problems.build import problem_from_config
from uat.problems.problem import Problem
from uat.run import check_request
from uat.solvers.settings import OPTIMIZERS


class Request(NamedTuple):
    job: Job
    grid: Grid
    config: Node


def checked_requests(configs: list[Node]) -> list[Request]:
    """Configs that differ only in a key which their presets lack come to one request."""
    problems: dict[str, Problem] = {}
    requests: dict[tuple[str, Grid], Request] = {}
    for config in configs:
        recipe, grid = _recipe(config), _grid(config)
        nodes = config["target"], config["dataset"]
        if (source := json.dumps(nodes)) not in problems:
            problems[source] = problem_from_config(*nodes)
        job = Job(problems[source], recipe)
        check_request(job, grid)
        requests.setdefault((job.id, grid), Request(job, grid, config))
        if sum(len(request.grid) for request in requests.values()) > MAX_NETWORKS:
            raise UatError(
                f"These jobs have more than {MAX_NETWORKS:,} networks in all, the limit for a "
                "sweep. Ask for fewer widths, seeds or jobs."
            )
    return list(requests.values())


def _recipe(config: Node) -> Recipe:
    options = dict(config["optimizer"])
    optimizer = OPTIMIZERS[options.pop("name")](**options)
    return Recipe(**{f.name: config[f.name] for f in fields(Recipe)} | {"optimizer": optimizer})


def _grid(config: Node) -> Grid:
    # In a list, so that lr=null is refused and not taken for an optimizer without a rate.
    lr = [config["optimizer"]["lr"]] if "lr" in config["optimizer"] else None
    return Grid.parse(
        config["width"], config["activation"], config["seed"], lr, config["tolerance"]
    )
