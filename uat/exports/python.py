"""A network as the source of a stand-alone NumPy module."""

import inspect
from pprint import pformat
from textwrap import indent
from typing import Any

from uat.exports.steps import (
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
from uat.models.activations import BUILT_IN
from uat.models.network import MlpNetwork

_TEMPLATE = '''"""Call network(x).

{description}
"""

import math

import numpy as np

DTYPE = np.{dtype}
INPUTS = {inputs}
NAMES = {names!a}
{constants}


def erf(z):
    return np.vectorize(math.erf, otypes=[DTYPE])(z)


def _numbers(x):
    values = np.asarray(x)
    if values.dtype.kind not in "biuf":
        raise ValueError(
            f"x holds {{values.dtype}}, but this network takes numbers: a date as days since "
            "1970-01-01 (UTC), and each category as an input of 0 or 1."
        )
    return values.astype(DTYPE)


def _by_name(table):
    try:
        return np.column_stack([_numbers(table[name]) for name in NAMES])
    except KeyError as name:
        raise ValueError(f"x has no column {{name}}: give {{NAMES}}, or an array.") from None


{functions}

@np.errstate(over="ignore")  # a saturated sigmoid is 1 / inf
def network(x):
    """(n,), (n, inputs) or named columns in; (n,) out for one output, else (n, outputs)."""
    is_table = hasattr(x, "columns") or isinstance(x, dict)
    values = _by_name(x) if is_table and NAMES else _numbers(x)
    if values.ndim < 2 and INPUTS == 1:
        values = values.reshape(-1, 1)
    if values.ndim != 2 or values.shape[1] != INPUTS:
        raise ValueError(f"x has shape {{values.shape}}, but this network takes (n, {{INPUTS}}).")
{body}
    return values[:, 0] if values.shape[1] == 1 else values
'''


def _render(network: MlpNetwork, _: str) -> bytes:
    constants: list[str] = []

    def constant(role: str, array: Any) -> str:
        name = f"{role}_{sum(text.startswith(role) for text in constants)}"
        numbers = indent(pformat(array.tolist(), compact=True, width=95), "    ")
        constants.append(f"{name} = np.array(\n{numbers},\n    DTYPE,\n)")
        return name

    def statement(step: Step) -> str:
        match step:
            case Dense(kernel, bias):
                return f"values = values @ {constant('KERNEL', kernel)} + {constant('BIAS', bias)}"
            case Activate(name, None):
                return f"values = {name}(values)"
            case Activate(name, parameter):
                return f"values = {name}(values, {constant('PARAMETER', parameter)})"
            case Shift(addends):
                return f"values += {constant('SHIFT', addends)}"
            case Scale(factors):
                return f"values *= {constant('SCALE', factors)}"
            case OnColumns(function, columns):
                return f"values[:, {list(columns)}] = np.{function}(values[:, {list(columns)}])"

    body = "\n".join(map(statement, steps(network)))
    used = dict.fromkeys(step.name for step in steps(network) if isinstance(step, Activate))
    return _TEMPLATE.format(
        description="\n".join(description(network)).replace("\\", "\\\\").replace('"', '\\"'),
        dtype=network.datasheet.dtype,
        inputs=network.inputs,
        names=[str(name) for name in network.datasheet.input_names],
        constants="\n".join(constants),
        functions="\n\n".join(inspect.getsource(BUILT_IN[name].function) for name in used),
        body=indent(body, "    "),
    ).encode()


EXPORTER = Exporter(BUILT_IN, _render)
