"""The settings that decide how a network is built and trained. Each default is written here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from uat.core.checks import UatError, choice, keep, positive, suggestion, whole
from uat.core.grid import BUDGETS, MAX_WIDTH, Grid
from uat.core.objectives import MAX, OBJECTIVES, objective_from
from uat.core.plugins import traced_digest
from uat.models.activations import BUILT_IN, register
from uat.models.base import NO_ACTIVATION, Model
from uat.models.catalogue import DEFAULT_MODEL, model_from, model_options
from uat.models.mlp_model import mlp
from uat.solvers.own import own_optimizer
from uat.solvers.settings import OPTIMIZERS, Best, FirstOrder, Optimizer

MAX_DEPTH = 100
SCALINGS = ("standard", "minmax", "none")
_OF_MLP = ("output_activation", "init", "init_limit")


@dataclass(frozen=True)
class Recipe:
    """All that decides a result, apart from the data and the batched axes."""

    optimizer: Optimizer = field(default_factory=Best)
    model: Any = DEFAULT_MODEL  # as the user gives it, and once checked a Model
    objective: Any = "mse"  # the same, and then an Objective
    dtype: str = "auto"
    depth: int = 1
    layers: tuple[int | str, ...] | None = None
    output_activation: str = "linear"
    init: str = "spread"
    init_limit: float = 0.1
    scale_x: str = "standard"
    scale_y: str = "auto"
    axis: str = "width"  # what a budget counts. Users never set it: it is the key that they sweep

    def __post_init__(self) -> None:
        keep(self, objective=objective_from(self.objective))
        choice("output_activation", self.output_activation, BUILT_IN)
        choice("axis", self.axis, BUDGETS)
        choice("init", self.init, ("spread", "glorot", "uniform"))
        choice("scale_x", self.scale_x, SCALINGS)
        keep(
            self,
            depth=whole("depth", self.depth, 1, MAX_DEPTH),
            init_limit=positive("init_limit", self.init_limit),
        )
        if choice("dtype", self.dtype, ("auto", "float32", "float64")) == "auto":
            keep(self, dtype=self.optimizer.stages()[-1].default_dtype)
        if choice("scale_y", self.scale_y, ("auto", *SCALINGS)) == "auto":
            # Standardised targets would lie outside the range of a tanh or sigmoid output.
            keep(self, scale_y="standard" if self.output_activation == "linear" else "none")
        if self.optimizer.is_search:
            # These change only the search, which `best` owns. The table shows what was used.
            scale_y = "standard" if self.output_activation == "linear" else self.scale_y
            keep(
                self,
                init="spread",
                init_limit=Recipe.init_limit,
                scale_x="standard",
                scale_y=scale_y,
            )
        if self.layers is not None:
            self._check_layers(self.layers)
        self._resolve_model()

    def _check_layers(self, layers: Any) -> None:
        if not isinstance(layers, list | tuple) or "width" not in layers:
            raise UatError(
                f"layers={layers} has no layer to sweep: write width for at least one of them, "
                "as in layers=[2,width]."
            )
        if self.depth not in (1, len(layers)):
            raise UatError(f"depth={self.depth} contradicts layers={layers}: give only one.")
        keep(
            self,
            depth=whole("the length of layers", len(layers), 1, MAX_DEPTH),
            layers=tuple(n if n == "width" else whole("layers", n, 1, MAX_WIDTH) for n in layers),
        )

    def _resolve_model(self) -> None:
        if self.model == DEFAULT_MODEL or getattr(self.model, "is_mlp", False):
            keep(self, model=mlp(self.output_activation, self.init, self.init_limit))
            return
        if not isinstance(self.model, Model):
            keep(self, model=model_from(self.model, {}))
        idle = [key for key in _OF_MLP if getattr(self, key) != getattr(Recipe, key)]
        if not self.model.takes("hidden"):
            idle += ["layers"] * bool(self.layers)
            idle += ["depth"] * (self.depth > 1 and not self.model.takes("depth"))
        for key in idle:
            raise UatError(f"{key} has no effect on model={self.model.name}: leave it out.")

    @classmethod
    def from_options(
        cls, optimizer: Any, tolerance: Any, options: dict[str, Any], others: Sequence[str] = ()
    ) -> "Recipe":
        """From flat keywords, those of the optimizer and the model among them. `others` are the
        keywords that a mistyped one may also have meant."""
        rest, model = dict(options), options.get("model", DEFAULT_MODEL)
        kind = (
            OPTIMIZERS[choice("optimizer", optimizer, OPTIMIZERS)]
            if isinstance(optimizer, str)
            else None
        )
        own = {
            key.name: rest.pop(key.name) for key in fields(kind or FirstOrder) if key.name in rest
        }
        optimizer = kind(**own) if kind else own_optimizer(optimizer, **own)
        if of_model := {key: rest.pop(key) for key in model_options(model) if key in rest}:
            rest["model"] = model_from(model, of_model)
        for key in rest.keys() - RECIPE_KEYS:
            known = [
                *(key.name for key in fields(kind or FirstOrder)),
                *RECIPE_KEYS,
                *model_options(model),
            ]
            spelling = suggestion(key, [*others, *known])
            raise UatError(f"{key} is not an option with optimizer={optimizer.name}. {spelling}")
        if tolerance is not None and objective_from(rest.setdefault("objective", MAX)) != MAX:
            raise UatError(f"tolerance={tolerance} is a maximum error, so it needs objective=max.")
        return cls(optimizer, **rest)

    def grid(self, budget: Any, activation: Any, seed: Any, tolerance: Any = None) -> Grid:
        """With the optimizer's learning rates, and one activation if the model takes none."""
        rates = self.optimizer.rates
        grid = Grid.parse(budget, activation, seed, rates, tolerance, register, self.axis)
        return (
            grid if self.model.takes("activation") else replace(grid, activations=(NO_ACTIVATION,))
        )

    @property
    def _pattern(self) -> tuple[int | str, ...]:
        return self.layers or ("width",) * self.depth

    def equal_layers(self, width: int) -> tuple[int, ...]:
        """The size of each hidden layer, where all the swept ones have this width."""
        return tuple(size if isinstance(size, int) else width for size in self._pattern)

    @property
    def swept_layers(self) -> list[int]:
        return [layer for layer, size in enumerate(self._pattern) if size == "width"]

    def width_of(self, hidden: Sequence[int]) -> int:
        """The largest of the swept layers."""
        return max(hidden[layer] for layer in self.swept_layers)

    def settings(self) -> dict[str, Any]:
        """Config keys and scalar values, as results.csv shows them."""
        values = {
            key.name: getattr(self, key.name) for key in fields(self) if key.name != "optimizer"
        }
        values |= {"objective": self.objective.name}
        if self.objective.name not in OBJECTIVES:
            subject, loss = f"objective={self.objective.name}", self.objective.loss
            values["objective.fingerprint"] = traced_digest(subject, loss, np.ones((3, 1)))
        if self.layers:
            values["layers"] = f"[{','.join(map(str, self.layers))}]"
        return self.optimizer.settings() | values | self.model.settings()


RECIPE_KEYS = tuple(key.name for key in fields(Recipe) if key.name != "axis")  # those users set
