"""Rankings and chances of success, on errors from which the answer can be worked out by hand."""

import re
from html import unescape
from pathlib import Path

import jax.numpy as jnp
import matplotlib
import numpy as np
import pandas as pd
import pytest
from stored_sweeps import function_problem, stored_sweep, table_problem

import uat
from uat.analysis.summary import summarise
from uat.results.curves import Impossible
from uat.results.ranking import rank
from uat.solvers.settings import Adam, Lm
from uat.theory.obstacles import Obstacle
from uat.tracking.log import attachments
from uat.views.folder import write_views
from uat.views.ranking_figure import ranking_figure
from uat.views.sweep_figures import chance_of_success
from uat.views.terminal import as_text

WAVES = [function_problem(np.sin, name="sine"), function_problem(np.cos, name="cosine")]
NEVER = 99


def taking(size):
    """No better than a constant below `size(key)`, and from there on nearly exact."""
    return lambda key: (5e-3 if key.budget >= size(key) else 20.0,) * 2


def swept(sizes, problems=WAVES, width=(1, 2, 4, 8), **options):
    """`sizes` has the width that each activation takes on each problem."""
    for index, problem in enumerate(problems):
        errors = taking(lambda key, index=index: sizes[key.activation][index])
        results = stored_sweep(
            problem=problem, width=width, activation=list(sizes), errors=errors, **options
        )
    return results


def by_activation(results, column="score"):
    return results.ranking.set_index("activation")[column].to_dict()


def test_a_score_is_the_mean_of_the_smallest_size_over_its_own_and_a_miss_is_nothing():
    sizes = {"linear": (NEVER, NEVER), "relu": (8, 2), "sin": (1, NEVER), "tanh": (2, 2)}
    ranking = swept(sizes).ranking
    assert ranking["activation"].tolist() == ["tanh", "relu", "sin", "linear"]
    assert ranking["rank"].tolist() == [1, 2, 3, 4]
    assert ranking["score"].tolist() == pytest.approx([(1 / 2 + 1) / 2, (1 / 8 + 1) / 2, 1 / 2, 0])
    np.testing.assert_allclose(ranking["size_ratio"], [2**0.5, 8**0.5, 1, np.nan])
    assert ranking["missed"].tolist() == [0, 0, 0.5, 1]
    assert ranking["smallest"].tolist() == [0.5, 0.5, 0.5, 0]
    assert set(ranking["unit"]) == {"neurons"}


def test_a_target_with_more_errors_to_meet_counts_no_more():
    for problem, winner, error in zip(WAVES, ("tanh", "relu"), (1e-12, 5e-3), strict=True):
        errors = lambda key: (error if key.activation == winner else 1.0,) * 2  # noqa: B023, E731
        results = stored_sweep(problem=problem, activation=["tanh", "relu"], errors=errors)
    assert results.ranking[["rank", "score"]].to_numpy().tolist() == [[1, 0.5], [1, 0.5]]


def test_a_lead_within_the_luck_of_the_seeds_is_a_tie():
    sizes = {"tanh": [2, 2, 4], "gelu": [4, 2, 4], "relu": [8, 8, NEVER]}
    for problem in WAVES:
        errors = taking(lambda key: sizes[key.activation][key.seed])
        options = {"width": [2, 4, 8], "activation": list(sizes), "seed": "0..2"}
        results = stored_sweep(problem=problem, errors=errors, **options)
    ranking = results.ranking
    assert ranking["rank"].tolist() == [1, 1, 3]
    assert ranking[["worst_seed", "best_seed"]].to_numpy().tolist() == [[0.5, 1]] * 2 + [[0, 0.25]]
    assert ranking["score_se"][0] == pytest.approx(np.std([1, 1, 0.5], ddof=1) / 6**0.5)
    assert re.search("tie.*tanh; gelu", summarise(results).findings[0].claim)


