"""A model: a family of Flax modules, one for each size.

A factory makes the module. Its first argument is the width, unless it is named `hidden`, and it
gets those of `hidden`, `depth`, `inputs`, `outputs` and `activation` that it names. If the module's
`__call__` takes `widths`, it masks its padding, and networks of several widths share one vmap.

JAX is imported only by the methods that need it, as a stored MLP is opened and drawn without it.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from jaxtyping import Float
from numpy.random import Generator
from numpy.typing import ArrayLike

from uat.core.backends import host_jax
from uat.core.checks import UatError
from uat.core.plugins import accepted, digest, failure, traced_digest
from uat.models.activations import traits
from uat.models.datasheet import Datasheet
from uat.models.initialisers import Extent
from uat.models.network import NeuralNetwork, Predictor
from uat.models.params import Params, Pattern, Sizes, at_width, flat, nested
from uat.models.scaling import Scaling

if TYPE_CHECKING:
    from uat.models.traced import Function


NO_ACTIVATION = "none"  # that of a model which has none to choose
# Stored fingerprints rest on these and their order. The second suits a module that has heads.
_PROBE_WIDTHS = (4, 48, 1, 2, 3, 5, 6, 7, 8, 10, 12, 16, 24, 32, 64, 128)
_PROBE_POINTS, _PROBE_SPREAD = 16, 3  # they reach beyond standardised inputs


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    factory: Callable[..., Any]
    options: dict[str, Any] = field(default_factory=dict)
    is_bundled: bool = False
    trainable: str = ""  # the key of its only activation, if that adds parameters to its shapes
    # How it traced at each size when it was identified, as a module may read globals.
    _traces: dict[Sizes, str] = field(default_factory=dict, init=False, repr=False)

    is_mlp: ClassVar[bool] = False  # so its neurons can be placed, grown and dropped one by one
    is_fixed: ClassVar[bool] = False  # whether all but its output layer keeps its start

    @cached_property
    def _arguments(self) -> list[str]:
        return list(inspect.signature(self.factory).parameters)

    def takes(self, argument: str) -> bool:
        return argument in self._arguments

    @cached_property
    def is_masked(self) -> bool:
        return (
            inspect.isclass(self.factory)
            and "widths" in inspect.signature(self.factory.__call__).parameters
        )

    def having(self, trainable: str) -> "Model":
        return self if trainable == self.trainable else _having(self, trainable)

    def is_shallow(self, depth: int, activations: tuple[str, ...]) -> bool:
        """Whether it is one elementwise layer under a linear output."""
        return False

    def settings(self) -> dict[str, Any]:
        """Its columns of results.csv."""
        scalars = {
            k: v if isinstance(v, int | float | str | None) else str(v)
            for k, v in self.options.items()
        }
        return {"model": self.name, **{f"model.{key}": value for key, value in scalars.items()}}

    def module(self, sizes: Sizes, activations: tuple[str, ...], index: Any = 0) -> Any:
        """With the activation `activations[index]`, where the index may be traced."""
        from uat.models.traced import Switch

        inputs, *hidden, outputs = sizes
        offered = {"hidden": tuple(hidden), "depth": len(hidden), "inputs": inputs}
        offered |= {"outputs": outputs, "activation": Switch(activations, index)}
        named = {name: value for name, value in offered.items() if self.takes(name)}
        width = () if self._arguments[:1] == ["hidden"] else (max(hidden),)
        return self.factory(*width, **named, **self.options)

    def function(
        self, sizes: Sizes, activations: tuple[str, ...], index: Any, widths: Any
    ) -> "Function":
        """What solvers fit. `sizes` are the padded ones, and `widths` the true."""
        from uat.models.traced import Function

        return Function(self.module(sizes, activations, index), widths if self.is_masked else None)

    def shapes(self, sizes: Sizes) -> dict[str, tuple[int, ...]]:
        return _shapes(self, sizes)

    def count_parameters(self, sizes: Sizes) -> int:
        return sum(map(math.prod, self.shapes(sizes).values()))

    def count_trained(self, sizes: Sizes) -> int:
        return (sizes[-2] + 1) * sizes[-1] if self.is_fixed else self.count_parameters(sizes)

    def start(self, sizes: Sizes, activation: str, extent: Extent, rng: Generator) -> Params:
        """At the true width and in float64, so it depends on neither padding nor dtype."""

        with host_jax():
            tree = _initialiser(self, sizes, activation)(rng.integers(2**32, dtype=np.uint32))
        return {path: np.asarray(array, float) for path, array in flat(tree).items()}

    def network(
        self, params: Params, sizes: Sizes, activation: str, scalings: tuple[Scaling, Scaling]
    ) -> Predictor:

        return ModuleNetwork(self, params, sizes, activation, *scalings)

    def functions(self, pattern: Pattern) -> tuple[str, str]:
        """Digests of its values with equal layers, and at all probes. Unlike a program's text they
        outlast an upgrade of JAX, so stored networks are matched by them."""
        return _functions(self, pattern)

    def check_unchanged(self, sizes: Sizes) -> None:
        checked = [sizes] if sizes in self._traces else list(self._traces)
        if any(self.trace(it) != self._traces[it] for it in checked):
            raise UatError(f"model={self.name} has changed since this network was made. Undo that.")

    def trace(self, sizes: Sizes, is_training: bool = False) -> str:
        """A digest of its program, and for training those of its start and its gradient."""
        import jax

        def training(variables: Any, x: Any) -> Any:
            y, pull_back = jax.vjp(lambda it: module.apply(it, x), variables)
            return module.init(jax.random.key(0), x), y, pull_back(y)

        shapes, module = self.shapes(sizes).items(), self.module(sizes, ("tanh",))
        params = nested({path: jax.ShapeDtypeStruct(shape, "float64") for path, shape in shapes})
        function = training if is_training else module.apply
        return traced_digest(
            f"model={self.name}", function, {"params": params}, np.ones((1, sizes[0]))
        )


@cache  # equal models are one object, and so share their compiled programs
def _having(model: Model, trainable: str) -> Model:
    return replace(model, trainable=trainable)


def probes(pattern: Pattern) -> list[Sizes]:
    """Where code is identified, so that its id does not depend on the widths that are swept."""
    return [at_width(pattern, width) for width in _PROBE_WIDTHS]


@cache
def _functions(model: Model, pattern: Pattern) -> tuple[str, str]:
    import jax

    def sample(sizes: Sizes, shrink: float) -> tuple[Any, np.ndarray]:
        rng, shapes = np.random.default_rng(0), sorted(model.shapes(sizes).items())
        x = _PROBE_SPREAD * rng.normal(size=(_PROBE_POINTS, sizes[0]))
        return {"params": nested({p: rng.normal(size=s) / shrink for p, s in shapes})}, x

    def values(samples: list[Any]) -> list[Any]:
        pairs = zip([first, *each], samples, strict=True)
        return [model.module(sizes, ("tanh",)).apply(*sample) for sizes, sample in pairs]

    model._traces.update(each := accepted(model.trace, probes(pattern)))
    equal = (pattern[0], *["width"] * len(pattern[2:]), pattern[-1])
    first, *_ = accepted(model.shapes, [*probes(equal)[:2], next(iter(each))])
    # Small weights, and one number for each probe, keep a machine's rounding out of the digest.
    samples = [sample(first, 2), *(sample(it, 2 * math.sqrt(max(it))) for it in each)]
    with host_jax():
        y, *others = jax.device_get(_run_once(values)(samples))
    paths, norms = (
        " ".join(sorted(model.shapes(first))),
        np.array(list(map(np.linalg.norm, others))),
    )
    return digest(paths.encode(), _rounded(y)), digest(_rounded(norms))


def _rounded(values: Any) -> bytes:
    """To half of their digits, so that they are the same on another machine."""
    mantissas, exponents = np.frexp(np.asarray(values, float))
    bits = np.finfo(values.dtype).nmant // 2
    return np.ldexp(np.round(np.ldexp(mantissas, bits)), exponents - bits).tobytes()


@cache
def _shapes(model: Model, sizes: Sizes) -> dict[str, tuple[int, ...]]:
    import jax

    subject, x = f"model={model.name} at width {max(sizes[1:-1])}", np.zeros((2, sizes[0]))
    try:
        # A bundled model computes nothing here, so a login node need not start a backend.
        with jax.enable_x64() if model.is_bundled else host_jax():
            module = model.module(sizes, (model.trainable or "tanh",))
            y, variables = jax.eval_shape(
                lambda x: module.init_with_output(jax.random.key(0), x), x
            )
    except Exception as error:
        raise failure(subject, error) from error
    if getattr(y, "shape", None) != (len(x), sizes[-1]):
        raise UatError(
            f"{subject} maps shape {x.shape} to {getattr(y, 'shape', type(y).__name__)}, and it "
            f"must give (points, {sizes[-1]})."
        )
    if list(variables) != ["params"]:
        raise UatError(
            f"{subject} has the variables {list(variables)}, and it must have params alone: "
            "a function of each point has no batch statistics or other state."
        )
    return {path: array.shape for path, array in flat(variables["params"]).items()}


@cache
def _initialiser(model: Model, sizes: Sizes, activation: str) -> Callable[[Any], Any]:
    import jax

    module, shape = model.module(sizes, (activation,)), (1, sizes[0])
    return _run_once(
        lambda seed: module.init(jax.random.key(seed), jax.numpy.zeros(shape))["params"]
    )


def _run_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled with no care for speed, as compiling takes far longer than running."""
    import jax

    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})


