"""A user's activation, as it is at the moment when it is given."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from uat.core.backends import host_jax
from uat.core.checks import UatError
from uat.core.plugins import digest, failure
from uat.models.traits import Activation, Function
from uat.problems.callables import required_arguments

_PROBE = np.sinh(np.linspace(-5, 5, 202)).reshape(2, -1)
_STEP, _SAME = 1e-7, 1e-4  # of a central difference, and how near a true slope is to that
_SMALLEST_PROGRAM = 4096  # values


class Snapshot:
    """A copy that no later change to the globals that it reads can reach.

    Its `fingerprint` is that of its values, and after a # that of any surrogate gradient.
    """

    def __init__(self, given: Any, name: str) -> None:
        subject = f"activation={name}"
        try:
            with host_jax():
                is_module = issubclass(given if isinstance(given, type) else type(given), nn.Module)
                function, starts, values = (_of_module if is_module else _of_function)(given, name)
                if values.shape != _PROBE.shape:
                    raise _not_elementwise(name)
                types = map(np.dtype, ("float32", "float64"))
                self._traces = {it: _trace(function, it, 1 + len(starts)) for it in types}
        except UatError:
            raise
        except jax.errors.JAXTypeError as error:
            raise UatError(
                f"{subject} cannot be traced by JAX: write it with jax.numpy, not numpy."
            ) from error
        except Exception as error:
            raise failure(subject, error) from error
        on_host = (partial(_on_host, jax.jit(it)) for it in (self.__call__, self._slope))
        self.traits = Activation(next(on_host), next(on_host), starts)
        if not np.allclose(values, self.traits(_PROBE, *starts), equal_nan=True):
            raise _not_elementwise(name)
        with host_jax():
            # This also fixes any derivative rule of its own, which JAX traces on first use.
            at = (tuple(np.array([0, *self.traits.usual], it)[:, None]) for it in self._traces)
            at_zero = [jax.jvp(self, it, tuple(map(np.ones_like, it))) for it in at]
        if not np.isfinite(at_zero).all():
            raise UatError(f"{subject} must have a finite value and slope at 0: define them.")
        self.fingerprint = _fingerprint(self.traits, values)

    def __call__(self, z: Any, *own: Any) -> Any:
        with host_jax():
            columns = (jnp.broadcast_to(it, z.shape).reshape(-1, 1) for it in (z, *own))
            return jax.vmap(self._traces[z.dtype])(*columns)[0].reshape(z.shape).astype(z.dtype)

    def _slope(self, z: Any, *own: Any) -> Any:
        """As solvers see it: a step may have a surrogate gradient."""
        return jax.jvp(lambda z: self(z, *own), (z,), (jnp.ones_like(z),))[1]


def _of_function(function: Function, name: str) -> tuple[Function, tuple[Any, ...], np.ndarray]:
    if (arguments := required_arguments(function) or 1) > 1:
        raise UatError(
            f"activation={name} takes {arguments} arguments, and an activation gets one. Fix the "
            "others, as in lambda z: f(z, 0.2)."
        )
    # JAX remembers how it traced a function, so it is given a new one each time.
    return function, (), np.asarray(jax.jit(lambda z: function(z))(_PROBE))


def _of_module(given: Any, name: str) -> tuple[Function, tuple[Any, ...], np.ndarray]:
    """As a function of one neuron's input and parameters, with their starts, and its values there.
    An array that grows with the layer is each neuron's own, and any other is shared."""
    module, key = given() if isinstance(given, type) else given, jax.random.key(0)
    variables = jax.tree.map(np.float64, jax.jit(lambda z: module.init(key, z))(_PROBE))
    if others := [it for it in variables if it != "params"]:
        raise UatError(f"activation={name} has the variables {others}, and may have params alone.")
    alone, tree = jax.tree.flatten(jax.eval_shape(module.init, key, _PROBE[:, :1]))
    starts: list[np.ndarray] = []
    for one, many in zip(alone, jax.tree.leaves(variables), strict=True):
        if many.shape == one.shape:
            starts += map(np.asarray, many.ravel())
        elif many.size == one.size * _PROBE.shape[1]:
            axis = np.not_equal(many.shape, one.shape).argmax()
            starts += list(np.moveaxis(many, axis, -1).reshape(one.size, -1))
        else:
            raise _not_elementwise(name)

    def function(z: Any, *own: Any) -> Any:
        numbers = iter(own)
        arrays = (jnp.stack([next(numbers) for _ in range(it.size)]) for it in alone)
        leaves = (array.reshape(it.shape) for array, it in zip(arrays, alone, strict=True))
        return module.apply(jax.tree.unflatten(tree, leaves), z[None])[0]

    values = jax.jit(lambda *given: module.apply(*given))(variables, _PROBE)
    return function, tuple(starts), np.asarray(values)


def _not_elementwise(name: str) -> UatError:
    return UatError(f"activation={name} must act on each element of an array by itself.")


def _trace(function: Function, dtype: np.dtype, arguments: int) -> Any:
    traced = jax.make_jaxpr(lambda *given: function(*given))(*np.zeros((arguments, 1), dtype))
    return jaxpr_as_fun(ClosedJaxpr(traced.jaxpr, [np.array(const) for const in traced.consts]))


@np.errstate(all="ignore")
def _fingerprint(neuron: Activation, values: np.ndarray) -> str:
    assert neuron.derivative
    slopes, step = neuron.derivative(_PROBE, *neuron.usual), _STEP * np.abs(_PROBE)
    rise = neuron(_PROBE + step) - neuron(_PROBE - step)
    is_surrogate = (abs(slopes - rise / step / 2) > _SAME * (abs(slopes) + abs(values) + 1)).any()
    if neuron.starts:
        values = np.hstack([values.ravel(), neuron.moved(_PROBE).ravel(), *neuron.starts])
    parts = (values, slopes) if is_surrogate else (values,)
    return "#".join(digest(it.astype(np.float32).tobytes()) for it in parts)


def _on_host(compiled: Function, z: np.ndarray, *own: Any) -> np.ndarray:
    """Padded to a power of four, as each new size would be compiled again."""
    size = _SMALLEST_PROGRAM
    while size < z.size:
        size *= 4
    arrays = (np.broadcast_to(np.asarray(it, z.dtype), z.shape).ravel() for it in (z, *own))
    with host_jax(), jax.ensure_compile_time_eval():  # a trace may ask for its traits
        values = compiled(*(np.pad(it, (0, size - z.size)) for it in arrays))
    return np.asarray(values)[: z.size].reshape(z.shape)
