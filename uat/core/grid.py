"""The batched axes: every combination of budget, activation, seed and learning rate."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, NamedTuple

from uat.core.checks import MAX_SEED, UatError, positive, whole

MAX_WIDTH = 100_000
MAX_NETWORKS = 1_000_000
DEFAULT_AXES: dict[str, Any] = {"width": "1..30", "activation": "tanh", "seed": 0}
# What a budget may count, with its limit: each swept layer, or the whole network.
BUDGETS = {"width": MAX_WIDTH, "neurons": MAX_WIDTH, "parameters": 100 * MAX_WIDTH}

INCLUSIVE_RANGE = re.compile(r"\s*(-?\d{1,18})\s*\.\.\s*(-?\d{1,18})\s*")


class Key(NamedTuple):
    """One network of a grid. `lr` is 0 for an optimizer that has no learning rate."""

    activation: str
    lr: float
    budget: int  # in the unit of its job's axis
    seed: int


@dataclass(frozen=True)
class Grid:
    """With a `tolerance`, each curve ends at the first budget that meets it."""

    activations: tuple[str, ...]
    lrs: tuple[float, ...]
    budgets: tuple[int, ...]
    seeds: tuple[int, ...]
    tolerance: float | None = None

    @classmethod
    def parse(
        cls,
        budget: Any,
        activation: Any,
        seed: Any,
        lr: Any = None,
        tolerance: Any = None,
        register: Callable[[Any], str] = str,
        axis: str = "width",
    ) -> "Grid":
        """Each axis is a value, "a..b" (inclusive), or any iterable of these.

        `register` checks an activation, and gives its key. `axis` is what the budget counts.
        """
        lrs = (0.0,)
        if lr is not None:
            lrs = _axis("optimizer.lr", lr, lambda rate: positive("optimizer.lr", rate))
        grid = cls(
            _axis("activation", activation, register),
            lrs,
            tuple(sorted(_axis(axis, budget, lambda n: whole(axis, n, 1, BUDGETS[axis])))),
            tuple(sorted(_axis("seed", seed, lambda n: whole("seed", n, 0, MAX_SEED)))),
            None if tolerance is None else positive("tolerance", tolerance),
        )
        if len(grid) > MAX_NETWORKS:
            raise UatError(
                f"This grid has {len(grid):,} networks, and the limit is {MAX_NETWORKS:,} a sweep. "
                "Ask for fewer sizes, seeds, activations or learning rates."
            )
        return grid

    def __len__(self) -> int:
        return math.prod(map(len, (self.activations, self.lrs, self.budgets, self.seeds)))

    def __iter__(self) -> Iterator[Key]:
        return map(Key._make, product(self.activations, self.lrs, self.budgets, self.seeds))


def given_budget(keys: Mapping[str, Any]) -> tuple[str, Any]:
    """Which of BUDGETS is set, and to what."""
    given = [axis for axis in BUDGETS if keys.get(axis) is not None]
    if len(given) > 1:
        raise UatError(f"{' and '.join(given)} each set the networks' size: give only one.")
    return (given[0], keys[given[0]]) if given else ("width", DEFAULT_AXES["width"])


def combinations(options: Mapping[str, Any], unswept: Collection[str] = ()) -> list[dict[str, Any]]:
    """One for each choice among the values of Python's keywords, and among those of a dict's."""

    def values(key: str, given: Any) -> Sequence[Any]:
        if key in unswept:
            return [given]
        if isinstance(given, Mapping):
            return combinations(given)
        is_range = isinstance(given, str) and INCLUSIVE_RANGE.fullmatch(given)
        return values_of(key, given) if is_range or is_several(given) else [given]

    each = (values(key, given) for key, given in options.items())
    return [dict(zip(options, chosen, strict=True)) for chosen in product(*each)]


def is_several(given: Any) -> bool:
    """An Optax transformation is a named tuple, and one thing."""
    is_single = isinstance(given, str) or hasattr(given, "_fields")
    return isinstance(given, Iterable) and getattr(given, "ndim", None) != 0 and not is_single


def empty_axis(key: str, given: Any) -> UatError:
    return UatError(
        f"{key}={given} is empty. range(a,b) stops before b, and a..b includes b; "
        "in both, a comes first."
    )


def _axis(key: str, given: Any, check: Callable[[Any], Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(map(check, values_of(key, given))))


def values_of(key: str, given: Any) -> list[Any]:
    values = list(islice(_flatten(given), MAX_NETWORKS + 1))
    if len(values) > MAX_NETWORKS:
        raise UatError(
            f"{key}={given!s:.60} has too many values: the limit is {MAX_NETWORKS:,} networks "
            f"a sweep, of width {MAX_WIDTH:,} at most. Ask for fewer."
        )
    if not values:
        raise empty_axis(key, given)
    return values


def _flatten(given: Any) -> Iterator[Any]:
    if isinstance(given, str):
        ends = INCLUSIVE_RANGE.fullmatch(given)
        yield from range(int(ends[1]), int(ends[2]) + 1) if ends else [given]
    elif isinstance(given, range):
        yield from given
    elif is_several(given):
        for item in given:
            yield from _flatten(item)
    else:
        yield given
