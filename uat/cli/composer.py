"""Hydra's part: it composes the primary config with presets, ours and the user's."""

import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from hydra._internal.hydra import Hydra
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from uat.core.checks import UatError, choice
from uat.core.presets import config_loader, plain

BASE = "config"  # conf/config.yaml
PRIMARY = "uat_primary"  # in Hydra's store
_UNKNOWN_TO_LAUNCHER = re.compile(
    r"override 'hydra\.launcher\.([^']*)'|Key '([^']*)' not in '\w*(?:Launcher|Queue)Conf'"
)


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
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError, OSError) as error:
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
