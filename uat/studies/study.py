"""A study is one module: a docstring, a dataclass `Config`, and `run(lab, config)`."""

import ast
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, is_dataclass
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, get_origin

from hydra.errors import HydraException
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from uat.core.checks import UatError, choice
from uat.core.grid import DEFAULT_AXES, INCLUSIVE_RANGE, MAX_NETWORKS, Grid
from uat.core.presets import change, composed, flattened, holder_of, literal, plain
from uat.models.activations import register

T = TypeVar("T")


def summaries() -> dict[str, str]:
    """Of the bundled studies. They are read and not imported, which would load JAX."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("*.py")):
        tree = ast.parse(path.read_bytes())
        if any(isinstance(node, ast.ClassDef) and node.name == "Config" for node in tree.body):
            found[path.stem] = _first_line(ast.get_docstring(tree))
    return found


@dataclass(frozen=True)
class Study:
    module: ModuleType

    @classmethod
    def find(cls, study: str | Path | ModuleType) -> "Study":
        """By a bundled study's name, a file's path, or the module itself."""
        if isinstance(study, ModuleType):
            module = study
        elif isinstance(study, Path) or study.endswith(".py"):
            module = _imported(Path(study).expanduser())
        else:
            module = import_module(f"uat.studies.{choice('study', study, summaries())}")
        if not is_dataclass(getattr(module, "Config", None)) or not hasattr(module, "run"):
            raise UatError(
                f"{study} is not a study: it needs a dataclass `Config`, with the settings, and a "
                "function `run(lab, config)`."
            )
        return cls(module)

    @property
    def summary(self) -> str:
        return _first_line(self.module.__doc__) or self.module.__name__

    def defaults(self) -> DictConfig:
        try:
            config = composed(self.module.Config)
        except (HydraException, OmegaConfBaseException) as error:
            cause = " ".join(str(error).split())
            raise UatError(f"Hydra cannot take this study's Config: {cause:.400}") from error
        config._set_flag("allow_objects", True)  # such as a range, or a function as an activation
        return config

    def configure(self, changes: Mapping[str, Any]) -> Any:
        """The study's Config with these changes, checked by its types and its __post_init__."""
        config = self.defaults()
        for key, value in flattened(changes).items():
            change_setting(config, key, literal(value))
        try:
            return OmegaConf.to_object(config)
        except OmegaConfBaseException as error:
            raise UatError(f"{error.full_key}: {str(error).splitlines()[0]}") from error

    def settings_table(self, config: Any) -> tuple[str, dict[str, list[str]]]:
        """A caption and columns: each setting's value, and whose it is."""
        defaults, assumed = flattened(plain(self.defaults())), getattr(self.module, "ASSUMED", None)

        def origin(key: str, value: Any) -> str:
            if value != defaults.get(key) and "${" not in str(defaults.get(key)):
                return "yours"
            if assumed is None:
                return "default"
            return "assumed" if {key, key.partition(".")[0]} & {*assumed} else "the source"

        given = flattened(asdict(config))
        origins = [origin(key, value) for key, value in given.items()]
        values = ["default" if value is None else str(value) for value in given.values()]
        remark = " Assumed: the source does not give this value." * ("assumed" in origins)
        columns = {"Setting": list(given), "Value": values, "From": origins}
        return f"The study's settings.{remark}", columns


def _first_line(text: str | None) -> str:
    return (text or "").strip().partition("\n")[0]


def _imported(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"uat_study_{path.stem}", path) if path.is_file() else None
    if spec is None or spec.loader is None:
        raise UatError(f"{path} is not a Python file. Check the path.")
    module = sys.modules[spec.name] = module_from_spec(spec)  # where a dataclass looks for it
    spec.loader.exec_module(module)
    return module


def change_setting(config: DictConfig, key: str, value: Any) -> None:
    """As OmegaConf would, but a list may also be given as one value, a range or "a..b"."""
    if isinstance(value, Mapping) and value:
        for inner, item in flattened(value).items():
            change_setting(config, f"{key}.{inner}", item)
        return
    value = value.tolist() if hasattr(value, "tolist") else value
    holder = holder_of(config, key)
    node: Any = holder and holder._get_node(key.rpartition(".")[2], validate_access=False)
    if isinstance(node, ListConfig) and get_origin(node._metadata.ref_type) in (list, tuple):
        value = _as_list(key, value)
    change(config, key, value)


def _as_list(key: str, value: Any) -> Any:
    if isinstance(value, str) and (ends := INCLUSIVE_RANGE.fullmatch(value)):
        value = range(int(ends[1]), int(ends[2]) + 1)
    if isinstance(value, range) and len(value) > MAX_NETWORKS:
        raise UatError(f"{key} has too many values: the limit is {MAX_NETWORKS:,}. Give fewer.")
    if value is None or "${" in str(value):
        return value
    return list(value) if isinstance(value, list | tuple | range) else [value]


def each(key: str, given: Any, check: Callable[..., T], *limits: Any) -> list[T]:
    """One value or a list, each through a check of uat.core.checks."""
    values = given if isinstance(given, list | tuple) else [given]
    if not values:
        raise UatError(f"{key}=[] is empty: give at least one value.")
    return list(dict.fromkeys(check(key, value, *limits) for value in values))


def check_axes(**axes: Any) -> None:
    """Refuse what a sweep would refuse as its `width`, `activation`, `seed` or `lr`."""
    axes = DEFAULT_AXES | axes
    Grid.parse(axes.pop("width"), **axes, register=register)
