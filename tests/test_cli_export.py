"""From a sweep's folder to a file, whose error against the target is measured where it runs."""
# ruff: noqa: F811

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from commands import CHECKOUT, uat  # noqa: F401
from exported import STRICT, SUFFIXES, gcc, run, statement

from uat import load, polish, sweep

X = np.linspace(100, 101, 2001)[:, None]
TARGET = {"target": "sin(3*x)", "domain": (100, 101), "points": 64}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("sweeps")
    options = TARGET | {"width": [1, 2, 3], "dtype": "float32", "optimizer": "lm", "report": False}
    sweep(
        **options,
        steps=50,
        objective="max",
        activation=["tanh", "sigmoid"],
        out=root / "two curves",
    )
    sweep(**options, steps=50, out=root / "a=1", objective="max")
    sweep(**options, steps=50, out=root / "a=1", tolerance=0.02)
    return root / "a=1", root / "two curves"


def stated_error(path):
    return float(re.search(r"largest absolute error.* is (\S+)\.$", statement(path), re.M)[1])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_answer_is_exported_and_has_the_error_that_it_states(uat, folders, suffix):
    [answer] = load(folders[0]).answers.itertuples()
    assert answer.width < 3  # so it is not the best network
    path = f"net{suffix}"
    assert f"A 1-{answer.width}-1 tanh" in uat("export", folders[0], path)
    y = run(path, X)
    assert y.dtype == np.float32
    assert np.abs(y - np.sin(3 * X)).max() == pytest.approx(stated_error(path), rel=0.05)
    assert stated_error(path) <= 0.02
    assert "x[0] is 'x', from 100.0 to 101.0." in statement(path)


def test_keys_pick_another_network(uat, folders):
    one, two = folders
    assert "A 1-3-1 tanh" in uat("export", one, "a.c", "width=3")
    assert "A 1-3-1 tanh" in uat("export", one, "a.c", "hidden=3")
    assert "A 1-3-1 tanh" in uat("export", one, "a.c", "seed=0")
    assert "A 1-1-1 tanh" in uat("export", one, "a.c", "tolerance=5")
    assert "A 1-3-1 sigmoid" in uat("export", two, "a.c", "activation=sigmoid")
    assert "smallest" in uat("export", one, "a.c", "activation=tanh", "depth=1")
    assert re.search("WARNING.*\n.*1-3-1", uat("export", one, "a.c", "tolerance=1e-12"))


def test_several_curves_are_refused_with_words_that_pick_one(uat, folders):
    message = uat("export", folders[1], "a.c", refused=True)
    assert "2 curves match (tanh; sigmoid)" in message and not Path("a.c").exists()
    assert "tanh" in uat("export", folders[1], "a.c", *shlex.split(message.partition("add ")[2]))


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "and then a file"),
        ("width=2", "and then a file"),
        ("a.json", ".c, .onnx, .py"),
        ("a.c widht=2", "Did you mean width?"),
        ("a.c width=9", "There are: 1, 2, 3"),
        ("a.c width=1,2", "one value"),
        ("a.c tolerance=0", "above 0"),
        ("a.c tolerance=1 width=2", "leave out"),
        ("nowhere/a.c", "No such file"),
    ],
)
def test_a_wrong_command_is_explained(uat, folders, words, message):
    assert message in uat("export", folders[0], *words.split(), refused=True)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("folder", sorted(CHECKOUT.glob("tests/format_*/")), ids=lambda it: it.name)
def test_the_folders_of_every_release_export(uat, folder):
    results = load(folder)
    curves = [curve for curve in results.curves if curve.settings["model"] == "mlp"]
    assert curves
    for curve in curves:
        row, (x, y) = curve.best.iloc[-1], curve.problem.test
        uat("export", folder, "a.py", f"curve={curve.id}", f"budget={row['budget']}")
        scales = curve.problem.train.y.std(axis=0) if row["error_scale"] == "spread" else 1
        rmse = np.sqrt(np.mean(((run("a.py", x, y.shape[1]) - y) / scales) ** 2))
        assert rmse == pytest.approx(row["test_rmse"], rel=1e-3, abs=1e-6)


def test_the_manuals_program_calls_the_network(uat, folders):
    manual = (CHECKOUT / "docs" / "exports.md").read_text()
    Path("main.c").write_text(re.search(r"```c\n(.*?)```", manual, re.DOTALL)[1])
    uat("export", folders[0], "wave.c")
    gcc(*STRICT, "-Werror", "main.c", "wave.c", "-lm")
    printed = float(subprocess.check_output("./a.out"))
    assert printed == pytest.approx(np.sin(3 * 100.5), abs=stated_error("wave.c"))


def test_a_polished_network_states_its_new_error(folders):
    path = polish(load(folders[0]).network(width=1), **TARGET).export("a.py")
    error = np.abs(run(path, X) - np.sin(3 * X)).max()
    assert error == pytest.approx(stated_error(path), rel=0.02)


def test_a_cross_validated_table_exports_its_answer_and_not_its_best_network(uat):
    rng = np.random.default_rng(2)
    x = rng.uniform(-1, 1, 40)
    options = {"optimizer": "lm", "steps": 20, "width": [1, 2, 3], "folds": 3, "report": False}
    results = sweep(x, x**2 + rng.normal(0, 0.1, 40), **options, out="a")
    rows = results.table.set_index("width")
    assert rows["val_rmse"].idxmin() == 3
    assert "A 1-2-1 tanh" in uat("export", "a", "net.py")
    points, y = results.curves[0].problem.test
    rmse = np.sqrt(np.mean((run("net.py", points) - y) ** 2))
    assert rmse == pytest.approx(rows["test_rmse"][2])
