"""A user's optimizer: an Optax transformation, a function from a rate to one, or a Solver."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from uat.core.checks import UatError, choice, keep
from uat.core.objectives import MSE
from uat.core.plugins import name_of, traced_digest
from uat.solvers.settings import OPTIMIZERS, FirstOrder

if TYPE_CHECKING:
    from uat.solvers.base import Solver

_PROBE_SIZES = (2, 3, 3, 1)  # it has matrices and vectors, which some treat differently


@dataclass(frozen=True)
class Own(FirstOrder):
    """Two are equal if they trace to the same program."""

    code: Any = field(default=None, compare=False, repr=False)
    label: str = field(default="", repr=False)
    fingerprint: str = ""

    ignores_padding = False  # for all that is known

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.label

    @property
    def rates(self) -> Any:
        return None if is_transformation(self.code) else super().rates

    def transformation(self, rate: Any) -> Any:
        return self.code if is_transformation(self.code) else self.code(rate)

    def solver(self) -> "Solver":
        return self.code if _is_solver(self.code) else super().solver()


def is_transformation(code: Any) -> bool:
    return hasattr(code, "init") and hasattr(code, "update")


def _is_solver(code: Any) -> bool:
    return hasattr(code, "init") and hasattr(code, "step")


def own_optimizer(code: Any, name: str | None = None, **options: Any) -> Own:
    is_finished, is_solver = is_transformation(code), _is_solver(code)
    if not (is_finished or is_solver or callable(code)):
        choice("optimizer", code, OPTIMIZERS)
    if is_solver and isinstance(code, type):
        code = code()
    if is_finished:
        for key in options.keys() & {"lr", "schedule"}:
            raise UatError(
                f"{key} has no effect on a finished Optax transformation. "
                "Give a function from the learning rate to one, such as optax.adam."
            )
    if is_solver and "schedule" in options:
        raise UatError("schedule has no effect on a solver of your own: leave it out.")
    name = name or name_of(type(code) if is_solver else code, "optax")
    optimizer = Own(code=code, label=f"own {name}" if name in OPTIMIZERS else name, **options)
    subject = f"optimizer={optimizer.name}"
    keep(optimizer, fingerprint=traced_digest(subject, partial(_one_step, optimizer), 0.1))
    return optimizer


def _one_step(optimizer: Own, lr: Any) -> Any:
    import jax.numpy as jnp

    from uat.models.mlp_model import mlp
    from uat.models.params import nested
    from uat.solvers.base import Data, Task

    model, solver = mlp("linear", "spread", 0.0), optimizer.solver()
    function = model.function(_PROBE_SIZES, ("tanh",), 0, jnp.array(_PROBE_SIZES[1:-1]))
    params = nested({path: jnp.ones(shape) for path, shape in model.shapes(_PROBE_SIZES).items()})
    x, y = jnp.ones((2, _PROBE_SIZES[0])), jnp.ones((2, _PROBE_SIZES[-1]))
    task = Task(function, Data(x, y, x, y, y[0]), MSE, lr, jnp.uint32(0), optimizer.steps, -1.0)
    return solver.step(task, params, solver.init(task, params))
