"""The two ways in: the command line's config, and the arguments of uat.sweep."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from uat.core.checks import UatError, choice, decimal_comma, suggestion
from uat.core.presets import presets
from uat.problems.decades import gauged, logged_inputs
from uat.problems.functions.axes import Axes
from uat.problems.functions.callables import by_name, on_arrays, required_arguments
from uat.problems.functions.domain import (
    Domain,
    domain_names,
    domain_text,
    parse_domain,
    parse_params,
)
from uat.problems.functions.formula import PARAMS, Formula
from uat.problems.functions.names import input_names
from uat.problems.functions.sampled import sampled_problem
from uat.problems.problem import Problem
from uat.problems.settings import (
    DEFAULT_DOMAIN,
    DEFAULT_TARGET,
    GAUGE_KEYS,
    Gauge,
    Sampled,
    Tabular,
    Target,
)
from uat.problems.tables.arrays import array_columns, frame_columns
from uat.problems.tables.columns import table_problem
from uat.problems.tables.files import file_columns

_FUNCTION_OPTIONS = ("domain", "params", "points", "noise")
_TABLE_OPTIONS = tuple(f.name for f in fields(Tabular) if f.name not in ("name", "y", "seed"))
PROBLEM_OPTIONS = ("name", "dataset", "data_seed", *GAUGE_KEYS, *_FUNCTION_OPTIONS, *_TABLE_OPTIONS)

_PLAIN = Gauge()
_TABLE_PATH = re.compile(r"\.(csv|tsv|txt|dat|xls[xmb]?|ods|parquet|np[yz])$", re.IGNORECASE)


def problem_from_config(
    target: Mapping[str, Any], dataset: Mapping[str, Any], gauge: Gauge = _PLAIN
) -> Problem:
    """A dataset with a `path` is a table, and then the target is not used."""
    target, dataset = _over_preset("target", target), _over_preset("dataset", dataset)
    if "path" in dataset:
        return gauged(_from_file(_checked(Tabular, "dataset", dataset)), gauge)
    nodes = _checked(Target, "target", target), _checked(Sampled, "dataset", dataset)
    return gauged(_from_formula(*nodes, gauge), gauge)


def problem_from_python(target: Any = None, y: Any = None, **options: Any) -> Problem:
    """`target` is a callable, a formula, a preset's name, an array, a DataFrame, a table's path
    or a Problem. `name` labels it in figures, and `dataset` names a preset of that group."""
    options = {key: value for key, value in {"y": y, **options}.items() if value is not None}
    if isinstance(target, Problem):
        _refuse_others(options, (), "a Problem, which is complete")
        return target
    name, preset = options.pop("name", None), options.pop("dataset", None)
    gauge = Gauge(**{key: options.pop(key) for key in GAUGE_KEYS if key in options})
    tables = [key for key, node in presets("dataset").items() if "path" in node]
    if isinstance(target, str) and target in tables and preset is None:
        target, preset = None, target
    node = presets("dataset")[choice("dataset", preset, presets("dataset"))] if preset else {}
    if "data_seed" in options:
        node = {**node, "seed": options.pop("data_seed")}

    is_path = isinstance(target, os.PathLike) or (
        isinstance(target, str) and (_TABLE_PATH.search(target) or "x" in options)
    )
    if target is None:
        is_function = preset not in tables and not options.keys() & {"path", "x"}
    else:
        is_function = not is_path and (callable(target) or isinstance(target, str | int | float))
    if preset and is_function == (preset in tables):
        kind = "a function" if is_function else "a table"
        raise UatError(f"dataset={preset} does not apply to {kind}: leave one of the two out.")
    if is_function:
        _refuse_others(options, _FUNCTION_OPTIONS, "a function")
        given = {key: options.pop(key) for key in options.keys() & {"domain", "params"}}
        problem = _from_function(target, given, Sampled(**node | options), gauge)
    else:
        _refuse_others(options, ("y", *_TABLE_OPTIONS), "a table")
        problem = _from_data(Path(target) if is_path else target, node | options)
    problem = gauged(problem, gauge)
    if name is None:
        return problem
    return replace(problem, settings=problem.settings | {"target": str(name)})


def _over_preset(group: str, node: Mapping[str, Any]) -> dict[str, Any]:
    return {**presets(group).get(node.get("name", ""), {}), **node}


def _checked(kind: Any, group: str, node: Mapping[str, Any]) -> Any:
    known = [field.name for field in fields(kind)]
    for key in node.keys() - known:
        raise UatError(f"{group}.{key} is not a setting of this {group}. {suggestion(key, known)}")
    return kind(**node)


def _refuse_others(options: Mapping[str, Any], allowed: tuple[str, ...], kind: str) -> None:
    others = f" Its options are: {', '.join(allowed)}." if allowed else ""
    for key in options.keys() - allowed:
        raise UatError(f"{key}= does not apply to {kind}: leave it out.{others}")


def _from_function(target: Any, given: dict[str, Any], dataset: Sampled, gauge: Gauge) -> Problem:
    if callable(target):
        return _from_callable(target, given.get("domain"), given.get("params", {}), dataset, gauge)
    text = DEFAULT_TARGET if target is None else str(target)
    # A longer word on its own is a preset's name, unless the domain says otherwise.
    if text.isidentifier() and len(text) > 3 and text not in domain_names(given.get("domain")):
        choice("target", text, presets("target"))
    return _from_formula(
        Target(**presets("target").get(text, {"expr": text}) | given), dataset, gauge
    )


def _from_formula(target: Target, dataset: Sampled, gauge: Gauge) -> Problem:
    named, params = domain_names(target.domain), parse_params(target.params)
    formula = Formula(target.expr, names=named, params=params)
    if formula.has_comma_between_digits:
        raise decimal_comma(target.expr)
    for name in params:
        if name in named or name not in formula.words:
            cause = "is also an input, in target.domain" if name in named else "is not used"
            raise UatError(f"{formula.subject}: {PARAMS}{name} {cause}. Leave it out.")
    domain, notes = _domain(target.domain, formula.inputs, params)
    # A preset's name stands for its formula, and for no other.
    preset = presets("target").get(target.name, {"expr": target.expr})
    label = str(target.name) if preset.get("expr") == target.expr else target.expr
    settings = {"target": label, "target.expr": target.expr} | _settings(domain, named, params)
    subject = formula.subject + "".join(f", with {k}={v:g}," for k, v in params.items())
    names, notes = formula.input_names(len(domain)), formula.notes + notes
    axes = Axes(domain, logged_inputs(gauge, names, domain))
    return sampled_problem(formula, axes, dataset, names, settings, subject, notes)


def _from_callable(
    target: Callable[..., Any], given_domain: Any, given_params: Any, dataset: Sampled, gauge: Gauge
) -> Problem:
    label = getattr(target, "__name__", type(target).__name__).replace("<lambda>", "function")
    subject = f"The target ({label})"
    named, params = domain_names(given_domain), parse_params(given_params)
    target = by_name(partial(target, **params) if params else target, named)
    domain, notes = _domain(given_domain, required_arguments(target) or 1, params)
    settings = {"target": label} | _settings(domain, named, params)
    function, names = on_arrays(target, domain, subject), named or input_names(len(domain))
    axes = Axes(domain, logged_inputs(gauge, names, domain))
    return sampled_problem(function, axes, dataset, names, settings, subject, notes)


def _domain(given: Any, inputs: int, params: dict[str, float]) -> tuple[Domain, tuple[str, ...]]:
    if given is not None:
        return parse_domain(given, inputs, params), ()
    domain = parse_domain(DEFAULT_DOMAIN, inputs)
    return domain, (f"No domain was given, so it is {domain_text(domain)}.",)


def _settings(domain: Domain, named: tuple[str, ...], params: dict[str, float]) -> dict[str, Any]:
    """Formula.from_settings reads these back."""
    constants = {PARAMS + name: value for name, value in params.items()}
    return {"target.domain": domain_text(domain, named), **constants}


def _from_data(data: Any, node: dict[str, Any]) -> Problem:
    if isinstance(data, Path):
        return _from_file(replace(Tabular(**node), path=data))
    if data is None and (node.get("path") or "name" in node):
        return _from_file(Tabular(**node))
    node = {key: value for key, value in node.items() if key != "path"}
    if isinstance(data, pd.DataFrame) and ("x" in node or _is_names(node.get("y"))):
        table = replace(Tabular(**node), name="dataframe")
        return table_problem(frame_columns(data, table), table)
    x, y = node.pop("x", None), node.pop("y", None)
    if y is None or (x is None) == (data is None):
        raise UatError("Give the inputs and the outputs once each, as in uat.sweep(x, y).")
    table = replace(Tabular(**node), name="arrays")
    return table_problem(array_columns(x if data is None else data, y, table), table)


def _is_names(y: Any) -> bool:
    several = isinstance(y, list | tuple | pd.Index)
    return y is None or isinstance(y, str) or (several and all(isinstance(n, str) for n in y))


def _from_file(table: Tabular) -> Problem:
    if table.path is None or table.path == "":
        raise UatError(
            f"dataset={table.name} has no file: give one, as in dataset.path=days.csv "
            "dataset.x=MinTemp dataset.y=MaxTemp."
        )
    table = replace(table, path=Path(str(table.path)).as_posix())
    # A bundled table's name stands for its rows, and for no others.
    if presets("dataset").get(table.name, {}).get("path", table.path) != table.path:
        table = replace(table, name=Tabular.name)
    return table_problem(file_columns(table), table)
