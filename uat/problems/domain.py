"""Where a function is fitted: a box, its logarithmic axes and its region."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice, product
from numbers import Real
from typing import Any

import numpy as np
from jaxtyping import Float

from uat.core.checks import UatError
from uat.problems.formulas.formula import PARAMS, Formula, params_of, region_of
from uat.problems.formulas.ranges import halved
from uat.problems.formulas.region import Region
from uat.problems.formulas.spelling import Names, checked_names
from uat.problems.formulas.trees import ArrayFunction, Points
from uat.problems.settings import MAX_COLUMNS, MAX_MAGNITUDE, POINTS_FOR_SEVERAL_INPUTS, REGION_KEY

_NARROWEST = 1e-9  # of the ends' size: any narrower, and float64 cannot tell the samples apart
# 10,001 gaps are 73 × 137: inside the domain, this grid misses the usual training grids.
_TEST_POINTS_FOR_ONE_INPUT = 10_002
_TEST_POINTS_FOR_SEVERAL_INPUTS = 16_384
_MOST_CORNERS = 256

_BLOCK = 1 << 14  # points that are drawn at once, to keep those in a region
_ANCHORS, _SPARSEST = 256, 4096  # a region must hold so many points, at one in so many of the box
_EDGE_POINTS = 128  # for each comparison, times up to four inputs
_EDGE_CELLS = 4096  # the most that are halved in search of an edge
_HALVINGS = 60  # they take a side of the box to less than float64 resolves
_OFF_CENTRE = 0.4813  # as the middle may be the one point that x != 0 leaves out
_STEPS_BACK = np.array([0, *2.0 ** np.arange(-50, -29, 4)])  # of a side, from a rounded edge


def on_columns(function: str, values: Any, columns: tuple[int, ...]) -> Any:
    """`function` is log or exp, and `values` an array of NumPy or of JAX."""
    if not columns:
        return values
    xp, each = values.__array_namespace__(), (values[..., i] for i in range(values.shape[-1]))
    mapped = [getattr(xp, function)(it) if i in columns else it for i, it in enumerate(each)]
    return xp.stack(mapped, axis=-1)


class Domain(tuple[tuple[float, float], ...]):
    """It iterates, indexes and compares as its pairs of ends.

    A *point* is in the user's units. Its *place* has the logarithms of some coordinates, and it is
    in places that a domain is sampled and searched evenly.

    Args:
        pairs: The low and the high end of each input.
        logs: The positions of the inputs whose axes are logarithmic.
        region: The part of the box that counts, or None for all of it.
    """

    logs: tuple[int, ...]
    region: Region | None

    def __new__(
        cls, pairs: Iterable[Any], logs: tuple[int, ...] = (), region: Region | None = None
    ) -> "Domain":
        self = super().__new__(cls, map(tuple, pairs))
        self.logs, self.region = logs, region
        return self

    @classmethod
    def of(cls, given: Iterable[Any], logs: tuple[int, ...]) -> "Domain":
        """Bare pairs or a domain, on these axes."""
        if isinstance(given, cls) and given.logs == logs:
            return given
        return cls(given, logs, getattr(given, "region", None))

    @classmethod
    def from_settings(cls, pairs: Any, settings: Mapping[str, Any], names: Names) -> "Domain":
        logged = settings.get("log_x") or ""  # True, or names in brackets
        logs = (i for i, it in enumerate(names) if logged is True or it in logged[1:-1].split(","))
        return cls(
            pairs, tuple(logs), region_of(settings.get(REGION_KEY), names, params_of(settings))
        )

    def text(self, names: Names = ()) -> str:
        """The box as it would be typed, with every digit."""
        pairs = [f"[{','.join(repr(end).removesuffix('.0') for end in pair)}]" for pair in self]
        if names:
            return f"{{{','.join(map(':'.join, zip(names, pairs, strict=True)))}}}"
        return pairs[0] if len(pairs) == 1 else f"[{','.join(pairs)}]"

    @cached_property
    def ends(self) -> Float[np.ndarray, "2 inputs"]:
        """The lowest and the highest corner."""
        return np.array(self, float).T

    @cached_property
    def box(self) -> Float[np.ndarray, "2 inputs"]:
        """The places of those."""
        return self.places(self.ends)

    @cached_property
    def sides(self) -> Float[np.ndarray, " inputs"]:
        return self.box[1] - self.box[0]

    @cached_property
    def share_of_box(self) -> float:
        """Of its volume, in places. A region's is an estimate."""
        if not self.region:
            return 1.0
        return float(
            self.contains(
                Domain(self, self.logs).sobol(4 * _BLOCK, np.random.default_rng(0))
            ).mean()
        )

    def places(self, points: np.ndarray) -> np.ndarray:
        return on_columns("log", points, self.logs)

    def points(self, places: np.ndarray) -> np.ndarray:
        """The ends are met exactly, which exp(log(end)) need not do."""
        if not self.logs:
            return places
        (low, high), (first, last) = self.ends, self.box
        inside = on_columns("exp", places, self.logs).clip(low, high)
        return np.where(places <= first, low, np.where(places >= last, high, inside))

    def of_places(self, function: ArrayFunction) -> ArrayFunction:
        return lambda places: function(self.points(places))

    def shares(self, points: np.ndarray) -> np.ndarray:
        """How far along each side of the box they lie, from 0 to 1."""
        return (self.places(points) - self.box[0]) / self.sides

    def contains(self, points: np.ndarray) -> np.ndarray:
        """For points along the last axis. One within rounding of a region's edge is outside."""
        x = np.asarray(points, float).reshape(-1, len(self))
        found = ((self.ends[0] <= x) & (x <= self.ends[1])).all(axis=1)
        found &= self.region.contains(x) if self.region else True
        return found.reshape(np.shape(points)[:-1])

    def covers(self, low: Points, high: Points) -> np.ndarray:
        """Which cells of the box lie inside: for certain, if they are tiny."""
        if not self.region:
            return np.ones(len(low), bool)
        return self.region.covers(low, high) & self.region.holds(low) & self.region.holds(high)

    def meets(self, low: Points, high: Points) -> np.ndarray:
        """Which cells of the box may hold a point of it."""
        return self.region.meets(low, high) if self.region else np.ones(len(low), bool)

    def clip(self, places: np.ndarray) -> np.ndarray:
        """Any that lie outside move onto a face, or onto the region's edge nearby."""
        places = np.clip(places, *self.box)
        if self.region and (is_outside := ~self.contains(self.points(places))).any():
            places[is_outside] = self._onto_edge(places[is_outside], self._anchors)
        return places

    def moved_inside(self, points: Points) -> Points:
        """The same for points."""
        moved = self.points(self.clip(self.places(points)))
        return np.where(self.contains(points)[:, None], points, moved)

    def sample(
        self, count: int, spacing: str, rng: np.random.Generator
    ) -> tuple[Points, Points, Points]:
        """Training, validation and test points. With one input, each set is sorted."""
        train_rng, val_rng = rng.spawn(2)
        if len(self) > 1:
            train = (self.random if spacing == "random" else self.sobol)(count, train_rng)
            tested = max(_TEST_POINTS_FOR_SEVERAL_INPUTS, 2 * count)
            test = self.sobol(tested, np.random.default_rng(0))  # the same for every seed
            return train, self.sobol(2 * count, val_rng), test
        unit = np.sort(train_rng.random(count)) if spacing == "random" else np.linspace(0, 1, count)
        even = self.along(np.linspace(0, 1, max(_TEST_POINTS_FOR_ONE_INPUT, 4 * count + 2)))
        test = np.union1d(even, self._origin())[:, None]
        return self.along(unit), self.along(_between(unit, val_rng)), test

    def random(self, count: int, rng: np.random.Generator) -> Points:
        return self._drawn(lambda size: rng.random((size, len(self))), count)

    def along(self, shares: np.ndarray) -> Points:
        """With one input, the points at these shares of its length, which leaves out any gaps."""
        if not self.region:
            return self.points(from_unit_cube(shares[:, None], self.box))
        low, high = self.intervals.T
        ends = np.cumsum(high - low)
        rows = np.searchsorted(ends, lengths := shares * ends[-1])
        places = np.clip(high[rows] - (ends[rows] - lengths), low[rows], high[rows])
        return self.points(self.clip(places[:, None]))

    @cached_property
    def intervals(self) -> Float[np.ndarray, "intervals 2"]:
        """With one input, the places between which it lies, in order."""
        cuts = np.union1d(self.box, self._edge)
        is_inside = np.pad(self.lengths(cuts[:, None]) > 0, 1)
        return cuts[is_inside[1:] != is_inside[:-1]].reshape(-1, 2)

    def lengths(self, places: Points) -> np.ndarray:
        """With one input, from each of these rising places to the next: 0 across a gap."""
        steps = np.diff(places, axis=0)
        return steps[:, 0] * self.contains(self.points(places[:-1] + _OFF_CENTRE * steps))

    def boundary(self, training_points: int = 0) -> Points:
        """Corners, faces and the region's edge, where errors peak, and the origin. They have no
        volume, so they serve the max error and never an RMSE."""
        if (inputs := len(self)) == 1:  # the samples hold the box's ends and the origin
            return self.points(np.intersect1d(self.intervals, self._edge)[:, None])
        rng, count = np.random.default_rng(1), 2 * max(training_points, POINTS_FOR_SEVERAL_INPUTS)
        # Points within half a spacing of a face move onto it, as on a regular grid.
        margin = min(0.5 * count ** (-1 / inputs), 0.1 / inputs)
        unit = np.clip(_sobol(inputs, rng)(count) * (1 + 2 * margin) - margin, 0, 1)
        if 2**inputs <= _MOST_CORNERS:
            corners = np.array(list(product((0, 1), repeat=inputs)))
        else:
            corners = rng.integers(0, 2, (_MOST_CORNERS, inputs))
        on_faces = np.vstack([corners, unit[np.isin(unit, (0, 1)).any(axis=1)]])
        x = self.points(np.vstack([from_unit_cube(on_faces, self.box), self._edge]))
        return np.vstack([self._origin(), x[self.contains(x)]])

    def rim(self, count: int) -> Points:
        """Places on and just inside the faces, edges and corners, of which samples have few."""
        rng, shape = np.random.default_rng(0), (count, len(self))
        at_face = rng.random(shape) < rng.uniform(0.3, 1, (count, 1))
        depths = np.where(rng.random(shape) < 0.5, 0, 10 ** rng.uniform(-7, -1, shape))
        depths = np.where(at_face, depths, rng.random(shape) / 2)
        unit = np.where(rng.random(shape) < 0.5, depths, 1 - depths)
        return self.clip(from_unit_cube(unit, self.box))

    def _origin(self) -> Points:
        """If it is inside. Kinks and cusps usually are there."""
        x = self.points(
            np.zeros((int((self.box[0] < 0).all() and (self.box[1] > 0).all()), len(self)))
        )
        return x[self.contains(x)]

    def sobol(self, count: int, rng: np.random.Generator) -> Points:
        return self._drawn(_sobol(len(self), rng), count)

    def _drawn(self, draw: Callable[[int], Points], count: int) -> Points:
        """The first so many that lie inside, of a sequence in the unit cube."""
        if not self.region:
            return self.points(from_unit_cube(draw(count), self.box))
        kept: list[Points] = []
        while (found := sum(map(len, kept))) < count:
            if len(kept) * _BLOCK > _SPARSEST * (found + _ANCHORS / 4):
                raise UatError(
                    f"{REGION_KEY}={self.region.text:.60} holds {'almost ' * bool(found)}nowhere "
                    f"in the domain {self.text():.80}. A region must fill at least 1/{_SPARSEST} "
                    "of it: widen the region, or fit target.domain closely around it."
                )
            x = self.points(from_unit_cube(draw(_BLOCK), self.box))
            kept.append(x[self.contains(x)])
        return np.vstack(kept)[:count]

    @cached_property
    def _anchors(self) -> Points:
        """Places all over the region, towards which others are moved into it."""
        places = self.places(self.sobol(_ANCHORS, np.random.default_rng(2)))
        return places[self.contains(self.points(places))]

    def _onto_edge(self, outside: Points, anchors: Points) -> Points:
        """By bisection, on the line from each place to the nearest of the `anchors`."""
        from scipy.spatial import KDTree  # slow to import

        assert self.region
        inside = nearest = anchors[KDTree(anchors / self.sides).query(outside / self.sides)[1]]
        inward = (nearest - outside) / np.abs((nearest - outside) / self.sides).max(axis=1)[:, None]
        for _ in range(_HALVINGS):
            middle = inside / 2 + outside / 2
            holds = self.region.holds(self.points(middle))[:, None]
            inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
        trials = np.vstack([inside + _STEPS_BACK[:, None, None] * inward, nearest[None]])
        return trials[self.contains(self.points(trials)).argmax(axis=0), np.arange(len(inside))]

    @cached_property
    def _edge(self) -> Points:
        """Places on the region's edge. Intervals lead to it, so a tiny hole gets its share."""
        found, rng = [np.zeros((0, len(self)))], np.random.default_rng(3)
        for comparison in self.region.comparisons() if self.region else ():
            near = rng.permutation(np.vstack(list(self._near_edge(comparison, rng))))
            is_inside = self.contains(self.points(near))
            most = _EDGE_POINTS * min(len(self), 4) if len(self) > 1 else None
            if len(outside := near[~is_inside][:most]):
                found.append(self._onto_edge(outside, np.vstack([self._anchors, near[is_inside]])))
        return np.unique(np.vstack(found), axis=0)

    def _near_edge(self, comparison: Region, rng: np.random.Generator) -> Iterator[Points]:
        """A place in each of ever smaller cells, on which the comparison may change."""
        low, high = self.box[:, None]
        for axis in list(range(len(self))) * _HALVINGS:
            low, high = halved(low, high, axis)
            yield low + rng.random(low.shape) * (high - low)
            cells = self.points(low), self.points(high)
            # At the corners too, as it also fails where it is undefined.
            is_certain = comparison.covers(*cells) & np.all(list(map(comparison.holds, cells)), 0)
            is_open = self.meets(*cells) & comparison.meets(*cells) & ~is_certain
            low, high = low[is_open], high[is_open]
            if not 0 < len(low) <= _EDGE_CELLS:
                return


