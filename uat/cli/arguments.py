"""What the subcommands share in reading their arguments."""

import argparse
import shlex
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NoReturn

from uat.cli.syntax import swept_values
from uat.core.checks import UatError, suggestion
from uat.core.grid import MAX_NETWORKS


class Parser(argparse.ArgumentParser):
    """Options, and between them any number of `words`."""

    def __init__(self, command: str, usage: str, description: str) -> None:
        super().__init__(
            prog=f"uat {command}",
            usage=f"%(prog)s {usage}",
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            conflict_handler="resolve",  # so that a command can have its own --help
        )
        self.add_argument("words", nargs="*", help=argparse.SUPPRESS)

    def add_hydra_options(self) -> None:
        add = self.add_argument
        parts = ("job", "hydra", "all")
        add("-c", "--cfg", choices=parts, help="check and print the config, and train nothing")
        add("-p", "--package", metavar="KEY", help="with --cfg, print this part alone")
        add("-cd", "--config-dir", metavar="DIR", help="a folder of your own configs and presets")
        add("-cn", "--config-name", metavar="NAME", help="start from NAME.yaml in that folder")
        add("-cp", "--config-path", metavar="DIR", help="as -cd, and NAME is config by default")
        reports = ("all", "defaults", "defaults-tree", "plugins", "searchpath")
        add("-i", "--info", nargs="?", const="all", choices=reports, help="Hydra's information")
        add("-m", "--multirun", "--resolve", action="store_true", help="as in Hydra, but always on")
        add("-sc", "--shell-completion", action="store_true", help="with install=bash, zsh or fish")

    def error(self, message: str) -> NoReturn:
        raise UatError(f"{message}. Settings are written key=value: see {self.prog} --help.")


def assignments(arguments: Sequence[str]) -> dict[str, str]:
    """As in Hydra, the last of a key's values holds. Its + is not needed here, and does no harm."""
    for argument in arguments:
        if "=" not in argument or argument.startswith(("=", "~")):
            raise UatError(
                f"{argument:.60} is not of the form key=value. Leave no space around =, "
                "and put quotes around an argument that has spaces: 'target.expr=x + 1'."
            )
    return {key.lstrip("+").strip(): text for key, text in (a.split("=", 1) for a in arguments)}


def single_values(given: dict[str, str], keys: Collection[str]) -> dict[str, Any]:
    values = {}
    for key, text in given.items():
        if key not in keys:
            raise UatError(f"{key} is not a key of this command. {suggestion(key, keys)}")
        values[key], *more = swept_values(key, text, MAX_NETWORKS)
        if more:
            raise UatError(f"{key}={text} cannot be swept. Give one value.")
    return values


def folders_and_values(
    words: Sequence[str], keys: Collection[str]
) -> tuple[list[Path], dict[str, Any]]:
    """A word is a folder if it has no =, or if there is a folder of that name."""
    names = [word for word in words if "=" not in word or Path(word).is_dir()]
    values = single_values(assignments([word for word in words if word not in names]), keys)
    if not names:
        raise UatError("No folder was given. Name a sweep's folder, such as outputs/a.")
    return list(dict.fromkeys(Path(name).expanduser().resolve() for name in names)), values


def checked_out(out: Any) -> str | None:
    """An unset shell variable must not make the working directory a sweep's folder."""
    if out == "":
        raise UatError("out= is empty. Name a folder, or leave it out for a new one in outputs/.")
    return None if out is None else str(out)


def command_line(command: str, arguments: Sequence[str], folder: Path) -> str:
    """This command again, into `folder`, ready to paste into a shell."""
    script = Path(sys.argv[0]).name == f"{command}.py"
    program = [sys.executable, sys.argv[0]] if script else [sys.argv[0], command]
    kept = [word for word in arguments if not word.lstrip("+").startswith("out=")]
    return shlex.join([*program, *kept, f"out={folder}"])
