"""Every number that is shown agrees with an evaluation of the saved network that is done here."""

import io
import json
import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.legendre import leggauss
from rich.console import Console

import uat
from uat.views.terminal import print_summary

NUMBER = r"(\d[\d.]*(?:e[-+]?\d+)?(?<!\.))"
SHAPES = {
    "sin({})": np.sin,
    "exp({})": np.exp,
    "1/(2+({})^2)": lambda z: 1 / (2 + z**2),
    "atan(2*({}))": lambda z: np.arctan(2 * z),
}
PRINTED = 0.0051  # three digits


class Case:
    """Outputs of very unlike sizes, as a formula or as a table of its noisy values."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.outputs, self.is_table = 1 + seed % 3, seed % 2 == 1
        self.inputs = int(rng.integers(1, 3))
        self.sizes = 10.0 ** rng.integers(-4, 4, self.outputs)
        self.slopes = rng.uniform(0.8, 2, (self.outputs, self.inputs)).round(2)
        self.shapes = rng.choice(list(SHAPES), self.outputs)
        if self.is_table:
            self.x = rng.uniform(-1, 1, (80, self.inputs))
            self.y = self.exact(self.x) + 0.01 * self.sizes * rng.normal(size=(80, self.outputs))
            self.target = self.x, self.y
        else:
            self.x = grid(np.linspace(-1, 1, 100_001 if self.inputs == 1 else 601), self.inputs)
            self.y = self.exact(self.x)
            self.target = (", ".join(map(self.text, range(self.outputs))),)

    def text(self, k):
        line = "+".join(
            f"{slope}*{name}" for slope, name in zip(self.slopes[k], "xy", strict=False)
        )
        return f"{self.sizes[k]}*{self.shapes[k].format(line)}"

    def exact(self, x):
        columns = [
            SHAPES[shape](x @ it) for shape, it in zip(self.shapes, self.slopes, strict=True)
        ]
        return self.sizes * np.transpose(columns)

    def sweep(self, **options):
        options |= {"folds": 0} if self.is_table else {"points": 128}
        return uat.sweep(*self.target, width="1..4", optimizer="lm", steps=60, out="a", **options)

    def errors(self, results, width):
        """Each output's test RMSE and max error."""
        (w, b), (v, c) = results.network(width=int(width)).layers

        def predict(x):
            return np.tanh(x @ w + b) @ v + c

        if self.is_table:
            x, y = results.curve().problem.test
            squares = ((predict(x) - y) ** 2).mean(axis=0)
        else:
            nodes, weights = leggauss(200)
            x, weights = grid(nodes, self.inputs), grid(weights / 2, self.inputs).prod(axis=1)
            squares = weights @ (predict(x) - self.exact(x)) ** 2
        return np.sqrt(squares), np.abs(predict(self.x) - self.y).max(axis=0)


def grid(side, inputs):
    return np.stack(np.meshgrid(*[side] * inputs), axis=-1).reshape(-1, inputs)


def near(expected, share=0.0):
    """The search for a worst point settles within 1%, and so does the rule for an RMSE."""
    return pytest.approx(expected, rel=0.01 + share, abs=0)


def summary_of(results):
    console = Console(file=io.StringIO(), width=500)
    print_summary(results, console)
    return console.file.getvalue()


def check_rows(case, results, scales):
    names = results.curve().problem.output_names
    for _, row in pd.read_csv("a/results.csv").iterrows():
        rmses, largest = case.errors(results, row["width"])
        assert row["test_rmse"] == near(np.sqrt(np.mean((rmses / scales) ** 2)))
        assert row["max_error"] == near((largest / scales).max())
        if case.outputs > 1:
            assert [row[f"test_rmse.{name}"] for name in names] == near(rmses)
            assert [row[f"max_error.{name}"] for name in names] == near(largest)


def check_outputs_table(case, results, scales):
    page = unescape(re.sub(r"\s*<[^>]+>\s*", " ", Path("a/report.html").read_text()))
    for text in (summary_of(results), page) * (case.outputs > 1):
        for k, name in enumerate(results.curve().problem.output_names):
            width, *numbers = re.search(rf"tanh +(\d) +{name}" + f" +{NUMBER}" * 3, text).groups()
            expected = [scales[k], *(it[k] for it in case.errors(results, width))]
            assert list(map(float, numbers)) == near(expected, PRINTED)


