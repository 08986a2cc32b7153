"""The Python interface. It logs nothing to W&B."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, fields, replace
from functools import partial
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from uat.analysis.findings import Finding, stored_findings
from uat.core.checks import Node, UatError, choice, honoured, positive, suggestion
from uat.core.grid import BUDGETS, DEFAULT_AXES, Grid, Key, combinations, given_budget, values_of
from uat.core.objectives import H1
from uat.engine.placement import DEFAULT_DEVICE, Placement
from uat.exports.network import Network
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.models.activations import Function, register
from uat.models.catalogue import model_options, offer
from uat.models.datasheet import Datasheet
from uat.problems.build import (
    FUNCTION_OPTIONS,
    PROBLEM_OPTIONS,
    TABLE_OPTIONS,
    is_function,
    problem_for_inputs,
    problem_from_python,
)
from uat.problems.measure import ErrorMeasure, scale_text
from uat.problems.problem import Problem
from uat.problems.settings import ERRORS, FOLDS_KEY, ErrorSettings
from uat.problems.tables.points import aligned, columns_of
from uat.results import results as stored
from uat.results import store
from uat.results.calls import FolderMemory
from uat.run import check_here, checked_requests, run_job, start_devices
from uat.solvers.settings import OPTIMIZERS, Best, FirstOrder
from uat.verify.proofs import prover
from uat.verify.proofs.bisection import Proof

if TYPE_CHECKING:
    from uat.views.figures import Plot

# The options of which a list, or a dict, is one value.
_WHOLE = ("name", "domain", "x", "missing", "keep", "groups", "test", "log_x", "log_y", "layers")


class Shown(str):
    """Text that a notebook shows as a page, and a prompt without its quotes."""

    _repr_html_: Callable[[], str]

    def __repr__(self) -> str:
        return str(self)


class Results(stored.Results):
    """What a sweep found. A notebook shows its summary and figure, or a study's findings.

    The views are imported on first use, as matplotlib is slow to import.
    """

    @property
    def findings(self) -> list[Finding]:
        """A study's claims, each with what was measured and a verdict. A plain sweep has none."""
        return [finding for folder in self.folders for finding in stored_findings(folder)]

    def summary(self) -> str:
        """What the terminal shows at the end of the sweep or the study."""
        from uat.views.html.notebook import as_html
        from uat.views.terminal import as_text

        shown = Shown(as_text(self, self.findings))
        shown._repr_html_ = partial(as_html, self, self.findings)
        return shown

    def plot(self) -> "Plot":
        """Error against neurons or, for a family, neurons against the number that is swept."""
        from uat.views.error_figures import error_vs_neurons
        from uat.views.family_figure import families_of, family_figure

        return family_figure(found) if (found := families_of(self)) else error_vs_neurons(self)

    def _repr_html_(self) -> str:
        from uat.views.html.notebook import as_html

        findings = self.findings
        return as_html(self, findings, [self.plot()] if self.curves and not findings else [])


