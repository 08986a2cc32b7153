"""Resolved configs become checked jobs: all of them, before any trains."""

import inspect
import json
from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple

from hydra.utils import instantiate

from uat.cli.composer import plain_errors
from uat.cli.overrides import MAX_JOBS
from uat.cli.schemas import OWN_OPTIMIZER, Node, Running
from uat.core.checks import UatError, honoured, whole
from uat.core.grid import MAX_NETWORKS, Grid, given_budget
from uat.core.plugins import imported, name_of
from uat.core.presets import presets
from uat.jobs.job import Job
from uat.jobs.recipe import RECIPE_KEYS, Recipe
from uat.models.catalogue import DEFAULT_MODEL, model_from
from uat.problems.build import problem_from_config
from uat.problems.problem import Problem
from uat.problems.settings import ERROR_KEYS, ErrorSettings, Sampled, Tabular
from uat.run import checked_requests
from uat.solvers.own import is_transformation, own_optimizer
from uat.solvers.settings import OPTIMIZERS, FirstOrder, Optimizer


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
    for config, (recipe, grid) in zip(configs, honoured(configs, _checked_settings), strict=True):
        nodes = config["target"], config["dataset"]
        error_settings = {key: config[key] for key in ERROR_KEYS}
        if (source := json.dumps([nodes, error_settings])) not in problems:
            problems[source] = problem_from_config(*nodes, ErrorSettings(**error_settings))
        problem, tolerance = problems[source].with_tolerance(config["tolerance"])
        asked.append((Job(problem, recipe), replace(grid, tolerance=tolerance)))
    for parts, config in zip(checked_requests(asked), configs, strict=True):
        for job, grid in parts:
            plans.setdefault((job.id, grid), Plan(job, grid, config))
        if sum(len(plan.grid) for plan in plans.values()) > MAX_NETWORKS:
            raise UatError(
                f"These jobs have more than {MAX_NETWORKS:,} networks in all, the limit for a "
                "sweep. Ask for fewer sizes, seeds or jobs."
            )
    return list(plans.values())


def check_drafts(configs: list[Node]) -> None:
    """As checked_plans, but a job may lack its formula, file or code: --cfg shows what to add."""
    drafts = [it for it in configs if it["optimizer"].get("_target_", "") is not None]
    honoured(drafts, _checked_settings)
    checked_plans(
        [it for it in drafts if it["dataset"].get("path", it["target"]["expr"]) is not None]
    )


def _checked_settings(config: Node) -> tuple[Recipe, Grid]:
    Running.checked(config)
    (Tabular if "path" in config["dataset"] else Sampled)(**config["dataset"])
    whole("shards", config["shards"], 1, MAX_JOBS)
    parts = {"model": model_of(config["model"]), "optimizer": optimizer_of(config["optimizer"])}
    axis, budget = given_budget(config)
    recipe = Recipe(**{key: config[key] for key in RECIPE_KEYS} | parts, axis=axis)
    return recipe, recipe.grid(budget, config["activation"], config["seed"])


def model_of(node: Node) -> Any:
    options = dict(node)
    name, target = options.pop("name"), options.pop("_target_", None)
    if name == DEFAULT_MODEL and not target and not options:
        return name
    preset = presets("model").get(name)
    if not target or (preset and target == preset.get("_target_")):
        return model_from(name, options)
    return model_from(imported("model._target_", target), _built(options), None if preset else name)


def optimizer_of(node: Node) -> Optimizer:
    options = dict(node)
    name = options.pop("name")
    if "_target_" not in options:
        return OPTIMIZERS[name](**options)
    if not (target := options.pop("_target_")):
        raise UatError(
            "optimizer=optax needs its function, as in optimizer._target_=optax.adabelief."
        )
    ours = {key.name: options.pop(key.name) for key in fields(FirstOrder)}
    ours = {key: value for key, value in ours.items() if value != getattr(FirstOrder, key)}
    code, named = imported("optimizer._target_", target), _built(options)
    name = name_of(code, OWN_OPTIMIZER) if name == OWN_OPTIMIZER else name
    if not is_transformation(code):
        positional = named.pop("_args_", ())
        code = partial(code, *positional, **named)
        try:
            code = code if _lacks_rate(code) else code()
        except (TypeError, ValueError) as error:
            raise UatError(f"optimizer._target_={target}: {error.__cause__ or error}.") from error
    return own_optimizer(code, name, **ours)


def _lacks_rate(function: partial[Any]) -> bool:
    """Whether its first free argument has yet to be given, or is Optax's learning rate."""
    first = next(iter(inspect.signature(function).parameters.values()), None)
    is_free = first is not None and first.kind <= first.POSITIONAL_OR_KEYWORD
    return bool(
        first and is_free and (first.default is first.empty or first.name == "learning_rate")
    )


def _built(options: Node) -> Node:
    """With every nested `_target_` called, as Hydra does."""

    def built(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(built, value))
        return instantiate(value, _convert_="all") if isinstance(value, dict) else value

    with plain_errors():
        return {key: built(value) for key, value in options.items()}
