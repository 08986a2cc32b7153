import io
import re
import textwrap

import jax.numpy as jnp
import numpy as np
import pytest
from rich.console import Console
from stored_sweeps import function_problem, stored_sweep, table_problem

import uat
from uat.problems.build import problem_from_python
from uat.solvers.settings import Adam, Sgd
from uat.views.terminal import print_summary, progress


def summary(results, **options):
    console = Console(file=io.StringIO(), width=500, **options)
    print_summary(results, console)
    return console.file.getvalue()


def falling(key):
    return (10.0**-key.budget,) * 2


def says(text, *parts):
    """Whether one line has these words and numbers, whole and in this order."""
    pattern = ".*".join(rf"(?<![\w.]){re.escape(str(part))}(?!\w|\.\d)" for part in parts)
    return bool(re.search(pattern, text, re.IGNORECASE))


def load_lines(text):
    return re.findall(r"uat\.load\(.*", text)


def test_the_tolerance_answer_names_a_network_that_its_line_loads():
    results = stored_sweep(
        'it\'s "mine"', width="1..12", seed="0..2", tolerance=0.02, objective="max"
    )
    text = summary(results)
    [line] = load_lines(text)
    network = eval(line, {"uat": uat})
    x = np.linspace(0, 6, 5001)
    assert np.abs(network(x) - np.sin(x)).max() <= 0.02
    assert says(text, f"{network.neurons} neurons", "suffice")
    narrower = results.table[results.table["width"] < network.neurons]
    assert narrower["max_error"].min() > 0.02


def test_the_line_tells_apart_curves_that_share_an_activation():
    options = {"tolerance": 0.01, "objective": "max", "errors": falling}
    stored_sweep(**options)
    lines = load_lines(summary(stored_sweep(depth=2, **options)))
    assert [eval(line, {"uat": uat}).sizes for line in lines] == [(1, 2, 1), (1, 2, 2, 1)]


@pytest.mark.parametrize(
    ("settings", "start"),
    [
        ({"model": "rbf", "activation": "none"}, 'uat.load("sweep").network(model="rbf", '),
        (
            {"model": "mine", "model.fingerprint": "ab", "activation": "none"},
            'uat.load("sweep", models=[your_model]).network(model="mine", ',
        ),
        (
            {"model": "mine", "model.fingerprint": "ab", "activation": "bump"},
            'uat.load("sweep", activations=[your_function], models=[your_model]).network(',
        ),
    ],
)
def test_the_line_asks_for_the_code_that_a_folder_cannot_hold(settings, start):
    results = stored_sweep(tolerance=0.01, objective="max", errors=falling)
    results.curves[0].settings.update(settings)
    [line] = load_lines(summary(results))
    assert line.startswith(start)


def test_a_tolerance_that_is_not_reached():
    text = summary(stored_sweep(tolerance=1e-9, objective="max", errors=falling))
    assert "[not reached]" in text and says(text, "not reached", "width 5")
    assert "neurons suffice" not in text
    assert not load_lines(text)


def test_a_narrow_miss_is_not_rounded_away():
    results = stored_sweep(tolerance=0.01, objective="max", errors=lambda key: (0.009, 0.0100004))
    text = summary(results)
    assert "[not reached]" in text and says(text, "max error", 0.0100004)
    assert "neuron suffices" not in text


def test_relu_is_bracketed_by_the_known_bound():
    # n neurons make n + 1 pieces, and m even pieces of x² on [-1, 1] err by 1 / (2m²).
    def errors(key):
        return (0.6 / (key.budget + 1) ** 2,) * 2

    options = {"activation": "relu", "width": "1..30", "objective": "max", "errors": errors}
    problem = function_problem(np.square, ((-1.0, 1.0),))
    text = summary(stored_sweep("one", problem, tolerance=1e-3, **options))
    assert says(text, "24 neurons", "suffice") and says(text, "needs", "22 neurons")
    text = summary(stored_sweep("free", problem, **options))
    assert says(text, "relu", 2, 7, 24) and says(text, "needs", "≥2", "≥7", "≥22")
    text = summary(stored_sweep("mean", problem, **options | {"objective": "mse"}))
    assert says(text, "max error 1e-3", "needs", "22 neurons", "24 suffice")
    # Its 23 pieces take layers of 4 and 4, which make 25.
    text = summary(stored_sweep("deep", problem, tolerance=1e-3, depth=2, **options))
    assert says(text, "2 ReLU layers needs", "8 neurons")
    assert "needs" not in summary(
        stored_sweep("bent", problem, output_activation="tanh", **options)
    )


