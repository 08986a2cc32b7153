"""`uat sweep`."""

from textwrap import fill

from hydra.core.utils import env_override

from uat.cli.arguments import Parser
from uat.cli.composer import Composer, as_yaml, launcher_of
from uat.cli.drawing import drawer
from uat.cli.overrides import compose_jobs
from uat.cli.schemas import GROUPS
from uat.core.backends import CPU_ALONE
from uat.models.activations import BUILT_IN

_DESCRIPTION = """\
Train a grid of small networks, and draw their error against neurons.

Examples:
  uat sweep activation=tanh 'width=range(1,100)'
  uat sweep activation=tanh,relu width=1..99 seed=0..4 optimizer=adam
  uat sweep target=ripple_2d depth=1,2,3 neurons=6..30
  uat sweep model=mlp,rbf,kan parameters=25,50,100,200
  uat sweep target=formula 'target.expr=sin(x)/x' 'target.domain=[0.1,20]'
  uat sweep target=runge,parabola tolerance=1e-3 out=outputs/two_targets
  uat sweep dataset=csv dataset.path=days.csv dataset.x=MinTemp dataset.y=MaxTemp
  uat sweep launcher=slurm shards=8 width=1..500 seed=0..9 optimizer=lm

Give the sizes as one of width (of each layer), neurons or parameters (of the whole network).
Size, activation, seed and optimizer.lr are batched: all their combinations train in one job.
Each takes a value, a,b,c or a..b (which includes b), or any Hydra sweep. Several values of any
other key make a job each. Put single quotes around an argument with brackets, * or spaces.
The same `out` again resumes or extends a sweep."""
_COLUMNS = 98  # as wide as the text above


def run(arguments: list[str]) -> None:
    parser = Parser("sweep", "[key=value ...] [options]", _DESCRIPTION)
    parser.add_argument("-h", "--help", action="store_true", help="show this, with the config")
    parser.add_hydra_options()
    options = parser.parse_intermixed_args(arguments)
    composer = Composer(options, GROUPS)
    composed = compose_jobs(composer)
    if options.help:
        print(parser.format_help(), _choices(composer), "\nConfig:", sep="\n")
        print(as_yaml(composed.jobs[:1]), end="")
    elif options.cfg or options.info:
        if options.words or composer.name:  # the defaults need no check, nor its slow imports
            from uat.cli.plans import check_drafts

            check_drafts(composed.jobs)
        composer.show(composed, options)
    else:
        # A cluster's tasks set their own. Here it must precede the import of JAX.
        own = {} if launcher_of(composed.config) else composed.environment
        own = CPU_ALONE | own if composed.jobs[0]["device"] == "cpu" else own
        with env_override(own), drawer() as draw:
            from uat.cli.launch import launch

            launch(composed, arguments, draw)


def _choices(composer: Composer) -> str:
    choices = {group: composer.options(group) for group in GROUPS} | {"activation": [*BUILT_IN]}
    lines = (f"{key}: {', '.join(sorted(names))}" for key, names in choices.items())
    wrapped = (
        fill(line, _COLUMNS, initial_indent="  ", subsequent_indent=" " * 6) for line in lines
    )
    return "\n".join(["Choices:", *wrapped])
