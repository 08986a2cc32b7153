"""A sweep's views are drawn by a helper process. So matplotlib loads while JAX does, and the
figures are made while the command makes the report's slider, which may need the user's own code."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from uat.core.checks import UatError
from uat.core.helpers import Helper, helper, receive, send

if TYPE_CHECKING:
    from uat.results.results import Results

_LOADED_LATE = ("matplotlib.backends.backend_pdf", "fontTools.subset", "scipy.special")


@contextmanager
def drawer() -> Iterator[Callable[["Results"], str]]:
    """Its value writes a folder's figures and report, and returns the closing summary."""
    with helper(__name__) as process:
        yield partial(_draw, process)


def _draw(process: Helper, results: "Results") -> str:
    from uat.views.html.explorer import explorer_data
    from uat.views.terminal import terminal_look

    send(process.stdin, (results.folder, terminal_look()))
    send(process.stdin, explorer_data(results))
    try:
        answer = receive(process.stdout)
    except EOFError:
        raise UatError("The process that draws the figures has stopped.") from None
    if isinstance(answer, Exception):
        raise answer
    return answer


def main() -> None:
    from uat.results.results import Results
    from uat.views.folder import write_views
    from uat.views.terminal import as_text

    for module in _LOADED_LATE:
        import_module(module)
    listen, answer = partial(receive, sys.stdin.buffer), partial(send, sys.stdout.buffer)
    with suppress(EOFError):  # the command has died
        try:
            while True:
                folder, look = listen()
                write_views(results := Results([folder]), folder, explore=lambda *_: listen())
                answer(as_text(results, look=look))
        except (UatError, OSError) as error:
            answer(error)
