import json
import math
import re
import shutil
import subprocess
import sys
from html import unescape
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from stored_sweeps import function_problem, stored_sweep, table_problem

import uat
from uat.analysis.findings import Finding
from uat.analysis.tables import Table
from uat.models import activations
from uat.problems.build import problem_from_python
from uat.solvers.settings import Adam, Lm
from uat.views.error_figures import error_vs_neurons
from uat.views.fit_figures import fits_by_width
from uat.views.html import explorer
from uat.views.html.report import render_report


def falling(key):
    return (key.budget**-2.0,) * 2


def slider_data(html):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def show(browser):
    """Opens a report. The test fails on any console message, error or request."""
    page, complaints = browser.new_page(offline=True), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda r: r.is_navigation_request() or complaints.append(r.url))

    def show(html):
        Path("report.html").write_text(html, encoding="utf-8")
        page.goto(Path("report.html").absolute().as_uri())
        return page

    yield show
    page.close()
    assert complaints == []


def titles(page):
    return page.locator("#charts .title").all_text_contents()


@pytest.mark.slow
def test_the_slider_and_the_selector_change_the_charts(show):
    results = stored_sweep(width=[1, 2, 4, 8], activation=["tanh", "relu"], seed=[0, 1])
    page = show(render_report(results))
    assert titles(page) == ["Fit", "Residual", "Neurons", "Training"]
    fits = set()
    for name in ("tanh", "relu"):
        page.select_option("#curve", name)
        page.press("#slider", "Home")
        for width in (1, 2, 4, 8):
            assert page.inner_text("#width") == str(width)
            assert page.locator("#charts .neuron").count() == width
            fits.add(page.locator("#charts path.fit").first.get_attribute("d"))
            page.press("#slider", "ArrowRight")
    assert len(fits) == 8


@pytest.mark.slow
def test_the_slider_keeps_to_equal_parameters_between_curves(show):
    stored_sweep(width=[2, 4, 12])
    page = show(render_report(stored_sweep(neurons=[4, 8, 24], depth=2)))
    page.select_option("#curve", index=0)
    page.press("#slider", "End")
    assert [page.inner_text(name) for name in ("#axis", "#width")] == ["Width", "12"]
    page.select_option("#curve", index=1)
    assert [page.inner_text(name) for name in ("#axis", "#width")] == ["Neurons", "8"]
    assert page.inner_text("#about").startswith("tanh, depth 2: 8 neurons (4-4), 33 parameters")


@pytest.mark.slow
def test_the_browser_reads_back_the_network_in_the_users_units(show):
    def target(x):
        return 1e6 + 80 * np.sin(x / 100)

    results = stored_sweep(problem=function_problem(target, ((100.0, 700.0),)), width=12)
    page = show(render_report(results))
    charts = "data.series[0].frames[0].charts.map((chart) => chart.lines.map(withArrays))"
    (*_, fit), (residual, _), *_ = page.evaluate(charts)
    np.testing.assert_allclose(fit["y"], results.network()(fit["x"]), rtol=0, atol=0.01)
    x = np.array(residual["x"])
    true_residual = results.network()(x) - target(x)
    np.testing.assert_allclose(residual["y"], true_residual, atol=np.abs(true_residual).max() / 100)


def drawn_ticks(chart):
    """The height and the value of each tick on the vertical axis."""
    return chart.locator("text.tick[text-anchor=end]").evaluate_all(
        "(all) => all.map((it) => [it.getAttribute('y') - 4, +it.textContent.replace('−', '-')])"
    )


