"""From a function and its domain to a Problem."""

from functools import partial
from typing import Any

import numpy as np

from uat.core.checks import UatError
from uat.problems.functions.axes import Axes
from uat.problems.functions.callables import ArrayFunction
from uat.problems.functions.domain import Domain, domain_text
from uat.problems.functions.poles import find_pole
from uat.problems.functions.sampling import sample_points
from uat.problems.problem import Problem, Samples, place_text
from uat.problems.settings import (
    MAX_MAGNITUDE,
    POINTS_FOR_ONE_INPUT,
    POINTS_FOR_SEVERAL_INPUTS,
    Sampled,
    check_size,
)


def sampled_problem(
    function: ArrayFunction,
    axes: Axes,
    dataset: Sampled,
    input_names: tuple[str, ...],
    target_settings: dict[str, Any],
    subject: str,
    notes: tuple[str, ...] = (),
) -> Problem:
    """`subject` is what messages call the function."""
    domain, inputs, at_places = axes.domain, len(axes.domain), axes.of_places(function)
    points = dataset.points or (POINTS_FOR_ONE_INPUT if inputs == 1 else POINTS_FOR_SEVERAL_INPUTS)
    outputs = function(np.array(domain).T).shape[1]
    check_size(points, inputs + outputs)

    place = partial(place_text, input_names)

    def refusal(fault: str, point: np.ndarray) -> UatError:
        return UatError(
            f"{subject} {fault} at {place(point)}, in the domain {domain_text(domain)}. "
            "Choose a domain on which it is real and bounded."
        )

    holes: list[np.ndarray] = []

    def sample(places: np.ndarray) -> Samples:
        x = axes.points(places)
        y = function(x)
        too_large = (np.abs(y) > MAX_MAGNITUDE).any(axis=1)
        undefined = np.isnan(y).any(axis=1)
        if undefined.any():
            if not (isolated := _is_defined_around(at_places, axes.box, places[undefined])).all():
                raise refusal("is not defined", x[undefined][~isolated][0])
            holes.append(x[undefined][0])
        if too_large.any():
            raise refusal("is infinite or overflows", x[too_large][0])
        if undefined.all():
            raise refusal("is not defined", x[0])
        return Samples(x[~undefined], y[~undefined])

    where_rng, *noise_rngs = np.random.default_rng(dataset.seed).spawn(3)
    train, val, test = map(sample, sample_points(axes.box, points, dataset.spacing, where_rng))
    if (pole := find_pole(at_places, axes.box, axes.places(test.x), test.y)) is not None:
        raise refusal("grows without bound", axes.points(pole))
    if holes:
        notes += (f"The target is not defined at {place(holes[0])}: such points are left out.",)
    if _looks_like_float32(test.y):
        notes += ("The target's values are float32: errors below 1e-7 of them are out of reach.",)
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
    output_names = _output_names(input_names, outputs)
    return Problem(train, val, test, input_names, output_names, settings, domain, notes, function)


def _is_defined_around(function: ArrayFunction, domain: Domain, x: np.ndarray) -> np.ndarray:
    """True for a lone hole, such as sin(x)/x has at 0."""
    low, high = np.array(domain).T
    step = 1e-6 * (high - low) * np.linspace(1, 0.6, len(domain))
    defined = np.ones(len(x), dtype=bool)
    for side in (-step, step):
        inside = (low <= x + side) & (x + side <= high)
        defined &= ~np.isnan(function(np.where(inside, x + side, x - side))).any(axis=1)
    return defined


def _looks_like_float32(y: np.ndarray) -> bool:
    """Every value fits in float32's 24 bits, and some use the last few of them."""
    digits = np.frexp(y)[0]
    return not (digits * 2**24 % 1).any() and bool((digits * 2**20 % 1).any())


def _output_names(input_names: tuple[str, ...], outputs: int) -> tuple[str, ...]:
    taken = {name.rstrip("0123456789") for name in input_names}
    letter = next((letter for letter in ("y", "f") if letter not in taken), "output")
    return (letter,) if outputs == 1 else tuple(f"{letter}{i + 1}" for i in range(outputs))
