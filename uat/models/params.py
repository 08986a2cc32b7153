"""Parameters on the host: NumPy arrays under their paths in the Flax module, as Dense_0/kernel."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

Params = dict[str, Any]
Sizes = tuple[int, ...]  # the inputs, each hidden layer's neurons, and the outputs
Hidden = tuple[int, ...]  # those neurons alone
# Sizes, with "width" for each layer that is swept.
Pattern = tuple[int | str, ...]
# Of an MLP: the kernel (in, out), the bias (out,), and any parameters of a trainable activation,
# each (out,), or a scalar if the neurons share it.
Layer = tuple[Any, ...]
Layers = list[Layer]


def at_width(pattern: Pattern, width: int) -> tuple[int, ...]:
    return tuple(size if isinstance(size, int) else width for size in pattern)


def hidden_text(hidden: Iterable[int]) -> str:
    """The layers' sizes, as in 4-11."""
    return "-".join(map(str, hidden))


def flat(tree: Mapping[str, Any], prefix: str = "") -> Params:
    params: Params = {}
    for name, node in tree.items():
        is_branch = isinstance(node, Mapping)
        params |= flat(node, f"{prefix}{name}/") if is_branch else {prefix + name: node}
    return params


def nested(params: Params) -> dict[str, Any]:
    """The pytree that Flax and Optax see."""
    tree: dict[str, Any] = {}
    for path, array in params.items():
        *branches, leaf = path.split("/")
        node = tree
        for branch in branches:
            node = node.setdefault(branch, {})
        node[leaf] = array
    return tree


def corner(shape: tuple[int, ...]) -> tuple[slice, ...]:
    """Where a narrower network's array lies in a wider one's."""
    return tuple(map(slice, shape))


def pasted(params: Params, onto: Params) -> Params:
    merged = {path: np.array(array, float) for path, array in onto.items()}
    for path, array in params.items():
        merged[path][corner(array.shape)] = array
    return merged


def params_of(layers: Layers) -> Params:
    params: Params = {}
    for index, (kernel, bias, *own) in enumerate(layers):
        params |= {f"Dense_{index}/kernel": kernel, f"Dense_{index}/bias": bias}
        params |= {f"Trainable_{index}/{number}": array for number, array in enumerate(own)}
    return params


def layers_of(params: Params) -> Layers:
    tree = nested(params)

    def layer(index: int) -> Layer:
        dense, own = tree[f"Dense_{index}"], tree.get(f"Trainable_{index}", {})
        return dense["kernel"], dense["bias"], *(own[str(number)] for number in range(len(own)))

    return [layer(index) for index in range(sum(path.endswith("kernel") for path in params))]


def neurons_of(layer: Layer, picks: Any) -> Layer:
    return tuple(np.take(array, picks, axis=-1) if array.ndim else array for array in layer)


def joined(layer: Layer, more: Layer) -> Layer:
    """With the neurons of both."""
    pairs = zip(layer, more, strict=True)
    return tuple(np.concatenate(pair, axis=-1) if pair[0].ndim else pair[0] for pair in pairs)


def is_plain(x: Any) -> bool:
    """Whether it is numbers alone, with no names on them."""
    if hasattr(x, "keys") or hasattr(x, "columns"):
        return False
    try:
        return np.can_cast(np.asarray(x).dtype, np.longdouble)
    except ValueError:  # rows of different lengths
        return False
