"""The saved view of a group: W&B's own panels have linear axes, which hide most of a curve."""

from contextlib import suppress
from typing import Any

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from uat.jobs.job import fingerprint
from uat.tracking.messages import ERRORS, REPORT, SIZES, SWEEP, TABLE, TRAINING_STEP

_MOST_CURVES = 100  # in a panel; W&B shows 10 unless told


def save_dashboard(entity: str, project: str, group: str, figures: list[str]) -> str:
    """Returns its address. One that exists is kept, with whatever the user has changed in it."""
    view = workspaces.Workspace(
        entity=entity,
        project=project,
        name=f"uat {group}",
        sections=_sections(figures),
        settings=workspaces.WorkspaceSettings(x_axis="width", max_runs=_MOST_CURVES),
        runset_settings=workspaces.RunsetSettings(filters=[workspaces.Metric("Group") == group]),
    )
    view._internal_name = f"nw-{fingerprint(group)[:11]}-v"  # or each save makes another view
    with suppress(ValueError):  # not found
        return workspaces.Workspace.from_url(view.url).url
    return view.save().url


def _sections(figures: list[str]) -> list[workspaces.Section]:
    sections: dict[str, list[Any]] = {
        f"Error against {size}": [
            _log_plot(f"{prefix}{error}", size, y=[f"{prefix}{error}"], log_x=True)
            for prefix in ("", "median/")
            for error in ERRORS
        ]
        for size in SIZES
    }
    sections["Training"] = [
        _log_plot(error, TRAINING_STEP, metric_regex=f"^training/{error}_")
        for error in ("train_rmse", "val_rmse")
    ]
    sections["Results"] = [
        panels.WeavePanelSummaryTable(table_name=TABLE),
        panels.MediaBrowser(title="Figures", media_keys=[SWEEP + name for name in figures]),
        panels.MediaBrowser(title="Report", media_keys=[REPORT]),
    ]
    return [workspaces.Section(name, plots, is_open=True) for name, plots in sections.items()]


def _log_plot(title: str, x: str, **options: Any) -> panels.LinePlot:
    return panels.LinePlot(
        title=title,
        x=x,
        log_y=True,
        smoothing_type="none",
        max_runs_to_show=_MOST_CURVES,
        **options,
    )
