"""Each study at a reduced size: its key result, read from the files that it writes."""

import json
import re
import runpy
from dataclasses import asdict
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import uat
from uat import UatError
from uat.core.presets import flattened
from uat.engine.placement import Placement
from uat.problems.build import problem_from_python
from uat.studies import run_study
from uat.studies.lab import Lab, mse
from uat.studies.study import Study as Found
from uat.studies.study import summaries

OUT = Path("out")


class Study:
    def __init__(self, name, **changes):
        self.results = run_study(name, changes, OUT)
        self.findings = json.loads((OUT / "findings.json").read_bytes())
        report = unescape((OUT / "report.html").read_text(encoding="utf-8"))
        for finding in self.findings:
            assert list(finding) == ["claim", "measured", "verdict"]
            assert finding["measured"] in report
        files = {path.name for path in (OUT / "figures").iterdir()}
        figures = [name.removesuffix(".png") for name in files if name.endswith(".png")]
        assert report.count("<figure>") == len(figures) > 0
        assert {f"{name}.{kind}" for name in figures for kind in ("pdf", "csv")} <= files
        assert "study_settings.tex" in files

    def verdict(self, words):
        [finding] = [finding for finding in self.findings if words in finding["claim"]]
        return finding["verdict"]

    def table(self, name):
        return pd.read_csv(OUT / "figures" / f"{name}.csv")


@pytest.mark.slow
def test_sixty_neurons():
    study = Study(
        "sixty_neurons",
        domains=[[-1, 1]],
        tolerances=[0.1, 0.01],
        most_neurons=4,
        adam={"width": [2, 4], "seed": 0, "steps": 200},
        figure={"domain": [-1, 1]},
        depth={"domains": [[-1, 1]], "most_neurons": 5},
    )
    assert study.verdict("needs about 60") == "fails"
    assert study.verdict("that Adam reaches") == "fails"
    assert study.verdict("bins of the constructive proof") == "holds"
    table = study.table("neurons_to_tolerance").set_index(["Activation", "Max error"])
    assert table.loc[("sigmoid", 0.01), "best"] == "3"
    assert table.loc[("ReLU", 0.01), "Needs at least"] == 14
    assert table.loc[("ReLU", 0.01), "best"] == "not reached by 4"
    lines = study.table("sixty_neurons").set_index(["line", "x"]).sort_index()["y"]
    assert (lines["ReLU, best"] - lines["ReLU, lower bound"]).dropna().min() > 0
    assert study.table("depth").query("line == 'two layers, told nothing'")["y"].min() < 0.01
    composed = runpy.run_path(str(OUT / "composed_on_-1_to_1.py"))
    x = np.linspace(-1, 1, 777)
    assert (
        np.abs(composed["network"](x) - np.sin(0.8 * np.pi * (x**2 + 0.8 * x + 1)) - 0.5).max()
        < 0.01
    )


@pytest.mark.slow
def test_kan():
    study = Study("kan", examples=["two_inputs"], most_parameters=69, intervals=5, effort=0.15)
    [row] = study.table("equal_parameters").to_dict("records")
    drawn = study.table("kan").groupby("line")
    assert drawn["x"].max().max() == row["Parameters"] == 69
    assert row["MLP"] < row["KAN, published"] == 4e-5
    assert row["MLP"] < row["our KAN"] < 0.1  # the target's spread is 1.3
    assert [finding["verdict"] for finding in study.findings] == ["fails", "fails"]


@pytest.mark.slow
def test_dimension():
    """The product of one input is a line: a neuron a layer, or a polynomial of two terms."""
    study = Study("dimension", targets="product", inputs=1, most_neurons=2, points=32)
    fits = study.table("dimension_fits").set_index("Fit")
    assert fits["Parameters"].to_dict() == {"one layer": 4, "two layers": 6, "polynomial": 2}
    assert fits["Verdict"].tolist() == ["proved", "proved", "checked"]
    assert study.verdict("two layers") == study.verdict("polynomial") == "fails"


@pytest.mark.slow
def test_dimension_searches_hard_enough_for_a_period_of_a_sine():
    """A falling tanh and a steeper, rising one make it."""
    study = Study("dimension", targets="ridge", inputs=1, most_neurons=2)
    assert study.table("dimension_fits").set_index("Fit").loc["one layer", "Neurons"] == 2


@pytest.mark.slow
def test_activations():
    """Two ReLUs are exact on a kink, and no line or two steps come within 0.1 of it."""
    names, adam = ["linear", "relu", "step"], {"seed": [0], "steps": 500}
    study = Study(
        "activations", activation=names, targets="abs", width="1..2", points=64, adam=adam
    )
    scores = study.table("scores_best").set_index("curve")["score"]
    assert scores.to_dict() == {"relu": 1, "linear": 0, "step": 0}
    drawn = study.table("activations").query("line == 'found by best'")
    assert drawn["x"].tolist() == [1, 0, 0]
    assert study.verdict("can do most") == "holds"


