"""Charts as plain data, which both the figures and the report's slider draw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from uat.analysis import samples
from uat.analysis.wording import number
from uat.models.network import MlpNetwork
from uat.problems.problem import Problem, even_picks, place_text

MOST_NEURONS = 60  # more lines than this are a blur
_POINTS = 1000  # about a point for each pixel across a panel
_NEURON_THINNING = 5  # there is a line for each neuron, so each has fewer points
_HISTORY_POINTS = 100  # every frame of the slider holds a history
_DAY = 86_400  # seconds

# `kind` is line, dots, bars or ring; `views.charts` has more, which the slider cannot draw. `role`
# (target, samples, fit, residual, neuron, worst) chooses a colour. `marked` adds markers. Any other
# key is matplotlib's, and the slider ignores it.
Style = dict[str, Any]
Ends = tuple[float, float]


class Line(NamedTuple):
    """A line of a chart.

    Args:
        name: Lines of one name share a colour and a legend entry. One that starts with _ has none.
        x: Its points along the horizontal axis.
        y: Their heights, or a row of them for each of a family of lines.
        style: See `Style`.
    """

    name: str
    x: ArrayLike
    y: ArrayLike
    style: Style | None = None


class Cells(NamedTuple):
    """`value` runs row by row over a square grid, or has its own rows. `scale` is that of the
    colours. Cells with a `name` share one colour bar, and `texts` are written in them."""

    role: str
    x: Ends
    y: Ends
    value: np.ndarray
    scale: Ends
    is_log: bool = False  # the colours
    name: str = ""
    texts: Sequence[Sequence[str]] = ()


@dataclass(frozen=True, eq=False)
class Chart:
    """One panel of a figure.

    Args:
        title: Above it.
        lines: Drawn over any cells.
        x_name: The label of the horizontal axis.
        y_name: That of the vertical one.
        log: The logarithmic axes: "", "x", "y" or "xy".
        cells: A map of colours.
        x_is_time: Whether x is in days since 1970.
        note: A remark under the title.
        x_span: Values that the horizontal axis spans, in place of those of the lines.
        y_span: The same for the vertical one.
        x_labels: Names for x = 0, 1, 2 and so on.
        y_labels: The same for y, from the top down. The panel grows to hold them.
    """

    title: str
    lines: Sequence[Line]
    x_name: str = "x"
    y_name: str = "y"
    log: str = ""
    cells: Cells | None = field(default=None, kw_only=True)
    x_is_time: bool = field(default=False, kw_only=True)
    note: str = field(default="", kw_only=True)
    x_span: ArrayLike | None = field(default=None, kw_only=True)
    y_span: ArrayLike | None = field(default=None, kw_only=True)
    x_labels: Sequence[str] = field(default=(), kw_only=True)
    y_labels: Sequence[str] = field(default=(), kw_only=True)


class Charts:
    """The charts of any network on one output of a problem, at about `points` test points."""

    def __init__(self, problem: Problem, output: int = 0, points: int = _POINTS) -> None:
        self.problem, self.output, self.name = problem, output, problem.output_names[output]
        self.points, self.surface = points, samples.is_surface(problem)
        shown = (samples.on_cells if self.surface else samples.thinned)(problem, points)
        self.x, self.y = shown.x, shown.y[:, output]
        self._log_y = "y" * (output in problem.log_outputs)
        self._background = self._data_lines() if problem.inputs == 1 else []

    def fit(self, network: MlpNetwork) -> Chart:
        if self.surface:
            return self._map("Fit", "fit", self._predict(network, self.x), self.y)
        if self.problem.inputs > 1:
            ends = np.array([self.y.min(), self.y.max()])
            dots = _line("dots", "fit", self.y, self._predict(network, self.x), "test points")
            exact = _line("line", "target", ends, ends, "exact")
            return Chart("Fit", [exact, dots], self.name, "network", "xy" * bool(self._log_y))
        x = self.x[:, 0]
        if self.problem.is_table:
            x = samples.line_points(self.problem, self.points)
        line = _line("line", "fit", x, self._predict(network, x), "network")
        return self._over_input("Fit", [*self._background, line], self.name, self._log_y)

    def residual(self, network: MlpNetwork, row: Any) -> Chart:
        """Thinned so that no peak is lost. `row` is the network's, from `samples.in_output`."""
        side = {1: self.points // 2, 2: math.isqrt(len(self.x))}.get(self.problem.inputs, 1)
        probes = samples.telling_probes(self.problem, network, side)
        x, errors = samples.residuals(self.problem, network, row, probes, self.output)
        y_name = f"network − {self.name}"
        if self.problem.is_relative:
            y_name = f"({y_name}) / |{self.name}|"
        worst = np.abs(errors).argmax(keepdims=True)
        at, peak = x[worst], errors[worst]
        if self.surface:
            _, shown = self._predicted_and_errors(network)
            cells = samples.cells_of(self.problem, x, side)
            picks = samples.highest_in(cells, np.abs(errors))
            shown[cells[picks]] = errors[picks]
            title = "Relative residual" if self.problem.is_relative else "Residual"
            chart = self._map(title, "residual", shown, np.array([-peak, peak]))
            ring = at.T
        elif self.problem.inputs > 1:
            dots = _line("dots", "residual", *self._predicted_and_errors(network))
            chart = Chart("Residual", [dots], "network", y_name, "x" * bool(self._log_y))
            ring = np.array([self._predict(network, at), peak])
        else:
            if self.problem.is_table:
                _, shown = self._predicted_and_errors(network)
                line = _line("dots", "residual", self.x[:, 0], shown)
            else:
                cells = samples.cells_of(self.problem, x, side)
                picks = np.union1d(*(samples.highest_in(cells, it) for it in (errors, -errors)))
                picks = picks[np.argsort(x[picks, 0])]
                line = _line("line", "residual", x[picks, 0], errors[picks])
            chart, ring = self._over_input("Residual", [line], y_name), np.array([at[0], peak])
        note = f"Worst: {number(peak.item())} at {self._place(at[0])}"
        return replace(chart, lines=[*chart.lines, _line("ring", "worst", *ring)], note=note)

    @np.errstate(all="ignore")
    def _predicted_and_errors(self, network: MlpNetwork) -> tuple[np.ndarray, np.ndarray]:
        predicted = self._predict(network, self.x)
        return predicted, self.problem.measure.unscaled(predicted, self.y)

    def _place(self, point: np.ndarray) -> str:
        return ", ".join(
            f"{name} = {np.datetime64(round(value * _DAY), 's')}".removesuffix("T00:00:00")
            if name in self.problem.time_inputs
            else place_text([name], [value])
            for name, value in zip(self.problem.input_names, point, strict=True)
        )

    def neurons(self, network: MlpNetwork) -> Chart | None:
        """What each neuron adds to the output, where the model can say: a line for one input,
        else the size of it."""
        x = self.x
        if self.problem.inputs == 1:
            x = samples.line_points(self.problem, self.points // _NEURON_THINNING)
        if (parts := network.contributions(x, self.output)) is None:
            return None
        width = parts.shape[1]
        title = "Neurons" if width == network.neurons else "Last layer's neurons"
        if network.output_activation != "linear":
            title += f", before the output's {network.output_activation}"
        if width > MOST_NEURONS:
            title += f": the largest {MOST_NEURONS} of {width:,}"
        with np.errstate(all="ignore"):
            sizes = parts.std(axis=0)
        largest = np.argsort(-sizes, kind="stable")[:MOST_NEURONS]
        if self.problem.inputs > 1:
            bars = _line("bars", "fit", np.arange(1.0, len(largest) + 1), sizes[largest])
            return Chart(title, [bars], "neuron, by size", "spread of its part of the output")
        logged = " to the log" if self._log_y else ""
        family = _line("line", "neuron", x, parts.T[np.sort(largest)])
        return self._over_input(title, [family], f"centred contribution{logged}")

    def target_map(self) -> Chart:
        return self._map(f"Target: {self.name}", "target", self.y, self.y)

    def _over_input(self, title: str, lines: list[Line], y_name: str, log: str = "") -> Chart:
        name, log = self.problem.input_names[0], "x" * bool(self.problem.log_inputs) + log
        lines = [
            Line(it.name, *samples.broken_at_gaps(self.problem, it.x, it.y), it.style)
            for it in lines
        ]
        return Chart(title, lines, name, y_name, log, x_is_time=name in self.problem.time_inputs)

    def _data_lines(self) -> list[Line]:
        if self.problem.is_table:
            return [_line("dots", "target", self.x[:, 0], self.y, "test rows")]
        target = _line("line", "target", self.x[:, 0], self.y, "target")
        if not samples.shows_training_points(self.problem):
            return [target]
        x, y = samples.thinned(self.problem, self.points, "train")
        return [_line("dots", "samples", x[:, 0], y[:, self.output], "training points"), target]

    def _map(self, title: str, role: str, values: np.ndarray, scale: np.ndarray) -> Chart:
        (x, y), (x_name, y_name) = np.array(self.problem.domain), self.problem.input_names
        is_log = bool(self._log_y) and role != "residual"
        cells = Cells(
            role,
            x,
            y,
            samples.blank_outside(self.problem, values),
            (scale.min(), scale.max()),
            is_log,
        )
        log = "".join("xy"[index] for index in self.problem.log_inputs)
        return Chart(title, [], x_name, y_name, log, cells=cells)

    def _predict(self, network: MlpNetwork, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return network.predict(x)[:, self.output]


def training_chart(history: pd.DataFrame, row: Any, error: str = "RMSE") -> Chart:
    """With no lines if there is nothing to draw, and a note on why."""
    if samples.inheritance(row):
        note = "Nothing to draw: this size reuses the weights of a smaller network."
        return Chart("Training", [], note=note)
    if len(history) < 2:
        note = "Nothing to draw: these weights were solved for directly, or no step improved them."
        return Chart("Training", [], note=note)
    steps, train, val = history.to_numpy(float)[even_picks(len(history), _HISTORY_POINTS)].T
    lines = [_line("line", "target", steps, train, "training")]
    if not np.isnan(val).all():  # a cross-validated network has no rows left for that
        lines.append(_line("line", "fit", steps, val, "validation"))
    return Chart("Training", lines, "step", error, "y")


def grid_lines(chart: Chart, count: int) -> list[np.ndarray]:
    """So many even steps across each axis of a chart's cells."""
    assert chart.cells
    sides = zip("xy", (chart.cells.x, chart.cells.y), strict=True)
    return [(np.geomspace if it in chart.log else np.linspace)(*ends, count) for it, ends in sides]


def map_chart(title: str, ends: Ends, values: np.ndarray, scale: Ends, dots: Any) -> Chart:
    """`values` run row by row over a square grid, with a ring on any `dots`."""
    lines = [_line("ring", "worst", *np.transpose(dots))] if len(dots) else []
    return Chart(title, lines, cells=Cells("fit", ends, ends, values, scale))


def _line(kind: str, role: str, x: ArrayLike, y: ArrayLike, name: str = "") -> Line:
    return Line(name or f"_{role}", x, y, {"kind": kind, "role": role})
