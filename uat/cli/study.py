"""`uat study`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from hydra.core.utils import env_override
from omegaconf import DictConfig

from uat.cli.arguments import Parser, assignments
from uat.cli.composer import Composed, Composer, describe_job, environment_of, launcher_of, resolved
from uat.cli.schemas import Running, with_running, written
from uat.cli.syntax import is_text, swept_values
from uat.core.backends import CPU_ALONE
from uat.core.checks import UatError
from uat.core.grid import MAX_NETWORKS
from uat.core.presets import literal
from uat.models.activations import BUILT_IN
from uat.studies.study import Study, change_setting, summaries

_DESCRIPTION = """\
Test a tutorial's claims or your own, and write the findings, the figures and a report.

Examples:
  uat study
  uat study sixty_neurons out=outputs/sixty
  uat study reciprocal --cfg job
  uat study reciprocal seed=0..2 steps=1000
  uat study path/to/mine.py width=1..4

With no name, the bundled studies are listed. The keys are those that --cfg job prints."""

_RUNNING_KEYS = [field.name for field in fields(Running)]


def run(arguments: list[str]) -> None:
    parser = Parser("study", "[NAME | FILE.py] [key=value ...] [options]", _DESCRIPTION)
    parser.add_hydra_options()
    options = parser.parse_intermixed_args(arguments)
    composer = Composer(options, {})
    if not composer.words:
        for name, summary in summaries().items():
            print(f"{name:<23}{summary}")
        return
    name, *words = sorted(composer.words, key=lambda word: "=" in word and not _is_file(word))
    given, composed = assignments(words), composer.compose({})
    composer.refuse_unused(composed)
    describe_job(composed, 0, given)
    if launcher_of(composed):
        raise UatError("hydra/launcher is not used: a study runs in this process.")
    environment = environment_of(composed)
    if given.get("device", composed.get("device")) == "cpu":
        environment = CPU_ALONE | environment
    with env_override(environment):  # already now, as the study's module may import JAX
        study = Study.find(name)
        config = typed(study, composed)
        for key, text in given.items():
            change_setting(config, key, _value(key, text))
        job = resolved(config)
        running = Running.checked(job)
        settings = {key: value for key, value in job.items() if key not in _RUNNING_KEYS}
        study.configure(settings)  # which checks them
        if options.cfg or options.info:
            composer.show(Composed([job], config, environment, composer.settings), options)
        else:
            from uat.cli.launch import launch_study  # --help and --cfg need not wait for pandas

            launch_study(study, settings, running, arguments)


def typed(study: Study, composed: DictConfig) -> DictConfig:
    """The study's settings and a command's, with what Hydra composed from the user's files."""
    config = with_running(study.defaults(), composed)
    for key, value in written(composed).items():
        change_setting(config, key, value)
    return config


def _is_file(word: str) -> bool:
    return word.endswith(".py") and Path(word).is_file()


def _value(key: str, text: str) -> Any:
    """A study is one job, so several values make a list."""
    leaf = key.rpartition(".")[2]
    if leaf == "target":  # it may be a formula
        return literal(text)
    values = swept_values(key, text, MAX_NETWORKS, list(BUILT_IN) if leaf == "activation" else [])
    value = values[0] if len(values) == 1 else values
    return literal(value) if is_text(key) else value
