"""Resolved configs become checked jobs: all of them, before any trains."""

import json
from typing import NamedTuple

from uat.cli.overrides import MAX_JOBS
from uat.cli.schemas import Node, Running
from uat.cli.targets import model_of, optimizer_of
from uat.core.checks import UatError, whole
from uat.core.grid import MAX_NETWORKS, Grid, given_budget
from uat.jobs.job import Job
from uat.jobs.recipe import RECIPE_KEYS, Recipe
from uat.problems.build import problem_from_config
from uat.problems.problem import Problem
from uat.problems.settings import GAUGE_KEYS, Gauge, Sampled, Tabular
from uat.run import check_budgets, check_request


class Plan(NamedTuple):
    """A job, the networks to train for it, and the config that asked for them."""

    job: Job
    grid: Grid
    config: Node


def checked_plans(configs: list[Node]) -> list[Plan]:
    """Configs that differ only in a key which their presets lack come to one plan, and one
    whose budgets hold no network comes to none."""
    problems: dict[str, Problem] = {}
    plans: dict[tuple[str, Grid], Plan] = {}
    asked = []
    for config in configs:
        recipe, grid = _checked_settings(config)
        nodes = config["target"], config["dataset"]
        gauge = {key: config[key] for key in GAUGE_KEYS}
        if (source := json.dumps([nodes, gauge])) not in problems:
            problems[source] = problem_from_config(*nodes, Gauge(**gauge))
        job = Job(problems[source], recipe)
        asked.append((job, grid))
        if not (grid := job.trimmed(grid)).budgets:
            continue
        check_request(job, grid)
        plans.setdefault((job.id, grid), Plan(job, grid, config))
        if sum(len(plan.grid) for plan in plans.values()) > MAX_NETWORKS:
            raise UatError(
                f"These jobs have more than {MAX_NETWORKS:,} networks in all, the limit for a "
                "sweep. Ask for fewer sizes, seeds or jobs."
            )
    check_budgets(asked)
    return list(plans.values())


def check_drafts(configs: list[Node]) -> None:
    """As checked_plans, but a job may lack its formula, file or code: --cfg shows what to add."""
    complete = []
    for config in configs:
        dataset = config["dataset"]
        if config["optimizer"].get("_target_", "") is None:
            continue
        if dataset.get("path", config["target"]["expr"]) is None:
            _checked_settings(config)
            (Tabular if "path" in dataset else Sampled)(**dataset)
        else:
            complete.append(config)
    checked_plans(complete)


def _checked_settings(config: Node) -> tuple[Recipe, Grid]:
    Running.checked(config)
    whole("shards", config["shards"], 1, MAX_JOBS)
    parts = {"model": model_of(config["model"]), "optimizer": optimizer_of(config["optimizer"])}
    axis, budget = given_budget(config)
    recipe = Recipe(**{key: config[key] for key in RECIPE_KEYS} | parts, axis=axis)
    return recipe, recipe.grid(budget, config["activation"], config["seed"], config["tolerance"])
