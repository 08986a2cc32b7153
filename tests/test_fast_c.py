"""The C file's own tanh and sigmoid, and the compilers that it must suit."""

import platform
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from exported import STRICT, gcc, run

from uat import Network
from uat.models.datasheet import Datasheet
from uat.verify.proofs.prover import ACTIVATION_ROUNDOFFS

inline = pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
ROUNDOFFS = 5  # of the value: the room that a float32 error is stated with

# Prints the largest error, in roundoffs. Across 16 neighbouring floats the exact values lie within
# 0.05 roundoffs of a straight line. Only a value below 1e-34 is allowed an absolute error.
EVERY_FLOAT = """
#include <math.h>
#include <stdint.h>
#include <stdio.h>
void net(const float *x, float *y);
static double exact(double z) { return %s; }
int main(void)
{
    double worst[16] = {0};
    for (uint64_t first = 0; first < 1ull << 32; first += 16 * %d) {
        union { uint32_t bits[16]; float values[16]; } x;
        float y[16];
        for (int i = 0; i < 16; i++) x.bits[i] = (uint32_t)first + i;
        if (!isfinite(x.values[0])) continue;
        net(x.values, y);
        const double start = exact(x.values[0]), slope = (exact(x.values[15]) - start) / 15;
        const double unit = 0x1p24 / fabs(start), floor = fabs(start) < 1e-34 ? 1e-34 : 0;
        for (int i = 0; i < 16; i++) {
            if (isnan(y[i])) return 1;
            const double error = (fabs(y[i] - (start + i * slope)) - floor) * unit;
            worst[i] = error > worst[i] ? error : worst[i];
        }
    }
    for (int i = 0; i < 16; i++) printf("%%f ", worst[i]);
}
"""
EXACT = {"tanh": "tanh(z)", "sigmoid": "z < -100 ? 0 : z > 100 ? 1 : 1 / (1 + exp(-z))"}


def bare(activation, size=1, dtype="float32"):
    layers = [(np.eye(size), np.zeros(size))]
    return Network(layers, "linear", activation, datasheet=Datasheet(dtype))


def output(*arguments):
    gcc(*arguments, "-o", "main", "-lm")
    return subprocess.run(["./main"], capture_output=True, text=True, check=True).stdout


def has_fma():
    cpu = Path("/proc/cpuinfo")
    return platform.machine() == "x86_64" and cpu.exists() and " fma " in cpu.read_text()


@inline
@pytest.mark.parametrize("is_fused", [False, True])
@pytest.mark.parametrize("stride", [211, pytest.param(1, marks=pytest.mark.slow)])
def test_an_inline_activation_is_as_close_as_is_assumed(activation, is_fused, stride):
    """With a stride of 1, at every finite float."""
    source = bare(activation, 16).export("net.c").read_text()
    without_the_layer = source.replace("v1[j] = sum;", "v1[j] = v0[j];")  # which would be slow
    Path("net.c").write_text(without_the_layer)
    Path("main.c").write_text(EVERY_FLOAT % (EXACT[activation], stride))
    flags = ["-ffp-contract=fast", *["-mfma"] * has_fma()] if is_fused else ["-ffp-contract=off"]
    worst = max(map(float, output("-O2", *flags, "main.c", "net.c").split()))
    print(worst)
    assert 1 < worst < ROUNDOFFS - 0.05 < ACTIVATION_ROUNDOFFS


@inline
def test_infinities_and_nan_pass_through_as_in_numpy(activation):
    layer = np.ones((1, 1)), np.zeros(1)
    network = Network([layer, layer], activation, datasheet=Datasheet("float32"))
    x = np.array([[np.inf], [-np.inf], [np.nan], [0]])
    np.testing.assert_allclose(run(network.export("net.c"), x), network.predict(x), atol=1e-34)


@inline
@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 5, 2), (4, 8, 7, 4), (2, 13, 4, 3)])
def test_layers_of_any_size_need_no_library(activation, sizes):
    rng = np.random.default_rng(0)
    layers = [(rng.normal(size=it), rng.normal(size=it[1])) for it in pairwise(sizes)]
    network = Network(layers, activation, datasheet=Datasheet("float32"))
    x, path = rng.normal(size=(50, sizes[0])), network.export("net.c")
    np.testing.assert_allclose(run(path, x, sizes[-1]), network.predict(x), atol=5e-6)
    gcc("-O2", "-shared", "-fPIC", "-Wl,--no-undefined", path, "-o", "without_libm.so")


@pytest.mark.parametrize("dtype, kind", [("float32", "float"), ("float64", "double")])
@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_file_links_from_cpp(dtype, kind, language):
    Path("main.cpp").write_text(
        f'#include <stdio.h>\nextern "C" void net(const {kind} *x, {kind} *y);\n'
        f'int main() {{ {kind} x = 1; net(&x, &x); printf("%f", x); }}\n'
    )
    path = bare("tanh", dtype=dtype).export("net.c")
    printed = output("-Wall", "-Wextra", "-pedantic", "-Werror", "main.cpp", "-x", language, path)
    assert float(printed) == pytest.approx(np.tanh(1), abs=1e-6)


def test_a_float64_file_does_not_compile_where_double_is_short():
    short = "-U__DBL_MANT_DIG__", "-D__DBL_MANT_DIG__=24", "-fsyntax-only", *STRICT
    gcc(*short, bare("tanh").export("single.c"))
    with pytest.raises(AssertionError, match="needs_a_64_bit_double"):
        gcc(*short, bare("tanh", dtype="float64").export("net.c"))
