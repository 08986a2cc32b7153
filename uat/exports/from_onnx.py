"""An MLP from an ONNX file.

Each exporter builds an activation from nodes of its own choice, so activations are known by their
values. Affine nodes are read, and checked. ONNX's reference evaluator does the evaluating.
"""

import json
from collections.abc import Iterator
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from uat.core.checks import UatError
from uat.exports.steps import Activate, Dense, OnColumns
from uat.models.activations import BUILT_IN
from uat.models.datasheet import Datasheet
from uat.models.network import MlpNetwork
from uat.models.scaling import Scaling
from uat.problems.domain import Domain, on_columns
from uat.problems.formulas.formula import region_of

_RESHAPES = "Cast CastLike Dropout Flatten Identity Reshape Squeeze Unsqueeze"
_KNOWN = f"""{_RESHAPES}
Abs Add BatchNormalization Clip Concat Constant ConstantOfShape Div Elu Erf Exp Expand Gather Gelu
Gemm Greater HardSigmoid LeakyRelu Less Log MatMul Max Min Mul Neg Pow Reciprocal Relu Scaler Selu
Shape Sigmoid Sign Sin Slice Softmax Softplus Softsign Sqrt Sub Swish Tanh Transpose Where
"""
_BEND = 8  # activations bend within this distance of 0. Far beyond it, the evaluator may overflow
_FAR = np.geomspace(1e-3, 1e30, 34)
_PROBES = np.r_[np.linspace(-_BEND, _BEND, 33), _FAR, -_FAR]
_CLOSE = 1e-6  # a file's constants, such as leaky_relu's 0.01, are often float32
_SUMS_CLOSE = 1e-4  # of the sizes of a sum's terms

Nodes = list[Any]


class BatchNormalization(OpRun):
    """Before opset 14, the evaluator's own mixes in the batch's statistics."""

    def _run(self, *arrays: Any, epsilon: float = 1e-5, **_: Any) -> tuple[Any]:
        x, scale, bias, mean, variance = arrays
        return ((x - mean) / np.sqrt(variance + epsilon) * scale + bias,)


