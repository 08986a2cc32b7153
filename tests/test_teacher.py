"""The Gaussian process that makes synthetic rows, and the descents that learn from it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import check_grad

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.problems.build import problem_from_python
from uat.problems.problem import Samples
from uat.search import teacher
from uat.search.cross_validation import descents_of
from uat.search.teacher import Teacher

NOISE = 0.1


def truth(x):
    """Of a skewed input, beside two idle ones."""
    return np.sin(2 * np.log(x[:, :1]))


def table(rows, seed):
    rng = np.random.default_rng(seed)
    x = np.c_[rng.lognormal(size=rows), rng.normal(size=(rows, 2))]
    return Samples(x, truth(x) + rng.normal(0, NOISE, (rows, 1)))


def test_synthetic_rows_are_nearer_the_truth_than_the_real_ones():
    rows, rng = table(200, 0), np.random.default_rng(0)
    x, y = Teacher(rows, rng).synthetic_rows(1000, 1.0, rng)
    assert np.sqrt(np.mean((y - truth(x)) ** 2)) < NOISE * 0.75
    assert (x >= rows.x.min(axis=0)).all() and (x <= rows.x.max(axis=0)).all()


def test_the_likelihood_has_the_slope_that_it_gives():
    rng = np.random.default_rng(1)
    features, y = rng.normal(size=(30, 3)), rng.normal(size=(30, 2))
    value, slope = (
        lambda logs, i=i: teacher.neg_log_posterior(logs, features, y)[i] for i in (0, 1)
    )
    assert check_grad(value, slope, rng.normal(size=4)) < 1e-4


@pytest.mark.parametrize(
    "x, y", [([[1.0]], [[2.0]]), ([[1.0, 5], [1, 5], [2, 5]], [[2.0], [2], [2]])]
)
def test_a_constant_stays_constant_however_few_the_rows(x, y):
    rng = np.random.default_rng(0)
    synthetic = Teacher(Samples(np.array(x), np.array(y)), rng).synthetic_rows(5, 1.0, rng)
    assert synthetic.y == pytest.approx(2)


def first_requests(problem, fold):
    part = Job(problem, Recipe()).parts[fold]
    descents = next(descents_of(part, Key("tanh", 0.0, 1, 0), 2)).searches
    return [next(descent)[0] for it in descents for descent in next(it).searches]


def test_held_out_rows_reach_neither_a_fit_nor_its_teacher():
    problem = problem_from_python(*table(60, 2), folds=3, test_fraction=0)
    is_held = Job(problem, Recipe()).data.folds.of_row == 0
    # Validation rows set no scaling, so theirs can change with nothing else.
    is_spoilt = is_held[len(problem.train.x) :, None]
    spoilt = replace(problem, val=Samples(problem.val.x, problem.val.y + 9 * is_spoilt))
    for fold, is_same in ((0, True), (1, False)):
        [_, *ours], [_, *theirs] = first_requests(problem, fold), first_requests(spoilt, fold)
        assert len(ours) == 2
        for a, b in zip(ours, theirs, strict=True):
            assert np.array_equal(a.more_rows.y, b.more_rows.y) == is_same
    for request in first_requests(problem, 0):
        assert np.array_equal(request.weights[:60] == 0, is_held)
