"""The devices, and a pool of threads that keeps all of them busy."""

import math
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from typing import Any

import jax
import psutil
from threadpoolctl import threadpool_limits

from uat.core.backends import start_backends
from uat.core.checks import UatError, choice
from uat.engine.placement import DEVICES

_MEMBERSHIPS, _HIERARCHY = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_SLURM_UNIT = 2**20  # bytes
_thread = threading.local()


def find_devices(device: str) -> list[Any]:
    """Starts JAX's backends."""
    platform = None if choice("device", device, DEVICES) == "auto" else device
    if (failure := start_backends()) and device != "cpu":
        raise UatError(
            f"device={device}, but JAX cannot start: {failure:.300}. Check the GPU's driver, JAX's "
            "plugin for it and JAX_PLATFORMS, or use device=cpu."
        )
    try:
        return jax.local_devices(backend=platform)
    except RuntimeError as error:
        raise UatError(
            f"device={device}, but JAX finds no such device. Install uat's cuda extra on a "
            "machine with a GPU, check JAX_PLATFORMS, or use device=cpu."
        ) from error


def memory_of(device: Any) -> int:
    """The bytes that training may use."""
    # A CPU has no statistics, and neither has a GPU under some allocators.
    stats = device.memory_stats() or {}
    return stats.get("bytes_limit", host_memory()) * 3 // 4


def current_device() -> Any:
    """The device of the worker that calls this."""
    return _thread.device


@contextmanager
def workers(devices: list[Any], count: int) -> Iterator[ThreadPoolExecutor]:
    """Threads that take turns at the devices. XLA runs their programs side by side.

    Small matrices gain nothing from a threaded BLAS, and its sums would depend on the core count.
    """
    turns = cycle(devices)

    def bind() -> None:
        _thread.device = next(turns)

    pool = ThreadPoolExecutor(count, "uat-worker", bind)
    with threadpool_limits(1):
        try:
            yield pool
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def cores() -> int:
    bound = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = (
        *_cgroup_limits("", "cpu.max"),
        *_cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    )
    return min([bound or 1, *(math.ceil(time / period) for time, period in quotas)])


def host_memory() -> int:
    """In bytes."""
    limits = (*_cgroup_limits("", "memory.max"), *_cgroup_limits("memory", "memory.limit_in_bytes"))
    per_node, per_cpu, cpus = (
        int(os.environ.get(f"SLURM_{name}") or 0)
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    slurm = (per_node or per_cpu * (cpus or cores())) * _SLURM_UNIT  # 0 is the whole node
    total = psutil.virtual_memory().total
    return min(total, slurm or total, *(limit for (limit,) in limits))


def _cgroup_limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each group around this process that sets a limit.

    Version 2 has no `controller`. A container may see only its own group, as the root.
    """
    lines = _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        group = Path(path.lstrip("/"))
        for around in (group, *group.parents) if controller in controllers.split(",") else ():
            with suppress(OSError):
                texts = ((_HIERARCHY / controller / around / name).read_text() for name in names)
                if (words := " ".join(texts).split())[0].isdecimal():  # not "max" or -1
                    yield [*map(int, words)]