class _Graph:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.model = onnx.load(path)
            onnx.checker.check_model(self.model)
        except Exception as error:  # of the system, of protobuf or of ONNX
            raise UatError(f"{path} cannot be read as an ONNX file: {error}") from error
        graph = self.model.graph
        for node in (it for it in graph.node if it.op_type not in _KNOWN.split()):
            raise self.refusal([node], "a plain MLP has no such operator")
        inputs = [it for it in graph.input if it.name not in {c.name for c in graph.initializer}]
        if len(inputs) != 1 or len(graph.output) != 1:
            names = ", ".join(it.name for it in (*inputs, *graph.output))
            raise UatError(f"{path} must have one input and one output, and it has {names}.")
        name, kind = inputs[0].name, inputs[0].type.tensor_type
        self.dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)).name
        if self.dtype not in ("float32", "float64"):
            raise UatError(f"{path} takes {self.dtype}. Export it in float32 or float64.")
        x = np.random.default_rng(0).uniform(1, 2, [it.dim_value or 1 for it in kind.shape.dim])
        self.rows = len(x) if x.ndim > 1 else 1
        try:
            feed = {name: x.astype(self.dtype)}
            evaluator = ReferenceEvaluator(self.model, new_ops=[BatchNormalization])
            self.values: Any = evaluator.run(None, feed, intermediate=True)
        except Exception as error:
            raise UatError(f"{path} fails on an input of shape {x.shape}: {error}") from error
        self.input, self.varying = name, {name}  # the tensors that depend on the input's values
        for node in graph.node:
            if node.op_type != "Shape" and self.varying & {*node.input}:
                self.varying |= {*node.output}

    def refusal(self, nodes: Nodes, cause: str) -> UatError:
        names = ", ".join(f"{it.name or it.output[0]!r} ({it.op_type})" for it in nodes)
        return UatError(f"{self.path} cannot be read at {names:.600}: {cause}.")

    def table(self, name: str) -> np.ndarray:
        return np.reshape(self.values[name], (self.rows, -1))

    def source(self, node: Any) -> str:
        return next(name for name in node.input if name in self.varying)

    def links(self) -> Iterator[Nodes]:
        """The shortest runs of nodes that each take one tensor to the next, which none skips."""
        nodes = [it for it in self.model.graph.node if it.output[0] in self.varying]
        last_use = {name: index for index, node in enumerate(nodes) for name in node.input}
        start = needed_until = 0
        for index, node in enumerate(nodes):
            uses = (last_use[name] for name in node.input if name in self.varying)
            if (needed_until := max(needed_until, *uses)) == index:
                yield nodes[start : index + 1]
                start = index + 1
            is_dead_end = last_use.get(node.output[0], len(nodes)) == len(nodes)
            if is_dead_end != (node.output[0] == self.model.graph.output[0].name):
                raise self.refusal([node], "it does not lead to the output")
            needed_until = max(needed_until, last_use.get(node.output[0], 0))

    def steps(self) -> Iterator[tuple[Any, Nodes]]:
        def is_layer(link: Nodes) -> bool:
            return len(link) == 1 and link[0].op_type in ("Gemm", "MatMul")

        for _, links in groupby(self.links(), is_layer):
            yield from self._steps_of(list(links))

    def _steps_of(self, links: list[Nodes]) -> Iterator[tuple[Any, Nodes]]:
        """An activation may begin and end with affine nodes, as hard_sigmoid and gelu do."""
        maps = list(map(self._affine, links))
        if not (bent := [index for index, it in enumerate(maps) if it is None]):
            yield from (
                (it, link) for link, each in zip(links, maps, strict=True) for it in each or ()
            )
            return
        for last, before, after in product(bent[::-1], range(3), range(2)):
            start, end = max(bent[0] - before, 0), last + 1 + after
            nodes = [node for link in links[start:end] for node in link]
            if step := self._activation(nodes):
                yield from (*self._steps_of(links[:start]), (step, nodes))
                yield from self._steps_of(links[end:])
                return
        raise self.refusal(
            links[bent[0]], "that is neither a dense layer nor a built-in activation"
        )

    def _affine(self, link: Nodes) -> list[Dense] | None:
        """The maps that a node applies in turn, or None if it does anything else."""
        node, x = link[0], self.table(self.source(link[0]))
        if node.input[0] not in self.varying and node.op_type not in ("Add", "Mul"):
            return None  # such as 1 - x, which a saturated probe cannot tell from x - 1
        given = [
            np.asarray(self.values[it], float) for it in node.input if it and it not in self.varying
        ]
        options = {it.name: onnx.helper.get_attribute_value(it) for it in node.attribute}
        try:
            maps = [_dense(*it, x.shape[1]) for it in _maps(node.op_type, given, options)]
            sizes = np.abs(x)
            for kernel, bias in maps:
                x, sizes = x @ kernel + bias, sizes @ np.abs(kernel) + np.abs(bias)
            y = self.values[node.output[0]].reshape(x.shape)
        except (ValueError, IndexError):  # its arrays do not fit a row of neurons
            return None
        return None if link[1:] or (np.abs(x - y) > _SUMS_CLOSE * sizes).any() else maps

    def _activation(self, nodes: Nodes) -> Activate | OnColumns | None:
        source, result = self.source(nodes[0]), nodes[-1].output[0]
        x, y = self.table(source), self.table(result)
        z = np.column_stack([np.roll(_PROBES, k) for k in range(x.shape[1])]).astype(x.dtype)
        opsets = {it.domain: it.version for it in self.model.opset_import}
        try:
            run = ReferenceEvaluator(onnx.helper.make_graph(nodes, "", [], []), opsets).run
            [found] = run([result], self.values | {source: z})
            z, found = np.r_[z, x], np.r_[found, y]
            is_lost = ~np.isfinite(found) & (np.abs(z) > _BEND)
            changed = tuple(np.flatnonzero((found != z).any(axis=0)).tolist())
        except (ValueError, TypeError, IndexError):  # they do not act on each neuron
            return None
        fixed = {name: it for name, it in BUILT_IN.items() if not it.starts}
        guesses: list[tuple[Any, Any]] = [(Activate(name), it(z)) for name, it in fixed.items()]
        guesses += [
            (OnColumns(it, changed, z.shape[1]), on_columns(it, z, changed))
            for it in ("log", "exp")
        ]
        for step, values in guesses:
            if (np.isclose(found, values, _CLOSE, _CLOSE, equal_nan=True) | is_lost).all():
                return step
        return None