def test_a_diverged_seed_is_a_miss():
    def errors(key):
        return None if (key.activation, key.seed) == ("tanh", 1) else (5e-3, 5e-3)

    results = stored_sweep(activation=["tanh", "relu"], seed=[0, 1], errors=errors)
    assert by_activation(results, "missed") == {"relu": 0, "tanh": 0.5}


def test_unlike_neurons_are_counted_in_parameters_as_far_as_all_were_tried():
    stored_sweep(width=[2, 8], errors=taking(lambda key: 8))  # 25 parameters

    def deep(key):  # 13, 33 and 97 parameters; the last has no rival
        return ({2: 5e-3, 4: 5e-3, 8: 1e-9}[key.budget],) * 2

    ranking = stored_sweep(width=[2, 4, 8], depth=2, errors=deep).ranking
    assert ranking[["depth", "unit"]].to_numpy().tolist() == [[2, "parameters"], [1, "parameters"]]
    assert ranking["score"].tolist() == pytest.approx([1, 13 / 25])


def test_an_activation_with_parameters_of_its_own_is_counted_in_parameters():
    tanh, relu = swept({"tanh": [4], "relu": [4]}, WAVES[:1]).curves
    relu.table["parameters"] += relu.table["neurons"]
    assert rank([tanh, relu]).table["score"].tolist() == pytest.approx([1, 13 / 17])


def test_a_tolerance_ranks_by_its_verdicts_though_the_other_seeds_were_stopped():
    def errors(key):
        return taking(lambda key: {"tanh": 2, "relu": 4}[key.activation] + key.seed)(key)

    options = {"seed": [0, 1], "tolerance": 0.01, "objective": "max", "errors": errors}
    tiny = function_problem(domain=((0.0, 0.5),))  # which two ReLUs can do
    results = stored_sweep(problem=tiny, activation=["relu", "tanh"], **options)
    assert by_activation(results) == {"tanh": 1, "relu": 0.5}
    assert results.ranked.cases["size"].tolist() == results.answers["neurons"].tolist()


def test_an_impossible_tolerance_is_a_miss():
    results = swept({"tanh": (1, 1), "gelu": (2, 2)}, tolerance=0.01, objective="max")
    gone, *curves = results.curves
    impossible = {(gone.id, 0.01): Impossible(gone.settings, Obstacle(1.0, [0.0]), gone.job)}
    table = rank(curves, impossible).table.set_index("activation")
    assert table["score"].to_dict() == {"gelu": 0.75, "tanh": 0.5}


def test_what_is_unfinished_or_was_not_run_everywhere_is_left_out_and_no_miss():
    swept({"tanh": (2, 2), "relu": (4, 4)})
    swept({"gelu": [1]}, WAVES[:1])
    results = swept({"sin": (8, 8)}, finished=2)
    assert by_activation(results) == {"tanh": 1, "relu": 0.5}
    assert "3 curves" in summarise(results).findings[0].measured


def test_a_setting_that_follows_from_the_target_makes_no_kind():
    swept({"tanh": [2], "relu": [4]}, WAVES[:1])
    results = swept({"tanh": [2], "relu": [8]}, [table_problem()], scale_x="minmax")
    assert by_activation(results) == {"tanh": 1, "relu": 3 / 8}


def test_two_activations_of_one_name_are_two_kinds():
    first, second = (lambda z: jnp.cos(z)), (lambda z: jnp.sin(2 * z))
    for problem, order in zip(WAVES, ([first, second], [second, first]), strict=True):
        for function in order:
            errors = taking(lambda key, function=function: 1 if function is first else 4)
            results = stored_sweep(problem=problem, activation=function, errors=errors)
    assert results.ranking["score"].tolist() == [1, 0.25]
    assert len({row[1] for row in summarise(results).tables[0].cells}) == 2


