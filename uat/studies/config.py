"""Setting and checking the values of a study's Config."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, get_origin

from omegaconf import DictConfig, ListConfig

from uat.core.checks import UatError
from uat.core.grid import DEFAULT_AXES, INCLUSIVE_RANGE, MAX_NETWORKS, Grid
from uat.core.presets import change, flattened, holder_of
from uat.models.activations import register

T = TypeVar("T")


def change_setting(config: DictConfig, key: str, value: Any) -> None:
    """As OmegaConf would, but a list may also be given as one value, a range or "a..b"."""
    if isinstance(value, Mapping) and value:
        for inner, item in flattened(value).items():
            change_setting(config, f"{key}.{inner}", item)
        return
    value = value.tolist() if hasattr(value, "tolist") else value
    holder = holder_of(config, key)
    node: Any = holder and holder._get_node(key.rpartition(".")[2], validate_access=False)
    if isinstance(node, ListConfig) and get_origin(node._metadata.ref_type) in (list, tuple):
        value = _as_list(key, value)
    change(config, key, value)


def _as_list(key: str, value: Any) -> Any:
    if isinstance(value, str) and (ends := INCLUSIVE_RANGE.fullmatch(value)):
        value = range(int(ends[1]), int(ends[2]) + 1)
    if isinstance(value, range) and len(value) > MAX_NETWORKS:
        raise UatError(f"{key} has too many values: the limit is {MAX_NETWORKS:,}. Give fewer.")
    if value is None or "${" in str(value):
        return value
    return list(value) if isinstance(value, list | tuple | range) else [value]


def each(key: str, given: Any, check: Callable[..., T], *limits: Any) -> list[T]:
    """One value or a list, each through a check of uat.core.checks."""
    values = given if isinstance(given, list | tuple) else [given]
    if not values:
        raise UatError(f"{key}=[] is empty: give at least one value.")
    return list(dict.fromkeys(check(key, value, *limits) for value in values))


def check_axes(**axes: Any) -> None:
    """Refuse what a sweep would refuse as its `width`, `activation`, `seed` or `lr`."""
    axes = DEFAULT_AXES | axes
    Grid.parse(axes.pop("width"), **axes, register=register)
