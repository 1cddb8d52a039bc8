"""A study's findings in plain sentences, computed from its summary."""

from collections.abc import Iterator

import pandas as pd

from simstudy.core.rates import ADJUST_NAMES, FALSE_ALARM, Rate, tolerated
from simstudy.core.truth import ANY_SIGNAL
from simstudy.core.wording import counted, listed, nominal, span
from simstudy.report.estimates import accuracy
from simstudy.report.scorecard import size_findings
from simstudy.summary.claims import judge
from simstudy.summary.recommendation import ENOUGH_POWER
from simstudy.summary.table import Summary, highest, rate_of, with_error

_MOST_LINKS = 8
_MOST_INTERVALS = 2
_MOST_ESTIMATORS = 6


def cautions(summary: Summary) -> list[str]:
    """What a reader must know before any figure."""
    lines, cells = [], summary.own_focus
    if not summary.complete:
        if (cells["replicates"] == cells["planned"]).all():
            cells = summary.focus  # only the added nulls are behind
        least = cells.loc[(cells["replicates"] / cells["planned"]).idxmin()]
        done, planned = cells[["replicates", "planned"]].sum()
        lines.append(
            f"This study is incomplete: {done:,} of {planned:,} replicates have run, and the least "
            f"complete cell has {least['replicates']:,} of "
            f"{least['planned']:,}. All uncertainty is from those that ran. Run it again to go on."
        )
    elif target := summary.outline.target_mcse:
        frame = summary.own
        if rough := frame.loc[frame["rejection_mcse"] > target, "cell"].nunique():
            lines.append(
                f"The target Monte Carlo error of {target:g} is not met in {counted(rough, 'cell')}"
                ", for lack of replicates with a result. Raise `replicates` to go on."
            )
    lines += _failures(summary)
    notes = (note for scenario in summary.outline.scenarios for note in scenario.notes)
    return [*lines, *dict.fromkeys(notes)]


def _failures(summary: Summary) -> Iterator[str]:
    tests = summary.own[summary.own["signal"] != ANY_SIGNAL]
    counts = tests.groupby("method_id")[["replicates", "failed"]].sum()
    counts = counts[counts["failed"] > 0]
    if summary.ragged and len(counts) > 1:  # a line for each would bury the findings
        each = (
            f"{summary.outline.methods[method].name} in {failed:,} of {attempted:,}"
            for method, (attempted, failed) in counts.iterrows()
        )
        yield f"Some tests gave no result: {listed(each, len(counts))}."
        return
    for method, (attempted, failed) in counts.iterrows():
        message = next(text for (m, text), _ in summary.messages.most_common() if m == method)
        name = summary.outline.methods[method].name
        yield f"{name} failed in {failed:,} of {counted(attempted, 'test')}: {message}"


def findings(summary: Summary, of_estimators: bool = False) -> list[str]:
    if of_estimators:
        intervals = _intervals(summary, _MOST_ESTIMATORS)
        return [*accuracy(summary), *intervals, *_size(summary), *_claims(summary)]
    parts = (_power, _off_target, _size, _many_signals, _intervals, _claims)
    if summary.ragged:
        return [*size_findings(summary), *_intervals(summary), *_claims(summary)]
    return [line for part in parts for line in part(summary)]


def _claims(summary: Summary) -> Iterator[str]:
    verdicts = [(judge(summary, claim)[0], claim.text) for claim in summary.outline.claims]
    if verdicts:
        held = sum(verdict == "holds" for verdict, _ in verdicts)
        others = (
            f" {verdict.capitalize()}: “{text}”" for verdict, text in verdicts if verdict != "holds"
        )
        yield f"Of the study's claims, {held} of {len(verdicts)} hold.{''.join(others)}"


def _power(summary: Summary) -> Iterator[str]:
    cells, scenarios = summary.focus, summary.outline.scenarios
    links = [i for i, scenario in enumerate(scenarios) if scenario.has_link]
    if len(links) > _MOST_LINKS:  # each kind of link at its largest effect
        by_strength = sorted(links, key=lambda link: scenarios[link].strength)
        links = sorted({scenarios[link].name: link for link in by_strength}.values())[:_MOST_LINKS]
    shown = cells["scenario_id"].isin(links) & ~cells["unsound"] & cells["rejection_rate"].notna()
    for link, own in cells[shown].groupby("scenario_id"):
        yield f"{scenarios[link].label}: {_who_finds(own)}"


