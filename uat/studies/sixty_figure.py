"""The flagship figure: error against neurons by method, and what two of the networks look like."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from uat.analysis.charts import Chart, Line
from uat.analysis.wording import count, number
from uat.core.checks import UatError
from uat.results.results import Curve
from uat.results.summaries import bands, neurons_to_tolerance
from uat.studies.lab import Lab
from uat.theory.lower_bound import fewest_relu_neurons
from uat.views.charts import TARGET, numbers_of
from uat.views.figures import Plot, label, new_figure
from uat.views.log_axes import log_y
from uat.views.style import COLORS, GREY

CLAIMED = 60
_BEST, _ADAM, _RELU, _, _TUNED = COLORS[:5]
_BOUND_TOLERANCES = 100
_LABEL_GAP = 0.055  # of the axis's height


def headline_figure(
    lab: Lab, textbook: Curve, tuned: Curve, best: dict[str, Curve], tolerance: float
) -> Plot:
    problem = textbook.problem
    relu = _errors("ReLU, best", best["relu"], color=_RELU, linewidth=1.8)
    lines = [
        _errors("sigmoid, Adam", textbook, color=_ADAM, linewidth=2.4),
        _errors("sigmoid, tuned Adam", tuned, color=_TUNED, linewidth=1.4),
        relu,
        _relu_bound(best["relu"], relu),
        _errors("sigmoid, best", best["sigmoid"], color=_BEST, linewidth=2.4),
    ]
    figure, (main, *small) = new_figure(3, size=(3.3, 4.7))
    grid = figure.add_gridspec(2, 2, width_ratios=(2.3, 1))
    for ax, place in zip((main, *small), (grid[:, 0], grid[0, 1], grid[1, 1]), strict=True):
        ax.set_subplotspec(place)
    _draw_errors(main, lines)
    formula = problem.settings["target.expr"].replace("*", "").replace("pi", "π").replace("^2", "²")
    label(main, "Neurons in one hidden layer", "Maximum error")
    [(low, high)] = problem.domain or ()
    main.set_title(f"y = {formula} on [{low:g}, {high:g}]".replace("-", "−"), fontsize=11, y=1.0)

    reach = neurons_to_tolerance(best["sigmoid"], tolerance, "max_error")
    if reach.best:
        spot = reach.best.neurons, reach.best.test_error
        main.plot(*spot, "o", color=_BEST, markersize=7, markeredgecolor="white")
        text = f"{reach.best.neurons} suffice for {number(tolerance)}"
        main.annotate(text, spot, (7, -2), textcoords="offset points", va="center", color=_BEST)
    nearest = width_nearest_the_claim(textbook, best["sigmoid"])
    picks = (
        ("Adam", textbook, nearest, _ADAM),
        ("best", best["sigmoid"], reach.best.budget if reach.best else reach.last_budget, _BEST),
    )
    frames = [Chart("max error", lines)]
    x, y = (values[::10] for values in problem.test)
    for ax, (name, curve, width, color) in zip(small, picks, strict=True):
        seed = chosen(curve).loc[width, "best_seed"]
        fit = lab.results.network(curve=curve.id, width=width, seed=seed)(x)
        ax.plot(x, y, **TARGET)
        ax.plot(x, fit, color=color, linewidth=1.3)
        ax.grid(False)
        ax.set_title(title := f"{count(width, 'sigmoid')}, {name}", fontsize=10, color=color, y=1.0)
        frames.append(Chart(title, [Line("target", x, y), Line("network", x, fit)]))
    caption = (
        "The best seed at each width. Adam starts from Glorot "
        "weights on raw data; tuned, from neurons spread over scaled data. No single ReLU layer "
        "can go below its bound. On the right, two of the networks over the target (grey)."
    )
    return Plot("sixty_neurons", caption, figure, numbers_of(frames), shows_rows=False)


def chosen(curve: Curve) -> pd.DataFrame:
    """By width, the seed with the lowest max error, whatever it was trained for."""
    return bands([curve], "max_error").set_index("width")


def width_nearest_the_claim(adam: Curve, best: Curve) -> int:
    """Of those that both have."""
    if not (widths := set(adam.table["width"]) & set(best.table["width"])):
        raise UatError("adam.width has no width up to most_neurons: add one, to compare them.")
    return min(sorted(widths), key=lambda width: abs(width - CLAIMED))


def _errors(name: str, curve: Curve, **style: Any) -> Line:
    rows = chosen(curve)
    return Line(name, rows["neurons"], rows["best"], style)


def _relu_bound(curve: Curve, trained: Line) -> Line:
    """At each count of neurons, the largest tolerance tried that provably needs more."""
    x, y = curve.problem.test
    tolerances = np.geomspace(np.nanmin(trained.y) / 4, np.ptp(y) / 2, _BOUND_TOLERANCES)
    too_few = [fewest_relu_neurons(x, y, tolerance) - 1 for tolerance in tolerances]
    floor = pd.Series(tolerances, too_few).groupby(level=0).max()
    floor = floor.reindex(np.asarray(trained.x), method="bfill").dropna()
    style = {"color": _RELU, "linewidth": 1.1, "linestyle": (0, (3, 1.5))}
    return Line("ReLU, lower bound", floor.index, floor, style)


def _draw_errors(ax: Axes, lines: list[Line]) -> None:
    log_y(ax, np.concatenate([np.asarray(line.y) for line in lines]))
    ax.set_xlim(0, max(CLAIMED + 5, *(np.asarray(line.x).max(initial=0) for line in lines)))
    ax.axvline(CLAIMED, color=GREY, linewidth=1, dashes=(1, 2))
    ax.annotate(
        f"the claim: {CLAIMED}",
        (CLAIMED, 0.45),
        (-4, 0),
        ("data", "axes fraction"),
        "offset points",
        ha="right",
        color=GREY,
        size=9,
    )
    low, high = np.log(ax.get_ylim())
    ceiling = 1.0
    ends = {line.name: np.asarray(line.y)[-1] for line in lines if np.size(line.y)}
    for name, x, y, style in sorted(lines, key=lambda line: -ends.get(line.name, 0)):
        [drawn] = ax.plot(x, y, **style or {})
        if name in ends:  # named at its right end, and pushed down until it is clear of the last
            height = min((np.log(ends[name]) - low) / (high - low), ceiling)
            ax.annotate(
                name,
                (1.01, height),
                xycoords="axes fraction",
                va="center",
                color=drawn.get_color(),
                size=9.5,
            )
            ceiling = height - _LABEL_GAP
