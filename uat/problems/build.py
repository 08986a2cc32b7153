"""The two ways in: the command line's config, and the arguments of uat.sweep."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from uat.core.checks import Node, UatError, choice, decimal_comma, suggestion
from uat.core.presets import presets
from uat.problems.callables import AtPoint, by_name, on_arrays, required_arguments, takes
from uat.problems.costly import Budget, CallLog, costly_problem
from uat.problems.domain import (
    Domain,
    domain_names,
    has_pairs,
    parse_domain,
    parse_params,
    parse_region,
)
from uat.problems.formulas.formula import PARAMS, Formula
from uat.problems.formulas.spelling import Names, input_names
from uat.problems.logarithms import logged_inputs, reviewed, with_error_settings
from uat.problems.own_test import with_own_test
from uat.problems.problem import Problem
from uat.problems.sampled import refuse_poles, sampled_problem
from uat.problems.settings import (
    DEFAULT_DOMAIN,
    DEFAULT_TARGET,
    ERROR_KEYS,
    REGION_KEY,
    ErrorSettings,
    Sampled,
    Tabular,
    Target,
)
from uat.problems.tables.arrays import array_columns, frame_columns
from uat.problems.tables.columns import table_problem
from uat.problems.tables.files import file_columns

_TARGET_OPTIONS = ("domain", "region", "params")
FUNCTION_OPTIONS = (*_TARGET_OPTIONS, "points", "noise")
TABLE_OPTIONS = (*(f.name for f in fields(Tabular) if f.name not in ("name", "y", "seed")), "test")
PROBLEM_OPTIONS = ("name", "dataset", "data_seed", *ERROR_KEYS, *FUNCTION_OPTIONS, *TABLE_OPTIONS)

_PLAIN = ErrorSettings()
_TABLE_PATH = re.compile(
    r"\.(csv|tsv|txt|dat|xls[xmb]?|ods|parquet|feather|json|mat|np[yz]|gz)$", re.IGNORECASE
)


class Memory(Protocol):
    """What a sweep's folder knows of a Python function."""

    def recall(self, problem: Problem) -> Problem | None:
        """A stored problem with the same samples and settings."""

    def log(self, settings: dict[str, Any]) -> CallLog:
        """The calls under a budget, on the domain that these settings describe."""


def problem_from_config(
    target: Mapping[str, Any], dataset: Mapping[str, Any], error_settings: ErrorSettings = _PLAIN
) -> Problem:
    """A dataset with a `path` is a table, and then the target is not used."""
    target, dataset = _over_preset("target", target), _over_preset("dataset", dataset)
    if "path" in dataset:
        if target.get("region") is not None:
            raise UatError(f"{REGION_KEY} does not apply to a table: leave it out, or remove rows.")
        problem = _from_file(_checked(Tabular, "dataset", dataset))
        return reviewed(with_error_settings(problem, error_settings))
    nodes = _checked(Target, "target", target), _checked(Sampled, "dataset", dataset)
    return _from_formula(*nodes, error_settings)


def problem_from_python(
    target: Any = None, y: Any = None, memory: Any = None, **options: Any
) -> Problem:
    """The samples of a function or a table, as `uat.sweep` makes them.

    Args:
        target: A callable, a formula, a preset's name, an array, a DataFrame, a table's path or a
            Problem.
        y: A table's outputs, or their columns' names.
        memory: A folder's `Memory` of a callable. `uat.sweep` gives it, and `calls` needs it.
        **options: The keys of `target` and `dataset` without their group, and `error`, `log_x` and
            `log_y`. `name` labels it in figures, and `dataset` names a preset of that group.
    """
    options = {key: value for key, value in {"y": y, **options}.items() if value is not None}
    if isinstance(target, Problem):
        _refuse_others(options, (), "a ready-made Problem")
        return target
    is_sampled, name = is_function(target, options), options.pop("name", None)
    error_settings = ErrorSettings(
        **{key: options.pop(key) for key in ERROR_KEYS if key in options}
    )
    if memory and callable(target) and "calls" in options:
        allowed = (*_TARGET_OPTIONS, "calls", "folds", "data_seed")
        _refuse_others(options, allowed, "a function with a budget of calls")
        budget = Budget.checked(*map(options.get, ("calls", "folds", "data_seed")))
        problem = _from_callable(target, _given(options), budget, error_settings, memory)
    else:
        problem = _unlimited(target, is_sampled, options, error_settings, memory)
    if name is None:
        return problem
    return replace(problem, settings=problem.settings | {"target": str(name)})


