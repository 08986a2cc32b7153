"""Which activation matches a polynomial on the Boston housing data, and is degree 2 the best?

Expected: on all rows the line's MSE is 38.4830 and the quadratic's 30.3305; degrees 3 and 4 beat
degree 2 on about 85% of the splits.
"""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from uat.analysis.charts import Chart, Line
from uat.analysis.samples import line_points
from uat.analysis.wording import count, number
from uat.core.checks import whole
from uat.models.activations import KERAS
from uat.problems.problem import Problem, Samples
from uat.results.curves import Curve
from uat.studies.lab import Lab, mse
from uat.studies.regression import AS_RMSE, ASSUMED_SPLIT, KERAS_RECIPE, Dataset, Stopped, split
from uat.studies.study import check_axes
from uat.theory.baselines import chebyshev
from uat.views.charts import DOTS, REFERENCE, chart_plot, colour, level
from uat.views.figures import Plot
from uat.views.fit_figures import fits_by_activation

_DEGREES = (1, 2, 3, 4)
_CLAIMED_BEST, _CLAIMED_SHARE = "exponential", 0.982
_MOST_SPLITS = 10_000


@dataclass
class Config:
    dataset: Dataset = field(default_factory=lambda: Dataset(None, "LSTAT", "MEDV"))  # Boston
    polynomial_splits: int = 500
    network_splits: int = 10
    activation: Any = None  # all twelve of Keras
    stopped: Stopped = field(default_factory=Stopped)  # as in the same tutorial's linear regression

    def __post_init__(self) -> None:
        split("boston", self.dataset)
        check_axes(activation=self.activation or KERAS)
        for key in ("polynomial_splits", "network_splits"):
            whole(key, getattr(self, key), 1, _MOST_SPLITS)


SOURCE = '"Universal Approximation Theorem: Proof with Code", AI in Plain English'
ASSUMED = (*ASSUMED_SPLIT, "polynomial_splits", "network_splits", "stopped")


def run(lab: Lab, config: Config) -> None:
    tutorial = split("boston", config.dataset, leaks=True)

    def splits(how_many: int, **changes: Any) -> list[Problem]:
        seeds = (tutorial.settings["dataset.seed"] + n for n in range(how_many))
        return [split("boston", config.dataset, seed=seed, **changes) for seed in seeds]

    validated = splits(config.network_splits)
    leaky = _degrees(lab, tutorial, splits(config.polynomial_splits, val_fraction=0))
    recipe = KERAS_RECIPE | asdict(config.stopped)
    recipe |= {"activation": config.activation or KERAS, "label": "{activation}"}
    _tutorials_networks(lab, lab.curves(tutorial, **recipe), leaky[2])
    _networks(lab, [lab.curves(problem, **recipe) for problem in validated])


def _test_mse(problem: Problem, degree: int) -> float:
    return chebyshev(problem, degree).errors.test_rmse ** 2


def _degrees(lab: Lab, tutorial: Problem, splits: list[Problem]) -> pd.Series:
    """Returns, by degree, the test MSE that the tutorial's recipe gives."""
    rows = Samples(*map(np.concatenate, zip(tutorial.train, tutorial.test, strict=True)))
    everything = replace(tutorial, train=rows)
    fits = {degree: chebyshev(everything, degree) for degree in _DEGREES}
    full = pd.Series({degree: fit.errors.train_rmse**2 for degree, fit in fits.items()})
    leaky = pd.Series({degree: fit.errors.test_rmse**2 for degree, fit in fits.items()})
    errors = pd.DataFrame([{degree: _test_mse(p, degree) for degree in _DEGREES} for p in splits])
    wins = errors.lt(errors[2], axis=0).mean()
    of_splits = f"of {count(len(splits), 'split')}"
    both_worse = errors[[3, 4]].min(axis=1) > errors[2]
    lab.test(
        "A quadratic fits better than a line.",
        f"On all {len(everything.train.x):,} rows the line's MSE is {full[1]:.4f} and the "
        f"quadratic's {full[2]:.4f}. On test rows the quadratic wins {1 - wins[1]:.1%} "
        f"{of_splits}.",
        wins[1] < 0.5,
    )
    lab.test(
        "Degrees 3 and 4 are worse than degree 2.",
        f"Degree 3 beats degree 2 on {wins[3]:.0%} {of_splits}, and degree 4 on {wins[4]:.0%}. "
        f"Both are worse on {both_worse.mean():.0%}, so a single split can mislead.",
        both_worse.mean() > 0.5,
    )
    columns = {
        "All rows": full,
        "Tutorial": leaky,
        "Same split, no leak": errors.iloc[0],
        "Mean over splits": errors.mean(),
        "Beats degree 2": wins,
    }
    caption = (
        "The polynomials' MSE on all rows, and then on test rows. The tutorial fits them to the "
        "test rows too, and looks at one split. The last column is a share of the splits."
    )
    lab.table("degrees", caption, pd.DataFrame(columns).rename_axis("Degree").reset_index())

    x, names = line_points(everything, 200), (*tutorial.input_names, *tutorial.output_names)
    curves = [Line(f"degree {degree}", x, fit(x)) for degree, fit in fits.items()]
    shares = np.linspace(0, 100, len(splits))
    gaps = [Line(f"degree {d}", np.sort(errors[d] - errors[2]), shares) for d in _DEGREES if d != 2]
    axes = "Test MSE less degree 2's", "Splits below this (%)"
    charts = [
        Chart("Fitted to all rows", [Line("rows", *rows, DOTS), *curves], *names[:2]),
        Chart(f"Over {count(len(splits), 'split')}", gaps, *axes),
    ]
    caption = "The polynomials, and how each compares with the quadratic: left of 0 it is better."
    lab.chart("polynomials", caption, charts)
    return leaky


