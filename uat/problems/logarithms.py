"""Relative error and logarithms: where they are refused, and where they are suggested."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uat.core.checks import UatError, suggestion
from uat.problems.domain import Domain
from uat.problems.poles import find_pole
from uat.problems.problem import Problem, Samples, place_text, stacked
from uat.problems.settings import ErrorSettings

_WIDE = 100  # the ratio of largest to smallest from which values span decades
_TAIL = 0.05  # of the samples: a dip towards 0, or a table's few extreme rows, make no decades


def logged_inputs(
    error_settings: ErrorSettings, names: Sequence[str], domain: Domain
) -> tuple[int, ...]:
    """Of a function, which has to know them before it is sampled."""
    return _logged("log_x", error_settings.log_x, names, domain.ends)


def with_error_settings(problem: Problem, error_settings: ErrorSettings) -> Problem:
    names, (x, y) = problem.input_names, _values(problem)
    inputs = _logged("log_x", error_settings.log_x, names, x, _unmeasured(problem))
    outputs = _logged("log_y", error_settings.log_y, problem.output_names, y)
    settings = {
        "error": error_settings.error,
        "log_x": _setting(inputs, names),
        "log_y": _setting(outputs, problem.output_names),
    }
    return replace(
        problem, settings=problem.settings | settings, log_inputs=inputs, log_outputs=outputs
    )


def reviewed(problem: Problem) -> Problem:
    """With its suggestions, if its error settings are allowed. Both search a function for zeros."""
    for output in range(problem.outputs) if problem.is_relative else problem.log_outputs:
        if zero := _zero(problem, output):
            key = "error=relative" if problem.is_relative else "log_y"
            remedy = "remove such rows" if problem.is_table else "choose a domain without zeros"
            raise UatError(
                f"{key} is not defined where the target is zero, and {zero}. "
                f"Leave it out, or {remedy}."
            )
    return replace(problem, notes=(*problem.notes, *_suggestions(problem, _values(problem).x)))


def _values(problem: Problem) -> Samples:
    """All of them, but of a function's inputs just the ends."""
    rows = stacked(problem.train, problem.val, problem.test)
    return rows._replace(x=problem.domain.ends) if problem.domain else rows


def _unmeasured(problem: Problem) -> list[str]:
    """A table's dates, and its inputs of 0 or 1, which stand for categories."""
    is_flag = np.isin(problem.train.x, (0, 1)).all(axis=0) & problem.is_table
    return [*problem.time_inputs, *np.array(problem.input_names)[is_flag]]


def _logged(
    key: str, given: Any, names: Sequence[str], values: np.ndarray, spared: Sequence[str] = ()
) -> tuple[int, ...]:
    chosen = [name for name in names if name not in spared] if given is True else given or ()
    for name in chosen:
        if name not in names:
            kind = "an input" if key == "log_x" else "an output"
            raise UatError(f"{key} names {name}, which is not {kind}. {suggestion(name, names)}")
        if (least := values[:, names.index(name)].min()) <= 0:
            others = [it for it, low in zip(names, values.min(axis=0), strict=True) if low > 0]
            remedy = f"Name only others, as in '{key}=[{others[0]}]'" if others else "Leave it out"
            raise UatError(
                f"{key} takes the logarithm of {name}, which goes down to {least + 0:g}. "
                f"{remedy}, or keep {name} above zero."
            )
    return tuple(index for index, name in enumerate(names) if name in chosen)


def _setting(columns: tuple[int, ...], names: Sequence[str]) -> bool | str:
    """As it would be typed, and the same however it was."""
    if len(columns) in (0, len(names)):
        return bool(columns)
    return f"[{','.join(names[index] for index in columns)}]"


@np.errstate(all="ignore")
def _zero(problem: Problem, output: int) -> str:
    """Where an output reaches zero, in words, or nothing if it does not."""
    name, function = problem.output_names[output], problem.function
    x, y = problem.test if problem.is_noisy else stacked(problem.train, problem.val, problem.test)
    samples, y = y, y[:, [output]]
    at, verb = x[np.abs(y).argmin()], "is zero at"
    if np.abs(y).min() >= np.finfo(float).tiny:
        if not (function and problem.domain):
            return ""
        verb = "reaches zero near"
        # It may touch zero between samples, or change its sign only outside a region.
        if y.min() > 0 or y.max() < 0 or problem.domain.region:
            pole = find_pole(function, problem.domain, x, samples, reciprocal_of=output)
            if pole is None:
                return ""
            at = pole
    return f"{name} {verb} {place_text(problem.input_names, at):.200}"


def _suggestions(problem: Problem, x: np.ndarray) -> Iterator[str]:
    def wide(values: np.ndarray, logs: tuple[int, ...], tail: float) -> list[int]:
        low, high = np.quantile(values, (tail, 1 - tail * problem.is_table), axis=0)
        is_wide = (values.min(axis=0) > 0) & (high / _WIDE >= low)
        return [int(index) for index in np.flatnonzero(is_wide) if index not in logs]

    def spans(key: str, columns: list[int], logs: tuple[int, ...], names: Sequence[str]) -> str:
        value = _setting(tuple(sorted([*columns, *logs])), names)
        setting = f"{key}=true" if value is True else f"'{key}={value}'"
        subject = " and ".join(names[index] for index in columns)
        verb = "span" if len(columns) > 1 else "spans"
        return f"{subject} {verb} decades, so {setting} may need far fewer neurons."

    if inputs := wide(x, problem.log_inputs, _TAIL * problem.is_table):
        yield spans("log_x", inputs, problem.log_inputs, problem.input_names)
    y = (problem.train if problem.is_table else problem.test).y
    signs = np.sign(y[0])
    outputs = [it for it in wide(y * signs, problem.log_outputs, _TAIL) if not _zero(problem, it)]
    if positive := [it for it in outputs if signs[it] > 0]:
        yield spans("log_y", positive, problem.log_outputs, problem.output_names)
    if outputs and not problem.is_relative:
        name = problem.output_names[outputs[0]]
        yield f"For accuracy where {name} is small too, set error=relative."
