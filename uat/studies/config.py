"""A study's settings: its YAML file, and the user's changes to it."""

from collections.abc import Callable, Iterator, Mapping
from importlib.resources import files
from typing import Any, TypeVar

import yaml

from uat.core.checks import UatError, choice, suggestion

T = TypeVar("T")
Config = dict[str, Any]


def study_defaults() -> dict[str, Config]:
    paths = sorted((files("uat.conf") / "study").iterdir(), key=lambda path: path.name)
    return {path.name.removesuffix(".yaml"): yaml.safe_load(path.read_bytes()) for path in paths}


def study_config(name: str, changes: Mapping[str, Any]) -> Config:
    defaults = study_defaults()
    return _changed(defaults[choice("study", name, defaults)], changes, "")


def _changed(defaults: Config, changes: Any, prefix: str) -> Config:
    if not isinstance(changes, Mapping):
        keys = ", ".join(prefix + key for key in defaults)
        raise UatError(f"{prefix[:-1]}={changes} names a group of settings: give one of {keys}.")
    for key in changes.keys() - defaults.keys():
        raise UatError(f"{prefix}{key} is not a setting of this study. {suggestion(key, defaults)}")
    return {
        key: _changed(default, changes.get(key, {}), f"{prefix}{key}.")
        if isinstance(default, dict)
        else changes.get(key, default)
        for key, default in defaults.items()
    }


def flattened(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def each(key: str, given: Any, check: Callable[..., T], *limits: Any) -> list[T]:
    """One value or a list, each through a check of uat.core.checks."""
    values = given if isinstance(given, list | tuple) else [given]
    if not values:
        raise UatError(f"{key}=[] is empty: give at least one value.")
    return list(dict.fromkeys(check(key, value, *limits) for value in values))
