"""What is worth adding to an answer. Each note is left out unless it says something."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import compress

from uat.analysis.answers import Answer, neurons_needed, relu_layers
from uat.analysis.panels import Panel
from uat.analysis.wording import count, error_name, error_number, number
from uat.results.answers import has_relu_bound, verdict_on
from uat.results.summaries import lowest, rate_of, suitable_tolerances
from uat.theory.baselines import Baseline, ladders


def notes_on(panel: Panel, answers: list[Answer], on_costs: list[str]) -> list[str]:
    if panel.asked_tolerances:
        return [*_met_by_constants(panel), *(on_costs or _cheaper_fit(panel, answers))]
    return [*_rate(panel), *_relu_bracket(panel), *_cheaper_fit(panel, answers)]


def _met_by_constants(panel: Panel) -> Iterator[str]:
    """One tolerance for outputs of unlike sizes asks nothing of the small ones."""
    problem = panel.problem
    errors = problem.measure.of_best_constant(problem.probes.y)
    is_met = errors <= panel.asked_tolerances[0]
    if problem.outputs > 1 and is_met.any():
        names = " and ".join(compress(problem.output_names, is_met))
        yield (
            f"A constant would meet this tolerance for {names}, so it does not test that output. "
            "Give each output a tolerance that suits it, as in 'tolerance=[0.5,1e-6]'."
        )


def _rate(panel: Panel) -> Iterator[str]:
    if not panel.leader:
        return
    name = panel.leader[0]
    rate = rate_of(panel.curves[panel.labels.index(name)], panel.metric, panel.unit)
    if rate and rate.is_settled:
        law = f"as 1/n^{rate.order:.1f}"
        if rate.factor:
            law = f"by a factor of {number(rate.factor)} for each {panel.unit.removesuffix('s')}"
        whose = f" of {name}" if len(panel.curves) > 1 else ""
        yield f"From {rate.first} to {rate.last} {panel.unit} the error{whose} falls {law}."


def _relu_bracket(panel: Panel) -> Iterator[str]:
    """For the best curve of ReLUs. The bound is on the max error, so its table has a row for it."""
    curves = [it for it in panel.curves if panel.metric != "max_error" and has_relu_bound(it)]
    lows = [(low.score, i) for i, c in enumerate(curves) if (low := lowest(c, "max_error"))]
    if not lows:
        return
    curve = curves[min(lows)[1]]
    for tolerance in suitable_tolerances([curve], "max_error")[::-1]:
        best = verdict_on(curve, tolerance).choice
        if best and (needed := neurons_needed(curve, tolerance)):
            yield (
                f"For {error_name(curve.settings, 'max_error')} {number(tolerance)}, "
                f"{relu_layers(curve)} needs at least {needed:,} neurons (proved), and "
                f"{best.neurons:,} suffice (by a search for the worst point)."
            )
            return


def _cheaper_fit(panel: Panel, answers: list[Answer]) -> Iterator[str]:
    """The smallest classical fit that does what the answer's network does, if it is no larger."""
    if not (panel.leader and panel.has_baselines):
        return
    network = panel.leader[2]
    if asked := panel.asked_tolerances:
        met = [it.choice for it in answers if it.choice and it.choice.error <= asked[0]]
        network = min(met, key=lambda it: it.parameters, default=network)
        goals = (asked[0], asked[0])
    else:
        network = answers[0].choice or network
        goals = network.score, network.test_error
    chosen, tested = (max(goal, panel.problem.rounding_floor()) for goal in goals)
    fits = [fit for ladder in classical_fits(panel, network.parameters) for fit in ladder]
    for fit in sorted(fits, key=lambda fit: fit.parameters):
        if fit.validation[panel.metric == "max_error"] > chosen:
            continue
        if (error := panel.errors(fit.errors)[1]) <= tested:
            is_linear = fit.parameters == (fit.inputs + 1) * panel.problem.outputs
            yield (
                f"A {'linear fit' if is_linear else fit.name} is "
                f"{'cheaper' if fit.parameters < network.parameters else 'as cheap'}: "
                f"{panel.measured_name} {error_number(error)} with "
                f"{count(fit.parameters, 'parameter')}, "
                f"against {error_number(network.test_error)} with {network.parameters:,}."
            )
            return


@lru_cache(maxsize=1)  # a note and a table share them
def classical_fits(panel: Panel, most_parameters: int) -> list[list[Baseline]]:
    return list(ladders(panel.problem, most_parameters, panel.objective).values())
