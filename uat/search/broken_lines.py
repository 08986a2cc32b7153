"""For one ReLU layer on one input, the network of least maximum error is a matter of geometry.

The closest broken line of n pieces takes a neuron for each knot and one for the first piece's
slope. That last one is not needed if the others can be turned so as to make up the slope.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from uat.jobs.job import Job
from uat.models.activations import traits
from uat.models.params import Layers, params_of
from uat.proofs.pieces import Line
from uat.proofs.sections import Section
from uat.search.base import Entrant
from uat.search.knots import facing
from uat.solvers.base import CONVERGED, Fit


def has_broken_lines(job: Job, activation: str) -> bool:
    recipe, problem = job.recipe, job.problem
    is_shallow = recipe.model.is_shallow(recipe.depth, (activation,))
    is_curve = job.seeks_worst and problem.inputs == problem.outputs == 1
    return is_shallow and is_curve and traits(activation).is_broken_line


def broken_lines(job: Job, activation: str, width: int) -> list[Entrant]:
    """That of `width` pieces exactly, and that of one more with its slope as near as can be."""
    leak = -float(traits(activation)(-1.0))
    ends = job.x_scaling.apply(np.array(job.problem.domain).T)[:, 0]
    found = (_layers(_closest(job, pieces), width, leak, *ends) for pieces in (width, width + 1))
    return [Entrant("pieces", (width,), Fit(params_of(it), CONVERGED)) for it in found]


@lru_cache(maxsize=8)  # the next width, and every seed, asks again
def _closest(job: Job, pieces: int) -> list[Line]:
    scalings = job.x_scaling, job.y_scaling
    return Section.of_one_input(job.problem, scalings, 0, job.problem.is_relative).closest(pieces)


def _layers(lines: list[Line], width: int, leak: float, low: float, high: float) -> Layers:
    first, bends = lines[0], np.diff([line.slope for line in lines])
    knots = np.array([b.x + (a.at(b.x) - b.y) / (b.slope - a.slope) for a, b in pairwise(lines)])
    signs, outer = facing(bends, first.slope, leak), bends / (1 - leak)
    # Left of its knot, a neuron that faces right has slope `leak`, and one that faces left, -1.
    slopes = np.where(signs > 0, leak, -1.0) * outer
    trend, offset = first.slope - slopes.sum(), first.at(low) - slopes @ (low - knots)
    kernel, bias, weights = np.zeros((3, width))
    kernel[: len(knots)], bias[: len(knots)], weights[: len(knots)] = signs, -signs * knots, outer
    if len(knots) < width:
        kernel[-1], bias[-1], weights[-1] = 1, -low, trend
    else:
        offset += trend * (high - low) / 2
    return [(kernel[None], bias), (weights[:, None], np.array([offset]))]
