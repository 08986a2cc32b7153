"""GPUs, where there are any, and the code for them on CPU devices."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import psutil
import pytest
from commands import TINY, UAT, finish, start, write

import uat
from uat.engine import devices, plan
from uat.engine.devices import memory_of

needs_gpu = pytest.mark.skipif(jax.default_backend() != "gpu", reason="there is no GPU")
ADAM = {"optimizer": "adam", "steps": 100, "points": 64, "activation": ["tanh", "relu"]}


def errors(target="sin(3*x)", **options):
    return uat.sweep(target, domain=(-1, 2), report=False, **options).table["test_rmse"]


@needs_gpu
@pytest.mark.parametrize("dtype, tolerance", [("float64", 1e-9), ("float32", 1e-4)])
@pytest.mark.parametrize("depth", [1, 2])
def test_a_gpu_agrees_with_the_cpu(dtype, tolerance, depth):
    """TF32 would leave differences near 1e-3."""
    options = {**ADAM, "activation": "tanh", "width": "1..40", "dtype": dtype, "depth": depth}
    gpu, cpu = (errors(device=device, **options) for device in ("gpu", "cpu"))
    np.testing.assert_allclose(gpu, cpu, atol=tolerance)


@needs_gpu
@pytest.mark.parametrize("optimizer", ["lm", "best"])
def test_a_gpu_reaches_double_precision(optimizer):
    assert errors("tanh(2*x-1)", width=1, optimizer=optimizer, device="gpu").item() < 1e-12


def test_the_layout_for_a_gpu_gives_the_same_results(monkeypatch):
    options = {**ADAM, "width": "1..9", "dtype": "float64", "device": "cpu"}
    usual = errors(**options)
    as_on_a_gpu = plan.Hardware(True, 10**9)
    monkeypatch.setattr(plan, "Hardware", lambda is_gpu, memory: as_on_a_gpu)
    np.testing.assert_allclose(errors(**options), usual, atol=1e-9)
    assert errors("tanh(2*x-1)", width=1, points=64, device="cpu").item() < 1e-12


def test_one_task_uses_every_device():
    script = """
import jax
jax.config.update("jax_num_cpu_devices", 3)
import uat
used, put = set(), jax.device_put
jax.device_put = lambda arrays, device: used.add(device.id) or put(arrays, device)
uat.sweep(width=1, seed="0..199", optimizer="sgd", steps=5, points=16, device="cpu", report=False)
print(sorted(used))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "[0, 1, 2]\n", run.stderr


@pytest.fixture
def broken_plugin():
    """The environment for a backend that cannot start. Each attempt adds a mark to `attempts`."""
    plugin = """
from jax.extend.backend import register_backend_factory
def fail():
    with open("attempts", "a") as file:
        file.write("x")
    raise RuntimeError("the driver is too old")
def initialize():
    register_backend_factory("broken", fail, priority=500, fail_quietly=False)
"""
    write("site/jax_plugins/broken.py", plugin)
    path = os.pathsep.join([str(Path("site").absolute()), *sys.path])
    return {"PYTHONPATH": path, "JAX_PLATFORMS": ""}


@pytest.mark.slow
def test_commands_leave_a_broken_plugin_alone(broken_plugin):
    sweep = (UAT, "sweep", *TINY, "width=2", "model=rbf", "out=a")
    finish(start(*sweep, "device=cpu", **broken_plugin))
    finish(start(UAT, "report", "a", **broken_plugin))
    assert not Path("attempts").exists()
    message = finish(start(*sweep, "seed=1", **broken_plugin), status=1)
    assert "the driver is too old" in message and "device=cpu" in message


@pytest.mark.parametrize("platforms", ["", "cuda"])
def test_python_trains_on_the_cpu_beside_a_broken_backend(broken_plugin, platforms):
    script = """
import jax.numpy as jnp, uat
options = dict(domain=(0, 1), width=1, optimizer="sgd", steps=5, points=16, report=False)
network = uat.sweep(jnp.sin, device="cpu", **options).network()
network.export("net.onnx")
print(uat.prove(network, "sin(x)").bound < 9)
"""
    environment = broken_plugin | {"JAX_PLATFORMS": platforms, "CUDA_VISIBLE_DEVICES": ""}
    assert finish(start(sys.executable, "-c", script, **environment)).endswith("True\n")


