"""The `uat` command. Each subcommand imports what it needs, so that --help is quick."""

import _thread
import atexit
import errno
import gc
import io
import os
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from typing import Any, TextIO

from uat.core.backends import CPU_ALONE
from uat.core.checks import UatError, suggestion

COMMANDS = {
    "sweep": "Train a grid of networks and draw error against neurons.",
    "study": "Run a bundled study or your own, or list the bundled ones.",
    "report": "Draw the figures and the report of stored sweeps, with no training.",
    "export": "Write a stored network as C, ONNX or NumPy.",
    "publish": "Upload a stored sweep to Weights & Biases, with a dashboard.",
}
TRAINING_THREAD = "uat-training"
# Importing JAX makes many lasting objects: do not search them for garbage again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_FINALISER_SECONDS = 0.1  # by when the finaliser that swallowed a Ctrl-C has returned


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 1 for a refusal or a failure, and 130 after Ctrl-C."""
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    sys.unraisablehook = _repeat_lost_interrupt
    sys.stdout, sys.stderr = map(_tolerant, (sys.stdout, sys.stderr))
    try:
        _dispatch(command, rest)
    except (UatError, OSError, KeyboardInterrupt) as error:
        print(_message(error), *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        status = 130 if isinstance(error, KeyboardInterrupt) else 1
        if any(thread.name == TRAINING_THREAD for thread in threading.enumerate()):
            # A running XLA program cannot be stopped, and an orderly exit would wait for it.
            sys.stdout.flush()
            os._exit(status)
        return status
    return 0


def _dispatch(command: str, arguments: list[str]) -> None:
    if {command, *arguments} & {"-sc", "--shell-completion"}:
        import_module("uat.cli.completion").run([command, *arguments])
    elif command in ("sweep", "study"):
        import_module(f"uat.cli.{command}").run(arguments)
    elif command in COMMANDS:
        os.environ.update(CPU_ALONE)  # the others have no use for a GPU
        getattr(import_module("uat.cli.stored"), command)(arguments)
    elif command in ("-h", "--help"):
        print("How many neurons does this function need?\n")
        for name, summary in COMMANDS.items():
            print(f"  uat {name:<9}{summary}")
        print("\nEach has its own --help.")
    elif command == "--version":
        print("uat", import_module("importlib.metadata").version("uat-sweep"))
    else:
        raise UatError(f"{command} is not a command. {suggestion(command, COMMANDS)}")


class _Redirected(io.FileIO):
    def write(self, data: Any) -> int:
        """The work goes on when the reader, such as `head`, has left."""
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is Windows' form
                raise
            return len(data)


def _tolerant(stream: TextIO) -> TextIO:
    """Redirected output may have an encoding that lacks π, as Windows' code pages do."""
    if not stream or stream not in (sys.__stdout__, sys.__stderr__) or stream.isatty():
        return stream
    file = io.BufferedWriter(_Redirected(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(file, stream.encoding, "backslashreplace", line_buffering=True)


def _repeat_lost_interrupt(lost: Any) -> None:
    """Python drops a Ctrl-C that lands in a finaliser, or in JAX's garbage collection hook."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(_FINALISER_SECONDS, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


def _message(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"Error: The disk is full ({error.strerror}). Free some space."
    return f"Error: {error}"