def _who_finds(cells: pd.DataFrame) -> str:
    seeing = cells[cells["reading"].isin(["power", "unknown"])]
    enough = seeing[seeing["rejection_rate"] >= ENOUGH_POWER]
    if len(enough):
        first = enough[enough["n"] == enough["n"].min()]
        rows = first.sort_values("rejection_rate", ascending=False).iterrows()
        who = listed((f"{row['method']} with {with_error(row)}" for _, row in rows), 4)
        text = f"80% power is first reached at n = {first['n'].iloc[0]:,}, by {who}."
    elif len(seeing):
        best = highest(seeing)
        text = (
            f"no sound method reaches 80% power; the nearest is {best['method']}, with "
            f"{with_error(best)} at n = {best['n']:,}."
        )
    else:
        text = "no sound method in this study tests for such a link."
    blind = cells.loc[cells["reading"] == "blind_spot", "method"].unique()
    return f"{text} It is a blind spot of {listed(blind)}." if len(blind) else text


def _off_target(summary: Summary) -> Iterator[str]:
    frame = summary.frame
    astray = frame[(frame["reading"] == "off_target") & (frame["signal"] != ANY_SIGNAL)]
    astray = astray[~astray["added"] & (astray["rejection_low"] > 2 * summary.outline.alpha)]
    for (label, signal), own in list(astray.groupby(["label", "signal"], sort=False))[:_MOST_LINKS]:
        yield (
            f"{label}: {signal} alone is independent of the outcome, yet is rejected up to "
            f"{with_error(highest(own))} of the time by "
            f"{listed(own['method'].unique())}. That is no false alarm, but answers another "
            "question: what it adds to the other signals."
        )


def _size(summary: Summary) -> Iterator[str]:
    sizes, alpha = summary.frame[summary.frame["is_size"]], summary.outline.alpha
    excessive = sizes[sizes["size_word"] != ""]
    for method, own in excessive.groupby("method", sort=False):
        inflated = own["inflated"].any()
        worst = own[own["inflated"] == inflated]
        upshot = "so its power there means nothing" if inflated else "which flatters its power"
        yield (
            f"The size of {method} is {worst['size_word'].iloc[0]} at n = "
            f"{listed(worst['n'].unique())}: it rejects up to {with_error(highest(worst))} of true "
            f"nulls, on {highest(worst)['label']}, against a nominal {nominal(alpha)}, {upshot}."
        )
    sound = sizes[~sizes["method"].isin(excessive["method"])]
    if len(sound):
        fewest, methods = int(sound["replicates"].min()), sound["method"].unique()
        others = f"{len(methods)} other" if len(excessive) else str(len(methods))
        names = listed(methods) if len(methods) <= 6 else f"any of the {others} tests"
        yield (
            f"No excess over the {nominal(alpha)} error rate shows for {names}. "
            f"With at least {counted(fewest, 'replicate')} a cell, each size has a Monte Carlo "
            f"error of about {100 * Rate(alpha * fewest, fewest).mcse:.1f} points or less."
        )


def _many_signals(summary: Summary) -> Iterator[str]:
    frame, after = summary.frame, ADJUST_NAMES.get(summary.outline.adjust)
    anys = summary.any_false_alarm(frame["n"].max())
    sound = anys[~anys["method"].isin(frame.loc[frame["inflated"], "method"])]
    for _, row in sound.head(1).iterrows():
        yield (
            f"With {row['output_count']} unlinked signals, {row['method']} rejects at least one in "
            f"{with_error(row)} of data sets"
            + (f", and in {with_error(row, 'adjusted_rate')} after {after}." if after else ".")
        )


def _intervals(summary: Summary, most: int = _MOST_INTERVALS) -> Iterator[str]:
    """Of the first few methods, and of any other whose interval covers too seldom."""
    cells = summary.own_focus.dropna(subset="coverage")
    alpha = summary.outline.alpha
    for place, (method, own) in enumerate(cells.groupby("method", sort=False)):
        low, high = (own.loc[i] for i in (own["coverage"].idxmin(), own["coverage"].idxmax()))
        rates = span(with_error(end, "coverage") for end in (low, high))
        short = rate_of(low, "coverage").misses.exceeds(tolerated(alpha), FALSE_ALARM)
        if short or place < most:
            where = f", too seldom on {low['label']} at n = {low['n']:,}" if short else ""
            yield (
                f"The {nominal(1 - alpha)} interval of {method} covers the truth in "
                f"{rates} of data sets{where}."
            )
        if place < _MOST_INTERVALS:
            yield from _ruling_out(own, summary.outline.margin)


def _ruling_out(cells: pd.DataFrame, margin: float | None) -> Iterator[str]:
    nulls = cells[(cells["reading"] == "size") & cells["ruled_out_rate"].notna()]
    if len(nulls):
        enough = nulls[nulls["ruled_out_rate"] >= ENOUGH_POWER]
        row = enough.loc[enough["n"].idxmin()] if len(enough) else nulls.loc[nulls["n"].idxmax()]
        yield (
            f"With no link, {row['method']} rules out an effect of ±{margin:g} in "
            f"{with_error(row, 'ruled_out_rate')} of data sets at n = {row['n']:,}."
        )
