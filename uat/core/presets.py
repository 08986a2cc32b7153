"""The bundled YAML presets, read without Hydra."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml


@cache
def presets(group: str) -> dict[str, dict[str, Any]]:
    """For each preset of `target` or `dataset`, the values that differ from the defaults."""
    paths = sorted((files("uat.conf") / group).iterdir(), key=lambda path: path.name)
    nodes = (yaml.safe_load(path.read_bytes()) for path in paths if path.name.endswith(".yaml"))
    return {node["name"]: {k: v for k, v in node.items() if k != "defaults"} for node in nodes}
