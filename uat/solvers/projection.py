"""Variable projection (Golub and Pereyra, 1973) for one hidden layer under a linear output.

It is a fast path for a residual of values, which is linear in the output layer. For any hidden
layer the best output layer is a linear least-squares solve, done here by QR so that
no digit is lost. Levenberg-Marquardt then moves the hidden layer alone. Its Jacobian (Kaufman's)
is the part of ∂f/∂θ that the output layer cannot imitate, which shrinks with the error, so its
normal equations stay usable down to the rounding floor.

A precise fit lies in a narrow, curved valley, where steps that only go downhill are tiny. So a
step may raise the loss, by a third of the digits that it has gained: the next one falls back
into the valley, much further along. The step with the least validation error is kept.

Points lie on the last axis.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import block_diag
from jaxtyping import Float, PyTree

from uat.core.objectives import rms
from uat.models.mlp_shallow import preactivation
from uat.models.params import Layer, flat, layers_of, nested, params_of
from uat.solvers.base import CONVERGED, STEP_LIMIT, Fit, Fitting, Task
from uat.solvers.linalg import cho_solve, cholesky, packed_qr, triangular_solve
from uat.solvers.loop import choose
from uat.solvers.residuals import Points

Hidden = Float[Array, "rows width"]  # the kernel, the bias, and any parameters of the activation

Rows = Float[Array, "rows points"]


class Factored(NamedTuple):
    """Ridge regression by Householder QR, with Q left as its reflectors.

    With the ridge's diagonal stacked above the features, reflector j is the unit vector j on top of
    a row of `w`. So Q = I - VTVᵀ with Vᵀ = [I w], where T⁻¹ is the upper triangle of VᵀV with its
    diagonal halved (Joffrain et al., 2006). Applying that costs no more than applying Q itself, and
    forming Q would take as long again as the factorisation.
    """

    r: Float[Array, "features features"]  # only its upper triangle counts
    w: Float[Array, "features points"]
    inverse_t: Float[Array, "features features"]  # the same

    @classmethod
    def of(cls, features: Float[Array, "features points"], ridge: Array) -> "Factored":
        size = len(ridge)
        packed = packed_qr(jnp.hstack([jnp.diag(ridge), features]).T)
        w, identity = packed[:, size:], jnp.eye(size, dtype=ridge.dtype)
        return cls(packed[:, :size].T, w, (w @ w.T + identity) * (1 - identity / 2))

    def split(self, rows: Rows) -> tuple[Float[Array, "rows features"], Rows]:
        """Qᵀ times each row: the part that the features can fit, and the rest. The rest is
        rotated, which keeps its lengths and inner products."""
        inside = -triangular_solve(self.inverse_t, rows @ self.w.T)
        return inside, rows + inside @ self.w

    def coefficients(self, inside: Float[Array, "rows features"]) -> Float[Array, "features rows"]:
        return triangular_solve(self.r, inside.T, left_side=True)

    def at_points(self, rest: Rows) -> Rows:
        """The rest rotated back: what the fit leaves at each point."""
        along = triangular_solve(self.inverse_t, rest @ self.w.T, transpose_a=True)
        return rest - along @ self.w


class Extras(NamedTuple):
    """The task's `extras`."""

    ridge: Any  # the cost is log(mse) plus this times log ‖output weights‖²
    extra_ridge: Any  # times the squared error, so it fades as the fit improves
    least_ridge: Any  # for the rounding of the arithmetic that the network will be used in
    skip: Any = False  # whether a linear term joins the neurons, in a projection that `can_skip`


class _Kept(NamedTuple):
    """The step with the least validation error so far."""

    hidden: Hidden
    outer: Float[Array, "columns outputs"]
    error: Array
    step: Array


class _Progress(NamedTuple):
    kept: _Kept
    stalled: Array
    history: Float[Array, "records 4"]


