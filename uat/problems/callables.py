"""Any Python function as a map from (points, inputs) to (points, outputs) in float64."""

import inspect
import sys
import threading
import timeit
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from uat.core.backends import host_jax
from uat.core.checks import UatError, duration
from uat.problems.domain import Domain
from uat.problems.formulas.region import Region, restricted
from uat.problems.formulas.trees import ArrayFunction
from uat.problems.settings import MAX_COLUMNS

# More points than there can be inputs or outputs, so that no axis passes for another.
_PROBES = MAX_COLUMNS + 3
_MORE_INPUTS = 16  # are tried on a function that fails, to say why it does
_WRONG_CALL = (TypeError, LookupError, ValueError, AttributeError, AssertionError)

_USUAL_CALLS, _MOST_CALLS = 200_000, 1_000_000  # of a sweep, roughly: for each input, and in all
_LONG = 120  # seconds: about what the training takes
_TIMEABLE = 0.02  # seconds: a shorter time may be chance


def required_arguments(function: Callable[..., Any]) -> int | None:
    """None if the function does not say."""
    if isinstance(function, np.ufunc):
        return function.nin
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    positional = (p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)
    return sum(p.default is p.empty for p in positional) or None


def takes(function: Callable[..., Any], name: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{name: None})
    except (TypeError, ValueError):
        return False
    return True


def by_name(function: Callable[..., Any], names: tuple[str, ...]) -> Callable[..., Any]:
    """If `names` are those of its arguments, it gets each by name, whatever their order."""
    try:
        signature = inspect.signature(function)
        signature.bind(**dict.fromkeys(names))
    except (TypeError, ValueError):
        return function
    if len(names) < 2 or not signature.parameters.keys() >= set(names):
        return function
    return lambda *inputs: function(**dict(zip(names, inputs, strict=True)))


def on_arrays(function: Callable[..., Any], domain: Domain, subject: str) -> ArrayFunction:
    """Find how `function` wants to be called, by trying each way on a few points.

    A call on arrays counts only if it gives a value for each point. One number could be a
    constant, but also np.sum(p**2) written for one point, so then each point gets its own call.
    """
    inputs, spreads = len(domain), _spreads(function, len(domain), subject)
    ways = [
        *(partial(_at_once, function, *way) for way in product(spreads, (False, True))),
        *(partial(_one_by_one, function, spread) for spread in spreads),
    ]
    x = domain.random(_PROBES, np.random.default_rng(0))
    failures = []
    for way in ways:
        timed = _warn_if_slow(way, x, subject)
        try:
            y, again = _in_float64(way, x), _in_float64(way, x[:1:-1])
        except Exception as error:
            failures.append(error)
            continue
        size = np.abs(y[np.isfinite(y)]).max(initial=0)
        if not np.allclose(y[:1:-1], again, atol=1e-5 * size, equal_nan=True):
            raise UatError(
                f"{subject} gives different values for the same point: it is random, or looks at "
                "other points. Make it a function of one point; noise= adds noise."
            )
        return OnArrays(way, subject, y.shape[1], domain.region, timed + len(y) + len(again))
    if required_arguments(function) == 1 and (wanted := _inputs_wanted(function, x)):
        raise UatError(
            f"{subject} reads {wanted} inputs, and its domain has {inputs}: give a pair for each "
            f"input, as in domain=[(0, 1)] * {wanted}."
        )
    raise _failure(subject, failures[-len(spreads)]) from failures[-len(spreads)]


def _spreads(function: Callable[..., Any], inputs: int, subject: str) -> list[bool]:
    """Whether it may take each input as an argument of its own, or all in one."""
    if (arguments := required_arguments(function)) not in (None, 1, inputs):
        raise UatError(f"{subject} takes {arguments} arguments: give a domain for each, no more.")
    return [True, False] if arguments is None or inputs == 1 else [arguments > 1]


def _warn_if_slow(way: ArrayFunction, x: np.ndarray, subject: str) -> int:
    """It is timed on more points until the time grows with them, as a call on arrays has a fixed
    cost, and each time twice, as a first call may compile. Gives the number of those points."""
    enough, timed = 1.0, 0
    for count in (2 + (x.shape[1] == 2), 8, len(x)):  # no fewer points would fail a wrong way
        try:
            seconds = min(timeit.repeat(partial(_in_float64, way, x[:count]), number=1, repeat=2))
        except Exception:
            return timed
        timed += 2 * count
        if seconds > enough:
            break
        enough = max(2 * seconds, _TIMEABLE)
    calls = min(_USUAL_CALLS * x.shape[1], _MOST_CALLS)
    if (total := seconds / count * calls) > _LONG:
        print(
            f"{subject} takes {seconds / count:.2g} s a point, and a sweep asks for some "
            f"{calls:,} points, which is roughly {duration(total)}. To set a budget, give "
            f"calls, as in calls={30 * x.shape[1]}.",
            file=sys.stderr,
        )
    return timed


