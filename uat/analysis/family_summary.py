"""A family's answers and its table."""

from collections.abc import Iterator

import pandas as pd

from uat.analysis.answers import Answer
from uat.analysis.families import Family
from uat.analysis.findings import Finding
from uat.analysis.summary_tables import sufficing
from uat.analysis.tables import Table
from uat.analysis.wording import number, size_text
from uat.problems.problem import even_picks

_MOST_VALUES = 16  # columns of small numbers that fit across a terminal


def family_answers(family: Family) -> Iterator[Answer]:
    """For each curve, at the tolerances that were asked for or else the tightest that all meet."""
    panel, sizes = family.overlay, family.sizes
    asked = panel.asked_tolerances
    reached = sizes.dropna(subset=panel.unit).groupby("tolerance")[family.key].nunique()
    common = min(reached.index[reached == len(family.members)], default=family.tolerances[0])
    sizes = sizes[sizes["tolerance"].isin(asked or [common])]
    for (tolerance, name), rows in sizes.groupby(["tolerance", "label"], sort=False):
        goal = f"{panel.measured_name} {number(tolerance, 12)}"
        met = rows.dropna(subset=panel.unit)
        if met.empty:
            claim = f"No size that was tried meets {goal} ({name})."
            yield Answer(Finding(claim, "", "not reached" if asked else ""))
            continue
        ends = met.iloc[even_picks(len(met), 2)]
        sizes_at = " and ".join(
            f"{size_text(size, panel.unit)} at {family.where(value)}"
            for size, value in zip(ends[panel.unit], ends[family.key], strict=True)
        )
        counts = rows["verdict"].str.replace("_", " ").value_counts()
        verdicts = ", ".join(f"{n} {it}" if len(counts) > 1 else it for it, n in counts.items())
        verb = "suffices" if ends[panel.unit].tolist() == [1] else "suffice"
        claim = f"For {goal}, {sizes_at} {verb} ({name})."
        yield Answer(Finding(claim, "", verdicts if asked else ""))


def family_table(family: Family) -> Table:
    """A column for each value, and a row for each curve and tolerance."""
    panel, everything = family.overlay, list(family.members)
    values = [everything[i] for i in even_picks(len(everything), _MOST_VALUES)]
    rows = []
    for name, own in family.sizes.groupby("label", sort=False):
        for tolerance, part in own.groupby("tolerance", sort=False):
            part = part.set_index(family.key)
            sizes = part[panel.unit].astype("string").fillna("–").reindex(values, fill_value="")
            rows.append([name, number(tolerance, 12), *sizes])
            needs = ("≥" + part["needs"].astype("string")).reindex(values).fillna("")
            rows += [[f"{name} needs", number(tolerance, 12), *needs]] * any(needs)
    caption = f"{sufficing(panel)} A column for each {family.key}."
    if any("–" in row for row in rows):
        caption += " –: not reached."
    if len(values) < len(everything):
        caption += f" Showing {len(values)} of {len(everything)}; family.csv holds all."
    header = ["curve", panel.error_name, *(number(value, 12) for value in values)]
    return Table("neurons_to_tolerance", caption, pd.DataFrame(rows, columns=header))
