import json
import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import pytest
from stored_sweeps import stored_sweep

import uat
from uat.analysis.findings import Finding


def falling(key):
    return (10.0**-key.budget,) * 2


def test_the_summary_is_text_and_a_page_with_the_same_answer():
    results = stored_sweep(tolerance=2e-3, objective="max", errors=falling)
    summary = results.summary()
    answer = summary.splitlines()[1].removesuffix(" [checked]")
    assert answer.startswith("3 neurons") and repr(summary) == summary
    page = results._repr_html_()
    assert answer in summary._repr_html_() and page.index(answer) < page.index("<img")
    assert results.plot().numbers["neurons"].tolist() == [1, 2, 3]
    assert results.findings == []


def test_a_study_shows_its_own_findings():
    stored_sweep(errors=falling)
    stored = {"claim": "It is <so>.", "measured": "It was.", "verdict": "holds"}
    Path("sweep/findings.json").write_text(json.dumps([stored]))
    results = uat.load("sweep")
    assert results.findings == [Finding(**stored)]
    assert "It is <so>." in results.summary() and "It is &lt;so&gt;." in results._repr_html_()
    assert "suffice" not in results.summary() + results._repr_html_()


def test_the_interface_is_listed_and_needs_no_further_import():
    script = "import uat; print(uat.studies.run_study.__name__, *dir(uat))"
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert words[0] == "run_study" and sorted(words[1:]) == sorted(uat.__all__)


def scaled(scale):
    def bump(z):
        return 1 / (1 + scale * jnp.square(z))

    return bump


def test_an_activation_is_asked_for_by_the_function_itself():
    first, second = scaled(1), scaled(2)
    stored_sweep(activation=[first, "tanh"], width=1, errors=falling)
    results = stored_sweep(activation=second, width=2, errors=falling)
    assert [results.network(activation=it).neurons for it in (first, second)] == [1, 2]
    assert results.curve(activation=second).label.startswith("bump")
    with pytest.raises(uat.UatError, match="bump"):
        results.network(activation=scaled(3))


@pytest.mark.slow
def test_a_model_is_named_and_asked_for_by_the_function_itself():
    def stack(width, activation):
        return nn.Sequential([nn.Dense(width), activation, nn.Dense(1)])

    stored_sweep("a", errors=falling)
    options = {"points": 8, "width": 2, "optimizer": "sgd", "steps": 1, "report": False}
    alone = uat.sweep("sine", model=stack, out="b", **options)
    assert "stack" in alone.summary() and "stack" in alone.plot().caption
    assert uat.load("a", "b").curve(model=stack).id == alone.curve().id
