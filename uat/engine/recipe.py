"""The settings that decide how a network is built and trained. Each default is written here."""

import math
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar

from uat.core.checks import UatError, choice, keep, number, positive, whole
from uat.models.activations import BUILT_IN

MAX_WIDTH = 100_000
MAX_DEPTH = 100
MAX_STEPS = 10**9
JACOBIAN_POINTS = 2048  # LM builds its Jacobian for this many points at a time
SCALINGS = ("standard", "minmax", "none")
DEVICES = ("auto", "cpu", "gpu")
DEFAULT_DEVICE = "auto"
# The release in which `best` last changed. Its networks build on each other, so each search has
# curves of its own.
SEARCH = "0.2.0"


@dataclass(frozen=True)
class Optimizer:
    name: ClassVar[str]
    default_dtype: ClassVar[str] = "float64"
    steps: int

    def __post_init__(self) -> None:
        keep(self, steps=whole("optimizer.steps", self.steps, 1, MAX_STEPS))


@dataclass(frozen=True)
class Best(Optimizer):
    """A search over starts and methods. `steps` bounds each fit, and `effort` scales the search."""

    name = "best"
    steps: int = 200
    effort: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        keep(self, effort=positive("optimizer.effort", self.effort, 1000))


@dataclass(frozen=True)
class SingleFit(Optimizer):
    """One run from one start, until `steps`, a training MSE of `goal`, or `patience` epochs
    without a better validation error."""

    goal: float | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.goal is not None:
            keep(self, goal=number("optimizer.goal", self.goal, 0))
        if self.patience is not None:
            keep(self, patience=whole("optimizer.patience", self.patience, 1, MAX_STEPS))

    def steps_per_epoch(self, points: int) -> int:
        return 1

    def total_steps(self, points: int) -> int:
        return self.steps


@dataclass(frozen=True)
class Lm(SingleFit):
    name = "lm"
    steps: int = 200


@dataclass(frozen=True)
class Lbfgs(SingleFit):
    name = "lbfgs"
    steps: int = 1000


@dataclass(frozen=True)
class FirstOrder(SingleFit):
    """`lr` is a batched axis: one rate or several. `epochs`, if given, replaces `steps`."""

    default_dtype = "float32"
    steps: int = 2000
    lr: Any = 0.01
    epochs: int | None = None
    batch_size: int | None = None
    schedule: str = "constant"

    def __post_init__(self) -> None:
        super().__post_init__()
        choice("optimizer.schedule", self.schedule, ("constant", "cosine", "exponential"))
        for name in ("epochs", "batch_size"):
            if (value := getattr(self, name)) is not None:
                keep(self, **{name: whole(f"optimizer.{name}", value, 1, MAX_STEPS)})

    def steps_per_epoch(self, points: int) -> int:
        return math.ceil(points / (self.batch_size or points))

    def total_steps(self, points: int) -> int:
        return self.epochs * self.steps_per_epoch(points) if self.epochs else self.steps


@dataclass(frozen=True)
class Sgd(FirstOrder):
    name = "sgd"
    momentum: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        keep(self, momentum=number("optimizer.momentum", self.momentum, 0, 1))


@dataclass(frozen=True)
class Adam(FirstOrder):
    name = "adam"
    eps: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        keep(self, eps=positive("optimizer.eps", self.eps))


OPTIMIZERS: dict[str, Any] = {kind.name: kind for kind in (Best, Lm, Lbfgs, Adam, Sgd)}


@dataclass(frozen=True)
class Recipe:
    """All that decides a result, apart from the data and the batched axes."""

    optimizer: Optimizer = field(default_factory=Best)
    objective: str = "mse"
    dtype: str = "auto"
    depth: int = 1
    layers: tuple[int | str, ...] | None = None
    output_activation: str = "linear"
    init: str = "spread"
    init_limit: float = 0.1
    scale_x: str = "standard"
    scale_y: str = "auto"

    def __post_init__(self) -> None:
        choice("objective", self.objective, ("mse", "max"))
        choice("output_activation", self.output_activation, BUILT_IN)
        choice("init", self.init, ("spread", "glorot", "uniform"))
        choice("scale_x", self.scale_x, SCALINGS)
        keep(
            self,
            depth=whole("depth", self.depth, 1, MAX_DEPTH),
            init_limit=positive("init_limit", self.init_limit),
        )
        if choice("dtype", self.dtype, ("auto", "float32", "float64")) == "auto":
            keep(self, dtype=self.optimizer.default_dtype)
        if choice("scale_y", self.scale_y, ("auto", *SCALINGS)) == "auto":
            # Standardised targets would lie outside the range of a tanh or sigmoid output.
            keep(self, scale_y="standard" if self.output_activation == "linear" else "none")
        if isinstance(self.optimizer, Best):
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

    @classmethod
    def from_options(cls, optimizer: str, tolerance: Any, options: dict[str, Any]) -> "Recipe":
        """From flat keywords, the optimizer's own among them."""
        kind, rest = OPTIMIZERS[optimizer], dict(options)
        own = {key.name: rest.pop(key.name) for key in fields(kind) if key.name in rest}
        if tolerance is not None and rest.setdefault("objective", "max") != "max":
            raise UatError(f"tolerance={tolerance} is a maximum error, so it needs objective=max.")
        return cls(kind(**own), **rest)

    def hidden(self, width: int) -> tuple[int, ...]:
        """The size of each hidden layer."""
        layers = self.layers or ("width",) * self.depth
        return tuple(size if isinstance(size, int) else width for size in layers)

    def flat(self) -> dict[str, Any]:
        """Config keys and scalar values, as results.csv shows them."""
        values = asdict(self)
        optimizer = values.pop("optimizer")
        optimizer.pop("lr", None)
        if optimizer.get("epochs"):
            optimizer["steps"] = None
        if self.layers:
            values["layers"] = f"[{','.join(map(str, self.layers))}]"
        prefixed = {f"optimizer.{key}": value for key, value in optimizer.items()}
        search = {"search": SEARCH} if isinstance(self.optimizer, Best) else {}
        return {"optimizer": self.optimizer.name, **prefixed, **search, **values}
