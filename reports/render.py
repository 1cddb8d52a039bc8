"""Run the shipped studies and the analysis example, and keep their reports here without rows."""

import shutil
import sys
from pathlib import Path

import simstudy
from simstudy.support.outputs import LEDGER

HERE = Path(__file__).parent
REPORTS = (
    "quickstart",
    "importance",
    "continuous",
    "dependent",
    "factory",
    "stress",
    "trial",
    "analysis",
)


def render(name: str) -> None:
    """Into an empty folder, and with no ledger left: git keeps these reports and their past."""
    folder = HERE / name
    results = None if name == "analysis" else simstudy.run(name, HERE.parent / "out" / name)
    shutil.rmtree(folder, ignore_errors=True)
    if results is None:
        table = HERE.parent / "tests" / "data" / "factory.csv"
        simstudy.analyze(table, "scrap ~ . | ball_type", "all", margin=0.15, out=folder)
    else:
        results.report(folder)
    (folder / LEDGER).unlink()
    print(folder / "report.html")


if __name__ == "__main__":
    if set(sys.argv[1:]) - set(REPORTS):
        sys.exit(f"Name any of {', '.join(REPORTS)}; or none, for all of them.")
    for name in sys.argv[1:] or REPORTS:
        render(name)
