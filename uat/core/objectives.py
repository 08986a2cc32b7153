"""What a fit minimises. The functions take NumPy and JAX arrays alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from uat.core.checks import UatError, choice
from uat.core.plugins import digest, imported, name_of, traced_digest

# From a residual shaped (points, outputs) to one number.
Norm = Callable[[Any], Any]

# The maximum has no useful gradient, so this p-norm is descended in its place.
_POWER = 16


@dataclass(frozen=True)
class Objective:
    name: str
    loss: Norm  # to descend
    error: Norm | None = None  # to choose by, if that is not the loss
    stiffness: float = 1.0  # the loss's second derivative, over its slope divided by the residual
    # Its error is the max error. It sees only the worst points, so least squares goes first.
    is_minimax: bool = False

    @property
    def is_least_squares(self) -> bool:
        return self.loss is mean_square

    def error_of(self, residual: Any) -> Any:
        return (self.error or self.loss)(residual)

    def fingerprint(self, fitted: int, judged: int, outputs: int) -> str:
        """Of its loss and gradient on so many `fitted` rows, and its error on so many `judged`."""
        import jax

        def uses(residual: Any, val_residual: Any) -> Any:
            return jax.value_and_grad(self.loss)(residual), self.error_of(val_residual)

        residuals = (jax.ShapeDtypeStruct((rows, outputs), "float64") for rows in (fitted, judged))
        traced = traced_digest(f"objective={self.name}", uses, *residuals)
        return digest(f"{traced} {self.stiffness:g} {self.is_minimax}".encode())


def mean_square(residual: Any) -> Any:
    return (residual**2).mean()


def rms(residual: Any) -> Any:
    return residual.__array_namespace__().sqrt(mean_square(residual))


def _largest(residual: Any) -> Any:
    return abs(residual).max()


def squared_p_norm(residual: Any, power: Any = _POWER) -> Any:
    from jax import lax, numpy

    # Dividing by the largest error first keeps the powers in range.
    largest = lax.stop_gradient(_largest(residual)) + numpy.finfo(residual.dtype).eps ** 2
    return largest**2 * ((abs(residual / largest) ** power).mean() + 1e-30) ** (2 / power)


MSE = Objective("mse", mean_square, rms)
MAX = Objective("max", squared_p_norm, _largest, _POWER - 1, is_minimax=True)
H1 = Objective("h1", mean_square, rms)  # its residual also holds the errors of the gradient
OBJECTIVES = {objective.name: objective for objective in (MSE, MAX, H1)}


def objective_from(given: Any) -> Objective:
    """A name, an Objective or a loss, or the dotted path of one."""
    if isinstance(given, str):
        if "." not in given:
            return OBJECTIVES[choice("objective", given, OBJECTIVES)]
        given = imported("objective", given)
    if not isinstance(given, Objective):
        if not callable(given):
            choice("objective", given, OBJECTIVES)
        given = Objective(name_of(given, "loss"), given)
    if OBJECTIVES.get(given.name, given) != given:
        raise UatError(f"objective={given.name} has the name of a built-in one. Give it another.")
    return given
