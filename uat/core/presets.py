"""Configs for Python's callers: Hydra composes them, and OmegaConf holds them to their types."""

import re
import threading
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.types import RunMode
from omegaconf import BooleanNode, DictConfig, FloatNode, IntegerNode, OmegaConf, open_dict
from omegaconf import read_write as writable
from omegaconf.errors import OmegaConfBaseException

from uat.core.checks import UatError, suggestion

_KINDS = {IntegerNode: "a whole number", FloatNode: "a number", BooleanNode: "true or false"}
_STORE_LOCK = threading.Lock()


@cache
def presets(group: str) -> dict[str, dict[str, Any]]:
    """For each preset in conf/`group`, the values that differ from the defaults."""
    repository = config_loader().repository  # a preset has no defaults list, so it is only read
    found: Any = {name: repository.load_config(f"{group}/{name}") for name in preset_names(group)}
    return {name: plain(it.config) for name, it in found.items()}


def preset_names(group: str) -> list[str]:
    names = (path.name for path in (files("uat.conf") / group).iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def config_loader(*folders: str) -> ConfigLoaderImpl:
    """A loader of conf/ and then `folders`. Unlike hydra.initialize, it leaves GlobalHydra be."""
    Plugins.instance()  # which registers the kinds of source
    search = ConfigSearchPathImpl()
    search.append("hydra", "pkg://hydra.conf")
    search.append("main", "pkg://uat.conf")
    for folder in folders:
        search.append("command-line", f"file://{folder}")
    search.append("schema", "structured://")
    return ConfigLoaderImpl(search)


def composed(primary: Any) -> DictConfig:
    """Register a dataclass or a dict with Hydra, and compose it."""
    loader, store = config_loader(), ConfigStore.instance()
    with _STORE_LOCK:
        # Hydra has one store, where a caller's own model/mlp would be taken for the schema of ours.
        callers, store.repo = store.repo, {"hydra": store.repo["hydra"]}
        try:
            store.store("primary", primary)
            config = loader.load_configuration("primary", ["hydra.job.name=uat"], RunMode.RUN)
        finally:
            store.repo = callers
    with writable(config), open_dict(config):
        del config["hydra"]
    OmegaConf.set_struct(config, False)  # a dataclass is closed anyway, and a dict stays open
    return config


def change(config: DictConfig, key: str, value: Any) -> None:
    """Set a dotted key, or with a mapping the keys under it."""
    holder, name = holder_of(config, key), key.rpartition(".")[2]
    if holder is None:
        raise unknown_key(config, key)
    node: Any = holder._get_node(name, validate_access=False)
    is_group = isinstance(node, DictConfig) and not is_open(node)
    if is_group and isinstance(value, Mapping):
        for inner, item in value.items():
            change(config, f"{key}.{inner}", item)
    elif is_group:
        keys = ", ".join(f"{key}.{inner!s}" for inner in node)
        raise UatError(f"{key}={value} names a group of settings: give one of {keys}.")
    else:
        if isinstance(node, IntegerNode) and isinstance(value, float) and value.is_integer():
            value = int(value)  # steps=1e5
        try:
            with writable(holder):
                holder[name] = value
        except OmegaConfBaseException as error:
            kind = _KINDS.get(type(node))
            cause = f"give {kind}" if kind else str(error).splitlines()[0].rstrip(".")
            raise UatError(f"{key}={value!s:.60} is not allowed: {cause:.200}.") from error


def holder_of(config: DictConfig, key: str) -> DictConfig | None:
    """The node that has a dotted key, or is open and so takes any."""
    *path, name = key.split(".")
    node: Any = config
    for part in path:
        if not isinstance(node := part in list(node) and node._get_node(part), DictConfig):
            return None
    return node if name in list(node) or is_open(node) else None


def is_open(node: DictConfig) -> bool:
    return not is_dataclass(OmegaConf.get_type(node))


def unknown_key(config: DictConfig, key: str) -> UatError:
    known = [name for name in flattened(plain(config)) if not name.startswith("hydra.")]
    path, dot, name = key.rpartition(".")
    beside = {
        k.removeprefix(path + dot).split(".")[0]: k for k in known if k.startswith(path + dot)
    }
    if namesakes := [k for k in known if k.endswith(f".{key}")]:
        hint = f"Did you mean {' or '.join(namesakes)}?"
    elif beside:
        hint = suggestion(name, beside)
    else:
        hint = suggestion(path, dict.fromkeys(k.split(".")[0] for k in known))
    return UatError(f"{key:.60} is not a key. {hint}")


def plain(config: Any, resolve: bool = False) -> Any:
    return OmegaConf.to_container(config, resolve=resolve, enum_to_str=True)


def flattened(node: Mapping[str, Any]) -> dict[str, Any]:
    """Each value by its dotted key."""

    def leaves(node: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in node.items():
            if isinstance(value, dict) and value:
                yield from leaves(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}{key}", value

    return dict(leaves(node, ""))


def literal(value: Any) -> Any:
    """Text in which OmegaConf sees no interpolation but Hydra's ${hydra:...} and ${now:...}."""
    if isinstance(value, list):
        return [literal(item) for item in value]
    if not isinstance(value, str):
        return value
    return re.sub(r"(\\*)\$\{(?!hydra:|now:)", r"\1\1\\${", value)
