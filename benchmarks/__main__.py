"""Print each topic's table as Markdown. Run it on an idle machine."""

import importlib
import sys

from benchmarks.measure import Row

TOPICS = (
    "studies",
    "trials",
    "shapes",
    "dependence",
    "forests",
    "learners",
    "model_methods",
    "omnibus",
    "planning",
    "guard",
    "analysis",
    "waits",
    "factory",
    "commands",
    "scale",
)


def seconds(value: float) -> str:
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3)) if value >= pair[1]), ("µs", 1e-6))
    return f"{float(f'{value / size:.3g}'):g} {unit}"


def line(row: Row) -> str:
    if row.theirs is None:
        return f"| {row.job} | {seconds(row.ours)} | | | |"
    ratio = row.theirs / row.ours
    times = f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.{1 if ratio >= 3 else 2}f}×"
    return f"| {row.job} | {seconds(row.ours)} | {row.peer} | {seconds(row.theirs)} | {times} |"


for topic in sys.argv[1:] or TOPICS:
    print(
        f"\n### {topic}\n\n| Job | simstudy | Peer | Peer's time | Ratio |\n|---|--:|---|--:|--:|"
    )
    for measured in importlib.import_module(f"benchmarks.{topic}").rows():
        print(line(measured), flush=True)
