"""A user's optimizer: an Optax transformation, a function from a rate to one, or a Solver."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from uat.core.checks import UatError, choice
from uat.core.objectives import Objective
from uat.core.plugins import name_of, traced_digest
from uat.models.params import Sizes, nested
from uat.solvers.settings import OPTIMIZERS, FirstOrder

if TYPE_CHECKING:
    from uat.models.base import Model
    from uat.solvers.base import Solver


class Rows(NamedTuple):
    """How many a fit trains on, takes in one step, and is validated on."""

    train: int
    batch: int
    val: int


@dataclass(frozen=True)
class Own(FirstOrder):
    code: Any = field(default=None, compare=False, repr=False)
    label: str = field(default="", repr=False)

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

    def trace(
        self,
        model: "Model",
        sizes: Sizes,
        residual_of: Any,
        objective: Objective,
        point: Any,
        rows: Rows,
        dtype: str,
    ) -> str:
        """A digest of its first step on a network of these sizes, at points like this one."""
        import jax

        from uat.solvers.base import Data, Task

        def samples(count: int) -> Any:
            return jax.tree.map(lambda it: jax.ShapeDtypeStruct((count, it.shape[1]), dtype), point)

        def step(params: Any, data: Data, batch: Any, widths: Any, *settings: Any) -> Any:
            residual = residual_of(model.function(sizes, ("tanh",), 0, widths))
            task = Task(residual, data, objective, *settings)
            first = task._replace(data=data._replace(train=batch))
            return solver.step(first, params, solver.init(task, params))

        solver = self.lasting(self.total_steps(rows.train)).solver()
        shapes = model.shapes(sizes).items()
        params = nested({path: jax.ShapeDtypeStruct(shape, dtype) for path, shape in shapes})
        data, batch = Data(samples(rows.train), samples(rows.val)), samples(rows.batch)
        settings = (jax.ShapeDtypeStruct((), it) for it in (dtype, "uint32", "int32", dtype))
        widths = jax.ShapeDtypeStruct((len(sizes) - 2,), "int32")
        return traced_digest(f"optimizer={self.name}", step, params, data, batch, widths, *settings)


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
    return Own(code=code, label=f"own {name}" if name in OPTIMIZERS else name, **options)
