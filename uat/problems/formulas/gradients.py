"""A target's gradient, by JAX: of a formula, or of a function that is written with jax.numpy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from uat.core.backends import host_jax
from uat.core.checks import UatError
from uat.problems.formulas.formula import Formula
from uat.problems.formulas.trees import ArrayFunction, completed, evaluate
from uat.problems.formulas.vocabulary import FUNCTIONS

_BLOCK = 1024  # points in one call, as each new number of them would be compiled again


def gradient_of(function: Any) -> ArrayFunction:
    """From points to each output's gradient, one after another in a row."""
    import jax

    at_point = partial(_formula_at, function) if isinstance(function, Formula) else function.traced
    jacobians = jax.jit(jax.vmap(jax.jacfwd(at_point)))

    def gradient(x: np.ndarray) -> np.ndarray:
        blocks = np.resize(x, (-(-len(x) // _BLOCK), _BLOCK, x.shape[1]))
        try:
            with host_jax():
                slopes = np.vstack([jacobians(it).reshape(_BLOCK, -1) for it in blocks])[: len(x)]
        except TypeError as error:
            raise UatError(
                "objective=h1 needs the target's gradient, and JAX cannot trace this function. "
                "Write it with jax.numpy, or as a formula."
            ) from error
        for point in x[~np.isfinite(slopes).all(axis=1)]:
            raise UatError(
                f"objective=h1 needs the target's gradient, which is not finite at "
                f"{point.tolist()}. Choose a domain without that point."
            )
        return slopes

    return gradient


def _formula_at(formula: Formula, point: Any) -> Any:
    import jax.numpy as jnp
    from jax import lax, nn
    from jax.scipy import special

    def lacking(name: str, *_: Any) -> Any:
        raise UatError(f"objective=h1 needs the target's gradient, and JAX has none for {name}.")

    given: dict[str, Callable[..., Any]] = {
        "number": partial(jnp.asarray, dtype=point.dtype),
        "add": jnp.add,
        "sub": jnp.subtract,
        "mult": jnp.multiply,
        "div": jnp.divide,
        "usub": jnp.negative,
        "lt": lambda a, b: 1.0 * (a < b),
        "eq": lambda a, b: 1.0 * (a == b),
        "where": lambda condition, a, b: jnp.where(condition != 0, a, b),
        "larger": jnp.maximum,
        "smaller": jnp.minimum,
        "lgamma": lax.lgamma,
        "softplus": nn.softplus,
        "sigmoid": nn.sigmoid,
    }
    alike = FUNCTIONS.keys() - {"min", "max", "piecewise"}  # those are others in jax.numpy
    named = {
        name: getattr(it, name) for it in (special, jnp) for name in alike if hasattr(it, name)
    }
    known = {name: partial(lacking, name) for name in FUNCTIONS} | completed(named | given)
    return jnp.stack([evaluate(tree, known, point) for tree in formula.trees])
