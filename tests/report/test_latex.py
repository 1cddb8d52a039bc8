"""The LaTeX that we write compiles, with no package and whatever the names."""

import re
import shutil

import pytest
from helpers import latex_faults, run_here

from simstudy import methods, scenarios
from simstudy.report.latex import latex_text

NAMES = [r"[a] \input{x} #1 & 5% $_^~", "*σ² ≥ -1 <é|ß> ż--ą", '漢字 ж 🙂 "q" !`\n\n\x1b']


def test_text_is_escaped():
    assert latex_text("a_b & 5% α -0.5 x-1") == r"a\_b \& 5\% $\alpha$ $-$0.5 x-1"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on PATH")
def test_tables_with_awkward_names_compile(tmp_path):
    links = [scenarios.linear(signals=1, effect=[0, 0.2], name=name) for name in NAMES]
    tests = [methods.gcm(name=NAMES[1]), methods.correlation(name=NAMES[0])]
    results = run_here(links, tests, [40, 80], 20)
    letters = "".join(chr(code) for code in (*range(1, 0x250), *range(0x370, 0x400)))
    parts = [
        results.table(rows="scenario", columns=["n", "method"]).to_latex(" ".join(NAMES), "tab:a"),
        results.table(["bias", "coverage"], rows="method").to_latex(),
        "\n".join(map(latex_text, letters)),
    ]
    body = "\n\n".join(parts)
    paper = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    assert latex_faults(paper, tmp_path) == []
    assert latex_faults(paper.replace(r"\#", "#"), tmp_path) != []


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on PATH")
def test_a_wide_table_stays_on_the_page_and_keeps_its_values(tmp_path):
    name = "A scenario with a name far too long for one line of a table"
    links = scenarios.linear(signals=1, effect=[0, 0.2], name=name)
    results = run_here(links, ["gcm", "correlation", "regression"], [40, 60, 80], 20)
    tables = [
        results.table(rows="scenario", columns=["n", "method"]),
        results.table(["bias", "rmse"], rows="n", columns=["scenario", "measure", "method"]),
        results.table(rows="effect", columns=["method", "n"], where={"n": [40, 80]}),
    ]
    for table in tables:
        whole, parted = (re.findall(r"[\d.]+\\?%? \(", table.to_latex(width=w)) for w in (9e3, 345))
        assert whole
        assert sorted(whole) == sorted(parted)
    body = "".join(table.to_latex("Wide") for table in tables)
    paper = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    assert latex_faults(paper, tmp_path) == []
    assert "Overfull" not in (tmp_path / "paper.log").read_text(errors="replace")