@pytest.mark.slow
def test_the_drawn_peak_is_the_max_error_and_has_its_place(show):
    spike = function_problem(lambda x: np.sin(x) + np.exp(-(((x - 1.2345) / 1e-3) ** 2)))
    results = stored_sweep(problem=spike, width=8)
    [row] = results.table.itertuples()
    assert row.max_error > 0.9  # though the spike lies between two samples
    chart = show(render_report(results)).locator("#charts > div").nth(1)
    value = np.poly1d(np.polyfit(*np.transpose(drawn_ticks(chart)), 1))
    box = chart.locator("path.residual").evaluate(
        "(it) => (({y, height}) => y + height)(it.getBBox())"
    )
    ring = float(chart.locator(".worst").get_attribute("cy"))
    assert value([box, ring]) == pytest.approx([-row.max_error] * 2, rel=0.01)
    place = re.search(r"x = (\S+)", chart.locator("p").inner_text())[1]
    assert float(place) == pytest.approx(1.2345, abs=1e-3)


@pytest.mark.slow
def test_a_map_shows_its_worst_corner_with_the_right_sign(show):
    corner = "x + y + exp(-2000*((x - 1)^2 + y^2))"
    problem = problem_from_python(corner, domain=[(0, 1), (0, 1)], points=64)
    results = stored_sweep(problem=problem, width=2, activation="linear")
    page = show(render_report(results))
    cells = np.array(page.evaluate("withArrays(data.series[0].frames[0].charts[2].cells).value"))
    assert cells.argmin() == math.isqrt(len(cells)) - 1
    assert cells.min() == pytest.approx(-results.table["max_error"].item(), rel=1e-3)
    assert page.locator("#charts .worst").count() == 1


@pytest.mark.slow
def test_the_slider_leaves_blank_what_is_not_a_number(show):
    page = show(render_report(stored_sweep(width=2)))
    page.evaluate("""() => {
        const chart = {title: "", x_name: "", y_name: "", log: "", lines: []}, ends = [0, 1];
        const line = {name: "a", kind: "line", role: "fit", x: [0, 1, 2, 3], y: [1, 2, NaN, 3]};
        const cells = {role: "fit", x: ends, y: ends, scale: ends, value: [NaN, 0, 1, 1]};
        byId("charts").replaceChildren();
        drawChart(byId("charts"), {...chart, lines: [line]});
        drawChart(byId("charts"), {...chart, cells});
    }""")
    assert re.findall("[ML]", page.get_attribute("#charts path", "d")) == ["M", "L", "M"]
    assert page.locator("#charts g rect:not([width='10'])").count() == 3  # the rest are the scale


@pytest.mark.slow
def test_a_reload_and_back_keep_the_readers_choice(show):
    page = show(render_report(stored_sweep(width=[1, 2, 4, 8], activation=["tanh", "relu"])))
    page.select_option("#curve", "relu")
    page.press("#slider", "Home")
    page.press("#slider", "ArrowRight")
    page.reload()
    Path("other.html").write_text('<link rel="icon" href="data:,">')
    page.goto(Path("other.html").absolute().as_uri())
    page.go_back()
    assert page.inner_text("#about").startswith("relu: 2 neurons")
    assert (page.input_value("#curve"), page.input_value("#slider")) == ("relu", "1")
    assert page.locator("#charts .neuron").count() == 2


@pytest.mark.slow
def test_each_problem_opens_on_its_answer_until_the_reader_chooses_a_size(show):
    def errors(key):
        return (key.budget ** (-3.0 if key.activation == "sin" else -2.0),) * 2

    stored_sweep(width="1..9", activation=["tanh", "sin"], tolerance=0.03, errors=errors)
    other = function_problem(np.cos, name="other")
    page = show(render_report(stored_sweep(problem=other, width=[1, 9], errors=falling)))
    assert page.inner_text("#about").startswith("wave on [0, 6]: sin: 4 neurons")
    widths = []
    for index, keys in ((2, []), (0, ["ArrowLeft"] * 3), (2, []), (0, [])):
        page.select_option("#curve", index=index)
        widths.append(page.inner_text("#width"))
        for key in keys:
            page.press("#slider", key)
    assert widths == ["9", "6", "1", "3"]