def test_a_stored_model_runs_where_jax_platforms_names_no_device():
    options = {"model": "rbf", "width": 2, "optimizer": "sgd", "steps": 5, "points": 16}
    y = uat.sweep(**options, out="a", report=False).network()([0.5]).item()
    script = "import uat; print(uat.load('a').network()([0.5]).item())"
    output = finish(start(sys.executable, "-c", script, JAX_PLATFORMS="cuda"))
    assert float(output.split()[-1]) == pytest.approx(y)


GIB = 2**30
V1, V2 = "5:memory:/pod/task\n3:cpu,cpuacct:/pod/task\n0::/", "0::/pod/task"


@pytest.fixture
def machine(monkeypatch):
    """64 GiB and 16 cores, with the groups and the files that a test writes."""
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * GIB))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(devices, "_MEMBERSHIPS", Path("groups"))
    monkeypatch.setattr(devices, "_HIERARCHY", Path())
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


def gibibytes(stats=None):
    return memory_of(SimpleNamespace(memory_stats=lambda: stats)) / GIB


def test_a_device_without_statistics_gets_the_memory_of_the_host(machine):
    assert [gibibytes(it) for it in (None, {}, {"bytes_limit": 80 * GIB})] == [48, 48, 60]


@pytest.mark.parametrize(
    ("groups", "files", "memory", "cores"),
    [
        (V2, {"pod/task/memory.max": "max", "pod/task/cpu.max": "max 100000"}, 48, 16),
        (V2, {"pod/task/memory.max": 8 * GIB, "pod/task/cpu.max": "150000 100000"}, 6, 2),
        (V2, {"pod/task/memory.max": 8 * GIB, "pod/memory.max": 4 * GIB}, 3, 16),
        (V2, {"memory.max": 4 * GIB, "other/memory.max": GIB, "cpu.max": "1000 100000"}, 3, 1),
        (V1, {"memory/memory.limit_in_bytes": 2**63 - 4096}, 48, 16),
        (V1, {"memory/pod/memory.limit_in_bytes": 4 * GIB}, 3, 16),
        (V1, {"cpu/cpu.cfs_quota_us": 300, "cpu/cpu.cfs_period_us": 100}, 48, 3),
        (V1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 48, 16),
    ],
)
def test_plans_respect_a_container(machine, groups, files, memory, cores):
    for path, text in (files | {"groups": groups}).items():
        write(path, f"{text}\n")
    assert (gibibytes(), devices.cores()) == (memory, cores)


@pytest.mark.parametrize(
    ("variables", "memory"),
    [
        ({"MEM_PER_NODE": 16384}, 12),
        ({"MEM_PER_NODE": 0}, 48),
        ({"MEM_PER_CPU": 1024, "CPUS_ON_NODE": 4}, 3),
        ({"MEM_PER_CPU": 1024}, 12),
    ],
)
def test_plans_respect_slurm(machine, monkeypatch, variables, memory):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert gibibytes() == memory


@pytest.mark.slow
def test_only_fits_leave_the_first_cpu():
    # The second of two CPUs stands for a GPU: JAX's default device, which the host must not use.
    script = """
import jax, jax.numpy as jnp, numpy as np, uat
from jax._src import compiler
jax.config.update("jax_default_device", jax.devices()[1])
jax.local_devices = lambda **_: jax.devices()[:1]
used, compile = set(), compiler.compile_or_get_cached
def noted(backend, module, devices, *rest, **options):
    used.update(device.id for device in np.ravel(devices))
    return compile(backend, module, devices, *rest, **options)
compiler.compile_or_get_cached = noted
options = dict(device="cpu", width=2, points=16, optimizer="lm", steps=2, report=False)
uat.sweep(lambda x: jnp.sin(x), activation=lambda z: z / (1 + z**2), objective="h1", **options)
uat.sweep("x", model="rbf", **options).network()([0.5])
print(used)
"""
    flags = "--xla_force_host_platform_device_count=2"
    assert finish(start(sys.executable, "-c", script, XLA_FLAGS=flags)).split()[-1] == "{0}"


def test_a_bundled_model_is_sized_without_a_backend():
    script = """
from jax._src import xla_bridge
from uat.models.catalogue import model_from
print(model_from("rbf", {}).count_parameters((2, 5, 1)) > 0, xla_bridge.backends_are_initialized())
"""
    assert finish(start(sys.executable, "-c", script)).split() == ["True", "False"]
