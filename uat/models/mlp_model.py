"""The MLP as a Model, with its fast paths: starts and networks in NumPy, and closed forms."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from numpy.random import Generator

from uat.models.activations import traits
from uat.models.base import Model
from uat.models.initialisers import Extent, initial_layers
from uat.models.network import MlpNetwork
from uat.models.params import Params, Sizes, layers_of, params_of
from uat.models.scaling import Scaling

if TYPE_CHECKING:
    from uat.models.traced import Function


def _module(hidden: tuple[int, ...], outputs: int, activation: Any, output_activation: str) -> Any:
    from uat.models.mlp import MLP

    return MLP(hidden, outputs, activation, output_activation)


@dataclass(frozen=True, eq=False)
class MlpModel(Model):
    init: str = "spread"
    init_limit: float = 0.0
    solves_output: bool = False  # whether the optimizer does, before it moves a neuron

    is_mlp = True
    is_masked = True

    @property
    def output_activation(self) -> str:
        return self.options["output_activation"]

    def is_shallow(self, depth: int, activations: tuple[str, ...]) -> bool:
        is_elementwise = all(traits(key).is_elementwise for key in activations)
        return depth == 1 and is_elementwise and self.output_activation == "linear"

    def settings(self) -> dict[str, Any]:
        return {"model": self.name}  # its options are keys of the recipe

    def function(
        self, sizes: Sizes, activations: tuple[str, ...], index: Any, widths: Any
    ) -> "Function":
        from uat.models.mlp_shallow import MAX_INPUTS, Shallow
        from uat.models.traced import Function

        module, depth = self.module(sizes, activations, index), len(sizes) - 2
        is_closed = (
            self.is_shallow(depth, activations) and sizes[0] <= MAX_INPUTS and sizes[-1] == 1
        )
        is_closed &= not self.trainable
        return (Shallow if is_closed else Function)(module, widths, output=f"Dense_{depth}")

    def shapes(self, sizes: Sizes) -> dict[str, tuple[int, ...]]:
        *inner, last = [(shape, shape[1:]) for shape in pairwise(sizes)]
        own = traits(self.trainable).starts
        return params_of([*((k, b, *(b * it.ndim for it in own)) for k, b in inner), last])

    def start(self, sizes: Sizes, activation: str, extent: Extent, rng: Generator) -> Params:
        how = self.init, self.init_limit
        *inner, last = initial_layers(*how, sizes, activation, extent, rng, self.solves_output)
        drawn = traits(activation).drawn
        return params_of([*((k, b, *drawn(len(b), rng)) for k, b in inner), last])

    def network(
        self, params: Params, sizes: Sizes, activation: str, scalings: tuple[Scaling, Scaling]
    ) -> MlpNetwork:
        return MlpNetwork(layers_of(params), activation, self.output_activation, *scalings)


@cache  # equal models are one object, and so share their compiled programs
def mlp(
    output_activation: str, init: str, init_limit: float, solves_output: bool = False
) -> MlpModel:
    options = {"output_activation": output_activation}
    return MlpModel("mlp", _module, options, True, "", init, init_limit, solves_output)