def test_a_subset_is_ranked_on_its_own_and_at_given_errors():
    swept({"tanh": (1, 1), "relu": (2, 2)}, optimizer=Lm())
    results = swept({"tanh": (8, 8), "relu": (4, 4)}, optimizer=Adam(), lr=0.1)
    assert results.ranking["optimizer"].tolist() == ["lm", "lm", "adam", "adam"]
    adam = [curve for curve in results.curves if curve.settings["optimizer"] == "adam"]
    table = rank(adam, tolerances=np.array([30, 0.1, 1e-9])).table
    assert table[["activation", "score"]].to_numpy().tolist() == [["relu", 1], ["tanh", 0.75]]


def test_nothing_to_rank():
    for results in (stored_sweep("a", finished=0), stored_sweep("b", errors=lambda key: None)):
        assert results.ranking.empty and "rank" in results.ranking
        with pytest.raises(uat.UatError):
            ranking_figure(results.ranked)


def test_a_ranking_of_several_targets_leads_every_view():
    sizes = {"relu": (8, 2), "tanh": (2, 2)}
    assert not summarise(swept(sizes, WAVES[:1], width=[2, 8])).findings
    results = swept(sizes, width=[2, 8])
    assert "tanh ranks first" in as_text(results).splitlines()[0]
    write_views(results, results.folder)
    pd.testing.assert_frame_equal(
        pd.read_csv("sweep/ranking.csv"), results.ranking, check_dtype=False
    )
    page = unescape(Path("sweep/report.html").read_text())
    assert page.index("tanh ranks first") < page.index("<figure>") < page.index("<h2>sine")
    assert page.count("<figure>") == 2
    sent = attachments(results, weights=False, views_are_fresh=True)
    assert sent.figures["ranking"] == Path("sweep/ranking.png").read_bytes()
    assert [row[:2] for row in sent.tables["ranking_table"][1]] == [[1, "tanh"], [2, "relu"]]
    swept({"gelu": (1, 1)}).write_table()
    assert not list(Path("sweep").glob("ranking.*"))


def test_the_figure_has_the_scores_and_the_profiles_and_fits_a_column():
    results = swept({"relu": (8, 2), "sin": (1, NEVER), "tanh": (2, 2)})
    with matplotlib.rc_context({"figure.figsize": (3.4, 2.5), "font.size": 8}):
        plot = ranking_figure(results.ranked)
    assert plot.png and 0 <= plot.figure.get_tightbbox().x0 < plot.figure.get_tightbbox().x1 <= 3.4
    scores, profiles = plot.figure.axes
    assert [it.get_text() for it in scores.get_yticklabels()] == ["1. tanh", "2. relu", "3. sin"]
    assert [it.get_xydata().tolist() for it in scores.lines[1::2]] == [
        [[0.75, 0]], [[0.5625, 1]], [[0.5, 2]],
    ]  # fmt: skip
    assert profiles.lines[0].get_xdata()[:3].tolist() == [1, 2, 8]
    assert [it.get_ydata()[:3].tolist() for it in profiles.lines] == [
        [0.5, 1, 1], [0.5, 0.5, 1], [0.5, 0.5, 0.5],
    ]  # fmt: skip


def test_the_chance_of_success_is_the_share_of_all_seeds_that_meet_an_error():
    def errors(key):
        return None if key.seed == 3 else (0.5 * 10.0 ** min(key.seed - key.budget, 0),) * 2

    results = stored_sweep(width="1..3", seed="0..3", activation=["tanh", "sin"], errors=errors)
    plot = chance_of_success(results, results.curves[:1])
    drawn = [(line.get_ydata() * 4).tolist() for line in plot.figure.axes[0].lines]
    assert drawn == [[1, 2, 3], [0, 1, 2], [0, 0, 1]]
    assert plot.numbers["error"].unique().tolist() == [0.1, 0.01, 1e-3]
    [together] = chance_of_success(results, tolerances=[0.01]).figure.axes
    assert [line.get_ydata().tolist() for line in together.lines] == [[0, 0.25, 0.5]] * 2
    write_views(results, results.folder)
    assert set(pd.read_csv("sweep/success.csv")["label"]) == {"tanh", "sin"}
