"""A fitted convergence rate, judged against the one that theory gives."""

from uat.analysis.findings import Finding
from uat.analysis.wording import superscript
from uat.results.rates import FEWEST_POINTS, Rate
from uat.studies.lab import Lab

# An order is a limit, and these networks are small: n neurons make n + 1 pieces, for one thing.
MARGIN = 0.15


def law(rate: Rate) -> str:
    return f"1/n^{rate.order:.2f} (95% interval {rate.low:.2f} to {rate.high:.2f})"


def unmeasured(claim: str) -> Finding:
    measured = f"Fewer than {FEWEST_POINTS} sizes lie between the slow start and the floor."
    return Finding(claim, measured, "not measured")


def judge_order(lab: Lab, subject: str, order: int, rate: Rate | None) -> None:
    claim = f"{subject} falls as 1/n{superscript(str(order)) if order > 1 else ''}."
    if rate is None:
        lab.findings.append(unmeasured(claim))
        return
    measured = (
        f"From {rate.first:,} to {rate.last:,} neurons it falls as {law(rate)}. "
        f"An order within {MARGIN:.0%} counts as agreeing."
    )
    lab.test(claim, measured, abs(rate.order - order) <= MARGIN * order)
