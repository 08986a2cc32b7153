"""Levenberg-Marquardt, with a penalty on the weights and a rule for accepting a step as its parts.

A step solves (JᵀJ + ridge + damping) move = -slope. A network's loss has long curved valleys, so
each factorisation is used several times, to bend the step back towards the valley's floor. That is
the chord method, and its first round is geodesic acceleration (Transtrum and Sethna, 2012).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Float, Int, PyTree

from uat.core.objectives import squared_p_norm
from uat.solvers.base import Task
from uat.solvers.linalg import triangular_solve
from uat.solvers.loop import choose, repeat
from uat.solvers.normal_equations import NormalEquations, normal_equations, row_scales

Weights = Float[Array, " weights"]
Residuals = Float[Array, "points values"]


class Here(NamedTuple):
    """Where a step begins."""

    task: Task
    params: PyTree
    weights: Weights  # the same, flat
    residual: Residuals
    scales: Residuals  # with its rows so scaled, least squares has the objective's gradient
    equations: NormalEquations
    step: Array
    gain: Array  # the most so far by which log(mse) has been below that of a constant


class Penalised(NamedTuple):
    ridge: Any  # for each weight, or one for all
    cost: Callable[[Residuals, Weights], Array]  # what a step must lower
    state: PyTree = ()
    is_frozen: Any = False  # for each weight


@dataclass(frozen=True)
class NoPenalty:
    """The objective alone."""

    # Of the squared error. More would blur the first solve, and flatten the neurons after it.
    first_damping: float = 1e-5

    def init(self, task: Task, weights: Weights) -> tuple[Any, PyTree]:
        """The first damping, as a share of the squared error, and the first state."""
        return self.first_damping, ()

    def __call__(self, here: Here, state: PyTree) -> Penalised:
        """The first step moves the output layer alone, so no neuron is lost to a wild start."""
        output, params = here.task.function.output, here.params
        marks = {
            name: jax.tree.map(lambda leaf, name=name: jnp.full(leaf.shape, name != output), branch)
            for name, branch in params.items()
        }
        is_frozen = ravel_pytree(marks)[0] & (output in params) & (here.step == 0)
        return Penalised(0.0, lambda residual, _: here.task.objective.loss(residual), (), is_frozen)


class Annealing(NamedTuple):
    """The task's `extras` under an `AnnealedRidge`."""

    ridge: Any  # λ‖w‖² as a share of the gain, while that is small
    extra_ridge: Any  # its square times the mse is added to λ
    least_ridge: Any  # its square over the mse is added too, as rounding grows with the weights
    damping: Any  # the first, as a share of the squared error
    powers: Any = ()  # the first and last under a `RisingNorm`


@dataclass(frozen=True)
class AnnealedRidge:
    """The cost is log(mse) + λ‖w‖², so the ridge shrinks with the error. That leads a roomy network
    to the plainest structure that fits, and costs it no precision."""

    power: float = 0.125  # the ridge shrinks faster than the error, by this power of it

    def init(self, task: Task, weights: Weights) -> tuple[Any, PyTree]:
        return task.extras.damping, ()

    def __call__(self, here: Here, state: PyTree) -> Penalised:
        given, gain, mse = here.task.extras, here.gain, jnp.exp(_log_mse(here.residual))
        strength = given.ridge * gain * jnp.exp(-self.power * gain)
        strength /= here.weights @ here.weights + 1
        strength += given.extra_ridge**2 * mse + given.least_ridge**2 / mse
        objective, tiny = here.task.objective, jnp.finfo(mse.dtype).tiny
        return Penalised(
            strength * ((here.scales * here.residual) ** 2).sum() / objective.stiffness,
            lambda r, weights: jnp.log(objective.loss(r) + tiny) + strength * weights @ weights,
        )


def _log_mse(residual: Residuals) -> Array:
    return jnp.log(jnp.mean(residual**2) + jnp.finfo(residual.dtype).tiny)


class Prior(NamedTuple):
    """The task's `extras` under a `BayesianRidge`."""

    strength: Any  # the precision, or the factor on those that are learnt
    is_learnt: Any
    is_sparse: Any
    is_fresh: Any  # whether its start is far from a fit, so that it settles before it learns


