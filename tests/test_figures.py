import math
import re
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from stored_sweeps import function_problem, stored_sweep, table_problem

import uat
from uat.analysis import samples
from uat.analysis.charts import Cells, Chart, Charts, Line
from uat.analysis.tables import Table
from uat.cli.stored import report
from uat.models.activations import BUILT_IN
from uat.models.datasheet import Errors
from uat.problems.build import problem_from_python
from uat.results.answers import verdict_on
from uat.solvers.settings import Adam, Lm
from uat.views import fit_figures
from uat.views.charts import chart_plot
from uat.views.error_figures import error_vs_neurons, error_vs_parameters
from uat.views.figures import Plot, save
from uat.views.folder import write_views
from uat.views.layout import log_x, log_y
from uat.views.sweep_figures import heat_map, training_curves
from uat.views.tables import save_table

AWKWARD = r"<b>T</b> $x_1$ $\nope$"
SQUARE = ((0.0, 1.0),) * 2


def falling(key):
    return (key.budget**-2.0,) * 2


def says(plot, pattern):
    return any(re.search(pattern, text.get_text(), re.M) for text in plot.figure.findobj(Text))


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def legend(plot):
    box = plot.figure.legends[0] if plot.figure.legends else plot.figure.axes[0].get_legend()
    return {
        text.get_text(): handle for text, handle in zip(box.texts, box.legend_handles, strict=True)
    }


def test_the_lines_and_the_csv_are_the_tables_numbers():
    results = stored_sweep(width="1..20", seed="0..4")
    before = dict(matplotlib.rcParams)
    plot = error_vs_neurons(results)
    png, pdf, csv = save(plot, Path("out"))
    assert dict(matplotlib.rcParams) == before

    widths = results.table.groupby("width")
    median = widths["test_rmse"].median()
    best = results.table.loc[widths["val_rmse"].idxmin(), "test_rmse"]
    [ax] = plot.figure.axes
    for line, column, expected in zip(ax.lines, ("best", "median"), (best, median), strict=True):
        np.testing.assert_array_equal(line.get_xydata().T, [median.index, expected])
        np.testing.assert_allclose(pd.read_csv(csv)[column], expected)
    assert (ax.get_xscale(), ax.get_yscale(), ax.get_ylabel()) == ("log", "log", "Test RMSE")
    assert ticks(ax.xaxis) == ["1", "2", "5", "10", "20"]
    assert png.read_bytes().startswith(b"\x89PNG")
    assert b"/FontFile2" in pdf.read_bytes()  # an embedded TrueType font
    assert b"/Type3" not in pdf.read_bytes()


def test_each_problem_and_objective_has_its_panel_and_labels_are_short():
    other = function_problem(np.cos, ((0.0, 1.0),), name="other")
    stored_sweep(optimizer=Lm())
    stored_sweep(optimizer=Adam(), lr=[0.1, 0.01])
    stored_sweep(problem=other, optimizer=Lm())
    results = stored_sweep(problem=other, optimizer=Lm(), objective="max")
    plot = error_vs_neurons(results)
    assert [(ax.get_title(), ax.get_ylabel()) for ax in plot.figure.axes] == [
        ("wave on [0, 6]", "Test RMSE"),
        ("other on [0, 1]", "Test RMSE"),
        ("other on [0, 1]", "Max error"),
    ]
    assert list(legend(plot)) == ["tanh, lm", "tanh, adam, lr 0.1", "tanh, adam, lr 0.01"]
    drawn = plot.figure.axes[2].lines[0].get_ydata()
    np.testing.assert_array_equal(drawn, results.curves[-1].table["max_error"])


def in_black(handle):
    """The pixels of a line in this style."""
    canvas = FigureCanvasAgg(Figure((2, 0.5)))
    [line] = canvas.figure.subplots().plot([0, 1], [0, 0])
    transform = line.get_transform()
    line.update_from(handle)
    line.set(transform=transform, clip_on=False, color="black")
    canvas.draw()
    return bytes(canvas.buffer_rgba())


def test_all_activations_differ_even_without_colour():
    lines = legend(error_vs_neurons(stored_sweep(activation=list(BUILT_IN), errors=falling)))
    assert set(lines) == set(BUILT_IN)
    assert len({(line.get_color(), line.get_marker()) for line in lines.values()}) == len(BUILT_IN)
    assert len(set(map(in_black, lines.values()))) == len(BUILT_IN)


