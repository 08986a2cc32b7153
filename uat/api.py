"""The Python interface, without Hydra or W&B."""

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from uat.core.checks import UatError, choice, suggestion
from uat.core.grid import DEFAULT_AXES, Grid
from uat.engine.job import Job
from uat.engine.recipe import DEFAULT_DEVICE, OPTIMIZERS, Best, Recipe
from uat.models.activations import Function, register
from uat.models.network import Network
from uat.problems.build import PROBLEM_OPTIONS, problem_from_python
from uat.results import results as stored
from uat.results import store
from uat.run import check_here, check_request, run_job


class Results(stored.Results):
    """What a sweep found. In a notebook it shows as its figure and summary."""

    def _repr_html_(self) -> str:
        from uat.views.html.notebook import as_html  # matplotlib is slow to import

        return as_html(self)


def sweep(
    target: Any = None,
    y: Any = None,
    *,
    width: Any = DEFAULT_AXES["width"],
    activation: Any = DEFAULT_AXES["activation"],
    seed: Any = DEFAULT_AXES["seed"],
    optimizer: str = Best.name,
    tolerance: float | None = None,
    device: str = DEFAULT_DEVICE,
    out: str | Path | None = None,
    report: bool = True,
    **options: Any,
) -> Results:
    """Train every combination of width, activation, seed and `lr`, and return all of `out`.

    `target` is a function or a formula (with `domain=`), an array of inputs (with `y`), a
    DataFrame or a table's path (with column names as `x=` and `y=`), or a Problem.
    `options` are the command line's keys without their group: `steps=500`, `points=256`,
    `depth=2`; `dataset.seed` is `data_seed`. `report=False` skips the figures and the report.
    """
    kind = OPTIMIZERS[choice("optimizer", optimizer, OPTIMIZERS)]
    known = [*(field.name for field in (*fields(kind), *fields(Recipe))), *PROBLEM_OPTIONS]
    for name in options.keys() - known:
        spelling = suggestion(name, [*DEFAULT_AXES, "tolerance", *known])
        raise UatError(f"{name} is not an option with optimizer={optimizer}. {spelling}")
    of_problem = {name: options.pop(name) for name in PROBLEM_OPTIONS if name in options}
    recipe = Recipe.from_options(optimizer, tolerance, options)
    grid = Grid.parse(width, activation, seed, getattr(recipe.optimizer, "lr", None), tolerance)
    job = Job(problem_from_python(target, y, **of_problem), recipe)
    check_request(job, grid)
    check_here(job, grid, device)

    folder = store.prepare(out)
    run_job(job, grid, folder, device)
    results = Results([folder])
    results.write_table()
    if report:
        from uat.views.folder import write_views

        write_views(results, folder)
    return results


def polish(network: Network, target: Any, y: Any = None, **options: Any) -> Network:
    """Go on fitting a network that was made elsewhere, with the solvers of `best`.

    `target`, `y` and the `options` for the data are those of `sweep`; `objective` is one more.
    The result is never worse: on validation data, or in a function's max error. Nothing is stored.
    """
    from uat.engine.polish import polished

    known = ("objective", *PROBLEM_OPTIONS)
    for name in options.keys() - known:
        raise UatError(f"{name} is not an option of polish. {suggestion(name, known)}")
    hidden = network.sizes[1:-1]
    recipe = Recipe(
        objective=options.pop("objective", Recipe.objective),
        layers=(*hidden[:-1], "width"),
        output_activation=network.output_activation,
    )
    return polished(network, Job(problem_from_python(target, y, **options), recipe))


def load(folder: str | Path, *more: str | Path, activations: Iterable[Function] = ()) -> Results:
    """Open a sweep's folder, or several as one. `activations` are your own, if it used any."""
    for activation in activations:
        register(activation)
    return Results([Path(path).expanduser().absolute() for path in (folder, *more)])
