"""A ranking in words, and as a table."""

import pandas as pd

from uat.analysis.findings import Finding
from uat.analysis.panels import label_of
from uat.analysis.tables import Table
from uat.analysis.wording import count
from uat.results.curves import Curve, distinct, settings_of
from uat.results.ranking import Ranking
from uat.results.results import Results

_MOST_NAMED = 4  # of the kinds that tie for the lead


def leading_ranking(results: Results) -> Ranking | None:
    """That of a sweep over several targets and several kinds."""
    ranking = results.ranked
    problems = {tuple(settings_of(it[0].settings, True).items()) for it in ranking.entries}
    return ranking if len(problems) > 1 and len(ranking.kinds) > 1 else None


def kind_names(ranking: Ranking) -> list[str]:
    """By their numbers."""
    pairs = list(zip(ranking.entries[0], ranking.kinds, strict=True))
    names = [getattr(it, "name", "") or label_of(it.settings, [*kind][1:]) for it, kind in pairs]
    return distinct(names, [it.id if isinstance(it, Curve) else "impossible" for it, _ in pairs])


def ranking_finding(ranking: Ranking) -> Finding:
    table, names = ranking.table, kind_names(ranking)
    first = [names[kind] for kind in table.index[table["rank"] == 1]]
    lead = f"{first[0]} ranks first"
    if len(first) > 1:
        listed = "; ".join(first[:_MOST_NAMED] + ["…"] * (len(first) > _MOST_NAMED))
        lead = f"{len(first)} of {len(table)} tie for first place ({listed})"
    targets = count(len(ranking.entries), "target")
    claim = f"On {targets}, {lead} by the fewest {ranking.unit} for a given error."
    if table["score_se"].notna().any():
        measured = "Scores that differ by no more than the luck of the seeds share a rank."
    elif any(getattr(it, "tolerances", ()) for it in ranking.entries[0]):
        measured = "Each size is the best seed's, so a small lead may be luck."
    else:
        measured = "With one seed, a small lead may be luck. Add seed=0..4 to see the spread."
    if ranking.left_out:
        measured += (
            f" Left out: {count(ranking.left_out, 'curve')}. A target counts once all of these "
            "have finished on it, and one of them meets an error."
        )
    return Finding(claim, measured)


def ranking_table(ranking: Ranking) -> Table:
    table, names = ranking.table, kind_names(ranking)
    two, share = "{:.2f}".format, "{:.0%}".format
    is_tied = table["rank"].duplicated(keep=False)
    columns = {
        "rank": table["rank"].astype(str) + is_tied.map({True: "=", False: ""}),
        "curve": table.index.map(names.__getitem__),
        "score": table["score"].map(two),
        "over seeds": table["worst_seed"].map(two) + " to " + table["best_seed"].map(two),
        "size ratio": table["size_ratio"].map(two, na_action="ignore"),
        "smallest": table["smallest"].map(share),
        "missed": table["missed"].map(share),
    }
    if table["score_se"].isna().all():
        del columns["over seeds"]
    caption = (
        f"A case is a target and an error to meet. Score: the fewest {ranking.unit} that any curve "
        "took, over those that this one took, averaged over the cases with a miss as 0. "
        "Size ratio: how many times larger it is, where it does not miss (geometric mean). "
        "Smallest, missed: shares of the cases."
    ) + " =: a tie." * bool(is_tied.any())
    return Table("ranking_table", caption, pd.DataFrame(columns))
