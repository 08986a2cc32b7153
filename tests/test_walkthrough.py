"""The manual's notebook, run as it stands."""

import ast
import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from commands import CHECKOUT, uat  # noqa: F401
from exported import STRICT, gcc, run

from uat import load

CELLS = json.loads((CHECKOUT / "docs" / "walkthrough.ipynb").read_text("utf-8"))["cells"]


def sources(kind):
    return ["".join(cell["source"]) for cell in CELLS if cell["cell_type"] == kind]


def run_cell(source, names):
    """As Jupyter does, which displays the value of a last expression."""
    *_, last = (tree := ast.parse(source)).body
    shown = ast.unparse(tree.body.pop()) if isinstance(last, ast.Expr) else "None"
    exec(ast.unparse(tree), names)
    value = eval(shown, names)
    return getattr(value, "_repr_html_", value.__repr__)()


def test_the_notebook_is_stored_without_outputs():
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in CELLS)


@pytest.mark.slow
def test_the_notebook_does_what_it_says(uat):  # noqa: F811
    names, text = {}, "\n".join(sources("markdown")).replace("\\\n", "")
    assert any("<img" in it for it in [run_cell(cell, names) for cell in sources("code")])
    network, proof, polynomial = names["network"], names["proof"], names["polynomial"]
    [answer] = names["results"].answers.itertuples()
    assert answer.verdict == "proved" and answer.neurons <= 9
    assert polynomial.parameters > network.parameters and polynomial.errors.max_error > 1e-3

    sides = np.geomspace(4e3, 1e8, 150), np.geomspace(1e-6, 0.05, 150)
    reynolds, roughness = (it.reshape(-1, 1) for it in np.meshgrid(*sides))
    y = (1.8 * np.log10((roughness / 3.7) ** 1.11 + 6.9 / reynolds)) ** -2
    for path in (names["path"], network.export("friction.onnx")):
        error = np.abs(run(path, np.c_[reynolds, roughness]) / y - 1).max()
        assert 0.8 * answer.max_error < error <= answer.max_error <= 1e-3
        assert error <= proof.bound <= 1e-3

    Path("main.c").write_text(re.search(r"```c\n(.*?)```", text, re.DOTALL)[1])
    gcc(*STRICT, "-Werror", "main.c", names["path"], "-lm")
    assert f"It prints `{subprocess.check_output('./a.out', text=True).strip()}`" in text

    exported = names["path"].read_text()
    names["path"].unlink()
    sweep, export = map(shlex.split, re.findall(r"^uat (.*)", text, re.MULTILINE))
    uat(*sweep, "wandb.mode=disabled")
    uat(*export)
    assert len(load("outputs/friction").curves) == 1 and names["path"].read_text() == exported
