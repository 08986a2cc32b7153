"""Which kind of curve takes the smallest networks, over several targets."""

import numpy as np

from uat.analysis.charts import Chart, Line, Style
from uat.analysis.ranking import kind_names, ranking_table
from uat.analysis.wording import capital, count
from uat.core.checks import UatError
from uat.results.ranking import Ranking
from uat.views.charts import MARKED, chart_plot
from uat.views.figures import Plot, colors, em, line_style

_ALSO_RAN: Style = {"color": "#B0B0B0", "marker": "o", "linestyle": "-", "zorder": 1.9}
_STEPS: Style = {"drawstyle": "steps-post", "clip_on": False}
_PANEL = 30, 21  # ems
_PAST = 1.3  # times the largest ratio, so that a profile's last level shows


def ranking_figure(ranking: Ranking) -> Plot:
    """Each kind's score, and its performance profile.

    Args:
        ranking: From `uat.results.ranking.rank`.
    """
    if ranking.cases.empty:
        raise UatError("No finished curve meets an error, so there is nothing to rank.")
    table, names = ranking.table, kind_names(ranking)
    ratios = np.unique(ranking.cases["ratio"].replace(np.inf, 1))
    ratios = np.r_[ratios, max(_PAST * ratios[-1], 2)]
    shares, dots, profiles = ranking.profile(ratios), [], []
    for place, (kind, row) in enumerate(table.iterrows()):
        is_coloured, name = place < len(colors()), f"_{names[kind]}"
        look = line_style(place) if is_coloured else _ALSO_RAN
        spread = [row["worst_seed"], row["best_seed"]], [place, place]
        dots.append(Line(name, *spread, look | {"marker": "", "clip_on": False}))
        dots.append(Line(name, [row["score"]], [place], look | {"clip_on": False}))
        marks = MARKED | {"markevery": (place / 50, 0.2)}
        own = marks if is_coloured else {"marker": "", "linewidth": 0.6}
        profiles.append(Line(name, ratios, shares.loc[kind], look | _STEPS | own))
    labels = [
        f"{rank}{'.' * rank.isdigit()} {name}" for rank, name, *_ in ranking_table(ranking).cells
    ]
    title = f"Ranking on {count(len(ranking.entries), 'target')}"
    axes = f"{capital(ranking.unit)} ÷ the fewest that any took", "Share of cases met", "x"
    charts = [
        Chart(title, dots, "Score (1: always the smallest)", "", x_span=[0, 1], y_labels=labels),
        Chart("Performance profile", profiles, *axes, y_span=[0, 1]),
    ]
    caption = (
        f"Scores{', with bars from the worst seed to the best' * any(table['score_se'] >= 0)}. "
        "A profile, in the same colour, is the share of cases (a target and an error) that are met "
        "within a multiple of the smallest size. It levels off below 1 by the share that is missed."
    )
    size = _PANEL[0] * em(), _PANEL[1] * em()
    return chart_plot("ranking", caption, charts, shows_rows=False, numbers=table, size=size)
