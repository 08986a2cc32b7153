"""From what a user gives, or a folder holds, to a Model."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from uat.core.checks import UatError, choice, positive, suggestion, whole
from uat.core.grid import MAX_WIDTH
from uat.core.plugins import imported, name_of
from uat.core.presets import presets
from uat.models.base import Model
from uat.models.mlp_model import mlp
from uat.models.random_features import RandomFeatures

DEFAULT_MODEL = "mlp"

# A folder holds no code, so a user's stored networks are matched with the factories seen here.
_OWN: list[Callable[..., Any]] = []
_MATCHED: dict[Any, Model] = {}  # so that a match is made, and its networks compiled, only once


def offer(factory: Callable[..., Any]) -> None:
    if not callable(factory) or hasattr(factory, "init") != isinstance(factory, type):
        raise UatError(
            f"model={factory!r:.60} is not a way to make Flax modules. Give a function of the "
            "width, as in model=lambda width: MyModule(width), or the module's class."
        )
    if factory not in _OWN:
        _OWN.append(factory)
    for key in [key for key in _MATCHED if key[0] == id(factory)]:
        del _MATCHED[key]  # the globals that it reads may have changed


def model_options(given: Any) -> dict[str, Any]:
    """A bundled model's options, with their defaults."""
    if not isinstance(given, str) or given == DEFAULT_MODEL:
        return {}
    preset = presets("model")[choice("model", given, presets("model"))]
    return {key: value for key, value in preset.items() if key not in ("name", "_target_")}


def model_from(given: Any, options: dict[str, Any], name: str | None = None) -> Model:
    """A bundled model's name, or the user's factory."""
    if not isinstance(given, str):
        offer(given)
        name = name or name_of(given, "own")
        return Model(f"own {name}" if name in presets("model") else name, given, options)
    defaults = model_options(given)
    for key in options.keys() - defaults:
        raise UatError(f"{key} is not an option of model={given}. {suggestion(key, defaults)}")
    typed = {key: _like(defaults[key], key, value) for key, value in options.items()}
    return _bundled(given, tuple((defaults | typed).items()))


def _like(default: Any, key: str, value: Any) -> Any:
    """A number must be positive and of its default's type, so that 3 and 3.0 name one curve."""
    if type(default) is int:
        return whole(f"model.{key}", value, 1, MAX_WIDTH)
    return positive(f"model.{key}", value) if type(default) is float else value


@cache  # equal models are one object, and so share their compiled programs
def _bundled(name: str, options: tuple[tuple[str, Any], ...]) -> Model:
    kind = RandomFeatures if name == "random_features" else Model
    return kind(name, imported("model", presets("model")[name]["_target_"]), dict(options), True)


def stored_model(settings: dict[str, Any], inputs: int, outputs: int) -> Model | None:
    """None if it is the user's own, and no factory that was offered makes it."""
    name, prefix = settings["model"], "model."
    if name == DEFAULT_MODEL:
        return mlp(settings["output_activation"], settings["init"], settings["init_limit"])
    options = {k.removeprefix(prefix): v for k, v in settings.items() if k.startswith(prefix)}
    if (fingerprint := options.pop("fingerprint", None)) is None:
        return _bundled(name, tuple(options.items()))  # a later option has the module's default
    layers = (settings.get("layers") or ",".join(["width"] * settings["depth"])).strip("[]")
    pattern = (inputs, *(int(it) if it.isdigit() else it for it in layers.split(",")), outputs)
    stored = tuple(fingerprint.split("-")[:-1])  # the last part is of its training alone
    for factory in reversed(_OWN):
        for given in [options, {}] if options else [{}]:
            key = id(factory), name, str(given), fingerprint
            model = _MATCHED.get(key) or Model(name, factory, given)
            with suppress(UatError):
                if model.functions(pattern)[: len(stored)] == stored:
                    return _MATCHED.setdefault(key, model)
    return None