def _tutorials_networks(lab: Lab, curves: dict[str, Curve], quadratic: float) -> None:
    errors = pd.Series({name: mse(curve, "test").item() for name, curve in curves.items()})
    lab.test(
        f"{_CLAIMED_BEST.capitalize()} is the best activation. The tutorial's recipe: one split, "
        "stopped and chosen on its test rows.",
        f"The lowest test MSEs: {_podium(errors)}. The quadratic, fitted to the test rows too, has "
        f"{number(quadratic, 4)}.",
        errors.idxmin() == _CLAIMED_BEST,
    )


def _networks(lab: Lab, splits: list[dict[str, Curve]]) -> None:
    val, test = (
        pd.DataFrame([{name: mse(c, part).item() for name, c in it.items()} for it in splits])
        for part in ("val", "test")
    )
    problems = [next(iter(curves.values())).problem for curves in splits]
    polynomials = pd.DataFrame(
        [{f"degree {d}": _test_mse(p, d) for d in _DEGREES} for p in problems]
    )
    chosen = val.idxmin(axis=1).value_counts()
    shares = test.rdiv(polynomials["degree 2"], axis=0).median()
    wins = test.idxmin(axis=1) == _CLAIMED_BEST
    lab.tally(
        f"{_CLAIMED_BEST.capitalize()} is the best activation. Corrected: many splits, stopped on "
        "validation rows.",
        f"It has the lowest test MSE on {wins.sum()} of {count(len(splits), 'split')}. The lowest "
        "medians over them: "
        f"{_podium(test.median())}. Validation rows would choose "
        f"{', '.join(f'{name} on {n}' for name, n in chosen.items())}.",
        wins.tolist(),
        "split",
    )
    if _CLAIMED_BEST in shares:
        lab.test(
            f"{_CLAIMED_BEST.capitalize()} comes close to the quadratic, whose MSE is at least "
            f"{_CLAIMED_SHARE:.1%} of the network's.",
            f"On the median split the quadratic's test MSE is {shares[_CLAIMED_BEST]:.1%} of the "
            "network's, both fitted to the training rows. The network's width and its stopping "
            "rule are assumed.",
            shares[_CLAIMED_BEST] >= _CLAIMED_SHARE,
        )
    columns = {
        "Median test MSE": test.median(),
        "Quadratic's MSE over it": shares,
        "Splits that choose it": chosen.reindex(test.columns, fill_value=0),
    }
    rows = pd.DataFrame(columns).sort_values("Median test MSE").rename_axis("Activation")
    lab.table("activations", f"Networks over {count(len(splits), 'split')}.", rows.reset_index())
    fits = fits_by_activation(lab.results, [c for c in splits[0].values() if len(c.best)])
    caption = f"{fits.caption} The first split, by the corrected recipe. {AS_RMSE}"
    lab.figures += [_ranking(test, polynomials), replace(fits, caption=caption)]


def _podium(errors: pd.Series) -> str:
    return ", ".join(f"{name} {number(error, 4)}" for name, error in errors.nsmallest(3).items())


def _ranking(networks: pd.DataFrame, polynomials: pd.DataFrame) -> Plot:
    errors = pd.concat([networks, polynomials], axis=1)
    ratios = errors.div(polynomials["degree 2"], axis=0)
    ratios = ratios[ratios.median().sort_values().index]
    lines = [Line("_quadratic", [], [1], REFERENCE | {"kind": "rule"})]
    for place, (name, values) in enumerate(ratios.items()):
        kind, style = (
            "polynomial" if name in polynomials else "network",
            colour(name in polynomials),
        )
        dots = style | {"kind": "dots", "alpha": 0.35, "markersize": 4}
        lines.append(Line("_splits", np.full(len(values), place), values, dots))
        lines.append(
            level(kind, [place - 0.3, place + 0.3], values.median(), style | {"linewidth": 2})
        )
    chart = Chart("", lines, "", "Test MSE over the quadratic's", "y", x_labels=list(ratios))
    caption = "Networks and polynomials: a dot for each split, and the median."
    numbers = errors.rename_axis("split").reset_index()
    return chart_plot("ranking", caption, [chart], shows_rows=False, numbers=numbers, size=(7.5, 4))
