"""From `key=value` arguments to one resolved config for each job."""

import math
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import product
from typing import Any, NamedTuple

from hydra.core.config_loader import ConfigLoader
from omegaconf import DictConfig

from uat.cli.arguments import assignments
from uat.cli.presets import GROUPS, Presets, quoted, resolved
from uat.cli.schemas import Node, top_level
from uat.cli.syntax import axis_values, swept_values
from uat.core.checks import UatError, choice
from uat.core.grid import DEFAULT_AXES, MAX_NETWORKS, MAX_WIDTH
from uat.models.activations import BUILT_IN
from uat.problems.settings import Target

MAX_JOBS = 1000  # with their shards, they must fit a Slurm array of the default size
AXES = (*DEFAULT_AXES, "optimizer.lr")
_ONE_FOR_ALL_JOBS = ("out", "launcher", "shards", "device", "wandb")


class Composed(NamedTuple):
    jobs: list[Node]
    hydra: DictConfig  # the first job's presets as Hydra composed them, with the launcher
    overrides: list[str]  # those that Hydra composed it from
    loader: ConfigLoader


def compose_jobs(arguments: Sequence[str], presets: Presets) -> Composed:
    for_hydra = [a for a in arguments if a.lstrip("+~").startswith(("hydra.", "hydra/"))]
    given = assignments([argument for argument in arguments if argument not in for_hydra])
    axes = {key: _axis(key, given.pop(key)) for key in AXES if key in given}
    groups = {
        key: _preset_names(key, given.pop(key), presets)
        for key in list(given)
        if _is_group(key, presets)
    }
    swept = {key: swept_values(key, text, MAX_JOBS) for key, text in given.items()}
    if (count := math.prod(map(len, [*groups.values(), *swept.values()]))) > MAX_JOBS:
        raise UatError(
            f"This sweep has {count:,} jobs, and the limit is {MAX_JOBS:,}. Sweep fewer values: "
            f"only {', '.join(AXES)} add no jobs."
        )

    overrides = [
        [f"{'' if group in GROUPS else '+'}{group}={quoted(name)}" for group, name in names.items()]
        + for_hydra
        for names in _combinations(groups)
    ]
    configs = [presets.compose(choices) for choices in overrides]
    nodes = [presets.job_node(config) for config in configs]
    _refuse_idle_keys([*groups, *axes, *swept], nodes, groups)
    jobs = [_job(node, values, axes) for node in nodes for values in _combinations(swept)]
    _refuse_contradictions(jobs)
    _refuse_unused_hydra_settings(configs[0].hydra, for_hydra)
    return Composed(jobs, configs[0], [*presets.search, *overrides[0]], presets.hydra.config_loader)


def dotted_keys(node: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in node.items():
        if isinstance(value, dict):
            yield from dotted_keys(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}"


def unknown_key(key: str, known: Sequence[str], where: str) -> UatError:
    namesakes = [name for name in known if name.endswith(f".{key}")]
    close = namesakes or get_close_matches(key, known, n=1)
    guess = f"Did you mean {' or '.join(close)}? " if close else ""
    return UatError(f"{key:.60} is not a key. {guess}`{where}` lists them all.")


def _axis(key: str, text: str) -> Any:
    limit = MAX_WIDTH if key == "width" else MAX_NETWORKS
    values = axis_values(key, text, limit, list(BUILT_IN) if key == "activation" else ())
    return values[0] if len(values) == 1 else values


def _is_group(key: str, presets: Presets) -> bool:
    """Ours, or a folder of the user's, such as experiment/."""
    has_presets = presets.own and key.isidentifier() and any(presets.own.glob(f"{key}/*.yaml"))
    return key in GROUPS or bool(has_presets and key not in top_level())


def _preset_names(group: str, text: str, presets: Presets) -> list[str]:
    options = presets.options(group)
    if group == "target" and not text.startswith(("glob(", "choice(")) and set(text) & set("(*^"):
        raise UatError(f"target={text:.60} is not a preset. Write target=formula target.expr=...")
    names = axis_values(group, text, MAX_JOBS, options)
    return list(dict.fromkeys(choice(group, str(name), options) for name in names))


def _combinations(swept: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(swept, values, strict=True)) for values in product(*swept.values()))


def _job(node: Node, values: dict[str, Any], axes: dict[str, Any]) -> Node:
    """A key goes to the presets that have it: optimizer=adam,lm optimizer.lr=0.01 is fine."""
    keys = set(dotted_keys(node))
    job = resolved(node, {key: value for key, value in values.items() if key in keys})
    for key in axes.keys() & keys:  # not through OmegaConf, which is slow on 100,000 seeds
        group, _, name = key.rpartition(".")
        (job[group] if group else job)[name] = axes[key]
    if "target.expr" in values and "target.name" not in values:
        job["target"]["name"] = Target.name  # no longer the function that its preset names
    if job["tolerance"] is not None and "objective" not in values:
        job["objective"] = "max"
    return job


def _refuse_idle_keys(keys: list[str], nodes: list[Node], groups: dict[str, list[str]]) -> None:
    """A key that no job would read is a mistake, and so is one that merges swept presets."""
    known = list(dict.fromkeys([*groups, *GROUPS, *(k for n in nodes for k in dotted_keys(n))]))
    only_tables = all("path" in node["dataset"] for node in nodes)
    for key in keys:
        group, _, name = key.partition(".")
        if group == "target" and only_tables:
            raise UatError(f"{key} has no effect on a table: dataset.y names what to fit.")
        if key in ("target.expr", "dataset.path") and len(groups.get(group, ())) > 1:
            for node in (node for node in nodes if node[group].get(name) is not None):
                raise UatError(
                    f"{key} would also replace that of {group}={node[group]['name']}. "
                    "Run it in a command of its own, with the same out."
                )
        if key == "optimizer.name":
            raise UatError("optimizer.name follows from the preset. Write, say, optimizer=adam.")
        if key in known:
            continue
        if group in ("dataset", "optimizer") and (owners := _presets_with(group, name)):
            raise UatError(
                f"{key} is not a key of {group}={nodes[0][group]['name']}. "
                f"It goes with {group}={' or '.join(owners)}."
            )
        raise unknown_key(key, known, "uat sweep --cfg job")


def _presets_with(group: str, name: str) -> list[str]:
    bundled = Presets()
    options = bundled.options(group)
    return [option for option in options if name in bundled.compose([f"{group}={option}"])[group]]


def _refuse_contradictions(jobs: list[Node]) -> None:
    for key in _ONE_FOR_ALL_JOBS:
        if any(job[key] != jobs[0][key] for job in jobs):
            raise UatError(f"{key} cannot be swept: all the jobs of a command share it. Give one.")
    for job in jobs:
        if job["tolerance"] is not None and job["objective"] != "max":
            raise UatError(
                f"tolerance={job['tolerance']} bounds the maximum error, which contradicts "
                f"objective={job['objective']}. Leave one of the two out."
            )


def _refuse_unused_hydra_settings(hydra: DictConfig, for_hydra: list[str]) -> None:
    if any(".dir=" in argument for argument in for_hydra):
        raise UatError("Hydra's folders are not used: everything goes to the folder given by out=.")
    if hydra.runtime.choices["hydra/sweeper"] != "basic" or hydra.sweeper.params:
        raise UatError("Hydra's sweepers are not used: list the values on the command line.")
