"""Any method, on a network's output layer alone. It never sees the other weights, so they cost it
nothing and no weight decay can reach them."""

from dataclasses import dataclass
from typing import Any

from jaxtyping import PyTree

from uat.solvers.base import Fit, Fitting, Task
from uat.solvers.residuals import Autodiff, Linearised, Points, Residual, Values


@dataclass(frozen=True)
class OutputAlone:
    method: Any

    def fit(self, task: Task, params: PyTree) -> Fitting:
        output, residual = task.function.output, _Rest(task.residual_of, params)
        fitting = self.method.fit(task._replace(residual_of=residual), {output: params[output]})

        def result(carry: PyTree) -> Fit:
            fit = fitting.result(carry)
            return fit._replace(params=params | fit.params)

        return fitting._replace(result=result)


class _Rest(Residual):
    """Another residual, with `fixed` in place of the parameters that it is not given."""

    def __init__(self, residual: Residual, fixed: PyTree) -> None:
        self.function, self.block = residual.function, residual.block
        self._residual, self._fixed = residual, fixed

    def __call__(self, params: PyTree, points: Points) -> Values:
        return self._residual(self._fixed | params, points)

    def linearise(self, params: PyTree, points: Points) -> Linearised:
        return Autodiff(self, params, points)

    def of_constants(self, points: Points) -> tuple[Any, Any]:
        return self._residual.of_constants(points)