@pytest.mark.parametrize(
    ("width", "errors", "expected"),
    [
        ("1..4", lambda key: (0.0, 0.0) if key.budget > 2 else falling(key), "^0$"),
        ("1..4", lambda key: (0.0, 0.0), "^0$"),
        (8, falling, "^8$"),
        ("1..4", lambda key: None, "^tanh.*diverged"),
        ("1..4", lambda key: None if key.budget == 2 else falling(key), "^2 of 8 .*diverged"),
        ("1..4", lambda key: (5.2 + key.budget / 10,) * 2, r"^5\.4$"),
    ],
)
def test_every_point_is_inside_readable_axes(width, errors, expected):
    results = stored_sweep(width=width, seed=[0, 1], errors=errors)
    plot = error_vs_neurons(results)
    assert plot.png
    assert says(plot, expected)
    [ax] = plot.figure.axes
    x, y = ax.lines[-1].get_xydata().T
    inside = (ax.get_ylim()[0] < y) & (y < ax.get_ylim()[1])
    inside &= (ax.get_xlim()[0] < x) & (x < ax.get_xlim()[1])
    assert inside.sum() == results.table.query("status != 'diverged'")["width"].nunique()


def test_one_huge_error_does_not_flatten_the_rest():
    plot = error_vs_neurons(
        stored_sweep(errors=lambda k: (1e80,) * 2 if k.budget == 3 else falling(k))
    )
    assert plot.figure.axes[0].get_ylim()[1] < 10
    assert says(plot, "^1 .*above")
    assert plot.numbers["median"].max() == 1e80


def read_tick(label):
    plain_digits = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
    if label.translate(plain_digits) == label:
        return float(label.replace(",", ""))
    digits, _, rest = label.rpartition("×")
    return float(f"{digits or 1}e{rest[2:].translate(plain_digits)}")


def assert_few_distinct_and_true(axis):
    places, labels, (low, high) = axis.get_ticklocs(), ticks(axis), axis.get_view_interval()
    assert 2 <= np.count_nonzero(places) <= 10
    assert len(set(labels)) == len(places)
    for place, label in zip(places, labels, strict=True):
        assert low <= place <= high
        assert math.isclose(read_tick(label), place, rel_tol=1e-9)


@settings(max_examples=300, deadline=None)
@given(st.floats(-200, 200), st.floats(-4, 2.6), st.booleans())
@pytest.mark.slow
def test_ticks_of_errors_are_few_distinct_and_true(power, log_span, zero):
    ax = Figure().subplots()
    log_y(ax, [10**power, 10 ** min(power + 10**log_span, 300), *[0.0] * zero])
    assert_few_distinct_and_true(ax.yaxis)
    assert ("0" in ticks(ax.yaxis)) == zero


@settings(max_examples=100, deadline=None)
@given(st.integers(1, 5000), st.integers(1, 100_000))
def test_ticks_of_counts_are_few_distinct_and_true(first, more):
    ax = Figure().subplots()
    log_x(ax, [first, first + more])
    assert_few_distinct_and_true(ax.xaxis)


@pytest.mark.parametrize("others", [[], [1e-200], [5.2, 5.21], [1e-16, 1], [1e-250, 1e250]])
def test_an_exact_zero_stands_clear_of_the_edge_and_of_other_errors(others):
    ax = Figure().subplots()
    log_y(ax, [0, *others])
    to_share = ax.transData + ax.transAxes.inverted()
    zero, *rest = (to_share.transform((0, error))[1] for error in [0, *others])
    assert 0.03 < zero < 0.1
    assert all(zero + 0.03 < share < 1 for share in rest)


def test_lines_of_one_name_share_a_colour_and_every_part_reaches_the_numbers():
    x, cells = [1, 2], Cells("fit", (0, 4), (0, 2), np.arange(4.0), (0, 3))
    charts = [
        Chart("one", [Line("a", x, [3, 4]), Line("b", x, [5, 0]), Line("c", [], [])], log="xy"),
        Chart("two", [Line("b", x, [6, 7]), Line("_many", x, [[1, 2], [3, 4]])], cells=cells),
    ]
    plot = chart_plot("name", "", charts)
    assert list(legend(plot)) == ["a", "b", "c"]
    a, b, _ = (handle.get_color() for handle in legend(plot).values())
    assert a != b == plot.figure.axes[1].lines[0].get_color()
    assert plot.numbers.groupby(["panel", "line"])["y"].agg(list).to_dict() == {
        ("one", "a"): [3, 4], ("one", "b"): [5, 0], ("two", "b"): [6, 7],
        ("two", "many 1"): [1, 2], ("two", "many 2"): [3, 4], ("two", "fit"): [0.5, 0.5, 1.5, 1.5],
    }  # fmt: skip