def from_unit_cube(unit: np.ndarray, box: Float[np.ndarray, "2 inputs"]) -> np.ndarray:
    """The ends are met exactly, and so is 0, where a point would only miss it by rounding."""
    low, high = box
    x = np.clip(low * (1 - unit) + high * unit, low, high)
    rounding = 4 * np.finfo(float).eps * np.minimum(-low, high)
    return np.where(np.abs(x) < rounding, 0.0, x)


def _between(train: Float[np.ndarray, " points"], rng: np.random.Generator) -> np.ndarray:
    """A random point in each half of every gap: midpoints would be blind to a wave with the
    grid's own period. Errors peak at the ends, or just inside a singular one, so a few more
    points close in on each."""
    edges = np.unique([0.0, *train, 1.0])
    fractions = (np.arange(2) + rng.random((len(edges) - 1, 2))) / 2
    inner = edges[:-1, None] + np.diff(edges)[:, None] * fractions
    near = np.r_[0, np.geomspace(1 / 16, 3 / 8, 5)]
    return np.sort(np.r_[near * edges[1], inner.ravel(), 1 - near * (1 - edges[-2])])


def _sobol(inputs: int, rng: np.random.Generator) -> Callable[[int], Points]:
    from scipy.stats import qmc  # slow to import

    sequence = qmc.Sobol(inputs, rng=rng)
    return lambda count: sequence.random(1 << (count - 1).bit_length())[:count]


