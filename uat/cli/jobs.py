"""What sweeps and studies share: from what Hydra composed to typed jobs, and showing them."""

from argparse import Namespace
from collections.abc import Mapping
from enum import Enum
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from omegaconf import DictConfig, ListConfig

from uat.cli.composer import PRIMARY, Composer, plain_errors
from uat.cli.schemas import Node, add_key
from uat.core.checks import UatError
from uat.core.presets import plain


class Composed(NamedTuple):
    jobs: list[Node]  # resolved, and without Hydra's own settings
    config: DictConfig  # one of them as Hydra takes it, with those settings
    environment: dict[str, str]  # what the jobs are to run with
    overrides: list[str]  # the first job's presets and settings, for Hydra


def written(composed: DictConfig) -> Node:
    """What the YAML files say, apart from Hydra's own settings."""
    return {key: value for key, value in plain(composed).items() if key != "hydra"}


def with_hydra(schema: DictConfig, composed: DictConfig) -> DictConfig:
    add_key(schema, "hydra", composed.hydra)
    return schema


def resolved(config: DictConfig) -> Node:
    with plain_errors():
        return {str(key): _resolved(config[key]) for key in config if key != "hydra"}


def _resolved(value: Any) -> Any:
    """In types that YAML can hold."""
    if isinstance(value, DictConfig):
        return {key: _resolved(value[key]) for key in value}
    if isinstance(value, ListConfig):
        return list(map(_resolved, value))
    if isinstance(value, Enum):
        return value.name
    return str(value) if isinstance(value, Path) else value


def show(composed: Composed, composer: Composer, options: Namespace) -> None:
    """Answer --cfg or --info."""
    if not options.cfg:
        composer.hydra.show_info(options.info, PRIMARY, composed.overrides)
        return
    hydra = {"hydra": plain(composed.config.hydra)}
    parts: Mapping[str, list[Any]] = {
        "job": composed.jobs,
        "hydra": [hydra],
        "all": [hydra | job for job in composed.jobs],
    }
    path = options.package.split(".") if options.package else []
    try:
        print_yaml([reduce(getitem, path, node) for node in parts[options.cfg]])
    except (KeyError, TypeError):
        raise UatError(f"--package {options.package} is not in this config.") from None


def print_yaml(nodes: list[Node]) -> None:
    """A document for each job."""
    print(yaml.safe_dump_all(nodes, sort_keys=False, allow_unicode=True), end="")