def is_function(target: Any, options: Mapping[str, Any]) -> bool:
    """And not a table."""
    if target is None:
        is_table = options.get("dataset") in _tables() or options.keys() & {"path", "x"}
        return not is_table
    if isinstance(target, str):
        return not (target in _tables() or _TABLE_PATH.search(target) or "x" in options)
    return callable(target) or isinstance(target, int | float)


def _tables() -> list[str]:
    return [key for key, node in presets("dataset").items() if "path" in node]


def _unlimited(
    target: Any, is_sampled: bool, options: Node, errors: ErrorSettings, memory: Memory | None
) -> Problem:
    preset = options.pop("dataset", None)
    if isinstance(target, str) and target in _tables() and preset is None:
        target, preset = None, target
    node = presets("dataset")[choice("dataset", preset, presets("dataset"))] if preset else {}
    if "data_seed" in options:
        node = {**node, "seed": options.pop("data_seed")}
    if preset and is_sampled == (preset in _tables()):
        kind = "a function" if is_sampled else "a table"
        raise UatError(f"dataset={preset} does not apply to {kind}: leave one of the two out.")
    if "calls" in options:
        raise UatError("calls= is the budget of a Python function in uat.sweep: leave it out.")
    if is_sampled:
        _refuse_others(options, FUNCTION_OPTIONS, "a function")
        given = _given(options)
        if callable(target):
            return _from_callable(target, given, Sampled(**node | options), errors, memory)
        return _from_text(target, given, Sampled(**node | options), errors)
    _refuse_others(options, ("y", *TABLE_OPTIONS), "a table")
    data = Path(target) if isinstance(target, str | os.PathLike) else target
    if (test := options.pop("test", None)) is None:
        problem = _from_data(data, node | options)
    elif "test_fraction" in options:
        raise UatError("test= and test_fraction each say which the test rows are: give only one.")
    else:
        node = node | options | {"test_fraction": 0}
        problem = with_own_test(_from_data(data, dict(node)), test, node)
    return reviewed(with_error_settings(problem, errors))


def _given(options: Node) -> Node:
    """The keys of `target`, which are taken out. A problem's domain brings its region."""
    given = {key: options.pop(key) for key in options.keys() & _TARGET_OPTIONS}
    region = given.pop("region", getattr(given.get("domain"), "region", None))
    return given if region is None or region is False else given | {"region": region}


def problem_for_inputs(
    names: Sequence[str], own_domain: Domain | None, target: Any, y: Any = None, **options: Any
) -> Problem:
    """For a network that knows its inputs' `names`, and may know their domain. A function that
    uses those names gets the inputs by name, and one that uses none of them by position.
    The network's region limits any other box too, unless `region` is given, or is False."""
    if target is None or not is_function(target, options):
        return problem_from_python(target, y, **options)
    given: Any = own_domain if options.get("domain") is None else options["domain"]
    limited = next((it for it in (given, own_domain) if getattr(it, "region", None)), None)
    if limited and options.get("region") is None:
        options["region"] = limited.region
    logs = limited.logs if limited else ()
    params, named = parse_params(options.get("params") or {}), domain_names(given)
    if named and set(named) == set(names):
        given = {name: list(given.values())[named.index(name)] for name in names}
    elif names and not named and (given is not None or target not in list(presets("target"))):
        with suppress(UatError):  # they are not the function's names
            pairs = parse_domain(DEFAULT_DOMAIN if given is None else given, len(names), params)
            if isinstance(target, str):
                text = presets("target").get(target, {"expr": target})["expr"]
                Formula(str(text), names=names, params=params)
            if len(pairs) == len(domain_names(dict.fromkeys(names))):
                given = dict(zip(names, pairs, strict=True))
    if limited and logs and (len(logs) == len(limited) or isinstance(given, Mapping)):
        # On even axes the region may be too small to sample.
        options.setdefault("log_x", len(logs) == len(limited) or [list(given)[i] for i in logs])
    problem = problem_from_python(target, y, **options | {"domain": given})
    if any(name in names and names.index(name) != i for i, name in enumerate(problem.input_names)):
        raise UatError(
            f"The network's inputs are {', '.join(names):.200}, and the target's are "
            f"{', '.join(problem.input_names):.200}. Write it in the network's names."
        )
    return problem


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