def domain_names(given: Any) -> Names:
    """The inputs that a domain names, if it does."""
    is_named = isinstance(given, Mapping)
    return checked_names("target.domain", list(islice(given, MAX_COLUMNS + 1))) if is_named else ()


def has_pairs(given: Any) -> bool:
    """Whether a domain gives each input its own pair, and so says how many there are."""
    return isinstance(given, Mapping) or any(map(_items, _items(given)))


def parse_params(given: Any) -> dict[str, float]:
    """Whole numbers are ints, so that 1 and 1.0 name one job."""
    if not isinstance(given, Mapping) or len(given) > MAX_COLUMNS:
        raise UatError(
            f"target.params={given!s:.60} is not allowed: give up to {MAX_COLUMNS} constants by "
            "name, as in target.params.k=2 or, from Python, params={'k': 2}."
        )
    params = {}
    for name, value in zip(checked_names("target.params", given), given.values(), strict=True):
        if (number := _number(value, PARAMS + name, {})) is None:
            raise UatError(
                f"{PARAMS}{name}={value!s:.60} is not one finite number. For several, write 1,2,3 "
                "on the command line, or give uat.sweep a list."
            )
        params[name] = int(number) if number.is_integer() and abs(number) < 2**53 else number
    return dict(sorted(params.items()))


