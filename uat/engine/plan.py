"""Which networks share a program and a call, and which shard trains them.

On a CPU a network's bucket and its number of lanes follow from its own size alone. So it runs
through the same arithmetic in any sweep, and long fits, which amplify rounding, still agree.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, TypeVar

from uat.core.grid import Grid, Key
from uat.engine import costs
from uat.engine.calls import Call, Program
from uat.engine.placement import MAX_LANES
from uat.jobs.job import Job
from uat.models.activations import traits
from uat.search.base import FitRequest

T = TypeVar("T")
Bucket = tuple[int, ...]  # the hidden layers' sizes that networks are padded to

# A compilation costs about a second, so there are more buckets where padding costs more.
_FIRST_ORDER_EDGES = (8, 32, 64, 100)
_SECOND_ORDER_EDGES = (8, 16, 22, 28, 34, 42, 52, 64, 76, 88, 100)
_LADDER_EDGES = (12, 25, 35, 50, 72, 88, 105)  # for one layer: most are where descents start
_GPU_EDGES = (16, 32, 48, 64, 96, 128)  # few, as a GPU's compilations take longer
_GROWTH, _VECTOR = 1.2, 8  # beyond the edges buckets grow so, in whole vector registers
_CACHE_VALUES = 1 << 15  # a step's arrays stay in a core's L2 cache
_LONE_VALUES = 1 << 12  # such a step outweighs its overheads, and a vmap only compiles slower
_MAX_CPU_LANES = 16  # more gain nothing, and wait longer for their slowest
_SEARCH_LANES = (16, 32, 64, 128, 256)  # on a GPU; each is a compilation
_GPU_CALL_BYTES = 8 * 10**9  # work enough, and the host must hold the carries between chunks
_QR_ROWS_PER_LANE = 128  # with more, jaxlib runs the lanes' QRs one after another
_MOST_LANES_FOR_QR = 64  # a taller QR is work enough by itself
# A fit idles for half a chunk when it ends, and those of a search take about 20 steps.
_SEARCH_CHUNK, _CHUNKS_PER_FIT = 6, 8
_COMPILE_OPERATIONS = {False: 1e10, True: 1e13}  # what a CPU, or a GPU, does in that second
_MOST_PADDING = 5e10  # operations: these outlast even a deep network's compilation


class Hardware(NamedTuple):
    is_gpu: bool
    memory: int  # bytes that one worker may use


class Group(NamedTuple):
    """Networks that share a program."""

    bucket: Bucket
    activations: tuple[str, ...]
    lanes: int


def bucket_of(job: Job, hidden: tuple[int, ...], hardware: Hardware) -> Bucket:
    stages = job.recipe.optimizer.stages()
    if not (job.recipe.model.is_masked and all(stage.ignores_padding for stage in stages)):
        return hidden
    recipe = replace(job.recipe, depth=len(hidden))  # `best` also fits shallower networks
    width = recipe.width_of(hidden)
    edges: Sequence[int] = _FIRST_ORDER_EDGES
    if hardware.is_gpu:
        edges = _GPU_EDGES
    elif recipe.optimizer.is_search and recipe.depth == 1 and not job.data.folds:
        edges = _LADDER_EDGES
    elif job.recipe.is_second_order:
        edges = _SECOND_ORDER_EDGES
    bucket = next((edge for edge in edges if edge >= width), edges[-1])
    while bucket < width:
        bucket = _VECTOR * math.ceil(bucket * _GROWTH / _VECTOR)
    padded = recipe.equal_layers(bucket)
    return padded if costs.memory(job, padded) <= hardware.memory else hidden


class Layout:
    """Which call serves a request. `keys` are the networks to come, and `lanes` is the user's."""

    def __init__(
        self, job: Job, keys: Sequence[Key], hardware: Hardware, workers: int, lanes: Any
    ) -> None:
        self._job, self._hardware, self._workers = job, hardware, workers
        self._asked: int | None = None if lanes == "auto" else lanes
        self._is_search = job.recipe.optimizer.is_search
        # A user's code may read globals, and act on them at any one size. So a job that has some
        # shares no compiled program with another.
        self._own_code = object() if job.own_code.fingerprints else None
        # On a CPU a search's fits run alone unless lanes are asked for, to stop when they like.
        self._most_lanes = self._asked or (_SEARCH_LANES[-1] if hardware.is_gpu else 1)
        self._bucket = cache(self._new_bucket)
        self._usual_bucket = cache(lambda budget: self._bucket(job.shapes.hidden(budget)))
        self._group, self._keys = cache(self._new_group), sorted(keys, key=lambda key: key.budget)
        self._counts = Counter((self._usual_bucket(key.budget), key.activation) for key in keys)
        self._names = sorted({key.activation for key in keys})
        self.has_chunks = self._most_lanes > 1 and (hardware.is_gpu or self._is_search)
        # One more than the workers, so that none idles while a search thinks or measures.
        self.searches_at_once = workers + 1
        if self.has_chunks and self._is_search:
            self.searches_at_once += self._most_lanes

    def group_of(self, key: Key) -> Group:
        return self._group(self._usual_bucket(key.budget), key.activation)

    def call_for(self, request: FitRequest) -> Call:
        key, model = request.key, self._job.recipe.model
        bucket, activations, lanes = self._group(self._bucket(request.hidden), key.activation)
        sizes = self._job.shapes.sizes(bucket)
        how = request.method, request.objective, self._job.loss.residual, self._own_code
        program = Program(model, sizes, activations, *how)
        more = len(request.more_rows.x) if request.more_rows else 0
        named = 0 if request.rows is None else len(request.rows)
        crowding = self._job.sampling.crowding(key.activation)
        return Call(program, lanes, request.most_rows, more, named, crowding)

    def family(self, call: Call) -> Call:
        """In chunks, a fit may run in any call of its family that is wide enough. Only a search's
        need to: single fits come in batches that fill their own."""
        program = call.program
        if not (self._is_search and program.model.is_masked):
            return call
        return call._replace(program=replace(program, sizes=(0,) * len(program.sizes)), lanes=0)

    def lane_counts(self, call: Call) -> list[int]:
        """Those that its chunks may have, rising."""
        room, sizes = self._room(self.memory(call)), call.program.sizes
        if not self._is_search:  # a batch's folds have lanes of their own
            folds = len(self._job.parts) - 1 if call.named_rows else 1
            return [min(self._asked or call.lanes * folds, room, MAX_LANES)]
        most = min(call.lanes, room)
        columns = getattr(call.program.method, "order", sizes[-2] + 1)
        fewest = (self._points(call) * self._job.loss.values + columns) / _QR_ROWS_PER_LANE
        fewest *= fewest <= _MOST_LANES_FOR_QR
        counts = [count for count in _SEARCH_LANES if fewest <= count <= most]
        return counts if counts and not self._asked else [most]

    def memory(self, call: Call) -> int:
        """Bytes for each lane. A search's solvers may hold the whole Jacobian."""
        hidden = call.program.sizes[1:-1]
        return costs.memory(self._job, hidden, self._is_search * self._points(call))

    def _points(self, call: Call) -> int:
        rows = call.named_rows or call.most_rows or len(self._job.data.rows[0].x)
        return rows + call.more_rows

    def _room(self, lane_bytes: int) -> int:
        """For lanes in one call."""
        memory = self._hardware.memory
        if self._hardware.is_gpu and not self._asked:
            memory = min(memory, _GPU_CALL_BYTES)
        return max(1, memory // lane_bytes)

    def chunk_steps(self, request: FitRequest) -> int:
        return _SEARCH_CHUNK if self._is_search else math.ceil(request.steps / _CHUNKS_PER_FIT)

    def batches(self, programs_first: bool) -> list[list[Key]]:
        """The keys, a call's worth at a time and by rising budget. One batch of each program may go
        first, so that the compilations run side by side."""
        groups: dict[Group, list[Key]] = defaultdict(list)
        for key in self._keys:
            groups[self.group_of(key)].append(key)
        batches = [
            (programs_first and start > 0, keys[start].budget, keys[start : start + group.lanes])
            for group, keys in groups.items()
            for start in range(0, len(keys), group.lanes)
        ]
        return [keys for *_, keys in sorted(batches, key=lambda batch: batch[:2])]

    def _new_bucket(self, hidden: tuple[int, ...]) -> Bucket:
        """A fit that runs alone and to its last step is not padded if compiling it is quicker."""
        job = self._job
        padded = bucket_of(job, hidden, self._hardware)
        if self._hardware.is_gpu or job.recipe.optimizer.stops_early:
            return padded
        waste = costs.operations(job, padded) - costs.operations(job, hidden)
        return hidden if waste > _MOST_PADDING and self._lanes(hidden, 1) == 1 else padded

    def _new_group(self, bucket: Bucket, activation: str) -> Group:
        # An activation that is not elementwise stays apart: it has no fast path.
        names = tuple(name for name in self._names if traits(name).is_elementwise)
        if activation not in names or not self._mixes(bucket):
            names = (activation,)
        networks = sum(self._counts[bucket, name] for name in names)
        return Group(bucket, names, self._lanes(bucket, math.ceil(networks / self._workers)))

    def _mixes(self, bucket: Bucket) -> bool:
        """A vmapped switch runs every branch, so unless lanes are asked for, activations share a
        program only where that waste is less than the compilations that it saves."""
        if self._asked or self._is_search:
            return self._most_lanes > 1
        networks = sum(self._counts[bucket, name] for name in self._names)
        operations = networks * costs.operations(self._job, bucket)
        return operations <= _COMPILE_OPERATIONS[self._hardware.is_gpu]

    def _lanes(self, bucket: Bucket, networks: int) -> int:
        most = self._room(costs.memory(self._job, bucket))
        if self._asked or self._is_search:
            return min(most, self._most_lanes)
        if self._hardware.is_gpu:
            return math.ceil(networks / math.ceil(networks / min(most, MAX_LANES)))
        if (values := costs.step_values(self._job, bucket)) >= _LONE_VALUES:
            return 1
        return min(most, _MAX_CPU_LANES, _CACHE_VALUES // values)


def share(items: Sequence[T], weights: Sequence[float], shard: int, shards: int) -> list[T]:
    """One shard's items: the most expensive first, each to the shard with the least so far."""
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
    keys, cost = list(grid), {n: costs.operations(job, job.shapes.hidden(n)) for n in grid.budgets}
    return share(keys, [cost[key.budget] for key in keys], shard, shards)
