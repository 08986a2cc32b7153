"""The config's groups, and its keys, types and defaults: those of the dataclasses that check it."""

from copy import deepcopy
from dataclasses import MISSING, dataclass, field, fields, make_dataclass
from functools import partial
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict, read_write

from uat.cli.arguments import checked_out
from uat.core.checks import UatError, suggestion
from uat.core.grid import BUDGETS, DEFAULT_AXES
from uat.core.presets import plain
from uat.engine.placement import DEFAULT_DEVICE, Placement
from uat.jobs.recipe import RECIPE_KEYS, Recipe
from uat.models.catalogue import DEFAULT_MODEL
from uat.problems.settings import DEFAULT_TARGET, ErrorSettings, Sampled, Tabular, Target
from uat.solvers.settings import OPTIMIZERS, Best, FirstOrder
from uat.tracking.settings import WandbSettings

Node = dict[str, Any]

# Each folder of conf/ that a sweep chooses a preset from, with its default.
GROUPS = {
    "target": DEFAULT_TARGET,
    "dataset": Sampled.name,
    "model": DEFAULT_MODEL,
    "optimizer": Best.name,
    "launcher": "local",
}
OWN_OPTIMIZER = "optax"  # the preset that takes a `_target_`
# The types that OmegaConf can hold a value to. Any other is left to its dataclass.
_SCALARS = [kind for it in (bool, int, float, str) for kind in (it, it | None)]


@dataclass
class Running:
    """Where a sweep or a study runs and what it writes to. These keys decide no result."""

    device: str = DEFAULT_DEVICE
    lanes: Any = Placement.lanes
    out: str | None = None
    wandb: WandbSettings = field(default_factory=WandbSettings)

    @classmethod
    def checked(cls, job: Node) -> "Running":
        where = Placement(job["device"], job["lanes"])
        out, wandb = checked_out(job["out"]), WandbSettings(**job["wandb"])
        return cls(where.device, where.lanes, out, wandb)

    @property
    def placement(self) -> Placement:
        return Placement(self.device, self.lanes)


def written(composed: DictConfig) -> Node:
    """What the YAML files say, apart from Hydra's own settings."""
    return {key: value for key, value in plain(composed).items() if key != "hydra"}


def sweep_schema(composed: DictConfig) -> DictConfig:
    """Every key of a sweep at its default. Which keys a group has depends on its preset."""
    given = written(composed)
    groups = {group: given.get(group, {}) for group in GROUPS if group != "launcher"}
    for group, node in groups.items():
        if not isinstance(node, dict):
            raise UatError(
                f"A file sets {group} to {node}: it takes `key: value` lines. A preset is chosen "
                f"under `defaults`, as in `- override /{group}: {GROUPS[group]}`."
            )
    keys = [
        *((key, Any, default) for key, default in (dict.fromkeys(BUDGETS) | DEFAULT_AXES).items()),
        ("tolerance", Any, None),
        *_keys(ErrorSettings),
        *(key for key in _keys(Recipe) if key[0] in RECIPE_KEYS and key[0] not in GROUPS),
        *((group, Any, _group_schema(group, node)) for group, node in groups.items()),
        ("launcher", str, GROUPS["launcher"]),
        ("shards", int, 1),
    ]
    return with_running(_structured("Sweep", keys), composed)


def with_running(config: DictConfig, composed: DictConfig) -> DictConfig:
    """With the keys that every command has, and with Hydra's own settings."""
    running = OmegaConf.structured(Running)
    with read_write(config), open_dict(config):
        for key in running:
            if key in list(config):
                raise UatError(f"{key} is a key of every command. Give your setting another name.")
            config[key] = running._get_node(key)
        config.hydra = composed.hydra
    return config


def has_key(group: str, preset: Node, name: str) -> bool:
    return name in list(_group_schema(group, preset)) or name in preset


def _group_schema(group: str, node: Node) -> DictConfig:
    """Open, so that it takes any key, for a `_target_` and for a group that has no dataclass."""
    kind = _kind(group, node)
    keys = [key for key in _keys(kind) if key[0] != "name"] if kind else []
    name = OWN_OPTIMIZER if kind is FirstOrder else getattr(kind, "name", GROUPS[group])
    keys.insert(0, ("name", str, name))
    if kind is None or "_target_" in node:
        return OmegaConf.create({name: default for name, _, default in keys})
    return _structured(kind.__name__, keys)


def _kind(group: str, node: Node) -> Any:
    if group == "target":
        return Target
    if group == "dataset":
        of_tables = {key.name for key in fields(Tabular)} - {key.name for key in fields(Sampled)}
        return Tabular if node.keys() & of_tables else Sampled
    if group == "optimizer" and "_target_" in node:
        return FirstOrder
    if group == "optimizer":
        if not isinstance(name := node.get("name"), str) or name not in OPTIMIZERS:
            raise UatError(
                "A preset does not say which optimizer it is. Begin the file with a line such as "
                f"`defaults: [adam]`. {suggestion(name, OPTIMIZERS)}"
            )
        return OPTIMIZERS[name]
    return None


def _keys(kind: Any) -> list[tuple[str, Any, Any]]:
    """The name, type and default of each field."""
    keys = []
    for key in fields(kind):
        default = key.default if key.default_factory is MISSING else key.default_factory()
        keys.append((key.name, key.type if key.type in _SCALARS else Any, default))
    return keys


def _structured(name: str, keys: list[tuple[str, Any, Any]]) -> DictConfig:
    made = [(key, kind, field(default_factory=partial(deepcopy, it))) for key, kind, it in keys]
    return OmegaConf.structured(make_dataclass(name, made))
