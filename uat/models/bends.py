"""Points at which a layer's neurons bend so sharply that samples may straddle the bend."""

from collections.abc import Sequence

import numpy as np

from uat.problems.functions.axes import Axes
from uat.problems.functions.domain import Domain
from uat.problems.functions.sampling import Points, rim_points

_STEEP = 40  # the change in a neuron's input across the domain
_MOST_STEEP, _BEND_POINTS, _BEND_STEPS = 32, 128, 6
_BEND_INPUTS = np.linspace(-3, 3, 7)  # within which activations bend


def sharp_bends(
    kernel: np.ndarray, bias: np.ndarray, is_kinked: bool, domain: Domain, logs: Sequence[int] = ()
) -> Points:
    """The layer sees the logarithms of the inputs `logs`."""
    axes = Axes(domain, tuple(logs))
    return axes.points(_on_planes(kernel, bias, is_kinked, axes.box))


def _on_planes(kernel: np.ndarray, bias: np.ndarray, is_kinked: bool, domain: Domain) -> Points:
    low, high = np.array(domain).T
    slopes = kernel.T * (high - low)  # on a unit cube
    steepness = np.linalg.norm(slopes, axis=1)
    sharp = np.argsort(-steepness)[: (steepness > (0 if is_kinked else _STEEP)).sum()]
    aims = np.zeros(1) if is_kinked else _BEND_INPUTS
    if len(domain) == 1 or not len(sharp):
        x = ((aims[:, None] - bias[sharp]) / kernel[0, sharp]).reshape(-1, len(low))
        return x[((low <= x) & (x <= high)).all(axis=1)]
    neurons = sharp[:_MOST_STEEP].repeat(_BEND_POINTS)
    x, aims = rim_points(domain, len(neurons)), np.resize(aims, len(neurons))
    for _ in range(_BEND_STEPS):  # onto the neuron's plane, and back into the domain
        miss = (x * kernel.T[neurons]).sum(axis=1) + bias[neurons] - aims
        moves = (miss / steepness[neurons] ** 2)[:, None] * slopes[neurons] * (high - low)
        x = np.clip(x - moves, low, high)
    return x[np.isfinite(x).all(axis=1)]
