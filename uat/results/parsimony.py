"""The smallest network that cross-validation cannot tell from the best."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uat.models.errors import standard_error
from uat.results.store import StoredJob


class Parsimony(NamedTuple):
    """Two rows of a curve's table."""

    small: Any
    best: Any
    margin: float  # the standard error of the difference between their validation RMSEs


def parsimony_of(rows: pd.DataFrame, floor: float) -> Parsimony | None:
    """Among cross-validated networks, with the `batch` and `position` of each. Below the `floor`,
    rounding decides.

    All sizes are validated on the same rows, so the luck of the rows cancels in a difference.
    """
    ranked = rows.dropna(subset="val_rmse_se").sort_values(["budget", "val_rmse", "seed"])
    if ranked.empty:
        return None
    best = ranked.loc[ranked["val_rmse"].idxmin()]
    least = _row_errors(best)
    sizes = (row for _, row in ranked.drop_duplicates("budget").iterrows())
    tried = (Parsimony(row, best, standard_error(_row_errors(row), least)) for row in sizes)
    return next(it for it in tried if it.small.val_rmse <= max(best.val_rmse + it.margin, floor))


def _row_errors(row: Any) -> np.ndarray:
    return StoredJob(row["batch"].parents[1]).trained(row["batch"], row["position"]).row_errors
