"""Compiles each kind of program for an H100, with none present, and checks what XLA makes of it.

`make gpu-check` runs this with JAX's CUDA plugin. Arguments choose cases by a part of their name.
"""

import math
import re
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.topologies import get_topology_desc

from uat.engine import costs, plan
from uat.engine.calls import Caller, Chunk, ChunkCaller, Progress
from uat.engine.measuring import measuring_call
from uat.engine.programs import arithmetic, compile_lanes
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.problems.build import problem_from_python
from uat.search.base import Candidate, FitRequest, Fork, Search, Shared
from uat.search.cross_validation import descents_of
from uat.search.fitter import Fitter
from uat.search.single import single_fits

# XLA's GpuTargetConfigProto for an H100 SXM, from NVIDIA's published figures for the card and for
# compute capability 9.0.
_KIB = 1024
_H100 = f"""
platform_name: "CUDA"
device_description_str: "H100 SXM"
dnn_version_info {{ major: 9 }}
gpu_device_info {{
  cuda_compute_capability {{ major: 9 minor: 0 }}
  core_count: 132
  fpus_per_core: 128
  clock_rate_ghz: 1.98
  device_memory_size: {80 * 10**9}
  memory_bandwidth: {3350 * 10**9}
  l2_cache_size: {50 * _KIB**2}
  shared_memory_per_core: {228 * _KIB}
  shared_memory_per_block: {48 * _KIB}
  shared_memory_per_block_optin: {227 * _KIB}
  registers_per_core_limit: {64 * _KIB}
  registers_per_block_limit: {64 * _KIB}
  threads_per_warp: 32
  threads_per_block_limit: 1024
  threads_per_core_limit: 2048
  block_dim_limit_x: {2**31 - 1}
  block_dim_limit_y: {2**16 - 1}
  block_dim_limit_z: {2**16 - 1}
}}
"""
_HARDWARE = plan.Hardware(True, 45 * 10**9)  # three quarters of what JAX takes of the card
_SEEDS, _ACTIVATIONS = 32, ("tanh", "gelu")
_QR_ROWS_PER_MATRIX = 128  # GeqrfDispatch, in jaxlib/gpu/solver_kernels_ffi.cc
_FACTORISATIONS = {
    "cusolver_geqrf_ffi": "QR",
    "cusolver_potrf_ffi": "Cholesky",
    "__cublas$triangularSolve": "triangular solve",
}
_CUSTOM_CALL = re.compile(r'= \(?\w+\[([\d,]*)\].* custom-call\(.*custom_call_target="([^"]+)"')


class Case(NamedTuple):
    optimizer: str
    width: int
    options: dict[str, Any]
    target: Any = "sin(3*x)"
    data: dict[str, Any] = {}  # noqa: RUF012
    factorisations: tuple[str, ...] = ()  # that the program must hold
    is_measuring: bool = False
    has_line_search: bool = False  # Optax's loop, whose length is not known


_CHOLESKY, _QR = ("Cholesky", "triangular solve"), ("QR", "triangular solve")
_TWO_INPUTS, _SIX_INPUTS = "exp(sin(3*x)+y**2)", "sin(x1*x2+x3*x4+x5*x6)"
CASES = {
    "projection": Case("best", 60, {}, factorisations=(*_QR, "Cholesky")),
    "projection, 6 inputs, 4,096 points": Case(
        "best", 30, {}, _SIX_INPUTS, {"points": 4096}, (*_QR, "Cholesky")
    ),
    "annealed, depth 2": Case("best", 16, {"depth": 2}, factorisations=_QR),
    "annealed, depth 2, 4,096 points": Case(
        "best", 16, {"depth": 2}, data={"points": 4096}, factorisations=_QR
    ),
    "annealed, rbf, 4,096 points": Case(
        "best", 30, {"model": "rbf"}, data={"points": 4096}, factorisations=_QR
    ),
    "Bayesian, synthetic rows": Case("best", 16, {}, "boston", factorisations=_CHOLESKY),
    "lm": Case("lm", 90, {}, factorisations=_CHOLESKY),
    "lm, float32, residual": Case(
        "lm", 16, {"model": "residual", "dtype": "float32"}, factorisations=_CHOLESKY
    ),
    "lm, depth 2, 10,000 points": Case(
        "lm", 16, {"depth": 2}, data={"points": 10_000}, factorisations=_CHOLESKY
    ),
    "lbfgs, siren": Case("lbfgs", 30, {"model": "siren"}, has_line_search=True),
    "adam, float32": Case("adam", 90, {}),
    "adam, depth 3, float64": Case("adam", 60, {"depth": 3, "dtype": "float64"}),
    "adamw, float32, kan": Case("adamw", 16, {"model": "kan"}),
    "sgd, float32, minibatches": Case("sgd", 30, {"batch_size": 100}),
    "lion, float32, max error": Case("lion", 30, {"objective": "max"}),
    "muon, float32, depth 2": Case("muon", 30, {"depth": 2}),
    "measuring": Case("adam", 90, {}, is_measuring=True),
    "measuring, depth 3": Case("adam", 60, {"depth": 3}, _TWO_INPUTS, is_measuring=True),
    "measuring, kan": Case("adam", 16, {"model": "kan"}, is_measuring=True),
}


