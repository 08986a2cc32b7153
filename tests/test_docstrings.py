"""What the manual shows can be looked up with help()."""

import inspect
import pkgutil
import re
from dataclasses import fields

import pytest

import uat
from uat.core.presets import presets
from uat.jobs.recipe import RECIPE_KEYS
from uat.models.catalogue import model_options
from uat.problems.build import PROBLEM_OPTIONS
from uat.solvers.settings import OPTIMIZERS

SHOWN = {
    "uat": "sweep load polish prove Network Network.export Network.to_flax Network.predict "
    "Network.from_onnx Results.network Results.curve Results.history studies.run_study",
    "uat.analysis.charts": "Chart Line",
    "uat.models.datasheet": "Datasheet",
    "uat.problems.build": "problem_from_python",
    "uat.results.summaries": "bands neurons_to_tolerance rate_of success_shares",
    "uat.theory.baselines": "line least_squares chebyshev spline ladders",
    "uat.theory.constructions": "step one_bin histogram tower towers relu_interpolation compose "
    "yarotsky_square",
    "uat.theory.continuity": "bins_for_tolerance",
    "uat.theory.lower_bound": "fewest_relu_neurons",
    "uat.views.error_figures": "error_vs_neurons error_vs_parameters",
    "uat.views.family_figure": "family_figure families_of",
    "uat.views.figures": "save Plot",
    "uat.views.fit_figures": "fits_by_width fits_by_activation residuals neuron_contributions "
    "surfaces",
    "uat.views.sweep_figures": "heat_map training_curves chance_of_success",
    "uat.views.ranking_figure": "ranking_figure",
    "uat.results.ranking": "rank Ranking",
}


def listed(thing):
    return set(re.findall(r"^ +\*{0,2}(\w+):", inspect.getdoc(thing) or "", re.MULTILINE))


@pytest.mark.parametrize("path", [f"{m}:{name}" for m in SHOWN for name in SHOWN[m].split()])
def test_a_docstring_lists_the_arguments(path):
    thing = pkgutil.resolve_name(path)
    assert set(inspect.signature(thing).parameters) - {"self"} <= listed(thing)


def test_the_help_of_sweep_lists_every_option_and_no_other():
    options = {*PROBLEM_OPTIONS, *RECIPE_KEYS, *inspect.signature(uat.sweep).parameters}
    options |= {key.name for kind in OPTIMIZERS.values() for key in fields(kind)}
    options |= {key for model in presets("model") for key in model_options(model)}
    assert listed(uat.sweep) == options
