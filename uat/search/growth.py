"""New starts from one fitted hidden layer: add the neurons that help most, or respace them all.
A layer is its kernel with the bias as a last row."""

import numpy as np
from jaxtyping import Float
from numpy.random import Generator
from scipy.linalg import qr

from uat.models.activations import evaluate
from uat.models.initialisers import Region
from uat.problems.problem import Samples

Layer = Float[np.ndarray, "inputs+1 width"]

_DICTIONARY = 256  # neurons to choose each addition from
_MORE_PER_NEURON = 4  # and so many more for each that is missing
_RIDGE = 1e-13  # of a column's length: just enough to keep a repeated neuron solvable
_OVERFLOW = 1e100  # the square of a larger value could be infinite
_ALIKE_SCALING, _ALIKE_SHIFT = 0.1, 0.7  # deviations of a neuron that resembles another
_EVEN_CHANCE = 0.5  # of the mean error: a centre may also fall where the error is small
_OUTSIDE, _BORROWED = 8, 4  # one in so many is pushed outwards, or takes a present neuron's slope
_BORROWED_SCALING = 0.5
# Slopes on the box [-1, 1]: from nearly straight to so many times the neurons along one input.
_FLATTEST, _STEEPEST = 0.3, 8
# Respaced neurons are this much steeper, and follow the change in spacing to up to this power.
_RESPACED_SCALING, _RESPACED_POWER = (0.9, 1.05), 0.6


class SolvedLayer:
    """A hidden layer under its least-squares output layer."""

    def __init__(self, hidden: Layer, activation: str, samples: Samples) -> None:
        self.hidden, self._activation, self._samples = hidden, activation, samples
        columns = np.c_[self._values(hidden), np.ones(len(samples.x))]
        ridge = np.diag(_RIDGE * (np.linalg.norm(columns, axis=0) + 1))
        q, _ = qr(np.r_[columns, ridge], mode="economic", check_finite=False)
        self._q = q[: len(columns)]
        self.residual = samples.y - self._q @ (self._q.T @ samples.y)

    def _values(self, hidden: Layer) -> Float[np.ndarray, "points width"]:
        with np.errstate(all="ignore"):
            values = evaluate(self._activation, np.dot(self._samples.x, hidden[:-1]) + hidden[-1])
        return values if np.abs(values).max(initial=0) < _OVERFLOW else _finite_columns(values)

    def grown(self, width: int, region: Region, rng: Generator, alike: bool = False) -> Layer:
        """Add neurons up to `width`, each the one that most lowers the squared error.

        With `alike` they resemble the present ones: that gains less at once, but often more in
        the end than a steep neuron that patches one spot.
        """
        missing = width - self.hidden.shape[1]
        size = _DICTIONARY + _MORE_PER_NEURON * missing
        if alike and self.hidden.size:
            dictionary = self._alike(size // 2, rng)
        else:
            dictionary = self._dictionary(size, width, region, rng)
        values = self._values(dictionary)
        slack = 1e-20 * np.einsum("pn,pn->n", values, values) + 1e-30
        values = values - self._q @ (self._q.T @ values)
        residual = self.residual
        chosen: list[int] = []
        for _ in range(missing):
            if chosen:
                last = values[:, chosen[-1]]
                last = last / np.sqrt(last @ last + slack[chosen[-1]])
                values = values - np.outer(last, last @ values)
                residual = residual - np.outer(last, last @ residual)
            lengths = np.einsum("pn,pn->n", values, values) + slack
            gains = ((residual.T @ values) ** 2).sum(axis=0) / lengths
            gains[chosen] = -1
            chosen.append(int(gains.argmax()))
        return np.c_[self.hidden, dictionary[:, chosen]]

    def _alike(self, size: int, rng: Generator) -> Layer:
        like = self.hidden[:, rng.integers(self.hidden.shape[1], size=size)]
        like = like * rng.lognormal(0, _ALIKE_SCALING, size)
        like[-1] += rng.normal(0, _ALIKE_SHIFT, size)
        return like

    def _dictionary(self, size: int, width: int, region: Region, rng: Generator) -> Layer:
        """Neurons of all slopes, centred where the error is, and some like the present ones."""
        x, present = self._samples.x, self.hidden.shape[1]
        error = (self.residual**2).sum(axis=1)
        chance = error + _EVEN_CHANCE * error.mean() + 1e-300
        centres = x[rng.choice(len(x), size, p=chance / chance.sum())].T
        centres[:, : size // _OUTSIDE] += (
            centres[:, : size // _OUTSIDE] - region.middle[:, None]
        ) / 2
        directions = rng.normal(size=centres.shape)
        directions /= np.linalg.norm(directions, axis=0)
        steepest = _STEEPEST * width ** (1 / x.shape[1])
        slopes = np.exp(rng.uniform(np.log(_FLATTEST), np.log(steepest), size))
        kernel = directions * slopes / region.radius[:, None]
        if present:
            like = rng.integers(present, size=size // _BORROWED)
            kernel[:, -len(like) :] = self.hidden[:-1, like] * rng.lognormal(
                0, _BORROWED_SCALING, len(like)
            )
        return np.r_[kernel, -(kernel * centres).sum(axis=0, keepdims=True)]


def _finite_columns(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values).max(axis=0) < _OVERFLOW, values, 0.0)


def respaced(hidden: Layer, width: int, rng: Generator) -> Layer:
    """For one input: `width` neurons whose centres and slopes follow those of `hidden`.

    A good fit has found how densely each stretch of the domain needs neurons. Growth cannot pass
    that on, as a new neuron would have to push all the others aside.
    """
    hidden = hidden[:, hidden[0] != 0]
    slopes, centres = hidden[0], -hidden[1] / hidden[0]
    order = np.argsort(centres)
    ranks, old = np.linspace(0, len(order) - 1, width), np.arange(len(order))
    steepness = np.exp(np.interp(ranks, old, np.log(np.abs(slopes[order]))))
    steepness *= rng.uniform(*_RESPACED_SCALING) * (width / len(order)) ** rng.uniform(
        0, _RESPACED_POWER
    )
    new = steepness * np.sign(slopes[order][ranks.round().astype(int)])
    return np.stack([new, -new * np.interp(ranks, old, centres[order])])