@pytest.mark.slow
def test_long_names_and_legends_stay_whole_on_a_small_phone(show):
    name = "temperature_at_the_outlet_of_the_second_stage_in_degrees_celsius"
    page = show(render_report(stored_sweep(problem=table_problem([name + "_x"], name), width=2)))
    page.set_viewport_size({"width": 320, "height": 800})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert name in page.locator("#charts text").all_text_contents()
    assert page.locator("#charts text").evaluate_all("""(all) => all.every((it) => {
        const [a, b] = [it, it.ownerSVGElement].map((part) => part.getBoundingClientRect());
        return a.top >= b.top && a.bottom <= b.bottom && a.left >= b.left && a.right <= b.right;
    })""")
    title, *keys = (
        it.bounding_box() for it in page.locator("header").first.locator("> span").all()
    )
    assert all(it["x"] >= title["x"] + title["width"] or it["y"] > title["y"] + 9 for it in keys)


def test_a_report_names_its_tab_and_its_line_of_python_runs_beside_it(monkeypatch):
    html = render_report(stored_sweep("first", width="1..9", tolerance=0.03, errors=falling))
    assert re.search("<title>wave.*first</title>", html)
    [code] = re.findall("(?s)<pre><code>(.*?)</code>", html)
    monkeypatch.chdir("first")
    assert eval(unescape(code), {"uat": uat}).neurons == 6


WIDE = Table("wide", "", pd.DataFrame([["row", *np.arange(1, 19) * 3.95e-10]]))
FAR_EDGES = "(all) => all.map((it) => it.getBoundingClientRect().right)"


@pytest.mark.slow
def test_paper_has_every_number_and_every_section(show):
    finding = Finding("claim", "measured", "holds")
    page = show(render_report(stored_sweep(), findings=[finding], tables=[WIDE]))
    assert not page.locator("details table").first.is_visible()
    page.set_viewport_size({"width": 680, "height": 1000})  # A4, less its margins
    page.emulate_media(media="print")
    assert page.locator("details table").first.is_visible()
    cells = page.locator("td:visible")
    assert set(WIDE.cells[0]) <= set(cells.all_inner_texts())
    assert max(cells.evaluate_all(FAR_EDGES)) <= 680


@pytest.mark.slow
def test_a_phone_can_read_figures_and_is_told_what_scrolls(show):
    results = stored_sweep(width="1..3")
    fits = fits_by_width(results, results.curves[0])
    page = show(render_report(results, figures=[error_vs_neurons(results), fits], tables=[WIDE]))
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_selector("figure.scrolls")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("figure.scrolls").count() == 1
    assert page.locator(".table.scrolls", has_text="3.95e-10").count() == 1
    assert page.locator("img").last.bounding_box()["width"] / fits.ems > 8.9  # pixels of its font


@pytest.mark.parametrize("theme", [{"color_scheme": "dark"}, {"forced_colors": "active"}])
@pytest.mark.slow
def test_chart_text_has_the_pages_colour_in_a_dark_theme(show, theme):
    page = show(render_report(stored_sweep(width=2)))
    page.emulate_media(**{"color_scheme": "dark"} | theme)
    fills = page.locator("#charts text").evaluate_all(
        "(all) => all.map((it) => getComputedStyle(it).fill)"
    )
    assert set(fills) == {"rgb(255, 255, 255)"}


@pytest.mark.slow
def test_the_slider_is_named_and_explains_what_does_not_move(show):
    stored_sweep(width=[1, 2, 3], method=lambda key: "carried" if key.budget == 3 else "grown")
    page = show(render_report(stored_sweep(width=2, activation="relu")))
    page.select_option("#curve", "tanh")
    page.press("#slider", "Home")
    assert "padded" not in page.inner_text("#about")
    page.get_by_role("slider", name="Width").press("End")
    assert "padded" in page.inner_text("#about")
    training = page.locator("#charts > div").last
    assert (titles(page)[-1], training.locator("svg").count()) == ("Training", 0)
    assert training.locator("p").inner_text()
    page.select_option("#curve", "relu")
    assert page.get_by_role("slider").count() == 0


