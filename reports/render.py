"""Run the shipped studies and the analysis example, and keep their reports here without rows."""

import sys
from pathlib import Path

import simstudy

HERE = Path(__file__).parent
STUDIES = ("quickstart", "importance", "continuous", "factory")

for name in sys.argv[1:] or (*STUDIES, "analysis"):
    if name == "analysis":
        table = HERE.parent / "tests" / "data" / "factory.csv"
        simstudy.analyze(table, "scrap ~ . | ball_type", "all", margin=0.15, out=HERE / name)
    else:
        simstudy.run(name, HERE.parent / "out" / name).report(HERE / name)
    print(HERE / name / "report.html")
