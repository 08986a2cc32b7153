"""Python functions that are costly: a budget of calls, and what a sweep without one spends."""

import math

import numpy as np
import pytest
from scipy.optimize import check_grad
from scipy.stats import qmc

import uat
from uat.analysis.answers import tolerance_answer
from uat.core.checks import UatError
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.problems import callables, kriging
from uat.problems.build import problem_from_python
from uat.problems.problem import stacked
from uat.results.calls import FolderMemory
from uat.search.teacher import ExactTeacher

BOX = [(1, 3), (0.5, 2)]
QUICK = {"width": 1, "optimizer": "lm", "steps": 2, "report": False}


def power(a, b):
    return a**1.5 / b + a


class Counted:
    def __init__(self, function=power, stops_after=math.inf):
        self.function, self.stops_after, self.points = function, stops_after, []

    def __call__(self, a, b):
        if len(self.points) >= self.stops_after:
            raise KeyboardInterrupt
        self.points += np.column_stack([a, b]).tolist()
        return self.function(a, b)


def build(function, calls, out="a", domain=BOX, **options):
    memory = FolderMemory(out)
    return problem_from_python(function, memory=memory, domain=domain, calls=calls, **options)


def rows(problem):
    return stacked(problem.train, problem.val, problem.test)


def test_each_call_is_one_row_and_resuming_makes_no_new_one():
    problem = build(first := Counted(), 30)
    x, y = rows(problem)
    assert sorted(x.tolist()) == sorted(first.points) and len(np.unique(x, axis=0)) == 30
    assert y[:, 0] == pytest.approx(power(*x.T), rel=1e-14)
    assert "sampling" not in problem.settings and problem.function is None
    assert build(again := Counted(), 30).hash == problem.hash
    assert 0 < len(again.points) <= 8 and all(it in first.points for it in again.points)


def test_a_seed_has_its_own_points_whatever_the_folder_holds():
    first, second = (build(power, 20, data_seed=seed).hash for seed in (0, 1))
    assert first != second == build(power, 20, out="b", data_seed=1).hash


def test_an_interrupt_or_a_smaller_budget_loses_nothing():
    whole = build(straight := Counted(), 34, "b")
    with pytest.raises(KeyboardInterrupt):
        build(stopped := Counted(stops_after=23), 30)
    smaller = build(second := Counted(), 28)
    assert build(third := Counted(), 34).hash == whole.hash
    assert {*map(tuple, stopped.points + second.points + third.points)} == {
        *map(tuple, straight.points)
    }
    assert len(second.points) <= 5 + 8 and len(third.points) <= 6 + 8
    assert build(Counted(), 28).hash == smaller.hash


def test_a_changed_function_is_refused_and_its_values_stay():
    problem = build(power, 12)
    with pytest.raises(UatError, match="another out"):
        build(lambda a, b: power(a, b) + 1e-4 * (a > 2.5), 20)
    assert build(power, 12).hash == problem.hash


def test_a_failure_costs_its_point_and_later_points_keep_away():
    def fragile(a, b):
        if a > 2.2:
            raise RuntimeError("no convergence")
        return math.nan if a > 2 else power(a, b)

    problem = build(function := Counted(fragile), 60)
    fails = np.array([a > 2 for a, _ in function.points])
    assert len(fails) == 60 and len(rows(problem).x) == 60 - fails.sum()
    assert any(f"failed at {fails.sum()} of 60" in note for note in problem.notes)
    assert fails[20:].mean() < 0.3  # of even points, half would


def test_a_function_that_breaks_down_does_not_use_up_the_budget():
    def licensed(a, b):
        if len(broken.points) > 15:
            raise OSError("no licence")
        return power(a, b)

    with pytest.raises(UatError, match="no licence"):
        build(broken := Counted(licensed), 100)
    assert len(rows(build(power, 20)).x) == 20


@pytest.mark.parametrize(
    "function",
    [
        lambda p: (p[0] * p[1], math.sin(p[0])),
        lambda x: np.c_[x[:, 0] * x[:, 1], np.sin(x[:, 0])],
        lambda a, b: np.array([a * b, np.sin(a)]),
    ],
)
def test_every_style_of_function_gives_the_same_rows(function):
    x, y = rows(build(function, 24))
    assert len(x) == 24 and y == pytest.approx(np.c_[x.prod(axis=1), np.sin(x[:, 0])])


def test_calls_keep_to_the_region():
    build(function := Counted(), 30, domain={"a": BOX[0], "b": BOX[1]}, region="a > 2*b")
    assert all(a > 2 * b for a, b in function.points)


def test_later_points_go_where_the_function_is_hard():
    def front(x):
        return np.tanh(40 * (x - 0.7))

    problem = build(front, 40, domain=(0, 1))
    chosen = stacked(problem.train, problem.val).x
    assert kriging_error(front, chosen) < kriging_error(front, even(len(chosen))) / 2


def even(count):
    return np.linspace(0, 1, count)[:, None]


def kriging_error(function, x):
    fit = kriging.Kriging(x, function(x[:, 0]))
    return np.sqrt(np.mean((fit(even(999)) - function(even(999)[:, 0])) ** 2))


