"""One small module per study. A study of your own is such a module, anywhere."""

from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from uat.engine.placement import DEFAULT_DEVICE, Placement
from uat.studies.study import Study

if TYPE_CHECKING:
    from uat.api import Results


def run_study(
    study: str | Path | ModuleType,
    config: Mapping[str, Any],
    out: str | Path | None,
    device: str = DEFAULT_DEVICE,
    lanes: int | str = Placement.lanes,
) -> "Results":
    """Train into `out`, and write report.html, findings.json and figures/ there.

    Args:
        study: A bundled study's name, the path of a study's file, or its module.
        config: The settings that differ from the study's defaults.
        out: The folder, which an earlier run may have begun. None makes a new one in outputs/.
        device: As for `uat.sweep`.
        lanes: As for `uat.sweep`.

    Returns:
        The folder's results, with the `findings`.
    """
    found = Study.find(study)
    settings = found.configure(config)
    from uat.studies.lab import run_in  # so that listing the studies need not wait for pandas

    return run_in(out, found, settings, Placement(device, lanes))
