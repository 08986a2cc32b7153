"""Levenberg-Marquardt under a prior on the weights."""

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy.optimize import minimize

from uat.core.objectives import MSE
from uat.jobs.recipe import Recipe
from uat.models.params import nested, params_of
from uat.solvers.base import Data, Task
from uat.solvers.levenberg import BayesianRidge, Downhill, LevenbergMarquardt, Prior
from uat.solvers.residuals import Points, Residual

STRENGTH = 2.0


@pytest.mark.parametrize(
    ("is_sparse", "neg_log_prior"),
    [(False, lambda w: w**2 / 2), (True, lambda w: np.hypot(w, 0.1))],
)
def test_a_fit_ends_at_scipys_mode_of_the_posterior(is_sparse, neg_log_prior):
    rng = np.random.default_rng(0)
    x, row_weights = rng.normal(size=(80, 3)), rng.uniform(0, 1, 80)
    y = np.tanh(3 * x[:, :1] - 1) + rng.normal(0, 0.1, (80, 1))
    start = nested(params_of([(np.ones((3, 1)), np.zeros(1)), (np.ones((1, 1)), np.zeros(1))]))

    def minus_log_posterior(w):  # at the likeliest noise; Flax's order is bias, then kernel
        residuals = np.tanh(w[0] + x @ w[1:4]) * w[5] + w[4] - y[:, 0]
        fit = row_weights.sum() / 2 * np.log(row_weights @ residuals**2)
        return fit + STRENGTH * neg_log_prior(w).sum()

    @jax.jit
    def fitted(params, data, prior):
        function = Recipe().model.function((3, 1, 1), ("tanh",), 0, np.array([1]))
        task = Task(Residual(function), data, MSE, 0.0, 0, 100, -1.0, prior)
        solver = LevenbergMarquardt(BayesianRidge(), Downhill(stops=False))
        carry = params, solver.init(task, params)
        params, _ = jax.lax.fori_loop(0, 100, lambda _, it: solver.step(task, *it)[:2], carry)
        return ravel_pytree(params)[0]

    with jax.enable_x64():
        prior = Prior(STRENGTH, False, is_sparse, True)
        points = Points(x, y, np.sqrt(row_weights)[:, None])
        ours = np.asarray(fitted(start, Data(points, points), prior))
    mode = minimize(minus_log_posterior, [0, 1, 1, 1, 0, 1], method="BFGS", jac="3-point").x
    np.testing.assert_allclose(ours, mode, atol=1e-5)
