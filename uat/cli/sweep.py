"""`uat sweep`."""

from functools import reduce
from operator import getitem
from textwrap import fill

import yaml
from omegaconf import OmegaConf

from uat.cli.arguments import Parser, command_line
from uat.cli.overrides import Composed, compose_jobs
from uat.cli.presets import GROUPS, Presets
from uat.cli.schemas import Node
from uat.core.checks import UatError
from uat.models.activations import BUILT_IN

_DESCRIPTION = """\
Train a grid of small networks, and draw their error against neurons.

Examples:
  uat sweep activation=tanh 'width=range(1,100)'
  uat sweep activation=tanh,relu width=1..99 seed=0..4 optimizer=adam
  uat sweep target=formula 'target.expr=sin(x)/x' 'target.domain=[0.1,20]'
  uat sweep target=runge,parabola tolerance=1e-3 out=outputs/two_targets
  uat sweep dataset=csv dataset.path=days.csv dataset.x=MinTemp dataset.y=MaxTemp
  uat sweep launcher=slurm shards=8 width=1..500 seed=0..9 optimizer=lm

width, activation, seed and optimizer.lr are batched: all their combinations train in one job.
Each takes a value, a,b,c or a..b (which includes b), or any Hydra sweep. Several values of any
other key make a job each. Put single quotes around an argument with brackets, * or spaces.
The same `out` again resumes or extends a sweep."""


def run(arguments: list[str]) -> None:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    presets = Presets(options.config_dir)
    composed = compose_jobs(options.words, presets)
    if options.help:
        print(parser.format_help(), _choices(presets), "\nConfig:", sep="\n")
        print(_yaml(composed.jobs[:1]), end="")
    elif options.cfg:
        print(_config_text(composed, options.cfg, options.package), end="")
    elif options.info:
        presets.hydra.show_info(options.info, "config", composed.overrides)
    else:
        from uat.cli.launch import launch

        launch(composed, lambda folder: command_line("sweep", arguments, folder))


def _parser() -> Parser:
    parser = Parser("sweep", "[key=value ...] [options]", _DESCRIPTION)
    add = parser.add_argument
    add("-h", "--help", action="store_true", help="show this, with the config")
    add("-c", "--cfg", choices=("job", "hydra", "all"), help="print the config and train nothing")
    add("-p", "--package", metavar="KEY", help="with --cfg, print this part alone")
    add("-cd", "--config-dir", metavar="DIR", help="your own target/, dataset/ and other presets")
    reports = ("all", "defaults", "defaults-tree", "plugins", "searchpath")
    add(
        "-i", "--info", nargs="?", const="all", choices=reports, metavar="PART", help="Hydra's info"
    )
    add("-m", "--multirun", "--resolve", action="store_true", help="as in Hydra, but always on")
    return parser


def _choices(presets: Presets) -> str:
    choices = {group: presets.options(group) for group in GROUPS} | {"activation": [*BUILT_IN]}
    lines = (f"{key}: {', '.join(sorted(names))}" for key, names in choices.items())
    wrapped = (fill(line, 98, initial_indent="  ", subsequent_indent=" " * 6) for line in lines)
    return "\n".join(["Choices:", *wrapped])


def _config_text(composed: Composed, part: str, package: str | None) -> str:
    hydra = {"hydra": OmegaConf.to_container(composed.hydra.hydra, enum_to_str=True)}
    nodes = {"job": composed.jobs, "hydra": [hydra], "all": [hydra | j for j in composed.jobs]}[
        part
    ]
    try:
        return _yaml([reduce(getitem, package.split("."), n) for n in nodes] if package else nodes)
    except (KeyError, TypeError):
        raise UatError(f"--package {package} is not in this config. Leave it out.") from None


def _yaml(nodes: list[Node]) -> str:
    """A document for each job."""
    return yaml.safe_dump_all(nodes, sort_keys=False, allow_unicode=True)