def _maps(operator: str, given: list[Any], options: dict[str, Any]) -> list[tuple[Any, Any]]:
    """Each is a matrix or a factor for each column, and then what is added."""
    match operator, given:
        case "Gemm" | "MatMul", [kernel, *bias]:
            kernel = kernel.T if options.get("transB") else kernel.reshape(len(kernel), -1)
            return [(options.get("alpha", 1) * kernel, options.get("beta", 1) * sum(bias))]
        case "Add" | "Sub", [addend]:
            return [(1, addend if operator == "Add" else -addend)]
        case "Mul" | "Div", [factor]:
            return [((factor if operator == "Mul" else 1 / factor).ravel(), 0)]
        case "Scaler", []:
            return [(1, -np.array(options.get("offset", 0))), (options.get("scale", 1), 0)]
        case "BatchNormalization", [scale, bias, mean, variance]:
            return [(1, -mean), (scale / np.sqrt(variance + options.get("epsilon", 1e-5)), bias)]
        case _ if operator in _RESHAPES.split():
            return []
    raise ValueError(operator)


def _dense(kernel: Any, bias: Any, inputs: int) -> Dense:
    kernel = kernel if np.ndim(kernel) == 2 else np.diag(np.broadcast_to(kernel, inputs))
    return Dense(1.0 * kernel, np.broadcast_to(np.ravel(bias), kernel.shape[1]) + 0.0)


@np.errstate(all="ignore")
def read(path: Path) -> MlpNetwork:
    graph = _Graph(path)
    steps, size = list(graph.steps()), graph.table(graph.input).shape[1]
    x_logs: Any = ()
    y_logs: Any = ()
    shift = np.zeros(size)
    match steps:
        case [(OnColumns("log", x_logs), _), *steps]:
            pass
    match steps:
        case [(Dense(kernel, bias), _), (Dense(), _), *_] if np.array_equal(kernel, np.eye(size)):
            shift, steps = -bias, steps[1:]
    match steps:
        case [*rest, (OnColumns("exp", y_logs), _)]:
            steps = rest
        case [*rest, (Activate("exponential"), nodes)]:
            steps, y_logs = rest, tuple(range(graph.table(nodes[-1].output[0]).shape[1]))
    # Folded into the weights, the shift would cost digits. So small a unit keeps it apart, exactly.
    unit = np.where(shift, np.ldexp(1.0, np.frexp(shift)[1] - 4), 1)
    layers, found = [_dense(unit, 0, size)], []
    for step, nodes in steps:
        kernel, bias = layers[-1]
        if isinstance(step, OnColumns):
            raise graph.refusal(nodes, "log may only come first, and exp last")
        if isinstance(step, Dense):
            layers[-1] = Dense(kernel @ step.kernel, bias @ step.kernel + step.bias)
        else:
            layers.append(_dense(1, 0, len(bias)))
            found.append((step.name, nodes))
    (kernel, bias), output = layers[-1], "linear"
    after = Scaling.identity(len(bias), y_logs)
    is_scaling = np.array_equal(kernel, np.diag(scale := np.diag(kernel)))
    if found and is_scaling and (isinstance(steps[-1][0], Activate) or found[-1][0] != found[0][0]):
        layers, output, after = layers[:-1], found.pop()[0], Scaling(bias, scale, y_logs)
    activation = found[0][0] if found else "linear"
    for name, nodes in (it for it in found if it[0] != activation):
        raise graph.refusal(
            nodes, f"all hidden layers need one activation, not {activation} and {name}"
        )
    before, sheet = Scaling(shift, unit, x_logs), _datasheet(graph, x_logs)
    return MlpNetwork(list(layers), activation, output, before, after, sheet)


def _datasheet(graph: _Graph, logs: Any) -> Datasheet:
    """Our own files name their columns and their domain. Their errors are not taken on trust."""
    stored = graph.model.metadata_props if graph.model.producer_name == "uat" else ()
    facts = {it.key: it.value for it in stored}
    inputs, outputs, pairs, region = (
        json.loads(facts.get(key, "[]")) for key in ("inputs", "outputs", "domain", "region")
    )
    domain = Domain(pairs, logs, region_of(region or None, tuple(inputs), {})) if pairs else None
    return Datasheet(graph.dtype, tuple(inputs), tuple(outputs), domain)
