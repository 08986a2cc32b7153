"""Grid -> buckets -> chunks -> shards.

On a CPU a network's bucket and its number of lanes follow from its own width alone. So it runs
through the same arithmetic in any company, and long fits, which amplify rounding, still agree.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from uat.core.grid import Grid, Key
from uat.engine import costs
from uat.engine.job import Job

T = TypeVar("T")

# A compilation costs about a second, so there are more buckets where padding is dearer.
_FIRST_ORDER_EDGES = (8, 32, 64, 100)
_SECOND_ORDER_EDGES = (8, 16, 28, 40, 52, 64, 76, 88, 100)
_GPU_EDGES = (32, 128)
_CACHE_VALUES = 1 << 15  # a step's arrays stay in a core's L2 cache
_LONE_VALUES = 1 << 12  # such a step outweighs its overheads, and a vmap only compiles slower
_MAX_CPU_LANES = 16
_MAX_GPU_LANES = 1 << 14
_COMPILE_OPERATIONS = {False: 1e10, True: 1e13}  # what a CPU, or a GPU, does in that second


class Hardware(NamedTuple):
    is_gpu: bool
    memory: int  # bytes that one worker may use


class Chunk(NamedTuple):
    """Networks that train in one vmap."""

    keys: tuple[Key, ...]
    bucket: int  # the width that they are padded to
    activations: tuple[str, ...]
    lanes: int


def bucket_of(job: Job, width: int, hardware: Hardware) -> int:
    edges: Sequence[int] = _FIRST_ORDER_EDGES
    if hardware.is_gpu:
        edges = _GPU_EDGES
    elif costs.is_second_order(job):
        edges = _SECOND_ORDER_EDGES
    bucket = next((edge for edge in edges if edge >= width), edges[-1])
    while bucket < width:
        bucket = 2 * bucket if hardware.is_gpu else 8 * math.ceil(bucket * 1.2 / 8)
    return bucket if costs.memory(job, bucket) <= hardware.memory else width


def lanes_for(job: Job, bucket: int, networks: int, hardware: Hardware) -> int:
    most = max(1, hardware.memory // costs.memory(job, bucket))
    if hardware.is_gpu:
        return math.ceil(networks / math.ceil(networks / min(most, _MAX_GPU_LANES)))
    if (values := costs.step_values(job, bucket)) >= _LONE_VALUES:
        return 1
    return min(most, _MAX_CPU_LANES, _CACHE_VALUES // values)


def chunks(job: Job, keys: Sequence[Key], hardware: Hardware, workers: int) -> list[Chunk]:
    """The chunks by rising width."""
    buckets: dict[int, list[Key]] = defaultdict(list)
    bucket_by_width = {w: bucket_of(job, w, hardware) for w in {key.width for key in keys}}
    for key in sorted(keys, key=lambda key: key.width):
        buckets[bucket_by_width[key.width]].append(key)
    planned = []
    for bucket, members in buckets.items():
        for activations in _activation_groups(job, bucket, members, hardware):
            group = [key for key in members if key.activation in activations]
            lanes = lanes_for(job, bucket, math.ceil(len(group) / workers), hardware)
            for start in range(0, len(group), lanes):
                planned.append(
                    Chunk(tuple(group[start : start + lanes]), bucket, activations, lanes)
                )
    return sorted(planned, key=lambda chunk: chunk.keys[0].width)


def programs_first(chunks: list[Chunk]) -> list[Chunk]:
    """One chunk of each program goes first, so that the compilations run side by side."""
    firsts = {(chunk.bucket, chunk.activations): chunk for chunk in reversed(chunks)}
    return sorted(chunks, key=lambda chunk: chunk is not firsts[chunk.bucket, chunk.activations])


def _activation_groups(
    job: Job, bucket: int, keys: list[Key], hardware: Hardware
) -> list[tuple[str, ...]]:
    """A vmapped switch runs every branch, so activations share a program only where that waste
    is less than the compilations it saves. Softmax stays apart: it has no fast path."""
    names = sorted({key.activation for key in keys})
    mixable = tuple(name for name in names if name != "softmax")
    work = len(keys) * costs.operations(job, bucket)
    if len(mixable) < 2 or work > _COMPILE_OPERATIONS[hardware.is_gpu]:
        return [(name,) for name in names]
    return [mixable, *((name,) for name in names if name not in mixable)]


def share(items: Sequence[T], weights: Sequence[float], shard: int, shards: int) -> list[T]:
    """One shard's items: the dearest first, each to the shard with the least so far."""
    loads = [(0.0, index) for index in range(shards)]
    mine = []
    for position in sorted(range(len(items)), key=lambda position: -weights[position]):
        load, owner = loads[0]
        heapq.heapreplace(loads, (load + weights[position], owner))
        if owner == shard:
            mine.append(position)
    return [items[position] for position in sorted(mine)]


def shard_of(job: Job, grid: Grid, shard: int, shards: int) -> list[Key]:
    """Shards must agree on who trains what, so this looks at neither the folder nor the device."""
    keys, cost = list(grid), {width: costs.operations(job, width) for width in grid.widths}
    return share(keys, [cost[key.width] for key in keys], shard, shards)
