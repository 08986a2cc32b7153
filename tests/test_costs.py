"""The rivals of a network that meets a tolerance, and what each costs."""

from dataclasses import replace

import numpy as np
import pytest
from stored_sweeps import function_problem, stored_sweep

from uat.analysis.costs import cost_comparison
from uat.analysis.panels import panels_of
from uat.problems.build import problem_from_python
from uat.theory import costs
from uat.theory.rivals import smallest_polynomial, smallest_table


def problem(target, tolerance, has_function=True, **options):
    found, tolerance = problem_from_python(target, **options).with_tolerance(tolerance)
    stored = replace(found, stored_landmarks=found.landmarks, function=None)
    return found if has_function else stored, tolerance


@pytest.mark.parametrize("has_function", [True, False])
@pytest.mark.parametrize("tolerance, degree", [(0.00197, 8), (0.00194, 10)])
def test_the_polynomial_is_chebyshevs(tolerance, degree, has_function):
    """The best one of degree 8 or 9 for x¹⁰ errs by 2⁻⁹, which is 0.001953."""
    task = problem("x^10", tolerance, has_function, domain=(-1, 1))
    found = smallest_polynomial(*task, "float64", 256)
    assert found.size == degree and found.error <= tolerance


def test_each_output_meets_its_own_tolerance():
    for tolerances, degree in ([1.97, 1e-9], 8), ([1.94, 1e-9], 10), ([1e4, 1e-9], 3):
        task = problem("[1000*x^10, 1e-3*x^3]", tolerances, domain=(-1, 1))
        assert smallest_polynomial(*task, "float64", 256).size == degree


def test_rivals_take_the_networks_logarithms():
    task = problem("x^1.5", 1e-9, domain=(1, 1e6), log_x=True, log_y=True, error="relative")
    assert smallest_polynomial(*task, "float64", 256).size == 1
    assert smallest_table(*task, "float64").size == (2,)


def test_no_rival_meets_a_tolerance_that_its_dtype_cannot():
    task = problem("x^2", 1e-9, domain=(-1, 1))
    assert smallest_polynomial(*task, "float64", 8).size == 2
    assert smallest_polynomial(*task, "float32", 8).size is None
    assert smallest_table(*task, "float32").size is None


def test_a_rival_pays_for_rounding_its_inputs():
    # Near 1,000, float32's steps are 6e-5, and half of one moves this line by 9e-5.
    task = problem("3*(x-1000)", 5e-5, domain=(1000, 1001))
    assert smallest_polynomial(*task, "float64", 8).size == 1
    assert smallest_polynomial(*task, "float32", 8).size is None


def test_a_table_has_the_size_that_the_curvature_calls_for():
    """Between nodes h apart, a chord of x² errs by h²/4."""
    assert smallest_table(*problem("x^2", 1.01e-4, domain=(0, 1)), "float64").size == (51,)
    assert smallest_table(*problem("x^2+y", 1.01e-4, domain=(0, 1)), "float64").size == (51, 2)
    wide, narrow = smallest_table(*problem("x^2+y^2/16", 2e-3, domain=(0, 1)), "float64").size
    assert 1 / (wide - 1) ** 2 + 1 / (narrow - 1) ** 2 / 16 <= 8e-3 and wide * narrow <= 1.1 * 85


def test_a_table_is_fitted_to_samples_where_there_is_no_function():
    """Least squares lowers that error to h²/6."""
    assert smallest_table(*problem("x^2", 1e-4, False, domain=(0, 1)), "float64").size == (42,)


def test_a_table_too_large_to_check_is_estimated_only_if_the_function_is_smooth():
    smooth = smallest_table(*problem("x^2+y^2", 1e-7, domain=(0, 1)), "float64")
    assert sum(1 / (side - 1) ** 2 / 4 for side in smooth.size) == pytest.approx(1e-7, rel=0.01)
    assert np.isnan(smooth.error) and np.prod(smooth.size) < 1.3 * 2237**2
    assert smallest_table(*problem("abs(x-y/3)", 1e-4, domain=(0, 1)), "float64").size is None


def test_operations_and_bytes_are_counted():
    assert costs.of_network((2, 5, 3), "tanh", "linear", "float32")[:3] == (50, 5, 4 * 33)
    assert costs.of_polynomial(2, 1, 3, "float64")[:3] == (12 + 18, 0, 8 * 10)
    assert costs.of_table((7, 5), 2, "float32")[:3] == (6 + 18, 0, 4 * 70)


def compared(function, width, tolerance):
    results = stored_sweep(
        problem=function_problem(function, ((-1.0, 1.0),)),
        width=width,
        objective="max",
        tolerance=tolerance,
        errors=lambda key: (1e-4, 1e-4),
    )
    return cost_comparison(*panels_of(results.curves))


def test_a_polynomial_with_more_parameters_than_the_network_is_set_beside_it():
    [table], [note] = compared(lambda x: np.tanh(3 * x), 1, 1e-3)
    network, polynomial, lookup = table.numbers.itertuples()
    assert network.bytes == 32 < polynomial.bytes < lookup.bytes
    assert "lookup table is the quickest" in note and "(tanh) is the smallest" in note


def test_a_rival_that_is_not_found_is_named():
    [table], [note] = compared(lambda x: np.abs(x - 0.3), 2, 2e-4)
    assert "polynomial" not in set(table.numbers["method"]) and "No polynomial" in note


def test_a_tolerance_that_is_not_met_has_no_cost():
    assert compared(np.sin, 1, 1e-5) == ([], [])
