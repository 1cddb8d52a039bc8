"""Judge a study's claims by its results."""

from typing import Literal

import pandas as pd

from simstudy.study.claims import Claim
from simstudy.summary.table import Summary, highest, rate_of

ClaimVerdict = Literal["holds", "wrong", "undecided"]


def judge(summary: Summary, claim: Claim) -> tuple[ClaimVerdict, pd.Series | None]:
    """The verdict by the 95% interval, and the row of the method with the highest rate."""
    frame, scenarios = summary.frame, summary.outline.scenarios
    position = next(i for i, scenario in enumerate(scenarios) if claim.concerns(scenario))
    rows = frame[
        (frame["scenario_id"] == position)
        & (frame["n"] == claim.n)
        & frame["method"].isin(claim.methods)
        & (frame["focus"] if claim.signal is None else frame["signal"] == claim.signal)
        & frame["rejection_rate"].notna()
    ]
    if rows.empty:
        return "undecided", None
    best = highest(rows, claim.column)
    low, high = rate_of(best, claim.column).interval()
    if high < claim.at_least or low > claim.at_most:
        return "wrong", best
    return "holds" if claim.at_least <= low and high <= claim.at_most else "undecided", best