def _from_text(
    target: Any, given: Node, dataset: Sampled, error_settings: ErrorSettings
) -> Problem:
    text = DEFAULT_TARGET if target is None else str(target)
    # A longer word on its own is a preset's name, unless the domain says otherwise.
    if text.isidentifier() and len(text) > 3 and text not in domain_names(given.get("domain")):
        choice("target", text, presets("target"))
    return _from_formula(
        Target(**presets("target").get(text, {"expr": text}) | given), dataset, error_settings
    )


def _from_formula(target: Target, dataset: Sampled, error_settings: ErrorSettings) -> Problem:
    named, params = domain_names(target.domain), parse_params(target.params)
    formula = Formula(target.expr, names=named, params=params)
    if formula.has_comma_between_digits:
        raise decimal_comma(target.expr)
    for name in params:
        if name in named or name not in formula.words | _region_words(target):
            cause = "is also an input, in target.domain" if name in named else "is not used"
            raise UatError(f"{formula.subject}: {PARAMS}{name} {cause}. Leave it out.")
    if not has_pairs(target.domain) or formula.inputs == 1:
        formula.refuse_lost_power()
    box = _box(target, formula.inputs, params)
    names = formula.input_names(len(box))
    domain, settings, notes = _domain(target, box, names, params, error_settings)
    # A preset's name stands for its formula, and for no other.
    preset = presets("target").get(target.name, {"expr": target.expr})
    label = str(target.name) if preset.get("expr") == target.expr else target.expr
    settings = {"target": label, "target.expr": target.expr} | settings
    subject = formula.subject + "".join(f", with {k}={v:g}," for k, v in params.items())
    is_relative = error_settings.error == "relative" or bool(error_settings.log_y)
    formula = formula.on(domain, domain.region, is_relative)
    notes = formula.notes + notes
    problem = sampled_problem(formula, domain, dataset, names, settings, subject, notes)
    refuse_poles(problem, subject)
    return reviewed(with_error_settings(problem, error_settings))


def _from_callable(
    function: Callable[..., Any],
    given: Node,
    dataset: Sampled | Budget,
    error_settings: ErrorSettings,
    memory: Memory | None,
) -> Problem:
    label = getattr(function, "__name__", type(function).__name__).replace("<lambda>", "function")
    subject, target = f"The target ({label})", Target(expr="", **given)
    named, params = domain_names(target.domain), parse_params(target.params)
    own = {k: v for k, v in params.items() if k not in _region_words(target) or takes(function, k)}
    function = by_name(partial(function, **own) if own else function, named)
    box = _box(target, required_arguments(function) or 1, params)
    names = named or input_names(len(box))
    domain, settings, notes = _domain(target, box, names, params, error_settings)
    labelled = {"target": label} | settings
    if isinstance(dataset, Budget):
        assert memory
        at_point, seed = AtPoint(function, len(box), subject), dataset.table.seed
        log = memory.log(settings | ({"dataset.seed": seed} if seed else {}))
        problem = costly_problem(at_point, domain, dataset, log, names, labelled, notes)
        return reviewed(with_error_settings(problem, error_settings))
    function = on_arrays(function, domain, subject)
    problem = sampled_problem(function, domain, dataset, names, labelled, subject, notes)
    if memory and (known := memory.recall(kept := with_error_settings(problem, error_settings))):
        return replace(kept, notes=known.notes, stored_landmarks=known.landmarks)
    refuse_poles(problem, subject)
    return reviewed(with_error_settings(problem, error_settings))


def _region_words(target: Target) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", target.region if isinstance(target.region, str) else ""))


def _box(target: Target, inputs: int, params: dict[str, float]) -> Domain:
    return parse_domain(DEFAULT_DOMAIN if target.domain is None else target.domain, inputs, params)


def _domain(
    target: Target, box: Domain, names: Names, params: dict[str, float], errors: ErrorSettings
) -> tuple[Domain, dict[str, Any], tuple[str, ...]]:
    """With the settings that Formula.from_settings reads back, and any note."""
    region = parse_region(target.region, names, params)
    settings: dict[str, Any] = {"target.domain": box.text(domain_names(target.domain))}
    if region:  # as it was typed, so that a family over one of its constants shares it
        settings[REGION_KEY] = (
            target.region if _region_words(target) & params.keys() else region.text
        )
    settings |= {PARAMS + name: value for name, value in params.items()}
    notes = (f"No domain was given, so it is {box.text()}.",) * (target.domain is None)
    return Domain(box, logged_inputs(errors, names, box), region), settings, notes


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
