"""Hydra's part: it finds the presets, ours and the user's, and composes a choice of them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from hydra import initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from uat.cli import schemas
from uat.cli.syntax import is_text
from uat.core.checks import UatError

GROUPS = (*schemas.CHOICES, "launcher")


class Presets:
    def __init__(self, config_dir: str | None = None) -> None:
        schemas.register()
        with initialize_config_module("uat.conf", job_name="uat", version_base="1.3"):
            self.hydra: Any = GlobalHydra.instance().hydra
        self.own = None if config_dir is None else Path(config_dir).expanduser().absolute()
        if self.own and not self.own.is_dir():
            raise UatError(f"--config-dir {config_dir} is not a folder. Check the path.")
        self.search = [f"hydra.searchpath=[{quoted(f'file://{self.own}')}]"] if self.own else []

    def options(self, group: str) -> list[str]:
        found = self.hydra.config_loader.get_group_options(group, overrides=self.search)
        return [name for name in found if not name.startswith("base_")]

    def compose(self, overrides: list[str], name: str = "config") -> DictConfig:
        with plain_errors():
            config = self.hydra.config_loader.load_configuration(
                name, [*self.search, *overrides], RunMode.RUN
            )
        OmegaConf.set_struct(config, False)
        return config

    def job_node(self, config: DictConfig) -> schemas.Node:
        """All but Hydra's own settings, with every key present and nothing resolved yet."""
        node: Any = OmegaConf.to_container(config)
        chosen = node.pop("hydra")["runtime"]["choices"]
        for group in GROUPS:
            self._refuse_namesake(group, chosen[group])
        # A user's preset goes by its file's name, not by that of the preset it starts from.
        unnamed = {
            group
            for group in ("target", "dataset")
            if not _is_bundled(group, chosen[group])
            and isinstance(node[group], dict)
            and _is_bundled(group, node[group].get("name", schemas.CHOICES[group]))
        }
        return schemas.completed(node, chosen, unnamed)

    def _refuse_namesake(self, group: str, name: str) -> None:
        """Hydra would take the bundled one without a word."""
        if self.own and _is_bundled(group, name):
            own = self.own / group / f"{name}.yaml"
            if own.is_file() and own.read_bytes() != _bundled(group, name).read_bytes():
                raise UatError(f"{own} has the name of a bundled preset. Give it another.")


def _bundled(group: str, name: str) -> Any:
    return files("uat.conf") / group / f"{name}.yaml"


def _is_bundled(group: str, name: str) -> bool:
    return _bundled(group, name).is_file()


def resolved(node: schemas.Node, values: Mapping[str, Any]) -> schemas.Node:
    """`node` with the command line's values, and then its interpolations resolved."""
    with plain_errors():
        config = OmegaConf.create(node)
        for key, value in values.items():
            OmegaConf.update(config, key, literal(value) if is_text(key) else value, merge=False)
        plain: Any = OmegaConf.to_container(config, resolve=True)
    return plain


def literal(value: Any) -> Any:
    """Text in a form where OmegaConf sees no ${interpolation}."""
    if isinstance(value, list):
        return [literal(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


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
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError, OSError) as error:
        if "hydra/launcher/submitit" in str(error):
            raise UatError(
                "This launcher needs Hydra's submitit plugin. Install uat with its slurm extra, "
                "as in: pip install '.[slurm]'"
            ) from error
        if key := re.search(r"Could not override '(hydra\.launcher\.[^']*)'", str(error)):
            raise UatError(
                f"{key[1]} is not a key of this launcher. "
                "`uat sweep launcher=slurm --cfg hydra -p hydra.launcher` lists those of Slurm."
            ) from error
        told = f"{error} {error.__cause__ or ''}"
        gist = re.split(r"\n\s*(?:Config search path|To append|full_key|See http)", told)[0]
        raise UatError(f"The config cannot be read: {' '.join(gist.split()):.400}") from error
