"""Which method to use, from a study's results.

Joint and per-signal methods stand on one footing: a method finds a link when it rejects for a
linked signal after a Bonferroni correction over all of the scenario's signals, or rejects its one
joint null. Either way it raises a false alarm on at most alpha of null data sets.
"""

from dataclasses import dataclass
from itertools import combinations
from math import sqrt
from typing import Any, Literal

import numpy as np
import pandas as pd

from simstudy.core.data import Floats
from simstudy.core.rates import normal_quantile
from simstudy.core.wording import percent, rate_with_error
from simstudy.summary.table import Summary, size_rows

ENOUGH_POWER = 0.8
_TIE_WIDTH = 0.05  # a difference known no better than this is undecided, not a tie
_HOPELESS = 0.1  # a worst case below this ranks little but false alarms
_MOST_FAILED = 0.1
_LARGEST_SET = 4
_MOST_CANDIDATES = 16

Standing = Literal["best", "tied", "too few replicates to tell", "behind"]


@dataclass(frozen=True)
class Ranked:
    method: str
    worst_power: float
    worst_mcse: float
    replicates: int
    worst_link: str
    mean_power: float
    mean_mcse: float
    cpu_ms: float
    standing: Standing

    @property
    def worst_text(self) -> str:
        return rate_with_error(self.worst_power, self.replicates)


@dataclass(frozen=True)
class Recommendation:
    """The choice at one n. `ranking` is by worst-case power; `excluded` gives reasons by method.

    `cover` is the smallest set of methods, each run at alpha over their number, that finds as many
    links as any can with 80% power, and `uncovered` the links that it leaves. `unchecked` lists
    links with no matching null, and `coarse` methods whose p-values cannot pass the correction.
    """

    n: int
    ranking: list[Ranked]
    excluded: dict[str, str]
    cover: list[str]
    uncovered: list[str]
    unchecked: list[str]
    coarse: list[str]

    @property
    def best(self) -> list[str]:
        """The leader, and every method that could not be told from it; none if all miss a link."""
        if not self.ranking or self.ranking[0].worst_power < _HOPELESS:
            return []
        return [entry.method for entry in self.ranking if entry.standing != "behind"]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.ranking)

    def __str__(self) -> str:
        from simstudy.summary.advice import advice

        return "\n".join(advice(self))


def recommend(summary: Summary, n: int) -> Recommendation | None:
    """None if the study has no link to find, or is not finished."""
    outline, at_n = summary.outline, summary.frame[summary.frame["n"] == n]
    links = [i for i, entry in enumerate(outline.scenarios) if entry.has_link]
    if not links or not summary.complete:
        return None
    labels = [outline.scenarios[link].label for link in links]
    excluded = _exclusions(summary, at_n)
    cells = at_n[at_n["focus"] & at_n["scenario_id"].isin(links) & ~at_n["method"].isin(excluded)]
    by_method = dict(list(cells.groupby("method", sort=False)))
    found = {method: _detections(summary, own, links) for method, own in by_method.items()}
    costs = {method: float(own["cpu_ms"].mean()) for method, own in by_method.items()}
    cover, covered = _smallest_cover(found, outline.alpha, len(links))
    signals = max(len(outline.scenarios[link].truth.signals) for link in links)
    return Recommendation(
        n=n,
        ranking=_ranking(found, outline.alpha, labels, costs),
        excluded=excluded,
        cover=cover,
        uncovered=[label for label, hit in zip(labels, covered, strict=True) if not hit],
        unchecked=[s.label for s in outline.scenarios if s.has_link and s.null is None],
        coarse=[
            m.name
            for m in outline.methods
            if m.name in found
            and m.null.scope != "joint"
            and (m.smallest_pvalue or 0) * signals > outline.alpha
        ],
    )


def _detections(summary: Summary, cells: pd.DataFrame, links: list[int]) -> list[Floats]:
    """A method finds nothing in a scenario that it skips."""
    own = {row.scenario_id: summary.detections[row.cell] for row in cells.itertuples()}
    nothing = np.full(max(map(len, own.values())), np.inf)
    return [own.get(link, nothing) for link in links]


