"""The settings that decide how a network is built and trained. Each default is written here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from uat.core.checks import IdleError, UatError, choice, keep, positive, suggestion, whole
from uat.core.grid import BUDGETS, DEFAULT_AXES, MAX_WIDTH, Grid
from uat.core.objectives import H1, MAX, objective_from
from uat.core.plugins import imported, name_of
from uat.models.activations import OF_OUTPUTS, display_name, register, traits
from uat.models.base import NO_ACTIVATION, Model
from uat.models.catalogue import DEFAULT_MODEL, model_from, model_options
from uat.models.mlp_model import mlp
from uat.models.params import Pattern, at_width
from uat.solvers.own import own_optimizer
from uat.solvers.settings import OPTIMIZERS, Best, FirstOrder, Lm, Optimizer

MAX_DEPTH = 100
SCALINGS = ("standard", "minmax", "none")
_OF_MLP = ("output_activation", "init", "init_limit")


@dataclass(frozen=True)
class Recipe:
    """All that decides a result, apart from the data and the batched axes."""

    optimizer: Optimizer = field(default_factory=Best)
    model: Any = DEFAULT_MODEL  # as the user gives it, and once checked a Model
    objective: Any = "mse"  # the same, and then an Objective
    residual: Any = None  # the user's own equation, or its dotted path
    weight_limit: float | None = None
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
        self._check_residual()
        if self.weight_limit is not None:
            keep(self, weight_limit=positive("weight_limit", self.weight_limit))
        choice("output_activation", self.output_activation, OF_OUTPUTS)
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
            # Standardised targets would lie outside the range of a tanh or sigmoid output. And
            # the target has no say in the solution of an equation.
            is_free = self.output_activation == "linear" and self.residual is None
            keep(self, scale_y="standard" if is_free else "none")
        if self.layers is not None:
            self._check_layers(self.layers)
        self._resolve_model()
        for key, cause in self._idle_keys().items():
            if getattr(self, key) != (default := getattr(Recipe, key)):
                raise IdleError(key, default, cause)

    def _check_residual(self) -> None:
        if isinstance(self.residual, str):
            keep(self, residual=imported("residual", self.residual))
        if self.residual is not None and not callable(self.residual):
            raise UatError(
                f"residual={self.residual!r:.60} is not an equation: give a function of the "
                "network and a point, or its dotted path."
            )
        if self.residual and self.objective == H1:
            raise UatError("residual= takes the place of the loss of objective=h1: give only one.")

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
            is_lm = isinstance(self.optimizer, Lm)
            model = mlp(self.output_activation, self.init, self.init_limit, is_lm)
            keep(self, model=model.having(getattr(self.model, "trainable", "")))
        elif not isinstance(self.model, Model):
            keep(self, model=model_from(self.model, {}))

    def _idle_keys(self) -> dict[str, str]:
        """Those that would have no effect, each with the cause."""
        model, idle = self.model, {}
        if not model.is_mlp:
            keys = [*_OF_MLP, *["weight_limit"] * model.is_fixed]
            if not model.takes("hidden"):
                keys += ["layers"] if model.takes("depth") else ["layers", "depth"]
            return dict.fromkeys(keys, f"on model={model.name}")
        if self.optimizer.is_search:
            idle["init"] = f"with optimizer={self.optimizer.name}, which picks initial weights"
        if self.init != "uniform":
            idle["init_limit"] = "without init=uniform"
        return idle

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
        if self.model.takes("activation"):
            return grid
        if grid.activations != (default := DEFAULT_AXES["activation"],):
            raise IdleError("activation", default, f"on model={self.model.name}")
        return replace(grid, activations=(NO_ACTIVATION,))

    def split(self, grid: Grid) -> list[tuple["Recipe", Grid]]:
        """A trainable activation adds to a network's parameters, so it has a recipe of its own,
        though with the same settings."""
        parts, model = defaultdict(list), self.model
        for key in grid.activations:
            parts[key if traits(key).starts else ""].append(key)
        for key in filter(None, parts) if model.is_fixed or not model.is_bundled else ():
            raise UatError(
                f"activation={display_name(key)} has parameters, which model={model.name} cannot "
                "train. Choose an activation that has none, or model=mlp."
            )
        return [
            (replace(self, model=model.having(key)), replace(grid, activations=tuple(keys)))
            for key, keys in parts.items()
        ]

    @property
    def pattern(self) -> Pattern:
        return self.layers or ("width",) * self.depth

    def equal_layers(self, width: int) -> tuple[int, ...]:
        """The size of each hidden layer, where all the swept ones have this width."""
        return at_width(self.pattern, width)

    @property
    def swept_layers(self) -> list[int]:
        return [layer for layer, size in enumerate(self.pattern) if size == "width"]

    def width_of(self, hidden: Sequence[int]) -> int:
        """The largest of the swept layers."""
        return max(hidden[layer] for layer in self.swept_layers)

    @property
    def residual_name(self) -> str | None:
        return self.residual and name_of(self.residual, "equation")

    @property
    def effort(self) -> float:
        return getattr(self.optimizer, "effort", 1.0)

    @property
    def is_second_order(self) -> bool:
        return any(stage.is_second_order for stage in self.optimizer.stages())

    @property
    def working_dtype(self) -> np.dtype:
        """Of its fits. A search needs float64's digits even where its networks will not."""
        return np.dtype("float64" if self.optimizer.is_search else self.dtype)

    @property
    def measured_dtype(self) -> str:
        """Of its errors. A gradient optimizer works in float32 unasked, which says nothing of its
        networks' use, so that counts only for the max error that answers rest on."""
        is_unasked = self.optimizer.stages()[-1].default_dtype == "float32"
        return "float64" if is_unasked and not self.objective.is_minimax else self.dtype

    def settings(self) -> dict[str, Any]:
        """Config keys and scalar values, as results.csv shows them."""
        values = {
            key.name: getattr(self, key.name) for key in fields(self) if key.name != "optimizer"
        }
        values |= {"objective": self.objective.name, "residual": self.residual_name}
        if self.layers:
            values["layers"] = f"[{','.join(map(str, self.layers))}]"
        return self.optimizer.settings() | values | self.model.settings()


RECIPE_KEYS = tuple(key.name for key in fields(Recipe) if key.name != "axis")  # those users set
