"""`uat study`."""

import shutil
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from uat.cli.arguments import (
    WANDB_KEYS,
    Parser,
    assignments,
    checked_out,
    command_line,
    single_values,
    wandb_settings,
)
from uat.cli.syntax import swept_values
from uat.core.checks import UatError, choice
from uat.core.grid import MAX_NETWORKS
from uat.engine.placement import DEFAULT_DEVICE, DEVICES
from uat.models.activations import BUILT_IN
from uat.studies import run_study
from uat.studies.config import Config, study_config, study_defaults

if TYPE_CHECKING:
    from rich.console import Console

    from uat.results.results import Results

_DESCRIPTION = """\
Test a tutorial's claims, and write the findings, the figures and a report.

Examples:
  uat study
  uat study sixty_neurons out=outputs/sixty
  uat study reciprocal --cfg job
  uat study reciprocal seed=0..2 steps=1000

With no name, the studies are listed. The keys are those that --cfg job prints, and
out, device and wandb.*, as in a sweep."""

_RUNNING_KEYS = ("out", "device", *WANDB_KEYS)


def run(arguments: list[str]) -> None:
    parser = Parser("study", "[NAME] [key=value ...] [--cfg job]", _DESCRIPTION)
    parser.add_argument("-c", "--cfg", choices=["job"], help="print the config and train nothing")
    options = parser.parse_intermixed_args(arguments)
    if not options.words:
        for name, config in study_defaults().items():
            print(f"{name:<23}{config['summary']}")
        return
    name, *words = sorted(options.words, key=lambda word: "=" in word)
    given = assignments(words)
    running = single_values({k: given.pop(k) for k in _RUNNING_KEYS if k in given}, _RUNNING_KEYS)
    config = study_config(name, _changes(given))
    if options.cfg:
        print(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), end="")
    else:
        _launch(name, config, running, arguments)


def _changes(given: dict[str, str]) -> Config:
    """A study is one job, so several values make a list."""
    changes: Config = {}
    for key, text in given.items():
        *groups, leaf = key.split(".")
        options = list(BUILT_IN) if leaf == "activation" else []
        # A study's target may be a formula.
        values = [text] if leaf == "target" else swept_values(key, text, MAX_NETWORKS, options)
        node = changes
        for group in groups:
            if not isinstance(node := node.setdefault(group, {}), dict):
                raise UatError(f"{key} contradicts {group}={node}. Leave one of the two out.")
        node[leaf] = values[0] if len(values) == 1 else values
    return changes


def _launch(name: str, config: Config, running: dict[str, Any], arguments: list[str]) -> None:
    from uat.cli.compilation_cache import use_compilation_cache
    from uat.cli.follow import following
    from uat.results import store

    device = choice("device", running.get("device", DEFAULT_DEVICE), DEVICES)
    wandb, out = wandb_settings(running), checked_out(running.get("out"))
    is_new = out is None or not Path(out).expanduser().exists()
    folder = store.prepare(out)
    try:
        with following(
            folder, command_line("study", arguments, folder), [config], wandb
        ) as follower:
            use_compilation_cache()
            follower.follow(partial(run_study, name, config, folder, device))
            follower.finish(lambda results: None, _print_findings)
    except UatError as error:
        # A study checks some of its settings only as it begins, when the folder is already made.
        if is_new and not store.stored_jobs(folder):
            shutil.rmtree(folder)
            raise UatError(str(error)) from None
        raise


def _print_findings(results: "Results", console: "Console") -> None:
    from uat.analysis.findings import Finding
    from uat.results.files import read_json
    from uat.views.terminal import print_findings

    findings = read_json(results.folder / "findings.json")
    print_findings([Finding(**finding) for finding in findings], console)
    print(f"\nThe report is {results.folder / 'report.html'}")