@pytest.mark.parametrize("tolerance", [None, 0.6])
def test_a_bound_of_one_neuron_is_not_stated(tolerance):
    options = {"activation": "relu", "objective": "max", "errors": falling, "tolerance": tolerance}
    problem = function_problem(np.abs, ((-1.0, 1.0),))
    text = summary(stored_sweep(problem=problem, **options))
    assert "suffice" in text and "needs" not in text


def test_a_users_own_relu_gets_no_bound():
    def relu(z):
        return jnp.sin(z)

    assert "needs" not in summary(stored_sweep(activation=relu, objective="max", errors=falling))


def test_failures_notes_pending_networks_and_the_folder():
    results = stored_sweep(
        problem=table_problem(notes=["Dropped 3 of 303 rows."]),
        optimizer=Sgd(),
        lr=[0.01, 1e6],
        errors=lambda key: None if key.lr > 1 else (2.0, 2.0),
        finished=8,
    )
    text = summary(results)
    assert says(text, 3, "diverged", "tanh, lr 1e6", 3)
    assert "Dropped 3 of 303 rows." in text
    assert says(text, "not trained", 2)
    assert says(text.splitlines()[-1], "sweep")


def test_parameters_that_outnumber_the_points():
    problem = function_problem(points=20)
    text = summary(stored_sweep("wide", problem, width=[6, 7, 60], errors=falling))
    assert says(text, "width 7", "outnumber", 20)
    assert "dataset.points" in text
    assert "outnumber" not in summary(stored_sweep("narrow", problem, width=6, errors=falling))


def test_a_classical_fit_is_named_only_if_it_is_cheaper():
    cubic = function_problem(lambda x: x**3 - x)
    text = summary(stored_sweep("cubic", cubic, width="1..3"))
    error = re.search(r"polynomial.*RMSE (\S+) with 4 parameters", text)[1]
    assert float(error) < 1e-11
    assert "cheap" not in summary(stored_sweep("exact", width=1, errors=lambda key: (1e-9, 1e-9)))

    options = {"objective": "max", "tolerance": 1e-3, "errors": falling}
    assert says(summary(stored_sweep("met", cubic, **options)), "polynomial", "degree 3", 32)
    assert "No polynomial" in summary(stored_sweep("kink", function_problem(np.cbrt), **options))


def test_a_classical_fit_is_set_against_the_answer_and_not_a_larger_network():
    def errors(key):
        return 50 - key.budget / 100, 50 - key.budget / 100

    text = summary(stored_sweep(problem=table_problem(), errors=errors, width=[1, 5]))
    assert re.search(r"against 49.99 with 4\.|against 50 with 4\.", text), text


def test_on_a_table_the_first_width_near_the_best_is_named():
    def errors(key):
        return 2 + 2 / key.budget**3, 3 + key.budget / 100

    text = summary(stored_sweep(problem=table_problem(), errors=errors))
    assert says(text, "3 neurons", "tanh", "5%")
    assert says(text, "test RMSE", 3.03, "best", "5 neurons", 3.05)


@pytest.mark.parametrize(
    "options",
    [{}, {"tolerance": 1e-3, "objective": "max"}, {"seed": "0..2", "activation": "relu"}],
)
def test_one_curve_ends_in_a_few_lines_that_show_the_formula_and_judge_no_claim(options):
    def errors(key):
        return (1.0 / key.budget**3,) * 2

    problem = problem_from_python("runge", points=128)
    text = summary(stored_sweep(problem=problem, width="1..20", errors=errors, **options))
    lines = [part for line in text.splitlines() for part in textwrap.wrap(line, 80) or [""]]
    assert len(lines) <= 16
    assert "1/(1 + 25*x^2)" in lines[0] and "suffice" in lines[1]
    assert not re.search("holds|fails|converged", text)