def test_a_wave_is_not_taken_for_noise():
    assert kriging_error(lambda x: np.sin(23 * x * x), even(36)) < 0.02


def test_a_function_that_seems_constant_is_explored_evenly():
    x = np.sort(rows(build(lambda x: 1.0, 40, domain=(0, 1))).x[:, 0])
    assert np.diff(x).max() < 0.1


def test_the_values_at_test_points_choose_no_point():
    problem = build(first := Counted(), 30)
    tested = problem.test.x.tolist()
    build(second := Counted(lambda a, b: power(a, b) + 9 * ([a, b] in tested)), 30, "b")
    assert second.points == first.points


def test_a_teacher_does_not_know_the_rows_that_its_fold_holds_out():
    job = Job(build(lambda a, b: math.sin(5 * a * b), 20, folds=2), Recipe())
    teacher, folds = ExactTeacher(job.parts[0]), job.data.folds
    x, y = job.problem.called_on.shares(folds.rows.x), job.loss.scaled(folds.rows).y[:, 0]
    errors = np.abs(teacher._fits[0](x) - y)
    assert errors[folds.of_row == 1].max() < 0.01 * errors[folds.of_row == 0].max()


def test_the_likelihood_has_the_slope_that_it_gives():
    rng = np.random.default_rng(0)
    x, z = rng.random((20, 3)), rng.uniform(-1, 1, 20)
    value, slope = (lambda it, i=i: kriging.neg_log_posterior(it, x, z)[i] for i in (0, 1))
    assert check_grad(value, slope, rng.normal(0, 0.5, 3 + 3 + 9 + 2)) < 1e-5


@pytest.mark.parametrize(
    "options",
    [
        {"calls": 3},
        {"calls": 20.5},
        {"points": 50},
        {"noise": 0.1},
        {"folds": 1},
        {"objective": "h1"},
        {"width": 0},
        {"target": "x*y"},
        {"target": [power, power]},
    ],
)
def test_a_bad_request_is_refused_before_any_call(options, tmp_path):
    with pytest.raises(UatError):
        uat.sweep(**{"target": (function := Counted()), "domain": BOX, "calls": 20} | options)
    assert not function.points and not [*tmp_path.iterdir()]


def test_a_sweep_spends_its_budget_alone_and_its_network_knows_the_domain():
    build(function := Counted(), 12)
    results = uat.sweep(function, calls=15, domain=BOX, out="a", tolerance=9, **QUICK)
    assert len(np.unique(function.points, axis=0)) == 15
    assert results.answers["verdict"].tolist() == ["checked"]
    assert results.network(calls=15).datasheet.domain == tuple(BOX)
    assert "15 points" in results.summary()
    assert (
        "15 calls alone"
        in tolerance_answer("", results.curve(calls=15), 9, "max_error").finding.measured
    )


@pytest.mark.slow
def test_the_network_is_far_better_than_an_interpolant_of_as_many_points():
    from scipy.interpolate import RBFInterpolator

    def flow(radius, length, head):
        return radius**4 * head / (length + 8 * radius)

    low, high = np.array(box := [(0.5, 1), (5, 20), (1, 3)]).T
    network = uat.sweep(flow, domain=box, calls=90, width=[4, 8], report=False).network()
    known, new = qmc.Halton(3, rng=0).random(90), np.random.default_rng(0).random((4000, 3))
    x, y = (x := low + new * (high - low)), flow(*x.T)
    rival = RBFInterpolator(known, flow(*(low + known * (high - low)).T), kernel="quintic")
    error = np.sqrt(np.mean((network(x) - y) ** 2))
    assert error < np.sqrt(np.mean((rival(new) - y) ** 2)) / 5
    assert error / 3 < network.datasheet.errors.test_rmse < 3 * error


@pytest.mark.parametrize("error", ["absolute", "relative"])
def test_without_a_budget_calls_are_counted_and_a_resumed_sweep_only_samples(error):
    options = QUICK | {"domain": BOX, "points": 64, "out": "a", "error": error}
    uat.sweep(first := Counted(), **options)
    [curve] = uat.sweep(second := Counted(), **options).curves
    problem, probes = curve.problem, 500  # those that find how it is called, and time it
    samples = len(rows(problem).x) + len(problem.boundary.x)
    assert len(second.points) <= samples + probes < len(first.points) / 2
    assert curve.job.calls == len(first.points) + len(second.points)
    assert f"{curve.job.calls:,} points" in uat.load("a").summary()


@pytest.mark.parametrize("a_point, a_call, said", [(1, 0, "5 days"), (0, 0.01, ""), (1e-6, 0, "")])
def test_a_slow_function_is_pointed_out_at_once(a_point, a_call, said, monkeypatch, capsys):
    def repeat(call, **_):
        before = len(function.points)
        call()
        return [a_call + a_point * (len(function.points) - before)]

    monkeypatch.setattr(callables.timeit, "repeat", repeat)
    with pytest.raises(KeyboardInterrupt):
        problem_from_python(function := Counted(stops_after=3 if said else 500), domain=BOX)
    text = capsys.readouterr().err
    assert said in text and ("calls=" in text) == bool(said)
