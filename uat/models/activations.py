"""Activations in NumPy, which is what a saved network runs on. Neurons lie on the last axis.

An exported network carries the source of these functions, so each uses only `np` and `erf`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from uat.core.checks import UatError, choice

Function = Callable[[Any], Any]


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


def softmax(z: np.ndarray) -> np.ndarray:
    powers = np.exp(z - z.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def softplus(z: np.ndarray) -> np.ndarray:
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))


def softsign(z: np.ndarray) -> np.ndarray:
    return z / (1 + np.abs(z))


def swish(z: np.ndarray) -> np.ndarray:
    return z / (1 + np.exp(np.minimum(-z, 700)))


def tanh(z: np.ndarray) -> np.ndarray:
    return np.tanh(z)


_KERAS = (
    elu, exponential, hard_sigmoid, linear, relu, selu,
    sigmoid, softmax, softplus, softsign, swish, tanh,
)  # fmt: skip
KERAS = tuple(function.__name__ for function in _KERAS)
BUILT_IN: dict[str, Function] = {
    function.__name__: function for function in (*_KERAS, gaussian, gelu, leaky_relu, relu2, sin)
}
KINKED_AT_ZERO = ("relu", "leaky_relu", "selu")

# Users' own activations, written in jax.numpy, under "name#fingerprint". The fingerprint is of
# the function's values, so an edited function never inherits the old one's results. Each is kept
# as it was when it was given, whatever becomes of the globals that it reads.
CUSTOM: dict[str, Function] = {}


def register(activation: str | Function) -> str:
    """The key under which a built-in's name or a user's function is trained and stored."""
    if not callable(activation):
        return activation if activation in CUSTOM else choice("activation", activation, BUILT_IN)
    from uat.models.custom import snapshot

    name = getattr(activation, "__name__", "custom").strip("<>")
    function, fingerprint = snapshot(activation, name)
    CUSTOM[f"{name}#{fingerprint}"] = function
    return f"{name}#{fingerprint}"


def display_name(key: str) -> str:
    return key.partition("#")[0]


def evaluate(key: str, z: np.ndarray) -> np.ndarray:
    if key in BUILT_IN:
        return BUILT_IN[key](z)
    if key not in CUSTOM:
        name = display_name(key)
        raise UatError(
            f"{name} is your own activation, and a sweep's folder holds no code. "
            f"Pass the same function again: uat.load(folder, activations=[{name}])."
        )
    from uat.models.custom import on_host

    return on_host(CUSTOM[key], z)
