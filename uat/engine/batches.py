"""A job's arrays on their way to a device, and its networks on their way back."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from uat.core.grid import Key
from uat.engine.job import Job, Trained
from uat.engine.plan import Chunk
from uat.engine.programs import run_batch
from uat.engine.recipe import FirstOrder, SingleFit
from uat.models.errors import Errors
from uat.models.initialisers import Region, initial_layers
from uat.models.network import Layers
from uat.models.padding import pad, unpad
from uat.problems.problem import stacked
from uat.solvers.loop import STATUSES, Limits
from uat.solvers.model import Architecture, Data, Net
from uat.solvers.outcome import Outcome
from uat.solvers.single import SingleRun


class Batches:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.dtype = np.dtype(job.recipe.dtype)
        # Errors on the device are in this unit, which keeps them in float32's range.
        self.unit = float(job.y_scaling.scale.max())
        self.train, self.val = job.scaled(job.problem.train), job.scaled(job.problem.val)
        self.region = Region(self.train.x)
        if job.seeks_worst:
            rough = job.scaled(job.problem.some_landmarks)
            self.train, self.val = stacked(self.train, rough), stacked(self.val, rough)

    @cached_property
    def data(self) -> Data:
        arrays = (*self.train, *self.val, self.job.y_scaling.scale / self.unit)
        return Data._make(array.astype(self.dtype) for array in arrays)

    def sample(self, rows: int) -> Data:
        """At most so many training and validation rows, always the same ones."""

        def some(x: Any, y: Any) -> tuple[Any, Any]:
            if len(x) <= rows:
                return x, y
            picks = np.sort(np.random.default_rng(0).choice(len(x), rows, replace=False))
            return x[picks], y[picks]

        x, y, val_x, val_y, unit = self.data
        return Data(*some(x, y), *some(val_x, val_y), unit)

    def _start(self, key: Key) -> Layers:
        recipe, sizes = self.job.recipe, self.job.sizes(key.width)
        rng = np.random.default_rng([key.seed, key.width])
        return initial_layers(
            recipe.init, recipe.init_limit, sizes, key.activation, self.region, rng
        )

    def train_once(self, chunk: Chunk) -> list[Outcome]:
        """Train the chunk's networks with an optimizer other than `best`."""
        settings, objective = self.job.recipe.optimizer, self.job.recipe.objective
        assert isinstance(settings, SingleFit)
        steps = settings.total_steps(len(self.job.problem.train.x))
        if isinstance(settings, FirstOrder):
            settings = replace(settings, lr=None, epochs=None)  # lr is traced
        # A high p-norm sees only the worst points, so least squares finds the shape first.
        head_start = steps // 2 if objective == "max" else 0
        outcomes = [Outcome.at_start(self._start(key)) for key in chunk.keys]
        for norm, length in (("mse", head_start), (objective, steps - head_start)):
            if length:
                starts, phase = [it.layers for it in outcomes], replace(settings, steps=length)
                legs = self.fit(chunk, starts, phase, norm, self.data, length)
                outcomes = list(map(Outcome.then, outcomes, legs))
        return outcomes

    def fit(
        self,
        chunk: Chunk,
        starts: Sequence[Layers],
        settings: SingleFit,
        objective: str,
        data: Data,
        steps: int,
    ) -> list[Outcome]:
        """Train each of the chunk's networks from its start, in one vmap."""
        job, padded = self.job, self.job.sizes(chunk.bucket)
        nets = [
            Net._make(
                (
                    pad(layers, padded).astype(self.dtype),
                    np.array(job.recipe.hidden(key.width), np.int32),
                    np.int32(chunk.activations.index(key.activation)),
                    self.dtype.type(key.lr),
                    np.uint32(key.seed),
                )
            )
            for key, layers in zip(chunk.keys, starts, strict=True)
        ]
        architecture = Architecture(padded, chunk.activations, job.recipe.output_activation)
        goal = -1 if settings.goal is None else math.sqrt(settings.goal) / self.unit
        limits = Limits._make((self.dtype.type(goal), np.int32(steps)))
        run = SingleRun(architecture, settings, objective)
        fits = run_batch(run, nets, chunk.lanes, data, limits)
        return [
            Outcome(
                unpad(fit.weights, padded, job.sizes(key.width)),
                STATUSES[fit.status],
                int(fit.steps),
                self.in_user_units(fit.history),
            )
            for key, fit in zip(chunk.keys, fits, strict=True)
        ]

    def in_user_units(self, history: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return history[history[:, 0] >= 0] * np.array([1, self.unit, self.unit])

    def finish(self, key: Key, outcome: Outcome, method: str) -> Trained:
        """Measure the network as it will be saved."""
        layers, status, steps, history = outcome
        network = self.job.network(layers, key.activation)
        errors = Errors() if status == "diverged" else self.job.measure(network)[0]
        status = "diverged" if np.isnan(errors.max_error) else status
        return Trained(key, layers, status, steps, method, errors, history)