@pytest.mark.slow
def test_barron():
    """Eight random directions in ten inputs all but miss the one along which a ridge varies."""
    sizes = {"most_neurons": 8, "most_features": 16, "points": 512, "steps": 1000}
    study = Study("barron", targets="ridge", inputs=10, **sizes)
    [row] = study.table("barron_rates").to_dict("records")
    assert row["Error, trained"] < 0.3 < 0.8 < row["Error, random"]
    assert study.verdict("more accurate") == "holds"
    assert study.verdict("error of random features") == "fails"


@pytest.mark.slow
def test_pieces():
    study = Study("pieces", width="1..3", targets="cubic")
    for claim in (
        "centre is",
        "One sigmoid fits",
        "peaks at the kink",
        "Two ReLUs",
        "smooth curves",
    ):
        assert study.verdict(claim) == "holds"
    assert study.table("pieces_and_neurons")["Rising or falling pieces"].tolist() == [1, 3, 3]
    drawn = study.table("three_lines").set_index(["panel", "line"]).sort_index()["y"]
    parts = sum(drawn["Trained: each neuron", f"neuron {n}"].to_numpy() for n in (1, 2, 3))
    assert np.ptp(drawn["Trained", "network"].to_numpy() - parts) < 1e-6
    [measured] = [it["measured"] for it in study.findings if "takes care" in it["claim"]]
    rises = (
        [np.ptp(drawn["Trained: each neuron", f"{line} {n}"]) for n in (1, 2, 3)]
        for line in ("piece", "neuron")
    )
    said = [int(share) for share in re.findall(r"(\d+)%", measured)[:3]]
    assert said == pytest.approx(100 * np.divide(*rises), abs=1.5)  # the figure shows the text's


@pytest.mark.slow
def test_bins():
    study = Study("bins", bins=[5, 40, 80, 160, 320], cells=[4, 8], fit={"width": 8})
    assert study.verdict("exactly on the domain's ends") == "fails"
    verdicts = [finding["verdict"] for finding in study.findings]
    assert verdicts.count("holds") == len(verdicts) - 1
    assert study.results.network().sizes == (3, 8, 2)


@pytest.mark.slow
def test_linear_regression():
    study = Study(
        "linear_regression",
        width=[1, 8],
        seed=0,
        epochs=20,
        activation=["linear", "exponential"],
        activation_width=8,
        long_steps=20_000,
        stopped={"width": 8},
    )
    assert study.verdict("wider network") == study.verdict("One neuron") == "holds"
    stopped = study.table("early_stopping")
    assert stopped["Training rows"].tolist() == [1169, 935]  # 80% and 64% of 1,461 days
    assert stopped["Network's test MSE"].tolist() == pytest.approx(stopped["Line's test MSE"], 0.03)
    corrected = study.results.curve(patience=10, val_fraction=0.16).problem
    assert len(corrected.val.x) + len(corrected.test.x) + 935 == 1461


@pytest.mark.slow
def test_polynomial_regression():
    study = Study(
        "polynomial_regression",
        polynomial_splits=100,
        network_splits=2,
        activation=["exponential", "softsign"],
        stopped={"width": 8, "epochs": 30},
    )
    degrees = study.table("degrees").set_index("Degree")
    assert degrees["All rows"][[1, 2]].tolist() == pytest.approx([38.4830, 30.3305], abs=1e-4)
    assert degrees["Beats degree 2"][[3, 4]].between(0.75, 0.95).all()
    assert study.verdict("Degrees 3 and 4") == "fails"
    assert study.table("activations")["Splits that choose it"].sum() == 2


@pytest.mark.slow
def test_noisy_parabola():
    study = Study("noisy_parabola", seed="0..2", race_steps=20_000)
    for claim in ("down to the noise", "no activation", "far slower"):
        assert study.verdict(claim) == "holds"
    cost = study.table("cost").set_index("Step")
    assert cost.index.tolist() == list(range(0, 3001, 500))
    assert cost.loc[3000, "tanh"] == pytest.approx(0.02**2, rel=0.15)
    assert len(study.table("first_layer")) == 10
    report = (OUT / "report.html").read_text(encoding="utf-8")
    assert "<option>no activation</option>" in report and "steps 20000" not in report
    assert "Keras lesson" in report
    assert "no activation" in uat.load(OUT).plot().numbers["label"].tolist()


@pytest.mark.slow
def test_reciprocal():
    study = Study("reciprocal", seed="0..2", linear={"width": [1, 3], "depth": 2})
    assert [finding["verdict"] for finding in study.findings] == ["fails", "holds", "fails"]
    assert 0.0015 < mse(study.results.curve(optimizer="sgd"), "train").median() < 0.0027
    settings = study.table("study_settings").set_index("Setting")["From"]
    assert settings[["lr", "data_seed", "seed"]].tolist() == ["the source", "assumed", "yours"]


