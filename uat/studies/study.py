"""A study is one module: a docstring, a dataclass `Config`, and `run(lab, config)`."""

import ast
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, is_dataclass
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from uat.core.checks import UatError, choice
from uat.core.presets import composed, flattened, literal, plain
from uat.studies.config import change_setting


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

    def origins(self, config: Any) -> dict[str, tuple[Any, str]]:
        """Each setting's value, and whose it is. A study with a source lists what is `ASSUMED`."""
        defaults, assumed = flattened(plain(self.defaults())), getattr(self.module, "ASSUMED", None)

        def origin(key: str, value: Any) -> str:
            if value != defaults.get(key) and "${" not in str(defaults.get(key)):
                return "yours"
            if assumed is None:
                return "default"
            return "assumed" if {key, key.partition(".")[0]} & {*assumed} else "the source"

        return {
            key: (value, origin(key, value)) for key, value in flattened(asdict(config)).items()
        }


def _first_line(text: str | None) -> str:
    return (text or "").strip().partition("\n")[0]


def _imported(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"uat_study_{path.stem}", path) if path.is_file() else None
    if spec is None or spec.loader is None:
        raise UatError(f"{path} is not a Python file. Check the path.")
    module = sys.modules[spec.name] = module_from_spec(spec)  # where a dataclass looks for it
    spec.loader.exec_module(module)
    return module
