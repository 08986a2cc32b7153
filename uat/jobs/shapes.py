"""Budgets, and the hidden layers that they hold."""

from bisect import bisect_right
from dataclasses import replace
from functools import cache

from uat.core.grid import MAX_WIDTH, Grid
from uat.jobs.recipe import Recipe
from uat.models.params import Hidden, Sizes


class Shapes:
    """Of a recipe's networks with so many inputs and outputs."""

    def __init__(self, recipe: Recipe, inputs: int, outputs: int) -> None:
        self._recipe, self._inputs, self._outputs = recipe, inputs, outputs
        self._budget_at = cache(lambda width: self.budget_of(recipe.equal_layers(width)))

    def sizes(self, hidden: Hidden) -> Sizes:
        return (self._inputs, *hidden, self._outputs)

    def parameters(self, hidden: Hidden) -> int:
        """Those that are trained, which is what a fit's cost follows from."""
        return self._recipe.model.count_trained(self.sizes(hidden))

    def budget_of(self, hidden: Hidden) -> int:
        """The least budget that holds these layers."""
        if self._recipe.axis == "width":
            return self._recipe.width_of(hidden)
        if self._recipe.axis == "neurons":
            return sum(hidden)
        return self._recipe.model.count_parameters(self.sizes(hidden))

    @property
    def least_budget(self) -> int:
        return self._budget_at(1)

    def hidden(self, budget: int) -> Hidden:
        """The largest equal layers within a budget, which must be at least `least_budget`."""
        top = 1  # doubled, as a user's module may be slow to build at a far larger width
        while top < MAX_WIDTH and self._budget_at(top) < budget:
            top = min(2 * top, MAX_WIDTH)
        width = bisect_right(range(1, top + 1), budget, key=self._budget_at)
        return self._recipe.equal_layers(width)

    def trimmed(self, grid: Grid) -> Grid:
        """Without the budgets that hold no network."""
        least = self.least_budget
        return replace(grid, budgets=tuple(budget for budget in grid.budgets if budget >= least))
