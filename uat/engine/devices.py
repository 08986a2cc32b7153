"""The devices, and a pool of threads that keeps all of them busy."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import jax
from threadpoolctl import threadpool_limits

from uat.core.backends import start_backends
from uat.core.checks import UatError, choice
from uat.engine.allowance import cores as cores
from uat.engine.allowance import host_memory
from uat.engine.placement import DEVICES

_thread = threading.local()


def find_devices(device: str) -> list[Any]:
    """Starts JAX's backends."""
    platform = None if choice("device", device, DEVICES) == "auto" else device
    allowed = jax.config.values["jax_platforms"]
    if device == "cpu" and allowed and "cpu" not in allowed:
        jax.config.update("jax_platforms", f"{allowed},cpu")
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
