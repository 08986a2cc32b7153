"""A sweep proves that its answer suffices, and says how many neurons are needed."""

from itertools import product
from math import prod

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stored_sweeps import stored_sweep

import uat
from uat.analysis.summary import summarise
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.models.scaling import Scaling
from uat.problems.build import problem_from_python
from uat.search.broken_lines import broken_lines
from uat.theory.lower_bound import neurons_for_pieces, pieces_needed
from uat.verify.proofs import prover

QUICK = {"domain": (0, 1), "width": "1..4", "effort": 0.2, "out": "a", "report": False}


def words(results):
    return summarise(results).sections[0].answers[-1].finding.measured


def test_a_formula_is_proved_and_a_python_function_is_checked():
    results = uat.sweep("sin(5*x)", tolerance=1e-3, **QUICK)
    rows, x = pd.read_csv("a/results.csv"), np.linspace(0, 1, 100_001)
    assert pd.read_csv("a/answers.csv")["verdict"].item() == "proved"
    assert rows["max_error_bound"].notna().tolist() == (rows["max_error"] <= 1e-3).tolist()
    worst = np.abs(results.network()(x) - np.sin(5 * x)).max()
    assert worst <= rows["max_error_bound"].iloc[-1] <= 1.02 * worst
    assert worst <= uat.prove(results.network(), "sin(5*x)").bound <= 1.02 * worst
    assert "proved to stay within" in words(results)

    results = uat.sweep(lambda x: np.sin(5 * x), tolerance=1e-3, **QUICK | {"out": "b"})
    assert results.answers["verdict"].item() == "checked"
    assert results.table["max_error_bound"].isna().all() and "no proof" in words(results)


def test_stored_networks_are_proved_for_a_later_tolerance_and_only_once():
    before = uat.sweep("sin(5*x)", objective="max", **QUICK).table
    tolerance = 1.001 * before["max_error"][1]
    results = uat.sweep("sin(5*x)", tolerance=tolerance, **QUICK)
    assert results.answers[["verdict", "width"]].to_numpy().tolist() == [["proved", 2]]
    assert results.table["max_error"].tolist() == before["max_error"].tolist()
    batches = results.curve().job.batches()
    assert uat.sweep("sin(5*x)", tolerance=tolerance, **QUICK).curve().job.batches() == batches

    # Rounding alone takes the bound of that size over a tolerance equal to its error.
    results = uat.sweep("sin(5*x)", tolerance=before["max_error"][1], **QUICK)
    assert results.answers[["verdict", "width"]].to_numpy().tolist()[-1] == ["proved", 3]


def test_a_proof_that_runs_out_of_work_leaves_the_verdict_checked(monkeypatch):
    monkeypatch.setattr(prover, "count_operations", lambda _: prover.WORK)
    results = uat.sweep("sqrt(x)", tolerance=0.02, **QUICK)
    assert results.answers["verdict"].item() == "checked"
    assert results.table["max_error_bound"].isna().all()


SPIKE = "x^2 + 0.7/(1 + 1e24*(x - 0.61803)^2)^4"


def test_a_spike_that_no_sample_sees_joins_the_fit():
    problem = problem_from_python(SPIKE, domain=(0, 1))
    assert np.abs(problem.probes.y - problem.probes.x**2).max() < 1e-12
    results = uat.sweep(SPIKE, tolerance=0.01, **QUICK | {"width": "1..2"})
    x = np.r_[np.linspace(0, 1, 10_001), 0.61803 + np.linspace(-1e-11, 1e-11, 2001)][:, None]
    for row in results.table.itertuples():
        worst = np.abs(results.network(width=row.width).predict(x) - problem.function(x)).max()
        assert row.max_error == pytest.approx(worst, rel=0.01)
    assert results.answers["verdict"].item() == "not_reached"
    assert results.answers["max_error"].item() < 0.6  # the fit has moved towards it


