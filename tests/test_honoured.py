"""A setting is honoured or refused."""
# ruff: noqa: F811

from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest
from commands import configs, uat  # noqa: F401

from uat import UatError, sweep
from uat.cli.plans import checked_plans


class Power(nn.Module):
    """It needs positive inputs, and can give no other outputs."""

    width: int

    @nn.compact
    def __call__(self, x):
        return jnp.exp(nn.Dense(self.width)(jnp.log(x))).sum(axis=1, keepdims=True)


def test_best_gives_a_model_the_data_as_it_comes():
    raw = {"scale_x": "none", "scale_y": "none"}
    results = sweep("3*x^1.5", domain=(1, 4), model=Power, width=1, points=32, report=False, **raw)
    assert results.table.iloc[0][[*raw]].to_dict() == raw
    params = results.network().params
    assert params["Dense_0/kernel"].item() == pytest.approx(1.5)
    assert params["Dense_0/bias"].item() == pytest.approx(np.log(3))


@pytest.mark.parametrize("scaling", ["none", "minmax"])
def test_best_fits_an_mlp_under_any_scaling(scaling):
    options = {"scale_x": scaling, "scale_y": scaling, "points": 48, "report": False}
    results = sweep("40 + 9*tanh(x - 12)", domain=(10, 15), width=1, **options)
    x, _ = results.curve().job.scalings
    assert (x.shift.item(), x.scale.item()) == {"none": (0, 1), "minmax": (10, 5)}[scaling]
    assert results.table["max_error"].item() < 1e-9


@pytest.mark.parametrize(
    "options, message",
    [
        ({"init": "glorot"}, "init has no effect with optimizer=best"),
        ({"init_limit": 2}, "init_limit has no effect without"),
        ({"optimizer": "lm", "init": "glorot", "init_limit": 2}, "init_limit has no effect"),
        ({"model": "siren", "activation": "relu"}, "activation has no effect on model=siren"),
        ({"model": Power, "activation": ["tanh", "sin"]}, "activation has no effect"),
        ({"optimizer": "sgd", "epochs": 2, "steps": 9}, "optimizer.steps has no effect"),
    ],
)
def test_python_refuses_a_setting_that_would_be_ignored(options, message):
    with pytest.raises(UatError, match=message):
        sweep("sine", width=1, out="a", **options)
    assert not Path("a").exists()


@pytest.mark.parametrize("cfg", [[], ["--cfg", "job"]], ids=["run", "cfg"])
@pytest.mark.parametrize(
    "words, key",
    [
        ("init=spread,glorot", "init"),
        ("optimizer=best,lm init_limit=2", "init_limit"),
        ("model=rbf,kan activation=relu", "activation"),
        ("optimizer=adam,sgd optimizer.epochs=2 optimizer.steps=9", "optimizer.steps"),
        ("shards=2", "shards=2"),
        ("dataset=weather dataset.split=last dataset.seed=0..2", "dataset.seed"),
        ("dataset=weather dataset.sheet=Days", "dataset.sheet"),
    ],
)
def test_a_command_refuses_a_value_that_no_job_would_use(uat, words, key, cfg):
    assert f"{key} has no effect" in uat("sweep", *words.split(), *cfg, refused=True)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    "words, keys, used",
    [
        (
            "optimizer=best,adam init=uniform init_limit=2",
            ["init", "init_limit"],
            [["spread", 0.1], ["uniform", 2]],
        ),
        ("optimizer=best,lm init=spread,glorot", ["init"], [["spread"], ["spread"], ["glorot"]]),
        (
            "optimizer=adam,lm optimizer.epochs=2 optimizer.steps=9",
            ["optimizer.steps", "optimizer.epochs"],
            [[None, 2], [9, None]],
        ),
        ("optimizer=best,lm scale_x=none", ["scale_x"], [["none"], ["none"]]),
    ],
)
def test_a_key_goes_to_the_jobs_that_use_it(configs, words, keys, used):
    plans = checked_plans(configs(*words.split()))
    assert [[plan.job.settings.get(key) for key in keys] for plan in plans] == used
    assert all(plan.config["init"] == plan.job.settings["init"] for plan in plans)
