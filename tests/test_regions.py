"""A region limits a function's domain: in samples, searches, proofs, bounds, figures and files."""

import json
import pickle
from dataclasses import replace

import numpy as np
import onnx
import pytest

import uat
from uat.analysis.charts import Charts
from uat.core.checks import UatError
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.models.datasheet import Datasheet
from uat.models.scaling import Scaling
from uat.problems.build import problem_from_config, problem_from_python
from uat.problems.problem import stacked
from uat.theory.lower_bound import pieces_needed
from uat.theory.obstacles import obstacle_to
from uat.verify.errors import errors_of

DOME, DISC = "sqrt(1-x^2-y^2)", "x^2+y^2<=0.9"


def plane(*slopes, bias=0.0):
    layers = [(np.array(slopes, float)[:, None], np.zeros(1)), (np.ones((1, 1)), np.full(1, bias))]
    return uat.Network(layers, "linear")


def every_sample(problem):
    return stacked(problem.train, problem.val, problem.test, problem.extremes)


@pytest.mark.parametrize(
    ("inputs", "dataset"), [(1, "grid"), (1, "uniform"), (2, "uniform"), (5, "grid")]
)
def test_a_ball_has_the_full_number_of_points_and_its_own_l2_error(inputs, dataset):
    options = {"params": {"d": inputs, "r": 0.8}, "dataset": dataset, "points": 300}
    problem = problem_from_python("sqrt(sum(xi^2,d))", region="sum(xi^2,d)<=r^2", **options)
    assert len(problem.train.x) == 300 and len(problem.test.x) >= 10_002
    assert np.linalg.norm(every_sample(problem).x, axis=1).max() <= 0.8
    errors = errors_of(plane(*[0] * inputs), problem)
    assert errors.test_rmse == pytest.approx(0.8 * (inputs / (inputs + 2)) ** 0.5, rel=2e-3)
    assert errors.max_error == pytest.approx(0.8, rel=1e-12)


@pytest.mark.parametrize("gap", [0.1, 1e-5])
def test_a_pole_may_lie_in_a_gap(gap):
    problem = problem_from_python("1/x", region=f"abs(x)>={gap}")
    errors = errors_of(plane(0), problem)
    assert sorted(problem.boundary.x[:, 0]) == [-gap, gap] and errors.max_error == 1 / gap
    assert errors.test_rmse == pytest.approx(gap**-0.5, rel=1e-2)


@pytest.mark.parametrize(
    ("target", "options", "worst"),
    [
        ("3*x+4*y", {"region": "x^2+y^2<=0.81"}, 4.5),
        ("x+2*y+2*z", {"region": "x^2+y^2+z^2<=0.81"}, 2.7),
        ("1+y+0.1*x", {"region": "y<=0.7-2*x and y<=0.3+3*x"}, 1.548),  # at a corner
        ("(2+x/hypot(x,y))/hypot(x,y)", {"region": "1e-8<=x^2+y^2<=1"}, 3e4),  # by a tiny hole
        ("x*y", {"region": "x+y<=20", "domain": (1e-2, 1e3), "log_x": True}, 100),
    ],
)
def test_the_search_climbs_along_the_edge_and_the_proof_agrees(target, options, worst):
    problem = problem_from_python(target, **options)
    network = plane(*[0] * problem.inputs)
    errors = errors_of(network, problem, thorough=True)
    assert worst * (1 - 1e-4) <= errors.max_error <= worst * (1 + 1e-12)
    proof = uat.prove(network, target, problem.domain, effort=0.1)
    assert proof.least <= worst * (1 + 1e-12) and worst <= proof.bound <= 1.05 * worst
    assert problem.domain.contains(np.array([proof.at, json.loads(errors.max_error_at)])).all()


