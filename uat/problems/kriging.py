"""A Gaussian process for the few, exact values of a costly function.

It was designed on engineering formulas (OTL circuit, piston, borehole and nine others). On waves
and kinks it is little better than a plain one.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import cho_solve, solve_triangular
from scipy.linalg.lapack import dpotri
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

Shares = Float[np.ndarray, "points inputs"]  # of each side of the box, from 0 to 1
Values = Float[np.ndarray, " points"]

_TUNING_POINTS = 400  # at most, as a step costs their cube
_TUNING_STEPS = 40, 160  # before the inputs are mixed, and after
_FIRST_RATES = 0.7, 2, 6, 18  # from a start that is too smooth, a wave would be taken for noise
_FIRST_BEND, _FIRST_LOG_NOISE = 0.01, -14
_LOG_RATES, _BENDS, _LOG_NOISES = (-9, 4), (-3, 3), (-27, -3)  # these keep the kernel solvable
_ROUNDING = 4e-15  # the least noise for each point, where there are more than were tuned on
_ALIKE_RATES = 0.1  # the penalty on each log rate's squared distance from their mean
_MIXING = 0.1  # the prior's standard deviation, for the share of one input that joins another
_NEIGHBOURS = 4  # whose leave-one-out errors say how hard the function is nearby


class Kernel(NamedTuple):
    """Cauchy's. Each input, and the output, is first bent towards a logarithm (as in Snelson et
    al., 2004). The inputs are then scaled and mixed, so that a product of powers is one ridge."""

    log_rates: Float[np.ndarray, " inputs"]
    bends: Float[np.ndarray, " inputs"]
    mixing: Float[np.ndarray, " inputs*inputs"]
    output_bend: Float[np.ndarray, " 1"]
    log_noise: Float[np.ndarray, " 1"]

    @classmethod
    def of(cls, flat: np.ndarray, inputs: int) -> "Kernel":
        return cls(*np.split(flat, [inputs, 2 * inputs, -2, -1]))

    @classmethod
    def tuned(cls, x: Shares, z: Values) -> "Kernel":
        """The most probable."""
        inputs = x.shape[1]
        counts, rest = (
            (inputs, inputs, inputs**2, 1, 1),
            (_FIRST_BEND, 0, _FIRST_BEND, _FIRST_LOG_NOISE),
        )
        starts = (np.repeat([np.log(rate / inputs**0.5), *rest], counts) for rate in _FIRST_RATES)
        flat = min(starts, key=lambda start: neg_log_posterior(start, x, z)[0])
        for steps, most in zip(_TUNING_STEPS, (0, 3 / _MIXING), strict=True):
            bounds = np.repeat([_LOG_RATES, _BENDS, (-most, most), _BENDS, _LOG_NOISES], counts, 0)
            options = {"maxfun": steps, "maxcor": 30}
            flat = minimize(
                neg_log_posterior, flat, (x, z), jac=True, bounds=bounds, options=options
            ).x
        return cls.of(flat, inputs)

    @property
    def mixer(self) -> Float[np.ndarray, "inputs inputs"]:
        return np.eye(len(self.bends)) + _MIXING * self.mixing.reshape(len(self.bends), -1)

    def places(self, x: Shares) -> np.ndarray:
        return _bent(2 * x - 1, self.bends)[0] * np.exp(self.log_rates) @ self.mixer

    def __call__(self, a: Shares, b: Shares) -> np.ndarray:
        return 1 / (1 + cdist(self.places(a), self.places(b), "sqeuclidean") / 2)

    def factor(self, covariance: np.ndarray) -> np.ndarray:
        noise = np.maximum(np.exp(self.log_noise), _ROUNDING * len(covariance))
        return np.linalg.cholesky(covariance + noise * np.eye(len(covariance)))


class Kriging:
    """It predicts one output. `error` is its RMS leave-one-out error, as a share of their range."""

    def __init__(self, x: Shares, y: Values) -> None:
        self._x, self._middle, self._reach = x, y.min() / 2 + y.max() / 2, np.ptp(y) / 2 or 1
        z = ((y - self._middle) / self._reach).clip(-1, 1)
        some = slice(None, None, -(-len(y) // _TUNING_POINTS))
        self._kernel = kernel = Kernel.tuned(x[some], z[some])
        factor, bent = kernel.factor(kernel(x, x)), _bent(z, kernel.output_bend)[0]
        self._mean, self._curvature = bent.mean(), _curvature(kernel.output_bend)
        self._coefficients = cho_solve((factor, True), bent - self._mean)
        precisions = np.diag(dpotri(factor, lower=True)[0])
        self._surprises = self._coefficients**2 / precisions  # squared errors over their variances
        self.error = float(np.sqrt(np.mean(self._surprises / precisions)))

    def __call__(self, x: Shares) -> Values:
        bent = self._kernel(x, self._x) @ self._coefficients + self._mean
        return self._middle + self._reach * np.expm1(self._curvature * bent) / self._curvature

    def least_sure(self, candidates: Shares, count: int) -> list[int]:
        """Each in turn is the one whose value would take most off the variance at them all (Cohn,
        1996). That counts for more where the neighbours' values were a surprise."""
        kernel, x, chosen = self._kernel, self._x, list[int]()
        likeness = kernel(candidates, x)
        known = solve_triangular(kernel.factor(kernel(x, x)), likeness.T, lower=True)
        covariance = kernel(candidates, candidates) - known.T @ known
        weights = self._surprises[np.argsort(-likeness, axis=1)[:, :_NEIGHBOURS]].mean(1) + 1e-100
        weights *= np.exp(2 * self._curvature * (likeness @ self._coefficients))  # the bend, undone
        for _ in range(min(count, len(candidates))):
            variances = np.diag(covariance).clip(0) + np.exp(kernel.log_noise)
            gains = weights @ covariance**2 / variances
            gains[chosen] = -1
            chosen.append(best := int(gains.argmax()))
            covariance -= np.outer(covariance[best], covariance[best] / variances[best])
        return chosen


