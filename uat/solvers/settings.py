"""The optimizers, as the user sets them. Each default is written here.

An optimizer's solver is imported only when it is asked for, so that --help need not wait for JAX.
"""

import math
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar

from uat.core.checks import IdleError, choice, keep, number, positive, whole
from uat.core.objectives import MSE, Objective

if TYPE_CHECKING:
    from uat.solvers.base import Fitting, Solver, Task

MAX_STEPS = 10**9
# The release in which `best` last changed. Its networks build on each other, so each search has
# curves of its own.
SEARCH = "0.3.0"


@dataclass(frozen=True)
class Optimizer:
    name: ClassVar[str]
    steps: int

    default_dtype: ClassVar[str] = "float64"
    is_search: ClassVar[bool] = False
    is_second_order: ClassVar[bool] = False  # so its cost grows with the parameters' square
    ignores_padding: ClassVar[bool] = True  # zeros beside a network change none of its steps

    def __post_init__(self) -> None:
        keep(self, steps=whole("optimizer.steps", self.steps, 1, MAX_STEPS))

    @property
    def rates(self) -> Any:
        """The learning rates to sweep, or None if it has none."""
        return None

    @property
    def stops_early(self) -> bool:
        """Whether its errors can end a fit long before `steps`."""
        return self.is_search

    def steps_per_epoch(self, points: int) -> int:
        return 1

    def total_steps(self, points: int) -> int:
        return self.steps

    def stages(self) -> list["Optimizer"]:
        """It, and any that go on from where it ends."""
        return [self]

    def settings(self) -> dict[str, Any]:
        """Its columns of results.csv."""
        values = {it.name: getattr(self, it.name) for it in fields(self) if it.repr}
        return {"optimizer": self.name, **{f"optimizer.{key}": values[key] for key in values}}


@dataclass(frozen=True)
class Best(Optimizer):
    """A search over starts and methods. `steps` bounds each fit, and `effort` scales the search."""

    name = "best"
    is_search = is_second_order = True
    steps: int = 200
    effort: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        keep(self, effort=positive("optimizer.effort", self.effort, 1000))

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"search": SEARCH}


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

    @property
    def stops_early(self) -> bool:
        return self.goal is not None or self.patience is not None

    def solver(self) -> "Solver":
        raise NotImplementedError

    def fit(self, task: "Task", params: Any) -> "Fitting":
        from uat.solvers.loop import train

        stopping = self.steps, getattr(self, "batch_size", None), self.patience, self.stops_early
        return train(self.solver(), task, params, *stopping)

    def lasting(self, steps: int) -> "SingleFit":
        """Just what a compiled fit of so many steps depends on."""
        return replace(self, steps=steps)

    def fits(self, objective: Objective, points: int) -> list[tuple["SingleFit", Objective]]:
        """The stages that make up the run, each with its objective."""
        steps = self.total_steps(points)
        warm_up = steps // 2 if objective.is_minimax else 0
        own = [(MSE, warm_up), (objective, steps - warm_up)]
        later: Any = self.stages()[1:]
        first = [(self.lasting(length), aim) for aim, length in own if length]
        return first + [(stage, objective) for stage in later]


@dataclass(frozen=True)
class Lm(SingleFit):
    name = "lm"
    is_second_order = True
    steps: int = 200

    def solver(self) -> "Solver":
        from uat.solvers.levenberg import LevenbergMarquardt

        return LevenbergMarquardt()


@dataclass(frozen=True)
class SearchFit(SingleFit):
    """One that `best` asks for, with a solver of its own choosing."""

    name = "search"
    with_solver: Any = None

    def solver(self) -> "Solver":
        return self.with_solver


@dataclass(frozen=True)
class Lbfgs(SingleFit):
    name = "lbfgs"
    steps: int = 1000

    def solver(self) -> "Solver":
        from uat.solvers.gradient import QuasiNewton

        return QuasiNewton()


