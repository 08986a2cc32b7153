"""The hand-written fast paths against NumPy and SciPy."""

import re

import jax
import numpy as np
import pytest
from scipy.linalg import lstsq

from uat.models.traced import tanh
from uat.solvers import linalg
from uat.solvers.projection import Factored


def test_float32_tanh_is_within_three_epsilons():
    z = np.r_[np.geomspace(1e-30, 1e30, 1000), np.linspace(1e-3, 10, 100_000), np.inf]
    z, eps = np.r_[-z, 0, z, np.nan].astype(np.float32), np.finfo(np.float32).eps
    value, slope = jax.jit(jax.vmap(jax.value_and_grad(tanh)))(z)
    truth = np.tanh(z.astype(float))
    assert value.dtype == slope.dtype == np.float32
    np.testing.assert_allclose(value, truth, rtol=3 * eps)
    np.testing.assert_allclose(slope, 1 - truth**2, rtol=0, atol=7 * eps)


@jax.jit
def regress(features, ridge, y):
    factored = Factored.of(features, ridge)
    inside, rest = factored.split(y)
    return factored.coefficients(inside), rest @ rest.T, factored.at_points(rest)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("points", [4, 40])
def test_ridge_regression_equals_scipys(seed, points):
    rng = np.random.default_rng(seed)
    features, y = rng.normal(size=(6, points)), rng.normal(size=(2, points))
    features[seed] = 0  # as padding is
    ridge = rng.uniform(0.01, 1, 6)
    design, target = np.r_[features.T, np.diag(ridge)], np.r_[y.T, np.zeros((6, 2))]
    truth = lstsq(design, target)[0]
    left = target - design @ truth
    with jax.enable_x64():
        ours = regress(features, ridge, y)
    for value, expected in zip(ours, (truth, left.T @ left, left[:points].T), strict=True):
        np.testing.assert_allclose(value, expected, rtol=0, atol=1e-11)


def test_lanes_never_give_lapack_a_batch_which_can_hang():
    def solved(a):
        lower = linalg.cholesky(a)
        return linalg.cho_solve(lower, a), linalg.triangular_solve(lower, a), linalg.packed_qr(a)

    lowered = jax.jit(jax.vmap(solved)).trace(np.ones((7, 3, 3))).lower(lowering_platforms=("cpu",))
    calls = re.findall(r"custom_call @lapack_(\w+).*-> (.*)", lowered.as_text())
    assert {name[1:] for name, _ in calls} == {"potrf_ffi", "trsm_ffi", "geqrf_ffi"}
    assert not any("<7x" in results for _, results in calls)


def test_ridge_regression_loses_no_digit_to_nearly_dependent_features():
    x = np.linspace(0, 1, 200)
    powers, y = np.vander(x, 30).T, np.exp(x)[None]
    with jax.enable_x64():
        weights, *_ = regress(powers, np.full(30, 1e-15), y)
    np.testing.assert_allclose(np.asarray(weights).T @ powers, y, rtol=1e-14)
