import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from stored_sweeps import function_problem, stored_sweep, table_problem

import uat
from uat.analysis.findings import Finding
from uat.models import activations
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


def test_the_slider_keeps_to_equal_parameters_between_curves(show):
    stored_sweep(width=[2, 4, 12])
    page = show(render_report(stored_sweep(neurons=[4, 8, 24], depth=2)))
    page.press("#slider", "End")
    assert [page.inner_text(name) for name in ("#axis", "#width")] == ["Width", "12"]
    page.select_option("#curve", index=1)
    assert [page.inner_text(name) for name in ("#axis", "#width")] == ["Neurons", "8"]
    assert page.inner_text("#about").startswith("8 neurons (4-4), 33 parameters")


def test_the_browser_reads_back_the_network_in_the_users_units(show):
    def target(x):
        return 1e6 + 80 * np.sin(x / 100)

    results = stored_sweep(problem=function_problem(target, ((100.0, 700.0),)), width=12)
    page = show(render_report(results))
    lines = "data.series[0].frames[0].charts.map((chart) => withArrays(chart.lines.at(-1)))"
    fit, residual, *_ = page.evaluate(lines)
    x = np.array(fit["x"])
    np.testing.assert_allclose(fit["y"], results.network()(x), rtol=0, atol=0.01)
    true_residual = results.network()(x) - target(x)
    np.testing.assert_allclose(residual["y"], true_residual, atol=np.abs(true_residual).max() / 100)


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


def test_the_slider_is_bounded_and_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(explorer, "MOST_FRAMES", 12)
    monkeypatch.setattr(explorer, "MOST_SERIES", 2)
    problem = table_problem(rows=100_000)
    options = {"optimizer": Adam(), "lr": [0.1, 0.2, 0.3], "errors": falling}
    data, left_out = explorer.explorer_data(stored_sweep("big", problem, width="1..300", **options))
    widths = [[frame["budget"] for frame in series["frames"]] for series in data["series"]]
    assert widths == [[1, 3, 10, 31, 96, 300]] * 2
    assert len(json.dumps(data)) < 12 * 20_000
    rows, curves, widths = left_out
    assert "600 of 25,000" in rows
    assert "2 of 3" in curves
    assert "size" in widths and "results.csv" in widths


def test_a_small_sweeps_views_import_nothing_slow():
    stored_sweep()
    script = (
        "import sys, uat; from uat.views.folder import write_views; r = uat.load('sweep');"
        "write_views(r, r.folder); print({'jax', 'scipy', 'matplotlib.pyplot'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
    assert len(list(Path("sweep").glob("error_vs_neurons.*"))) == 3