def test_keys_stand_last_in_the_legend_and_draw_nothing():
    lines = [Line("key", [], [], {"kind": "band"}), Line("_own", [1], [2], {"label": "_own"})]
    plot = chart_plot("name", "", [Chart("", lines), Chart("", [Line("later", [1], [3])])])
    assert list(legend(plot)) == ["_own", "later", "key"]
    assert [(len(ax.lines), len(ax.collections)) for ax in plot.figure.axes] == [(1, 0), (1, 0)]


def test_a_log_axis_of_a_family_has_room_for_zero():
    for noise in (0.0, 0.001, 0.1):
        results = stored_sweep(problem=function_problem(noise=noise), errors=falling)
    [ax] = results.plot().figure.axes
    assert ticks(ax.xaxis)[:2] == ["0", "0.001"]
    assert ax.get_xlim()[0] < 0 and ax.get_xlim()[1] > 0.1 and ax.get_ylim()[0] == 0


def test_what_is_not_a_number_is_left_blank():
    cells = Cells("fit", (0, 1), (0, 1), np.array([np.nan, 1, 2, 3]), (1, 3))
    line = Line("a", [0.1, 0.5, 0.9], [1, np.nan, 3])
    plot = chart_plot("name", "", [Chart("", [], cells=cells), Chart("", [line], log="y")])
    assert plot.png
    [image] = plot.figure.axes[0].images
    assert image.to_rgba(image.get_array())[..., 3].ravel().tolist() == [0, 1, 1, 1]


def test_a_legend_covers_no_line():
    x = np.linspace(100, 200, 3)
    plot = chart_plot("name", "", [Chart("", [Line(str(i), x, 0 * x + 9 + i) for i in range(8)])])
    assert plot.figure.axes[0].get_legend() is None
    assert len(legend(plot)) == 8


COLUMN = {"figure.figsize": (3.4, 2.5), "font.size": 8, "font.family": "STIXGeneral"}


@pytest.mark.parametrize("draw", [error_vs_neurons, error_vs_parameters, heat_map, "fits"])
def test_a_figure_fits_the_users_column_in_the_users_font(draw):
    results = stored_sweep(width="1..12", activation=["tanh", "relu", "gelu"], seed=[0, 1])
    with matplotlib.rc_context(COLUMN):
        plot = (
            fit_figures.residuals(results, results.curves[0], [1, 2])
            if draw == "fits"
            else draw(results)
        )
    assert int.from_bytes(plot.png[16:20]) == 680  # though it is drawn after the style has ended
    assert b"STIXGeneral" in plot.pdf
    figure = plot.figure
    texts = [text for text in figure.findobj(Text) if text.get_text() and text.get_visible()]
    assert {(text.get_fontfamily()[0], text.get_fontsize()) for text in texts} == {
        ("STIXGeneral", 8)
    }
    assert figure.get_figheight() == 2.5 or draw == "fits"
    drawn = figure.get_tightbbox()
    assert 0 <= drawn.x0 < drawn.x1 <= 3.4
    assert figure.axes[0].get_position().width > 0.55
    for box in figure.legends:
        assert not any(box.get_window_extent().overlaps(ax.get_tightbbox()) for ax in figure.axes)


def test_a_style_gives_colours_lines_and_axes_but_names_stay_text():
    results = stored_sweep(problem=table_problem([AWKWARD]), errors=falling)
    style = {"axes.prop_cycle": "cycler(color='rg')", "lines.linewidth": 3, "text.usetex": True}
    with matplotlib.rc_context(style):
        plot = error_vs_neurons(results)
    assert plot.png
    [ax] = plot.figure.axes
    assert (ax.lines[0].get_color(), ax.lines[0].get_linewidth()) == ("r", 3)
    assert ax.spines["top"].get_visible()
    assert not ax.title.get_usetex()


def test_a_curve_shows_from_under_its_twin():
    def errors(key):
        return (key.budget ** (-3.0 if key.activation == "relu" else -2.0),) * 2

    results = stored_sweep(activation=["tanh", "relu", "gelu"], errors=errors)
    tanh, relu, gelu = (it.get_linewidth() for it in legend(error_vs_neurons(results)).values())
    assert tanh > 2 * gelu == 2 * relu


