"""Hydra's part: it composes the primary config with presets, ours and the user's.

Each of Hydra's own settings, `hydra.*`, is honoured or refused.
"""

import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from functools import reduce
from importlib.resources import files
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from hydra._internal.config_loader_impl import get_overrides_dirname
from hydra._internal.hydra import Hydra
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Override, OverrideType, Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from uat.cli.schemas import Node
from uat.core.checks import UatError, choice
from uat.core.presets import config_loader, flattened, literal, plain

BASE = "config"  # conf/config.yaml
PRIMARY = "uat_primary"  # in Hydra's store
_UNKNOWN_TO_LAUNCHER = re.compile(
    r"override 'hydra\.launcher\.([^']*)'|Key '([^']*)' not in '\w*(?:Launcher|Queue)Conf'"
)
# Hydra's own settings, by how they begin.
_HONOURED = ("job.name", "job.env_set", "job.env_copy", "job.config.", "searchpath", "launcher.")
_FILLED_IN = (
    "runtime.choices",
    "runtime.config_sources",
    "runtime.cwd",
    "runtime.version",
    "overrides.",
    "job.config_name",
    "job.override_dirname",
)
_FOLDERS = "everything goes to the folder given by out="
_LOGS = "uat keeps no log through Hydra"
# Why each would have no effect.
_REFUSED = {
    "run": _FOLDERS,
    "sweep.": _FOLDERS,
    "output_subdir": _FOLDERS,
    "job.chdir": _FOLDERS,
    "launcher.submitit_folder": _FOLDERS,
    "launcher.stderr_to_stdout": "each task has one log",
    "sweeper": "list the values on the command line",
    "mode": "several values always make a sweep",
    "callbacks": "networks train in batches, not as Hydra's jobs",
    "verbose": _LOGS,
    "hydra_logging": _LOGS,
    "job_logging": _LOGS,
}


class Composed(NamedTuple):
    jobs: list[Node]  # resolved, and without Hydra's own settings
    config: DictConfig  # one of them as Hydra takes it, with those settings
    environment: dict[str, str]  # what the jobs are to run with
    overrides: list[str]  # the first job's presets and settings, for Hydra


class Composer:
    def __init__(self, options: Namespace, groups: Mapping[str, str]) -> None:
        """`groups` has the presets to choose where the user's primary config chooses none."""
        given = {"--config-path": options.config_path, "--config-dir": options.config_dir}
        self.folders = [_folder(option, path) for option, path in given.items() if path is not None]
        self.name = options.config_name or (BASE if options.config_path else None)
        self.groups = groups
        # The arguments that are Hydra's own settings, and the others.
        self.settings = [
            w for w in options.words if w.lstrip("+~").startswith(("hydra.", "hydra/"))
        ]
        self.words = [word for word in options.words if word not in self.settings]
        setbase("1.3")
        self.hydra: Any = Hydra("uat", config_loader(*map(str, self.folders)))
        with plain_errors():
            ConfigStore.instance().store(PRIMARY, self._primary())

    def _primary(self) -> dict[str, Any]:
        """The user's, if any, with what it leaves out put first in its defaults."""
        node = {} if self.name is None else self._own(self.name.removesuffix(".yaml"))
        if not isinstance(node, dict) or not isinstance(own := node.get("defaults", []), list):
            raise UatError(f"{self.name} must have `key: value` lines, and `defaults` a list.")
        chosen = {str(key).lstrip("/") for item in own if isinstance(item, dict) for key in item}
        ours = [{group: name} for group, name in self.groups.items() if group not in chosen]
        defaults = [BASE, *ours, *(item for item in own if item not in (BASE, f"/{BASE}"))]
        return node | {"defaults": defaults if "_self_" in own else [*defaults, "_self_"]}

    def _own(self, name: str) -> Any:
        for folder in self.folders:
            if (path := folder / f"{name}.yaml").is_file():
                return plain(OmegaConf.load(path))
        if name == BASE:
            return {}
        if not self.folders:
            raise UatError(f"--config-name {name} needs its folder: add --config-dir FOLDER.")
        names = sorted(path.stem for folder in self.folders for path in folder.glob("*.yaml"))
        return choice("--config-name", name, names or [BASE])

    def options(self, group: str) -> list[str]:
        """The presets of a group, or none if there is no such group."""
        with plain_errors():
            return self.hydra.config_loader.get_group_options(
                group, config_name=PRIMARY, overrides=self.settings
            )

    def compose(self, choices: Mapping[str, str]) -> DictConfig:
        """With a preset for each of some groups."""
        with plain_errors():
            try:
                config = self.load(self.overrides(choices))
            except AssertionError as error:  # OmegaConf's, at a key under a null
                raise UatError(f"Hydra cannot apply {' '.join(self.settings):.200}.") from error
        config.hydra.job.config_name = self.name or BASE
        for group in self.groups:
            self._refuse_namesake(group, config.hydra.runtime.choices.get(group))
        return config

    def overrides(self, choices: Mapping[str, str]) -> list[str]:
        """Hydra wants a + before a group that the defaults lack, such as a user's experiment/."""
        known: Any = self.groups
        if choices.keys() - known:
            loader = self.hydra.config_loader
            known = loader.compute_defaults_list(PRIMARY, self.settings, RunMode.MULTIRUN)
            known = known.overrides.known_choices
        chosen = (f"{'' if g in known else '+'}{g}={quoted(name)}" for g, name in choices.items())
        return [*chosen, *self.settings]

    def load(self, overrides: list[str], name: str = PRIMARY) -> DictConfig:
        return self.hydra.config_loader.load_configuration(name, overrides, RunMode.RUN)

    def refuse_unused(self, config: DictConfig) -> None:
        """Any of Hydra's settings that would do nothing: whatever differs from conf/config.yaml."""
        if not (self.settings or self.folders):
            return
        for key in (argument.lstrip("+~").removeprefix("hydra.") for argument in self.settings):
            if key.startswith(_FILLED_IN):
                raise UatError(
                    f"hydra.{key:.60} is not allowed: Hydra fills that in. Leave it out."
                )
        launcher = launcher_of(config)
        base = self.load([f"hydra/launcher={launcher or 'basic'}"], BASE)
        given, usual = flattened(plain(config.hydra)), flattened(plain(base.hydra))
        if given["mode"] == "MULTIRUN":
            usual["mode"] = given["mode"]
        for key in given | usual:
            if given.get(key) == usual.get(key) or key.startswith(_FILLED_IN):
                continue
            reason = next((why for start, why in _REFUSED.items() if key.startswith(start)), None)
            if key.startswith("launcher.") and launcher is None:
                reason = "it goes with launcher=slurm"
            if reason or not key.startswith(_HONOURED):
                raise UatError(f"hydra.{key} is not used: {reason or 'leave it out'}.")

    def show(self, composed: Composed, options: Namespace) -> None:
        """Answer --cfg or --info."""
        if not options.cfg:
            self.hydra.show_info(options.info, PRIMARY, composed.overrides)
            return
        hydra = {"hydra": plain(composed.config.hydra)}
        parts = {
            "job": composed.jobs,
            "hydra": [hydra],
            "all": [hydra | job for job in composed.jobs],
        }
        path = options.package.split(".") if options.package else []
        try:
            print(as_yaml([reduce(getitem, path, node) for node in parts[options.cfg]]), end="")
        except (KeyError, TypeError):
            raise UatError(f"--package {options.package} is not in this config.") from None

    def _refuse_namesake(self, group: str, name: str | None) -> None:
        """Hydra would take the bundled one without a word."""
        bundled = files("uat.conf") / group / f"{name}.yaml"
        for own in (folder / group / f"{name}.yaml" for folder in self.folders):
            if own.is_file() and bundled.is_file() and own.read_bytes() != bundled.read_bytes():
                raise UatError(f"{own} has the name of a bundled preset. Give it another.")