@pytest.mark.slow
def test_rates():
    study = Study(
        "rates",
        smooth={"width": "1..12"},
        others="surface",
        surface={"width": "1..2"},
        activation=["relu", "tanh"],
        points=200,
        yarotsky_depth=6,
    )
    for claim in ("RMSE of bins", "RMSE of tanh", "Yarotsky's", "It beats every network"):
        assert study.verdict(claim) == "holds"
    orders = study.table("orders").set_index(["Target", "Method"])["Order"]
    assert orders["smooth", "relu"] == pytest.approx(2, abs=0.5)
    assert any(f"1/n^{orders['smooth', 'tanh']:.2f}" in it["measured"] for it in study.findings)
    deepest = study.table("yarotsky").iloc[-1]
    assert deepest["Max error"] == 2.0**-14
    assert deepest["One layer needs at least"] == np.ceil(2**6 / np.sqrt(2)) - 1


@pytest.mark.slow
def test_a_study_ignores_what_other_settings_left_in_its_folder():
    problem = problem_from_python("reciprocal", points=200)
    recipe = {"activation": "linear", "optimizer": "lm", "depth": 2}
    uat.sweep(problem, width=[1, 2], seed=[0, 1], out=OUT, report=False, **recipe)
    uat.sweep(problem, width=1, scale_y="none", out=OUT, report=False, **recipe)
    curve = Lab(OUT, Placement()).curve(problem, width=1, seed=1, **recipe)
    assert curve.table[["width", "seed", "scale_y"]].to_numpy().tolist() == [[1, 1, "standard"]]


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("sixty", {}, "sixty_neurons"),
        ("bins", {"fit": {"widht": 3}}, "fit.widht .* Did you mean width"),
        ("activations", {"activation": "tanh"}, "several"),
        ("barron", {"most_neurons": 4}, "most_neurons=4"),
        ("bins", {"fit": 3}, "fit.width"),
        ("bins", {"bins": [5, 0]}, "bins=0"),
        ("bins", {"target": "ripple_2d"}, "one input"),
        ("noisy_parabola", {"noise": 0}, "noise=0"),
        ("reciprocal", {"lr": [0.1, 0.2]}, "lr="),
        ("sixty_neurons", {"reading": "both"}, "offset, phase"),
        ("sixty_neurons", {"tolerances": []}, "empty"),
        ("linear_regression", {"dataset": {"x": "Rain"}}, "Rain"),
    ],
)
def test_a_bad_setting_is_refused_before_any_training(name, changes, words):
    with pytest.raises(UatError, match=words):
        run_study(name, changes, OUT)
    assert not (OUT / "jobs").exists()


@pytest.mark.parametrize("name", summaries())
def test_a_studys_assumptions_name_its_settings(name):
    study = Found.find(name)
    config = asdict(study.configure({}))
    assumed = getattr(study.module, "ASSUMED", ())  # a study with no source assumes nothing
    assert set(assumed) <= {*config, *flattened(config)}
    assert study.summary == summaries()[name]


@pytest.fixture
def mine():
    """The manual's example of a study in one file."""
    pages = "".join(page.read_text() for page in (Path(__file__).parents[1] / "docs").glob("*.md"))
    [source] = [s for s in re.findall(r"```python\n(.*?)```", pages, re.S) if "def run(lab" in s]
    Path("mine.py").write_text(source)
    return Path("mine.py")


@pytest.mark.slow
def test_a_study_is_one_file_outside_the_package(mine):
    study = Study(mine, width=range(1, 4), steps=2e1)
    assert len(study.findings) == 1
    assert set(study.results.table["width"]) == {1, 2, 3}
    settings = study.table("study_settings").set_index("Setting")
    assert settings.loc["steps"].tolist() == ["20", "yours"]
    assert settings.loc["target", "From"] == "default"


@pytest.mark.parametrize("width", [2, "2..2", (2,), range(2, 3), np.array([2])])
def test_a_list_is_given_in_any_form(mine, width):
    module = Found.find(str(mine)).module
    assert Found.find(module).configure({"width": width}) == module.Config(width=[2])


HEAD = "from dataclasses import dataclass\ndef run(lab, config): pass\n"


@pytest.mark.parametrize(
    ("source", "changes", "words"),
    [
        (HEAD, {}, "Config"),
        (HEAD + "@dataclass\nclass Config: n: int", {}, "^n: "),
        (HEAD + "@dataclass(frozen=True)\nclass Config: n: int = 1", {"n": 1.5}, "n=1.5"),
        (HEAD + "@dataclass\nclass Config: n: complex = 1j", {}, "complex"),
    ],
)
def test_a_faulty_study_is_refused(source, changes, words):
    Path("mine.py").write_text(source)
    with pytest.raises(UatError, match=words):
        run_study("mine.py", changes, OUT)
    assert not OUT.exists()
