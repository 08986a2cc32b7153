"""`uat study`."""

import shutil
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.utils import env_override
from omegaconf import DictConfig

from uat.cli import hydra_settings
from uat.cli.arguments import Parser, assignments, command_line
from uat.cli.composer import Composer
from uat.cli.jobs import Composed, resolved, show, with_hydra, written
from uat.cli.schemas import Node, Running, with_running
from uat.cli.syntax import is_text, swept_values
from uat.core.backends import CPU_ALONE
from uat.core.checks import UatError
from uat.core.grid import MAX_NETWORKS
from uat.core.presets import literal
from uat.models.activations import BUILT_IN
from uat.studies import run_study
from uat.studies.config import change_setting
from uat.studies.study import Study, summaries

if TYPE_CHECKING:
    from uat.results.results import Results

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
    hydra_settings.refuse_unused(composed, composer)
    hydra_settings.describe_job(composed, 0, given)
    if hydra_settings.launcher_of(composed):
        raise UatError("hydra/launcher is not used: a study runs in this process.")
    environment = hydra_settings.environment_of(composed)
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
            show(Composed([job], config, environment, composer.settings), composer, options)
        else:
            _launch(study, settings, running, arguments)


def typed(study: Study, composed: DictConfig) -> DictConfig:
    """The study's settings and a command's, with what Hydra composed from the user's files."""
    config = with_hydra(with_running(study.defaults()), composed)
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


def _launch(study: Study, settings: Node, running: Running, arguments: list[str]) -> None:
    from uat.cli.compilation_cache import use_compilation_cache
    from uat.cli.follow import following
    from uat.results import store

    is_new = running.out is None or not Path(running.out).expanduser().exists()
    folder = store.prepare(running.out)
    command = command_line("study", arguments, folder)
    try:
        with following(folder, command, [settings], running.wandb) as follower:
            use_compilation_cache()
            follower.follow(
                partial(run_study, study.module, settings, folder, running.device, running.lanes)
            )
            follower.finish(_findings_text)
    except UatError as error:
        # A study may refuse a setting only as it begins, when the folder is already made.
        if is_new and not store.stored_jobs(folder):
            shutil.rmtree(folder)
            raise UatError(str(error)) from None
        raise


def _findings_text(results: "Results") -> str:
    from uat.analysis.findings import stored_findings
    from uat.views.terminal import as_text, terminal_look

    findings = as_text(results, stored_findings(results.folder), terminal_look())
    return f"{findings}\n\nThe report is {results.folder / 'report.html'}"
