"""The config's keys and defaults, taken from the dataclasses that validate them."""

from dataclasses import MISSING, fields
from typing import Any

from hydra.core.config_store import ConfigStore

from uat.core.checks import UatError, suggestion
from uat.core.grid import DEFAULT_AXES
from uat.engine.placement import DEFAULT_DEVICE
from uat.jobs.recipe import Recipe
from uat.problems.settings import DEFAULT_TARGET, Sampled, Tabular, Target, config_schemas
from uat.solvers.settings import OPTIMIZERS, Best
from uat.tracking.settings import WandbSettings

Node = dict[str, Any]

CHOICES = {"target": DEFAULT_TARGET, "dataset": Sampled.name, "optimizer": Best.name}


def defaults(kind: Any) -> Node:
    return {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in fields(kind)
    }


def top_level() -> Node:
    recipe = {key: value for key, value in defaults(Recipe).items() if key != "optimizer"}
    running = {"device": DEFAULT_DEVICE, "shards": 1, "out": None, "wandb": defaults(WandbSettings)}
    return {**DEFAULT_AXES, "tolerance": None, **recipe, **running}


def register() -> None:
    """Put the nodes that the YAML files start from in Hydra's store."""
    store = ConfigStore.instance()
    choices = [{group: name} for group, name in CHOICES.items()]
    store.store("base_config", {"defaults": ["_self_", *choices], **top_level()})
    for name, kind in OPTIMIZERS.items():
        store.store(f"base_{name}", {"name": name, **defaults(kind)}, group="optimizer")
    for (group, name), node in config_schemas().items():
        store.store(name, node, group=group)


def completed(config: Node, presets: dict[str, str], own: set[str]) -> Node:
    """Fill in what the presets leave out, and refuse keys that nothing would read.

    `presets` names each group's preset, and `own` lists the groups where it is the user's.
    """
    _refuse_unknown(config, [*top_level(), *CHOICES, "launcher"], "", "A preset")
    for key in ("wandb", *CHOICES):
        if not isinstance(config[key], dict):
            raise UatError(f"A preset sets {key} to {config[key]}: it takes `key: value` lines.")
    _refuse_unknown(config["wandb"], list(defaults(WandbSettings)), "wandb.", "A preset")
    groups = {}
    for group in CHOICES:
        node, source = config[group], f"{group}={presets[group]}"
        schema = _schema(group, node, source)
        _refuse_unknown(node, list(schema), f"{group}.", source)
        named = {"name": presets[group]} if group in own else {}
        groups[group] = schema | node | named
    return config | groups


def _schema(group: str, node: Node, source: str) -> Node:
    if group == "target":
        return defaults(Target)
    if group == "dataset":
        is_table = node.keys() & (defaults(Tabular).keys() - defaults(Sampled).keys())
        return defaults(Tabular if is_table else Sampled)
    if not isinstance(name := node.get("name"), str) or name not in OPTIMIZERS:
        raise UatError(
            f"{source} does not say which optimizer it is. Begin the file with a line such as "
            f"`defaults: [adam]`. {suggestion(name, OPTIMIZERS)}"
        )
    return {"name": name, **defaults(OPTIMIZERS[name])}


def _refuse_unknown(node: Node, known: list[str], prefix: str, source: str) -> None:
    for key in node.keys() - known:
        raise UatError(f"{source} sets {prefix}{key}, which is not a key. {suggestion(key, known)}")
