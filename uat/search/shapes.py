"""The layers' sizes that `best` visits: a ladder of rungs, in blocks."""

import math
from collections.abc import Iterator
from dataclasses import replace

from numpy.random import Generator

from uat.jobs.job import Job
from uat.models.params import Hidden
from uat.search.tuning import TUNING


def ladder() -> Iterator[int]:
    width = 1
    while True:
        yield width
        width = (
            width + 1 if width < TUNING.every_width_up_to else math.ceil(width * TUNING.rung_ratio)
        )


def blocks_through(width: int) -> Iterator[range]:
    """The blocks whose descents pass this width: its own, and lower ones that start above it."""
    low, top = 0, TUNING.least_block
    while low < width:
        if roomy(top) >= width:
            yield range(low + 1, top + 1)
        low, top = top, max(top + TUNING.least_block, int(top * TUNING.block_ratio))


def roomy(top: int) -> int:
    """The width from which a descent starts."""
    return top + 1 + int(TUNING.headroom * math.sqrt(top))


def lagging(job: Job, budget: int) -> int:
    """The budget that this one builds on. The sizes in between are searched side by side."""
    width = job.recipe.width_of(job.shapes.hidden(budget))
    lower = job.recipe.equal_layers(
        max(1, width - int(TUNING.lags[job.recipe.depth > 1] * math.sqrt(width)))
    )
    return min(job.shapes.budget_of(lower), budget - 1)


def is_free(job: Job) -> bool:
    """Whether the model's layers can differ in size."""
    return job.recipe.model.is_masked and job.recipe.model.takes("hidden")


def rungs(job: Job) -> Iterator[int]:
    """Budgets. Where they count the whole network, one is a neuron above the last."""
    recipe = job.recipe
    for width in ladder():
        hidden = recipe.equal_layers(width)
        yield job.shapes.budget_of(hidden)
        if recipe.axis != "width" and is_free(job) and width < TUNING.every_width_up_to:
            for layer in recipe.swept_layers[:0:-1]:
                hidden = with_more(hidden, layer)
                yield job.shapes.budget_of(hidden)


def shallower(job: Job) -> tuple[Job, int] | None:
    """Any job with a layer less that this one builds on, and the least that a layer costs."""
    recipe = job.recipe
    if not recipe.model.is_mlp or recipe.layers or recipe.depth == 1:
        return None
    other = Job(job.problem, replace(recipe, depth=recipe.depth - 1))
    return other, job.shapes.least_budget - other.shapes.least_budget


def with_more(hidden: Hidden, layer: int) -> Hidden:
    return (*hidden[:layer], hidden[layer] + 1, *hidden[layer + 1 :])


def filled(job: Job, hidden: Hidden, budget: int, rng: Generator) -> Hidden:
    """With neurons added to random layers, until the budget holds no more."""
    if not is_free(job) or job.recipe.axis == "width":
        return job.shapes.hidden(budget)
    while True:
        larger = (with_more(hidden, layer) for layer in job.recipe.swept_layers)
        if not (within := [it for it in larger if job.shapes.budget_of(it) <= budget]):
            return hidden
        hidden = within[rng.integers(len(within))]