def _curvature(bend: np.ndarray) -> np.ndarray:
    return np.tanh(bend) + 1e-9  # as it is divided by


def _bent(values: np.ndarray, bend: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log(1 + a v) / a for values within ±1, and its slope by the bend."""
    a = _curvature(bend)
    bent = np.log1p(a * values) / a
    return bent, (values / (1 + a * values) - bent) * (1 - a**2) / a


def neg_log_posterior(flat: np.ndarray, x: Shares, z: Values) -> tuple[float, np.ndarray]:
    """Of a kernel, for each point and at the best signal variance, with its slope."""
    count, kernel = len(z), Kernel.of(flat, x.shape[1])
    log_rates, bends, mixing, output_bend, log_noise = kernel
    scaled, by_bends = (it * np.exp(log_rates) for it in _bent(2 * x - 1, bends))
    y, by_output_bend = (it - it.mean() for it in _bent(z, output_bend))
    factor, a = kernel.factor(covariance := kernel(x, x)), _curvature(output_bend)
    inverse, solved = dpotri(factor, lower=True)[0], cho_solve((factor, True), y)
    squares, unlike = y @ solved + 1e-100, log_rates - log_rates.mean()  # a constant's is not 0
    value = count * np.log(squares) / 2 + np.log(np.diag(factor)).sum() + np.log1p(a * z).sum()
    value += _ALIKE_RATES * unlike @ unlike + (flat[len(bends) : -1] ** 2).sum() / 2

    by_covariance = inverse + np.tril(inverse, -1).T - np.outer(solved, solved * count / squares)
    pulls, places = by_covariance * covariance**2, scaled @ kernel.mixer
    by_places = pulls @ places - pulls.sum(axis=1)[:, None] * places
    by_scaled = by_places @ kernel.mixer.T
    by_output = solved @ by_output_bend * count / squares + (z / (1 + a * z)).sum() * (1 - a**2)
    slope = np.r_[
        (by_scaled * scaled).sum(axis=0) + 2 * _ALIKE_RATES * unlike,
        (by_scaled * by_bends).sum(axis=0) + bends,
        _MIXING * (scaled.T @ by_places).ravel() + mixing,
        by_output + output_bend,
        np.exp(log_noise) * np.trace(by_covariance) / 2,
    ]
    return value / count, slope / count
