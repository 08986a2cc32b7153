"""Weights as one flat vector: each layer's kernel, then its bias, zero-padded to common sizes."""

from itertools import pairwise
from typing import Any

import numpy as np

from uat.models.network import Layers, count_parameters


def flatten(layers: Layers) -> np.ndarray:
    return np.concatenate([np.ravel(array) for layer in layers for array in layer], dtype=float)


def unflatten(flat: Any, sizes: tuple[int, ...]) -> Layers:
    layers, start = [], 0
    for fan_in, fan_out in pairwise(sizes):
        middle = start + fan_in * fan_out
        layers.append(
            (flat[start:middle].reshape(fan_in, fan_out), flat[middle : middle + fan_out])
        )
        start = middle + fan_out
    return layers


def pad(layers: Layers, padded_sizes: tuple[int, ...]) -> np.ndarray:
    flat = np.zeros(count_parameters(padded_sizes))
    for (kernel, bias), views in zip(layers, unflatten(flat, padded_sizes), strict=True):
        views[0][: len(kernel), : len(bias)] = kernel
        views[1][: len(bias)] = bias
    return flat


def unpad(flat: np.ndarray, padded_sizes: tuple[int, ...], sizes: tuple[int, ...]) -> Layers:
    layers = unflatten(np.asarray(flat, float), padded_sizes)
    return [
        (kernel[:fan_in, :fan_out].copy(), bias[:fan_out].copy())
        for (kernel, bias), (fan_in, fan_out) in zip(layers, pairwise(sizes), strict=True)
    ]
