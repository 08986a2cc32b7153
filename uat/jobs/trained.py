"""What a job yields for each network."""

from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from uat.core.grid import Key
from uat.models.datasheet import Errors
from uat.models.params import Params

RELEASE = version("uat-sweep")


class Parent(NamedTuple):
    """The least-squares fit, with no silent neuron, from which `best` goes on."""

    hidden: tuple[int, ...]
    params: Params


class Trained(NamedTuple):
    """A finished network, as it is stored."""

    key: Key
    params: Params  # unpadded, in the scaled units
    hidden: tuple[int, ...]
    status: str
    steps: int
    method: str
    errors: Errors
    history: Float[np.ndarray, "records 3"]  # step, training RMSE, validation RMSE
    parent: Parent | None = None  # if that is not the network itself
    release: str = RELEASE  # of uat, that trained it
    row_errors: Float[np.ndarray, " rows"] = np.zeros(0)  # out of fold, under cross-validation