class _Solved(NamedTuple):
    values: Float[Array, "columns-1 points"]
    slopes: Float[Array, "arguments width points"]  # by a neuron's input, then by its parameters
    factored: Factored
    outer: Float[Array, "columns outputs"]
    rest: Float[Array, "outputs points"]  # its squares sum to the loss, ridge and all


class _Walk(NamedTuple):
    """The next point to try is `base + move`, and `loss` is that of `base`."""

    base: Hidden
    move: Hidden
    loss: Array
    lowest: Array
    mark: Array  # the loss at the last low, ridge and all
    is_low: Array  # whether `base` is that point
    damping: Array
    ridge: Float[Array, " columns"]


# Then the step, the validation error at the last progress, and the steps since.
_Carry = tuple[_Walk, _Progress, Array, Array, Array]


@dataclass(frozen=True)
class Projection:
    """One pass solves for the output layer and judges a step, so it has a loop of its own."""

    can_skip: bool = False
    max_steps: int = 200  # in one call
    least_share_of_error: float = 1e-7  # of the ridge, which holds weights to about its inverse
    settled_gain: float = 12  # in log(mse), from which the ridge has its full strength
    least_ridge: float = 2  # epsilons: under this the loss is as rough as its rounding
    least_scale: float = 0.01  # of a neuron's values, so that a silent one still has a ridge
    progress: float = 0.99  # a step is progress if it takes the validation error below this share
    patience: int = 12  # steps without progress before a fit ends
    first_damping: float = 0.1
    easing: float = 0.5  # at each new low. A step up and the fall back leave the damping as it is
    stiffening: float = 3  # after a second step up
    damping_power: float = 3 / 4  # of the loss: it keeps the right damping near 1 at any precision
    uphill_power: float = 2 / 3  # of the lowest loss: so far a step may rise
    retreat: float = 4  # a move that went too high is cut so
    retreat_stiffening: float = 6  # and later ones are damped
    least_metric: float = 1e-6  # so that a saturated neuron's move is still bounded

    def fit(self, task: Task, params: PyTree) -> Fitting:
        data, extras, (first, (outer, _)) = task.data, task.extras, layers_of(flat(params))
        points, dtype, (inputs, width) = len(data.x), data.x.dtype, first[0].shape
        start = jnp.vstack([first[0], *(jnp.broadcast_to(it, width) for it in first[1:])])
        (x, y, weights), (val_x, val_y, val_weights) = map(_weighted, (data.train, data.val))
        live = (jnp.arange(width) < task.function.widths[0])[:, None]
        first_norm, ties = (outer**2).sum(), _ties(first, live)
        columns = width + self.can_skip * x.shape[1] + 1

        def features(hidden: Hidden, x: Array, weights: Array) -> tuple[Array, Array]:
            z = preactivation(hidden[:inputs], hidden[inputs], x)
            own = [jnp.broadcast_to(it[:, None], z.shape) for it in hidden[inputs + 1 :]]
            at = partial(task.function.module.activation.value_and_slope, z, *own)
            value, slope = at()
            slopes = jnp.stack([slope, *(at(by=1 + it)[1] for it in range(len(own)))])
            value = jnp.where(live, value, 0)
            value = jnp.vstack([value, x.T * extras.skip]) if self.can_skip else value
            return value * weights.T, jnp.where(live[None], slopes * weights.T[None], 0)

        def iterate(carry: _Carry) -> _Carry:
            walk, (kept, _, history), step, mark, age = carry
            hidden = walk.base + walk.move
            solved = _solve(*features(hidden, x, weights), weights, y, walk)
            residual = solved.factored.at_points(solved.rest) * points**0.5
            val_residual = solved.outer[:-1].T @ features(hidden, val_x, val_weights)[0]
            val_residual += solved.outer[-1:].T * val_weights.T - val_y.T
            record = data.record(step, residual.T, val_residual.T)
            error = rms(val_residual)

            # Step -1 only measures the error, from which the ridge follows.
            error = jnp.where(step < 0, jnp.inf, error)
            kept = choose(error < kept.error, _Kept(hidden, solved.outer, error, step), kept)
            progress = (error < self.progress * mark) | (step < 0)
            mark, age = jnp.where(progress, error, mark), jnp.where(progress, 0, age + 1)
            moving = (step >= 0) & (step < task.steps)
            walk = self._advance(walk, solved, residual, task, moving, first_norm, ties)
            result = _Progress(kept, age >= self.patience, history.at[step].set(record))
            return walk, result, step + 1, mark, age

        never, zero = jnp.asarray(jnp.inf, dtype), jnp.int32(0)
        damping = jnp.asarray(self.first_damping, dtype)
        move, ridge = jnp.zeros_like(start), jnp.full(columns, jnp.finfo(dtype).eps, dtype)
        walk = _Walk(start, move, never, never, never, jnp.bool_(True), damping, ridge)
        kept = _Kept(start, jnp.zeros((columns, data.y.shape[1]), dtype), never, zero)
        result = _Progress(kept, jnp.bool_(False), jnp.zeros((self.max_steps + 1, 4), dtype))
        return Fitting(
            (walk, result, zero - 1, never, zero),
            lambda carry: (carry[2] <= task.steps) & ~carry[1].stalled,
            iterate,
            partial(_result, first),
        )

    def _advance(
        self,
        walk: _Walk,
        solved: _Solved,
        residual: Array,
        task: Task,
        moving: Array,
        first_norm: Array,
        ties: Array | None,
    ) -> _Walk:
        """Step on from the point just solved or, if it lies too high, try a shorter move."""
        (strength, extra_ridge, least_ridge, _), x = task.extras, task.data.x
        hidden, loss = walk.base + walk.move, (solved.rest**2).sum()
        ceiling, is_low = jnp.maximum(walk.lowest**self.uphill_power, walk.loss), loss < walk.mark
        stiffening = jnp.where(~walk.is_low & (loss >= walk.loss), self.stiffening, 1)
        damping = walk.damping * jnp.where(is_low, self.easing, stiffening)
        move = lax.cond(
            moving & (loss <= ceiling),
            lambda: self._move(hidden, solved, x, damping * loss**self.damping_power, ties),
            lambda: jnp.zeros_like(hidden),
        )

        error = (residual**2).sum() / len(x)
        lowest = jnp.minimum(walk.lowest, error)
        squares = solved.values**2 @ jnp.full(len(x), 1 / len(x), x.dtype)
        scales = jnp.sqrt(jnp.append(squares, 1)) + self.least_scale
        # At first the solve has no ridge, so its weights may be wild, and the start's own count.
        norm = jnp.where(
            walk.lowest < jnp.inf, ((scales[:, None] * solved.outer) ** 2).sum(), first_norm
        )
        # A ridge would hold a fit that has gained little yet to a constant.
        strength *= jnp.clip(jnp.log(task.of_constants[0] / lowest) / self.settled_gain, 0, 1) ** 4
        share_of_error = jnp.maximum(jnp.sqrt(strength / (norm + 1)), self.least_share_of_error)
        ridge = share_of_error * jnp.sqrt(lowest) + extra_ridge * lowest + least_ridge
        ridge = jnp.maximum(ridge, self.least_ridge * jnp.finfo(x.dtype).eps) * scales
        restated = error + ((ridge[:, None] * solved.outer) ** 2).sum()

        mark, move = jnp.where(is_low, restated, walk.mark), jnp.nan_to_num(move)
        onward = _Walk(hidden, move, restated, lowest, mark, is_low, damping, ridge)
        shorter, stiffer = walk.move / self.retreat, self.retreat_stiffening * walk.damping
        return choose(loss <= ceiling, onward, walk._replace(move=shorter, damping=stiffer))

    def _move(
        self, hidden: Hidden, solved: _Solved, x: Array, damping: Any, ties: Array | None
    ) -> Array:
        (rows, width), x1 = hidden.shape, jnp.concatenate([x.T, jnp.ones_like(x.T[:1])])
        # ∂f/∂θ is `basis` times the neuron's output weight, and `rest` is what Q leaves of it.
        slopes = solved.slopes / len(x) ** 0.5
        basis = jnp.concatenate([x1[:, None] * slopes[:1], slopes[1:]])
        _, rest = solved.factored.split(basis.reshape(rows * width, -1))
        factors = jnp.tile(solved.outer[:width], (rows, 1))
        gram = (rest @ rest.T) * (factors @ factors.T)
        descent = ((rest @ solved.rest.T) * factors).sum(axis=1)
        rounding = 2 * jnp.finfo(x.dtype).eps * jnp.diag(jnp.diagonal(gram))
        damped = gram + rounding + damping * self._metric(hidden, solved.slopes, x1)
        if ties is None:
            return cho_solve(cholesky(damped), descent).reshape(rows, width)
        damped = ties.T @ damped @ ties + jnp.diag(~ties.any(axis=0)).astype(x.dtype)
        return (ties @ cho_solve(cholesky(damped), descent @ ties)).reshape(rows, width)

    def _metric(self, hidden: Hidden, slopes: Array, x1: Array) -> Array:
        """A step's length: the change in each neuron's input where it is sensitive, and the
        relative change in its slope. So a steep neuron far from the origin moves freely too.
        A parameter of the activation counts by its relative change."""
        rows, width, eye = len(x1), hidden.shape[1], jnp.eye(hidden.shape[1], dtype=x1.dtype)
        moments = slopes[0] ** 2 @ (x1[:, None] * x1[None]).reshape(rows * rows, -1).T
        moments = moments / (moments[:, -1:] + jnp.finfo(x1.dtype).tiny)
        blocks = moments.T.reshape(rows, 1, rows, width) * eye[None, :, None]
        relative = jnp.tile(1 / (1 + (hidden[: rows - 1] ** 2).sum(axis=0)), rows - 1)
        own = 1 / (1 + hidden[rows:].ravel() ** 2)
        diagonal = jnp.append(jnp.pad(relative, (0, width)), own) + self.least_metric
        return jnp.pad(blocks.reshape(rows * width, -1), (0, len(own))) + jnp.diag(diagonal)


