"""From the config's `model` and `optimizer`, which may name the user's code by `_target_`."""

import inspect
from dataclasses import fields
from functools import partial
from typing import Any

from hydra.utils import instantiate

from uat.cli.composer import plain_errors
from uat.cli.schemas import OWN_OPTIMIZER, Node
from uat.core.checks import UatError
from uat.core.plugins import imported, name_of
from uat.core.presets import presets
from uat.models.catalogue import DEFAULT_MODEL, model_from
from uat.solvers.own import is_transformation, own_optimizer
from uat.solvers.settings import OPTIMIZERS, FirstOrder, Optimizer


def model_of(node: Node) -> Any:
    options = dict(node)
    name, target = options.pop("name"), options.pop("_target_", None)
    if name == DEFAULT_MODEL and not target and not options:
        return name
    preset = presets("model").get(name)
    if not target or (preset and target == preset.get("_target_")):
        return model_from(name, options)
    return model_from(imported("model._target_", target), _built(options), None if preset else name)


def optimizer_of(node: Node) -> Optimizer:
    options = dict(node)
    name = options.pop("name")
    if "_target_" not in options:
        return OPTIMIZERS[name](**options)
    if not (target := options.pop("_target_")):
        raise UatError(
            "optimizer=optax needs its function, as in optimizer._target_=optax.adabelief."
        )
    ours = {key.name: options.pop(key.name) for key in fields(FirstOrder)}
    ours = {key: value for key, value in ours.items() if value != getattr(FirstOrder, key)}
    code, named = imported("optimizer._target_", target), _built(options)
    name = name_of(code, OWN_OPTIMIZER) if name == OWN_OPTIMIZER else name
    if not is_transformation(code):
        positional = named.pop("_args_", ())
        code = partial(code, *positional, **named)
        try:
            code = code if _lacks_rate(code) else code()
        except (TypeError, ValueError) as error:
            raise UatError(f"optimizer._target_={target}: {error.__cause__ or error}.") from error
    return own_optimizer(code, name, **ours)


def _lacks_rate(function: partial[Any]) -> bool:
    """Whether its first free argument has yet to be given, or is Optax's learning rate."""
    first = next(iter(inspect.signature(function).parameters.values()), None)
    is_free = first is not None and first.kind <= first.POSITIONAL_OR_KEYWORD
    return bool(
        first and is_free and (first.default is first.empty or first.name == "learning_rate")
    )


def _built(options: Node) -> Node:
    """With every nested `_target_` called, as Hydra does."""

    def built(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(built, value))
        return instantiate(value, _convert_="all") if isinstance(value, dict) else value

    with plain_errors():
        return {key: built(value) for key, value in options.items()}
