"""From a sweep's `key=value` arguments to one resolved config for each job."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from omegaconf import DictConfig, OmegaConf

from uat.cli.arguments import assignments
from uat.cli.composer import Composed, Composer, describe_job, environment_of, launcher_of, resolved
from uat.cli.schemas import GROUPS, OWN_OPTIMIZER, Node, has_key, sweep_schema, written
from uat.cli.syntax import axis_values, is_text, swept_values
from uat.core.checks import UatError, choice
from uat.core.grid import BUDGETS, DEFAULT_AXES, MAX_NETWORKS
from uat.core.presets import change, holder_of, literal, plain, preset_names, presets, unknown_key
from uat.models.activations import BUILT_IN
from uat.problems.settings import Target

MAX_JOBS = 1000  # with their shards, they must fit a Slurm array of the default size
AXES = (*BUDGETS | DEFAULT_AXES, "optimizer.lr")
_ONE_FOR_ALL_JOBS = ("out", "launcher", "shards", "device", "lanes", "wandb")
_NAMED_BY_FILE = ("target", "dataset")  # a user's preset does not go by the one it starts from


def compose_jobs(composer: Composer) -> Composed:
    given = assignments(composer.words)
    if "optimizer._target_" in given:
        given.setdefault("optimizer", OWN_OPTIMIZER)
    groups = {
        key: _preset_names(key, text, options)
        for key, text in given.items()
        if key not in AXES and "." not in key and (options := composer.options(key))
    }
    axes = {key: _axis(key, given[key]) for key in AXES if key in given}
    swept = {
        key: swept_values(key, text, MAX_JOBS)
        for key, text in given.items()
        if key not in groups and key not in axes
    }
    if (count := math.prod(map(len, [*groups.values(), *swept.values()]))) > MAX_JOBS:
        raise UatError(
            f"This sweep has {count:,} jobs, and the limit is {MAX_JOBS:,}. Sweep fewer values. "
            f"Those of {', '.join(AXES)} do not count, as they share a job."
        )
    # OmegaConf is slow on 100,000 seeds, so it sees a list of an axis as it was typed.
    swept |= {key: [given[key] if isinstance(v, list) else v] for key, v in axes.items()}

    choices = list(_combinations(groups))
    composed = [composer.compose(names) for names in choices]
    for config in composed:
        composer.refuse_unused(config)
    configs = list(map(typed, composed))
    _refuse_idle_keys(swept, groups, configs)
    takers = {key: _takers(key, configs) for key in swept}
    jobs: list[Node] = []
    for_all: list[Node] = []
    for index, (names, config) in enumerate(zip(choices, configs, strict=True)):
        OmegaConf.copy_cache(configs[0], config)  # so that ${now:...} is one moment
        for values in _combinations(swept):
            describe_job(config, len(jobs), names | values)
            own = {key: value for key, value in values.items() if index in takers[key]}
            jobs.append(_job(config, own, axes, {*composed[index], *own}))
            for_all.append(_for_all(jobs[-1], config))
    _refuse_contradictions(jobs, for_all)
    if jobs[0]["shards"] != 1 and not launcher_of(configs[0]):
        raise UatError(
            f"shards={jobs[0]['shards']} has no effect here, where one process uses the whole "
            "machine. Leave it out, or add launcher=slurm."
        )
    overrides = composer.overrides(choices[0])
    return Composed(jobs, configs[-1], for_all[0]["hydra.job.env_set"], overrides)


def typed(composed: DictConfig) -> DictConfig:
    """What Hydra composed, held to the schema, and with every key present."""
    node, chosen = written(composed), composed.hydra.runtime.choices
    config = sweep_schema(composed)
    for key, value in node.items():
        if key in GROUPS and isinstance(value, dict):
            for name, item in value.items():
                change(config, f"{key}.{name}", item)
        else:
            change(config, key, value)
    for group in _NAMED_BY_FILE:
        bundled = preset_names(group)
        if plain(config[group])["name"] in bundled and chosen.get(group) not in (*bundled, None):
            config[group].name = chosen[group]
    launcher = node.get("launcher", GROUPS["launcher"])
    if launcher != GROUPS["launcher"] and not launcher_of(config):
        raise UatError(
            f"A file sets launcher to {launcher}, which chooses no preset. Under "
            f"`defaults`, write `- override /launcher: {launcher}`."
        )
    return config


def _axis(key: str, text: str) -> Any:
    limit = min(BUDGETS.get(key, MAX_NETWORKS), MAX_NETWORKS)
    values = axis_values(key, text, limit, list(BUILT_IN) if key == "activation" else ())
    return values[0] if len(values) == 1 else values


def _preset_names(group: str, text: str, options: list[str]) -> list[str]:
    if group == "target" and not text.startswith(("glob(", "choice(")) and set(text) & set("(*^"):
        raise UatError(f"target={text:.60} is not a preset. Write target=formula target.expr=...")
    names = axis_values(group, text, MAX_JOBS, options)
    return list(dict.fromkeys(choice(group, str(name), options) for name in names))


def _combinations(swept: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(swept, values, strict=True)) for values in product(*swept.values()))


def _takers(key: str, configs: list[DictConfig]) -> list[int]:
    """A key goes to the presets that have it, as lr does in optimizer=adam,lm optimizer.lr=0.01.
    Where none has it, it goes to those that are open."""
    group, _, name = key.rpartition(".")
    holders = {i: it for i, c in enumerate(configs) if (it := holder_of(c, key)) is not None}
    if holders:
        return [index for index, holder in holders.items() if name in list(holder)] or [*holders]
    if group in GROUPS and group != "launcher":
        owners = [preset for preset, node in presets(group).items() if has_key(group, node, name)]
        if owners:
            raise UatError(
                f"{key} is not a key of {group}={plain(configs[0][group])['name']}. "
                f"It goes with {group}={' or '.join(owners)}."
            )
    raise unknown_key(configs[0], key)


def _job(config: DictConfig, values: Node, axes: Node, given: set[Any]) -> Node:
    """`given` are the keys that the user set, in a file or on the command line."""
    for key, value in values.items():
        change(config, key, literal(value) if is_text(key) else value)
    job = resolved(config)
    for key in (key for key in values if isinstance(axes.get(key), list)):
        group, _, name = key.rpartition(".")
        (job[group] if group else job)[name] = axes[key]
    if "target.expr" in values and "target.name" not in values:
        job["target"]["name"] = Target.name  # no longer the function that its preset names
    if job["tolerance"] is not None and "objective" not in given:
        job["objective"] = "max"
    if "width" not in given and any(job[key] is not None for key in BUDGETS if key != "width"):
        job["width"] = None
    return job


def _for_all(job: Node, config: DictConfig) -> Node:
    return {key: job[key] for key in _ONE_FOR_ALL_JOBS} | {
        "hydra.job.env_set": environment_of(config),
        "hydra.job.name": plain(config.hydra.job)["name"],
        "hydra.launcher": plain(config.hydra.launcher),
    }


def _refuse_idle_keys(swept: Node, groups: dict[str, list[str]], configs: list[DictConfig]) -> None:
    """A key that no job would read is a mistake, and so is one that merges swept presets."""
    only_tables = all("path" in list(config.dataset) for config in configs)
    for key in (*groups, *swept):
        group, _, name = key.partition(".")
        if group == "target" and only_tables:
            raise UatError(f"{key} has no effect on a table: dataset.y names what to fit.")
        if key in ("target.expr", "dataset.path") and len(groups.get(group, ())) > 1:
            for node in (plain(config[group]) for config in configs):
                if node.get(name) is not None:
                    raise UatError(
                        f"{key} would also replace that of {group}={node['name']}. "
                        "Run it in a command of its own, with the same out."
                    )
        if key == "optimizer.name":
            raise UatError("optimizer.name follows from the preset. Write, say, optimizer=adam.")


def _refuse_contradictions(jobs: list[Node], for_all: list[Node]) -> None:
    for key, value in for_all[0].items():
        if any(other[key] != value for other in for_all):
            raise UatError(f"{key} cannot be swept: all the jobs of a command share it. Give one.")
    for job in jobs:
        if job["tolerance"] is not None and job["objective"] != "max":
            raise UatError(
                f"tolerance={job['tolerance']} bounds the maximum error, which contradicts "
                f"objective={job['objective']}. Leave one of the two out."
            )