def _folder(option: str, path: str) -> Path:
    if not (folder := Path(path).expanduser().absolute()).is_dir():
        raise UatError(f"{option} {path} is not a folder. Check the path.")
    return folder


def quoted(text: str) -> str:
    """Text as a value in Hydra's grammar."""
    return QuotedString(text, Quote.double).with_quotes()


@contextmanager
def plain_errors() -> Iterator[None]:
    """Hydra's and OmegaConf's errors as one line."""
    try:
        yield
    except UatError:
        raise
    except KeyError as error:  # from hydra.job.env_copy
        raise UatError(f"The config needs {error}, which is not set.") from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, OSError) as error:
        if "hydra/launcher/submitit" in str(error):
            raise UatError(
                "This launcher needs Hydra's submitit plugin. Install uat with its slurm extra, "
                "as in: pip install '.[slurm]'"
            ) from error
        if key := _UNKNOWN_TO_LAUNCHER.search(str(error)):
            raise UatError(
                f"hydra.launcher.{key[1] or key[2]} is not a key of this launcher. "
                "`uat sweep launcher=slurm --cfg hydra -p hydra.launcher` lists those of Slurm."
            ) from error
        told = f"{error} {error.__cause__ or ''}".replace(f"'{PRIMARY}'", "the primary config")
        gist = re.split(r"\n\s*(?:Config search path|full_key|See http)", told)[0]
        raise UatError(f"The config cannot be read: {' '.join(gist.split()):.400}") from error


def launcher_of(config: DictConfig) -> str | None:
    """None where the jobs train in this process."""
    name = config.hydra.runtime.choices["hydra/launcher"]
    return None if name == "basic" else name


def environment_of(config: DictConfig) -> dict[str, str]:
    """hydra.job.env_set, to which Hydra has added hydra.job.env_copy."""
    with plain_errors():
        environment = plain(config.hydra.job.env_set, resolve=True)
    for name in (name for name in environment if not name or "=" in name):
        raise UatError(f"hydra.job.env_set has {name!r}, which is not a variable's name.")
    return environment


def describe_job(config: DictConfig, number: int, values: dict[str, Any]) -> None:
    """Make ${hydra:...} speak of this job, whose `values` did not pass through Hydra."""
    hydra = config.hydra
    lines = {key: f"{key}={value}" for key, value in values.items()}
    overrides = [
        Override(OverrideType.CHANGE, key, None, None, input_line=line)
        for key, line in lines.items()
    ]
    hydra.job.num, hydra.job.id = number, str(number)
    dirname = get_overrides_dirname(overrides, **hydra.job.config.override_dirname)
    with plain_errors():
        hydra.overrides.task = literal(list(lines.values()))
        hydra.job.override_dirname = literal(dirname)

    def resolve(path: str) -> Any:
        # Hydra's own resolver gives null for what is not there.
        if (value := OmegaConf.select(hydra, path, default=...)) is ...:
            raise UatError(f"${{hydra:{path}}} has no value. `--cfg hydra` shows what has.")
        return value

    OmegaConf.register_new_resolver("hydra", resolve, replace=True)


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


def as_yaml(nodes: list[Node]) -> str:
    """A document for each job."""
    return yaml.safe_dump_all(nodes, sort_keys=False, allow_unicode=True)