def _exclusions(summary: Summary, at_n: pd.DataFrame) -> dict[str, str]:
    reasons = {}
    for method, own in at_n.groupby("method", sort=False):
        tests = own[own["signal"] != "any"]
        failed = (tests["failed"] / tests["replicates"]).groupby(tests["cell"]).mean().max()
        if own["inflated"].any():
            worst = own.loc[own["rejection_rate"].where(size_rows(own)).idxmax()]
            rate = rate_with_error(worst["rejection_rate"], worst["replicates"] - worst["failed"])
            reasons[method] = (
                f"its size is inflated: in scenario {worst['label']} it rejects {rate} of true "
                f"nulls, where {100 * summary.outline.alpha:g}% is allowed"
            )
        elif failed > _MOST_FAILED:
            reasons[method] = f"it gives no result on up to {percent(failed, 0)} of replicates"
        elif own["rejection_rate"].isna().all():
            reasons[method] = "it gives no p-value"
    return reasons


def _ranking(
    found: dict[str, list[Floats]], alpha: float, labels: list[str], costs: dict[str, float]
) -> list[Ranked]:
    hits = {method: [p <= alpha for p in by_link] for method, by_link in found.items()}
    power = {method: np.array([hit.mean() for hit in by_link]) for method, by_link in hits.items()}
    order = sorted(power, key=lambda method: (-power[method].min(), -power[method].mean()))
    ranking = []
    for method in order:
        link = int(power[method].argmin())
        errors = np.array([hit.std() / sqrt(len(hit)) for hit in hits[method]])
        standing = "best" if method == order[0] else _standing(hits[order[0]], hits[method], link)
        worst = float(power[method][link]), float(errors[link]), len(hits[method][link])
        mean = float(power[method].mean()), float(np.linalg.norm(errors) / len(errors))
        ranking.append(Ranked(method, *worst, labels[link], *mean, costs[method], standing))
    return ranking


def _standing(leader: list[Any], other: list[Any], worst: int) -> Standing:
    """Behind if the leader's power on every link exceeds the other's on its worst."""
    gaps = [
        (hit.mean() - other[worst].mean(), _reach(hit, other[worst], paired=link == worst))
        for link, hit in enumerate(leader)
    ]
    if all(gap > reach for gap, reach in gaps):
        return "behind"
    identical = all(np.array_equal(a, b) for a, b in zip(leader, other, strict=True))
    return "tied" if identical or min(gaps)[1] <= _TIE_WIDTH else "too few replicates to tell"


def _reach(first: Any, second: Any, paired: bool) -> float:
    """Half of a 95% interval for a difference of rates, which share their first data sets."""
    variance = first.var() / len(first) + second.var() / len(second)
    if paired:
        shared = min(len(first), len(second))
        a, b = first[:shared], second[:shared]
        variance -= 2 * ((a & b).mean() - a.mean() * b.mean()) * shared / (len(first) * len(second))
    # As if two more replicates had disagreed, one each way, lest a handful look certain.
    return normal_quantile(0.05) * sqrt(max(variance, 0) + 2 / min(len(first), len(second)) ** 2)


def _smallest_cover(
    found: dict[str, list[Floats]], alpha: float, links: int
) -> tuple[list[str], Any]:
    best: tuple[tuple[int, int, float], list[str], Any] = (0, 0, 0.0), [], np.zeros(links, bool)
    for size in range(1, min(_LARGEST_SET, len(found)) + 1):
        power = {m: np.array([(p <= alpha / size).mean() for p in ps]) for m, ps in found.items()}
        candidates = sorted(power, key=lambda m: -(power[m] >= ENOUGH_POWER).sum())
        for chosen in combinations(candidates[:_MOST_CANDIDATES], size):
            reached = np.max([power[method] for method in chosen], axis=0)
            covered = reached >= ENOUGH_POWER
            merit = int(covered.sum()), -size, float(reached.mean())
            if merit > best[0]:
                best = merit, list(chosen), covered
        if best[2].all():
            break
    return best[1], best[2]