def sweep(
    target: Any = None,
    y: Any = None,
    *,
    width: Any = None,
    neurons: Any = None,
    parameters: Any = None,
    activation: Any = DEFAULT_AXES["activation"],
    seed: Any = DEFAULT_AXES["seed"],
    optimizer: Any = Best.name,
    tolerance: Any = None,
    calls: Any = None,
    device: str = DEFAULT_DEVICE,
    lanes: int | str = Placement.lanes,
    out: str | Path | None = None,
    report: bool = True,
    **options: Any,
) -> Results:
    """Train every combination of the values that are given, and return all of `out`.

    An option takes one value, several, or "a..b", which includes b; so does each of `params`.
    Where one value is itself a list, as a `domain` is, give one. An option goes to those targets,
    optimizers and models that have it.

    Args:
        target: A function, a formula or a preset's name; an array of inputs; a DataFrame or a
            table's path; or a curve's `problem`. Or a list of such targets, other than arrays.
        y: An array of outputs, or the name of a table's output column, or several.
        width: Neurons in each hidden layer. By default "1..30".
        neurons: In place of `width`, a budget of neurons for the whole network.
        parameters: In place of `width`, a budget of weights and biases.
        activation: A name; your own function of `jax.numpy`; or a Flax module, which may train.
        seed: Of the starts and of the minibatches' order.
        optimizer: best, lm, lbfgs, adam, sgd, adamw, lion or muon; an Optax transformation, or a
            function from a learning rate to one; or a solver of your own.
        tolerance: Stop at the smallest size with this max error. With several outputs it may be a
            list in their order, or a dict by name.
        calls: For a costly Python function, the most points at which it is evaluated, over the
            life of the folder. Its values are stored as they come, and a larger budget goes on.
        device: auto, cpu or gpu.
        lanes: Networks in one vmap, or auto.
        out: The sweep's folder, to make or to extend. By default a new one in outputs/.
        report: Whether to write the main figure and report.html.
        **options: Any of those below. One that would have no effect is refused.

    A function:
        domain: (low, high) for every input, a pair for each, or a dict of pairs by name.
        region: A condition on the inputs, such as "x^2+y^2<=1". Only that part of the box counts.
        params: The constants of a formula, or a function's keywords, as a dict.
        dataset: grid or uniform; or a bundled table, weather or boston.
        points: How many to train on.
        noise: The standard deviation of the noise that is added to the samples.
        data_seed: Of the random points, the noise, or a table's split.
        name: The target's label in tables and figures.

    A table:
        x: The input columns, by name or by position from 1.
        path: Its file, if that is not the `target`.
        sheet: A workbook's sheet.
        layout: columns; or matrix, for a map with an input down its side and one along its top.
            The `target` may then be a tuple of axes or of mesh grids, and `y` the values on them.
        groups: A column, or a label for each row. Rows that share one are never split.
        decimal: point, comma or auto.
        dates: day_first, month_first or auto.
        missing: What else stands for no value, such as -9999.
        keep: Real values that would be refused as placeholders.
        split: random, or last for a test on the final rows.
        val_fraction: The share of rows that chooses between networks.
        test_fraction: The share that errors are reported on.
        test: In place of that share, your own test rows: (x, y), a DataFrame or a file.
        folds: Those of cross-validation: a number, 0 for none, or auto.

    What is minimised:
        objective: mse; max; h1, which adds the error of the gradient; or your own loss.
        residual: Your own equation, `residual(u, point)`, in place of the errors of the values.
        error: absolute or relative.
        log_x: True or names: the inputs that the network takes as logarithms.
        log_y: The same for the outputs.
        weight_limit: No weight or bias is larger in size.

    The network:
        model: mlp, residual, siren, rbf, kan or random_features; or your own function from a width
            to a Flax module.
        depth: Hidden layers.
        layers: Unequal hidden layers, as in [2, "width"].
        output_activation: That of an MLP's last layer.
        init: spread, glorot or uniform.
        init_limit: For uniform, the largest size of a first weight.
        scale_x: standard, minmax or none.
        scale_y: The same, or auto.
        dtype: What the networks will be used in: float32, float64 or auto.
        omega: The frequency of model="siren".
        steepness: The usual length of the weights of model="random_features".
        intervals: Those of each spline of model="kan".
        reach: How far from 0 those splines reach, in standardised units.
        smoothness: How firmly fits prefer smooth splines. 1 gives plain B-splines.

    The optimizer:
        steps: The most of one fit.
        effort: For best, a factor on the search.
        goal: For the others, a training MSE at which to stop.
        patience: For the others, the epochs without a better validation error after which to stop.
        lr: A gradient optimizer's learning rate.
        epochs: For one, in place of `steps`.
        batch_size: For one, the points in a minibatch.
        schedule: For one: constant, cosine or exponential.
        then: lbfgs or lm, to go on from where one ends.
        momentum: Of sgd.
        eps: Of adam.
        weight_decay: Of adamw, lion and muon.
    """
    placement = Placement(device, lanes)
    start_devices(placement)
    axis, budget = given_budget({"width": width, "neurons": neurons, "parameters": parameters})
    axes = {axis: budget, "activation": activation, "seed": seed}
    axes |= {"lr": options.pop("lr")} if "lr" in options else {}
    axes = {key: values_of(key, given) for key, given in axes.items()}
    of_problem = {name: options.pop(name) for name in PROBLEM_OPTIONS if name in options}
    configs = [it | axes for it in combinations({"optimizer": optimizer} | options, _WHOLE)]
    recipes = honoured(_shared_out(configs, _recipe_keys), partial(_recipe, axis, tolerance))
    if calls is not None and any(it.residual or it.objective == H1 for it, _ in recipes):
        raise UatError("calls= leaves only values, and residual= and objective=h1 need more.")
    memory, asked = FolderMemory(out), []
    for problem in _problems(target, y, of_problem | {"calls": calls}, memory):
        problem, goal = problem.with_tolerance(tolerance)
        asked += [(Job(problem, it), replace(grid, tolerance=goal)) for it, grid in recipes]
    plans = {(job.id, grid): (job, grid) for job, grid in chain(*checked_requests(asked))}.values()
    for job, grid in plans:
        check_here(job, grid, placement)

    folder = memory.folder
    for job, grid in plans:  # so that an interrupted sweep knows what it lacks
        store.StoredJob.create(folder, job, grid)
    for job, grid in plans:
        run_job(job, grid, folder, placement)
    results = Results([folder])
    results.write_table()
    if report:
        from uat.views.folder import write_views

        write_views(results, folder)
    return results


