"""What release 0.1.0 stored, in today's form. Its files are converted as they are read."""

import re
from itertools import pairwise
from typing import Any

import numpy as np

from uat.models.params import Params, hidden_text, params_of

RELEASE = "0.1.0"

_FIGURES = re.compile(
    r"(error_vs_parameters|heat_map|(differing_)?settings"
    r"|(neurons_to_tolerance|rates|baselines|fits_by_activation)(_\d+)?"
    r"|(fits_by_width|residuals|neuron_contributions|surfaces|training_curves)(_[a-z0-9_]+)?)"
    r"\.(png|pdf|csv|tex)"
)


def settings(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"search": RELEASE} if stored["optimizer"] == "best" else stored


def grid(stored: dict[str, Any]) -> dict[str, Any]:
    return {"budgets" if name == "widths" else name: axis for name, axis in stored.items()}


def is_figure(name: str) -> bool:
    """It kept no list of the files that a report wrote."""
    return bool(_FIGURES.fullmatch(name))


def is_batch(rows: np.ndarray) -> bool:
    return "weights_end" in (rows.dtype.names or ())


def columns(rows: np.ndarray, hidden: np.ndarray) -> dict[str, np.ndarray]:
    names = (name for name in rows.dtype.names or () if not name.endswith("_end"))
    return {"budget" if name == "width" else name: rows[name] for name in names} | {
        "hidden": np.array(list(map(hidden_text, hidden))),
        "release": np.full(len(rows), RELEASE),
    }


def arrays(batch: dict[str, np.ndarray], inputs: int, outputs: int) -> list[dict[str, np.ndarray]]:
    """A network's weights lay in one flat vector, layer by layer, and its parent's in another."""
    ends = (pairwise([0, *batch["rows"][f"{name}_end"]]) for name in ("weights", "history"))
    networks = []
    for hidden, weights, history in zip(batch["hidden"], *ends, strict=True):
        named = {"hidden": hidden, "history": batch["history"][slice(*history)]}
        for group, flat in (("params", batch["weights"]), ("parent", batch["parents"])):
            if flat.size:
                params = _unflattened(flat[slice(*weights)], (inputs, *hidden, outputs))
                named |= {f"{group}/{path}": array for path, array in params.items()}
        networks.append(named)
    return networks


def _unflattened(flat: np.ndarray, sizes: tuple[int, ...]) -> Params:
    layers = []
    for fan_in, fan_out in pairwise(sizes):
        kernel, bias, flat = np.split(flat, [fan_in * fan_out, (fan_in + 1) * fan_out])
        layers.append((kernel.reshape(fan_in, fan_out), bias))
    return params_of(layers)
