"""Networks whose weights are written down, not trained. docs/theorem.md gives their bounds."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from uat.core.checks import UatError, choice
from uat.exports.network import Network
from uat.models.scaling import Scaling

Function = Callable[..., np.ndarray]  # one array for each input
Interval = tuple[float, float]

# A step from 0 to 1 at z = 0 is offset + Σ weight · activation(z + shift).
_STEPS = {  # offset, weights, shifts
    "sigmoid": (0.0, [1.0], [0.0]),
    "tanh": (0.5, [0.5], [0.0]),
    "relu": (0.0, [1.0, -1.0], [0.5, -0.5]),  # one ReLU never levels off
}
# The default steepness times a bin's width: a step has settled to 1e-11 by the bin's middle.
SHARPNESS = 50.0


def step(at: float, steepness: float, activation: str = "sigmoid") -> Network:
    """A step from 0 to 1.

    Args:
        at: Its position, which is -b/w for the neuron's weight w and bias b.
        steepness: That weight.
        activation: sigmoid, tanh or relu.
    """
    return _steps([at], [1.0], steepness, activation)


def one_bin(
    edges: Interval, height: float, steepness: float, activation: str = "sigmoid"
) -> Network:
    """A step up, and one down again.

    Args:
        edges: Their positions.
        height: Of the bin.
        steepness: Each neuron's weight.
        activation: sigmoid, tanh or relu.
    """
    return _steps(edges, [height, -height], steepness, activation)


def histogram(
    function: Function,
    domain: Interval,
    bins: int,
    activation: str = "sigmoid",
    overhang: bool = True,
) -> Network:
    """Even bins, each as high as the function is at its middle.

    Args:
        function: Takes an array.
        domain: The low and the high end.
        bins: Their number.
        activation: sigmoid, tanh or relu.
        overhang: Put the outermost steps outside the domain, as a step is only half way up at its
            own position.
    """
    edges, middles, width = _cells(domain, bins)
    if overhang:
        edges[[0, -1]] += -width, width
    heights = function(middles)
    positions = np.column_stack([edges[:-1], edges[1:]]).ravel()
    jumps = np.column_stack([heights, -heights]).ravel()
    return _steps(positions, jumps, SHARPNESS / width, activation)


def tower(x_edges: Interval, y_edges: Interval, height: float, steepness: float) -> Network:
    """A bin in x plus a bin in y is 2 on their rectangle alone; a second layer cuts at 3/2.

    Args:
        x_edges: The rectangle's ends in x.
        y_edges: Those in y.
        height: Of the tower.
        steepness: Each first neuron's weight.
    """
    first = steepness * np.repeat(np.eye(2), 2, axis=1), -steepness * np.r_[x_edges, y_edges]
    second = SHARPNESS * np.array([[1.0], [-1], [1], [-1]]), np.array([-1.5 * SHARPNESS])
    return Network([first, second, (np.array([[height]]), np.zeros(1))], "sigmoid")


def towers(function: Function, domain: tuple[Interval, Interval], cells: int) -> Network:
    """A tower on each of cells × cells rectangles, as high as `function` is at its middle.

    Towers built one by one would leave a pinhole wherever four meet, since all are cut off there.
    So each is a signed sum of the four quadrants at its corners, which its neighbours share.
    Right at a corner the output may overshoot, to the sum of two heights less a third.

    Args:
        function: Takes an array for each of two inputs.
        domain: A pair of ends for each.
        cells: Their number along each side.
    """
    steepness, starts, middles = [], [], []
    for interval in domain:
        edges, middle, width = _cells(interval, cells)
        edges[0] -= width
        steepness.append(SHARPNESS / width)
        starts.append(edges[:-1])
        middles.append(middle)
    kernel = np.repeat(np.diag(steepness), cells, axis=1)
    first = kernel, -np.repeat(steepness, cells) * np.concatenate(starts)
    pairs = np.vstack([np.repeat(np.eye(cells), cells, axis=1), np.tile(np.eye(cells), cells)])
    second = SHARPNESS * pairs, np.full(cells**2, -1.5 * SHARPNESS)
    heights = function(*np.meshgrid(*middles, indexing="ij"))
    jumps = np.diff(np.diff(heights, axis=0, prepend=0), axis=1, prepend=0)
    return Network([first, second, (jumps.reshape(-1, 1), np.zeros(1))], "sigmoid")


def relu_interpolation(function: Function, domain: Interval, neurons: int) -> Network:
    """The broken line through even knots. Each neuron adds the change of slope at one.

    Args:
        function: Takes an array.
        domain: The low and the high end.
        neurons: The number of pieces.
    """
    knots = np.linspace(*domain, neurons + 1)
    values = function(knots)
    bends = np.diff(np.diff(values) / np.diff(knots), prepend=0)
    return Network([(np.ones((1, neurons)), -knots[:-1]), (bends[:, None], values[:1])], "relu")


def compose(outer: Network, inner: Network) -> Network:
    """x -> outer(inner(x)) as one MLP: the two affine maps that meet are multiplied out.

    Args:
        outer: Applied second.
        inner: Applied first. It has the same activation, and a linear output.
    """
    if outer.activation != inner.activation or inner.sizes[-1] != outer.sizes[0]:
        raise UatError(
            f"{inner} cannot feed {outer}: they need one activation, "
            "and as many outputs in the first as inputs in the second."
        )
    if inner.output_activation != "linear":
        raise UatError(f"{inner} ends in {inner.output_activation}: compose needs a linear output.")
    given, taken = (it.logs if it else () for it in (inner.y_scaling, outer.x_scaling))
    if given != taken:
        raise UatError(
            f"{inner} cannot feed {outer}: the outputs that the first has as logarithms (log_y) "
            "must be the inputs that the second has as logarithms (log_x)."
        )
    before = inner.x_scaling and Scaling.identity(inner.inputs, inner.x_scaling.logs)
    (out_kernel, out_bias), (in_kernel, in_bias) = inner.layers[-1], outer.layers[0]
    joint = out_kernel @ in_kernel, out_bias @ in_kernel + in_bias
    layers = [*inner.layers[:-1], joint, *outer.layers[1:]]
    return Network(
        layers, outer.activation, outer.output_activation, before, outer.unfolded_scaling
    )


def yarotsky_square(depth: int) -> Network:
    """x² on [0, 1] within 2^(-2·depth - 2), from 3·depth - 1 ReLUs (Yarotsky's construction).

    With the tooth g(t) = 2 relu(t) - 4 relu(t - 1/2), x - Σ gˢ(x) / 4ˢ interpolates x² at
    2^depth + 1 even knots. Each layer applies g once more, and a third neuron carries the sum.

    Args:
        depth: The number of hidden layers.
    """
    layers = [(np.ones((1, 2)), np.array([0, -0.5]))]
    tooth, total = np.array([2.0, -4]), np.array([1.0, 0])  # as weights on the latest layer
    for s in range(1, depth):
        layers.append(
            (np.column_stack([tooth, tooth, total - tooth / 4**s]), np.array([0, -0.5, 0]))
        )
        tooth, total = np.array([2.0, -4, 0]), np.array([0.0, 0, 1])
    layers.append(((total - tooth / 4**depth)[:, None], np.zeros(1)))
    return Network(layers, "relu")


def _steps(positions: ArrayLike, jumps: ArrayLike, steepness: float, activation: str) -> Network:
    offset, weights, shifts = _STEPS[choice("activation", activation, _STEPS)]
    bias = np.add.outer(-steepness * np.asarray(positions), shifts).ravel()
    output = np.multiply.outer(jumps, weights).reshape(-1, 1), np.array([offset * np.sum(jumps)])
    return Network([(np.full((1, len(bias)), float(steepness)), bias), output], activation)


def _cells(domain: Interval, count: int) -> tuple[np.ndarray, np.ndarray, float]:
    edges = np.linspace(*domain, count + 1)
    return edges, (edges[:-1] + edges[1:]) / 2, (domain[1] - domain[0]) / count
