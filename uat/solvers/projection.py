"""Variable projection (Golub and Pereyra, 1973) for one hidden layer under a linear output.

For any hidden layer the best output layer is a linear least-squares solve, done here by QR so that
no digit is lost. Levenberg-Marquardt then moves the hidden layer alone. Its Jacobian (Kaufman's)
is the part of ∂f/∂θ that the output layer cannot imitate, which shrinks with the error, so its
normal equations stay usable down to the rounding floor.

A precise fit lies in a narrow, curved valley, where steps that only go downhill are tiny. So a
step may raise the loss, as far as the square root of the lowest so far: the next one falls back
into the valley, much further along. The step with the least validation error is kept.

With `minimax`, Lawson's iteration reweighs the points by their error at each step, and the fit
tends to the one of least maximum error. Points lie on the last axis.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve
from jaxtyping import Float

from uat.models.traced import value_and_slope
from uat.solvers.model import Data
from uat.solvers.ridge import Factored
from uat.solvers.shallow import preactivation

T = TypeVar("T")
Hidden = Float[Array, "inputs+1 width"]  # the kernel, then the bias

MAX_STEPS = 200  # in one call
# The ridge, as a share of the error. It holds output weights to about the inverse of this, so
# that rounding them costs nothing.
_RIDGE = 1e-5
_PROGRESS = 0.99  # a step is progress if it takes the validation error below this share


class Start(NamedTuple):
    hidden: Hidden
    width: Array
    steps: Array
    patience: Array  # steps without progress
    minimax: Array
    caution: Array  # more ridge while the error is large


class Best(NamedTuple):
    hidden: Hidden
    outer: Float[Array, "width+1 outputs"]
    error: Array
    step: Array


class Projected(NamedTuple):
    best: Best
    stalled: Array
    history: Float[Array, "records 3"]


class _Solved(NamedTuple):
    slopes: Float[Array, "width points"]
    factored: Factored
    outer: Float[Array, "width+1 outputs"]
    rest: Float[Array, "outputs points"]  # its squares sum to the loss, ridge and all


class _Walk(NamedTuple):
    """The next point to try is `base + move`, and `loss` is that of `base`."""

    base: Hidden
    move: Hidden
    loss: Array
    lowest: Array
    damping: Array
    share: Float[Array, " points"]  # each point's weight in the loss
    ridge: Float[Array, " width+1"]


# Then the step, the validation error at the last progress, and the steps since.
_Carry = tuple[_Walk, Projected, Array, Array, Array]


@dataclass(frozen=True)
class Projection:
    activation: str

    def __call__(self, start: Start, data: Data) -> Projected:
        points, dtype, width = len(data.x), data.x.dtype, start.hidden.shape[1]
        live = (jnp.arange(width) < start.width)[:, None]

        def features(hidden: Hidden, x: Array) -> tuple[Array, Array]:
            z = preactivation(hidden[:-1], hidden[-1], x)
            value, slope = value_and_slope((self.activation,), 0, z)
            return jnp.where(live, value, 0), jnp.where(live, slope, 0)

        def iterate(carry: _Carry) -> _Carry:
            walk, (best, _, history), step, mark, age = carry
            hidden = walk.base + walk.move
            values, slopes = features(hidden, data.x)
            solved = _solve(values, slopes, data.y, walk)
            residual = solved.factored.at_points(solved.rest) / jnp.sqrt(walk.share)[None]
            miss = solved.outer[:-1].T @ features(hidden, data.val_x)[0]
            miss += solved.outer[-1:].T - data.val_y.T
            train, val = residual * data.unit[:, None], miss * data.unit[:, None]
            record = jnp.stack([step.astype(dtype), _rms(train), _rms(val)])
            error = jnp.where(start.minimax, jnp.abs(val).max(), record[2])

            # Step -1 only measures the error, from which the ridge follows.
            error = jnp.where(step < 0, jnp.inf, error)
            best = _choose(error < best.error, Best(hidden, solved.outer, error, step), best)
            progress = (error < _PROGRESS * mark) | (step < 0)
            mark, age = jnp.where(progress, error, mark), jnp.where(progress, 0, age + 1)
            moving = (step >= 0) & (step < start.steps)
            walk = _advance(walk, solved, values, residual, data.x, start, moving)
            result = Projected(best, age >= start.patience, history.at[step].set(record))
            return walk, result, step + 1, mark, age

        never, zero = jnp.asarray(jnp.inf, dtype), jnp.int32(0)
        walk = _Walk(
            start.hidden,
            jnp.zeros_like(start.hidden),
            never,
            never,
            jnp.asarray(0.1, dtype),
            jnp.full(points, 1 / points, dtype),
            jnp.full(width + 1, jnp.finfo(dtype).eps, dtype),
        )
        best = Best(start.hidden, jnp.zeros((width + 1, data.y.shape[1]), dtype), never, zero)
        result = Projected(best, jnp.bool_(False), jnp.zeros((MAX_STEPS + 1, 3), dtype))
        return lax.while_loop(
            lambda carry: (carry[2] <= start.steps) & ~carry[1].stalled,
            iterate,
            (walk, result, zero - 1, never, zero),
        )[1]


def _solve(values: Array, slopes: Array, y: Array, walk: _Walk) -> _Solved:
    root = jnp.sqrt(walk.share)[None]
    factored = Factored.of(jnp.vstack([values * root, root]), walk.ridge)
    inside, rest = factored.split(y.T * root)
    return _Solved(slopes, factored, factored.coefficients(inside), rest)


def _advance(
    walk: _Walk,
    solved: _Solved,
    values: Array,
    residual: Array,
    x: Array,
    start: Start,
    moving: Array,
) -> _Walk:
    """Step on from the point just solved or, if it lies too high, try a shorter move."""
    hidden, loss = walk.base + walk.move, (solved.rest**2).sum()
    ceiling = jnp.where(
        start.minimax, 1.001 * walk.loss, jnp.maximum(jnp.sqrt(walk.lowest), walk.loss)
    )
    damping = walk.damping * jnp.where(loss < walk.loss, 0.5, 3)
    # This power of the loss keeps the right damping near 1 from rough fits to precise ones.
    move = lax.cond(
        moving & (loss <= ceiling),
        lambda: _damped_step(hidden, solved, walk.share, x, damping * loss ** (2 / 3)),
        lambda: jnp.zeros_like(hidden),
    )

    size = jnp.abs(residual).max(axis=0)
    share = walk.share * jnp.where(start.minimax & (size.max() > 0), size / size.max() + 0.01, 1)
    share = jnp.maximum(share / share.sum(), 1e-5 / len(share))
    error = (residual**2 @ share).sum()
    lowest = jnp.minimum(walk.lowest, error)
    scales = jnp.sqrt(jnp.append(values**2 @ jnp.full_like(share, 1 / len(share)), 1)) + 0.01
    ridge = _RIDGE * jnp.sqrt(lowest) + start.caution * lowest
    ridge = jnp.maximum(ridge, jnp.finfo(x.dtype).eps) * scales
    restated = error + ((ridge[:, None] * solved.outer) ** 2).sum()

    onward = _Walk(hidden, jnp.nan_to_num(move), restated, lowest, damping, share, ridge)
    return _choose(loss <= ceiling, onward, walk._replace(move=walk.move / 4, damping=2 * damping))


def _damped_step(hidden: Hidden, solved: _Solved, share: Array, x: Array, damping: Array) -> Hidden:
    (rows, width), x1 = hidden.shape, jnp.concatenate([x.T, jnp.ones_like(x.T[:1])])
    # ∂f/∂θ is `basis` times the neuron's output weight, and `rest` is what Q leaves of it.
    basis = (x1[:, None] * (solved.slopes * jnp.sqrt(share)[None])[None]).reshape(rows * width, -1)
    _, rest = solved.factored.split(basis)
    factors = jnp.tile(solved.outer[:-1], (rows, 1))
    gram = (rest @ rest.T) * (factors @ factors.T)
    descent = ((rest @ solved.rest.T) * factors).sum(axis=1)
    rounding = 8 * jnp.finfo(x.dtype).eps * jnp.diag(jnp.diagonal(gram))
    damped = gram + rounding + damping * _metric(hidden, solved.slopes, x1)
    factor = lax.linalg.cholesky(damped, symmetrize_input=False)
    return cho_solve((factor, True), descent).reshape(rows, width)


def _metric(hidden: Hidden, slopes: Array, x1: Array) -> Array:
    """A step's length: the change in each neuron's input where that neuron is sensitive, and the
    relative change in its slope. So a steep neuron far from the origin moves as freely as any."""
    rows, width = hidden.shape
    moments = slopes**2 @ (x1[:, None] * x1[None]).reshape(rows * rows, -1).T
    moments = moments / (moments[:, -1:] + jnp.finfo(x1.dtype).tiny)
    blocks = moments.T.reshape(rows, 1, rows, width) * jnp.eye(width, dtype=x1.dtype)[None, :, None]
    relative = jnp.tile(1 / (1 + (hidden[:-1] ** 2).sum(axis=0)), rows - 1)
    return blocks.reshape(rows * width, -1) + jnp.diag(jnp.pad(relative, (0, width)) + 1e-6)


def _rms(values: Array) -> Array:
    return jnp.sqrt(jnp.mean(values**2))


def _choose(condition: Array, yes: T, no: T) -> T:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), yes, no)
