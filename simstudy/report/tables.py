"""A study's tables, each short enough to read. summary.csv has every row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from simstudy.core.rates import ADJUST_NAMES
from simstudy.core.truth import ANY_SIGNAL
from simstudy.core.wording import (
    duration,
    listed,
    nominal,
    number_with_error,
    percent,
    plus_or_minus,
    rate_with_error,
)
from simstudy.report.document import Document, Entry
from simstudy.report.grid import Grid
from simstudy.report.points import Point
from simstudy.report.view import View, view_of, view_of_rows
from simstudy.summary.claims import judge
from simstudy.summary.recommendation import Recommendation
from simstudy.summary.table import Summary, with_error

MOST_ROWS = 36
_MOST_COLUMNS = 12
_MOST_SIGNALS = 4
_VERDICT_MARKS: dict[str, Any] = {"holds": "good", "wrong": "warning", "undecided": "muted"}
SKIPPED = Entry("–", "skipped", "muted")
_READINGS = {"blind_spot": "blind spot", "off_target": "off target", "unknown": "truth unknown"}


@dataclass(frozen=True)
class ShortTable:
    """`left_out` counts rows and columns that were not made. Any past `most_rows` are cut too."""

    header: list[str]
    rows: list[list[Any]]
    caption: str = ""
    text_columns: int = 1
    left_out: int = 0
    most_rows: int = MOST_ROWS

    def add_to(self, document: Document) -> None:
        caption, rows = self.caption, self.rows[: self.most_rows]
        if left_out := self.left_out + len(self.rows) - len(rows):
            caption += f" Another {left_out:,} rows or columns are in summary.csv."
        if rows:
            document.table(self.header, rows, caption.strip(), self.text_columns)


def rate_entry(point: Point) -> Entry:
    row = point.row
    if pd.isna(row["rejection_rate"]):
        why = "all failed" if row["failed"] else "no p-value" if row["replicates"] else "not run"
        return Entry("–", why, "warning" if row["failed"] else "muted")
    reading = row["reading"]
    notes = [_READINGS.get(reading, "")]
    if row["failed"]:
        notes.append(f"{row['failed']:,} failed: {_could_be(row, 0)}")
    if point.flawed:
        return Entry(with_error(row), ", ".join(["inflated size", *notes[1:]]), "warning")
    notes += [f"size {row['size_word']}"] * bool(row["size_word"])
    note, power = ", ".join(filter(None, notes)), row["rejection_rate"] * (reading == "power")
    return Entry(with_error(row), note, "muted" if reading == "blind_spot" else "", power)


def grid_table(
    view: View,
    rows: Sequence[str],
    columns: Sequence[str],
    caption: str,
    entry: Callable[[Point], Entry],
    most_rows: int = MOST_ROWS,
    most_columns: int = _MOST_COLUMNS,
) -> ShortTable:
    """An even selection where not all fit."""
    placed = [*rows, *columns]
    grid = Grid(
        view.thinned(rows, placed, most_rows).thinned(columns, placed, most_columns), rows, columns
    )
    lines = [
        [*stub, *(entry(point) if point else SKIPPED for point in points)]
        for stub, points in zip(grid.stubs, grid.cells, strict=True)
    ]
    wanted = view.count(rows, placed) + view.count(columns, placed)
    header = [*grid.corner, *map(", ".join, grid.heads)]
    left_out = wanted - len(grid.down) - len(grid.across)
    return ShortTable(header, lines, caption, len(rows), left_out, most_rows)


def measure_entry(point: Point) -> Entry:
    if not point.known:
        return Entry("–")
    if point.counts:
        return Entry(rate_with_error(point.counts))
    return Entry(plus_or_minus(point.value, point.error))


def main_table(summary: Summary, n: int | None = None) -> ShortTable:
    """Scenario by method, at one n or at all; on its side where the methods would not fit."""
    view = view_of(summary, "rejection_rate", where={} if n is None else {"n": n})
    turned = view.count(["method"]) > max(6, view.count(["scenario"]))
    down, across = ("method", "scenario") if turned else ("scenario", "method")
    by_n = view.count(["n"]) > 1
    at = "" if by_n else f" at n = {view.points[0].levels['n']:,}"
    caption = (
        f"How often each method rejects{at}, ± its Monte Carlo error in points, before any "
        "correction: for the first linked signal, or for all signals together. Without a link, "
        "the rate is the test's size."
    )
    if any(point.row["reading"] == "blind_spot" for point in view.points):
        caption += " At a blind spot the link is real but the method's null still holds, so more "
        caption += "rows do not help."
    return grid_table(view, [down, *["n"] * by_n], [across], caption, rate_entry)


def whole_table(summary: Summary, n: int) -> ShortTable:
    """The main table at every n if that fits, and otherwise at this one."""
    table = main_table(summary)
    return main_table(summary, n) if table.left_out else table


def ranking_table(choice: Recommendation) -> ShortTable:
    rows: list[list[Any]] = [
        [
            Entry(entry.method, mark="good" if entry.method in choice.best else ""),
            entry.standing,
            entry.worst_link,
            Entry(entry.worst_text, shade=entry.worst_power),
            "% ".join(number_with_error(100 * entry.mean_power, 100 * entry.mean_mcse)).strip(),
            duration(entry.cpu_ms / 1000) if entry.cpu_ms > 0 else "–",
        ]
        for entry in choice.ranking
    ]
    rows += [[name, Entry("excluded", mark="warning"), "", "", "", ""] for name in choice.excluded]
    header = ["Method", "Standing", "Worst link", "Power there", "Mean power", "CPU a data set"]
    caption = (
        f"Methods at n = {choice.n:,}, like with like. A per-signal method must reject a linked "
        "signal after a Bonferroni correction over all signals; a joint method must reject its one "
        "null. A failed replicate counts as a miss. Ties are called from paired differences on the "
        "same data sets."
    )
    return ShortTable(header, rows, caption, 3)


def choice_by_n_table(choices: Sequence[Recommendation]) -> ShortTable:
    rows = [
        [
            f"{choice.n:,}",
            listed(choice.best, 4) or "none: each misses a link",
            ", ".join(choice.cover) or "none",
            best.worst_text,
            str(len(choice.uncovered)),
        ]
        for choice in choices
        for best in choice.ranking[:1]
    ]
    header = ["n", "Best, with any ties", "Smallest set", "Worst-case power", "Links left"]
    caption = "The choice at each sample size. The smallest set covers as many links as any can "
    caption += "with 80% power, each method run at alpha over their number."
    return ShortTable(header, rows, caption, 3)


def claim_table(summary: Summary) -> ShortTable:
    rows = []
    for claim in summary.outline.claims:
        verdict, best = judge(summary, claim)
        bounds = [f"≥ {nominal(claim.at_least)}"] * (claim.at_least > 0)
        bounds += [f"≤ {nominal(claim.at_most)}"] * (claim.at_most < 1)
        where, measured = claim.scenario, Entry("–")
        if best is not None:
            where = f"{best['label']}, n = {claim.n:,}, {best['signal']}"
            measured = Entry(with_error(best, claim.column), best["method"])
        marked = Entry(verdict, mark=_VERDICT_MARKS[verdict])
        rows.append([claim.text, where, ", ".join(bounds), measured, marked])
    caption = "Each claim is judged on the highest rejection rate among the methods that it names. "
    caption += "It is undecided where that rate's 95% interval spans what it needs."
    return ShortTable(["Claim", "Checked on", "Needs", "Measured", "Verdict"], rows, caption, 2)


def any_signal_table(summary: Summary, n: int) -> ShortTable:
    names, rates = ["method", "label", "output_count"], ("rejection_rate", "adjusted_rate")
    anys = summary.any_false_alarm(n).iterrows()
    rows = [[*row[names], *(with_error(row, rate) for rate in rates)] for _, row in anys]
    after = f"After {ADJUST_NAMES.get(summary.outline.adjust, 'no correction')}"
    caption = f"How often at least one of several unlinked signals is rejected, at n = {n:,}."
    return ShortTable(["Method", "Scenario", "Signals", "Any rejected", after], rows, caption, 2)


def signals_table(summary: Summary, n: int) -> ShortTable:
    """Rejections signal by signal, in scenarios where more than one signal plays a part."""
    several = [i for i, s in enumerate(summary.outline.scenarios) if len(s.involved) > 1]
    at_n = summary.at(n)
    chosen = at_n[at_n["scenario_id"].isin(several) & at_n["rejection_rate"].notna()]
    caption = f"Rejection rates by signal at n = {n:,}. Off target: the method's own null is "
    caption += "false, although the signal alone is independent of the outcome given Z."
    return _by_signal(summary, chosen[chosen["output_count"] > 1], rate_entry, caption)


def importance_table(summary: Summary, n: int) -> ShortTable:
    at_n = summary.at(n)
    chosen = at_n[at_n["first_rate"].notna() & at_n["has_link"]]
    caption = f"How often each signal ranks first at n = {n:,}, and its mean importance."
    return _by_signal(summary, chosen, _importance_entry, caption)


def _importance_entry(point: Point) -> Entry:
    row = point.row
    mean = f"mean {plus_or_minus(row['mean_estimate'], row['mean_estimate_mcse'])}"
    return Entry(with_error(row, "first_rate"), mean, shade=row["first_rate"])


def _by_signal(
    summary: Summary, frame: pd.DataFrame, entry: Callable[[Point], Entry], caption: str
) -> ShortTable:
    """The signals that play a part, and one that does not."""
    scenarios = [summary.outline.scenarios[i] for i in frame["scenario_id"].unique()]
    involved = list(dict.fromkeys(name for s in scenarios for name in s.involved))[:_MOST_SIGNALS]
    idle = [name for s in scenarios[:1] for name in s.truth.signals if name not in involved]
    signals = [*involved, *idle[:1]]
    view = view_of_rows(summary, frame[frame["signal"].isin(signals)], ["rejection_rate"])
    return grid_table(view, ["scenario", "method"], ["signal"], caption, entry)


def failure_table(summary: Summary) -> ShortTable:
    frame = summary.frame
    failing = frame[(frame["failed"] > 0) & (frame["signal"] != ANY_SIGNAL)]
    worst = failing.sort_values("failed", ascending=False, kind="stable").drop_duplicates("cell")
    rows = [
        [
            *row[["label", "method", "signal", "error"]],
            f"{row['n']:,}",
            f"{row['failed']:,} of {row['replicates']:,}",
            _could_be(row, 1) if pd.notna(row["rejection_rate"]) else "–",
        ]
        for _, row in worst.head(MOST_ROWS).iterrows()
    ]
    header = ["Scenario", "Method", "Signal", "Commonest message", "n", "Failed", "Rate could be"]
    caption = (
        "Failed replicates are never redrawn. Rates elsewhere are of those that gave a result; the "
        "last column is the rate if none of the failed ones would have rejected, and if all would. "
        "Each cell is shown by the signal that failed most."
    )
    return ShortTable(header, rows, caption, 4, len(worst) - len(rows))


def _could_be(row: pd.Series, digits: int) -> str:
    return f"{percent(row['rejection_min'], digits)} to {percent(row['rejection_max'], digits)}"


def warning_table(summary: Summary) -> ShortTable:
    counts = summary.warnings.most_common()
    rows = [[summary.outline.methods[m].name, text, f"{count:,}"] for (m, text), count in counts]
    caption = "Warnings raised while drawing or testing."
    return ShortTable(["Method", "Warning", "Times"], rows, caption, 2)
