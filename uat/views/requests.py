"""What each sweep was asked for. These are no settings of a curve, which may span sweeps."""

from collections.abc import Iterable
from itertools import groupby

import pandas as pd

from uat.analysis.tables import Table
from uat.analysis.wording import number
from uat.models.activations import display_name
from uat.results.results import Results
from uat.results.store import stored_jobs


def requests_table(results: Results) -> Table:
    names = [folder.name for folder in results.folders]
    rows = [
        {
            "sweep": folder.name if names.count(folder.name) == 1 else str(folder),
            "activation": ", ".join(map(display_name, grid.activations)),
            "sizes": f"{job.settings['axis']}={_runs(grid.budgets)}",
            "seeds": _runs(grid.seeds),
            "tolerance": grid.tolerance and number(grid.tolerance, 12),
        }
        for folder in results.folders
        for job in stored_jobs(folder)
        for grid in job.grids()
    ]
    table = pd.DataFrame(rows).drop_duplicates().dropna(axis=1, how="all")
    return Table("requests", "The sizes and seeds that were asked for.", table)


def unequal_requests(results: Results) -> list[str]:
    """A remark, if there are several sweeps and one had more chances than another."""
    if len(results.folders) < 2 or (table := requests_table(results).numbers).empty:
        return []
    asked = table.groupby("sweep", sort=False)[["sizes", "seeds"]].agg(_listed)
    return [
        f"The sweeps differ in their {key}: "
        + "; ".join(f"{sweep} has {text}" for sweep, text in values.items())
        + "."
        for key, values in asked.items()
        if values.nunique() > 1
    ]


def _listed(texts: Iterable[str]) -> str:
    return " and ".join(sorted(set(texts)))


def _runs(values: Iterable[int]) -> str:
    """Such as 1..5, 8."""
    groups = groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0])
    runs = ([value for _, value in group] for _, group in groups)
    return ", ".join(f"{run[0]}..{run[-1]}" if run[1:] else str(run[0]) for run in runs)