@pytest.mark.parametrize(
    ("error", "law"),
    [
        (lambda n: n**-3.0, "1/n^3.0"),
        (lambda n: 1.5**-n, "factor of 1.5"),
        (lambda n: n**-3.0 * 4 ** np.sin(n * n), None),
    ],
)
def test_a_rate_is_given_in_its_own_law_and_only_if_it_is_sure(error, law):
    text = summary(stored_sweep(width="1..24", errors=lambda key: (error(key.budget),) * 2))
    assert re.findall(r"1/n\^\d\.\d|factor of \d\.\d", text) == ([law] if law else [])


def test_a_table_of_tolerances_does_not_repeat_one_size():
    text = summary(stored_sweep(errors=lambda key: (0.05 if key.budget < 3 else 0.0,) * 2))
    assert re.search(r"(?m)^ *tanh +1 +3 +3 *$", text)


def test_the_best_of_many_curves_is_the_answer():
    options = {"lr": list(np.arange(1, 31) / 100), "errors": lambda key: (0.31 - key.lr,) * 2}
    assert "lr 0.3)" in summary(stored_sweep(optimizer=Adam(), width=1, **options)).splitlines()[1]


def test_a_relative_error_is_called_so():
    results = stored_sweep(tolerance=0.01, objective="max", errors=falling)
    assert "relative" not in summary(results)
    results = uat.load(results.folder)
    results.curves[0].settings["error"] = "relative"
    assert says(summary(results), "suffice", "relative", 0.01)
    assert "relative" in results.plot().figure.axes[0].get_ylabel()


def test_sweeps_with_nothing_to_show():
    assert says(summary(stored_sweep("none", finished=0)), "no network", "finished")
    assert says(summary(stored_sweep("dead", errors=lambda key: None)), "every", "diverged")
    constant = function_problem(lambda x: 0 * x + 3)
    assert says(summary(stored_sweep("constant", constant)), "1 neuron", "suffices")


def test_column_names_stay_text():
    problem = table_problem(["[red]T[/blue] :smile:"], "\x1b[2J=1+1")
    text = summary(stored_sweep(problem=problem, optimizer=Adam(), lr=0.1))
    assert "=1+1 from [red]T[/blue] :smile:" in text
    assert "\x1b" not in text


def test_progress_is_a_bar_on_a_terminal_and_a_few_lines_in_a_log():
    outputs = {}
    for terminal in (True, False):
        console = Console(file=io.StringIO(), force_terminal=terminal, force_interactive=terminal)
        with progress(console) as update:
            for done in range(1001):
                update(done, 1000)
        outputs[terminal] = console.file.getvalue()
    assert "1000/1000" in outputs[True]
    counts = [re.findall(r"\d[\d,]*", line) for line in outputs[False].splitlines()]
    assert counts == [[f"{done:,}", "1,000"] for done in range(100, 1001, 100)]


def test_targets_beyond_the_output_activation_are_named():
    options = {"domain": (0, 6), "points": 16, "width": 1, "optimizer": "sgd", "steps": 1}
    for scale_y, remarked in (("none", True), ("minmax", False)):
        results = uat.sweep(
            "5*sin(x)", output_activation="sigmoid", scale_y=scale_y, report=False, **options
        )
        words = "tanh", "training samples", "outside", "output_activation=sigmoid"
        assert says(summary(results), *words) == remarked


@pytest.mark.parametrize(
    ("error", "options", "is_said"),
    [
        (lambda n: 1e-6 + 10.0**-n, {}, True),
        (lambda n: 1e-14 + 100.0**-n, {}, False),  # rounding
        (lambda n: 3.0**-n, {}, False),
        (lambda n: n**-2.0, {}, False),
        (lambda n: 1e-6 + 10.0**-n, {"weight_limit": 3}, False),
    ],
)
def test_a_curve_that_levels_off_above_rounding_names_the_effort(error, options, is_said):
    results = stored_sweep(width="1..14", errors=lambda key: (error(key.budget),) * 2, **options)
    assert ("optimizer.effort" in summary(results)) == is_said
