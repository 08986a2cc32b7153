"""A network as one C99 function, which needs only math.h and allocates nothing."""

import re
from textwrap import fill, indent

import numpy as np

from uat.models.exports.base import (
    Activate,
    Dense,
    Exporter,
    OnColumns,
    Scale,
    Shift,
    Step,
    description,
    steps,
)
from uat.models.exports.c_names import function_name
from uat.models.network import Network

# In the code below, T stands for the type and # for the suffix of its functions and numbers.
# Each comparison lets a NaN through, as NumPy does.
_ELEMENTWISE = {
    "elu": "z > 0 ? z : expm1#(z)",
    "exponential": "exp#(z)",
    "gaussian": "exp#(-z * z)",
    "gelu": "z * (1 + erf#(z / 1.4142135623730951#)) / 2",
    "hard_sigmoid": "z < -2.5# ? 0 : z > 2.5# ? 1 : 0.2# * z + 0.5#",
    "leaky_relu": "z < 0 ? 0.01# * z : z",
    "relu": "z < 0 ? 0 : z",
    "relu2": "z < 0 ? 0 : z * z",
    "selu": "1.0507009873554805# * (z > 0 ? z : 1.6732632423543772# * expm1#(z))",
    "sigmoid": "1 / (1 + exp#(z < -700 ? 700 : -z))",
    "sin": "sin#(z)",
    "softplus": "(z < 0 ? 0 : z) + log1p#(exp#(-fabs#(z)))",
    "softsign": "z / (1 + fabs#(z))",
    "swish": "z / (1 + exp#(z < -700 ? 700 : -z))",
    "tanh": "tanh#(z)",
}
_EACH = "for (int i = 0; i < {size}; i++)"
_ACTIVATE = """\
{each} {{
    const T z = {v}[i];
    {v}[i] = {expression};
}}"""
_SOFTMAX = """\
{{
    T top = {v}[0], total = 0;
    {each} top = {v}[i] > top ? {v}[i] : top;
    {each} total += {v}[i] = exp#({v}[i] - top);
    {each} {v}[i] /= total;
}}"""
_DENSE = """\

{kernel}
{bias}
T {out}[{size}];
for (int j = 0; j < {size}; j++) {{
    T sum = 0;
    {each} sum += kernel{layer}[j][i] * {v}[i];
    {out}[j] = sum + bias{layer}[j];
}}"""


class _Body:
    """The function's statements. The values after `layer` layers are in the array v{layer}."""

    def __init__(self, inputs: int) -> None:
        self.layer, self.size = 0, inputs
        self.lines = [f"T v0[{inputs}];"]
        self.write("{each} v0[i] = x[i];")

    def write(self, template: str, **parts: object) -> None:
        each = _EACH.format(size=self.size)
        self.lines.append(template.format(each=each, v=f"v{self.layer}", **parts))

    def add(self, step: Step) -> None:
        match step:
            case Dense(kernel, bias):
                layer, size = self.layer + 1, len(bias)
                tables = {"kernel": kernel.T, "bias": bias}
                parts = {name: _table(f"{name}{layer}", it) for name, it in tables.items()}
                self.write(_DENSE, layer=layer, size=size, out=f"v{layer}", **parts)
                self.layer, self.size = layer, size
            case Activate("softmax"):
                self.write(_SOFTMAX)
            case Activate(name):
                self.write(_ACTIVATE, expression=_ELEMENTWISE[name])
            case Shift(addends):
                self._update("+=", f"shift{self.layer}", addends)
            case Scale(factors):
                self._update("*=", f"scale{self.layer}", factors)
            case OnColumns(function, columns):
                for column in columns:
                    self.write("{v}[{i}] = {function}#({v}[{i}]);", i=column, function=function)

    def _update(self, operator: str, name: str, array: np.ndarray) -> None:
        self.lines.append(_table(name, array))
        self.write("{each} {v}[i] {operator} {name}[i];", operator=operator, name=name)


def _table(name: str, array: np.ndarray) -> str:
    def numbers(row: np.ndarray) -> str:
        return ", ".join(f"{number!s}#" for number in row)  # the fewest digits that are exact

    rows = [numbers(array)] if array.ndim == 1 else [f"{{{numbers(row)}}}," for row in array]
    lines = "\n".join(fill(row, 92, break_on_hyphens=False) for row in rows)
    shape = "".join(f"[{size}]" for size in array.shape)
    return f"static const T {name}{shape} = {{\n{indent(lines, '    ')}\n}};"


def _render(network: Network, stem: str) -> bytes:
    kind, suffix = ("float", "f") if network.datasheet.dtype == "float32" else ("double", "")
    body = _Body(network.inputs)
    for step in steps(network):
        body.add(step)
    body.write("{each} y[i] = {v}[i];")
    code = re.sub(r"\bT\b", kind, "\n".join(body.lines)).replace("#", suffix)
    signature = f"void {function_name(stem)}(const {kind} *x, {kind} *y)"
    # Only a backslash or a trigraph at its very end could carry a // comment past its line.
    comment = indent("\n".join(description(network)), "// ")
    head = f"{comment}\n\n#include <math.h>\n\n{signature};\n\n{signature}"
    return f"{head}\n{{\n{indent(code, '    ')}\n}}\n".encode()


EXPORTER = Exporter({*_ELEMENTWISE, "linear", "softmax"}, _render)
