"""A scorecard, for a study whose scenarios differ in n: every size, and every power beside it.

No one n has all the scenarios there, so methods are compared case by case.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import pandas as pd

from simstudy.core.rates import tolerated
from simstudy.core.wording import counted, listed, nominal
from simstudy.report.document import Entry
from simstudy.report.tables import SKIPPED, ShortTable, rate_entry
from simstudy.summary.table import Summary, highest, with_error

_MOST_CASES = 300
_CASE = ["scenario_id", "n"]


def score_table(summary: Summary) -> ShortTable:
    """A line for each method: on how many nulls it fails, and how badly."""
    rows = []
    for method, own in _sizes(summary).groupby("method", sort=False):
        worst, inflated = highest(own), int(own["inflated"].sum())
        counts = own["replicates"].agg(["min", "max"])
        rows.append(
            [
                method,
                f"{_label(summary, worst['scenario_id'])}, n = {worst['n']:,}",
                Entry(with_error(worst), mark="warning" if worst["inflated"] else ""),
                str(len(own)),
                Entry(str(inflated), mark="warning" if inflated else "good"),
                str((own["size_word"] == "a little high").sum()),
                " to ".join(dict.fromkeys(f"{count:,}" for count in counts)),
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
    return _by_case(summary, _sizes(summary), _size_entry, caption)


def power_table(summary: Summary) -> ShortTable:
    """A method is held to the link's own null, and not to every null of that n."""
    faults = _sizes(summary, added=True).query("inflated")
    inflated = set(zip(faults["scenario_id"], faults["n"], faults["method"], strict=True))
    links = summary.focus[summary.focus["reading"] != "size"]
    nulls = [summary.outline.scenarios[link].null for link in links["scenario_id"]]
    unsound = [case in inflated for case in zip(nulls, links["n"], links["method"], strict=True)]
    caption = (
        "How often each method finds the link. A rate is marked, and means nothing, where the "
        "method's size is inflated on the same scenario without its link."
    )
    return _by_case(summary, links.assign(unsound=unsound), rate_entry, caption)


def _sizes(summary: Summary, added: bool = False) -> pd.DataFrame:
    """A row for each cell with no link: that of its first signal, or of its worst if too high."""
    frame = summary.frame
    sizes = frame[frame["is_size"] & ~frame["has_link"] & (added | ~frame["added"])]
    excess = sizes["rejection_rate"] * (sizes["size_word"] != "")
    return sizes.loc[excess.groupby(sizes["cell"]).idxmax()].sort_values("method_id", kind="stable")


def _label(summary: Summary, position: int) -> str:
    scenario = summary.outline.scenarios[position]
    return scenario.label if scenario.strength else scenario.label_without_effect


def _size_entry(row: pd.Series) -> Entry:
    """The colour says that it is inflated, and Markdown has none, so the note stays short."""
    entry = rate_entry(row)
    return replace(entry, note=entry.note.replace("inflated size", "inflated"))


def _by_case(
    summary: Summary, cells: pd.DataFrame, entry: Callable[[pd.Series], Entry], caption: str
) -> ShortTable:
    methods = [method.name for method in summary.outline.methods]
    rows = []
    for (scenario, n), own in cells.groupby(_CASE):
        entries = {row["method"]: entry(row) for _, row in own.iterrows()}
        label = _label(summary, scenario)
        rows.append([label, f"{n:,}", *(entries.get(method, SKIPPED) for method in methods)])
    return ShortTable(["Scenario", "n", *methods], rows, caption, most_rows=_MOST_CASES)
