"""jit(vmap(...)): the one place where a function of one network becomes a compiled batch."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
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


class _Program:
    """Compiled by the first worker that needs it, while any others wait."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.compiled: Any = None


@cache
def _program(function: Callable[..., Any], signature: Any, device: Any) -> _Program:
    return _Program()


_registry = threading.Lock()


def _vmapped(function: Callable[..., Any], lanes: int) -> Callable[..., Any]:
    def batched(each: Any, *shared: Any) -> Any:
        if lanes > 1:
            return jax.vmap(lambda item: function(item, *shared))(each)
        # Alone, a network keeps real branches and loops, which vmap would turn into selects.
        result = function(jax.tree.map(lambda leaf: leaf[0], each), *shared)
        return jax.tree.map(lambda leaf: leaf[None], result)

    return batched


def run_batch(
    function: Callable[..., Any], each: Sequence[Any], lanes: int, *shared: Any
) -> list[Any]:
    """`[function(item, *shared) for item in each]`, as one vmap of `lanes` on a worker's device.

    `function` is hashable, and equal functions share a compilation.
    """
    filled = [*each, *[each[-1]] * (lanes - len(each))]
    arguments = (jax.tree.map(lambda *leaves: np.stack(leaves), *filled), *shared)
    signature = tuple((np.shape(leaf), leaf.dtype) for leaf in jax.tree.leaves(arguments))
    device = current_device()
    with _registry:
        program = _program(function, signature, device)
    # Both settings are scoped to this thread. "highest" keeps GPUs from rounding to TF32.
    with jax.enable_x64(), jax.default_matmul_precision("highest"):
        arguments = jax.device_put(arguments, device)
        with program.lock:
            if program.compiled is None:
                batched = _vmapped(function, lanes)
                options = _CPU_OPTIONS if device.platform == "cpu" else None
                program.compiled = jax.jit(batched).lower(*arguments).compile(options)
        leaves, tree = jax.tree.flatten(jax.device_get(program.compiled(*arguments)))
    return [jax.tree.unflatten(tree, [leaf[lane] for leaf in leaves]) for lane in range(len(each))]
