"""Rank the methods at one n, from a study's results.

Joint and per-signal methods are compared like with like: a method finds a link when it rejects
for a linked signal after a Bonferroni correction over all of the scenario's signals, or rejects
its one joint null. Either way it raises a false alarm on at most alpha of null data sets.
"""

from itertools import combinations
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.data import Floats
from simstudy.core.rates import USUAL_LEVEL, Rate, normal_quantile, rejects
from simstudy.core.truth import ANY_SIGNAL
from simstudy.core.wording import nominal, percent
from simstudy.summary.recommendation import ENOUGH_POWER, Choices, Ranked, Recommendation, Standing
from simstudy.summary.table import Summary, highest, with_error

_TIE_WIDTH = 0.05  # a difference known no better than this is undecided, not a tie
_MOST_FAILED = 0.1
_LARGEST_SET = 4
_MOST_CANDIDATES = 16
_MOST_SIZES = 12


def choices_by_n(summary: Summary) -> Choices:
    """There is no choice among one method, nor where no one n has every scenario."""
    compared = len(summary.outline.methods) > 1 and not summary.ragged
    tested = summary.frame["rejection_rate"].notna().any()
    sizes = summary.sizes[-_MOST_SIZES:] if compared and tested else []
    return Choices([choice for n in sizes if (choice := recommend(summary, n))])


def n_to_show(summary: Summary, choices: Choices) -> int:
    """The smallest at which the choice of a method is clear, or else the largest."""
    return choices.lead.n if choices.lead else summary.sizes[-1]


def recommend(summary: Summary, n: int) -> Recommendation | None:
    """None if the study has no link to find, or is not finished."""
    outline, at_n = summary.outline, summary.at(n)
    links = sorted(set(at_n.loc[at_n["has_link"], "scenario_id"]))
    if not links or not summary.complete:
        return None
    labels = [outline.scenarios[link].label for link in links]
    excluded = _exclusions(summary, at_n)
    cells = at_n[at_n["focus"] & at_n["has_link"] & ~at_n["method"].isin(excluded)]
    by_method = dict(list(cells.groupby("method", sort=False)))
    found = {method: _detections(summary, own, links) for method, own in by_method.items()}
    costs = {method: float(own["cpu_ms"].mean()) for method, own in by_method.items()}
    cover, covered = _smallest_cover(found, outline.alpha, len(links))
    signals = max(len(outline.scenarios[link].truth.signals) for link in links)
    each = [m for m in outline.methods if m.name in found and not m.joint]
    return Recommendation(
        n=n,
        ranking=_ranking(found, outline.alpha, labels, costs),
        excluded=excluded,
        cover=cover,
        uncovered=[label for label, hit in zip(labels, covered, strict=True) if not hit],
        unchecked=[s.label for s in outline.scenarios if s.has_link and s.null is None],
        coarse=[m.name for m in each if (m.smallest_pvalue or 0) * signals > outline.alpha],
        high=[
            name for name in at_n.loc[at_n["size_word"] != "", "method"].unique() if name in found
        ],
        signals=signals,
    )


def _detections(summary: Summary, cells: pd.DataFrame, links: list[int]) -> list[Floats]:
    """A method finds nothing in a scenario that it skips."""
    own = {row.scenario_id: summary.detections[row.cell] for row in cells.itertuples()}
    nothing = np.full(max(map(len, own.values())), np.inf)
    return [own.get(link, nothing) for link in links]


def _exclusions(summary: Summary, at_n: pd.DataFrame) -> dict[str, str]:
    reasons = {}
    for method, own in at_n.groupby("method", sort=False):
        tests = own[own["signal"] != ANY_SIGNAL]
        failed = (tests["failed"] / tests["replicates"]).groupby(tests["cell"]).mean().max()
        if own["inflated"].any():
            worst = highest(own[own["inflated"]])
            reasons[method] = (
                f"its size is inflated: in scenario {worst['label']} it rejects {with_error(worst)}"
                f" of true nulls, against a nominal {nominal(summary.outline.alpha)}"
            )
        elif failed > _MOST_FAILED:
            reasons[method] = f"it gives no result on up to {percent(failed, 0)} of replicates"
        elif own["rejection_rate"].isna().all():
            reasons[method] = "it gives no p-value"
    return reasons


def _ranking(
    found: dict[str, list[Floats]], alpha: float, labels: list[str], costs: dict[str, float]
) -> list[Ranked]:
    hits = {method: [rejects(p, alpha) for p in by_link] for method, by_link in found.items()}
    power = {method: np.array([hit.mean() for hit in by_link]) for method, by_link in hits.items()}
    order = sorted(power, key=lambda method: (-power[method].min(), -power[method].mean()))
    ranking = []
    for method in order:
        link = int(power[method].argmin())
        errors = np.array([Rate.of(hit).mcse for hit in hits[method]])
        standing = "best" if method == order[0] else _standing(hits[order[0]], hits[method], link)
        worst = float(power[method][link]), float(errors[link]), len(hits[method][link])
        mean = float(power[method].mean()), float(np.linalg.norm(errors) / len(errors))
        ranking.append(Ranked(method, *worst, labels[link], *mean, costs[method], standing))
    return ranking


def _standing(leader: list[Floats], other: list[Floats], worst: int) -> Standing:
    """Behind if the leader's power on every link exceeds the other's on its worst."""
    gaps = [
        (hit.mean() - other[worst].mean(), _reach(hit, other[worst], paired=link == worst))
        for link, hit in enumerate(leader)
    ]
    if all(gap > reach for gap, reach in gaps):
        return "behind"
    identical = all(np.array_equal(a, b) for a, b in zip(leader, other, strict=True))
    return "tied" if identical or min(gaps)[1] <= _TIE_WIDTH else "too few replicates to tell"


def _reach(first: Floats, second: Floats, paired: bool) -> float:
    """Half of a 95% interval for a difference of rates, which share their first data sets."""
    variance = first.var() / len(first) + second.var() / len(second)
    if paired:
        shared = min(len(first), len(second))
        a, b = first[:shared], second[:shared]
        variance -= 2 * ((a * b).mean() - a.mean() * b.mean()) * shared / (len(first) * len(second))
    # As if two more replicates had disagreed, one each way, lest a handful look certain.
    return normal_quantile(USUAL_LEVEL) * sqrt(
        max(variance, 0) + 2 / min(len(first), len(second)) ** 2
    )


def _smallest_cover(
    found: dict[str, list[Floats]], alpha: float, links: int
) -> tuple[list[str], Any]:
    best: tuple[tuple[int, int, float], list[str], Any] = (0, 0, 0.0), [], np.zeros(links, bool)
    for size in range(1, min(_LARGEST_SET, len(found)) + 1):
        power = {m: np.array([rejects(p, alpha / size).mean() for p in found[m]]) for m in found}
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