@pytest.mark.slow
def test_the_report_opens_with_the_answer(show):
    results = stored_sweep(width="1..9", tolerance=0.03, errors=falling)
    page = show(render_report(results))
    assert page.locator("strong, p, table").first.inner_text().startswith("6 neurons")
    assert page.inner_text("#width") == "6"


def test_a_tables_slider_opens_on_the_smallest_size_near_the_best():
    results = stored_sweep(problem=table_problem(), errors=lambda key: (2 + 2 / key.budget**3,) * 2)
    [series] = explorer.explorer_data(results)[0]["series"]
    assert series["frames"][series["first"]]["budget"] == 3


def test_the_slider_always_has_the_best_size(monkeypatch):
    monkeypatch.setattr(explorer, "MOST_WIDTHS", 3)
    results = stored_sweep(width="1..30", errors=lambda key: (1 + abs(key.budget - 17),) * 2)
    [series] = explorer.explorer_data(results)[0]["series"]
    assert [frame["budget"] for frame in series["frames"]] == [1, 5, 17, 30]


@pytest.mark.slow
def test_sweeps_that_had_other_sizes_and_seeds_are_told_apart(show):
    stored_sweep("a", width="1..4", seed=0, errors=falling)
    stored_sweep("b", width=[1, 2, 3, 8], seed="0..2", errors=falling)
    page = show(render_report(uat.load("a", "b")))
    rows = page.locator("#settings table").last.locator("tbody tr").all_inner_texts()
    assert rows == ["a\ttanh\twidth=1..4\t0", "b\ttanh\twidth=1..3, 8\t0..2"]
    sizes, seeds = page.locator("#findings .remarks li").all_inner_texts()
    assert ("1..3, 8" in sizes, "0..2" in seeds) == (True, True)


@pytest.mark.slow
def test_a_study_makes_no_claims_but_its_own(show):
    results = stored_sweep(output_activation="relu")
    page = show(render_report(results, findings=[Finding("claim", "measured", "holds")]))
    assert page.locator(".finding").count() == 1
    assert [page.locator(f"#{part} .remarks").count() for part in ("findings", "numbers")] == [0, 1]


@pytest.mark.slow
def test_every_kind_of_problem_has_its_charts(show):
    square, cube = ((0.0, 1.0),) * 2, ((0.0, 1.0),) * 3
    stored_sweep(problem=function_problem(np.hypot, square, name="flat"), width=3)
    stored_sweep(problem=function_problem(lambda a, b, c: [a * b, c], cube), width=3, depth=2)
    stored_sweep(problem=function_problem(lambda x: 0 * x, name="zero"), width=3)
    stored_sweep(problem=function_problem(noise=0.1), width=70)
    page = show(render_report(stored_sweep(problem=table_problem(), width=3)))
    seen = []
    for index in range(page.locator("option").count()):
        page.select_option("#curve", index=index)
        assert "NaN" not in page.inner_html("#charts")
        seen.append(titles(page)[:-1])
    assert seen == [
        ["Target: y1", "Fit", "Residual", "Neurons"],
        *[["Fit", "Residual", "Last layer's neurons"]] * 2,
        ["Fit", "Residual", "Neurons"],
        ["Fit", "Residual", "Neurons: the largest 60 of 70"],
        ["Fit", "Residual", "Neurons"],
    ]


