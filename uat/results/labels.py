"""Names for curves: the activation, and whichever settings tell the curves apart."""

from collections import Counter
from typing import Any

from uat.models.base import NO_ACTIVATION
from uat.problems.functions.formula import PARAMS

Settings = dict[str, Any]

# Settings that others follow from come first, so that "optimizer=adam" hides its dtype.
# A formula's constants come next, as its domain can follow from them.
_FIRST = ("target", "dataset", "model", "optimizer", "objective", "layers", "depth", "search")


def telling_keys(curves: list[Settings]) -> list[str]:
    """A short list of the keys, activation aside, that suffices to tell the curves apart."""
    every = [key for settings in curves for key in settings]
    keys = dict.fromkeys([*_FIRST, *(key for key in every if key.startswith(PARAMS)), *every])
    ordered = sorted(keys, key=lambda key: key == "data_hash")

    def distinct(keys: list[str]) -> int:
        return len({tuple(settings.get(key) for key in keys) for settings in curves})

    telling: list[str] = []
    for key in ordered:
        if key != "activation" and distinct([*telling, key]) > distinct(telling):
            telling.append(key)
    return telling


def lead_key(settings: Settings) -> str:
    """The setting that a label starts with. Some models have no activation to choose."""
    return "model" if settings["activation"] == NO_ACTIVATION else "activation"


def curve_labels(curves: dict[str, Settings]) -> dict[str, str]:
    keys = telling_keys(list(curves.values()))
    labels = {curve: _label(settings, keys) for curve, settings in curves.items()}
    # Two versions of a user's activation share a name.
    uses = Counter(labels.values())
    return {c: label if uses[label] == 1 else f"{label} ({c[:6]})" for c, label in labels.items()}


def _label(settings: Settings, keys: list[str]) -> str:
    lead = lead_key(settings)
    told = (key for key in keys if key != lead and settings.get(key) is not None)
    return ", ".join([settings[lead], *(f"{key}={settings[key]}" for key in told)])
