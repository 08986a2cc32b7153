"""A network as an ONNX model, of operators that onnxruntime's CPU runs in the network's dtype."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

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
from uat.models.network import MlpNetwork

_OPSET, _IR_VERSION = 13, 7  # old, so that old tools read it
_ERF_END = 6  # erf(6) rounds to 1, and exp(-6²) is below rounding
_ERF_STEP = 0.25  # the rule's error is erfc(π / step - z), which is below rounding too

_COARSE = ("elu", "selu", "sigmoid")  # onnxruntime's operators for these lose small values' digits
_UNNOTICED = 0.01  # of a network's max error
_MOST_GAIN = 1000  # for a network whose error is not known


class _Graph:
    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input is the name of a value, or a constant."""
        names = [it if isinstance(it, str) else self.constant(it, self.dtype) for it in inputs]
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def constant(self, value: Any, dtype: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name


def _elu(g: _Graph, z: str, alpha: float) -> str:
    """ONNX has no expm1, and exp(z) - 1 loses the digits that 2t / (1 - t) keeps."""
    t = g("Tanh", g("Mul", g("Min", z, 0), 0.5))
    return g("Add", g("Relu", z), g("Mul", g("Div", t, g("Sub", 1, t)), 2 * alpha))


def _softplus(g: _Graph, z: str) -> str:
    """Nor has it log1p: this takes back the rounding of 1 + u, to first order."""
    u = g("Exp", g("Neg", g("Abs", z)))
    rounded = g("Add", u, 1)
    excess = g("Div", g("Sub", g("Sub", rounded, 1), u), rounded)
    return g("Add", g("Relu", z), g("Sub", g("Log", rounded), excess))


def _erf(g: _Graph, z: str) -> str:
    """In float64, the trapezoidal rule for 2/π ∫ exp(-t²) sin(2zt) / t dt over t > 0."""
    if g.dtype == "float32":
        return g("Erf", z)
    t = np.arange(_ERF_END, 0, -_ERF_STEP)
    waves = g("Sin", g("Mul", g("Unsqueeze", z, g.constant([2], np.int64)), 2 * t))
    total = g("Add", g("MatMul", waves, np.exp(-t * t) / t), z)
    is_near = g("Less", g("Abs", z), _ERF_END)
    return g("Where", is_near, g("Mul", total, 2 * _ERF_STEP / np.pi), g("Sign", z))


def _gelu(g: _Graph, z: str) -> str:
    return g("Mul", g("Mul", z, g("Add", _erf(g, g("Div", z, 2**0.5)), 1)), 0.5)


def _logistic_divisor(g: _Graph, z: str) -> str:
    return g("Add", g("Exp", g("Min", g("Neg", z), 700)), 1)


def _node(operator: str, **attributes: Any) -> Callable[[_Graph, str], str]:
    return lambda g, z: g(operator, z, **attributes)


_ACTIVATIONS: dict[str, Callable[..., str]] = {
    "elu": lambda g, z: _elu(g, z, 1),
    "exponential": _node("Exp"),
    "gaussian": lambda g, z: g("Exp", g("Mul", g("Neg", z), z)),
    "gelu": _gelu,
    "hard_sigmoid": lambda g, z: g("Clip", g("Add", g("Mul", z, 0.2), 0.5), 0, 1),
    "leaky_relu": lambda g, z: g("Max", z, g("Mul", z, 0.01)),
    "prelu": lambda g, z, a: g("Where", g("Less", z, 0), g("Mul", z, a), z),
    "relu": _node("Relu"),
    "relu2": lambda g, z: g("Mul", positive := g("Relu", z), positive),
    "selu": lambda g, z: g("Mul", _elu(g, z, 1.6732632423543772), 1.0507009873554805),
    "sigmoid": lambda g, z: g("Div", 1, _logistic_divisor(g, z)),
    "sin": _node("Sin"),
    "snake": lambda g, z, a: g("Add", z, g("Div", g("Mul", s := g("Sin", g("Mul", z, a)), s), a)),
    "softmax": _node("Softmax", axis=1),
    "softplus": _softplus,
    "softsign": lambda g, z: g("Div", z, g("Add", g("Abs", z), 1)),
    "step": lambda g, z: g("Min", g("Add", g("Sign", z), 1), 1),
    "swish": lambda g, z: g("Div", z, _logistic_divisor(g, z)),
    "tanh": _node("Tanh"),
}
# onnxruntime has these operators in float32 alone.
_IN_FLOAT32 = {
    "elu": _node("Elu"),
    "hard_sigmoid": _node("HardSigmoid"),
    "leaky_relu": _node("LeakyRelu"),
    "selu": _node("Selu"),
    "softplus": _node("Softplus"),
    "softsign": _node("Softsign"),
}


def _activations(network: MlpNetwork) -> dict[str, Callable[..., str]]:
    """ONNX's own operator for each, as most readers know no other, wherever it will do."""
    operators = _IN_FLOAT32 if network.datasheet.dtype == "float32" else {}
    operators = operators | {"sigmoid": _node("Sigmoid")}
    unfit = () if _bears_coarse_activations(network) else _COARSE
    return _ACTIVATIONS | {name: it for name, it in operators.items() if name not in unfit}


def _bears_coarse_activations(network: MlpNetwork) -> bool:
    """Whether an error of eps in each activation, however small its value, would go unnoticed."""
    sheet, after = network.datasheet, network.unfolded_scaling
    gain = np.zeros(network.sizes[1])
    for kernel, *_ in network.centred_layers[1:]:
        gain = (gain + 1) @ np.abs(kernel)
    gain = (gain + 1) * np.abs(after.scale) if after else gain
    if sheet.errors is None:
        return gain.max() <= _MOST_GAIN
    is_in_the_errors_units = not (sheet.is_relative or (after and after.logs))
    noise = gain * np.finfo(sheet.dtype).eps
    errors = np.array([it.max_error for it in sheet.errors.outputs] or sheet.errors.max_error)
    return is_in_the_errors_units and bool((noise <= _UNNOTICED * errors).all())


def _gemm(g: _Graph, values: str, kernel: np.ndarray, bias: np.ndarray) -> str:
    # As PyTorch writes it, with the attributes that some readers do not default.
    return g("Gemm", values, kernel.T, bias, alpha=1.0, beta=1.0, transB=1)


def _add(g: _Graph, values: str, step: Step, network: MlpNetwork) -> str:
    """A shift or a scale is a Gemm too, which is as exact, for readers that know only layers."""
    match step:
        case Dense(kernel, bias):
            return _gemm(g, values, kernel, bias)
        case Activate(name, parameter):
            return _activations(network)[name](g, values, *[parameter] * (parameter is not None))
        case Shift(addends):
            return _gemm(g, values, np.eye(len(addends)), addends)
        case Scale(factors):
            return _gemm(g, values, np.diag(factors), np.zeros(len(factors)))
        case OnColumns(function, columns, of):
            changed = g(function.title(), values)
            if len(columns) == of:
                return changed
            return g("Where", g.constant(np.isin(range(of), columns), bool), changed, values)


def _render(network: MlpNetwork, _: str) -> bytes:
    sheet, values = network.datasheet, "x"
    g = _Graph(sheet.dtype)
    for step in steps(network):
        values = _add(g, values, step, network)
    g.nodes[-1].output[0] = "y"
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(sheet.dtype))
    x = helper.make_tensor_value_info("x", kind, ["points", network.inputs])
    y = helper.make_tensor_value_info("y", kind, ["points", network.sizes[-1]])
    model = helper.make_model(
        helper.make_graph(g.nodes, "network", [x], [y], g.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="uat",
        doc_string="\n".join(description(network)),
    )
    facts = {"inputs": sheet.input_names, "outputs": sheet.output_names, "domain": sheet.domain}
    facts["region"] = sheet.region
    helper.set_model_props(model, {key: json.dumps(it) for key, it in facts.items() if it})
    return model.SerializeToString()


EXPORTER = Exporter({*_ACTIVATIONS, "linear"}, _render)
