import os
import signal
import sys

import pytest
from absl import logging
from hypothesis import settings
from jaxtyping import config as jaxtyping_config
from jaxtyping import install_import_hook

# Set before JAX or W&B is imported, and inherited by the commands that tests start.
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
os.environ["WANDB_ERROR_REPORTING"] = "false"
os.environ.pop("WANDB_API_KEY", None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would compile uat again

# Arrays' shapes can be checked against their annotations. That is slow, so a test has to ask.
_MODELS = ("traced", "mlp", "mlp_shallow", "residual", "siren", "rbf", "kan")
_SOLVERS = ("base", "gradient", "residuals", "levenberg", "loop")
_CHECKED = [*(f"uat.models.{name}" for name in _MODELS), *(f"uat.solvers.{n}" for n in _SOLVERS)]
install_import_hook(_CHECKED, "beartype.beartype")
jaxtyping_config.update("jaxtyping_disable", True)

# Hydra resets logging, and absl (which Optax imports) would then close pytest's capture file.
logging.get_absl_handler().python_handler.stream = sys.__stderr__

# A background job ignores Ctrl-C, and would pass that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def checked_shapes():
    jaxtyping_config.update("jaxtyping_disable", False)
    yield
    jaxtyping_config.update("jaxtyping_disable", True)