def test_baselines_can_be_left_out(monkeypatch):
    monkeypatch.setattr(Plot, "_render", lambda *_, **__: b"")  # only the numbers matter
    results = stored_sweep(errors=falling)
    assert list(legend(error_vs_parameters(results, baselines=False))) == ["tanh"]
    report(["sweep", "baselines=false"])
    assert set(pd.read_csv("sweep/figures/error_vs_parameters.csv")["label"]) == {"tanh"}


def test_proved_bounds_and_lower_bounds_are_drawn_for_max_errors():
    results = stored_sweep(width="1..12", activation=["tanh", "relu"], objective="max")
    tanh, relu = results.curves
    tanh.table["max_error_bound"] = np.where(tanh.table["width"] == 5, 0.7, np.nan)
    plot = error_vs_neurons(results)
    drawn = [line.get_xydata().tolist() for line in plot.figure.axes[0].lines]
    bounds = dict(iter(plot.numbers.groupby(["label", "bound"])[["neurons", "best"]]))
    assert list(bounds) == [("relu", "lower bound"), ("tanh", "proved bound")]
    floor, proved = (rows[["neurons", "best"]].to_numpy().tolist() for rows in bounds.values())
    assert proved == [[5, 0.7]]
    assert floor in drawn and proved in drawn
    assert len(floor) > 2
    assert all(verdict_on(relu, error).needs > neurons for neurons, error in floor)
    assert list(legend(error_vs_neurons(results, metric="test_rmse"))) == ["tanh", "relu"]


def test_a_carried_network_is_named_and_has_no_training_curve():
    results = stored_sweep(width=[1, 2], method=lambda key: "carried" if key.budget == 2 else "")
    [curve] = results.curves
    assert says(fit_figures.fits_by_width(results, curve), "^Width 2, padded")
    plot = training_curves(results, curve)
    assert list(legend(plot)) == ["width 1", "training", "validation"]
    assert says(plot, "width 2")
    assert training_curves(results, curve, [2]).png


def test_too_many_curves_are_counted_and_all_reach_the_csv():
    options = {"activation": ["tanh", "relu"], "lr": list(np.arange(1, 21) / 100), "width": 1}
    plot = error_vs_neurons(stored_sweep(optimizer=Adam(), errors=falling, **options))
    assert says(plot, r"\b28 of 40\b")
    assert plot.numbers["curve"].nunique() == 40
    assert {"tanh, lr 0.14", "relu, lr 0.14"} < set(legend(plot))


@pytest.mark.parametrize("formula", ["sin(9*x)", "sin(9*x)*y"])
@pytest.mark.parametrize("cancelling", [0, 1e4, 1e40])  # float32 is right, noisy, or overflows
def test_a_residual_chart_is_that_of_all_the_probes(formula, cancelling, monkeypatch):
    problem = problem_from_python(formula, domain=SQUARE[: 1 + ("y" in formula)])
    first = np.ones((problem.inputs, 3)), np.array([0, 1e-4, -0.5])
    last = np.array([[cancelling], [-cancelling], [1]]), np.zeros(1)
    network, charts = uat.Network([first, last], "tanh"), Charts(problem, points=100)
    if not cancelling:
        assert len(samples.telling_probes(problem, network, 15).x) < len(problem.probes.x) / 10
    quick = charts.residual(network, Errors())
    monkeypatch.setattr(samples, "telling_probes", lambda *_: problem.probes)
    whole = charts.residual(network, Errors())
    assert quick.note == whole.note
    drawn = [it.cells.value if it.cells else it.lines[0].y for it in (quick, whole)]
    np.testing.assert_allclose(*drawn, rtol=1e-9, atol=1e-10)


def test_fits_residuals_and_neurons_are_in_the_users_units():
    def target(x):
        return 500 + 80 * np.sin(x / 100)

    results = stored_sweep(problem=function_problem(target, ((100.0, 700.0),)), width=4)
    [curve], network = results.curves, results.network()
    fits = dict(iter(fit_figures.fits_by_width(results, curve).numbers.groupby("line")))
    np.testing.assert_allclose(fits["target"]["y"], target(fits["target"]["x"]))
    np.testing.assert_allclose(fits["network"]["y"], network(fits["network"]["x"]))
    assert (fits["network"]["x"].min(), fits["network"]["x"].max()) == (100, 700)
    residual = fit_figures.residuals(results, curve).numbers
    np.testing.assert_allclose(residual["y"], network(residual["x"]) - target(residual["x"]))
    parts = fit_figures.neuron_contributions(results, curve).numbers
    parts = parts[parts["line"].str.startswith("neuron")]
    total = parts.groupby("x")["y"].sum()
    assert parts["line"].nunique() == 4
    np.testing.assert_allclose(total, network(total.index) - network(total.index).mean(), atol=1e-8)


