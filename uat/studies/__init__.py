"""One small module per study. Its settings, and their defaults, are in conf/study/NAME.yaml."""

from collections.abc import Mapping
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uat.engine.placement import DEFAULT_DEVICE
from uat.studies.config import study_config

if TYPE_CHECKING:
    from uat.results.results import Results


def run_study(
    name: str, config: Mapping[str, Any], out: str | Path | None, device: str = DEFAULT_DEVICE
) -> "Results":
    """Train into `out`, and write report.html, findings.json and figures/ there.

    `config` need hold only what differs from the study's defaults.
    """
    settings = study_config(name, config)
    # Imported here, so that listing the studies need not wait for pandas.
    from uat.results import store
    from uat.results.files import write_json, write_text
    from uat.results.stale import remove_views
    from uat.studies.lab import Lab, settings_table
    from uat.views.figures import save
    from uat.views.html.report import render_report
    from uat.views.tables import save_table

    lab = Lab(store.prepare(out), device)
    import_module(f"uat.studies.{name}").run(lab, settings)
    lab.tables.append(settings_table(name, settings))
    remove_views(lab.folder)
    for plot in lab.figures:
        save(plot, lab.folder / "figures")
    for table in lab.tables:
        save_table(table, lab.folder / "figures")
    write_json(lab.folder / "findings.json", list(map(asdict, lab.findings)))
    report = render_report(
        lab.results,
        title=settings["summary"],
        findings=lab.findings,
        figures=lab.figures,
        tables=lab.tables,
    )
    write_text(lab.folder / "report.html", report)
    return lab.results
