"""Cross-validation on tables, and the answer that rests on it."""

from dataclasses import replace

import numpy as np
import pytest

import uat
from uat.analysis.summary import summarise
from uat.core.checks import UatError
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.problems.build import problem_from_python
from uat.problems.problem import Samples, stacked
from uat.solvers.settings import Adam, Best
from uat.verify.errors import standard_error
from uat.views.error_figures import error_vs_neurons

X = np.random.default_rng(0).uniform(-2, 2, (150, 3))
CLEAN = np.tanh(3 * X[:, 0] - 2) - np.tanh(2 * X[:, 0] + 2)  # two neurons, and two idle inputs
NOISE = 0.1
NOISY = CLEAN + np.random.default_rng(1).normal(0, NOISE, len(X))
LINEAR = {"optimizer": "lm", "activation": "linear", "width": 1, "steps": 20}


def sweep(*target, **options):
    return uat.sweep(*target, report=False, **options)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    return sweep(X, NOISY, width="1..5", effort=0.3, out=tmp_path_factory.mktemp("noisy"))


def test_leaving_one_out_gives_the_closed_form_of_least_squares():
    results = sweep(X[:20], NOISY[:20], folds=16, lanes=32, **LINEAR)
    problem = results.curve().problem
    x, y = stacked(problem.train, problem.val)
    design = np.c_[x, np.ones(16)]
    hat = design @ np.linalg.pinv(design)
    left_out = (y - hat @ y)[:, 0] / (1 - np.diag(hat))
    [row] = results.table.itertuples()
    assert (row.val_rmse, row.val_max_error) == pytest.approx((rms(left_out), abs(left_out).max()))
    assert row.train_rmse == pytest.approx(rms(y - hat @ y))
    assert results.network()(x) == pytest.approx(hat @ y[:, 0], abs=1e-6)


@pytest.mark.parametrize("is_paired", [False, True])
def test_a_standard_error_is_the_spread_over_new_tables(is_paired):
    rng = np.random.default_rng(0)
    others = rng.normal(size=(1000, 400))
    errors = others + rng.normal(0, 0.3, others.shape)
    values = [rms(a) - is_paired * rms(b) for a, b in zip(errors, others, strict=True)]
    estimate = standard_error(errors[0], others[0] if is_paired else None)
    assert estimate == pytest.approx(np.std(values), rel=0.15)


def test_copies_share_a_fold_and_no_fold_trains_on_its_own_rows():
    rows = np.r_[np.arange(40), np.arange(15), np.arange(5)]
    job = Job(problem_from_python(X[rows], NOISY[rows]), Recipe())
    held = [set(job.data.folds.held_out(fold).y.flat) for fold in range(10)]
    everything = set(NOISY[rows]) - set(job.problem.test.y.flat)
    assert sum(map(len, held)) == len(everything)
    for part, own in zip(job.parts, [*held, set()], strict=True):
        assert set(part.data.training.y.flat) == everything - own


def test_folds_of_the_last_rows_are_runs_of_rows():
    time = np.arange(50.0)
    folds = Job(problem_from_python(time, time**2, split="last", folds=4), Recipe()).data.folds
    assert folds.held_out(1).x[:, 0].tolist() == list(range(10, 20))


@pytest.mark.parametrize(
    ("rows", "options", "recipe", "folds"),
    [
        (100, {}, {}, 10),
        (5, {}, {}, 4),
        (3000, {}, {}, 0),
        (100, {"folds": 0}, {}, 0),
        (100, {"split": "last"}, {}, 0),
        (100, {"val_fraction": 0}, {}, 0),
        (100, {}, {"objective": "max"}, 0),
        (100, {}, {"optimizer": Adam()}, 0),
        (100, {"folds": 3, "val_fraction": 0}, {"optimizer": Adam()}, 3),
    ],
)
def test_which_tables_are_cross_validated(rows, options, recipe, folds):
    x = np.linspace(0, 1, rows)
    job = Job(problem_from_python(x, x**2, **options), Recipe(**recipe))
    assert job.settings["dataset.folds"] == folds


@pytest.mark.parametrize(("optimizer", "folds"), [(Adam(), "auto"), (Best(), 0)])
def test_a_job_without_folds_keeps_the_id_that_it_had_before_them(optimizer, folds):
    problem = problem_from_python("boston", folds=folds)
    earlier = {key: value for key, value in problem.settings.items() if key != "dataset.folds"}
    recipe = Recipe(optimizer)
    assert Job(problem, recipe).id == Job(replace(problem, settings=earlier), recipe).id


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"folds": 1}, "every row"),
        ({"folds": "many"}, "dataset.folds"),
        ({"folds": 121}, "120 distinct rows"),
        ({"folds": 5, "optimizer": "adam", "patience": 3}, "patience"),
    ],
)
def test_impossible_folds_are_refused(options, cause):
    with pytest.raises(UatError, match=cause):
        sweep(X, NOISY, width=1, **options)


@pytest.mark.slow
def test_the_answer_is_the_size_that_made_the_table(noisy):
    [answer] = summarise(noisy).sections[0].answers
    network, fresh = noisy.network(), np.random.default_rng(2).uniform(-2, 2, (999, 3))
    truth = np.tanh(3 * fresh[:, 0] - 2) - np.tanh(2 * fresh[:, 0] + 2)
    assert answer.choice.neurons == network.sizes[1] == 2
    assert "More neurons do not help" in answer.finding.claim
    assert answer.choice.score == pytest.approx(NOISE, rel=0.2)
    assert rms(network(fresh) - truth) < NOISE / 2


def test_the_figure_draws_each_standard_error(noisy):
    [bars] = error_vs_neurons(noisy).figure.axes[0].containers
    ends = np.array(bars.lines[2][0].get_segments())[:, :, 1]
    errors, spreads = noisy.table[["val_rmse", "val_rmse_se"]].to_numpy().T
    assert ends == pytest.approx(np.c_[errors - spreads, errors + spreads])


def test_neither_test_rows_nor_other_sizes_change_a_network(noisy):
    problem = noisy.curve().problem
    spoilt = replace(problem, test=Samples(problem.test.x, -problem.test.y))
    alone = sweep(spoilt, width=3, effort=0.3)
    assert alone.table["val_rmse"].item() == noisy.table["val_rmse"][2]
    assert np.array_equal(alone.network()(X), noisy.network(width=3)(X))


def test_a_table_with_no_noise_is_fitted_to_many_digits():
    assert sweep(X, CLEAN, width=2, effort=0.3).table["test_rmse"].item() < 1e-10


@pytest.mark.slow
def test_a_verdict_holds_at_every_row():
    y = np.exp(X[:, 0])
    results = sweep(X, y, width="1..8", effort=0.3, folds=5, tolerance=1e-3)
    [answer] = results.answers.itertuples()
    assert answer.verdict == "checked"
    assert abs(results.network(width=answer.width)(X) - y).max() <= 1e-3