def test_a_surface_has_each_input_on_its_own_axis():
    problem = function_problem(lambda a, b: a + 10 * b, ((0.0, 8.0), (1.0, 2.0)))
    results = stored_sweep(problem=problem, width=9)
    plot = fit_figures.surfaces(results, results.curves[0])
    target = plot.numbers.query("line == 'target'")
    assert np.abs(target["value"] - target["x"] - 10 * target["y"]).max() < 0.7
    [image] = plot.figure.axes[0].images
    assert (image.origin, image.get_extent()) == ("lower", [0, 8, 1, 2])
    assert image.get_array()[0, -1] == pytest.approx(18, abs=0.7)


def test_heat_map_training_curves_and_baselines_show_their_numbers():
    results = stored_sweep(activation=["tanh", "relu"], width=[1, 3, 9])
    [image] = heat_map(results).figure.axes[0].images
    np.testing.assert_allclose(image.get_array().ravel(), results.table["test_rmse"])
    history = training_curves(results, results.curves[1]).numbers.query("width == 3")
    expected = results.history(activation="relu", width=3)
    pd.testing.assert_frame_equal(history[expected.columns], expected)
    assert {"Chebyshev polynomial", "cubic spline"} < set(legend(error_vs_parameters(results)))


def test_a_heat_map_has_its_numbers_and_one_scale():
    stored_sweep(width=[1, 10], errors=falling)
    other = function_problem(np.cos, name="other")
    options = {"width": [1, 2], "errors": lambda key: (2e-6,) * 2 if key.budget == 2 else None}
    first, second, _ = heat_map(stored_sweep(problem=other, **options)).figure.axes
    assert [[it.get_text() for it in ax.texts] for ax in (first, second)] == [
        ["1", "0.01"], ["", "2e-6"],
    ]  # fmt: skip
    low, high = first.images[0].get_clim()
    assert second.images[0].get_clim() == (low, high) and low < 2e-6 and high > 1