@dataclass(frozen=True)
class BayesianRidge:
    """For noisy rows: the ridge is a prior's precision times the mean squared error.

    The precision is either given, or learnt for each group of weights by maximising the evidence
    (MacKay, 1992). Each input's weights are a group, so an input that explains nothing is shut out.
    A sparse prior has Laplace's tails (Williams, 1995): a neuron may be steep in the few inputs
    that it needs.
    """

    first_damping: float = 0.1  # of the squared error: long first steps would flatten neurons
    settling: int = 8  # steps before the precisions are first learnt
    period: int = 3  # steps between two times
    # A group counts as having so many more weights, with this sum of squares, so that none is shut
    # for good.
    extra_count: float = 0.5
    extra_squares: float = 0.05
    core: float = 0.1  # within this of zero, a sparse prior is Gaussian, so it has a slope there
    least_freedom: float = 0.1  # the share of the residuals that is taken to be left for the noise

    def init(self, task: Task, weights: Weights) -> tuple[Any, PyTree]:
        return self.first_damping, jnp.full_like(weights, task.extras.strength)

    def __call__(self, here: Here, precisions: Weights) -> Penalised:
        prior, weights = here.task.extras, here.weights
        count = (here.task.data.train.weighted(jnp.ones_like(here.residual)) ** 2).sum()
        mse, step = (here.residual**2).sum() / count, here.step - self.settling * prior.is_fresh

        def learnt() -> Weights:
            """MacKay's update, from how far the data, and not the prior, set each weight."""
            equations: Any = here.equations
            ridge, groups = precisions * mse, _groups(here.params)
            identity = jnp.eye(len(ridge), dtype=ridge.dtype)
            factor = equations.factor(ridge)
            inverse = triangular_solve(factor, identity, left_side=True, lower=True)
            determined = 1 - (ridge + equations.rounding) * (inverse**2).sum(axis=0)
            # A product, as a GPU adds up a scatter in no fixed order.
            members = jax.nn.one_hot(groups, groups.max() + 1, dtype=weights.dtype)
            counts = determined @ members + self.extra_count
            squares = weights**2 @ members + self.extra_squares
            # The mean squared error understates the noise by the share that the weights fit.
            freedom = jnp.maximum(1 - determined.sum() / count, self.least_freedom)
            return (prior.strength * counts / squares / freedom)[groups].astype(weights.dtype)

        is_due = prior.is_learnt & (step >= 0) & (step % self.period == 0)
        precisions = lax.cond(is_due, learnt, lambda: precisions)
        # The parabola that touches |weight| from above.
        ridge = precisions * mse / jnp.where(prior.is_sparse, jnp.hypot(weights, self.core), 1)
        return Penalised(ridge, lambda r, weights: (r**2).sum() + ridge @ weights**2, precisions)


def _groups(params: PyTree) -> Int[np.ndarray, " weights"]:
    """A group for each array, but for each row of the kernel of Flax's first dense layer."""
    sizes = []
    for path, array in jax.tree.leaves_with_path(params):
        is_by_input = [step.key for step in path] == ["Dense_0", "kernel"]
        sizes += [array[0].size] * len(array) if is_by_input else [array.size]
    return np.repeat(np.arange(len(sizes)), sizes)


class Judged(NamedTuple):
    is_taken: Array
    damping: Array
    has_converged: Any
    state: PyTree = ()


@dataclass(frozen=True)
class Downhill:
    """A step is taken if it lowers the cost. With `stops`, a fit ends when no step can."""

    stops: bool = True
    easing: float = 3  # the damping falls so after a step that is taken
    stiffening: float = 4  # and rises so after one that is not
    stall: float = 100  # epsilons of the cost: a smaller gain is rounding
    most_damping: float = 1e8  # of JᵀJ's largest entry: by then no step can change a weight

    def init(self, residual: Residuals, weights: Weights) -> PyTree:
        return ()

    def __call__(
        self, here: Here, penalised: Penalised, cost: Array, damping: Array, state: PyTree
    ) -> Judged:
        before, eps = penalised.cost(here.residual, here.weights), jnp.finfo(cost.dtype).eps
        is_taken, largest = cost < before, here.equations.largest
        damping = jnp.where(is_taken, damping / self.easing, damping * self.stiffening)
        is_stalled = is_taken & (here.step > 0) & (before - cost <= self.stall * eps * before)
        is_done = is_stalled | (damping > self.most_damping * largest) | (before <= eps**2)
        return Judged(
            is_taken,
            jnp.maximum(damping, eps**here.equations.digits * largest),
            is_done & self.stops,
        )


@dataclass(frozen=True)
class Uphill:
    """Precise fits lie in valleys along which downhill steps are tiny. So a step may raise a
    logarithmic cost, the further the more precise the fit is."""

    uphill: float = 0.4  # the share of the gain that a step may give back
    easing: float = 2  # the damping falls so after a step down, and rises so after one up
    stiffening: float = 3  # after a step that went too high
    least_damping: float = 1e-3  # of the ridge, after such a step: less would only repeat it
    progress: float = 0.003  # a fit ends unless its cost falls by this share of the gain
    patience: int = 50  # in so many steps

    def init(self, residual: Residuals, weights: Weights) -> PyTree:
        """The RMSE and the weights at the last progress, and the steps since."""
        return jnp.full((1, 1), jnp.inf, weights.dtype), jnp.zeros_like(weights), jnp.int32(0)

    def __call__(
        self, here: Here, penalised: Penalised, cost: Array, damping: Array, state: PyTree
    ) -> Judged:
        *mark, age = state
        now, marked = penalised.cost(here.residual, here.weights), penalised.cost(*mark)
        is_progress = now < marked - self.progress * (here.gain + 1)
        ceiling = jnp.where(is_progress, now, marked) + self.uphill * here.gain
        is_taken = cost < jnp.maximum(now, ceiling)
        eased = jnp.where(cost < now, damping / self.easing, damping * self.easing)
        stiffened = jnp.maximum(damping * self.stiffening, self.least_damping * penalised.ridge)
        rmse = jnp.sqrt(jnp.mean(here.residual**2, keepdims=True))
        state = choose(is_progress, (rmse, here.weights, jnp.int32(0)), (*mark, age + 1))
        damping = jnp.where(is_taken, eased, stiffened)
        return Judged(is_taken, damping, state[-1] > self.patience, state)