def requests_of(search: Search[Any]) -> list[FitRequest]:
    """The first that it makes, or that its last branch does."""
    asked = next(search)
    if not isinstance(asked, Fork):
        return list(asked)
    last = asked.searches[-1]
    return requests_of(last.search if isinstance(last, Shared) else last)


def planned(case: Case) -> tuple[Any, Any, int, int]:
    """The program that the engine would run, its arguments, its lanes, and their planned bytes."""
    recipe = Recipe.from_options(case.optimizer, None, dict(case.options))
    job = Job(problem_from_python(case.target, **case.data), recipe)
    names = _ACTIVATIONS if recipe.model.takes("activation") else "tanh"
    keys = list(recipe.grid(case.width, names, range(_SEEDS)))
    layout, key = plan.Layout(job, keys, _HARDWARE, 1, "auto"), keys[0]
    bucket, activations, lanes = layout.group_of(key)
    hidden, rng = job.shapes.hidden(key.budget), np.random.default_rng(0)
    start = recipe.model.start(job.shapes.sizes(hidden), key.activation, job.data.extent, rng)
    candidate = Candidate.start("", hidden, start)
    if case.is_measuring:
        fits = [(key.activation, candidate)] * lanes
        program, *arguments = measuring_call(job, bucket, activations, fits)
        return program, arguments, lanes, lanes * costs.measuring_memory(job, bucket)

    empty: Any = SimpleNamespace(wants=lambda key: True)
    search: Search[Any] = single_fits(job, [key], empty, lambda *_: ())
    if recipe.optimizer.is_search:
        explore = Fitter(job, key).explore([candidate], recipe.optimizer.steps)
        search = descents_of(job, key, case.width) if job.data.folds else explore
    request = requests_of(search)[0]
    call = layout.call_for(request)
    call = call._replace(lanes=layout.lane_counts(call)[0])  # the fewest batch the least
    state = ChunkCaller(Caller(job)).arguments(call, [request], [Progress()])
    chunk = Chunk(call.program, layout.chunk_steps(request))
    return chunk, state, call.lanes, call.lanes * layout.memory(call)


def compiled_for(device: Any, program: Any, arguments: Any) -> Any:
    sharding = jax.sharding.SingleDeviceSharding(device)
    with arithmetic():
        shapes = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), arguments
        )
    return compile_lanes(program, shapes, device)


def factorisations(text: str) -> Iterator[tuple[str, bool]]:
    """Each call of cuSOLVER's or of a triangular solve, and whether it is a batched one."""
    for shape, target in _CUSTOM_CALL.findall(text):
        if target in _FACTORISATIONS or target.startswith("cusolver"):
            *batch, rows, columns = map(int, shape.split(","))
            matrices, name = math.prod(batch), _FACTORISATIONS.get(target)
            is_short = name != "QR" or max(rows, columns) // matrices <= _QR_ROWS_PER_MATRIX
            yield name or target, bool(name) and matrices > 1 and is_short


def waits(text: str) -> int:
    """Branches, and loops of unknown length: at each, a GPU waits for the host."""
    lines = text.splitlines()
    loops = sum(" while(" in line and "known_trip_count" not in line for line in lines)
    return loops + sum(" conditional(" in line for line in lines)


def check(name: str, case: Case, device: Any) -> bool:
    program, arguments, lanes, allowed = planned(case)
    compiled = compiled_for(device, program, arguments)
    text, sizes = compiled.as_text(), compiled.memory_analysis()
    used = sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes
    found = set(factorisations(text))
    kinds = {kind for kind, _ in found}
    faults = [f"{kind} is not batched" for kind, is_batched in found if not is_batched]
    faults += ["other factorisations than expected"] * (kinds != set(case.factorisations))
    faults += ["more memory than planned"] * (used > allowed)
    faults += ["waits for the host"] * (waits(text) > 0 and not case.has_line_search)
    memory = f"{used / 1e6:,.0f} | {allowed / 1e6:,.0f}"
    cells = name, lanes, memory, ", ".join(sorted(kinds)), waits(text), "; ".join(faults) or "ok"
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return not faults


def main(parts: list[str]) -> int:
    cases = {name: it for name, it in CASES.items() if any(part in name for part in parts or [""])}
    if not cases:
        sys.exit(f"No case has {' or '.join(parts)} in its name: {'; '.join(CASES)}")
    jax.config.update("jax_platforms", "cpu")
    [device] = get_topology_desc("h100", "cuda", target_config=_H100, topology="1x1x1").devices
    print("| Program | Lanes | XLA's MB | Planned MB | Factorisations | Waits | Check |")
    print("|---" * 7 + "|")
    passed = [check(name, case, device) for name, case in cases.items()]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
