"""The note that says what dependence was found, and how to declare or overrule it."""

from collections.abc import Iterator, Mapping

import pandas as pd

from simstudy.core.data import FEWEST_CLUSTERS
from simstudy.core.formula import as_term
from simstudy.core.wording import listed
from simstudy.learners.dependence import ROW_ORDER, Found

OVERRULE = '--dependence declared (dependence="declared")'


def found_note(
    found: Found, columns: Mapping[str, pd.Series], outcome: str, signals: list[str]
) -> str:
    alike, terms = zip(*_likenesses(found, columns), strict=True)
    sharing = listed([signals[j] for j in found.signals], 4)
    rows = f"Rows that {' or '.join(alike)} are alike in {outcome}"
    what = f"{rows} and in {sharing}, which is allowed for"
    if found.balanced:
        what = f"{rows} and balanced in {sharing}, which is allowed for"
    elif found.varying:
        what = (
            f"The effect of {sharing} on {outcome} differs between the values of "
            f"{found.cluster!r}, so they are taken for clusters and the average effect is tested"
        )
    return with_advice(what, " and ".join(terms))


def with_advice(finding: str, term: str) -> str:
    return f"{finding}; add {term} to the formula to declare that, or overrule it with {OVERRULE}."


def _likenesses(found: Found, columns: Mapping[str, pd.Series]) -> Iterator[tuple[str, str]]:
    """What the rows that are alike do, and the term that declares it."""
    if found.nest:
        outer, inner = found.nest
        term = "cluster() of a column that joins the two"
        if columns[outer].nunique() >= FEWEST_CLUSTERS:
            term = f"{as_term('cluster', outer)}, or {term},"
        yield f"share both {outer!r} and {inner!r}", term
    elif found.cluster:
        yield f"share a value of {found.cluster!r}", as_term("cluster", found.cluster)
    if found.time == ROW_ORDER:
        yield "follow each other in the table", "time() of a column of dates or row numbers"
    elif found.time:
        yield f"are close in {found.time!r}", as_term("time", found.time)
