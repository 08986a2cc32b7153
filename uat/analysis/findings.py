"""A statement, with what was measured and a verdict."""

from dataclasses import dataclass
from pathlib import Path

from uat.results.files import read_json

HOLDS, FAILS = "holds", "fails"


@dataclass(frozen=True)
class Finding:
    """A study's `verdict` is "holds", "fails", or a few words for anything between. A sweep's is
    that on a tolerance, or empty."""

    claim: str
    measured: str = ""
    verdict: str = ""

    @classmethod
    def test(cls, claim: str, measured: str, holds: bool) -> "Finding":
        return cls(claim, measured, HOLDS if holds else FAILS)


def stored_findings(folder: Path) -> list[Finding]:
    """Those of a study. A plain sweep has none."""
    path = folder / "findings.json"
    return [Finding(**finding) for finding in read_json(path)] if path.exists() else []