@pytest.mark.parametrize("style", [{}, COLUMN])
def test_the_numbers_of_a_heat_map_do_not_touch(style):
    results = stored_sweep(width="1..30", activation=["hard_sigmoid", "tanh"], errors=falling)
    with matplotlib.rc_context(style):
        plot = heat_map(results)
    assert len(plot.numbers) == 60
    FigureCanvasAgg(plot.figure).draw()
    ax = plot.figure.axes[0]
    assert ticks(ax.xaxis)[:: len(ticks(ax.xaxis)) - 1] == ["1", "30"]
    boxes = [text.get_window_extent() for text in ax.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_training_curves_overlay_several_curves():
    results = stored_sweep(activation=["tanh", "relu"], width=[1, 3, 9])
    plot = training_curves(results, results.curves, [3, 9])
    assert list(legend(plot)) == ["tanh", "relu", "training", "validation"]
    for ax, width in zip(plot.figure.axes, (3, 9), strict=True):
        drawn = [line.get_ydata().tolist() for line in ax.lines[::2]]
        histories = (results.history(activation=it, width=width) for it in ("tanh", "relu"))
        assert drawn == [history["train_rmse"].tolist() for history in histories]
    assert set(training_curves(results, results.curves).numbers["width"]) == {9}
    with pytest.raises(uat.UatError, match="4"):
        training_curves(results, results.curves, [4])


def test_asking_for_what_is_not_there():
    results = stored_sweep()
    with pytest.raises(uat.UatError, match=r"width=\[9\]"):
        fit_figures.residuals(results, results.curves[0], [9])
    with pytest.raises(uat.UatError, match="two inputs"):
        fit_figures.surfaces(results, results.curves[0])
    with pytest.raises(uat.UatError, match="no finished network"):
        error_vs_neurons(stored_sweep("empty", finished=0))


@pytest.mark.slow
def test_all_figures_are_written_and_column_names_stay_text():
    problem = table_problem([AWKWARD], "=1+1")
    results = stored_sweep(problem=problem, activation=["tanh", "exponential"], width=2, finished=1)
    paths = write_views(results, Path("out"), all_figures=True)  # as maths, \nope would raise
    assert set(paths) == {path for path in Path("out").rglob("*") if path.is_file()}
    figures = {path.stem for path in paths if path.suffix == ".png"}
    assert figures == {
        "error_vs_neurons", "error_vs_parameters", "heat_map", "training_curves",
        "fits_by_width", "residuals", "neuron_contributions",
    }  # fmt: skip
    for name in figures:
        assert {path.suffix for path in paths if path.stem == name} == {".png", ".pdf", ".csv"}
    assert pd.read_csv("out/error_vs_neurons.csv")["problem"][0] == f"'=1+1 from {AWKWARD}"
    title = error_vs_neurons(results).figure.axes[0].get_title()
    assert title == r"=1+1 from <b>T</b> \$x_1\$ \$\nope\$"


def test_a_model_with_no_activation_is_named_by_the_model():
    results = stored_sweep(activation=["tanh", "relu", "sigmoid"], errors=falling)
    tanh, rbf, kan = results.curves
    tanh.settings["model"] = "mlp"
    rbf.settings.update(model="rbf", activation="none")
    kan.settings.update(model="kan", activation="none")
    assert list(legend(error_vs_neurons(results))) == ["tanh, mlp", "rbf", "kan"]
    assert list(legend(error_vs_neurons(results, [rbf]))) == ["rbf"]
    assert list(legend(error_vs_neurons(results, [tanh]))) == ["tanh"]


class Opaque:
    """All that a network of any model has."""

    def __init__(self, network):
        self.predict, self.neurons = network.predict, network.neurons
        self.parameters = network.parameters

    def __call__(self, x):
        return self.predict(x)[:, 0]

    def contributions(self, x, output):
        return None


@pytest.mark.parametrize("problem", [function_problem(), function_problem(np.hypot, SQUARE)])
def test_a_network_without_layers_has_every_view_but_that_of_its_neurons(problem, monkeypatch):
    results = stored_sweep(problem=problem, width=2)
    network = Opaque(results.network())
    monkeypatch.setattr(results, "network", lambda **where: network)
    figures = {path.stem for path in write_views(results, Path("out"), all_figures=True)}
    assert {"fits_by_width", "residuals", "training_curves", "report"} < figures
    assert ("surfaces" in figures) == (problem.inputs == 2)
    assert "neuron_contributions" not in figures
    titles = re.findall(r'"title":"(.*?)"', Path("out/report.html").read_text())
    assert titles[-3:] == ["Fit", "Residual", "Training"]
    with pytest.raises(uat.UatError, match="model=mlp"):
        fit_figures.neuron_contributions(results, results.curves[0])


def test_tables_escape_text_for_latex_and_spreadsheets():
    numbers = pd.DataFrame({"=1+1": [r"\input{x} 5% & $x_1$", "[a]"], "error": [1.234e-7, np.nan]})
    csv, tex = save_table(Table("t", "<b> 5%", numbers), Path("out"))
    assert csv.read_text().startswith("'=1+1,error\n")
    lines = tex.read_text().splitlines()
    assert r"\textbackslash input\{x\} 5\% \& \$x\_1\$ & 1.23e-7 \\" in lines
    assert r"{[}a{]} & -- \\" in lines
    assert r"\caption{$<$b$>$ 5\%}" in lines
    assert r"\begin{tabular}{lr}" in lines


def test_a_latex_table_has_booktabs_rules_and_no_sign_that_pdflatex_refuses():
    numbers = pd.DataFrame([["2×π", "≥12"]], columns=["a_b", "a_b"])
    _, tex = save_table(Table("t", "σ ≈ 1", numbers), Path("out"))
    assert tex.read_text().splitlines() == [
        r"\begin{table}", r"\centering", r"\caption{$\sigma$ $\approx$ 1}", r"\begin{tabular}{lr}",
        r"\toprule", r"a\_b & a\_b \\", r"\midrule", r"2$\times$$\pi$ & $\geq$12 \\",
        r"\bottomrule", r"\end{tabular}", r"\end{table}",
    ]  # fmt: skip


def test_dates_get_a_time_axis():
    days = pd.date_range("2031-01-01", "2034-12-01", freq="MS")
    results = uat.sweep(days, np.arange(48.0), width=1, optimizer="sgd", steps=1, report=False)
    figure = fit_figures.fits_by_width(results, results.curves[0]).figure
    FigureCanvasAgg(figure).draw()
    assert {"2032", "2033", "2034"} <= set(ticks(figure.axes[0].xaxis))