@pytest.mark.slow
def test_names_stay_text_and_findings_come_first(show):
    name = "<b>T</b> $x_1$ </script><!--"
    results = stored_sweep(problem=table_problem([name], "=1+1"), width=2)
    finding = Finding("<b>claim</b>", "<b>measured</b>", "<b>verdict</b>")
    page = show(render_report(results, title="<b>title</b>", findings=[finding]))
    assert page.locator("b").count() == 0
    assert page.locator("section").first.locator(".finding strong").inner_text() == "<b>claim</b>"
    assert name in page.locator("#charts text").all_text_contents()
    assert f"=1+1 from {name}" in page.inner_text("body")

    page = show(f"<meta charset=utf-8>{results._repr_html_()}")
    assert (page.locator("b, script").count(), page.locator("img").count()) == (0, 1)
    assert f"=1+1 from {name}" in page.inner_text("body")


@pytest.mark.slow
def test_an_overlay_names_the_settings_that_differ(show):
    stored_sweep("a", optimizer=Lm(steps=7), errors=falling)
    stored_sweep("b", optimizer=Lm(steps=9), scale_x="minmax", errors=falling)
    page = show(render_report(uat.load("a", "b")))
    rows = page.locator("#settings table").first.locator("tr").all_inner_texts()
    assert [row.split("\t") for row in rows] == [
        ["curve", "sweep", "optimizer.steps", "scale_x"],
        ["tanh, steps 7", "a", "7", "standard"],
        ["tanh, steps 9", "b", "9", "minmax"],
    ]


def test_a_report_for_upload_holds_no_trace_of_the_rows():
    problem = table_problem()
    results = stored_sweep(problem=problem, width=2)
    fits = fits_by_width(results, results.curves[0])
    local = render_report(results, figures=[fits])
    assert str(problem.test.x.min()) in local

    public = render_report(results, figures=[fits], table_rows=False)
    assert "application/json" not in public
    assert re.findall('alt="(.*?)"', public) == [error_vs_neurons(results).caption]
    assert not any(f"{value:.12f}"[:8] in public for value in np.ravel([*problem.test]))


def test_an_activation_that_is_not_loaded_is_explained(monkeypatch):
    def mine(z):
        return jnp.cos(z)

    stored_sweep(activation=[mine, "tanh"], errors=falling)
    monkeypatch.setattr(activations, "CUSTOM", {})
    html = render_report(uat.load("sweep"))
    assert "activations=[mine]" in html
    assert [series["name"] for series in slider_data(html)["series"]] == ["tanh"]


def test_sweeps_with_nothing_to_show():
    unfinished = render_report(stored_sweep("none", finished=0))
    assert re.search("No network.*finished", unfinished)
    dead = render_report(stored_sweep("dead", errors=lambda key: None))
    assert re.search(r'(?s)id="explorer".*?tanh[^<]*diverged', dead)
    assert "application/json" not in unfinished + dead


@pytest.mark.slow
def test_the_slider_is_bounded_and_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(explorer, "MOST_FRAMES", 12)
    monkeypatch.setattr(explorer, "MOST_SERIES", 2)
    problem = table_problem(rows=100_000)
    options = {"optimizer": Adam(), "lr": [0.1, 0.2, 0.3], "errors": falling}
    data, left_out = explorer.explorer_data(stored_sweep("big", problem, width="1..300", **options))
    widths = [[frame["budget"] for frame in series["frames"]] for series in data["series"]]
    assert widths == [[1, 3, 10, 31, 96, 100, 293, 300]] * 2  # the summary names 100 and 293
    assert len(json.dumps(data)) < 12 * 20_000
    rows, curves, widths = left_out
    numbers = [re.findall(r"\d[\d,]*", sentence) for sentence in (rows, curves)]
    assert numbers == [["600", "25,000"], ["2", "3"]]
    assert "results.csv" in widths


def test_a_small_sweeps_views_import_nothing_slow():
    stored_sweep()
    script = (
        "import sys, uat; from uat.views.folder import write_views; r = uat.load('sweep');"
        "write_views(r, r.folder); print({'jax', 'scipy', 'matplotlib.pyplot'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
    assert len(list(Path("sweep").glob("error_vs_neurons.*"))) == 3
