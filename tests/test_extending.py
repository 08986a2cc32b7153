"""The examples of docs/extending.md, as they stand there. test_studies.py runs its study."""

import re
import shlex
import sys
from functools import partial
from pathlib import Path

import jax
import pytest
from commands import CHECKOUT, table, uat, write  # noqa: F401

from uat import UatError
from uat.models.activations import display_name, register

PAGE = (CHECKOUT / "docs" / "extending.md").read_text().partition("## A study")[0]
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE, re.S)
FILES = {block.split()[1]: block for block in BLOCKS if block.startswith("# ")}
COMMANDS = re.findall(r"^uat (sweep .*)", PAGE, re.M)
# The target's own RMSE is 0.71.
FITTED = 0.1


@pytest.fixture(autouse=True)
def files(in_scratch_folder, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name, source in FILES.items():
        Path(name).write_text(source)


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command(uat, command):  # noqa: F811
    uat(*shlex.split(command), "out=a", "wandb.mode=disabled")
    name = re.search(r"=\w+\.([a-zA-Z]\w+)", command)[1]
    rows = table("a")
    assert name in rows[["activation", "model", "optimizer", "objective"]].to_numpy()
    assert rows["test_rmse"].min() < FITTED


@pytest.mark.slow
@pytest.mark.parametrize("source", [block for block in BLOCKS if not block.startswith("# ")])
def test_a_program(source):
    sys.path.append(str(Path.cwd()))
    exec(source, names := {})
    assert names["results"].table["test_rmse"].min() < FITTED


@pytest.mark.slow
def test_presets_name_a_model_and_a_chain_of_optax(uat):  # noqa: F811
    write("mine/model/wavy.yaml", "_target_: snake.Snake\nfrequency: 3.0")
    write("mine/model/fine.yaml", "defaults: [kan, _self_]\nintervals: 9")
    chain = "[{_target_: optax.clip, max_delta: 1}, {_target_: optax.sgd, learning_rate: 0.01}]"
    write("mine/optimizer/chained.yaml", f"_target_: optax.chain\n_args_: {chain}\nsteps: 3")
    words = "model=wavy,fine,mlp", "optimizer=chained", "width=2", "activation=tanh,relu"
    uat("sweep", "-cd", "mine", *words, "dataset.points=16", "out=a", "wandb.mode=disabled")
    rows = table("a")
    assert rows[["model", "activation", "parameters"]].to_numpy().tolist() == [
        ["Snake", "none", 9],
        ["kan", "none", 2 * 2 * (9 + 3 + 1)],
        ["mlp", "tanh", 7],
        ["mlp", "relu", 7],
    ]
    assert set(rows["steps"]) == {3} and "optimizer.lr" not in rows


@pytest.mark.parametrize(
    "words, message",
    [
        (["model._target_=snake.Snak"], "cannot be imported"),
        (["model._target_=snake.Snake", "model.frequence=2"], "frequence"),
        (["model.omega=2"], "not an option of model=mlp"),
        (["optimizer=optax"], "needs its function"),
        (["optimizer._target_=optax.adam", "optimizer.b3=1"], "b3"),
        (["lanes=1,2"], "cannot be swept"),
    ],
)
def test_a_mistake_is_named(uat, words, message):  # noqa: F811
    assert message in uat("sweep", *words, "out=a", refused=True)
    assert not Path("a").exists()


def test_a_partial_is_named_after_its_function_and_keeps_the_key_that_folders_hold():
    key = register(partial(jax.nn.leaky_relu, negative_slope=0.2))
    assert display_name(key) == "leaky_relu_0.2" and key.startswith("custom#")


def test_silu_is_swish_and_an_activation_takes_one_argument():
    assert register("silu") == "swish"
    with pytest.raises(UatError, match="takes 2 arguments"):
        register(lambda z, slope: slope * z)
