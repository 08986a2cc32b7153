"""A network's history is its RMSE on the problem's own rows, whatever else its fit is given."""

import numpy as np
import pytest

import uat
from uat.core.grid import Key
from uat.core.objectives import MSE
from uat.engine.placement import Placement
from uat.engine.train import scheduled
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.problems.build import problem_from_python
from uat.problems.problem import Samples
from uat.search.base import FitRequest
from uat.solvers import projection
from uat.solvers.settings import Lm

CUSP = "sqrt(abs(x - 0.2))"
PROJECTED = projection.Projection(), projection.Extras(np.bool_(False), 0.0, 0.0)


def rmse(network, rows):
    return np.sqrt(np.mean((network.predict(rows.x) - rows.y) ** 2))


@pytest.mark.parametrize("most_rows", [None, 40])
@pytest.mark.parametrize("method, extras", [(Lm(5), ()), PROJECTED], ids=["lm", "projection"])
def test_a_fit_records_no_landmark_and_no_synthetic_row(method, extras, most_rows):
    job = Job(problem_from_python(CUSP, points=48), Recipe(objective="max"))
    assert len(job.data.rows[0].x) > len(job.data.training.x)
    key, fits = Key("tanh", 0.0, 3, 0), []
    start = job.recipe.model.start(
        job.shapes.sizes((3,)), "tanh", job.data.extent, np.random.default_rng(0)
    )
    synthetic = Samples(np.linspace(2, 3, 9)[:, None], np.full((9, 1), 5.0))

    def search():
        request = FitRequest(key, (3,), start, method, MSE, 5, None, most_rows, synthetic, extras)
        fits.extend((yield [request]))

    with scheduled(job, [key], Placement(), lambda *_: [search()]) as (end, _):
        end.result()
    network = job.network("tanh", (3,), fits[0].params)
    for column, (real, rows) in enumerate(
        zip((job.data.training, job.problem.val), job.data.rows, strict=True)
    ):
        numbers = np.arange(len(rows.x))[:, None]
        picks = Samples(numbers, numbers).some(most_rows).x
        seen = Samples(*(part[picks[picks < len(real.x)]] for part in real))
        assert fits[0].history[-1, 1 + column] == pytest.approx(rmse(network, seen))


@pytest.mark.slow
def test_under_cross_validation_a_teachers_rows_are_not_counted():
    results = uat.sweep("weather", width=1, folds=3, report=False)
    history, row = results.history()["train_rmse"], results.table.iloc[0]
    assert row["method"] in ("taught", "guided") and history.iloc[-1] == row["train_rmse"]
    assert history.min() == pytest.approx(row["train_rmse"], rel=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "max"},
        {"model": "residual", "noise": 0.3},  # whose fits go back to their best steps
        {"optimizer": "adam", "steps": 9, "log_y": True},
    ],
    ids=str,
)
def test_a_history_ends_at_the_errors_of_the_saved_network(options):
    quick = {} if "optimizer" in options else {"effort": 0.2}
    results = uat.sweep(f"1 + {CUSP}", width=1, points=32, report=False, **quick, **options)
    problem, last = results.curve().problem, results.history().iloc[-1]
    assert last["train_rmse"] == pytest.approx(rmse(results.network(), problem.train))
    assert last["val_rmse"] == pytest.approx(rmse(results.network(), problem.val))
