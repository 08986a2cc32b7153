"""An MLP without one neuron, which the others of its layer imitate by least squares."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import solve_triangular

from uat.models.activations import evaluate
from uat.models.params import Layers

_LEAST_RIDGE = 1e-13  # of a column's length: just enough to keep a repeated neuron solvable


def without_weakest(
    layers: Layers, layer: int, values: np.ndarray, ridge: float, count: int
) -> Iterator[Layers]:
    """For each of the `count` neurons without which the next layer's input changes least.
    `values` are the layer's, and `ridge` is the error that a unit of weight is worth."""
    columns = np.c_[values, np.ones(len(values))] / np.sqrt(len(values))
    diagonal = np.diag(ridge + _LEAST_RIDGE * (np.linalg.norm(columns, axis=0) + 1))
    r = np.linalg.qr(np.r_[columns, diagonal], mode="r")
    inverse = solve_triangular(r, np.eye(len(r)), check_finite=False)
    (kernel, bias), outgoing = layers[layer], np.vstack(layers[layer + 1])
    lengths = (inverse**2).sum(axis=1)
    for neuron in np.argsort(((outgoing**2).sum(axis=1) / lengths)[:-1])[:count]:
        imitation = np.outer(inverse @ inverse[neuron] / lengths[neuron], outgoing[neuron])
        rest = np.delete(outgoing - imitation, neuron, axis=0)
        smaller = np.delete(kernel, neuron, axis=1), np.delete(bias, neuron)
        yield [*layers[:layer], smaller, (rest[:-1], rest[-1]), *layers[layer + 2 :]]


def layer_values(layers: Layers, activation: str, x: np.ndarray) -> Iterator[np.ndarray]:
    for kernel, bias in layers:
        x = evaluate(activation, (kernel.T @ x.T + bias[:, None]).T)
        yield x
