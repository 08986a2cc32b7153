"""Charts of one network as plain data, which both the report's slider and the figures draw."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from uat.analysis import samples
from uat.models.network import Network
from uat.problems.problem import Problem

MOST_NEURONS = 60
_HISTORY_POINTS = 100


@dataclass(frozen=True, eq=False)
class Mark:
    """A line, dots, bars or cells. The role (target, samples, fit, residual, neuron) is its colour.

    A line's `y` may hold a row for each of several lines. For cells, `x` and `y` are the ends of a
    square grid, `value` runs over it row by row, and `scale` holds the ends of the colours.
    """

    kind: str
    role: str
    x: np.ndarray
    y: np.ndarray
    name: str = ""
    value: np.ndarray | None = None
    scale: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x: str
    y: str
    marks: list[Mark]
    log: bool = False  # the marks hold log10(y)


class Charts:
    """The charts of any network on one output of a problem, at about `points` test points."""

    def __init__(self, problem: Problem, output: int = 0, points: int = 1000) -> None:
        self.problem, self.output, self.name = problem, output, problem.output_names[output]
        self.points, self.surface = points, samples.is_surface(problem)
        shown = (samples.on_cells if self.surface else samples.thinned)(problem, points)
        self.x, self.y = shown.x, shown.y[:, output]
        self._background = self._data_marks() if problem.inputs == 1 else []

    def fit(self, network: Network) -> Chart:
        if self.surface:
            return self._map("Fit", "fit", self._predict(network, self.x), self.y)
        if self.problem.inputs > 1:
            ends = np.array([self.y.min(), self.y.max()])
            dots = Mark("dots", "fit", self.y, self._predict(network, self.x), "test points")
            exact = Mark("line", "target", ends, ends, "exact")
            return Chart("Fit", self.name, "network", [exact, dots])
        x = self.x[:, 0]
        if self.problem.is_table:
            x = samples.line_points(self.problem, self.points)
        line = Mark("line", "fit", x, self._predict(network, x), "network")
        return Chart("Fit", self.problem.input_names[0], self.name, [*self._background, line])

    def residual(self, network: Network) -> Chart:
        fit = self._predict(network, self.x)
        residual, y_name = fit - self.y, f"network − {self.name}"
        if self.surface:
            largest = np.abs(residual).max()
            return self._map("Residual", "residual", residual, np.array([-largest, largest]))
        if self.problem.inputs > 1:
            return Chart("Residual", "network", y_name, [Mark("dots", "residual", fit, residual)])
        mark = Mark("dots" if self.problem.is_table else "line", "residual", self.x[:, 0], residual)
        return Chart("Residual", self.problem.input_names[0], y_name, [mark])

    def neurons(self, network: Network) -> Chart:
        """What each neuron adds to the output: a line for one input, else the size of it."""
        width = network.sizes[-2]
        title = "Neurons" if len(network.sizes) == 3 else "Last layer's neurons"
        if network.output_activation != "linear":
            title += f", before the output's {network.output_activation}"
        if width > MOST_NEURONS:
            title += f": the largest {MOST_NEURONS} of {width:,}"
        x = self.x[::3]
        if self.problem.inputs == 1:
            x = samples.line_points(self.problem, self.points // 5)
        parts = samples.contributions(network, x, self.output)
        with np.errstate(all="ignore"):
            sizes = parts.std(axis=0)
        largest = np.argsort(-sizes, kind="stable")[:MOST_NEURONS]
        if self.problem.inputs > 1:
            bars = Mark("bars", "fit", np.arange(1.0, len(largest) + 1), sizes[largest])
            return Chart(title, "neuron, by size", "deviation of its contribution", [bars])
        lines = Mark("line", "neuron", x, parts.T[np.sort(largest)])
        return Chart(title, self.problem.input_names[0], "contribution, less its mean", [lines])

    def target_map(self) -> Chart:
        return self._map(f"Target: {self.name}", "target", self.y, self.y)

    def _data_marks(self) -> list[Mark]:
        if self.problem.is_table:
            return [Mark("dots", "target", self.x[:, 0], self.y, "test rows")]
        target = Mark("line", "target", self.x[:, 0], self.y, "target")
        if not samples.shows_training_points(self.problem):
            return [target]
        x, y = samples.thinned(self.problem, self.points, "train")
        return [Mark("dots", "samples", x[:, 0], y[:, self.output], "training points"), target]

    def _map(self, title: str, role: str, values: np.ndarray, scale: np.ndarray) -> Chart:
        x, y = np.array(self.problem.domain)
        cells = Mark("cells", role, x, y, "", values, np.array([scale.min(), scale.max()]))
        return Chart(title, self.problem.input_names[0], self.problem.input_names[1], [cells])

    def _predict(self, network: Network, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return network.predict(x)[:, self.output]


def training_chart(history: pd.DataFrame) -> Chart:
    kept = np.unique(np.linspace(0, len(history) - 1, _HISTORY_POINTS).astype(int))
    steps, *errors = history.to_numpy(float)[kept].T
    with np.errstate(all="ignore"):
        train, val = np.log10(errors)
    marks = [
        Mark("line", "target", steps, train, "training"),
        Mark("line", "fit", steps, val, "validation"),
    ]
    return Chart("Training", "step", "RMSE", marks, log=True)


def map_chart(
    title: str, ends: tuple[float, float], values: np.ndarray, scale: tuple[float, float], dots: Any
) -> Chart:
    """`values` run row by row over a square grid, under any `dots`."""
    sides = np.array(ends)
    marks = [Mark("cells", "fit", sides, sides, "", values, np.array(scale))]
    marks += [Mark("dots", "residual", *np.transpose(dots))] if len(dots) else []
    return Chart(title, "x", "y", marks)
