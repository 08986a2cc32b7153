"""What a reader should know before trusting a sweep's curves."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from uat.analysis.panels import Panel
from uat.analysis.wording import count, layers_text
from uat.models.activations import evaluate
from uat.results.results import Curve, Results

_MOST_REMARKS = 12  # more would push the answer off the screen
_MOST_NAMED = 5  # curves in one remark, so that it stays a line or two
_PROBES = np.sinh(np.linspace(-6, 6, 2001))  # dense near 0, and out to where activations level off
_NEARLY_REACHED = 0.01  # in scaled units: a sigmoid only approaches its ends


def remarks_on(results: Results, panels: list[Panel]) -> list[str]:
    remarks = list(dict.fromkeys(_remarks(results, panels)))
    if len(remarks) > _MOST_REMARKS:
        remarks[_MOST_REMARKS:] = [f"And {count(len(remarks) - _MOST_REMARKS, 'more remark')}."]
    return remarks


def _remarks(results: Results, panels: list[Panel]) -> Iterator[str]:
    if results.pending:
        yield (
            f"Not trained yet: {count(results.pending, 'network')}. "
            "Run the same command with this folder as out= to finish."
        )
    if failures := _failures(panels):
        yield failures
    for panel in panels:
        about = panel.curves[0].job.description
        yield from about["notes"]
        for name, curve in panel.labelled():
            yield from _from_earlier_releases(name, curve)
            yield from _out_of_range(name, curve)
        if panel.curves[0].settings.get("dataset.noise"):
            yield "The samples are noisy, and these errors are against the noise-free target."
    yield from _crowding([curve for panel in panels for curve in panel.curves])


def _crowding(curves: list[Curve]) -> Iterator[str]:
    """Of the smallest network with more parameters than its problem has values to fit."""
    firsts = []
    for curve in curves:
        about, rows = curve.job.description, curve.table
        rows = rows[rows["parameters"] > about["training_points"] * len(about["output_names"])]
        firsts += [(rows.iloc[0], about)] if len(rows) else []
    if firsts:
        row, about = min(firsts, key=lambda first: first[0]["width"])
        points = count(about["training_points"], "training point")
        remedy = "Raise dataset.points." if about["domain"] else "More rows would help."
        yield (
            f"From {layers_text(row['hidden'])}, parameters outnumber the {points}, "
            f"so the error may reflect the data, not the size. {remedy}"
        )


def _from_earlier_releases(name: str, curve: Curve) -> Iterator[str]:
    if len(releases := sorted(curve.table["release"].unique())) > 1:
        yield (
            f"Releases {' and '.join(releases)} trained the networks of {name}: "
            "the column release says which."
        )
    if not curve.is_searched:
        yield (
            "Where max_error_at is empty, an earlier release took max_error at samples alone. "
            "Such rows answer no tolerance."
        )


def _out_of_range(name: str, curve: Curve) -> Iterator[str]:
    if (output := curve.settings["output_activation"]) == "linear":
        return
    targets = curve.job.scalings[1].apply(curve.problem.train.y)
    # Rows of two, so that softmax reaches its ends too.
    reach = evaluate(output, _PROBES[:, None] * [1, -1])
    if max(reach.min() - targets.min(), targets.max() - reach.max()) > _NEARLY_REACHED:
        yield (
            f"For {name}, some training samples lie outside the range of output_activation="
            f"{output}, so no width passes through those. Use scale_y=minmax or a linear output."
        )


def _failures(panels: list[Panel]) -> str:
    failed: Counter[str] = Counter()
    for panel in panels:
        for name, curve in panel.labelled():
            if diverged := (curve.table["status"] == "diverged").sum():
                failed[name] += diverged
    if not failed:
        return ""
    where = [f"{name}: {n:,}" for name, n in failed.most_common(_MOST_NAMED)]
    where += ["…"] * (len(failed) > _MOST_NAMED)
    return f"{count(failed.total(), 'network')} diverged ({'; '.join(where)})."