def test_a_proof_overrules_the_search(monkeypatch):
    monkeypatch.setattr("uat.verify.errors.suspects_of", lambda problem: problem.test.some(0))
    answers = uat.sweep(SPIKE, tolerance=0.2, **QUICK | {"width": "1..2"}).answers
    assert answers["verdict"].item() == "not_reached"
    assert answers["max_error"].item() == pytest.approx(0.7, rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "activation", "tolerance", "neurons"),
    [
        ("piecewise(x < 0.2, 3*x, x < 0.7, 0.8 - x, 2*x - 1.3)", "relu", 1e-12, 3),
        ("x^2", "leaky_relu", 1.01 / (8 * 4**2), 4),  # the error of four even pieces
    ],
)
def test_one_relu_layer_is_within_a_neuron_of_its_bound(formula, activation, tolerance, neurons):
    options = QUICK | {"width": "1..8", "activation": activation, "tolerance": tolerance}
    [answer] = uat.sweep(formula, **options).answers.itertuples()
    assert (answer.verdict, answer.needs, answer.neurons) == ("proved", neurons - 1, neurons)


@pytest.mark.parametrize(
    ("formula", "tolerance", "activation"),
    [
        ("sin(9*x^2)", 0.02, "leaky_relu"),
        ("abs(x - 0.4)^0.6", 2e-3, "relu"),
        (SPIKE.replace("1e24", "1e16"), 0.03, "relu"),
    ],
)
def test_the_pieces_that_are_needed_make_a_network(formula, tolerance, activation):
    job = Job(problem_from_python(formula, domain=(0, 1)), Recipe(objective="max"))
    pieces = pieces_needed(job.problem, (job.loss.x_scaling, job.loss.y_scaling), tolerance)
    (exact, _), _ = broken_lines(job, activation, pieces)
    network = uat.Network.of(job.network(activation, exact.hidden, exact.params))
    assert uat.prove(network, formula, domain=(0, 1)).bound <= 1.015 * tolerance


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_the_neurons_for_pieces_are_the_fewest_of_any_layers(depth):
    for pieces in range(2, 40):
        shapes = product(range(1, 1 + 40 // depth**2 + depth), repeat=depth)
        sums = [sum(sizes) for sizes in shapes if prod(n + 1 for n in sizes) >= pieces]
        assert neurons_for_pieces(pieces, depth) == min(sums)


@settings(max_examples=5)
@given(st.integers(0, 2**32), st.integers(1, 3), st.sampled_from([(4,), (2, 3)]))
def test_no_more_is_needed_than_a_network_that_exists(seed, inputs, hidden):
    rng, values = np.random.default_rng(seed), ["x", "y", "z"][:inputs]

    def mixed():
        return " + ".join(f"{rng.normal()}*{value}" for value in [*values, "0.3"])

    for size in hidden:
        values = [f"relu({mixed()})" for _ in range(size)]
    problem = problem_from_python(mixed(), domain=(-1, 1), points=16)
    pieces = pieces_needed(problem, (Scaling.identity(inputs), Scaling.identity(1)), 1e-9)
    assert neurons_for_pieces(pieces, len(hidden)) <= sum(hidden)


def test_several_inputs_need_what_their_hardest_line_does():
    """Along a diagonal x*y is a parabola on [-1, 1], and m pieces of it err by 1 / (2m²)."""
    options = {"activation": "relu", "objective": "max", "errors": lambda key: (1.0, 1.0)}
    problem = problem_from_python("x*y", domain=(-1, 1), points=16)
    stored_sweep(problem=problem, tolerance=1.01 / (2 * 20**2), **options)
    results = stored_sweep(problem=problem, tolerance=1.01 / (2 * 20**2), depth=2, **options)
    assert results.answers["needs"].tolist() == [19, 7]


def test_pieces_are_straight_in_the_units_of_the_network():
    problem = problem_from_python("x^2", domain=(1, 100))
    plain, logs = Scaling.identity(1), Scaling.identity(1, logs=[0])
    assert pieces_needed(problem, (logs, logs), 1e-6, is_relative=True) == 1
    # Each piece spans a ratio r with (r - 1)² / (r² + 6r + 1) at the relative error.
    ratio = 100 ** (1 / 10)
    error = (ratio - 1) ** 2 / (ratio**2 + 6 * ratio + 1)
    needed = [pieces_needed(problem, (plain, plain), k * error, True) for k in (1.01, 0.99)]
    assert needed == [10, 11]
