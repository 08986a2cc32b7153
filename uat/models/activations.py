"""Activations in NumPy, which is what a saved network runs on. Neurons lie on the last axis.

An exported network carries the source of these functions, so each uses only `np` and `erf`.
"""

from functools import cache, partial
from numbers import Real

import numpy as np

from uat.core.checks import UatError, choice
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
    elu, exponential, hard_sigmoid, linear, relu, selu, sigmoid, softmax, softplus, softsign, swish,
    tanh,
)  # fmt: skip
_OTHERS = (gaussian, gelu, leaky_relu, relu2, sin)
KERAS = tuple(function.__name__ for function in _KERAS)
BUILT_IN = {function.__name__: Activation(function) for function in (*_KERAS, *_OTHERS)}

# Users' own activations, written in jax.numpy, under "name#fingerprint". The fingerprint is of
# the function's values, so an edited function never inherits the old one's results. Each is kept
# as it was when it was given, whatever becomes of the globals that it reads.
CUSTOM: dict[str, Function] = {}
_NAMES: dict[str, str] = {}
_SYNONYMS = {"silu": "swish"}


def register(activation: str | Function) -> str:
    """The key under which a built-in's name or a user's function is trained and stored."""
    if not callable(activation):
        activation = _SYNONYMS.get(str(activation), activation)
        return activation if activation in CUSTOM else choice("activation", activation, BUILT_IN)
    from uat.models.custom import snapshot

    function, fingerprint = snapshot(activation, name := _name_of(activation))
    # Stored folders know a partial by this key.
    key = f"{'custom' if isinstance(activation, partial) else name}#{fingerprint}"
    CUSTOM[key], _NAMES[key] = function, name
    CUSTOM.setdefault(
        "#".join(key.split("#")[:2]), function
    )  # format 2 knew it by its values alone
    return key


def _name_of(function: Function) -> str:
    if not isinstance(function, partial):
        return getattr(function, "__name__", "custom").strip("<>")
    fixed = (*function.args, *function.keywords.values())
    return "_".join([_name_of(function.func), *(f"{it:g}" for it in fixed if isinstance(it, Real))])


def traits(key: str) -> Activation:
    if "#" not in key:
        return BUILT_IN.get(key, BUILT_IN["linear"])  # a model may have no activation to choose
    return _measured(CUSTOM[key]) if key in CUSTOM else Activation(partial(evaluate, key))


@cache
def _measured(function: Function) -> Activation:
    from uat.models.custom import derivative, on_host

    return Activation(partial(on_host, function), partial(on_host, derivative(function)))


def display_name(key: str) -> str:
    return _NAMES.get(key) or key.partition("#")[0]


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