@dataclass(frozen=True)
class KinkedProjection(Projection):
    """Under kinks there is no narrow valley to follow, and small steps down add up."""

    uphill_power: float = 1
    progress: float = 0.997
    patience: int = 8


def _weighted(points: Points) -> Points:
    weights = points.weighted(jnp.ones((1, 1), points.x.dtype))
    return Points(points.x, points.weighted(points.y), weights)


def _ties(layer: Layer, live: Array) -> Array | None:
    """If the neurons share a parameter, the map to a move from one that only the first makes."""
    kernel, *rows = layer
    if all(row.ndim for row in rows):
        return None
    eye = jnp.eye(len(live), dtype=kernel.dtype)
    return block_diag(*(eye if row.ndim else live * eye[:1] for row in (*kernel, *rows)))


def _result(start: Layer, carry: _Carry) -> Fit:
    (kept, stalled, history), (inputs, width) = carry[1], start[0].shape
    pairs = zip(kept.hidden[inputs:], start[1:], strict=True)
    hidden = kept.hidden[:inputs], *(row if like.ndim else row[0] for row, like in pairs)
    layers = [hidden, (kept.outer[:width], kept.outer[-1])]
    history = jnp.where(jnp.arange(len(history))[:, None] <= kept.step, history, -1)
    status = jnp.where(stalled, CONVERGED, STEP_LIMIT)
    return Fit(nested(params_of(layers)), status, kept.step, history, kept.error)


def _solve(values: Array, slopes: Array, weights: Array, y: Array, walk: _Walk) -> _Solved:
    root = jnp.full((1, len(y)), len(y) ** -0.5, y.dtype)
    factored = Factored.of(jnp.vstack([values * root, weights.T * root]), walk.ridge)
    inside, rest = factored.split(y.T * root)
    return _Solved(values, slopes, factored, factored.coefficients(inside), rest)