_FINISHERS: dict[str, Any] = {kind.name: kind for kind in (Lbfgs, Lm)}


@dataclass(frozen=True)
class FirstOrder(SingleFit):
    """`lr` is a batched axis: one rate or several. `epochs`, if given, replaces `steps`."""

    steps: int = 2000
    lr: Any = 0.01
    epochs: int | None = None
    batch_size: int | None = None
    schedule: str = "constant"
    then: str | None = None

    default_dtype = "float32"

    def __post_init__(self) -> None:
        super().__post_init__()
        choice("optimizer.schedule", self.schedule, ("constant", "cosine", "exponential"))
        if self.then is not None:
            choice("optimizer.then", self.then, _FINISHERS)
        for name in ("epochs", "batch_size"):
            if (value := getattr(self, name)) is not None:
                keep(self, **{name: whole(f"optimizer.{name}", value, 1, MAX_STEPS)})
        if self.epochs and self.steps != FirstOrder.steps:
            raise IdleError("optimizer.steps", FirstOrder.steps, "beside optimizer.epochs")

    @property
    def rates(self) -> Any:
        return [self.lr]  # in a list, so that lr=None is refused

    def transformation(self, rate: Any) -> Any:
        """The Optax transformation, for a learning rate or a schedule."""
        raise NotImplementedError

    def solver(self) -> "Solver":
        from uat.solvers.gradient import Descent

        return Descent(self)

    def steps_per_epoch(self, points: int) -> int:
        return math.ceil(points / (self.batch_size or points))

    def total_steps(self, points: int) -> int:
        return self.epochs * self.steps_per_epoch(points) if self.epochs else self.steps

    def stages(self) -> list[Optimizer]:
        if self.then is None:
            return [self]
        return [self, _FINISHERS[self.then](goal=self.goal, patience=self.patience)]

    def lasting(self, steps: int) -> SingleFit:
        return replace(self, steps=steps, lr=None, epochs=None, then=None)  # the rate is traced

    def settings(self) -> dict[str, Any]:
        values = super().settings() | ({"optimizer.steps": None} if self.epochs else {})
        del values["optimizer.lr"]  # it tells curves apart, not jobs
        return values


def _optax() -> Any:
    import optax

    return optax


@dataclass(frozen=True)
class Sgd(FirstOrder):
    name = "sgd"
    momentum: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        keep(self, momentum=number("optimizer.momentum", self.momentum, 0, 1))

    def transformation(self, rate: Any) -> Any:
        return _optax().sgd(rate, self.momentum)


@dataclass(frozen=True)
class Adam(FirstOrder):
    name = "adam"
    eps: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        keep(self, eps=positive("optimizer.eps", self.eps))

    def transformation(self, rate: Any) -> Any:
        optax = _optax()
        return optax.flatten(optax.adam(rate, eps=self.eps))  # one vector: fewer kernels


@dataclass(frozen=True)
class _Decaying(FirstOrder):
    """The function of Optax that has its name."""

    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        keep(self, weight_decay=number("optimizer.weight_decay", self.weight_decay, 0))

    def transformation(self, rate: Any) -> Any:
        return getattr(_optax(), self.name)(rate, weight_decay=self.weight_decay)


@dataclass(frozen=True)
class AdamW(_Decaying):
    name = "adamw"
    weight_decay: float = 1e-4


@dataclass(frozen=True)
class Lion(_Decaying):
    name = "lion"
    lr: Any = 0.001  # its steps all have this size
    weight_decay: float = 1e-3


@dataclass(frozen=True)
class Muon(_Decaying):
    name = "muon"
    ignores_padding = False  # it scales a matrix's step by its shape

    def transformation(self, rate: Any) -> Any:
        return _optax().contrib.muon(rate, weight_decay=self.weight_decay)


OPTIMIZERS: dict[str, Any] = {
    kind.name: kind for kind in (Best, Lm, Lbfgs, Adam, Sgd, AdamW, Lion, Muon)
}