def check_slider(case, results):
    page = Path("a/report.html").read_text()
    data = json.JSONDecoder().raw_decode(page, re.search(r'\{"(arrays|series)"', page).start())[0]
    assert len(data["series"]) == case.outputs
    for k, series in enumerate(data["series"]):
        for frame in series["frames"]:
            rmse, largest = (it[k] for it in case.errors(results, frame["budget"]))
            said = re.search(f"test RMSE {NUMBER}, max error {NUMBER}", frame["caption"]).groups()
            assert list(map(float, said)) == near([rmse, largest], PRINTED)
            [note] = (it["note"] for it in frame["charts"] if it["note"].startswith("Worst"))
            assert float(re.search(NUMBER, note)[1]) == near(largest, PRINTED)


def check_export(case, results, width):
    text = results.network(width=width).export("net.c").read_text()
    _, largest = case.errors(results, width)
    found, proved = (
        np.array(re.findall(pattern + NUMBER, text), float)
        for pattern in ("largest absolute error .* is ", "proved to be at most ")
    )
    assert found == near(largest, 2 * PRINTED)
    assert (found >= largest).all() or not case.is_table
    assert not len(proved) or (proved >= largest).all()
    return proved


@pytest.mark.parametrize("seed", range(6))
def test_a_curve(seed):
    case = Case(seed)
    results = case.sweep()
    scales = results.curve().problem.train.y.std(axis=0) if case.outputs > 1 else np.ones(1)
    check_rows(case, results, scales)
    check_outputs_table(case, results, scales)
    check_slider(case, results)
    check_export(case, results, 3)

    text = summary_of(results)
    rmses = {n: np.sqrt(np.mean((case.errors(results, n)[0] / scales) ** 2)) for n in range(1, 5)}
    assert ("scaled RMSE" in text) == (case.outputs > 1)
    if case.is_table:
        size, error = re.search(
            rf"(\d) neurons?\b.*\n +Its test .*?RMSE is {NUMBER}", text
        ).groups()
    else:
        size, error = re.search(rf"best network is width (\d) .*, at {NUMBER}", text).groups()
        limits, sizes = re.search(r"curve +(\d.*)\n +tanh +(.*)", text).groups()
        for limit, said in zip(limits.split(), sizes.split(), strict=True):
            assert said == next((str(n) for n in rmses if rmses[n] <= float(limit)), "–")
    assert float(error) == near(rmses[int(size)], PRINTED)


@pytest.mark.parametrize("seed", range(6, 12))
def test_a_verdict(seed):
    case = Case(seed)
    tolerances = 0.3 * case.y.std(axis=0) * np.linspace(1, 0.7, case.outputs)
    tolerances = np.array([float(f"{it:.2g}") for it in tolerances])
    results = case.sweep(tolerance=list(tolerances))
    scales = tolerances if case.outputs > 1 else np.ones(1)
    check_rows(case, results, scales)
    check_outputs_table(case, results, scales)
    check_slider(case, results)

    [(_, answer)] = pd.read_csv("a/answers.csv").iterrows()
    errors = {n: case.errors(results, n)[1] for n in results.table["width"]}
    passing = [n for n in errors if (errors[n] <= tolerances).all()]
    if not passing:
        assert answer["verdict"] == "not_reached" and len(errors) == 4
        return
    assert answer["verdict"] == ("checked" if case.is_table else "proved")
    assert answer["width"] == passing[0]
    largest = errors[passing[0]]
    assert answer["max_error"] == near((largest / scales).max())
    assert answer.filter(like="max_error.").tolist() == near(
        largest[: len(scales) * (len(scales) > 1)]
    )
    said = re.search(rf"Width (\d) has max .*?error {NUMBER}", summary_of(results)).groups()
    assert list(map(float, said)) == near([passing[0], answer["max_error"]], PRINTED)
    proved = check_export(case, results, passing[0])
    assert len(proved) == case.outputs * (not case.is_table)
    assert (proved <= tolerances[: len(proved)]).all()
