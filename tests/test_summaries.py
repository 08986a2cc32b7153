import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored_sweeps import function_problem, stored_sweep, table_problem

from uat.results.summaries import (
    asymptotic_window,
    bands,
    fit_rate,
    lowest,
    neurons_to_tolerance,
    rate_of,
    suitable_tolerances,
    target_scale,
)

SIZES = np.arange(1.0, 201)


def windowed_rate(errors, scale=1.0, floor=0.0):
    window = asymptotic_window(SIZES, errors, scale, floor)
    return fit_rate(SIZES[window], errors[window])


def test_bands_choose_on_validation_and_report_test_errors():
    by_seed = {0: (0.3, 1.0), 1: (0.1, 5.0), 2: None, 3: (0.2, 2.0), 4: (0.4, 4.0), 5: (0.5, 3.0)}
    results = stored_sweep(width=[2, 3], seed="0..5", depth=2, errors=lambda key: by_seed[key.seed])
    table = bands(results.curves, "test_rmse")
    assert table.drop(columns="curve").iloc[1].to_dict() == {
        "budget": 3, "width": 3, "neurons": 6, "parameters": 22, "hidden": "3-3",
        "seeds": 6, "diverged": 1, "best_seed": 1,
        "best_validation": 0.1, "best": 5, "median": 3, "lower_quartile": 2, "upper_quartile": 4,
    }  # fmt: skip


def test_neurons_to_tolerance_for_best_and_median_seed():
    # Seed s first meets 0.1 at width 2s + 2; the last seed always diverges.
    def errors(key):
        return None if key.seed == 4 else (0.1 if key.budget >= 2 * key.seed + 2 else 1.0,) * 2

    [curve] = stored_sweep(width="1..9", seed="0..4", errors=errors).curves
    reach = neurons_to_tolerance(curve, 0.1)
    assert (reach.best.width, reach.best.seed, reach.share) == (2, 0, 0.2)
    assert (reach.median.width, reach.median.seed) == (6, 2)
    missed = neurons_to_tolerance(curve, 0.09)
    assert (missed.best, missed.median, missed.share, missed.last_budget) == (None, None, 0, 9)


def test_a_table_must_meet_a_tolerance_on_validation_and_test_rows():
    by_width = {1: (0.3, 0.1), 2: (0.2, 0.3), 3: (0.2, 0.24), 4: (0.1, 0.9), 5: (0.15, 0.01)}
    [curve] = stored_sweep(problem=table_problem(), errors=lambda key: by_width[key.budget]).curves
    assert neurons_to_tolerance(curve, 0.25).best.width == 3
    assert lowest(curve).width == 4


def test_a_curve_that_all_diverged_has_no_answers():
    [curve] = stored_sweep(errors=lambda key: None).curves
    assert lowest(curve) is rate_of(curve) is neurons_to_tolerance(curve, 1e9).best is None


def test_the_scale_is_the_error_of_a_constant():
    problem = function_problem(lambda x: 1e200 * (5 + np.sin(x)), ((0, 2 * np.pi),), 4001)
    assert target_scale(problem, "test_rmse") == pytest.approx(1e200 / np.sqrt(2), rel=1e-3)
    assert target_scale(problem, "max_error") == pytest.approx(1e200)


@pytest.mark.parametrize("size", [1e-8, 1.0, 1e8])
def test_tolerances_are_decades_of_the_targets_scale(size):
    problem = function_problem(lambda x: size * np.sin(x))
    results = stored_sweep(problem=problem, errors=lambda k: (size / 2 / 10 ** (k.budget - 2),) * 2)
    expected = [size * tolerance for tolerance in (0.1, 0.01, 1e-3, 1e-4)]
    assert suitable_tolerances(results.curves, "test_rmse") == pytest.approx(expected, 1e-12, 0)


def test_tolerances_are_finer_on_a_table_and_end_above_rounding():
    table = stored_sweep("table", table_problem(), errors=lambda key: (2.2, 2.2))
    assert suitable_tolerances(table.curves, "test_rmse")[-3:] == [3, 2.5, 2]
    exact = stored_sweep("exact", errors=lambda key: (0.0, 0.0))
    tolerances = suitable_tolerances(exact.curves, "test_rmse")
    assert (tolerances[0], tolerances[-1]) == (0.1, 1e-13)
    assert len(tolerances) <= 10


@given(st.floats(1.5, 4), st.integers(1, 4), st.integers(50, 70))
def test_rates_leave_out_the_slow_start_and_an_unknown_floor(order, start, knee):
    law = np.minimum(1, (SIZES / start) ** -order)
    assert windowed_rate(np.maximum(law, law[knee])).order == pytest.approx(order)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_rates_above_noise_that_adds_in_squares(order):
    law = np.minimum(1, (SIZES / 2) ** -order)
    rate = windowed_rate(np.hypot(law, law[59]))
    assert rate.order == pytest.approx(order, rel=0.04)
    assert rate.last < 60
    assert rate.factor is None


@pytest.mark.parametrize("memory", [0.0, 0.7])
def test_intervals_cover_the_true_order_when_neighbours_err_alike(memory):
    rng, sizes, covered = np.random.default_rng(0), SIZES[9:80], []
    for shocks in rng.normal(0, 0.2, (400, len(sizes))):
        wobble = np.convolve(shocks, memory ** np.arange(len(sizes)))[: len(sizes)]
        rate = fit_rate(sizes, sizes**-2 * np.exp(wobble))
        covered.append(rate.low <= 2 <= rate.high)
    assert 0.88 <= np.mean(covered) <= 0.99


def test_geometric_decay_is_told_from_a_power():
    rate = windowed_rate(np.maximum(1.5**-SIZES, 1e-15), floor=2e-14)
    assert rate.factor == pytest.approx(1.5)


def test_a_flat_curve_has_no_rate():
    assert windowed_rate(np.full(200, 0.3)) is windowed_rate(np.full(200, 1e-3)) is None


def test_the_rate_of_linear_interpolation_is_two():
    x = np.linspace(0, 6, 2001)

    def errors(key):
        knots = np.linspace(0, 6, key.budget + 1)
        return (np.sqrt(np.mean((np.interp(x, knots, np.sin(knots)) - np.sin(x)) ** 2)),) * 2

    rate = rate_of(stored_sweep(width="1..60", errors=errors).curves[0])
    assert rate.order == pytest.approx(2, abs=0.02)
    assert (rate.first, rate.last) == (8, 60)


@pytest.mark.parametrize(("noise", "dtype", "last"), [(1e-4, "float64", 13), (0, "float32", 32)])
def test_the_window_ends_above_known_noise_and_rounding(noise, dtype, last):
    # n⁻³ meets 4 times the noise at n = 13.6, and 4 × 64 float32 epsilons at n = 32.
    problem = function_problem(noise=noise)

    def errors(key):
        return (key.budget**-3.0,) * 2

    [curve] = stored_sweep(problem=problem, width="1..60", errors=errors, dtype=dtype).curves
    assert rate_of(curve).last == last
