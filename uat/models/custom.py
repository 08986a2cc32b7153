"""A user's activation, as it is at the moment when it is given."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from uat.core.backends import host_jax
from uat.core.checks import UatError
from uat.core.plugins import digest
from uat.problems.callables import required_arguments

Function = Callable[[Any], Any]

_PROBE = np.sinh(np.linspace(-5, 5, 202)).reshape(2, -1)
_STEP, _SAME = 1e-7, 1e-4  # of a central difference, and how near a true slope is to that
_SMALLEST_PROGRAM = 4096  # values


def snapshot(activation: Function, name: str) -> tuple[Function, str]:
    """A copy that no later change to the globals that it reads can reach, and its fingerprint:
    that of its values, and after a # that of any surrogate gradient."""
    if (arguments := required_arguments(activation) or 1) > 1:
        raise UatError(
            f"activation={name} takes {arguments} arguments, and an activation gets one. Fix the "
            "others, as in lambda z: f(z, 0.2)."
        )
    try:
        with host_jax():
            # JAX remembers how it traced a function, so it is given a new one each time.
            values = np.asarray(jax.jit(lambda z: activation(z))(_PROBE))
            if values.shape != _PROBE.shape:
                raise _not_elementwise(name)
            traces = {np.dtype(t): _trace(activation, t) for t in (np.float32, np.float64)}
    except TypeError as error:
        raise UatError(
            f"activation={name} cannot be traced by JAX: write it with jax.numpy, not numpy."
        ) from error

    def function(z: Any) -> Any:
        with host_jax():
            return jax.vmap(traces[z.dtype])(z.reshape(-1, 1))[0].reshape(z.shape).astype(z.dtype)

    if not np.allclose(values, on_host(function, _PROBE), equal_nan=True):
        raise _not_elementwise(name)
    with host_jax():
        # This also fixes any derivative rule of its own, which JAX traces on first use.
        at_zero = [jax.jvp(function, (np.zeros(1, t),), (np.ones(1, t),)) for t in traces]
    if not np.isfinite(at_zero).all():
        raise UatError(f"activation={name} must have a finite value and slope at 0: define them.")
    with np.errstate(all="ignore"):
        slopes, step = on_host(derivative(function), _PROBE), _STEP * np.abs(_PROBE)
        rise = on_host(function, _PROBE + step) - on_host(function, _PROBE - step)
        is_surrogate = (
            abs(slopes - rise / step / 2) > _SAME * (abs(slopes) + abs(values) + 1)
        ).any()
        parts = (values, slopes) if is_surrogate else (values,)
        return function, "#".join(digest(it.astype(np.float32).tobytes()) for it in parts)


def _not_elementwise(name: str) -> UatError:
    return UatError(f"activation={name} must act on each element of an array by itself.")


def _trace(activation: Function, dtype: type) -> Any:
    traced = jax.make_jaxpr(lambda z: activation(z))(np.zeros(1, dtype))
    return jaxpr_as_fun(ClosedJaxpr(traced.jaxpr, [np.array(const) for const in traced.consts]))


def derivative(function: Function) -> Function:
    """As solvers see it: a step may have a surrogate gradient."""
    return lambda z: jax.jvp(function, (z,), (jax.numpy.ones_like(z),))[1]


@cache
def _compiled(function: Function) -> Function:
    return jax.jit(function)


def on_host(function: Function, z: np.ndarray) -> np.ndarray:
    """Padded to a power of four, as each new size would be compiled again."""
    size = _SMALLEST_PROGRAM
    while size < z.size:
        size *= 4
    with host_jax(), jax.ensure_compile_time_eval():  # a trace may ask for its traits
        values = _compiled(function)(np.pad(z.ravel(), (0, size - z.size)))
    return np.asarray(values)[: z.size].reshape(z.shape)
