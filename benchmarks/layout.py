"""The layout for a GPU, run on a CPU: how few and how full its calls are. Nothing is timed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.accuracy import sweep
from benchmarks.bench import Bench, print_table
from uat.engine import plan, train
from uat.engine.calls import Call, ChunkCaller, Progress
from uat.search.base import FitRequest

ACTIVATIONS, SEEDS = ["tanh", "sigmoid", "gelu", "sin"], 8
_FEW_POINTS = 128  # without --full: a CPU pays for each lane in turn
_MEMORY = 60 * 10**9  # about what an H100 gives
# The two layouts round differently, and a search amplifies that as it would another seed. Over
# one sweep's seeds chance alone can exceed these ratios, so the errors are those of several.
_SWEEPS = 2
_MEAN_RATIO, _WORST_RATIO = 1.1, 1.25


@dataclass
class Counts:
    """Of a search, whose every iteration is one step. Work is steps times parameters squared."""

    calls: int = 0
    fullest: int = 0  # the most fits in one call
    lane_steps: int = 0  # spare and finished lanes too
    useful_steps: int = 0
    work: int = 0  # of all lane-steps, at the padded size
    useful_work: int = 0
    programs: set[Call] = field(default_factory=set)

    def add(self, call: Call, steps: int, fits: Sequence[tuple[FitRequest, int]]) -> None:
        """One chunk, with the steps that each fit took in it."""
        self.calls += 1
        self.fullest = max(self.fullest, len(fits))
        self.programs.add(call)
        self.lane_steps += call.lanes * steps
        self.work += (
            call.lanes * steps * call.program.model.count_parameters(call.program.sizes) ** 2
        )
        for request, taken in fits:
            self.useful_steps += taken
            self.useful_work += taken * sum(array.size for array in request.start.values()) ** 2

    @property
    def useful(self) -> float:
        return self.useful_steps / self.lane_steps


@contextmanager
def as_on_a_gpu() -> Iterator[Counts]:
    """While this lasts, sweeps are laid out for one GPU, and their chunks are counted."""
    counts, run = Counts(), ChunkCaller.__call__

    def counted(
        caller: ChunkCaller,
        call: Call,
        steps: int,
        requests: list[FitRequest],
        before: list[Progress],
    ) -> list[Progress]:
        after = run(caller, call, steps, requests, before)
        taken = [new.iterations - old.iterations for old, new in zip(before, after, strict=True)]
        counts.add(call, steps, list(zip(requests, taken, strict=True)))
        return after

    with (
        patch.object(train, "hardware_of", lambda *_: (plan.Hardware(True, _MEMORY), 1)),
        patch.object(ChunkCaller, "__call__", counted),
    ):
        yield counts


def gpu_layout(bench: Bench) -> None:
    common: dict[str, Any] = {"width": "1..30", "device": "cpu"}
    common |= {} if bench.full else {"points": _FEW_POINTS}

    def curves(index: int) -> pd.DataFrame:
        seeds = range(index * SEEDS, (index + 1) * SEEDS)
        return sweep(bench, activation=ACTIVATIONS, seed=seeds, **common).table

    with as_on_a_gpu() as one:
        sweep(bench, activation=ACTIVATIONS[0], **common)
    with as_on_a_gpu() as many:
        in_chunks = [curves(0)]

    def row(name: str, it: Counts) -> list[Any]:
        shares = f"{it.useful:.1%}", f"{it.work / it.useful_work:.1f}"
        return [name, f"{it.calls:,}", len(it.programs), f"{it.lane_steps:,}", *shares]

    header = "Curves", "Calls", "Programs", "Lane-steps", "Useful", "Work over useful work"
    print_table(header, [row("1", one), row(str(len(ACTIVATIONS) * SEEDS), many)])
    print(bench.goal("One curve in 650 calls, 35% useful", one.calls <= 650 and one.useful >= 0.35))
    print(bench.goal("70% of lane-steps useful", many.useful >= 0.7))
    print(bench.goal("Twice the calls of one curve", many.calls <= 2 * one.calls), flush=True)

    with as_on_a_gpu():
        in_chunks += map(curves, range(1, _SWEEPS))
    ours, usual = (
        pd.concat(tables).set_index(["activation", "seed", "width"])["test_rmse"]
        for tables in (in_chunks, map(curves, range(_SWEEPS)))
    )
    compare(bench, ours / usual)


def compare(bench: Bench, ratios: pd.Series) -> None:
    """A curve's widths build on each other, so each curve counts as one sample."""
    logs = ratios.map(np.log).groupby(["activation", "seed"]).mean()

    def row(name: Any, sample: pd.Series, most: float) -> list[str]:
        low, ratio, high = np.exp(sample.mean() + sample.sem() * np.array([-2, 0, 2]))
        verdict = bench.goal(f"{most} times", ratio <= most)
        return [name, f"{ratio:.2f}", f"{low:.2f} to {high:.2f}", verdict]

    print("\nTest RMSE over the CPU layout's, as a geometric mean:\n")
    each = [row(name, sample, _WORST_RATIO) for name, sample in logs.groupby("activation")]
    header = "Activation", "Ratio", "Within two standard errors", "Goal"
    print_table(header, [*each, row("all", logs, _MEAN_RATIO)])
