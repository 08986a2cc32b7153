"""From a function and its domain to a Problem."""

from functools import partial
from typing import Any

import numpy as np

from uat.core.checks import UatError
from uat.problems.domain import Domain
from uat.problems.formulas.balls import overflows
from uat.problems.formulas.formula import Formula
from uat.problems.formulas.trees import ArrayFunction
from uat.problems.poles import find_pole
from uat.problems.problem import Problem, Samples, place_text, stacked
from uat.problems.settings import (
    MAX_MAGNITUDE,
    POINTS_FOR_ONE_INPUT,
    POINTS_FOR_SEVERAL_INPUTS,
    SAMPLING_KEY,
    Sampled,
    check_size,
)


def sampled_problem(
    function: ArrayFunction,
    domain: Domain,
    dataset: Sampled,
    input_names: tuple[str, ...],
    target_settings: dict[str, Any],
    subject: str,
    notes: tuple[str, ...] = (),
) -> Problem:
    """`subject` is what messages call the function."""
    inputs = len(domain)
    points = dataset.points or (POINTS_FOR_ONE_INPUT if inputs == 1 else POINTS_FOR_SEVERAL_INPUTS)
    outputs = function(domain.ends).shape[1]
    check_size(points, inputs + outputs)

    refusal = partial(_refusal, subject, input_names, domain)
    holes: list[np.ndarray] = []

    def sample(x: np.ndarray) -> Samples:
        y = function(x)
        too_large = (np.abs(y) > MAX_MAGNITUDE).any(axis=1)
        undefined = np.isnan(y).any(axis=1)
        if undefined.any():
            if not (isolated := _is_defined_around(function, domain, x[undefined])).all():
                raise refusal(_why_undefined(function, at := x[undefined][~isolated][0]), at)
            holes.append(x[undefined][0])
        if too_large.any():
            raise refusal("is infinite or overflows", x[too_large][0])
        if undefined.all():
            raise refusal("is not defined", x[0])
        return Samples(x[~undefined], y[~undefined])

    where_rng, *noise_rngs = np.random.default_rng(dataset.seed).spawn(3)
    train, val, test = map(sample, domain.sample(points, dataset.spacing, where_rng))
    boundary = sample(x) if len(x := domain.boundary(points)) else test.some(0)
    if holes:
        place = place_text(input_names, holes[0])
        notes += (f"The target is not defined at {place}: such points are left out.",)
    if _looks_like_float32(test.y):
        notes += ("The target's values are float32: relative errors below 1e-7 are out of reach.",)
    train, val = (
        Samples(x, y + dataset.noise * rng.standard_normal(y.shape))
        for (x, y), rng in zip((train, val), noise_rngs, strict=True)
    )
    settings = {
        **target_settings,
        "dataset": dataset.name,
        "dataset.spacing": dataset.spacing,
        "dataset.points": points,
        "dataset.noise": dataset.noise,
        "dataset.seed": dataset.seed,
    }
    if not (dataset.points or dataset.noise):
        settings[SAMPLING_KEY] = "by size"
    names = input_names, output_names(input_names, outputs)
    return Problem(train, val, test, *names, settings, domain, notes, function, boundary=boundary)


def refuse_poles(problem: Problem, subject: str) -> None:
    function, domain = problem.function, problem.domain
    assert function and domain and problem.boundary
    if (pole := find_pole(function, domain, *stacked(problem.test, problem.boundary))) is not None:
        raise _refusal(subject, problem.input_names, domain, "grows without bound", pole)


def _refusal(
    subject: str, names: tuple[str, ...], domain: Domain, fault: str, point: np.ndarray
) -> UatError:
    where = f" where {domain.region.text:.60}" if domain.region else ""
    return UatError(
        f"{subject} {fault} at {place_text(names, point)}, in the domain {domain.text()}{where}. "
        "Choose a domain on which it is real and bounded."
    )


def _why_undefined(function: ArrayFunction, point: np.ndarray) -> str:
    trees = function.trees if isinstance(function, Formula) else []
    if any(overflows(tree, point.tolist()) for tree in trees):
        return "overflows in an intermediate step, and cannot be evaluated"
    return "is not defined"


def _is_defined_around(function: ArrayFunction, domain: Domain, x: np.ndarray) -> np.ndarray:
    """True for a lone hole, such as sin(x)/x has at 0."""
    (low, high), places = domain.box, domain.places(x)
    step = 1e-6 * domain.sides * np.linspace(1, 0.6, len(domain))
    defined = np.ones(len(x), dtype=bool)
    for side in (-step, step):
        in_box = (low <= places + side) & (places + side <= high)
        beside = domain.points(np.where(in_box, places + side, places - side))
        defined &= ~np.isnan(function(beside)).any(axis=1) | ~domain.contains(beside)
    return defined


def _looks_like_float32(y: np.ndarray) -> bool:
    """Every value fits in float32's 24 bits, and some use the last few of them."""
    digits = np.frexp(y)[0]
    return not (digits * 2**24 % 1).any() and bool((digits * 2**20 % 1).any())


def output_names(input_names: tuple[str, ...], outputs: int) -> tuple[str, ...]:
    taken = {name.rstrip("0123456789") for name in input_names}
    letter = next((letter for letter in ("y", "f") if letter not in taken), "output")
    return (letter,) if outputs == 1 else tuple(f"{letter}{i + 1}" for i in range(outputs))
