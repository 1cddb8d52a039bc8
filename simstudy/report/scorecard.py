"""A scorecard, for a study whose scenarios differ in n: every size, and every power beside it.

No one n has all the scenarios there, so methods are compared case by case.
"""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from simstudy.core.rates import tolerated
from simstudy.core.wording import count_span, counted, listed, nominal
from simstudy.report.document import Entry
from simstudy.report.points import Point
from simstudy.report.tables import ShortTable, grid_table, rate_entry
from simstudy.report.view import view_of_rows
from simstudy.study.outline import ScenarioEntry
from simstudy.summary.table import Summary, highest, with_error

_MOST_CASES = 300
_MOST_METHODS = 40
_CASE = ["scenario", "n"]


def score_table(summary: Summary) -> ShortTable:
    """A line for each method: on how many nulls it fails, and how badly."""
    rows = []
    for method, own in _sizes(summary).groupby("method", sort=False):
        worst, inflated = highest(own), int(own["inflated"].sum())
        rows.append(
            [
                method,
                f"{_label(summary.outline.scenarios[worst['scenario_id']])}, n = {worst['n']:,}",
                Entry(with_error(worst), mark="warning" if worst["inflated"] else ""),
                str(len(own)),
                Entry(str(inflated), mark="warning" if inflated else "good"),
                str((own["size_word"] == "a little high").sum()),
                count_span(own["replicates"]),
            ]
        )
    header = ["Method", "Worst null", "Size there", "Nulls", "Inflated", "A little high"]
    caption = (
        f"A size is inflated if it is shown to exceed {nominal(tolerated(summary.outline.alpha))}. "
        "With fewer replicates only larger faults show, and the highest of many sound sizes lies "
        "further above the level by chance."
    )
    return ShortTable([*header, "Replicates"], rows, caption, 2)


def size_findings(summary: Summary) -> Iterator[str]:
    counts = _sizes(summary).groupby("method", sort=False)["inflated"].agg(["sum", "size"])
    if sound := [f"{m} ({counted(of, 'null')})" for m, (bad, of) in counts.iterrows() if not bad]:
        yield f"No inflated size shows for {listed(sound, len(sound))}."
    if unsound := [f"{m} on {bad} of {of}" for m, (bad, of) in counts.iterrows() if bad]:
        yield f"The size is inflated for {listed(unsound, len(unsound))}."


def size_table(summary: Summary) -> ShortTable:
    caption = "How often each method rejects a true null. Of several signals, the first is shown "
    caption += "unless another's size is too high."
    scenarios = [replace(s, label=_label(s)) for s in summary.outline.scenarios]
    renamed = replace(summary, outline=replace(summary.outline, scenarios=scenarios))
    view = view_of_rows(renamed, _sizes(summary), ["rejection_rate"])
    return grid_table(view, _CASE, ["method"], caption, _size_entry, _MOST_CASES, _MOST_METHODS)


def power_table(summary: Summary) -> ShortTable:
    links = summary.own_focus[summary.own_focus["reading"] != "size"]
    view = view_of_rows(summary, links, ["rejection_rate"])
    caption = (
        "How often each method finds the link. A rate is marked, and means nothing, where the "
        "method's size is inflated on the same scenario without its link."
    )
    return grid_table(view, _CASE, ["method"], caption, rate_entry, _MOST_CASES, _MOST_METHODS)


def _sizes(summary: Summary) -> pd.DataFrame:
    """A row for each cell with no link: that of its first signal, or of its worst if too high."""
    frame = summary.frame
    sizes = frame[frame["is_size"] & ~frame["has_link"] & ~frame["added"]]
    excess = sizes["rejection_rate"] * (sizes["size_word"] != "")
    return sizes.loc[excess.groupby(sizes["cell"]).idxmax()].sort_values("method_id", kind="stable")


def _label(scenario: ScenarioEntry) -> str:
    return scenario.label if scenario.strength else scenario.label_without_effect


def _size_entry(point: Point) -> Entry:
    """The colour says that it is inflated, and Markdown has none, so the note stays short."""
    entry = rate_entry(point)
    return replace(entry, note=entry.note.replace("inflated size", "inflated"))
