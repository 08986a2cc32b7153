"""A fit, back on the host."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from uat.models.network import Layers


class Outcome(NamedTuple):
    layers: Layers
    status: str
    steps: int
    history: Float[np.ndarray, "records 3"]  # step, training RMSE, validation RMSE

    @classmethod
    def at_start(cls, layers: Layers) -> "Outcome":
        return cls(layers, "step_limit", 0, np.zeros((0, 3)))

    def then(self, later: "Outcome") -> "Outcome":
        """This fit and one that went on from its weights, as one."""
        if self.status == "diverged":
            return self
        earlier = self.history[self.history[:, 0] < self.steps]
        history = np.r_[earlier, later.history + np.array([self.steps, 0, 0])]
        return Outcome(later.layers, later.status, self.steps + later.steps, history)