class _State(NamedTuple):
    damping: Array
    step: Array
    gain: Array
    penalty: PyTree
    acceptance: PyTree


class _Trial(NamedTuple):
    move: Weights
    cost: Array


@dataclass(frozen=True)
class LevenbergMarquardt:
    """A `Solver`."""

    penalty: NoPenalty | AnnealedRidge | BayesianRidge = NoPenalty()
    acceptance: Downhill | Uphill = Downhill()
    chords: int = 2  # the most uses of a factorisation
    rising_chords: int = 2  # so many may raise the cost before they lower it
    order: int = 0  # if given, J is held whole, for at most so many weights that are no padding
    is_rough: bool = False  # a step is worked out in float32, which takes half the time

    def init(self, task: Task, params: PyTree) -> PyTree:
        weights, residual = ravel_pytree(params)[0], task.residual(params)
        share, state = self.penalty.init(task, weights)
        damping, zero = (share * (residual**2).sum()).astype(weights.dtype), weights[0] * 0
        return _State(damping, jnp.int32(0), zero, state, self.acceptance.init(residual, weights))

    def step(self, task: Task, params: PyTree, state: PyTree) -> tuple[PyTree, PyTree, Any]:
        if self.is_rough:
            traced = task.data, task.extras, params, state
            data, extras, params, state = jax.tree.map(_single, traced)
            task = task._replace(data=data, extras=extras)
        (weights, unravel), linear = ravel_pytree(params), task.linearise(params)
        has_ridge = not isinstance(self.penalty, NoPenalty)
        scales = row_scales(task, linear.value)
        equations = normal_equations(task, params, linear, scales, self.order, has_ridge)
        tiny, residual = jnp.finfo(weights.dtype).tiny, linear.value
        gain = jnp.maximum(state.gain, jnp.log(task.of_constants[0] + tiny) - _log_mse(residual))
        here = Here(task, params, weights, residual, scales, equations, state.step, gain)
        penalised = self.penalty(here, state.penalty)
        # A weight is frozen by a damping that nothing overcomes.
        damping = state.damping + tiny
        if penalised.is_frozen is not False:
            damping = jnp.where(penalised.is_frozen, tiny**-0.5, damping)
        corrected = equations.corrector(weights, penalised.ridge, damping)
        # Newton's step on a loss that is stiffer than a square goes only part of the way to 0.
        aim = residual * (1 - 1 / task.objective.stiffness)

        def chord(carry: tuple[_Trial, Weights, Residuals, Array]) -> Any:
            best, move, residual, left = carry
            move = corrected(move, residual - aim)
            residual = task.residual(unravel(weights + move))
            cost = penalised.cost(residual, weights + move).astype(weights.dtype)
            goes_on = (cost < best.cost) | (left > self.chords - self.rising_chords)
            best = choose(cost < best.cost, _Trial(move, cost), best)
            return best, move, residual, jnp.where(goes_on, left - 1, 0)

        none = _Trial(jnp.zeros_like(weights), jnp.asarray(jnp.inf, weights.dtype))
        first = none, none.move, residual, jnp.int32(self.chords)
        move, cost = repeat(task, lambda carry: carry[-1] > 0, chord, first, self.chords)[0]
        judged = self.acceptance(here, penalised, cost, state.damping, state.acceptance)
        state = _State(judged.damping, state.step + 1, gain, penalised.state, judged.state)
        return unravel(weights + jnp.where(judged.is_taken, move, 0)), state, judged.has_converged


@dataclass(frozen=True)
class RisingNorm:
    """A `Solver` that descends a p-norm as p rises, which leads to the least maximum error."""

    solver: LevenbergMarquardt

    def init(self, task: Task, params: PyTree) -> PyTree:
        return self.solver.init(task, params)

    def step(self, task: Task, params: PyTree, state: PyTree) -> tuple[PyTree, PyTree, Any]:
        first, last = task.extras.powers
        power = first * (last / first) ** (state.step / task.steps)
        loss = partial(squared_p_norm, power=power)
        objective = replace(task.objective, loss=loss, stiffness=power - 1)
        return self.solver.step(task._replace(objective=objective), params, state)


def _single(array: Array) -> Array:
    return array.astype(jnp.float32) if array.dtype == jnp.float64 else array
