"""Random features: one hidden layer that keeps its start, under an output layer that is fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from uat.models.activations import traits
from uat.models.base import Model
from uat.models.initialisers import Extent
from uat.models.mlp_model import MlpModel
from uat.models.params import Params, Sizes, params_of


def module(width: int, outputs: int, activation: Any, steepness: float) -> Any:
    from uat.models.mlp import MLP

    return MLP((width,), outputs, activation)


@dataclass(frozen=True, eq=False)
class RandomFeatures(MlpModel):
    """Its networks are MLPs, so they can be exported and proved."""

    is_mlp = False
    is_fixed = True
    output_activation = "linear"
    settings = Model.settings

    def start(self, sizes: Sizes, activation: str, extent: Extent, rng: Generator) -> Params:
        """Each feature has Gaussian weights, and bends at one of the training points. They are
        drawn one by one, so a wider layer begins with the features of a narrower one."""
        (inputs, width, outputs), (for_slopes, for_centres) = sizes, rng.spawn(2)
        slopes = for_slopes.normal(0, self.options["steepness"] / inputs**0.5, (width, inputs))
        centres = extent.points[(for_centres.random(width) * len(extent.points)).astype(int)]
        hidden = extent.layer(*traits(activation).placed(slopes.T, -(slopes * centres).sum(axis=1)))
        return params_of([hidden, (np.zeros((width, outputs)), np.zeros(outputs))])
