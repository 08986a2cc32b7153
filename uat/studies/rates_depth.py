"""Yarotsky's deep ReLU network for x², against every network of one ReLU layer."""

import numpy as np

from uat.analysis.charts import Chart, Line
from uat.analysis.wording import count, number
from uat.models.network import Network
from uat.studies.lab import Lab
from uat.theory.constructions import yarotsky_square
from uat.theory.lower_bound import fewest_relu_neurons
from uat.views.charts import MARKED, shades

MOST_DEPTH = 12
_SAMPLES_A_PIECE = 64
_EXACT = 1e-6


def run(lab: Lab, most_depth: int) -> None:
    depths = range(1, most_depth + 1)
    networks = [yarotsky_square(depth) for depth in depths]
    neurons = [network.neurons for network in networks]
    theory = [2.0 ** (-2 * depth - 2) for depth in depths]
    errors, needed = map(np.array, zip(*map(_measure, networks, depths), strict=True))
    gap, ahead = np.abs(errors / theory - 1).max(), np.array(depths)[neurons < needed]
    lab.test(
        "Yarotsky's ReLU network for x² on [0, 1] has max error 2^(−2m−2) at m layers.",
        f"From 1 to {count(most_depth, 'layer')}, the measured error's relative difference from "
        f"that is at most {number(gap, 1)}.",
        gap < _EXACT,
    )
    lab.test(
        "It beats every network of one ReLU layer that has as many neurons, if deep enough.",
        f"Its {neurons[-1]} neurons reach {number(errors[-1])}, for which one layer needs at "
        f"least {needed[-1]:,}."
        + (f" Depth is ahead from {count(ahead[0], 'layer')} on." if len(ahead) else ""),
        most_depth in ahead,
    )
    columns = {"Layers": depths, "Neurons": neurons, "Max error": errors, "2^(−2m−2)": theory}
    caption = "x² on [0, 1]: the deep construction against the shallow lower bound."
    lab.table("yarotsky", caption, columns | {"One layer needs at least": needed})

    x = np.linspace(0, 1, 513)
    residuals = [
        Line(count(depth, "layer"), x, network(x) - x**2, shade)
        for depth, network, shade in zip(depths, networks, shades(3), strict=False)
    ]
    sizes = [
        Line("Yarotsky's network", neurons, errors, MARKED),
        Line("lower bound for one layer", needed, errors, MARKED),
    ]
    frames = [
        Chart("Each layer quarters the error", residuals, "x", "network − x²"),
        Chart("Deep against shallow", sizes, "Neurons", "Max error", "xy"),
    ]
    lab.chart("deep_against_shallow", "Yarotsky's squaring network.", frames)


def _measure(network: Network, depth: int) -> tuple[float, int]:
    """Its max error, and the neurons that one layer needs for as much."""
    x = np.linspace(0, 1, _SAMPLES_A_PIECE * 2**depth + 1)
    error = float(np.abs(network(x) - x**2).max())
    return error, fewest_relu_neurons(x, x**2, error)
