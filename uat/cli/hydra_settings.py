"""Hydra's own settings, `hydra.*`: each is honoured or refused."""

from typing import Any

from hydra._internal.config_loader_impl import get_overrides_dirname
from hydra.core.override_parser.types import Override, OverrideType
from omegaconf import DictConfig, OmegaConf

from uat.cli.composer import BASE, Composer, plain_errors
from uat.core.checks import UatError
from uat.core.presets import flattened, literal, plain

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
# By how a key begins, why it would have no effect.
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


def launcher_of(config: DictConfig) -> str | None:
    """None where the jobs train in this process."""
    name = config.hydra.runtime.choices["hydra/launcher"]
    return None if name == "basic" else name


def refuse_unused(config: DictConfig, composer: Composer) -> None:
    """Whatever differs from conf/config.yaml, be it from a file or from the command line."""
    if not (composer.settings or composer.folders):
        return
    for key in (argument.lstrip("+~").removeprefix("hydra.") for argument in composer.settings):
        if key.startswith(_FILLED_IN):
            raise UatError(f"hydra.{key:.60} is not allowed: Hydra fills that in. Leave it out.")
    launcher = launcher_of(config)
    base = composer.load([f"hydra/launcher={launcher or 'basic'}"], BASE)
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
