"""Starts JAX so that the CPU can be used, whatever is wrong with a GPU's plugin."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

# JAX reads these when it is imported, and then leaves every other backend alone.
CPU_ALONE = {"JAX_PLATFORMS": "cpu", "JAX_PLATFORM_NAME": "cpu"}


@cache
def start_backends() -> str:
    """Call it before JAX computes anything. If a backend fails, JAX keeps to the CPU from then on,
    and this gives the cause."""
    import jax

    platforms = jax.config.values["jax_platforms"]
    if platforms and "cpu" not in platforms:  # the host's part of the work needs it
        jax.config.update("jax_platforms", f"{platforms},cpu")
    try:
        jax.devices()
    except (RuntimeError, AssertionError) as error:  # JAX asserts that it has found a backend
        jax.config.update("jax_platforms", "cpu")
        return str(error).partition(" (")[0] or f"JAX_PLATFORMS={platforms} finds no device"
    return ""


@contextmanager
def host_jax() -> Iterator[None]:
    """For all that JAX computes outside a fit: in float64, and never on a GPU."""
    import jax
    import jax.extend.backend

    start_backends()
    # There is no CPU if the user has started JAX with JAX_PLATFORMS naming a GPU alone.
    cpus = jax.local_devices(backend="cpu") if "cpu" in jax.extend.backend.backends() else [None]
    with jax.enable_x64(), jax.default_device(cpus[0]):
        yield
