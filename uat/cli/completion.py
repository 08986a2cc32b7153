"""Tab completion: Hydra's, told of our subcommands and of the keys that the schemas add."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

from hydra._internal import utils
from hydra._internal.hydra import Hydra
from hydra.core.object_type import ObjectType
from hydra.core.utils import env_override
from omegaconf import DictConfig

from uat.cli import overrides, study
from uat.cli.arguments import Parser
from uat.cli.composer import PRIMARY, Composer, plain_errors
from uat.cli.main import COMMANDS
from uat.cli.schemas import GROUPS
from uat.core.checks import UatError
from uat.studies.study import Study, summaries

# `uat sweep ...` or `python scripts/sweep.py ...`, up to the end of the subcommand's name.
_COMMAND = re.compile(rf"(?:^|[\s/])({'|'.join(COMMANDS)})(?:\.py)?(?=\s)")


def run(arguments: list[str]) -> None:
    words = [word for word in arguments if "=" in word]
    if not any(word.startswith("query=") for word in words):
        with plain_errors():
            Composer(_options([]), GROUPS).hydra.shell_completion(PRIMARY, words)
        return
    line = os.environ.get("COMP_LINE", "")
    line = line[: int(os.environ.get("COMP_POINT") or len(line))]
    found = _COMMAND.search(line)
    *before, word = re.split(r"\s+", line[found.end() :] if found else line)
    with suppress(UatError), plain_errors():  # half a command is often wrong
        _query(found[1] if found else None, list(filter(None, before)), word, words)


def _query(command: str | None, before: list[str], word: str, query: list[str]) -> None:
    options = _options(before)
    composer = Composer(options, GROUPS if command == "sweep" else {})
    names = composer.words
    if command == "sweep":
        loader = _loader(composer, names, overrides.typed, composer.hydra.config_loader)
    elif command == "study" and names:
        loader = _loader(composer, [], partial(study.typed, Study.find(names[0])), None)
    else:
        known: Any = {None: COMMANDS, "study": summaries()}.get(command, ())
        print(*(name for name in known if name.startswith(word)), sep="\n")
        return
    # Hydra's grammar would reject a formula among the earlier words, so it sees only the last.
    # That needs no parser of options, and Hydra's own does not start on Python 3.14.
    utils.get_args = lambda args=None: SimpleNamespace(overrides=args, multirun=False)
    with env_override({"COMP_LINE": f"uat {'' if word.startswith('-') else word}"}):
        Hydra("uat", loader).shell_completion(PRIMARY, query)


def _options(words: list[str]) -> Any:
    parser = Parser("", "", "")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_hydra_options()
    return parser.parse_intermixed_args(words)


def _loader(
    composer: Composer, words: list[str], typed: Callable[[DictConfig], DictConfig], groups: Any
) -> Any:
    """What Hydra's completion asks of a loader. `groups` lists the presets, if there are any."""
    pairs = (word.lstrip("+").partition("=")[::2] for word in words)
    choices = {
        key: name for key, text in pairs if (name := text.split(",")[0]) in composer.options(key)
    }

    def group_options(group_name: str, results_filter: ObjectType, **rest: Any) -> list[str]:
        return groups.get_group_options(group_name, results_filter, **rest) if groups else []

    return SimpleNamespace(
        get_group_options=group_options,
        load_configuration=lambda **_: typed(composer.compose(choices)),
    )
