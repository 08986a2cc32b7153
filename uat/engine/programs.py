"""jit(vmap(...)): the one place where a function of one network becomes a compiled batch."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from uat.engine.devices import current_device

_CPU_OPTIONS: dict[str, Any] = {
    # The workers supply the parallelism. XLA's own threads would only hand work to and fro.
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_backend_optimization_level": 1,  # compiles in a third less time, and is as fast to run
}
if jax.__version_info__ < (0, 11):  # later releases have no choice of emitters
    _CPU_OPTIONS["xla_cpu_use_fusion_emitters"] = False  # the older ones compile in half the time
    _CPU_OPTIONS["xla_cpu_parallel_codegen_split_count"] = 2  # each piece has its overhead
# Gradient steps gain a third from AVX-512, which XLA avoids. The float64 solvers gain nothing.
_FLOAT32_OPTIONS: dict[str, Any] = _CPU_OPTIONS | {"xla_cpu_prefer_vector_width": 512}
_KEPT_PROGRAMS = 512  # a long-lived process with ever new models must not keep them all
_registry = threading.Lock()


class _Compiled:
    """Compiled by the first worker that needs it, while any others wait."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.executable: Any = None


@lru_cache(_KEPT_PROGRAMS)
def _compiled(program: Callable[..., Any], signature: Any, device: Any) -> _Compiled:
    return _Compiled()


def _vmapped(program: Callable[..., Any]) -> Callable[..., Any]:
    def batched(lanes: Any, shared: Any) -> Any:
        if len(jax.tree.leaves(lanes)[0]) > 1:
            return jax.vmap(program, (0, None))(lanes, shared)
        # Alone, a network keeps real branches and loops, which vmap would turn into selects.
        result = program(jax.tree.map(lambda leaf: leaf[0], lanes), shared)
        return jax.tree.map(lambda leaf: leaf[None], result)

    return batched


@contextmanager
def arithmetic() -> Iterator[None]:
    """Both settings are scoped to this thread. "highest" keeps GPUs from rounding to TF32."""
    with jax.enable_x64(), jax.default_matmul_precision("highest"):
        yield


def compile_lanes(program: Callable[..., Any], arguments: tuple[Any, Any], device: Any) -> Any:
    """`arguments` are on the device, or are shapes that name it."""
    is_float32 = any(leaf.dtype == "float32" for leaf in jax.tree.leaves(arguments))
    options = _FLOAT32_OPTIONS if is_float32 else _CPU_OPTIONS
    with arithmetic():
        lowered = jax.jit(_vmapped(program)).lower(*arguments)
        return lowered.compile(options if device.platform == "cpu" else None)


def executable_for(program: Callable[..., Any], lanes: Any, shared: Any) -> Any:
    """For a worker's device. `program` is hashable, and equal programs share a compilation."""
    signature = tuple((leaf.shape, leaf.dtype) for leaf in jax.tree.leaves((lanes, shared)))
    device = current_device()
    with _registry:
        compiled = _compiled(program, signature, device)
    with compiled.lock, arithmetic():
        if compiled.executable is None:
            arguments = jax.device_put((lanes, shared), device)
            compiled.executable = compile_lanes(program, arguments, device)
    return compiled.executable


def run_lanes(program: Callable[..., Any], lanes: Any, shared: Any) -> Any:
    """`program(lane, shared)` along the first axis of `lanes`, on a worker's device."""
    executable = executable_for(program, lanes, shared)
    with arithmetic():  # it moves the arrays itself, in a tenth of the time of `jax.device_put`
        return jax.tree.map(np.asarray, executable(lanes, shared))
