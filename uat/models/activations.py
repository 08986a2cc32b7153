"""Activations in NumPy, which is what a saved network runs on. Neurons lie on the last axis.

An exported network carries the source of these functions, so each uses only `np` and `erf`.
"""

from dataclasses import fields, is_dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from uat.core.checks import UatError, choice
from uat.core.plugins import imported
from uat.models.traits import Activation, Function


def erf(z: np.ndarray) -> np.ndarray:
    from scipy import special  # slow to import, and only gelu needs it

    return special.erf(z)


def elu(z: np.ndarray) -> np.ndarray:
    return np.where(z > 0, z, np.expm1(np.minimum(z, 0)))


def exponential(z: np.ndarray) -> np.ndarray:
    return np.exp(z)


def gaussian(z: np.ndarray) -> np.ndarray:
    return np.exp(-z * z)


def gelu(z: np.ndarray) -> np.ndarray:
    return z * (1 + erf(z / 2**0.5)) / 2


def hard_sigmoid(z: np.ndarray) -> np.ndarray:
    return np.clip(0.2 * z + 0.5, 0, 1)


def leaky_relu(z: np.ndarray) -> np.ndarray:
    return np.maximum(z, 0.01 * z)


def linear(z: np.ndarray) -> np.ndarray:
    return z


def prelu(z: np.ndarray, slope: np.ndarray) -> np.ndarray:
    return np.where(z < 0, slope * z, z)


def relu(z: np.ndarray) -> np.ndarray:
    return np.maximum(z, 0)


def relu2(z: np.ndarray) -> np.ndarray:
    return np.maximum(z, 0) ** 2


def selu(z: np.ndarray) -> np.ndarray:
    negative = 1.6732632423543772 * np.expm1(np.minimum(z, 0))
    return 1.0507009873554805 * np.where(z > 0, z, negative)


def sigmoid(z: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-z, 700)))


def sin(z: np.ndarray) -> np.ndarray:
    return np.sin(z)


def snake(z: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    return z + np.sin(frequency * z) ** 2 / frequency


def softmax(z: np.ndarray) -> np.ndarray:
    powers = np.exp(z - z.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def softplus(z: np.ndarray) -> np.ndarray:
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))


def softsign(z: np.ndarray) -> np.ndarray:
    return z / (1 + np.abs(z))


def step(z: np.ndarray) -> np.ndarray:
    return np.heaviside(z, 1)


def swish(z: np.ndarray) -> np.ndarray:
    return z / (1 + np.exp(np.minimum(-z, 700)))


def tanh(z: np.ndarray) -> np.ndarray:
    return np.tanh(z)


_KERAS = (
    elu, exponential, hard_sigmoid, linear, relu, selu, sigmoid, softmax, softplus, softsign, swish,
    tanh,
)  # fmt: skip
_OTHERS = (gaussian, gelu, leaky_relu, relu2, sin, step)
_TRAINABLE: dict[Function, float] = {
    prelu: 0.25,
    snake: 1.0,
}  # where each neuron's parameter starts
KERAS = tuple(function.__name__ for function in _KERAS)
BUILT_IN = {function.__name__: Activation(function) for function in (*_KERAS, *_OTHERS)}
BUILT_IN |= {it.__name__: Activation(it, None, (np.array([a]),)) for it, a in _TRAINABLE.items()}
OF_OUTPUTS = [name for name, it in BUILT_IN.items() if not it.starts and name != "step"]

# Users' own activations, written in jax.numpy, under "name#fingerprint". The fingerprint is of
# the function's values, so an edited function never inherits the old one's results. Each is kept
# as it was when it was given, whatever becomes of the globals that it reads.
CUSTOM: dict[str, Any] = {}
_NAMES: dict[str, str] = {}
_SYNONYMS = {"silu": "swish"}


def register(activation: Any) -> str:
    """The key under which an activation is trained and stored. It is a built-in's name, or the
    user's function, Flax module, class of one, or dotted path to any of these."""
    if isinstance(activation, str) and "." in activation and "#" not in activation:
        activation = imported("activation", activation)
    if not callable(activation):
        activation = _SYNONYMS.get(str(activation), str(activation))
        return activation if activation in CUSTOM else choice("activation", activation, BUILT_IN)
    from uat.models.custom import Snapshot

    found = Snapshot(activation, name := _name_of(activation))
    # Stored folders know a partial by this key.
    key = f"{'custom' if isinstance(activation, partial) else name}#{found.fingerprint}"
    CUSTOM[key], _NAMES[key] = found, name
    CUSTOM.setdefault("#".join(key.split("#")[:2]), found)  # format 2 knew it by its values alone
    return key


def _name_of(function: Any) -> str:
    """With the numbers that a partial fixes, or that a module has in place of its defaults."""
    if isinstance(function, partial):
        name, fixed = _name_of(function.func), [*function.args, *function.keywords.values()]
    elif is_dataclass(function) and not isinstance(function, type):
        pairs = ((getattr(function, it.name), it.default) for it in fields(function))
        name, fixed = (
            type(function).__name__,
            [a for a, b in pairs if isinstance(a, Real) and a != b],
        )
    else:
        return getattr(function, "__name__", "custom").strip("<>")
    return "_".join([name, *(f"{it:g}" for it in fixed if isinstance(it, Real))])


def traits(key: str) -> Activation:
    if "#" not in key:
        return BUILT_IN.get(key, BUILT_IN["linear"])  # a model may have no activation to choose
    return CUSTOM[key].traits if key in CUSTOM else Activation(partial(evaluate, key))


def display_name(key: str) -> str:
    return _NAMES.get(key) or key.partition("#")[0]


def evaluate(key: str, z: np.ndarray, *own: Any) -> np.ndarray:
    if key not in BUILT_IN and key not in CUSTOM:
        name = display_name(key)
        raise UatError(
            f"{name} is your own activation, and a sweep's folder holds no code. "
            f"Pass the same function again: uat.load(folder, activations=[{name}])."
        )
    return traits(key)(z, *own)
