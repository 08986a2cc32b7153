"""One run of each kind of program. `make newest` runs these on the newest JAX."""

import jax.numpy as jnp
import pytest

import uat


@pytest.mark.parametrize(
    "options, error",
    [
        (
            {"tolerance": 1e-3, "width": "1..4", "lanes": 4, "activation": ["tanh", jnp.arctan]},
            1e-3,
        ),
        ({"optimizer": "adam", "then": "lm", "steps": 50, "depth": 2, "batch_size": 24}, 1e-3),
        ({"optimizer": "lbfgs", "model": "rbf", "steps": 200}, 1e-2),
    ],
)
def test_a_sweep_runs_and_reports(options, error):
    results = uat.sweep("sin(2*x)", points=64, **{"width": 4} | options)
    assert results.table["max_error"].iloc[-1] < error
    assert (results.folder / "report.html").exists()