def parse_domain(given: Any, inputs: int, params: Mapping[str, float] | None = None) -> Domain:
    """One pair serves all `inputs`. An end is a number or a constant formula, such as 2*pi."""
    subject = f"target.domain={given!s:.80}"
    items = _items(given)
    pairs = [_items(item) for item in items] if has_pairs(given) else [items] * inputs
    if any(len(pair) != 2 for pair in pairs):
        raise UatError(
            f"{subject} is not a domain: give [low,high], or a pair for each input, "
            "as in [[0,1],[-1,1]] or {t:[0,1],r:[-1,1]}."
        )
    if not inputs <= len(pairs) <= MAX_COLUMNS:
        raise UatError(
            f"{subject} does not suit a target of {inputs} input(s): give a pair for each, "
            f"{MAX_COLUMNS} at most."
        )

    def end(given: Any) -> float:
        if (number := _number(given, "the domain's end", params or {})) is None:
            raise UatError(f"{subject} has an end that is not a finite number: give two numbers.")
        return number

    domain = Domain((end(low), end(high)) for low, high in pairs)
    for low, high in domain:
        if low >= high:
            raise UatError(f"{subject} is empty: the low end comes first, and below the high end.")
        if high - low < _NARROWEST * max(abs(low), abs(high)):
            raise UatError(f"{subject} is too narrow for float64: shift the input towards 0.")
    return domain


def parse_region(given: Any, names: Names, params: Mapping[str, float]) -> Region | None:
    """That of another domain is taken over input by input, whatever their names."""
    if isinstance(given, Region):
        own = dict(zip(given.names, names, strict=False))
        given = re.sub(r"(?<![^\W\d])[^\W\d]\w*", lambda it: own.get(it[0], it[0]), given.text)
    return region_of(given, names, params)


def _items(given: Any) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable) or not getattr(given, "ndim", 1):
        return []
    return list(islice(given.values() if isinstance(given, Mapping) else given, MAX_COLUMNS + 1))


def _number(given: Any, key: str, params: Mapping[str, float]) -> float | None:
    if isinstance(given, str):
        formula = Formula(given, key, params=params)
        if not formula.variables and len(formula.outputs) == 1:
            given = formula(np.zeros((1, 1)))
    value: Any = given.item() if getattr(given, "size", 0) == 1 else given
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return float(value) if is_number and abs(value) < MAX_MAGNITUDE else None
