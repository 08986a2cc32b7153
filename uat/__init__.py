"""How many neurons does this function need?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from uat.core.checks import UatError

if TYPE_CHECKING:
    from uat import studies
    from uat.api import Results, load, polish, prove, sweep
    from uat.exports.network import Network

__all__ = ["Network", "Results", "UatError", "load", "polish", "prove", "studies", "sweep"]

# Imported on first use, so that --help need not wait for pandas.
_HOMES = {
    "load": "uat.api",
    "polish": "uat.api",
    "prove": "uat.api",
    "sweep": "uat.api",
    "Network": "uat.exports.network",
    "Results": "uat.api",
}


def __getattr__(name: str) -> Any:
    if name == "studies":
        return import_module("uat.studies")
    if name not in _HOMES:
        raise AttributeError(f"module 'uat' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