def _shared_out(configs: list[Node], keys_of: Callable[[Node], set[str]]) -> list[Node]:
    """A key goes to those that have it, as lr does with optimizer=["adam", "lm"]. One that none
    has stays, to be refused."""
    own = list(map(keys_of, configs))
    taken = set[str]().union(*own)
    return [
        {key: value for key, value in config.items() if key in keys or key not in taken}
        for config, keys in zip(configs, own, strict=True)
    ]


def _recipe_keys(config: Node) -> set[str]:
    given = config["optimizer"]
    kind = OPTIMIZERS.get(given, FirstOrder) if isinstance(given, str) else FirstOrder
    return {*(it.name for it in fields(kind)), *model_options(config.get("model"))}


def _recipe(axis: str, tolerance: Any, config: Node) -> tuple[Recipe, Grid]:
    options = dict(config)
    optimizer, *axes = (options.pop(key) for key in ("optimizer", axis, "activation", "seed"))
    others = (*BUDGETS | DEFAULT_AXES, "tolerance", "calls", "lanes", *PROBLEM_OPTIONS)
    recipe = replace(Recipe.from_options(optimizer, tolerance, options, others), axis=axis)
    return recipe, recipe.grid(*axes)


def _problems(target: Any, y: Any, options: Node, memory: FolderMemory) -> list[Problem]:
    """A list is of targets, unless it is a table's inputs."""
    options = {key: value for key, value in options.items() if value is not None}
    is_list = isinstance(target, list | tuple) and (y is None or "x" in options)
    targets = target if is_list and not all(isinstance(it, Real) for it in target) else [target]
    for key in options.keys() & {"name", "calls"} if len(targets) > 1 else ():
        raise UatError(f"{key}= is that of one target: sweep each by itself.")

    def keys_of(config: Node) -> set[str]:
        is_sampled = is_function(config["target"], config)
        return {*FUNCTION_OPTIONS} if is_sampled else {*TABLE_OPTIONS, "y"}

    each = combinations(options, _WHOLE)
    configs = [{"target": it, "y": y} | config for it in targets for config in each]
    return [problem_from_python(memory=memory, **it) for it in _shared_out(configs, keys_of)]


def polish(
    network: Network, target: Any, y: Any = None, *, device: str = DEFAULT_DEVICE, **options: Any
) -> Network:
    """Go on fitting a network that was made elsewhere, with the solvers of `best`.

    The result is never worse: on validation data, or in a function's max error. Nothing is stored.

    Args:
        network: Any MLP. It keeps its logarithms.
        target: As for `sweep`. A function's domain and region are by default the network's.
        y: As for `sweep`.
        device: auto, cpu or gpu.
        **options: `objective`, `dtype`, and those of `sweep` for a function or a table.
    """
    from uat.engine.train import scheduled
    from uat.search.finish import polish as search

    known = ("objective", "dtype", *PROBLEM_OPTIONS)
    for name in options.keys() - known:
        raise UatError(f"{name} is not an option of polish. {suggestion(name, known)}")
    if not isinstance(network, Network):
        raise UatError(f"Only an MLP can be polished, and this is {network}.")
    start_devices(placement := Placement(device))
    hidden = network.sizes[1:-1]
    recipe = Recipe(
        objective=options.pop("objective", Recipe.objective),
        dtype=options.pop("dtype", Recipe.dtype),
        layers=(*hidden[:-1], "width"),
        output_activation=network.output_activation,
    )
    problem = _problem_like(network, target, y, options)
    if options.get("folds"):
        raise UatError("folds is not an option of polish: a trained network cannot forget a fold.")
    [(recipe, _)] = recipe.split(Grid((network.activation,), (), (), ()))
    job = Job(replace(problem, settings=problem.settings | {FOLDS_KEY: 0}), recipe)
    key = Key(network.activation, 0.0, hidden[-1], 0)
    _check_match(network, job.problem)
    found: list[Any] = [network]
    searches = [search(job, key, network, found)]
    with scheduled(job, [key], placement, lambda *_: searches) as (end, _):
        end.result()
    best, errors = min(
        ((it, job.scorer.errors(it)) for it in found), key=lambda pair: job.scorer.score(*pair)
    )
    names, scales = (problem.input_names, problem.output_names), problem.measure.scales.tolist()
    sheet = Datasheet.of(job.settings, *names, problem.domain, errors)
    return replace(
        Network.of(best),
        datasheet=sheet._replace(time_inputs=problem.time_inputs, error_scales=scales),
    )


