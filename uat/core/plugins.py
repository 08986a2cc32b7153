"""The user's own code: how it is found, named, and told from an edited version of itself."""

import hashlib
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from uat.core.backends import host_jax
from uat.core.checks import UatError

T = TypeVar("T")


def imported(key: str, path: str) -> Any:
    """A dotted path. As with `python -m`, its module may lie in the working directory."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UatError(f"{key}={path} cannot be imported ({error}). Check the path.") from error


def name_of(code: Any, otherwise: str) -> str:
    with suppress(AttributeError):
        code = code.func  # of a partial
    return getattr(code, "__name__", "<lambda>").replace("<lambda>", otherwise)


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:8]


def traced_digest(subject: str, function: Callable[..., Any], *arguments: Any) -> str:
    """Of the program that JAX makes of it, so any change to what it computes changes this."""
    import jax

    try:
        with host_jax():
            # JAX remembers how it traced a function, so it is given a new one.
            traced = jax.make_jaxpr(lambda *given: function(*given))(*arguments)
    except Exception as error:
        raise failure(subject, error) from error
    text = re.sub(r"0x[0-9a-f]+", "", str(traced))  # addresses differ between processes
    return digest(text.encode(), *_constants(traced))


def _constants(node: Any) -> Iterator[bytes]:
    """The arrays that a program's text only names, with those of the programs within it."""
    import jax
    from jax.extend import core

    if isinstance(node, core.ClosedJaxpr):
        yield from _constants([*node.consts, node.jaxpr])
    elif isinstance(node, core.Jaxpr):
        yield from _constants([[*it.invars, *it.params.values()] for it in node.eqns])
    elif isinstance(node, core.Literal):
        yield np.asarray(node.val).tobytes()
    elif isinstance(node, list | tuple):
        for item in node:
            yield from _constants(item)
    elif hasattr(node, "__array__"):
        is_key = jax.dtypes.issubdtype(node.dtype, jax.dtypes.prng_key)
        yield np.asarray(jax.random.key_data(node) if is_key else node).tobytes()


def accepted(attempt: Callable[[T], Any], cases: Iterable[T]) -> dict[T, Any]:
    """What comes of each case that is not refused, as code may suit some widths alone. If all
    are, so is the first."""
    found, refusals = {}, []
    for case in cases:
        try:
            found[case] = attempt(case)
        except UatError as refusal:
            refusals.append(refusal)
    if not found:
        raise refusals[0]
    return found


def failure(subject: str, error: Exception) -> UatError:
    return UatError(f"{subject} failed under JAX ({type(error).__name__}: {error!s:.300})")
