"""Activations that have parameters, and those that are named by a dotted path."""

import sys
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from commands import table
from commands import uat as command  # noqa: F401
from exported import run

import uat
from uat.models.activations import register


class Blend(nn.Module):
    """Two numbers for each neuron, on a leading axis and at random, and one for the layer."""

    @nn.compact
    def __call__(self, z):
        own = self.param("own", nn.initializers.uniform(1), (z.shape[-1], 2))
        shared = self.param("shared", nn.initializers.ones, ())
        return jnp.tanh(z) * own[None, :, 0] + jnp.sin(z * own[None, :, 1]) / shared


class Power(nn.Module):
    """With no value at the zeros of padding."""

    @nn.compact
    def __call__(self, z):
        return (1 + z * z) ** (-1 / self.param("root", nn.initializers.ones, ()))


def sweep(target, **options):
    return uat.sweep(target, **{"domain": (-1, 1), "points": 64, "report": False} | options)


QUICK = {"optimizer": "sgd", "steps": 2}


def test_parameters_count_and_a_budget_holds_them():
    results = sweep("x^2", activation=["tanh", "snake", nn.PReLU()], parameters=[4, 13], **QUICK)
    rows = results.table[["activation", "budget", "width", "parameters"]].to_numpy().tolist()
    assert rows == [
        ["tanh", 4, 1, 4],
        ["tanh", 13, 4, 13],
        ["snake", 13, 3, 13],
        ["PReLU", 13, 3, 11],
    ]
    assert not results.pending


@pytest.mark.slow
def test_a_network_computes_the_users_module():
    network = sweep("x^2", activation=Blend, width=3, depth=2, **QUICK).network()
    x = values = np.linspace(-1, 1, 9)[:, None]
    with jax.enable_x64():
        for kernel, bias, first, second, shared in network.layers[:-1]:
            variables = {"params": {"own": np.c_[first, second], "shared": shared}}
            values = Blend().apply(variables, values @ kernel + bias[None])
        expected = np.asarray(values) @ network.layers[-1][0] + network.layers[-1][1]
        module, variables = network.to_flax()
        np.testing.assert_allclose(module.apply(variables, x), expected, rtol=1e-12)
    np.testing.assert_allclose(network.predict(x), expected, rtol=1e-12)
    assert network.parameters == 22 + 2 * 7 and len(set(first)) == 3 and shared != 1


@pytest.mark.parametrize("objective", ["mse", pytest.param("max", marks=pytest.mark.slow)])
def test_best_finds_a_slope(objective):
    """No fixed slope makes these two lines from one neuron."""
    target = "where(x < 0.2, 3*(x - 0.2), x - 0.2)"
    results = sweep(target, activation="prelu", width=1, objective=objective)
    (_, _, [slope]), _ = results.network().layers
    assert results.table["max_error"].item() < 1e-10
    assert max(slope, 1 / slope) == pytest.approx(3)


@pytest.mark.slow
def test_best_finds_a_parameter_that_the_layer_shares():
    target = "(1 + (4*x - 2)^2)^(-1/3) - 2*(1 + (3*x + 1)^2)^(-1/3)"
    results = sweep(target, activation=Power(), width="1..3", effort=0.5)
    assert results.table["parameters"].tolist() == [5, 8, 11]
    assert results.table["max_error"].iloc[1:].max() < 1e-9
    assert results.network(width=2).layers[0][2] == pytest.approx(3)


@pytest.mark.slow
def test_prelu_has_a_piece_more_than_its_neurons():
    rows = sweep("x^2 + 3*x", activation="prelu", objective="max", width=2).table
    assert rows["max_error"].item() == pytest.approx((2 / 3) ** 2 / 8, rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"activation": "snake", "depth": 2},
        {"activation": nn.PReLU(), "domain": [(-1, 1)] * 2},
        {"activation": "prelu", "weight_limit": 2},
        {"activation": "snake", "model": "residual"},
    ],
)
def test_more_is_never_worse_and_a_folder_opens(options):
    results = sweep("exp(x)", width="1..3", effort=0.2, steps=30, **options)
    errors, row = results.table["val_rmse"].to_numpy(), results.table.iloc[-1]
    assert (np.diff(errors) <= 1e-12).all() and errors[-1] < 0.1
    network, (x, y) = uat.load(results.folder).network(width=3), results.curves[0].problem.val
    assert np.sqrt(np.mean((network.predict(x) - y) ** 2)) == pytest.approx(errors[-1])
    assert network.parameters == row["parameters"]
    assert network.largest_weight <= options.get("weight_limit", np.inf)


@pytest.mark.parametrize("suffix", [".c", ".onnx", ".py"])
@pytest.mark.parametrize(
    "name, truth",
    [
        ("snake", lambda z, a: z + (1 - np.cos(2 * a * z)) / (2 * a)),
        ("prelu", lambda z, a: np.maximum(z, 0) + a * np.minimum(z, 0)),
    ],
)
def test_an_export_holds_each_neurons_parameter(name, truth, suffix):
    x, own, layer = np.linspace(-3, 3, 20).reshape(-1, 2), np.array([-0.7, 2]), np.eye(2)
    network = uat.Network([(layer, np.zeros(2), own), (layer, np.zeros(2))], name)
    np.testing.assert_allclose(run(network.export(f"net{suffix}"), x, 2), truth(x, own), 1e-12)


def test_what_cannot_hold_an_activation_names_it():
    layers = [(np.ones((1, 1)), np.zeros(1))] * 2
    with pytest.raises(uat.UatError, match="Power"):
        uat.Network(layers, Power()).export("net.c")
    for name in ("step", "snake", "prelu"):
        with pytest.raises(uat.UatError, match=name):
            uat.prove(uat.Network(layers, name), "x", (0, 1))
        with pytest.raises(uat.UatError, match=name):
            sweep("x", output_activation=name)
    with pytest.raises(uat.UatError, match="snake"):
        sweep("x", activation="snake", model="random_features")


@pytest.mark.parametrize("module", [nn.Dense(3), nn.LayerNorm(), nn.BatchNorm(True), nn.Dense])
def test_a_module_that_is_no_activation_is_refused(module):
    with pytest.raises(uat.UatError, match="activation="):
        register(module)


def test_another_start_is_another_activation():
    keys = [register(nn.PReLU(negative_slope_init=it)) for it in (0.2, 0.2, 0.3)]
    assert keys[0] == keys[1] != keys[2] and keys[0].startswith("PReLU_0.2#")


MINE = """
import flax.linen as nn

def bump(z):
    return 1 / (1 + z * z)

class Bump(nn.Module):
    @nn.compact
    def __call__(self, z):
        return bump(z) + self.param("a", nn.initializers.zeros, (1, z.shape[-1])) * z
"""


@pytest.mark.parametrize(
    "launcher", [[], pytest.param(["hydra/launcher=submitit_local"], marks=pytest.mark.slow)]
)
def test_the_command_line_takes_a_dotted_path(command, monkeypatch, launcher):  # noqa: F811
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my_bumps.py").write_text(MINE)
    words = "optimizer=sgd", "optimizer.steps=2", "width=2", "dataset.points=16", *launcher
    command(
        "sweep", "activation=my_bumps.bump,my_bumps.Bump", *words, "out=a", "wandb.mode=disabled"
    )
    assert dict(table("a")[["activation", "parameters"]].to_numpy()) == {"bump": 7, "Bump": 9}
    assert "my_bumps.Bunp" in command("sweep", "activation=my_bumps.Bunp", refused=True)
