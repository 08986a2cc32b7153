"""Run an exported file as its user would: by gcc, onnxruntime or Python."""

import ctypes
import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

SUFFIXES = (".c", ".onnx", ".py")
STRICT = ("-std=c99", "-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Wdouble-promotion")


def gcc(*arguments):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    done = subprocess.run(["gcc", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_c(path, x, outputs):
    library = path.with_suffix(".so").absolute()
    gcc(*STRICT, "-Werror", "-O1", "-shared", "-fPIC", "-o", library, path, "-lm")
    name, kind = re.search(
        r"^void (\w+)\(const (\w+) \*x, \2 \*y\)$", path.read_text(), re.M
    ).groups()
    function = getattr(ctypes.CDLL(library), name)
    x = np.ascontiguousarray(x, {"float": "f4", "double": "f8"}[kind])
    y = np.zeros((len(x), outputs), x.dtype)
    for point, result in zip(x, y, strict=True):
        function(point.ctypes, result.ctypes)
    return y


def run_onnx(path, x, outputs):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    dtype = {"tensor(float)": "f4", "tensor(double)": "f8"}[session.get_inputs()[0].type]
    return session.run(["y"], {"x": x.astype(dtype)})[0]


def run_python(path, x, outputs):
    return runpy.run_path(path)["network"](x).reshape(-1, outputs)


def run(path, x, outputs=1):
    path = Path(path)
    return {".c": run_c, ".onnx": run_onnx, ".py": run_python}[path.suffix](path, x, outputs)


def statement(path):
    """What the file says of itself."""
    path = Path(path)
    if path.suffix == ".onnx":
        return onnx.load(path).doc_string
    if path.suffix == ".py":
        return runpy.run_path(path)["__doc__"]
    return path.read_text().partition("\n\n")[0]
