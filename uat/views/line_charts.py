"""The names under which the studies import charts."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

from uat.analysis.charts import Chart, Line  # noqa: F401
from uat.views.charts import *  # noqa: F403
from uat.views.charts import chart_plot

line_chart = partial(chart_plot, shows_rows=False)


class Frame(Chart):
    def _replace(self, **changes: Any) -> Self:
        return replace(self, **changes)