def _inputs_wanted(function: Callable[..., Any], x: np.ndarray) -> int | None:
    """The least number of inputs, above that of `x`, with which it works."""
    ways = partial(_at_once, function, False, False), partial(_one_by_one, function, False)
    for more, way in product(range(1, _MORE_INPUTS), ways):
        with suppress(Exception):
            _in_float64(way, np.pad(x, ((0, 0), (0, more)), "wrap"))
            return x.shape[1] + more
    return None


def _failure(subject: str, error: Exception) -> UatError:
    place = "".join(getattr(error, "__notes__", [])[-1:])
    return UatError(
        f"{subject} failed{place} ({type(error).__name__}: {error!s:.200}). It must give real "
        "numbers on all of its domain."
    )


class AtPoint:
    """For a costly function, which cannot be probed: until it has worked, a call that fails as a
    wrong one would is made in another way, at the same point."""

    def __init__(self, function: Callable[..., Any], inputs: int, subject: str) -> None:
        self.subject, spreads = subject, _spreads(function, inputs, subject)
        self._ways = [partial(_one_by_one, function, spread) for spread in spreads]
        self._ways += [partial(_at_once, function, spread, False) for spread in spreads]

    def __call__(self, point: np.ndarray) -> np.ndarray:
        failures = []
        for way in self._ways:
            try:
                [y] = _in_float64(way, point[None])
            except _WRONG_CALL as error:
                failures.append(error)
                continue
            self._ways = [way]
            return y
        raise failures[0]


class OnArrays:
    def __init__(
        self,
        way: "partial[np.ndarray]",
        subject: str,
        outputs: int,
        region: Region | None,
        calls: int,
    ) -> None:
        self._way, self._subject = way, subject
        self._values = partial(restricted, self._counted, outputs, region)
        self.calls = calls  # the points at which it was evaluated, since they were last recorded
        self._lock = threading.Lock()  # every worker asks, and it need not be thread-safe

    def __call__(self, x: np.ndarray) -> np.ndarray:
        try:
            with self._lock:
                return self._values(x)
        except Exception as error:
            raise _failure(self._subject, error) from error

    def _counted(self, x: np.ndarray) -> np.ndarray:
        self.calls += len(x)
        return _in_float64(self._way, x)

    def traced(self, point: Any) -> Any:
        """At one point, inside JAX."""
        from jax.flatten_util import ravel_pytree

        function, spread, *_ = self._way.args
        x = point[None] if self._way.func is _at_once else point
        return 1.0 * ravel_pytree(function(*x.T) if spread else function(x))[0]


def _in_float64(way: ArrayFunction, x: np.ndarray) -> np.ndarray:
    # A function that uses jax.numpy has imported it.
    with np.errstate(all="ignore"), host_jax() if "jax" in sys.modules else nullcontext():
        y = way(x.copy())  # the function may write into its argument
    if y.dtype.kind not in "biuf":
        raise TypeError(f"it returned values of type {y.dtype}")
    if y.ndim != 2 or len(y) != len(x) or not 1 <= y.shape[1] <= MAX_COLUMNS:
        raise ValueError(f"it returned shape {y.shape} for {len(x)} points")
    return y.astype(np.float64)


def _at_once(
    function: Callable[..., Any], spread: bool, outputs_first: bool, x: np.ndarray
) -> np.ndarray:
    y = function(*x.T) if spread else function(x)
    y = np.asarray(np.broadcast_arrays(*y) if isinstance(y, tuple | list) else y)
    if y.ndim == 1:
        return y[:, None]
    return y.T if outputs_first else y


def _one_by_one(function: Callable[..., Any], spread: bool, x: np.ndarray) -> np.ndarray:
    rows = []
    for point in x:
        try:
            rows.append(np.ravel(function(*point) if spread else function(point)))
        except Exception as error:
            error.add_note(f" at {', '.join(f'{value:g}' for value in point)}")
            raise
    return np.array(rows)