def _problem_like(network: Network, target: Any, y: Any, options: dict[str, Any]) -> Problem:
    """By default with the network's logarithms, and the error that it was trained for."""
    x_logs, y_logs = (it.logs if it else () for it in (network.x_scaling, network.y_scaling))
    own = ErrorSettings(ERRORS[network.datasheet.is_relative], bool(x_logs), bool(y_logs))
    defaults = {} if isinstance(target, Problem) else asdict(own)
    names = (sheet := network.datasheet).input_names, sheet.output_names
    if hasattr(target, "columns") and y is None and "x" not in options:
        defaults["x"], y = columns_of(names[0]), list(names[1])
    problem = problem_for_inputs(names[0], sheet.domain, target, y, **defaults | options)
    problem = aligned(problem, *names)
    if (problem.log_inputs, problem.log_outputs) != (x_logs, y_logs):
        raise UatError(
            f"log_x and log_y must name the logarithms that {network} has: counted from 0, those "
            f"of the inputs {list(x_logs)} and of the outputs {list(y_logs)}."
        )
    is_alike = (
        len(sheet.error_scales) == problem.outputs and sheet.is_relative == problem.is_relative
    )
    return problem.with_scale(scale_text(sheet.error_scales)) if is_alike else problem


def prove(
    network: Network,
    formula: str,
    domain: Any = None,
    *,
    dtype: str | None = None,
    error: str | None = None,
    effort: float = 1.0,
    **options: Any,
) -> Proof:
    """Bound an MLP's error against a formula on the whole `domain`, in interval arithmetic.

    The result's `bound` includes the rounding of evaluating the network.

    Args:
        network: An MLP with a built-in activation.
        formula: In the names of the network's inputs.
        domain: As for `sweep`. By default the one that the network was trained on.
        dtype: float64 or float32. By default what it was trained for.
        error: absolute or relative. By default what it was trained for.
        effort: A factor on the work that the proof may take.
        **options: Those of `sweep` for a formula, such as `params`. The network's `region` limits
            any domain, unless you give another, or False for the whole box.
    """
    if not isinstance(network, Network):
        raise UatError(f"No proof can be made, as {network} is not an MLP.")
    sheet, work = network.datasheet, positive("effort", effort) * prover.WORK
    dtype = choice("dtype", dtype or sheet.dtype, ("float32", "float64"))
    is_relative = choice("error", error or ERRORS[sheet.is_relative], ERRORS) == "relative"
    if domain is None and sheet.domain is None:
        raise UatError("This network has no domain of its own: give one, as in domain=(0, 1).")
    options["domain"] = domain
    problem: Any = problem_for_inputs(sheet.input_names, sheet.domain, formula, **options)
    _check_match(network, aligned(problem, sheet.input_names, sheet.output_names))
    if cause := prover.why_unprovable(network, problem.function):
        raise UatError(f"No proof can be made, as {cause}.")
    measure = ErrorMeasure(is_relative, np.ones(problem.outputs))
    return prover.prove(network, problem.function, problem.domain, dtype, measure, work=work)


def _check_match(network: Network, problem: Problem) -> None:
    if (network.inputs, network.sizes[-1]) != (problem.inputs, problem.outputs):
        raise UatError(
            f"{network} does not match the data's {problem.inputs} inputs and "
            f"{problem.outputs} outputs."
        )


def load(
    folder: str | Path,
    *more: str | Path,
    activations: Iterable[Function] = (),
    models: Iterable[Callable[..., Any]] = (),
) -> Results:
    """Open a sweep's folder, or several as one.

    Args:
        folder: The `out` of a sweep or a study.
        *more: Other such folders.
        activations: Any of your own that it used, as a folder holds no code.
        models: The same for models.
    """
    for model in models:
        offer(model)
    for activation in activations:
        register(activation)
    return Results([Path(path).expanduser().absolute() for path in (folder, *more)])
