"""A batch file: finished networks, each as a row of columns and a set of named arrays.

Neither the columns nor the names are fixed, so a release can add some without a new format.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from uat.core.grid import Key
from uat.jobs.trained import Parent, Trained
from uat.models.datasheet import POOLED, Errors
from uat.models.params import Params, hidden_text
from uat.results import format_1
from uat.results.files import read_arrays, write_arrays

_SCALAR = [-1]  # a scalar's stored shape: an empty one could not say that a network lacks it


def write_batch(path: Path, networks: Sequence[Trained], device: str) -> None:
    rows = [_row(network, device) for network in networks]
    # A diverged network has no errors for each output.
    blank = {name: POOLED.get(name.partition(".")[0]) for row in rows for name in row}
    records = [tuple((blank | row).values()) for row in rows]
    members: dict[str, Any] = {"rows": np.rec.fromrecords(records, formats=None, names=[*blank])}
    each, shapes = list(map(_arrays, networks)), {}
    # One member for each name holds that array of all networks, as a batch can have thousands.
    for name, example in {name: a for arrays in each for name, a in arrays.items()}.items():
        parts = [arrays.get(name, np.zeros([0] * max(example.ndim, 1))) for arrays in each]
        members[name] = np.concatenate([part.ravel() for part in parts], dtype=float)
        shapes[name] = np.array([part.shape or _SCALAR for part in parts], int)
    fields = [(name, int, of.shape[1:]) for name, of in shapes.items()]
    write_arrays(path, members | {"shapes": np.rec.fromarrays([*shapes.values()], fields)})


def _row(network: Trained, device: str) -> dict[str, Any]:
    return {
        **network.key._asdict(),
        "hidden": hidden_text(network.hidden),
        "neurons": sum(network.hidden),
        "parameters": sum(array.size for array in network.params.values()),
        "status": network.status,
        "steps": network.steps,
        "method": network.method,
        **network.errors.columns(),
        "device": device,
        "release": network.release,
    }


def _arrays(network: Trained) -> dict[str, np.ndarray]:
    arrays = {"hidden": np.array(network.hidden), "history": network.history}
    if len(network.row_errors):
        arrays["row_errors"] = network.row_errors
    groups = {"params": network.params}
    if network.parent:
        arrays["parent_hidden"] = np.array(network.parent.hidden)
        groups["parent"] = network.parent.params
    return arrays | {f"{name}/{path}": a for name in groups for path, a in groups[name].items()}


def _group(arrays: dict[str, np.ndarray], name: str) -> Params:
    return {path.partition("/")[2]: a for path, a in arrays.items() if path.startswith(f"{name}/")}


@lru_cache(maxsize=1 << 16)  # batch files never change, and a followed folder is read often
def read_columns(path: Path) -> dict[str, np.ndarray]:
    rows = read_arrays(path, ["rows"])["rows"]
    stored = (
        format_1.columns(rows, read_arrays(path, ["hidden"])["hidden"])
        if format_1.is_batch(rows)
        else {n: rows[n] for n in rows.dtype.names or ()}
    )
    lacking = {name: value for name, value in POOLED.items() if name not in stored}
    return stored | {name: np.full(len(rows), value) for name, value in lacking.items()}


def read_network(path: Path, index: int, inputs: int, outputs: int) -> Trained:
    row = {name: column[index].item() for name, column in read_columns(path).items()}
    arrays = {name: a.copy() for name, a in _read_arrays(path, inputs, outputs)[index].items()}
    hidden, parent = arrays["hidden"], _group(arrays, "parent")
    return Trained(
        Key._make(row[name] for name in Key._fields),
        _group(arrays, "params"),
        tuple(map(int, hidden)),
        row["status"],
        row["steps"],
        row["method"],
        Errors.from_columns(row, outputs),
        arrays.get("history", np.zeros((0, 3))),
        Parent(tuple(map(int, arrays.get("parent_hidden", hidden))), parent) if parent else None,
        row["release"],
        arrays.get("row_errors", np.zeros(0)),
    )


@lru_cache(maxsize=4)  # neighbouring networks are often read one after another
def _read_arrays(path: Path, inputs: int, outputs: int) -> list[dict[str, np.ndarray]]:
    members = read_arrays(path)
    if format_1.is_batch(members["rows"]):
        return format_1.arrays(members, inputs, outputs)
    networks: list[dict[str, np.ndarray]] = [{} for _ in members["rows"]]
    for name in members["shapes"].dtype.names or ():
        end = 0
        for arrays, shape in zip(networks, members["shapes"][name].tolist(), strict=True):
            if size := abs(prod(shape)):
                values, end = members[name][end : end + size], end + size
                arrays[name] = values.reshape(() if shape == _SCALAR else shape)
    return networks
