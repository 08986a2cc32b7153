"""What the progress bar counts, and what is said before a long sweep."""

from pathlib import Path

import pytest
from stored_sweeps import function_problem, stored_sweep

from uat.cli.launch import forecast, hidden_progress
from uat.cli.plans import Plan
from uat.engine.placement import Placement
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.results.rows import stored_rows
from uat.results.store import StoredJob, prepare, stored_jobs
from uat.run import run_job
from uat.solvers.settings import Adam, Best

FOLDER = Path("sweep")


def planned(budget, seed=0, tolerance=None, points=64, **settings):
    job = Job(function_problem(points=points), Recipe(**settings))
    grid = job.shapes.trimmed(job.recipe.grid(budget, "tanh", seed, tolerance))
    StoredJob.create(prepare(FOLDER), job, grid)
    return Plan(job, grid, {})


@pytest.mark.parametrize(
    ("settings", "hidden"),
    [
        ({"budget": 1000}, 110),  # every width to 100, then 125, 157, ..., 947
        ({"budget": "1..9"}, 0),
        ({"budget": [2, 5], "seed": "0..1"}, 6),
        ({"budget": 4, "depth": 3}, 3 + 4 + 4),
        ({"budget": 1000, "optimizer": Adam()}, 0),
    ],
)
def test_the_smaller_networks_beneath_a_size_are_counted(settings, hidden):
    assert hidden_progress([planned(**settings)], FOLDER) == (0, hidden)


def test_they_count_once_and_end_with_the_tolerance():
    assert hidden_progress([planned("1..4"), planned("1..4", depth=2)], FOLDER) == (0, 0)
    options = {"tolerance": 0.1, "objective": "max"}
    stored_sweep(width="1..3", errors=lambda key: (0.01, 0.01), **options)
    assert hidden_progress([planned([3, 50], **options)], FOLDER) == (2, 2)


def test_the_count_is_what_a_search_stores():
    plan = planned(3, points=16, depth=2, axis="neurons", optimizer=Best(steps=2, effort=0.01))
    _, hidden = hidden_progress([plan], FOLDER)
    run_job(plan.job, plan.grid, FOLDER.absolute(), Placement())
    assert sum(len(stored_rows(job)) for job in stored_jobs(FOLDER)) == hidden + 1
    assert hidden_progress([plan], FOLDER) == (hidden, hidden)


def test_only_a_long_wait_is_announced():
    assert not forecast([planned("1..5")], FOLDER, "cpu")
    long = planned(9, optimizer=Adam(steps=10**9), points=1024)
    assert "hours" in forecast([long], FOLDER, "cpu")
    problem = function_problem(points=1024)
    stored_sweep(problem=problem, width=9, optimizer=Adam(steps=10**9), lr=Adam.lr)
    assert not forecast([long], FOLDER, "cpu")
