"""Where and how a job runs. None of this changes its results, rounding aside."""

from dataclasses import dataclass
from typing import Any

from uat.core.checks import UatError, choice, keep, whole

DEVICES = ("auto", "cpu", "gpu")
DEFAULT_DEVICE = "auto"
MAX_LANES = 1 << 14


@dataclass(frozen=True)
class Placement:
    device: str = DEFAULT_DEVICE
    lanes: Any = "auto"  # networks in one vmap
    shard: int = 0
    shards: int = 1

    def __post_init__(self) -> None:
        choice("device", self.device, DEVICES)
        if self.lanes != "auto":
            try:
                keep(self, lanes=whole("lanes", self.lanes, 1, MAX_LANES))
            except UatError as error:
                raise UatError(f"{str(error).removesuffix('.')}, or auto.") from None