_BLOCK = 1024  # points in one call, as each new number of them would be compiled again


@dataclass(frozen=True, eq=False, repr=False)
class ModuleNetwork(NeuralNetwork):
    """`params` act on scaled inputs, and give scaled outputs."""

    model: "Model | None"  # None if it is the user's own, and was not passed to uat.load
    params: Params
    sizes: Sizes
    activation: str
    x_scaling: Scaling
    y_scaling: Scaling
    datasheet: Datasheet = field(default_factory=Datasheet)

    @property
    def inputs(self) -> int:
        return self.sizes[0]

    path_norm = np.nan  # only an MLP's paths are known

    def __repr__(self) -> str:
        return f"Network({'-'.join(map(str, self.sizes))}, {self.model and self.model.name})"

    @property
    def _known_model(self) -> "Model":
        if self.model is None:
            raise UatError(
                "This network's model is your own, and a sweep's folder holds no code. Pass it "
                "again, as it was then: uat.load(folder, models=[your_model])."
            )
        return self.model

    def predict(self, x: ArrayLike, dtype: Any = float) -> Float[np.ndarray, "points outputs"]:
        import jax

        apply = _compiled(self._known_model, self.sizes, self.activation, np.dtype(dtype))
        points = self.x_scaling.astype(dtype).apply(self.as_points(x).astype(dtype))
        padded = np.pad(points, ((0, -len(points) % _BLOCK), (0, 0)))
        with host_jax():
            params = jax.device_put({path: a.astype(dtype) for path, a in self.params.items()})
            blocks = [apply(params, block) for block in padded.reshape(-1, _BLOCK, self.inputs)]
        y = np.concatenate([np.zeros((0, self.sizes[-1]), dtype), *blocks])[: len(points)]
        return self.y_scaling.astype(dtype).undo(y)

    @property
    def arithmetic(self) -> tuple[Params, Scaling, Scaling]:
        """As `Network.arithmetic`."""
        return self.params, self.x_scaling, self.y_scaling

    def to_flax(self, allow_float32: bool = False) -> tuple[Any, dict[str, Any]]:
        """As `Network.to_flax`."""
        from uat.models.flax_export import exported

        self._known_model.check_unchanged(self.sizes)
        module = self._known_model.module(self.sizes, (self.activation,))
        is_exact = not (allow_float32 or self.datasheet.survives_float32)
        return exported(module, self.params, is_exact, self.x_scaling, self.y_scaling)

    def export(self, path: str | Path) -> Path:
        model = f"model={self.model.name}" if self.model else "your own model"
        raise UatError(f"{path} cannot hold {model}: only an MLP can be exported. Use to_flax().")


@lru_cache(maxsize=256)
def _compiled(model: "Model", sizes: Sizes, activation: str, dtype: np.dtype) -> Any:
    import jax

    model.check_unchanged(sizes)
    module = model.module(sizes, (activation,))
    shapes = model.having(activation if traits(activation).starts else "").shapes(sizes)
    params = {path: jax.ShapeDtypeStruct(shape, dtype) for path, shape in shapes.items()}
    apply = jax.jit(lambda params, x: module.apply({"params": nested(params)}, x).astype(dtype))
    with host_jax(), jax.default_matmul_precision("highest"):
        return apply.lower(params, jax.ShapeDtypeStruct((_BLOCK, sizes[0]), dtype)).compile()