def test_a_python_function_is_never_called_outside():
    def dome(x, y):
        assert np.all(x * x + y * y <= 1) and np.all(1 - x * x - y * y >= 0)
        return np.sqrt(1 - x * x - y * y)

    problem = problem_from_python(dome, region="hypot(x,y)<=r", params={"r": 1}, points=64)
    assert errors_of(plane(0, 0, bias=1), problem).max_error == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(
    ("region", "truth"),
    [
        ("x<-0.5 or x>0.5", lambda x, y: abs(x) > 0.5),
        ("not (x>0 and y!=2)", lambda x, y: x <= 0),
        ("not sqrt(x)<0.5", lambda x, y: x >= 0.25),  # an undefined comparison never holds
        ("(floor(2*x)+floor(2*y))%2==0", lambda x, y: (x // 0.5 + y // 0.5) % 2 == 0),
    ],
)
def test_conditions(region, truth):
    domain = problem_from_python("x*y", region=region, points=16).domain
    domain, x = (
        pickle.loads(pickle.dumps(domain)),
        np.random.default_rng(0).uniform(-1, 1, (999, 2)),
    )
    np.testing.assert_array_equal(domain.contains(x), truth(*x.T))
    assert domain == ((-1, 1), (-1, 1)) and domain.meets(x - 0.01, x + 0.01)[truth(*x.T)].all()


@pytest.mark.parametrize(
    ("target", "region", "words"),
    [
        ("x", "x>2", "holds nowhere"),
        ("x*y", "x==y", "holds nowhere"),
        ("x*y", "x^2+y^2<1e-4", "almost nowhere"),
        ("x", "x^2", "not a condition"),
        ("x", "x>0, x<0.5", "not a condition"),
        ("x", "x>0 and x", "not a condition"),
        ("x", lambda x: x > 0, "not a condition"),
        ("x", "y>0", "not among its inputs"),
        ("1/x", "x>0", "without bound"),
        (lambda x: 1 / x, "x>0", "without bound"),
        ("1/(1-x^2-y^2)", "x^2+y^2<1", "without bound"),
        (DOME, "x^2+y^2<=1.1", "not defined"),
        ("weather", "x>0", "does not apply to a table"),
    ],
)
def test_refusals(target, region, words):
    with pytest.raises(UatError, match=words):
        problem_from_python(target, region=region)


def test_a_relative_error_allows_a_change_of_sign_only_outside():
    problem = problem_from_python("x", region="abs(x)>=0.1", error="relative")
    assert problem.measure.of_best_constant(problem.test.y) == 1
    for target in ("x-0.5", lambda x: x - 0.5):
        with pytest.raises(UatError, match="zero"):
            problem_from_python(target, region="abs(x)>=0.1", error="relative")


def test_the_intervals_of_one_input():
    intervals = problem_from_python("x", region="sin(10*pi*x)>0").domain.intervals
    np.testing.assert_allclose(intervals.ravel(), np.arange(-10, 10) / 10, atol=1e-12)
    assert errors_of(
        plane(0), problem_from_python("sign(x)", region="x!=0")
    ).test_rmse == pytest.approx(1)


def test_a_config_cannot_put_a_region_on_a_table():
    with pytest.raises(UatError, match="does not apply to a table"):
        problem_from_config({"region": "x>0"}, {"name": "weather"})


@pytest.mark.parametrize(
    ("target", "region", "pieces"),
    [
        ("abs(x)", "x>=0", 1),
        (np.abs, "x>=0", 1),
        ("sign(x)", "abs(x)>=0.1", 3),
        ("where(abs(x)<0.3, sin(99*x), x)", "abs(x)>=0.3", 1),
        ("max(x^2+y^2, 0.6)", "x^2+y^2<=0.5", 1),
        ("abs(x+y)", "x^2+y^2<=0.5", 2),
    ],
)
def test_pieces_outside_do_not_count(target, region, pieces):
    problem = problem_from_python(target, region=region)
    assert (
        pieces_needed(problem, (Scaling.identity(problem.inputs), Scaling.identity(1)), 1e-3)
        == pieces
    )


@pytest.mark.parametrize(
    ("target", "region", "is_impossible"),
    [
        ("sign(x)", "abs(x)>=1e-3", False),
        ("sign(x)", "abs(x)>=1e-14", False),
        (np.sign, "abs(x)>=1e-14", False),
        ("sign(x)", "x>-0.5", True),
        ("sign(x-0.6)+y", "x^2+y^2<0.25", False),
        ("sign(x-0.4)+y", "x^2+y^2<0.25", True),
    ],
)
def test_jumps_outside_do_not_count(target, region, is_impossible):
    job = Job(problem_from_python(target, region=region), Recipe())
    assert bool(obstacle_to(0.1, job, "tanh")) == is_impossible


def test_lines_and_maps_leave_the_outside_blank():
    charts = Charts(problem_from_python("1/x", region="abs(x)>=0.1"))
    for line in charts.fit(plane(1)).lines:
        assert (
            np.isnan(line.y).tolist() == (np.abs(line.x) < 0.1).tolist() and np.isnan(line.y).any()
        )
    cells = Charts(problem_from_python(DOME, region=DISC)).fit(plane(1, 1)).cells
    assert np.isfinite(cells.value).mean() == pytest.approx(0.9 * np.pi / 4, abs=0.01)


@pytest.mark.slow
def test_a_sweep_keeps_its_region(tmp_path):
    options = {"params": {"r": 0.9}, "points": 128, "optimizer": "lm", "steps": 40, "report": False}
    uat.sweep(DOME, region="x^2+y^2<=r", width=6, tolerance=0.2, out=tmp_path / "a", **options)
    results = uat.load(tmp_path / "a")
    network, [row] = results.network(), results.table.to_dict("records")
    assert (
        results.answers["verdict"].tolist() == ["proved"] and row["target.region"] == "x^2+y^2<=r"
    )
    assert "where x^2+y^2<=r, r = 0.9" in results.summary()
    assert np.isnan(results.curve().problem.function(np.array([[0.7, 0.7]]))).all()

    radii, angles = np.meshgrid(np.linspace(0, 0.9**0.5, 99), np.linspace(0, 2 * np.pi, 999))
    x = np.column_stack([(radii * f(angles)).ravel() for f in (np.cos, np.sin)])
    worst = np.abs(network.predict(x)[:, 0] - np.sqrt(1 - radii.ravel() ** 2)).max()
    assert row["max_error"] == pytest.approx(worst, rel=1e-2)
    assert worst <= row["max_error_bound"] <= 0.2
    assert worst <= uat.prove(network, "f(u,v) = sqrt(1-u^2-v^2)", effort=0.1).bound <= 1.2 * worst
    assert uat.prove(network, DOME, region="x^2+y^2<=0.99", effort=0.01).least > 1.02 * worst

    model = onnx.load(network.export(tmp_path / "dome.onnx"))
    facts = {it.key: json.loads(it.value) for it in model.metadata_props}
    assert facts["region"] == "x^2 + y^2 <= 0.9" and facts["region"] in model.doc_string


@pytest.mark.parametrize("domain", [(0, 1), {"y": (0, 1), "x": (0, 1)}], ids=["pair", "names"])
def test_a_networks_region_limits_another_box_too(domain):
    own = problem_from_python("x+y", domain=(-1, 1), region="x+2*y<=1", points=8).domain
    sheet = Datasheet(input_names=("x", "y"), domain=own)
    layers = [(np.zeros((2, 1)), np.zeros(1)), (np.zeros((1, 1)), np.zeros(1))]
    zero = replace(uat.Network(layers, "tanh"), datasheet=sheet)
    for region, largest in ((None, 0.5), ("y<=0.25", 0.25), (False, 1)):
        proof = uat.prove(zero, "y+0*x", domain, region=region, effort=0.01)
        assert proof.bound == pytest.approx(largest, rel=0.05)
    polished = uat.polish(zero, lambda x, y: np.sqrt(1.1 - x - 2 * y), domain=domain, points=16)
    assert polished.datasheet.region == own.region.text
    assert polished.datasheet.domain == ((0, 1), (0, 1))
